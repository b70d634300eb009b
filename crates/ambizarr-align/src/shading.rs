//! Taking uneven illumination off a picture, by fitting a polynomial to it.

use crate::Picture;

/// The highest degree, which is enough for vignetting.
const DEGREE: usize = 4;
/// An axis gets one degree for so many values, so that a narrow overlap keeps its texture.
const VALUES_PER_DEGREE: usize = 10;
/// The fit looks at up to so many values along each axis.
const MAX_SAMPLES: usize = 32;

impl Picture {
    /// The picture less the polynomial that fits it best. All zeros if only rounding would be left.
    pub(crate) fn without_shading(&self) -> Picture {
        let degrees = self.shape.map(|n| (n / VALUES_PER_DEGREE).clamp(1, DEGREE));
        let terms: Vec<[usize; 2]> = (0..=degrees[0])
            .flat_map(|i| (0..=degrees[1].min(DEGREE - i)).map(move |j| [i, j]))
            .collect();
        // Coordinates from -1 to 1 keep the equations well conditioned.
        let scaled = |k: usize, index: usize| (2 * index + 1) as f64 / self.shape[k] as f64 - 1.0;
        let powers = |t: f64| [1.0, t, t * t, t * t * t, t * t * t * t];
        let samples = |k: usize| {
            let (length, count) = (self.shape[k], self.shape[k].min(MAX_SAMPLES));
            (0..count).map(move |i| i * (length - 1) / (count - 1).max(1))
        };
        let mut equations = vec![vec![0.0; terms.len() + 1]; terms.len()];
        let (mut factors, mut largest) = (Vec::new(), 0.0f32);
        for (y, x) in samples(0).flat_map(|y| samples(1).map(move |x| (y, x))) {
            let (value, of_y, of_x) = (self.row(y)[x], powers(scaled(0, y)), powers(scaled(1, x)));
            if value.is_nan() {
                continue;
            }
            largest = largest.max(value.abs());
            factors.clear();
            factors.extend(terms.iter().map(|[i, j]| of_y[*i] * of_x[*j]));
            factors.push(f64::from(value));
            for (equation, own) in equations.iter_mut().zip(&factors) {
                equation.iter_mut().zip(&factors).for_each(|(sum, other)| *sum += own * other);
            }
        }
        let weights = solve(equations);
        let columns: Vec<f64> = (0..self.shape[1]).map(|x| scaled(1, x)).collect();
        let mut values = Vec::with_capacity(self.values.len());
        for y in 0..self.shape[0] {
            let (of_y, mut along) = (powers(scaled(0, y)), [0.0; DEGREE + 1]);
            terms.iter().zip(&weights).for_each(|([i, j], weight)| along[*j] += weight * of_y[*i]);
            let shading = |x: f64| along.iter().rfold(0.0, |sum, weight| sum * x + weight);
            let row = self.row(y).iter().zip(&columns);
            values.extend(row.map(|(v, x)| (f64::from(*v) - shading(*x)) as f32));
        }
        if !values.iter().any(|v| v.abs() > 1e-6 * largest) {
            values.fill(0.0);
        }
        self.with(values)
    }
}

/// Solves normal equations, each of which ends with its right side. An unknown that they leave
/// open is 0.
fn solve(mut equations: Vec<Vec<f64>>) -> Vec<f64> {
    let unknowns = equations.len();
    for i in 0..unknowns {
        let scale = if equations[i][i] > 1e-6 { equations[i][i].recip() } else { 0.0 };
        let pivot: Vec<f64> = equations[i].iter().map(|v| v * scale).collect();
        for equation in &mut equations {
            let share = equation[i];
            equation.iter_mut().zip(&pivot).for_each(|(v, p)| *v -= share * p);
        }
        equations[i] = pivot;
    }
    equations.iter().map(|equation| equation[unknowns]).collect()
}
