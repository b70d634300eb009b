//! The line numbers along one dimension of a survey.

use std::collections::BTreeMap;

use num_integer::gcd;

/// The line numbers that occur, in increasing order.
#[derive(Default)]
pub(crate) struct Lines {
    pub numbers: Vec<i64>,
}

impl Lines {
    pub fn distinct(values: impl Iterator<Item = i64>) -> Self {
        let (mut lines, mut tidy) = (Vec::new(), 0);
        let tidy_up = |lines: &mut Vec<i64>| {
            lines.sort_unstable();
            lines.dedup();
            lines.len()
        };
        for value in values {
            lines.extend((lines.last() != Some(&value)).then_some(value));
            if lines.len() > 2 * tidy + (1 << 16) {
                tidy = tidy_up(&mut lines);
            }
        }
        tidy_up(&mut lines);
        Self { numbers: lines }
    }

    /// The largest step that all lie on. A single line gives none.
    pub fn step(&self) -> Option<i64> {
        self.numbers.windows(2).map(|pair| pair[1].saturating_sub(pair[0])).reduce(gcd)
    }
}

/// A key for a number with a fraction. Keys are in the order of their numbers.
pub(crate) fn key_of_real(value: f64) -> i64 {
    flip_negative((value + 0.0).to_bits() as i64)
}

pub(crate) fn real_of_key(key: i64) -> f64 {
    f64::from_bits(flip_negative(key) as u64)
}

fn flip_negative(bits: i64) -> i64 {
    bits ^ ((bits >> 63) as u64 >> 1) as i64
}

/// Gives new keys, in order, coordinates next to those of the `known` ones. Fails with a key that
/// has no room between its neighbours, and those neighbours.
pub(crate) fn pack(
    known: &mut BTreeMap<i64, i64>,
    keys: &[i64],
    first: i64,
) -> Result<(), [i64; 3]> {
    let new: Vec<_> = keys.iter().copied().filter(|key| !known.contains_key(key)).collect();
    let below = |key: &i64| known.range(..key).next_back().map(|(&key, &at)| (key, at));
    let mut placed = Vec::new();
    for run in new.chunk_by(|a, b| below(a) == below(b)) {
        let count = run.len() as i64;
        let start = match (below(&run[0]), known.range(run[0]..).next()) {
            (None, None) => first,
            (None, Some((_, &at))) => at - count,
            (Some((low, at)), Some((&high, &end))) if end - at <= count => {
                return Err([run[0], low, high]);
            }
            (Some((_, at)), _) => at + 1,
        };
        placed.extend(run.iter().copied().zip(start..));
    }
    known.extend(placed);
    Ok(())
}
