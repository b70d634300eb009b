//! Taking an image's values along a line.

use bytemuck::{Pod, bytes_of, pod_read_unaligned};

use super::canvas::Window;
use crate::placement::Line;

pub(super) trait Sample: Pod + PartialOrd {
    fn to_f64(self) -> f64;

    /// Rounded to the nearest, for integers.
    fn from_f64(value: f64) -> Self;

    /// Between four neighbours, row by row, so far down and across.
    fn between(corners: [Self; 4], down: f64, across: f64) -> Self {
        let [a, b, c, d] = corners.map(Self::to_f64);
        // An infinite neighbour of no weight must not make a NaN.
        let mix = |a: f64, b: f64, part: f64| if part == 0.0 { a } else { a + (b - a) * part };
        Self::from_f64(mix(mix(a, b, across), mix(c, d, across), down))
    }
}

macro_rules! samples {
    ($($sample:ty),+ => $round:expr $(, $between:item)?) => {
        samples!(@each [$($sample),+] $round, {$($between)?});
    };
    (@each [$($sample:ty),+] $round:expr, $between:tt) => {$(
        samples!(@one $sample, $round, $between);
    )+};
    (@one $sample:ty, $round:expr, {$($between:item)?}) => {
        impl Sample for $sample {
            #[inline(always)]
            fn to_f64(self) -> f64 {
                self as f64
            }

            #[inline(always)]
            fn from_f64(value: f64) -> Self {
                $round(value) as Self
            }

            $($between)?
        }
    };
}

samples!(f32, f64 => std::convert::identity);
samples!(u32, i32, u64, i64 => f64::round);
samples!(u8, i8, u16, i16 => f64::round,
    /// Whole numbers are exact for samples this small, and much quicker than floats.
    #[inline(always)]
    fn between(corners: [Self; 4], down: f64, across: f64) -> Self {
        const ONE: f64 = (1 << 22) as f64;
        let [a, b, c, d] = corners.map(i64::from);
        let (down, across) = (i64::from((down * ONE) as i32), i64::from((across * ONE) as i32));
        let (upper, lower) = ((a << 22) + (b - a) * across, (c << 22) + (d - c) * across);
        (((upper << 22) + (lower - upper) * down + (1 << 43)) >> 44) as Self
    }
);

pub(super) fn read<T: Pod>(bytes: &[u8], at: usize) -> T {
    pod_read_unaligned(&bytes[at * size_of::<T>()..][..size_of::<T>()])
}

/// Fills `into` with the values of an image of `shape`, from element `first` of a line on. Beyond
/// the outermost centres, the edge's values hold.
pub(super) fn along<T: Sample>(
    window: &Window,
    shape: [u64; 2],
    line: &Line,
    first: i64,
    is_nearest: bool,
    into: &mut [u8],
) {
    let (bytes, width, last) = (&window.bytes[..], window.width, shape.map(|side| side as i32 - 1));
    let start = window.corner[0] * width + window.corner[1];
    let index = |row: i32, column: i32| row as usize * width + column as usize - start;
    let elements = (first..).zip(into.chunks_exact_mut(size_of::<T>()));
    if is_nearest {
        for (x, into) in elements {
            let [r, q] = line.at(x);
            let value: T = read(
                bytes,
                index(((r + 0.5) as i32).min(last[0]), ((q + 0.5) as i32).min(last[1])),
            );
            into.copy_from_slice(bytes_of(&value));
        }
        return;
    }
    for (x, into) in elements {
        let [r, q] = line.at(x).map(|at| if at > 0.0 { at } else { 0.0 });
        let (row, column) = (r as i32, q as i32);
        let at = index(row, column);
        let (below, right) = (if row < last[0] { width } else { 0 }, usize::from(column < last[1]));
        let corners = [at, at + right, at + below, at + below + right].map(|at| read(bytes, at));
        into.copy_from_slice(bytes_of(&T::between(
            corners,
            r - f64::from(row),
            q - f64::from(column),
        )));
    }
}

/// A generic function, for the Rust type of some elements.
macro_rules! for_type {
    ($data_type:expr, $($function:ident)::+) => {{
        use ambizarr::DataType::*;
        'typed: { Some(match $data_type {
            UInt8 => $($function)::+::<u8>,
            UInt16 => $($function)::+::<u16>,
            UInt32 => $($function)::+::<u32>,
            UInt64 => $($function)::+::<u64>,
            Int8 => $($function)::+::<i8>,
            Int16 => $($function)::+::<i16>,
            Int32 => $($function)::+::<i32>,
            Int64 => $($function)::+::<i64>,
            Float32 => $($function)::+::<f32>,
            Float64 => $($function)::+::<f64>,
            _ => break 'typed None,
        })}
    }};
}
pub(super) use for_type;

/// The least and the greatest of some elements, leaving out NaN and infinities.
pub(crate) fn extremes(data_type: &ambizarr::DataType, bytes: &[u8]) -> Option<[f64; 2]> {
    fn of<T: Sample>(bytes: &[u8]) -> Option<[f64; 2]> {
        let mut values = bytes
            .chunks_exact(size_of::<T>())
            .map(pod_read_unaligned::<T>)
            .filter(|value| value.to_f64().is_finite());
        let first = values.next()?;
        let widen = |[low, high]: [T; 2], value| {
            [if value < low { value } else { low }, if value > high { value } else { high }]
        };
        Some(values.fold([first; 2], widen).map(T::to_f64))
    }
    for_type!(data_type, of)?(bytes)
}
