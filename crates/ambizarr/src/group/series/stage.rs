//! The scratch of one write, for every array that has the dimension.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::ops::Range;
use std::sync::Mutex;

use super::Series;
use super::plan::SeriesPlan;
use super::record::without;
use crate::array::{Array, Scratch};
use crate::bounds::{LabelUpdate, StagedWrite, Step};
use crate::dtype::Element;
use crate::geometry::{Region, Selection};
use crate::group::Planned;
use crate::recovery::{Lease, LeaseName};
use crate::store::random;
use crate::support::parallel::lock;
use crate::{Result, ensure, error};

/// Where the data of one [`Series::write`](crate::Series::write) waits until all of it is there.
pub struct Stage {
    pub(super) plan: SeriesPlan,
    id: String,
    series: Series,
    /// By path, with the dimension's axis.
    arrays: BTreeMap<String, (Scratch, usize)>,
    /// The arrays that hold the data, and those whose growth has been written whole.
    written: Mutex<[BTreeSet<String>; 2]>,
    /// Keeps a repair from the scratch in an object store, where that has no lock.
    lease: Option<Lease>,
}

impl Drop for Stage {
    fn drop(&mut self) {
        self.arrays.clear();
        self.lease.take().into_iter().for_each(Lease::release);
    }
}

impl Stage {
    pub(super) fn begin(series: &Series, plan: SeriesPlan) -> Result<Self> {
        let (group, dimension) = (&series.group, series.dimension.as_str());
        let (id, mut arrays) = (format!("{:016x}", random()), BTreeMap::new());
        let name = group.store().is_remote().then(|| LeaseName::new(group.store(), &id));
        let lease = name.map(Lease::take).transpose()?;
        for Planned { path, array, step, .. } in group.plan(&series.growth(&plan), None)? {
            ensure!(
                array.metadata.pending_trim.is_none(),
                array.unfinished_trim(&array.metadata).at(array.store())
            );
            array.sweep_scratch()?;
            let scratch = array.stage(&id, path.split('/').count(), &step.change()?)?;
            arrays.insert(path, (scratch, array.axis(dimension)?));
        }
        let stage =
            Self { plan, id, series: series.clone(), arrays, written: Mutex::default(), lease };
        if !stage.plan.labels.is_empty() {
            let labels = stage.whole_array(dimension)?;
            for (gap, made_up) in &stage.plan.gaps {
                labels.write_bytes(Region::of([gap.clone()]), made_up)?;
            }
            stage.array(dimension)?.write_bytes(stage.selection(dimension)?, &stage.plan.labels)?;
        }
        Ok(stage)
    }

    /// Gives the data of the array at `path`, in C order, with a layer for each label.
    pub fn write<T: Element>(&self, path: &str, data: &[T]) -> Result<()> {
        self.array(path)?.write(self.selection(path)?, data)
    }

    fn selection(&self, path: &str) -> Result<Selection> {
        let (scratch, axis) = self.find(path)?;
        let mut axes = self.within(&scratch.array);
        axes.push((*axis, self.plan.runs.clone()));
        axes.into_iter().try_fold(Selection::from(scratch.array.bounds()), |all, (axis, ranges)| {
            all.list(axis, &Vec::from_iter(ranges.into_iter().flatten()))
        })
    }

    /// The other axes of which the data covers only some ranges.
    fn within(&self, array: &Array) -> Vec<(usize, Vec<Range<i64>>)> {
        let names = array.dimension_names().iter().enumerate();
        let ranges = |name: &Option<String>| self.series.within.get(name.as_ref()?).cloned();
        names.filter_map(|(axis, name)| Some((axis, ranges(name)?))).collect()
    }

    fn find(&self, path: &str) -> Result<&(Scratch, usize)> {
        self.arrays.get(path).ok_or_else(|| {
            error!(NotFound, "the group has no array `{path}` along `{}`", self.series.dimension)
        })
    }

