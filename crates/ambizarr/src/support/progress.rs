//! How far a long job has come.

use std::fmt;
use std::sync::Arc;

/// Whoever wants to hear how far a long job has come, if anybody does.
#[derive(Clone, Default)]
pub struct Progress(Option<Arc<dyn Fn(u64, u64) + Send + Sync>>);

impl Progress {
    /// Calls `report` with the steps done, and their total.
    pub fn new(report: impl Fn(u64, u64) + Send + Sync + 'static) -> Self {
        Self(Some(Arc::new(report)))
    }

    /// Tells the listener.
    pub fn report(&self, done: u64, total: u64) {
        self.0.iter().for_each(|report| report(done, total));
    }
}

impl fmt::Debug for Progress {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Progress").finish_non_exhaustive()
    }
}
