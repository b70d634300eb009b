//! The planes of one HDF5 dataset along z, y and x: where its chunks are, and reading rows from them.

use std::collections::BTreeMap;
use std::ops::Range;
use std::path::Path;

use ambizarr::internal::input::{Input, is_url};
use ambizarr::{DataType, Result, ensure, error};
use hdf5_pure::{ChunkIndex, Dataset, Layout};
use openreadout_hdf5::h5util::{big_endian, dtype_name, pixel_type};

use super::filters::Filter;
use super::hdf5::{File, failed, unsupported};
use super::slabs::{Slab, Slabs};
use crate::error::damaged;
use crate::formats::source::Source;
use crate::formats::vendor;
use crate::limits::STEP_BYTES;
use crate::plane::{Decoder, Drain, Plane, in_steps};

/// A filtered chunk is decoded whole. Imaris makes chunks of about 1 MiB.
const MAX_CHUNK_BYTES: u64 = 1 << 30;

#[derive(Debug)]
struct Chunk {
    /// The y and x of its first pixel.
    corner: [u64; 2],
    address: u64,
    stored_bytes: u64,
    /// A bit for each filter that it has not passed through.
    skipped: u32,
}

/// One channel at one time. A plane's number is its z.
#[derive(Debug)]
pub(super) struct Pixels {
    path: Input,
    pub data_type: DataType,
    is_big_endian: bool,
    /// The element of a chunk that was never written.
    fill: Vec<u8>,
    /// The lengths of the image, which the dataset pads to whole chunks.
    pub size: [u64; 3],
    /// Pixels that are not chunked count as one chunk.
    chunk_shape: [u64; 3],
    filters: Vec<Filter>,
    /// Whether part of a chunk is read as it lies in the file.
    is_direct: bool,
    /// The chunks that were written, under their first z, row by row.
    chunks: BTreeMap<u64, Vec<Chunk>>,
    slabs: Slabs,
}

impl Pixels {
    pub fn new(file: &File, dataset: &Dataset, size: [u64; 3]) -> Result<Self> {
        let shape = three(&dataset.shape().map_err(failed)?)?;
        ensure!(
            (0..3).all(|axis| size[axis] <= shape[axis]),
            damaged(format_args!(
                "its ImageSize is {size:?} in z, y and x, and its Data {shape:?}"
            ))
        );
        let stored = dataset.dtype().map_err(failed)?;
        let data_type = vendor::data_type(pixel_type(&stored).ok_or_else(|| {
            error!(InvalidInput, "holds samples of the type `{}`", dtype_name(&stored))
                .advise("save it with integers of up to 32 bits, or with float32")
        })?)?;
        let fill = dataset.fill_value::<f64>().map_err(failed)?.unwrap_or(0.0);
        let mut pixels = Self {
            path: file.path.clone(),
            is_big_endian: big_endian(&dataset.datatype().map_err(failed)?),
            fill: element(fill, &data_type),
            data_type,
            size,
            chunk_shape: shape,
            filters: dataset.filter_pipeline().iter().map(Filter::of).collect::<Result<_>>()?,
            is_direct: true,
            chunks: BTreeMap::new(),
            slabs: Slabs::new(),
        };
        pixels.find_chunks(dataset)?;
        for chunk in pixels.chunks.values().flatten() {
            file.source.check_holds(chunk.address, chunk.stored_bytes)?;
            let is_whole = !pixels.filters.is_empty() || chunk.stored_bytes == pixels.chunk_bytes();
            ensure!(is_whole, wrong_size());
        }
        Ok(pixels)
    }

