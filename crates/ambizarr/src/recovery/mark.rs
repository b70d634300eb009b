//! One sign of unfinished work, whatever record it comes from.

use super::intent::{DraftStage, Intent, Pending};
use crate::metadata::Metadata;
use crate::store::Store;
use crate::support::json::JsonObject;
use crate::{Error, Remedy, Result, error};

/// Finds the marks that a kind keeps in records of its own, given a group's place and attributes.
pub type Inspector = fn(&Store, &JsonObject) -> Result<Vec<Mark>>;

/// The [`Inspector`] of a reader that knows no kind.
pub fn no_marks(_: &Store, _: &JsonObject) -> Result<Vec<Mark>> {
    Ok(Vec::new())
}

/// Whether the work behind a [`Mark`] is still running.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Liveness {
    /// A running process is doing it.
    Alive,
    /// Its process has died or given up.
    Dead,
    /// Its mark has no lease.
    Unknown,
}

/// A sign that work on a node has begun and not ended.
#[derive(Clone, Debug)]
pub struct Mark {
    store: Store,
    cause: Error,
    pending: Option<Pending>,
    pub(super) exposure: Exposure,
}

/// What a reader would see of the unfinished work.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Exposure {
    /// Some old data and some new.
    Mixture,
    /// Only old data, or an error, if the reader's handles are pinned.
    Guarded,
    /// No node, where there was one.
    Absence,
}

impl Mark {
    /// A mark without a lease on the node at `store`. `cause` says what is unfinished, and how to
    /// finish it.
    pub fn new(store: &Store, cause: Error) -> Self {
        Self { store: store.clone(), cause, pending: None, exposure: Exposure::Mixture }
    }

    pub(super) fn of_trim(store: &Store, metadata: &Metadata) -> Self {
        let cause = error!(Conflict, "{store}: is being trimmed");
        let cause = advise_finishing_trim(cause, store, metadata);
        Self { exposure: Exposure::Guarded, ..Self::new(store, cause) }
    }

    /// The node that has the mark.
    pub fn store(&self) -> &Store {
        &self.store
    }

    /// Says what is unfinished, and how to finish it.
    pub fn error(&self) -> Error {
        self.cause.clone()
    }

    /// Like [`error`](Self::error), for work that is known to be alive.
    pub fn error_while_alive(&self) -> Error {
        self.error().advise("it is still running, so wait for it to end")
    }

    /// Whether its work is still running. For work on another machine in an object store, the
    /// answer may take 15 seconds.
    pub fn liveness(&self) -> Result<Liveness> {
        let Some(pending) = &self.pending else { return Ok(Liveness::Unknown) };
        Ok(if pending.is_alive(&self.store)? { Liveness::Alive } else { Liveness::Dead })
    }

    /// Whether its record is still stored. Work that has just ended also looks dead.
    pub fn is_on_record(&self) -> Result<bool> {
        self.pending.as_ref().map_or(Ok(true), |pending| pending.is_on_record(&self.store))
    }

    pub(super) fn is_a_change(&self) -> bool {
        self.pending.as_ref().is_some_and(|pending| pending.steps().is_some())
    }

    pub(super) fn is_of(&self, kind: &str) -> bool {
        self.pending.as_ref().is_some_and(|pending| pending.work(kind).is_some())
    }

    /// Whether two looks have found the same mark.
    pub(super) fn is_same(&self, other: &Self) -> bool {
        let id =
            |mark: &Self| (mark.store.to_string(), mark.pending.as_ref().map(|own| own.id.clone()));
        id(self) == id(other)
    }
}

impl Pending {
    /// The mark that it is, on the node at `store`.
    pub fn mark(&self, store: &Store) -> Mark {
        let unfinished = |what: &str| error!(Conflict, "{store}: {what} is unfinished");
        let mut remedy = Remedy::repair(store);
        let (cause, exposure) = match &self.intent {
            Intent::Change { .. } if self.staged_writes().next().is_none() => {
                (unfinished("a change of its bounds"), Exposure::Mixture)
            }
            Intent::Change { .. } if self.rewrites() => (unfinished("a write"), Exposure::Mixture),
            Intent::Change { .. } => (unfinished("a write"), Exposure::Guarded),
            Intent::Create { what, replaces, stage, .. } => {
                let state = match stage {
                    DraftStage::Deleting => "is unfinished",
                    DraftStage::Clearing | DraftStage::Moving => {
                        "is whole, but not yet in its place"
                    }
                    _ if *replaces => "is incomplete, so the old data is still there",
                    _ => "is incomplete",
                };
                (error!(Conflict, "{store}: {what} {state}"), Exposure::Absence)
            }
            Intent::Upgrade => {
                remedy = Remedy::Upgrade { path: store.to_string() };
                (unfinished("an upgrade"), Exposure::Guarded)
            }
            Intent::Other(work) => {
                remedy = work.remedy(store);
                (unfinished(&work.what()), Exposure::Mixture)
            }
        };
        let cause = cause.suggest("if it has stopped, finish it with {}", [remedy]);
        Mark { store: store.clone(), cause, pending: Some(self.clone()), exposure }
    }

    /// Whether it is a series write that stores anything over existing elements.
    pub(super) fn rewrites(&self) -> bool {
        self.staged_writes().any(|(.., staged)| staged.rewrites())
    }
}

/// Refuses what would touch the part of an array that is being trimmed.
pub(crate) fn unfinished_trim(store: &Store, metadata: &Metadata) -> Error {
    advise_finishing_trim(error!(Conflict, "is being trimmed there"), store, metadata)
}

/// Any resize that may trim finishes an array's whole record, so this names one axis.
pub(crate) fn advise_finishing_trim(error: Error, store: &Store, metadata: &Metadata) -> Error {
    let sides = metadata.pending_trim.iter().flat_map(|trim| trim.lower.iter().zip(&trim.upper));
    let Some((axis, (&lower, &upper))) =
        sides.enumerate().find(|(_, sides)| *sides != (&None, &None))
    else {
        return error;
    };
    let (path, axis) = (store.to_string(), metadata.axis_name(axis));
    let resize = Remedy::Resize { path, axis, lower, upper, allow_trim: true, form: None };
    error.suggest("if the trim has stopped, finish it with {}", [resize])
}
