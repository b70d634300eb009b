//! What a path holds: looking, removing it, and moving something else in.

use std::collections::BTreeSet;

use super::update_ancestors;
use crate::metadata::Document;
use crate::metadata::document::{NAME, V2_LISTING, V2_NAMES, WORK, WORK_RECORD};
use crate::store::{Entry, Store, join};
use crate::support::parallel;
use crate::{Remedy, Result, ensure, error};

#[derive(PartialEq)]
pub(super) enum Occupant {
    Nothing,
    Node,
    /// A node that is being made, or whose maker was killed.
    Draft,
}

/// Whether the object with this key lets a reader open a node.
pub(super) fn is_metadata(key: &str) -> bool {
    let name = key.rsplit('/').next().unwrap_or(key);
    name == NAME || name == V2_LISTING || V2_NAMES.contains(&name)
}

/// Says what is there, if a new node may take its place.
pub(super) fn check(store: &Store, overwrite: bool) -> Result<Occupant> {
    let (work, entries): (Vec<_>, Vec<_>) =
        store.list("", false)?.into_iter().partition(|entry| entry.name == WORK);
    let is_node = entries.iter().any(|entry| is_metadata(&entry.name));
    ensure!(
        overwrite || !is_node,
        error!(AlreadyExists, "{store}: exists already")
            .suggest("choose another path, or pass {}", [Remedy::switch("overwrite")])
    );
    if !work.is_empty() && store.get(WORK_RECORD)?.is_some() {
        return Ok(Occupant::Draft);
    }
    // A concurrent writer that is creating the same node stores its metadata before anything else.
    ensure!(
        is_node || entries.is_empty() || store.get(NAME)?.is_some(),
        AlreadyExists,
        "{store}: holds files but is no Zarr array or group, and is never overwritten; choose \
         another path"
    );
    Ok(if is_node { Occupant::Node } else { Occupant::Nothing })
}

/// Deletes without a record. The metadata goes last, so that what an interruption leaves can still be deleted as a node.
pub(super) fn delete_unrecorded(store: &Store) -> Result<()> {
    let (metadata, rest) = metadata_and_rest(store.list_all("", false)?);
    remove(store, &rest)?;
    remove(store, &metadata)?;
    store.remove_if_empty();
    update_ancestors(store, &[""])
}

/// Takes away all but the work directory, metadata first, so that no reader opens what is half
/// gone. On a disk it is only moved `aside`, which takes no time.
pub(super) fn vacate(store: &Store, aside: &str) -> Result<()> {
    let ours = |entry: &Entry| !entry.name.starts_with(WORK);
    let (metadata, rest) =
        metadata_and_rest(store.list_all("", false)?.into_iter().filter(ours).collect());
    for entry in metadata.iter().chain(&rest) {
        if !store.rename(&entry.name, &join(aside, &entry.name))? {
            let (metadata, rest) =
                metadata_and_rest(store.list_all("", true)?.into_iter().filter(ours).collect());
            by_depth(metadata).iter().try_for_each(|entries| remove(store, entries))?;
            return remove(store, &rest);
        }
    }
    Ok(())
}

/// Moves or copies what is in the directory `from` into the store itself, metadata last.
///
/// Once a node's metadata is in, others may write to it, so a repeat leaves out all that came before.
pub(super) fn move_in(store: &Store, from: &str) -> Result<()> {
    let (metadata, rest) = metadata_and_rest(store.list(from, false)?);
    let metadata = absent(store, &metadata)?;
    if metadata.is_empty() {
        return Ok(());
    }
    for entry in rest.iter().chain(&metadata) {
        if !store.rename(&join(from, &entry.name), &entry.name)? {
            return copy_in(store, from);
        }
    }
    Ok(())
}

fn copy_in(store: &Store, from: &str) -> Result<()> {
    let (metadata, rest) = metadata_and_rest(store.list(from, true)?);
    let due = absent(store, &metadata)?;
    let rest = (due.len() == metadata.len()).then_some(rest);
    rest.into_iter().chain(by_depth(due).into_iter().rev()).try_for_each(|entries| {
        parallel::for_each(store.concurrency(0), entries.iter(), |entry| {
            store.copy(&join(from, &entry.name), &entry.name)
        })
    })
}

/// Those of the objects that `store` lacks.
fn absent(store: &Store, entries: &[Entry]) -> Result<Vec<Entry>> {
    let found = parallel::map(store.opening_concurrency(), entries.iter(), |entry| {
        Ok(store.get(&entry.name)?.is_none().then(|| entry.clone()))
    })?;
    Ok(found.into_iter().flatten().collect())
}

/// Differs once anything in the node at `store` is written. Its own metadata is in the directory
/// `root`, and counts by its bytes, which a move keeps.
pub(super) fn digest(store: &Store, root: &str) -> Result<String> {
    let is_data = |entry: &Entry| {
        !entry.name.starts_with(WORK) && (entry.name.contains('/') || !is_metadata(&entry.name))
    };
    let data = store.list("", true)?.into_iter().filter(is_data);
    let data = BTreeSet::from_iter(data.map(|entry| (entry.name, entry.size, entry.edition)));
    let metadata = [NAME].into_iter().chain(V2_NAMES).map(|name| store.get(&join(root, name)));
    Ok(format!("{:016x}", crate::store::digest((data, metadata.collect::<Result<Vec<_>>>()?))))
}

/// Tells the groups above `store` of the node there, and of all nodes in it.
pub(crate) fn announce(store: &Store) -> Result<()> {
    let is_in_a_group = |(parent, _): (Store, _)| !matches!(Document::find_v3(&parent), Ok(None));
    if !store.parent().is_some_and(is_in_a_group) {
        return Ok(());
    }
    let mut paths = vec![String::new()];
    let mut next = 0;
    while let Some(path) = paths.get(next).cloned() {
        let node = store.below(&path)?;
        if Document::find_v3(&node)?.is_some_and(|document| document.is_group()) {
            let folders = node.list("", false)?.into_iter().filter(|entry| entry.size.is_none());
            paths.extend(folders.map(|entry| join(&path, &entry.name)));
        }
        next += 1;
    }
    update_ancestors(store, &paths)
}

/// Groups entries by how deep they lie, shallowest first.
pub(super) fn by_depth(mut entries: Vec<Entry>) -> Vec<Vec<Entry>> {
    let depth = |entry: &Entry| entry.name.matches('/').count();
    entries.sort_by_key(depth);
    entries.chunk_by(|a, b| depth(a) == depth(b)).map(<[Entry]>::to_vec).collect()
}

fn metadata_and_rest(entries: Vec<Entry>) -> (Vec<Entry>, Vec<Entry>) {
    entries.into_iter().partition(|entry| is_metadata(&entry.name))
}

fn remove(store: &Store, entries: &[Entry]) -> Result<()> {
    let (objects, folders): (Vec<_>, Vec<_>) =
        entries.iter().partition(|entry| entry.size.is_some());
    store.delete_many(objects.iter().map(|entry| &entry.name))?;
    parallel::for_each(store.concurrency(0), folders.iter(), |entry| store.delete_tree(&entry.name))
}
