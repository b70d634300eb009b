//! The record of intent.
//!
//! Work that takes several writes first records what it means to do, and removes the record last.
//! `verify` reports a record, and a repair carries it out, so nothing is inferred from arrays that
//! merely differ. Whatever is recorded is safe to do twice.
//!
//! Work within a group is listed in one of its attributes. A node that is being made or upgraded has
//! no Zarr v3 metadata yet, so its record is an object of its own.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::lease::{Lease, LeaseName, new_id};
use super::work::Work;
use crate::bounds::{StagedWrite, Step};
use crate::metadata::Document;
use crate::metadata::document::{INTENTS, NAME, V2_ATTRIBUTES, WORK_RECORD};
use crate::store::{First, Object, Store};
use crate::support::{json, record};
use crate::{ErrorKind, Result, ensure};

pub(crate) const UPGRADE_RECORD: &str = ".ambizarr-work/upgrade.json";
/// Version 2 promises a lease, and adds deletions, upgrades and any kind's own work.
const VERSION: u64 = 2;

/// What some work means to do.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "work", rename_all = "lowercase")]
pub(crate) enum Intent {
    /// Move the bounds of these arrays, by path.
    Change { steps: BTreeMap<String, Step> },
    /// Make a node, which `what` describes, in an empty place or in place of another.
    Create {
        what: String,
        replaces: bool,
        stage: DraftStage,
        /// A digest of a whole node that replaces none, which tells whether it was written to since.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        digest: Option<String>,
        /// Drawn anew whenever its maker comes back from a stall.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        resumed: Option<String>,
    },
    /// Make Zarr v2 into v3.
    Upgrade,
    /// Work that only the group's kind understands.
    #[serde(untagged)]
    Other(Work),
}

/// How far the making of a node has come.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum DraftStage {
    Writing,
    /// The new node will never be whole, and what was written is being removed.
    Discarding,
    /// The new node is whole, and the old one is being removed.
    Clearing,
    /// The new node is whole, and is being moved into its place.
    Moving,
    /// The old node is being removed, and no new one follows.
    Deleting,
}

/// A piece of work that is on record.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Pending {
    pub(crate) id: String,
    /// Whether somebody other than its author has begun to carry it out.
    #[serde(default)]
    pub(crate) is_helped: bool,
    #[serde(flatten)]
    pub(crate) intent: Intent,
}

#[derive(Serialize, Deserialize)]
struct Listed {
    pending: Vec<Pending>,
}

impl Pending {
    /// An intent with an id of its own.
    pub(crate) fn new(intent: Intent) -> Self {
        Self { id: new_id(), intent, is_helped: false }
    }

    /// The work, if it is of this `kind`.
    pub fn work(&self, kind: &str) -> Option<&Work> {
        match &self.intent {
            Intent::Other(work) if work.kind() == kind => Some(work),
            _ => None,
        }
    }

    /// Whether a running process is doing it. `store` is the node that has the record.
    pub fn is_alive(&self, store: &Store) -> Result<bool> {
        self.lease_name(store).is_held(|| self.is_on_record(store))
    }

    /// Removes it from the group at `store` once a dead process's work is done, and the temporary
    /// files which that process left.
    pub fn remove(&self, store: &Store) -> Result<()> {
        super::sweep(store)?;
        self.unlist(store).map(|()| self.lease_name(store).forget())
    }

    pub(crate) fn unlist(&self, store: &Store) -> Result<()> {
        Self::edit(store, |listed| listed.retain(|other| other.id != self.id))
    }

    pub(crate) fn lease_name(&self, store: &Store) -> LeaseName {
        match self.intent {
            Intent::Create { .. } => LeaseName::new(store, &self.id).exclusive(),
            _ => LeaseName::new(store, &self.id),
        }
    }

    /// Takes its lease, which must come before its record.
    pub(crate) fn lease(&self, store: &Store) -> Result<Lease> {
        Lease::take(self.lease_name(store))
    }

    pub(crate) fn is_on_record(&self, store: &Store) -> Result<bool> {
        let recorded = match self.intent {
            Intent::Create { .. } => Vec::from_iter(Self::stored_as(store, WORK_RECORD)?),
            Intent::Upgrade => Vec::from_iter(Self::stored_as(store, UPGRADE_RECORD)?),
            _ => Document::find(store)?.map_or(Ok(Vec::new()), |own| Self::listed_in(&own))?,
        };
        Ok(recorded.iter().any(|other| other.id == self.id))
    }

    /// Whether the making of the node at `store` is still the work `id`. If so this changes its
    /// record, which foils anyone who has taken it for dead and is about to take over.
    pub(super) fn resume(store: &Store, id: &str) -> Result<bool> {
        let mut is_ours = false;
        store.update(WORK_RECORD, |stored| {
            let stored = stored.map(|bytes| Self::parse(WORK_RECORD, bytes)).transpose()?;
            let mut ours = stored.filter(|stored| stored.id == id);
            is_ours = ours.is_some();
            if let Some(Self { intent: Intent::Create { resumed, .. }, .. }) = &mut ours {
                *resumed = Some(new_id());
            }
            Ok(ours.as_ref().map(Self::print))
        })?;
        Ok(is_ours)
    }

