//! The scene of an array that is no part of a volume.

use ambizarr::{Array, DataType, PlainView};
use serde_json::{Value, json};

use super::encoding::Encoding;
use super::record::Record;
use super::{Layer, Scene, basics, level};
use crate::nodes::join;

pub(super) fn scene(view: &PlainView, path: &str, array: &Array) -> Scene {
    let group = path.rsplit_once('/').map_or("", |split| split.0);
    let is_seismic = view.attributes(group).is_some_and(|own| own.contains_key("apiVersion"));
    let (rank, attributes) = (array.bounds().rank(), Value::Object(array.attributes()));
    let mut facts = basics(
        array,
        if is_seismic { "seismic" } else { "array" },
        json!([level(path, array, &vec![1; rank])]),
    );
    let names = array.dimension_names().iter();
    facts["coordinates"] = names
        .map(|name| {
            let listed = attributes["coordinates"].as_str().unwrap_or_default();
            json!(name.as_ref().and_then(|name| coordinates(view, group, name, listed, is_seismic)))
        })
        .collect();
    facts["grid"] = json!(curved_grid(view, group, array));
    let encoding = Encoding::of(array);
    let [scale, offset] = encoding.packing.map(|own| encoding.is_packed().then_some(own));
    facts["meaning"] = json!({"scale": scale, "offset": offset, "units": units(array)});
    if let Some(axis) = colour_axis(array) {
        let channel = |(name, colour)| json!({"name": name, "colour": colour, "range": [0, 255], "active": name != "Alpha"});
        let rgba =
            [("Red", "FF0000"), ("Green", "00FF00"), ("Blue", "0000FF"), ("Alpha", "FFFFFF")];
        (facts["channel_axis"], facts["channels"]) =
            (axis.into(), rgba.map(channel).into_iter().collect());
    }
    // The members of a seismic dataset that have one element for each of this array's traces.
    let of_traces = |name| {
        view.array(&join(group, name)).filter(|own| {
            let is_aligned =
                own.bounds().ranges().zip(array.bounds().ranges()).all(|(a, b)| a == b);
            is_seismic && is_aligned && array.dimension_names().starts_with(own.dimension_names())
        })
    };
    let bins = ["cdp_x", "cdp_y"];
    if bins.into_iter().all(|name| of_traces(name).is_some_and(|own| own.bounds().rank() == 2)) {
        let units = of_traces(bins[0]).and_then(units);
        facts["bins"] = json!({"paths": bins.map(|name| join(group, name)), "units": units});
    }
    let record = of_traces("trace_mask").map_or(Record::Absent, |own| Record::Traces(own.clone()));
    let layers = vec![(path.to_owned(), Layer::with_record(array, record))];
    Scene { path: path.to_owned(), facts, layers }
}

/// An array's unit, as the CF conventions or MDIO state it.
fn units(array: &Array) -> Option<String> {
    let attributes = Value::Object(array.attributes());
    let stated = &attributes["unitsV1"];
    let of_mdio = stated.get(0).unwrap_or(stated).as_object().and_then(|own| own.values().next());
    let places = [&attributes["units"], &attributes["unit"], of_mdio.unwrap_or(stated)];
    places.into_iter().find_map(Value::as_str).map(str::to_owned)
}

/// The unit that SEG-Y implies for a dimension which states none.
fn implied_units(view: &PlainView, group: &str, name: &str) -> Option<String> {
    let length = || {
        let header = view.attributes(&join(group, "segy_file_header")).map(Value::Object);
        match header.and_then(|own| own["binaryHeader"]["measurement_system_code"].as_u64()) {
            Some(1) => Some("m".to_owned()),
            Some(2) => Some("ft".to_owned()),
            _ => ["cdp_x", "source_coord_x"]
                .iter()
                .find_map(|name| units(view.array(&join(group, name))?))
                .filter(|unit| unit != "deg"),
        }
    };
    match name {
        "time" => Some("ms".to_owned()),
        "depth" | "offset" => length(),
        _ => None,
    }
}

fn is_text(array: &Array) -> bool {
    matches!(array.dtype(), DataType::Text | DataType::FixedText(_) | DataType::FixedBytes(_))
}

