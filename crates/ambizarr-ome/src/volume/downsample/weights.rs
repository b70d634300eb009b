//! How much each child counts: the number of stored elements of level 0 beneath it.
//!
//! Weights change only where a plane's area has an edge. So a row of the result falls into a few
//! runs of equal weights, and in a full volume into one, which takes the quick, unweighted path.

use std::ops::Range;

use ambizarr::Result;
use num_integer::gcd;

use crate::inventory::{Area, Inventory};

/// What is stored beneath a level.
pub(in crate::volume) struct Weights {
    pub inventory: Inventory,
    /// How many elements of level 0 a child spans, in z, y and x.
    pub child: [u64; 3],
}

/// The children of one section of the result.
pub(super) struct Slab {
    /// For each section of children, the areas of the planes beneath it, and how many have each.
    layers: Vec<Vec<(Area, u64)>>,
    child: [i64; 2],
    step: [i64; 2],
    /// In y and in x, the elements of the result at which the weights may change, in order.
    cuts: [Vec<i64>; 2],
}

/// Neighbours in a row of the result whose children have the same weights.
pub(super) struct Run {
    pub columns: Range<usize>,
    pub mix: Mix,
}

pub(super) enum Mix {
    /// All children in these rows count alike, and no others count.
    Even(Vec<usize>),
    /// The weight of each child, row by row.
    Uneven(Vec<u64>),
}

impl Weights {
    /// The slab of the result's element `at`, for a `step` in z, y and x.
    pub(super) fn slab(&self, at: &[i64], step: [u64; 3]) -> Result<Slab> {
        let [t, c, z, ..] = self.inventory.roles.five(at);
        let ([depth, child @ ..], [count, step @ ..]) =
            (self.child.map(|own| own as i64), step.map(|own| own as i64));
        let mut layers = Vec::<Vec<_>>::new();
        for layer in 0..count {
            let mut areas =
                self.inventory.areas(t, c, span(z.saturating_mul(count) + layer, depth))?;
            areas.sort_unstable();
            layers.push(
                areas.chunk_by(PartialEq::eq).map(|same| (same[0], same.len() as u64)).collect(),
            );
        }
        let cuts = [0, 1].map(|axis| {
            let side = child[axis].saturating_mul(step[axis]);
            let edges = layers.iter().flatten().flat_map(|(area, _)| &area.0[2 * axis..][..2]);
            let around =
                |edge: &i64| [edge.div_euclid(side), -edge.saturating_neg().div_euclid(side)];
            let mut cuts: Vec<_> = edges.flat_map(around).collect();
            cuts.sort_unstable();
            cuts.dedup();
            cuts
        });
        Ok(Slab { layers, child, step, cuts })
    }
}

/// The elements of level 0 under element `at` of a level with this factor.
fn span(at: i64, factor: i64) -> Range<i64> {
    at.saturating_mul(factor)..at.saturating_add(1).saturating_mul(factor)
}

impl Slab {
    /// Whether row `y` may have other weights than the row before.
    pub fn changes_at(&self, y: i64) -> bool {
        self.cuts[0].binary_search(&y).is_ok()
    }

    /// Whether all children count alike in this box of the result.
    pub fn is_whole(&self, ys: Range<i64>, xs: Range<i64>) -> bool {
        let is_cut = |axis: usize, own: &Range<i64>| {
            self.cuts[axis].iter().any(|&at| own.start < at && at < own.end)
        };
        let rows = self.layers.len() * self.step[0] as usize;
        !is_cut(0, &ys)
            && !is_cut(1, &xs)
            && matches!(self.mix([ys.start, xs.start]), Mix::Even(counted) if counted.len() == rows)
    }

    /// The runs of row `y`, with their columns counted from the start of `xs`.
    pub fn runs(&self, y: i64, xs: Range<i64>) -> Vec<Run> {
        let inner = self.cuts[1].iter().copied().filter(|&x| xs.start < x && x < xs.end);
        let cuts: Vec<_> = [xs.start].into_iter().chain(inner).chain([xs.end]).collect();
        let run = |ends: &[i64]| Run {
            columns: (ends[0] - xs.start) as usize..(ends[1] - xs.start) as usize,
            mix: self.mix([y, ends[0]]),
        };
        cuts.windows(2).map(run).collect()
    }

    fn mix(&self, at: [i64; 2]) -> Mix {
        let children = |axis: usize| {
            span(at[axis], self.step[axis]).map(move |own| span(own, self.child[axis]))
        };
        let mut weights = Vec::new();
        for layer in &self.layers {
            for (y, x) in children(0).flat_map(|y| children(1).map(move |x| (y.clone(), x))) {
                let stored = |&(area, count): &(Area, u64)| {
                    let shared = area.intersection(Area([y.start, y.end, x.start, x.end]));
                    shared.map_or(0, |own| own.shape().into_iter().fold(count, u64::saturating_mul))
                };
                weights.push(layer.iter().map(stored).fold(0, u64::saturating_add));
            }
        }
        let unit = weights.iter().copied().fold(0, gcd).max(1);
        weights.iter_mut().for_each(|weight| *weight /= unit);
        let rows = || weights.chunks(self.step[1] as usize);
        match rows().all(|row| row[0] <= 1 && row.iter().all(|weight| *weight == row[0])) {
            true => Mix::Even(
                rows().enumerate().filter(|(_, row)| row[0] == 1).map(|own| own.0).collect(),
            ),
            false => Mix::Uneven(weights),
        }
    }
}
