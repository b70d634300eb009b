//! Sample formats, to and from the types that amplitude is stored as.

use ambizarr::{DataType, Remedy, Result, ensure, error};

/// A sample format's code, in one byte order.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Format {
    pub code: u16,
    pub little_endian: bool,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Kind {
    Ibm,
    Ieee,
    Signed,
    Unsigned,
    /// A zero byte, a gain `G`, and a sign and 15 bits `I`, for `I * 2^-G`.
    FixedPoint,
}

const FORMATS: [(u16, Kind, usize, &str); 14] = [
    (1, Kind::Ibm, 4, "IBM float"),
    (2, Kind::Signed, 4, "int32"),
    (3, Kind::Signed, 2, "int16"),
    (4, Kind::FixedPoint, 4, "fixed point with gain"),
    (5, Kind::Ieee, 4, "IEEE float32"),
    (6, Kind::Ieee, 8, "IEEE float64"),
    (7, Kind::Signed, 3, "int24"),
    (8, Kind::Signed, 1, "int8"),
    (9, Kind::Signed, 8, "int64"),
    (10, Kind::Unsigned, 4, "uint32"),
    (11, Kind::Unsigned, 2, "uint16"),
    (12, Kind::Unsigned, 8, "uint64"),
    (15, Kind::Unsigned, 3, "uint24"),
    (16, Kind::Unsigned, 1, "uint8"),
];

/// The names that users give formats. The first of each code is the usual one.
const NAMES: [(&str, u16); 18] = [
    ("ibm32", 1),
    ("ieee32", 5),
    ("ieee64", 6),
    ("int8", 8),
    ("int16", 3),
    ("int24", 7),
    ("int32", 2),
    ("int64", 9),
    ("uint8", 16),
    ("uint16", 11),
    ("uint24", 15),
    ("uint32", 10),
    ("uint64", 12),
    ("fixed32", 4),
    ("float32", 5),
    ("float64", 6),
    ("ibm", 1),
    ("ieee", 5),
];

/// What decoding noticed.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
pub(crate) enum Decoded {
    Exactly,
    /// Encoding the values again would give other bytes.
    OddlySpelled,
    /// Some value is beyond the type.
    Inexactly,
}

impl Format {
    pub fn new(code: u16, little_endian: bool) -> Option<Self> {
        FORMATS.iter().any(|&(known, ..)| known == code).then_some(Self { code, little_endian })
    }

    /// The code of the format with this name, or with this number.
    pub fn code_of(name: &str) -> Result<u16> {
        let given = name.trim().to_lowercase();
        let found = NAMES.iter().find(|(known, code)| *known == given || code.to_string() == given);
        found.map(|&(_, code)| code).ok_or_else(|| {
            let names = NAMES.map(|(name, _)| name)[..FORMATS.len()].join(", ");
            error!(InvalidInput, "`{name}` is no sample format; use one of {names}")
        })
    }

    pub fn is_integer(self) -> bool {
        matches!(self.entry().1, Kind::Signed | Kind::Unsigned)
    }

    fn entry(self) -> (u16, Kind, usize, &'static str) {
        FORMATS.into_iter().find(|&(code, ..)| code == self.code).unwrap_or(FORMATS[0])
    }

    pub fn width(self) -> usize {
        self.entry().2
    }

