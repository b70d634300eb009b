//! The way back through a chain of transforms, which only say where a pixel goes.
//!
//! Newton's method finds the pixel behind each node of a grid, and the nodes are interpolated. The
//! grid is refined until that is accurate.

use ambizarr::internal::parallel;
use ambizarr::{Result, ensure, error};

use crate::placement::MAX_STRETCH;
use crate::transform::{Chain, Point};

/// The error that is aimed at, in pixels.
const TOLERANCE: f64 = 0.01;
/// The error that the finest grid may leave, as it does for a rough transform of a whole section.
const LAST_TOLERANCE: f64 = 0.1;
/// The cells along a side of the first grid and of the finest, and of the lattice of pixels by which
/// a chain is judged.
const FIRST_CELLS: usize = 16;
const MAX_CELLS: usize = 1024;
const LATTICE: usize = 64;
const NOWHERE: Point = [f64::NAN; 2];

pub(super) struct Inverse {
    /// The box around all that the chain gives for the image, which the grid spans.
    pub lower: Point,
    pub size: Point,
    cells: usize,
    /// The pixel behind each node, row by row, or NaN if none is near the image.
    nodes: Vec<Point>,
}

fn distance(a: Point, b: Point) -> f64 {
    let apart = ((a[0] - b[0]).powi(2) + (a[1] - b[1]).powi(2)).sqrt();
    if apart.is_nan() { f64::INFINITY } else { apart }
}

/// The indices of the nodes of a square grid, row by row.
fn nodes(cells: usize) -> impl Iterator<Item = [usize; 2]> {
    (0..=cells).flat_map(move |i| (0..=cells).map(move |j| [i, j]))
}

/// Whether a point lies in an image, or within `margin` of it.
fn is_near(point: Point, shape: Point, margin: f64) -> bool {
    (0..2).all(|axis| (-0.5 - margin..=shape[axis] - 0.5 + margin).contains(&point[axis]))
}

impl Inverse {
    /// Refuses a chain that folds an image of `shape`, or blows it up.
    pub fn new(chain: &Chain, shape: [u64; 2]) -> Result<Self> {
        let shape = shape.map(|side| side as f64);
        let pixel = |at: [usize; 2]| [0, 1].map(|a| at[a] as f64 / LATTICE as f64 * shape[a] - 0.5);
        let lattice: Vec<_> = nodes(LATTICE).map(pixel).map(|at| (at, chain.apply(at))).collect();
        let ends = |pick: fn(f64, f64) -> f64| {
            [0, 1].map(|axis| lattice.iter().map(|own| own.1[axis]).fold(f64::NAN, pick))
        };
        let (low, high, longest) = (ends(f64::min), ends(f64::max), shape[0].max(shape[1]));
        ensure!(
            lattice.iter().all(|own| distance(own.1, low) <= 2.0 * MAX_STRETCH * longest)
                && distance(low, [0.0; 2]) < 1e12,
            InvalidInput,
            "its transform is not finite, or stretches it more than {MAX_STRETCH} times; it must \
             take pixels to pixels"
        );
        check_folds(&lattice)?;

        let pad = [0, 1].map(|axis| (high[axis] - low[axis]) / 50.0);
        let mut grid = Self {
            lower: [0, 1].map(|axis| low[axis] - pad[axis]),
            size: [0, 1].map(|axis| high[axis] - low[axis] + 2.0 * pad[axis]),
            cells: FIRST_CELLS,
            nodes: Vec::new(),
        };
        let solve = |place, guess| {
            let found = newton(chain, place, guess);
            if is_near(found, shape, longest / 4.0 + 2.0) { found } else { NOWHERE }
        };
        let first = |place: Point| {
            let apart = lattice.iter().step_by(4).map(|own| (distance(own.1, place), own.0));
            solve(place, apart.min_by(|a, b| a.0.total_cmp(&b.0)).map_or(NOWHERE, |own| own.1))
        };
        grid.nodes = nodes(FIRST_CELLS).map(|at| first(grid.place(at))).collect();
        while grid.cells < MAX_CELLS {
            // A finer grid's nodes show the error of this one, which is about four times its own.
            let mut finer = Self { cells: 2 * grid.cells, nodes: Vec::new(), ..grid };
            let mut worst = 0f64;
            for [i, j] in nodes(finer.cells) {
                let place = finer.place([i, j]);
                let guess = grid.at(place);
                let around = [i / 2, i.div_ceil(2)]
                    .map(|i| [j / 2, j.div_ceil(2)].map(|j| grid.nodes[i * (grid.cells + 1) + j]));
                let mut starts = [guess].into_iter().chain(around.into_iter().flatten());
                let found = grid
                    .corrected(chain, guess)
                    .or_else(|| starts.find(|own| !own[0].is_nan()).map(|own| solve(place, own)));
                if let Some(found) = found.filter(|own| is_near(*own, shape, 0.0)) {
                    worst = worst.max(distance(found, guess));
                }
                finer.nodes.push(found.unwrap_or(NOWHERE));
                if j == 0 {
                    parallel::checkpoint()?;
                }
            }
            grid = finer;
            let allowed = if grid.cells < MAX_CELLS { TOLERANCE } else { LAST_TOLERANCE };
            let is_true = |&(pixel, place): &_| distance(grid.at(place), pixel) < allowed;
            if worst < 3.0 * allowed && lattice.iter().all(is_true) {
                return Ok(grid);
            }
        }
        Err(error!(
            InvalidInput,
            "its transform folds or tears it, so that it cannot be inverted to {LAST_TOLERANCE} pixels; \
             fit a smoother one, or give the alignment as a `warp`"
        ))
    }

