//! Pieces of images, which know where they lie and how far they were reduced.

use crate::Motion;

/// A rectangle of full-resolution pixels.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Window {
    /// The top left pixel.
    pub start: [i64; 2],
    /// The height and the width.
    pub shape: [usize; 2],
}

impl Window {
    /// The first row and column past the window.
    pub fn end(&self) -> [i64; 2] {
        [0, 1].map(|k| self.start[k].saturating_add_unsigned(self.shape[k] as u64))
    }

    /// The pixels that lie in both windows, if there are any.
    pub fn intersection(&self, other: &Window) -> Option<Window> {
        let start = [0, 1].map(|k| self.start[k].max(other.start[k]));
        let end = [0, 1].map(|k| self.end()[k].min(other.end()[k]));
        (start[0] < end[0] && start[1] < end[1])
            .then(|| Window { start, shape: [0, 1].map(|k| (end[k] - start[k]) as usize) })
    }

    pub(crate) fn centre(&self) -> [f64; 2] {
        [0, 1].map(|k| self.start[k] as f64 + (self.shape[k] as f64 - 1.0) / 2.0)
    }

    /// The box around this window once it has moved, with a margin on each side.
    pub(crate) fn moved(&self, motion: &Motion, margin: f64) -> Window {
        let centre = motion.apply(self.centre());
        let (sin, cos) = motion.angle.sin_cos();
        let size =
            [0, 1].map(|k| self.shape[k] as f64 * cos.abs() + self.shape[1 - k] as f64 * sin.abs());
        let size = size.map(|size| size + 2.0 * margin);
        Window {
            start: [0, 1].map(|k| (centre[k] - (size[k] - 1.0) / 2.0).round() as i64),
            shape: size.map(|size| size.round() as usize),
        }
    }
}

/// A window of a tile or a section, perhaps reduced. NaN marks a value without data.
#[derive(Clone, Debug)]
pub struct Picture {
    pub(crate) start: [i64; 2],
    /// Each value is the mean of a square of pixels with this side.
    pub(crate) factor: usize,
    /// Rows and columns of values.
    pub(crate) shape: [usize; 2],
    pub(crate) values: Vec<f32>,
}

impl Picture {
    /// The window's pixels, row by row. Those that are not finite count as missing.
    ///
    /// # Panics
    /// If there is not one value for each pixel.
    pub fn new(window: Window, mut values: Vec<f32>) -> Self {
        assert_eq!(
            values.len(),
            window.shape[0] * window.shape[1],
            "a picture needs one value for each pixel"
        );
        values.iter_mut().for_each(|v| *v = if v.is_finite() { *v } else { f32::NAN });
        Self { start: window.start, factor: 1, shape: window.shape, values }
    }

    /// The full-resolution pixels that the picture covers.
    pub fn window(&self) -> Window {
        Window { start: self.start, shape: self.shape.map(|n| n * self.factor) }
    }

    /// How many pixels along each axis make one value.
    pub fn factor(&self) -> usize {
        self.factor
    }

    /// The values, row by row.
    pub fn values(&self) -> &[f32] {
        &self.values
    }

    /// The part of the picture that a window touches, which may be empty.
    pub fn crop(&self, window: &Window) -> Picture {
        let part = self
            .window()
            .intersection(window)
            .unwrap_or(Window { start: self.start, shape: [0, 0] });
        let first = [0, 1].map(|k| (part.start[k] - self.start[k]) as usize / self.factor);
        let end = [0, 1].map(|k| ((part.end()[k] - self.start[k]) as usize).div_ceil(self.factor));
        let shape = [0, 1].map(|k| end[k] - first[k]);
        let mut values = Vec::with_capacity(shape[0] * shape[1]);
        (first[0]..end[0]).for_each(|y| values.extend_from_slice(&self.row(y)[first[1]..end[1]]));
        let start = [0, 1].map(|k| self.start[k] + (first[k] * self.factor) as i64);
        Picture { start, factor: self.factor, shape, values }
    }

