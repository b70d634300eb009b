//! Where an image's pixels land in a section.

use std::fmt;
use std::ops::Range;
use std::str::FromStr;

use ambizarr::{Error, Region, Result, ensure, error};
use serde::{Deserialize, Serialize};

pub(crate) type Matrix = [[f64; 2]; 2];

pub(crate) const IDENTITY: Matrix = [[1.0, 0.0], [0.0, 1.0]];
/// A tile that is stretched further than this is a mistake of units or columns.
pub(crate) const MAX_STRETCH: f64 = 64.0;
/// Differences below this are the noise of printing and parsing.
const NOISE: f64 = 1e-9;

/// What is stored where the tiles of a section overlap.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Blend {
    /// The tile that comes later.
    #[default]
    Last,
    /// The mean of the tiles, each weighted by the distance from its own edge.
    Feather,
}

impl Blend {
    /// The name of every way to blend.
    pub fn names() -> Vec<&'static str> {
        vec!["last", "feather"]
    }
}

impl fmt::Display for Blend {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(Self::names()[*self as usize])
    }
}

impl FromStr for Blend {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let found = [Self::Last, Self::Feather]
            .into_iter()
            .find(|own| own.to_string().eq_ignore_ascii_case(text));
        found.ok_or_else(|| {
            error!(InvalidInput, "`{text}` is not a way to blend; use last or feather")
        })
    }
}

/// How a section may move onto its neighbour.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Align {
    /// It is only shifted.
    #[default]
    Translation,
    /// It is shifted and turned.
    Rigid,
}

impl FromStr for Align {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        match text.to_lowercase().as_str() {
            "translation" => Ok(Self::Translation),
            "rigid" => Ok(Self::Rigid),
            _ => Err(error!(
                InvalidInput,
                "`{text}` is not a way to align; use translation or rigid, or else put the paths first"
            )),
        }
    }
}

/// The centre of the pixel in row `r` and column `q` lands at `corner + fraction + matrix * [r, q]`,
/// in y and x. The whole part is kept apart, so that translating changes no rounding.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Placement {
    pub corner: [i64; 2],
    #[serde(default, skip_serializing_if = "is_zero")]
    fraction: [f64; 2],
    #[serde(default = "identity", skip_serializing_if = "is_identity")]
    matrix: Matrix,
}

fn is_zero(fraction: &[f64; 2]) -> bool {
    *fraction == [0.0; 2]
}

fn identity() -> Matrix {
    IDENTITY
}

fn is_identity(matrix: &Matrix) -> bool {
    *matrix == IDENTITY
}

fn snapped(value: f64, within: f64) -> f64 {
    if (value - value.round()).abs() < within { value.round() } else { value }
}

impl Default for Placement {
    fn default() -> Self {
        Self::at([0, 0])
    }
}

pub(crate) fn inverted([[a, b], [c, d]]: Matrix) -> Matrix {
    [[d, -b], [-c, a]].map(|row| row.map(|entry| entry / (a * d - b * c)))
}

impl Placement {
    pub fn at(corner: [i64; 2]) -> Self {
        Self { corner, fraction: [0.0; 2], matrix: IDENTITY }
    }

    /// Refuses a matrix that flattens its image, or blows it up.
    pub fn new(position: [f64; 2], matrix: Matrix) -> Result<Self> {
        let is_sound = position.iter().all(|at| at.abs() < 4e18)
            && matrix.as_flattened().iter().all(|entry| entry.is_finite());
        ensure!(
            is_sound,
            InvalidInput,
            "the position {position:?} and the matrix {matrix:?} must be finite"
        );
        let squares: f64 = matrix.as_flattened().iter().map(|entry| entry * entry).sum();
        let determinant = (matrix[0][0] * matrix[1][1] - matrix[0][1] * matrix[1][0]).abs();
        // The two singular values, which are the most and the least that a length is scaled by.
        let most = ((squares + 2.0 * determinant).sqrt()
            + (squares - 2.0 * determinant).max(0.0).sqrt())
            / 2.0;
        ensure!(
            most <= MAX_STRETCH,
            InvalidInput,
            "the matrix {matrix:?} stretches its image {most:.0} times, and the limit is {MAX_STRETCH}; it takes pixels to pixels"
        );
        ensure!(
            determinant / most > 1e-4,
            InvalidInput,
            "the matrix {matrix:?} is singular: it leaves its image no area"
        );
        let position = position.map(|at| snapped(at, NOISE));
        Ok(Self {
            corner: position.map(|at| at.floor() as i64),
            fraction: position.map(|at| at - at.floor()),
            matrix: matrix.map(|row| row.map(|entry| snapped(entry, 1e-14))),
        })
    }

