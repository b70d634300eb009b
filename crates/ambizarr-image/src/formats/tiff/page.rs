//! The pixels of one TIFF page.
//!
//! Common codings go through [`strips`](super::strips), which streams, since many instruments write
//! a section of any size as one strip. The library decodes the rest, a row of strips or tiles at a
//! time.

use std::path::Path;
use std::sync::Arc;

use ambizarr::internal::input::{Input, is_url};
use ambizarr::{DataType, Result, ensure};
use openreadout_tiff::{ByteOrder, ByteSource, PageLayout, SampleSelect, TiffFile, decode};

use super::strips::{self, Rows};
use crate::error::{changed, damaged};
use crate::formats::{namespace, vendor};
use crate::limits::{MAX_CHANNELS, MAX_SIDE, STEP_BYTES};
use crate::plane::{Decoder, Drain, Plane, Raw, in_steps};

/// Deflate, LZW and PackBits stay below this, and a blank page under zstd or JPEG far above it is
/// still allowed [`ALWAYS_PLAUSIBLE`].
const MAX_EXPANSION: u64 = 40_000;
const ALWAYS_PLAUSIBLE: u64 = 1 << 28;

#[derive(Debug)]
pub(super) struct Page {
    pub height: u64,
    pub width: u64,
    pub data_type: DataType,
    pub bits: u64,
    pub samples: u64,
    pub is_rgb: bool,
    /// Whether it is coded as photographs are.
    pub is_a_picture: bool,
    path: Input,
    is_planar: bool,
    /// Where its pixels start, if they are stored as they are, and whether they are big-endian.
    raw: Option<(u64, bool)>,
    /// `None` for a file's only page, whose list of strips is read again rather than held.
    layout: Option<PageLayout>,
}

impl Page {
    pub fn new(path: &Input, file: &TiffFile, number: usize) -> Result<Self> {
        let layout = layout(file, number)?;
        let (height, width) = (u64::from(layout.height), u64::from(layout.width));
        let (bits, samples) =
            (u64::from(layout.bits_per_sample), u64::from(layout.samples_per_pixel));
        let sides = [
            height,
            width,
            layout.chunk_height.min(layout.height).into(),
            layout.chunk_width.into(),
        ];
        let is_sound = sides.iter().all(|side| (1..=MAX_SIDE).contains(side));
        ensure!(
            is_sound,
            InvalidInput,
            "is {width} x {height} pixels; a side, and a tile's, must be 1 to {MAX_SIDE}"
        );
        ensure!(
            (1..=MAX_CHANNELS).contains(&samples),
            InvalidInput,
            "has {samples} channels; the limit is {MAX_CHANNELS}"
        );
        ensure!(
            file.ifds[number].uint(32997).unwrap_or(1) == 1,
            InvalidInput,
            "has pages with depth, which is unsupported; save it as flat pages"
        );
        ensure!(
            decode::is_decoded(layout.compression)
                || strips::COMPRESSIONS.contains(&layout.compression),
            InvalidInput,
            "has the unsupported compression {}",
            layout.compression_name()
        );
        let data_type = vendor::data_type(layout.pixel_type().map_err(vendor::failed)?)?;
        let pieces = || layout.offsets.iter().zip(&layout.byte_counts);
        ensure!(
            pieces().count() as u64 >= layout.expected_chunks(),
            damaged("it lists too few strips or tiles")
        );
        let is_within =
            pieces().all(|(offset, length)| offset.saturating_add(*length) <= file.file_len);
        ensure!(
            is_within,
            InvalidInput,
            "is truncated: page {number} ends past the end of the file"
        );
        let (bytes, is_sparse) =
            (height * (width * samples * bits).div_ceil(8), layout.byte_counts.contains(&0));
        let room = if layout.compression == 1 {
            file.file_len
        } else {
            file.file_len.saturating_mul(MAX_EXPANSION).max(ALWAYS_PLAUSIBLE)
        };
        let room = if is_sparse { room.saturating_mul(MAX_EXPANSION) } else { room };
        ensure!(
            bytes <= room,
            damaged(format_args!(
                "{} bytes are too few for {width} x {height} pixels",
                file.file_len
            ))
        );
        strips::check_memory(&layout)?;
        let raw = strips::raw_offset(&layout).map(|at| (at, layout.byte_order == ByteOrder::Big));
        Ok(Self {
            height,
            width,
            data_type,
            bits,
            samples,
            is_rgb: matches!(layout.photometric, 2 | 6),
            is_a_picture: bits <= 8
                && (matches!(layout.compression, 6 | 7) || matches!(layout.photometric, 2 | 3 | 6)),
            path: path.to_owned(),
            is_planar: layout.planar == 2,
            layout: (file.ifds.len() > 1 && raw.is_none()).then_some(layout),
            raw,
        })
    }

