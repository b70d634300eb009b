//! Writing a region as many parts, so that each stored object at every level has one writer.
//!
//! The region's pyramid is on record as unbuilt from the beginning to the end. So if the work is
//! killed, the next writer or a repair finishes it.

use ambizarr::internal::Reduction;
use ambizarr::internal::workers::part;
use ambizarr::{Form, Region, Result, Store};
use serde_json::{Value, json};

use super::{Unbuilt, Volume};
use crate::roles::SectionAt;

impl Volume {
    /// The first time and section of the layer of objects that holds a section.
    pub(crate) fn layer_of(&self, at: SectionAt) -> Result<SectionAt> {
        let roles = self.roles()?;
        let element = roles.region(at, &Region::at(&[0; 3], &[1; 3])?)?;
        let [t, _, z, ..] = roles.five(self.levels[0].round_to_objects(&element).lower());
        Ok([t, z])
    }

    /// Recomputes these regions of a level, on the store's workers if it has any. Gives the number
    /// of objects written.
    pub(super) fn compute(
        &self,
        level: usize,
        regions: &[Region],
        in_hand: [Option<&Reduction>; 2],
    ) -> Result<u64> {
        let (store, job) = (self.store(), || json!({"kind": "derive", "level": level}));
        self.derive(level, in_hand, |derivation| {
            let parts = if store.has_workers() { derivation.parts(regions)? } else { Vec::new() };
            match store.hand_out::<u64>(
                job,
                &[store],
                parts.iter().map(|own| json!(own)),
                u64::MAX,
            )? {
                Some(counts) => Ok(counts.into_iter().sum()),
                None => derivation.update(regions),
            }
        })
    }
}

#[doc(hidden)]
impl Volume {
    /// Grows to hold `region`, and adds the levels that are then due.
    pub fn begin_parts(&mut self, region: &Region, form: Option<Form>) -> Result<()> {
        self.refresh()?;
        if !region.is_empty() {
            self.grow_to(region, form)?;
        }
        self.update_pyramid(&[])?;
        if self.levels.len() > 1 {
            self.update_settings(|settings| settings.unbuilt.push(Unbuilt::new(1, region)))?;
        }
        Ok(())
    }

    /// What lies under `region` at a level, cut by that level's objects.
    pub fn parts(&self, level: usize, region: &Region) -> Vec<Region> {
        let (array, region) =
            (&self.levels[level], region.coarsened(&self.description.factors(level)));
        let object = array.shards().unwrap_or_else(|| array.chunks());
        region.blocks(&array.origin(), &[&object], 1).collect()
    }

    /// Runs a job of the kind `derive`.
    pub fn run_derive_job(store: &Store, job: &Value) -> Result<Value> {
        let regions = part::<Vec<Vec<Region>>>(&job["items"])?.concat();
        Ok(json!([Self::open(store)?.compute(part(&job["level"])?, &regions, [None; 2])?]))
    }

    /// Computes one part, once the level before is done. Gives the number of objects written.
    pub fn compute_part(&self, level: usize, part: Region) -> Result<u64> {
        self.compute(level, &[part], [None; 2])
    }

    /// Records that so many `levels` are done. A rival may have added more meanwhile.
    pub fn end_parts(&mut self, region: &Region, levels: usize) -> Result<()> {
        self.refresh()?;
        let has_more = self.levels.len() > levels;
        self.update_settings(|settings| {
            settings.unbuilt.retain(|mark| *mark != Unbuilt::new(1, region));
            settings.unbuilt.extend(has_more.then(|| Unbuilt::new(levels, region)));
        })?;
        self.update_pyramid(&[]).map(drop)
    }
}
