//! Making a node so that it appears whole or not at all.
//!
//! 1. Take a lease, and record the intent in the directory `.ambizarr-work` of the destination.
//! 2. Write the data: straight into an empty destination, or else into `.ambizarr-work/new`, which
//!    leaves the old node as it is. All metadata waits in memory, so no reader can open any of it.
//! 3. Write the metadata, deepest first. The root's always goes into `new`.
//! 4. Record that the node is whole. Before this step an interruption is undone, and after it,
//!    finished.
//! 5. Take the old node away, move `new` into its place, and remove the record.
//!
//! `maker.rs` keeps the record, and does step 5 for whoever finds that the maker has died.

use super::maker::{Found, Maker};
use super::place::{self, Occupant};
use super::{Finding, Problem};
use crate::metadata::document::{WORK, WORK_RECORD};
use crate::recovery::{DraftStage, Pending, Running, Work};
use crate::store::{Entry, Store};
use crate::support::parallel;
use crate::{ErrorKind, Remedy, Result, error};

/// A node in the making. Dropping it unpublished removes it.
pub struct Draft {
    destination: Store,
    store: Store,
    metadata: Store,
    /// `None` once it is published.
    maker: Option<Maker>,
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
        let is_repeat = Self::clear_dead(destination, what)?;
        let replaces = place::check(destination, overwrite || is_repeat)? == Occupant::Node;
        let maker = Maker::begin(destination, what, replaces, DraftStage::Writing)?;
        let metadata = Store::memory();
        let store = maker.data()?.withholding(&metadata, place::is_metadata, destination, WORK);
        Ok(Self { destination: destination.clone(), store, metadata, maker: Some(maker) })
    }

    /// Fails where [`begin`](Self::begin) would for what `destination` holds, and writes nothing.
    pub fn check(destination: &Store, overwrite: bool) -> Result<()> {
        place::check(destination, overwrite).map(drop)
    }

    /// Finishes or undoes the draft that a dead process left at `destination`, and refuses a running
    /// one. True if the node that is there now is that draft of the same `what`. Its maker never
    /// reported success, and nobody has written to it, so a repeat may replace it unasked.
    pub fn clear_dead(destination: &Store, what: &str) -> Result<bool> {
        match Maker::take_over(destination)? {
            Found::Nothing => Ok(false),
            Found::Running(pending) => {
                Err(pending.mark(destination).error_while_alive().of_kind(ErrorKind::AlreadyExists))
            }
            Found::Dead(maker) => {
                let is_alike = maker.what() == what;
                Ok(maker.settle_dead()? && is_alike)
            }
        }
    }

    /// Where to create the node. Handles to it are of no use once it is published.
    pub fn store(&self) -> &Store {
        &self.store
    }

    /// Records `work` in the draft's root group, so that the node appears already marked. Finish the
    /// work only after the draft is published.
    pub fn mark(&self, work: &Work) -> Result<Running> {
        work.begin_in(&self.store, &self.destination)
    }

    /// Puts the node in its place.
    pub fn publish(mut self) -> Result<()> {
        let maker = self.maker.as_mut().expect("published once");
        let (data, root) = (maker.data()?, maker.root()?);
        for entries in place::by_depth(self.metadata.list("", true)?).iter().rev() {
            parallel::for_each(data.concurrency(0), entries.iter(), |Entry { name, .. }| {
                let bytes = self.metadata.get(name)?;
                let store = if name.contains('/') { &data } else { &root };
                store.update(name, |_| Ok(bytes.clone()))
            })?;
        }
        maker.note_contents()?;
        parallel::checkpoint()?;
        let mut maker = self.maker.take().expect("published once");
        let next = if maker.replaces() { DraftStage::Clearing } else { DraftStage::Moving };
        let finish = [Remedy::repair(&self.destination)];
        parallel::uninterrupted(|| {
            let is_ours = maker.advance(next)?;
            maker.settle().map(|()| is_ours)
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
        if let Some(maker) = self.maker.take() {
            // If this fails too the record stays, and whoever comes next is told.
            _ = parallel::uninterrupted(|| maker.settle());
        }
    }
}

/// Deletes a node. Its metadata goes first, so that no reader takes what is gone for fill, and a
/// record says what the remaining files are.
pub(crate) fn delete(store: &Store) -> Result<()> {
    store.check_writable()?;
    Draft::clear_dead(store, "")?;
    match Maker::begin(store, "its deletion", true, DraftStage::Deleting) {
        // A full disk has no room for the record, and deleting is how one makes room.
        Err(error) if error.kind() == ErrorKind::Io => place::delete_unrecorded(store),
        maker => maker?.settle().map_err(|e| e.suggest("{} finishes it", [Remedy::repair(store)])),
    }
}

/// Reports a node that is being made at `store`. With `repair`, finishes or removes it, unless its
/// maker is still running.
pub(crate) fn verify_draft(store: &Store, repair: bool) -> Result<Option<Finding>> {
    let Some(pending) = Pending::stored_as(store, WORK_RECORD)? else { return Ok(None) };
    let mark = pending.mark(store);
    let running = || Some(Finding::new(Problem::UnderWay, mark.error_while_alive(), false));
    let is_lost = if repair {
        let maker = match Maker::take_over(store)? {
            Found::Nothing => return Ok(None),
            Found::Running(_) => return Ok(running()),
            Found::Dead(maker) => maker,
        };
        let is_lost = Maker::leaves_nothing(maker.pending());
        maker.settle().map(|()| is_lost)?
    } else if pending.is_alive(store)? {
        return Ok(running());
    } else if pending.is_on_record(store)? {
        Maker::leaves_nothing(&pending)
    } else {
        return Ok(None);
    };
    Ok(Some(match is_lost {
        true => Finding::new(
            Problem::Incomplete,
            mark.error().advise("it has stopped, so repeat it"),
            repair,
        ),
        false => {
            let cause = mark.error().suggest("it has stopped, so run {}", [Remedy::repair(store)]);
            Finding::new(Problem::Unfinished, cause, repair)
        }
    }))
}
