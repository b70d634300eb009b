//! The tile specs of render, whose transforms are applied in order.

use ambizarr::{Result, ensure, error};
use serde_json::Value;

use super::row::{Parsed, Row};

/// From a column and a row to x and y: each has its two factors, and its offset.
type Affine = [[f64; 3]; 2];

const UNMOVED: Affine = [[1.0, 0.0, 0.0], [0.0, 1.0, 0.0]];
const MAX_DEPTH: usize = 32;
const INSTEAD: &str =
    "have render draw that section, or remove the field to take the images as they are";

pub(super) fn recognizes(text: &str) -> bool {
    let mut start = text.chars().filter(|c| !c.is_whitespace());
    matches!(
        (start.next(), start.next()),
        (Some('['), None | Some('{' | ']')) | (Some('{'), None | Some('"'))
    )
}

pub(super) fn parse(text: &str) -> Result<Parsed> {
    let document: Value = serde_json::from_str(text)
        .map_err(|cause| error!(InvalidInput, "is not valid JSON: {cause}"))?;
    // A "resolved" collection has its tiles by id, beside the transforms that they share.
    let tiles: Vec<_> =
        match document.get("tileIdToSpecMap").or(document.get("tileSpecs")).unwrap_or(&document) {
            Value::Array(tiles) => tiles.iter().collect(),
            tile if tile.get("mipmapLevels").is_some() => vec![tile],
            Value::Object(tiles) => tiles.values().collect(),
            _ => Vec::new(),
        };
    let row = |(number, tile): (u64, &&Value)| {
        let place = tile["tileId"]
            .as_str()
            .map_or(format!("tile {number}"), |id| format!("tile {number} (`{id}`)"));
        parse_tile(tile, number, &document["transformIdToSpecMap"]).map_err(|error| error.at(place))
    };
    // Parameters for drawing may stand beside the tiles.
    if document.get("tileSpecs").is_some() {
        check_values(&document)?;
        let scale = document["scale"].as_f64().unwrap_or(1.0);
        ensure!(
            scale == 1.0,
            InvalidInput,
            "has the `scale` {scale}, which is not applied; remove it to ingest at full size"
        );
    }
    let rows = (1..).zip(&tiles).map(row).collect::<Result<_>>()?;
    let mut tops = tiles.iter().filter_map(|tile| tile["maxIntensity"].as_f64());
    let first = tops.next();
    ensure!(
        tops.all(|top| Some(top) == first),
        InvalidInput,
        "its tiles differ in `maxIntensity`, which is not applied; {INSTEAD}"
    );
    Ok(Parsed { rows, ..Parsed::default() })
}

/// Refuses the fields by which render changes an image's values, or chooses among its pixels.
fn check_values(spec: &Value) -> Result<()> {
    let image = &spec["mipmapLevels"]["0"];
    let is_set = |value: &Value| match value {
        Value::Null | Value::Bool(false) => false,
        Value::String(text) => !text.is_empty(),
        Value::Array(items) => !items.is_empty(),
        _ => true,
    };
    let of_spec = ["channels", "filterSpec", "filterSpecs", "filterListId", "doFilter"];
    let of_image = ["maskUrl", "imageSliceNumber"];
    let fields =
        of_spec.map(|name| (name, spec)).into_iter().chain(of_image.map(|name| (name, image)));
    for (name, owner) in fields {
        ensure!(
            !is_set(&owner[name]),
            InvalidInput,
            "has `{name}`, which is not applied; {INSTEAD}"
        );
    }
    let loader = image["imageLoaderType"].as_str().unwrap_or("IMAGEJ_DEFAULT");
    ensure!(
        loader.starts_with("IMAGEJ_DEFAULT"),
        InvalidInput,
        "has the `imageLoaderType` {loader}, and only whole image files are read; have render draw that section"
    );
    // The whole range of a type leaves the values as they are.
    for (name, whole) in [("minIntensity", &[0.0][..]), ("maxIntensity", &[255.0, 65535.0])] {
        if let Some(end) = spec[name].as_f64().filter(|end| !whole.contains(end)) {
            return Err(error!(
                InvalidInput,
                "has the `{name}` {end}, which is not applied; {INSTEAD}"
            ));
        }
    }
    Ok(())
}

