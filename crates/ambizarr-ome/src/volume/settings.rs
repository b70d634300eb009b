//! Our own attribute of a volume.

use std::collections::BTreeMap;

use ambizarr::internal::record;
use ambizarr::{JsonObject, Region, Result, ensure};
use serde::{Deserialize, Serialize};

use super::display::Display;
use super::{Downsample, SourceRules};

const ATTRIBUTE: &str = "ambizarr";
const VERSION: u64 = 3;

/// What OME-Zarr has no place for.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Settings {
    /// The physical position of level 0's coordinate 0.
    pub offset: Vec<f64>,
    pub downsample: Downsample,
    /// The number of levels, unless they are added as the volume outgrows them.
    pub levels: Option<usize>,
    #[serde(flatten)]
    pub sources: SourceRules,
    /// Whether the user chose the chunks and shards, so that a stream leaves them as they are.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub keeps_layout: bool,
    /// The channel that `omero.channels` starts with, counted from the origin.
    #[serde(default, skip_serializing_if = "is_zero")]
    pub first_channel: i64,
    /// How each channel is shown, counted from the origin. Unless it has an entry here, an image
    /// without an axis of channels gets no `omero` just for a display range.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub display: BTreeMap<i64, Display>,
    /// The heights and widths of a pixel, in nanometres, that the user has corrected. Later images
    /// from the same instrument still state them.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub former_pixel_sizes: Vec<[f64; 2]>,
    /// Whether another tool computed the levels, so that they need not follow from ours.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_foreign: bool,
    /// Whether all levels have the translation of their first element at level 0.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_cornered: bool,
    /// Whether its inventory has been kept from the start, as releases up to 0.2.0 did not.
    #[serde(default)]
    pub is_recorded: bool,
    /// Parts of the pyramid still to be computed. Whoever writes next finishes them.
    pub unbuilt: Vec<Unbuilt>,
}

fn is_zero(number: &i64) -> bool {
    *number == 0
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
        Self {
            offset,
            downsample,
            levels,
            sources: SourceRules::default(),
            keeps_layout: false,
            first_channel: 0,
            display: BTreeMap::new(),
            former_pixel_sizes: Vec::new(),
            is_foreign: false,
            is_cornered: false,
            is_recorded: true,
            unbuilt: Vec::new(),
        }
    }

    /// The record of an image with so many axes, if it has one.
    pub fn find(attributes: &JsonObject, rank: usize) -> Result<Option<Self>> {
        let Some(stored) = attributes.get(ATTRIBUTE) else { return Ok(None) };
        let found: Self = record::parse_up_to(VERSION, ATTRIBUTE, stored)?;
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

    /// Whether the record is stored in the version that this release writes.
    pub fn is_current(attributes: &JsonObject) -> bool {
        attributes.get(ATTRIBUTE).is_some_and(|stored| stored["version"] == VERSION)
    }

    pub fn store(&self, attributes: &mut JsonObject) {
        attributes.insert(ATTRIBUTE.to_owned(), record::print_as(VERSION, self));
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