    pub(crate) fn row(&self, y: usize) -> &[f32] {
        &self.values[y * self.shape[1]..][..self.shape[1]]
    }

    pub(crate) fn count(&self) -> usize {
        self.values.iter().filter(|v| !v.is_nan()).count()
    }

    /// Other values in the same places.
    pub(crate) fn with(&self, values: Vec<f32>) -> Picture {
        Picture { values, ..*self }
    }

    /// Where each value lies, from the middle and in shares of the sides.
    pub(crate) fn offsets(&self) -> impl Iterator<Item = [f64; 2]> {
        let [height, width] = self.shape;
        let share = |at: usize, side: usize| (at as f64 + 0.5) / side as f64 - 0.5;
        (0..height).flat_map(move |y| (0..width).map(move |x| [share(y, height), share(x, width)]))
    }

    /// The half that lies in a direction from the middle. The other is missing.
    pub(crate) fn half(&self, side: [f64; 2]) -> Picture {
        let kept = |(v, [y, x]): (&f32, [f64; 2])| {
            if y * side[0] + x * side[1] < 0.0 { f32::NAN } else { *v }
        };
        self.with(self.values.iter().zip(self.offsets()).map(kept).collect())
    }

    /// Where the centre of a value lies.
    pub(crate) fn place(&self, index: [f64; 2]) -> [f64; 2] {
        [0, 1].map(|k| self.start[k] as f64 + (index[k] + 0.5) * self.factor as f64 - 0.5)
    }

    /// The inverse of [`Self::place`].
    pub(crate) fn index(&self, place: [f64; 2]) -> [f64; 2] {
        [0, 1].map(|k| (place[k] + 0.5 - self.start[k] as f64) / self.factor as f64 - 0.5)
    }

    /// The means of squares of `by` values. A square that lacks a value is missing.
    pub(crate) fn reduced(&self, by: usize) -> Picture {
        if by == 1 {
            return self.clone();
        }
        let shape = self.shape.map(|n| n / by);
        let mut values = Vec::with_capacity(shape[0] * shape[1]);
        let (mut sums, share) = (vec![0.0; self.shape[1]], 1.0 / (by * by) as f32);
        for y in 0..shape[0] {
            sums.fill(0.0);
            for row in y * by..(y + 1) * by {
                sums.iter_mut().zip(self.row(row)).for_each(|(sum, v)| *sum += v * share);
            }
            values.extend(sums.chunks_exact(by).map(|square| square.iter().sum::<f32>()));
        }
        Picture { start: self.start, factor: self.factor * by, shape, values }
    }

    /// This picture after a motion, at the places of `grid`'s values, by cubic interpolation.
    pub(crate) fn moved(&self, motion: &Motion, grid: &Picture) -> Picture {
        let back = motion.inverse();
        let source = |y: usize, x: usize| self.index(back.apply(grid.place([y as f64, x as f64])));
        let mut values = vec![f32::NAN; grid.values.len()];
        let rows = values.chunks_exact_mut(grid.shape[1].max(1)).enumerate();
        if motion.angle == 0.0 {
            // All rows share their weights along x, so the two axes are interpolated in turn.
            let columns: Vec<_> =
                (0..grid.shape[1]).map(|x| Taps::new(source(0, x)[1], self.shape[1])).collect();
            let mut line = Vec::new();
            for (y, row) in rows {
                let Some(Taps { at, weights: w }) = Taps::new(source(y, 0)[0], self.shape[0])
                else {
                    continue;
                };
                let [p, q, r, s] = at.map(|y| self.row(y));
                line.clear();
                let fours = p.iter().zip(q).zip(r).zip(s);
                line.extend(
                    fours.map(|(((p, q), r), s)| p * w[0] + q * w[1] + r * w[2] + s * w[3]),
                );
                for (value, taps) in row.iter_mut().zip(&columns) {
                    *value = taps.as_ref().map_or(f32::NAN, |taps| taps.sum(|x| line[x]));
                }
            }
        } else {
            for (y, row) in rows {
                let (first, next) = (source(y, 0), source(y, 1));
                for (x, value) in row.iter_mut().enumerate() {
                    let taps = |k: usize| {
                        Taps::new(first[k] + (next[k] - first[k]) * x as f64, self.shape[k])
                    };
                    if let (Some(down), Some(along)) = (taps(0), taps(1)) {
                        *value = down.sum(|y| along.sum(|x| self.values[y * self.shape[1] + x]));
                    }
                }
            }
        }
        grid.with(values)
    }
}

