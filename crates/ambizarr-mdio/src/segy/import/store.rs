//! Moving traces from the files into the variables, a block of cells at a time.

use std::ops::Range;
use std::sync::Mutex;

use ambizarr::internal::notify;
use ambizarr::internal::parallel::{self, lock};
use ambizarr::{Array, Batch, DataType, Region, Result};

use super::convert::Run;
use super::traces::{BLOCK_BYTES, CoordinateVariable, RUN_BYTES, Traces};
use super::vertical::store_times;
use crate::Dataset;
use crate::cells::{Cells, with_all_samples};
use crate::names::{AMPLITUDE, EXTENSIONS, FILE_HEADER, HEADERS, MASK, SPELLINGS};
use crate::segy::file_header::FileHeader;
use crate::segy::survey::axis::Axis;
use crate::segy::survey::files::Survey;
use crate::segy::survey::grid::{EMPTY, Grid};
use crate::segy::templates::SHOT_INDEX;
use crate::statistics::Statistics;

/// About what the batches spend on a run, beside its data.
const RUN_OVERHEAD: usize = 1000;

/// The coordinates and the mask, which are stored after the samples.
struct SmallVariables {
    batches: Vec<Batch>,
    /// For each coordinate that traces share: its box, and the trace that gives each of its values.
    sources: Vec<Option<(Cells, Vec<u32>)>>,
}

fn sources(own: &CoordinateVariable, grid: &Grid) -> Result<Option<(Cells, Vec<u32>)>> {
    let whole = &grid.cells.bounds;
    if own.axes.iter().copied().eq(0..whole.rank()) {
        return Ok(None);
    }
    let span = Cells::new(Region::new(own.axes.iter().map(|&axis| whole.range(axis)))?);
    let mut sources = vec![EMPTY; span.bounds.size() as usize];
    let live = grid
        .traces
        .chunks(grid.cells.row_length())
        .enumerate()
        .filter(|(_, row)| row.iter().any(|&trace| trace != EMPTY));
    // Where an unbinned variable has only the first gather's values, a swath has none to give.
    for (number, row) in live.filter(|_| !own.is_unbinned) {
        let mut cell = grid.cells.coordinates(number * row.len());
        for &trace in row {
            let source = &mut sources[span.number(own.axes.iter().map(|&axis| cell[axis]))];
            *source = if *source == EMPTY { trace } else { *source };
            cell[whole.rank() - 1] += 1;
        }
    }
    Ok(Some((span, sources)))
}

