//! From one variable of a spec to an array.

use ambizarr::internal::little_endian;
use ambizarr::{Array, ArrayBuilder, Compressor, DataType, JsonObject, Result, ensure, error};
use serde_json::{Value, json};

use super::schema::{self, typed};

const UNITS: [(&str, &[&str]); 7] = [
    ("length", &["mm", "cm", "m", "km", "in", "ft", "yd", "mi"]),
    ("time", &["ns", "µs", "μs", "ms", "s", "min", "h", "d"]),
    ("angle", &["deg", "rad"]),
    ("density", &["g/cm**3", "kg/m**3", "lb/gal"]),
    ("speed", &["m/s", "ft/s"]),
    ("frequency", &["Hz"]),
    ("voltage", &["µV", "μV", "mV", "V"]),
];

/// An array as MDIO stores it, before its chunks and attributes are chosen.
pub(crate) fn builder(
    shape: &[u64],
    data_type: &DataType,
    dimensions: &[impl AsRef<str>],
    codecs: Vec<Value>,
) -> ArrayBuilder {
    let builder = Array::builder(shape, data_type.clone()).codecs(codecs);
    let builder = builder.dimension_names(dimensions.iter().map(AsRef::as_ref));
    let fill = match data_type {
        DataType::Float16 | DataType::Float32 | DataType::Float64 => json!("NaN"),
        DataType::Complex64 | DataType::Complex128 => json!(["NaN", "NaN"]),
        integer if integer.is_integer() => {
            let bits = 8 * integer.size().unwrap_or(8) - usize::from(!integer.is_unsigned());
            json!(u64::MAX >> (64 - bits))
        }
        _ => return builder,
    };
    builder.fill_value(fill)
}

/// A variable that follows no spec: it has checksums, and states its fill value for xarray.
pub(crate) fn checksummed(
    shape: &[u64],
    data_type: &DataType,
    dimensions: &[impl AsRef<str>],
    compressor: Compressor,
    mut attributes: JsonObject,
) -> ArrayBuilder {
    let mut codecs = compressor.after(little_endian(), data_type.size().unwrap_or(1));
    codecs.push(json!({"name": "crc32c"}));
    if matches!(data_type, DataType::Float32 | DataType::Float64) {
        // NaN, as xarray spells it.
        attributes.insert("_FillValue".to_owned(), "AAAAAAAA+H8=".into());
    }
    builder(shape, data_type, dimensions, codecs).attributes(attributes)
}

pub(crate) fn data_type(value: &Value, path: &str) -> Result<DataType> {
    let scalar = |name: &str, path: &str| {
        ensure!(
            !matches!(name, "float128" | "complex256" | "V240"),
            InvalidInput,
            "`{path}`: {name} has no Zarr v3 type; use a narrower one, or `fields`"
        );
        let is_mdio = |parsed: &DataType| {
            parsed.size().is_some()
                && parsed.to_string() == name
                && !name.starts_with(['r', 'd', 't'])
        };
        name.parse().ok().filter(is_mdio).ok_or_else(|| {
            error!(
                InvalidInput,
                "`{path}`: `{name}` is not a type; use bool, int8 to int64, uint8 to uint64, \
                 float16 to float64, complex64, complex128, S<n> or U<n>"
            )
        })
    };
    if let Some(name) = value.as_str() {
        return scalar(name, path);
    }
    let mut fields: Vec<(String, _)> = Vec::new();
    for (at, field) in typed::<schema::RecordType>(value, path)?.fields.into_iter().enumerate() {
        let is_new = !field.name.is_empty() && fields.iter().all(|other| other.0 != field.name);
        ensure!(
            is_new,
            InvalidInput,
            "`{path}.fields[{at}].name`: `{}` is empty, or is used twice",
            field.name
        );
        fields.push((field.name, scalar(&field.format, &format!("{path}.fields[{at}].format"))?));
    }
    ensure!(!fields.is_empty(), InvalidInput, "`{path}.fields`: must not be empty");
    Ok(DataType::Struct(fields))
}

