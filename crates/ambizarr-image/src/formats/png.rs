//! PNG. Samples are taken as they are stored, whatever the gamma, and alpha is a channel.

use std::io::{BufReader, Read};

use ambizarr::internal::Advice;
use ambizarr::internal::input::{Input, InputFile};
use ambizarr::{DataType, Result, ensure};
use png::{BitDepth, ColorType, Decoder, Info, Limits, Reader, Unit};

use super::picture::{PALETTE_NOTICE, exif_orientation, size_from_resolution};
use crate::error::{changed, damaged};
use crate::limits::MAX_SIDE;
use crate::lookup::Lookup;
use crate::metadata::Conversion;
use crate::plane::{Drain, Streamed, unpack};
use crate::reading::Reading;
use crate::stack::Stack;

/// An interlaced image cannot be decoded in bands.
const MAX_INTERLACED_BYTES: usize = 128 << 20;
const METRE: f64 = 1e6;

/// A reader that has passed the chunks in front of the pixels.
fn start(file: BufReader<InputFile>) -> Result<Reader<BufReader<InputFile>>> {
    let mut decoder = Decoder::new_with_limits(file, Limits { bytes: 1 << 28 });
    decoder.set_ignore_text_chunk(true);
    decoder.set_ignore_iccp_chunk(true);
    let info = decoder.read_header_info().map_err(damaged)?;
    let (width, height) = (info.width, info.height);
    ensure!(
        u64::from(width.max(height)) <= MAX_SIDE,
        InvalidInput,
        "is {width} x {height} pixels; a side must be 1 to {MAX_SIDE}"
    );
    let bytes = info.raw_row_length().saturating_mul(height as usize);
    ensure!(
        !info.interlaced || bytes <= MAX_INTERLACED_BYTES,
        InvalidInput,
        "is interlaced and over the limit of 128 MiB; save it without interlacing"
    );
    let reader = decoder.read_info().map_err(damaged)?;
    let Info { animation_control, frame_control, .. } = reader.info();
    // Without a frame's control chunk in front, the still image is no frame of the animation.
    ensure!(
        animation_control.is_none_or(|own| own.num_frames <= 1 && frame_control.is_some()),
        InvalidInput,
        "is animated; save its frames as files of their own"
    );
    Ok(reader)
}

pub(super) fn open(path: &Input, reading: &Reading) -> Result<Stack> {
    let reader = start(BufReader::new(path.open()?))?;
    let info = reader.info();
    let data_type =
        if info.bit_depth == BitDepth::Sixteen { DataType::UInt16 } else { DataType::UInt8 };
    let orientation = exif_orientation(info.exif_metadata.as_deref())?;
    let shape = [info.height.into(), info.width.into(), info.color_type.samples() as u64];
    let mut plane = Streamed { path: path.clone(), decode }.plane(shape).oriented(orientation);
    let palette = info.palette.as_deref().filter(|_| info.color_type == ColorType::Indexed);
    let palette = palette.unwrap_or_default().as_chunks().0;
    let greys = Lookup::of_palette(palette).filter(|_| !reading.is_label);
    if let Some(greys) = &greys {
        plane = plane.looked_up(greys);
    }
    let mut stack = Stack { is_rgb: true, ..Stack::new(data_type, Vec::new(), [plane]) };
    stack.about.conversions.extend(orientation.conversion());
    stack.about.conversions.extend(greys.is_some().then_some(Conversion::Palette));
    stack.about.bits = Some(info.bit_depth as u64).filter(|&bits| bits < 8 && greys.is_none());
    if palette.iter().any(|[red, green, blue]| red != green || green != blue) {
        stack.about.notices.push(Advice::new(PALETTE_NOTICE));
    }
    let by_resolution = || {
        let dots = info.pixel_dims.filter(|dots| dots.unit == Unit::Meter)?;
        size_from_resolution([dots.yppu, dots.xppu].map(f64::from), METRE)
    };
    if let Some(sizes) = specimen_scale(path).or_else(by_resolution) {
        let [y, x] = orientation.upright(sizes);
        stack.about.measure([None, Some(y), Some(x)], "micrometer");
    }
    Ok(stack)
}

/// A pixel's height and width in micrometres, from the `sCAL` chunk, which the library passes over.
fn specimen_scale(path: &Input) -> Option<[f64; 2]> {
    let mut file = BufReader::new(path.open().ok()?);
    file.seek_relative(8).ok()?;
    loop {
        let mut head = [0; 8];
        file.read_exact(&mut head).ok()?;
        let length = u32::from_be_bytes(*head.first_chunk()?);
        match &head[4..] {
            b"IDAT" => return None,
            b"sCAL" => {
                let mut text = String::new();
                file.take(length.min(256).into()).read_to_string(&mut text).ok()?;
                // The unit 1 is the metre.
                let (x, y) = text.strip_prefix('\u{1}')?.split_once('\0')?;
                return Some([y.parse::<f64>().ok()? * METRE, x.parse::<f64>().ok()? * METRE]);
            }
            _ => file.seek_relative(i64::from(length) + 4).ok()?,
        }
    }
}

fn decode(file: BufReader<InputFile>, row_bytes: usize, drain: &mut Drain) -> Result<()> {
    let mut reader = start(file)?;
    let info = reader.info();
    let orientation = exif_orientation(info.exif_metadata.as_deref())?;
    let (bits, stored_bytes) = (info.bit_depth as usize, info.raw_row_length() - 1);
    let mut whole = Vec::new();
    if info.interlaced {
        whole.resize(
            reader
                .output_buffer_size()
                .filter(|size| *size <= MAX_INTERLACED_BYTES)
                .ok_or_else(changed)?,
            0,
        );
        reader.next_frame(&mut whole).map_err(damaged)?;
    }
    if (row_bytes * bits.min(8)).div_ceil(8) != stored_bytes {
        return Err(changed());
    }
    let mut interlaced = whole.chunks_exact(stored_bytes);
    drain(&mut |into| {
        for row in into.chunks_exact_mut(row_bytes) {
            let stored = match interlaced.next() {
                Some(stored) => stored,
                None => reader.next_row().map_err(damaged)?.ok_or_else(changed)?.data(),
            };
            if bits < 8 { unpack(stored, bits, row) } else { row.copy_from_slice(stored) }
        }
        if bits == 16 {
            DataType::UInt16.swap_bytes(into);
        }
        Ok(())
    })?;
    // The last rows' checksum comes after them.
    reader.finish().map_err(damaged)?;
    ensure!(
        exif_orientation(reader.info().exif_metadata.as_deref())? == orientation,
        InvalidInput,
        "gives its EXIF Orientation only after its pixels; save it upright"
    );
    Ok(())
}
