//! A volume's attributes: OME-Zarr 0.5's `multiscales`, and our own record beside it.

use ambizarr::{JsonObject, Result, ensure, error};

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::Settings;

/// The parts of the attributes that we read. Changes are patched into the stored ones.
#[derive(Clone, Debug)]
pub(crate) struct Description {
    pub axes: Vec<Axis>,
    pub datasets: Vec<Dataset>,
    /// `None` until we first change an image from another tool.
    pub settings: Option<Settings>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Axis {
    pub name: String,
    #[serde(rename = "type", skip_serializing_if = "Option::is_none")]
    pub kind: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub unit: Option<String>,
}

impl Axis {
    pub fn new(name: &str, kind: &str, unit: Option<&str>) -> Self {
        Self { name: name.to_owned(), kind: Some(kind.to_owned()), unit: unit.map(str::to_owned) }
    }

    pub fn is_channel(&self) -> bool {
        self.kind.as_deref() == Some("channel")
    }
}

#[derive(Clone, Debug)]
pub(crate) struct Dataset {
    pub path: String,
    pub scale: Vec<f64>,
    pub translation: Vec<f64>,
}

#[derive(Deserialize)]
struct Multiscale {
    axes: Vec<Axis>,
    datasets: Vec<StoredDataset>,
}

#[derive(Deserialize)]
struct StoredDataset {
    path: String,
    #[serde(rename = "coordinateTransformations")]
    transformations: Vec<Transformation>,
}

#[derive(Deserialize)]
#[serde(tag = "type", rename_all = "lowercase")]
enum Transformation {
    Scale { scale: Vec<f64> },
    Translation { translation: Vec<f64> },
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
            "is not an OME-Zarr 0.5 image: it has no `ome.multiscales`"
        );
        let ome = &attributes["ome"];
        ensure!(
            ome["version"] == "0.5",
            Unsupported,
            "is OME-Zarr {}, and only 0.5 is supported",
            ome["version"]
        );
        let mut multiscales: Vec<Multiscale> =
            serde_path_to_error::deserialize(&ome["multiscales"])
                .map_err(|cause| error!(Corrupt, "in the attribute `ome.multiscales`, {cause}"))?;
        ensure!(
            multiscales.len() == 1,
            Unsupported,
            "`ome.multiscales` must describe exactly one pyramid"
        );
        let Multiscale { axes, datasets } = multiscales.remove(0);
        let dataset = |StoredDataset { path, transformations }| {
            let (scale, translation) = match transformations.as_slice() {
                [Transformation::Scale { scale }] => (scale.clone(), vec![0.0; scale.len()]),
                [Transformation::Scale { scale }, Transformation::Translation { translation }] => {
                    (scale.clone(), translation.clone())
                }
                _ => {
                    return Err(error!(
                        Corrupt,
                        "level `{path}` needs a scale, and then at most a translation"
                    ));
                }
            };
            let sound = [scale.len(), translation.len()] == [axes.len(); 2]
                && scale.iter().all(|size| *size > 0.0);
            ensure!(
                sound,
                Corrupt,
                "level `{path}` needs a positive scale for each of its {} axes",
                axes.len()
            );
            Ok(Dataset { path, scale, translation })
        };
        let datasets: Vec<_> = datasets.into_iter().map(dataset).collect::<Result<_>>()?;
        ensure!(!datasets.is_empty(), Corrupt, "`ome.multiscales` lists no level");
        Ok(Self { settings: Settings::find(attributes, axes.len())?, axes, datasets })
    }

    /// The attributes of a new volume with one level.
    pub fn compose(axes: &[Axis], scale: Vec<f64>, settings: &Settings) -> JsonObject {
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
            offset[axis]
                + self.datasets[0].scale[axis]
                    * (factor * lower[axis] as f64 + (factor - 1.0) / 2.0)
        };
        self.factors(level).into_iter().enumerate().map(centre).collect()
    }

    /// The scale of one more level. The finest axes are halved, so that voxels tend to cubes.
    pub fn next_scale(&self) -> Vec<f64> {
        let mut scale = self.datasets[self.datasets.len() - 1].scale.clone();
        let finest = self.spatial().map(|axis| scale[axis]).fold(f64::INFINITY, f64::min);
        for axis in self.spatial() {
            scale[axis] *= if scale[axis] <= finest * std::f64::consts::SQRT_2 { 2.0 } else { 1.0 };
        }
        scale
    }

    pub fn spatial(&self) -> impl Iterator<Item = usize> {
        (0..self.axes.len()).filter(|&axis| self.axes[axis].kind.as_deref() == Some("space"))
    }
}

/// The list of levels, in attributes that have been parsed.
pub(super) fn datasets(attributes: &mut JsonObject) -> &mut Vec<Value> {
    attributes["ome"]["multiscales"][0]["datasets"].as_array_mut().expect("parsed as a list")
}

pub(super) fn push_dataset(attributes: &mut JsonObject, dataset: &Dataset) {
    let scale = json!({"type": "scale", "scale": dataset.scale});
    let level = datasets(attributes).len();
    datasets(attributes).push(json!({"path": dataset.path, "coordinateTransformations": [scale]}));
    set_translation(attributes, level, &dataset.translation);
}

pub(super) fn set_translation(attributes: &mut JsonObject, level: usize, translation: &[f64]) {
    if let Some(transformations) =
        datasets(attributes)[level]["coordinateTransformations"].as_array_mut()
    {
        transformations.truncate(1);
        transformations.push(json!({"type": "translation", "translation": translation}));
    }
}
