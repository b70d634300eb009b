//! Displacement fields, read a window at a time.
//!
//! A `.npy` file on a disk is read where it lies. Anything else is read from a scratch file, into
//! which a Zarr array is decoded as its parts are needed.

use std::collections::HashSet;
use std::fs::File;
use std::io::{self, Seek, SeekFrom, Write};
use std::ops::Range;
use std::sync::Mutex;

use ambizarr::internal::input::{Input, InputFile, is_url};
use ambizarr::internal::parallel::{self, lock};
use ambizarr::{Array, Error, Region, Result, ensure, error};
use ambizarr_image::NpyHeader;

use super::canvas::in_scratch;
use super::sample::to_floats;
use crate::effects::Companion;

/// The furthest that a field may displace, in pixels. More is a mistake, or stands for no data.
const MAX_DISPLACEMENT: f64 = 100_000.0;
/// A survey has at most so many cells along a side.
const SURVEY_SIDE: u64 = 512;

/// Rows and columns of a field's samples.
pub(super) type Samples = [Range<u64>; 2];
/// The least and the greatest `dy`, and the same of `dx`. Without data, the least is the greater.
pub(super) type Spread = [[f64; 2]; 2];

const NO_DATA: Spread = [[f64::INFINITY, f64::NEG_INFINITY]; 2];

pub(super) struct Field {
    pub shape: [u64; 2],
    input: Input,
    file: InputFile,
    header: NpyHeader,
    zarr: Option<Mutex<Decoded>>,
}

/// A Zarr array, and the blocks of it that the scratch file has.
struct Decoded {
    array: Array,
    scratch: File,
    blocks: HashSet<Region>,
}

/// How far a field displaces in each cell of a coarse grid.
pub(super) struct Survey {
    cell: [u64; 2],
    cells: Vec<Vec<Spread>>,
}

impl Field {
    pub fn open(input: Input) -> Result<Self> {
        Self::open_at(&input).map_err(|error| error.at(input.display()))
    }

    fn open_at(input: &Input) -> Result<Self> {
        let scratch = || {
            let named = tempfile::NamedTempFile::new().map_err(in_scratch)?;
            Ok::<_, Error>((input.at(named.path()).open()?, named.into_file()))
        };
        let (file, header, zarr) = if input.is_dir() || *Companion::stamped_part(input) != **input {
            let (array, (file, scratch)) = (Array::open(&input.store()?)?, scratch()?);
            let (data_type, shape) = (array.dtype().clone(), array.bounds().shape());
            let header =
                NpyHeader { data_type, shape, big_endian: false, fortran_order: false, offset: 0 };
            (file, header, Some(Mutex::new(Decoded { array, scratch, blocks: HashSet::new() })))
        } else {
            let mut file = input.open()?;
            let header = NpyHeader::read(&mut file)?;
            if is_url(input) {
                let (copy, mut scratch) = scratch()?;
                file.rewind()?;
                io::copy(&mut file, &mut scratch)?;
                file = copy;
            }
            (file, header, None)
        };
        let [2, height @ (1..), width @ (1..)] = header.shape[..] else {
            let way = match header.shape[..] {
                [_, _, 2] => "; move its last axis first, and see that dy comes before dx",
                _ => "",
            };
            let shape = &header.shape;
            return Err(error!(InvalidInput, "has shape {shape:?}, and a warp has (2, H, W){way}"));
        };
        ensure!(
            height.saturating_mul(width) <= 1 << 36,
            InvalidInput,
            "has {height} x {width} samples, and the limit is 2^36"
        );
        to_floats(&header.data_type, &[])?;
        Ok(Self { shape: [height, width], input: input.clone(), file, header, zarr })
    }

    /// The `dy` and the `dx` of some samples, row by row.
    pub fn read(&self, samples: &Samples) -> Result<[Vec<f64>; 2]> {
        self.read_from_file(samples).map_err(|error| error.at(self.input.display()))
    }

    fn read_from_file(&self, samples: &Samples) -> Result<[Vec<f64>; 2]> {
        self.zarr.iter().try_for_each(|zarr| lock(zarr).decode(samples))?;
        let ([rows, columns], [height, width]) = (samples.clone(), self.shape);
        let (header, item) = (&self.header, self.header.item());
        // Runs of so many elements, which start at these.
        let runs = |length: u64, starts: Vec<u64>| {
            let mut bytes = vec![0; starts.len() * length as usize * item];
            for (start, run) in starts.iter().zip(bytes.chunks_exact_mut(length as usize * item)) {
                let (offset, mut done) = (header.offset + start * item as u64, 0);
                while done < run.len() {
                    let count = self.file.read_at(offset + done as u64, &mut run[done..])?;
                    ensure!(count > 0, InvalidInput, "has been cut short");
                    done += count;
                }
            }
            if header.big_endian {
                header.data_type.swap_bytes(&mut bytes);
            }
            to_floats(&header.data_type, &bytes)
        };
        if header.fortran_order {
            let length = 2 * (rows.end - rows.start);
            let all = runs(length, columns.map(|x| 2 * (x * height + rows.start)).collect())?;
            let (all, length) = (&all, length as usize);
            let row = |first: usize| all[first..].iter().step_by(length).copied();
            return Ok([0, 1].map(|axis| (axis..length).step_by(2).flat_map(row).collect()));
        }
        let plane = |axis: u64| {
            let starts = rows.clone().map(|y| (axis * height + y) * width + columns.start);
            runs(columns.end - columns.start, starts.collect())
        };
        Ok([plane(0)?, plane(1)?])
    }