/// The four values along one axis that a Catmull-Rom spline mixes.
struct Taps {
    at: [usize; 4],
    weights: [f32; 4],
}

impl Taps {
    /// None if `index` lies outside the `length` values by more than a quarter of one.
    #[inline]
    fn new(index: f64, length: usize) -> Option<Self> {
        (index > -0.25 && index < length as f64 - 0.75).then(|| {
            let whole = (index + 1.0) as i64 - 1;
            let t = (index - whole as f64) as f32;
            let u = 1.0 - t;
            let inner = |t: f32| 1.0 + t * t * (1.5 * t - 2.5);
            Self {
                at: [-1, 0, 1, 2].map(|d| (whole + d).min(length as i64 - 1).max(0) as usize),
                weights: [-0.5 * t * u * u, inner(t), inner(u), -0.5 * u * t * t],
            }
        })
    }

    #[inline]
    fn sum(&self, value: impl Fn(usize) -> f32) -> f32 {
        (0..4).map(|i| self.weights[i] * value(self.at[i])).sum()
    }
}

/// Builds a picture of a window from bands of rows, so that the whole image is never in memory.
///
/// Bands may come in any order and may overlap, as the tiles of a section do: all that falls in
/// one square is averaged. It holds 8 bytes for each value of the result.
#[derive(Clone, Debug)]
pub struct Reducer {
    window: Window,
    sums: Picture,
    counts: Vec<u32>,
}

impl Reducer {
    /// Starts a picture whose values are the means of squares of `factor` pixels.
    pub fn new(window: Window, factor: usize) -> Self {
        let factor = factor.max(1);
        let shape = window.shape.map(|n| n.div_ceil(factor));
        let length = shape[0] * shape[1];
        let sums = Picture { start: window.start, factor, shape, values: vec![0.0; length] };
        Self { window, sums, counts: vec![0; length] }
    }

    /// Adds the pixels of `band`, given row by row, except those outside the window or not finite.
    ///
    /// # Panics
    /// If there is not one value for each pixel.
    pub fn add(&mut self, band: Window, values: &[f32]) {
        assert_eq!(
            values.len(),
            band.shape[0] * band.shape[1],
            "a band needs one value for each pixel"
        );
        let Some(part) = self.window.intersection(&band) else { return };
        let within = |outer: Window| [0, 1].map(|k| (part.start[k] - outer.start[k]) as usize);
        let (from, to, factor) = (within(band), within(self.window), self.sums.factor);
        for y in 0..part.shape[0] {
            let row = &values[(from[0] + y) * band.shape[1] + from[1]..][..part.shape[1]];
            let (head, rest) = row.split_at((factor - to[1] % factor).min(row.len()));
            let first = (to[0] + y) / factor * self.sums.shape[1] + to[1] / factor;
            for (at, run) in (first..).zip([head].into_iter().chain(rest.chunks(factor))) {
                let (sum, count) =
                    run.iter().filter(|v| v.is_finite()).fold((0.0, 0), |(s, n), v| (s + v, n + 1));
                self.sums.values[at] += sum;
                self.counts[at] += count;
            }
        }
    }

    /// The picture. A square that got less than half of its pixels is missing.
    pub fn finish(mut self) -> Picture {
        let needed = self.sums.factor.pow(2).div_ceil(2);
        for (sum, count) in self.sums.values.iter_mut().zip(self.counts) {
            *sum = if count as usize >= needed && sum.is_finite() {
                *sum / count as f32
            } else {
                f32::NAN
            };
        }
        self.sums
    }
}
