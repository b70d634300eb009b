//! What a viewer can show of a tree: its volumes, and its other arrays of numbers.

use ambizarr::{Array, Group, JsonObject, PlainView, Result, Store, error};
use ambizarr_ome::{Axis, Volume};
use serde_json::{Value, json};

use crate::nodes::join;

/// One volume or array, with all that gives its axes and values a meaning.
#[derive(Debug)]
pub struct Scene {
    /// Its path in the tree.
    pub path: String,
    /// What the viewer is told of it.
    pub facts: Value,
    pub(crate) array: Array,
    pub(crate) volume: Option<Volume>,
    /// For seismic data, which cells have a trace.
    pub(crate) mask: Option<Array>,
}

impl Scene {
    /// The scenes in a view. The first is the one to open.
    pub fn all(view: &PlainView) -> Result<Vec<Self>> {
        let volumes = volumes_in(view)?;
        let (mut scenes, mut overlaid) = (Vec::new(), Vec::new());
        for (path, volume) in &volumes {
            let is_its_label = |own: &&(&str, Volume)| {
                own.0.starts_with(&join(path, "labels/")) && lies_on(&own.1, volume)
            };
            let labels: Vec<_> = volumes.iter().filter(is_its_label).collect();
            overlaid.extend(labels.iter().map(|own| own.0));
            scenes.extend((!overlaid.contains(path)).then(|| of_volume(path, volume, &labels)));
        }
        let is_a_level = |path: &str| {
            volumes
                .iter()
                .any(|(own, volume)| volume.paths().iter().any(|level| join(own, level) == path))
        };
        let arrays = view.paths().filter_map(|path| Some((path, view.array(path)?)));
        let is_a_picture =
            |array: &Array| array.bounds().rank() > 1 && array.dtype().to_f64(&[]).is_some();
        let mut arrays: Vec<_> =
            arrays.filter(|(path, array)| is_a_picture(array) && !is_a_level(path)).collect();
        arrays.sort_by_key(|(_, array)| {
            std::cmp::Reverse((array.bounds().rank(), array.bounds().size()))
        });
        scenes.extend(arrays.into_iter().map(|(path, array)| of_array(view, path, array)));
        Ok(scenes)
    }
}

fn volumes_in(view: &PlainView) -> Result<Vec<(&str, Volume)>> {
    // A view holds only the attributes of its groups, so an empty group carries them.
    let carrier = Group::create(&Store::memory(), JsonObject::new(), false)?;
    let open = |path| {
        let attributes = view.attributes(path).filter(|_| view.array(path).is_none())?;
        let level = |name: &str| {
            let path = join(path, name);
            view.array(&path)
                .cloned()
                .ok_or_else(|| error!(NotFound, "the level `{path}` is missing"))
        };
        let volume = Volume::within_a_tree(&carrier.with_attributes(attributes), level);
        volume.transpose().map(|volume| Ok((path, volume?)))
    };
    view.paths().filter_map(open).collect()
}

/// A volume's axes, with the spatial ones in one unit, and with the offsets of coordinate 0.
fn axes(volume: &Volume) -> Vec<Axis> {
    let axis = |(axis, &lower): (Axis, &i64)| {
        let axis = volume.unit().and_then(|unit| axis.converted(unit)).unwrap_or(axis);
        let zero = axis.offset.map(|first| first - lower as f64 * axis.scale.unwrap_or(1.0));
        Axis { offset: zero, ..axis }
    };
    volume.axes(0).into_iter().zip(volume.levels()[0].bounds().lower()).map(axis).collect()
}

/// Whether a label's elements are where the image's of the same coordinates are.
fn lies_on(label: &Volume, image: &Volume) -> bool {
    let agree = |(own, other): (&Axis, &Axis)| {
        let apart = own.offset.unwrap_or(0.0) - other.offset.unwrap_or(0.0);
        own.scale == other.scale && apart.abs() < other.scale.unwrap_or(1.0) / 4.0
    };
    let (own, other) = (axes(label), axes(image));
    own.len() == other.len() && own.iter().zip(&other).all(agree)
}

fn level(path: &str, array: &Array, factors: &[u64]) -> Value {
    json!({"path": path, "factors": factors, "lower": array.bounds().lower(), "upper": array.bounds().upper()})
}

fn levels(path: &str, volume: &Volume) -> Value {
    let levels = volume.paths().into_iter().zip(volume.levels()).zip(volume.factors());
    levels.map(|((name, array), factors)| level(&join(path, name), array, &factors)).collect()
}

fn number(array: &Array, element: &[u8]) -> Option<f64> {
    Some(array.dtype().to_f64(element)?[0])
}

