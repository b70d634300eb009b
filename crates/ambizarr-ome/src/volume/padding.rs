//! Where a padded copy of a volume starts.
//!
//! A copy that starts at a corner of the source's shards can share them, and one that starts at a
//! corner of its chunks need not recode those. Padding is added only where that is worth it.

use ambizarr::{Array, CopyOptions, Region, Result};
use num_integer::gcd;

use super::Volume;

/// Levels that together hold a smaller share of the elements are not worth more padding.
const NEGLIGIBLE: f64 = 0.005;
/// So much is recoded in a few seconds.
const SMALL_BYTES: u64 = 1 << 30;

/// What a padded copy takes from its source unchanged.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Reuse {
    Objects,
    Chunks,
    Nothing,
}

impl Reuse {
    /// The most that these options allow.
    pub fn allowed_by(options: &CopyOptions) -> Self {
        if options.shares_objects() { Self::Objects } else { Self::Chunks }
    }

    /// The most that is worth its padding, in a copy of the part `kept` of level 0.
    pub fn choose(base: &Array, kept: &Region, options: &CopyOptions) -> Self {
        let most = Self::allowed_by(options);
        // A volume that is followed by updates may yet become large.
        if options.is_an_update() || kept.is_empty() {
            return most;
        }
        let is_small = kept.size().saturating_mul(base.fill_value().len() as u64) <= SMALL_BYTES;
        let is_worth_it = |reuse: &Self| {
            let (unit, shape) = (reuse.unit(base), kept.shape());
            let is_thin = |axis: usize| padding(base, kept, axis, unit[axis]) < shape[axis];
            share_in_whole_units(base, kept, &unit) >= 0.5
                && (!is_small || (0..kept.rank()).all(is_thin))
        };
        [most, Self::Chunks].into_iter().find(is_worth_it).unwrap_or(Self::Nothing)
    }

    /// The shape of what is reused of a level.
    fn unit(self, level: &Array) -> Vec<u64> {
        match self {
            Self::Objects => level.shards().unwrap_or_else(|| level.chunks()),
            Self::Chunks => level.chunks(),
            Self::Nothing => vec![1; level.bounds().rank()],
        }
    }
}

/// How far `kept` starts after a multiple of `period` from the origin.
fn padding(base: &Array, kept: &Region, axis: usize, period: u64) -> u64 {
    (kept.lower()[axis] - base.origin()[axis]).rem_euclid(period as i64) as u64
}

/// The share of `kept` that lies in units of which it leaves nothing out. The others are recoded.
fn share_in_whole_units(base: &Array, kept: &Region, unit: &[u64]) -> f64 {
    let share = |axis: usize| {
        let (own, all) = (kept.range(axis), base.bounds().range(axis));
        let (origin, length) = (base.origin()[axis], unit[axis] as i64);
        let first = if own.start > all.start { (origin - own.start).rem_euclid(length) } else { 0 };
        let last = if own.end < all.end { (own.end - origin).rem_euclid(length) } else { 0 };
        (1.0 - (first + last) as f64 / kept.shape()[axis] as f64).max(0.0)
    };
    (0..kept.rank()).map(share).product()
}

impl Volume {
    /// Extends `kept` in front to a corner of what the copy is to `reuse` of level 0. Going further
    /// starts the coarser levels at the same place, and then reuses theirs too, but that may take
    /// only a quarter of the extent.
    pub(super) fn padded(&self, kept: &Region, levels: usize, reuse: Reuse) -> Result<Region> {
        let levels = &self.levels[..levels.min(self.levels.len())];
        let size =
            |from: usize| levels[from..].iter().map(|own| own.bounds().size() as f64).sum::<f64>();
        let padding = |axis: usize, period: u64| padding(&levels[0], kept, axis, period);
        let (axes, least) = (0..kept.rank(), reuse.unit(&levels[0]));
        let widened = |axis: usize, period: u64, span: u64| {
            let period = (period / gcd(period, span)).saturating_mul(span).min(1 << 61);
            let allowed = padding(axis, least[axis]).max(kept.shape()[axis] / 4);
            (padding(axis, period) <= allowed).then_some(period)
        };
        let mut periods = least.clone();
        for factors in (1..levels.len()).map(|level| self.description.factors(level)) {
            for (axis, period) in periods.iter_mut().enumerate() {
                *period = widened(axis, *period, factors[axis]).unwrap_or(*period);
            }
        }
        for level in (1..levels.len()).take_while(|&level| size(level) >= NEGLIGIBLE * size(0)) {
            let (lengths, factors) = (reuse.unit(&levels[level]), self.description.factors(level));
            let span = |axis: usize| lengths[axis].saturating_mul(factors[axis]);
            let wider = axes.clone().map(|axis| widened(axis, periods[axis], span(axis)));
            let Some(wider) = wider.collect::<Option<Vec<_>>>() else { break };
            periods = wider;
        }
        let start = |axis: usize| kept.lower()[axis] - padding(axis, periods[axis]) as i64;
        Region::new(axes.map(|axis| start(axis)..kept.upper()[axis]))
    }
}
