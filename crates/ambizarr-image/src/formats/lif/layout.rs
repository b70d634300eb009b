//! What the dimensions of a LIF image become: times, sections, channels, tiles or further images.

use ambizarr::{Result, ensure};
use openreadout_lif::{Axis, DimensionDesc, ImageNode, PlacementMethod, TileScan};

use crate::error::damaged;
use crate::units::{convert, length_unit};

/// Dimensions that together make one axis, the fastest first.
#[derive(Default)]
pub(super) struct Nested<'a>(pub Vec<&'a DimensionDesc>);

impl Nested<'_> {
    pub fn count(&self) -> u64 {
        self.0.iter().fold(1, |count: u64, own| count.saturating_mul(own.count.into()))
    }

    /// The position along each dimension that `index` stands for.
    pub fn positions(&self, mut index: u64) -> impl Iterator<Item = (&DimensionDesc, u64)> {
        self.0.iter().map(move |&own| {
            let position = index % u64::from(own.count);
            index /= u64::from(own.count);
            (own, position)
        })
    }

    /// In bytes.
    pub fn offset(&self, index: u64) -> u64 {
        self.positions(index).map(|(own, position)| position * own.bytes_inc).sum()
    }
}

pub(super) struct MemoryLayout<'a> {
    pub image: &'a ImageNode,
    /// Time, and the further time axes of line scans.
    pub times: Nested<'a>,
    pub sections: Nested<'a>,
    /// Each step of a spectrum becomes a channel.
    pub wavelengths: Nested<'a>,
    pub tiles: Nested<'a>,
    /// The y and x of each tile.
    pub corners: Vec<[i64; 2]>,
    /// Rotations, loops and the like, each position of which is an image of its own.
    pub series: Nested<'a>,
}

impl<'a> MemoryLayout<'a> {
    pub fn of(image: &'a ImageNode) -> Self {
        let long = || image.dimensions.iter().filter(|own| own.count > 1);
        let along = |axes: &[Axis]| {
            Nested(
                axes.iter().flat_map(|&axis| long().filter(move |own| own.axis == axis)).collect(),
            )
        };
        let corners = tile_corners(image);
        let is_apart = |own: &&DimensionDesc| match own.axis {
            Axis::Mosaic => corners.is_none(),
            axis => matches!(axis, Axis::Rotation | Axis::Other(_)),
        };
        Self {
            image,
            times: along(&[Axis::T, Axis::XtSlices, Axis::TSlices]),
            sections: along(&[Axis::Z]),
            wavelengths: along(&[Axis::Lambda]),
            tiles: if corners.is_some() { along(&[Axis::Mosaic]) } else { Nested::default() },
            series: Nested(long().filter(is_apart).collect()),
            corners: corners.unwrap_or(vec![[0, 0]]),
        }
    }

    /// Along t, c, z, y and x. The last two are of one tile.
    pub fn lengths(&self) -> [u64; 5] {
        let channels = self.wavelengths.count().saturating_mul(self.image.channels.len() as u64);
        let [height, width] = [Axis::Y, Axis::X].map(|axis| self.image.count(axis).into());
        [self.times.count(), channels, self.sections.count(), height, width]
    }

    /// Where the stage puts a series, in micrometres along y and x. A place of 0 was not recorded.
    pub fn origin(&self, series: u64) -> Option<[f64; 2]> {
        let (scan, mut positions) = (self.image.tile_scan.as_ref()?, self.series.positions(series));
        let number = positions.find(|own| own.0.axis == Axis::Mosaic).map_or(0, |own| own.1);
        let tile =
            scan.tiles.get(number as usize).filter(|own| [own.pos_y, own.pos_x] != [0.0; 2])?;
        let signed = |metres: f64, is_flipped: bool| metres * if is_flipped { -1e6 } else { 1e6 };
        let [y, x] = [signed(tile.pos_y, scan.flip_y), signed(tile.pos_x, scan.flip_x)];
        let [y, x] = if scan.swap_xy { [x, y] } else { [y, x] };
        let inset =
            |at: usize, axis| self.corners[0][at] as f64 * spacing(self.image, axis).unwrap_or(0.0);
        Some([y - inset(0, Axis::Y), x - inset(1, Axis::X)])
    }

    /// Refuses strides by which samples of `item` bytes would overlap, or lie past any file's end.
    pub fn check_strides(&self, item: u64) -> Result<()> {
        let mut long: Vec<_> = self.image.dimensions.iter().filter(|own| own.count > 1).collect();
        long.sort_by_key(|own| own.bytes_inc);
        let mut extent = item;
        for (at, own) in long.iter().enumerate() {
            let is_repeated = long[..at].iter().any(|other| other.dim_id == own.dim_id);
            let is_apart = own.bytes_inc >= extent;
            extent = own.bytes_inc.saturating_mul((own.count - 1).into()).saturating_add(extent);
            ensure!(
                is_apart && !is_repeated && extent < 1 << 60,
                damaged(format_args!("the dimension with DimID {} overlaps another", own.dim_id))
            );
        }
        Ok(())
    }
}

/// The spacing along an axis in micrometres. Where it knows none, LAS X gives each pixel a metre.
pub(super) fn spacing(image: &ImageNode, axis: Axis) -> Option<f64> {
    let dimension = image.dim(axis).filter(|own| length_unit(&own.unit).is_some())?;
    let step = convert(dimension.step()?, &dimension.unit, "micrometer");
    (step > 0.0 && step < 1e4).then_some(step)
}

/// Each tile's y and x, if the stage's positions make a mosaic of them.
fn tile_corners(image: &ImageNode) -> Option<Vec<[i64; 2]>> {
    let (count, scan) = (image.count(Axis::Mosaic), image.tile_scan.as_ref()?);
    // A scan that was stopped still lists all the tiles that were planned.
    let scan = TileScan { tiles: scan.tiles.get(..count as usize)?.to_vec(), ..scan.clone() };
    let [width, height] = [Axis::X, Axis::Y].map(|axis| image.count(axis));
    let [x, y] = [Axis::X, Axis::Y].map(|axis| spacing(image, axis).map(|step| step / 1e6));
    let mosaic = openreadout_lif::layout(count, width, height, x, y, Some(&scan));
    let corners = mosaic.placements.iter().map(|tile| [tile.y_px.into(), tile.x_px.into()]);
    // Its other methods put the tiles side by side, which the file does not say.
    (mosaic.method == PlacementMethod::StagePosition).then(|| corners.collect())
}
