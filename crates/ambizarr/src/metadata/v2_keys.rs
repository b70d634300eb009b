//! Whether the chunk files of a Zarr v2 array fit its keys.
//!
//! Before `dimension_separator` existed, zarr-python's `NestedDirectoryStore` put chunks in folders
//! without saying so. A reader that trusts the metadata finds no chunk there, and gives fill.

use super::keys::Keys;
use crate::store::{First, Store};
use crate::{Error, Result, error};

/// Whether a name is a chunk's key, or the start of one, under any separator.
pub(crate) fn looks_like_a_chunk(name: &str) -> bool {
    let indices = name.strip_prefix("c.").or(name.strip_prefix("c/")).unwrap_or(name);
    indices.split(['.', '/']).all(|index| index.parse::<i64>().is_ok())
}

/// The separator under which the chunks are stored. It is the `stated` one, or an error. Where none
/// is stated it is `.`, unless every chunk is in a folder.
pub(super) fn separator(store: &Store, rank: usize, stated: Option<char>) -> Result<char> {
    let keys = |separator| Keys { v2: true, separator };
    let (expected, other) = if stated == Some('/') { ('/', '.') } else { ('.', '/') };
    let first = |separator| keys(separator).print(&vec![0; rank]);
    // Where the key leads through a file, a disk fails rather than find nothing. The listing then
    // tells what is there, or fails for the same cause.
    let has_first =
        |separator| matches!(store.open_object(&first(separator), First::Head(1)), Ok(Some(_)));
    if rank < 2 || has_first(expected) {
        return Ok(expected);
    }
    let names = match store.is_unlisted() {
        true => Vec::from_iter(has_first(other).then(|| first(other))),
        false => chunk_names(store)?,
    };
    let misfit = |separator| names.iter().find(|name| keys(separator).parse(name, rank).is_none());
    match misfit(expected) {
        None => Ok(expected),
        Some(_) if stated.is_none() && misfit(other).is_none() => Ok(other),
        Some(name) => Err(stray_chunk(name, keys(expected), rank).at(store)),
    }
}

/// The chunk files at the top of an array's folder, and those in the first folder that has any.
fn chunk_names(store: &Store) -> Result<Vec<String>> {
    let mut entries = store.list("", false)?;
    entries.retain(|entry| looks_like_a_chunk(&entry.name));
    let (files, folders): (Vec<_>, Vec<_>) =
        entries.into_iter().partition(|own| own.size.is_some());
    let mut names: Vec<_> = files.into_iter().map(|file| file.name).collect();
    for folder in folders {
        if let Some(name) = first_chunk_below(store, &folder.name)? {
            names.push(name);
            break;
        }
    }
    Ok(names)
}

fn first_chunk_below(store: &Store, folder: &str) -> Result<Option<String>> {
    for entry in store.list(folder, false)?.iter().filter(|own| looks_like_a_chunk(&own.name)) {
        let name = format!("{folder}/{}", entry.name);
        let found =
            if entry.size.is_some() { Some(name) } else { first_chunk_below(store, &name)? };
        if found.is_some() {
            return Ok(found);
        }
    }
    Ok(None)
}

impl Keys {
    /// Refuses an entry of an array's folder that holds chunks under other keys than these, since
    /// their elements would read as fill. Only v2's keys have that past.
    pub fn check_entry(&self, store: &Store, name: &str, is_file: bool, rank: usize) -> Result<()> {
        if !self.v2 || !looks_like_a_chunk(name) || (is_file && self.parse(name, rank).is_some()) {
            return Ok(());
        }
        let stray = if is_file { Some(name.to_owned()) } else { first_chunk_below(store, name)? };
        stray.map_or(Ok(()), |name| Err(stray_chunk(&name, *self, rank).at(store)))
    }
}

fn stray_chunk(name: &str, keys: Keys, rank: usize) -> Error {
    let example = keys.print(&vec![0; rank]);
    error!(
        Corrupt,
        "the chunk file `{name}` fits no key: the metadata gives keys such as `{example}`"
    )
    .advise("correct the separator in its metadata, or move the files that do not belong")
}
