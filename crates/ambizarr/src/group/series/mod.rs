//! Writing along one dimension of a group, so that growth appears only on success.
//!
//! 1. Plan where the data goes, and have the caller write it into scratch (`array/staged.rs`).
//! 2. Plan again, since another writer may have written meanwhile. If the data's place has moved, start over.
//! 3. Record the change, which decides the order among writers, and carry it out.

mod labels;
mod plan;
mod record;
mod spacing;
mod stage;

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;

use labels::Labels;
use plan::{SeriesPlan, increases, out_of_order};
pub(super) use record::Record;
pub use stage::Stage;

use super::Group;
use super::dimensions::{Contents, disagreement};
use super::intents::each_alone;
use crate::array::Array;
use crate::bounds::{Change, Outcome};
use crate::dtype::Element;
use crate::metadata::Form;
use crate::recovery::{Intent, Pending};
use crate::store::Backoff;
use crate::support::parallel;
use crate::{ErrorKind, Remedy, Result, ensure, error};

/// One dimension of a group, along which data is placed by the values of its coordinate array.
///
/// ```
/// use ambizarr::{Array, DataType, Group, JsonObject, Store};
/// let store = Store::memory();
/// let group = Group::create(&store, JsonObject::new(), false)?;
/// for (name, data_type) in [("year", DataType::Int32), ("rain", DataType::Float32)] {
///     Array::builder(&[0], data_type).dimension_names(["year"]).create(&store.child(name)?)?;
/// }
/// let years = group.series("year");
/// years.write(&[2000, 2001], |stage| stage.write("rain", &[7f32, 8.0]))?;
/// years.write(&[1998], |stage| stage.write("rain", &[5f32]))?;
///
/// let (year, rain) = (group.array("year")?, group.array("rain")?);
/// assert_eq!(year.read::<i32>(year.bounds())?, [1998, 1999, 2000, 2001]);
/// assert!(rain.read::<f32>(rain.bounds())?[1].is_nan());
/// # Ok::<(), ambizarr::Error>(())
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct Series {
    group: Group,
    dimension: String,
    form: Option<Form>,
    step: Option<String>,
    allow_gap: bool,
    stored_step: Option<f64>,
    ruler: Vec<u8>,
    within: BTreeMap<String, Vec<Range<i64>>>,
}

type Planner<'a> = dyn Fn(&Array) -> Result<SeriesPlan> + 'a;

impl Group {
    /// The dimension of this name, to write along.
    pub fn series(&self, dimension: &str) -> Series {
        Series {
            group: self.clone(),
            dimension: dimension.to_owned(),
            form: None,
            step: None,
            allow_gap: false,
            stored_step: None,
            ruler: Vec::new(),
            within: BTreeMap::new(),
        }
    }
}

impl Series {
    /// The form that plain arrays take if their lower bound moves.
    pub fn form(self, form: impl Into<Option<Form>>) -> Self {
        Self { form: form.into(), ..self }
    }

    /// The distance between labels, or `"irregular"` to leave no gaps. A write remembers it. Without
    /// one, the labels must show it. A negative step starts an axis that descends.
    pub fn step(self, step: impl ToString) -> Self {
        Self { step: Some(step.to_string()), ..self }
    }

    /// Allows a gap that is out of all proportion to the series, as a mistyped label would leave.
    pub fn allow_gap(self, allow_gap: bool) -> Self {
        Self { allow_gap, ..self }
    }

    /// Says that the data covers only these coordinates of another dimension, in rising order.
    pub fn within(mut self, dimension: &str, ranges: Vec<Range<i64>>) -> Self {
        self.within.insert(dimension.to_owned(), ranges);
        self
    }

    /// Puts data where its `labels` say: before, after or over what is stored. `fill` writes it.
    ///
    /// An evenly spaced axis gets room for any gap. What is added and not written reads as missing.
    /// Until `fill` has succeeded nothing changes. If another writer takes the data's place meanwhile,
    /// `fill` is called again.
    pub fn write<T: Element>(
        &self,
        labels: &[T],
        mut fill: impl FnMut(&Stage) -> Result<()>,
    ) -> Result<()> {
        self.labels()?.check_type::<T>()?;
        self.write_bytes(
            bytemuck::cast_slice(labels),
            &|at| format!("the data's value number {at}"),
            |stage| fill(stage),
        )
    }

