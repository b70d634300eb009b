//! Map coordinates in a trace header: their scalar, their unit, and how they may be misread.

use super::field::{Coding, Field, TRACE_HEADER_BYTES, default_field};
use super::file::{Segy, scaled};
use super::header_fields::HeaderFields;
use super::trace_header::{has_standard_extension, is_a_scalar};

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
    scalar: Option<Field>,
    /// Whether a scalar counts only if it is a power of ten, since its bytes often mean something else.
    is_scalar_doubted: bool,
    /// Its finer twin in a further header, which overrules the field unless it is zero.
    precise: Option<Field>,
    is_angular: bool,
    little_endian: bool,
}

impl Coordinate {
    /// `None` if no scalar applies to a field of that name, or if the headers lack it.
    pub fn of(name: &str, file: &Segy, headers: &HeaderFields) -> Option<Self> {
        let is_scaled = is_map_coordinate(name) || matches!(name, "receiver_x" | "receiver_y");
        let field = headers.standard(name).filter(|_| is_scaled)?;
        let lies_there =
            |known: &str| default_field(known).is_some_and(|own| own.byte == field.byte);
        let twin = COORDINATES.into_iter().find(|(known, _)| lies_there(known));
        let precise =
            twin.filter(|_| has_standard_extension(&file.first_header)).map(|(_, byte)| Field {
                byte: TRACE_HEADER_BYTES + byte,
                width: 8,
                coding: Coding::Ieee,
            });
        Some(Self {
            field,
            scalar: headers.standard("coordinate_scalar"),
            is_scalar_doubted: false,
            precise,
            is_angular: false,
            little_endian: file.format.little_endian,
        })
    }

    /// The same for a line number, if the file scales its `field`, or overrules it in a further header.
    pub fn finer(name: &str, field: Field, file: &Segy, headers: &HeaderFields) -> Option<Self> {
        let (first, little_endian) = (&file.live_header, file.format.little_endian);
        let precise = match (field.byte, name) {
            (9, _) => Some((17, 8, Coding::Signed)),
            (21, _) => Some((25, 8, Coding::Signed)),
            (37, _) => Some((129, 8, Coding::Ieee)),
            (137, "cable") => Some((153, 4, Coding::Signed)),
            _ => None,
        };
        let precise = precise.filter(|_| has_standard_extension(first));
        let precise = precise.map(|(byte, width, coding)| Field {
            byte: TRACE_HEADER_BYTES + byte,
            width,
            coding,
        });
        let scales = |scalar: &Field| {
            let value = scalar.number(first, little_endian);
            field == Field::new(197, 4) && name.starts_with("shot_") && is_a_scalar(value)
        };
        let scalar = headers.since_revision_1("shot_point_scalar", file.revision).filter(scales);
        precise.or(scalar).map(|_| Self {
            field,
            scalar,
            is_scalar_doubted: true,
            precise,
            is_angular: false,
            little_endian,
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
        let scalar =
            self.scalar.map(number).filter(|&own| !self.is_scalar_doubted || is_a_scalar(own));
        let usual = || match self.field.byte > TRACE_HEADER_BYTES {
            true => number(self.field),
            false => scaled(number(self.field), scalar.unwrap_or(1.0)),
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

/// What a file's first live trace says that its coordinates are.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Measure {
    Lengths,
    Angles,
    /// Angles by its code, but too large for that.
    Unknown,
}

impl Measure {
    pub fn of(file: &Segy, headers: &HeaderFields, names: impl Fn(&str) -> bool) -> Self {
        let header = &file.live_header;
        let is_moved = headers.standard("coordinate_unit") != Some(UNIT);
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
            let coordinate = Coordinate::of(name, file, fields).filter(is_an_integer);
            // Floats are told by their words, whatever the scalar makes of them.
            let unscaled = |own| (name, own, Coordinate { scalar: None, precise: None, ..own });
            coordinate.filter(|_| !fields.typed.contains(name)).map(unscaled)
        });
        let pair: Vec<_> = pair.collect();
        let sizes = |coding: Coding, is_scaled: bool| {
            let values = headers.clone().flat_map(|header| {
                pair.iter().map(move |&(_, scaled, unscaled)| {
                    if is_scaled { scaled } else { unscaled }.coded(coding).read(header).abs()
                })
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
            (sizes(Coding::Signed, true), sizes(Coding::Ibm, true), sizes(Coding::Ieee, true));
        // An IBM float of a usual map's size also reads as an IEEE one of some thousands.
        let is_large = |coding| sizes(coding, false)[1] >= 1e5;
        let is_ibm = is_on_a_map(ibm)
            && (!is_on_a_map(ieee)
                || is_large(Coding::Ibm) && !is_large(Coding::Ieee)
                || file.format.code == 1);
        let coding = if is_ibm { Coding::Ibm } else { Coding::Ieee };
        let is_odd = least > MAX_COORDINATE || sizes(coding, false)[0] >= 1e4;
        if is_odd && most > 0.0 && (is_ibm || is_on_a_map(ieee)) {
            found.by_name.extend(
                pair.iter().map(|(name, own, _)| ((*name).to_owned(), own.coded(coding).field)),
            );
        }
    }
    found
}
