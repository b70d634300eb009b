//! From the trace headers of some files to a grid with one trace in each live cell.

use std::fmt::Display;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use ambizarr::internal::input::{Inputs, absolute};
use ambizarr::{Error, Region, Remedy, Result, ensure, error};

use super::axis::Axis;
use crate::segy::HeaderFields;
use crate::segy::cells::Cells;
use crate::segy::file::Segy;
use crate::segy::guess::Guess;
use crate::segy::lines::Lines;
use crate::segy::templates::Template;

pub(super) const EMPTY: u32 = u32::MAX;
/// As in mdio-python: more cells for each trace than this is a sign of the wrong header bytes.
pub(super) const SPARSEST: u64 = 10;
/// For a file that gives no interval, as segyio assumes.
const USUAL_INTERVAL: f64 = 4000.0;

/// The files of one import. Their traces are numbered through.
pub(super) struct Survey {
    pub files: Vec<Segy>,
    /// The number of each file's first trace.
    starts: Vec<u32>,
    pub traces: u32,
}

/// Each trace's line numbers.
pub(super) struct Keys {
    values: Vec<i32>,
    pub lines: Vec<Lines>,
    pub delays_vary: bool,
}

pub(super) struct Grid {
    pub cells: Cells,
    /// The trace in each cell, or [`EMPTY`].
    pub traces: Vec<u32>,
}

impl Survey {
    pub fn open(paths: &[std::path::PathBuf], inputs: &Inputs) -> Result<Self> {
        let files: Vec<_> =
            paths.iter().map(|path| Segy::open(&inputs.at(path))).collect::<Result<_>>()?;
        let first = files.first().ok_or_else(|| error!(InvalidInput, "no SEG-Y file was given"))?;
        let (mut starts, mut traces) = (Vec::new(), 0);
        for file in &files {
            let shape = |file: &Segy| {
                format!(
                    "{} samples every {:?} us from {} ms, and {} further headers",
                    file.samples,
                    file.interval.unwrap_or(USUAL_INTERVAL),
                    file.delay(&file.first_header),
                    file.extensions
                )
            };
            ensure!(
                shape(file) == shape(first),
                InvalidInput,
                "{}: has {}, but {} has {}",
                file.path.display(),
                shape(file),
                first.path.display(),
                shape(first)
            );
            starts.push(traces as u32);
            traces += file.traces;
            ensure!(
                traces < i32::MAX as u64,
                error!(InvalidInput, "one import takes under 2^31 traces")
                    .suggest("import the files in turn, with {}", [Remedy::switch("add")])
            );
        }
        let survey = Self { files, starts, traces: traces as u32 };
        if let Some((unit, file)) = survey.files.iter().find_map(|file| Some((file.unit()?, file)))
        {
            survey.check_unit(unit, file.path.display())?;
        }
        Ok(survey)
    }

    /// The path and size of each file.
    pub fn on_record(&self) -> Vec<(String, u64)> {
        self.files
            .iter()
            .map(|file| (absolute(&file.path).display().to_string(), file.size))
            .collect()
    }

    /// Refuses a file whose coordinates are in another unit than those of `other`.
    pub fn check_unit(&self, unit: &str, other: impl Display) -> Result<()> {
        for file in &self.files {
            let own = file.unit().unwrap_or(unit);
            ensure!(
                own == unit,
                InvalidInput,
                "{}: has its coordinates in {own}, but {other} in {unit}; convert them, or \
                 correct the code at byte 3255",
                file.path.display()
            );
        }
        Ok(())
    }

    /// The time or depth of each sample.
    pub fn vertical(&self) -> Vec<f64> {
        let first = &self.files[0];
        let (delay, interval) =
            (first.delay(&first.first_header), first.interval.unwrap_or(USUAL_INTERVAL));
        (0..first.samples)
            .map(|sample| (delay * 1000.0 + sample as f64 * interval) / 1000.0)
            .collect()
    }

    /// A trace's file, and its number there.
    pub fn find(&self, trace: u32) -> (usize, u64) {
        let file = self.starts.partition_point(|&start| start <= trace) - 1;
        (file, (trace - self.starts[file]).into())
    }

    pub fn describe(&self, trace: u32) -> String {
        let (file, trace) = self.find(trace);
        format!("trace {} of {}", trace + 1, self.files[file].path.display())
    }

