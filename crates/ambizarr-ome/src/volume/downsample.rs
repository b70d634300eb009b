//! Computing a level's elements from their children.

use std::fmt;
use std::ops::Add;
use std::str::FromStr;

use ambizarr::{DataType, Error, Result, error};
use bytemuck::{Pod, bytes_of, pod_read_unaligned};
use serde::{Deserialize, Serialize};

/// The most children of one element. Up to here an `f32` divides sums of 16-bit samples exactly
/// enough to round them right.
pub(super) const MOST_CHILDREN: u64 = 64;

/// How a coarse element follows from its children. Positions never written count as fill.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Downsample {
    /// The mean of those that are not fill, so that a missing section does not dim its neighbour.
    #[default]
    MeanNonfill,
    /// The mean of all. For integers, both means round halves to even.
    Mean,
    /// The commonest, for labels. A tie goes to the smallest that is not fill.
    Mode,
}

const NAMES: [(Downsample, &str); 3] = [
    (Downsample::MeanNonfill, "mean-nonfill"),
    (Downsample::Mean, "mean"),
    (Downsample::Mode, "mode"),
];

impl Downsample {
    /// The name of every method.
    #[doc(hidden)]
    pub fn names() -> Vec<&'static str> {
        NAMES.map(|entry| entry.1).into()
    }
}

impl fmt::Display for Downsample {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(NAMES[*self as usize].1)
    }
}

impl FromStr for Downsample {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let wanted = text.to_lowercase().replace('_', "-");
        (NAMES.iter().find(|entry| entry.1 == wanted).map(|entry| entry.0)).ok_or_else(|| {
            error!(InvalidInput, "`{text}` is not a method; use mean-nonfill, mean or mode")
        })
    }
}

/// Computes elements of a shape from their children. Both are in C order.
pub(super) type Kernel = Box<dyn Fn(&[u8], &[u64], &mut [u8]) + Sync>;

impl Downsample {
    pub(super) fn kernel(
        self,
        data_type: &DataType,
        fill: &[u8],
        factors: &[u64],
    ) -> Result<Kernel> {
        let make = match data_type {
            DataType::UInt8 => Self::typed::<u8>,
            DataType::UInt16 => Self::typed::<u16>,
            DataType::UInt32 => Self::typed::<u32>,
            DataType::UInt64 => Self::typed::<u64>,
            DataType::Int8 => Self::typed::<i8>,
            DataType::Int16 => Self::typed::<i16>,
            DataType::Int32 => Self::typed::<i32>,
            DataType::Int64 => Self::typed::<i64>,
            DataType::Float32 => Self::typed::<f32>,
            DataType::Float64 => Self::typed::<f64>,
            _ => {
                return Err(error!(
                    InvalidInput,
                    "a volume holds integers, float32 or float64, not {data_type}"
                ));
            }
        };
        Ok(make(self, fill, factors))
    }

    fn typed<T: Sample>(self, fill: &[u8], factors: &[u64]) -> Kernel {
        let (fill, factors) = (pod_read_unaligned::<T>(fill), factors.to_vec());
        Box::new(move |children, shape, into| {
            let across = factors.last().map_or(1, |&factor| factor as usize);
            let mut sums = Sums::<T> { total: Vec::new(), count: Vec::new() };
            for_each_row(children, shape, &factors, into, |rows, into| match (self, across) {
                (Self::Mode, _) => mode(rows, across, fill, into),
                // A constant lets the compiler vectorize the common case.
                (_, 2) => sums.mean(rows, 2, fill, self == Self::Mean, into),
                _ => sums.mean(rows, across, fill, self == Self::Mean, into),
            });
        })
    }
}

/// Calls `reduce` for each row of the result, with the rows of its children.
fn for_each_row(
    children: &[u8],
    shape: &[u64],
    factors: &[u64],
    into: &mut [u8],
    mut reduce: impl FnMut(&[&[u8]], &mut [u8]),
) {
    let Some(last) = shape.len().checked_sub(1) else { return into.copy_from_slice(children) };
    let row_bytes = into.len() / shape[..last].iter().product::<u64>() as usize;
    let child_row_bytes = row_bytes * factors[last] as usize;
    let mut rows: Vec<&[u8]> = Vec::new();
    let mut numbers = Vec::new();
    for (row, into) in into.chunks_exact_mut(row_bytes).enumerate() {
        let (mut rest, mut stride) = (row as u64, 1);
        numbers.clear();
        numbers.push(0);
        for axis in (0..last).rev() {
            let (first, known) = (rest % shape[axis] * factors[axis], numbers.len());
            numbers.iter_mut().for_each(|number| *number += first * stride);
            for step in 1..factors[axis] {
                (0..known).for_each(|at| numbers.push(numbers[at] + step * stride));
            }
            (rest, stride) = (rest / shape[axis], stride * shape[axis] * factors[axis]);
        }
        rows.clear();
        rows.extend(
            numbers
                .iter()
                .map(|&number| &children[number as usize * child_row_bytes..][..child_row_bytes]),
        );
        reduce(&rows, into);
    }
}

