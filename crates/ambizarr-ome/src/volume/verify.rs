//! Verifying that a volume's levels follow from level 0.

use ambizarr::internal::{Verifier, persists};
use ambizarr::{Error, ErrorKind, Executor, Finding, Problem, Region, Remedy, Result, error};

use super::Volume;
use crate::inventory::Inventory;

impl Volume {
    /// Verifies its members and its pyramid. Also says whether the volume is sound enough to draw in.
    pub(crate) fn verify_levels(
        &mut self,
        repair: bool,
        executor: &Executor,
        member: Verifier,
    ) -> Result<(Vec<Finding>, bool)> {
        let mut findings = self.group.verify_members(repair, member)?;
        self.refresh()?;
        for level in 0..self.levels.len() {
            self.mend_damage(level, &mut findings, repair)?;
        }
        findings.extend(self.verify_objects(repair)?);
        let is_sound = findings.iter().all(|found| found.repaired || found.problem.is_repairable());

        let change = self
            .group
            .verify_change(repair && is_sound, &|steps, apply| self.take_steps(steps, apply))?;
        let is_settled = change.as_ref().is_none_or(|change| change.repaired);
        findings.extend(change);
        // Another tool's pyramid was computed by its own rules.
        if is_sound && is_settled && self.description.settings.is_some() {
            findings.extend(self.verify_planes(repair)?);
            findings.extend(self.verify_places(repair)?);
            if !self.settings()?.is_foreign {
                findings.extend(self.verify_pyramid(repair, executor)?);
                self.note_bias()?;
            }
        }
        let ours = |found: &Finding| {
            found.advised(|cause| Self::redirect_remedy(self.store(), cause), found.repaired)
        };
        Ok((findings.iter().map(ours).collect(), is_sound && is_settled))
    }

    /// Reports the objects of level 0 that are lost. They leave the volume unsound, so no repair
    /// touches the levels that survive.
    fn verify_objects(&self, repair: bool) -> Result<Vec<Finding>> {
        let (base, Some(inventory)) = (&self.levels[0], self.inventory()) else {
            return Ok(Vec::new());
        };
        let mut lost = match inventory.lost(std::slice::from_ref(base.bounds())) {
            Err(error) if error.kind() == ErrorKind::Corrupt => {
                return Ok(vec![Finding::new(Problem::Damaged, error, false)]);
            }
            lost => lost?,
        };
        let mut unlisted = self.unlisted_losses(&inventory)?;
        unlisted.retain(|part| !lost.contains(part));
        // Once an object is listed, reads and writes respect its loss too.
        if repair
            && self
                .description
                .settings
                .as_ref()
                .is_some_and(|own| own.is_recorded || !unlisted.is_empty())
        {
            let is_trimming = !self.group.pending()?.is_empty();
            let present = if is_trimming { Vec::new() } else { base.stored_parts()? };
            self.clone().adopt()?;
            inventory.list_objects(&[present, unlisted.clone()].concat())?;
        }
        lost.extend(unlisted);
        let finding = |part: Region| {
            let cause = self.advise_on_loss(inventory.loss(&part), &part)?;
            let mut finding = Finding::new(Problem::Damaged, cause, false);
            finding.object = Some((base.store().to_string(), part));
            Ok(finding)
        };
        lost.into_iter().map(finding).collect()
    }

    /// In a volume of an earlier release, the losses that only its level 1 shows.
    pub(super) fn unlisted_losses(&self, inventory: &Inventory) -> Result<Vec<Region>> {
        let settings = self.description.settings.as_ref();
        // A level 1 that is unbuilt may still show what a trim has cleared.
        match settings
            .is_some_and(|own| !own.is_recorded && !own.is_foreign && own.unbuilt.is_empty())
        {
            true => self.lost_by_level_one(inventory),
            false => Ok(Vec::new()),
        }
    }

    /// Reports data that the inventory lacks, as a killed writer or another tool leaves it.
    fn verify_planes(&self, repair: bool) -> Result<Option<Finding>> {
        let is_kept = self.is_recorded()? || self.downsample().is_weighted();
        let Some((inventory, records)) = self.inventory().zip(self.records()).filter(|_| is_kept)
        else {
            return Ok(None);
        };
        let (mut parts, mut planes) =
            (self.levels[0].stored_parts()?, std::collections::BTreeSet::new());
        // A live writer records its pixels just after it has stored them.
        let is_wrong = persists(self.store(), || {
            let undrawn = records.undrawn()?;
            planes = self.unlisted_data(&inventory.afresh(), &parts)?;
            planes.retain(|&[t, _, z]| !undrawn.contains_key(&[t, z]));
            parts.retain(|part| inventory.places(part).any(|at| planes.contains(&at)));
            Ok(!planes.is_empty())
        })?;
        let Some(&[t, _, z]) = planes.first().filter(|_| is_wrong) else { return Ok(None) };
        let cause = error!(
            Conflict,
            "{}: holds data that is not on record, in {} plane(s), first in {}",
            self.store(),
            planes.len(),
            crate::roles::describe([t, z])
        );
        if repair {
            self.clone().adopt()?;
            inventory.widen(planes, false)?;
        }
        let cause = cause.suggest(
            "repeat the write if it was killed, or keep the data with {}",
            [Remedy::repair(self.store())],
        );
        Ok(Some(Finding::new(Problem::Unfinished, cause, repair)))
    }

