//! From a variable's `compressor` to its codecs.

use ambizarr::internal::little_endian;
use ambizarr::{DataType, JsonObject, Result, ensure, error};
use serde_json::{Value, json};

use super::schema::{self, typed};

pub(super) fn codecs(
    compressor: Option<JsonObject>,
    data_type: &DataType,
    path: &str,
) -> Result<Vec<Value>> {
    let Some(compressor) = compressor.map(Value::Object) else { return Ok(vec![little_endian()]) };
    match compressor["name"].as_str().unwrap_or(if compressor.get("mode").is_some() {
        "zfp"
    } else {
        "blosc"
    }) {
        "blosc" => Ok(vec![little_endian(), blosc(typed(&compressor, path)?, data_type, path)?]),
        "zfp" => Ok(vec![zfp(typed(&compressor, path)?, data_type, path)?]),
        other => Err(error!(
            InvalidInput,
            "`{path}.name`: `{other}` is not a compressor; use blosc or zfp"
        )),
    }
}

fn blosc(given: schema::Blosc, data_type: &DataType, path: &str) -> Result<Value> {
    let names = ["lz4", "lz4hc", "blosclz", "zstd", "snappy", "zlib"];
    let cname = given.cname.or(given.algorithm).unwrap_or("zstd".to_owned());
    ensure!(
        names.contains(&cname.as_str()),
        InvalidInput,
        "`{path}.cname`: `{cname}` is not one of {}",
        names.join(", ")
    );
    let clevel = given.clevel.or(given.level).unwrap_or(5);
    ensure!(clevel <= 9, InvalidInput, "`{path}.clevel`: must be 0 to 9, not {clevel}");
    let shuffle = given.shuffle.unwrap_or(1.into());
    let shuffle = match (shuffle.as_i64(), shuffle.as_str()) {
        (Some(0), _) => "noshuffle",
        (Some(2), _) => "bitshuffle",
        (Some(_), _) => "shuffle",
        (_, Some(name @ ("noshuffle" | "shuffle" | "bitshuffle"))) => name,
        _ => {
            return Err(error!(
                InvalidInput,
                "`{path}.shuffle`: {shuffle} is not noshuffle, shuffle or bitshuffle"
            ));
        }
    };
    let typesize =
        given.typesize.or(data_type.size().and_then(|size| size.try_into().ok())).unwrap_or(1);
    ensure!(typesize > 0, InvalidInput, "`{path}.typesize`: must be 1 to 255");
    let blocksize = given.blocksize.unwrap_or(0);
    let configuration = json!({
        "typesize": typesize, "cname": cname, "clevel": clevel,
        "shuffle": shuffle, "blocksize": blocksize,
    });
    Ok(json!({"name": "blosc", "configuration": configuration}))
}

fn zfp(given: schema::Zfp, data_type: &DataType, path: &str) -> Result<Value> {
    let settings = [
        ("rate", json!(given.rate)),
        ("precision", json!(given.precision)),
        ("tolerance", json!(given.tolerance)),
    ];
    let modes = ["fixed_rate", "fixed_precision", "fixed_accuracy", "reversible"];
    let mode = modes.iter().position(|mode| *mode == given.mode);
    let mode = mode.ok_or_else(|| {
        error!(InvalidInput, "`{path}.mode`: `{}` is not one of {}", given.mode, modes.join(", "))
    })?;
    // numcodecs numbers the modes from 2.
    let mut configuration =
        json!({"mode": mode + 2, "tolerance": null, "rate": null, "precision": null});
    match settings.get(mode) {
        Some((name, Value::Null)) => {
            return Err(error!(
                InvalidInput,
                "`{path}.{name}`: is needed by the mode {}", given.mode
            ));
        }
        Some((name, value)) => configuration[name] = value.clone(),
        None => ensure!(
            settings.iter().all(|(_, value)| value.is_null()),
            InvalidInput,
            "`{path}`: reversible takes no rate, precision or tolerance"
        ),
    }
    use DataType::*;
    ensure!(
        matches!(data_type, Float32 | Float64 | Int32 | Int64),
        InvalidInput,
        "`{path}`: ZFP cannot code {data_type}"
    );
    ensure!(
        given.mode != "fixed_accuracy" || matches!(data_type, Float32 | Float64),
        InvalidInput,
        "`{path}.mode`: fixed_accuracy needs floats, not {data_type}"
    );
    Ok(json!({"name": "numcodecs.zfpy", "configuration": configuration}))
}
