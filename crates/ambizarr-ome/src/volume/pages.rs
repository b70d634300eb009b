//! Writing a page into a volume by a transform.

use ambizarr::{Element, Region, Result, ensure};
use ambizarr_image::Image;

use crate::effects::Effects;
use crate::placement::{Blend, Placement};
use crate::resample::{Companions, Emit, Footprint, Layer, Renderer, Scene};
use crate::roles::one;
use crate::{Downsample, Volume};

const MEMORY: u64 = 1 << 30;

impl Volume {
    /// Writes a page of `shape`, in y and x, at a fractional position or through a `matrix`.
    ///
    /// `section` has a coordinate for each axis before y. The centre of the pixel in row `r` and
    /// column `q` lands at `at + matrix * [r, q]`. Values are interpolated linearly, or for labels
    /// taken from the nearest pixel, and only elements that the page covers are written.
    ///
    /// ```
    /// use ambizarr::{DataType, Region, Store};
    /// use ambizarr_ome::{Volume, VolumeOptions};
    /// let mut volume = Volume::create(&Store::memory(), DataType::UInt8, &VolumeOptions::default())?;
    /// volume.write_page(&[-3], [0.0, 0.5], [[1.0, 0.0], [0.0, 1.0]], [1, 3], &[10u8, 20, 40])?;
    /// assert_eq!(volume.levels()[0].read::<u8>(Region::new([-3..-2, 0..1, 1..3])?)?, [15, 30]);
    /// # Ok::<(), ambizarr::Error>(())
    /// ```
    pub fn write_page<T: Element>(
        &mut self,
        section: &[i64],
        at: [f64; 2],
        matrix: [[f64; 2]; 2],
        shape: [u64; 2],
        data: &[T],
    ) -> Result<()> {
        self.levels()[0].check_type::<T>()?;
        self.write_pages(
            &Region::new(section.iter().copied().map(one))?,
            at,
            matrix,
            shape,
            bytemuck::cast_slice(data),
        )
    }

    /// Like [`write_page`](Self::write_page), from the bytes of a page for each of `sections`.
    pub fn write_pages(
        &mut self,
        sections: &Region,
        at: [f64; 2],
        matrix: [[f64; 2]; 2],
        shape: [u64; 2],
        data: &[u8],
    ) -> Result<()> {
        let (base, store) = (self.levels()[0].clone(), self.store());
        let (rank, item) = (base.bounds().rank(), base.fill_value().len() as u64);
        ensure!(
            sections.rank() + 2 == rank,
            InvalidInput,
            "{store}: has {rank} axes, but {} coordinates were given",
            sections.rank() + 2
        );
        let size =
            [shape[0], shape[1], item].into_iter().try_fold(sections.size(), u64::checked_mul);
        ensure!(
            size == Some(data.len() as u64),
            InvalidInput,
            "{store}: {} bytes are not pages of {shape:?}",
            data.len()
        );
        ensure!(
            shape.iter().all(|&side| side < 1 << 30),
            InvalidInput,
            "{store}: a page of {shape:?} is too large to transform"
        );
        let placement = Placement::new(at, matrix).map_err(|error| error.at(store))?;
        let footprint = Footprint { placement, shape, bounds: placement.bounds(0..1, shape)? };
        if data.is_empty() || footprint.bounds.is_empty() {
            return Ok(());
        }
        let scenes = data.chunks_exact((shape[0] * shape[1] * item) as usize).map(|page| {
            let pixels = Box::new(move |_, emit: &mut Emit| emit(0, 0..shape[0], page.to_vec()));
            let layer = Layer {
                footprint: footprint.clone(),
                effects: Effects::default(),
                parts: vec![footprint.bounds.clone()],
                pixels,
            };
            Scene { erased: Vec::new(), layers: vec![layer], blend: Blend::Last }
        });
        let places: Vec<_> =
            sections.blocks(sections.lower(), &[&vec![1; sections.rank()]], 1).collect();
        let region = |sections: &Region, part: &Region| {
            Region::new(sections.ranges().chain(part.ranges().skip(1)))
        };
        let is_nearest = self.downsample() == Downsample::Mode;
        let renderer = Renderer {
            data_type: base.dtype(),
            fill: base.fill_value(),
            is_nearest,
            memory: MEMORY,
            companions: &Companions::new(Image::open, store.inputs(), 0),
        };
        let batch = self.batch(MEMORY);
        let sink = |scene: usize, part: &Region, bytes: Option<Vec<u8>>| {
            batch.write_bytes(&region(&places[scene], part)?, bytes.unwrap_or_default())
        };
        if let Some((.., error)) =
            renderer.render(&scenes.collect::<Vec<_>>(), &sink, &|_, _| {})?.pop()
        {
            return Err(error);
        }
        self.commit_within(batch, vec![region(sections, &footprint.bounds)?])?;
        self.measure_written(
            &region(sections, &Region::at(&[0; 3], &[1, shape[0], shape[1]])?)?,
            data,
        )
    }
}
