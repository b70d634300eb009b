//! Bounded, jittered waiting between attempts that lose a race.

use std::time::{Duration, Instant};

use crate::{Error, Result};

pub(super) const TIMEOUT: Duration = Duration::from_secs(120);
const LONGEST_WAIT: Duration = Duration::from_secs(1);

#[derive(Default)]
pub(crate) struct Backoff {
    first_failure: Option<Instant>,
    failures: u32,
}

impl Backoff {
    /// Waits before another attempt, or gives up with `error`.
    pub fn wait(&mut self, error: Error) -> Result<()> {
        if self.first_failure.get_or_insert_with(Instant::now).elapsed() > TIMEOUT {
            return Err(error.advise(format_args!("gave up after {} attempts", self.failures)));
        }
        // The first retry is immediate: most conflicts are a stale cache or a single rival.
        let ceiling = Duration::from_millis(4) * ((1 << self.failures.min(10)) - 1);
        self.failures += 1;
        std::thread::sleep(ceiling.min(LONGEST_WAIT).mul_f64(random() as f64 / u64::MAX as f64));
        crate::support::parallel::checkpoint()
    }
}

/// From the system, so that it differs between forked processes too.
pub fn random() -> u64 {
    getrandom::u64().expect("the system has random numbers, as every hash map assumes")
}
