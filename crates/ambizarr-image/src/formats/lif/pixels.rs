//! The planes of one channel of a LIF image, which are stored as they are, at the XML's strides.

use std::path::Path;

use ambizarr::internal::input::Input;
use ambizarr::{DataType, Result, error};
use openreadout_lif::ChannelDesc;

use crate::formats::samples::widen;
use crate::formats::source::Source;
use crate::limits::STEP_BYTES;
use crate::plane::{Decoder, Drain, Plane, in_steps};

/// A plane's number is its offset in the file.
#[derive(Debug)]
pub(super) struct Pixels {
    pub path: Input,
    /// In bytes, along y and x.
    pub strides: [u64; 2],
    pub stored: DataType,
    pub wanted: DataType,
}

pub(super) fn stored_type(channel: &ChannelDesc) -> Result<DataType> {
    Ok(match (channel.data_type, channel.resolution_bits) {
        (0, 1..=8) => DataType::UInt8,
        (0, 9..=16) => DataType::UInt16,
        (0, 17..=32) => DataType::UInt32,
        (1, 16) => DataType::Float16,
        (1, 32) => DataType::Float32,
        (1, 64) => DataType::Float64,
        (kind, bits) => {
            let error =
                error!(InvalidInput, "has a channel of DataType {kind} and Resolution {bits}");
            return Err(error.advise("that is unsupported, so export it from LAS X as TIFF"));
        }
    })
}

impl Decoder for Pixels {
    fn path(&self) -> &Path {
        &self.path
    }

    fn decode(&self, plane: &Plane, row_bytes: usize, drain: &mut Drain) -> Result<()> {
        let (source, [y, x]) = (Source::open(&self.path)?, self.strides);
        let item = self.stored.size().unwrap_or(1) as u64;
        in_steps(plane, (STEP_BYTES / row_bytes as u64).max(1), row_bytes, drain, |first, rows| {
            let axes = [(1, 0), (rows, y), (plane.width, x)];
            let stored = source.gather(plane.number + first * y, axes, item)?;
            Ok(widen(stored, &self.stored, &self.wanted))
        })
    }
}
