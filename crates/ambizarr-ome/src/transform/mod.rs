//! Aligners' maps from an image's pixels to their places, which need not be linear.

mod landmarks;
pub(crate) mod mpicbg;

use std::sync::Arc;

use landmarks::{LocalFit, Model, Spline};
use serde::{Deserialize, Serialize};

use crate::placement::{IDENTITY, Matrix, inverted};

/// In y and x. A pixel's centre is at its row and column.
pub(crate) type Point = [f64; 2];

/// Transforms that are applied in order. It is cheap to clone.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(from = "Vec<Transform>", into = "Vec<Transform>")]
pub(crate) struct Chain(Arc<[Transform]>);

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Transform {
    Affine(Affine),
    /// The factors, for y and for x, of 1, x, y, x², xy, y², x³ and so on.
    Polynomial(Vec<Point>),
    Spline(Spline),
    LocalFit(LocalFit),
    /// What `from` gives, moved by `share` of the way to what `to` gives.
    Between {
        from: Chain,
        to: Chain,
        share: f64,
    },
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Affine {
    pub matrix: Matrix,
    pub shift: Point,
}

impl From<Vec<Transform>> for Chain {
    fn from(transforms: Vec<Transform>) -> Self {
        Self(transforms.into())
    }
}

impl From<Chain> for Vec<Transform> {
    fn from(chain: Chain) -> Self {
        chain.0.to_vec()
    }
}

impl Chain {
    /// Parts the affine transforms at the end, which need no search to invert, from those before.
    pub fn split(mut transforms: Vec<Transform>) -> (Self, Affine) {
        let mut last = Affine::UNMOVED;
        while let Some(Transform::Affine(before)) = transforms.last() {
            last = before.then(last);
            transforms.pop();
        }
        (transforms.into(), last)
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn apply(&self, point: Point) -> Point {
        self.0.iter().fold(point, |point, transform| transform.apply(point))
    }
}

impl Transform {
    pub fn between(from: Vec<Self>, to: Vec<Self>, share: f64) -> Self {
        match [from.clone(), to.clone()].map(Chain::split) {
            [(a, from), (b, to)] if a.is_empty() && b.is_empty() => Self::Affine(Affine {
                matrix: [0, 1].map(|row| between(from.matrix[row], to.matrix[row], share)),
                shift: between(from.shift, to.shift, share),
            }),
            _ => Self::Between { from: from.into(), to: to.into(), share },
        }
    }

    fn apply(&self, point: Point) -> Point {
        match self {
            Self::Affine(affine) => affine.apply(point),
            Self::Polynomial(factors) => polynomial(factors, point),
            Self::Spline(spline) => spline.apply(point),
            Self::LocalFit(fit) => fit.apply(point),
            Self::Between { from, to, share } => {
                between(from.apply(point), to.apply(point), *share)
            }
        }
    }
}

impl Affine {
    pub const UNMOVED: Self = Self { matrix: IDENTITY, shift: [0.0; 2] };

    pub fn then(self, next: Self) -> Self {
        let row = |[y, x]: Point| [0, 1].map(|at| y * self.matrix[0][at] + x * self.matrix[1][at]);
        Self { matrix: next.matrix.map(row), shift: next.apply(self.shift) }
    }

    /// That of a singular matrix is not finite.
    pub fn inverse(self) -> Self {
        let back = Self { matrix: inverted(self.matrix), shift: [0.0; 2] };
        Self { shift: back.apply(self.shift).map(|own| -own), ..back }
    }

    pub fn apply(&self, [y, x]: Point) -> Point {
        [0, 1].map(|axis| self.matrix[axis][0] * y + self.matrix[axis][1] * x + self.shift[axis])
    }
}

fn between(from: Point, to: Point, share: f64) -> Point {
    [0, 1].map(|axis| from[axis] + share * (to[axis] - from[axis]))
}

fn polynomial(factors: &[Point], [y, x]: Point) -> Point {
    let powers = (0..).flat_map(|degree| (0..=degree).map(move |of_y| (of_y, degree - of_y)));
    factors.iter().zip(powers).fold([0.0; 2], |sum, (factor, (of_y, of_x))| {
        let term = power(y, of_y) * power(x, of_x);
        [sum[0] + factor[0] * term, sum[1] + factor[1] * term]
    })
}

/// Unlike `powi`, it rounds alike on every machine.
fn power(base: f64, exponent: usize) -> f64 {
    std::iter::repeat_n(base, exponent).product()
}
