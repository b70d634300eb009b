//! Matches of made-up textures, whose true places are known.

mod intensity;
mod layout;
mod sections;
mod tiles;

use ambizarr_align::{Picture, Window};

/// A picture from (0, 0) on, of a function of y and x.
fn picture(shape: [usize; 2], mut value: impl FnMut([f64; 2]) -> f64) -> Picture {
    let values = (0..shape[0] * shape[1])
        .map(|i| value([(i / shape[1]) as f64, (i % shape[1]) as f64]) as f32);
    Picture::new(Window { start: [0, 0], shape }, values.collect())
}

/// Smooth blobs about `size` pixels wide, from -1 to 1, that never repeat and can be read anywhere.
fn blobs(seed: u64, size: f64, [y, x]: [f64; 2]) -> f64 {
    // The lattice is turned, so that it does not line up with the pixels.
    let (v, u) = ((0.8 * y + 0.6 * x) / size + 1e3, (0.8 * x - 0.6 * y) / size + 1e3);
    let knot = |i: u64, j: u64| {
        // Seeds that differ little give numbers that are alike, so the first number seeds a second.
        let number = (seed << 48) | ((v as u64 + i) << 24) | (u as u64 + j);
        fastrand::Rng::with_seed(number).fork().f64()
    };
    let mix = |p: f64, q: f64, t: f64| p + (q - p) * t * t * (3.0 - 2.0 * t);
    2.0 * mix(
        mix(knot(0, 0), knot(0, 1), u.fract()),
        mix(knot(1, 0), knot(1, 1), u.fract()),
        v.fract(),
    ) - 1.0
}

/// Texture at two scales, around 128.
fn tissue(seed: u64, at: [f64; 2]) -> f64 {
    128.0 + 40.0 * blobs(seed, 3.3, at) + 50.0 * blobs(seed, 9.0, at)
}

/// A number between `-limit` and `limit`.
fn within(rng: &mut fastrand::Rng, limit: f64) -> f64 {
    limit * (2.0 * rng.f64() - 1.0)
}

fn distance(p: [f64; 2], q: [f64; 2]) -> f64 {
    (p[0] - q[0]).hypot(p[1] - q[1])
}
