//! Seeing what other machines have done to a shared directory.
//!
//! By default an NFS client remembers for up to a minute what each name leads to, and which names
//! lead nowhere. It forgets a directory's names once it learns that the directory has changed, and
//! opening the directory makes it ask the server. A remembered name may also lead to a file that the
//! server has removed, as may an open descriptor. Using either then fails with ESTALE.

use std::ffi::OsStr;
use std::fs;
use std::io::{self, ErrorKind};
use std::path::Path;

/// Each stale handle means that another writer has just finished, so more in a row than this mean
/// that the whole mount is gone.
const MAX_STALE_HANDLES: usize = 100;

pub(super) fn is_stale(error: &io::Error) -> bool {
    error.kind() == ErrorKind::StaleNetworkFileHandle
}

/// Makes the next look-up of `path` give what the server has now.
pub(super) fn revalidate(path: &Path) {
    let Some(directory) = path.parent() else { return };
    // The directory's own name may be out of date too. The look-up that follows reports any failure.
    if fs::read_dir(directory).is_err_and(|e| e.kind() == ErrorKind::NotFound || is_stale(&e)) {
        revalidate(directory);
        _ = fs::read_dir(directory);
    }
}

/// Runs an operation on `path`, and again while that name leads to something that is gone.
pub(super) fn retry_if_stale<T>(
    path: &Path,
    mut operation: impl FnMut() -> io::Result<T>,
) -> io::Result<T> {
    for _ in 0..MAX_STALE_HANDLES {
        match operation() {
            Err(error) if is_stale(&error) => revalidate(path),
            outcome => return outcome,
        }
    }
    operation()
}

/// Whether this is the name under which a client keeps a removed file until its last user closes it.
pub(super) fn is_removed_file(name: &OsStr) -> bool {
    let number = name.to_str().and_then(|name| name.strip_prefix(".nfs"));
    number.is_some_and(|number| number.len() >= 8 && number.bytes().all(|b| b.is_ascii_hexdigit()))
}

/// Removes a tree, except for removed files that are still open, and the directories above them.
pub(super) fn remove_around_open_files(directory: &Path) -> io::Result<()> {
    for entry in fs::read_dir(directory)? {
        let entry = entry?;
        let removed = match entry.file_type()?.is_dir() {
            true => remove_around_open_files(&entry.path()),
            false if is_removed_file(&entry.file_name()) => Ok(()),
            false => fs::remove_file(entry.path()),
        };
        removed.or_else(|e| if e.kind() == ErrorKind::NotFound { Ok(()) } else { Err(e) })?;
    }
    _ = fs::remove_dir(directory);
    Ok(())
}