    /// Reads all of the field, and refuses one that displaces too far.
    pub fn survey(&self) -> Result<Survey> {
        let cell = self.shape.map(|side| side.div_ceil(SURVEY_SIDE));
        let [down, across] = [0, 1].map(|axis| self.shape[axis].div_ceil(cell[axis]) as usize);
        let mut cells = vec![vec![NO_DATA; across]; down];
        let windows = Region::at(&[0, 0], &self.shape)?.blocks(&[0, 0], &[&[64, 2048]], 1);
        for window in windows {
            let samples = [0, 1].map(|at| window.lower()[at] as u64..window.upper()[at] as u64);
            let [rows, columns] = &samples;
            let cell_of: Vec<_> = columns.clone().map(|x| (x / cell[1]) as usize).collect();
            for (axis, values) in self.read(&samples)?.iter().enumerate() {
                if let Some(at) = values.iter().position(|own| own.abs() > MAX_DISPLACEMENT) {
                    return Err(error!(
                        InvalidInput,
                        "{}: displaces by {:e} pixels at [{axis}, {}, {}], and the limit is \
                         {MAX_DISPLACEMENT}; mark no data with NaN, and put a large shift into the \
                         columns `y` and `x`",
                        self.input.display(),
                        values[at],
                        rows.start + (at / cell_of.len()) as u64,
                        columns.start + (at % cell_of.len()) as u64
                    ));
                }
                for (y, mut row) in rows.clone().zip(values.chunks_exact(cell_of.len())) {
                    for run in cell_of.chunk_by(|a, b| a == b) {
                        let spread = &mut cells[(y / cell[0]) as usize][run[0]][axis];
                        let own = row.split_off(..run.len()).unwrap_or_default();
                        *spread = own.iter().fold(*spread, |all, &own| widened(all, [own; 2]));
                    }
                }
            }
            parallel::checkpoint()?;
        }
        Ok(Survey { cell, cells })
    }
}

/// NaN widens nothing.
fn widened([low, high]: [f64; 2], by: [f64; 2]) -> [f64; 2] {
    [if by[0] < low { by[0] } else { low }, if by[1] > high { by[1] } else { high }]
}

impl Decoded {
    /// Puts at least these samples into the scratch file.
    fn decode(&mut self, samples: &Samples) -> Result<()> {
        let (bounds, chunks) = (self.array.bounds(), self.array.chunks());
        let (lower, shape, item) = (bounds.lower(), bounds.shape(), self.array.fill_value().len());
        let sides = [1, 2].map(|axis| 512u64.next_multiple_of(chunks[axis].max(1)));
        let cells = |at: usize| samples[at].start / sides[at]..samples[at].end.div_ceil(sides[at]);
        for [y, x] in cells(0).flat_map(|y| cells(1).map(move |x| [y * sides[0], x * sides[1]])) {
            let [height, width] = [sides[0].min(shape[1] - y), sides[1].min(shape[2] - x)];
            let corner = [lower[0], lower[1] + y as i64, lower[2] + x as i64];
            let block = Region::at(&corner, &[2, height, width])?;
            if self.blocks.contains(&block) {
                continue;
            }
            let bytes = self.array.read_bytes(&block)?;
            let rows = (0..2).flat_map(|axis| (y..y + height).map(move |y| (axis, y)));
            for ((axis, y), row) in rows.zip(bytes.chunks_exact(width as usize * item)) {
                let offset = ((axis * shape[1] + y) * shape[2] + x) * item as u64;
                let found = self.scratch.seek(SeekFrom::Start(offset));
                found.and_then(|_| self.scratch.write_all(row)).map_err(in_scratch)?;
            }
            self.blocks.insert(block);
        }
        Ok(())
    }
}

impl Survey {
    /// Holds all displacements among these samples.
    pub fn spread(&self, samples: &Samples) -> Spread {
        let [rows, columns] = [0, 1].map(|axis| {
            let (own, cell) = (&samples[axis], self.cell[axis]);
            (own.start / cell) as usize..own.end.div_ceil(cell) as usize
        });
        let cells = self.cells[rows].iter().flat_map(|row| &row[columns.clone()]);
        cells.fold(NO_DATA, |all, own| [widened(all[0], own[0]), widened(all[1], own[1])])
    }
}
