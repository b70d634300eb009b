//! Computing a level's elements from their children.

mod rows;
mod sample;

use std::fmt;
use std::str::FromStr;

use ambizarr::internal::Kernel;
use ambizarr::{DataType, Error, Result, error};
use bytemuck::pod_read_unaligned;
use serde::{Deserialize, Serialize};

use rows::{LANES, Sums, mean_of_pairs, mode};
use sample::Sample;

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
            let mut sums = Sums::default();
            let counts_fill = self == Self::Mean;
            for_each_row(children, shape, &factors, into, |rows, into| {
                let is_usual = across == 2 && into.len().is_multiple_of(LANES * size_of::<T>());
                match (self, is_usual, rows) {
                    (Self::Mode, ..) => mode(rows, across, fill, into),
                    (_, true, &[a, b]) => mean_of_pairs([a, b], fill, counts_fill, into),
                    (_, true, &[a, b, c, d]) => {
                        mean_of_pairs([a, b, c, d], fill, counts_fill, into)
                    }
                    _ => sums.mean(rows, across, fill, counts_fill, into),
                }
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
