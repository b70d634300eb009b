//! One plane of pixels, and how to get its rows.

use std::fmt::Debug;
use std::io::{BufReader, Read, Seek, SeekFrom};
use std::path::Path;
use std::sync::Arc;

use ambizarr::internal::input::{Input, InputFile};
use ambizarr::{DataType, Result};

use crate::error::damaged;

/// Fills a buffer with a plane's next whole rows: little-endian, channels interleaved.
pub(crate) type Fill<'a> = dyn FnMut(&mut [u8]) -> Result<()> + 'a;
/// Takes all of a plane's rows from a [`Fill`].
pub(crate) type Drain<'a> = dyn FnMut(&mut Fill) -> Result<()> + 'a;

/// The source of the planes of one file.
pub(crate) trait Decoder: Debug + Send + Sync {
    fn path(&self) -> &Path;

    /// Gives `drain` the rows of a plane, each of `row_bytes`.
    fn decode(&self, plane: &Plane, row_bytes: usize, drain: &mut Drain) -> Result<()>;
}

/// Rows of pixels, each with `samples` channels.
#[derive(Clone, Debug)]
pub(crate) struct Plane {
    pub height: u64,
    pub width: u64,
    pub samples: u64,
    pub decoder: Arc<dyn Decoder>,
    /// Which of the decoder's planes it is, in the decoder's own terms.
    pub number: u64,
}

impl Plane {
    /// Gives `take` each row in turn, after its index.
    pub fn for_each_row(&self, row_bytes: usize, mut take: impl FnMut(usize, &[u8])) -> Result<()> {
        let (height, step) = (self.height as usize, ((1 << 20) / row_bytes).max(1));
        let mut rows = Vec::new();
        self.decoder.decode(self, row_bytes, &mut |fill| {
            for first in (0..height).step_by(step) {
                rows.resize(step.min(height - first) * row_bytes, 0);
                fill(&mut rows)?;
                (first..).zip(rows.chunks_exact(row_bytes)).for_each(|(y, row)| take(y, row));
            }
            Ok(())
        })
    }
}

/// Planes that are stored as they are. A plane's number is its offset in the file.
#[derive(Debug)]
pub(crate) struct Raw {
    pub path: Input,
    /// The type of the elements, if they are big-endian.
    pub swapped: Option<DataType>,
}

impl Decoder for Raw {
    fn path(&self) -> &Path {
        &self.path
    }

    fn decode(&self, plane: &Plane, _: usize, drain: &mut Drain) -> Result<()> {
        let mut file = self.path.open()?;
        file.seek(SeekFrom::Start(plane.number))?;
        drain(&mut |into| {
            file.read_exact(into).map_err(damaged)?;
            self.swapped.iter().for_each(|data_type| data_type.swap_bytes(into));
            Ok(())
        })
    }
}

/// A file of one plane, which is decoded from its start.
#[derive(Debug)]
pub(crate) struct Streamed {
    pub path: Input,
    pub decode: fn(BufReader<InputFile>, usize, &mut Drain) -> Result<()>,
}

impl Streamed {
    /// The file's only plane.
    pub fn plane(self, [height, width, samples]: [u64; 3]) -> Plane {
        Plane { height, width, samples, decoder: Arc::new(self), number: 0 }
    }
}

impl Decoder for Streamed {
    fn path(&self) -> &Path {
        &self.path
    }

    fn decode(&self, _: &Plane, row_bytes: usize, drain: &mut Drain) -> Result<()> {
        (self.decode)(BufReader::with_capacity(1 << 16, self.path.open()?), row_bytes, drain)
    }
}

/// Serves rows from a source that gives `step` of them at a time, given the first and their number.
pub(crate) fn in_steps(
    plane: &Plane,
    step: u64,
    row_bytes: usize,
    drain: &mut Drain,
    mut read: impl FnMut(u64, u64) -> Result<Vec<u8>>,
) -> Result<()> {
    let (mut held, mut used, mut next) = (Vec::new(), 0, 0);
    drain(&mut |mut into| {
        while !into.is_empty() {
            if used == held.len() {
                let rows = step.min(plane.height - next);
                held = Vec::new();
                (held, used, next) = (read(next, rows)?, 0, next + rows);
                if rows == 0 || held.len() != rows as usize * row_bytes {
                    return Err(damaged("a plane is not the size that its header says"));
                }
            }
            let count = into.len().min(held.len() - used);
            into[..count].copy_from_slice(&held[used..used + count]);
            (into, used) = (&mut into[count..], used + count);
        }
        Ok(())
    })
}

/// Spreads samples of fewer than 8 bits, packed from the high end of each byte, to a byte each.
pub(crate) fn unpack(packed: &[u8], bits: usize, into: &mut [u8]) {
    for (at, sample) in into.iter_mut().enumerate() {
        *sample = packed[at * bits / 8] >> (8 - bits - at * bits % 8) & ((1 << bits) - 1);
    }
}
