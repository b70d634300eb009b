//! Having workers draw the sections. Only the driver touches metadata and records.
//!
//! 1. Grow once, and put the pyramid on record as unbuilt.
//! 2. Claim every section's list, so that what a killed run has stored is known to be ours.
//! 3. Start the tasks. As the last of a layer ends, record that its sections are drawn.
//! 4. Plan again what a bad file or a rival has spoiled, and go back to 2.
//! 5. Have the workers compute the pyramid, a level at a time.

use std::collections::HashMap;

use ambizarr::internal::workers::part;
use ambizarr::{Error, ErrorKind, Region, Result};

use super::deliver::{overdrawn, regions, requests};
use super::drawing::{Drawing, Requests};
use super::lanes::deliveries;
use super::paint::{Extremes, holds, widen};
use super::run::Run;
use super::tasks::{Outcome, job, windows};
use crate::Volume;
use crate::provenance::{Claim, Placed, Recorded};
use crate::render::Failure;

/// A layer of shards, and what its tasks have reported so far.
#[derive(Default)]
struct Layer {
    drawings: Vec<Drawing>,
    ids: Vec<u64>,
    windows: Vec<Region>,
    ended: usize,
    has_stored: bool,
    failures: Vec<Failure>,
    witnesses: HashMap<usize, Vec<[i64; 3]>>,
    /// By the path of the image.
    checksums: HashMap<Option<String>, u32>,
    values: Extremes,
}

/// For each sheet of a task, the number of its drawing, and those of its strokes there.
type Numbers = Vec<(usize, Vec<usize>)>;

