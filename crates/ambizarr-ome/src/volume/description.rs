//! A volume's attributes: OME-Zarr's `multiscales`, and our own record beside it.

use ambizarr::{Error, JsonObject, Result, ensure, error};

use serde::Deserialize;
use serde_json::{Value, json};

use super::Settings;
use super::axes::StoredAxis;
use super::transformations::{
    Link, Transformation, combine, edit_steps, is_0_6, links, lowered, push_level, steps,
};

/// The parts of the attributes that we read. Changes are patched into the stored ones.
#[derive(Clone, Debug)]
pub(crate) struct Description {
    pub axes: Vec<StoredAxis>,
    pub datasets: Vec<Dataset>,
    /// `None` until we first change an image from another tool.
    pub settings: Option<Settings>,
    /// The scale and the translation of the whole pyramid, which follow those of a level.
    outer: [Vec<f64>; 2],
    /// The transformations of 0.6 that lead to other coordinate systems.
    pub links: Vec<Link>,
    /// Level 0's scale under both.
    pub scales: Vec<f64>,
    /// The same, with the spatial ones in one unit.
    pub voxel_size: Vec<f64>,
    /// Whether a level's translation is that of its first child, and not of their centre. So it is
    /// where the levels state none.
    pub is_cornered: bool,
}

#[derive(Clone, Debug)]
pub(crate) struct Dataset {
    pub path: String,
    pub scale: Vec<f64>,
    pub translation: Vec<f64>,
}

#[derive(Deserialize)]
struct Multiscale {
    axes: Vec<StoredAxis>,
    datasets: Vec<StoredDataset>,
    #[serde(default, rename = "coordinateTransformations")]
    transformations: Option<Vec<Transformation>>,
}

#[derive(Deserialize)]
struct StoredDataset {
    path: String,
    #[serde(rename = "coordinateTransformations")]
    transformations: Vec<Transformation>,
}

impl Description {
    /// Whether these attributes claim to be those of an OME-Zarr image.
    pub fn is_in(attributes: &JsonObject) -> bool {
        attributes.get("ome").is_some_and(|ome| ome.get("multiscales").is_some())
    }

    /// Whether they list a level at `path`, however wrong the rest may be.
    pub fn lists(attributes: &JsonObject, path: &str) -> bool {
        let items = |list: &Value| list.as_array().cloned().unwrap_or_default();
        let pyramids = attributes.get("ome").map(|ome| items(&ome["multiscales"]));
        let mut levels =
            pyramids.into_iter().flatten().flat_map(|pyramid| items(&pyramid["datasets"]));
        levels.any(|level| level["path"] == path)
    }

    pub fn parse(attributes: &JsonObject) -> Result<Self> {
        ensure!(
            Self::is_in(attributes),
            InvalidInput,
            "is not an OME-Zarr image: it has no `ome.multiscales`"
        );
        let ome = &attributes["ome"];
        ensure!(
            ome["version"] == "0.5" || is_0_6(&ome["version"]),
            Unsupported,
            "is OME-Zarr {}, and only 0.4, 0.5 and 0.6 are supported",
            ome["version"]
        );
        let (pyramids, links) = match ome["multiscales"].as_array() {
            Some(all) if is_0_6(&ome["version"]) => (
                all.iter().map(lowered).collect::<Result<Value>>()?,
                all.iter().flat_map(links).collect(),
            ),
            _ => (ome["multiscales"].clone(), Vec::new()),
        };
        let mut multiscales: Vec<Multiscale> = serde_path_to_error::deserialize(&pyramids)
            .map_err(|cause| error!(Corrupt, "in the attribute `ome.multiscales`, {cause}"))?;
        ensure!(
            multiscales.len() == 1,
            Unsupported,
            "`ome.multiscales` must describe exactly one pyramid"
        );
        let Multiscale { axes, datasets, transformations } = multiscales.remove(0);
        let is_unplaced =
            datasets.len() > 1 && datasets.iter().all(|own| own.transformations.len() == 1);
        let dataset = |StoredDataset { path, transformations }| {
            let has_scale = matches!(transformations.first(), Some(Transformation::Scale { .. }));
            let parsed = combine(transformations, axes.len()).filter(|_| has_scale);
            let [scale, translation] =
                parsed.ok_or_else(|| unsound(&format!("level `{path}`"), axes.len()))?;
            Ok(Dataset { path, scale, translation })
        };
        let datasets: Vec<_> = datasets.into_iter().map(dataset).collect::<Result<_>>()?;
        ensure!(!datasets.is_empty(), Corrupt, "`ome.multiscales` lists no level");
        let outer = combine(transformations.unwrap_or_default(), axes.len())
            .ok_or_else(|| unsound("`ome.multiscales`", axes.len()))?;
        let sizes = datasets[0].scale.iter().zip(&outer[0]);
        let scales = sizes.map(|(own, outer)| own * outer).collect();
        let settings = Settings::find(attributes, axes.len())?;
        let is_cornered = settings.as_ref().map_or(is_unplaced, |own| own.is_cornered);
        let voxel_size = Vec::new();
        let parsed =
            Self { settings, axes, datasets, outer, links, scales, voxel_size, is_cornered };
        Ok(Self { voxel_size: parsed.comparable_scales(), ..parsed })
    }

