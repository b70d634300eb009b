//! Keeping the coarser levels current.
//!
//! A new level is listed before it is built, and a writer looks at the list after it has written.
//! So either the build sees the write, or the writer sees the level.
//!
//! A weighted method also depends on the inventory. A writer computes by one reading of it, reads it
//! again at the end, and computes anew wherever another writer has changed it meanwhile.

use ambizarr::internal::{Derivation, Reduction};
use ambizarr::{Change, Executor, Form, Region, Result};

use super::description::{Dataset, push_dataset};
use super::downsample::Weights;
use super::options::MAX_LEVELS;
use super::{Description, Downsample, Unbuilt, Volume};
use crate::inventory::Inventory;

/// Levels are added until the coarsest is no longer than this on any spatial axis.
const OVERVIEW: u64 = 256;

/// What has been computed of level 1 while level 0 was written, and by which rules.
pub(super) struct InHand {
    pub reduction: Reduction,
    pub weights: Option<Inventory>,
    /// The method, and the step from level 0.
    pub rules: (Downsample, Vec<u64>),
    /// How much of each further level may be kept likewise.
    pub memory: u64,
}

impl Volume {
    /// Adds the levels that are due, and recomputes what lies under these regions of level 0. Gives
    /// the number of objects written.
    pub fn update_pyramid(&mut self, written: &[Region]) -> Result<u64> {
        self.update_pyramid_on(&Executor::default(), written)
    }

    /// The same, with the computing left to an executor.
    pub(crate) fn update_pyramid_on(
        &mut self,
        executor: &Executor,
        written: &[Region],
    ) -> Result<u64> {
        self.update_pyramid_from(executor, written, None)
    }

    /// The same, where level 1 may be `in_hand`.
    pub(super) fn update_pyramid_from(
        &mut self,
        executor: &Executor,
        written: &[Region],
        mut in_hand: Option<InHand>,
    ) -> Result<u64> {
        self.refresh()?;
        // An earlier release's settings stay as they are, since this stores no inventory.
        if self.description.settings.is_none() {
            self.adopt()?;
        }
        while self.wants_a_level() {
            self.add_level(self.description.next_scale())?;
            self.lead_labels()?;
        }
        let mut count = 0;
        let mut first = 1;
        loop {
            // A writer may have been killed between growing level 0 and the others.
            if !self.is_in_line()? {
                self.follow(false)?;
            }
            let marks: Vec<_> = written.iter().map(|region| Unbuilt::new(first, region)).collect();
            count += self.build_from(executor, marks, in_hand.take())?;
            let (built, method) = (self.levels.len(), self.downsample());
            self.refresh()?;
            first = if self.downsample() == method { built } else { 1 };
            if self.levels.len() == first {
                return Ok(count);
            }
        }
    }

    /// Recomputes what is on record as unbuilt, and what lies under `cut`.
    pub(super) fn build(&mut self, cut: &[Region]) -> Result<u64> {
        self.build_from(
            &Executor::default(),
            cut.iter().map(|part| Unbuilt::new(1, part)).collect(),
            None,
        )
    }

    /// Recomputes what is marked here or on record.
    fn build_from(
        &mut self,
        executor: &Executor,
        mut marks: Vec<Unbuilt>,
        in_hand: Option<InHand>,
    ) -> Result<u64> {
        let recorded =
            self.description.settings.iter().flat_map(|settings| settings.unbuilt.clone());
        let recorded: Vec<_> = recorded.filter(|mark| mark.level < self.levels.len()).collect();
        marks.extend_from_slice(&recorded);
        let is_current = |own: &InHand| {
            self.levels.len() > 1 && own.rules == (self.downsample(), self.description.step(1))
        };
        let (mut own, mut weights, memory) = match in_hand.filter(is_current) {
            Some(InHand { reduction, weights, memory, .. }) => (Some(reduction), weights, memory),
            None => (None, self.weights(), 0),
        };
        let mut count = 0;
        while !marks.is_empty() {
            let (mut computed, lost) = (Vec::new(), self.lost_beneath_marks(&marks)?);
            for level in 1..self.levels.len() {
                let (due, factors) = (
                    marks.iter().filter(|mark| mark.level <= level),
                    self.description.factors(level),
                );
                let mut regions: Vec<_> = due
                    .map(|mark| Ok(mark.region()?.coarsened(&factors)))
                    .collect::<Result<_>>()?;
                regions.dedup();
                let next = self.reduction(level + 1, weights.as_ref(), memory)?;
                if !regions.is_empty() {
                    // A level that is being added has nothing to keep.
                    let is_new = recorded.iter().any(|mark| (2..=level).contains(&mark.level));
                    let lost = if is_new { &[] } else { &lost[..] };
                    count += self.derive_by(
                        level,
                        weights.as_ref(),
                        [own.as_ref(), next.as_ref()],
                        |derivation| {
                            self.sparing(level, &regions, lost, |parts| {
                                self.compute(executor, level, derivation, parts)
                            })
                        },
                    )?;
                    computed.push((level, regions));
                }
                own = next;
            }
            let (before, now) = (weights, self.weights());
            marks.clear();
            for (level, regions) in computed {
                let changed = self.reweighed(level, &regions, [&before, &now])?;
                marks.extend(changed.iter().map(|part| Unbuilt::new(level, part)));
            }
            weights = now;
        }
        if !recorded.is_empty() {
            self.update_settings(|settings| {
                settings.unbuilt.retain(|mark| !recorded.contains(mark))
            })?;
        }
        Ok(count)
    }