    /// Deletes all but the elements whose labels lie from `first` to `last`, both included.
    pub fn keep<T: Element>(&self, first: Option<T>, last: Option<T>) -> Result<()> {
        self.labels()?.check_type::<T>()?;
        self.keep_bytes([first.as_ref(), last.as_ref()].map(|end| end.map(bytemuck::bytes_of)))
            .map(drop)
    }

    fn labels(&self) -> Result<Array> {
        let (name, store) = (&self.dimension, self.group.store());
        let lacking = || {
            error!(
                InvalidInput,
                "{store}: has no coordinate array `{name}`; if it inherits one, write to the group that has it"
            )
        };
        match self.group.array(name) {
            Err(error) if error.kind() == ErrorKind::NotFound => Err(lacking()),
            array => Some(array?)
                .filter(|own| own.dimension_names() == [Some(name.clone())])
                .ok_or_else(lacking),
        }
    }

    /// Whether no array holds data at a coordinate, leaving aside the `labels` and their bounds.
    fn is_blank(&self, labels: &Array, at: i64) -> Result<bool> {
        let bounds = labels.attributes().get("bounds").cloned().unwrap_or_default();
        let mut paths = self.paths()?;
        paths.retain(|path| *path != self.dimension && bounds != *path);
        for path in &paths {
            let array = self.group.array(path)?;
            let layer = array.bounds().with(array.axis(self.dimension.as_str())?, at..at + 1);
            if !array.reads_as_missing(&layer)? {
                return Ok(false);
            }
        }
        Ok(!paths.is_empty())
    }

    /// The array that stands for all, once no change is on record.
    fn leader(&self, is_repeatable: bool) -> Result<Array> {
        let name = self.dimension.as_str();
        let manner =
            if is_repeatable { Change::resize(name, None, None) } else { Change::grow(name, 0, 0) };
        let mut backoff = Backoff::default();
        loop {
            self.group.give_way(&manner, &each_alone)?;
            let contents = Contents::of(&self.group, None)?;
            let members = contents.chosen(|path, array| contents.shares(path, array, name));
            let leader = members.iter().find(|own| own.0 == name).or(members.first());
            let known = || contents.dimensions().join(", ");
            let leader = leader.ok_or_else(|| {
                error!(
                    InvalidInput,
                    "{}: has no dimension `{name}`; it has [{}]",
                    self.group.store(),
                    known()
                )
            })?;
            // The arrays may have been seen in the middle of another writer's change.
            match disagreement(&self.group, &members, name) {
                Some(error)
                    if self.group.pending()?.is_empty()
                        && members.iter().all(|own| is_current(own.1)) =>
                {
                    return Err(error);
                }
                Some(error) => backoff.wait(error)?,
                None => return Ok(leader.1.clone()),
            }
        }
    }

    fn run(
        &self,
        is_repeatable: bool,
        planner: &Planner,
        mut fill: impl FnMut(&Arc<Stage>) -> Result<()>,
    ) -> Result<SeriesPlan> {
        self.group.document.check_writable(self.group.store())?;
        let mut backoff = Backoff::default();
        loop {
            let plan = planner(&self.leader(is_repeatable)?)?;
            let stage = Arc::new(Stage::begin(self, plan)?);
            fill(&stage)?;
            stage.complete()?;
            parallel::checkpoint()?;
            if parallel::uninterrupted(|| self.commit(&stage, is_repeatable, planner))? {
                return Ok(stage.plan.clone());
            }
            backoff.wait(error!(
                Conflict,
                "{}: other writers keep changing it",
                self.group.store()
            ))?;
        }
    }

    fn growth(&self, plan: &SeriesPlan) -> Change {
        Change::cover_along(self.dimension.as_str(), plan.after.clone()).form(self.form)
    }

    /// False if the stage no longer fits the group.
    fn commit(&self, stage: &Stage, is_repeatable: bool, planner: &Planner) -> Result<bool> {
        let (group, mut backoff) = (&self.group, Backoff::default());
        loop {
            let leader = self.leader(is_repeatable)?;
            let plan = planner(&leader)?;
            let Some(steps) = stage.steps(&plan, group.plan(&self.growth(&plan), None)?) else {
                return Ok(false);
            };
            let pending = Pending::new(Intent::Change { steps });
            let Some(lease) = group.claim(&pending, Some(&leader))? else {
                backoff.wait(error!(
                    Conflict,
                    "{}: other writers keep changing it",
                    group.store()
                ))?;
                continue;
            };
            if !stage.is_intact()? && group.withdraw(&pending)? {
                lease.release();
                return Err(error!(
                    Conflict,
                    "{}: a repair took this write for abandoned; repeat it",
                    group.store()
                ));
            }
            let finish = [Remedy::repair(group.store())];
            let done = group.carry_out(&pending, false, &each_alone).map(|()| lease.release());
            return done.map(|()| true).map_err(|error| {
                error.suggest("the write is on record, and {} finishes it", finish)
            });
        }
    }
}

