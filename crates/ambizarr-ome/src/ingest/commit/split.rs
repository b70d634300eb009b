//! Splitting the work so that each object of level 0 has one writer.
//!
//! A *layer* is the sections that share shards. A *write batch* is one or more layers, and is put on
//! record as one. A task draws a *window* of a batch, which in this process is all of it. A *round*
//! is the batches that share one update of the pyramid.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use ambizarr::internal::parallel;
use ambizarr::internal::tasks::MAX_TASKS;
use ambizarr::{Region, Result};

use crate::Volume;
use crate::ingest::options::Ingest;
use crate::ingest::plan::SectionPlan;
use crate::ingest::render::everywhere;

/// A batch of about this size loses little to a kill.
const BATCH_BYTES: u64 = 128 << 20;
/// With this many batches at once, the cores code one while the disk takes another.
const MIN_WORKERS: u64 = 3;
/// More cores code a batch sooner, and so need more of them to wait for the disk at once.
const THREADS_PER_WORKER: u64 = 8;
/// The share of the memory for what one round keeps of level 1, as a divisor.
const ROUND_SHARE: u64 = 16;
/// A worker needs so many times its batch: for the pixels, their coded shards, and the next level.
const WORKER_ROOM: u64 = 2;
/// A window is at least this many tiles wide and high, since each task decodes whole every tile that
/// crosses its edge.
const TILES_ACROSS: u64 = 4;

/// Sections that are stored together, and the window of each of their tasks.
pub(in crate::ingest) struct WriteBatch {
    pub plans: Vec<SectionPlan>,
    /// Boxes in c, y and x.
    pub windows: Vec<Region>,
}

/// How the work is split.
pub(super) struct Split {
    pub batches: Vec<WriteBatch>,
    /// Runs of batches, each of which is recorded once all of its tasks have ended.
    pub rounds: Vec<Range<usize>>,
    /// How many batches are at work at once in this process.
    pub workers: u64,
    /// How much of level 1 a round may keep.
    pub round_memory: u64,
}

impl Split {
    pub fn for_cluster(volume: &Volume, plans: Vec<SectionPlan>) -> Result<Self> {
        let batches = for_cluster(volume, plans)?;
        let rounds = (0..batches.len()).map(|number| number..number + 1).collect();
        Ok(Self { batches, rounds, workers: 1, round_memory: 0 })
    }

    /// As many batches are at work at once as fit into the ingest's memory.
    pub fn for_threads(volume: &Volume, plans: Vec<SectionPlan>, ingest: &Ingest) -> Result<Self> {
        let (item, memory) = (volume.levels()[0].fill_value().len() as u64, ingest.memory);
        let layers = layers(volume, plans)?;
        let bytes = |layer: &Vec<SectionPlan>| {
            let sizes = layer.iter().flat_map(SectionPlan::changed).map(Region::size);
            sizes.fold(0, u64::saturating_add).saturating_mul(item)
        };
        let runs = pack(layers.iter().map(bytes), BATCH_BYTES.min(memory / (2 * WORKER_ROOM)));
        let mut layers = layers.into_iter();
        let batch = |(own, _): &(Range<usize>, u64)| WriteBatch {
            plans: layers.by_ref().take(own.len()).flatten().collect(),
            windows: vec![everywhere()],
        };
        let batches = Vec::from_iter(runs.iter().map(batch));
        let largest = runs.iter().map(|own| own.1).max().unwrap_or(0).max(1);
        let most =
            (MIN_WORKERS + parallel::threads() as u64 / THREADS_PER_WORKER).min(runs.len() as u64);
        let workers = (memory / WORKER_ROOM / largest).min(most).max(1);
        // Damage that shows only in the pyramid is mended by drawing its batch again.
        let round_bytes = if ingest.replace { 0 } else { volume.round_bytes(memory / ROUND_SHARE) };
        let rounds = pack(runs.iter().map(|own| own.1), round_bytes).into_iter().map(|own| own.0);
        // A batch that is too large to share a round has the memory to itself.
        let round_memory = memory / if largest > round_bytes { 4 * workers } else { ROUND_SHARE };
        Ok(Self { batches, rounds: rounds.collect(), workers, round_memory })
    }
}

