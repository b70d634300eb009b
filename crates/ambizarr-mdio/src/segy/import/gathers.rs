//! Finding each trace of a swath its place along `trace`, in gathers that the dataset has begun.
//!
//! A trace goes where the dataset has the same one, or else one with the same header, so that adding a
//! file twice changes nothing. The others take the gather's free places, in order.

use ambizarr::{Remedy, Result, ensure, error};

use super::known::identity;
use super::traces::{BLOCK_BYTES, Traces};
use crate::cells::with_all_samples;
use crate::names::{HEADERS, MASK};
use crate::segy::survey::grid::{EMPTY, Grid};

/// One stored gather. Each list has an entry for each place.
struct Gather<'a> {
    is_live: &'a [u8],
    records: Vec<&'a [u8]>,
    samples: Vec<&'a [u8]>,
}

impl Traces<'_> {
    /// Gives each trace's coordinate along `trace`, the grid's last axis. With `replace`, a trace that
    /// matches none by its header goes by its unbinned fields, and then by its order.
    pub fn place_in_gathers(&self, grid: &Grid, replace: bool) -> Result<Vec<i64>> {
        let (mask, headers) = (self.dataset.variable(MASK)?, self.dataset.variable(HEADERS)?);
        let (axis, fold) = (grid.cells.bounds.rank() - 1, grid.cells.row_length());
        let (first, mut places) =
            (mask.bounds().lower()[axis], vec![0; self.survey.traces as usize]);
        for row in grid.traces.chunks(fold) {
            row.iter()
                .zip(first..)
                .filter(|&(&trace, _)| trace != EMPTY)
                .for_each(|(&trace, at)| places[trace as usize] = at);
        }
        let Some(shared) =
            self.stored_part(grid.cells.bounds.with_range(axis, mask.bounds().range(axis))?)?
        else {
            return Ok(places);
        };
        let depth = shared.shape()[axis];
        let units = [&self.amplitude.chunks()[..axis], &vec![1; axis]]
            .map(|unit| [unit, &[depth]].concat());
        let origin = [&self.amplitude.origin()[..axis], &[first]].concat();
        let most = self.memory.min(BLOCK_BYTES) / self.cell_bytes() as u64;
        for block in shared.blocks(&origin, &[&units[0], &units[1]], most) {
            let is_live = mask.read_bytes(&block)?;
            if !is_live.contains(&1) {
                continue;
            }
            let (records, samples) = (
                headers.read_bytes(&block)?,
                self.amplitude.read_bytes(with_all_samples(&block, self.amplitude)?)?,
            );
            let (mut records, mut samples) =
                (records.chunks(self.mapping.record_bytes), samples.chunks(self.sample_bytes()));
            let rows = grid.cells.rows(&block.with_range(axis, grid.cells.bounds.range(axis))?);
            for (row, is_live) in rows.into_iter().zip(is_live.chunks(depth as usize)) {
                let stored = Gather {
                    is_live,
                    records: records.by_ref().take(is_live.len()).collect(),
                    samples: samples.by_ref().take(is_live.len()).collect(),
                };
                let traces: Vec<_> =
                    grid.traces[row].iter().copied().filter(|&trace| trace != EMPTY).collect();
                if is_live.contains(&1) && !traces.is_empty() {
                    for (trace, at) in traces.iter().zip(self.place_in(&stored, &traces, replace)?)
                    {
                        places[*trace as usize] = first + at as i64;
                    }
                }
            }
        }
        Ok(places)
    }

    fn place_in(&self, stored: &Gather, traces: &[u32], replace: bool) -> Result<Vec<usize>> {
        let run = self.convert(traces, &mut None)?;
        let records: Vec<_> = run.records.chunks(self.mapping.record_bytes).collect();
        let samples: Vec<_> = run.samples.chunks(self.sample_bytes()).collect();
        let mut left: Vec<_> =
            (0..stored.is_live.len()).filter(|&at| stored.is_live[at] != 0).collect();
        let mut places = vec![None; traces.len()];
        let has_its_header =
            |new: usize, old: usize| identity(records[new]) == identity(stored.records[old]);
        pair(&mut places, &mut left, |new, old| {
            has_its_header(new, old) && self.are_alike(samples[new], stored.samples[old])
        });
        pair(&mut places, &mut left, has_its_header);
        if replace {
            let unbinned = self.coordinates.iter().filter(|own| own.is_unbinned);
            let fields: Vec<_> =
                unbinned.filter_map(|own| self.mapping.in_record(own.field.byte)).collect();
            let unplaced = places.iter().filter(|place| place.is_none()).count();
            ensure!(
                !fields.is_empty() || unplaced == 0 || unplaced >= left.len(),
                error!(
                    InvalidInput,
                    "{} could replace any of {} traces of its gather",
                    self.survey.describe(traces[0]),
                    left.len()
                )
                .suggest(
                    "give the whole gather, or leave out {} to add to it",
                    [Remedy::switch("replace")]
                )
            );
            pair(&mut places, &mut left, |new, old| {
                fields
                    .iter()
                    .all(|field| records[new][field.bytes()] == stored.records[old][field.bytes()])
            });
        }
        let mut free =
            (0..).filter(|&at| stored.is_live.get(at).is_none_or(|&is_live| is_live == 0));
        Ok(places.into_iter().filter_map(|place| place.or_else(|| free.next())).collect())
    }
}

/// Gives each trace without a place the first of those `left` that `matches` it.
fn pair(
    places: &mut [Option<usize>],
    left: &mut Vec<usize>,
    matches: impl Fn(usize, usize) -> bool,
) {
    for (new, place) in places.iter_mut().enumerate().filter(|(_, place)| place.is_none()) {
        *place = left.iter().position(|&old| matches(new, old)).map(|at| left.remove(at));
    }
}
