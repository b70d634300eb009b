//! Ctrl-C and SIGTERM. The first asks the command to stop tidily, and a second ends the process.

use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, LazyLock};

use ambizarr::Result;
use ambizarr::internal::parallel;
use signal_hook::consts::{SIGINT, SIGTERM};

static RECEIVED: LazyLock<Arc<AtomicUsize>> = LazyLock::new(Arc::default);

/// Starts listening, and gives a function that says whether a signal has come.
pub fn listen() -> Result<impl Fn() -> bool> {
    let has_come = Arc::new(AtomicBool::new(false));
    for signal in [SIGINT, SIGTERM] {
        signal_hook::flag::register_conditional_default(signal, has_come.clone())?;
        signal_hook::flag::register(signal, has_come.clone())?;
    }
    Ok(move || has_come.load(Relaxed))
}

/// Runs work that a signal interrupts, so that it can remove what it has half made.
pub fn interruptible<T>(work: impl FnOnce() -> Result<T>) -> Result<T> {
    for signal in [SIGINT, SIGTERM] {
        signal_hook::flag::register_usize(signal, RECEIVED.clone(), signal as usize)?;
    }
    parallel::interruptible(listen()?, work)
}

/// Dies of the signal that interrupted the work, which is how a shell knows to end its loop too.
pub fn end_if_signalled() {
    if let signal @ 1.. = RECEIVED.load(Relaxed) {
        _ = signal_hook::low_level::emulate_default_handler(signal as i32);
    }
}
