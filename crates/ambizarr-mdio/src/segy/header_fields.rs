//! Where the user says that fields lie in the trace header.

use std::collections::BTreeMap;
use std::fmt;
use std::str::FromStr;

use ambizarr::{DataType, Error, Remedy, Result, ensure, error};

use super::field::{Field, TRACE_HEADER_BYTES, TYPES, default_field, trace_fields};

/// Where fields lie in the trace header, as in `inline=9,cable=137:int16,cdp_x=181:ibm32`.
///
/// A field may have any name. Bytes count from 1, and go on from 241 in revision 2's further
/// headers. The types are `int8` to `int64`, `uint8` to `uint64`, `ibm32`, `float32` and `float64`.
/// Without one, a field is as wide as the standard's at that byte, or else an `int32`.
/// `cdp=order` numbers the traces as they come.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct HeaderFields(pub(super) BTreeMap<String, Field>);

impl HeaderFields {
    /// These, and in place of any of the same name, the `later` ones.
    pub(super) fn with(&self, later: &Self) -> Self {
        Self(self.0.clone().into_iter().chain(later.0.clone()).collect())
    }

    /// Whether release 0.1.0 would understand them.
    pub(super) fn are_basic(&self) -> bool {
        self.0.iter().all(|(name, field)| {
            default_field(name).is_some()
                && *field == Field::new(field.byte, field.width)
                && [2, 4].contains(&field.width)
                && field.byte <= TRACE_HEADER_BYTES
        })
    }
    pub(super) fn field(&self, name: &str) -> Result<Field> {
        let field = self.0.get(name).copied().or_else(|| default_field(name));
        field.ok_or_else(|| {
            error!(InvalidInput, "`{name}` has no standard place")
                .suggest("give {}", [Remedy::value("header", format_args!("{name}=BYTE"))])
        })
    }

    /// A record of all 240 bytes, in order: the standard's fields, except where ours lie.
    pub(super) fn record(&self) -> DataType {
        let mut fields: Vec<_> = self
            .0
            .iter()
            .filter(|(_, field)| **field != Field::ORDER)
            .map(|(name, field)| (name.clone(), *field))
            .collect();
        let is_free = |fields: &[(String, Field)], field: Field| {
            field.bytes().end <= TRACE_HEADER_BYTES
                && fields.iter().all(|other| !other.1.overlaps(field))
        };
        for (name, field) in std::mem::take(&mut fields)
            .into_iter()
            .chain(trace_fields().map(|(name, field)| (name.to_owned(), field)))
        {
            if is_free(&fields, field) {
                let is_taken = fields.iter().any(|other| other.0 == name);
                fields.push((
                    if is_taken { format!("unassigned_{}", field.byte) } else { name },
                    field,
                ));
            }
        }
        for byte in 1..=TRACE_HEADER_BYTES {
            if let Some(field) = [2, 1]
                .map(|width| Field::new(byte, width))
                .into_iter()
                .find(|field| is_free(&fields, *field))
            {
                fields.push((format!("unassigned_{byte}"), field));
            }
        }
        fields.sort_by_key(|(_, field)| field.byte);
        DataType::Struct(
            fields.into_iter().map(|(name, field)| (name, field.data_type())).collect(),
        )
    }
}

impl FromStr for HeaderFields {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let mut fields = BTreeMap::new();
        for item in text.split(',').filter(|item| !item.trim().is_empty()) {
            let (name, field) = parse_one(item)?;
            let earlier = fields.insert(name.clone(), field);
            ensure!(
                earlier.is_none_or(|own| own == field),
                InvalidInput,
                "`{name}` is given two places"
            );
        }
        Ok(Self(fields))
    }
}

fn parse_one(item: &str) -> Result<(String, Field)> {
    let wrong = || error!(InvalidInput, "`{item}` is not NAME=BYTE, NAME=BYTE:TYPE or NAME=order");
    let lowercase = item.to_lowercase();
    let (name, place) = lowercase.split_once('=').ok_or_else(wrong)?;
    let (name, place) = (name.trim().to_owned(), place.trim());
    let is_a_name = !name.is_empty() && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
    ensure!(is_a_name, InvalidInput, "`{name}` cannot name a field; use letters, digits and `_`");
    if place == "order" {
        return Ok((name, Field::ORDER));
    }
    let (byte, kind) = place.split_once(':').unwrap_or((place, ""));
    let byte: usize = byte.trim().parse().map_err(|_| wrong())?;
    let field = match (kind.trim(), TYPES.iter().find(|own| own.0 == kind.trim())) {
        ("", _) => trace_fields()
            .map(|own| own.1)
            .find(|own| own.byte == byte)
            .unwrap_or(Field::new(byte, 4)),
        (_, Some(&(_, coding, width))) => Field { byte, width, coding },
        (kind, None) => {
            return Err(error!(
                InvalidInput,
                "`{kind}` is no type of a header field; use one of {}",
                TYPES.map(|own| own.0).join(", ")
            ));
        }
    };
    ensure!(
        (1..1 << 16).contains(&byte)
            && (byte - 1) % TRACE_HEADER_BYTES + field.width <= TRACE_HEADER_BYTES,
        InvalidInput,
        "`{item}` does not lie within bytes 1 to 240, nor within a further header"
    );
    Ok((name, field))
}

impl fmt::Display for HeaderFields {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(
            &self
                .0
                .iter()
                .map(|(name, field)| format!("{name}={field}"))
                .collect::<Vec<_>>()
                .join(","),
        )
    }
}

#[test]
fn a_record_always_holds_all_240_bytes() {
    for text in [
        "",
        "inline=9,crossline=21",
        "inline=11,crossline=13:int16,cdp=order,cdp_x=236",
        "inline=9,cdp=9",
        "a=7:uint8,cdp_x=181:float64,b=233:ibm32,c=401:float64",
    ] {
        assert_eq!(
            text.parse::<HeaderFields>().unwrap().record().size(),
            Some(TRACE_HEADER_BYTES),
            "{text}"
        );
    }
    assert_eq!(
        ["inline", "delay_recording_time", "times_scalar"]
            .map(|name| default_field(name).unwrap().byte),
        [189, 109, 215]
    );
}
