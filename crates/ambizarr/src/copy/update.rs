//! Bringing a copy up to date while others read it.
//!
//! 1. Mark the copy's root, before the first write. An update that finds nothing to do writes nothing.
//! 2. Make the copy as a first one is made, but on top of the objects that are there, and only where
//!    the source has changed. Each object is replaced whole. Metadata and records wait in memory.
//! 3. Store those that differ. New nodes come first, so that no group names one that is absent.
//!    Then comes the root, whose consolidated metadata gives readers all new shapes at once.
//! 4. Remove what the source no longer has, metadata first.
//! 5. Store the record, and remove the mark.
//!
//! After a kill, the old record still says what has changed in the source. The next update also makes
//! again each object of the copy that differs from that record.

use std::cell::RefCell;
use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use super::record::{self, RECORD, Record, is_a_description, is_a_document};
use super::{Regions, parent_of};
use crate::array::Array;
use crate::geometry::Region;
use crate::group::{Nodes, arrays};
use crate::hierarchy;
use crate::metadata::Document;
use crate::metadata::document::INTENTS;
use crate::recovery::{Mark, Pending, Running, Work};
use crate::store::{Store, join};
use crate::support::{json, parallel};
use crate::{Result, error};

const KIND: &str = "update";

/// An update of the copy at one place.
pub struct Update {
    source: Store,
    store: Store,
    pub(super) record: Record,
    /// The fingerprints of the copy's objects now.
    objects: BTreeMap<String, u64>,
    /// The keys that stopped updates have changed.
    touched: Vec<String>,
    stopped: Vec<Pending>,
    /// The folders that hold a record.
    homes: Vec<String>,
    /// The metadata and records of the copy as it is to be.
    waiting: Store,
    running: RefCell<Option<Running>>,
    pub(super) changed: RefCell<Regions>,
}

pub(super) fn marks_of_updates(root: &Document) -> Result<Vec<Pending>> {
    Ok(Pending::listed_in(root)?.into_iter().filter(|own| own.work(KIND).is_some()).collect())
}

/// The mark of an update that was begun on the copy at `store`, and has not ended.
pub fn unfinished_update(store: &Store) -> Result<Option<Mark>> {
    let marks = Document::find(store)?.map(|root| marks_of_updates(&root)).transpose()?;
    Ok(marks.and_then(|marks| Some(marks.last()?.mark(store))))
}

impl Update {
    pub(super) fn new(
        source: &Store,
        store: &Store,
        record: Record,
        objects: BTreeMap<String, u64>,
        touched: Vec<String>,
        stopped: Vec<Pending>,
        homes: Vec<String>,
    ) -> Self {
        let (source, store, waiting) = (source.clone(), store.clone(), Store::memory());
        let (running, changed) = Default::default();
        Self { source, store, record, objects, touched, stopped, homes, waiting, running, changed }
    }

    /// The copy, with its metadata as it was before this update.
    pub fn store(&self) -> &Store {
        &self.store
    }

    /// The regions of the source's array at `path` that this update has copied or removed.
    pub fn changed(&self, path: &str) -> Vec<Region> {
        self.changed.borrow().get(path).cloned().unwrap_or_default()
    }

    /// Marks the copy, unless that is done. It must come before any write of elements.
    pub fn begin(&self) -> Result<()> {
        if self.has_begun() {
            return Ok(());
        }
        let work = Work::new(KIND, "an update", &());
        // The copy's readers see the mark, so it does not name the source.
        let work = work.repeated_by("copy", vec!["SOURCE".to_owned()], &["update"]);
        let running = work.begin_unless(&self.store, |other| !self.stopped.contains(other))?;
        let running = running.map_err(|other| other.mark(&self.store).error())?;
        if Record::load(&self.store, &self.record.home)?.as_ref() != Some(&self.record) {
            running.finish()?;
            return Err(error!(Conflict, "{}: was updated meanwhile; try again", self.store));
        }
        self.running.replace(Some(running));
        Ok(())
    }

    pub(super) fn has_begun(&self) -> bool {
        self.running.borrow().is_some()
    }

    /// The keys below `path` that a stopped update has changed, relative to it.
    pub(super) fn touched(&self, path: &str) -> impl Iterator<Item = &str> {
        let folder = if path.is_empty() { String::new() } else { format!("{path}/") };
        self.touched.iter().filter_map(move |key| key.strip_prefix(&folder))
    }

