//! Element types.

mod fill;
mod names;
mod numpy;

use std::fmt;

pub(crate) use fill::{default_fill, parse_fill};

/// The type of an array's elements. In memory they are little-endian and packed.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum DataType {
    /// One byte, 0 or 1.
    Bool,
    /// An `i8`.
    Int8,
    /// An `i16`.
    Int16,
    /// An `i32`.
    Int32,
    /// An `i64`.
    Int64,
    /// A `u8`.
    UInt8,
    /// A `u16`.
    UInt16,
    /// A `u32`.
    UInt32,
    /// A `u64`.
    UInt64,
    /// An IEEE 754 half.
    Float16,
    /// An `f32`.
    Float32,
    /// An `f64`.
    Float64,
    /// A real and an imaginary `f32`.
    Complex64,
    /// A real and an imaginary `f64`.
    Complex128,
    /// So many uninterpreted bytes.
    Raw(usize),
    /// A record of named fields, without padding.
    Struct(Vec<(String, DataType)>),
    /// A 64-bit count of `scale` times `unit` since 1970, as in NumPy.
    DateTime {
        /// Such as `s` or `ns`.
        unit: String,
        /// The units in one count.
        scale: u32,
    },
    /// A 64-bit count of `scale` times `unit`, as in NumPy.
    TimeDelta {
        /// Such as `s` or `ns`.
        unit: String,
        /// The units in one count.
        scale: u32,
    },
    /// So many UTF-32 characters, padded with zeros.
    FixedText(usize),
    /// So many bytes, padded with zeros.
    FixedBytes(usize),
    /// UTF-8 text of any length.
    Text,
    /// Bytes of any length.
    Bytes,
    /// A type that this version cannot read, by its stored name.
    Unknown(String),
}

impl DataType {
    /// The bytes in one element, or `None` if that varies or is unknown.
    pub fn size(&self) -> Option<usize> {
        use DataType::*;
        Some(match self {
            Bool | Int8 | UInt8 => 1,
            Int16 | UInt16 | Float16 => 2,
            Int32 | UInt32 | Float32 => 4,
            Int64 | UInt64 | Float64 | Complex64 | DateTime { .. } | TimeDelta { .. } => 8,
            Complex128 => 16,
            Raw(bytes) | FixedBytes(bytes) => *bytes,
            FixedText(characters) => characters.checked_mul(4)?,
            Struct(fields) => {
                fields.iter().try_fold(0usize, |sum, (_, field)| sum.checked_add(field.size()?))?
            }
            Text | Bytes | Unknown(_) => return None,
        })
    }

    /// Whether this is a type of integers, signed or not.
    pub fn is_integer(&self) -> bool {
        self.is_unsigned() || matches!(self, Self::Int8 | Self::Int16 | Self::Int32 | Self::Int64)
    }

    /// Whether this is a type of unsigned integers.
    pub fn is_unsigned(&self) -> bool {
        matches!(self, Self::UInt8 | Self::UInt16 | Self::UInt32 | Self::UInt64)
    }

    /// Reverses the byte order of the elements in `bytes`.
    #[doc(hidden)]
    pub fn swap_bytes(&self, bytes: &mut [u8]) {
        fn swap<const N: usize>(bytes: &mut [u8]) {
            bytes.as_chunks_mut::<N>().0.iter_mut().for_each(|word| word.reverse());
        }
        if let (Self::Struct(fields), Some(size @ 1..)) = (self, self.size()) {
            for mut record in bytes.chunks_exact_mut(size) {
                for (_, field) in fields {
                    let value;
                    (value, record) = record.split_at_mut(field.size().unwrap_or(0));
                    field.swap_bytes(value);
                }
            }
            return;
        }
        match self.word() {
            2 => swap::<2>(bytes),
            4 => swap::<4>(bytes),
            8 => swap::<8>(bytes),
            _ => {}
        }
    }

