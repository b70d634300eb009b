//! The values that a selection asks for.

use ambizarr::{Array, DataType};

/// Which values of a dimension's variable to select.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum Selector {
    /// Every element equal to one of these. Each must occur.
    Values(Vec<f64>),
    /// Every element from the first value to the second, both included, whichever way the variable
    /// runs. Neither need occur.
    Between(Option<f64>, Option<f64>),
}

/// A number as `array` would hold it, so that `0.1` finds a float32 `0.1`.
pub(crate) fn as_stored(value: f64, array: &Array) -> f64 {
    if *array.dtype() == DataType::Float32 { (value as f32).into() } else { value }
}

impl Selector {
    pub(crate) fn takes(&self, value: f64, array: &Array) -> bool {
        match self {
            Self::Values(wanted) => wanted.iter().any(|&own| as_stored(own, array) == value),
            Self::Between(first, last) => {
                first.is_none_or(|first| value >= as_stored(first, array))
                    && last.is_none_or(|last| value <= as_stored(last, array))
            }
        }
    }
}
