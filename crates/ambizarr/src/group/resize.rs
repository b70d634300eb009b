//! Moving a dimension's bounds in every array that has it.

use std::collections::BTreeMap;

use super::dimensions::{Contents, Kinds, disagreement};
use super::intents::{Planned, each_alone};
use super::{Group, principal_dimensions};
use crate::array::Array;
use crate::bounds::{Axis, Change, Move, Outcome, Scope};
use crate::metadata::Form;
use crate::metadata::document::OWN_RULES;
use crate::recovery::persists;
use crate::{Result, ensure, error};

/// What is asked of each dimension.
type Moves = BTreeMap<String, Move>;

impl Group {
    /// Applies a change to every array that has the dimension, and a conversion to all arrays.
    ///
    /// What it adds reads as [missing](Array::missing) in arrays that name a missing value or are packed,
    /// and in all if the dimension is of dates. It is refused if that cannot be.
    ///
    /// Arrays in a subgroup take part, unless it has a coordinate array of its own for the
    /// dimension, or is a pyramid. `ambizarr-tree` also knows the rules of volumes and datasets.
    pub fn apply(&self, change: &Change) -> Result<BTreeMap<String, Outcome>> {
        self.apply_knowing(change, None)
    }

    /// What [`apply`](Self::apply) would do to each array, or why it would refuse.
    pub fn preview(&self, change: &Change) -> Result<BTreeMap<String, Outcome>> {
        self.preview_knowing(change, None)
    }

    /// Like [`apply`](Self::apply), but leaves the subgroups of these `kinds` to the caller.
    pub fn apply_knowing(
        &self,
        change: &Change,
        kinds: Kinds,
    ) -> Result<BTreeMap<String, Outcome>> {
        self.apply_on_record(change, || self.plan_unwritten(change, kinds), &each_alone)
    }

    /// What [`apply_knowing`](Self::apply_knowing) would do.
    pub fn preview_knowing(
        &self,
        change: &Change,
        kinds: Kinds,
    ) -> Result<BTreeMap<String, Outcome>> {
        Ok(self
            .plan_unwritten(change, kinds)?
            .into_iter()
            .map(|own| (own.path, own.outcome))
            .collect())
    }

    /// Like [`plan`](Self::plan), for a change whose new elements nobody writes.
    fn plan_unwritten(&self, change: &Change, kinds: Kinds) -> Result<Vec<Planned>> {
        let mut planned = self.plan(change, kinds)?;
        let is_dates = |own: &&Planned| {
            own.array.dimension_names() == [own.path.rsplit('/').next().map(str::to_owned)]
                && own.array.holds_dates()
                && own.outcome.after != own.outcome.before
        };
        let dates = planned.iter().find(is_dates).map(|own| own.array.clone());
        for Planned { path, array, outcome, step } in &mut planned {
            if change.may_leave_blanks() && (dates.is_some() || array.is_encoded()) {
                // The bounds of dates take their units and calendar from those.
                let owner = dates.as_ref().filter(|own| {
                    own.dtype() == array.dtype()
                        && own.attributes().get("bounds").is_some_and(|name| name == path)
                });
                let missing = array.missing().or_else(|| owner?.missing());
                step.missing = array.missing_for(outcome, missing)?;
            }
        }
        Ok(planned)
    }

    pub(super) fn plan(&self, change: &Change, kinds: Kinds) -> Result<Vec<Planned>> {
        let converts = change.only_converts();
        ensure!(
            converts || !self.attributes().contains_key(OWN_RULES),
            InvalidInput,
            "{}: its arrays follow from one another; change it as a `Volume` or a `Tree`",
            self.store
        );
        let (contents, moves) = self.agreeing(change, kinds)?;
        let members = contents.chosen(|path, array| match converts {
            true => kinds.is_none() || !contents.is_apart(path),
            false => moves.keys().any(|name| contents.shares(path, array, name)),
        });
        ensure!(
            moves.is_empty() || !members.is_empty(),
            InvalidInput,
            "{}: only its subgroups have that dimension, each for itself; change one of those",
            self.store
        );
        let planned =
            members.into_iter().map(|(path, array)| plan_member(path, array, &moves, change));
        let planned: Vec<_> = planned.collect::<Result<_>>()?;
        moves
            .keys()
            .filter(|name| !contents.has_coordinates(name))
            .try_for_each(|name| self.check_not_inherited(name, &planned))?;
        Ok(planned)
    }