    /// The array that the copy had at `path`.
    pub(super) fn earlier_array(&self, path: &str) -> Result<Option<Array>> {
        let store = self.store.below(path)?;
        let found = Document::find(&store)?.filter(|own| !own.is_group());
        found.map(|document| Array::from_document(&store, document)).transpose()
    }

    /// Where step 2 makes the copy.
    pub(super) fn draft(&self) -> Store {
        self.store.overlaid(&self.waiting, is_a_description)
    }

    /// Steps 3 to 5, for a draft with these `nodes`.
    pub(super) fn publish(&self, nodes: &Nodes, mut record: Record) -> Result<()> {
        let store = &self.store;
        let waiting = self.waiting.list("", true)?.into_iter().map(|entry| entry.name);
        let waiting: BTreeSet<_> = waiting.collect();
        let due = parallel::map(store.opening_concurrency(), waiting.iter(), {
            let (waiting, objects) = (&self.waiting, &self.objects);
            move |key| {
                let bytes = waiting.get(key)?.unwrap_or_default();
                let is_stored = match objects.get(key) {
                    Some(own) if is_a_document(key) => *own == record::fingerprint(key, &bytes),
                    Some(_) => store.get(key)?.as_ref() == Some(&bytes),
                    None => false,
                };
                Ok((!is_stored).then_some((key, bytes)))
            }
        })?;
        let (mut changed, mut new): (Vec<_>, Vec<_>) = (due.into_iter().flatten())
            .partition(|(key, _)| is_a_document(key) && self.objects.contains_key(*key));
        let depth = |key: &str| key.matches('/').count();
        new.sort_by_key(|&(key, _)| Reverse((depth(key), key)));
        changed.sort_by_key(|(key, _)| depth(key));

        let folders: BTreeSet<_> = arrays(nodes).map(|(path, _)| path.as_str()).collect();
        let is_wanted = |key: &String| {
            if is_a_description(key) || self.record.files.contains_key(key) {
                return waiting.contains(key) || record.files.contains_key(key);
            }
            let mut above = key.match_indices('/').map(|(end, _)| &key[..end]).chain([""]);
            above.any(|folder| folders.contains(folder))
                || record.files.contains_key(key)
                || self.source.is_unlisted()
        };
        let known = self.objects.keys().chain(self.record.files.keys());
        let gone: BTreeSet<_> = known.filter(|key| !is_wanted(key)).cloned().collect();
        let (documents, rest): (Vec<_>, Vec<_>) = gone.iter().partition(|key| is_a_document(key));

        let is_current = new.is_empty() && changed.is_empty() && gone.is_empty();
        if is_current && self.stopped.is_empty() && !self.has_begun() {
            return Ok(());
        }
        self.begin()?;
        for (key, bytes) in new.iter().chain(&changed) {
            store.update(key, |old| keeping_marks(key, old, bytes).map(Some))?;
        }
        store.delete_many(documents)?;
        store.delete_many(rest)?;
        hierarchy::announce(store)?;
        if folders.contains(self.record.home.as_str()) {
            record.home.clone_from(&self.record.home);
        }
        record.seal(store)?;
        let former = self.homes.iter().filter(|home| **home != record.home);
        store.delete_many(former.map(|home| join(home, RECORD)))?;
        self.stopped.iter().try_for_each(|pending| pending.remove(store))?;
        self.running.take().map_or(Ok(()), Running::finish)
    }
}

/// The `new` bytes of an object. The root's metadata keeps the marks that its `old` bytes have.
fn keeping_marks(key: &str, old: Option<&[u8]>, new: &[u8]) -> Result<Vec<u8>> {
    let Some(old) = old.filter(|_| parent_of(key).is_empty()) else { return Ok(new.to_vec()) };
    let (mut old, mut new) = (json::parse(old)?, json::parse(new)?);
    if let Some(marks) = record::attributes(key, &mut old).and_then(|own| own.remove(INTENTS)) {
        record::attributes(key, &mut new).map(|own| own.insert(INTENTS.to_owned(), marks));
    }
    Ok(json::print(&new).into_bytes())
}
