//! Drawing sections into the volume, a few layers of shards at a time.
//!
//! 1. Render the sections into a batch. A file that fails to decode is left out, and the rest are
//!    planned again.
//! 2. Claim each section's new list. Of rivals only one succeeds, and the others plan again, which
//!    refuses them or adds their tiles to the winner's.
//! 3. Store the batch, and the pyramid above it.
//! 4. Record that the sections are drawn. Where a rival has changed a list meanwhile, our pixels may
//!    have landed over its own, so that part is drawn again by its list.

use std::collections::{BTreeMap, HashMap};
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use ambizarr::internal::Advice;
use ambizarr::{ErrorKind, Region, Result, ensure};

use super::drawing::{Drawing, Request, Requests};
use super::merge::describe;
use super::paint::{Extremes, FOR_TILES, Painted, Painter};
use super::run::Run;
use crate::Volume;
use crate::render::Failure;
use crate::roles::SectionAt;
use crate::volume::Sighting;

/// A delivery of about this size keeps the disk and the cores busy together, and loses little to a
/// kill.
const DELIVERY_BYTES: u64 = 256 << 20;
const MOST_ATTEMPTS: u32 = 1000;

impl Run<'_> {
    pub fn deliver(&mut self, drawings: Vec<Drawing>) -> Result<()> {
        let Some(volume) = self.volume.clone() else { return Ok(()) };
        let (total, done, ingest) =
            (drawings.iter().map(Drawing::stores).sum(), AtomicU64::new(0), self.ingest);
        let progress =
            || ingest.progress.report((done.fetch_add(1, Relaxed) + 1).min(total), total);
        for mut delivery in deliveries(drawings, &volume, ingest.memory.min(DELIVERY_BYTES))? {
            self.note_rewriting(&volume, &delivery)?;
            for attempt in 0.. {
                self.check_attempt(attempt)?;
                let again = match self.store(&delivery, &progress) {
                    Err(error) if error.kind() == ErrorKind::Corrupt && ingest.replace => {
                        match self.discard_damage(&delivery)? {
                            true => requests(&delivery),
                            false => return Err(error),
                        }
                    }
                    again => again?,
                };
                if again.is_empty() {
                    break;
                }
                delivery = self.plan_instead(&delivery, again)?;
            }
        }
        Ok(())
    }

    /// Gives up once rivals have spoiled too many attempts.
    pub fn check_attempt(&self, attempt: u32) -> Result<()> {
        ensure!(
            attempt < MOST_ATTEMPTS,
            Conflict,
            "{}: other writers keep changing these sections",
            self.store
        );
        Ok(())
    }

    /// Plans again some sections of a delivery. Its tiles that were done before have been counted once.
    pub fn plan_instead(&mut self, delivery: &[Drawing], again: Requests) -> Result<Vec<Drawing>> {
        let done = delivery.iter().map(|own| own.request.tiles.len() as u64 - own.stores());
        let (skipped, counted) = (self.report.skipped, done.sum::<u64>());
        let drawings = self.plan_again(again)?;
        self.report.skipped = skipped.max(self.report.skipped.saturating_sub(counted));
        Ok(drawings)
    }

    /// Draws the sections that are claimed and not drawn.
    pub fn finish_recorded(&mut self) -> Result<()> {
        let mut undrawn = Requests::new();
        if let Some(records) = self.volume.as_ref().and_then(Volume::records) {
            records.scan(
                |_, is_drawn| !is_drawn,
                |sections| {
                    undrawn.extend(sections.into_keys().map(|at| (at, Request::default())));
                    Ok(())
                },
            )?;
        }
        let drawings = self.plan_again(undrawn)?;
        self.deliver(drawings)
    }

    /// Gives what must be planned again.
    fn store(&mut self, delivery: &[Drawing], progress: &(dyn Fn() + Sync)) -> Result<Requests> {
        let mut volume = self.volume.clone().expect("made before any delivery");
        // A trim may have come since the last one.
        volume.refresh()?;
        let sheets: Vec<_> = delivery.iter().map(Drawing::sheet).collect();
        let Painted { batch, failures, witnesses, values } =
            self.painter(&volume, delivery)?.paint(&volume, &sheets, progress)?;
        if !failures.is_empty() {
            return self.without(delivery, failures);
        }
        let records = volume.records().expect("checked at the start");
        let claims = delivery
            .iter()
            .zip(witnesses)
            .map(|(drawing, witnesses)| drawing.claim(witnesses, |_, pixels| pixels.checksum()));
        let claims: Vec<_> = claims.collect::<Result<_>>()?;
        let Some(ids) = records.claim(&claims)? else { return Ok(requests(delivery)) };

        let regions = regions(&volume, delivery)?;
        let (shards, pyramid_shards) =
            volume.commit_within(batch.form(self.ingest.options.form), &regions)?;
        self.report.shards += shards;
        self.report.pyramid_shards += pyramid_shards;
        self.confirm(volume, delivery, ids, &values)
    }

    /// Records that these lists are drawn. Gives what a rival's lists oblige us to draw again.
    pub fn confirm(
        &mut self,
        mut volume: Volume,
        delivery: &[Drawing],
        ids: Vec<u64>,
        values: &Extremes,
    ) -> Result<Requests> {
        let roles = volume.roles()?;
        let sightings = self.sightings(&volume, delivery.iter())?.into_iter();
        let origin = roles.five(&volume.levels()[0].origin())[1];
        volume.describe_channels(
            &sightings
                .map(|(c, own)| (c, Sighting { values: values.get(&(c + origin)).copied(), ..own }))
                .collect::<Vec<_>>(),
        )?;
        let drawn: Vec<_> = delivery.iter().map(|drawing| drawing.at).zip(ids).collect();
        let overtaken = volume.records().expect("checked at the start").confirm(&drawn)?;

        self.volume = Some(volume);
        self.report.written += delivery.iter().map(Drawing::stores).sum::<u64>();
        delivery.iter().for_each(|drawing| self.tell_of_changes(drawing));
        Ok(delivery.iter().filter(|own| overtaken.contains(&own.at)).map(overdrawn).collect())
    }

    pub fn painter(&self, volume: &Volume, delivery: &[Drawing]) -> Result<Painter> {
        let measures = volume.roles()?.channel.is_some()
            || !volume.channels().is_empty()
            || self.sightings(volume, delivery.iter())?.iter().any(|own| own.1.is_told());
        Ok(Painter { memory: self.ingest.memory, holds_labels: self.holds_labels(), measures })
    }

    /// The delivery's requests, less the files that failed. Part of those is in the batch already.
    pub fn without(&mut self, delivery: &[Drawing], failures: Vec<Failure>) -> Result<Requests> {
        let mut failed = HashMap::new();
        for (scene, layer, error) in failures {
            let (drawing, brought) = (&delivery[scene], delivery[scene].painted()[layer].0.brought);
            let is_needed =
                brought.is_none_or(|at| {
                    drawing.list.slots.iter().any(|slot| {
                        slot.brought == Some(at) && !slot.is_new && !slot.placed.is_fresh
                    })
                });
            match brought.filter(|_| !is_needed) {
                Some(at) => {
                    _ = failed.entry(drawing.request.tiles[at].path.clone()).or_insert(error)
                }
                None => {
                    return Err(error.advise(format_args!(
                        "drawing {} needs that tile too",
                        describe(drawing.at)
                    )));
                }
            }
        }
        let mut requests = requests(delivery);
        requests
            .values_mut()
            .for_each(|request| request.tiles.retain(|tile| !failed.contains_key(&tile.path)));
        failed.into_iter().for_each(|(path, error)| self.fail(&path, error));
        Ok(requests)
    }

    fn tell_of_changes(&self, drawing: &Drawing) {
        let section = describe(drawing.at);
        if self.table.is_some() && !drawing.list.dropped.is_empty() {
            self.ingest.note(Advice::new(format_args!(
                "{section} no longer has the tiles that the table leaves out: {}",
                drawing.list.dropped.join(", ")
            )));
        }
        let is_replaced = |slot: &&super::merge::Slot| {
            slot.is_new && drawing.list.erased.iter().any(|old| old.file == slot.placed.file)
        };
        for slot in drawing.list.slots.iter().filter(|_| !self.ingest.replace).filter(is_replaced) {
            self.ingest.note(Advice::new(format_args!(
                "`{}` has changed, and has replaced {section}",
                slot.placed.file
            )));
        }
    }
}

