//! Filters that keep a picture's texture, and drop its noise and its shading.

use crate::{Picture, Window};

/// The spacings of a blur whose standard deviation is 1 value.
const FINE: &[usize] = &[1, 1];
/// The spacings that widen that blur to 3.3 values.
const COARSE: &[usize] = &[2, 4];

/// Blurs with the weights 1, 2, 1 at each spacing in turn. Values beyond the edge count as 0.
pub(crate) fn blur(values: &mut [f32], width: usize, spacings: &[usize]) {
    fn pass(from: &[f32], to: &mut [f32], gap: usize) {
        let gap = gap.min(from.len());
        to.iter_mut().zip(from).for_each(|(to, v)| *to = v + v);
        to[gap..].iter_mut().zip(from).for_each(|(to, v)| *to += v);
        to.iter_mut().zip(&from[gap..]).for_each(|(to, v)| *to += v);
    }
    let mut between = vec![0.0; values.len()];
    for &gap in spacings {
        let rows = values.chunks_exact(width.max(1)).zip(between.chunks_exact_mut(width.max(1)));
        rows.for_each(|(from, to)| pass(from, to, gap));
        pass(&between, values, gap * width);
    }
}

impl Picture {
    /// The values with 0 for each missing one, and a mask that is 1 for the others.
    pub(crate) fn masked(&self) -> [Vec<f32>; 2] {
        [
            self.values.iter().map(|v| if v.is_nan() { 0.0 } else { *v }).collect(),
            self.values.iter().map(|v| if v.is_nan() { 0.0 } else { 1.0 }).collect(),
        ]
    }

    /// The band-passed picture less its shading, whose slope would leave false edges at the border.
    /// Those are alike in all tiles, and would match where there is nothing else.
    pub(crate) fn texture(&self) -> Option<Picture> {
        self.without_shading().band_passed()
    }

    /// The difference of two blurs, scaled to a mean square of 1. None if nothing is left.
    fn band_passed(&self) -> Option<Picture> {
        // Taking a value off all others keeps a large offset from costing precision.
        let level = *self.values.iter().find(|v| !v.is_nan())?;
        let [mut sums, mut weights] =
            self.with(self.values.iter().map(|v| v - level).collect()).masked();
        let [mut band, coarse] = [FINE, COARSE].map(|spacings| {
            blur(&mut sums, self.shape[1], spacings);
            blur(&mut weights, self.shape[1], spacings);
            sums.iter().zip(&weights).map(|(sum, weight)| sum / weight).collect::<Vec<f32>>()
        });
        for ((band, coarse), v) in band.iter_mut().zip(coarse).zip(&self.values) {
            *band = if v.is_nan() { f32::NAN } else { *band - coarse };
        }
        let energy: f64 = band.iter().filter(|v| !v.is_nan()).map(|v| f64::from(*v).powi(2)).sum();
        let spread = (energy / self.count() as f64).sqrt() as f32;
        (spread.is_normal() && spread > level.abs() * 1e-6).then(|| {
            band.iter_mut().for_each(|v| *v /= spread);
            self.with(band)
        })
    }

    /// The band-passed picture, divided by its local contrast, so that a fold, a bright spot or a
    /// speck of dirt counts by its area and not by its strength.
    pub(crate) fn equalised(&self) -> Option<Picture> {
        let mut band = self.band_passed()?;
        let [mut energy, mut weights] = band.masked();
        energy.iter_mut().for_each(|v| *v *= *v);
        blur(&mut energy, self.shape[1], &[1, 2, 4]);
        blur(&mut weights, self.shape[1], &[1, 2, 4]);
        for ((v, energy), weight) in band.values.iter_mut().zip(energy).zip(weights) {
            // The constant keeps the noise of empty areas from growing as strong as tissue.
            *v /= (energy / weight + 0.05).sqrt();
        }
        Some(band)
    }

    /// The picture without the rows and columns of one value at its edges, such as a black frame.
    pub(crate) fn without_frame(&self) -> Picture {
        let [height, width] = self.shape;
        let at = |y: usize, x: usize| self.values[y * width + x];
        let row_varies = |y: &usize| (1..width).any(|x| at(*y, x) != at(*y, 0));
        let column_varies = |x: &usize| (1..height).any(|y| at(y, *x) != at(0, *x));
        let first = [(0..height).find(row_varies), (0..width).find(column_varies)];
        let last = [(0..height).rfind(row_varies), (0..width).rfind(column_varies)];
        let first = first.map(|index| index.unwrap_or(0));
        self.crop(&Window {
            start: [0, 1].map(|k| self.start[k] + (first[k] * self.factor) as i64),
            shape: [0, 1].map(|k| last[k].map_or(0, |last| (last + 1 - first[k]) * self.factor)),
        })
    }

    /// The picture with each hot pixel replaced by a neighbour. One such pixel can outweigh
    /// all the tissue. In a reduced picture, one bright value may be a real thing, and stays.
    pub(crate) fn without_hot_pixels(mut self) -> Picture {
        let every = (self.values.len() / 1000) | 1;
        let mut sample: Vec<f32> =
            self.values.iter().step_by(every).copied().filter(|v| !v.is_nan()).collect();
        if self.factor > 1 || sample.is_empty() {
            return self;
        }
        sample.sort_unstable_by(f32::total_cmp);
        let [low, high] = [1, 19].map(|twentieths| sample[sample.len() * twentieths / 20]);
        let limit = if low < high { high + 2.0 * (high - low) } else { f32::INFINITY };
        for i in 0..self.values.len() {
            if self.values[i] > limit {
                // The darker of the two directions, so that two hot pixels may touch.
                let at = |i: usize| self.values.get(i).copied().unwrap_or(low);
                let [along, down] =
                    [1, self.shape[1]].map(|gap| at(i.wrapping_sub(gap)).max(at(i + gap)));
                let beside = along.min(down);
                if self.values[i] - low > 8.0 * (beside - low) {
                    self.values[i] = beside;
                }
            }
        }
        self
    }

    /// The picture without its areas of one value, such as padding, whose edges would match each
    /// other. A picture that is mostly such areas has nothing else to match, and stays whole.
    pub(crate) fn without_padding(&self) -> Picture {
        let [height, width] = self.shape;
        let mut flat = vec![0.0; self.values.len()];
        for y in 1..height.saturating_sub(1) {
            for x in 1..width.saturating_sub(1) {
                let same = |y: usize| {
                    self.row(y)[x - 1..=x + 1].iter().all(|v| *v == self.values[y * width + x])
                };
                let level = self.row(y)[x];
                if (y - 1..=y + 1).all(|y| self.row(y)[x] == level && same(y)) {
                    flat[y * width + x] = 1.0;
                }
            }
        }
        blur(&mut flat, width, FINE);
        let kept = self.with(
            self.values
                .iter()
                .zip(flat)
                .map(|(v, f)| if f > 0.0 { f32::NAN } else { *v })
                .collect(),
        );
        if kept.count() * 8 < self.count() { self.clone() } else { kept }
    }
}
