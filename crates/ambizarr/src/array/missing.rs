//! The element that xarray and other readers of the CF conventions take for missing.

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};

use super::Array;
use crate::bounds::Outcome;
use crate::dtype::{DataType, parse_fill};
use crate::support::member::Member;

const MASKS: [&str; 2] = ["_FillValue", "missing_value"];
/// In the others, xarray has no way to say "not a time".
const CALENDARS: [&str; 3] = ["standard", "gregorian", "proleptic_gregorian"];

impl Array {
    /// An element that reads as missing, if there is one. It is the fill value where that will do.
    #[doc(hidden)]
    pub fn missing(&self) -> Option<Vec<u8>> {
        use DataType::*;
        let (attributes, fill) = (Value::Object(self.attributes()), self.fill_value());
        let element = |value: &Value| parse_fill(self.dtype(), &Member::new("", value)).ok();
        let masks = self.masks();
        let is_nan = self.dtype().to_f64(fill).is_some_and(|own| own[0].is_nan());
        if is_nan || masks.iter().any(|mask| mask == fill) || self.dtype().is_variable() {
            return Some(fill.to_vec());
        }
        let is_a_time = attributes["units"].as_str().is_some_and(|units| units.contains(" since "))
            && attributes["calendar"].as_str().is_none_or(|own| CALENDARS.contains(&own))
            || attributes["dtype"].as_str().is_some_and(|own| own.starts_with("timedelta64"));
        masks.into_iter().next().or_else(|| match self.dtype() {
            Float16 | Float32 | Float64 => element(&json!("NaN")),
            Complex64 | Complex128 => element(&json!(["NaN", "NaN"])),
            DateTime { .. } | TimeDelta { .. } => element(&json!(i64::MIN)),
            Int64 if is_a_time => element(&json!(i64::MIN)),
            FixedText(_) | FixedBytes(_) => element(&json!("")),
            _ => None,
        })
    }

    /// The elements that its attributes name as missing.
    #[doc(hidden)]
    pub fn masks(&self) -> Vec<Vec<u8>> {
        let attributes = Value::Object(self.attributes());
        let listed = MASKS.iter().flat_map(|name| match &attributes[name] {
            Value::Array(several) => several.clone(),
            one => vec![one.clone()],
        });
        let element = |value| parse_fill(self.dtype(), &Member::new("", &unpacked(value))).ok();
        listed.filter_map(element).collect()
    }

    /// Says that the elements which a change has added will not read as missing, if they should.
    #[doc(hidden)]
    pub fn growth_notice(&self, outcome: &Outcome) -> Option<String> {
        (outcome.after.size() > outcome.before.size() && self.has_a_misleading_fill()).then(|| format!("the new elements of {} hold a fill value that reads as data, not as missing; write them", self.store))
    }

    /// Whether it names a missing value or is packed, and yet its fill value reads as data.
    pub(crate) fn has_a_misleading_fill(&self) -> bool {
        let attributes = self.attributes();
        let is_encoded = MASKS
            .iter()
            .chain(&["scale_factor", "add_offset"])
            .any(|name| attributes.contains_key(*name));
        is_encoded && !self.fill_is_missing()
    }

    pub(crate) fn fill_is_missing(&self) -> bool {
        self.missing().is_some_and(|own| own == self.fill_value())
    }
}

/// xarray stores a float as the base64 of a float64.
fn unpacked(value: Value) -> Value {
    let bytes = value.as_str().and_then(|text| BASE64_STANDARD.decode(text).ok()?.try_into().ok());
    match bytes.map(f64::from_le_bytes) {
        Some(number) if number.is_nan() => json!("NaN"),
        Some(number) => json!(number),
        None => value,
    }
}
