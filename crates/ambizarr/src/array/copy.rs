//! Copying an array into other chunks, shards, codecs or another form, in bounded memory.

use std::collections::BTreeSet;

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use super::{Array, ArrayBuilder};
use crate::buffer::Blob;
use crate::codec::Compressor;
use crate::objects::{Edit, retry_if_replaced};

use crate::geometry::{Dims, Grid, Region};
use crate::hierarchy;
use crate::metadata::Form;
use crate::store::Store;
use crate::support::parallel;
use crate::support::progress::Progress;
use crate::{ErrorKind, Result, ensure};

/// The most decoded data in one step of a copy, unless a single chunk is larger.
const BLOCK_BYTES: u64 = 64 << 20;

/// What a copy does differently from its source.
///
/// ```
/// use ambizarr::{Array, CopyOptions, DataType, Form, Store};
/// let array = Array::builder(&[3], DataType::UInt8).lower(&[-2]).create(&Store::memory())?;
/// array.write(array.bounds(), &[1u8, 2, 3])?;
///
/// let plain = array.copy_to(&Store::memory(), &CopyOptions::default().form(Form::Plain))?;
/// assert_eq!(plain.bounds().lower(), [0]);
/// assert_eq!(plain.read::<u8>(plain.bounds())?, [1, 2, 3]);
/// assert!(plain.verify(false)?.is_empty());
/// # Ok::<(), ambizarr::Error>(())
/// ```
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct CopyOptions {
    pub(crate) chunks: Option<Vec<u64>>,
    pub(crate) shards: Option<Option<Vec<u64>>>,
    compressor: Option<Compressor>,
    form: Option<Form>,
    pub(crate) overwrite: bool,

    progress: Progress,
}

impl CopyOptions {
    /// Another chunk shape. Shards that it does not divide are rounded up.
    pub fn chunks(self, chunks: &[u64]) -> Self {
        Self { chunks: Some(chunks.to_vec()), ..self }
    }

    /// Another shard shape, or `None` for no shards.
    pub fn shards(self, shards: Option<&[u64]>) -> Self {
        Self { shards: Some(shards.map(<[u64]>::to_vec)), ..self }
    }

    /// Another compressor.
    pub fn compressor(self, compressor: Compressor) -> Self {
        Self { compressor: Some(compressor), ..self }
    }

    /// Another form. [`Form::Plain`] moves the first element to 0; the others keep coordinates.
    pub fn form(self, form: impl Into<Option<Form>>) -> Self {
        Self { form: form.into(), ..self }
    }

    /// Replaces an array or group at the destination.
    pub fn overwrite(self, overwrite: bool) -> Self {
        Self { overwrite, ..self }
    }

    /// Reports the steps done, and their total, for the array being copied.
    pub fn on_progress(self, report: impl Fn(u64, u64) + Send + Sync + 'static) -> Self {
        Self { progress: Progress::new(report), ..self }
    }
}

impl Array {
    /// Copies the array. Where only the packing changes, coded chunks are copied as they are.
    pub fn copy_to(&self, destination: &Store, options: &CopyOptions) -> Result<Self> {
        hierarchy::check_apart(&self.store, destination)?;
        let builder = self.describe_copy(options)?;
        builder.check().map_err(|error| error.at(destination))?;
        let what = format!("a copy of {}", self.store);
        let fill = |draft: &Store| self.fill_copy(&builder.create(draft)?, options);
        hierarchy::create_whole(destination, options.overwrite, &what, fill)?;
        Self::open(destination)
    }

    pub(crate) fn describe_copy(&self, options: &CopyOptions) -> Result<ArrayBuilder> {
        ensure!(self.metadata.cut.is_none(), self.unfinished_trim(&self.metadata).at(&self.store));
        self.objects().chunks()?;
        let chunks = options.chunks.clone().unwrap_or_else(|| self.chunks());
        let round_up = |shards: Vec<u64>| {
            let multiple = |(shard, &chunk): (u64, &u64)| {
                shard.checked_next_multiple_of(chunk).unwrap_or(shard)
            };
            shards.into_iter().zip(&chunks).map(multiple).collect()
        };
        let form = options.form.unwrap_or(self.form());
        let mut builder =
            ArrayBuilder::like(self, &self.bounds().shape()).chunks(&chunks).form(form);
        if let Some(shards) = options.shards.clone().unwrap_or_else(|| self.shards().map(round_up))
        {
            builder = builder.shards(&shards);
        }
        if let Some(compressor) = options.compressor {
            let checksum =
                self.metadata.codecs.listed.iter().any(|codec| codec["name"] == "crc32c");
            builder = builder.compressor(compressor).checksum(checksum);
        }
        Ok(match form {
            Form::Plain => builder,
            Form::OffsetKeys => builder.lower(self.bounds().lower()),
            _ => builder.lower(self.bounds().lower()).origin(self.origin()),
        })
    }

