//! One row of a level, from the rows of its children.

use bytemuck::{bytes_of, cast_slice, pod_read_unaligned};
use multiversion::multiversion;

use super::sample::Sample;

pub(super) fn samples<T: Sample>(bytes: &[u8]) -> impl Iterator<Item = T> {
    bytes.chunks_exact(size_of::<T>()).map(pod_read_unaligned)
}

/// For each column of some rows: the sum of the samples that are not fill, and their number.
#[derive(Default)]
pub(super) struct Sums<T: Sample> {
    total: Vec<T::Sum>,
    count: Vec<u8>,
}

impl<T: Sample> Sums<T> {
    pub fn mean<'r>(
        &mut self,
        rows: impl ExactSizeIterator<Item = &'r [u8]>,
        across: usize,
        fill: T,
        counts_fill: bool,
        into: &mut [u8],
    ) {
        let (width, children) = (into.len() / size_of::<T>() * across, (rows.len() * across) as u8);
        self.total.clear();
        self.total.resize(width, T::Sum::default());
        self.count.clear();
        self.count.resize(width, 0);
        for row in rows {
            for ((total, count), sample) in
                self.total.iter_mut().zip(&mut self.count).zip(samples::<T>(row))
            {
                let is_data = !sample.is(fill);
                *total =
                    *total + if is_data | counts_fill { sample.widen() } else { T::Sum::default() };
                *count += u8::from(is_data);
            }
        }
        let blocks = self.total.chunks_exact(across).zip(self.count.chunks_exact(across));
        for ((totals, counts), into) in blocks.zip(into.chunks_exact_mut(size_of::<T>())) {
            let total = totals.iter().fold(T::Sum::default(), |sum, &next| sum + next);
            let count: u8 = counts.iter().sum();
            let mean = T::divide(total, if counts_fill { children } else { count.max(1) }.into());
            into.copy_from_slice(bytes_of(if count == 0 { &fill } else { &mean }));
        }
    }
}

/// How many elements [`mean_of_pairs`] makes at once. A fixed number leaves no slow tail.
pub(super) const LANES: usize = 16;

/// What [`Sums::mean`] gives for the usual factors and whole lanes, in one vectorized pass. Gives the
/// number of bytes made.
#[multiversion(targets("x86_64+avx2"))]
pub(super) fn mean_of_pairs<T: Sample, const ROWS: usize>(
    rows: [&[u8]; ROWS],
    fill: T,
    counts_fill: bool,
    into: &mut [u8],
) -> usize {
    let [zero, one, children] = [0, 1, 2 * ROWS as u8].map(T::Sum::from);
    // What a child that is fill adds to the total, and the least divisor.
    let (blank, least) = if counts_fill { (fill.widen(), children) } else { (zero, one) };
    for (block, into) in into.chunks_exact_mut(LANES * size_of::<T>()).enumerate() {
        let (mut columns, mut counts) = ([[zero; LANES]; 2], [zero; LANES]);
        for row in rows {
            let pairs = &cast_slice::<u8, T::Pair>(row)[block * LANES..][..LANES];
            for at in 0..LANES {
                for (totals, sample) in columns.iter_mut().zip(T::split(pairs[at])) {
                    totals[at] = totals[at] + if sample.is(fill) { blank } else { sample.widen() };
                    counts[at] = counts[at] + if sample.is(fill) { zero } else { one };
                }
            }
        }
        let mut means = [fill; LANES];
        for (at, count) in counts.into_iter().enumerate() {
            let divisor = if count < least { least } else { count };
            let mean = T::divide(columns[0][at] + columns[1][at], divisor);
            means[at] = if count == zero { fill } else { mean };
        }
        into.copy_from_slice(cast_slice(&means));
    }
    into.len()
}

/// The mean of eight children that are integers, two in each row. Gives the number of bytes made.
#[multiversion(targets("x86_64+avx2"))]
pub(super) fn mean_of_all<T: Sample>(rows: [&[u8]; 4], into: &mut [u8]) -> usize {
    let pairs = |row: usize| cast_slice::<u8, T::Pair>(rows[row]).iter();
    let children = pairs(0).zip(pairs(1)).zip(pairs(2).zip(pairs(3)));
    for (into, ((a, b), (c, d))) in into.chunks_exact_mut(size_of::<T>()).zip(children) {
        let mut sum = T::Sum::default();
        for pair in [*a, *b, *c, *d] {
            let [left, right] = T::split(pair);
            sum = sum + left.widen() + right.widen();
        }
        into.copy_from_slice(bytes_of(&T::eighth(sum)));
    }
    into.len()
}

/// The greatest of one or more samples. It is NaN only if all are.
pub(super) fn greatest<T: Sample>(samples: impl Iterator<Item = T>) -> T {
    let is_nan = |own: T| own.partial_cmp(&own).is_none();
    samples
        .reduce(|most, own| if own > most || is_nan(most) { own } else { most })
        .unwrap_or_default()
}

pub(super) fn mode<T: Sample>(rows: &[&[u8]], across: usize, fill: T, into: &mut [u8]) {
    let (item, mut block) = (size_of::<T>(), Vec::<T>::new());
    for (at, into) in into.chunks_exact_mut(item).enumerate() {
        block.clear();
        block.extend(
            rows.iter().flat_map(|row| samples::<T>(&row[at * across * item..][..across * item])),
        );
        let votes =
            |sample: T| (block.iter().filter(|other| other.is(sample)).count(), !sample.is(fill));
        let mut best = (votes(block[0]), block[0]);
        // A majority, as inside most labels, cannot be beaten.
        let rivals = if best.0.0 * 2 > block.len() { &[] } else { &block[1..] };
        for &sample in rivals {
            let own = votes(sample);
            if own > best.0 || (own == best.0 && sample < best.1) {
                best = (own, sample);
            }
        }
        into.copy_from_slice(bytes_of(&best.1));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Every block of 2 x 4 children that three values can make.
    fn both_means_agree<T: Sample>(values: [T; 3]) {
        let blocks = 0..3usize.pow(8).next_multiple_of(LANES);
        let row = |first: u32| -> Vec<T> {
            let pair = |block| [first, first + 1].map(|at| values[block / 3usize.pow(at) % 3]);
            blocks.clone().flat_map(pair).collect()
        };
        let rows = [0, 2, 4, 6].map(row);
        let rows = rows.each_ref().map(|row| cast_slice::<T, u8>(row));
        for (fill, counts_fill) in values.into_iter().flat_map(|own| [(own, false), (own, true)]) {
            let [mut quick, mut plain] = [(); 2].map(|()| vec![0; rows[0].len() / 2]);
            mean_of_pairs(rows, fill, counts_fill, &mut quick);
            Sums::default().mean(rows.into_iter(), 2, fill, counts_fill, &mut plain);
            assert!(samples::<T>(&quick).zip(samples(&plain)).all(|(a, b)| a.is(b)));
            mean_of_all::<T>(rows, &mut quick);
            assert!(quick == plain || !(counts_fill && T::IS_INTEGER));
        }
    }

    #[test]
    fn the_quick_mean_is_the_plain_one() {
        both_means_agree([0, 3, u8::MAX]);
        both_means_agree([i8::MIN, 0, i8::MAX]);
        both_means_agree([0, 3, u16::MAX]);
        both_means_agree([i16::MIN, 1, i16::MAX]);
        both_means_agree([i32::MIN, 1, i32::MAX]);
        both_means_agree([0, 3, u64::MAX]);
        both_means_agree([f32::NAN, 0.1, 1e30]);
        both_means_agree([-0.0, 0.1, -1e17f64]);
    }
}
