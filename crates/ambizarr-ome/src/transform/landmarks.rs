//! Transforms that follow landmarks.

use serde::{Deserialize, Serialize};

use super::{Affine, Point};

/// A thin-plate spline: an affine transform, plus each landmark's weight times `r² ln r`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Spline {
    pub affine: Affine,
    /// Each landmark's place and weight.
    pub landmarks: Vec<[Point; 2]>,
}

/// Moving least squares: each point takes the `model` that best fits the landmarks near it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct LocalFit {
    pub model: Model,
    /// A landmark's weight falls with its squared distance to this power.
    pub alpha: f64,
    /// Each landmark's place, its target and its weight.
    pub landmarks: Vec<(Point, Point, f64)>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Model {
    Translation,
    Rigid,
    Similarity,
    Affine,
}

fn minus(a: Point, b: Point) -> Point {
    [a[0] - b[0], a[1] - b[1]]
}

fn squared([y, x]: Point) -> f64 {
    y * y + x * x
}

impl Spline {
    pub(super) fn apply(&self, point: Point) -> Point {
        self.landmarks.iter().fold(self.affine.apply(point), |sum, &[place, weight]| {
            let squared = squared(minus(point, place));
            let bend = if squared > 0.0 { 0.5 * squared * squared.ln() } else { 0.0 };
            [sum[0] + weight[0] * bend, sum[1] + weight[1] * bend]
        })
    }
}

impl LocalFit {
    pub(super) fn apply(&self, point: Point) -> Point {
        let mut weighted = Vec::with_capacity(self.landmarks.len());
        for &(place, target, weight) in &self.landmarks {
            let squared = squared(minus(point, place));
            if squared < 1e-12 {
                return target;
            }
            weighted.push(([place, target], weight / squared.powf(self.alpha)));
        }
        let total: f64 = weighted.iter().map(|own| own.1).sum();
        let mean = |of: &dyn Fn([Point; 2]) -> f64| {
            weighted.iter().map(|&(ends, weight)| weight * of(ends)).sum::<f64>() / total
        };
        let centres = [0, 1].map(|end| [0, 1].map(|axis| mean(&|ends| ends[end][axis])));
        // How the places vary with themselves, and how the targets vary with the places.
        let [[[yy, yx], [_, xx]], cross] = [0, 1].map(|end| {
            let covariance = |row: usize, column: usize| {
                mean(&|ends| {
                    (ends[end][row] - centres[end][row]) * (ends[0][column] - centres[0][column])
                })
            };
            [0, 1].map(|row| [0, 1].map(|column| covariance(row, column)))
        });
        let (cos, sin) = (cross[0][0] + cross[1][1], cross[0][1] - cross[1][0]);
        let turn = |norm: f64| [[cos / norm, sin / norm], [-sin / norm, cos / norm]];
        let matrix = match self.model {
            Model::Translation => Affine::UNMOVED.matrix,
            Model::Rigid => turn(cos.hypot(sin)),
            Model::Similarity => turn(yy + xx),
            Model::Affine => cross.map(|[y, x]| {
                [y * xx - x * yx, x * yy - y * yx].map(|entry| entry / (yy * xx - yx * yx))
            }),
        };
        Affine { matrix, shift: centres[1] }.apply(minus(point, centres[0]))
    }
}
