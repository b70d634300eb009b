//! Steps in time and in z, from what is recorded for each plane.

use crate::timestamps::steady_step;

/// The seconds from one time to the next. `stated` may be only what the microscope was asked for,
/// so the timestamps overrule it where they are far from it.
pub(super) fn time_step(stated: Option<f64>, stamps: Vec<(u64, f64)>) -> Option<f64> {
    let ends = stamps.first().zip(stamps.last());
    let mean = ends.and_then(|(&first, &last)| steady_step([first, last]));
    let is_kept = |step: &f64| mean.is_none_or(|mean| (mean / step - 1.0).abs() < 0.02);
    stated
        .filter(|step| step.is_normal() && *step > 0.0)
        .filter(is_kept)
        .or_else(|| steady_step(stamps))
}

/// The distance between sections, if their positions rise or fall evenly.
pub(super) fn steady_spacing(positions: impl IntoIterator<Item = (u64, f64)>) -> Option<f64> {
    let positions = Vec::from_iter(positions);
    let falling = positions.iter().map(|&(index, position)| (index, -position));
    steady_step(falling).or_else(|| steady_step(positions.iter().copied()))
}
