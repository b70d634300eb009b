//! The step of a time-lapse, from when its frames were taken.

/// How far a frame may be from its place on an even grid, as a share of the step.
const MAX_JITTER: f64 = 0.1;

/// The seconds from one time to the next, if the frames were taken steadily.
///
/// Each stamp is a time's index and its seconds on any clock. Indices rise, and may skip. The step
/// is rounded to six digits, since a clock's noise is no part of it.
pub(crate) fn steady_step(stamps: impl IntoIterator<Item = (u64, f64)>) -> Option<f64> {
    let stamps: Vec<_> = stamps.into_iter().filter(|(_, seconds)| seconds.is_finite()).collect();
    let (&(first, start), &(last, end)) = (stamps.first()?, stamps.last()?);
    let step = (end - start) / last.checked_sub(first)? as f64;
    let is_on_time = |&(index, seconds): &(u64, f64)| {
        (seconds - start - (index as f64 - first as f64) * step).abs() <= MAX_JITTER * step
    };
    let is_steady = step.is_normal() && step > 0.0 && stamps.iter().all(is_on_time);
    format!("{step:.5e}").parse().ok().filter(|_| is_steady)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_steady_frames_have_a_step() {
        let step = |seconds: &[f64]| steady_step((0..).zip(seconds.iter().copied()));
        assert_eq!(step(&[7.0, 9.01, 10.98, 13.0]), Some(2.0));
        assert_eq!(step(&[0.1, f64::NAN, 0.7]), Some(0.3));
        assert_eq!(steady_step([(2, 10.0), (3, 15.0), (9, 45.0)]), Some(5.0));
        for uneven in [&[][..], &[1.0], &[1.0, 1.0], &[2.0, 1.0], &[0.0, 1.0, 2.0, 60.0]] {
            assert_eq!(step(uneven), None, "{uneven:?}");
        }
    }
}
