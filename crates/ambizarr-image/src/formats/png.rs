//! PNG. Samples are taken as they are stored, so a palette image gives its indices.

use std::io::BufReader;

use ambizarr::internal::input::{Input, InputFile};
use ambizarr::{DataType, Result, ensure};
use png::{BitDepth, Decoder, Limits};

use crate::error::{changed, damaged};
use crate::plane::{Drain, Streamed, unpack};
use crate::reading::Reading;
use crate::stack::Stack;

/// An interlaced image cannot be decoded in bands.
const MAX_INTERLACED_BYTES: usize = 128 << 20;

pub(super) fn open(path: &Input, _: &Reading) -> Result<Stack> {
    let mut decoder = Decoder::new(BufReader::new(path.open()?));
    let info = decoder.read_header_info().map_err(damaged)?;
    let data_type =
        if info.bit_depth == BitDepth::Sixteen { DataType::UInt16 } else { DataType::UInt8 };
    let bytes = info.raw_row_length().saturating_mul(info.height as usize);
    ensure!(
        !info.interlaced || bytes <= MAX_INTERLACED_BYTES,
        InvalidInput,
        "is interlaced and over the limit of 128 MiB; save it without interlacing"
    );
    let shape = [info.height.into(), info.width.into(), info.color_type.samples() as u64];
    let plane = Streamed { path: path.clone(), decode }.plane(shape);
    let mut stack = Stack { is_rgb: true, ..Stack::new(data_type, Vec::new(), [plane]) };
    stack.about.bits = Some(info.bit_depth as u64).filter(|&bits| bits < 8);
    Ok(stack)
}

fn decode(file: BufReader<InputFile>, row_bytes: usize, drain: &mut Drain) -> Result<()> {
    let mut reader =
        Decoder::new_with_limits(file, Limits { bytes: 1 << 28 }).read_info().map_err(damaged)?;
    let info = reader.info();
    ensure!(
        info.animation_control.is_none_or(|animation| animation.num_frames <= 1),
        InvalidInput,
        "is animated; save its frames as files of their own"
    );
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
    reader.finish().map_err(damaged)
}