    fn find_chunks(&mut self, dataset: &Dataset) -> Result<()> {
        match dataset.layout().map_err(failed)? {
            Layout::Contiguous { address: Some(address), size } if self.filters.is_empty() => {
                let chunk = Chunk { corner: [0; 2], address, stored_bytes: size, skipped: 0 };
                self.chunks.insert(0, vec![chunk]);
            }
            // Only a read tells pixels that were never written from those in external storage.
            Layout::Contiguous { address: None, .. } => {
                dataset.read_raw_rows(0, 0).map_err(failed)?;
            }
            Layout::Chunked { index: ChunkIndex::BTreeV2, .. } => {
                return Err(unsupported("index for several unlimited dimensions"));
            }
            Layout::Chunked { chunk_shape, .. } => {
                self.chunk_shape = three(&chunk_shape)?;
                let bytes = self.chunk_bytes();
                ensure!(bytes > 0, wrong_size());
                ensure!(
                    bytes <= MAX_CHUNK_BYTES || self.filters.is_empty(),
                    unsupported(format_args!("filters on chunks of {bytes} bytes, over 1 GiB"))
                );
                // Behind a URL, one request for a chunk costs less than one for each of its planes.
                self.is_direct =
                    self.filters.is_empty() && (!is_url(&self.path) || bytes > STEP_BYTES);
                for chunk in dataset.chunks().map_err(failed)? {
                    self.add(&chunk)?;
                }
                self.chunks.values_mut().for_each(|slab| slab.sort_by_key(|chunk| chunk.corner));
            }
            other => return Err(unsupported(format_args!("layout `{other}`"))),
        }
        Ok(())
    }

    fn add(&mut self, chunk: &hdf5_pure::Chunk) -> Result<()> {
        let at = three(&chunk.offset)?;
        let is_aligned = (0..3).all(|axis| at[axis].is_multiple_of(self.chunk_shape[axis]));
        ensure!(is_aligned, damaged("a chunk lies off the grid"));
        if (0..3).all(|axis| at[axis] < self.size[axis]) {
            self.chunks.entry(at[0]).or_default().push(Chunk {
                corner: [at[1], at[2]],
                address: chunk.address,
                stored_bytes: chunk.storage_size,
                skipped: chunk.filter_mask,
            });
        }
        Ok(())
    }

    fn chunk_bytes(&self) -> u64 {
        self.chunk_shape.into_iter().fold(self.fill.len() as u64, u64::saturating_mul)
    }

    /// The planes that share chunks with the plane `z`.
    fn slab_of(&self, z: u64) -> Range<u64> {
        let first = z - z % self.chunk_shape[0];
        first..self.size[0].min(first.saturating_add(self.chunk_shape[0]))
    }

    /// Whether any of a plane was written, be it only as a fill value that its writer chose.
    pub fn has_plane(&self, z: u64) -> bool {
        self.chunks.contains_key(&self.slab_of(z).start) || self.fill.iter().any(|&byte| byte != 0)
    }

    fn decode_chunk(&self, source: &Source, chunk: &Chunk) -> Result<Vec<u8>> {
        let mut bytes = source.read(chunk.address, chunk.stored_bytes)?;
        let size = self.chunk_bytes() as usize;
        for (at, filter) in self.filters.iter().enumerate().rev() {
            if chunk.skipped.unbounded_shr(at as u32) & 1 == 0 {
                bytes = filter.undo(bytes, size, self.fill.len())?;
            }
        }
        ensure!(bytes.len() == size, wrong_size());
        Ok(bytes)
    }
}

impl Decoder for Pixels {
    fn path(&self) -> &Path {
        &self.path
    }

    fn decode(&self, plane: &Plane, row_bytes: usize, drain: &mut Drain) -> Result<()> {
        let planes = self.slab_of(plane.number);
        let chunks = self.chunks.get(&planes.start).map_or(&[][..], Vec::as_slice);
        let depth = plane.number - planes.start;
        let slab = self.slabs.take(planes.clone(), chunks.len(), plane.number);
        // A step is whole rows of chunks, unless one such row is too large to hold.
        let (most, height) = ((STEP_BYTES / row_bytes as u64).max(1), self.chunk_shape[1]);
        let step = if most < height { most } else { most - most % height };
        let keeps = planes.end - planes.start > 1 || step < height;
        let mut reader = Reader { pixels: self, chunks, slab: &slab, depth, keeps, source: None };
        in_steps(plane, step, row_bytes, drain, |first, rows| reader.rows(first..first + rows))
    }
}

