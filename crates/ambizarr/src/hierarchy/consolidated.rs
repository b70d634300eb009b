//! Keeping true the consolidated metadata of the groups above a node.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use crate::metadata::Document;
use crate::metadata::document::INTENTS;
use crate::store::{Store, join};
use crate::support::json::JsonObject;
use crate::{Error, ErrorKind, Remedy, Result};

/// The member `consolidated_metadata` that describes these nodes.
pub(crate) fn listing(nodes: JsonObject) -> Value {
    json!({"kind": "inline", "must_understand": false, "metadata": sorted(nodes)})
}

/// By depth, and then by path. zarr-python up to 3.2 loses nodes whose siblings are not adjacent.
fn sorted(nodes: JsonObject) -> JsonObject {
    let mut entries = Vec::from_iter(nodes);
    entries.sort_by_cached_key(|(path, _)| (path.matches('/').count(), path.clone()));
    entries.into_iter().collect()
}

/// Brings the groups above `store` up to date on these nodes, named relative to it.
pub(crate) fn update_ancestors(store: &Store, paths: &[impl AsRef<str>]) -> Result<()> {
    let Some((parent, name)) = store.parent() else { return Ok(()) };
    let paths: Vec<_> = paths.iter().map(|path| join(&name, path.as_ref())).collect();
    match Document::find_v3(&parent) {
        Ok(Some(document)) if document.is_group() => {
            update_consolidated(&parent, &document, &paths)
        }
        Err(error) if matches!(error.kind(), ErrorKind::Io | ErrorKind::Interrupted) => {
            Err(stale(&parent, error))
        }
        // What we may not read, or is no group, does not describe us.
        _ => Ok(()),
    }
}

/// Brings the groups between `store` and these nodes up to date on them, each in one write.
pub(crate) fn update_between(store: &Store, paths: &[String]) -> Result<()> {
    let mut groups = BTreeMap::<&str, Vec<String>>::new();
    for path in paths {
        for (end, _) in path.match_indices('/') {
            groups.entry(&path[..end]).or_default().push(path[end + 1..].to_owned());
        }
    }
    for (group, paths) in groups.into_iter().rev() {
        let group = store.child(group)?;
        if Document::find_v3(&group)?.is_some_and(|known| consolidated(&known).is_some()) {
            Document::swap(&group, |stored| reconsolidate(&group, stored, &paths))?;
        }
    }
    Ok(())
}

/// Brings a group, and those above it, up to date on these nodes.
pub(crate) fn update_consolidated(store: &Store, known: &Document, paths: &[String]) -> Result<()> {
    if consolidated(known).is_some() {
        Document::swap(store, |stored| reconsolidate(store, stored, paths))
            .map_err(|error| stale(store, error))?;
    }
    update_ancestors(store, paths)
}

fn stale(store: &Store, error: Error) -> Error {
    error.suggest(
        "the change is made, but consolidated metadata may lag until {}",
        [Remedy::repair(store)],
    )
}

/// The nodes that a group's document describes, by path.
pub(crate) fn consolidated(group: &Document) -> Option<&JsonObject> {
    group.members.get("consolidated_metadata")?.get("metadata")?.as_object()
}

/// Each node is re-read inside the swap, so that a slow writer cannot store an old description.
pub(crate) fn reconsolidate(
    store: &Store,
    mut group: Document,
    paths: &[String],
) -> Result<Document> {
    let Some(mut entries) = consolidated(&group).cloned() else { return Ok(group) };
    for path in paths {
        let Some(mut node) = Document::find_v3(&store.child(path)?)? else {
            entries.retain(|entry, _| entry != path && !entry.starts_with(&format!("{path}/")));
            continue;
        };
        if node.is_group() {
            node.set_record(INTENTS, None);
            // The listing is flat: a group's entry describes no members of its own.
            let empty = listing(JsonObject::new());
            node.members.insert("consolidated_metadata".to_owned(), empty);
        }
        if path.rsplit_once('/').is_none_or(|(parent, _)| entries.contains_key(parent)) {
            entries.insert(path.clone(), Value::Object(node.members));
        }
    }
    group.members["consolidated_metadata"]["metadata"] = sorted(entries).into();
    Ok(group)
}

/// Makes a group describe the nodes at these paths.
pub(crate) fn consolidate(store: &Store, paths: &[String]) -> Result<()> {
    let describe = |mut stored: Document| {
        stored.members.insert("consolidated_metadata".to_owned(), listing(JsonObject::new()));
        reconsolidate(store, stored, paths)
    };
    Document::swap(store, describe).map(drop)
}
