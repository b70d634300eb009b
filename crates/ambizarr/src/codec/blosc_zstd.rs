//! Blosc frames of zstd blocks, which is what MDIO stores.
//!
//! The C library sets up a zstd context and its buffers for every block or call. Here the thread's
//! own are reused, and a block is decoded straight into its place. Whatever is unusual about a
//! frame is left to the library.

use std::ops::Range;

use super::zstd::{self, Zstd};
use super::{shuffle, trial};
use crate::buffer::Buffer;
use crate::{Result, error};

const HEADER_BYTES: usize = 16;
const SHUFFLED: u8 = 1;
/// The blocks are zstd, and are not split by byte.
const FLAGS: u8 = 4 << 5 | 1 << 4;
/// Higher levels ask for the smallest result, at any cost in time.
const MAX_TRIED_LEVEL: i32 = 5;

/// `None` if the library must do it.
pub(super) fn encode(
    bytes: &[u8],
    level: i32,
    shuffled: bool,
    item: usize,
    block_bytes: usize,
) -> Result<Option<Buffer>> {
    // The library's choices.
    let block_bytes = match block_bytes {
        0 => [0, 32, 64, 128, 256, 256, 512, 512, 512, 1024][level as usize] << 10,
        forced => forced,
    };
    let block_bytes = block_bytes.min(bytes.len()) / item * item;
    if level == 0
        || block_bytes < 1 << 10
        || !matches!(item, 1 | 2 | 4 | 8)
        || !bytes.len().is_multiple_of(item)
    {
        return Ok(None);
    }
    let zstd = Zstd { level: if level < 9 { 2 * level - 1 } else { 22 }, checksum: false };
    let blocks = bytes.chunks(block_bytes);
    let mut frame = Buffer::new(bytes.len() + HEADER_BYTES);
    frame.truncate(HEADER_BYTES + 4 * blocks.len());
    for (number, block) in blocks.enumerate() {
        let mut planes = Buffer::new(block.len());
        let count = if shuffled { item } else { 1 };
        shuffle::bytes(block, count, &mut planes);
        let quick = if level <= MAX_TRIED_LEVEL { trial::encode(&planes, count)? } else { None };
        let coded = quick.map_or_else(|| zstd.encode(&planes), Ok)?;
        // A block of its own length is understood to be stored as it is.
        let (stored, start) =
            (if coded.len() < planes.len() { coded } else { planes }, frame.len());
        if start + 4 + stored.len() > bytes.len() + HEADER_BYTES {
            return Ok(None);
        }
        frame[HEADER_BYTES + 4 * number..][..4].copy_from_slice(&(start as u32).to_le_bytes());
        frame.append(&(stored.len() as u32).to_le_bytes());
        frame.append(&stored);
    }
    let sizes = [bytes.len(), block_bytes, frame.len()].map(|size| (size as u32).to_le_bytes());
    frame[..4].copy_from_slice(&[2, 1, FLAGS | u8::from(shuffled), item as u8]);
    frame[4..HEADER_BYTES].copy_from_slice(sizes.as_flattened());
    Ok(Some(frame))
}

/// Decodes the blocks that hold `needed`, from a frame whose header has been validated. `None` if
/// the library must do it.
pub(super) fn decode(frame: &[u8], into: &mut [u8], needed: Range<usize>) -> Option<Result<()>> {
    let word = |at: usize| Some(u32::from_le_bytes(*frame.get(at..)?.first_chunk()?) as usize);
    let (item, block_bytes) =
        (if frame[2] & SHUFFLED == 0 { 1 } else { frame[3].into() }, word(8)?);
    let is_usual =
        frame[..2] == [2, 1] && frame[2] & !SHUFFLED == FLAGS && matches!(item, 1 | 2 | 4 | 8);
    if !is_usual
        || block_bytes == 0
        || !block_bytes.is_multiple_of(item)
        || !into.len().is_multiple_of(item)
    {
        return None;
    }
    let blocks = into.chunks_mut(block_bytes).enumerate();
    let mut blocks = blocks.take(needed.end.div_ceil(block_bytes)).skip(needed.start / block_bytes);
    Some(blocks.try_for_each(|(number, block)| {
        let damaged = || error!(Corrupt, "a Blosc chunk is damaged");
        let stored = word(HEADER_BYTES + 4 * number)
            .and_then(|start| frame.get(start + 4..)?.get(..word(start)?));
        let stored = stored.ok_or_else(damaged)?;
        let decoded =
            (stored.len() != block.len()).then(|| zstd::decode(stored, block.len())).transpose()?;
        let planes =
            Some(decoded.as_deref().unwrap_or(stored)).filter(|planes| planes.len() == block.len());
        let planes = planes.ok_or_else(damaged)?;
        shuffle::undo_bytes(planes, item, block);
        Ok(())
    }))
}
