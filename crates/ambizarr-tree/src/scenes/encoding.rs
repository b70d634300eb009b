//! What the CF conventions make of an array's stored elements.

use ambizarr::{Array, DataType};
use serde_json::Value;

#[derive(Debug)]
pub(super) struct Encoding {
    /// The type that the elements are counted in.
    pub number_type: DataType,
    /// The scale and the offset.
    pub packing: [f64; 2],
    /// The elements that stand for no value.
    masks: Vec<Vec<u8>>,
    /// Those that are named with the sign that `_Unsigned` gives them.
    masked_numbers: Vec<f64>,
    /// The least and the greatest valid number, before it is unpacked.
    limits: [f64; 2],
}

impl Encoding {
    pub fn of(array: &Array) -> Self {
        let attributes = Value::Object(array.attributes());
        let number_type = number_type(array.dtype(), &attributes["_Unsigned"]);
        let packing = [("scale_factor", 1.0), ("add_offset", 0.0)]
            .map(|(name, usual)| numbers(&attributes[name]).next().unwrap_or(usual));
        let is_recast = number_type != *array.dtype() && array.dtype().to_f64(&[]).is_some();
        let named = ["_FillValue", "missing_value"].into_iter().filter(|_| is_recast);
        Self {
            masks: array.masks().into_iter().chain(array.missing()).collect(),
            masked_numbers: named.flat_map(|name| numbers(&attributes[name])).collect(),
            limits: limits(array, &number_type, &attributes),
            number_type,
            packing,
        }
    }

    pub fn is_packed(&self) -> bool {
        self.packing != [1.0, 0.0]
    }

    /// Whether an element, which counts as this `number`, stands for no value.
    pub fn is_missing(&self, element: &[u8], number: f64) -> bool {
        !(self.limits[0]..=self.limits[1]).contains(&number)
            || self.masked_numbers.contains(&number)
            || self.masks.iter().any(|mask| mask == element)
    }
}

/// Those of an attribute. Converters leave a number bare, in a list or as text.
fn numbers(attribute: &Value) -> impl Iterator<Item = f64> {
    let items = attribute.as_array().map_or(std::slice::from_ref(attribute), Vec::as_slice);
    items.iter().filter_map(|own| own.as_f64().or_else(|| own.as_str()?.trim().parse().ok()))
}

fn number_type(stored: &DataType, unsigned: &Value) -> DataType {
    use DataType::*;
    let stated = unsigned.as_bool().or_else(|| unsigned.as_str()?.to_lowercase().parse().ok());
    match (stored, stated) {
        (DateTime { .. } | TimeDelta { .. }, _) => Int64,
        (Int8, Some(true)) => UInt8,
        (Int16, Some(true)) => UInt16,
        (Int32, Some(true)) => UInt32,
        (Int64, Some(true)) => UInt64,
        (UInt8, Some(false)) => Int8,
        (UInt16, Some(false)) => Int16,
        (UInt32, Some(false)) => Int32,
        (UInt64, Some(false)) => Int64,
        (other, _) => other.clone(),
    }
}

/// A limit must be of the array's own kind of number. One of the other kind was left behind when the
/// array was packed or unpacked, and would hide real values. A coordinate has no missing values.
fn limits(array: &Array, number_type: &DataType, attributes: &Value) -> [f64; 2] {
    use DataType::*;
    let is_float = matches!(number_type, Float16 | Float32 | Float64);
    let is_made_unsigned =
        number_type != array.dtype() && matches!(number_type, UInt8 | UInt16 | UInt32 | UInt64);
    let limit = |side: usize, name: &str| {
        let stated = attributes["valid_range"].get(side).unwrap_or(&attributes[name]);
        let stated = stated.get(0).unwrap_or(stated);
        let number = stated.as_f64().filter(|_| stated.is_f64() == is_float)?;
        Some(match number_type {
            Float32 => f64::from(number as f32),
            _ if is_made_unsigned && number < 0.0 => {
                number + 256f64.powi(array.fill_value().len() as i32)
            }
            _ => number,
        })
    };
    let least = limit(0, "valid_min").unwrap_or(f64::NEG_INFINITY);
    let greatest = limit(1, "valid_max").unwrap_or(f64::INFINITY);
    if least <= greatest && array.bounds().rank() > 1 {
        [least, greatest]
    } else {
        [f64::NEG_INFINITY, f64::INFINITY]
    }
}
