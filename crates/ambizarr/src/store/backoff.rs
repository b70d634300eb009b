//! The one retry scheme: pauses that double, with jitter, for up to two minutes.

use std::time::{Duration, Instant};

use backon::{BackoffBuilder, ExponentialBackoff, ExponentialBuilder};

use crate::{Error, ErrorKind, Result};

const TIMEOUT: Duration = Duration::from_secs(120);

/// Why an attempt failed, when another may succeed.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Setback {
    /// A concurrent writer came first.
    Race,
    /// The server wants fewer requests, and asked for at least this pause.
    Busy(Duration),
    /// The network or the server failed. A lasting fault is reported within seconds.
    Fault,
}

/// The attempts of one operation.
#[derive(Default)]
pub(crate) struct Backoff {
    first_failure: Option<Instant>,
    failures: u32,
    /// The pauses still to come, for each kind of setback.
    pauses: [Option<ExponentialBackoff>; 3],
}

impl Backoff {
    /// The pause before the next attempt, or `None` once it is time to give up.
    pub fn pause(&mut self, setback: Setback) -> Option<Duration> {
        let (kind, first_ms, longest_ms, retries, asked) = match setback {
            Setback::Race => (0, 1, 400, usize::MAX, Duration::ZERO),
            Setback::Busy(asked) => (1, 100, 4000, usize::MAX, asked),
            Setback::Fault => (2, 40, 4000, 6, Duration::ZERO),
        };
        let pauses = self.pauses[kind].get_or_insert_with(|| {
            ExponentialBuilder::new()
                .with_min_delay(Duration::from_millis(first_ms))
                .with_max_delay(Duration::from_millis(longest_ms))
                .with_max_times(retries)
                .with_jitter()
                .with_jitter_seed(random())
                .build()
        });
        let pause = pauses.next()?.max(asked);
        self.failures += 1;
        let elapsed = self.first_failure.get_or_insert_with(Instant::now).elapsed();
        Some(pause.min(TIMEOUT.checked_sub(elapsed)?))
    }

    /// The time since the first failure.
    pub fn elapsed(&self) -> Duration {
        self.first_failure.map(|first| first.elapsed()).unwrap_or_default()
    }

    /// Waits after a lost race, or gives up with `error`.
    pub fn wait(&mut self, error: Error) -> Result<()> {
        let Some(pause) = self.pause(Setback::Race) else {
            return Err(error.advise(format_args!("gave up after {} attempts", self.failures)));
        };
        sleep(pause)
    }
}

/// Pauses this thread, and then looks whether the caller wants to stop.
pub(super) fn sleep(pause: Duration) -> Result<()> {
    std::thread::sleep(pause);
    crate::support::parallel::checkpoint()
}

/// Starts again if an object was replaced between two reads of it, which an object store and NFS
/// both report as a conflict.
pub(crate) fn retry_if_replaced<T>(mut read: impl FnMut() -> Result<T>) -> Result<T> {
    let mut backoff = Backoff::default();
    loop {
        match read() {
            Err(error) if error.kind() == ErrorKind::Conflict => backoff.wait(error)?,
            outcome => return outcome,
        }
    }
}

/// A number from the system's generator, so that it differs between forked processes too.
pub fn random() -> u64 {
    getrandom::u64().expect("the system has random numbers, as every hash map assumes")
}
