//! Changing several arrays of a group under a record of intent.
//!
//! 1. Work out each array's new bounds, which checks the change against all of them.
//! 2. Take a lease, and record those in the group, unless another change is on record. This write decides the order.
//! 3. Move each array.
//! 4. Remove the record, in the write that also updates consolidated metadata.
//!
//! A relative change waits for one that is on record, and is refused if that is dead, since its caller
//! may be repeating it. An absolute change carries out what is on record, and then goes on.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use super::Group;
use super::series::Record;
use crate::array::Array;
use crate::bounds::{Change, Outcome, StagedWrite, Step};
use crate::hierarchy::{self, Finding, Problem};
use crate::metadata::Document;
use crate::recovery::{Intent, Lease, Pending, RecordWatch, note_rewriting, persists, sweep};
use crate::store::Backoff;
use crate::{Error, ErrorKind, Remedy, Result, error};

/// How long a relative change waits before it asks whether the change in its way is alive.
const TIMEOUT: Duration = Duration::from_secs(3);

/// One array's part in a change, before it is recorded.
pub struct Planned {
    pub(super) path: String,
    pub(super) array: Array,
    /// What it will do.
    pub outcome: Outcome,
    pub(super) step: Step,
}

impl Planned {
    /// What `change` would do to the array at `path`, or why that would refuse it.
    pub fn new(path: &str, array: &Array, change: &Change) -> Result<Self> {
        let outcome = array.preview(change)?;
        let step = Step::new(change, &array.metadata, &outcome)?;
        Ok(Self { path: path.to_owned(), array: array.clone(), outcome, step })
    }
}

/// Takes the steps of a change, by the rules of the group's kind. It is given each array's path and
/// change, and a function that applies one.
type Rules<'a> = dyn Fn(&[(&str, Change)], &dyn Fn(&str, &Change) -> Result<()>) -> Result<()> + 'a;

impl Group {
    /// The work that is on record now.
    pub fn pending(&self) -> Result<Vec<Pending>> {
        Pending::listed_in(&Document::load(&self.store)?).map_err(|error| error.at(&self.store))
    }

    /// Says what is unfinished, and how to finish it.
    fn unfinished(&self, pending: &Pending) -> Error {
        pending.mark(&self.store).error()
    }

    /// Records what `plan` makes of `change`, and carries it out. The first array that is planned
    /// stands for all. Gives each one's outcome.
    pub fn apply_on_record(
        &self,
        change: &Change,
        plan: impl Fn() -> Result<Vec<Planned>>,
        rules: &Rules,
    ) -> Result<BTreeMap<String, Outcome>> {
        self.document.check_writable(&self.store)?;
        let mut backoff = Backoff::default();
        loop {
            self.give_way(change, rules)?;
            let planned = match plan() {
                // The arrays were seen in the middle of another writer's change.
                Err(error)
                    if error.kind() == ErrorKind::Conflict && self.pending_change()?.is_some() =>
                {
                    backoff.wait(error)?;
                    continue;
                }
                planned => planned?,
            };
            let Some(first) = planned.first() else { return Ok(BTreeMap::new()) };
            let steps = planned.iter().map(|own| (own.path.clone(), own.step.clone())).collect();
            let pending = Pending::new(Intent::Change { steps });
            let run = || {
                let basis = (!change.is_absolute()).then_some(&first.array);
                let Some(lease) = self.claim(&pending, basis)? else { return Ok(false) };
                self.carry_out(&pending, false, rules)?;
                lease.release();
                Ok(true)
            };
            let in_doubt = |error: Error| match change.relabels() && !change.is_absolute() {
                true => {
                    error.suggest("{} finishes it, if it was begun", [Remedy::repair(&self.store)])
                }
                false => first.array.advise_in_doubt(error, &self.store, change, &first.outcome),
            };
            if run().map_err(in_doubt)? {
                return Ok(planned.into_iter().map(|own| (own.path, own.outcome)).collect());
            }
            backoff.wait(error!(Conflict, "{}: other writers keep changing it", self.store))?;
        }
    }

    /// Reports a change that is on record, and with `repair` carries it out.
    pub fn verify_change(&self, repair: bool, rules: &Rules) -> Result<Option<Finding>> {
        let Some(pending) = self.pending_change()? else { return Ok(None) };
        if repair {
            self.help(&pending, rules)?;
        } else if !persists(self.store(), || self.is_on_record(&pending))? {
            return Ok(None);
        }
        let finding = match !repair && pending.is_alive(&self.store)? {
            true => Finding::new(
                Problem::UnderWay,
                pending.mark(&self.store).error_while_alive(),
                false,
            ),
            false => Finding::new(Problem::Unfinished, self.unfinished(&pending), repair),
        };
        Ok(Some(finding.about(&self.store)))
    }

    fn pending_change(&self) -> Result<Option<Pending>> {
        Ok(self.pending()?.into_iter().find(is_change))
    }

    fn is_on_record(&self, pending: &Pending) -> Result<bool> {
        Ok(self.pending()?.iter().any(|listed| listed.id == pending.id))
    }