impl Traces<'_> {
    /// Stores the line numbers, and then the grid's traces. The mask goes last, so a trace is live
    /// only once it is whole.
    pub fn store(&self, axes: &[Axis], grid: &Grid) -> Result<Statistics> {
        store_lines(self.dataset, axes)?;
        if self.dataset.is_ours() {
            store_times(self.dataset, self.time)?;
        }
        widen_export_format(self.dataset, self.survey)?;
        self.open_extents(grid)?;
        self.store_dead(grid)?;
        let count = grid.traces.iter().filter(|&&trace| trace != EMPTY).count() as u64;
        let coordinates = self.coordinates.iter().map(|own| own.array);
        let arrays: Vec<_> = coordinates.chain([self.dataset.variable(MASK)?]).collect();
        let batches = || arrays.iter().map(|array| array.batch(self.memory / 32)).collect();
        let sources =
            self.coordinates.iter().map(|own| sources(own, grid)).collect::<Result<_>>()?;
        let mut small = SmallVariables { batches: batches(), sources };
        let (mut total, mut done, mut held) = (Statistics::default(), 0, 0);
        let commit_small = |batches: Vec<Batch>| {
            let mut rest: Vec<_> = arrays.iter().copied().cloned().zip(batches).collect();
            let mask = rest.pop();
            commit(rest.into_iter()).and_then(|()| commit(mask.into_iter()))
        };
        let block_bytes = (self.memory / 2).min(BLOCK_BYTES);
        for block in grid.cells.blocks(
            self.amplitude,
            self.cell_bytes() + RUN_OVERHEAD / grid.cells.row_length().min(16),
            block_bytes,
            true,
        ) {
            let rows = grid.cells.rows(&block).into_iter();
            let runs: Vec<_> = rows.flat_map(|row| self.runs(grid, row)).collect();
            self.store_block(grid, &runs, &small)?.iter().for_each(|part| total.merge(part));
            done += runs.iter().map(|cells| cells.len() as u64).sum::<u64>();
            notify::progress("traces", done, count);
            held += (runs.len() * RUN_OVERHEAD) as u64;
            if held > self.memory / 8 {
                commit_small(std::mem::replace(&mut small.batches, batches()))?;
                held = 0;
            }
        }
        commit_small(small.batches).map(|()| total)
    }

    /// Stores the samples and headers of some runs, and adds the rest to the `small` batches.
    fn store_block(
        &self,
        grid: &Grid,
        runs: &[Range<usize>],
        small: &SmallVariables,
    ) -> Result<Vec<Statistics>> {
        let mut large = vec![self.amplitude, self.dataset.variable(HEADERS)?];
        large.extend(self.extents.get());
        large.extend(self.dataset.variable(EXTENSIONS).ok());
        let cells_in_memory = self.memory / 4 * 3 / self.cell_bytes() as u64;
        let batch = |array: &&Array| {
            let has_samples = array.bounds().rank() > grid.cells.bounds.rank();
            let bytes = if has_samples { self.sample_bytes() } else { array.fill_value().len() };
            array.batch(cells_in_memory * bytes as u64)
        };
        let (batches, spellings) = (large.iter().map(batch).collect::<Vec<_>>(), Mutex::new(None));
        let counted = parallel::map(parallel::threads(), runs.chunks(8), |runs| {
            let (mut reader, mut counted) = (None, Statistics::default());
            for cells in runs {
                let run = self.convert(&grid.traces[cells.clone()], &mut reader)?;
                self.count(&run.samples, &mut counted);
                self.gather_small(grid, cells, &run, small)?;
                for (at, words) in run.spellings {
                    let trace = grid.cells.region(&(cells.start + at..cells.start + at + 1))?;
                    self.gather_spellings(&mut lock(&spellings), &trace, words)?;
                }
                let region = grid.cells.region(cells)?;
                batches[0].write_bytes(&with_all_samples(&region, self.amplitude)?, run.samples)?;
                let rest = [run.records, run.extents, run.extensions].into_iter();
                for (batch, bytes) in batches[1..].iter().zip(rest.filter(|own| !own.is_empty())) {
                    batch.write_bytes(&region, bytes)?;
                }
            }
            Ok(counted)
        })?;
        let odd = lock(&spellings).take();
        commit(large.into_iter().cloned().zip(batches).chain(odd)).map(|()| counted)
    }

    /// The stretches of a row that have traces.
    fn runs(&self, grid: &Grid, row: Range<usize>) -> Vec<Range<usize>> {
        let stretches = grid.traces[row.clone()].chunk_by(|a, b| (*a == EMPTY) == (*b == EMPTY));
        let pieces =
            stretches.flat_map(|stretch| stretch.chunks(RUN_BYTES.div_ceil(self.cell_bytes())));
        let place = |end: &mut usize, piece: &[u32]| {
            Some((std::mem::replace(end, *end + piece.len())..*end, piece[0]))
        };
        pieces
            .scan(row.start, place)
            .filter(|(_, first)| *first != EMPTY)
            .map(|(cells, _)| cells)
            .collect()
    }

    fn count(&self, samples: &[u8], counted: &mut Statistics) {
        match bytemuck::try_cast_slice::<_, f32>(samples) {
            Ok(samples) if *self.amplitude.dtype() == DataType::Float32 => counted.add(samples),
            _ => {
                // An integer's fill value is finite, and so would count.
                let fill = self.amplitude.fill_value();
                let numbers = self.amplitude.dtype().to_f64(samples).unwrap_or_default();
                let own = numbers.into_iter().zip(samples.chunks(fill.len()));
                counted.add(&Vec::from_iter(own.filter(|own| own.1 != fill).map(|own| own.0)));
            }
        }
    }

    /// A coordinate that a whole gather shares comes from the gather's first trace.
    fn gather_small(
        &self,
        grid: &Grid,
        cells: &Range<usize>,
        run: &Run,
        small: &SmallVariables,
    ) -> Result<()> {
        let region = grid.cells.region(cells)?;
        for (at, (own, values)) in self.coordinates.iter().zip(&run.coordinates).enumerate() {
            let (batch, Some((span, sources))) = (&small.batches[at], &small.sources[at]) else {
                small.batches[at].write_bytes(&region, &values[..])?;
                continue;
            };
            let (mut cell, last) = (region.lower().to_vec(), region.rank() - 1);
            for (trace, value) in
                grid.traces[cells.clone()].iter().zip(values.chunks(own.element.width))
            {
                let place = || own.axes.iter().map(|&axis| cell[axis]);
                if sources[span.number(place())] == *trace {
                    batch.write_bytes(
                        &Region::at(&Vec::from_iter(place()), &vec![1; own.axes.len()])?,
                        value,
                    )?;
                }
                cell[last] += 1;
            }
        }
        small.batches[self.coordinates.len()].write_bytes(&region, vec![1; cells.len()])
    }

    /// The variable is made when it is first needed, as few files need it.
    fn gather_spellings(
        &self,
        gathered: &mut Option<(Array, Batch)>,
        trace: &Region,
        words: Vec<u8>,
    ) -> Result<()> {
        let amplitude = self.amplitude;
        let (_, batch) = match gathered {
            Some(gathered) => gathered,
            None => {
                let array = self.made_like(amplitude, SPELLINGS, &DataType::UInt32)?;
                gathered.insert((array.clone(), array.batch(self.memory / 8)))
            }
        };
        batch.write_bytes(&with_all_samples(trace, amplitude)?, words)
    }
}

