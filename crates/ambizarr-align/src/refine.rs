//! From a match within a value or so to a fraction of a pixel, by Newton's method.
//!
//! Each step moves `b` onto `a`, and only then filters both, under one mask. The edges of the
//! overlap therefore act on both alike, and pull the result nowhere. The curvature comes from
//! products of one picture's slopes with the other's, to which independent noise adds nothing.

use std::collections::BTreeMap;

use crate::motion::distance;
use crate::{Match, Model, Motion, Picture, Quality, Window};

const MAX_STEPS: usize = 12;
/// A step shorter than this many values is the last.
const SETTLED: f64 = 0.03;
/// A result further than this many values from its start belongs to some other peak.
const MAX_TRAVEL: f64 = 4.0;
/// About how many band-passed values share one sample of noise.
const GRAIN: f64 = 6.0;

/// [`Picture::texture`] or [`Picture::equalised`].
pub(crate) type Filter = fn(&Picture) -> Option<Picture>;

/// Both pictures on `a`'s grid, each missing where the other is.
pub(crate) fn overlaid(a: &Picture, b: &Picture, motion: &Motion) -> [Picture; 2] {
    let mut a = a.crop(&b.window().moved(motion, 0.0));
    let mut b = b.moved(motion, &a);
    for (a, b) in a.values.iter_mut().zip(&mut b.values) {
        (*a, *b) = if a.is_nan() || b.is_nan() { (f32::NAN, f32::NAN) } else { (*a, *b) };
    }
    [a, b]
}

/// Sums over the overlap. The three unknowns are the shifts along y and x, and the turn.
#[derive(Default)]
struct Sums {
    /// The slopes times the difference of the pictures.
    pull: [f64; 3],
    /// The slopes of `a` times those of `b`.
    curvature: [[f64; 3]; 3],
    /// The squares of the mean slopes.
    slopes: [f64; 3],
    /// The sums of `a * a`, `b * b` and `a * b`.
    products: [f64; 3],
    count: f64,
}

impl Sums {
    /// Adds two filtered pictures. One unit of turn moves by one value at `reach` from `centre`.
    fn add<const UNKNOWNS: usize>(
        &mut self,
        a: &Picture,
        b: &Picture,
        centre: [f64; 2],
        reach: f64,
    ) {
        let (centre, per_value) = (a.index(centre), a.factor as f64 / reach);
        for y in 1..a.shape[0].saturating_sub(1) {
            let rows = [a, b].map(|picture| [y - 1, y, y + 1].map(|y| picture.row(y)));
            for x in 1..a.shape[1].saturating_sub(1) {
                let arm = [(y as f64 - centre[0]) * per_value, (x as f64 - centre[1]) * per_value];
                let read = |[above, row, below]: [&[f32]; 3]| {
                    let (dy, dx) = (
                        f64::from(below[x] - above[x]) / 2.0,
                        f64::from(row[x + 1] - row[x - 1]) / 2.0,
                    );
                    (f64::from(row[x]), [dy, dx, dy * arm[1] - dx * arm[0]])
                };
                let ((a, of_a), (b, of_b)) = (read(rows[0]), read(rows[1]));
                if (a + of_a[0] + of_a[1]).is_nan() {
                    continue;
                }
                for i in 0..UNKNOWNS {
                    let slope = (of_a[i] + of_b[i]) / 2.0;
                    self.pull[i] += slope * (b - a);
                    self.slopes[i] += slope * slope;
                    (0..UNKNOWNS).for_each(|j| self.curvature[i][j] += of_a[i] * of_b[j]);
                }
                self.products =
                    [self.products[0] + a * a, self.products[1] + b * b, self.products[2] + a * b];
                self.count += 1.0;
            }
        }
    }

    /// The inverse of the curvature. None unless the correlation falls in every direction.
    fn inverse(&self, model: Model) -> Option<[[f64; 3]; 3]> {
        let mut m = [0, 1, 2]
            .map(|i| [0, 1, 2].map(|j| (self.curvature[i][j] + self.curvature[j][i]) / 2.0));
        if model == Model::Translation {
            m[2][2] = 1.0;
        }
        let cofactor = |i: usize, j: usize| {
            let [p, q, r, s] = [i + 1, i + 2, j + 1, j + 2].map(|k| k % 3);
            m[p][r] * m[q][s] - m[p][s] * m[q][r]
        };
        let determinant: f64 = (0..3).map(|j| m[0][j] * cofactor(0, j)).sum();
        (m[0][0] > 0.0 && cofactor(2, 2) > 0.0 && determinant > 0.0)
            .then(|| [0, 1, 2].map(|i| [0, 1, 2].map(|j| cofactor(i, j) / determinant)))
    }
}

