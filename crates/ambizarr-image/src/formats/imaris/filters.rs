//! Undoing the filters that an HDF5 chunk has passed through.

use ambizarr::internal::{fletcher32, unshuffle};
use ambizarr::{Result, ensure};
use openreadout_codecs::{hdf5_lz4_decode, lzf_decode, zlib_decode};

use super::hdf5::unsupported;
use crate::error::damaged;

const CHECKSUM_BYTES: usize = 4;

#[derive(Clone, Copy, Debug)]
pub(super) enum Filter {
    Deflate,
    Shuffle,
    Fletcher32,
    Lzf,
    Lz4,
}

impl Filter {
    pub fn of(stored: &hdf5_pure::Filter) -> Result<Self> {
        Ok(match stored.id {
            1 => Self::Deflate,
            2 => Self::Shuffle,
            3 => Self::Fletcher32,
            32000 => Self::Lzf,
            32004 => Self::Lz4,
            _ => return Err(unsupported(format_args!("filter {stored}"))),
        })
    }

    /// `size` is that of the decoded chunk, and `item` that of its elements.
    pub fn undo(self, mut bytes: Vec<u8>, size: usize, item: usize) -> Result<Vec<u8>> {
        // With a byte to spare, zlib reads on to its own checksum.
        let limit = size + CHECKSUM_BYTES + 1;
        match self {
            Self::Deflate => zlib_decode(&bytes, limit).map_err(damaged),
            Self::Lzf => lzf_decode(&bytes, limit).map_err(damaged),
            Self::Lz4 => {
                let claimed = bytes.first_chunk().map(|length| u64::from_be_bytes(*length));
                ensure!(claimed < Some(limit as u64), damaged("an LZ4 chunk claims too much"));
                hdf5_lz4_decode(&bytes).map_err(damaged)
            }
            Self::Shuffle => {
                // Bytes after the last whole element stay where they are.
                let (mut elements, whole) = (bytes.clone(), bytes.len() / item * item);
                unshuffle(&bytes[..whole], item, &mut elements[..whole]);
                Ok(elements)
            }
            Self::Fletcher32 => {
                let split = bytes.split_last_chunk::<CHECKSUM_BYTES>();
                let is_sound =
                    split.is_some_and(|(data, sum)| fletcher32(data).to_le_bytes() == *sum);
                ensure!(is_sound, damaged("the checksum of a chunk is wrong"));
                bytes.truncate(bytes.len() - CHECKSUM_BYTES);
                Ok(bytes)
            }
        }
    }
}
