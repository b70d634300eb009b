//! Taking an image's values along a line.

use ambizarr::{DataType, Result, error};
use bytemuck::{Pod, bytes_of, pod_read_unaligned};
use multiversion::multiversion;

use super::canvas::Window;
use crate::placement::Line;

pub(super) trait Sample: Pod + PartialOrd {
    /// How a single float is rounded to it, if those are exact enough to interpolate in.
    const THROUGH_F32: Option<fn(f32) -> Self> = None;

    fn to_f64(self) -> f64;

    fn to_f32(self) -> f32;

    /// Rounded to the nearest, for integers.
    fn from_f64(value: f64) -> Self;

    /// Between four neighbours, row by row, so far down and across.
    fn between(corners: [Self; 4], down: f64, across: f64) -> Self {
        let [a, b, c, d] = corners.map(Self::to_f64);
        Self::from_f64(mix(mix(a, b, across), mix(c, d, across), down))
    }
}

/// So far from `a` to `b`. A `b` of no weight makes no NaN, even if it is not finite.
#[inline(always)]
pub(super) fn mix(a: f64, b: f64, part: f64) -> f64 {
    if part == 0.0 { a } else { a + (b - a) * part }
}

macro_rules! samples {
    ($($sample:ty),+ => $round:expr $(, $extra:item)?) => {
        samples!(@each [$($sample),+] $round, {$($extra)?});
    };
    (@each [$($sample:ty),+] $round:expr, $extra:tt) => {$(
        samples!(@one $sample, $round, $extra);
    )+};
    (@one $sample:ty, $round:expr, {$($extra:item)?}) => {
        impl Sample for $sample {
            #[inline(always)]
            fn to_f64(self) -> f64 {
                self as f64
            }

            #[inline(always)]
            fn to_f32(self) -> f32 {
                self as f32
            }

            #[inline(always)]
            fn from_f64(value: f64) -> Self {
                $round(value) as Self
            }

            $($extra)?
        }
    };
}

samples!(f32, f64 => std::convert::identity);
samples!(u32, i32, u64, i64 => f64::round);
samples!(u8, i8, u16, i16 => f64::round_ties_even,
    /// Adding 1.5 * 2^23 rounds a float, and leaves the integer in its low bits.
    const THROUGH_F32: Option<fn(f32) -> Self> = Some(|value| (value + 12_582_912.0).to_bits() as Self);
);

#[inline(always)]
pub(super) fn read<T: Pod>(bytes: &[u8], at: usize) -> T {
    pod_read_unaligned(&bytes[at * size_of::<T>()..][..size_of::<T>()])
}

/// Fills `into` with the values of an image of `shape`, from element `first` of a line on. Beyond
/// the outermost centres, the edge's values hold.
#[multiversion(targets("x86_64+avx2"))]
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
    if is_nearest {
        for (x, into) in (first..).zip(into.chunks_exact_mut(size_of::<T>())) {
            let [r, q] = line.at(x);
            let value: T = read(
                bytes,
                index(((r + 0.5) as i32).min(last[0]), ((q + 0.5) as i32).min(last[1])),
            );
            into.copy_from_slice(bytes_of(&value));
        }
        return;
    }
    let [origin, step] = line.in_fixed_point(first);
    let (mut done, count) = (0, into.len() / size_of::<T>());
    while done < count {
        let (x, into) = (first + done as i64, &mut into[done * size_of::<T>()..]);
        let [r, q] =
            [0, 1].map(|axis| origin[axis].wrapping_add(step[axis].wrapping_mul(x - first)));
        let (row, column) = ((r >> 32) as i32, (q >> 32) as i32);
        if T::THROUGH_F32.is_some() && (0..last[0]).contains(&row) && (0..last[1]).contains(&column)
        {
            let (parts, drift) = ([r as u32, q as u32], [step[0], step[1] - (1 << 32)]);
            let run = steady(parts[0], drift[0]).min(steady(parts[1], drift[1]));
            let run = run.min((last[1] - column) as usize).min(count - done);
            let rows =
                [0, width].map(|below| &bytes[(index(row, column) + below) * size_of::<T>()..]);
            mix_run::<T>(
                rows,
                parts,
                drift.map(|own| own as u32),
                &mut into[..run * size_of::<T>()],
            );
            done += run;
            continue;
        }
        let [r, q] = line.at(x).map(|at| if at > 0.0 { at } else { 0.0 });
        let (row, column) = (r as i32, q as i32);
        let at = index(row, column);
        let (below, right) = (if row < last[0] { width } else { 0 }, usize::from(column < last[1]));
        let corners = [at, at + right, at + below, at + below + right].map(|at| read(bytes, at));
        let value = T::between(corners, r - f64::from(row), q - f64::from(column));
        into[..size_of::<T>()].copy_from_slice(bytes_of(&value));
        done += 1;
    }
}

/// For how many elements a fraction, in 2^32ths, stays within its pixel.
#[inline(always)]
fn steady(part: u32, drift: i64) -> usize {
    let (room, speed) = (if drift < 0 { part } else { !part }, drift.unsigned_abs());
    if speed > room.into() {
        1
    } else {
        room.checked_div(speed as u32).map_or(usize::MAX, |n| n as usize + 1)
    }
}

/// Interpolates between two rows, one pixel further for each element. Tiles are seldom turned or
/// scaled much, so such runs are long, and the compiler vectorises them.
#[inline(always)]
fn mix_run<T: Sample>(rows: [&[u8]; 2], mut parts: [u32; 2], drift: [u32; 2], into: &mut [u8]) {
    let Some(round) = T::THROUGH_F32 else { return };
    let (item, length) = (size_of::<T>(), into.len());
    let pixels = |row: usize, skip: usize| {
        rows[row][skip * item..][..length]
            .chunks_exact(item)
            .map(|own| pod_read_unaligned::<T>(own).to_f32())
    };
    let corners = pixels(0, 0).zip(pixels(0, 1)).zip(pixels(1, 0).zip(pixels(1, 1)));
    for (into, ((a, b), (c, d))) in into.chunks_exact_mut(item).zip(corners) {
        let [down, across] = parts.map(|part| (part >> 8) as i32 as f32 / 16_777_216.0);
        let (upper, lower) = (a + (b - a) * across, c + (d - c) * across);
        into.copy_from_slice(bytes_of(&round(upper + (lower - upper) * down)));
        parts = [parts[0].wrapping_add(drift[0]), parts[1].wrapping_add(drift[1])];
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

/// Some elements of any real type.
pub(crate) fn to_floats(data_type: &DataType, bytes: &[u8]) -> Result<Vec<f64>> {
    (data_type.to_f64(bytes))
        .ok_or_else(|| error!(InvalidInput, "holds {data_type}, and must hold real numbers"))
}
