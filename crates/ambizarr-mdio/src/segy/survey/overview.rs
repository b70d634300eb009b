//! What a scan shows of a survey beside its lines: the amplitudes, the corners and the fold.

use std::collections::BTreeMap;
use std::fmt;

use ambizarr::{DataType, Result};
use serde::Serialize;

use super::axis::Axis;
use super::files::Survey;
use super::grid::{EMPTY, Grid};
use super::map::spread;
use crate::segy::coordinates::Coordinate;
use crate::segy::file::Segy;
use crate::segy::geometry::Geometry;
use crate::segy::templates::Variable;

/// The amplitudes are taken from at most so many stretches of a file, each of about 1 MiB.
const STRETCHES: usize = 64;

/// The range of the finite samples in a [`Scan`](crate::segy::Scan).
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Amplitudes {
    /// The least sample.
    pub min: f64,
    /// The greatest sample.
    pub max: f64,
    /// How many traces were read: all, or of a large file some from all over it.
    pub traces: u64,
}

/// An outermost trace of a [`Scan`](crate::segy::Scan).
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Corner {
    /// Its bin's or shot's line on each dimension.
    #[serde(flatten)]
    pub lines: BTreeMap<&'static str, i64>,
    /// The first coordinate of its bin or source, with the scalar applied.
    pub x: f64,
    /// The second.
    pub y: f64,
}

/// The number of traces in the bins or shots of a [`Scan`](crate::segy::Scan) that have any.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Fold {
    /// The least.
    pub min: usize,
    /// The greatest.
    pub max: usize,
    /// The mean.
    pub mean: f64,
}

impl Amplitudes {
    /// `None` if no sample is finite.
    pub(crate) fn of(file: &Segy) -> Result<Option<Self>> {
        let (mut range, mut reader) =
            (Self { min: f64::INFINITY, max: f64::NEG_INFINITY, traces: 0 }, file.reader()?);
        let at_once = (1usize << 20).div_ceil(file.trace_bytes()) as u64;
        let mut samples = vec![0f64; file.samples];
        for stretch in spread(file.traces.div_ceil(at_once) as usize, STRETCHES) {
            let first = stretch as u64 * at_once;
            let count = at_once.min(file.traces - first);
            for trace in
                reader.bytes(first, count as usize * file.trace_bytes())?.chunks(file.trace_bytes())
            {
                let into = bytemuck::cast_slice_mut(&mut samples);
                // A sample that cannot be decoded is for the import to report.
                if file
                    .format
                    .decode(&trace[file.headers_bytes()..], &DataType::Float64, into)
                    .is_ok()
                {
                    for &sample in samples.iter().filter(|own| own.is_finite()) {
                        (range.min, range.max) = (range.min.min(sample), range.max.max(sample));
                    }
                }
            }
            range.traces += count;
        }
        Ok(Some(range).filter(|own| own.min <= own.max))
    }
}

/// The first coordinate of a template is that of a bin or a shot, and has its dimensions.
fn gather_coordinate(geometry: &Geometry) -> &Variable {
    &geometry.template.coordinates[0]
}

/// The traces of each bin or shot that has any, with the number of its first cell.
fn gathers<'a>(
    geometry: &Geometry,
    grid: &'a Grid,
) -> impl Iterator<Item = (usize, &'a [u32])> + use<'a> {
    let inner = &grid.cells.bounds.shape()[gather_coordinate(geometry).dimensions.len()..];
    let length = inner.iter().product::<u64>() as usize;
    let numbered = (0..).step_by(length).zip(grid.traces.chunks(length));
    numbered.filter(|(_, traces)| traces.iter().any(|&trace| trace != EMPTY))
}

impl Fold {
    pub(crate) fn of(geometry: &Geometry, grid: &Grid) -> Self {
        let folds = gathers(geometry, grid)
            .map(|(_, own)| own.iter().filter(|&&trace| trace != EMPTY).count());
        let (min, max, traces, count) =
            folds.fold((usize::MAX, 0, 0, 0), |(min, max, traces, count), fold| {
                (min.min(fold), max.max(fold), traces + fold, count + 1)
            });
        Self { min, max, mean: traces as f64 / f64::from(count) }
    }
}

impl Corner {
    /// The two ends of the first line and of the last, or of the only one.
    pub(crate) fn all(
        survey: &Survey,
        geometry: &Geometry,
        axes: &[Axis],
        grid: &Grid,
    ) -> Result<Vec<Self>> {
        let (file, coordinate) = (&survey.files[0], gather_coordinate(geometry));
        let slab = grid.traces.len() / grid.cells.bounds.shape()[0] as usize;
        let (first, last) = (0..slab, grid.traces.len() - slab..grid.traces.len());
        let mut ends = Vec::new();
        for line in [first, last] {
            let own: Vec<_> =
                gathers(geometry, grid).filter(|(cell, _)| line.contains(cell)).collect();
            ends.extend(own.first().into_iter().chain(own.last()).copied());
        }
        ends.sort_unstable();
        ends.dedup();
        let mut reader = file.reader()?;
        let corner = |(cell, traces): (usize, &[u32])| {
            let trace = traces.iter().min().copied().unwrap_or(0);
            let headers = reader.bytes(trace.into(), file.headers_bytes())?;
            let [x, y] = [coordinate.name, geometry.template.coordinates[1].name].map(|name| {
                Coordinate::of(name, file, &geometry.headers).map_or(0.0, |own| own.read(headers))
            });
            let places =
                axes.iter().zip(grid.cells.coordinates(cell)).take(coordinate.dimensions.len());
            let lines =
                places.filter_map(|(axis, at)| Some((axis.name, axis.lines(at..at + 1)[0]?)));
            Ok(Self { lines: lines.collect(), x, y })
        };
        ends.into_iter().map(corner).collect()
    }
}

impl fmt::Display for Corner {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        // Backwards, so that the inline comes before the crossline.
        let lines = self.lines.iter().rev().map(|(name, line)| format!("{name} {line}"));
        write!(f, "{}: x {}, y {}", Vec::from_iter(lines).join(", "), self.x, self.y)
    }
}
