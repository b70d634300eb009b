//! The Huffman code of one block.

use multiversion::multiversion;

use super::bits::Bits;

/// The longest code that the format allows.
pub(super) const MAX_BITS: u8 = 11;
/// About so many bytes of a block are counted, in runs.
const SAMPLED_BYTES: usize = 12 << 10;
const RUN_BYTES: usize = 64;
/// Each value that a sample lacks still needs a code, and lengthens the others by 0.01%.
const MAX_UNSEEN: usize = 40;

/// For each value of a byte: its bits, and their number, which is 0 if it does not occur.
pub(super) struct Code {
    pub bits: [u16; 256],
    pub lengths: [u8; 256],
}

impl Code {
    /// `None` if no code would shrink the block by a 64th, no one code suits it, or it has one value.
    pub fn of(block: &[u8]) -> Option<Self> {
        let counts = estimate(block)?;
        let lengths = lengths(&counts)?;
        let coded = counts.iter().zip(lengths).map(|(count, length)| count * u32::from(length));
        let plain = 8 * counts.iter().sum::<u32>();
        (coded.sum::<u32>() < plain - plain / 64).then(|| Self::canonical(lengths))
    }

    /// The format gives the lowest bits to the longest codes, and among those to the lowest values.
    fn canonical(lengths: [u8; 256]) -> Self {
        let mut counts = [0; MAX_BITS as usize + 1];
        lengths.iter().for_each(|&length| counts[usize::from(length)] += 1);
        let mut next = [0; MAX_BITS as usize + 1];
        for length in (1..next.len() - 1).rev() {
            next[length] = (next[length + 1] + counts[length + 1]) / 2;
        }
        let take = |length: u8| {
            next[usize::from(length)] += 1;
            next[usize::from(length)] - 1
        };
        Self { bits: lengths.map(take), lengths }
    }

    /// The lengths as the format states them. That of the greatest value is implied.
    pub fn weights(&self) -> Vec<u8> {
        let longest = self.lengths.into_iter().max().unwrap_or(0);
        let last = self.lengths.iter().rposition(|&length| length > 0).unwrap_or(0);
        let weight = |&length: &u8| if length == 0 { 0 } else { longest + 1 - length };
        self.lengths[..last].iter().map(weight).collect()
    }

    /// Adds the codes of some bytes, from the last to the first.
    pub fn append_from_end<'a>(&self, bytes: &[u8], into: Bits<'a>) -> Option<Bits<'a>> {
        append_from_end(self, bytes, into)
    }
}

#[multiversion(targets("x86_64+avx2+bmi2"))]
fn append_from_end<'a>(code: &Code, bytes: &[u8], mut into: Bits<'a>) -> Option<Bits<'a>> {
    #[inline(always)]
    fn joined(code: &Code, group: &[u8]) -> (u64, u32) {
        let (mut word, mut count) = (0, 0);
        for &byte in group {
            let length = u32::from(code.lengths[usize::from(byte)]);
            word = word << length | u64::from(code.bits[usize::from(byte)]);
            count += length;
        }
        (word, count)
    }
    let (first, groups) = bytes.as_rchunks::<5>();
    for group in groups.iter().rev() {
        let (word, count) = joined(code, group);
        into.add(word, count)?;
    }
    let (word, count) = joined(code, first);
    into.add(word, count).map(|()| into)
}

/// About how often each value occurs, in any unit. It is 0 only for one that does not. `None` if the
/// block's halves differ so much that the library, which splits blocks, would save about 1.5%.
fn estimate(block: &[u8]) -> Option<[u32; 256]> {
    let step = (block.len() / SAMPLED_BYTES).max(1);
    let sample = |half: &[u8]| {
        // Runs at even steps could keep to some columns of a chunk.
        let run = |(number, stretch): (u32, _)| {
            let skipped = (number.wrapping_mul(0x9e37_79b9) >> 16) as usize % step;
            <[u8]>::chunks(stretch, RUN_BYTES).nth(skipped)
        };
        count((0..).zip(half.chunks(step * RUN_BYTES)).filter_map(run))
    };
    let [first, second] = <[_; 2]>::from(block.split_at(block.len() / 2)).map(sample);
    let mut counts: [u32; 256] = std::array::from_fn(|value| first[value] + second[value]);
    let chi_square =
        |value: usize| first[value].abs_diff(second[value]).pow(2) / counts[value].max(1);
    if (0..256).map(chi_square).sum::<u32>() > counts.iter().sum::<u32>() / 8 {
        return None;
    }
    let [least, greatest] = extremes(block).map(usize::from);
    let possible = &mut counts[least..=greatest];
    if possible.iter().filter(|count| **count == 0).count() > MAX_UNSEEN {
        return Some(count(block.chunks(RUN_BYTES)));
    }
    possible.iter_mut().for_each(|count| *count = (*count).max(1));
    Some(counts)
}

fn count<'a>(runs: impl Iterator<Item = &'a [u8]>) -> [u32; 256] {
    // Neighbours are often equal, and would wait for each other's counter.
    let mut counts = [[0; 256]; 4];
    for (groups, rest) in runs.map(<[u8]>::as_chunks::<4>) {
        for group in groups {
            (0..4).for_each(|lane| counts[lane][usize::from(group[lane])] += 1);
        }
        rest.iter().for_each(|&byte| counts[0][usize::from(byte)] += 1);
    }
    std::array::from_fn(|value| counts.iter().map(|lane| lane[value]).sum())
}

#[multiversion(targets("x86_64+avx2"))]
fn extremes(bytes: &[u8]) -> [u8; 2] {
    let (mut least, mut greatest) = (u8::MAX, 0);
    for &byte in bytes {
        (least, greatest) = (least.min(byte), greatest.max(byte));
    }
    [least, greatest]
}

/// Huffman's lengths, with rare values counted as commoner until no code is too long.
fn lengths(counts: &[u32; 256]) -> Option<[u8; 256]> {
    // Each has its count above its value.
    let all = (0..).zip(counts).filter(|own| *own.1 > 0).map(|(value, count)| count << 8 | value);
    let mut leaves: Vec<u32> = all.collect();
    leaves.sort_unstable();
    let mut floor = counts.iter().sum::<u32>() >> MAX_BITS;
    while leaves.len() > 1 {
        let depths = depths(leaves.iter().map(|leaf| (leaf >> 8).max(floor)).collect());
        if depths.iter().all(|&depth| depth <= MAX_BITS) {
            let mut lengths = [0; 256];
            leaves
                .iter()
                .zip(depths)
                .for_each(|(leaf, depth)| lengths[*leaf as usize % 256] = depth);
            return Some(lengths);
        }
        floor += floor / 4 + 1;
    }
    None
}

/// The depth of each leaf in Huffman's tree, given their counts in rising order.
fn depths(mut counts: Vec<u32>) -> Vec<u8> {
    // Inner nodes follow the leaves, and are made in rising order too.
    let (leaves, nodes) = (counts.len(), 2 * counts.len() - 1);
    let (mut parents, mut leaf, mut inner) = (vec![0; nodes], 0, leaves);
    for node in leaves..nodes {
        let mut total = 0;
        for _ in 0..2 {
            let takes_a_leaf = leaf < leaves && (inner == node || counts[leaf] <= counts[inner]);
            let child = if takes_a_leaf { &mut leaf } else { &mut inner };
            (parents[*child], total) = (node, total + counts[*child]);
            *child += 1;
        }
        counts.push(total);
    }
    let mut depths = vec![0; nodes];
    (0..nodes - 1).rev().for_each(|node| depths[node] = depths[parents[node]] + 1);
    depths.truncate(leaves);
    depths
}
