//! What a viewer can show of a tree: its volumes, and its other arrays of numbers.

mod arrays;
mod encoding;
mod layer;
mod presence;
mod record;
mod tiles;
mod volumes;

use ambizarr::{Array, PlainView, Result, Store};
pub use layer::{Layer, Sample};
use serde_json::{Value, json};

use crate::nodes::join;

/// One volume or array, with all that gives its axes and values a meaning.
#[derive(Debug)]
pub struct Scene {
    /// Its path in the tree.
    pub path: String,
    facts: Value,
    /// By their paths in the tree. The first is the array itself, or the volume's level 0.
    layers: Vec<(String, Layer)>,
}

impl Scene {
    /// The scenes in a view of `store`. The first is the one to open.
    pub fn all(store: &Store, view: &PlainView) -> Result<Vec<Self>> {
        let volumes = volumes::volumes_in(view)?;
        let mut scenes = volumes::scenes(store, &volumes)?;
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
        scenes.extend(arrays.into_iter().map(|(path, array)| arrays::scene(view, path, array)));
        Ok(scenes)
    }

    /// What the viewer is told of it.
    pub fn facts(&self) -> Value {
        let mut facts = self.facts.clone();
        // Only a volume's own settings tell a chosen display range from one that follows the values.
        if let Ok(Some(volume)) = self.volume() {
            facts["channels"] = volume.display().1.into();
        }
        facts
    }

    /// The array at a path of the tree, if it is this scene, or a level of it or of its labels.
    pub fn layer(&self, path: &str) -> Option<&Layer> {
        self.layers.iter().find(|own| own.0 == path).map(|own| &own.1)
    }

    fn base(&self) -> &Layer {
        &self.layers[0].1
    }
}

fn level(path: &str, array: &Array, factors: &[u64]) -> Value {
    json!({"path": path, "factors": factors, "lower": array.bounds().lower(), "upper": array.bounds().upper()})
}

fn fill(array: &Array) -> Option<f64> {
    Some(array.dtype().to_f64(array.fill_value())?[0])
}

fn basics(array: &Array, kind: &str, levels: Value) -> Value {
    json!({
        "kind": kind,
        "dtype": array.dtype().to_string(),
        "form": array.form().to_string(),
        "dimensions": array.dimension_names(),
        "levels": levels,
        "fill": fill(array),
        // With any other layout, tiles that the page holds are those of another array.
        "layout": [json!(array.origin()), json!(array.chunks()), json!(array.shards())],
    })
}
