//! The search over all whole shifts, by masked normalised cross-correlation.

use crate::fft::{Fourier, Spectrum};
use crate::{Motion, Picture, Window};

/// Tissue has up to this kurtosis once filtered. Beyond it, a few specks carry the correlation.
const KURTOSIS: f64 = 5.0;
/// A trusted peak is more significant than any other by this much.
const LEAD: f64 = 1.5;
/// A peak with this share of another's correlation may be the true one, in a smaller overlap.
const EQUAL: f64 = 0.85;
/// A peak that is this significant is not chance, however much better another is.
const REAL: f64 = 4.0;
/// Nor is one with this share of the other's significance, where the texture is too coarse for more.
const SHARE: f64 = 0.5;
/// Band-passed texture has lost most of its likeness after a shift of this many values.
const SHOULDER: isize = 5;

/// A shift that fits better than those around it.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Peak {
    pub motion: Motion,
    pub correlation: f64,
    /// How many standard deviations the correlation lies above that of unrelated pictures.
    pub significance: f64,
    /// The highest correlation at a distance of [`SHOULDER`].
    pub shoulder: f64,
    /// False at the edge of the search, where a better shift may lie just beyond.
    pub enclosed: bool,
}

impl Peak {
    /// Whether `other` fits so nearly as well that this peak cannot be trusted.
    pub(crate) fn rivalled_by(&self, other: &Peak) -> bool {
        other.significance > self.significance - LEAD
            || (other.correlation > EQUAL * self.correlation
                && other.significance > REAL.min(SHARE * self.significance))
    }
}

/// The spectra of a picture's mask, values and squares, and the sum of those squares.
struct Spectra([Spectrum; 3], f64);

impl Spectra {
    fn new(fourier: &Fourier, picture: &Picture) -> Self {
        let [values, mask] = picture.masked();
        let squares: Vec<f32> = values.iter().map(|v| v * v).collect();
        let energy = squares.iter().map(|v| f64::from(*v)).sum();
        Self(
            [mask, values, squares].map(|values| fourier.forward(&values, picture.shape[1])),
            energy,
        )
    }
}

/// A filtered picture, ready to be compared with others of one shape.
pub(crate) struct Search<'a> {
    a: &'a Picture,
    spectra: Spectra,
    fourier: Fourier,
    /// The indices in `a` at which the other picture's first value is tried.
    lags: Window,
}

impl<'a> Search<'a> {
    /// None if the pictures meet at none of the lags.
    pub(crate) fn new(a: &'a Picture, other: [usize; 2], lags: Window) -> Option<Self> {
        let meeting = Window {
            start: other.map(|n| 1 - n as i64),
            shape: [0, 1].map(|k| a.shape[k] + other[k] - 1),
        };
        let lags = lags.intersection(&meeting)?;
        // The padding keeps the lags that are tried from wrapping round.
        let fourier = Fourier::new([0, 1].map(|k| {
            (a.shape[k] + (-lags.start[k]).max(0) as usize)
                .max(other[k] + lags.end()[k].max(0) as usize)
        }));
        Some(Self { a, spectra: Spectra::new(&fourier, a), fourier, lags })
    }

    /// The peaks at which at least `least` values overlap, the most significant first.
    pub(crate) fn peaks(&self, b: &Picture, least: usize) -> Vec<Peak> {
        let (Spectra(of_a, energy_a), Spectra(of_b, energy_b)) =
            (&self.spectra, Spectra::new(&self.fourier, b));
        let [counts, sum_a, sum_b, squares_a, squares_b, products, squared_products] =
            [(0, 0), (1, 0), (0, 1), (2, 0), (0, 2), (1, 1), (2, 2)].map(|(i, j)| {
                self.fourier.correlate(&of_a[i], &of_b[j], self.lags.start, self.lags.shape)
            });
        // Neighbouring values are alike, so this many of them make one independent sample.
        let grain = (self.fourier.energy(&of_a[1], &of_b[1]) / (energy_a * energy_b)).max(1.0);
        let surface: Vec<f32> = (0..counts.len())
            .map(|i| {
                let n = counts[i];
                let (a, b) = (
                    squares_a[i] - sum_a[i] * sum_a[i] / n,
                    squares_b[i] - sum_b[i] * sum_b[i] / n,
                );
                let usable = n + 0.5 > least as f32 && a.min(b) > 1e-3 * n;
                if usable {
                    (products[i] - sum_a[i] * sum_b[i] / n) / (a * b).sqrt()
                } else {
                    f32::NAN
                }
            })
            .collect();
        let [height, width] = self.lags.shape;
        let at = |y: usize, x: usize| {
            if y < height && x < width { surface[y * width + x] } else { f32::NAN }
        };
        let mut peaks = Vec::new();
        for (i, &top) in surface.iter().enumerate().filter(|(_, r)| **r > 0.0) {
            let (y, x) = (i / width, i % width);
            let (up, left) = (y.wrapping_sub(1), x.wrapping_sub(1));
            let sides = [[at(up, x), at(y + 1, x)], [at(y, left), at(y, x + 1)]];
            let corners = || [at(up, left), at(up, x + 1), at(y + 1, left), at(y + 1, x + 1)];
            if sides.as_flattened().iter().any(|r| *r > top) || corners().iter().any(|r| *r > top) {
                continue;
            }
            // A parabola along each axis gives the top, so peaks between values are compared fairly.
            let (mut lag, mut correlation) = ([y as f64, x as f64], f64::from(top));
            for (k, [before, after]) in sides.into_iter().enumerate() {
                let bend = 2.0 * top - before - after;
                if bend > 0.0 {
                    let step = f64::from((after - before) / (2.0 * bend));
                    lag[k] += step;
                    correlation += f64::from(bend) * step * step / 2.0;
                }
            }
            let correlation = correlation.min(1.0);
            let (to, from) = (
                self.a.place([0, 1].map(|k| lag[k] + self.lags.start[k] as f64)),
                b.place([0.0; 2]),
            );
            // Any two specks are alike, so the empty values around them are no evidence.
            let carrying = f64::from(squares_a[i]) * f64::from(squares_b[i])
                / f64::from(squared_products[i].abs());
            let samples = f64::from(counts[i]).min(KURTOSIS * carrying) / grain;
            let shoulder = (-SHOULDER..=SHOULDER)
                .flat_map(|d| [[d, -SHOULDER], [d, SHOULDER], [-SHOULDER, d], [SHOULDER, d]])
                .map(|[dy, dx]| at(y.wrapping_add_signed(dy), x.wrapping_add_signed(dx)))
                .fold(0.0, f32::max);
            peaks.push(Peak {
                shoulder: f64::from(shoulder),
                motion: Motion::translation([to[0] - from[0], to[1] - from[1]]),
                correlation,
                significance: (0.98 * correlation).atanh() * (samples - 2.0).max(0.0).sqrt(),
                enclosed: sides.as_flattened().iter().all(|r| !r.is_nan()),
            });
        }
        peaks.sort_by(|p, q| q.significance.total_cmp(&p.significance));
        peaks
    }
}
