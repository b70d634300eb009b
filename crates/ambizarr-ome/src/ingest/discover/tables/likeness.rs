//! Which of two placings of a stack makes neighbouring sections look alike.

use ambizarr::Result;
use ambizarr::internal::Spares;
use ambizarr_align::{Picture, Reducer, Window};
use ambizarr_image::{Image, Section};

use crate::transform::{Affine, Point};

/// So many pairs of neighbours are compared.
const PAIRS: usize = 8;
/// Sections are compared at each of these sizes. Small shifts show only at a fine one, and thick
/// sections are alike only at a coarse one.
const SIDES: [usize; 4] = [1024, 256, 96, 48];
/// Slopes are taken over so many reduced pixels. Unlike values, they hardly show the illumination.
const REACH: f64 = 3.0;
/// A correlation, as Fisher's z, counts as better than another by this much and four standard errors.
const MARGIN: f64 = 0.1;
const BAND_BYTES: u64 = 1 << 20;

/// Sums over pairs of neighbours, at one size.
#[derive(Clone, Copy, Default)]
struct Evidence {
    pairs: f64,
    /// For each placing, the correlation of slopes as Fisher's z.
    scores: [f64; 2],
    /// That of the difference between the scores, by chance.
    variance: f64,
}

/// The index of the placing that is clearly better at some size, if the other is at none.
/// A placing has a map for each of the `planes`, from its pixels to the volume.
pub(super) fn truer_placing(
    planes: &[(&Image, &Section)],
    placings: [&[Affine]; 2],
) -> Result<Option<usize>> {
    let onto_previous = |at: usize| placings.map(|own| own[at].then(own[at - 1].inverse()));
    let disagreement = |at: usize| {
        let (Section { height, width, .. }, maps) = (planes[at].1, onto_previous(at));
        let apart = |point| {
            let [one, other] = maps.map(|map| map.apply(point));
            (one[0] - other[0]).hypot(one[1] - other[1])
        };
        apart([0.0; 2]).max(apart([*height as f64, *width as f64]))
    };
    let mut pairs = Vec::from_iter((1..planes.len()).filter(|&at| disagreement(at) > 1e-6));
    pairs.sort_by(|&a, &b| disagreement(b).total_cmp(&disagreement(a)));
    pairs.truncate(PAIRS);
    let mut sizes = [Evidence::default(); SIDES.len()];
    for at in pairs {
        let (previous, own) = (reduced(planes[at - 1])?, reduced(planes[at])?);
        for (size, evidence) in sizes.iter_mut().enumerate() {
            evidence.add(&own[size], &previous[size], onto_previous(at));
        }
    }
    let is_favoured = |at: usize| sizes.iter().any(|evidence| evidence.favours(at));
    Ok((0..2).find(|&at| is_favoured(at) && !is_favoured(1 - at)))
}

/// A section's first channel, at each of the [`SIDES`].
fn reduced((image, section): (&Image, &Section)) -> Result<[Picture; SIDES.len()]> {
    let shape = [section.height, section.width].map(|side| side as usize);
    let (whole, longest) = (Window { start: [0; 2], shape }, shape[0].max(shape[1]));
    let mut reducers = SIDES.map(|side| Reducer::new(whole, longest.div_ceil(side)));
    image.decode(section, BAND_BYTES, &Spares::default(), |band| {
        let values = (band.channel == 0).then(|| image.data_type.to_f64(&band.bytes)).flatten();
        if let Some(values) = values {
            let rows = (band.rows.end - band.rows.start) as usize;
            let window = Window { start: [band.rows.start as i64, 0], shape: [rows, shape[1]] };
            let values = Vec::from_iter(values.into_iter().map(|own| own as f32));
            reducers.iter_mut().for_each(|reducer| reducer.add(window, &values));
        }
        Ok(())
    })?;
    Ok(reducers.map(Reducer::finish))
}

/// The value over a pixel of the section, or NaN.
fn value_at(picture: &Picture, point: Point) -> f64 {
    let [height, width] = picture.window().shape.map(|side| side / picture.factor());
    let [y, x] = point.map(|at| (at + 0.5) / picture.factor() as f64);
    match (0.0..height as f64).contains(&y) && (0.0..width as f64).contains(&x) {
        true => picture.values()[y as usize * width + x as usize].into(),
        false => f64::NAN,
    }
}

impl Evidence {
    /// Compares a picture's slopes with those of the `previous`, under each map.
    fn add(&mut self, own: &Picture, previous: &Picture, maps: [Affine; 2]) {
        let (reach, [height, width]) = (REACH * own.factor() as f64, own.window().shape);
        let places = |side: usize| (0..side).step_by(2 * own.factor()).map(|at| at as f64);
        let points = places(height).flat_map(|y| places(width).map(move |x| [y, x]));
        let slopes = points.map(|[y, x]| {
            let slope = |picture, map: Affine| {
                value_at(picture, map.apply([y + reach, x + reach]))
                    - value_at(picture, map.apply([y, x]))
            };
            [slope(previous, maps[0]), slope(previous, maps[1]), slope(own, Affine::UNMOVED)]
        });
        let slopes = Vec::from_iter(slopes.filter(|all| all.iter().all(|own| own.is_finite())));
        let product = |a: usize, b: usize| slopes.iter().map(|own| own[a] * own[b]).sum::<f64>();
        let correlation = |at: usize| product(at, 2) / (product(at, at) * product(2, 2)).sqrt();
        let scores = [0, 1].map(|at| correlation(at).clamp(-0.99, 0.99).atanh());
        // A blank section has no correlation.
        if scores.iter().all(|own| own.is_finite()) {
            self.pairs += 1.0;
            self.scores = [0, 1].map(|at| self.scores[at] + scores[at]);
            self.variance += 2.0 / slopes.len() as f64;
        }
    }

    fn favours(&self, at: usize) -> bool {
        let margin = MARGIN * self.pairs + 4.0 * self.variance.sqrt();
        self.scores[at] > self.scores[1 - at].max(0.0) + margin
    }
}
