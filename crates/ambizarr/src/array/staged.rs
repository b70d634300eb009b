//! Elements that wait beside an array, unseen, until all of a write has succeeded.
//!
//! 1. A scratch array is made in the array's directory, where no reader looks. It has the same grid
//!    and codecs, and the bounds to come. Its only metadata is a small marker.
//! 2. Anyone writes into it. A failure now leaves the array as it was, and a kill leaves only scratch.
//! 3. The group records a change that names the scratch, and whoever carries that out stores it:
//!    objects that are new are linked, and the others are merged by compare-and-swap.
//! 4. The bounds move, and the scratch is removed, marker first.
//!
//! To remove scratch that seems abandoned, one marks it as doomed, and then looks whether a change
//! names it. Its maker records the change, and then looks at the mark. So one of them sees the other.
//! Scratch whose maker is running is left alone: on a disk it holds a lock here, and elsewhere a lease
//! on the group, under the scratch's id.

use serde::{Deserialize, Serialize};

use super::Array;
use crate::bounds::{Change, StagedWrite};
use crate::buffer::{Blob, View, Window};
use crate::geometry::{Dims, Region};
use crate::hierarchy::{Finding, Problem};
use crate::metadata::Document;
use crate::objects::{Cell, Chunks, Edit};
use crate::recovery::{LeaseName, Pending};
use crate::store::{Hold, Store, WriteAction};
use crate::support::{json, parallel, record};
use crate::{Remedy, Result, error};

const DIRECTORY: &str = ".ambizarr-staged";
const MARKER: &str = "marker.json";
const LOCK: &str = "maker";

#[derive(Serialize, Deserialize)]
struct Marker {
    /// How many levels above the array its group is.
    depth: usize,
    is_doomed: bool,
}

/// The scratch of one array. Dropping it removes it, unless a change on record names it.
pub(crate) struct Scratch {
    pub array: Array,
    target: Array,
    id: String,
    _hold: Hold,
}

impl Array {
    /// Where its scratch of this `id` lies, relative to it.
    pub(crate) fn scratch_path(id: &str) -> String {
        format!("{DIRECTORY}/{id}")
    }

    /// Begins scratch with the bounds that `change` would give.
    pub(crate) fn stage(&self, id: &str, depth: usize, change: &Change) -> Result<Scratch> {
        let store = self.store.child(&Self::scratch_path(id))?;
        let array = self.as_changed(change, &store)?;
        array.objects().chunks()?;
        // Another writer that ends may remove the empty directory while it is being made.
        let hold = (0..3).fold(store.hold(LOCK), |held, _| held.or_else(|_| store.hold(LOCK)))?;
        let scratch = Scratch { array, target: self.clone(), id: id.to_owned(), _hold: hold };
        store.update(MARKER, |_| Ok(Some(Marker { depth, is_doomed: false }.print())))?;
        Ok(scratch)
    }

    /// A handle to what is in `store`, under the metadata that `change` would give.
    pub(crate) fn as_changed(&self, change: &Change, store: &Store) -> Result<Self> {
        Self::from_document(store, self.metadata.patched(&change.target(&self.metadata)?, None))
    }

    /// Stores the scratch's elements in the array, before `change` brings them into its bounds.
    /// Nothing is written once the scratch is gone, since a later write may be there by then.
    pub(crate) fn store_staged(&self, staged: &StagedWrite, change: &Change) -> Result<()> {
        let scratch =
            self.as_changed(change, &self.store.child(&Self::scratch_path(&staged.id))?)?;
        let (target, is_there) =
            (self.as_changed(change, &self.store)?, || Ok(scratch.store.get(MARKER)?.is_some()));
        let (chunks, grid) = (target.objects().chunks()?, &target.metadata.layout.grid);
        let parts = staged.regions(target.bounds());
        let cells: std::collections::BTreeSet<Dims<i64>> =
            parts.iter().flat_map(|part| grid.cells(part)).collect();
        let store = |index: Dims<i64>| {
            let (to, from) = (chunks.objects.cell(&index), scratch.objects().cell(&index));
            let inside = to.span.intersection(target.bounds());
            let is_new = to.span.intersection(self.bounds()).is_none()
                && inside.is_some_and(|inside| inside.is_covered_by(parts.iter().collect()));
            if is_new && self.store.link(&scratch.store, &to.key)? {
                return Ok(Some(to.key));
            }
            merge(&chunks, &from, &to, &parts, is_there).map(|()| None)
        };
        let linked = parallel::map(chunks.objects.concurrency(), cells.into_iter(), store)?;
        self.store.flush_shared(linked.into_iter().flatten())
    }

    pub(crate) fn remove_scratch(&self, id: &str) -> Result<()> {
        let store = self.store.child(&Self::scratch_path(id))?;
        store.delete(MARKER)?;
        store.delete_tree("")?;
        self.store.child(DIRECTORY).map(|directory| directory.remove_if_empty())
    }

    /// Removes scratch, unless a change on record names it. Says whether it did.
    fn discard_scratch(&self, id: &str) -> Result<bool> {
        let (store, mut depth) = (self.store.child(&Self::scratch_path(id))?, None);
        store.update(MARKER, |stored| {
            depth = stored.map(Marker::parse).transpose()?.map(|marker| marker.depth);
            Ok(depth.map(|depth| Marker { depth, is_doomed: true }.print()))
        })?;
        let group = depth.and_then(|depth| self.group_at(depth));
        if group.map(|group| recorded_write(&group, id)).transpose()?.flatten().is_some() {
            return Ok(false);
        }
        self.remove_scratch(id).map(|()| true)
    }

