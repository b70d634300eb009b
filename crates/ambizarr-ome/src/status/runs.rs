//! Sets of sections, as ordered half-open ranges that neither overlap nor touch.

/// From the first z to before the second.
pub(super) type Runs = Vec<[i64; 2]>;

/// The runs of these sections, in any order.
pub(super) fn of(sections: impl IntoIterator<Item = i64>) -> Runs {
    union(sections.into_iter().map(|z| [z, z + 1]))
}

pub(super) fn union(ranges: impl IntoIterator<Item = [i64; 2]>) -> Runs {
    let (mut ranges, mut runs) = (Vec::from_iter(ranges), Runs::new());
    ranges.sort_unstable();
    for [start, end] in ranges.into_iter().filter(|range| range[0] < range[1]) {
        match runs.last_mut() {
            Some(last) if start <= last[1] => last[1] = last[1].max(end),
            _ => runs.push([start, end]),
        }
    }
    runs
}

pub(super) fn minus(runs: &[[i64; 2]], taken: &[[i64; 2]]) -> Runs {
    let mut left = Runs::new();
    for &[mut start, end] in runs {
        let later = &taken[taken.partition_point(|hole| hole[1] <= start)..];
        for hole in later.iter().take_while(|hole| hole[0] < end) {
            left.extend((start < hole[0]).then_some([start, hole[0]]));
            start = hole[1];
        }
        left.extend((start < end).then_some([start, end]));
    }
    left
}

#[test]
fn runs_join_and_subtract() {
    assert_eq!(of([4, -1, 0, 5, 4]), [[-1, 1], [4, 6]]);
    assert_eq!(
        minus(&[[-3, 9], [12, 14]], &[[-5, -1], [4, 6], [8, 13]]),
        [[-1, 4], [6, 8], [13, 14]]
    );
}
