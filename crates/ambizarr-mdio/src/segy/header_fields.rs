//! Where the user says that fields lie in the trace header.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::str::FromStr;

use ambizarr::{DataType, Error, Remedy, Result, ensure, error};

use super::coordinates::is_map_coordinate;
use super::field::{Field, TRACE_HEADER_BYTES, TYPES, default_field, standard_field, trace_fields};

/// Where fields lie in the trace header, as in `inline=9,cable=137:int16,cdp_x=181:ibm32`.
///
/// A field may have any name. Bytes count from 1, and go on from 241 in revision 2's further
/// headers. The types are `int8` to `int64`, `uint8` to `uint64`, `ibm32`, `float32` and `float64`.
/// Without one, a field keeps the width that it has in its usual place. One that has no such place
/// is as wide as the standard's at that byte, or else an `int32`. `cdp=order` numbers the traces as
/// they come, and `trace_id_code=none` says that a standard field does not have its meaning.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct HeaderFields {
    pub(super) by_name: BTreeMap<String, Field>,
    /// The names that came with a type, which is then not doubted.
    pub(super) typed: BTreeSet<String>,
    /// The names that were given as `none`.
    pub(super) ignored: BTreeSet<String>,
}

impl HeaderFields {
    /// These, and in place of any of the same name, the `later` ones.
    pub(super) fn with(&self, later: &Self) -> Self {
        let ignored = self.ignored.iter().filter(|name| !later.by_name.contains_key(*name));
        Self {
            by_name: self.by_name.clone().into_iter().chain(later.by_name.clone()).collect(),
            typed: &self.typed | &later.typed,
            ignored: ignored.chain(&later.ignored).cloned().collect(),
        }
    }

    /// The fields in a dataset's record, where one without a type is as wide as the standard's at its
    /// byte.
    pub(super) fn recorded(text: &str) -> Result<Self> {
        Self::parse(text, |_, byte| standard_field(byte))
    }

    /// Where a field of the standard lies, unless it is ignored or another has taken its bytes.
    pub(super) fn standard(&self, name: &str) -> Option<Field> {
        let is_free = |usual: &Field| self.by_name.values().all(|other| !other.overlaps(*usual));
        let field = self.by_name.get(name).copied().or_else(|| default_field(name).filter(is_free));
        field.filter(|field| *field != Field::ORDER && !self.ignored.contains(name))
    }

    /// Whether a coordinate is ignored, or is one of the map whose bytes another field has taken.
    pub(super) fn lacks(&self, name: &str) -> bool {
        self.ignored.contains(name) || is_map_coordinate(name) && self.standard(name).is_none()
    }

    /// The same as [`standard`](Self::standard) for a field past byte 180, where revision 0 leaves the bytes free for any use.
    pub(super) fn since_revision_1(&self, name: &str, revision: (u8, u8)) -> Option<Field> {
        self.standard(name).filter(|_| revision.0 > 0 || self.by_name.contains_key(name))
    }

    fn parse(text: &str, untyped: fn(&str, usize) -> Field) -> Result<Self> {
        let mut fields = Self::default();
        for item in text.split(',').filter(|item| !item.trim().is_empty()) {
            let (name, field) = parse_one(item, untyped)?;
            fields.typed.extend(item.contains(':').then(|| name.clone()));
            let Some(field) = field else {
                fields.ignored.insert(name);
                continue;
            };
            let earlier = fields.by_name.insert(name.clone(), field);
            ensure!(
                earlier.is_none_or(|own| own == field),
                InvalidInput,
                "`{name}` is given two places"
            );
        }
        Ok(fields)
    }

    pub(super) fn field(&self, name: &str) -> Result<Field> {
        let field = self.by_name.get(name).copied().or_else(|| default_field(name));
        field.ok_or_else(|| {
            error!(InvalidInput, "`{name}` has no standard place")
                .suggest("give {}", [Remedy::value("header", format_args!("{name}=BYTE"))])
        })
    }