    pub fn kind(&self) -> (&DataType, u64) {
        (&self.data_type, self.samples)
    }

    /// How many planes it has, each with its share of the samples.
    pub fn separate_planes(&self) -> u64 {
        if self.is_planar { self.samples } else { 1 }
    }

    /// Its size, if it is stored as it is.
    pub fn raw_bytes(&self) -> Option<u64> {
        self.raw.map(|_| self.height * self.width * self.samples * self.bits / 8)
    }

    pub fn planes(self: &Arc<Self>) -> impl Iterator<Item = Plane> + use<> {
        let (decoder, first): (Arc<dyn Decoder>, _) = match self.raw {
            Some((offset, swaps)) => (
                Arc::new(Raw {
                    path: self.path.clone(),
                    swapped: swaps.then(|| self.data_type.clone()),
                }),
                offset,
            ),
            None => (self.clone(), 0),
        };
        let (height, width, count) = (self.height, self.width, self.separate_planes());
        let samples = self.samples / count;
        (first..first + count).map(move |number| Plane {
            height,
            width,
            samples,
            decoder: decoder.clone(),
            number,
        })
    }
}

impl Decoder for Page {
    fn path(&self) -> &Path {
        &self.path
    }

    fn decode(&self, plane: &Plane, row_bytes: usize, drain: &mut Drain) -> Result<()> {
        let reopen =
            || TiffFile::open_in(&namespace::of(&self.path), &self.path).map_err(vendor::failed);
        let reread = || layout(&reopen()?.0, 0);
        let layout = self.layout.clone().map_or_else(reread, Ok)?;
        let found = [
            layout.height,
            layout.width,
            layout.bits_per_sample.into(),
            layout.samples_per_pixel.into(),
        ];
        ensure!(
            found.map(u64::from) == [self.height, self.width, self.bits, self.samples],
            changed()
        );
        if strips::can_stream(&layout) {
            let file = self.path.open()?;
            let mut rows = Rows::new(&file, &layout, plane.number);
            return drain(&mut |into| {
                into.chunks_exact_mut(row_bytes).try_for_each(|row| rows.next(row).map_err(damaged))
            });
        }
        let mut source = match is_url(&self.path) {
            true => reopen()?.1,
            false => ByteSource::open(&self.path).map_err(vendor::failed)?,
        };
        source.order = layout.byte_order;
        let samples = if self.separate_planes() > 1 {
            SampleSelect::One(plane.number as u16)
        } else {
            SampleSelect::All
        };
        let step =
            (STEP_BYTES / 4 / row_bytes as u64).max(1).next_multiple_of(layout.chunk_height.into());
        in_steps(plane, step, row_bytes, drain, |first, rows| {
            let part = openreadout_core::Region::new(0, first as u32, layout.width, rows as u32);
            decode::read_region(&mut source, &layout, samples, part, None).map_err(vendor::failed)
        })
    }
}

fn layout(file: &TiffFile, number: usize) -> Result<PageLayout> {
    PageLayout::from_ifd(file.ifds.get(number).ok_or_else(changed)?, file.header.byte_order)
        .map_err(vendor::failed)
}
