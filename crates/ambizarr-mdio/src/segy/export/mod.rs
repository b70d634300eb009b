//! From a dataset back to SEG-Y.
//!
//! The dataset is read in blocks that follow its chunks. The mask says where in the file each trace
//! belongs, so the blocks need not come in the file's order.

mod corrections;

use std::io::{Seek, SeekFrom, Write};
use std::path::Path;
use std::sync::Mutex;

use ambizarr::internal::{Progress, files, parallel};
use ambizarr::{Array, DataType, Error, Region, Remedy, Result, ensure, error};

use super::cells::{Cells, with_all_samples};
use super::field::{Field, TRACE_HEADER_BYTES};
use super::file_header::FileHeader;
use super::mapping::Mapping;
use crate::Dataset;
use crate::names::{EXTENSIONS, HEADERS, MASK, SPELLINGS};

const BLOCK_BYTES: u64 = 96 << 20;

/// Writes a dataset's file headers, and every live trace in grid order.
///
/// A sorted file that was imported comes back byte for byte.
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct Export {
    overwrite: bool,
    no_sync: bool,
    progress: Progress,
}

/// Writes bytes at an offset of the file.
type WriteAt<'a> = dyn Fn(u64, &[u8]) -> Result<()> + Sync + 'a;

struct Job<'a> {
    amplitude: &'a Array,
    headers: &'a Array,
    extensions: Option<&'a Array>,
    spellings: Option<&'a Array>,
    mapping: Mapping,
    header: FileHeader,
    /// Trace header fields that no longer describe the samples, with their right values.
    corrections: Vec<(Field, i64)>,
    cells: Cells,
    mask: Vec<u8>,
    /// The number of live traces before each row of cells.
    before_row: Vec<u64>,
    samples: usize,
}

impl Export {
    /// Replaces a file that is there.
    pub fn overwrite(self, overwrite: bool) -> Self {
        Self { overwrite, ..self }
    }

    /// Whether to wait for the disk, as is the default.
    pub fn sync(self, sync: bool) -> Self {
        Self { no_sync: !sync, ..self }
    }

    /// Reports the cells done, and their total.
    pub fn on_progress(self, report: impl Fn(u64, u64) + Send + Sync + 'static) -> Self {
        Self { progress: Progress::new(report), ..self }
    }

    /// Writes the whole dataset, whatever is selected, and gives the number of traces. The file
    /// appears whole or not at all.
    pub fn run(&self, dataset: &Dataset, path: impl AsRef<Path>) -> Result<u64> {
        let path = path.as_ref();
        ensure!(
            self.overwrite || !path.exists(),
            error!(AlreadyExists, "{}: exists already", path.display())
                .suggest("choose another path, or pass {}", [Remedy::switch("overwrite")])
        );
        let dataset = Dataset::open(dataset.store())?;
        dataset.check_finished()?;
        let job = Job::new(&dataset)?;
        files::save(path, !self.no_sync, |file| {
            let file = Mutex::new(file);
            job.write(&self.progress, &|offset, bytes| {
                let mut file = parallel::lock(&file);
                let written =
                    file.seek(SeekFrom::Start(offset)).and_then(|_| file.write_all(bytes));
                written.map_err(|error| Error::from(error).at(path.display()))
            })
        })
    }
}

impl<'a> Job<'a> {
    fn new(dataset: &'a Dataset) -> Result<Self> {
        let amplitude = dataset.default_variable().ok_or_else(|| {
            error!(
                InvalidInput,
                "{}: its `defaultVariableName` names no variable to export",
                dataset.store()
            )
        })?;
        let (headers, mask) = (dataset.variable(HEADERS)?, dataset.variable(MASK)?);
        let (extensions, spellings) =
            (dataset.variable(EXTENSIONS).ok(), dataset.variable(SPELLINGS).ok());
        let agree = mask.bounds().rank() > 0
            && amplitude.bounds().rank() == mask.bounds().rank() + 1
            && *mask.dtype() == DataType::Bool
            && [headers].into_iter().chain(extensions).all(|array| array.bounds() == mask.bounds())
            && with_all_samples(mask.bounds(), amplitude)? == *amplitude.bounds();
        ensure!(
            agree,
            InvalidInput,
            "{}: its samples, headers and mask differ in their bounds; run `ambizarr verify`",
            dataset.store()
        );
        let mut header = FileHeader::of(dataset)?;
        let (cells, mask) = (Cells(mask.bounds().clone()), mask.read_bytes(mask.bounds())?);
        let live = mask
            .chunks(cells.row_length().max(1))
            .map(|row| row.iter().filter(|&&live| live != 0).count() as u64);
        let before_row: Vec<_> = [0]
            .into_iter()
            .chain(live)
            .scan(0, |sum, live| Some(*sum + live).inspect(|next| *sum = *next))
            .collect();

        let samples = amplitude.bounds().shape()[cells.0.rank()] as usize;
        let traces = before_row.last().copied().unwrap_or(0);
        let corrections = header.correct(dataset, amplitude, traces)?;
        let mapping = Mapping::new(headers.dtype(), &header.headers)
            .map_err(|error| error.at(dataset.store()))?;
        Ok(Self {
            amplitude,
            headers,
            extensions,
            spellings,
            mapping,
            header,
            corrections,
            cells,
            mask,
            before_row,
            samples,
        })
    }

