//! Our own attribute of a volume.

use ambizarr::internal::record;
use ambizarr::{JsonObject, Region, Result, ensure};
use serde::{Deserialize, Serialize};

use super::Downsample;
use crate::pattern::Pattern;

const ATTRIBUTE: &str = "ambizarr";

/// What OME-Zarr has no place for.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Settings {
    /// The physical position of level 0's coordinate 0.
    pub offset: Vec<f64>,
    pub downsample: Downsample,
    /// The number of levels, unless they are added as the volume outgrows them.
    pub levels: Option<usize>,
    /// How file names give sections.
    pub pattern: Option<Pattern>,
    /// Parts of the pyramid still to be computed. Whoever writes next finishes them.
    pub unbuilt: Vec<Unbuilt>,
}

/// A box of level 0, under which `level` and all coarser ones are out of date.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Unbuilt {
    pub level: usize,
    lower: Vec<i64>,
    upper: Vec<i64>,
}

impl Settings {
    pub fn new(offset: Vec<f64>, downsample: Downsample, levels: Option<usize>) -> Self {
        Self { offset, downsample, levels, pattern: None, unbuilt: Vec::new() }
    }

    /// The record of an image with so many axes, if it has one.
    pub fn find(attributes: &JsonObject, rank: usize) -> Result<Option<Self>> {
        let Some(stored) = attributes.get(ATTRIBUTE) else { return Ok(None) };
        let found: Self = record::parse(ATTRIBUTE, stored)?;
        ensure!(
            found.offset.len() == rank,
            Corrupt,
            "`{ATTRIBUTE}.offset` needs one entry for each axis"
        );
        Ok(Some(found))
    }

    pub fn is_in(attributes: &JsonObject) -> bool {
        attributes.contains_key(ATTRIBUTE)
    }

    pub fn store(&self, attributes: &mut JsonObject) {
        attributes.insert(ATTRIBUTE.to_owned(), record::print(self));
    }

    pub fn remove(attributes: &mut JsonObject) {
        attributes.shift_remove(ATTRIBUTE);
    }
}

impl Unbuilt {
    pub fn new(level: usize, region: &Region) -> Self {
        Self { level, lower: region.lower().to_vec(), upper: region.upper().to_vec() }
    }

    pub fn region(&self) -> Result<Region> {
        Region::new(self.lower.iter().zip(&self.upper).map(|(&lower, &upper)| lower..upper))
    }
}