impl Run<'_> {
    pub fn share_out(&mut self, mut drawings: Vec<Drawing>) -> Result<()> {
        let Some(mut volume) = self.volume.clone() else { return Ok(()) };
        let changed = regions(&volume, &drawings)?.into_iter().reduce(|a, b| a.hull(&b));
        let Some(hull) = changed else { return self.deliver(drawings) };
        volume.begin_parts(&hull, self.ingest.options.form)?;
        let total = drawings.iter().map(Drawing::stores).sum();
        self.volume = Some(volume);
        for attempt in 0.. {
            self.check_attempt(attempt)?;
            drawings = self.run_tasks(drawings, total)?;
            if drawings.is_empty() {
                break;
            }
        }
        let volume = self.volume.as_mut().expect("set above");
        self.report.pyramid_shards += volume.update_pyramid(&[hull])?;
        Ok(())
    }

    /// Gives what is left to draw.
    fn run_tasks(&mut self, drawings: Vec<Drawing>, total: u64) -> Result<Vec<Drawing>> {
        let volume = self.volume.clone().expect("made before any task");
        let records = volume.records().expect("checked at the start");
        let claims: Vec<_> = drawings.iter().map(first_claim).collect::<Result<_>>()?;
        let Some(ids) = records.claim(&claims)? else {
            return self.plan_instead(&drawings, requests(&drawings));
        };
        let ids: HashMap<_, _> = drawings.iter().map(|own| own.at).zip(ids).collect();
        let (painter, by_layer) =
            (self.painter(&volume, &drawings)?, deliveries(drawings, &volume, 0)?);
        let (count, mut layers, mut tasks, mut jobs) =
            (by_layer.len(), Vec::new(), Vec::new(), Vec::new());
        for drawings in by_layer {
            let windows = windows(&volume, &Vec::from_iter(&drawings), count)?;
            let whole: Vec<_> = drawings.iter().map(Drawing::sheet).collect();
            for window in &windows {
                let parts = whole.iter().map(|sheet| sheet.within(window)).enumerate();
                let (sheets, numbers): (_, Numbers) =
                    parts.map(|(at, (sheet, own))| (sheet, (at, own))).unzip();
                jobs.push(job(painter, sheets));
                tasks.push((layers.len(), numbers));
            }
            let ids = drawings.iter().map(|own| ids[&own.at]).collect();
            layers.push(Layer { drawings, ids, windows, ..Layer::default() });
        }
        let mut left = Vec::new();
        for layer in layers.iter_mut().filter(|layer| layer.windows.is_empty()) {
            left.extend(self.settle(std::mem::take(layer))?);
        }
        for result in self.store.start_jobs(jobs, &[volume.store()])? {
            let (task, outcome) = result?;
            let ((layer, numbers), outcome) = (&tasks[task], part::<Outcome>(&outcome)?);
            self.report.shards += outcome.shards;
            if layers[*layer].note(outcome, numbers) {
                left.extend(self.settle(std::mem::take(&mut layers[*layer]))?);
                self.ingest.progress.report(self.report.written.min(total), total);
            }
        }
        Ok(left)
    }

    /// Puts on record what became of a layer. Gives what is left to draw of it.
    fn settle(&mut self, mut layer: Layer) -> Result<Vec<Drawing>> {
        let volume = self.volume.clone().expect("made before any task");
        let again = match layer.failures.is_empty() {
            true => self.record(volume, &layer)?,
            false => self.undo(&volume, &mut layer)?,
        };
        if again.is_empty() { Ok(Vec::new()) } else { self.plan_instead(&layer.drawings, again) }
    }

    fn record(&mut self, volume: Volume, layer: &Layer) -> Result<Requests> {
        let claimed = |(own, &id): (&Drawing, _)| {
            Ok(Recorded { id, is_drawn: false, contents: first_claim(own)?.contents })
        };
        let claimed: Vec<_> =
            layer.drawings.iter().zip(&layer.ids).map(claimed).collect::<Result<_>>()?;
        let claim = |(at, before): (usize, _)| {
            let Recorded { contents, .. } = &claimed[at];
            let untouched = contents
                .witnesses
                .iter()
                .filter(|at| !layer.windows.iter().any(|own| holds(own, at)));
            let mut witnesses = Vec::from_iter(
                untouched.chain(layer.witnesses.get(&at).into_iter().flatten()).copied(),
            );
            witnesses.sort_unstable();
            let claim = layer.drawings[at].claim(witnesses, |placed, pixels| {
                layer.checksums.get(&placed.path).map_or_else(|| pixels.checksum(), |sum| Ok(*sum))
            })?;
            Ok(Claim { before: Some(before), ..claim })
        };
        let claims: Vec<_> = claimed.iter().enumerate().map(claim).collect::<Result<_>>()?;
        match volume.records().expect("checked at the start").claim(&claims)? {
            Some(ids) => self.confirm(volume, &layer.drawings, ids, &layer.values),
            None => Ok(layer.drawings.iter().map(overdrawn).collect()),
        }
    }

    /// Takes the files that could not be decoded out of the lists again.
    fn undo(&mut self, volume: &Volume, layer: &mut Layer) -> Result<Requests> {
        if !layer.has_stored {
            let claims = layer.drawings.iter().map(first_claim).collect::<Result<Vec<_>>>()?;
            volume.records().expect("checked at the start").withdraw(&claims, &layer.ids)?;
        }
        let mut again = self.without(&layer.drawings, std::mem::take(&mut layer.failures))?;
        // Other tasks may have stored part of such a file, so it is erased as if it had moved.
        for drawing in layer.drawings.iter().filter(|_| layer.has_stored) {
            let failed = drawing.request.tiles.iter().filter(|tile| self.has_failed(&tile.path));
            again
                .entry(drawing.at)
                .or_default()
                .departed
                .extend(failed.map(|tile| tile.placed.clone()));
        }
        Ok(again)
    }
}

/// A drawing's list, before any file has been read.
fn first_claim(drawing: &Drawing) -> Result<Claim<'_>> {
    let witnesses = drawing.before.as_ref().map(|own| own.contents.witnesses.clone());
    drawing.claim(witnesses.unwrap_or_default(), |_: &Placed, _| Ok(0))
}

impl Layer {
    /// Says whether that was its last task.
    fn note(&mut self, outcome: Outcome, numbers: &Numbers) -> bool {
        self.has_stored |= outcome.failures.is_empty();
        for (sheet, stroke, cause) in outcome.failures {
            let (drawing, strokes) = &numbers[sheet];
            self.failures.push((
                *drawing,
                strokes[stroke],
                Error::new(ErrorKind::InvalidInput, cause),
            ));
        }
        for (((drawing, strokes), witnesses), sums) in
            numbers.iter().zip(outcome.witnesses).zip(outcome.checksums)
        {
            self.witnesses.entry(*drawing).or_default().extend(witnesses);
            let painted = self.drawings[*drawing].painted();
            let sums = strokes.iter().zip(sums).filter(|own| painted[*own.0].0.is_new);
            self.checksums.extend(
                sums.filter_map(|(&at, sum)| Some((painted[at].0.placed.path.clone(), sum?))),
            );
        }
        outcome
            .values
            .into_iter()
            .for_each(|(channel, range)| widen(&mut self.values, channel, range));
        self.ended += 1;
        self.ended == self.windows.len()
    }
}
