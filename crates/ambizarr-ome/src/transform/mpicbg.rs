//! The transforms of the mpicbg library, as render and TrakEM2 store them: a class and a data string.
//! Those put x before y. As here, a pixel's centre is at whole numbers.

use std::io::Read;

use ambizarr::{Result, error};
use base64::Engine;
use base64::engine::general_purpose::STANDARD;

use super::{Affine, LocalFit, Model, Point, Spline, Transform};

const MAX_LANDMARKS: usize = 1 << 16;
const MAX_DEGREE: usize = 16;

pub(crate) fn parse(class: &str, data: &str) -> Result<Transform> {
    let words: Vec<_> = data.split_whitespace().collect();
    let name = class.rsplit('.').next().unwrap_or(class);
    let transform = match name {
        "AffineModel2D" | "TranslationModel2D" | "RigidModel2D" | "SimilarityModel2D" => {
            affine(name, &words)
        }
        "PolynomialTransform2D" => polynomial(&words),
        "NonLinearCoordinateTransform" | "NonLinearTransform" | "nonLinearTransform" => {
            lens(&words)
        }
        "ThinPlateSplineTransform" => spline(&words),
        "MovingLeastSquaresTransform" | "MovingLeastSquaresTransform2" => local_fit(&words),
        _ => {
            return Err(error!(
                InvalidInput,
                "has the transform `{class}`, which is not known; have its program draw that section, or export it as a displacement field"
            ));
        }
    };
    transform.ok_or_else(|| {
        let start: String = data.chars().take(80).collect();
        error!(InvalidInput, "its {name} has data that is not of one, and starts `{start}`")
    })
}

fn numbers(words: &[&str]) -> Option<Vec<f64>> {
    words.iter().map(|word| word.parse().ok().filter(|own: &f64| own.is_finite())).collect()
}

fn affine(name: &str, words: &[&str]) -> Option<Transform> {
    let turned = |cos: f64, sin: f64, x, y| [cos, sin, -sin, cos, x, y];
    let [xx, yx, xy, yy, x, y] = match (name, &numbers(words)?[..]) {
        ("TranslationModel2D", &[x, y]) => turned(1.0, 0.0, x, y),
        ("RigidModel2D", &[angle, x, y]) => turned(angle.cos(), angle.sin(), x, y),
        ("SimilarityModel2D", &[cos, sin, x, y]) => turned(cos, sin, x, y),
        // render-python writes the whole matrix for each of these classes.
        (_, all) => all.try_into().ok()?,
    };
    Some(Transform::Affine(Affine { matrix: [[yy, yx], [xy, xx]], shift: [y, x] }))
}

/// A polynomial, if the factors are all of those up to some degree.
fn of_factors(factors: Vec<Point>) -> Option<Transform> {
    (1..=MAX_DEGREE).find(|degree| (degree + 1) * (degree + 2) / 2 == factors.len())?;
    let ([shift, of_x, of_y], higher) = factors.split_first_chunk().map(|own| (*own.0, own.1))?;
    Some(match higher.iter().all(|factor| *factor == [0.0; 2]) {
        true => Transform::Affine(Affine { matrix: [0, 1].map(|at| [of_y[at], of_x[at]]), shift }),
        false => Transform::Polynomial(factors),
    })
}

/// The factors for x, and then those for y.
fn polynomial(words: &[&str]) -> Option<Transform> {
    let numbers = numbers(words).filter(|all| all.len() % 2 == 0)?;
    let (for_x, for_y) = numbers.split_at(numbers.len() / 2);
    of_factors(for_y.iter().zip(for_x).map(|(&y, &x)| [y, x]).collect())
}

/// The degree and the number of terms; each term's two factors; their means; their spreads; and the
/// image's size. A term is standardized by its mean and spread, except the last, which is 100.
fn lens(words: &[&str]) -> Option<Transform> {
    let numbers = numbers(words)?;
    let count = *numbers.get(1)? as usize;
    let terms =
        numbers.get(2..).filter(|rest| Some(rest.len()) == count.checked_mul(4).map(|n| n + 2))?;
    let (pairs, means, spreads) = (terms.as_chunks().0, &terms[2 * count..], &terms[3 * count..]);
    let (&[x, y], pairs) = pairs[..count].split_last()?;
    let mut factors = vec![[100.0 * y, 100.0 * x]];
    for ((&[x, y], mean), spread) in pairs.iter().zip(means).zip(spreads) {
        let factor = [y / spread, x / spread];
        factors[0] = [0, 1].map(|axis| factors[0][axis] - factor[axis] * mean);
        factors.push(factor);
    }
    factors.as_flattened().iter().all(|own| own.is_finite()).then(|| of_factors(factors))?
}

/// A kernel's name, the rank and the number of landmarks; what an affine transform adds to a point;
/// and the landmarks, followed by their weights for x and their weights for y.
fn spline(words: &[&str]) -> Option<Transform> {
    let ["ThinPlateSplineR2LogR", "2", count, added, landmarks] = words else { return None };
    let count = count.parse().ok().filter(|count| *count <= MAX_LANDMARKS)?;
    let [xx, xy, yx, yy, x, y] =
        if *added == "null" { [0.0; 6] } else { decode(added, 6)?.try_into().ok()? };
    let values = decode(landmarks, 4 * count)?;
    let landmark = |at: usize| {
        [[2 * at + 1, 2 * at], [3 * count + at, 2 * count + at]].map(|own| own.map(|at| values[at]))
    };
    Some(Transform::Spline(Spline {
        affine: Affine { matrix: [[yy + 1.0, yx], [xy, xx + 1.0]], shift: [y, x] },
        landmarks: (0..count).map(landmark).collect(),
    }))
}

/// Big-endian floats in Base64. They are deflated, unless an `@` comes first.
fn decode(text: &str, count: usize) -> Option<Vec<f64>> {
    let mut bytes = STANDARD.decode(text.trim_start_matches('@')).ok()?;
    if !text.starts_with('@') {
        let packed = std::mem::take(&mut bytes);
        let inflated = flate2::read::ZlibDecoder::new(&packed[..]);
        inflated.take(8 * count as u64 + 1).read_to_end(&mut bytes).ok()?;
    }
    let values: Vec<_> = bytes.as_chunks().0.iter().map(|own| f64::from_be_bytes(*own)).collect();
    (bytes.len() == 8 * count && values.iter().all(|own| own.is_finite())).then_some(values)
}

/// The model, the rank and alpha; and each landmark's place, target and weight.
fn local_fit(words: &[&str]) -> Option<Transform> {
    let (model, fewest) = match words.get(..2)? {
        ["translation", "2"] => (Model::Translation, 1),
        ["rigid", "2"] => (Model::Rigid, 2),
        ["similarity", "2"] => (Model::Similarity, 2),
        ["affine", "2"] => (Model::Affine, 3),
        _ => return None,
    };
    let numbers = numbers(&words[2..])?;
    let (&alpha, rest) = numbers.split_first()?;
    let (landmarks, []) = rest.as_chunks() else { return None };
    let landmark = |&[x, y, to_x, to_y, weight]: &[f64; 5]| ([y, x], [to_y, to_x], weight);
    let fit = LocalFit { model, alpha, landmarks: landmarks.iter().map(landmark).collect() };
    (fewest..=MAX_LANDMARKS).contains(&landmarks.len()).then_some(Transform::LocalFit(fit))
}
