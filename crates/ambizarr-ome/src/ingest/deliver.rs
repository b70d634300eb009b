//! Decoding tiles into the volume, a few layers of shards at a time.

use std::collections::HashMap;

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use ambizarr::internal::parallel;
use ambizarr::{Array, Batch, Change, Error, ErrorKind, Form, Region, Result, ensure};

use super::plan::Plan;
use super::tile::Tile;
use super::{Event, Run};
use crate::Volume;
use crate::provenance::Records;
use crate::units::convert;

/// A delivery of about this size keeps the disk and the cores busy together, and loses little to a
/// kill.
const DELIVERY_BYTES: u64 = 256 << 20;
const BAND_BYTES: u64 = 8 << 20;

impl Run<'_> {
    pub(super) fn deliver(&mut self, plan: Plan) -> Result<()> {
        let Some(first) = plan.values().flatten().next() else { return Ok(()) };
        let mut volume = match self.volume.clone() {
            Some(volume) => volume,
            None => self.create_volume(first, &plan)?,
        };
        let base = volume.levels()[0].clone();
        let hull = hull(&plan)?;
        volume
            .preview(&Change::cover(&in_volume(&base, 0, &hull)?).form(self.ingest.options.form))?;
        if volume.description.settings.as_ref().is_none_or(|record| record.pattern != self.pattern)
            && self.pattern.is_some()
        {
            volume.update_settings(|record| record.pattern.clone_from(&self.pattern))?;
        }
        let total = plan.values().map(Vec::len).sum::<usize>() as u64;
        let done = AtomicU64::new(0);
        let ingest = self.ingest;
        let progress =
            || ingest.progress.report((done.fetch_add(1, Relaxed) + 1).min(total), total);
        for delivery in deliveries(plan, &base, self.ingest.memory.min(DELIVERY_BYTES))? {
            let outcome = self.store(&mut volume, delivery, &progress);
            self.volume = Some(volume.clone());
            outcome?;
        }
        Ok(())
    }

    fn create_volume(&mut self, first: &Tile, plan: &Plan) -> Result<Volume> {
        let (image, given) = (&first.file.image, &self.ingest.options);
        let mut found = given.clone().overwrite(self.ingest.overwrite);
        match (given.voxel_size, given.unit_name()?, image.voxel) {
            (None, wanted, Some((size, unit))) => {
                let wanted = wanted.unwrap_or(unit);
                found = found.voxel_size(size.map(|size| convert(size, unit, wanted))).unit(wanted);
            }
            (Some(_), Some(taken), Some((_, unit))) if given.unit.is_none() && unit != taken => {
                self.ingest.tell(Event::Notice(format!(
                    "the voxel size is taken in {taken}s, though the images have theirs in \
                     {unit}s; --unit says otherwise"
                )));
            }
            _ => {}
        }
        if given.form == Some(Form::OffsetKeys) && given.levels.is_none() {
            self.ingest.tell(Event::Notice("an offset-keys volume has no pyramid".to_owned()));
        }
        found.channels = (image.channels > 1).then_some(image.channels);
        let hull = hull(plan)?;
        ensure!(
            given.form != Some(Form::Plain) || hull.lower().iter().all(|&at| at >= 0),
            InvalidInput,
            "the images span {hull}, but a plain volume starts at 0; name another form, or none"
        );
        Volume::open_or_create(self.store, &image.data_type, given, &found)
    }

    fn store(
        &mut self,
        volume: &mut Volume,
        mut delivery: Vec<Vec<Tile>>,
        progress: &(impl Fn() + Sync),
    ) -> Result<()> {
        let batch = loop {
            let (batch, failures) = self.decode(volume, &delivery, progress)?;
            if failures.is_empty() {
                break batch;
            }
            // Part of a bad file is in the batch already, so the others are decoded again.
            delivery.iter_mut().for_each(|tiles| {
                tiles.retain(|tile| !failures.contains_key(&tile.path().to_string()))
            });
            failures.into_values().for_each(|error| self.fail(error));
        };
        let tiles = || delivery.iter().flatten();
        let replaced: Vec<_> = tiles().flat_map(|tile| tile.replaces.clone()).collect();
        // Were we killed below, the old file must not count as done.
        Records(&volume.levels()[0]).change(&replaced, &[])?;
        let (shards, pyramid_shards) =
            volume.commit_counting(batch.form(self.ingest.options.form))?;
        Records(&volume.levels()[0])
            .change(&[], &tiles().map(Tile::record).collect::<Result<Vec<_>>>()?)?;
        for old in replaced.iter().filter(|_| !self.ingest.replace) {
            self.ingest.tell(Event::Notice(format!(
                "`{}` has changed, and has replaced section {}",
                old.file, old.at[0]
            )));
        }
        self.report.written += tiles().count() as u64;
        self.report.shards += shards;
        self.report.pyramid_shards += pyramid_shards;
        Ok(())
    }

    /// Sections are decoded side by side, and the tiles of each in order. Also gives the files
    /// that failed.
    fn decode(
        &self,
        volume: &Volume,
        delivery: &[Vec<Tile>],
        progress: &(impl Fn() + Sync),
    ) -> Result<(Batch, HashMap<String, Error>)> {
        let threads = parallel::threads() as u64;
        let band_bytes = (self.ingest.memory / (8 * threads)).clamp(1 << 16, BAND_BYTES);
        let batch = volume.batch(self.ingest.memory.saturating_sub(2 * threads * band_bytes));
        let failures = parallel::map(threads as usize, delivery.iter(), |tiles| {
            let mut failures = Vec::new();
            for tile in tiles {
                match paint(&batch, &volume.levels()[0], tile, band_bytes) {
                    Err(error) if error.kind() == ErrorKind::InvalidInput => {
                        failures.push((tile.path().to_string(), error))
                    }
                    outcome => outcome?,
                }
                progress();
            }
            Ok(failures)
        })?;
        Ok((batch, failures.into_iter().flatten().collect()))
    }
}

