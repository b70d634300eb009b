//! Map coordinates in a trace header: their scalar, their unit, and how they may be misread.

use super::field::{Coding, Field, TRACE_HEADER_BYTES, default_field};
use super::file::{Segy, scaled};
use super::header_fields::HeaderFields;
use super::text;

/// The fields that the coordinate scalar applies to, in pairs, and where revision 2's first further
/// header has each as a float64.
pub(super) const COORDINATES: [(&str, usize); 6] = [
    ("cdp_x", 161),
    ("cdp_y", 169),
    ("source_coord_x", 97),
    ("source_coord_y", 105),
    ("group_coord_x", 113),
    ("group_coord_y", 121),
];
pub(super) const UNIT: Field = Field::new(89, 2);
/// No map reaches this far, in metres or in feet.
const MAX_COORDINATE: f64 = 5e7;

/// Whether a field is one of the [`COORDINATES`].
pub(super) fn is_map_coordinate(name: &str) -> bool {
    COORDINATES.iter().any(|(known, _)| *known == name)
}

/// Reads one coordinate of a file.
#[derive(Clone, Copy)]
pub(crate) struct Coordinate {
    pub field: Field,
    scalar: Field,
    /// Its float64, which overrules the field unless it is zero.
    precise: Option<Field>,
    is_angular: bool,
    little_endian: bool,
}

impl Coordinate {
    /// `None` if no scalar applies to a field of that name.
    pub fn of(name: &str, file: &Segy, headers: &HeaderFields) -> Option<Self> {
        let (_, byte) = COORDINATES.iter().find(|(known, _)| *known == name)?;
        let field = headers.field(name).ok().filter(|own| *own != Field::ORDER)?;
        let header_name = file.first_header.get(2 * TRACE_HEADER_BYTES - 8..2 * TRACE_HEADER_BYTES);
        let is_standard = |header_name: &[u8]| {
            header_name == b"SEG00001" || header_name == &text::encode("SEG00001")[..8]
        };
        let precise = Field { byte: TRACE_HEADER_BYTES + byte, width: 8, coding: Coding::Ieee };
        let applies = header_name.is_some_and(is_standard)
            && default_field(name).map(|own| own.byte) == Some(field.byte);
        Some(Self {
            field,
            scalar: headers.field("coordinate_scalar").ok()?,
            precise: applies.then_some(precise),
            is_angular: false,
            little_endian: file.format.little_endian,
        })
    }

    /// The same, but giving degrees where a trace says that it is in an angular unit.
    pub fn angular(self, is_angular: bool) -> Self {
        Self { is_angular, ..self }
    }

    pub fn coded(self, coding: Coding) -> Self {
        Self { field: Field { coding, ..self.field }, ..self }
    }

    pub fn read(self, headers: &[u8]) -> f64 {
        let number = |field: Field| field.number(headers, self.little_endian);
        let usual = || match self.field.byte > TRACE_HEADER_BYTES {
            true => number(self.field),
            false => scaled(number(self.field), number(self.scalar)),
        };
        let value = self.precise.map(number).filter(|own| *own != 0.0).unwrap_or_else(usual);
        if self.is_angular {
            in_degrees(value, unit_code(headers, self.little_endian))
        } else {
            value
        }
    }
}

/// 1 is a length, 2 arc seconds, 3 degrees, and 4 degrees, minutes and seconds.
pub(super) fn unit_code(header: &[u8], little_endian: bool) -> i64 {
    UNIT.get(header, little_endian)
}

fn in_degrees(value: f64, code: i64) -> f64 {
    match code {
        2 => value / 3600.0,
        4 => {
            let digits = value.abs();
            let seconds = (digits / 1e4).trunc() * 3600.0
                + (digits / 100.0).trunc() % 100.0 * 60.0
                + digits % 100.0;
            (seconds / 3600.0).copysign(value)
        }
        _ => value,
    }
}

/// What a file's first trace says that its coordinates are.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Measure {
    Lengths,
    Angles,
    /// Angles by its code, but too large for that.
    Unknown,
}

impl Measure {
    pub fn of(file: &Segy, headers: &HeaderFields, names: impl Fn(&str) -> bool) -> Self {
        let header = &file.first_header;
        let is_moved = headers
            .by_name
            .iter()
            .any(|(name, own)| own.overlaps(UNIT) && name != "coordinate_unit");
        let coordinates = COORDINATES.iter().filter(|(name, _)| names(name));
        let mut coordinates =
            coordinates.filter_map(|(name, _)| Coordinate::of(name, file, headers));
        match unit_code(header, file.format.little_endian) {
            2..=4 if is_moved => Self::Lengths,
            2..=4 if coordinates.all(|own| own.angular(true).read(header).abs() <= 360.0) => {
                Self::Angles
            }
            2..=4 => Self::Unknown,
            _ => Self::Lengths,
        }
    }
}

/// The coordinates that are read as integers, and make sense only as floats in these `headers`.
pub(super) fn likely_floats<'h>(
    file: &Segy,
    fields: &HeaderFields,
    headers: impl Iterator<Item = &'h [u8]> + Clone,
) -> HeaderFields {
    let mut found = HeaderFields::default();
    for pair in COORDINATES.chunks(2) {
        let is_an_integer = |own: &Coordinate| own.field == Field::new(own.field.byte, 4);
        let pair = pair.iter().filter_map(|&(name, _)| {
            Some((name, Coordinate::of(name, file, fields).filter(is_an_integer)?))
        });
        let pair: Vec<_> = pair.collect();
        let sizes = |coding: Coding| {
            let values = headers.clone().flat_map(|header| {
                pair.iter().map(move |(_, coordinate)| coordinate.coded(coding).read(header).abs())
            });
            let sizes = values
                .filter(|&size| size != 0.0)
                .map(|size| if size.is_nan() { f64::INFINITY } else { size });
            sizes
                .fold([f64::INFINITY, 0.0], |[least, most], size| [least.min(size), most.max(size)])
        };
        let is_on_a_map =
            |[least, most]: [f64; 2]| least >= 1e-6 && most > 0.0 && most <= MAX_COORDINATE;
        let ([least, most], ibm, ieee) =
            (sizes(Coding::Signed), sizes(Coding::Ibm), sizes(Coding::Ieee));
        // An IBM float of a usual map's size also reads as an IEEE one of some thousands.
        let is_ibm = is_on_a_map(ibm)
            && (!is_on_a_map(ieee) || ibm[1] >= 1e5 && ieee[1] < 1e5 || file.format.code == 1);
        let coding = if is_ibm { Coding::Ibm } else { Coding::Ieee };
        if least > MAX_COORDINATE && most > 0.0 && (is_ibm || is_on_a_map(ieee)) {
            found.by_name.extend(
                pair.iter().map(|(name, own)| ((*name).to_owned(), own.coded(coding).field)),
            );
        }
    }
    found
}
