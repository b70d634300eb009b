//! Whether a file's coordinates lie where the grid of the dataset, and of the files before it, puts
//! its line numbers.

use ambizarr::{Region, Remedy, Result, Selection, error};

use super::traces::Traces;
use crate::cells::Cells;
use crate::segy::field::Field;
use crate::segy::geometry::Geometry;
use crate::segy::survey::axis::Axis;
use crate::segy::survey::first_headers::FirstHeaders;
use crate::segy::survey::grid::{EMPTY, Grid};
use crate::segy::survey::map::{Bin, Map, distance, spread};

/// So many of the swath's traces are checked, against so many lines of the dataset on each axis.
const SAMPLE: usize = 256;
/// However many files there are, so many traces of each are checked.
const LEAST_PER_FILE: usize = 16;
/// Without a plane to go by, bins may be this many times further apart, or nearer, than along the known line.
const MAX_ASPECT: f64 = 50.0;

impl Traces<'_> {
    /// Refuses a file of which more than a stray trace lies off the grid.
    pub fn check_on_grid(&self, geometry: &Geometry, axes: &[Axis], grid: &Grid) -> Result<()> {
        let find = |name| self.coordinates.iter().position(|own| own.name == name);
        let (Some(x), Some(y)) = (find("cdp_x"), find("cdp_y")) else { return Ok(()) };
        let ([xs, ys], rank) =
            ([x, y].map(|at| self.coordinates[at].array), self.coordinates[x].axes.len());
        let is_numbered = |axis: &Axis| {
            !axis.is_real && geometry.headers.field(axis.name).is_ok_and(|own| own != Field::ORDER)
        };
        let Some(stored) = xs.bounds().intersection(ys.bounds()) else { return Ok(()) };
        if rank > 2 || !axes[..rank].iter().all(is_numbered) {
            return Ok(());
        }
        let both = stored.hull(&Region::new(grid.cells.bounds.ranges().take(rank))?);
        let numbers: Vec<_> =
            axes.iter().zip(both.ranges()).map(|(axis, range)| axis.lines(range)).collect();
        let bin = |cell: &[i64], place: [f64; 2]| {
            let line = |axis: usize| {
                numbers[axis][(cell[axis] - both.lower()[axis]) as usize].unwrap_or(0) as f64
                    / axes[axis].step.max(1) as f64
            };
            Bin { lines: [line(0), if rank > 1 { line(1) } else { 0.0 }], place }
        };

        let strides: Vec<_> =
            stored.shape().iter().map(|own| own.div_ceil(SAMPLE as u64)).collect();
        let thinned =
            (0..rank).try_fold(Selection::from(&stored), |own, at| own.step(at, strides[at]))?;
        let cells = Cells::new(Region::at(&vec![0; rank], &thinned.shape())?);
        let [xs, ys] = [xs, ys].map(|array| {
            array
                .read_bytes(thinned.clone())
                .map(|own| array.dtype().to_f64(&own).unwrap_or_default())
        });
        let places = xs?.into_iter().zip(ys?).enumerate();
        let places: Vec<_> = places
            .filter(|(_, (x, y))| Bin { lines: [0.0; 2], place: [*x, *y] }.is_located())
            .collect();
        let known = spread(places.len(), 4 * SAMPLE).into_iter().map(|at| {
            let (cell, (x, y)) = places[at];
            let steps = cells.coordinates(cell).into_iter().zip(&strides).zip(stored.lower());
            bin(
                &Vec::from_iter(steps.map(|((at, stride), lower)| lower + at * *stride as i64)),
                [x, y],
            )
        });
        let mut known: Vec<_> = known.collect();
        if known.is_empty() && self.survey.files.len() == 1 {
            return Ok(());
        }

        let file_of = |trace: u32| self.survey.find(trace).0;
        let mut live = vec![Vec::new(); self.survey.files.len()];
        for (cell, &trace) in grid.traces.iter().enumerate().filter(|(_, own)| **own != EMPTY) {
            live[file_of(trace)].push(cell);
        }
        let most = (SAMPLE / live.len()).max(LEAST_PER_FILE);
        let (mut doubted, mut reader) = (Vec::new(), None);
        for (file, cells) in live.iter().enumerate().filter(|(_, cells)| !cells.is_empty()) {
            let (mut new, mut traces) = (Vec::new(), Vec::new());
            for cell in spread(cells.len(), most).into_iter().map(|at| cells[at]) {
                let run = self.convert(&grid.traces[cell..=cell], &mut reader)?;
                let place = [x, y]
                    .map(|at| self.coordinates[at].element.number(&run.coordinates[at], true));
                let own = bin(&grid.cells.coordinates(cell), place);
                if own.is_located() {
                    new.push(own);
                    traces.push(grid.traces[cell]);
                }
            }
            doubted.extend(new.is_empty().then_some(file));
            let strays = strays(&known, &new);
            if let Some(&(at, off)) = strays.first().filter(|_| 20 * strays.len() >= new.len()) {
                self.check_coordinate_bytes(geometry, file)?;
                return Err(error!(
                    InvalidInput,
                    "{} has the coordinates {:?}, which lie {off:.2} off the grid of the traces \
                     that came before that file",
                    self.survey.describe(traces[at]),
                    new[at].place
                )
                .suggest(
                    "check its line numbers, coordinates and their scalar with {}; a swath of \
                     another grid needs a dataset of its own",
                    [Remedy::option("header")],
                ));
            }
            if known.len() < 4 * SAMPLE {
                known.append(&mut new);
            }
        }
        let mut doubted = doubted.into_iter().filter(|_| !known.is_empty());
        doubted.try_for_each(|file| self.check_coordinate_bytes(geometry, file))
    }

    /// A file may lack coordinates, but must not lose those that it has at other bytes.
    fn check_coordinate_bytes(&self, geometry: &Geometry, file: usize) -> Result<()> {
        let file = &self.survey.files[file];
        let found = FirstHeaders::read(file)?.coordinates(geometry);
        if found.by_name.is_empty() {
            return Ok(());
        }
        let error =
            error!(InvalidInput, "{}: has its coordinates at other bytes", file.path.display());
        let header = Remedy::value("header", found);
        Err(match self.survey.files.len() {
            1 => error.suggest("give {}", [header]),
            _ => error.suggest(
                "import it after the others, with {} and {}",
                [Remedy::switch("add"), header],
            ),
        })
    }
}

