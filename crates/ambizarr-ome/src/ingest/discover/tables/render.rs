//! The tile specs of render, whose transforms are applied in order.

use std::collections::HashMap;

use ambizarr::{Result, ensure, error};
use serde_json::Value;

use super::row::{Parsed, Row};
use crate::effects::Companion;
use crate::transform::{Transform, mpicbg};

/// The file beside the tile specs that may hold the transforms which they share.
pub(super) const SHARED: &str = "transforms.json";
const MAX_DEPTH: usize = 16;
/// References to references multiply, so a few lines could stand for billions.
const MAX_SPECS: usize = 1000;
const INSTEAD: &str =
    "have render draw that section, or remove the field to take the images as they are";

type Shared<'a> = HashMap<&'a str, &'a Value>;

pub(super) fn recognizes(text: &str) -> bool {
    let mut start = text.chars().filter(|c| !c.is_whitespace());
    matches!(
        (start.next(), start.next()),
        (Some('['), None | Some('{' | ']')) | (Some('{'), None | Some('"'))
    )
}

fn json(text: &str) -> Result<Value> {
    serde_json::from_str(text).map_err(|cause| error!(InvalidInput, "is not valid JSON: {cause}"))
}

/// `beside` reads the file [`SHARED`], if there is one.
pub(super) fn parse(text: &str, beside: &dyn Fn() -> Result<Option<String>>) -> Result<Parsed> {
    let document = json(text)?;
    let tiles: Vec<_> =
        match document.get("tileIdToSpecMap").or(document.get("tileSpecs")).unwrap_or(&document) {
            Value::Array(tiles) => tiles.iter().collect(),
            tile if tile.get("mipmapLevels").is_some() => vec![tile],
            Value::Object(tiles) => tiles.values().collect(),
            _ => Vec::new(),
        };
    // Parameters for drawing may stand beside the tiles.
    if document.get("tileSpecs").is_some() {
        check_values(&document)?;
        let scale = real(&document, "scale")?.unwrap_or(1.0);
        ensure!(
            scale == 1.0,
            InvalidInput,
            "has the `scale` {scale}, which is not applied; remove it to ingest at full size"
        );
    }
    let (other, mut shared) = (&mut Value::Null, shared_in(&document));
    if shared.is_empty() && text.contains("\"refId\"") {
        let read = beside().and_then(|text| text.as_deref().map(json).transpose());
        *other = read.map_err(|error| error.at(SHARED))?.unwrap_or_default();
        shared = shared_in(other);
    }
    let row = |(number, tile): (u64, &&Value)| {
        let place = tile["tileId"]
            .as_str()
            .map_or(format!("tile {number}"), |id| format!("tile {number} (`{id}`)"));
        parse_tile(tile, number, &document, &shared).map_err(|error| error.at(place))
    };
    Ok(Parsed { rows: (1..).zip(&tiles).map(row).collect::<Result<_>>()?, ..Parsed::default() })
}

/// The transforms of a resolved collection, or of a list that is to be imported, by their ids.
fn shared_in(document: &Value) -> Shared<'_> {
    let by_id = document["transformIdToSpecMap"].as_object().into_iter().flatten();
    let listed = document["transformSpecs"].as_array().or(document.as_array());
    let listed = listed.into_iter().flatten().filter_map(|own| Some((own["id"].as_str()?, own)));
    by_id.map(|(id, spec)| (id.as_str(), spec)).chain(listed).collect()
}

/// Refuses the fields by which render filters an image, or chooses among its pixels.
fn check_values(spec: &Value) -> Result<()> {
    let image = &spec["mipmapLevels"]["0"];
    let is_set = |value: &Value| match value {
        Value::Null | Value::Bool(false) => false,
        Value::String(text) => !text.is_empty(),
        Value::Array(items) => !items.is_empty(),
        _ => true,
    };
    let of_spec = [
        "channels",
        "filterSpec",
        "filterSpecs",
        "filterListId",
        "doFilter",
        "excludeMask",
        "skipInterpolation",
    ];
    let of_image = ["imageSliceNumber", "maskSliceNumber"];
    let fields =
        of_spec.map(|name| (name, spec)).into_iter().chain(of_image.map(|name| (name, image)));
    for (name, owner) in fields {
        ensure!(
            !is_set(&owner[name]),
            InvalidInput,
            "has `{name}`, which is not applied; {INSTEAD}"
        );
    }
    for name in ["imageLoaderType", "maskLoaderType"] {
        let loader = image[name].as_str().unwrap_or("IMAGEJ_DEFAULT");
        ensure!(
            loader.starts_with("IMAGEJ_DEFAULT"),
            InvalidInput,
            "has the `{name}` {loader}, and only whole image files are read; have render draw that section"
        );
    }
    Ok(())
}

