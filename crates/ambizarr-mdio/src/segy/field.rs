//! The fields of the trace header and the binary header, under the names that mdio-python uses.

use std::fmt;

use ambizarr::DataType;

use super::samples::{self, word};

pub(super) const TRACE_HEADER_BYTES: usize = 240;

/// Consecutive fields, in runs of one width.
type Runs = [(usize, &'static str)];

const TRACE: &Runs = &[
    (
        4,
        "trace_seq_num_line trace_seq_num_reel orig_field_record_num trace_num_orig_record \
         energy_source_point_num ensemble_num trace_num_ensemble",
    ),
    (2, "trace_id_code vertically_summed_traces horizontally_stacked_traces data_use"),
    (
        4,
        "source_to_receiver_distance receiver_group_elevation source_surface_elevation \
         source_depth_below_surface",
    ),
    (4, "receiver_datum_elevation source_datum_elevation source_water_depth receiver_water_depth"),
    (2, "elevation_depth_scalar coordinate_scalar"),
    (4, "source_coord_x source_coord_y group_coord_x group_coord_y"),
    (
        2,
        "coordinate_unit weathering_velocity subweathering_velocity source_uphole_time \
         group_uphole_time",
    ),
    (
        2,
        "source_static_correction receiver_static_correction total_static_applied lag_time_a \
         lag_time_b",
    ),
    (2, "delay_recording_time mute_time_start mute_time_end samples_per_trace sample_interval"),
    (2, "instrument_gain_type instrument_gain_const instrument_gain_initial correlated_data"),
    (
        2,
        "sweep_freq_start sweep_freq_end sweep_length sweep_type sweep_taper_start \
         sweep_taper_end taper_type",
    ),
    (2, "alias_filter_freq alias_filter_slope notch_filter_freq notch_filter_slope"),
    (2, "low_cut_freq high_cut_freq low_cut_slope high_cut_slope"),
    (2, "year_recorded day_of_year hour_of_day minute_of_hour second_of_minute time_basis_code"),
    (
        2,
        "trace_weighting_factor group_num_roll_switch group_num_first_trace \
         group_num_last_trace gap_size taper_overtravel",
    ),
    (4, "cdp_x cdp_y inline crossline shot_point"),
    (2, "shot_point_scalar trace_value_unit"),
    (4, "transduction_const_mantissa"),
    (
        2,
        "transduction_const_exponent transduction_unit device_trace_id times_scalar \
         source_type_orientation",
    ),
    (4, "source_energy_dir_mantissa"),
    (2, "source_energy_dir_exponent"),
    (4, "source_measurement_mantissa"),
    (2, "source_measurement_exponent source_measurement_unit"),
    (4, "unassigned_233 unassigned_237"),
];

const BINARY: &Runs = &[
    (4, "job_id line_num reel_num"),
    (2, "data_traces_per_ensemble aux_traces_per_ensemble sample_interval orig_sample_interval"),
    (
        2,
        "samples_per_trace orig_samples_per_trace data_sample_format ensemble_fold \
         trace_sorting_code vertical_sum_code",
    ),
    (
        2,
        "sweep_freq_start sweep_freq_end sweep_length sweep_type_code sweep_trace_num \
         sweep_taper_start sweep_taper_end",
    ),
    (
        2,
        "taper_type_code correlated_data_code binary_gain_code amp_recovery_code \
         measurement_system_code",
    ),
    (2, "impulse_polarity_code vibratory_polarity_code"),
];

/// How a number is spelled.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Coding {
    Signed,
    Unsigned,
    Ibm,
    Ieee,
}

/// Each type's name, coding and width.
pub(super) const TYPES: [(&str, Coding, usize); 11] = [
    ("int8", Coding::Signed, 1),
    ("int16", Coding::Signed, 2),
    ("int32", Coding::Signed, 4),
    ("int64", Coding::Signed, 8),
    ("uint8", Coding::Unsigned, 1),
    ("uint16", Coding::Unsigned, 2),
    ("uint32", Coding::Unsigned, 4),
    ("uint64", Coding::Unsigned, 8),
    ("ibm32", Coding::Ibm, 4),
    ("float32", Coding::Ieee, 4),
    ("float64", Coding::Ieee, 8),
];

/// A number in a header.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Field {
    /// Counted from 1, as the standard does. [`Field::ORDER`] has 0.
    pub byte: usize,
    pub width: usize,
    pub coding: Coding,
}

impl Field {
    /// Not in the header: the trace's place in the files, from 1.
    pub const ORDER: Self = Self::new(0, 4);

    pub const fn new(byte: usize, width: usize) -> Self {
        Self { byte, width, coding: Coding::Signed }
    }

    /// The field at `byte` that holds elements of this type as they are.
    pub fn of_type(byte: usize, data_type: &DataType) -> Option<Self> {
        let name = data_type.to_string();
        TYPES.iter().find(|(known, ..)| *known == name).map(|&(_, coding, width)| Self {
            byte,
            width,
            coding,
        })
    }

