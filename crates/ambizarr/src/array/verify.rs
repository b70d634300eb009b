//! Verifying an array.
//!
//! A repair takes an object's version, re-reads the bounds, and only then swaps.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::Array;
use crate::bounds::Change;
use crate::buffer::{self, Window};
use crate::geometry::Region;
use crate::hierarchy::{Finding, Problem, leftovers};
use crate::objects::{Cell, Chunks, Shard, retry_if_replaced};
use crate::recovery::advise_finishing_trim;
use crate::store::tasks::{Executor, Task, shares};
use crate::store::{Store, WriteAction};
use crate::support::parallel;
use crate::{ErrorKind, Result, error};

impl Array {
    /// Decodes every object, and reports what is wrong. With `repair`, mends what needs no guess.
    pub fn verify(&self, repair: bool) -> Result<Vec<Finding>> {
        self.verify_on(repair, &Executor::default())
    }

    /// Like [`verify`](Self::verify), with the decoding left to an executor.
    pub fn verify_on(&self, repair: bool, executor: &Executor) -> Result<Vec<Finding>> {
        let mut array = Self::open(&self.store)?;
        let mut findings = array.verify_scratch(repair)?;
        findings.extend(leftovers(&self.store, true, repair)?);
        if array.metadata.pending_trim.is_some() {
            let cause = error!(Conflict, "{}: is being trimmed", self.store);
            let cause = advise_finishing_trim(cause, &self.store, &array.metadata);
            if repair {
                let stay = vec![(None, None); array.bounds().rank()];
                array.apply(&Change::resize_all(stay).for_repair())?;
            }
            findings.push(Finding::new(Problem::Unfinished, cause, repair));
        }
        let chunks = match array.objects().chunks() {
            Ok(chunks) => chunks,
            Err(error) => {
                let cause = error.advise("its data was not checked, and may well be sound");
                findings.push(Finding::new(Problem::Unchecked, cause, false));
                return Ok(findings);
            }
        };
        let objects = chunks.objects;
        let found =
            parallel::map(objects.concurrency(), array.suspects(executor)?.iter(), |index| {
                let cell = objects.cell(index);
                match array.verify_cell(&cell, repair) {
                    Err(error) if error.kind() == ErrorKind::Corrupt => {
                        let span = cell.span.intersection(array.bounds()).unwrap_or(cell.span);
                        let cause = error
                            .advise(format_args!("restore it, or write all of {span} at once"));
                        let mut finding = Finding::new(Problem::Damaged, cause, false);
                        finding.object = Some((self.store.to_string(), span));
                        Ok(Some(finding))
                    }
                    outcome => outcome,
                }
            })?;
        findings.extend(found.into_iter().flatten());
        Ok(findings)
    }

    /// The cells to look at: all that are stored, or those in which a cluster has found a fault.
    fn suspects(&self, executor: &Executor) -> Result<Vec<Vec<i64>>> {
        let listed = self.objects().list()?;
        let cells: Vec<_> = listed.iter().map(|own| own.0.to_vec()).collect();
        if !executor.is_cluster() {
            return Ok(cells);
        }
        let bytes = listed.iter().map(|own| own.1).max().unwrap_or(0);
        let task = |cells: &[_]| CheckTask { state: self.state(), cells: cells.to_vec() };
        Ok(executor.map(&[&self.store], shares(&cells, bytes).map(task).collect())?.concat())
    }

    /// The boxes of the objects that `region` reaches and that do not decode.
    pub fn damaged_within(&self, region: &Region) -> Result<Vec<Region>> {
        let objects = self.objects();
        let damaged = parallel::map(
            objects.concurrency(),
            self.metadata.layout.grid.cells(region),
            |index| {
                let cell = objects.cell(&index);
                match self.verify_cell(&cell, false) {
                    Err(error) if error.kind() == ErrorKind::Corrupt => Ok(Some(cell.span)),
                    outcome => outcome.map(|_| None),
                }
            },
        )?;
        Ok(damaged.into_iter().flatten().collect())
    }

    /// Whether an object is stored at the first element of `region`.
    pub fn has_object_at(&self, region: &Region) -> Result<bool> {
        Ok(self.objects().cell_of(region).edition()?.is_some())
    }

    /// Deletes the object at the first element of `region`, whatever it holds.
    pub fn discard_object_at(&self, region: &Region) -> Result<()> {
        self.store.delete(&self.objects().cell_of(region).key)
    }

    fn verify_cell(&self, cell: &Cell, repair: bool) -> Result<Option<Finding>> {
        let chunks = self.objects().chunks()?;
        let spills = |bounds: &Region| {
            retry_if_replaced(|| match cell.open(true)? {
                Some(shard) => holds_data_outside(&chunks, cell, &shard, bounds),
                None => Ok(false),
            })
        };
        // Whoever wrote this object had grown the array before, unless it came from scratch.
        let has_scratch = || Ok::<_, crate::Error>(!self.scratch_ids()?.is_empty());
        if !spills(self.bounds())? || has_scratch()? || !spills(&chunks.objects.stored_bounds()?)? {
            return Ok(None);
        }
        if repair {
            self.store.update_object(&cell.key, &mut |old| match old {
                Some(old) if !has_scratch()? => {
                    chunks.mask(cell, &chunks.objects.stored_bounds()?, old)
                }
                _ => Ok(WriteAction::Keep),
            })?;
        }
        let cause =
            error!(Corrupt, "{}: holds data outside the bounds {}", cell.locate(), self.bounds());
        Ok(Some(Finding::new(Problem::OutsideBounds, cause, repair)))
    }
}

/// Decodes every chunk of a shard.
fn holds_data_outside(
    chunks: &Chunks,
    cell: &Cell,
    shard: &Shard,
    bounds: &Region,
) -> Result<bool> {
    let (chain, spills) = (&chunks.chain, AtomicBool::new(false));
    parallel::compute(cell.chunks(), |chunk| {
        let Some(coded) = cell.coded(shard, &chunk)? else { return Ok(()) };
        let decoded =
            chain.decode_all(coded, &chunk.dims()).map_err(|error| error.at(cell.locate()))?;
        // A lossy codec does not keep the fill value.
        if !bounds.contains(&chunk) && chain.tolerance() == 0.0 {
            let mut decoded = decoded.into_buffer();
            if let Some(inside) = chunk.intersection(bounds) {
                Window::new(&mut decoded, chain.layout(&chunk.dims()))
                    .narrow(&inside.slices_in(&chunk))
                    .fill(&chain.fill);
            }
            spills.fetch_or(!buffer::is_all(&decoded, &chain.fill), Relaxed);
        }
        Ok(())
    })?;
    Ok(spills.into_inner())
}

/// Decodes some objects of an array, and finds the cells that are not sound.
#[derive(Serialize, Deserialize)]
pub struct CheckTask {
    /// The array's metadata, as the driver sees it.
    state: Value,
    cells: Vec<Vec<i64>>,
}

impl Task for CheckTask {
    const KIND: &str = "check";
    type Output = Vec<Vec<i64>>;

    fn run(self, stores: &[Store]) -> Result<Self::Output> {
        let array = Array::restore(&stores[0], &self.state)?;
        let objects = array.objects();
        let found = parallel::map(objects.concurrency(), self.cells.into_iter(), |index| {
            let is_sound = matches!(array.verify_cell(&objects.cell(&index), false), Ok(None));
            Ok((!is_sound).then_some(index))
        })?;
        Ok(found.into_iter().flatten().collect())
    }
}
