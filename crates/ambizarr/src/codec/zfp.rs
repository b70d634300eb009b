//! ZFP as numcodecs stores it: a stream whose header gives its type, shape and mode.
//!
//! ZFP codes blocks of 4 elements a side together, and in a lossy mode a NaN or a huge integer spoils
//! its whole block. A chunk that has one, as where elements are missing, is coded in the reversible
//! mode, which any reader learns from the header. Rounding its values within the tolerance first keeps
//! it small, since that mode skips low bits that are zero.

use zfp_rs::{
    ZfpBitStream, ZfpConfig, ZfpDimensionality, ZfpField, ZfpFieldMetadata, ZfpFieldMut,
    ZfpHeaderMask, ZfpScalar, ZfpStreamAlignment,
};

use crate::dtype::DataType;
use crate::support::member::Member;
use crate::{Error, Result, ensure, error};

/// Coding a chunk again adds to the error of what it held, so that is done this much more finely.
const FINER_AGAIN: f64 = 16.0;

#[derive(Clone)]
pub(super) struct Zfp {
    mode: Mode,
    data_type: DataType,
}

#[derive(Clone, Copy, PartialEq)]
enum Mode {
    Rate(f64),
    Precision(u32),
    Accuracy(f64),
    Reversible,
}

trait Sample: ZfpScalar + PartialEq {
    fn real(self) -> f64;

    fn of_real(value: f64) -> Self;

    /// Whether a lossy mode can code it.
    fn is_codable(self) -> bool;
}

macro_rules! samples {
    ($($type:ty, $limit:expr);*) => {$(
        impl Sample for $type {
            fn real(self) -> f64 {
                self as f64
            }

            fn of_real(value: f64) -> Self {
                value as Self
            }

            fn is_codable(self) -> bool {
                self.real().abs() < $limit
            }
        }
    )*};
}
samples!(f32, f64::INFINITY; f64, f64::INFINITY; i32, 2f64.powi(30); i64, 2f64.powi(62));

impl Zfp {
    pub fn is_named(name: &str) -> bool {
        matches!(name, "numcodecs.zfpy" | "zfpy")
    }

    pub fn parse(codec: &Member, data_type: &DataType) -> Result<Self> {
        let configuration = codec.get("configuration");
        let number = |name| {
            let member = configuration.get(name);
            member.value.as_f64().ok_or_else(|| member.expected("a number"))
        };
        let mode = match configuration.get("mode").integer_or(4, 2, 5)? {
            2 => Mode::Rate(number("rate")?),
            3 => Mode::Precision(number("precision")? as u32),
            // Given no tolerance, numcodecs loses nothing.
            4 => number("tolerance")
                .ok()
                .filter(|own| *own >= 0.0)
                .map_or(Mode::Reversible, Mode::Accuracy),
            _ => Mode::Reversible,
        };
        let is_float = matches!(data_type, DataType::Float32 | DataType::Float64);
        let is_integer = matches!(data_type, DataType::Int32 | DataType::Int64);
        ensure!(
            is_float || is_integer && !matches!(mode, Mode::Accuracy(_)),
            codec.unsupported(format_args!(
                "is ZFP, which cannot code {data_type} so; choose another compressor"
            ))
        );
        Ok(Self { mode, data_type: data_type.clone() })
    }

    /// The codec for a chunk that has been through it before.
    pub fn again(&self) -> Self {
        let mode = match self.mode {
            Mode::Accuracy(tolerance) => Mode::Accuracy(tolerance / FINER_AGAIN),
            mode => mode,
        };
        Self { mode, ..self.clone() }
    }

    /// How far a value may be from the one that was written. It is infinite if there is no bound.
    pub fn tolerance(&self) -> f64 {
        match self.mode {
            Mode::Accuracy(tolerance) => tolerance,
            Mode::Reversible => 0.0,
            _ => f64::INFINITY,
        }
    }

    pub fn encode(&self, chunk: &[u8], shape: &[u64], fill: &[u8]) -> Result<Vec<u8>> {
        match self.data_type {
            DataType::Float32 => self.encode_as::<f32>(chunk, shape, fill),
            DataType::Float64 => self.encode_as::<f64>(chunk, shape, fill),
            DataType::Int32 => self.encode_as::<i32>(chunk, shape, fill),
            _ => self.encode_as::<i64>(chunk, shape, fill),
        }
    }

    pub fn decode(&self, coded: &[u8], count: usize) -> Result<Vec<u8>> {
        fn bytes<T: Sample>(coded: &[u8], count: usize) -> Result<Vec<u8>> {
            decompress::<T>(coded, count).map(|samples| bytemuck::cast_slice(&samples).to_vec())
        }
        match self.data_type {
            DataType::Float32 => bytes::<f32>(coded, count),
            DataType::Float64 => bytes::<f64>(coded, count),
            DataType::Int32 => bytes::<i32>(coded, count),
            _ => bytes::<i64>(coded, count),
        }
    }

