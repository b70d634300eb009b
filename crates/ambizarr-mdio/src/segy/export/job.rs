//! Writing the traces of one export.
//!
//! The dataset is read in blocks that follow its chunks. The mask says where in the file each trace
//! belongs, so the blocks need not come in the file's order.

use std::ops::Range;

use ambizarr::internal::{notify, parallel};
use ambizarr::{Array, DataType, Region, Result, Selection, ensure, error};

use super::times::Times;
use crate::Dataset;
use crate::cells::{Cells, with_all_samples};
use crate::names::{EXTENSIONS, EXTENTS, HEADERS, MASK, SPELLINGS};
use crate::segy::field::TRACE_HEADER_BYTES;
use crate::segy::file_header::FileHeader;
use crate::segy::header_fields::HeaderFields;
use crate::segy::mapping::Mapping;
use crate::segy::samples::Format;
use crate::segy::time::Extent;

const BLOCK_BYTES: u64 = 96 << 20;

/// Writes bytes at an offset of the file.
type WriteAt<'a> = dyn Fn(u64, &[u8]) -> Result<()> + Sync + 'a;

pub(super) struct Job<'a> {
    amplitude: &'a Array,
    headers: &'a Array,
    extensions: Option<&'a Array>,
    spellings: Option<&'a Array>,
    mapping: Mapping,
    header: FileHeader,
    times: Times,
    /// The selected coordinates on each spatial axis.
    picks: Vec<Vec<i64>>,
    /// The selected cells, each axis counted from 0.
    cells: Cells,
    /// Not zero where a trace is written.
    mask: Vec<u8>,
    /// The elements of `trace_extent`, if there is one.
    extents: Option<Vec<u8>>,
    /// The number of live traces before each row of cells.
    before_row: Vec<u64>,
    vertical: Range<i64>,
}

impl<'a> Job<'a> {
    pub fn new(dataset: &'a Dataset, given: &HeaderFields, variable: Option<&str>) -> Result<Self> {
        let usual = dataset.default_variable().ok_or_else(|| {
            error!(
                InvalidInput,
                "{}: its `defaultVariableName` names no variable to export",
                dataset.store()
            )
        })?;
        let amplitude = variable.map_or(Ok(usual), |name| dataset.variable(name))?;
        ensure!(
            amplitude.dimension_names() == usual.dimension_names(),
            InvalidInput,
            "{}: lacks the dimensions of {}, so it has no traces to export",
            amplitude.store(),
            usual.store()
        );
        let extents =
            dataset.variable(EXTENTS).ok().filter(|own| *own.dtype() == Extent::data_type());
        let (headers, mask) = (dataset.variable(HEADERS)?, dataset.variable(MASK)?);
        let (extensions, spellings) =
            (dataset.variable(EXTENSIONS).ok(), dataset.variable(SPELLINGS).ok());
        let agree = mask.bounds().rank() > 0
            && amplitude.bounds().rank() == mask.bounds().rank() + 1
            && *mask.dtype() == DataType::Bool
            && [headers]
                .into_iter()
                .chain(extensions)
                .chain(extents)
                .all(|array| array.bounds() == mask.bounds())
            && with_all_samples(mask.bounds(), amplitude)? == *amplitude.bounds();
        ensure!(
            agree,
            InvalidInput,
            "{}: its samples, headers and mask differ in their bounds; verify the dataset",
            dataset.store()
        );
        let mut header = FileHeader::of(dataset)?;
        let (picks, vertical) = picks(dataset, amplitude)?;
        let cells = Cells::new(Region::new(picks.iter().map(|own| 0..own.len() as i64))?);
        let mut mask = dataset.selected_traces()?;
        ensure!(
            !dataset.is_a_selection() || mask.contains(&1),
            InvalidInput,
            "{}: has no trace in the selection; check its line numbers",
            dataset.store()
        );
        let first_live = mask.iter().position(|&live| live != 0);
        let whole_lines = Dataset { conditions: Vec::new(), ..dataset.clone() };
        let extents =
            extents.map(|own| own.read_bytes(whole_lines.selection(EXTENTS)?)).transpose()?;
        let each_extent =
            extents.iter().flat_map(|all| all.chunks(Extent::BYTES).map(Extent::read));
        // Dead traces keep their places in whole lines, but meet no condition on single traces.
        for (own, extent) in mask.iter_mut().zip(each_extent.clone()) {
            *own |= u8::from(extent.is_dead && dataset.conditions.is_empty());
        }
        let live = mask
            .chunks(cells.row_length().max(1))
            .map(|row| row.iter().filter(|&&live| live != 0).count() as u64);
        let before_row: Vec<_> = [0]
            .into_iter()
            .chain(live)
            .scan(0, |sum, live| Some(*sum + live).inspect(|next| *sum = *next))
            .collect();

        let traces = before_row.last().copied().unwrap_or(0);
        let in_dataset = |error: ambizarr::Error| error.at(dataset.store());
        let mut mapping =
            Mapping::for_export(headers.dtype(), &header, given).map_err(in_dataset)?;
        let mut example = [0; TRACE_HEADER_BYTES];
        if let Some(cell) = first_live.filter(|_| header.headers.is_none()) {
            let cell = cells.coordinates(cell).into_iter().zip(&picks);
            let cell = Region::new(cell.map(|(at, own)| own[at as usize]..own[at as usize] + 1))?;
            let record = headers.read_bytes(&cell)?;
            mapping
                .to_header(&record, header.format.little_endian, &mut example)
                .map_err(in_dataset)?;
        }
        let layout = header.headers.clone().unwrap_or_default().with(given);
        let mut times =
            Times::new(dataset, (amplitude, vertical.clone()), &mut header, &layout, &example)
                .map_err(in_dataset)?;
        let live = each_extent.zip(&mask).filter(|(extent, own)| **own != 0 && !extent.is_dead);
        times.fit(live.map(|(extent, _)| extent)).map_err(in_dataset)?;
        times.correct_file(&mut header, traces).map_err(in_dataset)?;
        mapping.notices.drain(..).for_each(notify::notice);
        choose_format(&mut header, amplitude, std::ptr::eq(amplitude, usual));
        Ok(Self {
            amplitude,
            headers,
            extensions,
            spellings,
            mapping,
            header,
            times,
            extents,
            cells,
            mask,
            before_row,
            picks,
            vertical,
        })
    }