    /// The elements in `bytes` as the nearest `f64`s, if this is a type of real numbers.
    #[doc(hidden)]
    pub fn to_f64(&self, bytes: &[u8]) -> Option<Vec<f64>> {
        fn each<const N: usize>(bytes: &[u8], value: impl Fn([u8; N]) -> f64) -> Option<Vec<f64>> {
            Some(bytes.as_chunks().0.iter().map(|element| value(*element)).collect())
        }
        match self {
            Self::Bool | Self::UInt8 => each(bytes, |b| u8::from_le_bytes(b).into()),
            Self::UInt16 => each(bytes, |b| u16::from_le_bytes(b).into()),
            Self::UInt32 => each(bytes, |b| u32::from_le_bytes(b).into()),
            Self::UInt64 => each(bytes, |b| u64::from_le_bytes(b) as f64),
            Self::Int8 => each(bytes, |b| i8::from_le_bytes(b).into()),
            Self::Int16 => each(bytes, |b| i16::from_le_bytes(b).into()),
            Self::Int32 => each(bytes, |b| i32::from_le_bytes(b).into()),
            Self::Int64 => each(bytes, |b| i64::from_le_bytes(b) as f64),
            Self::Float16 => each(bytes, |b| half::f16::from_le_bytes(b).into()),
            Self::Float32 => each(bytes, |b| f32::from_le_bytes(b).into()),
            Self::Float64 => each(bytes, f64::from_le_bytes),
            _ => None,
        }
    }

    /// The most bytes that a change of byte order reverses together.
    pub(crate) fn word(&self) -> usize {
        match self {
            Self::Complex64 | Self::FixedText(_) => 4,
            Self::Complex128 => 8,
            Self::Raw(_) | Self::FixedBytes(_) => 1,
            Self::Struct(fields) => fields.iter().map(|field| field.1.word()).max().unwrap_or(1),
            _ => self.size().unwrap_or(1),
        }
    }

    /// The bytes that an element takes in memory, or a guess if that varies.
    pub(crate) fn usual_size(&self) -> u64 {
        self.size().unwrap_or(64) as u64
    }

    pub(crate) fn is_variable(&self) -> bool {
        matches!(self, Self::Text | Self::Bytes)
    }
}

impl fmt::Display for DataType {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Raw(bytes) => write!(f, "r{}", bytes * 8),
            Self::DateTime { unit, scale: 1 } => write!(f, "datetime64[{unit}]"),
            Self::DateTime { unit, scale } => write!(f, "datetime64[{scale}{unit}]"),
            Self::TimeDelta { unit, scale: 1 } => write!(f, "timedelta64[{unit}]"),
            Self::TimeDelta { unit, scale } => write!(f, "timedelta64[{scale}{unit}]"),
            Self::FixedText(length) => write!(f, "U{length}"),
            Self::FixedBytes(length) => write!(f, "S{length}"),
            Self::Struct(_) => f.write_str("struct"),
            Self::Unknown(name) => f.write_str(name),
            simple => f.write_str(simple.simple_name().unwrap_or_default()),
        }
    }
}

/// A Rust type that holds one element. Other types are read and written as bytes.
pub trait Element: sealed::Sealed {
    /// The data type that it holds.
    const DATA_TYPE: DataType;
}

mod sealed {
    pub trait Sealed: bytemuck::Pod {}
}

macro_rules! elements {
    ($($rust:ty => $zarr:ident),+) => {$(
        impl sealed::Sealed for $rust {}
        impl Element for $rust {
            const DATA_TYPE: DataType = DataType::$zarr;
        }
    )+};
}

elements!(i8 => Int8, i16 => Int16, i32 => Int32, i64 => Int64);
elements!(u8 => UInt8, u16 => UInt16, u32 => UInt32, u64 => UInt64);
elements!(f32 => Float32, f64 => Float64, [f32; 2] => Complex64, [f64; 2] => Complex128);
