//! Writing: the pixels of level 0, then the inventory, and then the pyramid above them.

use ambizarr::{Array, Batch, Element, Group, Region, Result, ensure};

use super::{Round, Settings, Turns, Volume};
use crate::inventory::Update;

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
        let count = self.commit_within(batch, regions.clone())?;
        self.measure_stored(&regions).map(|()| count)
    }

    /// Grows to hold `region`, writes its elements in C order, and updates the pyramid.
    pub fn write<T: Element>(&mut self, region: &Region, data: &[T]) -> Result<()> {
        self.levels[0].check_type::<T>()?;
        self.write_bytes(region, bytemuck::cast_slice(data))
    }

    /// Like [`write`](Self::write), from the bytes of the elements.
    pub fn write_bytes(&mut self, region: &Region, data: &[u8]) -> Result<()> {
        let size = region.size().checked_mul(self.levels[0].fill_value().len() as u64);
        ensure!(
            size == Some(data.len() as u64),
            InvalidInput,
            "{}: {} bytes do not fill {region}",
            self.store(),
            data.len()
        );
        if region.is_empty() {
            return Ok(());
        }
        self.grow_to(region, None)?;
        self.write_regions(std::slice::from_ref(region), |base| base.write_bytes(region, data))?;
        self.measure_written(region, data)
    }

    /// Has `write` fill these regions of level 0, which lie within the bounds. Then records them as
    /// stored, and updates the pyramid and the display ranges.
    pub fn write_with(
        &mut self,
        regions: &[Region],
        write: impl FnOnce(&Array) -> Result<()>,
    ) -> Result<()> {
        self.write_regions(regions, write)?;
        self.measure_stored(regions)
    }

    fn write_regions(
        &mut self,
        regions: &[Region],
        write: impl FnOnce(&Array) -> Result<()>,
    ) -> Result<()> {
        let update = Update::written(regions.to_vec());
        if update.regions.is_empty() {
            return Ok(());
        }
        self.as_ours(
            update.regions.iter().try_for_each(|own| self.levels[0].check_can_write(own)),
        )?;
        self.adopt()?;
        self.prepare_write(&update.regions)?;
        self.as_ours(write(&self.levels[0]))?;
        let stale = [self.record(&update)?, update.regions].concat();
        self.update_pyramid(&stale).map(drop)
    }

    /// Has `write` fill some `regions` of an array that was opened alone. If the array is level 0 of
    /// one of our volumes, that is a [write to the volume](Self::write_with). Its other levels are
    /// refused.
    pub fn write_array(
        array: &Array,
        regions: impl FnOnce() -> Vec<Region>,
        write: impl FnOnce(&Array) -> Result<()>,
    ) -> Result<()> {
        // Other arrays are spared the look at the groups above them.
        let is_an_image =
            array.dimension_names().last().is_some_and(|name| name.as_deref() == Some("x"));
        let owner = if is_an_image { Self::owning(array)? } else { None };
        let group = owner.as_ref().map(Group::open).transpose()?;
        let Some(group) = group.filter(|group| Settings::is_in(&group.attributes())) else {
            return write(array);
        };
        let (mut volume, place) = (Self::from_group(group)?, array.store());
        array.check_writable()?;
        let upwards = std::iter::successors(place.parent(), |(above, _)| above.parent());
        ensure!(
            volume.paths()[0].rsplit('/').zip(upwards).all(|(name, (_, own))| name == own),
            InvalidInput,
            "{place}: is computed from level 0 of its volume, and cannot be written; write to {}",
            volume.store()
        );
        ensure!(
            volume.levels[0].origin() == array.origin(),
            Conflict,
            "{place}: has been translated since it was opened; open it again"
        );
        volume.write_with(&regions(), write)
    }

    /// What every direct write to these regions does before its first pixel.
    pub(super) fn prepare_write(&mut self, regions: &[Region]) -> Result<()> {
        self.check_covers_losses(regions)?;
        self.upgrade_record(regions)
    }

    /// Stores a batch within the bounds, and leaves the record and the pyramid to others.
    pub(crate) fn commit_part(&mut self, batch: Batch) -> Result<u64> {
        let written = self.levels[0].commit(batch);
        self.as_ours(written)
    }

    /// Stores a batch that fills these regions. Gives the number of objects written, at all levels.
    pub(crate) fn commit_within(&mut self, batch: Batch, regions: Vec<Region>) -> Result<u64> {
        self.prepare_write(&regions)?;
        let (update, turns) = (Update::written(regions), Turns::default());
        let round = Round::new(update.clone(), batch.memory() / 3);
        let (base, early) = self.commit_in_round(batch, &update.regions, &round, &turns)?;
        Ok(base + early + self.end_round(&round, &update, &turns)?)
    }

    /// Records a write in the inventory. Gives the other regions whose pyramid that makes stale.
    pub(crate) fn record(&self, update: &Update) -> Result<Vec<Region>> {
        let reweighed = self.inventory().map(|inventory| inventory.record(update)).transpose()?;
        Ok(reweighed.filter(|_| self.downsample().is_weighted()).unwrap_or_default())
    }
}