    fn headers_bytes(&self) -> usize {
        TRACE_HEADER_BYTES + self.extensions.map_or(0, |array| array.fill_value().len())
    }

    fn trace_bytes(&self) -> usize {
        self.headers_bytes() + self.times.samples * self.header.format.width()
    }

    fn offset(&self, trace: u64) -> u64 {
        self.header.prologue.len() as u64 + trace * self.trace_bytes() as u64
    }

    /// Gives the number of traces.
    pub fn write(&self, write_at: &WriteAt) -> Result<u64> {
        let (traces, mut done) = (self.before_row.last().copied().unwrap_or(0), 0);
        write_at(0, &self.header.prologue)?;
        let samples = (self.vertical.end - self.vertical.start) as usize;
        let cell_bytes = samples * self.amplitude.fill_value().len() + TRACE_HEADER_BYTES;
        let hull = self
            .picks
            .iter()
            .map(|own| own.first().map_or(0..0, |&first| first..own[own.len() - 1] + 1));
        for part in
            Cells::new(Region::new(hull)?).blocks(self.amplitude, cell_bytes, BLOCK_BYTES, false)
        {
            let position = |own: &[i64], at| own.partition_point(|&other| other < at) as i64;
            let block = Region::new(
                part.ranges()
                    .zip(&self.picks)
                    .map(|(range, own)| position(own, range.start)..position(own, range.end)),
            )?;
            self.write_block(&block, write_at)?;
            done += block.size();
            notify::progress("cells", done, self.mask.len() as u64);
        }
        write_at(self.offset(traces), &self.header.epilogue).map(|()| traces)
    }

    /// The elements of a block of selected cells, and with `samples` of their traces.
    fn selection(&self, block: &Region, samples: Option<Range<i64>>) -> Result<Selection> {
        let picks = block
            .ranges()
            .zip(&self.picks)
            .map(|(range, own)| &own[range.start as usize..range.end as usize]);
        let picks: Vec<_> = picks.collect();
        let hull =
            Region::new(picks.iter().map(|own| own[0]..own[own.len() - 1] + 1).chain(samples))?;
        let mut scattered = picks
            .into_iter()
            .enumerate()
            .filter(|(axis, own)| hull.shape()[*axis] != own.len() as u64);
        scattered
            .try_fold(Selection::from(&hull), |selection, (axis, own)| selection.list(axis, own))
    }