/// Cuts some sizes into runs of at most `most`, or of one size. Gives each run's numbers and total.
fn pack(sizes: impl Iterator<Item = u64>, most: u64) -> Vec<(Range<usize>, u64)> {
    let mut runs = Vec::<(Range<usize>, u64)>::new();
    for (number, size) in sizes.enumerate() {
        match runs.last_mut().filter(|(_, total)| most > 0 && total.saturating_add(size) <= most) {
            Some((run, total)) => (run.end, *total) = (number + 1, *total + size),
            None => runs.push((number..number + 1, size)),
        }
    }
    runs
}

/// Batches for a cluster: one for each layer, with as many windows as are worth it.
pub(in crate::ingest) fn for_cluster(
    volume: &Volume,
    plans: Vec<SectionPlan>,
) -> Result<Vec<WriteBatch>> {
    let layers = layers(volume, plans)?;
    let count = layers.len();
    let batch = |plans: Vec<_>| Ok(WriteBatch { windows: windows(volume, &plans, count)?, plans });
    layers.into_iter().map(batch).collect()
}

fn layers(volume: &Volume, plans: Vec<SectionPlan>) -> Result<Vec<Vec<SectionPlan>>> {
    let mut layers = BTreeMap::<_, Vec<_>>::new();
    for plan in plans {
        layers.entry(volume.layer_of(plan.at)?).or_default().push(plan);
    }
    Ok(layers.into_values().collect())
}

/// Boxes in c, y and x, of whole objects, that hold all that one of so many `layers` changes.
fn windows(volume: &Volume, layer: &[SectionPlan], layers: usize) -> Result<Vec<Region>> {
    let (base, roles) = (&volume.levels()[0], volume.roles()?);
    let object = base.shards().unwrap_or(base.chunks()).into_iter().map(|side| side as i64);
    let (origin, object) = (roles.five(&base.origin()), roles.five(&Vec::from_iter(object)));
    let tiles = || layer.iter().flat_map(|own| &own.list.slots).map(|slot| slot.placed.shape);
    let Some(hull) = Region::around(layer.iter().flat_map(SectionPlan::changed)) else {
        return Ok(vec![everywhere()]);
    };
    let least = [0, 1].map(|axis| {
        let tile = tiles().map(|shape| shape[axis]).max().unwrap_or(1);
        (TILES_ACROSS * tile).next_multiple_of(object[3 + axis] as u64)
    });
    // Windows are counted from the layer's first object, so a section of one file stays whole.
    let first = |axis: usize| {
        hull.lower()[axis - 2] - (hull.lower()[axis - 2] - origin[axis]).rem_euclid(object[axis])
    };
    let whole = Region::new([hull.range(0), first(3)..hull.upper()[1], first(4)..hull.upper()[2]])?;
    let mut sides = [whole.shape()[0], least[0], least[1]];
    loop {
        let starts = |part: &Region, axis: usize| {
            let (own, side) = (part.range(axis), sides[axis]);
            let first = own.start - (own.start.abs_diff(whole.lower()[axis]) % side) as i64;
            (first..own.end).step_by(side as usize)
        };
        let mut corners = BTreeSet::new();
        for part in layer.iter().flat_map(SectionPlan::changed) {
            corners.extend(starts(part, 1).flat_map(|y| starts(part, 2).map(move |x| [y, x])));
        }
        if corners.len() <= (MAX_TASKS / layers).max(4) {
            return corners
                .iter()
                .map(|&[y, x]| Region::at(&[whole.lower()[0], y, x], &sides))
                .collect();
        }
        sides = [sides[0], 2 * sides[1], 2 * sides[2]];
    }
}