fn basics(array: &Array, kind: &str, levels: Value) -> Value {
    json!({
        "kind": kind,
        "dtype": array.dtype().to_string(),
        "form": array.form().to_string(),
        "dimensions": array.dimension_names(),
        "levels": levels,
        "fill": number(array, array.fill_value()),
        // With any other layout, tiles that the page holds are those of another array.
        "layout": [json!(array.origin()), json!(array.chunks()), json!(array.shards())],
    })
}

fn of_volume(path: &str, volume: &Volume, labels: &[&(&str, Volume)]) -> Scene {
    let (array, (channel_axis, channels)) = (volume.levels()[0].clone(), volume.display());
    let mut facts = basics(&array, "volume", levels(path, volume));
    let label = |(path, label): &&(&str, Volume)| json!({"name": path.rsplit('/').next(), "path": path, "levels": levels(path, label), "dtype": label.levels()[0].dtype().to_string()});
    let axes = axes(volume);
    let more = [
        ("voxel_size", json!(volume.voxel_size())),
        ("unit", json!(volume.unit())),
        ("units", axes.iter().map(|axis| json!(axis.unit)).collect()),
        ("zero", axes.iter().map(|axis| json!(axis.offset)).collect()),
        ("channel_axis", json!(channel_axis)),
        ("channels", json!(channels)),
        ("labels", labels.iter().map(label).collect()),
    ];
    more.into_iter().for_each(|(name, value)| facts[name] = value);
    Scene { path: path.to_owned(), facts, array, volume: Some(volume.clone()), mask: None }
}

fn of_array(view: &PlainView, path: &str, array: &Array) -> Scene {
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
            json!(name.as_ref().and_then(|name| coordinates(view, group, name, is_seismic)))
        })
        .collect();
    let has_a_mask = ["_FillValue", "missing_value"].iter().any(|name| !attributes[name].is_null());
    facts["missing"] =
        json!(array.missing().filter(|_| has_a_mask).and_then(|own| number(array, &own)));
    facts["meaning"] = json!({"scale": attributes["scale_factor"], "offset": attributes["add_offset"], "units": attributes["units"]});
    if let Some(axis) = colour_axis(array) {
        let channel = |(name, colour)| json!({"name": name, "colour": colour, "range": [0, 255], "active": name != "Alpha"});
        let rgba =
            [("Red", "FF0000"), ("Green", "00FF00"), ("Blue", "0000FF"), ("Alpha", "FFFFFF")];
        (facts["channel_axis"], facts["channels"]) =
            (axis.into(), rgba.map(channel).into_iter().collect());
    }
    let mask = view
        .array(&join(group, "trace_mask"))
        .filter(|own| is_seismic && array.dimension_names().starts_with(own.dimension_names()));
    Scene { path: path.to_owned(), facts, array: array.clone(), volume: None, mask: mask.cloned() }
}

/// A dimension's coordinate array, in a group or in one above it.
fn coordinates(view: &PlainView, group: &str, name: &str, is_seismic: bool) -> Option<Value> {
    let above = group.rmatch_indices('/').map(|(end, _)| &group[..end]);
    let mut paths = [group].into_iter().chain(above).chain([""]).map(|own| join(own, name));
    let (path, array) = paths.find_map(|path| {
        Some((path.clone(), view.array(&path).filter(|own| own.bounds().rank() == 1)?))
    })?;
    let attributes = Value::Object(array.attributes());
    let of_mdio =
        attributes["unitsV1"].as_object().and_then(|units| units.values().next()?.as_str());
    let units = attributes["units"].as_str().or(of_mdio).or(attributes["unitsV1"].as_str());
    Some(json!({
        "path": path,
        "lower": array.bounds().lower()[0],
        "upper": array.bounds().upper()[0],
        "units": units.or((is_seismic && name == "time").then_some("ms")),
        "calendar": attributes["calendar"],
        "fill": number(array, array.fill_value())?,
        "is_float32": *array.dtype() == ambizarr::DataType::Float32,
    }))
}

/// An axis of three or four bytes that is named for colour, or is last and has no name.
fn colour_axis(array: &Array) -> Option<usize> {
    let (shape, names) = (array.bounds().shape(), array.dimension_names());
    let is_named = |axis: usize| match names[axis].as_deref().map(str::to_lowercase) {
        Some(name) => ["c", "channel", "rgb", "rgba", "band"].contains(&name.as_str()),
        None => axis == shape.len() - 1,
    };
    let can_be = shape.len() > 2 && *array.dtype() == ambizarr::DataType::UInt8;
    (0..shape.len()).find(|&axis| can_be && matches!(shape[axis], 3 | 4) && is_named(axis))
}
