//! Finding whether a block of byte planes is worth a deep search for matches.
//!
//! Measured data is mostly noise, which holds none: all that it gains is by entropy coding, and
//! that does best with a table for each plane. So a block is first coded that way, with zstd's
//! quickest search. If even that search beats the entropy, a deeper one will find more.

use super::zstd::Zstd;
use crate::Result;
use crate::buffer::Buffer;

const QUICK: Zstd = Zstd { level: 1, checksum: false };
/// A result below this share of the entropy owes something to matches.
const MIN_SHARE: f32 = 0.93;
/// Where a block shrinks by more, small gains are a large share of it, and the search is quick.
const MAX_SHRINKING: usize = 8;
const WORD_BYTES: usize = 16;
/// Of each plane, about this many words are counted.
const SAMPLED_WORDS: usize = 320;

/// The quickly coded block, unless a deeper search is likely to do better.
pub(super) fn encode(planes: &[u8], count: usize) -> Result<Option<Buffer>> {
    let length = planes.len() / count;
    let coded = QUICK.encode_parts(planes, length)?;
    let entropy = || planes.chunks(length).map(entropy).sum::<f32>();
    let is_noise =
        coded.len() >= planes.len() / MAX_SHRINKING && coded.len() as f32 >= MIN_SHARE * entropy();
    Ok(is_noise.then_some(coded))
}

/// About the bytes that a plane takes if each is coded alone. Runs, such as a trace's mute, cost
/// nothing, since any search finds them.
fn entropy(plane: &[u8]) -> f32 {
    let words = plane.as_chunks::<WORD_BYTES>().0;
    // An odd step does not keep to one column of a chunk.
    let (step, mut counts) = ((words.len() / SAMPLED_WORDS) | 1, [0u32; 256]);
    for word in words.iter().step_by(step).filter(|word| **word != [word[0]; WORD_BYTES]) {
        word.iter().for_each(|&byte| counts[usize::from(byte)] += 1);
    }
    let total = counts.iter().sum::<u32>() as f32;
    let bits = |&count: &u32| count as f32 * (total / count as f32).log2();
    counts.iter().filter(|count| **count > 0).map(bits).sum::<f32>() / 8.0 * step as f32
}