fn parse_tile(tile: &Value, number: u64, shared: &Value) -> Result<Row> {
    check_values(tile)?;
    let url = tile["mipmapLevels"]["0"]["imageUrl"]
        .as_str()
        .ok_or_else(|| error!(InvalidInput, "has no `mipmapLevels.0.imageUrl`"))?;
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
        "its image is at `{url}`, and only `file:` URLs are read"
    );
    let z = tile["z"].as_f64().filter(|z| z.fract() == 0.0 && z.abs() < 1e15);
    let z = z.ok_or_else(|| {
        error!(InvalidInput, "its `z` is {}, and must be a whole number", tile["z"])
    })?;
    let [[xx, xy, x], [yx, yy, y]] = match &tile["transforms"] {
        Value::Null => return Err(error!(InvalidInput, "has no `transforms`")),
        transforms => transform(transforms, shared, 0)?,
    };
    let shape = tile["height"]
        .as_f64()
        .zip(tile["width"].as_f64())
        .map(|(height, width)| [height as u64, width as u64]);
    Ok(Row {
        z: Some(z as i64),
        shape,
        places_stored_pixels: true,
        ..Row::new(&path, number, [y, x], [[yy, yx], [xy, xx]])?
    })
}

fn transform(spec: &Value, shared: &Value, depth: usize) -> Result<Affine> {
    ensure!(depth < MAX_DEPTH, InvalidInput, "its transforms nest over {MAX_DEPTH} deep");
    if let Some(list) = spec["specList"].as_array().or(spec.as_array()) {
        return list.iter().try_fold(UNMOVED, |so_far, next| {
            Ok(then(so_far, transform(next, shared, depth + 1)?))
        });
    }
    if let Some(id) = spec["refId"].as_str() {
        let found = shared.get(id).ok_or_else(|| error!(InvalidInput, "refers to the transform `{id}`, which is not in the file; export the tiles resolved"))?;
        // References multiply, so they may not nest as lists do.
        return transform(found, &Value::Null, depth + 1);
    }
    let class = spec["className"].as_str().or(spec["type"].as_str()).unwrap_or("nameless");
    let numbers: Option<Vec<f64>> = spec["dataString"]
        .as_str()
        .and_then(|text| text.split_whitespace().map(|word| word.parse().ok()).collect());
    let (name, numbers) = (class.rsplit('.').next().unwrap_or(class), numbers.unwrap_or_default());
    let turned = |cos: f64, sin: f64, x, y| [[cos, -sin, x], [sin, cos, y]];
    Ok(match (name, &numbers[..]) {
        ("AffineModel2D", &[m00, m10, m01, m11, x, y]) => [[m00, m01, x], [m10, m11, y]],
        ("TranslationModel2D", &[x, y]) => turned(1.0, 0.0, x, y),
        ("RigidModel2D", &[angle, x, y]) => turned(angle.cos(), angle.sin(), x, y),
        ("SimilarityModel2D", &[cos, sin, x, y]) => turned(cos, sin, x, y),
        ("AffineModel2D" | "TranslationModel2D" | "RigidModel2D" | "SimilarityModel2D", _) => {
            return Err(error!(
                InvalidInput,
                "its {name} has the `dataString` {}, which is not one", spec["dataString"]
            ));
        }
        _ => {
            return Err(error!(
                InvalidInput,
                "has the transform `{class}`, which is not affine; have render draw that section, or use its affine alignment"
            ));
        }
    })
}

fn then(first: Affine, second: Affine) -> Affine {
    second.map(|[a, b, offset]| {
        [0, 1, 2].map(|at| a * first[0][at] + b * first[1][at] + if at == 2 { offset } else { 0.0 })
    })
}
