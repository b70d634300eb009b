//! An import's turn at a dataset.
//!
//! Most imports may run side by side, since each trace's cell follows from its header alone. One that
//! places traces by those already stored, or computes a copy from them, must run alone. An import
//! removes its own record, and those of dead imports whose work it has done, but never a running one's.

use std::time::Duration;

use ambizarr::internal::{Pending, Running, notify, parallel};
use ambizarr::{Array, Result};

use super::record::ImportRecord;
use super::vertical::sample_range;
use crate::Dataset;
use crate::names::AMPLITUDE;

const POLL_INTERVAL: Duration = Duration::from_millis(100);

/// The dead imports that `ours` finishes.
pub(super) fn earlier_attempts(
    dataset: &Dataset,
    ours: &ImportRecord,
) -> Result<Vec<(Pending, ImportRecord)>> {
    let (store, mut attempts) = (dataset.store(), Vec::new());
    for pending in dataset.group().pending()? {
        if let Some(record) = ImportRecord::of(&pending)?
            && ours.finishes(&record, store)
            && !pending.is_alive(store)?
        {
            attempts.push((pending, record));
        }
    }
    Ok(attempts)
}

/// Puts an import on record, once no running one is in its way. `None` if the import must be planned
/// again, because the dataset has changed since it was opened.
pub(super) fn take_turn(
    dataset: &Dataset,
    ours: &ImportRecord,
    attempts: &[Pending],
) -> Result<Option<Running>> {
    let (store, work, mut has_told) = (dataset.store(), ours.work(), false);
    let record = |other: &Pending| ImportRecord::of(other).ok().flatten();
    let is_in_the_way = |other: &Pending| {
        !attempts.contains(other)
            && record(other).is_some_and(|other| ours.is_alone() || other.is_alone())
    };
    let running = loop {
        let other = match work.begin_unless(store, is_in_the_way)? {
            Ok(running) => break running,
            Err(other) => other,
        };
        if other.is_alive(store)? {
            if !std::mem::replace(&mut has_told, true) {
                notify::notice(format!("waiting for another import into {store} to end"));
            }
            std::thread::sleep(POLL_INTERVAL);
            parallel::checkpoint()?;
        } else if dataset.group().pending()?.contains(&other) {
            let is_an_attempt = record(&other).is_some_and(|other| ours.finishes(&other, store));
            return if is_an_attempt { Ok(None) } else { Err(other.mark(store).error()) };
        }
    };
    let now = Dataset::open(store)?;
    let state = |dataset: &Dataset| dataset.variable(AMPLITUDE).map(Array::metadata).cloned();
    let samples = |dataset: &Dataset| dataset.variable(AMPLITUDE).map(sample_range);
    let is_current = now.copies().len() == dataset.copies().len()
        && samples(&now)? == samples(dataset)?
        && (!ours.is_alone() || state(&now)? == state(dataset)?);
    if is_current { Ok(Some(running)) } else { running.finish().map(|()| None) }
}