fn samples<T: Sample>(bytes: &[u8]) -> impl Iterator<Item = T> {
    bytes.chunks_exact(size_of::<T>()).map(pod_read_unaligned)
}

/// For each column of some rows: the sum of the samples that are not fill, and their number.
struct Sums<T: Sample> {
    total: Vec<T::Sum>,
    count: Vec<u8>,
}

impl<T: Sample> Sums<T> {
    #[inline(always)]
    fn mean(&mut self, rows: &[&[u8]], across: usize, fill: T, counts_fill: bool, into: &mut [u8]) {
        let width = rows[0].len() / size_of::<T>();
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
        let children = (rows.len() * across) as u8;
        let blocks = self.total.chunks_exact(across).zip(self.count.chunks_exact(across));
        for ((totals, counts), into) in blocks.zip(into.chunks_exact_mut(size_of::<T>())) {
            let total = totals.iter().fold(T::Sum::default(), |sum, &next| sum + next);
            let count: u8 = counts.iter().sum();
            let mean = T::divide(total, if counts_fill { children } else { count.max(1) });
            into.copy_from_slice(bytes_of(if count == 0 { &fill } else { &mean }));
        }
    }
}

fn mode<T: Sample>(rows: &[&[u8]], across: usize, fill: T, into: &mut [u8]) {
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

trait Sample: Pod + PartialOrd + Sync {
    type Sum: Copy + Default + Add<Output = Self::Sum>;

    fn widen(self) -> Self::Sum;

    fn divide(sum: Self::Sum, count: u8) -> Self;

    /// Equality, under which a NaN is a NaN.
    #[allow(clippy::eq_op)]
    #[inline(always)]
    fn is(self, other: Self) -> bool {
        self == other || (self != self && other != other)
    }
}

macro_rules! samples {
    ($($sample:ty: $sum:ty),+ => $divide:expr) => {$(
        impl Sample for $sample {
            type Sum = $sum;

            #[inline(always)]
            fn widen(self) -> $sum {
                self.into()
            }

            #[inline(always)]
            fn divide(sum: $sum, count: u8) -> Self {
                $divide(sum.into(), count) as Self
            }
        }
    )+};
}

samples!(u8: i16, i8: i16, u16: i32, i16: i32 => divide_small);
samples!(u32: i128, i32: i128, u64: i128, i64: i128 => divide_large);
samples!(f32: f64, f64: f64 => |sum: f64, count| sum / f64::from(count));

#[inline(always)]
fn divide_small(sum: i32, count: u8) -> i32 {
    // Adding this leaves the quotient, rounded half to even, in the low bits of the mantissa.
    const SHIFTER: f32 = (3 << 22) as f32;
    (sum as f32 / f32::from(count) + SHIFTER).to_bits() as i32 - SHIFTER.to_bits() as i32
}

fn divide_large(sum: i128, count: u8) -> i128 {
    let count = i128::from(count);
    let (quotient, twice_remainder) = (sum.div_euclid(count), 2 * sum.rem_euclid(count));
    quotient
        + i128::from(twice_remainder > count || (twice_remainder == count && quotient & 1 == 1))
}

#[test]
fn both_divisions_agree() {
    for count in 1..=MOST_CHILDREN as u8 {
        let most = 65_535 * i32::from(count);
        for sum in (-300..300).chain(most - 300..=most).chain(-most / 2..-most / 2 + 300) {
            assert_eq!(
                i128::from(divide_small(sum, count)),
                divide_large(sum.into(), count),
                "{sum}/{count}"
            );
        }
    }
    assert_eq!([1, 3, 5, -1, -3].map(|sum| divide_large(sum, 2)), [0, 2, 2, 0, -2]);
}
