//! The temporary files of killed writers, which have no lease but their own lock.

use crate::Result;
use crate::metadata::document::WORK;
use crate::store::{Store, TEMPORARY_SUFFIX};

/// The names of the temporary files whose writer is gone.
pub(crate) fn abandoned_files(store: &Store, deep: bool) -> Result<Vec<String>> {
    let mut names: Vec<_> = store.list_all("", deep)?.into_iter().map(|entry| entry.name).collect();
    names.retain(|name| name.ends_with(TEMPORARY_SUFFIX) && !name.starts_with(WORK));
    // A live writer is unlocked for a moment, between making its lock file and locking it.
    persists(store, || {
        let abandoned = |name: String| Ok(store.is_abandoned(&name)?.then_some(name));
        names =
            names.drain(..).map(abandoned).filter_map(Result::transpose).collect::<Result<_>>()?;
        Ok(!names.is_empty())
    })?;
    Ok(names)
}

/// Removes those files below `store`, if that is on a disk.
pub(crate) fn sweep(store: &Store) -> Result<()> {
    if store.directory_id("").is_some() {
        for name in abandoned_files(store, true)? {
            store.remove_temporary(&name)?;
        }
    }
    Ok(())
}

/// Whether something at `store` looks wrong now, and again once a live writer has had time to move
/// on.
pub fn persists(store: &Store, mut looks_wrong: impl FnMut() -> Result<bool>) -> Result<bool> {
    if !looks_wrong()? {
        return Ok(false);
    }
    std::thread::sleep(store.settling_time());
    looks_wrong()
}
