//! The step in z, from the position that is recorded for each plane.

use crate::timestamps::steady_step;

/// The distance between sections, if their positions rise or fall evenly.
pub(super) fn steady_spacing(positions: impl IntoIterator<Item = (u64, f64)>) -> Option<f64> {
    let positions = Vec::from_iter(positions);
    let falling = positions.iter().map(|&(index, position)| (index, -position));
    steady_step(falling).or_else(|| steady_step(positions.iter().copied()))
}
