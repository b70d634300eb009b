//! Fill values, in every spelling.

use base64::prelude::{BASE64_STANDARD, Engine};
use half::f16;
use serde_json::{Value, json};

use super::DataType::{self, *};
use crate::Result;
use crate::support::json;
use crate::support::member::Member;

/// The bytes of the element that `member` spells.
pub(crate) fn parse_fill(data_type: &DataType, member: &Member) -> Result<Vec<u8>> {
    element(data_type, member.value)
        .ok_or_else(|| member.expected(format_args!("a value of type {data_type}")))
}

/// Zero or empty, as Zarr spells it. Times are "not a time".
pub(crate) fn default_fill(data_type: &DataType) -> Value {
    match data_type {
        Bool => json!(false),
        Float16 | Float32 | Float64 => json!(0.0),
        Complex64 | Complex128 => json!([0.0, 0.0]),
        Raw(bytes) => vec![0; *bytes].into(),
        Struct(fields) => fields.iter().map(|(name, field)| (name, default_fill(field))).collect(),
        DateTime { .. } | TimeDelta { .. } => json!(i64::MIN),
        FixedText(_) | FixedBytes(_) | Text | Bytes => json!(""),
        _ => json!(0),
    }
}

fn element(data_type: &DataType, value: &Value) -> Option<Vec<u8>> {
    let size = data_type.size().unwrap_or(0);
    let padded = |mut bytes: Vec<u8>| {
        (bytes.len() <= size).then(|| {
            bytes.resize(size, 0);
            bytes
        })
    };
    match data_type {
        Bool => {
            let number = || integer(value).filter(|n| matches!(n, 0 | 1)).map(|n| n == 1);
            Some(vec![value.as_bool().or_else(number)?.into()])
        }
        Int8 | Int16 | Int32 | Int64 => sized_integer(value, size, true),
        UInt8 | UInt16 | UInt32 | UInt64 => sized_integer(value, size, false),
        DateTime { .. } | TimeDelta { .. } if value == "NaT" => Some(i64::MIN.to_le_bytes().into()),
        DateTime { .. } | TimeDelta { .. } => sized_integer(value, size, true),
        Float16 | Float32 | Float64 => float(value, size),
        Complex64 | Complex128 => match value.as_array()?.as_slice() {
            [real, imaginary] => {
                Some([float(real, size / 2)?, float(imaginary, size / 2)?].concat())
            }
            _ => None,
        },
        Struct(fields) if value.is_object() => {
            let parts = fields.iter().map(|(name, field)| element(field, &value[name]));
            Some(parts.collect::<Option<Vec<_>>>()?.concat())
        }
        Struct(_) | Raw(_) => binary(value).filter(|bytes| bytes.len() == size),
        FixedBytes(_) => padded(binary(value)?),
        FixedText(_) => {
            padded(value.as_str()?.chars().flat_map(|c| u32::from(c).to_le_bytes()).collect())
        }
        Text => Some(value.as_str()?.into()),
        Bytes => binary(value),
        Unknown(_) => None,
    }
}

/// Some writers spell an integer as `0.0`.
fn integer(value: &Value) -> Option<i128> {
    let whole = || value.as_f64().filter(|n| n.fract() == 0.0).map(|n| n as i128);
    value.as_number()?.as_i128().or_else(whole)
}

fn sized_integer(value: &Value, size: usize, signed: bool) -> Option<Vec<u8>> {
    let count = 1i128 << (8 * size);
    let range = if signed { -count / 2..count / 2 } else { 0..count };
    integer(value).filter(|n| range.contains(n)).map(|n| n.to_le_bytes()[..size].to_vec())
}

fn float(value: &Value, size: usize) -> Option<Vec<u8>> {
    let number = match json::text(value) {
        Some("NaN") => f64::NAN,
        Some("Infinity" | "+Infinity") => f64::INFINITY,
        Some("-Infinity") => f64::NEG_INFINITY,
        Some(text) if text.starts_with("0x") && text.len() == 2 + 2 * size => {
            return Some(u64::from_str_radix(&text[2..], 16).ok()?.to_le_bytes()[..size].to_vec());
        }
        Some(text) => text.parse().ok().filter(|number: &f64| number.is_finite())?,
        None => value.as_f64()?,
    };
    let overflows = match size {
        2 => f16::from_f64(number).is_infinite(),
        4 => (number as f32).is_infinite(),
        _ => false,
    };
    if overflows && number.is_finite() {
        return None;
    }
    // Zarr's "NaN" is one exact pattern, which a cast does not promise.
    let bits = match (size, number.is_nan()) {
        (2, true) => 0x7e00,
        (4, true) => 0x7fc0_0000,
        (_, true) => 0x7ff8 << 48,
        (2, _) => f16::from_f64(number).to_bits().into(),
        (4, _) => (number as f32).to_bits().into(),
        _ => number.to_bits(),
    };
    Some(bits.to_le_bytes()[..size].to_vec())
}

/// Base64, or a list of byte values.
fn binary(value: &Value) -> Option<Vec<u8>> {
    match value {
        Value::String(text) => BASE64_STANDARD.decode(text).ok(),
        _ => value.as_array()?.iter().map(|byte| byte.as_u64()?.try_into().ok()).collect(),
    }
}
