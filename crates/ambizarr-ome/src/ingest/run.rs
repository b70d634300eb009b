//! One ingest: the stages in their order, and the report.

use std::collections::BTreeSet;
use std::path::Path;
use std::sync::Arc;

use ambizarr::internal::input::absolute;
use ambizarr::internal::{Advice, Draft, mask_urls};
use ambizarr::{ErrorKind, Result, Store, ensure};

use super::commit;
use super::context::Context;
use super::discover::{self, Scheme, Source};
use super::log::Log;
use super::options::{Ingest, Report};
use super::plan::{self, Request, Requests, SectionPlan};
use super::target::Target;
use super::tile::Tile;
use crate::containers::Slot;
use crate::provenance::{FailedFile, Mark};
use crate::roles::SectionAt;

const MAX_ATTEMPTS: u32 = 1000;

/// What lasts from one call of [`take`](Self::take) to the next.
pub(super) struct Run<'a> {
    pub ingest: &'a Ingest,
    pub target: Target,
    pub log: Log<'a>,
    pub scheme: Scheme,
    /// Whether a tile that is new to its section may have come from another.
    pub finds_moves: bool,
    pub report: Report,
    /// What will replace the node at the destination, if the run overwrites.
    draft: Option<Draft>,
    /// The sections that the run has brought or moved, if it registers.
    registered: BTreeSet<SectionAt>,
}

impl<'a> Run<'a> {
    /// Opens the destination, and finishes what a killed run left undone in its pyramid.
    pub fn start(ingest: &'a Ingest, store: &Store) -> Result<Self> {
        let (mut target, mut report) = (Target::open(ingest, store)?, Report::default());
        if target.image.is_some() {
            // A label is made as a draft, which a killed run may have left on its way into place.
            match Draft::clear_dead(&target.destination, "") {
                Err(error) if error.kind() != ErrorKind::AlreadyExists => return Err(error),
                _ => target = Target::open(ingest, store)?,
            }
        }
        let scheme = Scheme::new(ingest, &target)?;
        if let Some(table) = &ingest.save_positions {
            discover::check_save_positions(&target.inputs.at(table), ingest.positions.as_deref())?;
        }
        if let Some(volume) = &mut target.volume {
            let base = &volume.levels()[0];
            base.check_writable()?;
            (report.before, report.form_before) = (Some(base.bounds().clone()), Some(base.form()));
            volume.take_options(&ingest.options)?;
            if volume.description.settings.is_some() {
                report.pyramid_shards = volume.update_pyramid_on(&ingest.executor, &[])?;
            }
        }
        let (log, finds_moves) = (Log::new(ingest), ingest.replace);
        Ok(Self {
            ingest,
            target,
            log,
            scheme,
            finds_moves,
            report,
            draft: None,
            registered: BTreeSet::new(),
        })
    }