fn paint(batch: &Batch, base: &Array, tile: &Tile, band_bytes: u64) -> Result<()> {
    let (image, region) = (&tile.file.image, tile.region()?);
    for old in &tile.replaces {
        for part in Region::at(&old.at, &[1, old.shape[0], old.shape[1]])?.minus(&region) {
            (0..image.channels)
                .try_for_each(|channel| batch.clear(&in_volume(base, channel, &part)?))?;
        }
    }
    image.decode(tile.section, band_bytes, |band| {
        let rows = tile.at[1] + band.rows.start as i64..tile.at[1] + band.rows.end as i64;
        batch.write_bytes(
            &in_volume(base, band.channel, &region.with_range(1, rows)?)?,
            band.bytes,
        )?;
        parallel::checkpoint()
    })?;
    // Here the file is still in the cache, and other threads have work.
    tile.record().map(drop)
}

/// A box in z, y and x as a region of the volume, whose other axes are channels or of length 1.
fn in_volume(base: &Array, channel: u64, part: &Region) -> Result<Region> {
    let leading = (0..base.bounds().rank() - 3).map(|axis| {
        let at = base.bounds().lower()[axis]
            + if base.bounds().shape()[axis] > 1 { channel as i64 } else { 0 };
        at..at + 1
    });
    Region::new(leading.chain(part.ranges()))
}

fn hull(plan: &Plan) -> Result<Region> {
    let mut regions = plan.values().flatten().map(Tile::region);
    let first = regions.next().unwrap_or_else(|| Region::new([0..0, 0..0, 0..0]))?;
    regions.try_fold(first, |hull, next| Ok(hull.hull(&next?)))
}

/// Groups the sections, never parting two that share a shard, which is so written once.
fn deliveries(plan: Plan, base: &Array, most_bytes: u64) -> Result<Vec<Vec<Vec<Tile>>>> {
    let mut layers: Vec<(i64, u64, Vec<_>)> = Vec::new();
    for tiles in plan.into_values() {
        let objects = base.round_to_objects(&in_volume(base, 0, &tiles[0].region()?)?);
        let layer = objects.lower()[objects.rank() - 3];
        let pixels: u64 = tiles
            .iter()
            .map(|tile| tile.shape()[0] * tile.shape()[1] * tile.file.image.channels)
            .sum();
        let bytes = pixels * base.fill_value().len() as u64;
        match layers.last_mut().filter(|last| last.0 == layer) {
            Some(last) => {
                last.1 += bytes;
                last.2.push(tiles);
            }
            None => layers.push((layer, bytes, vec![tiles])),
        }
    }
    let (mut deliveries, mut held) = (Vec::<Vec<_>>::new(), 0);
    for (_, bytes, sections) in layers {
        held += bytes;
        match deliveries.last_mut().filter(|_| held <= most_bytes / 4 * 3) {
            Some(last) => last.extend(sections),
            None => {
                deliveries.push(sections);
                held = bytes;
            }
        }
    }
    Ok(deliveries)
}