    /// A record of all 240 bytes, in order: the standard's fields, except where ours lie.
    pub(super) fn record(&self) -> DataType {
        let mut fields: Vec<_> = self
            .by_name
            .iter()
            .filter(|(_, field)| **field != Field::ORDER)
            .map(|(name, field)| (name.clone(), *field))
            .collect();
        let is_free = |fields: &[(String, Field)], field: Field| {
            field.bytes().end <= TRACE_HEADER_BYTES
                && fields.iter().all(|(_, other)| !other.overlaps(field))
        };
        for (name, field) in std::mem::take(&mut fields)
            .into_iter()
            .chain(trace_fields().map(|(name, field)| (name.to_owned(), field)))
        {
            if is_free(&fields, field) {
                let is_taken = fields.iter().any(|(other, _)| *other == name);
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
        Self::parse(text, with_own_width)
    }
}

fn with_own_width(name: &str, byte: usize) -> Field {
    default_field(name).map_or(standard_field(byte), |usual| Field { byte, ..usual })
}

/// `NAME=none` gives no field.
fn parse_one(item: &str, untyped: fn(&str, usize) -> Field) -> Result<(String, Option<Field>)> {
    let wrong = || {
        error!(InvalidInput, "`{item}` is not NAME=BYTE, NAME=BYTE:TYPE, NAME=order or NAME=none")
    };
    let lowercase = item.to_lowercase();
    let (name, place) = lowercase.split_once('=').ok_or_else(wrong)?;
    let (name, place) = (name.trim().to_owned(), place.trim());
    let is_a_name = !name.is_empty() && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
    ensure!(is_a_name, InvalidInput, "`{name}` cannot name a field; use letters, digits and `_`");
    if place == "order" {
        return Ok((name, Some(Field::ORDER)));
    } else if place == "none" {
        return Ok((name, None));
    }
    let (byte, kind) = place.split_once(':').unwrap_or((place, ""));
    let byte: usize = byte.trim().parse().map_err(|_| wrong())?;
    let field = match (kind.trim(), TYPES.iter().find(|(known, ..)| *known == kind.trim())) {
        ("", _) => untyped(&name, byte),
        (_, Some(&(_, coding, width))) => Field { byte, width, coding },
        (kind, None) => {
            return Err(error!(
                InvalidInput,
                "`{kind}` is no type of a header field; use one of {}",
                TYPES.map(|(name, ..)| name).join(", ")
            ));
        }
    };
    ensure!(
        (1..1 << 16).contains(&byte)
            && (byte - 1) % TRACE_HEADER_BYTES + field.width <= TRACE_HEADER_BYTES,
        InvalidInput,
        "`{item}` does not lie within bytes 1 to 240, nor within a further header"
    );
    Ok((name, Some(field)))
}

impl fmt::Display for HeaderFields {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let placed = self.by_name.iter().map(|(name, &field)| {
            // A coordinate without a type is doubted if it looks like a float.
            let is_vouched_for = self.typed.contains(name) && is_map_coordinate(name);
            let is_plain = field == with_own_width(name, field.byte) && !is_vouched_for;
            match is_plain || field == Field::ORDER {
                true => format!("{name}={field}"),
                false => format!("{name}={}:{}", field.byte, field.type_name()),
            }
        });
        let ignored = self.ignored.iter().map(|name| format!("{name}=none"));
        f.write_str(&Vec::from_iter(placed.chain(ignored)).join(","))
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    #[test]
    fn fields_lie_where_the_standard_or_the_user_says() {
        let fields: HeaderFields = "Inline = 9, cdp=order,gun=71,cdp_x=181:ibm32".parse().unwrap();
        assert_eq!(fields.to_string(), "cdp=order,cdp_x=181:ibm32,gun=71,inline=9");
        assert_eq!(fields.field("gun").unwrap(), Field::new(71, 2));
        let standard = ["crossline", "delay_recording_time", "times_scalar"];
        assert_eq!(standard.map(|name| fields.field(name).unwrap().byte), [193, 109, 215]);
        for wrong in ["inline", "inline=0", "inline=239", "inline=9:int3", "a b=9", "a=1,a=5"] {
            assert!(wrong.parse::<HeaderFields>().is_err(), "{wrong}");
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

        #[test]
        fn any_fields_are_printed_truly_and_leave_a_record_of_240_bytes(
            places in prop::collection::btree_map(
                "inline|crossline|cdp_x|cdp|[a-c]",
                (0..2usize, 1..=233usize, prop::sample::select(&TYPES[..])),
                0..6,
            ),
        ) {
            let field = |(name, (header, byte, (_, coding, width))): (String, (usize, usize, _))| {
                (name, Field { byte: header * TRACE_HEADER_BYTES + byte, width, coding })
            };
            let fields = HeaderFields { by_name: places.into_iter().map(field).collect(), ..Default::default() };
            for again in [fields.to_string().parse(), HeaderFields::recorded(&fields.to_string())] {
                prop_assert_eq!(&again.unwrap().by_name, &fields.by_name);
            }
            prop_assert_eq!(fields.record().size(), Some(TRACE_HEADER_BYTES));
        }
    }
}
