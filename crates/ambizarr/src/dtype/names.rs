//! Data types as Zarr v3 spells them.

use std::str::FromStr;

use serde_json::{Value, json};

use super::DataType::{self, *};
use crate::support::limits;
use crate::support::member::Member;
use crate::{Error, Result, error};

/// The types that take no configuration: their names in Zarr, and their NumPy codes.
pub(super) static SIMPLE: [(DataType, &str, &str); 16] = [
    (Bool, "bool", "b1"),
    (Int8, "int8", "i1"),
    (Int16, "int16", "i2"),
    (Int32, "int32", "i4"),
    (Int64, "int64", "i8"),
    (UInt8, "uint8", "u1"),
    (UInt16, "uint16", "u2"),
    (UInt32, "uint32", "u4"),
    (UInt64, "uint64", "u8"),
    (Float16, "float16", "f2"),
    (Float32, "float32", "f4"),
    (Float64, "float64", "f8"),
    (Complex64, "complex64", "c8"),
    (Complex128, "complex128", "c16"),
    (Text, "string", "T"),
    (Bytes, "variable_length_bytes", "O"),
];

impl DataType {
    pub(super) fn simple_name(&self) -> Option<&'static str> {
        SIMPLE.iter().find(|entry| entry.0 == *self).map(|entry| entry.1)
    }

    /// Parses the `data_type` member. A name that we lack gives [`Unknown`].
    pub(crate) fn parse(member: &Member) -> Result<Self> {
        let (name, configuration) = member.extension()?;
        let length = || {
            let bytes = configuration.get("length_bytes").integer(1, limits::ELEMENT_BYTES as i64);
            bytes.map(|bytes| bytes as usize)
        };
        let unit = || configuration.get("unit").text().map(str::to_owned);
        let scale = || configuration.get("scale_factor").integer(1, i32::MAX.into());
        let parsed = match name {
            "struct" | "structured" => parse_fields(&configuration.get("fields"))?,
            "numpy.datetime64" => DateTime { unit: unit()?, scale: scale()? as u32 },
            "numpy.timedelta64" => TimeDelta { unit: unit()?, scale: scale()? as u32 },
            "fixed_length_utf32" if length()? % 4 == 0 => FixedText(length()? / 4),
            "fixed_length_utf32" => return Err(configuration.malformed("is no whole characters")),
            "null_terminated_bytes" => FixedBytes(length()?),
            "raw_bytes" => Raw(length()?),
            "bytes" => Bytes,
            _ => named(name).unwrap_or_else(|| Unknown(name.to_owned())),
        };
        match parsed.size() {
            Some(size) if !(1..=limits::ELEMENT_BYTES).contains(&size) => {
                Err(member
                    .malformed(format_args!("takes {size} bytes; the limit is 1 B to 16 MiB")))
            }
            _ => Ok(parsed),
        }
    }

    pub(crate) fn to_json(&self) -> Value {
        let with =
            |name: &str, configuration| json!({"name": name, "configuration": configuration});
        match self {
            Struct(fields) => {
                let field =
                    |(name, field): &(_, Self)| json!({"name": name, "data_type": field.to_json()});
                with("struct", json!({"fields": fields.iter().map(field).collect::<Value>()}))
            }
            DateTime { unit, scale } => {
                with("numpy.datetime64", json!({"unit": unit, "scale_factor": scale}))
            }
            TimeDelta { unit, scale } => {
                with("numpy.timedelta64", json!({"unit": unit, "scale_factor": scale}))
            }
            FixedText(length) => {
                with("fixed_length_utf32", json!({"length_bytes": length.saturating_mul(4)}))
            }
            FixedBytes(length) => with("null_terminated_bytes", json!({"length_bytes": length})),
            _ => self.to_string().into(),
        }
    }
}

fn named(name: &str) -> Option<DataType> {
    let raw = || {
        let bits: usize = name.strip_prefix('r')?.parse().ok()?;
        bits.is_multiple_of(8).then_some(Raw(bits / 8))
    };
    SIMPLE.iter().find(|entry| entry.1 == name).map(|entry| entry.0.clone()).or_else(raw)
}

/// `struct` lists objects, and the older `structured` lists pairs.
fn parse_fields(member: &Member) -> Result<DataType> {
    let mut fields = Vec::new();
    let mut names = std::collections::HashSet::new();
    for field in member.items()? {
        let [name, data_type] = match field.items().map(<[_; 2]>::try_from) {
            Ok(Ok(pair)) => pair,
            _ => [field.get("name"), field.get("data_type")],
        };
        if !names.insert(name.text()?) {
            return Err(name.malformed("repeats the name of another field"));
        }
        fields.push((name.text()?.to_owned(), DataType::parse(&data_type)?));
    }
    let record = Struct(fields);
    Ok(if record.size().is_some() { record } else { Unknown("struct".to_owned()) })
}

/// Takes a Zarr name such as `uint16`, or a NumPy one such as `u2`, `U8` or `datetime64[s]`.
impl FromStr for DataType {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self> {
        let code = name.replace("datetime64", "M8").replace("timedelta64", "m8");
        let numpy = || Self::from_numpy(&code.as_str().into()).ok().map(|parsed| parsed.0);
        named(&name.to_lowercase()).or_else(numpy).ok_or_else(|| {
            let names: Vec<_> = SIMPLE[..15].iter().map(|entry| entry.1).collect();
            error!(InvalidInput, "`{name}` is not a data type; use one of {}", names.join(", "))
        })
    }
}
