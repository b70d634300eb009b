//! Storing a batch, and the pyramid above it.

use std::sync::Mutex;

use ambizarr::internal::commit_reducing;
use ambizarr::internal::parallel::wait_for;
use ambizarr::{Batch, Executor, Region, Result};

use super::Volume;

/// The most of a coarser level to compute while its children are written.
const IN_HAND_BYTES: u64 = 64 << 20;

impl Volume {
    /// Starts a batch of writes anywhere, for [`commit`](Self::commit).
    ///
    /// ```
    /// use ambizarr::{DataType, Form, Region, Store};
    /// use ambizarr_ome::{Volume, VolumeOptions};
    /// let options = VolumeOptions::default();
    /// let mut volume = Volume::create(&Store::memory(), DataType::UInt8, &options)?;
    /// let batch = volume.batch(1 << 30).form(Form::Bounds);
    /// for z in [3, -2] {
    ///     batch.write(&Region::new([z..z + 1, 0..2, 0..2])?, &[7u8; 4])?;
    /// }
    /// volume.commit(batch)?;
    /// let base = &volume.levels()[0];
    /// assert_eq!((base.bounds().range(0), base.form()), (-2..4, Form::Bounds));
    /// # Ok::<(), ambizarr::Error>(())
    /// ```
    pub fn batch(&self, memory: u64) -> Batch {
        self.levels[0].batch(memory).grow(true)
    }

    /// Stores a batch, and updates the pyramid. Gives the number of objects written, at all levels.
    pub fn commit(&mut self, batch: Batch) -> Result<u64> {
        let regions = batch.regions();
        self.commit_within(batch, &regions).map(|(base, coarser)| base + coarser)
    }

    /// Stores a batch within the bounds, and leaves the pyramid to others.
    pub(crate) fn commit_part(&mut self, batch: Batch) -> Result<u64> {
        let written = self.levels[0].commit(batch);
        self.as_ours(written)
    }

    /// Stores a batch whose writes lie in these regions. Gives the objects written at level 0, and
    /// at the others.
    pub(crate) fn commit_within(&mut self, batch: Batch, regions: &[Region]) -> Result<(u64, u64)> {
        self.commit_in_turn(batch, regions, &Mutex::default())
    }

    /// The same, for threads that share a `turn`. They write level 0 side by side, and the other
    /// levels one after another, since there each would spoil the other's work.
    pub(crate) fn commit_in_turn(
        &mut self,
        batch: Batch,
        regions: &[Region],
        turn: &Mutex<()>,
    ) -> Result<(u64, u64)> {
        let Some(hull) = regions.iter().cloned().reduce(|hull, next| hull.hull(&next)) else {
            return Ok((0, 0));
        };
        let is_ready = self.levels[0].bounds().contains(&hull) && !self.wants_a_level();
        let held = (!is_ready).then(|| wait_for(turn)).transpose()?;
        self.grow_to(&hull, batch.named_form())?;
        // Levels come first, so that the write knows how to reduce its chunks.
        let early = if self.wants_a_level() { self.update_pyramid(&[])? } else { 0 };
        drop(held);

        let room = IN_HAND_BYTES.min(batch.memory() / 3);
        let reduction = self.reduction(1, room)?;
        let written = commit_reducing(&mut self.levels[0], batch, reduction.as_ref());
        let written = self.as_ours(written)?;
        let _held = wait_for(turn)?;
        Ok((
            written,
            early + self.update_pyramid_from(&Executor::default(), regions, reduction, room / 4)?,
        ))
    }
}
