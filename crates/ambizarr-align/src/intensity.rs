//! Evening out the brightness of tiles and of sections.

use crate::graph::{self, Edge};
use crate::refine::overlaid;
use crate::{Motion, Picture};

/// Below this correlation, an overlap shows mostly noise.
const ALIKE: f64 = 0.5;

/// A change of brightness: a value `v` becomes `gain * v + offset`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Intensity {
    /// The factor, which is positive.
    pub gain: f64,
    /// What is added after the gain.
    pub offset: f64,
}

impl Intensity {
    /// This change, followed by `next`.
    pub fn then(&self, next: &Intensity) -> Intensity {
        Intensity { gain: self.gain * next.gain, offset: self.offset * next.gain + next.offset }
    }
}

/// How bright a picture is, and how much contrast it has.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Levels {
    /// The mean.
    pub mean: f64,
    /// The standard deviation.
    pub spread: f64,
}

impl Levels {
    /// The levels of a section, leaving out padding and values far from the rest, such as those of
    /// a fold. Compare only sections that were reduced by one factor. None if it has no values.
    pub fn of(section: &Picture) -> Option<Levels> {
        let mut values = section.without_padding().values;
        values.retain(|v| !v.is_nan());
        let mut quantile = |tenths: usize| {
            let rank = values.len() * tenths / 10;
            (!values.is_empty()).then(|| *values.select_nth_unstable_by(rank, f32::total_cmp).1)
        };
        let (low, high) = (quantile(2)?, quantile(8)?);
        if low < high {
            values.retain(|v| (low - 1.5 * (high - low)..=high + 1.5 * (high - low)).contains(v));
        }
        Self::of_all(&values)
    }

    fn of_all(values: &[f32]) -> Option<Levels> {
        let known = || values.iter().filter(|v| !v.is_nan()).map(|v| f64::from(*v));
        let count = known().count() as f64;
        let mean = known().sum::<f64>() / count;
        (count > 0.0).then(|| Levels {
            mean,
            spread: (known().map(|v| (v - mean).powi(2)).sum::<f64>() / count).sqrt(),
        })
    }

    /// The change that gives these levels those of `reference`. If one has over 8 times the contrast
    /// of the other, it is taken that one is blank, and only the mean is matched.
    pub fn onto(&self, reference: &Levels) -> Intensity {
        let gain = Some(reference.spread / self.spread)
            .filter(|gain| (0.125..=8.0).contains(gain))
            .unwrap_or(1.0);
        Intensity { gain, offset: reference.mean - gain * self.mean }
    }
}

/// The share of a section's contrast that is left in squares of 4 values: a quarter for pure noise,
/// and near 1 for tissue. Shading does not count.
pub fn structure(section: &Picture) -> f64 {
    let even = section.without_padding().without_shading();
    let spread = |picture: &Picture| Levels::of_all(&picture.values).map(|own| own.spread);
    let spreads = spread(&even.reduced(4)).zip(spread(&even).filter(|own| *own > 0.0));
    spreads.map_or(1.0, |(coarse, fine)| coarse / fine)
}

/// How two tiles show the same pixels.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Overlap {
    /// The levels of each tile there.
    pub levels: [Levels; 2],
    /// Their correlation. Where it is low, the spreads are those of noise, and say nothing of gain.
    pub correlation: f64,
    /// How many pixels were compared.
    pub pixels: usize,
}