    /// Says what would mend each damaged object of a level, and does that if it can be computed.
    fn mend_damage(&self, level: usize, findings: &mut [Finding], repair: bool) -> Result<()> {
        let place = self.levels[level].store().to_string();
        for found in findings {
            let Some((_, span)) = found.object.clone().filter(|object| object.0 == place) else {
                continue;
            };
            *found = if level == 0 {
                let files =
                    self.records().map_or(Ok(Vec::new()), |records| records.files_within(&span))?;
                found.advised(|cause| supply_again(cause, &files), false)
            } else if self.description.settings.is_none() {
                let copy = Remedy::Copy { path: self.store().to_string(), rebuild_levels: true };
                found.advised(
                    |cause| cause.suggest("restore it, or make a sound copy with {}", [copy]),
                    false,
                )
            } else {
                let is_mended = repair && self.recompute(level, span)?;
                let remedy = [Remedy::repair(self.store())];
                found.advised(
                    |cause| cause.suggest("once level 0 is sound, {} computes it again", remedy),
                    is_mended,
                )
            };
        }
        Ok(())
    }

    /// False if the level before is damaged there too, or if level 0 has lost something beneath. The
    /// object's intact chunks may then be the last copy.
    fn recompute(&self, level: usize, region: Region) -> Result<bool> {
        let (regions, factors) = ([region], self.description.factors(level));
        let mend = || -> Result<bool> {
            let unlisted = self.inventory().map(|own| self.unlisted_losses(&own)).transpose()?;
            let is_beneath =
                |part: &Region| part.coarsened(&factors).intersection(&regions[0]).is_some();
            if unlisted.iter().flatten().any(is_beneath)
                || !self.lost_beneath(level, &regions)?.is_empty()
            {
                return Ok(false);
            }
            self.derive(level, |derivation| derivation.update(&regions)).map(|_| true)
        };
        match mend() {
            Err(error) if error.kind() == ErrorKind::Corrupt => Ok(false),
            outcome => outcome,
        }
    }

    fn verify_places(&mut self, repair: bool) -> Result<Option<Finding>> {
        if !persists(&self.store().clone(), || self.lags())? {
            return Ok(None);
        }
        if repair {
            self.follow(true)?;
            self.update_pyramid(&[])?;
            self.lead_labels()?;
        }
        let cause = error!(
            Conflict,
            "{}: its levels, labels or translations lag behind level 0",
            self.store()
        )
        .suggest("{} finishes the change", [Remedy::repair(self.store())]);
        Ok(Some(Finding::new(Problem::Unfinished, cause, repair)))
    }

    fn verify_pyramid(&self, repair: bool, executor: &Executor) -> Result<Vec<Finding>> {
        let mut findings = Vec::new();
        for level in 1..self.levels.len() {
            let (mut regions, mut places) = (self.suspect_parts(executor, level)?, Vec::new());
            // A live writer may be on its way from one level to the next.
            let is_stale = persists(self.store(), || {
                (places, regions) =
                    self.derive(level, |own| own.stale(&regions))?.into_iter().unzip();
                Ok(!places.is_empty())
            })?;
            if is_stale && repair {
                self.update_level(level, &regions)?;
            }
            let stale = |place| {
                error!(Conflict, "{place}: is stale: it does not follow from the level before")
            };
            findings.extend(
                places.iter().map(|place| Finding::new(Problem::Unfinished, stale(place), repair)),
            );
        }
        Ok(findings)
    }

    fn lags(&mut self) -> Result<bool> {
        self.refresh()?;
        let mut lags = self.has_lagging_labels()?
            || self.lacks_a_level()?
            || !self.is_in_line()?
            || !self.settings()?.unbuilt.is_empty();
        for (level, array) in self.levels.iter().enumerate() {
            lags |= *array.bounds() != self.place_of(&self.description.factors(level))?.0
                || array.form() != self.levels[0].form();
        }
        Ok(lags)
    }
}

fn supply_again(cause: Error, files: &[String]) -> Error {
    if files.is_empty() {
        return cause;
    }
    let text = format!("restore it, or ingest its sources again, in one run: {}", files.join(", "));
    cause.advised(
        ambizarr::internal::Advice::new(text).then(", with {}", [Remedy::switch("replace")]),
    )
}
