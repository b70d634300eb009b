//! The steps of a delivery that keep the records, and that plan again after a failure or a rival.

use std::collections::HashMap;

use ambizarr::internal::Advice;
use ambizarr::{Region, Result, ensure};

use super::drawing::{Drawing, Request, Requests};
use super::merge::describe;
use super::paint::{Extremes, Painter};
use super::run::Run;
use crate::Volume;
use crate::render::Failure;
use crate::roles::SectionAt;
use crate::volume::Sighting;

const MOST_ATTEMPTS: u32 = 1000;

impl Run<'_> {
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