    /// The group that lies `depth` levels above.
    fn group_at(&self, depth: usize) -> Option<Store> {
        (0..depth).try_fold(self.store.clone(), |own, _| Some(own.parent()?.0))
    }

    /// The ids of all its scratch.
    pub(crate) fn scratch_ids(&self) -> Result<Vec<String>> {
        if self.store.is_unlisted() {
            Ok(Vec::new())
        } else {
            self.store.child(DIRECTORY)?.folders()
        }
    }

    /// Removes the scratch of writers that are known to have died, as on a disk they can be.
    pub(crate) fn sweep_scratch(&self) -> Result<()> {
        for id in if self.store.is_remote() { Vec::new() } else { self.scratch_ids()? } {
            let store = self.store.child(&Self::scratch_path(&id))?;
            // A maker takes its lock before it writes the marker.
            if store.get(MARKER)?.is_some()
                && let Ok(Hold::Ours { _lock }) = store.hold(LOCK)
            {
                self.discard_scratch(&id)?;
            }
        }
        Ok(())
    }

    /// Reports scratch whose maker has died, and with `repair` removes it. Scratch that a change on
    /// record names is for its group to store.
    pub(super) fn verify_scratch(&self, repair: bool) -> Result<Vec<Finding>> {
        let mut findings = Vec::new();
        for id in self.scratch_ids()? {
            let store = self.store.child(&Self::scratch_path(&id))?;
            if matches!(store.writable().hold(LOCK), Ok(Hold::Busy)) {
                continue;
            }
            let marker = store.get(MARKER)?.as_deref().map(Marker::parse).transpose()?;
            let group = marker.and_then(|marker| self.group_at(marker.depth));
            if let Some(group) = &group {
                if LeaseName::new(group, &id).is_held(|| Ok(store.get(MARKER)?.is_some()))? {
                    continue;
                }
                if let Some(pending) = recorded_write(group, &id)? {
                    let cause = pending.mark(group).error();
                    findings.push(Finding::new(Problem::Unfinished, cause, false).about(group));
                    continue;
                }
            }
            let cause = error!(
                Conflict,
                "{store}: holds data of a write that has not finished, which no reader sees"
            )
            .suggest("if that has stopped, {} removes it", [Remedy::repair(&self.store)]);
            let is_removed = repair && self.discard_scratch(&id)?;
            if let Some(group) = group.filter(|_| is_removed) {
                LeaseName::new(&group, &id).forget();
            }
            findings.push(Finding::new(Problem::Leftover, cause, is_removed));
        }
        Ok(findings)
    }
}

/// The change on record in `group` that stores the scratch of this `id`.
fn recorded_write(group: &Store, id: &str) -> Result<Option<Pending>> {
    let listed = Document::find_v3(group)?.map(|group| Pending::listed_in(&group)).transpose()?;
    Ok(listed.into_iter().flatten().find(|pending| pending.stores_scratch(id)))
}

impl Scratch {
    /// False if a repair has taken it for abandoned.
    pub fn is_intact(&self) -> Result<bool> {
        let marker = self.array.store.get(MARKER)?.as_deref().map(Marker::parse).transpose()?;
        Ok(marker.is_some_and(|marker| !marker.is_doomed))
    }
}

impl Drop for Scratch {
    fn drop(&mut self) {
        // What cannot be removed now is reported by `verify`.
        _ = parallel::uninterrupted(|| self.target.discard_scratch(&self.id));
    }
}

impl Marker {
    fn print(self) -> Vec<u8> {
        json::print(&record::print(self)).into_bytes()
    }

    fn parse(bytes: &[u8]) -> Result<Self> {
        record::parse(MARKER, &json::parse(bytes)?)
    }
}

/// Copies the `parts` of one object into another.
pub(super) fn merge(
    chunks: &Chunks,
    from: &Cell,
    to: &Cell,
    parts: &[Region],
    is_there: impl Fn() -> Result<bool>,
) -> Result<()> {
    let edit = |chunk: Region| {
        let what: Vec<_> = parts.iter().filter_map(|part| part.intersection(&chunk)).collect();
        (!what.is_empty()).then(|| Edit {
            whole: chunk.is_covered_by(what.iter().collect()),
            chunk,
            what,
        })
    };
    let (edits, chain) = (Vec::from_iter(to.chunks().filter_map(edit)), &chunks.chain);
    chunks.objects.store.update_object(&to.key, &mut |old| {
        let source = from.open(true);
        let recode = |edit: &Edit<Vec<Region>>, old: Option<Blob>| {
            let shard = source.as_ref().map_err(Clone::clone)?.as_ref();
            let new = shard.map(|shard| from.coded(shard, &edit.chunk)).transpose()?.flatten();
            if edit.whole {
                return Ok(new);
            }
            let shape = edit.chunk.dims();
            let decode = |coded: Option<Blob>| {
                coded.map_or_else(
                    || Ok(chain.blank(&shape).into()),
                    |own| chain.decode_all(own, &shape),
                )
            };
            let (new, mut chunk) = (decode(new)?, decode(old)?.into_buffer());
            for slices in edit.what.iter().map(|part| part.slices_in(&edit.chunk)) {
                let part = View::new(&new, chain.layout(&shape));
                Window::new(&mut chunk, chain.layout(&shape))
                    .narrow(&slices)
                    .copy_from(&part.narrow(&slices));
            }
            Ok(chain
                .again()
                .as_ref()
                .unwrap_or(chain)
                .encode_unless_fill(chunk, &shape)?
                .map(Blob::from))
        };
        let action = chunks.rebuild(to, &edits, old, chunks.objects.store.is_remote(), &recode);
        if is_there()? { action } else { Ok(WriteAction::Keep) }
    })
}
