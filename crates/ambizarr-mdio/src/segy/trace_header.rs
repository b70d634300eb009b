//! The fields of a trace's headers that say what its samples are, and when they were taken.

use super::field::{Coding, Field, TRACE_HEADER_BYTES, trace_fields};
use super::file::{Segy, revision, scaled, short_interval};
use super::header_fields::HeaderFields;

// These lie in revision 2's first further header. Unless zero, they overrule the usual fields.
const LONG_SAMPLES: Field = Field::new(TRACE_HEADER_BYTES + 137, 4);
const PRECISE_INTERVAL: Field =
    Field { byte: TRACE_HEADER_BYTES + 145, width: 8, coding: Coding::Ieee };
const EXTENSIONS: Field = Field::new(TRACE_HEADER_BYTES + 157, 2);

/// Whether a trace's first further header is the one that revision 2 defines.
pub(super) fn has_standard_extension(headers: &[u8]) -> bool {
    let name = headers.get(2 * TRACE_HEADER_BYTES - 8..2 * TRACE_HEADER_BYTES);
    matches!(name, Some(b"SEG00001" | b"\xe2\xc5\xc7\xf0\xf0\xf0\xf0\xf1"))
}

/// Whether the standard allows this scalar.
pub(super) fn is_a_scalar(value: f64) -> bool {
    [0.0, 1.0, 10.0, 100.0, 1000.0, 10000.0].contains(&value.abs())
}

/// What a trace holds, by its identification code.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Role {
    Live,
    /// Dead, or a dummy.
    Dead,
    /// A time break, a sweep, a gun's signature, a table of velocities or the like.
    Auxiliary,
}

/// Where those fields lie. One is `None` if its bytes mean something else.
#[derive(Clone, Copy)]
pub(crate) struct TraceFields {
    pub code: Option<Field>,
    pub delay: Option<Field>,
    pub weight: Option<Field>,
    /// Applies to all of bytes 95 to 114.
    pub times_scalar: Option<Field>,
    /// The statics, the mutes, the delay and the other times that it applies to.
    times: [Option<Field>; 10],
    samples: Option<Field>,
    interval: Option<Field>,
    little_endian: bool,
}

impl Segy {
    pub fn trace_fields(&self, fields: &HeaderFields) -> TraceFields {
        TraceFields::new(fields, &self.prologue, self.format.little_endian)
    }
}

impl TraceFields {
    pub fn new(fields: &HeaderFields, prologue: &[u8], little_endian: bool) -> Self {
        let unsigned = |field: Field| match field.coding {
            Coding::Signed => Field { coding: Coding::Unsigned, ..field },
            _ => field,
        };
        let mut times = trace_fields().filter(|(_, field)| field.byte >= 95);
        Self {
            times: std::array::from_fn(|_| fields.standard(times.next()?.0)),
            code: fields.standard("trace_id_code"),
            delay: fields.standard("delay_recording_time"),
            times_scalar: fields.since_revision_1("times_scalar", revision(prologue)),
            weight: fields.standard("trace_weighting_factor"),
            samples: fields.standard("samples_per_trace").map(unsigned),
            interval: fields.standard("sample_interval").map(unsigned),
            little_endian,
        }
    }

    /// A field that there is not reads as zero.
    pub fn number(&self, field: Option<Field>, headers: &[u8]) -> f64 {
        field.map_or(0.0, |field| field.number(headers, self.little_endian))
    }

    fn overruled(&self, usual: Option<Field>, precise: Field, headers: &[u8]) -> f64 {
        let applies = usual.is_some() && has_standard_extension(headers);
        match self.number(applies.then_some(precise), headers) {
            0.0 => self.number(usual, headers),
            precise => precise,
        }
    }

    pub fn role(&self, headers: &[u8]) -> Role {
        match self.number(self.code, headers) as i64 {
            2 | 3 => Role::Dead,
            4..=10 | 18..=24 => Role::Auxiliary,
            _ => Role::Live,
        }
    }

    /// The time of the first sample, in milliseconds. NaN if its scalar is none of the standard's.
    pub fn delay(&self, headers: &[u8]) -> f64 {
        match (self.number(self.delay, headers), self.number(self.times_scalar, headers)) {
            (0.0, _) => 0.0,
            (delay, scalar) if is_a_scalar(scalar) => scaled(delay, scalar),
            _ => f64::NAN,
        }
    }

    /// Gives a trace this delay and this scalar, under which its other times keep their meaning.
    /// False, and nothing changes, unless the fields hold them all exactly.
    #[must_use]
    pub fn set_times(&self, headers: &mut [u8], delay: f64, scalar: f64) -> bool {
        let (old, mut new) = (self.number(self.times_scalar, headers), headers.to_vec());
        let set = |&field: &Field| {
            let own = scaled(field.number(headers, self.little_endian), old);
            let value = scaled(if Some(field) == self.delay { delay } else { own }, -scalar);
            (value - value.round()).abs() < 1e-6
                && field.set_number(&mut new, value.round(), self.little_endian)
        };
        let fits = is_a_scalar(old) && self.times.iter().flatten().all(set);
        if fits {
            self.times_scalar.inspect(|own| own.set(&mut new, scalar as i64, self.little_endian));
            headers.copy_from_slice(&new);
        }
        fits
    }

    /// Zero if the trace does not say.
    pub fn samples(&self, headers: &[u8]) -> usize {
        self.overruled(self.samples, LONG_SAMPLES, headers) as usize
    }

    /// In microseconds, and zero if the trace does not say.
    pub fn interval(&self, headers: &[u8]) -> f64 {
        self.overruled(self.interval, PRECISE_INTERVAL, headers)
    }

    /// The number of further headers, and zero if the trace does not say.
    pub fn extensions(&self, headers: &[u8]) -> usize {
        self.number(has_standard_extension(headers).then_some(EXTENSIONS), headers) as usize
    }

    pub fn states_its_length(&self) -> bool {
        self.samples.is_some()
    }

    pub fn set_samples(&self, headers: &mut [u8], samples: usize) {
        self.set(self.samples, LONG_SAMPLES, headers, samples as f64);
    }

    pub fn set_interval(&self, headers: &mut [u8], interval: f64) {
        self.set(self.interval, PRECISE_INTERVAL, headers, interval);
        if let Some(usual) = self.interval.filter(|own| own.width == 2) {
            usual.set(headers, short_interval(interval), self.little_endian);
        }
    }

    /// A usual field that cannot hold the value becomes zero, and so says nothing.
    fn set(&self, usual: Option<Field>, precise: Field, headers: &mut [u8], value: f64) {
        let (Some(usual), little) = (usual, self.little_endian) else { return };
        let fits = usual.set_number(headers, value, little);
        if !fits {
            usual.set(headers, 0, little);
        }
        if has_standard_extension(headers) && (!fits || precise.unsigned(headers, little) != 0) {
            _ = precise.set_number(headers, value, little);
        }
    }
}
