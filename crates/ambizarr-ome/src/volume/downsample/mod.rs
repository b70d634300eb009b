//! Computing a level's elements from their children.

mod kernel;
mod rows;
mod sample;
mod weights;

use std::fmt;
use std::str::FromStr;

use ambizarr::internal::Kernel;
use ambizarr::{DataType, Error, Result, error};
use serde::{Deserialize, Serialize};

use kernel::kernel;
pub(super) use weights::Weights;

/// The most children of one element. Up to here an `f32` divides sums of 16-bit samples exactly
/// enough to round them right.
pub(super) const MAX_CHILDREN: u64 = 64;

/// How a coarse element follows from its children. For integers, means round halves to even.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Downsample {
    /// The mean of those that are not fill. It makes an image with true zeros too bright.
    MeanNonfill,
    /// The mean of all, where what was never written counts as fill.
    Mean,
    /// The commonest, for labels. A tie goes to the smallest that is not fill.
    Mode,
    /// The mean of what is stored beneath it, zeros included. A missing section does not dim its
    /// neighbour.
    #[default]
    MeanStored,
    /// The greatest of those that are stored, for sparse spots.
    Max,
}

const NAMES: [(Downsample, &str); 5] = [
    (Downsample::MeanNonfill, "mean-nonfill"),
    (Downsample::Mean, "mean"),
    (Downsample::Mode, "mode"),
    (Downsample::MeanStored, "mean-stored"),
    (Downsample::Max, "max"),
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
            error!(
                InvalidInput,
                "`{text}` is not a method; use mean-stored, max, mode, mean or mean-nonfill"
            )
        })
    }
}

impl Downsample {
    /// Whether it needs to know which sections are stored.
    pub(super) fn is_weighted(self) -> bool {
        matches!(self, Self::MeanStored | Self::Max)
    }

    /// The kernel in which all children count alike.
    pub(super) fn kernel(
        self,
        data_type: &DataType,
        fill: &[u8],
        factors: &[u64],
    ) -> Result<Kernel> {
        self.weighted_kernel(data_type, fill, factors, None)
    }

    pub(super) fn weighted_kernel(
        self,
        data_type: &DataType,
        fill: &[u8],
        factors: &[u64],
        weights: Option<Weights>,
    ) -> Result<Kernel> {
        let make = match data_type {
            DataType::UInt8 => kernel::<u8>,
            DataType::UInt16 => kernel::<u16>,
            DataType::UInt32 => kernel::<u32>,
            DataType::UInt64 => kernel::<u64>,
            DataType::Int8 => kernel::<i8>,
            DataType::Int16 => kernel::<i16>,
            DataType::Int32 => kernel::<i32>,
            DataType::Int64 => kernel::<i64>,
            DataType::Float32 => kernel::<f32>,
            DataType::Float64 => kernel::<f64>,
            _ => {
                return Err(error!(
                    InvalidInput,
                    "a volume holds integers, float32 or float64, not {data_type}"
                ));
            }
        };
        Ok(make(self, fill, factors, weights))
    }
}
