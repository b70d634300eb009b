//! Drawing sections into the volume, a few layers of shards at a time.
//!
//! 1. Render the sections into a batch. A file that fails to decode is left out, and the rest are
//!    planned again.
//! 2. Claim each section's new list. Of rivals only one succeeds, and the others plan again, which
//!    refuses them or adds their tiles to the winner's.
//! 3. Store the batch, and the pyramid above it.
//! 4. Record that the sections are drawn. Where a rival has changed a list meanwhile, our pixels may
//!    have landed over its own, so that part is drawn again by its list.
//!
//! If memory allows, deliveries go in several lanes at once, so that the cores code one while the
//! disk takes another. They have no shard of level 0 in common, and are as safe as any rivals.

use std::collections::BTreeMap;
use std::sync::Mutex;

use ambizarr::internal::Spares;
use ambizarr::internal::parallel::{self, lock};
use ambizarr::{ErrorKind, Result};

use super::deliver::{regions, requests};
use super::drawing::{Drawing, Requests};
use super::paint::{Painted, Painter};
use super::run::Run;
use crate::Volume;

/// A delivery of about this size loses little to a kill.
const DELIVERY_BYTES: u64 = 128 << 20;
const MOST_LANES: u64 = 3;
/// A lane needs so many times its delivery: for the pixels, their coded shards, and the next level.
const LANE_ROOM: u64 = 2;

/// What the lanes share.
struct Lanes<'a, 'r> {
    run: Mutex<&'a mut Run<'r>>,
    /// For each of them.
    memory: u64,
    spares: Spares,
    pyramid: Mutex<()>,
    progress: &'a (dyn Fn() + Sync),
}

impl Lanes<'_, '_> {
    fn deliver(&self, mut delivery: Vec<Drawing>) -> Result<()> {
        for attempt in 0.. {
            let stored = self.store(&delivery);
            let run = &mut lock(&self.run);
            let again = match stored {
                Err(error) if error.kind() == ErrorKind::Corrupt && run.ingest.replace => {
                    run.discard_damage(&delivery)?.then(|| requests(&delivery)).ok_or(error)?
                }
                again => again?,
            };
            if again.is_empty() {
                break;
            }
            run.check_attempt(attempt + 1)?;
            delivery = run.plan_instead(&delivery, again)?;
        }
        Ok(())
    }

    /// Gives what must be planned again.
    fn store(&self, delivery: &[Drawing]) -> Result<Requests> {
        let mut volume = lock(&self.run).volume.clone().expect("made before any delivery");
        // A trim may have come since the last one.
        volume.refresh()?;
        let sheets: Vec<_> = delivery.iter().map(Drawing::sheet).collect();
        let painter = lock(&self.run).painter(&volume, delivery)?;
        let Painted { batch, failures, witnesses, values } =
            Painter { memory: self.memory, ..painter }.paint(
                &volume,
                &sheets,
                &self.spares,
                self.progress,
            )?;
        if !failures.is_empty() {
            return lock(&self.run).without(delivery, failures);
        }
        let records = volume.records().expect("checked at the start");
        let claims = delivery
            .iter()
            .zip(witnesses)
            .map(|(drawing, witnesses)| drawing.claim(witnesses, |_, pixels| pixels.checksum()));
        let claims: Vec<_> = claims.collect::<Result<_>>()?;
        let Some(ids) = records.claim(&claims)? else { return Ok(requests(delivery)) };

        let (regions, form) = (regions(&volume, delivery)?, lock(&self.run).ingest.options.form);
        let (shards, pyramid_shards) =
            volume.commit_in_turn(batch.form(form), &regions, &self.pyramid)?;
        let run = &mut lock(&self.run);
        run.report.shards += shards;
        run.report.pyramid_shards += pyramid_shards;
        run.confirm(volume, delivery, ids, &values)
    }
}

impl Run<'_> {
    pub fn deliver(&mut self, drawings: Vec<Drawing>) -> Result<()> {
        let Some(volume) = self.volume.clone() else { return Ok(()) };
        let (total, done, ingest) =
            (drawings.iter().map(Drawing::stores).sum(), Mutex::new(0), self.ingest);
        let progress = || {
            let mut done = lock(&done);
            *done = u64::min(*done + 1, total);
            ingest.progress.report(*done, total);
        };
        let most_bytes = DELIVERY_BYTES.min(ingest.memory / (2 * LANE_ROOM));
        let deliveries = deliveries(drawings, &volume, most_bytes)?;
        deliveries.iter().try_for_each(|delivery| self.note_rewriting(&volume, delivery))?;
        let largest = deliveries
            .iter()
            .map(|own| own.iter().map(|own| bytes(own, &volume)).fold(0, u64::saturating_add));
        let largest = largest.max().unwrap_or(0);
        let count = (ingest.memory / LANE_ROOM / largest.max(1)).min(deliveries.len() as u64);
        let count = count.clamp(1, MOST_LANES);
        let lanes = Lanes {
            run: Mutex::new(self),
            memory: ingest.memory / count,
            spares: Spares::default(),
            pyramid: Mutex::default(),
            progress: &progress,
        };
        parallel::for_each(count as usize, deliveries.into_iter(), |own| lanes.deliver(own))?;
        // The last lane to end may not have the newest handle.
        self.volume.iter_mut().filter(|_| count > 1).try_for_each(Volume::refresh)
    }
}

/// The size of the elements that a drawing changes.
fn bytes(drawing: &Drawing, volume: &Volume) -> u64 {
    let item = volume.levels()[0].fill_value().len() as u64;
    drawing.changed().map(|part| part.size().saturating_mul(item)).fold(0, u64::saturating_add)
}

/// Groups the sections, never parting two that share a shard, which is so written once.
pub(super) fn deliveries(
    drawings: Vec<Drawing>,
    volume: &Volume,
    most_bytes: u64,
) -> Result<Vec<Vec<Drawing>>> {
    let mut layers = BTreeMap::<_, (u64, Vec<_>)>::new();
    for drawing in drawings {
        let layer = layers.entry(volume.layer_of(drawing.at)?).or_default();
        layer.0 = layer.0.saturating_add(bytes(&drawing, volume));
        layer.1.push(drawing);
    }
    let (mut deliveries, mut held) = (Vec::<Vec<_>>::new(), 0u64);
    for (bytes, sections) in layers.into_values() {
        held = held.saturating_add(bytes);
        match deliveries.last_mut().filter(|_| held <= most_bytes) {
            Some(last) => last.extend(sections),
            None => {
                deliveries.push(sections);
                held = bytes;
            }
        }
    }
    Ok(deliveries)
}
