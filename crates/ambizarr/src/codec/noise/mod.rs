//! Zstandard frames of measured data, in which nothing repeats.
//!
//! All that zstd gains on an image's noise is by Huffman coding. It still searches the chunk, counts
//! every byte and codes them one at a time, which is half the work of an ingest. So a chunk in which
//! a probe finds no repeats gets a frame of literals alone (RFC 8878), with a code from a sample of
//! its bytes. Any decoder reads that, and anything else is left to the library.

mod bits;
mod code;
#[cfg(target_arch = "x86_64")]
mod vectors;
mod weights;

use bits::Bits;
use code::Code;

use super::zstd::BLOCK_BYTES;

/// In a smaller chunk, making the code takes longer than it saves.
const SMALLEST_BYTES: usize = 48 << 10;
/// The magic number, and a header that states the content's size in four bytes and one block's window.
const FRAME_START: [u8; 6] = [0x28, 0xb5, 0x2f, 0xfd, 0b1000_0000, 7 << 3];
const STREAMS: usize = 4;

/// Writes a frame, and gives its length. `None` if the library would do better, or it does not fit.
pub(super) fn encode(bytes: &[u8], into: &mut [u8]) -> Option<usize> {
    let size = u32::try_from(bytes.len()).ok()?;
    if bytes.len() < SMALLEST_BYTES || repeats(bytes) {
        return None;
    }
    let header = [&FRAME_START[..], &size.to_le_bytes()].concat();
    into.get_mut(..header.len())?.copy_from_slice(&header);
    // Blocks of equal size, so that the last is not a tiny one.
    let blocks = bytes.chunks(bytes.len().div_ceil(bytes.len().div_ceil(BLOCK_BYTES)));
    let count = blocks.len();
    (1..).zip(blocks).try_fold(header.len(), |end, (number, block)| {
        Some(end + encode_block(block, number == count, &mut into[end..])?)
    })
}

/// A compressed block: its header, that of its literals, their code, the sizes of three of their
/// four streams, the streams, and a count of no sequences.
fn encode_block(block: &[u8], is_last: bool, into: &mut [u8]) -> Option<usize> {
    const COMPRESSED: u64 = 2;
    const LARGE_IN_FOUR_STREAMS: u64 = 3;
    let code = Code::of(block)?;
    let (headers, literals) = into.split_first_chunk_mut::<8>()?;
    let sizes_at = weights::write(&code.weights(), literals)?;
    let mut end = sizes_at + 2 * (STREAMS - 1);
    for (number, stream) in block.chunks(block.len().div_ceil(STREAMS)).enumerate() {
        let size = encode_stream(stream, &code, literals.get_mut(end..)?)?;
        if number < STREAMS - 1 {
            let size = u16::try_from(size).ok()?.to_le_bytes();
            literals[sizes_at + 2 * number..][..2].copy_from_slice(&size);
        }
        end += size;
    }
    *literals.get_mut(end)? = 0;
    let content = 5 + end + 1;
    let own = u64::from(is_last) | COMPRESSED << 1 | (content as u64) << 3;
    let sizes = (block.len() as u64) << 4 | (end as u64) << 22;
    *headers = (own | (COMPRESSED | LARGE_IN_FOUR_STREAMS << 2 | sizes) << 24).to_le_bytes();
    (content < block.len()).then_some(3 + content)
}

/// A decoder reads a stream from its end, so the last byte is coded first.
fn encode_stream(bytes: &[u8], code: &Code, into: &mut [u8]) -> Option<usize> {
    #[cfg(target_arch = "x86_64")]
    let (rest, position) = vectors::encode_from_end(bytes, code, into);
    #[cfg(not(target_arch = "x86_64"))]
    let (rest, position) = (bytes, 0);
    code.append_from_end(rest, Bits::resume(into, position))?.end()
}

/// Whether so much of some bytes repeats what came before that a search for matches would pay.
///
/// It notes the word at every `STRIDE`th byte. At some spots it looks for `STRIDE` neighbouring
/// words, of which one meets a noted word whatever the distance of the repeat. It notes those too,
/// for short repeats that keep to other columns.
fn repeats(bytes: &[u8]) -> bool {
    const STRIDE: usize = 64;
    const MIN_SPOTS: usize = 32;
    /// Spots are at most so many strides apart, and one in so many may find a repeat.
    const SPACING: usize = 64;
    // Six bytes are the shortest match of zstd's level 1.
    let hash = |at: usize| {
        let word = u64::from_le_bytes(*bytes[at..].first_chunk().expect("a stride from the end"));
        (word << 16).wrapping_mul(0x9e37_79b9_7f4a_7c15)
    };
    // As many words as that level's window has.
    let bits = (bytes.len() / STRIDE).ilog2().min(13) + 1;
    let place = |hash: u64| ((hash >> (64 - bits)) as usize, (hash >> 16) as u32 | 1);
    let (mut noted, gap) =
        (vec![0; 1 << bits], (bytes.len() / STRIDE / MIN_SPOTS).min(SPACING) | 1);
    let (strides, mut near, mut hits) = (bytes.len() / STRIDE - 1, [0; 1024], 0);
    for number in 0..strides {
        let start = number * STRIDE;
        if number % gap == gap / 2 {
            let mut is_found = false;
            for hash in (start..start + STRIDE).map(hash) {
                let ((slot, mark), near) =
                    (place(hash), &mut near[hash.rotate_left(10) as usize % 1024]);
                is_found |= (noted[slot] == mark) | (std::mem::replace(near, mark) == mark);
            }
            hits += usize::from(is_found);
            if hits * SPACING >= strides / gap {
                return true;
            }
        }
        let (slot, mark) = place(hash(start));
        noted[slot] = mark;
    }
    false
}

#[cfg(test)]
mod tests;