/// Reads one plane.
struct Reader<'a> {
    pixels: &'a Pixels,
    chunks: &'a [Chunk],
    slab: &'a Slab,
    /// The plane's z within its chunks.
    depth: u64,
    /// Whether a decoded chunk will be needed again.
    keeps: bool,
    /// Opened when it is first needed, since every chunk may have been kept.
    source: Option<Source>,
}

impl Reader<'_> {
    fn rows(&mut self, rows: Range<u64>) -> Result<Vec<u8>> {
        let Pixels { fill, size, chunk_shape, .. } = self.pixels;
        let mut band = fill.repeat(((rows.end - rows.start) * size[2]) as usize);
        let first_at = |y| self.chunks.partition_point(|chunk| chunk.corner[0] < y);
        let crossed = first_at(rows.start - rows.start % chunk_shape[1])..first_at(rows.end);
        // The threads that read one slab's planes share out its chunks, by leaving busy ones to the end.
        let mut postponed = Vec::new();
        for at in crossed {
            match self.slab.is_busy(at) {
                true => postponed.push(at),
                false => self.paste(at, &rows, &mut band)?,
            }
        }
        postponed.into_iter().try_for_each(|at| self.paste(at, &rows, &mut band))?;
        Ok(band)
    }

    /// Copies what the chunk `at` has of `rows` into their `band`.
    fn paste(&mut self, at: usize, rows: &Range<u64>, band: &mut [u8]) -> Result<()> {
        let (pixels, [y, x]) = (self.pixels, self.chunks[at].corner);
        let ([_, height, width], item) = (pixels.chunk_shape, pixels.fill.len() as u64);
        let (first, end) = (rows.start.max(y), rows.end.min(y + height));
        let offset = |row: u64| ((self.depth * height + row - y) * width * item) as usize;
        let mut piece = self.read(at, offset(first)..offset(end))?;
        if pixels.is_big_endian {
            pixels.data_type.swap_bytes(&mut piece);
        }
        let length = (width.min(pixels.size[2] - x) * item) as usize;
        for (row, from) in (first - rows.start..).zip(piece.chunks((width * item) as usize)) {
            let start = ((row * pixels.size[2] + x) * item) as usize;
            band[start..start + length].copy_from_slice(&from[..length]);
        }
        Ok(())
    }

    /// Part of the decoded chunk `at`.
    fn read(&mut self, at: usize, part: Range<usize>) -> Result<Vec<u8>> {
        let (pixels, chunk, slab) = (self.pixels, &self.chunks[at], self.slab);
        if pixels.is_direct {
            self.source()?.read(chunk.address + part.start as u64, part.len() as u64)
        } else if self.keeps {
            slab.read(at, part, || pixels.decode_chunk(self.source()?, chunk))
        } else {
            Ok(pixels.decode_chunk(self.source()?, chunk)?[part].to_vec())
        }
    }

    fn source(&mut self) -> Result<&Source> {
        let source = self.source.take().map_or_else(|| Source::open(&self.pixels.path), Ok)?;
        Ok(self.source.insert(source))
    }
}

fn three(lengths: &[u64]) -> Result<[u64; 3]> {
    let rank = lengths.len();
    lengths.try_into().map_err(|_| damaged(format_args!("its Data has {rank} dimensions, not 3")))
}

fn wrong_size() -> ambizarr::Error {
    damaged("a chunk is not the size that its header says")
}

/// A value as a little-endian element.
fn element(value: f64, data_type: &DataType) -> Vec<u8> {
    match data_type {
        DataType::Float32 => (value as f32).to_le_bytes().into(),
        DataType::Float64 => value.to_le_bytes().into(),
        _ => (value as i64).to_le_bytes()[..data_type.size().unwrap_or(1)].into(),
    }
}