/// The array that labels a dimension, and its path. It has the dimension's name, in a group or in one
/// above it. Failing that, it is the only one along it, or the only text, among the `listed` names.
fn labels<'a>(
    view: &'a PlainView,
    group: &str,
    dimension: &str,
    listed: &str,
) -> Option<(String, &'a Array)> {
    let find = |name: &str| {
        let is_along = |own: &&Array| match own.dimension_names() {
            [only] => only.as_deref().unwrap_or(name) == dimension,
            _ => false,
        };
        let above = group.rmatch_indices('/').map(|(end, _)| &group[..end]);
        let mut paths = [group].into_iter().chain(above).chain([""]).map(|own| join(own, name));
        paths.find_map(|path| Some((path.clone(), view.array(&path).filter(is_along)?)))
    };
    find(dimension).or_else(|| {
        let mut others = Vec::from_iter(listed.split_whitespace().filter_map(find));
        if others.len() > 1 {
            others.retain(|own| is_text(own.1));
        }
        others.pop().filter(|_| others.is_empty())
    })
}

/// What the viewer is told of a dimension's [`labels`].
fn coordinates(
    view: &PlainView,
    group: &str,
    name: &str,
    listed: &str,
    is_seismic: bool,
) -> Option<Value> {
    let (path, array) = labels(view, group, name, listed)?;
    let (attributes, dtype) = (Value::Object(array.attributes()), array.dtype());
    let is_text = is_text(array);
    let calendar = match dtype {
        DataType::DateTime { .. } => json!("proleptic_gregorian"),
        // A calendar that is spelled out is none that the page knows.
        _ if !attributes["month_lengths"].is_null() => json!("none"),
        _ => attributes["calendar"].clone(),
    };
    let units = match dtype {
        DataType::DateTime { unit, scale: 1 } => Some(format!("{unit} since 1970-01-01")),
        DataType::TimeDelta { unit, scale: 1 } => Some(unit.clone()),
        _ if is_text || dtype.to_f64(&[]).is_some() => units(array),
        _ => return None,
    };
    Some(json!({
        "path": path,
        "lower": array.bounds().lower()[0],
        "upper": array.bounds().upper()[0],
        "units": units.or_else(|| implied_units(view, group, name).filter(|_| is_seismic)),
        "calendar": calendar,
        "standard_name": attributes["standard_name"],
        "axis": attributes["axis"],
        "positive": attributes["positive"],
        "fill": super::fill(array),
        "is_text": is_text,
        "is_float32": *dtype == DataType::Float32,
    }))
}

/// The longitudes and latitudes of a curvilinear grid, and the axes of `array` that they run along.
fn curved_grid(view: &PlainView, group: &str, array: &Array) -> Option<Value> {
    let attributes = array.attributes();
    let listed = attributes.get("coordinates")?.as_str()?;
    let find = |standard_name: &str, way: char| {
        listed.split_whitespace().find_map(|name| {
            let path = join(group, name);
            let own = view.array(&path).filter(|own| own.bounds().rank() > 1)?;
            let unit = units(own).unwrap_or_default().to_lowercase();
            let rest = unit.strip_prefix("degree").unwrap_or_default();
            let is_it = rest.trim_start_matches(['s', '_']).starts_with(way)
                || Value::Object(own.attributes())["standard_name"] == standard_name;
            is_it.then_some((path, own.dimension_names()))
        })
    };
    let ((east, names), (north, alike)) = (find("longitude", 'e')?, find("latitude", 'n')?);
    let axis_of = |name| array.dimension_names().iter().position(|own| own == name);
    let axes: Vec<usize> = names.iter().map(axis_of).collect::<Option<_>>()?;
    (names == alike).then(|| json!({"paths": [east, north], "axes": axes}))
}

/// An axis of three or four bytes that is named for colour, or is last and has no name.
fn colour_axis(array: &Array) -> Option<usize> {
    let (shape, names) = (array.bounds().shape(), array.dimension_names());
    let is_named = |axis: usize| match names[axis].as_deref().map(str::to_lowercase) {
        Some(name) => ["c", "channel", "rgb", "rgba", "band"].contains(&name.as_str()),
        None => axis == shape.len() - 1,
    };
    let can_be = shape.len() > 2 && *array.dtype() == DataType::UInt8;
    (0..shape.len()).find(|&axis| can_be && matches!(shape[axis], 3 | 4) && is_named(axis))
}
