//! Codecs from bytes to bytes.

use std::ops::Range;

use super::blosc::Blosc;
use super::deflate::Deflate;
use super::foreign;
use super::zstd::Zstd;
use crate::buffer::{Blob, Buffer};
use crate::support::member::Member;
use crate::{Result, ensure};

#[derive(Clone)]
pub(super) enum Filter {
    Crc32c,
    Zstd(Zstd),
    Deflate(Deflate),
    Blosc(Blosc),
    Foreign(foreign::Filter),
}

impl Filter {
    /// `None` if the codec is not one from bytes to bytes that we know.
    pub fn parse(codec: &Member, item: usize) -> Result<Option<Self>> {
        let (name, configuration) = codec.extension()?;
        Ok(Some(match name.strip_prefix("numcodecs.").unwrap_or(name) {
            "crc32c" => configuration.only(&[]).map(|()| Self::Crc32c)?,
            "zstd" => Self::Zstd(Zstd::parse(&configuration)?),
            "gzip" => Self::Deflate(Deflate::parse(&configuration, true)?),
            "zlib" => Self::Deflate(Deflate::parse(&configuration, false)?),
            "blosc" => Self::Blosc(Blosc::parse(&configuration, item)?),
            _ => return Ok(foreign::Filter::parse(codec)?.map(Self::Foreign)),
        }))
    }

    pub fn encode(&self, mut bytes: Buffer) -> Result<Buffer> {
        match self {
            Self::Crc32c => {
                bytes.append(&crc32c::crc32c(&bytes).to_le_bytes());
                Ok(bytes)
            }
            Self::Zstd(zstd) => zstd.encode(&bytes),
            Self::Deflate(deflate) => deflate.encode(&bytes),
            Self::Blosc(blosc) => blosc.encode(&bytes),
            Self::Foreign(foreign) => foreign.encode(&bytes).map(Buffer::from),
        }
    }

    /// Gives at most `limit` bytes. With `needed`, the others may be arbitrary.
    pub fn decode(
        &self,
        mut bytes: Blob,
        limit: usize,
        needed: Option<Range<usize>>,
    ) -> Result<Blob> {
        Ok(match self {
            Self::Crc32c => {
                let split = bytes.split_last_chunk();
                let sound =
                    split.is_some_and(|(data, sum)| crc32c::crc32c(data).to_le_bytes() == *sum);
                ensure!(sound, Corrupt, "the checksum of a chunk is wrong");
                bytes.truncate(bytes.len() - 4);
                bytes
            }
            Self::Zstd(_) => super::zstd::decode(&bytes, limit)?.into(),
            Self::Deflate(deflate) => deflate.decode(&bytes, limit)?.into(),
            Self::Blosc(_) => super::blosc::decode(&bytes, limit, needed)?.into(),
            Self::Foreign(foreign) => foreign.decode(&bytes, limit)?.into(),
        })
    }
}
