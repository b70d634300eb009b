//! The errors that every reader gives.

use std::cell::Cell;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Once;

use ambizarr::{Error, ErrorKind, Result, error};

pub(crate) fn damaged(cause: impl std::fmt::Display) -> Error {
    Error::new(ErrorKind::InvalidInput, format_args!("is truncated or damaged ({cause})"))
}

pub(crate) fn changed() -> Error {
    error!(InvalidInput, "changed while it was being read")
}

/// Turns a reader's panic into an error, without the usual report of it.
pub(crate) fn contained<T>(read: impl FnOnce() -> Result<T>) -> Result<T> {
    static HOOK: Once = Once::new();
    thread_local!(static IS_CONTAINED: Cell<bool> = const { Cell::new(false) });
    HOOK.call_once(|| {
        let report = std::panic::take_hook();
        std::panic::set_hook(Box::new(move |panic| {
            if !IS_CONTAINED.get() {
                report(panic);
            }
        }));
    });
    let outer = IS_CONTAINED.replace(true);
    let outcome = catch_unwind(AssertUnwindSafe(read));
    IS_CONTAINED.set(outer);
    outcome.unwrap_or_else(|_| Err(damaged("its reader could not go on")))
}