    pub fn context(&self) -> Context<'_> {
        Context { ingest: self.ingest, target: &self.target, log: &self.log }
    }

    /// Takes these files through all the stages. Gives the tiles that it has stored.
    pub fn take(&mut self, sources: Vec<Source>) -> Result<Vec<Tile>> {
        sources.iter().for_each(|source| self.log.forget_failure(&source.path));
        let files = discover::open(self.context(), &self.scheme, sources)?;
        // A concurrent writer may be first to create the volume, or to name a channel.
        let (tiles, plans, stranded, mut mark) = loop {
            self.target = self.target.refreshed()?;
            let cx = Context { ingest: self.ingest, target: &self.target, log: &self.log };
            let found = discover::place(cx, &mut self.scheme, &files)?;
            if found.tiles.is_empty() {
                return Ok(Vec::new());
            }
            let plans = plan::plan(cx, &self.scheme, &found.tiles, self.finds_moves);
            let has_failed = |tile: &Tile| self.log.has_failed(&tile.path);
            if (plans.is_err() || found.tiles.iter().any(has_failed)) && self.is_overtaken()? {
                found.tiles.iter().for_each(|tile| self.log.forget_failure(&tile.path));
                continue;
            }
            let plans = plans?;
            let stranded = plan::stranded_labels(cx, &plans)?;
            let clears_labels = stranded.iter().any(|(_, parts)| !parts.is_empty());
            if clears_labels && !commit::rehearse(cx, &plans)? {
                continue;
            }
            let (volume, mark) =
                commit::prepare(cx, &self.scheme, &found, &plans, &mut self.draft)?;
            self.target.volume = Some(volume);
            match mark {
                Some(mark) => break (found.tiles, plans, stranded, mark),
                None => self.scheme.kind = None,
            }
        };
        let mut stored = Vec::from_iter(plans.iter().flat_map(SectionPlan::fresh_tiles).cloned());
        let before = self.report.written;
        if !self.scheme.registration.methods.is_none() {
            let sections = tiles.iter().map(|tile| tile.at);
            self.registered.extend(sections.chain(plans.iter().map(|plan| plan.at)));
        }
        let drawn = Vec::from_iter(plans.iter().map(|plan| plan.at));
        let mut outcome = commit::clear_labels(stranded).and_then(|()| self.draw(plans, &mut mark));
        if self.scheme.registration.methods.chain_sections() {
            // A concurrent writer may have stored a neighbour that neither of us knew of.
            outcome = outcome.and_then(|()| self.draw_recorded(drawn.iter().copied(), &mut mark));
        }
        mark.end(outcome)?;
        let sound = tiles.iter().filter(|tile| !self.log.has_failed(&tile.path)).count() as u64;
        self.report.skipped += sound.saturating_sub(self.report.written - before);
        self.target = self.target.refreshed()?;
        self.record_failures(&tiles)?;
        stored.retain(|tile| !self.log.has_failed(&tile.path));
        if self.ingest.watches {
            let sound = tiles.iter().filter(|tile| !self.log.has_failed(&tile.path));
            sound.for_each(|tile| self.scheme.tally.note(tile, false));
            stored.iter().for_each(|tile| self.scheme.tally.note(tile, true));
            self.publish()?;
            self.list()?;
            self.note_unmatched(&drawn)?;
        }
        if self.draft.is_none() {
            commit::take_over(&mut self.target, &tiles)?;
        }
        Ok(stored)
    }

    /// Says at once what a watcher could not match, while it can still be imaged again.
    fn note_unmatched(&self, sections: &[SectionAt]) -> Result<()> {
        let registers = !self.scheme.registration.methods.is_none();
        let Some(records) = self.target.records().filter(|_| registers) else { return Ok(()) };
        for own in records.unmatched(sections.iter().copied())? {
            let topic = format!("unmatched {:?}", (own.time, own.z, &own.file));
            self.log.note_once(&topic, || Advice::new(format!("not matched so far: {own}")));
        }
        Ok(())
    }

    /// Whether a concurrent writer has given the names another meaning since they were read. A writer
    /// stores that meaning before it claims a section, so a refusal by its claim always shows here.
    fn is_overtaken(&self) -> Result<bool> {
        let Some(now) = self.target.refreshed()?.volume else { return Ok(false) };
        let rules = now.source_rules()?;
        Ok(rules != self.target.source_rules()?
            && !self.scheme.agrees_with(&rules, now.section_origin()?))
    }

    /// Tells the volume, once there is one, which files have failed, and which no longer count: those
    /// of these `tiles`, and those that are excluded or retaken.
    pub fn record_failures(&self, tiles: &[Tile]) -> Result<()> {
        let Some(records) = self.target.records() else { return Ok(()) };
        let place = |path: &Path| mask_urls(absolute(path).display().to_string());
        let (mut failed, mut stored) = (Vec::new(), BTreeSet::new());
        for (path, cause) in self.log.take_unrecorded() {
            match cause {
                Some(cause) => failed.push(FailedFile::new(place(&path), &cause)),
                None => _ = stored.insert(place(&path)),
            }
        }
        let has_news = !failed.is_empty() || !stored.is_empty();
        if !has_news && (tiles.is_empty() || records.failures()?.is_empty()) {
            return Ok(());
        }
        for tile in tiles.iter().filter(|tile| !self.log.has_failed(&tile.path)) {
            stored.extend([place(&tile.path), tile.placed.file.clone()]);
        }
        let has_retakes = tiles.iter().any(|tile| tile.placed.is_pinned);
        for old in records.failures()? {
            let name = old.path.unwrap_or(old.file);
            let path = Path::new(&name);
            if self.excludes(path)
                || (has_retakes && discover::is_retaken(self.context(), &self.scheme, path)?)
            {
                stored.insert(name);
            }
        }
        records.note_failures(&failed, &stored)
    }

    /// Whether the user leaves out this file, or a folder of the sources that holds it.
    fn excludes(&self, path: &Path) -> bool {
        let is_within = |folder: &&Path| {
            self.ingest.sources.iter().any(|own| folder.starts_with(absolute(own)))
        };
        let folders = path.ancestors().skip(1).take_while(is_within);
        folders.chain([path]).any(|own| self.target.excluded.has(own))
    }

    /// Draws these sections by the lists that they have on record.
    pub fn finish_recorded(&mut self, sections: impl Iterator<Item = SectionAt>) -> Result<()> {
        self.draw_recorded(sections, &mut Mark::default())
    }

    fn draw_recorded(
        &mut self,
        sections: impl Iterator<Item = SectionAt>,
        mark: &mut Mark,
    ) -> Result<()> {
        let requests: Requests = sections.map(|at| (at, Request::default())).collect();
        let plans = plan::replan(self.context(), &self.scheme, requests)?;
        self.draw(plans, mark)
    }

    /// Commits the plans, and plans again what a bad file or a concurrent writer has spoiled.
    fn draw(&mut self, mut plans: Vec<SectionPlan>, mark: &mut Mark) -> Result<()> {
        let shared = self.ingest.member.as_ref().and_then(|own| own.progress.clone());
        let total = plans.iter().map(SectionPlan::stores).sum();
        let progress = shared.unwrap_or_else(|| Arc::new(commit::Progress::new(total)));
        for attempt in 0.. {
            if plans.is_empty() {
                break;
            }
            let place = &self.target.destination;
            ensure!(
                attempt < MAX_ATTEMPTS,
                Conflict,
                "{place}: other writers keep changing these sections"
            );
            let done = commit::commit(self.context(), &self.scheme, plans, mark, &progress)?;
            self.report.written += done.written;
            self.report.shards += done.shards;
            self.report.pyramid_shards += done.pyramid_shards;
            if done.again.is_empty() {
                break;
            }
            self.target = self.target.refreshed()?;
            plans = plan::replan(self.context(), &self.scheme, done.again)?;
        }
        Ok(())
    }

    /// Replaces what was at the destination, once there is something to replace it with.
    fn publish(&mut self) -> Result<()> {
        let Some(draft) = self.draft.take_if(|_| self.report.written > 0) else { return Ok(()) };
        commit::publish(&mut self.target, draft)
    }

    /// Lists the volume in the plate or the collection that it lies in.
    fn list(&self) -> Result<()> {
        let is_whole = self.target.volume.is_some() && self.draft.is_none();
        self.target.slot.iter().filter(|_| is_whole).try_for_each(Slot::list)
    }

    pub fn finish(mut self) -> Result<Report> {
        self.record_failures(&[])?;
        let (failed, failed_images) = self.log.failed();
        ensure!(
            self.draft.is_none() || (failed == 0 && self.report.written > 0),
            InvalidInput,
            "{}: is as it was, since {failed} of the files could not be read",
            self.target.destination
        );
        self.publish()?;
        self.list()?;
        if self.ingest.watches {
            (self.report.written, self.report.skipped) = self.scheme.tally.counts();
        }
        if let Some(records) = self.target.records() {
            self.report.unmatched = records.unmatched(self.registered.iter().copied())?;
        }
        if let Some((volume, table)) =
            self.target.volume.as_ref().zip(self.ingest.save_positions.as_ref())
        {
            discover::save_positions(volume, &self.target.inputs.at(table))?;
        }
        let has_some = self.report.written + self.report.skipped > 0;
        let unstored = if self.ingest.watches && has_some { failed_images } else { failed };
        Ok(Report { volume: self.target.volume, failed, unstored, ..self.report })
    }
}