    fn encode_as<T: Sample>(&self, chunk: &[u8], shape: &[u64], fill: &[u8]) -> Result<Vec<u8>> {
        let mut samples: Vec<T> =
            chunk.chunks_exact(size_of::<T>()).map(bytemuck::pod_read_unaligned).collect();
        let (dims, fill) = (dimensions::<T>(shape), bytemuck::pod_read_unaligned::<T>(fill));
        let is_missing = |own: &T| *own == fill || own.real().is_nan() && fill.real().is_nan();
        let config = match self.mode {
            _ if samples.iter().any(|own| !own.is_codable() && !is_missing(own)) => None,
            Mode::Accuracy(tolerance) if samples.iter().any(|own| !own.is_codable()) => {
                samples.iter_mut().for_each(|own| *own = rounded(*own, tolerance));
                None
            }
            _ if samples.iter().any(|own| !own.is_codable()) => None,
            Mode::Reversible => None,
            Mode::Accuracy(tolerance) => Some(ZfpConfig::fixed_accuracy(tolerance)),
            Mode::Precision(bits) => Some(ZfpConfig::fixed_precision(bits)),
            Mode::Rate(rate) => {
                let rank = dims.iter().filter(|&&length| length > 0).count() as u32;
                let rank = ZfpDimensionality::try_from(rank).map_err(failed)?;
                let config = ZfpConfig::fixed_rate(
                    rate,
                    T::SCALAR_TYPE,
                    rank,
                    ZfpStreamAlignment::Unaligned,
                );
                Some(config.map_err(failed)?)
            }
        };
        if let Some(config) = config {
            let coded = compress(&samples, dims, &config)?;
            if self.is_within_tolerance(&samples, &coded)? {
                return Ok(coded);
            }
        }
        compress(&samples, dims, &ZfpConfig::reversible())
    }

    /// A block has a fixed number of bits below its largest value, which a small tolerance may need
    /// more than.
    fn is_within_tolerance<T: Sample>(&self, samples: &[T], coded: &[u8]) -> Result<bool> {
        let (tolerance, spare) = (self.tolerance(), 2f64.powi(8 * size_of::<T>() as i32 - 14));
        if samples.iter().all(|own| own.real().abs() < tolerance * spare) {
            return Ok(true);
        }
        let decoded = decompress::<T>(coded, samples.len())?;
        Ok(samples.iter().zip(decoded).all(|(a, b)| (a.real() - b.real()).abs() <= tolerance))
    }
}

/// The nearest multiple of a power of two, which is at most half the tolerance away.
fn rounded<T: Sample>(sample: T, tolerance: f64) -> T {
    let step = f64::from_bits(tolerance.to_bits() & f64::INFINITY.to_bits());
    // Adding 0 turns -0 into 0, which ZFP codes more briefly.
    let near = T::of_real((sample.real() / step).round() * step + 0.0);
    if near.is_codable() { near } else { sample }
}

/// Fastest first. ZFP takes four axes of limited length, so beyond that the slowest are merged.
fn dimensions<T: Sample>(shape: &[u64]) -> [usize; 4] {
    let kept = shape.iter().rev().filter(|&&length| length > 1 || shape.len() < 4);
    let mut lengths: Vec<_> = kept.map(|&length| length as usize).collect();
    loop {
        let dims =
            [0, 1, 2, 3].map(|axis| lengths.get(axis).copied().unwrap_or(usize::from(axis == 0)));
        let fits = lengths.len() <= 4
            && ZfpFieldMetadata { scalar_type: T::SCALAR_TYPE, dims }.to_bits().is_ok();
        match &mut lengths[..] {
            [.., inner, outer] if !fits => *inner *= *outer,
            _ => return dims,
        }
        lengths.pop();
    }
}

fn compress<T: Sample>(samples: &[T], dims: [usize; 4], config: &ZfpConfig) -> Result<Vec<u8>> {
    let field = ZfpField::new(samples, dims).map_err(failed)?;
    let capacity =
        config.maximum_size(T::SCALAR_TYPE, dims).ok_or_else(|| failed("it is too large"))?;
    let mut stream = ZfpBitStream::new(capacity).map_err(failed)?;
    stream.write_header(config, &field.metadata(), ZfpHeaderMask::FULL).map_err(failed)?;
    stream.compress(config, &field).map_err(failed)?;
    stream.into_bytes().map_err(failed)
}

fn decompress<T: Sample>(coded: &[u8], count: usize) -> Result<Vec<T>> {
    let damaged =
        |cause: &dyn std::fmt::Display| error!(Corrupt, "a ZFP chunk is damaged ({cause})");
    let mut stream = ZfpBitStream::from_bytes(coded).map_err(|cause| damaged(&cause))?;
    let header = stream.read_header(ZfpHeaderMask::FULL).map_err(|cause| damaged(&cause))?;
    let is_ours = |own: &ZfpFieldMetadata| {
        let lengths = own.dims.into_iter().filter(|&length| length > 0);
        own.scalar_type == T::SCALAR_TYPE && lengths.fold(1, usize::saturating_mul) == count
    };
    let (metadata, config) = header
        .metadata
        .filter(is_ours)
        .zip(header.config)
        .ok_or_else(|| damaged(&"it has another type or shape"))?;
    let mut samples = vec![T::default(); count];
    let mut field =
        ZfpFieldMut::new(&mut samples, metadata.dims).map_err(|cause| damaged(&cause))?;
    let used = stream.decompress(&config, &mut field).map_err(|cause| damaged(&cause))?;
    ensure!(used <= coded.len().next_multiple_of(8), damaged(&"it ends early"));
    Ok(samples)
}

fn failed(cause: impl std::fmt::Display) -> Error {
    error!(Unsupported, "ZFP cannot code a chunk: {cause}")
}