pub(super) fn store_lines(dataset: &Dataset, axes: &[Axis]) -> Result<()> {
    axes.iter().filter(|axis| axis.name != SHOT_INDEX).try_for_each(|axis| {
        let array = dataset.variable(axis.name)?;
        array.write_bytes(array.bounds(), &axis.elements(array, array.bounds().range(0))?)
    })
}

/// Side by side, so that the small variables fill the cores while the last large chunk is coded.
fn commit(batches: impl Iterator<Item = (Array, Batch)> + Send) -> Result<()> {
    parallel::for_each(4, batches, |(mut array, batch)| array.commit(batch).map(drop))
}

/// Traces of several formats are exported as IEEE floats, which hold them all.
fn widen_export_format(dataset: &Dataset, survey: &Survey) -> Result<()> {
    let (Ok(array), format) = (dataset.variable(FILE_HEADER), FileHeader::of(dataset)?.format)
    else {
        return Ok(());
    };
    if survey.files.iter().all(|file| file.format.code == format.code) {
        return Ok(());
    }
    let code = if *dataset.variable(AMPLITUDE)?.dtype() == DataType::Float32 { 5 } else { 6 };
    set_binary_field(array, "data_sample_format", code)
}

/// Changes one member of `binaryHeader`, in the variable `segy_file_header`.
pub(super) fn set_binary_field(array: &Array, name: &str, value: u64) -> Result<()> {
    array.clone().update_attributes(|attributes| {
        if let Some(binary) =
            attributes.get_mut("binaryHeader").and_then(|binary| binary.as_object_mut())
        {
            binary.insert(name.to_owned(), value.into());
        }
        Ok(())
    })
}