/// The one motion near `start` that fits all pairs best. None if there is no peak there.
pub(crate) fn refine(
    pairs: &[[Picture; 2]],
    start: Motion,
    model: Model,
    filter: Filter,
) -> Option<Match> {
    let factor = pairs.first()?[0].factor as f64;
    let windows = || pairs.iter().map(|[a, _]| a.window());
    let centre = [0, 1].map(|k| windows().map(|w| w.centre()[k]).sum::<f64>() / pairs.len() as f64);
    let reach =
        windows().map(|w| distance(w.centre(), centre) + w.shape[0].max(w.shape[1]) as f64 / 3.0);
    let reach = reach.fold(1.0, f64::max);
    let (mut motion, mut travel) = (start, [0.0; 3]);
    let length = |v: [f64; 3]| v[0].hypot(v[1]).hypot(v[2]);
    for done in 0..MAX_STEPS {
        let mut sums = Sums::default();
        for [a, b] in pairs {
            let [Some(a), Some(b)] = overlaid(a, b, &motion).each_ref().map(filter) else {
                continue;
            };
            match model {
                Model::Translation => sums.add::<2>(&a, &b, centre, reach),
                Model::Rigid => sums.add::<3>(&a, &b, centre, reach),
            }
        }
        let inverse = sums.inverse(model)?;
        let step = inverse.map(|row| (0..3).map(|j| row[j] * sums.pull[j]).sum::<f64>());
        // The curvature holds only near the top, and pixels that come and go at the edge of the
        // overlap can make steps swing: so long steps and late steps are cut short.
        let damping = (0.9 / length(step)).min(if done < MAX_STEPS / 2 { 0.9 } else { 0.4 });
        let step = step.map(|d| d * damping);
        let turn = Motion::rotation(step[2] * factor / reach, centre);
        motion =
            motion.then(&turn).then(&Motion::translation([step[0] * factor, step[1] * factor]));
        travel = [0, 1, 2].map(|i| travel[i] + step[i]);
        if length(travel) > MAX_TRAVEL {
            return None;
        }
        if length(step) < SETTLED {
            let [aa, bb, ab] = sums.products;
            let noise = GRAIN * (aa + bb - 2.0 * ab).max(0.0) / sums.count;
            let variance: f64 = inverse
                .iter()
                .flat_map(|row| (0..3).map(|j| row[j].powi(2) * sums.slopes[j]))
                .sum();
            let (score, error) =
                ((ab / (aa * bb).sqrt()).clamp(0.0, 1.0), (noise * variance).sqrt() * factor);
            return Some(Match {
                motion,
                score,
                error,
                lean: [0.0; 2],
                quality: Quality::Accepted,
            });
        }
    }
    None
}

/// The match from finer pictures, unless they hold so little but noise that it is the less exact.
pub(crate) fn finer(coarse: Match, fine: Option<Match>) -> Match {
    fine.filter(|fine| fine.error < 1.5 * coarse.error + 0.05).map_or(coarse, |fine| Match {
        score: coarse.score,
        lean: coarse.lean,
        ..fine
    })
}

/// Windows of `a` of about `side` squared pixels, in which `b` agrees with it most: one in each
/// of up to `parts` by `parts` regions of the overlap.
pub(crate) fn best_windows(
    [a, b]: [&Picture; 2],
    motion: &Motion,
    filter: Filter,
    side: usize,
    parts: usize,
) -> Vec<Window> {
    let [Some(a), Some(b)] = overlaid(a, b, motion).each_ref().map(filter) else {
        return Vec::new();
    };
    let products = a.with(a.values.iter().zip(&b.values).map(|(a, b)| a * b).collect());
    let whole = a.window();
    let shape = [0, 1].map(|k| (side * side / whole.shape[1 - k].min(side)).min(whole.shape[k]));
    let cells = [0, 1].map(|k| whole.shape[k] / shape[k]);
    let mut best = BTreeMap::new();
    for cell in (0..cells[0]).flat_map(|y| (0..cells[1]).map(move |x| [y, x])) {
        let start = [0, 1]
            .map(|k| whole.start[k] + (cell[k] * shape[k] + whole.shape[k] % shape[k] / 2) as i64);
        let window = Window { start, shape };
        let agreement: f32 = products.crop(&window).values.iter().filter(|v| !v.is_nan()).sum();
        let entry =
            best.entry([0, 1].map(|k| cell[k] * parts / cells[k])).or_insert((agreement, window));
        if agreement > entry.0 {
            *entry = (agreement, window);
        }
    }
    let most = best.values().map(|(agreement, _)| *agreement).fold(0.0, f32::max);
    best.into_values()
        .filter(|(agreement, _)| *agreement > 0.2 * most)
        .map(|(_, window)| window)
        .collect()
}