    pub fn keys(&self, template: &Template, headers: &HeaderFields) -> Result<Keys> {
        let fields: Vec<_> =
            template.spatial.iter().map(|name| headers.field(name)).collect::<Result<_>>()?;
        let (rank, delays_vary) = (fields.len(), AtomicBool::new(false));
        let mut values = vec![0; self.traces as usize * rank];
        for (file, &start) in self.files.iter().zip(&self.starts) {
            let (own, delay) = (
                &mut values[start as usize * rank..][..file.traces as usize * rank],
                file.delay(&file.first_header),
            );
            file.scan_headers(own, rank, |trace, header, keys| {
                keys.iter_mut().zip(&fields).for_each(|(slot, &field)| {
                    *slot = file.line(field, header, trace + u64::from(start))
                });
                if file.delay(header) != delay {
                    delays_vary.store(true, Relaxed);
                }
            })?;
        }
        let lines: Vec<_> = (0..rank)
            .map(|axis| Lines::distinct(values.iter().skip(axis).step_by(rank).copied()))
            .collect();
        let cells =
            lines.iter().fold(1u64, |cells, lines| cells.saturating_mul(lines.0.len() as u64));
        if cells > SPARSEST * u64::from(self.traces) {
            let counts: Vec<_> = template
                .spatial
                .iter()
                .zip(&lines)
                .map(|(name, lines)| format!("{} {name}", lines.0.len()))
                .collect();
            return Err(self.with_a_guess(error!(
                InvalidInput,
                "{}: the grid is too sparse: {} values make {cells} cells for {} traces",
                self.files[0].path.display(),
                counts.join(" by "),
                self.traces
            )));
        }
        Ok(Keys { values, lines, delays_vary: delays_vary.into_inner() })
    }

    pub fn grid(&self, keys: Keys, axes: &[Axis]) -> Result<Grid> {
        let place = |(axis, lines): (&Axis, &Lines)| {
            lines.0.iter().map(|&line| axis.coordinate(line.into())).collect()
        };
        let in_file = |error: Error| error.at(self.files[0].path.display());
        let coordinates: Vec<Vec<i64>> =
            axes.iter().zip(&keys.lines).map(place).collect::<Result<_>>().map_err(in_file)?;
        let cells =
            Cells(Region::new(coordinates.iter().map(|axis| axis[0]..axis[axis.len() - 1] + 1))?);
        let count = cells.0.size();
        if count > (100 * u64::from(self.traces)).max(1 << 24) {
            return Err(in_file(
                error!(
                    InvalidInput,
                    "with its gaps filled, the grid is too sparse: {count} cells for {} traces",
                    self.traces
                )
                .suggest("check {}", [Remedy::option("header")]),
            ));
        }
        let mut traces = vec![EMPTY; count as usize];
        for (trace, own) in keys.values.chunks_exact(axes.len()).enumerate() {
            let at = |axis: usize| {
                coordinates[axis][keys.lines[axis].0.partition_point(|&line| line < own[axis])]
            };
            let other =
                std::mem::replace(&mut traces[cells.number((0..axes.len()).map(at))], trace as u32);
            if other != EMPTY {
                let cell: Vec<_> = axes
                    .iter()
                    .zip(own)
                    .map(|(axis, line)| format!("{} {line}", axis.name))
                    .collect();
                let error = error!(
                    InvalidInput,
                    "duplicate traces at {}: {} and {}",
                    cell.join(", "),
                    self.describe(other),
                    self.describe(trace as u32)
                );
                let is_one_file = self.find(other).0 == self.find(trace as u32).0;
                return Err(if is_one_file {
                    self.with_a_guess(error)
                } else {
                    error.suggest(
                        "import files that overlap in turn, with {}",
                        [Remedy::switch("add")],
                    )
                });
            }
        }
        Ok(Grid { cells, traces })
    }

    fn with_a_guess(&self, error: Error) -> Error {
        let options = ["template", "header"].map(Remedy::option);
        let likely = Guess::of(&self.files[0]).map(|guess| guess.remedies()).unwrap_or_default();
        let template = match likely.len() {
            0 => "check {} and {}",
            1 => "check {} and {} (a scan suggests {})",
            _ => "check {} and {} (a scan suggests {} {})",
        };
        error.suggest(template, options.into_iter().chain(likely))
    }
}