    pub fn type_name(self) -> &'static str {
        TYPES
            .iter()
            .find(|&&(_, coding, width)| (coding, width) == (self.coding, self.width))
            .map_or("int32", |(name, ..)| name)
    }

    /// The type that a record holds it in.
    pub fn data_type(self) -> DataType {
        self.type_name().parse().unwrap_or(DataType::Float32)
    }

    pub fn is_float(self) -> bool {
        matches!(self.coding, Coding::Ibm | Coding::Ieee)
    }

    pub fn overlaps(self, other: Self) -> bool {
        self.byte < other.byte + other.width && other.byte < self.byte + self.width
    }

    /// Its value, whatever its coding.
    pub fn number(self, header: &[u8], little_endian: bool) -> f64 {
        let word = self.unsigned(header, little_endian);
        match (self.coding, self.width) {
            (Coding::Signed, _) => self.get(header, little_endian) as f64,
            (Coding::Unsigned, _) => word as f64,
            (Coding::Ibm, _) => samples::from_ibm(word),
            (Coding::Ieee, 4) => f32::from_bits(word as u32).into(),
            (Coding::Ieee, _) => f64::from_bits(word),
        }
    }

    /// Stores a value. False if it is too large, or has a fraction that an integer cannot hold.
    #[must_use]
    pub fn set_number(self, header: &mut [u8], value: f64, little_endian: bool) -> bool {
        let word = match (self.coding, self.width) {
            (Coding::Ibm, _) => samples::to_ibm(value),
            (Coding::Ieee, 4) => Some((value as f32).to_bits().into())
                .filter(|_| (value as f32).is_finite() == value.is_finite()),
            (Coding::Ieee, _) => Some(value.to_bits()),
            _ => Some(value as i128 as u64),
        };
        word.inspect(|&word| self.set(header, word as i64, little_endian)).is_some()
            && (self.is_float() || self.number(header, little_endian) == value)
    }

    pub fn bytes(self) -> std::ops::Range<usize> {
        self.byte - 1..self.byte - 1 + self.width
    }

    pub fn unsigned(self, header: &[u8], little_endian: bool) -> u64 {
        word(&header[self.bytes()], little_endian)
    }

    /// Its value, if it is an integer.
    pub fn get(self, header: &[u8], little_endian: bool) -> i64 {
        let spare = if self.coding == Coding::Signed { 64 - 8 * self.width } else { 0 };
        (self.unsigned(header, little_endian) << spare) as i64 >> spare
    }

    pub fn set(self, header: &mut [u8], value: i64, little_endian: bool) {
        let bytes = &mut header[self.bytes()];
        bytes.copy_from_slice(&value.to_le_bytes()[..self.width]);
        if !little_endian {
            bytes.reverse();
        }
    }
}

fn expand(runs: &'static Runs, mut byte: usize) -> impl Iterator<Item = (&'static str, Field)> {
    let fields = runs.iter().flat_map(|(width, names)| names.split(' ').map(|name| (name, *width)));
    fields.map(move |(name, width)| {
        byte += width;
        (name, Field::new(byte - width, width))
    })
}

pub(super) fn trace_fields() -> impl Iterator<Item = (&'static str, Field)> {
    expand(TRACE, 1)
}

/// The standard's field that starts at `byte`, or else an `int32` there.
pub(super) fn standard_field(byte: usize) -> Field {
    let mut fields = trace_fields().map(|(_, field)| field);
    fields.find(|field| field.byte == byte).unwrap_or(Field::new(byte, 4))
}

pub(super) const EXTENDED_TEXTS: Field = Field::new(3505, 2);

/// Bytes count from the start of the file.
pub(super) fn binary_fields() -> impl Iterator<Item = (&'static str, Field)> {
    let later = [
        ("fixed_length_trace_flag", Field::new(3503, 2)),
        ("num_extended_text_headers", EXTENDED_TEXTS),
    ];
    expand(BINARY, 3201).chain(later)
}

/// Where a name is unless the user says otherwise.
pub(super) fn default_field(name: &str) -> Option<Field> {
    match name {
        "cdp" => Some(Field::new(21, 4)),
        "offset" | "angle" => Some(Field::new(37, 4)),
        "channel" => Some(Field::new(13, 4)),
        "cable" => Some(Field::new(137, 2)),
        "gun" => Some(Field::new(171, 2)),
        _ => trace_fields().find(|&(known, _)| known == name).map(|(_, field)| field),
    }
}

impl fmt::Display for Field {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Self::ORDER => f.write_str("order"),
            Self { byte, .. } if trace_fields().any(|(_, field)| field == *self) => {
                write!(f, "{byte}")
            }
            Self { byte, .. } => write!(f, "{byte}:{}", self.type_name()),
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    #[test]
    fn values_are_read_as_the_standard_spells_them() {
        let field = |coding, width| Field { byte: 2, width, coding };
        let header = [0, 0xc2, 0x76, 0xa0, 0];
        assert_eq!(field(Coding::Signed, 2).number(&header, false), -15754.0);
        assert_eq!(field(Coding::Unsigned, 2).number(&header, true), 30402.0);
        assert_eq!(field(Coding::Ibm, 4).number(&header, false), -118.625);
        assert_eq!(field(Coding::Ieee, 4).number(&header, false), -61.65625);
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

        #[test]
        fn a_field_holds_a_value_exactly_or_says_so(
            (_, coding, width) in prop::sample::select(&TYPES[..]),
            (byte, little_endian) in (1..=8usize, any::<bool>()),
            quarters in prop_oneof![-1100..1100i32, -300_000..300_000i32],
        ) {
            let (field, value) = (Field { byte, width, coding }, f64::from(quarters) / 4.0);
            let span = 2f64.powi(8 * width as i32);
            let fits = match coding {
                Coding::Signed => value.fract() == 0.0 && (-span / 2.0..span / 2.0).contains(&value),
                Coding::Unsigned => value.fract() == 0.0 && (0.0..span).contains(&value),
                Coding::Ibm | Coding::Ieee => true,
            };
            let mut header = [0xa5; 16];
            prop_assert_eq!(field.set_number(&mut header, value, little_endian), fits);
            prop_assert!(!fits || field.number(&header, little_endian) == value);
            prop_assert!((0..16).all(|at| field.bytes().contains(&at) || header[at] == 0xa5));
        }
    }
}