/// The `new` bins that do not go with the `known` ones, each with how far off it is.
fn strays(known: &[Bin], new: &[Bin]) -> Vec<(usize, f64)> {
    let off = |map: &Map, bin: &Bin| (!map.holds(bin)).then(|| map.error(bin));
    let (ours, theirs) = (Map::fit_most(known), Map::fit_most(new));
    let spacing = |bins: &[Bin]| {
        let sum = |of: fn(&Bin) -> [f64; 2]| -> f64 {
            bins.windows(2).map(|pair| distance(of(&pair[0]), of(&pair[1]))).sum()
        };
        Some(sum(|bin| bin.place) / sum(|bin| bin.lines)).filter(|own| own.is_normal())
    };
    let spacing = spacing(known).or(spacing(new));
    let stray = |bin: &Bin| {
        if let Some(map) = &ours {
            return off(map, bin);
        }
        let lines_to = |other: &Bin| distance(other.lines, bin.lines);
        let nearest = known.iter().min_by(|a, b| lines_to(a).total_cmp(&lines_to(b)))?;
        if let Some(map) = &theirs {
            return off(map, nearest);
        }
        // A 2D line may bend, but its bins keep about their spacing.
        let is_2d = known.iter().chain([bin]).all(|own| own.lines[1] == 0.0);
        let (spacing, apart) = (spacing?, distance(nearest.place, bin.place));
        let (least, most) = if is_2d { (0.0, 4.0) } else { (1.0 / MAX_ASPECT, MAX_ASPECT) };
        let too_near = least * spacing * (lines_to(nearest) - 1.0) - apart;
        let too_far = apart - most * spacing * (lines_to(nearest) + 1.0);
        Some(too_near.max(too_far)).filter(|own| *own > 0.0)
    };
    new.iter().enumerate().filter_map(|(at, bin)| Some((at, stray(bin)?))).collect()
}