    /// The losses that the levels from 2 on could meet, as they are computed for these marks.
    fn lost_beneath_marks(&self, marks: &[Unbuilt]) -> Result<Vec<Region>> {
        let top = self.levels.len() - 1;
        if top < 2 {
            return Ok(Vec::new());
        }
        let factors = self.description.factors(top);
        let regions = marks.iter().map(|mark| Ok(mark.region()?.coarsened(&factors)));
        self.lost_beneath(top, &regions.collect::<Result<Vec<_>>>()?)
    }

    /// A fresh handle to the inventory, if the method weighs by it.
    pub(super) fn weights(&self) -> Option<Inventory> {
        self.inventory().filter(|_| self.downsample().is_weighted())
    }

    /// The parts of level 0, beneath the box around these regions of a level, in which two readings
    /// of the inventory differ.
    pub(super) fn reweighed(
        &self,
        level: usize,
        regions: &[Region],
        [before, now]: [&Option<Inventory>; 2],
    ) -> Result<Vec<Region>> {
        let hull = Region::around(regions);
        match (before, now, hull) {
            (Some(before), Some(now), Some(hull)) => {
                before.differences(now, &hull.refined(&self.description.factors(level)))
            }
            _ => Ok(Vec::new()),
        }
    }

    /// How a level follows from the one before, if there is such a level.
    pub(super) fn reduction(
        &self,
        level: usize,
        weights: Option<&Inventory>,
        memory: u64,
    ) -> Result<Option<Reduction>> {
        let Some(array) = self.levels.get(level) else { return Ok(None) };
        let (step, below) = (self.description.step(level), self.description.factors(level - 1));
        // Another tool may have shrunk times or channels, and there all children count alike.
        let is_spatial =
            self.description.factors(level).iter().rev().skip(3).all(|&factor| factor == 1);
        let weights = weights.zip(below.last_chunk()).filter(|_| is_spatial);
        let weights =
            weights.map(|(inventory, &child)| Weights { inventory: inventory.clone(), child });
        let kernel =
            self.downsample().weighted_kernel(array.dtype(), array.fill_value(), &step, weights)?;
        Ok(Some(Reduction::new(step, kernel, memory)))
    }

    /// Runs the derivation of a level from the one before, by the inventory as it is now.
    pub(super) fn derive<T>(
        &self,
        level: usize,
        run: impl FnOnce(&Derivation) -> Result<T>,
    ) -> Result<T> {
        self.derive_by(level, self.weights().as_ref(), [None; 2], run)
    }

    /// `own` may have parts of this level in hand, and `next` takes those of the next.
    pub(super) fn derive_by<T>(
        &self,
        level: usize,
        weights: Option<&Inventory>,
        [own, next]: [Option<&Reduction>; 2],
        run: impl FnOnce(&Derivation) -> Result<T>,
    ) -> Result<T> {
        let fresh = self.reduction(level, weights, 0)?.expect("the level is there");
        let arrays = [&self.levels[level - 1], &self.levels[level]];
        run(&Derivation::new(arrays, own.unwrap_or(&fresh), next)?)
    }

