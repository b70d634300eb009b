//! The compressors that new arrays may name.

use std::fmt;
use std::str::FromStr;

use serde_json::{Value, json};

use super::blosc;
use crate::{Error, Result, error};

/// How to compress chunks: `none`, `zstd[:LEVEL]`, `gzip[:LEVEL]`, `blosc[:CNAME[:LEVEL]]`, or for
/// floats `zfp:TOLERANCE`, which changes each value by up to that much.
///
/// ```
/// let compressor: ambizarr::Compressor = "blosc:lz4".parse()?;
/// assert_eq!(compressor.to_string(), "blosc:lz4:5");
/// assert_eq!(ambizarr::Compressor::default().to_string(), "zstd:1");
/// # Ok::<(), ambizarr::Error>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Compressor(Choice);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Choice {
    None,
    Zstd(i32),
    Gzip(i32),
    Blosc(&'static str, i32),
    /// With the bits of its tolerance.
    Zfp(u64),
}

impl Compressor {
    /// No compression.
    pub const NONE: Self = Self(Choice::None);

    /// Its entry in a list of codecs, for elements of `item` bytes. `none` has no entry.
    pub fn to_json(&self, item: usize) -> Option<Value> {
        let (name, configuration) = match self.0 {
            Choice::None => return None,
            Choice::Zstd(level) => ("zstd", json!({"level": level, "checksum": false})),
            Choice::Gzip(level) => ("gzip", json!({"level": level})),
            Choice::Blosc(cname, clevel) => {
                let typesize = if item > 255 { 1 } else { item };
                let shuffle = if item == 1 { "bitshuffle" } else { "shuffle" };
                let configuration = json!({
                    "typesize": typesize, "cname": cname, "clevel": clevel,
                    "shuffle": shuffle, "blocksize": 0,
                });
                ("blosc", configuration)
            }
            Choice::Zfp(bits) => (
                "numcodecs.zfpy",
                json!({"mode": 4, "tolerance": f64::from_bits(bits), "rate": null, "precision": null}),
            ),
        };
        Some(json!({"name": name, "configuration": configuration}))
    }

    /// Whether it changes values.
    pub fn is_lossy(&self) -> bool {
        matches!(self.0, Choice::Zfp(_))
    }

    /// The codecs of a chunk. ZFP takes the place of the `serializer`.
    pub fn after(&self, serializer: Value, item: usize) -> Vec<Value> {
        (!self.is_lossy()).then_some(serializer).into_iter().chain(self.to_json(item)).collect()
    }
}

impl Default for Compressor {
    fn default() -> Self {
        Self(Choice::Zstd(1))
    }
}

impl FromStr for Compressor {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let lowercase = text.to_lowercase();
        let mut parts = lowercase.split(':');
        let level = |part: Option<&str>, default, least, most| match part {
            None => Ok(default),
            Some(part) => (part.parse().ok().filter(|level| (least..=most).contains(level)))
                .ok_or_else(|| {
                    error!(InvalidInput, "the level in `{text}` must be {least} to {most}")
                }),
        };
        let choice = match parts.next() {
            Some("none") => Some(Choice::None),
            Some("zstd") => Some(Choice::Zstd(level(parts.next(), 1, -131_072, 22)?)),
            Some("gzip") => Some(Choice::Gzip(level(parts.next(), 5, 0, 9)?)),
            Some("zfp") => {
                let tolerance = parts.next().and_then(|part| part.parse::<f64>().ok());
                let wrong =
                    || error!(InvalidInput, "`{text}` needs a tolerance above 0, as in zfp:0.01");
                Some(Choice::Zfp(
                    tolerance
                        .filter(|own| own.is_normal() && *own > 0.0)
                        .ok_or_else(wrong)?
                        .to_bits(),
                ))
            }
            Some("blosc") => {
                let wanted = parts.next().unwrap_or("zstd");
                let name =
                    blosc::NAMES.into_iter().find(|name| *name == wanted).ok_or_else(|| {
                        error!(
                            InvalidInput,
                            "Blosc has no `{wanted}`; use {}",
                            blosc::NAMES.join(", ")
                        )
                    })?;
                Some(Choice::Blosc(name, level(parts.next(), 5, 0, 9)?))
            }
            _ => None,
        };
        choice.filter(|_| parts.next().is_none()).map(Self).ok_or_else(|| {
            error!(
                InvalidInput,
                "`{text}` is not a compressor; use none, zstd[:LEVEL], gzip[:LEVEL], \
                 blosc[:CNAME[:LEVEL]] or zfp:TOLERANCE"
            )
        })
    }
}

impl fmt::Display for Compressor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.0 {
            Choice::None => f.write_str("none"),
            Choice::Zstd(level) => write!(f, "zstd:{level}"),
            Choice::Gzip(level) => write!(f, "gzip:{level}"),
            Choice::Zfp(bits) => write!(f, "zfp:{}", f64::from_bits(bits)),
            Choice::Blosc(name, level) => write!(f, "blosc:{name}:{level}"),
        }
    }
}

/// The codec that comes before a compressor.
pub fn little_endian() -> Value {
    json!({"name": "bytes", "configuration": {"endian": "little"}})
}
