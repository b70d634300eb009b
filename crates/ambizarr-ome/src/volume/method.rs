//! A volume's method of downsampling: changing it, and telling when it should be changed.

use ambizarr::internal::{Advice, notify};
use ambizarr::{Region, Remedy, Result, ensure};

use super::{Description, Downsample, Unbuilt, Volume};

/// The bias is judged from at most so many blocks of level 0, of at most this size.
const SAMPLES: usize = 32;
const SAMPLE_BYTES: u64 = 1 << 20;
/// A bias below this share is not worth a rebuild. The edges of tiles alone cause less.
const NOTABLE_BIAS: f64 = 0.02;

impl Volume {
    /// Changes how its coarser levels are computed, and computes them all again. If that is
    /// interrupted, the levels count as unfinished until the next write or a repair finishes them.
    pub fn set_downsample(&mut self, method: Downsample) -> Result<()> {
        self.refresh()?;
        self.levels[0].check_writable()?;
        ensure!(
            !self.is_label() || matches!(method, Downsample::Mode | Downsample::Max),
            InvalidInput,
            "{}: is a label, whose values cannot be averaged; use mode or max",
            self.store()
        );
        // Coarser levels are all that is left of a lost object, and must not be half of each method.
        self.check_not_lost(self.levels[0].bounds())?;
        self.adopt()?;
        if let Some(inventory) =
            self.inventory().filter(|_| self.settings().is_ok_and(|own| !own.is_recorded))
        {
            if let Some(part) = self.unlisted_losses(&inventory)?.first() {
                return Err(self.advise_on_loss(inventory.loss(part), part)?);
            }
            let parts = self.levels[0].stored_parts()?;
            inventory.widen(self.unlisted_data(&inventory, &parts)?, false)?;
            inventory.list_objects(&parts)?;
        }
        let everywhere = Region::new(vec![-(1 << 62)..1 << 62; self.levels[0].bounds().rank()])?;
        self.group.update_attributes(|attributes| {
            let description = Description::parse(attributes)?;
            let Some(mut settings) = description.settings else { return Ok(()) };
            if settings.downsample != method || settings.is_foreign {
                (settings.downsample, settings.is_foreign) = (method, false);
                settings
                    .unbuilt
                    .extend((description.datasets.len() > 1).then(|| Unbuilt::new(1, &everywhere)));
                settings.store(attributes);
                attributes["ome"]["multiscales"][0]["type"] = method.to_string().into();
            }
            Ok(())
        })?;
        self.update_pyramid(&[]).map(drop)
    }

    /// The method that OME-Zarr's own attributes name, if it is one of ours.
    pub(super) fn named_method(&self) -> Option<Downsample> {
        self.group.attributes()["ome"]["multiscales"][0]["type"].as_str()?.parse().ok()
    }

    /// Gives a notice if `mean-nonfill` has left true zeros out of the coarser levels.
    pub(super) fn note_bias(&self) -> Result<()> {
        if self.downsample() != Downsample::MeanNonfill || self.levels.len() < 2 {
            return Ok(());
        }
        let share = self.share_of_skipped_zeros()?;
        if share > NOTABLE_BIAS {
            let text = format!(
                "{}: its coarser levels are too bright: `mean-nonfill` leaves out zeros, and {:.0}% of \
                 the pixels under level 1's data are 0",
                self.store(),
                share * 100.0
            );
            let remedy = [Remedy::value("downsample", Downsample::default())];
            notify::notice(
                Advice::new(text).then("; to rebuild them, `set` the volume with {}", remedy),
            );
        }
        Ok(())
    }

    /// In a sample of the squares of 2 x 2 pixels that hold any data, the share of pixels that are fill.
    fn share_of_skipped_zeros(&self) -> Result<f64> {
        let base = &self.levels[0];
        let (parts, fill) = (base.stored_parts()?, base.fill_value());
        let (mut skipped, mut all) = (0, 1);
        for part in parts
            .iter()
            .step_by(parts.len().div_ceil(SAMPLES).max(1))
            .filter(|part| part.rank() > 1)
        {
            let blocks: Vec<_> = base.blocks(part, SAMPLE_BYTES, false).collect();
            for block in
                blocks.iter().step_by(blocks.len().div_ceil(SAMPLES.div_ceil(parts.len())).max(1))
            {
                let [height, width] =
                    [2, 1].map(|back| block.shape()[block.rank() - back] as usize);
                let is_fill: Vec<_> =
                    base.read_bytes(block)?.chunks(fill.len()).map(|own| own == fill).collect();
                for rows in
                    is_fill.chunks(height * width).flat_map(|plane| plane.chunks_exact(2 * width))
                {
                    let pairs = rows[..width].chunks_exact(2).zip(rows[width..].chunks_exact(2));
                    let counts = pairs.map(|(above, below)| {
                        above.iter().chain(below).filter(|own| **own).count()
                    });
                    counts
                        .filter(|&count| count < 4)
                        .for_each(|count| (skipped, all) = (skipped + count, all + 4));
                }
            }
        }
        Ok(skipped as f64 / all as f64)
    }
}
