//! Moving an array's bounds.
//!
//! Growth is one swap of the metadata. A trim is three steps: record it, clear, and publish the
//! bounds. Data is thus gone before the bounds say so, and cannot come back with later growth.

use super::Array;

use crate::bounds::{Change, Outcome};
use crate::geometry::Region;
use crate::hierarchy;
use crate::metadata::{Document, Form, Layout, Metadata, PendingTrim};
use crate::recovery::{advise_finishing_trim, unfinished_trim};
use crate::store::Store;
use crate::{Error, ErrorKind, Remedy, Result, ensure, error};

/// What a change makes of the stored metadata.
struct ResizePlan {
    outcome: Outcome,
    /// The layout to store at once.
    layout: Layout,
    /// What must be cleared before the change is complete.
    cut: Option<PendingTrim>,
    is_repair: bool,
}

impl Array {
    /// Applies a change, and takes the resulting bounds.
    ///
    /// If the attributes name a [missing value](Self::missing) other than the fill value, it is stored
    /// in the new elements. A packed array that has none is refused, unless a write is to cover them.
    pub fn apply(&mut self, change: &Change) -> Result<Outcome> {
        let covered = change.covered();
        if !((covered.is_some() || change.may_leave_blanks()) && self.is_encoded()) {
            return self.move_bounds(change);
        }
        let outcome = self.preview(change)?;
        let is_written = |added: &Region| covered.as_ref().is_some_and(|own| own.contains(added));
        let missing = match self.missing() {
            None if outcome.after.minus(&outcome.before).iter().all(is_written) => None,
            missing => self.missing_for(&outcome, missing)?,
        };
        let Some(missing) = missing else { return self.move_bounds(change) };
        let prepared = self.prepare_growth(change, &missing)?;
        let outcome = self.move_bounds(change)?;
        // If another writer has grown it in between, it has added other elements.
        let unprepared =
            prepared.iter().fold(outcome.after.minus(&outcome.before), |left, done| {
                left.iter().flat_map(|own| own.minus(done)).collect()
            });
        self.fill(&unprepared, &missing).map(|()| outcome)
    }

    /// Like [`apply`](Self::apply), for a caller that writes all that it adds.
    pub(super) fn move_bounds(&mut self, change: &Change) -> Result<Outcome> {
        let outcome = self.apply_alone(change)?;
        hierarchy::update_ancestors(&self.store, &[""]).map(|()| outcome)
    }

    /// Like [`move_bounds`](Self::move_bounds), but leaves the consolidated metadata above it to the caller.
    pub(crate) fn apply_alone(&mut self, change: &Change) -> Result<Outcome> {
        let plan = self.begin(change)?;
        self.finish(&plan).map(|()| plan.outcome)
    }

    /// Says how to go on if `change` may or may not have taken effect. `store` is what it was
    /// applied to: this array, or a group that has it.
    pub(crate) fn advise_in_doubt(
        &self,
        error: Error,
        store: &Store,
        change: &Change,
        outcome: &Outcome,
    ) -> Error {
        let moved = (0..outcome.after.rank())
            .find(|&axis| outcome.before.range(axis) != outcome.after.range(axis));
        match moved.filter(|_| !change.is_absolute()) {
            Some(_) if change.relabels() => error.advise(format_args!(
                "the bounds of {} are {} if it took effect",
                self.store, outcome.after
            )),
            Some(axis) => {
                let resize = outcome.as_resize(store, axis, &self.metadata.axis_name(axis));
                error.suggest("finish the change with {}", [resize])
            }
            None => error.advise("repeat the change to finish it"),
        }
    }

    /// What [`apply`](Self::apply) would do to the handle's bounds, or why it would refuse.
    pub fn preview(&self, change: &Change) -> Result<Outcome> {
        self.metadata.document.check_writable(&self.store.writable())?;
        self.plan(change, &self.metadata).map(|plan| plan.outcome).map_err(|e| e.at(&self.store))
    }

    /// Grows to hold `region`, unless the handle's bounds do already. See [`Change::cover`].
    pub fn grow_to(&mut self, region: &Region, form: Option<Form>) -> Result<()> {
        self.check_rank(region)?;
        if !self.bounds().contains(region) {
            self.apply(&Change::cover(region).form(form))?;
        }
        Ok(())
    }

