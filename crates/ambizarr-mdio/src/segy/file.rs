//! A SEG-Y file: its headers, and where its traces lie.

use ambizarr::Result;
use ambizarr::internal::input::Input;

use super::field::{Field, TRACE_HEADER_BYTES};
use super::samples::Format;
use super::time::parse_interval;

pub(super) const TEXT_BYTES: usize = 3200;
pub(super) const HEADER_BYTES: usize = 3600;

pub(super) const INTERVAL: Field = Field::new(3217, 2);
pub(super) const SAMPLES: Field = Field::new(3221, 2);
pub(super) const FORMAT: Field = Field::new(3225, 2);
pub(super) const LONG_SAMPLES: Field = Field::new(3269, 4);
pub(super) const PRECISE_INTERVAL: Field = Field::new(3273, 8);
pub(super) const TRACE_COUNT: Field = Field::new(3513, 8);

/// What the user says of a file, in place of its headers.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Stated {
    /// In microseconds.
    pub interval: Option<f64>,
    /// The code of the sample format.
    pub format: Option<u16>,
}

impl Stated {
    pub fn parse(interval: Option<&str>, format: Option<&str>) -> Result<Self> {
        Ok(Self {
            interval: interval.map(parse_interval).transpose()?,
            format: format.map(Format::code_of).transpose()?,
        })
    }
}

#[derive(Debug)]
pub(crate) struct Segy {
    pub path: Input,
    pub size: u64,
    pub stated: Stated,
    /// All that precedes the first trace, corrected for what is stated.
    pub prologue: Vec<u8>,
    /// All that follows the last.
    pub epilogue: Vec<u8>,
    pub format: Format,
    pub revision: (u8, u8),
    pub samples: usize,
    /// The number of further headers before each trace's samples.
    pub extensions: usize,
    pub traces: u64,
    /// In microseconds, or thousandths of the unit of depth. `None` unless the binary header gives one.
    pub interval: Option<f64>,
    /// With any further headers.
    pub first_header: Vec<u8>,
    /// The same of an early live trace. Dead and auxiliary traces often have only some fields set.
    pub live_header: Vec<u8>,
}

/// Applies a SEG-Y scalar: a negative one divides, and 0 means 1.
pub(super) fn scaled(value: f64, scalar: f64) -> f64 {
    if scalar < 0.0 { value / -scalar } else { value * scalar.max(1.0) }
}

/// The nearest that two bytes come to an interval. Zero, which says nothing, if it is too long.
pub(super) fn short_interval(interval: f64) -> i64 {
    if interval.round() <= 65535.0 { interval.round() as i64 } else { 0 }
}

/// The major and minor revision. Some writers store the two bytes as one swapped word.
pub(super) fn revision(header: &[u8]) -> (u8, u8) {
    match (header[3500], header[3501]) {
        (0, major @ 1..=2) => (major, 0),
        (major @ 1..=2, minor) => (major, minor),
        _ => (0, 0),
    }
}

impl Segy {
    /// The unit of its lengths, if it gives one.
    pub fn unit(&self) -> Option<&'static str> {
        match Field::new(3255, 2).get(&self.prologue, self.format.little_endian) {
            1 => Some("m"),
            2 => Some("ft"),
            _ => None,
        }
    }

    pub fn headers_bytes(&self) -> usize {
        (1 + self.extensions) * TRACE_HEADER_BYTES
    }

    pub fn trace_bytes(&self) -> usize {
        self.headers_bytes() + self.samples * self.format.width()
    }
}