    pub fn shifted(self, by: [i64; 2]) -> Self {
        Self { corner: [0, 1].map(|axis| self.corner[axis].saturating_add(by[axis])), ..self }
    }

    /// The placement of a piece whose first pixel is at `corner` in the image that this places.
    pub fn of_piece(self, corner: [i64; 2]) -> Result<Self> {
        if corner == [0, 0] {
            return Ok(self);
        }
        let moved = |axis: usize| {
            let [by_y, by_x] = self.matrix[axis];
            self.fraction[axis] + by_y * corner[0] as f64 + by_x * corner[1] as f64
        };
        Ok(Self::new([0, 1].map(moved), self.matrix)?.shifted(self.corner))
    }

    pub fn position(&self) -> [f64; 2] {
        [0, 1].map(|axis| self.corner[axis] as f64 + self.fraction[axis])
    }

    pub fn matrix(&self) -> Matrix {
        self.matrix
    }

    /// Whether it only moves the image, by whole pixels.
    pub fn is_a_shift(&self) -> bool {
        is_zero(&self.fraction) && is_identity(&self.matrix)
    }

    /// Whether every element that it covers lies on a pixel's centre.
    pub fn hits_centres(&self) -> bool {
        is_zero(&self.fraction)
            && self.inverse().as_flattened().iter().all(|entry| entry.fract() == 0.0)
    }

    pub fn is_like(&self, other: &Self) -> bool {
        let apart = |axis: usize| {
            self.corner[axis].saturating_sub(other.corner[axis]) as f64 + self.fraction[axis]
                - other.fraction[axis]
        };
        let mut entries = self.matrix.as_flattened().iter().zip(other.matrix.as_flattened());
        (0..2).all(|axis| apart(axis).abs() < 1e-6)
            && entries.all(|(own, other)| (own - other).abs() < NOISE)
    }

    pub fn inverse(&self) -> Matrix {
        inverted(self.matrix)
    }

    /// The box, in c, y and x, around all that an image of `shape` covers.
    pub fn bounds(&self, channels: Range<i64>, shape: [u64; 2]) -> Result<Region> {
        let side = |axis: usize| {
            let row = self.matrix[axis];
            let reach = |pick: fn(f64, f64) -> f64| {
                let part = |own: usize| pick(-0.5 * row[own], (shape[own] as f64 - 0.5) * row[own]);
                snapped(self.fraction[axis] + part(0) + part(1), NOISE)
            };
            // An image has its first edges and not its last, which a flip turns round.
            let (low, high) = match row[0] + row[1] > 0.0 {
                true => (reach(f64::min).ceil(), reach(f64::max).ceil()),
                false => (reach(f64::min).floor() + 1.0, reach(f64::max).floor() + 1.0),
            };
            self.corner[axis].saturating_add(low as i64)
                ..self.corner[axis].saturating_add(high as i64)
        };
        Region::new([channels, side(0), side(1)])
    }

    /// The way back from the elements of row `y` to the image.
    pub fn line(&self, y: i64) -> Line {
        let (inverse, down) = (self.inverse(), (y - self.corner[0]) as f64 - self.fraction[0]);
        Line {
            corner: self.corner[1],
            start: inverse.map(|row| row[0] * down - row[1] * self.fraction[1]),
            step: inverse.map(|row| row[1]),
        }
    }
}

