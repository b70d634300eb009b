//! What says which of a layer's elements were written.

use std::ops::Range;
use std::sync::{Arc, OnceLock};

use ambizarr::{Array, Region, Result, Store, ensure};
use ambizarr_ome::Volume;

use super::layer::{Sample, digest};

#[derive(Clone, Debug)]
pub(super) enum Record {
    Absent,
    /// A volume's inventory, for the level that has these factors.
    Sections {
        volume: Arc<StoredVolume>,
        factors: Vec<u64>,
    },
    /// A seismic dataset's mask of live traces, which has the array's first axes.
    Traces(Array),
}

/// A volume with its own settings, which a view leaves out. It is opened when it is first needed.
#[derive(Debug)]
pub(super) struct StoredVolume {
    store: Store,
    /// Of level 0, as the view has it.
    origin: Vec<i64>,
    opened: OnceLock<Volume>,
}

impl StoredVolume {
    pub fn new(store: Store, origin: Vec<i64>) -> Self {
        Self { store, origin, opened: OnceLock::new() }
    }

    pub fn get(&self) -> Result<&Volume> {
        if let Some(volume) = self.opened.get() {
            return Ok(volume);
        }
        let volume = Volume::open(&self.store)?;
        let is_in_place = volume.levels()[0].origin() == self.origin;
        ensure!(is_in_place, Conflict, "{}: has been translated", self.store);
        Ok(self.opened.get_or_init(|| volume))
    }

    /// The boxes that were written within each of these regions of a level, if that is on record.
    fn stored(
        &self,
        factors: &[u64],
        regions: &[Region],
        by_tile: bool,
    ) -> Result<Option<Vec<Vec<Region>>>> {
        let beneath = Vec::from_iter(regions.iter().map(|region| region.refined(factors)));
        let mut found = self.get()?.stored_within(&beneath, by_tile)?;
        for boxes in found.iter_mut().flatten() {
            boxes.iter_mut().for_each(|own| *own = own.coarsened(factors));
            boxes.dedup();
        }
        Ok(found)
    }
}

impl Record {
    /// For each region, a number that changes with what the record says of it.
    pub fn editions(&self, regions: &[Region]) -> Result<Vec<u64>> {
        let nothing = digest(Vec::<Region>::new());
        let found = match self {
            Self::Absent => None,
            Self::Sections { volume, factors } => {
                volume.stored(factors, regions, false)?.map(|own| own.iter().map(digest).collect())
            }
            Self::Traces(mask) => {
                let traces = regions.iter().map(|region| traces_of(mask, region));
                Some(mask.editions(&traces.collect::<Result<Vec<_>>>()?)?)
            }
        };
        Ok(found.unwrap_or_else(|| vec![nothing; regions.len()]))
    }

    /// Whether each element of a sample was written, if that is on record.
    pub fn written(&self, sample: &Sample) -> Result<Option<Vec<bool>>> {
        let (region, shape) = (sample.region(), sample.selection.shape());
        Ok(match self {
            Self::Absent => None,
            Self::Sections { volume, factors } => {
                volume.stored(factors, std::slice::from_ref(region), true)?.map(|stored| {
                    let mut flags = vec![false; shape.iter().product::<u64>() as usize];
                    for part in stored[0].iter().filter_map(|own| own.intersection(region)) {
                        raise(&mut flags, &shape, &indexes(sample, &part));
                    }
                    flags
                })
            }
            Self::Traces(mask) => {
                let rank = mask.bounds().rank();
                let traces = Sample::new(traces_of(mask, region)?, sample.steps[..rank].to_vec())?;
                let length = shape[rank..].iter().product::<u64>() as usize;
                let live = mask.read_bytes(&traces.selection)?.into_iter();
                Some(live.flat_map(|own| std::iter::repeat_n(own != 0, length)).collect())
            }
        })
    }
}

pub(super) fn traces_of(mask: &Array, region: &Region) -> Result<Region> {
    Region::new(region.ranges().take(mask.bounds().rank()))
}

/// On each axis, the indexes of the sample's elements that lie in a `part` of its region.
fn indexes(sample: &Sample, part: &Region) -> Vec<Range<usize>> {
    let axes = part.ranges().zip(sample.region().lower()).zip(&sample.steps);
    axes.map(|((range, &first), &step)| {
        let index = |at: i64| at.abs_diff(first).div_ceil(step) as usize;
        index(range.start)..index(range.end)
    })
    .collect()
}

/// Sets a box of `flags`, which have this `shape` in C order.
fn raise(flags: &mut [bool], shape: &[u64], ranges: &[Range<usize>]) {
    match ranges {
        [] => {}
        [last] => flags[last.clone()].fill(true),
        [first, rest @ ..] => {
            let rows = flags.chunks_mut(flags.len() / shape[0] as usize);
            rows.take(first.end).skip(first.start).for_each(|row| raise(row, &shape[1..], rest));
        }
    }
}