    /// Whether every level holds what level 0 says, and is where its translation says.
    pub(super) fn is_in_line(&self) -> Result<bool> {
        let offset = self.settings()?.offset;
        for (level, array) in self.levels.iter().enumerate() {
            let (bounds, origin) = self.place_of(&self.description.factors(level))?;
            let position = self.description.position(&offset, level, array.bounds().lower());
            let is_placed = self.description.settings.is_none()
                || position == self.description.datasets[level].translation;
            if !(is_placed && array.bounds().contains(&bounds) && array.origin() == origin) {
                return Ok(false);
            }
        }
        Ok(true)
    }

    /// Whether data was written past the volume, straight into a level. Growth alone adds no level,
    /// but after any write of ours, the data fits the overview.
    pub(super) fn lacks_a_level(&self) -> Result<bool> {
        let top = &self.levels[self.levels.len() - 1];
        let parts = if self.wants_a_level() { top.stored_parts()? } else { Vec::new() };
        let mut hull: Option<Region> = None;
        for block in parts.iter().flat_map(|part| top.blocks(part, 32 << 20, false)) {
            let (bytes, last) = (top.read_bytes(&block)?, block.rank() - 1);
            let shape = [&vec![1; last][..], &block.shape()[last..]].concat();
            let rows = bytes.chunks(shape[last] as usize * top.fill_value().len());
            for (row, bytes) in block.blocks(block.lower(), &[&shape], 1).zip(rows) {
                let elements = || bytes.chunks(top.fill_value().len());
                let is_data = |element: &[u8]| element != top.fill_value();
                let Some((first, end)) =
                    elements().position(is_data).zip(elements().rposition(is_data))
                else {
                    continue;
                };
                let start = row.lower()[last];
                let data = row.with_range(last, start + first as i64..start + end as i64 + 1)?;
                hull = Region::around(hull.iter().chain([&data]));
            }
            let shape = hull.as_ref().map(Region::shape);
            if shape
                .is_some_and(|shape| self.description.spatial().any(|axis| shape[axis] > OVERVIEW))
            {
                return Ok(true);
            }
        }
        Ok(false)
    }

    pub(super) fn wants_a_level(&self) -> bool {
        let (count, base) = (self.levels.len(), &self.levels[0]);
        let Some(settings) = &self.description.settings else { return false };
        let coarsest = base.bounds().coarsened(&self.description.factors(count - 1)).shape();
        let outgrown = self.description.spatial().any(|axis| coarsest[axis] > OVERVIEW);
        base.form() != Form::OffsetKeys
            && settings.levels.map_or(outgrown && count < MAX_LEVELS, |levels| count < levels)
    }

    pub(super) fn add_level(&mut self, scale: Vec<f64>) -> Result<()> {
        let level = self.levels.len();
        let taken =
            |path: &String| self.description.datasets.iter().any(|dataset| dataset.path == *path);
        let path = (level..)
            .map(|number| number.to_string())
            .find(|path| !taken(path))
            .unwrap_or_default();
        let mut described = self.description.clone();
        described.datasets.push(Dataset {
            path: path.clone(),
            translation: Vec::new(),
            scale: scale.clone(),
        });
        let (base, (bounds, origin)) = (&self.levels[0], self.place_of(&described.factors(level))?);
        let lower: Vec<_> =
            bounds.lower().iter().zip(&origin).map(|(at, origin)| at - origin).collect();
        let builder = base.builder_like(&bounds.shape()).lower(&lower).form(base.form());
        let mut array = builder.create_or_open(&self.store().child(&path)?)?;
        if array.origin() != origin {
            array.apply(&Change::translate(&origin))?;
        }
        let group = self.group.clone();
        self.group.update_attributes(|attributes| {
            let stored = Description::parse(attributes)?;
            // The caller tries again if the voxel size has been corrected meanwhile.
            let is_due = stored.datasets.len() == level && stored.scales == described.scales;
            if let (true, Some(mut settings)) = (is_due, stored.settings) {
                let translation = described.position(
                    &settings.offset,
                    level,
                    group.array(&path)?.bounds().lower(),
                );
                push_dataset(
                    attributes,
                    &Dataset { path: path.clone(), scale: scale.clone(), translation },
                );
                // Everywhere, since a concurrent writer may be writing beyond the bounds that we know.
                let everywhere = Region::new(vec![-(1 << 62)..1 << 62; bounds.rank()])?;
                settings.unbuilt.push(Unbuilt::new(level, &everywhere));
                settings.store(attributes);
            }
            Ok(())
        })?;
        self.refresh()
    }
}
