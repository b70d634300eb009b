//! The scenes of a tree's volumes.

use std::sync::Arc;

use ambizarr::{Group, JsonObject, PlainView, Result, Store, error};
use ambizarr_ome::{Axis, Volume};
use serde_json::{Value, json};

use super::record::{Record, StoredVolume};
use super::{Layer, Scene, basics, level};
use crate::nodes::join;

/// One for each volume, but for the labels that lie on another.
pub(super) fn scenes(store: &Store, volumes: &[(&str, Volume)]) -> Result<Vec<Scene>> {
    let (mut scenes, mut overlaid) = (Vec::new(), Vec::new());
    for (path, volume) in volumes {
        let is_its_label = |own: &&(&str, Volume)| {
            own.0.starts_with(&join(path, "labels/")) && lies_on(&own.1, volume)
        };
        let labels: Vec<_> = volumes.iter().filter(is_its_label).collect();
        overlaid.extend(labels.iter().map(|own| own.0));
        if !overlaid.contains(path) {
            scenes.push(scene(store, path, volume, &labels)?);
        }
    }
    Ok(scenes)
}

pub(super) fn volumes_in(view: &PlainView) -> Result<Vec<(&str, Volume)>> {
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

fn levels(path: &str, volume: &Volume) -> Value {
    let levels = volume.paths().into_iter().zip(volume.levels()).zip(volume.factors());
    levels.map(|((name, array), factors)| level(&join(path, name), array, &factors)).collect()
}

/// Each level, by its path in the tree.
fn layers(store: &Store, path: &str, volume: &Volume) -> Result<Vec<(String, Layer)>> {
    let stored = Arc::new(StoredVolume::new(store.below(path)?, volume.levels()[0].origin()));
    let levels = volume.paths().into_iter().zip(volume.levels()).zip(volume.factors());
    let layers = levels.map(|((name, array), factors)| {
        let record = Record::Sections { volume: stored.clone(), factors };
        (join(path, name), Layer::with_record(array, record))
    });
    Ok(layers.collect())
}

fn scene(store: &Store, path: &str, volume: &Volume, labels: &[&(&str, Volume)]) -> Result<Scene> {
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
    let mut all = layers(store, path, volume)?;
    for (path, label) in labels {
        all.extend(layers(store, path, label)?);
    }
    Ok(Scene { path: path.to_owned(), facts, layers: all })
}