    pub fn name(self) -> &'static str {
        self.entry().3
    }

    /// Float32, unless that would lose precision. IBM floats fit it unless they are extreme.
    pub fn dtype(self) -> DataType {
        match self.code {
            2 | 6 | 10 => DataType::Float64,
            9 => DataType::Int64,
            12 => DataType::UInt64,
            _ => DataType::Float32,
        }
    }

    /// Decodes samples to elements of `data_type`, which is one that [`Self::dtype`] gives.
    pub fn decode(self, stored: &[u8], data_type: &DataType, into: &mut [u8]) -> Result<Decoded> {
        let (_, kind, width, _) = self.entry();
        if (kind, data_type) == (Kind::Ibm, &DataType::Float32)
            && self.decode_usual_ibm(stored, into)
        {
            return Ok(Decoded::Exactly);
        }
        if (kind == Kind::Ieee || width == 8) && *data_type == self.dtype() {
            into.copy_from_slice(stored);
            self.swap(data_type, into);
            return Ok(Decoded::Exactly);
        }
        let mut outcome = Decoded::Exactly;
        for (stored, into) in
            stored.chunks_exact(width).zip(into.chunks_exact_mut(data_type.size().unwrap_or(4)))
        {
            let word = word(stored, self.little_endian);
            ensure!(
                kind != Kind::FixedPoint || word >> 24 == 0,
                error!(
                    InvalidInput,
                    "says that its samples are fixed point with gain (format 4), but their first \
                     byte is not zero as that format requires"
                )
                .suggest("say what they are with {}", [Remedy::option("sample_format")])
            );
            let value = value(kind, width, word);
            let narrow = value as f32;
            match into.len() {
                4 => into.copy_from_slice(&narrow.to_le_bytes()),
                _ => into.copy_from_slice(&value.to_le_bytes()),
            }
            if into.len() == 4 && f64::from(narrow) != value && !value.is_nan() {
                return Ok(Decoded::Inexactly);
            } else if matches!(kind, Kind::Ibm | Kind::FixedPoint)
                && spell(kind, width, value) != Some(word)
            {
                outcome = Decoded::OddlySpelled;
            }
        }
        Ok(outcome)
    }

    /// The common case, without a branch: every word is zero, or normalized and within float32.
    fn decode_usual_ibm(self, stored: &[u8], into: &mut [u8]) -> bool {
        let mut is_usual = true;
        for (stored, into) in stored.as_chunks().0.iter().zip(into.as_chunks_mut().0) {
            let word = if self.little_endian {
                u32::from_le_bytes(*stored)
            } else {
                u32::from_be_bytes(*stored)
            };
            let (exponent, fraction) = (word >> 24 & 0x7f, word & 0xff_ffff);
            is_usual &= ((39..=96).contains(&exponent) & (fraction >= 1 << 20)) | (word << 1 == 0);
            let scale = f32::from_bits(word & 1 << 31 | (4 * exponent.clamp(39, 96) - 153) << 23);
            *into = (fraction as i32 as f32 * scale).to_le_bytes();
        }
        is_usual
    }

    /// Encodes elements. Floats round to the nearest, but an integer format must hold them exactly.
    /// `spellings` has the stored words of oddly spelled samples, and zero for the others.
    pub fn encode(
        self,
        elements: &[u8],
        data_type: &DataType,
        spellings: Option<&[u8]>,
        into: &mut [u8],
    ) -> Result<()> {
        let (_, kind, width, name) = self.entry();
        if (kind == Kind::Ieee || width == 8) && *data_type == self.dtype() {
            into.copy_from_slice(elements);
            self.swap(data_type, into);
            return Ok(());
        }
        let values = data_type
            .to_f64(elements)
            .ok_or_else(|| error!(InvalidInput, "SEG-Y cannot hold {data_type}"))?;
        for (at, (sample, into)) in values.into_iter().zip(into.chunks_exact_mut(width)).enumerate()
        {
            let odd = spellings.map(|words| u64::from(u32::from_le_bytes(words.as_chunks().0[at])));
            let odd = odd.filter(|&word| {
                word != 0 && width == 4 && value(kind, width, word).to_bits() == sample.to_bits()
            });
            let word = odd.or_else(|| spell(kind, width, sample)).ok_or_else(|| {
                error!(InvalidInput, "holds {sample}, which {name} samples cannot")
            })?;
            match (width, self.little_endian) {
                (4, false) => into.copy_from_slice(&(word as u32).to_be_bytes()),
                (_, false) => into.copy_from_slice(&word.to_be_bytes()[8 - width..]),
                (_, true) => into.copy_from_slice(&word.to_le_bytes()[..width]),
            }
        }
        Ok(())
    }

    pub fn swap(self, data_type: &DataType, bytes: &mut [u8]) {
        if !self.little_endian {
            data_type.swap_bytes(bytes);
        }
    }
}

/// An unsigned integer of up to eight bytes.
#[inline]
pub(super) fn word(bytes: &[u8], little_endian: bool) -> u64 {
    let push = |value, &byte| value << 8 | u64::from(byte);
    if little_endian { bytes.iter().rev().fold(0, push) } else { bytes.iter().fold(0, push) }
}

pub(super) fn from_ibm(word: u64) -> f64 {
    value(Kind::Ibm, 4, word)
}

pub(super) fn to_ibm(number: f64) -> Option<u64> {
    spell(Kind::Ibm, 4, number)
}

fn power_of_two(exponent: i64) -> f64 {
    f64::from_bits(((1023 + exponent) as u64) << 52)
}

fn value(kind: Kind, width: usize, word: u64) -> f64 {
    let signed =
        |negative: u64, magnitude: f64| if negative & 1 == 1 { -magnitude } else { magnitude };
    match kind {
        Kind::Ibm => signed(
            word >> 31,
            (word & 0xff_ffff) as f64 * power_of_two(4 * (word >> 24 & 0x7f) as i64 - 280),
        ),
        Kind::FixedPoint => {
            signed(word >> 15, (word & 0x7fff) as f64 * power_of_two(-((word >> 16 & 0xff) as i64)))
        }
        Kind::Ieee if width == 4 => f32::from_bits(word as u32).into(),
        Kind::Ieee => f64::from_bits(word),
        Kind::Signed => ((word << (64 - 8 * width)) as i64 >> (64 - 8 * width)) as f64,
        Kind::Unsigned => word as f64,
    }
}

