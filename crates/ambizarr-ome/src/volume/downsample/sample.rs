//! The arithmetic of each type of sample.

use std::ops::{Add, Div};

use bytemuck::Pod;

/// Up to this weight, the sum of an element's 64-bit children cannot overflow.
const MAX_WEIGHT: u64 = 1 << 56;

pub(super) trait Sample: Pod + Default + PartialOrd + Send + Sync {
    type Sum: Copy + Default + PartialOrd + Add<Output = Self::Sum> + From<u8>;
    /// The bytes of two neighbours.
    type Pair: Pod;

    const IS_INTEGER: bool;

    fn widen(self) -> Self::Sum;

    fn divide(sum: Self::Sum, count: Self::Sum) -> Self;

    /// What [`divide`](Self::divide) gives for a count of eight, without a division.
    fn eighth(sum: Self::Sum) -> Self;

    /// The mean of samples with these weights, whose sum is not 0.
    fn weighted_mean(samples: impl Iterator<Item = (Self, u64)>) -> Self;

    /// Gives both, in either order.
    fn split(pair: Self::Pair) -> [Self; 2];

    /// Equality, under which a NaN is a NaN.
    #[allow(clippy::eq_op)]
    #[inline(always)]
    fn is(self, other: Self) -> bool {
        self == other || (self != self && other != other)
    }
}

macro_rules! samples {
    ($($sample:ty: ($bits:ty, $word:ty)),+ => $sum:ty, $divide:expr, $wide:ty, $quotient:expr, $eighth:expr) => {$(
        impl Sample for $sample {
            type Sum = $sum;
            type Pair = [u8; size_of::<$word>()];
            const IS_INTEGER: bool = 0.5 as $sample == 0 as $sample;

            #[inline(always)]
            fn eighth(sum: $sum) -> Self {
                let eighth: fn($sum) -> $sum = $eighth;
                eighth(sum) as Self
            }

            #[inline(always)]
            fn widen(self) -> $sum {
                self.into()
            }

            #[inline(always)]
            fn divide(sum: $sum, count: $sum) -> Self {
                $divide(sum.into(), count.into()) as Self
            }

            fn weighted_mean(samples: impl Iterator<Item = (Self, u64)>) -> Self {
                let add = |(sum, count): ($wide, $wide), (own, weight): (Self, u64)| {
                    let weight = weight.min(MAX_WEIGHT) as $wide;
                    (sum + own as $wide * weight, count + weight)
                };
                let (sum, count) = samples.fold(Default::default(), add);
                $quotient(sum, count) as Self
            }

            // Shifting a word vectorizes, where picking every other sample does not.
            #[inline(always)]
            fn split(pair: Self::Pair) -> [Self; 2] {
                let word = <$word>::from_ne_bytes(pair);
                [bytemuck::cast(word as $bits), bytemuck::cast((word >> <$bits>::BITS) as $bits)]
            }
        }
    )+};
}

/// A half rounds up only where the quotient is odd.
macro_rules! eighth {
    () => {
        |sum| (sum + 3 + (sum >> 3 & 1)) >> 3
    };
}

samples!(u8: (u8, u16), i8: (u8, u16) => i16, divide_small, f64, divide_rounding, eighth!());
samples!(u16: (u16, u32), i16: (u16, u32) => i32, divide_small, f64, divide_rounding, eighth!());
samples!(u32: (u32, u64), i32: (u32, u64) => i128, divide_large, i128, divide_large, eighth!());
samples!(u64: (u64, u128), i64: (u64, u128) => i128, divide_large, i128, divide_large, eighth!());
samples!(f32: (u32, u64), f64: (u64, u128) => f64, |sum: f64, count: f64| sum / count, f64, f64::div, |sum: f64| sum / 8.0);

fn divide_rounding(sum: f64, count: f64) -> f64 {
    (sum / count).round_ties_even()
}

#[inline(always)]
fn divide_small(sum: i32, count: i32) -> i32 {
    // Adding this leaves the quotient, rounded half to even, in the low bits of the mantissa.
    const SHIFTER: f32 = (3 << 22) as f32;
    (sum as f32 / count as f32 + SHIFTER).to_bits() as i32 - SHIFTER.to_bits() as i32
}

fn divide_large(sum: i128, count: i128) -> i128 {
    let (quotient, twice_remainder) = (sum.div_euclid(count), 2 * sum.rem_euclid(count));
    quotient
        + i128::from(twice_remainder > count || (twice_remainder == count && quotient & 1 == 1))
}

#[test]
fn both_divisions_agree() {
    for count in 1..=super::MAX_CHILDREN as i32 {
        let most = 65_535 * count;
        for sum in (-300..300).chain(most - 300..=most).chain(-most / 2..-most / 2 + 300) {
            assert_eq!(
                i128::from(divide_small(sum, count)),
                divide_large(sum.into(), count.into()),
                "{sum}/{count}"
            );
        }
    }
    assert_eq!([1, 3, 5, -1, -3].map(|sum| divide_large(sum, 2)), [0, 2, 2, 0, -2]);
}
