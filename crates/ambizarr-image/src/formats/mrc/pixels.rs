//! The planes of an MRC file along z, in whichever order the file has its axes.

use std::path::Path;
use std::sync::{Arc, Mutex};

use ambizarr::internal::input::Input;
use ambizarr::internal::parallel::lock;
use ambizarr::{DataType, Result};

use super::header::Header;
use crate::formats::samples::widen;
use crate::formats::source::Source;
use crate::limits::STEP_BYTES;
use crate::plane::{Decoder, Drain, Plane, in_steps};

/// Consecutive planes as they are stored, after the z of the first.
type Slab = (u64, Arc<Vec<u8>>);

/// A plane's number is its z.
#[derive(Debug)]
pub(super) struct Pixels {
    path: Input,
    /// The contents of a gzipped file, which take a pass over it to open.
    unpacked: Option<Source>,
    offset: u64,
    depth: u64,
    /// In bytes, along z, y and x.
    strides: [u64; 3],
    pixel_bytes: u64,
    /// A sample's type in the file, and in the image.
    types: [DataType; 2],
    is_big_endian: bool,
    is_packed: bool,
    has_reversed_rows: bool,
    /// The latest two, since threads work on both sides of a slab's end.
    slabs: Mutex<[Option<Slab>; 2]>,
}

impl Pixels {
    pub fn new(path: &Input, unpacked: Option<Source>, header: &Header) -> Self {
        Self {
            path: path.clone(),
            unpacked,
            offset: header.data_offset(),
            depth: header.shape()[0],
            strides: header.strides(),
            pixel_bytes: header.pixel_bytes(),
            types: [header.stored.clone(), header.data_type()],
            is_big_endian: header.is_big_endian(),
            is_packed: header.is_packed,
            has_reversed_rows: header.has_reversed_rows(),
            slabs: Mutex::default(),
        }
    }

    /// Stored pixels, from a z and a row on, with the lengths along z, y and x in `shape`.
    fn gather(&self, source: &Source, [z, y]: [u64; 2], shape: [u64; 3]) -> Result<Vec<u8>> {
        let first = self.offset + z * self.strides[0] + y * self.strides[1];
        source.gather(
            first,
            [0, 1, 2].map(|axis| (shape[axis], self.strides[axis])),
            self.pixel_bytes,
        )
    }

    /// Where z runs fastest, one plane takes a pass over the whole file, so that reads several.
    fn plane_of_slab(&self, source: &Source, plane: &Plane) -> Result<Vec<u8>> {
        let plane_bytes = plane.height * plane.width * self.pixel_bytes;
        let thickness = (STEP_BYTES / plane_bytes).max(1);
        let (first, mut slabs) = (plane.number / thickness * thickness, lock(&self.slabs));
        let slot = &mut slabs[(plane.number / thickness % 2) as usize];
        let slab = match slot.take().filter(|slab| slab.0 == first) {
            Some(slab) => slab.1,
            None => {
                let shape = [thickness.min(self.depth - first), plane.height, plane.width];
                Arc::new(self.gather(source, [first, 0], shape)?)
            }
        };
        *slot = Some((first, slab.clone()));
        // A run may have many such files, and keeps them all open.
        if plane.number + 1 == self.depth {
            *slabs = Default::default();
        }
        Ok(slab[((plane.number - first) * plane_bytes) as usize..][..plane_bytes as usize].to_vec())
    }

    fn rows(&self, source: &Source, plane: &Plane, first: u64, count: u64) -> Result<Vec<u8>> {
        let first = if self.has_reversed_rows { plane.height - first - count } else { first };
        let columns = if self.is_packed { plane.width.div_ceil(2) } else { plane.width };
        let mut bytes = match self.is_z_fastest() {
            true => self.plane_of_slab(source, plane)?,
            false => self.gather(source, [plane.number, first], [1, count, columns])?,
        };
        let row_bytes = (columns * self.pixel_bytes) as usize;
        if self.has_reversed_rows {
            bytes = bytes.rchunks(row_bytes).collect::<Vec<_>>().concat();
        }
        if self.is_packed {
            let unpacked = bytes.chunks(row_bytes).flat_map(|row| {
                row.iter().flat_map(|byte| [byte & 15, byte >> 4]).take(plane.width as usize)
            });
            bytes = unpacked.collect();
        }
        if self.is_big_endian {
            self.types[0].swap_bytes(&mut bytes);
        }
        Ok(widen(bytes, &self.types[0], &self.types[1]))
    }

    fn is_z_fastest(&self) -> bool {
        self.strides[0] < self.strides[1].min(self.strides[2])
    }
}

impl Decoder for Pixels {
    fn path(&self) -> &Path {
        &self.path
    }

    fn decode(&self, plane: &Plane, row_bytes: usize, drain: &mut Drain) -> Result<()> {
        let source = self.unpacked.clone().map_or_else(|| Source::open(&self.path), Ok)?;
        let step = match self.is_z_fastest() {
            true => plane.height,
            false => (STEP_BYTES / row_bytes as u64).max(1),
        };
        in_steps(plane, step, row_bytes, drain, |first, count| {
            self.rows(&source, plane, first, count)
        })
    }
}
