//! Data types as NumPy spells them, in `.npy` files and Zarr v2 too.

use serde_json::{Value, json};

use super::DataType::{self, *};
use super::names::SIMPLE;
use crate::support::{json, limits};
use crate::{Result, ensure, error};

impl DataType {
    /// Parses a NumPy `descr`: a type string such as `"<u2"`, or a list of `[name, descr]`
    /// fields. Also says whether the data is big-endian.
    #[doc(hidden)]
    pub fn from_numpy(descr: &Value) -> Result<(Self, bool)> {
        let mut orders = Vec::new();
        let sized = |parsed: &Self| parsed.size().is_none_or(|size| size <= limits::ELEMENT_BYTES);
        let parsed = parse(descr, &mut orders).filter(sized).ok_or_else(|| {
            error!(Unsupported, "the NumPy type {} has no Zarr counterpart", json::brief(descr))
        })?;
        ensure!(
            orders.iter().all(|big| *big == orders[0]),
            Unsupported,
            "the NumPy type {} mixes byte orders",
            json::brief(descr)
        );
        Ok((parsed, orders.contains(&true)))
    }

    /// The NumPy `descr` of elements in memory, or `None` for an unknown type.
    #[doc(hidden)]
    pub fn to_numpy(&self) -> Option<Value> {
        let code = match self {
            Struct(fields) => {
                let field = |(name, field): &(_, Self)| Some(json!([name, field.to_numpy()?]));
                return fields.iter().map(field).collect();
            }
            Raw(bytes) => format!("V{bytes}"),
            FixedText(_) | FixedBytes(_) => self.to_string(),
            DateTime { .. } => self.to_string().replace("datetime64", "M8"),
            TimeDelta { .. } => self.to_string().replace("timedelta64", "m8"),
            _ => SIMPLE.iter().find(|entry| entry.0 == *self)?.2.to_owned(),
        };
        let order = if self.word() > 1 { '<' } else { '|' };
        Some(format!("{order}{}", code.replace("[generic]", "")).into())
    }
}

/// Notes in `orders` whether each type that has a byte order is big-endian.
fn parse(descr: &Value, orders: &mut Vec<bool>) -> Option<DataType> {
    if let Some(fields) = descr.as_array() {
        let field = |field: &Value| match field.as_array()?.as_slice() {
            [Value::String(name), descr] if !name.is_empty() => {
                Some((name.clone(), parse(descr, orders)?))
            }
            _ => None,
        };
        let record = Struct(fields.iter().map(field).collect::<Option<_>>()?);
        return (record.size()? > 0).then_some(record);
    }
    let text = descr.as_str()?;
    let code = text.strip_prefix(['<', '>', '|', '=']).unwrap_or(text);
    let length = || code[1..].parse().ok().filter(|length| (1..1 << 28).contains(length));
    let parsed = match code.as_bytes().first()? {
        b'V' => Raw(length()?),
        b'S' => FixedBytes(length()?),
        b'U' => FixedText(length()?),
        b'M' => time_unit(code).map(|(unit, scale)| DateTime { unit, scale })?,
        b'm' => time_unit(code).map(|(unit, scale)| TimeDelta { unit, scale })?,
        _ => SIMPLE.iter().find(|entry| entry.2 == code)?.0.clone(),
    };
    if parsed.word() > 1 {
        orders.push(text.starts_with('>'));
    }
    Some(parsed)
}

fn time_unit(code: &str) -> Option<(String, u32)> {
    const UNITS: [&str; 14] =
        ["Y", "M", "W", "D", "h", "m", "s", "ms", "us", "μs", "ns", "ps", "fs", "as"];
    let bracketed = code[1..].strip_prefix('8')?;
    if bracketed.is_empty() {
        return Some(("generic".to_owned(), 1));
    }
    let inner = bracketed.strip_prefix('[')?.strip_suffix(']')?;
    let (scale, unit) = inner.split_at(inner.find(|c: char| !c.is_ascii_digit())?);
    let scale = if scale.is_empty() { 1 } else { scale.parse().ok()? };
    UNITS.contains(&unit).then(|| (unit.to_owned(), scale))
}
