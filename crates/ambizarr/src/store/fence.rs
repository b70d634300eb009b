//! Holding back the requests of a worker whose lease may have ended.
//!
//! An object store cannot refuse a stalled worker's writes, so the worker must not send them. Each
//! renewal of its lease keeps the fence open for a while. After that, requests wait until the
//! worker has found out whether the work is still its own.

use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant, SystemTime};

use super::Store;
use crate::support::parallel::lock;
use crate::{Result, ensure};

/// How long a renewal keeps it open. Others wait longer than this before they take over.
const OPEN_FOR: Duration = Duration::from_secs(10);
/// How long a request waits for it to open.
const TIMEOUT: Duration = Duration::from_secs(120);

/// A time by two clocks, since the steady one stops while the machine sleeps.
#[derive(Clone, Copy)]
pub(crate) struct Moment(Instant, SystemTime);

impl Moment {
    pub fn now() -> Self {
        Self(Instant::now(), SystemTime::now())
    }

    fn elapsed(self) -> Duration {
        self.0.elapsed().max(self.1.elapsed().unwrap_or_default())
    }
}

pub(crate) struct Fence(Mutex<State>);

struct State {
    /// When the last renewal that counts was sent.
    renewed: Moment,
    is_lost: bool,
}

impl Fence {
    pub(super) const POLL_INTERVAL: Duration = Duration::from_millis(50);

    pub fn new() -> Arc<Self> {
        Arc::new(Self(Mutex::new(State { renewed: Moment::now(), is_lost: false })))
    }

    /// Counts a renewal that was `sent` then. After a lapse, it counts only if the work `is_ours`.
    pub fn renew(&self, sent: Moment, is_ours: impl FnOnce() -> Result<bool>) -> Result<()> {
        let has_lapsed = lock(&self.0).renewed.elapsed() >= OPEN_FOR;
        let is_ours = !has_lapsed || is_ours()?;
        let mut state = lock(&self.0);
        state.is_lost = !is_ours;
        if is_ours {
            state.renewed = sent;
        }
        Ok(())
    }

    /// Has requests wait for the next renewal again, once the worker has stored its record anew.
    pub fn forget_loss(&self) {
        lock(&self.0).is_lost = false;
    }

    /// Whether a request that has been `waiting` since then may go. Fails if it never may.
    pub(super) fn is_open(&self, waiting: Instant) -> Result<bool> {
        let state = lock(&self.0);
        ensure!(
            !state.is_lost,
            Io,
            "this process stalled for so long that another took its work for stopped; repeat it"
        );
        ensure!(waiting.elapsed() < TIMEOUT, Io, "the work's lease could not be renewed");
        Ok(state.renewed.elapsed() < OPEN_FOR)
    }
}

impl Store {
    /// The same place, whose requests all pass `fence`. A disk needs none, since its locks last.
    pub(crate) fn fenced(&self, fence: &Arc<Fence>) -> Self {
        let backend = self.backend.fenced(fence).unwrap_or_else(|| self.backend.clone());
        Self { backend, ..self.clone() }
    }
}

#[test]
fn after_a_lapse_only_the_record_opens_it() {
    let (fence, now) = (Fence::new(), Instant::now());
    let before_a_sleep = Moment(now, SystemTime::now() - OPEN_FOR);
    fence.renew(before_a_sleep, || unreachable!("it has not lapsed")).unwrap();
    assert!(!fence.is_open(now).unwrap());
    fence.renew(Moment::now(), || Ok(false)).unwrap();
    assert!(fence.is_open(now).is_err());
    fence.forget_loss();
    assert!(!fence.is_open(now).unwrap());
    fence.renew(Moment::now(), || Ok(true)).unwrap();
    assert!(fence.is_open(now).unwrap());
}
