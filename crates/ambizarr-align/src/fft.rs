//! Two-dimensional Fourier transforms of real values.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, PoisonError};

use realfft::{ComplexToReal, RealFftPlanner, RealToComplex};
use rustfft::{Fft, FftPlanner, num_complex::Complex32};

/// Half of a spectrum, column by column.
pub(crate) type Spectrum = Vec<Complex32>;

/// The transforms of one length.
struct Plans {
    real: Arc<dyn RealToComplex<f32>>,
    real_back: Arc<dyn ComplexToReal<f32>>,
    complex: Arc<dyn Fft<f32>>,
    complex_back: Arc<dyn Fft<f32>>,
}

/// Plans for the shortest quick length that is at least `least`.
fn plans(least: usize) -> Arc<Plans> {
    static KNOWN: Mutex<BTreeMap<usize, Arc<Plans>>> = Mutex::new(BTreeMap::new());
    let lengths =
        [1, 3, 5, 9, 15, 27].map(|odd| odd * least.div_ceil(odd).next_power_of_two().max(4));
    let length = lengths.into_iter().fold(usize::MAX, usize::min);
    let mut known = KNOWN.lock().unwrap_or_else(PoisonError::into_inner);
    // A planner builds on its earlier plans. New planners keep rounding independent of history.
    let plans = known.entry(length).or_insert_with(|| {
        let (mut real, mut complex) = (RealFftPlanner::new(), FftPlanner::new());
        Arc::new(Plans {
            real: real.plan_fft_forward(length),
            real_back: real.plan_fft_inverse(length),
            complex: complex.plan_fft_forward(length),
            complex_back: complex.plan_fft_inverse(length),
        })
    });
    Arc::clone(plans)
}

/// Transforms of one padded shape.
pub(crate) struct Fourier {
    down: Arc<Plans>,
    along: Arc<Plans>,
}

impl Fourier {
    pub(crate) fn new(least: [usize; 2]) -> Self {
        Self { down: plans(least[0]), along: plans(least[1]) }
    }

    /// The spectrum of rows of `width` values, padded with zeros.
    pub(crate) fn forward(&self, values: &[f32], width: usize) -> Spectrum {
        let (real, height) = (&self.along.real, self.down.complex.len());
        let (mut line, mut out, mut scratch) =
            (real.make_input_vec(), real.make_output_vec(), real.make_scratch_vec());
        let mut spectrum = vec![Complex32::ZERO; out.len() * height];
        for (y, row) in values.chunks_exact(width).enumerate() {
            line[..width].copy_from_slice(row);
            line[width..].fill(0.0);
            real.process_with_scratch(&mut line, &mut out, &mut scratch)
                .expect("the plan made the buffers");
            spectrum.chunks_exact_mut(height).zip(&out).for_each(|(column, v)| column[y] = *v);
        }
        self.down.complex.process(&mut spectrum);
        spectrum
    }

    /// The sum of `a[p + lag] * b[p]` over all `p`, for `shape` lags from `first` on, row by row.
    pub(crate) fn correlate(
        &self,
        a: &Spectrum,
        b: &Spectrum,
        first: [i64; 2],
        shape: [usize; 2],
    ) -> Vec<f32> {
        let (real, height) = (&self.along.real_back, self.down.complex.len());
        let (mut line, mut out, mut scratch) =
            (real.make_input_vec(), real.make_output_vec(), real.make_scratch_vec());
        let scale = 1.0 / (height * out.len()) as f32;
        let mut product: Spectrum = a.iter().zip(b).map(|(a, b)| a * b.conj() * scale).collect();
        self.down.complex_back.process(&mut product);
        let (top, left) = (
            first[0].rem_euclid(height as i64) as usize,
            first[1].rem_euclid(out.len() as i64) as usize,
        );
        let mut sums = Vec::with_capacity(shape[0] * shape[1]);
        for y in (0..height).cycle().skip(top).take(shape[0]) {
            line.iter_mut()
                .zip(product.chunks_exact(height))
                .for_each(|(v, column)| *v = column[y]);
            // These two are real but for rounding, which the transform would refuse.
            line[0].im = 0.0;
            line[out.len() / 2].im = 0.0;
            real.process_with_scratch(&mut line, &mut out, &mut scratch)
                .expect("the plan made the buffers");
            sums.extend(out[left..].iter().chain(&out).take(shape[1]));
        }
        sums
    }

    /// The sum of the squared correlation over all lags, by Parseval's theorem.
    pub(crate) fn energy(&self, a: &Spectrum, b: &Spectrum) -> f64 {
        let height = self.down.complex.len();
        let sum = |n| {
            a.iter()
                .zip(b)
                .take(n)
                .map(|(a, b)| f64::from(a.norm_sqr()) * f64::from(b.norm_sqr()))
                .sum::<f64>()
        };
        // Each column but the first also stands for its mirror image.
        (2.0 * sum(a.len()) - sum(height)) / (height * self.along.real.len()) as f64
    }
}
