//! Verifying that a volume's levels follow from level 0.

use std::collections::BTreeSet;

use ambizarr::internal::workers::part;
use ambizarr::internal::{Verifier, persists};
use ambizarr::{Error, ErrorKind, Finding, Node, Problem, Region, Remedy, Result, Store, error};
use serde_json::{Value, json};

use super::Volume;
use crate::provenance::Sections;

impl Volume {
    /// Verifies its arrays, and that each level and translation is true to level 0. With `repair`,
    /// mends what needs no guess, which includes computing a damaged coarse level again.
    pub fn verify(&mut self, repair: bool) -> Result<Vec<Finding>> {
        self.verify_with(repair, verify_member)
    }

    /// Like [`verify`](Self::verify), for a caller that knows more kinds of member.
    #[doc(hidden)]
    pub fn verify_with(&mut self, repair: bool, member: Verifier) -> Result<Vec<Finding>> {
        let mut findings = self.group.verify_members(repair, member)?;
        self.refresh()?;
        for level in 0..self.levels.len() {
            self.mend_damage(level, &mut findings, repair)?;
        }
        let is_sound = findings.iter().all(|found| found.repaired || found.problem.is_repairable());

        let change = self
            .group
            .verify_change(repair && is_sound, &|steps, apply| self.take_steps(steps, apply))?;
        let is_settled = change.as_ref().is_none_or(|change| change.repaired);
        findings.extend(change);
        // Another tool's pyramid was computed by its own rules.
        if is_sound && is_settled && self.description.settings.is_some() {
            findings.extend(self.verify_places(repair)?);
            if !self.settings()?.is_foreign {
                findings.extend(self.verify_pyramid(repair)?);
            }
            findings.extend(self.verify_sections()?);
        }
        let ours = |found: &Finding| {
            found.advised(|cause| Self::redirect_remedy(self.store(), cause), found.repaired)
        };
        Ok(findings.iter().map(ours).collect())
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

    /// False if the level before is damaged there too.
    fn recompute(&self, level: usize, region: Region) -> Result<bool> {
        match self.derive(level, [None; 2], |derivation| derivation.update(&[region])) {
            Err(error) if error.kind() == ErrorKind::Corrupt => Ok(false),
            outcome => outcome.map(|_| true),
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

    /// What to compare of a level: all of it, or the parts that workers have found stale.
    fn suspect_parts(&self, level: usize) -> Result<Vec<Region>> {
        let (store, job) = (self.store(), || json!({"kind": "compare", "level": level}));
        let parts = std::iter::once(()).flat_map(|()| self.parts(level, self.levels[0].bounds()));
        let found = store.hand_out(job, &[store], parts.map(|part| json!(part)), u64::MAX)?;
        Ok(found.unwrap_or_else(|| vec![self.levels[level].bounds().clone()]))
    }

    /// Runs a job of the kind `compare`. Gives the parts that are stale.
    #[doc(hidden)]
    pub fn run_compare_job(store: &Store, job: &Value) -> Result<Value> {
        let (volume, mut stale) = (Self::open(store)?, Vec::new());
        for region in part::<Vec<Region>>(&job["items"])? {
            let region = [region];
            let found = volume
                .derive(part(&job["level"])?, [None; 2], |derivation| derivation.stale(&region))?;
            stale.extend(region.into_iter().filter(|_| !found.is_empty()));
        }
        Ok(json!(stale))
    }

    fn verify_pyramid(&self, repair: bool) -> Result<Vec<Finding>> {
        let mut findings = Vec::new();
        for level in 1..self.levels.len() {
            let (mut regions, mut places) = (self.suspect_parts(level)?, Vec::new());
            self.derive(level, [None; 2], |derivation| {
                // A live writer may be on its way from one level to the next.
                let is_stale = persists(self.store(), || {
                    (places, regions) = derivation.stale(&regions)?.into_iter().unzip();
                    Ok(!places.is_empty())
                })?;
                if is_stale && repair { derivation.update(&regions) } else { Ok(0) }
            })?;
            let stale = |place| {
                error!(Conflict, "{place}: is stale: it does not follow from the level before")
            };
            findings.extend(
                places.iter().map(|place| Finding::new(Problem::Unfinished, stale(place), repair)),
            );
        }
        Ok(findings)
    }

    /// Reports the sections that an ingest has claimed, and not drawn.
    fn verify_sections(&self) -> Result<Option<Finding>> {
        let Some(records) = self.records() else { return Ok(None) };
        let mut undrawn: Option<Sections> = None;
        // A live writer has moved on to other sections by the second look.
        let is_stuck = persists(self.store(), || {
            let mut found = Sections::new();
            let is_it = |at, is_drawn: bool| {
                !is_drawn && undrawn.as_ref().is_none_or(|earlier| earlier.contains_key(&at))
            };
            records.scan(is_it, |sections| {
                found.extend(sections);
                Ok(())
            })?;
            Ok(!undrawn.insert(found).is_empty())
        })?;
        let sections = undrawn.unwrap_or_default();
        let fresh = sections
            .values()
            .flat_map(|section| &section.contents.tiles)
            .filter(|tile| tile.is_fresh);
        let files: BTreeSet<_> = fresh.map(|tile| tile.file.as_str()).collect();
        let cause = error!(
            Conflict,
            "{}: an ingest has not finished {} section(s), from: {}",
            self.store(),
            sections.len(),
            Vec::from_iter(files).join(", ")
        )
        .suggest(
            "if it has stopped, repeat it, or run {} while those files are where they were",
            [Remedy::repair(self.store())],
        );
        Ok(is_stuck.then(|| Finding::new(Problem::Incomplete, cause, false)))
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

fn verify_member(node: Node, repair: bool) -> Result<Vec<Finding>> {
    match node {
        Node::Array(array) => array.verify(repair),
        Node::Group(group) => match Volume::within_a_tree(&group, |path| group.array(path))? {
            Some(mut volume) => volume.verify(repair),
            None => group.verify_members(repair, verify_member),
        },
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
