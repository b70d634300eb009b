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
use super::tags;
use crate::error::{changed, damaged};
use crate::formats::{namespace, vendor};
use crate::limits::{MAX_SIDE, STEP_BYTES};
use crate::orientation::Orientation;
use crate::plane::{Decoder, Drain, Plane, Raw, in_steps};

/// Deflate, LZW and PackBits stay below this, and a blank page under zstd or JPEG far above it is
/// still allowed [`ALWAYS_PLAUSIBLE`].
const MAX_EXPANSION: u64 = 40_000;
const ALWAYS_PLAUSIBLE: u64 = 1 << 28;

#[derive(Debug)]
pub(super) struct Page {
    /// The rows that are stored, whatever the orientation.
    pub height: u64,
    pub width: u64,
    pub data_type: DataType,
    pub bits: u64,
    pub samples: u64,
    pub photometric: u16,
    pub is_jpeg: bool,
    /// `None` where the page has no such tag.
    pub orientation: Option<Orientation>,
    path: Input,
    is_planar: bool,
    /// Where its pixels start, if they are stored as they are, and whether they are big-endian.
    raw: Option<(u64, bool)>,
    /// `None` for a file's only page, whose list of strips is read again rather than held.
    layout: Option<PageLayout>,
}

impl Page {
    pub fn new(path: &Input, file: &TiffFile, number: usize) -> Result<Self> {
        let (layout, directory) = (layout(file, number)?, &file.ifds[number]);
        tags::check(directory, &layout)?;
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
        // A sparse file gives the pieces that it leaves out neither an offset nor a length.
        let holds_its_rows = |((&offset, &length), needed): ((&u64, &u64), u64)| {
            (offset, length) == (0, 0)
                || (offset > 0 && length >= if layout.compression == 1 { needed } else { 1 })
        };
        ensure!(
            pieces().zip(strips::needed_bytes(&layout)).all(holds_its_rows),
            damaged(format_args!("a strip or tile of page {number} has too few bytes"))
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
        let orientation =
            directory.uint(Orientation::TAG).map(|value| Orientation::from_tag(Some(value)));
        Ok(Self {
            height,
            width,
            data_type,
            bits,
            samples,
            photometric: layout.photometric,
            is_jpeg: matches!(layout.compression, 6 | 7),
            orientation: orientation.transpose()?,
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

    pub fn is_rgb(&self) -> bool {
        matches!(self.photometric, tags::RGB | tags::YCBCR)
    }

    /// Where its pixels start and how many bytes they take, if they are stored as they are.
    pub fn raw_extent(&self) -> Option<[u64; 2]> {
        Some([self.raw?.0, self.height * self.width * self.samples * self.bits / 8])
    }

    /// Its upright planes. Of a page that is stored as it is, `skip` takes those of a later page
    /// which has no directory.
    pub fn planes(self: &Arc<Self>, skip: u64) -> impl Iterator<Item = Plane> + use<> {
        let (height, width, count) = (self.height, self.width, self.separate_planes());
        let (decoder, first, step): (Arc<dyn Decoder>, _, _) = match self.raw.zip(self.raw_extent())
        {
            Some(((_, is_big_endian), [offset, bytes])) => {
                let swapped = is_big_endian.then(|| self.data_type.clone());
                let decoder = Arc::new(Raw { path: self.path.clone(), swapped });
                (decoder, offset + skip * bytes, bytes / count)
            }
            None => (self.clone(), 0, 1),
        };
        let (samples, orientation) = (self.samples / count, self.orientation.unwrap_or_default());
        (0..count).map(move |at| {
            Plane { height, width, samples, decoder: decoder.clone(), number: first + at * step }
                .oriented(orientation)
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
    let directory = file.ifds.get(number).ok_or_else(changed)?;
    let mut layout =
        PageLayout::from_ifd(directory, file.header.byte_order).map_err(vendor::failed)?;
    // The library would take a pixel of more than 64 samples as one of 64.
    layout.samples_per_pixel = tags::samples_per_pixel(directory)?;
    // Simple writers leave out the length of an uncompressed page's only strip.
    if layout.compression == 1
        && layout.expected_chunks() == 1
        && layout.offsets != [0]
        && matches!(layout.byte_counts[..], [] | [0])
    {
        layout.byte_counts = strips::needed_bytes(&layout).collect();
    }
    Ok(layout)
}
