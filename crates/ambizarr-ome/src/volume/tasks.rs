//! Computing and checking the pyramid as tasks, in which each stored object has one writer.
//!
//! While many workers write a region, its pyramid is on record as unbuilt. So if the work is killed,
//! the next writer or a repair finishes it.

use ambizarr::internal::Derivation;
use ambizarr::internal::tasks::{Message, Task, shares};
use ambizarr::{Executor, Form, Region, Result, Store};
use serde::{Deserialize, Serialize};

use super::Volume;
use super::settings::Unbuilt;
use crate::inventory::Update;

/// One step in building a pyramid.
#[derive(Serialize, Deserialize)]
pub(crate) enum PyramidTask {
    /// Records in the inventory that a region of level 0 is written.
    Record { region: Region },
    /// Computes regions of a level, once the level before is done.
    Compute { level: usize, regions: Vec<Region> },
    /// Records that so many levels are built under a region of level 0.
    Finish { region: Region, levels: usize },
}

impl Task for PyramidTask {
    const KIND: &str = "pyramid";
    /// The number of objects written.
    type Output = u64;

    fn run(self, stores: &[Store]) -> Result<u64> {
        let mut volume = Volume::open(&stores[0])?;
        match self {
            Self::Record { region } => {
                // The last task's update of the pyramid computes these.
                let stale = volume.record(&Update::written(vec![region]))?;
                if !stale.is_empty() && volume.levels.len() > 1 {
                    let hull = Region::around(stale);
                    volume.update_settings(|settings| {
                        settings.unbuilt.extend(hull.iter().map(|own| Unbuilt::new(1, own)))
                    })?;
                }
                Ok(0)
            }
            Self::Compute { level, regions } => volume.update_level(level, &regions),
            Self::Finish { region, levels } => {
                // A concurrent writer may have added levels meanwhile.
                let has_more = volume.levels.len() > levels;
                volume.update_settings(|settings| {
                    settings.unbuilt.retain(|mark| *mark != Unbuilt::new(1, &region));
                    settings.unbuilt.extend(has_more.then(|| Unbuilt::new(levels, &region)));
                })?;
                volume.measure_stored(&[region])?;
                volume.update_pyramid(&[])
            }
        }
    }
}

/// Finds the regions of a level that do not follow from the level before.
#[derive(Serialize, Deserialize)]
pub(crate) struct CompareTask {
    level: usize,
    regions: Vec<Region>,
}

impl Task for CompareTask {
    const KIND: &str = "compare";
    type Output = Vec<Region>;

    fn run(self, stores: &[Store]) -> Result<Vec<Region>> {
        let volume = Volume::open(&stores[0])?;
        let stale = volume.derive(self.level, |derivation| derivation.stale(&self.regions))?;
        Ok(stale.into_values().collect())
    }
}

impl Volume {
    /// Grows to hold `region`, whose level 0 a scheduler's workers are about to write. Gives rounds
    /// of tasks that then record it and build its pyramid: once a round has ended, those of the next may run at
    /// once, each through [`run_task`](crate::run_task).
    pub fn begin_shared_write(
        &mut self,
        region: &Region,
        form: Option<Form>,
    ) -> Result<Vec<Vec<Message>>> {
        self.prepare_write(std::slice::from_ref(region))?;
        self.begin_parts(region, form, &Executor::default())?;
        let levels = self.levels.len();
        let round = |level| {
            let task = |part| PyramidTask::Compute { level, regions: vec![part] };
            Vec::from_iter(self.parts(level, region).into_iter().map(task))
        };
        let last = vec![PyramidTask::Finish { region: region.clone(), levels }];
        [vec![PyramidTask::Record { region: region.clone() }]]
            .into_iter()
            .chain((1..levels).map(round))
            .chain([last])
            .map(|tasks| Message::pack(&[self.store()], tasks))
            .collect()
    }

    /// Grows to hold `region`, adds the levels that are then due, and records them as unbuilt there.
    pub(crate) fn begin_parts(
        &mut self,
        region: &Region,
        form: Option<Form>,
        executor: &Executor,
    ) -> Result<()> {
        self.refresh()?;
        if !region.is_empty() {
            self.grow_to(region, form)?;
        }
        self.update_pyramid_on(executor, &[])?;
        if self.levels.len() > 1 {
            self.update_settings(|settings| settings.unbuilt.push(Unbuilt::new(1, region)))?;
        }
        Ok(())
    }

    /// Recomputes these regions of a level. Gives the number of objects written.
    pub(super) fn compute(
        &self,
        executor: &Executor,
        level: usize,
        derivation: &Derivation,
        regions: &[Region],
    ) -> Result<u64> {
        if !executor.is_cluster() {
            return derivation.update(regions);
        }
        let parts = derivation.parts(regions)?;
        let tasks = shares(&parts, u64::MAX)
            .map(|own| PyramidTask::Compute { level, regions: own.concat() });
        Ok(executor.map(&[self.store()], tasks.collect())?.into_iter().sum())
    }

    /// Recomputes these regions of one level, in this process. Gives the number of objects written.
    pub(super) fn update_level(&self, level: usize, regions: &[Region]) -> Result<u64> {
        let (mut count, mut due) = (0, regions.to_vec());
        while !due.is_empty() {
            let weights = self.weights();
            let lost = if level > 1 { self.lost_beneath(level, &due)? } else { Vec::new() };
            count += self.derive_by(level, weights.as_ref(), [None; 2], |own| {
                self.sparing(level, &due, &lost, |parts| own.update(parts))
            })?;
            let changed = self.reweighed(level, &due, [&weights, &self.weights()])?;
            due = changed
                .iter()
                .map(|part| part.coarsened(&self.description.factors(level)))
                .collect();
        }
        Ok(count)
    }

    /// What to compare of a level: all of it, or the parts that a cluster has found stale.
    pub(super) fn suspect_parts(&self, executor: &Executor, level: usize) -> Result<Vec<Region>> {
        if !executor.is_cluster() {
            return Ok(vec![self.levels[level].bounds().clone()]);
        }
        let parts = self.parts(level, self.levels[0].bounds());
        let tasks =
            shares(&parts, u64::MAX).map(|own| CompareTask { level, regions: own.to_vec() });
        Ok(executor.map(&[self.store()], tasks.collect())?.concat())
    }

    /// What lies under `region` at a level, in parts that share no object. One may span several.
    fn parts(&self, level: usize, region: &Region) -> Vec<Region> {
        let (array, region) =
            (&self.levels[level], region.coarsened(&self.description.factors(level)));
        let object = array.shards().unwrap_or_else(|| array.chunks());
        region.blocks(&array.origin(), &[&object], 1).collect()
    }
}
