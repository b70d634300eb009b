//! Making Zarr v2 into Zarr v3 where it lies, touching no chunk.
//!
//! 1. Check that v3 can describe every array.
//! 2. Record the upgrade, and add each node's `zarr.json`, the root's last. Until then, readers of v2 see all as it was.
//! 3. Remove the documents of v2, the root's first, and then the record.
//!
//! Every step can be repeated, so an interrupted upgrade is finished by running it again.

use crate::array::Array;
use crate::copy::has_big_endian_records;
use crate::group::{Group, Node, Nodes};
use crate::metadata::document::{NAME, V2_ATTRIBUTES, V2_LISTING, V2_NAMES};
use crate::metadata::{Document, v2};
use crate::recovery::{Intent, Mark, Pending, UPGRADE_RECORD};
use crate::store::Store;
use crate::{Remedy, Result, ensure, error, hierarchy};

/// Upgrades a root and all the nodes below it. Gives how many still had documents of v2.
pub fn upgrade_nodes(nodes: &Nodes) -> Result<usize> {
    let store = nodes[""].store();
    store.check_writable()?;
    let root = v2::root(store).to_string();
    ensure!(
        root == store.to_string(),
        error!(InvalidInput, "{store}: is part of a Zarr v2 group, which would lose it")
            .suggest("run {}", [Remedy::Upgrade { path: root }])
    );
    let is_untouched = document(&nodes[""]).is_v2;
    for node in nodes.values() {
        if let Node::Array(array) = node {
            check(array, is_untouched)?;
        }
    }
    let earlier = Pending::stored_as(store, UPGRADE_RECORD)?;
    let pending = Pending::new(Intent::Upgrade);
    let is_needed = earlier.is_some() || nodes.values().any(|node| document(node).is_v2);
    let lease = is_needed.then(|| pending.lease(store)).transpose()?;
    if is_needed {
        store.update(UPGRADE_RECORD, |_| Ok(Some(pending.print())))?;
    }
    for node in nodes.values().rev().filter(|node| document(node).is_v2) {
        let mut new = document(node).clone();
        new.members.shift_remove("consolidated_metadata");
        node.store().update(NAME, |stored| Ok(stored.is_none().then(|| new.print())))?;
    }
    let mut count = 0;
    for node in nodes.values() {
        let (store, own) = (node.store(), V2_NAMES[usize::from(document(node).is_group())]);
        if earlier.is_some() {
            hierarchy::leftovers(store, false, true)?;
        }
        if store.get(own)?.is_none() {
            continue;
        }
        if matches!(node, Node::Group(_)) && store.get(V2_LISTING)?.is_some() {
            Group::open(store)?.consolidate()?;
        }
        [V2_LISTING, V2_ATTRIBUTES, own].into_iter().try_for_each(|name| store.delete(name))?;
        count += 1;
    }
    hierarchy::announce(store)?;
    if let Some(lease) = lease {
        store.delete(UPGRADE_RECORD)?;
        earlier.iter().for_each(|earlier| earlier.lease_name(store).forget());
        lease.release();
    }
    Ok(count)
}

/// The mark of an upgrade that was begun at `store`, and has not ended.
pub fn unfinished_upgrade(store: &Store) -> Result<Option<Mark>> {
    Ok(Pending::stored_as(store, UPGRADE_RECORD)?.map(|pending| pending.mark(store)))
}

fn document(node: &Node) -> &Document {
    match node {
        Node::Array(array) => &array.metadata.document,
        Node::Group(group) => &group.document,
    }
}

/// While the root `is_untouched`, other tools still write to the documents of v2.
fn check(array: &Array, is_untouched: bool) -> Result<()> {
    let (store, document) = (array.store(), &array.metadata.document);
    if !document.is_v2 {
        let old = if is_untouched { v2::find(store)? } else { None };
        ensure!(
            old.is_none_or(|old| old.get("shape") == document.members.get("shape")),
            Conflict,
            "{store}: its `.zarray` and its `{NAME}` differ in shape; remove the one that is out of date"
        );
        return Ok(());
    }
    array.objects().chunks().map_err(|error| error.advise("so nothing was upgraded"))?;
    // Listing refuses chunk files that fit no key.
    array.objects().list()?;
    ensure!(
        !has_big_endian_records(array),
        error!(Unsupported, "{store}: has big-endian records, which Zarr v3 lacks").suggest(
            "nothing was upgraded, but {} converts them",
            [Remedy::Copy { path: v2::root(store).to_string(), rebuild_levels: false }]
        )
    );
    Ok(())
}
