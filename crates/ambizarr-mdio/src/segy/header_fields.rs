//! Where the user says that fields lie in the trace header.

use std::collections::BTreeMap;
use std::fmt;
use std::str::FromStr;

use ambizarr::{DataType, Error, Remedy, Result, ensure, error};

use super::field::{Field, TRACE_HEADER_BYTES, default_field, trace_fields};

/// Where fields lie in the trace header, as in `inline=9,crossline=21,cable=137:int16`.
///
/// Bytes count from 1. A field is as wide as the standard's at that byte, or else an `int32`.
/// `cdp=order` numbers the traces as they come.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct HeaderFields(pub(super) BTreeMap<String, Field>);

impl HeaderFields {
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
                && fields.iter().all(|(_, other)| {
                    other.bytes().end < field.byte || field.bytes().end < other.byte
                })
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
        let data_type = |width| match width {
            1 => DataType::Int8,
            2 => DataType::Int16,
            _ => DataType::Int32,
        };
        DataType::Struct(
            fields.into_iter().map(|(name, field)| (name, data_type(field.width))).collect(),
        )
    }
}

impl FromStr for HeaderFields {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let parse = |item: &str| {
            let wrong = || {
                error!(
                    InvalidInput,
                    "`{item}` is not NAME=BYTE, NAME=BYTE:int16, NAME=BYTE:int32 or NAME=order"
                )
            };
            let lowercase = item.to_lowercase();
            let (name, place) = lowercase
                .split_once('=')
                .map(|(name, place)| (name.trim().to_owned(), place.trim()))
                .ok_or_else(wrong)?;
            ensure!(
                default_field(&name).is_some(),
                InvalidInput,
                "`{name}` is no header field; use inline, crossline, cdp, offset, angle, \
                 shot_point, cable, channel, gun, cdp_x, cdp_y or a standard field's name"
            );
            if place == "order" {
                return Ok((name, Field::ORDER));
            }
            let (byte, kind) = place.split_once(':').unwrap_or((place, ""));
            let byte: usize = byte.parse().map_err(|_| wrong())?;
            let width = match kind {
                "" => trace_fields()
                    .find(|field| field.1.byte == byte)
                    .map_or(4, |field| field.1.width),
                "int16" => 2,
                "int32" => 4,
                _ => return Err(wrong()),
            };
            ensure!(
                (1..=TRACE_HEADER_BYTES + 1 - width).contains(&byte),
                InvalidInput,
                "`{item}` does not lie within bytes 1 to 240"
            );
            Ok((name, Field::new(byte, width)))
        };
        text.split(',').filter(|item| !item.is_empty()).map(parse).collect::<Result<_>>().map(Self)
    }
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