    pub(crate) fn steps(&self) -> Option<&BTreeMap<String, Step>> {
        if let Intent::Change { steps } = &self.intent { Some(steps) } else { None }
    }

    /// The steps that store elements, by path.
    pub(crate) fn staged_writes(&self) -> impl Iterator<Item = (&String, &Step, &StagedWrite)> {
        let steps = self.steps().into_iter().flatten();
        steps.filter_map(|(path, step)| Some((path, step, step.staged.as_ref()?)))
    }

    /// Whether it stores the scratch of this `id`.
    pub(crate) fn stores_scratch(&self, id: &str) -> bool {
        self.staged_writes().any(|(.., staged)| staged.id == id)
    }

    /// The record that is an object of its own.
    pub(crate) fn stored_as(store: &Store, name: &str) -> Result<Option<Self>> {
        let stored = store.get(name)?;
        stored.map(|bytes| Self::parse(name, &bytes)).transpose().map_err(|error| error.at(store))
    }

    pub(crate) fn parse(name: &str, stored: &[u8]) -> Result<Self> {
        let pending: Self = record::parse_up_to(VERSION, name, &json::parse(stored)?)?;
        let belongs = match pending.intent {
            Intent::Create { .. } => name == WORK_RECORD,
            Intent::Upgrade => name == UPGRADE_RECORD,
            _ => false,
        };
        ensure!(belongs, Corrupt, "the record `{name}` is damaged, or of another kind of work");
        Ok(pending)
    }

    pub(crate) fn print(&self) -> Vec<u8> {
        json::print(&record::print_as(VERSION, self)).into_bytes()
    }

    /// The work that a group's document lists.
    pub(crate) fn listed_in(group: &Document) -> Result<Vec<Self>> {
        let Some(stored) = group.record(INTENTS) else { return Ok(Vec::new()) };
        let Listed { pending } = record::parse_up_to(VERSION, INTENTS, stored)?;
        // A change that does not parse as one is read as some kind's own work.
        let is_sound = pending.iter().all(|own| own.work("change").is_none());
        ensure!(is_sound, Corrupt, "the record `{INTENTS}` is damaged");
        Ok(pending)
    }

    /// A group's document, with what `edit` makes of its list.
    pub(crate) fn relisted(
        mut group: Document,
        edit: impl FnOnce(&mut Vec<Self>),
    ) -> Result<Document> {
        let before = Self::listed_in(&group)?;
        let mut pending = before.clone();
        edit(&mut pending);
        if pending != before {
            let stored =
                (!pending.is_empty()).then(|| record::print_as(VERSION, Listed { pending }));
            group.set_record(INTENTS, stored);
        }
        Ok(group)
    }

    /// Edits the list of the group at `store`, and gives what the last call of `edit` gave.
    pub(crate) fn edit<T: Default>(
        store: &Store,
        mut edit: impl FnMut(&mut Vec<Self>) -> T,
    ) -> Result<T> {
        let mut answer = T::default();
        let mut relist = |group| Self::relisted(group, |pending| answer = edit(pending));
        match Document::swap(store, &mut relist) {
            // A copy in Zarr v2 is marked while it is updated.
            Err(error)
                if error.kind() == ErrorKind::NotFound && store.get(V2_ATTRIBUTES)?.is_some() =>
            {
                store.update(V2_ATTRIBUTES, |stored| {
                    let Some(stored) = stored else { return Ok(None) };
                    let mut group = Document::new("group");
                    group.members.insert("attributes".to_owned(), json::parse(stored)?);
                    Ok(Some(json::print(&relist(group)?.members["attributes"]).into_bytes()))
                })?
            }
            swapped => swapped.map(drop)?,
        }
        Ok(answer)
    }
}

/// Answers many times whether a change is still on record. The record names every array, so it is
/// read again only when the group's metadata has been replaced.
pub(crate) struct RecordWatch<'a> {
    store: &'a Store,
    pending: &'a Pending,
    /// A version of the metadata that lists the change.
    listing: Option<Box<dyn Object>>,
}

impl<'a> RecordWatch<'a> {
    pub fn new(store: &'a Store, pending: &'a Pending) -> Self {
        Self { store, pending, listing: None }
    }

    pub fn is_on_record(&mut self) -> Result<bool> {
        if self.listing.as_ref().map_or(Ok(false), |object| object.is_current())? {
            return Ok(true);
        }
        // A record never returns, so if it is there after this, it was in this version too.
        let object = self.store.open_object(NAME, First::Whole)?;
        let is_on_record = self.pending.is_on_record(self.store)?;
        self.listing = object.filter(|_| is_on_record);
        Ok(is_on_record)
    }
}