    /// The first step of a change, which is the only one unless it trims.
    fn begin(&mut self, change: &Change) -> Result<ResizePlan> {
        let mut planned = None;
        let this = self.clone();
        let swapped = self.swap(|stored| {
            let plan = planned.insert(this.plan(change, stored)?);
            Ok(stored.patched(&plan.layout, plan.cut.as_ref().or(stored.pending_trim.as_ref())))
        });
        match (swapped, planned) {
            (Err(error), Some(plan)) if error.kind() == ErrorKind::Io => {
                Err(this.advise_in_doubt(error, &this.store, change, &plan.outcome))
            }
            (swapped, planned) => {
                swapped.map(|()| planned.expect("a swap that succeeds has planned"))
            }
        }
    }

    fn finish(&mut self, plan: &ResizePlan) -> Result<()> {
        let Some(cut) = &plan.cut else { return Ok(()) };
        let (begun, origin) = (self.clone(), self.origin());
        let unfinished = |error| advise_finishing_trim(error, &begun.store, &begun.metadata);
        let on_record = || Ok(Self::open(&self.store)?.metadata.pending_trim.clone());
        let cleared = if plan.is_repair {
            self.objects().clear_while(cut, on_record)
        } else {
            self.objects().clear(cut)
        };
        cleared.map_err(unfinished)?;
        let published = self.swap(|stored| {
            let (old, Some(record)) = (&stored.layout, &stored.pending_trim) else {
                return Ok(stored.document.clone());
            };
            // Only what we cleared, and is still on record.
            let bounds = if old.grid.origin() == origin {
                cut.clip(&old.bounds).hull(&record.clip(&old.bounds))
            } else {
                old.bounds.clone()
            };
            let named =
                (old.form == Form::Plain).then_some(record.form).filter(|form| *form != old.form);
            let form = old.next_form(bounds.lower() != old.bounds.lower(), named)?;
            // Another writer may have recorded a deeper cut meanwhile, which is its to publish.
            let remaining = PendingTrim::between(&bounds, &record.clip(&bounds), record.form);
            Ok(stored.patched(&old.changed(bounds, &old.grid.origin(), form)?, remaining.as_ref()))
        });
        published.map_err(unfinished)
    }

    fn swap(&mut self, mut change: impl FnMut(&Metadata) -> Result<Document>) -> Result<()> {
        self.check_writable()?;
        let document = Document::swap(&self.store, |stored| change(&Metadata::parse(stored)?))?;
        Self::from_document(&self.store, document).map(|changed| self.update_to(changed))
    }

    fn plan(&self, change: &Change, stored: &Metadata) -> Result<ResizePlan> {
        let (old, origin) = (&stored.layout, stored.layout.grid.origin());
        ensure!(
            origin == self.origin() || change.relabels(),
            Conflict,
            "was translated since this handle last saw it; refresh the handle"
        );
        let mut target = change.target(stored)?;
        if let Some(record) = &stored.pending_trim {
            if change.relabels() || contradicts(record, &old.bounds, &target.bounds) {
                return Err(self.unfinished_trim(stored));
            }
            if change.allow_trim {
                let form = if target.form == Form::Plain { record.form } else { target.form };
                target = old.changed(record.clip(&target.bounds), &origin, form)?;
            }
        }
        let outcome = Outcome::new(old, &target);
        let hull = old.bounds.hull(&target.bounds);
        let cut = PendingTrim::between(&hull, &target.bounds, target.form);
        let holds_nothing = old.bounds.is_empty() && stored.pending_trim.is_none();
        let Some(cut) = cut.filter(|_| !change.relabels() && !holds_nothing) else {
            return Ok(ResizePlan {
                outcome,
                layout: target,
                cut: None,
                is_repair: change.is_repair,
            });
        };
        ensure!(
            change.allow_trim,
            error!(
                InvalidInput,
                "going from {} to {} would delete data", old.bounds, target.bounds
            )
            .suggest("pass {} if that is meant", [Remedy::switch("allow_trim")])
        );
        crate::objects::Objects { metadata: stored, ..self.objects() }.check_clearable(&cut)?;
        let form = if hull.lower() == old.bounds.lower() { old.form } else { target.form };
        Ok(ResizePlan {
            outcome,
            layout: old.changed(hull, &origin, form)?,
            cut: Some(cut),
            is_repair: change.is_repair,
        })
    }

    pub(crate) fn unfinished_trim(&self, stored: &Metadata) -> Error {
        unfinished_trim(&self.store, stored)
    }
}

/// Whether `target` moves a side that is being cut, to somewhere short of the cut.
fn contradicts(record: &PendingTrim, old: &Region, target: &Region) -> bool {
    let clipped = record.clip(target);
    let short = |old: &[i64], new: &[i64], clipped: &[i64]| {
        (0..old.len()).any(|axis| new[axis] != old[axis] && new[axis] != clipped[axis])
    };
    short(old.lower(), target.lower(), clipped.lower())
        || short(old.upper(), target.upper(), clipped.upper())
}
