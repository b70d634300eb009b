//! Making a node so that it appears whole or not at all.
//!
//! 1. Record the intent in the directory `.ambizarr-work` of the destination.
//! 2. Write the data: straight into an empty destination, or else into `.ambizarr-work/new`, which
//!    leaves the old node as it is. All metadata waits in memory, so no reader can open any of it.
//! 3. Write the metadata, deepest first. The root's always goes into `new`.
//! 4. Record that the node is whole. Before this step an interruption is undone, and after it,
//!    finished.
//! 5. Take the old node away, move `new` into its place, and remove the record.
//!
//! On a disk the maker holds a lock, which tells a living one from a dead one. Elsewhere, whoever
//! undoes a living maker's work changes the record first, so that the maker fails at step 4.

use super::place::{self, Occupant};
use super::{Finding, Problem, update_ancestors};
use crate::bounds::{Intent, Pending, Stage};
use crate::metadata::Document;
use crate::metadata::document::{WORK, WORK_RECORD};
use crate::store::{Entry, Hold, Store, join};
use crate::support::{json, parallel, record};
use crate::{Error, Remedy, Result, ensure, error};

const NEW: &str = ".ambizarr-work/new";
const OLD: &str = ".ambizarr-work/old";
const LOCK: &str = ".ambizarr-work/maker";

/// A node in the making. Dropping it unpublished removes it.
pub struct Draft {
    store: Store,
    metadata: Store,
    /// `None` once it is published.
    work: Option<Work>,
}

/// Has `fill` make a node, which then appears at `store`. `what` describes it in messages.
pub fn create_whole<T>(
    store: &Store,
    overwrite: bool,
    what: &str,
    fill: impl FnOnce(&Store) -> Result<T>,
) -> Result<T> {
    let draft = Draft::begin(store, overwrite, what)?;
    let filled = fill(draft.store())?;
    draft.publish().map(|()| filled)
}

impl Draft {
    /// Claims `destination`, which with `overwrite` may hold a node.
    pub fn begin(destination: &Store, overwrite: bool, what: &str) -> Result<Self> {
        destination.check_writable()?;
        let mut occupant = place::check(destination, overwrite)?;
        if occupant == Occupant::Draft {
            if let Some(mut earlier) = Work::find(destination)? {
                earlier.hold()?;
                let has_died = matches!(earlier.hold, Hold::Ours { .. });
                ensure!(
                    overwrite || has_died,
                    earlier
                        .describe()
                        .suggest("if it has stopped, pass {}", [Remedy::switch("overwrite")])
                );
                earlier.settle()?;
            }
            occupant = place::check(destination, overwrite)?;
        }
        let replaces = occupant == Occupant::Node;
        let intent = Intent::Create { what: what.to_owned(), replaces, stage: Stage::Writing };
        let mut work =
            Work { place: destination.clone(), pending: Pending::new(intent), hold: Hold::Unknown };
        work.hold()?;
        destination.update(WORK_RECORD, |stored| {
            ensure!(stored.is_none(), AlreadyExists, "another writer is making the same node");
            Ok(Some(work.printed()))
        })?;
        let metadata = Store::memory();
        let store = work.data()?.withholding(&metadata, place::is_metadata, destination, WORK);
        Ok(Self { store, metadata, work: Some(work) })
    }

    /// Where to create the node. Handles to it are of no use once it is published.
    pub fn store(&self) -> &Store {
        &self.store
    }

    /// Puts the node in its place.
    pub fn publish(mut self) -> Result<()> {
        let work = self.work.as_mut().expect("published once");
        let data = work.data()?;
        for entries in place::by_depth(self.metadata.list("", true)?).iter().rev() {
            parallel::for_each(data.concurrency(0), entries.iter(), |Entry { name, .. }| {
                let bytes = self.metadata.get(name)?;
                match name.contains('/') {
                    true => data.update(name, |_| Ok(bytes.clone())),
                    false => work.place.update(&join(NEW, name), |_| Ok(bytes.clone())),
                }
            })?;
        }
        parallel::checkpoint()?;
        let next = if work.replaces() { Stage::Clearing } else { Stage::Moving };
        let mut work = self.work.take().expect("published once");
        let finish = [Remedy::repair(&work.place)];
        parallel::uninterrupted(|| {
            let is_ours = work.advance(next)?;
            work.settle().map(|()| is_ours)
        })
        .map_err(|error| error.suggest("{} finishes it, or says that it must be repeated", finish))?
        .then_some(())
        .ok_or_else(|| {
            error!(Conflict, "{}: another writer removed it before it was whole", self.store)
        })
    }
}

impl Drop for Draft {
    fn drop(&mut self) {
        if let Some(work) = self.work.take() {
            // If this fails too the record stays, and whoever comes next is told.
            _ = parallel::uninterrupted(|| work.settle());
        }
    }
}