    /// Refuses an image that has a link to another coordinate system, which `work` would falsify.
    pub fn check_unlinked(&self, work: &str) -> Result<()> {
        let Some(link) = self.links.first() else { return Ok(()) };
        Err(error!(Unsupported, "has {}, which {work}", link.name))
    }

    /// Where a level's translation leads, under the pyramid's own transform.
    pub fn physical(&self, translation: &[f64]) -> Vec<f64> {
        let [scale, shift] = &self.outer;
        translation.iter().enumerate().map(|(axis, at)| at * scale[axis] + shift[axis]).collect()
    }

    /// The attributes of a new volume with one level.
    pub fn compose(axes: &[StoredAxis], scale: Vec<f64>, settings: &Settings) -> JsonObject {
        let multiscale = json!({"axes": axes, "datasets": [], "type": settings.downsample});
        let mut attributes = JsonObject::new();
        attributes.insert("ome".to_owned(), json!({"version": "0.5", "multiscales": [multiscale]}));
        push_dataset(
            &mut attributes,
            &Dataset { path: "0".to_owned(), translation: settings.offset.clone(), scale },
        );
        settings.store(&mut attributes);
        attributes
    }

    /// How many elements of level 0 one of `level` spans, on each axis.
    pub fn factors(&self, level: usize) -> Vec<u64> {
        let sizes = self.datasets[level].scale.iter().zip(&self.datasets[0].scale);
        sizes.map(|(coarse, fine)| (coarse / fine).round().max(1.0) as u64).collect()
    }

    /// The same, from the level before.
    pub fn step(&self, level: usize) -> Vec<u64> {
        self.factors(level)
            .iter()
            .zip(self.factors(level - 1))
            .map(|(coarse, fine)| coarse / fine)
            .collect()
    }

    /// The physical centre of the element of `level` at `lower`.
    pub fn position(&self, offset: &[f64], level: usize, lower: &[i64]) -> Vec<f64> {
        let centre = |(axis, factor): (usize, u64)| {
            let factor = factor as f64;
            let inset = if self.is_cornered { 0.0 } else { (factor - 1.0) / 2.0 };
            offset[axis] + self.datasets[0].scale[axis] * (factor * lower[axis] as f64 + inset)
        };
        self.factors(level).into_iter().enumerate().map(centre).collect()
    }

    /// The scale of one more level. The finest axes are halved, so that voxels tend to cubes. An
    /// axis of unknown size is halved with the finest.
    pub fn next_scale(&self) -> Vec<f64> {
        let mut scale = self.datasets[self.datasets.len() - 1].scale.clone();
        let pixel = self.spatial().map(|axis| self.voxel_size[axis]).fold(f64::INFINITY, f64::min);
        let size = |(axis, &own): (usize, &f64)| {
            (if own.is_nan() { pixel } else { own }) * scale[axis] / self.datasets[0].scale[axis]
        };
        let sizes: Vec<_> = self.voxel_size.iter().enumerate().map(size).collect();
        let finest = self.spatial().map(|axis| sizes[axis]).fold(f64::INFINITY, f64::min);
        for axis in self.spatial() {
            scale[axis] *= if sizes[axis] <= finest * std::f64::consts::SQRT_2 { 2.0 } else { 1.0 };
        }
        scale
    }

    pub fn spatial(&self) -> impl Iterator<Item = usize> {
        (0..self.axes.len()).filter(|&axis| self.axes[axis].kind.as_deref() == Some("space"))
    }
}

fn unsound(what: &str, rank: usize) -> Error {
    error!(
        Corrupt,
        "{what} needs a positive scale for each of its {rank} axes, and then at most a translation"
    )
}

pub(super) fn push_dataset(attributes: &mut JsonObject, dataset: &Dataset) {
    push_level(attributes, &dataset.path, steps(&dataset.scale, Some(&dataset.translation)));
}

pub(super) fn keep_datasets(attributes: &mut JsonObject, count: usize) {
    super::transformations::datasets(attributes).truncate(count);
}

pub(super) fn set_translation(attributes: &mut JsonObject, level: usize, translation: &[f64]) {
    edit_steps(attributes, level, |steps| {
        steps.truncate(1);
        steps.push(json!({"type": "translation", "translation": translation}));
    });
}