    pub(super) fn give_way(&self, change: &Change, rules: &Rules) -> Result<()> {
        while let Some(other) = self.pending_change()? {
            if change.is_absolute() {
                self.help(&other, rules)?;
            }
            let (since, mut backoff) = (Instant::now(), Backoff::default());
            while self.is_on_record(&other)? {
                if since.elapsed() > TIMEOUT
                    && !other.is_alive(&self.store)?
                    && self.is_on_record(&other)?
                {
                    return Err(self.unfinished(&other));
                }
                backoff.wait(self.unfinished(&other))?;
            }
        }
        Ok(())
    }

    /// Records a change, and gives its lease. `None` if another writer's change is on record, or has
    /// moved `basis` since that was opened.
    pub(super) fn claim(&self, pending: &Pending, basis: Option<&Array>) -> Result<Option<Lease>> {
        let lease = pending.lease(&self.store)?;
        let is_recorded = Pending::edit(&self.store, |listed| {
            let is_free = !listed.iter().any(is_change);
            listed.extend(is_free.then(|| pending.clone()));
            is_free
        })?;
        let has_moved =
            |basis: &Array| Ok::<_, Error>(Array::open(basis.store())?.bounds() != basis.bounds());
        // If nobody has helped, it was another change that moved it.
        if is_recorded && !(basis.map_or(Ok(false), has_moved)? && self.withdraw(pending)?) {
            return Ok(Some(lease));
        }
        lease.release();
        Ok(None)
    }

    /// Takes our record back, unless a helper has marked it, which a helper does first.
    pub(super) fn withdraw(&self, pending: &Pending) -> Result<bool> {
        Pending::edit(&self.store, |listed| {
            let is_ours = listed.contains(pending);
            listed.retain(|listed| listed != pending);
            is_ours
        })
    }

    /// Carries out another writer's change. That writer may be alive.
    fn help(&self, pending: &Pending, rules: &Rules) -> Result<()> {
        let is_on_record = Pending::edit(&self.store, |listed| {
            let own = listed.iter_mut().find(|listed| listed.id == pending.id);
            own.map(|own| own.is_helped = true).is_some()
        })?;
        if is_on_record {
            if !self.store.is_remote() && !pending.is_alive(&self.store)? {
                sweep(&self.store)?;
            }
            self.carry_out(pending, true, rules)?;
            pending.lease_name(&self.store).forget();
        }
        Ok(())
    }

    pub(super) fn carry_out(
        &self,
        pending: &Pending,
        is_helping: bool,
        rules: &Rules,
    ) -> Result<()> {
        let Some(steps) = pending.steps() else { return Ok(()) };
        let watch = RefCell::new(RecordWatch::new(&self.store, pending));
        let changes = steps.iter().map(|(path, step)| Ok((path.as_str(), step.change()?)));
        let apply = |path: &str, change: &Change| {
            let mut array = match self.array(path) {
                Err(error) if error.kind() == ErrorKind::NotFound => return Ok(()),
                array => array?,
            };
            // Once another has finished a trim, the arrays may grow and be written there again.
            if change.allow_trim && !watch.borrow_mut().is_on_record()? {
                return Ok(());
            }
            if let Some(missing) = steps.get(path).and_then(|step| step.missing.as_ref())
                && watch.borrow_mut().is_on_record()?
            {
                array.prepare_growth(change, missing)?;
            }
            array.apply_alone(&Change { is_repair: is_helping, ..change.clone() }).map(drop)
        };
        let each_staged = |work: &dyn Fn(Array, &Step, &StagedWrite) -> Result<()>| {
            pending.staged_writes().try_for_each(|(path, step, staged)| match self.array(path) {
                Err(error) if error.kind() == ErrorKind::NotFound => Ok(()),
                array => work(array?, step, staged),
            })
        };
        each_staged(&|array, step, staged| {
            if staged.rewrites() {
                note_rewriting(array.store(), &pending.id)?;
            }
            array.store_staged(staged, &step.change()?)?;
            let is_due = || pending.is_on_record(&self.store);
            step.labels.iter().try_for_each(|update| Record::update(&array, update, is_due))
        })?;
        rules(&changes.collect::<Result<Vec<_>>>()?, &apply)?;
        each_staged(&|array, _, staged| array.remove_scratch(&staged.id))?;
        let paths: Vec<_> = steps.keys().cloned().collect();
        hierarchy::update_between(&self.store, &paths)?;
        hierarchy::update_ancestors(&self.store, &paths)?;
        let conclude = |stored| {
            let described = hierarchy::reconsolidate(&self.store, stored, &paths)?;
            Pending::relisted(described, |listed| listed.retain(|listed| listed.id != pending.id))
        };
        Document::swap(&self.store, conclude).map(drop)
    }
}

fn is_change(pending: &Pending) -> bool {
    pending.steps().is_some()
}

/// The rules of a plain group: each array takes its step, and nothing follows from it.
pub(super) fn each_alone(
    changes: &[(&str, Change)],
    apply: &dyn Fn(&str, &Change) -> Result<()>,
) -> Result<()> {
    changes.iter().try_for_each(|(path, change)| apply(path, change))
}