/// Reports a node that is being made at `store`, and with `repair` finishes or removes it.
pub(crate) fn verify_draft(store: &Store, repair: bool) -> Result<Option<Finding>> {
    let Some(mut work) = Work::find(store)? else { return Ok(None) };
    let (cause, is_lost) = (work.describe(), !work.is_whole() && !work.replaces());
    let repair = repair && work.hold().is_ok();
    if repair {
        work.settle()?;
    }
    Ok(Some(match is_lost {
        true => {
            let cause = cause
                .suggest("if it has stopped, repeat it with {}", [Remedy::switch("overwrite")]);
            Finding::new(Problem::Incomplete, cause, repair)
        }
        false => {
            let cause = cause.suggest("if it has stopped, run {}", [Remedy::repair(store)]);
            Finding::new(Problem::Unfinished, cause, repair)
        }
    }))
}

/// The making of a node at one place, as it was last seen on record.
struct Work {
    place: Store,
    pending: Pending,
    hold: Hold,
}

impl Work {
    fn find(place: &Store) -> Result<Option<Self>> {
        let pending = parse(place.get(WORK_RECORD)?.as_deref()).map_err(|error| error.at(place))?;
        Ok(pending.map(|pending| Self { place: place.clone(), pending, hold: Hold::Unknown }))
    }

    fn hold(&mut self) -> Result<()> {
        self.hold = self.place.hold(LOCK)?;
        let is_free = !matches!(self.hold, Hold::Busy);
        ensure!(
            is_free,
            AlreadyExists,
            "{}: another process is making it; wait for that",
            self.place
        );
        Ok(())
    }

    fn facts(&self) -> (&str, bool, Stage) {
        match &self.pending.intent {
            Intent::Create { what, replaces, stage } => (what, *replaces, *stage),
            _ => unreachable!("no other intent is parsed"),
        }
    }

    fn replaces(&self) -> bool {
        self.facts().1
    }

    fn is_whole(&self) -> bool {
        matches!(self.facts().2, Stage::Clearing | Stage::Moving)
    }

    /// Where the data is written.
    fn data(&self) -> Result<Store> {
        if self.replaces() { self.place.child(NEW) } else { Ok(self.place.clone()) }
    }

    fn describe(&self) -> Error {
        let state = match (self.is_whole(), self.replaces()) {
            (true, _) => "is whole, but not yet in its place",
            (false, true) => "is incomplete, so the old data is still there",
            (false, false) => "is incomplete",
        };
        error!(AlreadyExists, "{}: {} {state}", self.place, self.facts().0)
    }

    fn printed(&self) -> Vec<u8> {
        json::print(&record::print(&self.pending)).into_bytes()
    }

    /// Records the next stage. False if another writer has changed the record meanwhile.
    fn advance(&mut self, next: Stage) -> Result<bool> {
        let (seen, mut is_ours) = (self.pending.clone(), false);
        let mut advanced = seen.clone();
        if let Intent::Create { stage, .. } = &mut advanced.intent {
            *stage = next;
        }
        self.pending = advanced;
        self.place.update(WORK_RECORD, |stored| {
            // A maker whose record was removed still has to remove what it wrote since.
            is_ours = parse(stored)?.map_or(next == Stage::Discarding, |stored| stored == seen);
            Ok(is_ours.then(|| self.printed()))
        })?;
        if !is_ours {
            self.pending = seen;
        }
        Ok(is_ours)
    }

    /// Finishes the work if the node is whole, and otherwise undoes it.
    fn settle(mut self) -> Result<()> {
        let place = self.place.clone();
        if self.facts().2 == Stage::Writing && !self.advance(Stage::Discarding)? {
            return Ok(());
        }
        if self.facts().2 == Stage::Clearing {
            place::vacate(&place, OLD)?;
            update_ancestors(&place, &[""])?;
            if !self.advance(Stage::Moving)? {
                return Ok(());
            }
        }
        if self.is_whole() {
            place::move_in(&place, NEW)?;
            place::announce(&place)?;
        } else if !self.replaces() && Document::find(&place)?.is_none() {
            place::vacate(&place, OLD)?;
        }
        place.delete_tree(OLD)?;
        place.delete_tree(NEW)?;
        place.delete(WORK_RECORD)?;
        drop(self);
        place.child(WORK)?.remove_if_empty();
        place.remove_if_empty();
        Ok(())
    }
}

fn parse(stored: Option<&[u8]>) -> Result<Option<Pending>> {
    let Some(stored) = stored else { return Ok(None) };
    let pending: Pending = record::parse(WORK_RECORD, &json::parse(stored)?)?;
    let is_known = matches!(pending.intent, Intent::Create { .. });
    ensure!(is_known, Corrupt, "the record `{WORK_RECORD}` is of another kind of work");
    Ok(Some(pending))
}