    pub(crate) fn fill_copy(&self, copy: &Self, options: &CopyOptions) -> Result<()> {
        let (from, to) = (&self.metadata, &copy.metadata);
        let same_chunks = from.codecs.listed == to.codecs.listed
            && self.chunks() == copy.chunks()
            && self.has_aligned_chunks(copy.bounds().lower(), &copy.origin());
        let blocks = if same_chunks { to.layout.grid.clone() } else { self.copy_blocks(copy) };
        let occupied = match self.objects().list() {
            Ok(listed) => listed.iter().map(|(cell, _)| from.layout.grid.span(cell)).collect(),
            Err(error) if error.kind() == ErrorKind::Unsupported => vec![self.bounds().clone()],
            Err(error) => return Err(error),
        };
        let occupied = occupied.iter().filter_map(|span| span.intersection(self.bounds()));
        let cells: BTreeSet<_> =
            occupied.flat_map(|part| blocks.cells(&moved(&part, self, copy))).collect();
        let done = AtomicU64::new(0);
        let block_bytes =
            blocks.cell_shape().into_iter().fold(self.dtype().usual_size(), u64::saturating_mul);
        let concurrency = copy.store.concurrency(block_bytes.saturating_mul(2));
        parallel::for_each(concurrency, cells.iter(), |cell| {
            let Some(block) = blocks.span(cell).intersection(copy.bounds()) else { return Ok(()) };
            let source = moved(&block, copy, self);
            match same_chunks {
                true => retry_if_replaced(|| self.repack(copy, cell, &block, options.overwrite))?,
                false if self.dtype().is_variable() => {
                    copy.write_strings(block, &self.read_strings(source)?)?
                }
                false => copy.write_bytes(block, &self.read_bytes(source)?)?,
            }
            options.progress.report(done.fetch_add(1, Relaxed) + 1, cells.len() as u64);
            Ok(())
        })
    }

    /// Whether our chunks would line up with a regular grid at `origin`, were we moved to `lower`.
    pub(crate) fn has_aligned_chunks(&self, lower: &[i64], origin: &[i64]) -> bool {
        self.metadata.chunks.0.iter().enumerate().all(|(axis, cuts)| {
            let phase = |at: i64, origin: i64| {
                (i128::from(at) - i128::from(origin)).rem_euclid(cuts.longest().into())
            };
            cuts.lengths().all(|length| length == cuts.longest())
                && phase(self.bounds().lower()[axis], cuts.origin)
                    == phase(lower[axis], origin[axis])
        })
    }

    /// Fills one object of `copy` with our coded chunks.
    fn repack(&self, copy: &Self, index: &[i64], block: &Region, checks_all: bool) -> Result<()> {
        let (objects, grid) = (self.objects(), &self.metadata.layout.grid);
        let source = moved(block, copy, self);
        let chunks = copy.objects().chunks()?;
        let edits = parallel::map(objects.concurrency(), grid.cells(&source), |index| {
            let (cell, mut edits) = (objects.cell(&index), Vec::new());
            let Some(shard) = cell.open(source.contains(&cell.span))? else { return Ok(edits) };
            for chunk in cell.chunks().filter(|chunk| chunk.intersection(&source).is_some()) {
                let Some(coded) = cell.coded(&shard, &chunk)? else { continue };
                let coded = coded.into_shared();
                // Damage must not be copied over a sound destination, checksum or none.
                let sound = match checks_all {
                    true => chunks
                        .chain
                        .decode_all(Blob::Shared(coded.clone()), &chunk.dims())
                        .map(drop),
                    false => chunks.chain.check_checksum(Blob::Shared(coded.clone())),
                };
                sound.map_err(|error| error.at(cell.locate()))?;
                edits.push(Edit { chunk: moved(&chunk, self, copy), whole: true, what: coded });
            }
            shard.object.confirm().map(|()| edits)
        })?;
        let edits: Vec<_> = edits.into_iter().flatten().collect();
        let unchanged = |edit: &Edit<bytes::Bytes>, _| Ok(Some(Blob::Shared(edit.what.clone())));
        chunks.edit_cell(&copy.objects().cell(index), &edits, unchanged).map(drop)
    }

    /// Blocks of whole objects of `copy`, large enough not to decode our chunks many times over.
    /// An object beyond the budget is instead built from several blocks of its chunks.
    fn copy_blocks(&self, copy: &Self) -> Grid {
        let mut shape = copy.metadata.layout.grid.cell_shape();
        let bytes = |shape: &[u64]| {
            shape.iter().copied().fold(self.dtype().usual_size(), u64::saturating_mul)
        };
        let (ours, theirs) = (self.chunks(), copy.chunks());
        for axis in 0..shape.len() {
            while bytes(&shape) > BLOCK_BYTES && shape[axis] > theirs[axis] {
                shape[axis] = (shape[axis] / theirs[axis]).div_ceil(2) * theirs[axis];
            }
        }
        for axis in (0..shape.len()).rev() {
            while bytes(&shape) <= BLOCK_BYTES / 2 && shape[axis] < ours[axis] {
                shape[axis] *= 2;
            }
        }
        Grid::regular(&copy.origin(), &shape)
    }
}

/// The place in `to` of what is at `region` in `from`.
fn moved(region: &Region, from: &Array, to: &Array) -> Region {
    let corners = from.bounds().lower().iter().zip(to.bounds().lower());
    region.shifted(&corners.map(|(from, to)| to - from).collect::<Dims<_>>())
}