    fn headers_bytes(&self) -> usize {
        TRACE_HEADER_BYTES + self.extensions.map_or(0, |array| array.fill_value().len())
    }

    fn trace_bytes(&self) -> usize {
        self.headers_bytes() + self.samples * self.header.format.width()
    }

    fn offset(&self, trace: u64) -> u64 {
        self.header.prologue.len() as u64 + trace * self.trace_bytes() as u64
    }

    /// Gives the number of traces.
    fn write(&self, progress: &Progress, write_at: &WriteAt) -> Result<u64> {
        let (traces, mut done) = (self.before_row.last().copied().unwrap_or(0), 0);
        write_at(0, &self.header.prologue)?;
        let cell_bytes = self.samples * self.amplitude.fill_value().len() + TRACE_HEADER_BYTES;
        for block in self.cells.blocks(self.amplitude, cell_bytes, BLOCK_BYTES, false) {
            self.write_block(&block, write_at)?;
            done += block.size();
            progress.report(done, self.mask.len() as u64);
        }
        write_at(self.offset(traces), &self.header.epilogue).map(|()| traces)
    }

    fn write_block(&self, block: &Region, write_at: &WriteAt) -> Result<()> {
        let rows = self.cells.rows(block);
        if rows.iter().all(|row| !self.mask[row.clone()].contains(&1)) {
            return Ok(());
        }
        let (format, whole) = (self.header.format, with_all_samples(block, self.amplitude)?);
        let (samples, records) =
            (self.amplitude.read_bytes(&whole)?, self.headers.read_bytes(block)?);
        let extensions =
            self.extensions.map(|array| array.read_bytes(block)).transpose()?.unwrap_or_default();
        let spellings = self.spellings.map(|array| array.read_bytes(&whole)).transpose()?;
        let count = rows.iter().map(|row| row.len()).sum::<usize>();
        let of_cell = |bytes: &'_ [u8], at: usize| {
            at * (bytes.len() / count)..(at + 1) * (bytes.len() / count)
        };
        parallel::for_each(parallel::threads(), rows.iter().enumerate(), |(number, row)| {
            let row_start = row.start - row.start % self.cells.row_length();
            let first = self.before_row[row_start / self.cells.row_length()]
                + self.mask[row_start..row.start].iter().filter(|&&live| live != 0).count() as u64;
            let live: Vec<_> = row.clone().filter(|&cell| self.mask[cell] != 0).collect();
            let mut traces = vec![0; live.len() * self.trace_bytes()];
            for (&cell, trace) in live.iter().zip(traces.chunks_exact_mut(self.trace_bytes())) {
                let at = number * row.len() + cell - row.start;
                let (headers, stored) = trace.split_at_mut(self.headers_bytes());
                self.mapping.to_header(
                    &records[of_cell(&records, at)],
                    format.little_endian,
                    headers,
                );
                self.corrections
                    .iter()
                    .for_each(|(field, value)| field.set(headers, *value, format.little_endian));
                headers[TRACE_HEADER_BYTES..]
                    .copy_from_slice(&extensions[of_cell(&extensions, at)]);
                format.swap(&DataType::Int32, &mut headers[TRACE_HEADER_BYTES..]);
                let odd = spellings.as_ref().map(|words| &words[of_cell(words, at)]);
                let elements = &samples[of_cell(&samples, at)];
                format.encode(elements, self.amplitude.dtype(), odd, stored).map_err(|error| {
                    let (store, cell) = (self.amplitude.store(), self.cells.coordinates(cell));
                    error.at(format_args!("{store}: the trace at {cell:?}")).advise(
                        "set `data_sample_format` to 5 in the `binaryHeader` of `segy_file_header`",
                    )
                })?;
            }
            write_at(self.offset(first), &traces)
        })
    }
}
