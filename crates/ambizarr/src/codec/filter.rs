//! Codecs from bytes to bytes.

use std::ops::Range;

use super::blosc::Blosc;
use super::deflate::Deflate;
use super::foreign;
use super::inflation::inflates;
use super::zstd::Zstd;
use crate::buffer::{Blob, Buffer};
use crate::support::member::Member;
use crate::{Result, ensure, error};

#[derive(Clone)]
pub(super) enum Filter {
    Crc32c,
    Fletcher32,
    Lz4,
    Zstd(Zstd),
    Deflate(Deflate),
    Blosc(Blosc),
    Foreign(foreign::Filter),
}

/// A coded chunk that `had` a CRC-32C at its end or not, for an array that `wants` one or not.
pub(crate) fn change_checksum(coded: bytes::Bytes, had: bool, wants: bool) -> bytes::Bytes {
    match (had, wants) {
        (true, false) => coded.slice(..coded.len().saturating_sub(4)),
        (false, true) => [&coded[..], &Filter::Crc32c.checksum(&coded)[..]].concat().into(),
        _ => coded,
    }
}

impl Filter {
    /// `None` if the codec is not one from bytes to bytes that we know.
    pub fn parse(codec: &Member, item: usize) -> Result<Option<Self>> {
        let (name, configuration) = codec.extension()?;
        Ok(Some(match name.strip_prefix("numcodecs.").unwrap_or(name) {
            "crc32c" => configuration.only(&[]).map(|()| Self::Crc32c)?,
            "fletcher32" => Self::Fletcher32,
            "lz4" => Self::Lz4,
            "zstd" => Self::Zstd(Zstd::parse(&configuration)?),
            "gzip" => Self::Deflate(Deflate::parse(&configuration, true)?),
            "zlib" => Self::Deflate(Deflate::parse(&configuration, false)?),
            "blosc" => Self::Blosc(Blosc::parse(&configuration, item)?),
            _ => return Ok(foreign::Filter::parse(codec)?.map(Self::Foreign)),
        }))
    }

    pub fn encode(&self, mut bytes: Buffer) -> Result<Buffer> {
        match self {
            Self::Crc32c | Self::Fletcher32 => {
                bytes.append(&self.checksum(&bytes));
                Ok(bytes)
            }
            Self::Lz4 => Ok(lz4_flex::compress_prepend_size(&bytes).into()),
            Self::Zstd(zstd) => zstd.encode(&bytes),
            Self::Deflate(deflate) => deflate.encode(&bytes),
            Self::Blosc(blosc) => blosc.encode(&bytes),
            Self::Foreign(foreign) => foreign.encode(&bytes).map(Buffer::from),
        }
    }

    fn checksum(&self, bytes: &[u8]) -> [u8; 4] {
        if matches!(self, Self::Crc32c) { crc_fast::crc32_iscsi(bytes) } else { fletcher32(bytes) }
            .to_le_bytes()
    }

    /// Gives at most `limit` bytes. With `needed`, the others may be arbitrary.
    pub fn decode(
        &self,
        mut bytes: Blob,
        limit: usize,
        needed: Option<Range<usize>>,
    ) -> Result<Blob> {
        Ok(match self {
            Self::Lz4 => {
                let damaged = |cause| error!(Corrupt, "an lz4 chunk is damaged ({cause})");
                let (size, block) = lz4_flex::block::uncompressed_size(&bytes).map_err(damaged)?;
                ensure!(size <= limit, inflates("lz4", limit));
                lz4_flex::decompress(block, size).map_err(damaged)?.into()
            }
            Self::Crc32c | Self::Fletcher32 => {
                let split = bytes.split_last_chunk();
                let sound = split.is_some_and(|(data, sum)| self.checksum(data) == *sum);
                ensure!(sound, Corrupt, "the checksum of a chunk is wrong");
                bytes.truncate(bytes.len() - 4);
                bytes
            }
            Self::Zstd(_) => match needed {
                Some(needed) => super::zstd::decode_up_to(&bytes, limit, needed.end)?.into(),
                None => super::zstd::decode(&bytes, limit)?.into(),
            },
            Self::Deflate(deflate) => deflate.decode(&bytes, limit)?.into(),
            Self::Blosc(_) => super::blosc::decode(&bytes, limit, needed)?.into(),
            Self::Foreign(foreign) => foreign.decode(&bytes, limit)?.into(),
        })
    }
}

/// HDF5's: over big-endian words, of which the last may lack its low byte.
pub fn fletcher32(bytes: &[u8]) -> u32 {
    let fold = |sum: u32| (sum & 0xffff) + (sum >> 16);
    let (low, high) = bytes.chunks(2).fold((0, 0), |(low, high), word| {
        let low = fold(low + u32::from(u16::from_be_bytes([word[0], *word.get(1).unwrap_or(&0)])));
        (low, fold(high + low))
    });
    high << 16 | low
}