/// The usual word for a value, if the format can hold it.
#[inline(always)]
fn spell(kind: Kind, width: usize, sample: f64) -> Option<u64> {
    let (sign, magnitude) = (sample.to_bits() >> 63, sample.abs());
    let exponent = (magnitude.to_bits() >> 52) as i64 - 1023;
    match kind {
        Kind::Ieee if width == 4 => Some((sample as f32).to_bits().into()),
        Kind::Ieee => Some(sample.to_bits()),
        _ if !sample.is_finite() => None,
        Kind::Ibm if exponent < -260 => Some(sign << 31),
        Kind::Ibm => {
            let hex = (exponent >> 2) + 1;
            let fraction = (magnitude * power_of_two(24 - 4 * hex.min(64)) + 0.5) as u64;
            let (hex, fraction) =
                if fraction >> 24 == 0 { (hex, fraction) } else { (hex + 1, fraction >> 4) };
            (hex < 64).then(|| sign << 31 | ((hex + 64) as u64) << 24 | fraction)
        }
        Kind::FixedPoint => {
            let gain = if magnitude == 0.0 { 0 } else { (14 - exponent).clamp(0, 255) };
            let integer = magnitude * power_of_two(gain);
            (integer < 32768.0)
                .then(|| (gain as u64) << 16 | sign << 15 | (integer.round() as u64).min(0x7fff))
        }
        Kind::Signed | Kind::Unsigned => {
            let word = sample as i128 as u64 & u64::MAX >> (64 - 8 * width);
            (value(kind, width, word) == sample).then_some(word)
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    fn decoded(format: Format, stored: &[u8], data_type: &DataType) -> (Vec<u8>, Decoded) {
        let mut elements = vec![0; data_type.size().unwrap()];
        let outcome = format.decode(stored, data_type, &mut elements).unwrap();
        (elements, outcome)
    }

    #[test]
    fn known_words_have_their_values() {
        let known: [(u16, &[u8], f64); 9] = [
            (1, &[0xc2, 0x76, 0xa0, 0], -118.625),
            (1, &[0x41, 0x10, 0, 0], 1.0),
            (1, &[0x42, 0x01, 0, 0], 1.0),
            (2, &[0xff, 0xff, 0xff, 0xfe], -2.0),
            (3, &[0x80, 0], -32768.0),
            (4, &[0, 0x02, 0x80, 0x05], -1.25),
            (7, &[0xff, 0xff, 0xfd], -3.0),
            (15, &[0xff, 0xff, 0xfd], 16_777_213.0),
            (16, &[0xff], 255.0),
        ];
        for (code, stored, expected) in known {
            let format = Format { code, little_endian: false };
            assert_eq!(
                decoded(format, stored, &DataType::Float64).0,
                expected.to_le_bytes(),
                "{code}"
            );
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig { cases: 20_000, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

        #[test]
        fn every_word_of_every_format_comes_back(
            (code, kind, width, _) in prop::sample::select(&FORMATS[..]),
            (mut bytes, little_endian) in any::<([u8; 8], bool)>(),
        ) {
            if kind == Kind::FixedPoint {
                bytes[if little_endian { 3 } else { 0 }] = 0;
            }
            let (format, stored) = (Format { code, little_endian }, &bytes[..width]);
            let is_beyond = decoded(format, stored, &format.dtype()).1 == Decoded::Inexactly;
            let data_type = if is_beyond { DataType::Float64 } else { format.dtype() };
            let (elements, outcome) = decoded(format, stored, &data_type);
            let spelling = (word(stored, little_endian) as u32).to_le_bytes();
            let spelling = (outcome == Decoded::OddlySpelled).then_some(&spelling[..]);
            let mut again = vec![0; width];
            format.encode(&elements, &data_type, spelling, &mut again).unwrap();
            prop_assert_eq!(again, stored);
        }

        #[test]
        fn an_ibm_float_is_taken_as_float32_only_if_that_is_exact(stored: [u8; 4]) {
            let format = Format { code: 1, little_endian: false };
            let (narrow, outcome) = decoded(format, &stored, &DataType::Float32);
            let is_exact = DataType::Float32.to_f64(&narrow).unwrap() == [from_ibm(word(&stored, false))];
            prop_assert_eq!(outcome != Decoded::Inexactly, is_exact);
        }
    }
}