impl Overlap {
    /// Compares two tiles, or windows of them. `offset` is `b`'s place less `a`'s, as well as it is
    /// known. Pixels that are saturated in either are left out. None if the tiles share none.
    pub fn measure(a: &Picture, b: &Picture, offset: [f64; 2]) -> Option<Overlap> {
        // A whole shift spares `b` the smoothing of interpolation, which would lower its spread.
        let whole = overlaid(a, b, &Motion::translation(offset.map(f64::round)));
        let mut pair = whole.clone();
        for tile in &whole {
            for limit in
                [f32::min, f32::max].map(|pick| tile.values.iter().copied().fold(f32::NAN, pick))
            {
                let clipped = || tile.values.iter().enumerate().filter(|(_, v)| **v == limit);
                if (4..tile.values.len() * 3 / 4).contains(&clipped().count()) {
                    clipped().for_each(|(i, _)| {
                        pair.iter_mut().for_each(|tile| tile.values[i] = f32::NAN)
                    });
                }
            }
        }
        // Means of squares hold less noise, which would pull the ratio of the spreads towards 1.
        let pixels = pair[0].count();
        let mut reduced =
            [4, 2, 1].into_iter().map(|by| pair.each_ref().map(|tile| tile.reduced(by)));
        let [a, b] = reduced.find(|[a, _]| a.factor == pair[0].factor || a.count() >= 64)?;
        let plain = Self::of(&a, &b, pixels)?;
        // Vignetting slopes opposite ways in the two tiles, and would pass for contrast.
        let even = Self::of(&a.without_shading(), &b.without_shading(), pixels);
        Some(even.filter(|even| even.correlation > ALIKE).map_or(plain, |even| Overlap {
            levels: [0, 1].map(|i| Levels { mean: plain.levels[i].mean, ..even.levels[i] }),
            ..even
        }))
    }

    fn of(a: &Picture, b: &Picture, pixels: usize) -> Option<Overlap> {
        let levels = [Levels::of_all(&a.values)?, Levels::of_all(&b.values)?];
        let centred = |(a, b): (&f32, &f32)| {
            (f64::from(*a) - levels[0].mean) * (f64::from(*b) - levels[1].mean)
        };
        let products: f64 =
            a.values.iter().zip(&b.values).map(centred).filter(|v| !v.is_nan()).sum();
        let correlation = products / (a.count() as f64 * levels[0].spread * levels[1].spread);
        let correlation = if correlation.is_finite() { correlation } else { 0.0 };
        Some(Overlap { levels, correlation, pixels })
    }
}

/// The change for each of `tiles` tiles that makes them agree in their overlaps, each of which is
/// given after the indices of its two tiles.
///
/// Gains come from ratios of spreads, which noise does not shrink as it does a regression's slope.
/// Tiles that overlaps join keep their mean brightness there, and their gains multiply to 1.
///
/// # Panics
/// If an overlap names a tile that is not there.
pub fn even_tiles(tiles: usize, overlaps: &[(usize, usize, Overlap)]) -> Vec<Intensity> {
    let ratios = overlaps.iter().filter(|(.., overlap)| overlap.correlation > ALIKE).map(
        |&(a, b, overlap)| Edge {
            a,
            b,
            difference: (overlap.levels[0].spread / overlap.levels[1].spread).ln(),
            weight: overlap.pixels as f64 / (1.02 - overlap.correlation.powi(2)),
        },
    );
    let gains: Vec<f64> =
        graph::solve(tiles, &ratios.collect::<Vec<_>>()).into_iter().map(f64::exp).collect();
    let steps = overlaps.iter().map(|&(a, b, Overlap { levels, pixels, .. })| Edge {
        a,
        b,
        difference: gains[a] * levels[0].mean - gains[b] * levels[1].mean,
        weight: pixels as f64,
    });
    let steps: Vec<_> = steps.collect();
    let mut offsets = graph::solve(tiles, &steps);
    // For each tile, the sum of the changes to its overlaps' means, and their number.
    let mut changes = vec![(0.0, 0.0); tiles];
    for (i, levels) in
        overlaps.iter().flat_map(|(a, b, overlap)| [*a, *b].into_iter().zip(overlap.levels))
    {
        changes[i] =
            (changes[i].0 + (gains[i] - 1.0) * levels.mean + offsets[i], changes[i].1 + 1.0);
    }
    for group in graph::groups(tiles, &steps).iter().filter(|group| group.len() > 1) {
        let change =
            group.iter().map(|i| changes[*i].0 / changes[*i].1).sum::<f64>() / group.len() as f64;
        group.iter().for_each(|i| offsets[*i] -= change);
    }
    gains.into_iter().zip(offsets).map(|(gain, offset)| Intensity { gain, offset }).collect()
}
