//! Splitting the work so that each object of level 0 has one writer.
//!
//! A *layer* is the sections that share shards. A *write batch* is one or more layers, and is put on
//! record as one. A task draws a *window* of a batch, which in this process is all of it.

use std::collections::{BTreeMap, BTreeSet};

use ambizarr::internal::tasks::MAX_TASKS;
use ambizarr::{Region, Result};

use crate::Volume;
use crate::ingest::plan::SectionPlan;
use crate::ingest::render::everywhere;

/// A batch of about this size loses little to a kill.
const BATCH_BYTES: u64 = 128 << 20;
/// With this many batches at once, the cores code one while the disk takes another.
const MAX_WORKERS: u64 = 3;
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

/// Batches for this process, and how many of them fit into `memory` at once.
pub(super) fn for_threads(
    volume: &Volume,
    plans: Vec<SectionPlan>,
    memory: u64,
) -> Result<(Vec<WriteBatch>, u64)> {
    let item = volume.levels()[0].fill_value().len() as u64;
    let max_bytes = BATCH_BYTES.min(memory / (2 * WORKER_ROOM));
    let (mut batches, mut held, mut largest) = (Vec::<WriteBatch>::new(), 0u64, 1);
    for layer in layers(volume, plans)? {
        let sizes = layer.iter().flat_map(SectionPlan::changed).map(Region::size);
        let bytes = sizes.fold(0, u64::saturating_add).saturating_mul(item);
        held = held.saturating_add(bytes);
        match batches.last_mut().filter(|_| held <= max_bytes) {
            Some(last) => last.plans.extend(layer),
            None => {
                batches.push(WriteBatch { plans: layer, windows: vec![everywhere()] });
                held = bytes;
            }
        }
        largest = largest.max(held);
    }
    let workers = (memory / WORKER_ROOM / largest).min(batches.len() as u64).clamp(1, MAX_WORKERS);
    Ok((batches, workers))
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