    /// A pixel that this grid gave, less the grid's error there, if that is small. It takes one
    /// evaluation of the chain, where a step of Newton's method takes three.
    fn corrected(&self, chain: &Chain, guess: Point) -> Option<Point> {
        let again = self.at((!guess[0].is_nan()).then(|| chain.apply(guess))?);
        (distance(again, guess) < 10.0 * TOLERANCE)
            .then(|| [2.0 * guess[0] - again[0], 2.0 * guess[1] - again[1]])
    }

    fn place(&self, node: [usize; 2]) -> Point {
        [0, 1]
            .map(|axis| self.lower[axis] + self.size[axis] * node[axis] as f64 / self.cells as f64)
    }

    /// The pixel that the chain takes to `place`, or NaN.
    #[inline(always)]
    pub fn at(&self, place: Point) -> Point {
        let cells = self.cells as f64;
        let [y, x] =
            [0, 1].map(|axis| (place[axis] - self.lower[axis]) * (cells / self.size[axis]));
        if !(y >= 0.0 && y < cells && x >= 0.0 && x < cells) {
            return NOWHERE;
        }
        let (i, j, width) = (y as i32, x as i32, self.cells + 1);
        let (at, down, across) = (i as usize * width + j as usize, y - i as f64, x - j as f64);
        let mix =
            |a: Point, b: Point, by: f64| [a[0] + (b[0] - a[0]) * by, a[1] + (b[1] - a[1]) * by];
        let row = |at: usize| mix(self.nodes[at], self.nodes[at + 1], across);
        mix(row(at), row(at + width), down)
    }
}

/// Refuses a chain that turns some cells of the lattice over, and not others.
fn check_folds(lattice: &[(Point, Point)]) -> Result<()> {
    let area = |[i, j]: [usize; 2]| {
        let [a, b, c] =
            [[i, j], [i + 1, j], [i, j + 1]].map(|[i, j]| lattice[i * (LATTICE + 1) + j].1);
        (b[0] - a[0]) * (c[1] - a[1]) - (b[1] - a[1]) * (c[0] - a[0])
    };
    let whole: f64 = nodes(LATTICE - 1).map(area).sum();
    let Some([i, j]) = nodes(LATTICE - 1).find(|&at| area(at) * whole <= 0.0) else {
        return Ok(());
    };
    let [row, column] = lattice[i * (LATTICE + 1) + j].0.map(|own| (own + 0.5) as u64);
    Err(error!(
        InvalidInput,
        "its transform folds it near row {row}, column {column}, where an element would have two \
         pixels; fit a smoother one, or give the alignment as a `warp`"
    ))
}

/// The point near `at` that the chain takes to `place`, or NaN.
fn newton(chain: &Chain, place: Point, mut at: Point) -> Point {
    const STEP: f64 = 1.0 / 64.0;
    for _ in 0..12 {
        let here = chain.apply(at);
        let slope = |to: Point| [0, 1].map(|axis| (to[axis] - here[axis]) / STEP);
        let [a, c] = slope(chain.apply([at[0] + STEP, at[1]]));
        let [b, d] = slope(chain.apply([at[0], at[1] + STEP]));
        let [y, x] = [place[0] - here[0], place[1] - here[1]];
        let by = [d * y - b * x, a * x - c * y].map(|own| own / (a * d - b * c));
        at = [at[0] + by[0], at[1] + by[1]];
        // The error that is left is far smaller than the last step.
        if distance(by, [0.0; 2]) < 10.0 * TOLERANCE {
            return at;
        }
    }
    NOWHERE
}