    /// Refuses to move a dimension away from the coordinate array of a group above.
    fn check_not_inherited(&self, name: &str, planned: &[Planned]) -> Result<()> {
        let Some((parent, labels)) = self.inherited(name) else { return Ok(()) };
        let strays = |own: &Planned| {
            let axis = own.array.axis(name);
            axis.is_ok_and(|axis| own.outcome.after.range(axis) != labels.bounds().range(0))
        };
        ensure!(
            !planned.iter().any(strays),
            InvalidInput,
            "{}: inherits `{name}` from {}, and cannot change it alone; change that group",
            self.store,
            parent.store
        );
        Ok(())
    }

    /// The nearest group above that has a coordinate array `name`, and that array.
    #[doc(hidden)]
    pub fn inherited(&self, name: &str) -> Option<(Self, Array)> {
        let parent = Self::open(&self.store.parent()?.0).ok()?;
        match parent.array(name) {
            Ok(labels) if labels.dimension_names() == [Some(name.to_owned())] => {
                Some((parent, labels))
            }
            _ => parent.inherited(name),
        }
    }

    /// A relative change needs arrays that agree. A concurrent change gets a moment to end.
    fn agreeing(&self, change: &Change, kinds: Kinds) -> Result<(Contents, Moves)> {
        let mut seen = None;
        persists(self.store(), || {
            let contents = Contents::of(self, kinds)?;
            let moves = self.moves(&contents, change)?;
            let differs = |name: &String| {
                disagreement(
                    self,
                    &contents.chosen(|path, array| contents.shares(path, array, name)),
                    name,
                )
            };
            let found = moves.keys().filter(|_| !change.is_absolute()).find_map(differs);
            Ok(seen.insert(found.map_or(Ok((contents, moves)), Err)).is_err())
        })?;
        seen.expect("looked at least once")
    }

    fn moves(&self, contents: &Contents, change: &Change) -> Result<Moves> {
        if let Scope::One(Axis::Name(name), step) = &change.scope {
            let known = contents.dimensions();
            ensure!(
                known.contains(name),
                InvalidInput,
                "{}: no array has the dimension `{name}`; they have [{}]",
                self.store,
                known.join(", ")
            );
            return Ok([(name.clone(), step.clone())].into());
        }
        let names = principal_dimensions(&contents.nodes);
        let steps = change.moves(&names).map_err(|error| error.at(&self.store))?;
        let moving = names
            .into_iter()
            .zip(steps)
            .filter(|(_, step)| !matches!(step, Move::Keep | Move::Shift(0)));
        let unnamed = || {
            error!(
                InvalidInput,
                "{}: its arrays have no dimension names; change each alone", self.store
            )
        };
        moving.map(|(name, step)| Ok((name.ok_or_else(unnamed)?, step))).collect()
    }
}

fn plan_member(path: &str, array: &Array, moves: &Moves, change: &Change) -> Result<Planned> {
    let step = |name: &Option<String>| name.as_ref().and_then(|name| moves.get(name)).cloned();
    let own: Vec<_> =
        array.dimension_names().iter().map(|name| step(name).unwrap_or(Move::Keep)).collect();
    let planned = match change.scope {
        Scope::Form => Planned::new(path, array, change)?,
        _ => Planned::new(
            path,
            array,
            &Change { scope: Scope::Every(own.clone()), ..change.clone() },
        )?,
    };
    // A lone array would round outwards, but here it must stay level with the others.
    for (axis, step) in own.iter().enumerate() {
        let exact = step.apply(planned.outcome.before.range(axis)).start;
        ensure!(
            !matches!(step, Move::Cover(_)) || exact == planned.outcome.after.lower()[axis].into(),
            InvalidInput,
            "{}: {} moves its lower bound by whole chunks only; the forms regular-bounded and \
             bounds allow any amount",
            array.store(),
            Form::OffsetKeys
        );
    }
    Ok(planned)
}
