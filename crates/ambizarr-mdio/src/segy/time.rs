//! The vertical axis, and each trace's place on it. Depths go by the same names as times.

use std::fmt;
use std::ops::Range;

use ambizarr::{DataType, Remedy, Result, error};

/// The longest trace, and the longest axis.
pub(super) const MAX_SAMPLES: usize = 1 << 24;

/// Evenly spaced samples: those of one trace, or of an axis that covers many.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) struct TimeAxis {
    /// The time of the first sample, in milliseconds.
    pub start: f64,
    /// In microseconds.
    pub interval: f64,
    pub samples: usize,
}

impl TimeAxis {
    /// The time of a sample, which may lie outside the axis.
    pub fn at(self, index: i64) -> f64 {
        (self.start * 1000.0 + index as f64 * self.interval) / 1000.0
    }

    pub fn values(self) -> Vec<f64> {
        (0..self.samples as i64).map(|index| self.at(index)).collect()
    }

    /// The sample at a time, negative before the start. `None` if the time lies between two.
    pub fn index(self, time: f64) -> Option<i64> {
        let index = (time - self.start) * 1000.0 / self.interval;
        ((index - index.round()).abs() < 1e-6).then_some(index.round() as i64)
    }

    /// Where so many samples from `start` on lie, if the axis has them all.
    pub fn place(self, start: f64, samples: usize) -> Option<Range<usize>> {
        let first = usize::try_from(self.index(start)?).ok()?;
        Some(first..first.checked_add(samples)?).filter(|own| own.end <= self.samples)
    }

    /// The shortest axis that has the samples of both, if they lie on one grid.
    pub fn cover(self, other: Self) -> Option<Self> {
        let first = self.index(other.start).filter(|_| self.interval == other.interval)?;
        let end = (self.samples as i64).max(first.saturating_add(other.samples as i64));
        let samples = end.saturating_sub(first.min(0)) as usize;
        Some(Self { start: self.start.min(other.start), samples, ..self })
    }
}

impl fmt::Display for TimeAxis {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let last = self.at(self.samples as i64 - 1);
        write!(f, "{} samples from {} to {last}", self.samples, self.start)
    }
}

/// The microseconds in a text such as `2ms`. A metre or a foot counts as a millisecond.
pub(super) fn parse_interval(text: &str) -> Result<f64> {
    let lowercase = text.trim().to_lowercase();
    let number = lowercase.trim_end_matches(char::is_alphabetic);
    let scale = match &lowercase[number.len()..] {
        "us" | "\u{b5}s" | "\u{3bc}s" => 1.0,
        "ms" | "m" | "ft" => 1e3,
        "s" => 1e6,
        _ => f64::NAN,
    };
    let interval = number.trim().parse().map_or(f64::NAN, |number: f64| number * scale);
    // Rounding undoes the error of scaling a decimal fraction.
    let interval = (interval * 1e6).round() / 1e6;
    Some(interval).filter(|interval| (1e-6..1e12).contains(interval)).ok_or_else(|| {
        error!(InvalidInput, "`{text}` is not a positive number of us, ms, s, m or ft")
            .suggest("give its unit, as in {}", [Remedy::value("interval", "2ms")])
    })
}

/// An element of the variable `trace_extent`: the part of the axis that a trace came with. All zero,
/// or no such variable, means the delay and length that `segy_file_header` has on record.
#[derive(Clone, Copy)]
pub(crate) struct Extent {
    pub start: f64,
    pub samples: u32,
    /// Whether the cell has the header of a dead trace, which an export writes too.
    pub is_dead: bool,
}

impl Extent {
    pub const BYTES: usize = 13;

    pub fn data_type() -> DataType {
        let fields = [
            ("start", DataType::Float64),
            ("samples", DataType::UInt32),
            ("dead", DataType::UInt8),
        ];
        DataType::Struct(fields.into_iter().map(|(name, kind)| (name.to_owned(), kind)).collect())
    }

    pub fn push(self, elements: &mut Vec<u8>) {
        elements.extend(self.start.to_le_bytes());
        elements.extend(self.samples.to_le_bytes());
        elements.push(self.is_dead.into());
    }

    pub fn read(element: &[u8]) -> Self {
        Self {
            start: bytemuck::pod_read_unaligned(&element[..8]),
            samples: bytemuck::pod_read_unaligned(&element[8..12]),
            is_dead: element[12] != 0,
        }
    }
}
