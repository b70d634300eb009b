//! What a container remembers of its ingests, so that later images agree with earlier ones.

use std::collections::BTreeMap;

use ambizarr::internal::record;
use ambizarr::{JsonObject, Result};
use serde::{Deserialize, Serialize};

use super::Container;
use crate::{Downsample, Layout, VolumeOptions};

const ATTRIBUTE: &str = "ambizarr_images";

/// The attribute `ambizarr_images`. It holds no absolute path, since a copy keeps it as it is.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Record {
    /// What each image of a collection is made from, by its number.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub keys: Vec<String>,
    /// What stands for each channel in the files' names.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub channel_keys: Vec<String>,
    pub described: Described,
    /// The files that were left out and have no image to record that, with the causes.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub failed: BTreeMap<String, String>,
    /// Whether a collection has an image that OME-XML cannot describe.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub lacks_xml: bool,
}

/// What the user has said of the images, which serves those that come later.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Described {
    voxel_size: Option<[f64; 3]>,
    unit: Option<String>,
    time_step: Option<f64>,
    channel_names: Vec<String>,
    channel_colors: Vec<String>,
    /// Readers of a plate expect every image to have the levels of the first.
    levels: Option<usize>,
    downsample: Option<Downsample>,
    layout: Option<Layout>,
    chunks: Option<[u64; 3]>,
    shards: Option<[u64; 3]>,
}

impl Described {
    pub fn of(options: VolumeOptions) -> Self {
        Self {
            voxel_size: options.voxel_size,
            unit: options.unit,
            time_step: options.time_step,
            channel_names: options.channel_names,
            channel_colors: options.channel_colors,
            levels: options.levels,
            downsample: options.downsample,
            layout: options.layout,
            chunks: options.chunks,
            shards: options.shards,
        }
    }

    /// Fills in what `given` leaves out.
    pub fn complete(&self, given: &VolumeOptions) -> VolumeOptions {
        let mut options = given.clone();
        if options.voxel_size.is_none() && options.unit.is_none() {
            (options.voxel_size, options.unit) = (self.voxel_size, self.unit.clone());
        }
        options.time_step = options.time_step.or(self.time_step);
        options.levels = options.levels.or(self.levels);
        options.downsample = options.downsample.or(self.downsample);
        if !options.has_a_layout() {
            (options.layout, options.chunks, options.shards) =
                (self.layout, self.chunks, self.shards);
        }
        if options.channel_names.is_empty() {
            options.channel_names.clone_from(&self.channel_names);
        }
        if options.channel_colors.is_empty() {
            options.channel_colors.clone_from(&self.channel_colors);
        }
        options
    }
}

impl Record {
    fn parse(attributes: &JsonObject) -> Result<Self> {
        attributes.get(ATTRIBUTE).map_or(Ok(Self::default()), |own| record::parse(ATTRIBUTE, own))
    }

    pub(super) fn store(&self, attributes: &mut JsonObject) {
        attributes.insert(ATTRIBUTE.to_owned(), record::print(self));
    }

    /// The number of the collection's image with this key. A new key takes the next.
    pub fn number(&mut self, key: &str) -> usize {
        self.keys.iter().position(|own| own == key).unwrap_or_else(|| {
            self.keys.push(key.to_owned());
            self.keys.len() - 1
        })
    }
}

impl Container {
    /// Whether an ingest of ours has made it, or added to it.
    pub(crate) fn has_record(&self) -> bool {
        self.group.attributes().contains_key(ATTRIBUTE)
    }

    pub(crate) fn record(&self) -> Result<Record> {
        Record::parse(&self.group.attributes()).map_err(|error| error.at(self.store()))
    }

    /// Changes the record as it is stored now.
    pub(crate) fn update_record(&mut self, mut change: impl FnMut(&mut Record)) -> Result<()> {
        self.group.update_attributes(|attributes| {
            let before = Record::parse(attributes)?;
            let mut record = before.clone();
            change(&mut record);
            if record != before {
                record.store(attributes);
            }
            Ok(())
        })
    }
}
