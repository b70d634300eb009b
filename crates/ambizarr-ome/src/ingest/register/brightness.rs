//! Giving each section the brightness of the first that shows more than noise.

use ambizarr_align::{Intensity, Levels, Picture, structure};

use crate::provenance::{Brightness, SectionFindings};

/// A section with less structure than this may be only noise.
const NOISE: f64 = 0.4;
/// It is taken to be, beside one that has so many times its structure.
const CLEARER: f64 = 1.6;

/// A channel's entry in [`Brightness`]. `None` if it has no contrast.
pub(super) fn measure(picture: &Picture) -> Option<[f64; 3]> {
    let Levels { mean, spread } = Levels::of(picture).filter(|own| own.spread > 0.0)?;
    Some([mean, spread, structure(picture)])
}

/// The brightness to give a section, from those that are `near`, nearest first.
pub(super) fn target(section: &SectionFindings, near: &[&SectionFindings]) -> Brightness {
    let mut target = near.first().map(|other| other.target.clone()).unwrap_or_default();
    for (c, own) in section.brightness.iter().flatten() {
        let mut theirs = near.iter().filter_map(|other| other.target.get(c));
        target.insert(*c, *theirs.find(|other| !is_noise_beside(other, own)).unwrap_or(own));
    }
    target
}

/// What gives a section's channel its target. Noise gets only the mean, so that it stays blank.
pub(super) fn change(section: &SectionFindings, c: i64) -> Option<Intensity> {
    let (own, target) = (section.brightness.as_ref()?.get(&c)?, section.target.get(&c)?);
    let spread = if is_noise_beside(own, target) { own[1] } else { target[1] };
    let levels = Levels { mean: own[0], spread: own[1] };
    (own != target).then(|| levels.onto(&Levels { mean: target[0], spread }))
}

/// Whether one of two pictures is only noise, beside the other.
pub(super) fn is_either_noise(pictures: [&Picture; 2]) -> bool {
    let [Some(a), Some(b)] = pictures.map(measure) else { return false };
    is_noise_beside(&a, &b) || is_noise_beside(&b, &a)
}

fn is_noise_beside(&[.., own]: &[f64; 3], &[.., other]: &[f64; 3]) -> bool {
    own < NOISE && CLEARER * own < other
}
