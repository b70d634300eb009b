//! Requests to move bounds, and what they mean for one array.

use std::ops::Range;

use serde::{Deserialize, Serialize};

use super::{Axis, Outcome};
use crate::geometry::Region;
use crate::metadata::{Form, Layout, Metadata};
use crate::{Result, ensure, error};

/// A change to the bounds, coordinates or form of an array, or of the arrays in a group.
///
/// It is worked out from the bounds that are stored when it is applied, not from a handle's.
///
/// ```
/// use ambizarr::{Array, Change, DataType, Form, Store};
/// let mut array = Array::builder(&[6, 7], DataType::UInt16).create(&Store::memory())?;
/// array.apply(&Change::grow(0, 3, 0).form(Form::Bounds))?;
/// array.apply(&Change::trim(1, 0, 2))?;
/// assert_eq!(array.bounds().to_string(), "[-3:6, 0:5]");
/// # Ok::<(), ambizarr::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Change {
    pub(crate) scope: Scope,
    pub(crate) form: Option<Form>,
    pub(crate) allow_trim: bool,
    /// Finishes a trim whose author may be alive, finish it first, and write there again.
    pub(crate) is_repair: bool,
}

#[derive(Clone, Debug)]
pub(crate) enum Scope {
    /// One move for each axis.
    Every(Vec<Move>),
    One(Axis, Move),
    /// Only the form changes.
    Form,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Move {
    Keep,
    /// Adds these to the lower and upper bound.
    #[serde(skip)]
    By(i128, i128),
    To(Option<i64>, Option<i64>),
    Cover(Range<i64>),
    #[serde(skip)]
    Shift(i64),
    /// Translates so that chunk 0 starts here.
    Origin(i64),
}

impl Change {
    pub(super) fn new(scope: Scope) -> Self {
        Self { scope, form: None, allow_trim: false, is_repair: false }
    }

    /// Adds elements in front and at the end. No chunk is touched.
    pub fn grow(axis: impl Into<Axis>, before: u64, after: u64) -> Self {
        Self::new(Scope::One(axis.into(), Move::By(-i128::from(before), after.into())))
    }

    /// Adds elements at one end.
    pub fn extend(axis: impl Into<Axis>, count: u64, in_front: bool) -> Self {
        if in_front { Self::grow(axis, count, 0) } else { Self::grow(axis, 0, count) }
    }

    /// Removes elements in front and at the end, and deletes their data.
    pub fn trim(axis: impl Into<Axis>, before: u64, after: u64) -> Self {
        let cut = Move::By(before.into(), -i128::from(after));
        Self::new(Scope::One(axis.into(), cut)).allow_trim(true)
    }

    /// Sets the bounds of one axis; `None` leaves that side. Being absolute, it is safe to repeat.
    pub fn resize(axis: impl Into<Axis>, lower: Option<i64>, upper: Option<i64>) -> Self {
        Self::new(Scope::One(axis.into(), Move::To(lower, upper)))
    }

    /// [`resize`](Self::resize) with a lower and an upper bound for every axis.
    pub fn resize_all(bounds: impl IntoIterator<Item = (Option<i64>, Option<i64>)>) -> Self {
        Self::new(Scope::Every(
            bounds.into_iter().map(|(lower, upper)| Move::To(lower, upper)).collect(),
        ))
    }

    /// Grows just enough to hold `region`. A lone `offset-keys` array rounds out to whole chunks.
    pub fn cover(region: &Region) -> Self {
        Self::new(Scope::Every(region.ranges().map(Move::Cover).collect()))
    }

    /// Grows one axis just enough to hold `range`.
    pub(crate) fn cover_along(axis: impl Into<Axis>, range: Range<i64>) -> Self {
        Self::new(Scope::One(axis.into(), Move::Cover(range)))
    }

    /// Adds `by` to every coordinate. No chunk is touched.
    pub fn translate(by: &[i64]) -> Self {
        Self::new(Scope::Every(by.iter().copied().map(Move::Shift).collect()))
    }

    /// Rewrites the metadata in another form, keeping every key and coordinate.
    pub fn convert(form: Form) -> Self {
        Self::new(Scope::Form).form(form)
    }

    /// The form that a plain array takes if its lower bound moves.
    #[must_use]
    pub fn form(self, form: impl Into<Option<Form>>) -> Self {
        Self { form: form.into(), ..self }
    }

    /// Lets a resize delete data.
    #[must_use]
    pub fn allow_trim(self, allow_trim: bool) -> Self {
        Self { allow_trim, ..self }
    }

    /// Whether it changes only the form.
    pub fn only_converts(&self) -> bool {
        matches!(self.scope, Scope::Form)
    }

    pub(crate) fn for_repair(self) -> Self {
        Self { allow_trim: true, is_repair: true, ..self }
    }