/// Whether two tiles, each given by its corner and shape, show one place rather than neighbours.
pub(crate) fn nearly_coincide(a: ([i64; 2], [u64; 2]), b: ([i64; 2], [u64; 2])) -> bool {
    (0..2).all(|axis| a.0[axis].abs_diff(b.0[axis]) <= a.1[axis].min(b.1[axis]) / 8)
}

/// One row of a section, as a line across an image.
#[derive(Clone, Copy)]
pub(crate) struct Line {
    corner: i64,
    start: [f64; 2],
    step: [f64; 2],
}

impl Line {
    /// The row and column at element `x`. It depends on nothing else, so neither does a pixel's value
    /// on how the section is cut into blocks.
    #[inline(always)]
    pub fn at(&self, x: i64) -> [f64; 2] {
        self.beyond(x, 0)
    }

    /// The same for the element so many `more` on. A vector can convert those, but not an `i64`.
    #[inline(always)]
    pub fn beyond(&self, x: i64, more: i32) -> [f64; 2] {
        let along = (x - self.corner) as f64 + f64::from(more);
        [self.start[0] + self.step[0] * along, self.start[1] + self.step[1] * along]
    }

    /// The same in 2^32ths of a pixel, and the step to the next element.
    pub fn in_fixed_point(&self, x: i64) -> [[i64; 2]; 2] {
        let [start, step] =
            [self.start, self.step].map(|own| own.map(|at| (at * 4_294_967_296.0).round() as i64));
        [
            [0, 1].map(|axis| start[axis].wrapping_add(step[axis].wrapping_mul(x - self.corner))),
            step,
        ]
    }

    /// The part of `range` that falls within an image, whose pixels reach half way to the next.
    pub fn within(&self, shape: [u64; 2], mut range: Range<i64>) -> Range<i64> {
        for (axis, side) in shape.into_iter().enumerate() {
            let is_early = |x| self.at(x)[axis] < -0.5;
            let is_late = |x| self.at(x)[axis] >= side as f64 - 0.5;
            range = match self.step[axis] >= 0.0 {
                true => first_not(&range, is_early)..first_not(&range, |x| !is_late(x)),
                false => first_not(&range, is_late)..first_not(&range, |x| !is_early(x)),
            };
        }
        range.start..range.end.max(range.start)
    }
}

/// The end of the stretch at the start of `range` where `holds`.
fn first_not(range: &Range<i64>, holds: impl Fn(i64) -> bool) -> i64 {
    let (mut low, mut high) = (range.start, range.end);
    while low < high {
        let middle = low + (high - low) / 2;
        if holds(middle) { low = middle + 1 } else { high = middle }
    }
    low
}

#[test]
fn the_bounds_hold_all_that_is_covered() {
    let turn = |angle: f64| [[angle.cos(), -angle.sin()], [angle.sin(), angle.cos()]];
    for matrix in [
        IDENTITY,
        turn(0.3),
        turn(std::f64::consts::FRAC_PI_2),
        turn(4.0),
        [[-1.0, 0.0], [0.0, 2.0]],
    ] {
        for position in [[0.0, 0.0], [-3.5, 0.5], [7.25, -9.75]] {
            let placement = Placement::new(position, matrix).unwrap();
            let bounds = placement.bounds(0..1, [5, 8]).unwrap();
            let covered = |ys: Range<i64>, xs: Range<i64>| {
                ys.map(|y| placement.line(y).within([5, 8], xs.clone()).count()).sum::<usize>()
            };
            assert_eq!(covered(bounds.range(1), bounds.range(2)), covered(-50..50, -50..50));
            assert!(covered(-50..50, -50..50) >= 36);
        }
    }
    assert_eq!(
        Placement::new([-3.5, 0.25], IDENTITY).unwrap().bounds(0..1, [5, 8]).unwrap().to_string(),
        "[0:1, -4:1, 0:8]"
    );
}
