//! The values of a coordinate array, as whole numbers that compare exactly.

use std::ops::Range;

use crate::array::Array;
use crate::dtype::DataType;
use crate::geometry::Region;
use crate::{Result, ensure, error};

/// An integer is itself, and a float is itself times [`UNIT`].
pub(super) type Label = i128;
const UNIT: f64 = (1u64 << 60) as f64;

pub(super) struct Labels<'a> {
    pub array: &'a Array,
    /// -1 if the stored values decrease. Labels are multiplied by it, and so always increase.
    pub sign: i128,
}

impl Labels<'_> {
    fn is_float(&self) -> bool {
        matches!(self.array.dtype(), DataType::Float32 | DataType::Float64)
    }

    pub fn parse(&self, bytes: &[u8]) -> Result<Vec<Label>> {
        use DataType::*;
        let (data_type, place) = (self.array.dtype(), self.array.store());
        let is_signed =
            matches!(data_type, Int8 | Int16 | Int32 | Int64 | DateTime { .. } | TimeDelta { .. });
        let is_number =
            is_signed || self.is_float() || matches!(data_type, UInt8 | UInt16 | UInt32 | UInt64);
        ensure!(
            is_number,
            InvalidInput,
            "{place}: holds {data_type}, which has no order to place data by"
        );
        let label = |element: &[u8]| {
            if self.is_float() {
                return Some(data_type.to_f64(element)?[0])
                    .filter(|own| own.abs() < 4e19)
                    .map(|own| (own * UNIT) as i128);
            }
            let is_negative = is_signed && element[element.len() - 1] >= 0x80;
            let mut wide = [if is_negative { 0xff } else { 0 }; 16];
            wide[..element.len()].copy_from_slice(element);
            Some(i128::from_le_bytes(wide)).filter(|own| *own != i64::MIN.into())
        };
        let labels =
            bytes.chunks(self.array.fill_value().len()).map(|own| Some(label(own)? * self.sign));
        labels.collect::<Option<_>>().ok_or_else(|| {
            error!(InvalidInput, "{place}: a value is missing, or too large to place data by")
                .advise("if it was grown without its values, write them or trim it")
        })
    }

    pub fn read(&self, range: Range<i64>) -> Result<Vec<Label>> {
        self.parse(&self.array.read_bytes(Region::of([range]))?)
    }

    pub fn print(&self, label: Label) -> Vec<u8> {
        let value = label * self.sign;
        match self.array.dtype() {
            DataType::Float32 => ((value as f64 / UNIT) as f32).to_le_bytes().into(),
            DataType::Float64 => (value as f64 / UNIT).to_le_bytes().into(),
            _ => value.to_le_bytes()[..self.array.fill_value().len()].into(),
        }
    }

    /// A step of this size, unless the array's values cannot differ by it.
    pub fn distance(&self, step: f64) -> Option<i128> {
        let distance = step.abs() * if self.is_float() { UNIT } else { 1.0 };
        let is_possible = step.abs() < 4e19 && (self.is_float() || step.fract() == 0.0);
        (is_possible && distance >= 1.0).then_some(distance as i128)
    }

    /// The label with the fewest decimals within `slack`, as 58.7 for 58.699999999999996.
    pub fn rounded(&self, label: Label, slack: i128) -> Label {
        let scales = (0..10).filter(|_| self.is_float()).map(|decimals| 10f64.powi(decimals));
        let near = |scale: f64| ((label as f64 / UNIT * scale).round() / scale * UNIT) as i128;
        scales.map(near).find(|own| (own - label).abs() <= slack).unwrap_or(label)
    }

    /// How far rounding may have moved a value of this size.
    pub fn rounding(&self, label: Label) -> i128 {
        match self.array.dtype() {
            DataType::Float32 => (label.abs() >> 23) + 1,
            DataType::Float64 => (label.abs() >> 52) + 1,
            _ => 0,
        }
    }
}
