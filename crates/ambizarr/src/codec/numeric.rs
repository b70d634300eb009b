//! numcodecs' filters on numbers, with NumPy's arithmetic step by step.

use half::f16;

use crate::dtype::DataType::{self, *};
use crate::support::member::Member;
use crate::{Result, ensure};

#[derive(Clone)]
pub(super) struct Numeric {
    method: Method,
    decoded: DataType,
    pub stored: DataType,
}

#[derive(Clone, Copy, PartialEq)]
enum Method {
    Delta,
    /// Rounds to multiples of one over this power of two.
    Quantize(f64),
    ScaleOffset {
        scale: f64,
        offset: f64,
    },
}

impl Numeric {
    pub fn is_named(name: &str) -> bool {
        matches!(name.trim_start_matches("numcodecs."), "delta" | "quantize" | "fixedscaleoffset")
    }

    pub fn parse(codec: &Member, data_type: &DataType) -> Result<Self> {
        let (name, configuration) = codec.extension()?;
        let decoded = as_number(data_type);
        let named = |key| {
            let member = configuration.get(key).present();
            member.map_or(Ok(decoded.clone()), |member| {
                let numpy = DataType::from_numpy(member.value).ok().filter(|parsed| !parsed.1);
                let parsed = numpy.map_or_else(|| DataType::parse(&member), |own| Ok(own.0))?;
                Ok::<_, crate::Error>(as_number(&parsed))
            })
        };
        let number = |key| {
            let member = configuration.get(key);
            member.value.as_f64().ok_or_else(|| member.expected("a number"))
        };
        let stored = named("astype")?;
        let method = match name.trim_start_matches("numcodecs.") {
            "delta" => Method::Delta,
            "quantize" => {
                let digits = configuration.get("digits").integer(-300, 300)?;
                Method::Quantize(10f64.powi(digits as i32).log2().ceil().exp2())
            }
            _ => Method::ScaleOffset { scale: number("scale")?, offset: number("offset")? },
        };
        let is_real = |own: &DataType| *own != Bool && own.to_f64(&[]).is_some();
        let mixes = method == Method::Delta && is_float(&decoded) != is_float(&stored);
        if named("dtype")? != decoded || !is_real(&decoded) || !is_real(&stored) || mixes {
            return Err(codec.unsupported(format_args!("cannot code {data_type} with these types")));
        }
        Ok(Self { method, decoded, stored })
    }

    /// Whether it commutes with a transpose.
    pub fn is_elementwise(&self) -> bool {
        self.method != Method::Delta
    }

    /// Refuses what would come back as another number, unless that is the `fill` value.
    pub fn encode(&self, chunk: &[u8], fill: &[u8]) -> Result<Vec<u8>> {
        let (from, to) = (&self.decoded, &self.stored);
        if self.method == Method::Delta && !is_float(from) {
            let mut last = 0;
            let steps = integers(from, chunk).map(|at| at - std::mem::replace(&mut last, at));
            let coded = wrapped(to, steps.map(|step| wrap(from, step)));
            let is_fill = chunk == fill;
            ensure!(
                is_fill || self.decode(&coded) == chunk,
                InvalidInput,
                "a difference does not fit {to}"
            );
            return Ok(coded);
        }
        let mut last = 0.0;
        let mut code = |value: f64| match self.method {
            Method::Delta => round(from, value - std::mem::replace(&mut last, value)),
            Method::Quantize(scale) => {
                let scale = round(from, scale);
                round(from, round(from, value * scale).round_ties_even() / scale)
            }
            Method::ScaleOffset { scale, offset } => {
                let shifted = round(from, value - round(from, offset));
                round(from, shifted * round(from, scale)).round_ties_even()
            }
        };
        let values: Vec<_> = reals(from, chunk).into_iter().map(&mut code).collect();
        let coded = cast(to, values.iter().copied());
        let fits = reals(to, &coded).into_iter().zip(values).zip(chunk.chunks(fill.len()));
        let mut fits = fits.map(|((stored, value), element)| stored == value || element == fill);
        ensure!(
            is_float(to) || fits.all(|fits| fits),
            InvalidInput,
            "a value does not fit {to} once it is scaled"
        );
        Ok(coded)
    }

    pub fn decode(&self, coded: &[u8]) -> Vec<u8> {
        let (from, to) = (&self.stored, &self.decoded);
        if self.method == Method::Delta && !is_float(to) {
            let mut sum = 0;
            return wrapped(to, integers(from, coded).map(|step| (sum += step, sum).1));
        }
        let mut sum = 0.0;
        let value = |stored: f64| match self.method {
            Method::Delta => (sum = round(to, sum + round(to, stored)), sum).1,
            Method::Quantize(_) => stored,
            Method::ScaleOffset { scale, offset } => {
                round(from, round(from, stored / round(from, scale)) + round(from, offset))
            }
        };
        cast(to, reals(from, coded).into_iter().map(value))
    }
}

fn as_number(data_type: &DataType) -> DataType {
    if matches!(data_type, DateTime { .. } | TimeDelta { .. }) { Int64 } else { data_type.clone() }
}

fn is_float(data_type: &DataType) -> bool {
    matches!(data_type, Float16 | Float32 | Float64)
}

fn reals(data_type: &DataType, bytes: &[u8]) -> Vec<f64> {
    data_type.to_f64(bytes).unwrap_or_default()
}

/// NumPy computes in an array's own type of float, and in doubles for integers.
fn round(data_type: &DataType, value: f64) -> f64 {
    match data_type {
        Float16 => f16::from_f64(value).into(),
        Float32 => (value as f32).into(),
        _ => value,
    }
}

fn cast(data_type: &DataType, values: impl Iterator<Item = f64>) -> Vec<u8> {
    match data_type {
        Float16 => values.flat_map(|value| f16::from_f64(value).to_le_bytes()).collect(),
        Float32 => values.flat_map(|value| (value as f32).to_le_bytes()).collect(),
        Float64 => values.flat_map(f64::to_le_bytes).collect(),
        _ => wrapped(data_type, values.map(|value| value as i128)),
    }
}

fn integers<'a>(data_type: &'a DataType, bytes: &'a [u8]) -> impl Iterator<Item = i128> + 'a {
    let bits = |element: &[u8]| element.iter().rev().fold(0, |n, &byte| n << 8 | i128::from(byte));
    bytes.chunks_exact(data_type.word()).map(move |element| wrap(data_type, bits(element)))
}

/// The value that an integer type makes of one that overflows it.
fn wrap(data_type: &DataType, value: i128) -> i128 {
    let spare = 128 - 8 * data_type.word();
    match data_type {
        Int8 | Int16 | Int32 | Int64 => value << spare >> spare,
        _ => ((value as u128) << spare >> spare) as i128,
    }
}

fn wrapped(data_type: &DataType, values: impl Iterator<Item = i128>) -> Vec<u8> {
    values.flat_map(|value| value.to_le_bytes().into_iter().take(data_type.word())).collect()
}