    fn write_block(&self, block: &Region, write_at: &WriteAt) -> Result<()> {
        let rows = self.cells.rows(block);
        if rows.iter().all(|row| !self.mask[row.clone()].contains(&1)) {
            return Ok(());
        }
        let (format, cells) = (self.header.format, self.selection(block, None)?);
        let whole = self.selection(block, Some(self.vertical.clone()))?;
        let (samples, records) =
            (self.amplitude.read_bytes(whole.clone())?, self.headers.read_bytes(cells.clone())?);
        let extensions = self
            .extensions
            .map(|array| array.read_bytes(cells.clone()))
            .transpose()?
            .unwrap_or_default();
        let spellings = self.spellings.map(|array| array.read_bytes(whole.clone())).transpose()?;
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
                let in_trace = |error: ambizarr::Error| {
                    let cell = self
                        .cells
                        .coordinates(cell)
                        .into_iter()
                        .zip(&self.picks)
                        .map(|(at, own)| own[at as usize]);
                    error.at(format_args!(
                        "{}: the trace at {:?}",
                        self.amplitude.store(),
                        Vec::from_iter(cell)
                    ))
                };
                self.mapping
                    .to_header(&records[of_cell(&records, at)], format.little_endian, headers)
                    .map_err(in_trace)?;
                headers[TRACE_HEADER_BYTES..]
                    .copy_from_slice(&extensions[of_cell(&extensions, at)]);
                format.swap(&DataType::Int32, &mut headers[TRACE_HEADER_BYTES..]);
                let extent =
                    self.extents.as_ref().map(|all| Extent::read(&all[cell * Extent::BYTES..]));
                self.times.correct_trace(headers, extent).map_err(in_trace)?;
                if extent.is_some_and(|own| own.is_dead) {
                    continue;
                }
                let cut = self.times.cut(extent);
                let part = |width: usize| cut.recorded.start * width..cut.recorded.end * width;
                let odd = spellings.as_ref().map(|words| &words[of_cell(words, at)][part(4)]);
                let elements =
                    &samples[of_cell(&samples, at)][part(self.amplitude.fill_value().len())];
                let stored = &mut stored[(cut.recorded.start - cut.first) * format.width()..];
                let stored = &mut stored[..cut.recorded.len() * format.width()];
                format.encode(elements, self.amplitude.dtype(), odd, stored).map_err(|error| {
                    in_trace(error).advise(
                        "set `data_sample_format` to 5 in the `binaryHeader` of `segy_file_header`",
                    )
                })?;
            }
            write_at(self.offset(first), &traces)
        })
    }
}

/// The selected coordinates on each spatial axis, and the selected range of samples.
fn picks(dataset: &Dataset, amplitude: &Array) -> Result<(Vec<Vec<i64>>, Range<i64>)> {
    let axes = amplitude.dimension_names().iter().zip(amplitude.bounds().ranges());
    let mut picks: Vec<Vec<_>> = axes
        .map(|(name, all)| {
            name.as_ref()
                .and_then(|name| dataset.picks.get(name).cloned())
                .unwrap_or_else(|| all.collect())
        })
        .collect();
    match picks.pop().as_deref() {
        Some(all @ [first, ..]) if all[all.len() - 1] - first + 1 == all.len() as i64 => {
            Ok((picks, *first..first + all.len() as i64))
        }
        _ => Err(error!(
            InvalidInput,
            "{}: a trace must be one stretch of samples; select a range of them, without a step",
            dataset.store()
        )),
    }
}

/// Another variable than the imported one gets the format of its type. Lossy samples are no longer
/// whole, so they need a format that has fractions.
fn choose_format(header: &mut FileHeader, amplitude: &Array, is_imported: bool) {
    if !is_imported {
        header.set_format(Format::code_of(&amplitude.dtype().to_string()).unwrap_or(5));
    }
    let bound = match amplitude.tolerance() {
        0.0 if !(header.is_lossy && is_imported) => return,
        0.0 | f64::INFINITY => String::new(),
        tolerance => format!(", by up to {tolerance}"),
    };
    let mut text =
        format!("the samples are lossy: ZFP has changed them from those that were imported{bound}");
    if ![1, 5, 6].contains(&header.format.code)
        && matches!(amplitude.dtype(), DataType::Float32 | DataType::Float64)
    {
        header.set_format(if *amplitude.dtype() == DataType::Float32 { 5 } else { 6 });
        text += ". They are written as IEEE floats";
    }
    notify::notice(text);
}