/// A number that may be left out. Like render, it takes one in quotes.
fn real(spec: &Value, field: &str) -> Result<Option<f64>> {
    let value = &spec[field];
    let number = value.as_f64().or_else(|| value.as_str()?.trim().parse().ok());
    let number = number.filter(|own| own.is_finite());
    ensure!(
        number.is_some() || value.is_null(),
        InvalidInput,
        "its `{field}` is {value}, which is no number"
    );
    Ok(number)
}

/// The file that a field of level 0 names.
fn file_of(tile: &Value, field: &str) -> Result<Option<String>> {
    let url = tile["mipmapLevels"]["0"][field].as_str().filter(|url| !url.is_empty());
    let Some(url) = url else { return Ok(None) };
    let path = match url.strip_prefix("file:") {
        Some(rest) => percent_encoding::percent_decode_str(
            rest.strip_prefix("//").map_or(rest, |rest| rest.trim_start_matches("localhost")),
        )
        .decode_utf8_lossy(),
        None => url.into(),
    };
    ensure!(
        !path.contains("://"),
        InvalidInput,
        "its `{field}` is `{url}`, and only `file:` URLs are read"
    );
    Ok(Some(path.replace('\\', "/")))
}

fn parse_tile(tile: &Value, number: u64, document: &Value, shared: &Shared) -> Result<Row> {
    check_values(tile)?;
    let path = file_of(tile, "imageUrl")?
        .ok_or_else(|| error!(InvalidInput, "has no `mipmapLevels.0.imageUrl`"))?;
    let z = real(tile, "z")?.filter(|z| z.fract() == 0.0 && z.abs() < 1e15);
    let z = z.ok_or_else(|| {
        error!(InvalidInput, "its `z` is {}, and must be a whole number", tile["z"])
    })?;
    ensure!(!tile["transforms"].is_null(), InvalidInput, "has no `transforms`");
    let mut row =
        Row::of_transforms(&path, number, flatten(&tile["transforms"], shared, 0, &mut 0)?)?;
    row.effects.mask = file_of(tile, "maskUrl")?.map(|name| Companion::named(&name));
    // A size of -1 is not known.
    let shape = real(tile, "height")?.zip(real(tile, "width")?).filter(|&(y, x)| y.min(x) > 0.0);
    // The parameters for drawing overrule a tile's own.
    let end = |name: &str| -> Result<_> {
        real(document, name)?.map_or_else(|| real(tile, name), |own| Ok(Some(own)))
    };
    let row = Row { z: Some(z as i64), shape: shape.map(|(y, x)| [y as u64, x as u64]), ..row };
    row.with_range(end("minIntensity")?, end("maxIntensity")?)
}

/// The transforms of a spec, in order. `seen` counts the specs of its tile.
fn flatten(
    spec: &Value,
    shared: &Shared,
    depth: usize,
    seen: &mut usize,
) -> Result<Vec<Transform>> {
    *seen += 1;
    ensure!(
        depth < MAX_DEPTH && *seen <= MAX_SPECS,
        InvalidInput,
        "its transforms nest over {MAX_DEPTH} deep, or are more than {MAX_SPECS}"
    );
    let mut inner = |spec| flatten(spec, shared, depth + 1, seen);
    if let Some(list) = spec["specList"].as_array().or(spec.as_array()) {
        return Ok(list.iter().map(inner).collect::<Result<Vec<_>>>()?.concat());
    }
    if let Some(id) = spec["refId"].as_str() {
        return inner(shared.get(id).ok_or_else(|| {
            error!(
                InvalidInput,
                "refers to the transform `{id}`, which is missing; export the tiles resolved, or list their transforms in `{SHARED}` beside them"
            )
        })?);
    }
    if let Some(share) = spec["lambda"].as_f64() {
        return Ok(vec![Transform::between(inner(&spec["a"])?, inner(&spec["b"])?, share)]);
    }
    let class = spec["className"].as_str().or(spec["type"].as_str()).unwrap_or("nameless");
    Ok(vec![mpicbg::parse(class, spec["dataString"].as_str().unwrap_or_default())?])
}
