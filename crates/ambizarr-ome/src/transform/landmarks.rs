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

fn plus_times(sum: Point, factor: f64, point: Point) -> Point {
    [sum[0] + factor * point[0], sum[1] + factor * point[1]]
}

fn squared([y, x]: Point) -> f64 {
    y * y + x * x
}

impl Spline {
    pub(super) fn apply(&self, point: Point) -> Point {
        self.landmarks.iter().fold(self.affine.apply(point), |sum, &[place, weight]| {
            let squared = squared(minus(point, place));
            let bend = if squared > 0.0 { 0.5 * squared * squared.ln() } else { 0.0 };
            plus_times(sum, bend, weight)
        })
    }
}

impl LocalFit {
    pub(super) fn apply(&self, point: Point) -> Point {
        let mut weights = Vec::with_capacity(self.landmarks.len());
        let (mut total, mut sums) = (0.0, [[0.0; 2]; 2]);
        for &(place, target, weight) in &self.landmarks {
            let squared = squared(minus(point, place));
            if squared < 1e-12 {
                return target;
            }
            // The programs use these two powers, and `powf` would take most of the time.
            let weight = match self.alpha {
                1.0 => weight / squared,
                2.0 => weight / (squared * squared),
                alpha => weight / squared.powf(alpha),
            };
            total += weight;
            sums = [plus_times(sums[0], weight, place), plus_times(sums[1], weight, target)];
            weights.push(weight);
        }
        let centres = sums.map(|[y, x]| [y / total, x / total]);
        // How the places vary with themselves, and how the targets vary with the places.
        let (mut own, mut cross) = ([[0.0; 2]; 2], [[0.0; 2]; 2]);
        for (&(place, target, _), weight) in self.landmarks.iter().zip(weights) {
            let (place, target) = (minus(place, centres[0]), minus(target, centres[1]));
            for row in 0..2 {
                own[row] = plus_times(own[row], weight * place[row], place);
                cross[row] = plus_times(cross[row], weight * target[row], place);
            }
        }
        let [[yy, yx], [_, xx]] = own;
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
