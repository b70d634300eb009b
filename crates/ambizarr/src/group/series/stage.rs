//! The scratch of one write, for every array that has the dimension.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::ops::Range;
use std::sync::Mutex;

use super::plan::Plan;
use crate::array::{Array, Scratch};
use crate::bounds::{Change, StagedWrite, Step};
use crate::dtype::Element;
use crate::geometry::{Region, Selection};
use crate::group::{Group, Planned};
use crate::recovery::{Lease, LeaseName};
use crate::store::random;
use crate::support::parallel::lock;
use crate::{Result, ensure, error};

/// Where the data of one [`Series::write`](crate::Series::write) waits until all of it is there.
pub struct Stage {
    pub(super) plan: Plan,
    id: String,
    dimension: String,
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
    pub(super) fn begin(
        group: &Group,
        dimension: &str,
        growth: &Change,
        plan: Plan,
    ) -> Result<Self> {
        let (id, mut arrays) = (format!("{:016x}", random()), BTreeMap::new());
        let name = group.store().is_remote().then(|| LeaseName::new(group.store(), &id));
        let lease = name.map(Lease::take).transpose()?;
        for Planned { path, array, step, .. } in group.plan(growth, None)? {
            ensure!(
                array.metadata.pending_trim.is_none(),
                array.unfinished_trim(&array.metadata).at(array.store())
            );
            array.sweep_scratch()?;
            let scratch = array.stage(&id, path.split('/').count(), &step.change()?)?;
            arrays.insert(path, (scratch, array.axis(dimension)?));
        }
        let stage = Self {
            plan,
            id,
            dimension: dimension.to_owned(),
            arrays,
            written: Mutex::default(),
            lease,
        };
        for (range, labels) in
            stage.plan.growth().into_iter().zip(&stage.plan.added).filter(|own| !own.1.is_empty())
        {
            stage.whole_array(dimension)?.write_bytes(Region::of([range]), labels)?;
        }
        Ok(stage)
    }

    /// Gives the data of the array at `path`, in C order, with a layer for each label.
    pub fn write<T: Element>(&self, path: &str, data: &[T]) -> Result<()> {
        let (array, axis) = (self.array(path)?, self.find(path)?.1);
        let coordinates: Vec<_> = self.plan.runs.iter().cloned().flatten().collect();
        array.write(Selection::from(array.bounds()).list(axis, &coordinates)?, data)
    }

    fn find(&self, path: &str) -> Result<&(Scratch, usize)> {
        self.arrays.get(path).ok_or_else(|| {
            error!(NotFound, "the group has no array `{path}` along `{}`", self.dimension)
        })
    }

    /// Makes what is added, and was not written, read as missing.
    pub(super) fn complete(&self) -> Result<()> {
        let [data, whole] = &*lock(&self.written);
        for (path, (scratch, axis)) in self.arrays.iter().filter(|own| !whole.contains(own.0)) {
            let blank =
                if data.contains(path) { self.plan.gaps() } else { self.plan.growth().into() };
            if blank.iter().all(Range::is_empty) {
                continue;
            }
            let missing = scratch.array.missing().ok_or_else(|| {
                error!(InvalidInput, "`{path}` holds {} and has no missing value, which the elements that this leaves unwritten need", scratch.array.dtype())
                    .advise("give data for all of them, or give the array a `_FillValue` attribute")
            })?;
            scratch.fill(*axis, &blank, &missing)?;
        }
        Ok(())
    }

    /// The steps that store it as `now` is planned, unless the group has changed too much for that.
    pub(super) fn steps(
        &self,
        now: &Plan,
        planned: Vec<Planned>,
    ) -> Option<BTreeMap<String, Step>> {
        let data = &lock(&self.written)[0];
        let step = |Planned { path, array, mut step, .. }: Planned| {
            let (scratch, axis) = self.arrays.get(&path)?;
            let geometry = |own: &Array| {
                (own.origin(), own.bounds().with(*axis, 0..0), own.chunks(), own.shards())
            };
            let mut ranges: Vec<_> =
                now.growth().into_iter().filter(|range| !range.is_empty()).collect();
            ranges.extend(now.runs.iter().filter(|_| data.contains(&path)).cloned());
            step.staged = Some(StagedWrite {
                id: self.id.clone(),
                axis: *axis,
                ranges,
                before: now.before.clone(),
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
    pub fn growth(&self) -> [Range<i64>; 2] {
        self.plan.growth()
    }
}

impl fmt::Debug for Stage {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Stage({:?} of `{}`)", self.plan.runs, self.dimension)
    }
}