    /// The move of each axis.
    pub(crate) fn moves(&self, names: &[Option<String>]) -> Result<Vec<Move>> {
        let mut moves = vec![Move::Keep; names.len()];
        match &self.scope {
            Scope::Every(every) if every.len() == moves.len() => moves.clone_from(every),
            Scope::Every(every) => {
                let (rank, given) = (moves.len(), every.len());
                return Err(error!(InvalidInput, "has {rank} axes, but {given} were given"));
            }
            Scope::One(axis, one) => moves[axis.resolve(names)?] = one.clone(),
            Scope::Form => {}
        }
        Ok(moves)
    }

    /// Whether doing it twice does no more than doing it once.
    pub(crate) fn is_absolute(&self) -> bool {
        !self.any(|step| matches!(step, Move::By(..) | Move::Shift(_)))
    }

    /// Its moves, made absolute by the outcome that they have on `stored`. Growth becomes a union,
    /// so that it never undoes another writer's.
    pub(super) fn absolute_moves(&self, stored: &Metadata, outcome: &Outcome) -> Result<Vec<Move>> {
        let origin = stored.layout.grid.origin();
        let pin = |(axis, step)| match step {
            Move::By(..=0, 0..) => Move::Cover(outcome.after.range(axis)),
            Move::By(..) => {
                let (lower, upper) = outcome.moved_sides(axis);
                Move::To(lower, upper)
            }
            Move::Shift(by) => Move::Origin(origin[axis] + by),
            absolute => absolute,
        };
        Ok(self.moves(&stored.dimension_names)?.into_iter().enumerate().map(pin).collect())
    }

    /// Whether it leaves every element in place and in bounds, and only describes them anew.
    pub(crate) fn relabels(&self) -> bool {
        matches!(self.scope, Scope::Form)
            || self.any(|step| matches!(step, Move::Shift(_) | Move::Origin(_)))
    }

    /// The region that it makes room for, if it is a [`cover`](Self::cover).
    pub(crate) fn covered(&self) -> Option<Region> {
        let Scope::Every(moves) = &self.scope else { return None };
        let range = |step: &Move| match step {
            Move::Cover(range) => Some(range.clone()),
            _ => None,
        };
        moves.iter().map(range).collect::<Option<Vec<_>>>().map(Region::of)
    }

    /// Whether it may add elements that no write is about to fill.
    pub(crate) fn may_leave_blanks(&self) -> bool {
        !self.is_repair && self.any(|step| matches!(step, Move::By(..) | Move::To(..)))
    }

    fn any(&self, test: impl Fn(&Move) -> bool) -> bool {
        match &self.scope {
            Scope::Every(moves) => moves.iter().any(test),
            Scope::One(_, one) => test(one),
            Scope::Form => false,
        }
    }

    /// The layout that it asks of `stored`.
    pub(crate) fn target(&self, stored: &Metadata) -> Result<Layout> {
        let (old, mut origin) = (&stored.layout, stored.layout.grid.origin());
        if let (Scope::Form, Some(form)) = (&self.scope, self.form) {
            return old.changed(old.bounds.clone(), &origin, form);
        }
        let rounds_out = old.next_form(true, self.form)? == Form::OffsetKeys;
        let mut ranges = Vec::new();
        for (axis, mut step) in self.moves(&stored.dimension_names)?.into_iter().enumerate() {
            let cuts = &old.grid.0[axis];
            match &mut step {
                Move::Cover(range) if rounds_out => {
                    range.start = cuts.span(cuts.cell(range.start)).start
                }
                Move::Shift(by) => {
                    let moved = i128::from(cuts.origin) + i128::from(*by);
                    origin[axis] = Region::checked(std::iter::once(moved..moved))?.lower()[0];
                }
                Move::Origin(at) => {
                    origin[axis] = Region::new(std::iter::once(*at..*at))?.lower()[0];
                    let by = i128::from(*at) - i128::from(cuts.origin);
                    step = Move::By(by, by);
                }
                _ => {}
            }
            let range = step.apply(old.bounds.range(axis));
            ensure!(
                range.start <= range.end,
                InvalidInput,
                "axis {} spans {:?}, so this would leave it running backwards, from {} to {}",
                stored.axis_name(axis),
                old.bounds.range(axis),
                range.start,
                range.end
            );
            ranges.push(range);
        }
        let bounds = Region::checked(ranges.into_iter())?;
        let form = old.next_form(bounds.lower() != old.bounds.lower(), self.form)?;
        old.changed(bounds, &origin, form)
    }
}

impl Move {
    pub fn apply(&self, range: Range<i64>) -> Range<i128> {
        let (start, end) = (i128::from(range.start), i128::from(range.end));
        match *self {
            Self::Keep | Self::Origin(_) => start..end,
            Self::By(lower, upper) => start + lower..end + upper,
            Self::To(lower, upper) => {
                lower.map_or(start, i128::from)..upper.map_or(end, i128::from)
            }
            Self::Cover(ref other) => start.min(other.start.into())..end.max(other.end.into()),
            Self::Shift(by) => start + i128::from(by)..end + i128::from(by),
        }
    }
}
