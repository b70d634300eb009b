//! Noticing work that dies after a lazy reader has passed the gate.
//!
//! A pinned handle may be read for days. So its reads look again at the groups above its array, at
//! most once a second for each array in this process.

use std::collections::HashMap;
use std::sync::{Mutex, MutexGuard};
use std::time::{Duration, Instant};

use super::mark::{Exposure, Liveness};
use super::marks_above;
use crate::Result;
use crate::store::Store;
use crate::support::parallel::lock;
use crate::support::process::PerProcess;

const INTERVAL: Duration = Duration::from_secs(1);
const MAX_REMEMBERED: usize = 1 << 16;

/// When each array was last looked at, by its place. `None` if that look did not pass it.
fn looks() -> MutexGuard<'static, HashMap<String, Option<Instant>>> {
    static LOOKS: PerProcess<Mutex<HashMap<String, Option<Instant>>>> = PerProcess::new();
    lock(LOOKS.get(Mutex::default))
}

fn note(store: &Store, has_passed: bool) {
    let mut looks = looks();
    if looks.len() >= MAX_REMEMBERED {
        looks.clear();
    }
    looks.insert(store.to_string(), has_passed.then(Instant::now));
}

/// Spares the first reads of an array that has just passed the gate.
pub(super) fn note_passed(store: &Store) {
    note(store, true);
}

/// Has every next read look again, since dead work has been found.
pub(super) fn distrust_all() {
    looks().values_mut().for_each(|look| *look = None);
}

/// Fails if work that has stopped may have left the array at `store` half old and half new.
pub(crate) fn check_no_dead_work(store: &Store) -> Result<()> {
    if let Some(Some(last)) = looks().get_mut(&store.to_string()) {
        if last.elapsed() < INTERVAL {
            return Ok(());
        }
        // Other threads go on while this one looks.
        *last = Instant::now();
    }
    let outcome = marks_above(store)?.iter().try_for_each(|mark| {
        let is_dead = mark.exposure == Exposure::Mixture
            && mark.liveness()? == Liveness::Dead
            && mark.is_on_record()?;
        if is_dead { Err(mark.error()) } else { Ok(()) }
    });
    note(store, outcome.is_ok());
    outcome
}