    /// Makes what is added, and was not written, read as missing.
    pub(super) fn complete(&self) -> Result<()> {
        let [data, whole] = &*lock(&self.written);
        for (path, (scratch, axis)) in self.arrays.iter().filter(|own| !whole.contains(own.0)) {
            let (array, mut blank) = (&scratch.array, Vec::new());
            let layers = |range: Range<i64>| array.bounds().with(*axis, range);
            if data.contains(path) {
                blank.extend(self.plan.gaps.iter().map(|gap| layers(gap.0.clone())));
                let new = without(self.plan.runs.clone(), [&self.plan.before]);
                for (other, ranges) in self.within(array) {
                    for rest in without(vec![array.bounds().range(other)], &ranges) {
                        blank.extend(
                            new.iter().map(|own| layers(own.clone()).with(other, rest.clone())),
                        );
                    }
                }
            } else {
                blank.extend(self.plan.growth().into_iter().map(layers));
            }
            if blank.is_empty() {
                continue;
            }
            let missing = array.missing().ok_or_else(|| {
                array.lacks_missing(&format!("`{path}`"), "give data for all of them")
            })?;
            array.fill(&blank, &missing)?;
        }
        Ok(())
    }

    /// The steps that store it as `now` is planned, unless the group has changed too much for that.
    pub(super) fn steps(
        &self,
        now: &SeriesPlan,
        planned: Vec<Planned>,
    ) -> Option<BTreeMap<String, Step>> {
        let data = &lock(&self.written)[0];
        let step = |Planned { path, array, mut step, .. }: Planned| {
            let (scratch, axis) = self.arrays.get(&path)?;
            let geometry = |own: &Array| {
                (own.origin(), own.bounds().with(*axis, 0..0), own.chunks(), own.shards())
            };
            let (mut ranges, mut parts) = (now.growth(), Vec::new());
            let (runs, within) = (data.contains(&path).then_some(&now.runs), self.within(&array));
            match runs {
                Some(runs) if !within.is_empty() => {
                    parts = [vec![(*axis, runs.clone())], within].concat();
                }
                _ => ranges.extend(runs.into_iter().flatten().cloned()),
            }
            step.staged = Some(StagedWrite {
                id: self.id.clone(),
                axis: *axis,
                ranges,
                parts,
                before: now.before.clone(),
            });
            step.labels =
                (path == self.series.dimension && array.bounds().rank() == 1).then(|| {
                    LabelUpdate {
                        step: self.series.step.clone(),
                        made_up: now.gaps.iter().map(|gap| gap.0.clone()).collect(),
                        real: now.runs.clone(),
                    }
                });
            let is_alike = geometry(&array) == geometry(&scratch.array)
                && array.codecs() == scratch.array.codecs();
            is_alike.then_some((path, step))
        };
        (self.plan.serves(now) && planned.len() == self.arrays.len())
            .then(|| planned.into_iter().map(step).collect())?
    }

    pub(super) fn is_intact(&self) -> Result<bool> {
        self.arrays.values().try_fold(true, |all, own| Ok(all && own.0.is_intact()?))
    }
}

/// For callers that write in parts, from any process.
impl Stage {
    /// The scratch of the array at `path`, in which all of [`runs`](Self::runs) is to be written.
    pub fn array(&self, path: &str) -> Result<Array> {
        lock(&self.written)[0].insert(path.to_owned());
        Ok(self.find(path)?.0.array.clone())
    }

    /// Like [`array`](Self::array), where all of [`growth`](Self::growth) is to be written.
    pub fn whole_array(&self, path: &str) -> Result<Array> {
        lock(&self.written)[1].insert(path.to_owned());
        Ok(self.find(path)?.0.array.clone())
    }

    /// Where an array's scratch lies, relative to that array.
    pub fn scratch_path(&self) -> String {
        Array::scratch_path(&self.id)
    }

    /// The coordinates of the data, in its order.
    pub fn runs(&self) -> &[Range<i64>] {
        &self.plan.runs
    }

    /// The coordinates that are added in front, and at the end.
    pub fn growth(&self) -> Vec<Range<i64>> {
        self.plan.growth()
    }
}

impl fmt::Debug for Stage {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Stage({:?} of `{}`)", self.plan.runs, self.series.dimension)
    }
}
