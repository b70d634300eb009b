//! The layout of a shard: coded inner chunks, and an index of where each lies. No I/O.

use std::ops::Range;

use crate::geometry::Dims;
use crate::support::limits;
use crate::{Result, ensure};

/// An offset and a length of all ones mark an inner chunk that is not stored.
const EMPTY: u64 = u64::MAX;
const ENTRY_BYTES: usize = 16;

/// How shards are cut, and how their index is stored.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Sharding {
    pub chunk_shape: Vec<u64>,
    /// The axes as the index nests them, outermost first.
    pub order: Vec<usize>,
    pub index_first: bool,
    pub checksum: bool,
    pub big_endian: bool,
}

/// Where each inner chunk of one shard lies.
pub(crate) struct Index(Vec<[u64; 2]>);

impl Sharding {
    /// The number of inner chunks in a shard of this shape, if it is within the limit.
    pub fn slots(&self, shard_shape: &[u64]) -> Option<usize> {
        let mut counts =
            shard_shape.iter().zip(&self.chunk_shape).map(|(shard, chunk)| shard / chunk);
        let slots = counts.try_fold(1, u64::checked_mul)?;
        (slots <= limits::CHUNKS_PER_SHARD as u64).then_some(slots as usize)
    }

    /// The place in the index of the inner chunk that starts at `position` in its shard.
    pub fn slot(&self, shard_shape: &[u64], position: &Dims<u64>) -> usize {
        let nest = |slot, &axis: &usize| {
            let chunk = self.chunk_shape[axis];
            slot * (shard_shape[axis] / chunk) + position[axis] / chunk
        };
        self.order.iter().fold(0, nest) as usize
    }

    pub fn index_bytes(&self, slots: usize) -> u64 {
        (slots * ENTRY_BYTES + if self.checksum { 4 } else { 0 }) as u64
    }

    /// Where the index lies in a shard of `size` bytes.
    pub fn index_range(&self, slots: usize, size: u64) -> Result<Range<u64>> {
        let bytes = self.index_bytes(slots);
        ensure!(size >= bytes, Corrupt, "is truncated: {size} bytes, but its index takes {bytes}");
        Ok(if self.index_first { 0..bytes } else { size - bytes..size })
    }

    /// Parses the bytes at [`index_range`](Self::index_range), and checks every entry.
    pub fn parse_index(&self, bytes: &[u8], size: u64) -> Result<Index> {
        let (entries, checksum) = bytes.as_chunks::<ENTRY_BYTES>();
        ensure!(
            !self.checksum
                || crc_fast::crc32_iscsi(entries.as_flattened()).to_le_bytes() == checksum,
            Corrupt,
            "the checksum of its index is wrong: the shard is truncated or damaged"
        );
        let index_bytes = bytes.len() as u64;
        let data = if self.index_first { index_bytes..size } else { 0..size - index_bytes };
        let word = |word: u64| if self.big_endian { word.swap_bytes() } else { word };
        let entry = |(slot, entry): (usize, &[u8; ENTRY_BYTES])| {
            let [offset, length] = bytemuck::cast::<_, [u64; 2]>(*entry).map(word);
            let inside = offset >= data.start && offset.saturating_add(length) <= data.end;
            ensure!(
                inside || [offset, length] == [EMPTY; 2],
                Corrupt,
                "its index puts inner chunk {slot} ({length} bytes at {offset}) outside its data, \
                 which ends at {}: the shard is truncated or damaged",
                data.end
            );
            Ok([offset, length])
        };
        entries.iter().enumerate().map(entry).collect::<Result<_>>().map(Index)
    }

    /// The index of a shard whose inner chunks, of these sizes, follow one another in slot order.
    pub fn print_index(&self, sizes: impl ExactSizeIterator<Item = Option<u64>>) -> Vec<u8> {
        let index_bytes = self.index_bytes(sizes.len());
        let mut end = if self.index_first { index_bytes } else { 0 };
        let mut bytes = Vec::with_capacity(index_bytes as usize);
        for size in sizes {
            for word in size.map_or([EMPTY; 2], |size| [end, size]) {
                bytes.extend(if self.big_endian { word.to_be_bytes() } else { word.to_le_bytes() });
            }
            end += size.unwrap_or(0);
        }
        if self.checksum {
            bytes.extend(crc_fast::crc32_iscsi(&bytes).to_le_bytes());
        }
        bytes
    }
}

impl Index {
    /// An unsharded object, as a shard of one chunk.
    pub fn whole(size: u64) -> Self {
        Self(vec![[0, size]])
    }

    pub fn get(&self, slot: usize) -> Option<Range<u64>> {
        let [offset, length] = self.0[slot];
        (offset != EMPTY).then(|| offset..offset + length)
    }
}
