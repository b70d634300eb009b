//! A SEG-Y file: its headers, and where its traces lie.

use ambizarr::internal::input::Input;

use super::field::{Field, TRACE_HEADER_BYTES};
use super::samples::Format;

pub(super) const TEXT_BYTES: usize = 3200;
pub(super) const HEADER_BYTES: usize = 3600;

pub(super) const INTERVAL: Field = Field::new(3217, 2);
pub(super) const SAMPLES: Field = Field::new(3221, 2);
pub(super) const FORMAT: Field = Field::new(3225, 2);
pub(super) const LONG_SAMPLES: Field = Field::new(3269, 4);
pub(super) const TRACE_COUNT: Field = Field::new(3513, 8);
pub(super) const TRACE_DELAY: Field = Field::new(109, 2);
pub(super) const TRACE_SAMPLES: Field = Field::new(115, 2);
pub(super) const TRACE_TIME_SCALAR: Field = Field::new(215, 2);

#[derive(Debug)]
pub(super) struct Segy {
    pub path: Input,
    pub size: u64,
    /// All that precedes the first trace.
    pub prologue: Vec<u8>,
    /// All that follows the last.
    pub epilogue: Vec<u8>,
    pub format: Format,
    pub revision: (u8, u8),
    pub samples: usize,
    /// The number of further headers before each trace's samples.
    pub extensions: usize,
    pub traces: u64,
    /// In microseconds, or thousandths of the unit of depth. `None` if the file gives none.
    pub interval: Option<f64>,
    pub first_header: Vec<u8>,
}

/// Applies a SEG-Y scalar: a negative one divides, and 0 means 1.
pub(super) fn scaled(value: i64, scalar: i64) -> f64 {
    if scalar < 0 { value as f64 / -scalar as f64 } else { value as f64 * scalar.max(1) as f64 }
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
    /// What a field holds in the header of the trace with this number.
    pub fn line(&self, field: Field, header: &[u8], trace: u64) -> i32 {
        match field {
            Field::ORDER => trace as i32 + 1,
            _ => field.get(header, self.format.little_endian) as i32,
        }
    }

    /// The unit of its coordinates, if it gives one.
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

    /// The time of a trace's first sample, in milliseconds.
    pub fn delay(&self, header: &[u8]) -> f64 {
        let scalar = TRACE_TIME_SCALAR.get(header, self.format.little_endian);
        let is_scalar = [10, 100, 1000, 10000].contains(&scalar.abs());
        scaled(
            TRACE_DELAY.get(header, self.format.little_endian),
            if is_scalar { scalar } else { 1 },
        )
    }
}