/// For callers whose labels are bytes, of a type that is known only when the program runs.
impl Series {
    /// The step that an earlier write was given.
    pub fn remembered_step(&self) -> Result<Option<String>> {
        Ok(Record::of(&self.labels()?)?.step)
    }

    /// The step in the units of the stored labels, where it is spelled in others, as `"6h"` is.
    pub fn stored_step(self, stored_step: Option<f64>) -> Self {
        Self { stored_step, ..self }
    }

    /// Lists the labels of an axis that is even in months, from the data's to the stored ones.
    pub fn ruler(self, ruler: Vec<u8>) -> Self {
        Self { ruler, ..self }
    }

    /// The paths of the arrays that have the dimension.
    pub fn paths(&self) -> Result<Vec<String>> {
        let contents = Contents::of(&self.group, None)?;
        let members = contents.chosen(|path, array| contents.shares(path, array, &self.dimension));
        Ok(members.into_iter().map(|own| own.0.clone()).collect())
    }

    /// Like [`write`](Self::write). `name` spells the label at a position in the data.
    pub fn write_bytes(
        &self,
        labels: &[u8],
        name: &dyn Fn(usize) -> String,
        fill: impl FnMut(&Arc<Stage>) -> Result<()>,
    ) -> Result<()> {
        self.labels()?;
        self.run(true, &|array| SeriesPlan::by_labels(self, array, labels, name), fill).map(drop)
    }

    /// How many elements [`write`](Self::write) would leave between such data and what is stored.
    pub fn gap(&self, labels: &[u8]) -> Result<u64> {
        let plan = SeriesPlan::by_labels(self, &self.labels()?, labels, &|_| String::new())?;
        Ok(plan.gaps.iter().map(|(gap, _)| gap.end.abs_diff(gap.start)).sum())
    }

    /// Adds so many elements at one end, whatever their labels. Gives their coordinates.
    pub fn extend(
        &self,
        count: u64,
        in_front: bool,
        fill: impl FnMut(&Arc<Stage>) -> Result<()>,
    ) -> Result<Range<i64>> {
        let planner = |array: &Array| {
            Ok(SeriesPlan::at_end(
                array.bounds().range(array.axis(self.dimension.as_str())?),
                count,
                in_front,
            ))
        };
        // Labels tell whether a killed attempt has taken effect. Without them, repeating it is unsafe.
        self.run(self.labels().is_ok(), &planner, fill).map(|mut plan| plan.runs.remove(0))
    }

    /// Like [`keep`](Self::keep). Gives what that did to each array.
    pub fn keep_bytes(&self, ends: [Option<&[u8]>; 2]) -> Result<BTreeMap<String, Outcome>> {
        self.labels()?;
        let array = self.leader(true)?;
        let (range, mut labels) = (array.bounds().range(0), Labels { array: &array, sign: 1 });
        let mut stored = labels.read(range.clone())?;
        labels.sign = if stored.first() > stored.last() { -1 } else { 1 };
        stored.iter_mut().for_each(|label| *label *= labels.sign);
        ensure!(increases(&stored), out_of_order(&array));
        let [first, last] = ends.map(|end| end.map(|end| labels.parse(end)).transpose());
        let start = first?.map_or(0, |first| stored.partition_point(|own| *own < first[0]));
        let end = last?.map_or(stored.len(), |last| stored.partition_point(|own| *own <= last[0]));
        ensure!(
            start < end,
            InvalidInput,
            "{}: has no value in that range, so everything would be deleted",
            array.store()
        );
        let [lower, upper] = [(start, 0), (end, stored.len())]
            .map(|(at, old)| (at != old).then_some(range.start + at as i64));
        self.group.apply(
            &Change::resize(self.dimension.as_str(), lower, upper).allow_trim(true).form(self.form),
        )
    }
}

fn is_current(array: &Array) -> bool {
    Array::open(array.store()).is_ok_and(|now| now.bounds() == array.bounds())
}