/// The chunk shape, and the shard shape if there is one.
pub(super) fn grid(
    given: &schema::GridConfiguration,
    name: &str,
    dimensions: &[String],
    path: &str,
) -> Result<(Vec<u64>, Option<Vec<u64>>)> {
    let (rank, count) = (dimensions.len(), given.chunk_shape.len());
    ensure!(
        !given.chunk_shape.iter().any(Value::is_array),
        InvalidInput,
        "`{path}.chunkShape`: is rectilinear, which no MDIO library can create, nor shard; give \
         one integer for each dimension"
    );
    ensure!(
        count == rank,
        InvalidInput,
        "`{path}.chunkShape`: has {count} entries, but variable `{name}` has {rank} dimensions"
    );
    let positive = |(axis, length): (usize, &Value)| {
        length.as_u64().filter(|length| *length > 0).ok_or_else(|| {
            error!(
                InvalidInput,
                "`{path}.chunkShape[{axis}]`: in variable `{name}`, must be a positive integer, \
                 not {length}"
            )
        })
    };
    let chunks: Vec<_> =
        given.chunk_shape.iter().enumerate().map(positive).collect::<Result<_>>()?;
    let Some(shards) = &given.shard_shape else { return Ok((chunks, None)) };
    check_shards(shards, &chunks, name, dimensions)
        .map_err(|error| error.at(format_args!("`{path}.shardShape`")))?;
    Ok((chunks, Some(shards.iter().map(|&length| length as u64).collect())))
}

pub(crate) fn check_shards(
    shards: &[i64],
    chunks: &[u64],
    name: &str,
    dimensions: &[String],
) -> Result<()> {
    ensure!(
        shards.len() == chunks.len(),
        InvalidInput,
        "has rank {}, but the chunks of variable `{name}` have rank {}",
        shards.len(),
        chunks.len()
    );
    for (axis, (&shard, &chunk)) in shards.iter().zip(chunks).enumerate() {
        let below = shard.max(0) as u64 / chunk.max(1) * chunk;
        let nearest = if below == 0 {
            format!("size is {chunk}")
        } else {
            format!("sizes are {below} and {}", below + chunk)
        };
        ensure!(
            shard > 0 && below == shard as u64,
            InvalidInput,
            "in variable `{name}`, {shard} on axis {axis} (`{}`) is no positive multiple of the \
             chunk's {chunk}; the nearest valid {nearest}",
            dimensions[axis]
        );
    }
    Ok(())
}

/// The attributes that a variable's `metadata` is stored as.
pub(crate) fn attributes(metadata: &Value, path: &str) -> Result<JsonObject> {
    let given: schema::VariableMetadata = typed(metadata, path)?;
    if let Some(units) = &given.units_v1 {
        let kind = UNITS.iter().find(|(kind, _)| units.len() == 1 && units.contains_key(*kind));
        let (kind, known) = kind.ok_or_else(|| {
            error!(
                InvalidInput,
                "`{path}.unitsV1`: must have exactly one of the keys {}",
                UNITS.map(|entry| entry.0).join(", ")
            )
        })?;
        ensure!(
            known.iter().any(|unit| units[*kind] == *unit),
            InvalidInput,
            "`{path}.unitsV1.{kind}`: {} is not one of {}",
            units[*kind],
            known.join(", ")
        );
    }
    let listed: Vec<_> = match &given.stats_v1 {
        Some(Value::Array(all)) => {
            all.iter().enumerate().map(|(at, one)| (format!("{path}.statsV1[{at}]"), one)).collect()
        }
        one => one.iter().map(|one| (format!("{path}.statsV1"), one)).collect(),
    };
    for (path, statistics) in listed {
        let schema::Histogram { bin_centers, bin_edges, bin_widths, .. } =
            typed::<schema::Statistics>(statistics, &path)?.histogram;
        let sound = matches!(
            (bin_centers, bin_edges, bin_widths),
            (Some(_), None, None) | (None, Some(_), Some(_))
        );
        ensure!(
            sound,
            InvalidInput,
            "`{path}.histogram`: needs `binCenters`, or else `binEdges` and `binWidths`"
        );
    }
    let members = [
        ("unitsV1", given.units_v1.map(Value::Object)),
        ("statsV1", given.stats_v1),
        ("attributes", given.attributes.map(Value::Object)),
    ];
    Ok(members.into_iter().filter_map(|(name, value)| Some((name.to_owned(), value?))).collect())
}

/// Halves the longest axis until a chunk has at most so many elements.
pub(crate) fn halved_to_fit(mut chunks: Vec<u64>, most: u64) -> Vec<u64> {
    while chunks.iter().product::<u64>() > most
        && let Some(longest) = chunks.iter_mut().max()
    {
        *longest = longest.div_ceil(2);
    }
    chunks
}
