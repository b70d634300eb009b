//! The record of a node that is being made, replaced or deleted, and carrying it to its end.
//!
//! Only a maker whose lease has ended is taken over, and whoever does so first puts its own id into
//! the record. A maker that was wrongly taken for dead then fails to advance, and its lease's fence
//! stops all its other requests.

use super::{place, update_ancestors};
use crate::metadata::Document;
use crate::metadata::document::{WORK, WORK_RECORD};
use crate::recovery::{DraftStage, Intent, Lease, Pending};
use crate::store::{Store, join};
use crate::{Result, ensure};

const NEW: &str = ".ambizarr-work/new";
const OLD: &str = ".ambizarr-work/old";

/// The right to work on the node at one place.
pub(super) struct Maker {
    place: Store,
    /// The same place, for all but the record.
    fenced: Store,
    pending: Pending,
    lease: Lease,
}

/// Whose draft is at a place.
pub(super) enum Found {
    Nothing,
    Running(Box<Pending>),
    /// A dead process's, and now ours.
    Dead(Box<Maker>),
}

impl Maker {
    pub fn begin(place: &Store, what: &str, replaces: bool, stage: DraftStage) -> Result<Self> {
        let (what, digest, resumed) = (what.to_owned(), None, None);
        let pending = Pending::new(Intent::Create { what, replaces, stage, digest, resumed });
        let lease = pending.lease(place)?;
        place.update(WORK_RECORD, |stored| {
            ensure!(stored.is_none(), AlreadyExists, "another writer is making the same node");
            Ok(Some(pending.print()))
        })?;
        Ok(Self::on_record(place, pending, lease))
    }

    fn on_record(place: &Store, pending: Pending, lease: Lease) -> Self {
        lease.fence.forget_loss();
        Self { place: place.clone(), fenced: place.fenced(&lease.fence), pending, lease }
    }

    pub fn take_over(place: &Store) -> Result<Found> {
        while let Some(earlier) = Pending::stored_as(place, WORK_RECORD)? {
            if earlier.is_alive(place)? {
                return Ok(Found::Running(Box::new(earlier)));
            }
            let pending = Pending::new(earlier.intent.clone());
            let Some(lease) = pending.lease_name(place).take()? else {
                return Ok(Found::Running(Box::new(earlier)));
            };
            if swap(place, |stored| stored == Some(&earlier), &pending)? {
                earlier.lease_name(place).forget();
                return Ok(Found::Dead(Box::new(Self::on_record(place, pending, lease))));
            }
            lease.release();
        }
        Ok(Found::Nothing)
    }

    /// Whether no node will be there once this draft is settled, though one was meant to be.
    pub fn leaves_nothing(pending: &Pending) -> bool {
        matches!(facts(pending), (_, false, DraftStage::Writing | DraftStage::Discarding))
    }

    pub fn pending(&self) -> &Pending {
        &self.pending
    }

    pub fn what(&self) -> &str {
        facts(&self.pending).0
    }

    pub fn replaces(&self) -> bool {
        facts(&self.pending).1
    }

    fn stage(&self) -> DraftStage {
        facts(&self.pending).2
    }

    fn is_whole(&self) -> bool {
        matches!(self.stage(), DraftStage::Clearing | DraftStage::Moving)
    }

    /// Where the data is written.
    pub fn data(&self) -> Result<Store> {
        if self.replaces() { self.fenced.child(NEW) } else { Ok(self.fenced.clone()) }
    }

    /// Where the root's metadata is written.
    pub fn root(&self) -> Result<Store> {
        self.fenced.child(NEW)
    }

    /// Has the next stage's record say what the whole node holds, unless it replaces another.
    pub fn note_contents(&mut self) -> Result<()> {
        if let Intent::Create { replaces: false, digest, .. } = &mut self.pending.intent {
            *digest = Some(place::digest(&self.fenced, NEW)?);
        }
        Ok(())
    }

    /// Settles a dead maker's work. True if that leaves the node which it made in an empty place,
    /// and nobody has written to it since.
    pub fn settle_dead(self) -> Result<bool> {
        let is_untouched = match &self.pending.intent {
            _ if !self.is_whole() || self.replaces() => false,
            Intent::Create { digest: Some(digest), .. } => {
                let is_in = Document::find(&self.place)?.is_some();
                *digest == place::digest(&self.place, if is_in { "" } else { NEW })?
            }
            _ => Document::find(&self.place)?.is_none(),
        };
        self.settle().map(|()| is_untouched)
    }

    /// Records the next stage. False if another writer has changed the record meanwhile.
    pub fn advance(&mut self, next: DraftStage) -> Result<bool> {
        let mut advanced = self.pending.clone();
        if let Intent::Create { stage, .. } = &mut advanced.intent {
            *stage = next;
        }
        // A maker whose record was removed still has to remove what it wrote since.
        let is_ours = |stored: Option<&Pending>| {
            stored.map_or(next == DraftStage::Discarding, |stored| stored.id == self.pending.id)
        };
        let has_advanced = swap(&self.place, is_ours, &advanced)?;
        if has_advanced {
            self.pending = advanced;
            self.lease.fence.forget_loss();
        }
        Ok(has_advanced)
    }

    /// Finishes the work if the node is whole, and otherwise undoes it.
    pub fn settle(mut self) -> Result<()> {
        let place = self.fenced.clone();
        if self.stage() == DraftStage::Writing && !self.advance(DraftStage::Discarding)? {
            return Ok(());
        }
        if matches!(self.stage(), DraftStage::Clearing | DraftStage::Deleting) {
            place::vacate(&place, OLD)?;
            update_ancestors(&place, &[""])?;
        }
        if self.stage() == DraftStage::Clearing && !self.advance(DraftStage::Moving)? {
            return Ok(());
        }
        if self.is_whole() {
            place::move_in(&place, NEW)?;
            place::announce(&place)?;
        } else if !self.replaces() && Document::find(&place)?.is_none() {
            place::vacate(&place, OLD)?;
        }
        self.clear_work_directory()?;
        self.lease.release();
        place.remove_if_empty();
        Ok(())
    }

    /// The record goes last. Lock files are left to their holders, and leases are renewed.
    fn clear_work_directory(&self) -> Result<()> {
        for entry in self.fenced.list(WORK, false)? {
            match (join(WORK, &entry.name), entry.size) {
                (name, None) => self.fenced.delete_tree(&name)?,
                (name, _) if name != WORK_RECORD => self.fenced.delete(&name)?,
                _ => {}
            }
        }
        self.fenced.delete(WORK_RECORD)
    }
}

fn facts(pending: &Pending) -> (&str, bool, DraftStage) {
    match &pending.intent {
        Intent::Create { what, replaces, stage, .. } => (what, *replaces, *stage),
        _ => unreachable!("no other intent is parsed from a draft's record"),
    }
}

/// Stores `next` as the record, if what is stored `is_expected`. Says whether it did.
fn swap(
    place: &Store,
    is_expected: impl Fn(Option<&Pending>) -> bool,
    next: &Pending,
) -> Result<bool> {
    let mut is_swapped = false;
    place.update(WORK_RECORD, |stored| {
        let stored = stored.map(|bytes| Pending::parse(WORK_RECORD, bytes)).transpose()?;
        is_swapped = is_expected(stored.as_ref());
        Ok(is_swapped.then(|| next.print()))
    })?;
    Ok(is_swapped)
}