/// Asks for what a drawing has painted to be drawn again, by the list that is on record.
pub(super) fn overdrawn(drawing: &Drawing) -> (SectionAt, Request) {
    let painted = drawing.painted().into_iter().map(|own| own.0.placed.clone());
    let overdrawn = painted.chain(drawing.list.erased.iter().cloned()).collect();
    (drawing.at, Request { overdrawn, ..Request::default() })
}

/// Regions of level 0 that hold all that the drawings change.
pub(super) fn regions(volume: &Volume, drawings: &[Drawing]) -> Result<Vec<Region>> {
    let roles = volume.roles()?;
    let of_section = |own: &Drawing| {
        Vec::from_iter(few(own.changed()).iter().map(|part| roles.region(own.at, part)))
    };
    drawings.iter().flat_map(of_section).collect()
}

pub(super) fn requests(delivery: &[Drawing]) -> Requests {
    delivery.iter().map(|drawing| (drawing.at, drawing.request.clone())).collect()
}

/// The same boxes, or their hull if that is not much more, since the pyramid's work grows with both.
fn few<'r>(boxes: impl Iterator<Item = &'r Region>) -> Vec<Region> {
    let boxes: Vec<_> = boxes.cloned().collect();
    let size = boxes.iter().map(Region::size).fold(0, u64::saturating_add);
    let hull = boxes.iter().cloned().reduce(|hull, next| hull.hull(&next));
    hull.filter(|hull| hull.size() / 2 <= size).map_or(boxes, |hull| vec![hull])
}

/// Groups the sections, never parting two that share a shard, which is so written once.
pub(super) fn deliveries(
    drawings: Vec<Drawing>,
    volume: &Volume,
    most_bytes: u64,
) -> Result<Vec<Vec<Drawing>>> {
    let (base, mut layers) = (&volume.levels()[0], BTreeMap::<_, (u64, Vec<_>)>::new());
    for drawing in drawings {
        let layer = layers.entry(volume.layer_of(drawing.at)?).or_default();
        layer.0 = drawing
            .changed()
            .map(|part| part.size().saturating_mul(base.fill_value().len() as u64))
            .fold(layer.0, u64::saturating_add);
        layer.1.push(drawing);
    }
    let (mut deliveries, mut held) = (Vec::<Vec<_>>::new(), 0u64);
    for (bytes, sections) in layers.into_values() {
        held = held.saturating_add(bytes);
        match deliveries.last_mut().filter(|_| held <= most_bytes - most_bytes / FOR_TILES) {
            Some(last) => last.extend(sections),
            None => {
                deliveries.push(sections);
                held = bytes;
            }
        }
    }
    Ok(deliveries)
}
