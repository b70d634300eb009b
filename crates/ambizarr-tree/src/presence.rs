//! Which slices of a scene hold data.
//!
//! A slice without objects is missing, and one that an ingest has drawn is stored. The others are
//! read, as far as a budget goes.

use std::collections::BTreeMap;

use ambizarr::{Array, ErrorKind, Region, Result, ensure};
use serde_json::{Value, json};

use crate::Scene;

const BUDGET_BYTES: u64 = 256 << 20;
const BLOCK_BYTES: u64 = 4 << 20;
const LONGEST_AXIS: u64 = 1 << 20;

impl Scene {
    /// Runs of slices across `axis`, within `region`, as `[start, end, state]`. The state is `stored`,
    /// or `unknown` if it would cost too much to tell. Slices in no run are missing.
    pub fn presence(&self, axis: usize, region: &Region) -> Result<Value> {
        ensure!(
            region.rank() == self.array.bounds().rank() && axis < region.rank(),
            InvalidInput,
            "{region} does not have the array's axes"
        );
        let (array, factors) = self.cheapest(axis);
        let region = Region::new(region.ranges().take(factors.len()))?.coarsened(&factors);
        let Some(region) = region.intersection(array.bounds()) else { return Ok(json!([])) };
        ensure!(
            axis < region.rank() && region.shape()[axis] <= LONGEST_AXIS,
            InvalidInput,
            "that axis is too long to list"
        );
        let parts = match array.stored_parts() {
            Err(error) if error.kind() == ErrorKind::Unsupported => vec![region.clone()],
            parts => parts?.iter().filter_map(|part| part.intersection(&region)).collect(),
        };
        let mut layers: Vec<_> = parts.iter().map(|part| part.range(axis)).collect();
        layers.sort_by_key(|layer| layer.start);
        layers.dedup();
        let mut found = BTreeMap::new();
        if let Some(volume) = self.volume.as_ref().filter(|own| own.axis_names()[axis] == "z") {
            let time = volume
                .axis_names()
                .iter()
                .position(|name| *name == "t")
                .map_or(0, |at| region.lower()[at]);
            let drawn = volume
                .drawn_sections(time)?
                .into_iter()
                .filter(|z| layers.iter().any(|layer| layer.contains(z)));
            found.extend(drawn.map(|z| (z, "stored")));
        }
        let mut budget = BUDGET_BYTES;
        for part in &parts {
            look(array, axis, part, &mut budget, &mut found)?;
        }
        let found = Vec::from_iter(found);
        let runs = found.chunk_by(|a, b| a.0 + 1 == b.0 && a.1 == b.1);
        Ok(runs.map(|run| json!([run[0].0, run[0].0 + run.len() as i64, run[0].1])).collect())
    }

    /// The smallest array that keeps the slices apart, and how many elements each of its own spans.
    fn cheapest(&self, axis: usize) -> (&Array, Vec<u64>) {
        let levels = self.volume.iter().flat_map(|own| own.levels().iter().zip(own.factors()));
        let array =
            self.mask.as_ref().filter(|mask| axis < mask.bounds().rank()).unwrap_or(&self.array);
        levels.rev().find(|own| own.1[axis] == 1).unwrap_or((array, vec![1; array.bounds().rank()]))
    }
}

/// Reads one object's part, until each of its slices is known to hold data.
fn look(
    array: &Array,
    axis: usize,
    part: &Region,
    budget: &mut u64,
    found: &mut BTreeMap<i64, &str>,
) -> Result<()> {
    let fill = array.fill_value();
    for block in array.blocks(part, BLOCK_BYTES, false) {
        let open: Vec<_> =
            block.range(axis).filter(|at| found.get(at) != Some(&"stored")).collect();
        let cost = block.size() * fill.len() as u64;
        if open.is_empty() || cost > *budget {
            found.extend(open.into_iter().map(|at| (at, "unknown")));
            continue;
        }
        *budget -= cost;
        let run = block.shape()[axis + 1..].iter().product::<u64>() as usize * fill.len();
        let (bytes, blank) = (array.read_bytes(&block)?, fill.repeat(run / fill.len()));
        let runs = bytes.chunks(run).zip(block.range(axis).cycle());
        found.extend(runs.filter(|own| own.0 != blank).map(|own| (own.1, "stored")));
    }
    Ok(())
}
