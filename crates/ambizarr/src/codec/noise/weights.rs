//! The description of a Huffman code: its weights, under finite state entropy (RFC 8878, 4.2.1.2).

use super::bits::Bits;
use super::code::MAX_BITS;

const STATE_BITS: u32 = 6;
const STATES: usize = 1 << STATE_BITS;
const WEIGHTS: usize = MAX_BITS as usize + 1;
/// A greater first byte would announce another kind of description.
const MAX_BYTES: usize = 127;

/// Gives the number of bytes written. `None` if the format or `into` cannot hold them.
pub(super) fn write(weights: &[u8], into: &mut [u8]) -> Option<usize> {
    let (size, into) = into.split_first_mut()?;
    let (shares, mut bits) = (shares(weights), Bits::resume(into, 0));
    write_shares(&shares, &mut bits)?;

    // Two states take turns. A decoder runs through them forwards, so they are found backwards.
    let (earlier, last) = weights.split_last_chunk::<2>()?;
    let states_of = spread(&shares);
    let mut states = [0; 2];
    for (at, &weight) in (earlier.len()..).zip(last) {
        // A weight's first state reads at least one more bit, and the lack of it ends the decoding.
        states[at % 2] = states_of[usize::from(weight)][0];
    }
    for (at, &weight) in earlier.iter().enumerate().rev() {
        let (own, next) = (&states_of[usize::from(weight)], STATES + states[at % 2]);
        let count = (next / own.len()).ilog2();
        bits.add((next % (1 << count)) as u64, count)?;
        states[at % 2] = own[(next >> count) - own.len()];
    }
    bits.add((states[0] << STATE_BITS | states[1]) as u64, 2 * STATE_BITS)?;
    *size = bits.end().filter(|&bytes| bytes <= MAX_BYTES)? as u8;
    Some(1 + usize::from(*size))
}

/// How many states each weight gets. All get one, which spares the format's runs of zeros.
fn shares(weights: &[u8]) -> [usize; WEIGHTS] {
    let mut counts = [0; WEIGHTS];
    weights.iter().for_each(|&weight| counts[usize::from(weight)] += 1);
    let mut shares = counts.map(|count| 1 + count * (STATES - WEIGHTS) / weights.len().max(1));
    let commonest = (0..WEIGHTS).max_by_key(|&weight| counts[weight]).unwrap_or(0);
    shares[commonest] += STATES - shares.iter().sum::<usize>();
    shares
}

/// Each share takes just the bits that what is left of the states could need (RFC 8878, 4.1.1).
fn write_shares(shares: &[usize; WEIGHTS], bits: &mut Bits) -> Option<()> {
    bits.add(u64::from(STATE_BITS - 5), 4)?;
    let mut greatest = STATES as u64 + 1;
    for value in shares.map(|share| share as u64 + 1) {
        let fewer = greatest.ilog2();
        let short = (2 << fewer) - 1 - greatest;
        match value {
            _ if value < short => bits.add(value, fewer),
            _ if value < 1 << fewer => bits.add(value, fewer + 1),
            _ => bits.add(value + short, fewer + 1),
        }?;
        greatest -= value - 1;
    }
    bits.pad()
}

/// The states of each weight, in order.
fn spread(shares: &[usize; WEIGHTS]) -> [Vec<usize>; WEIGHTS] {
    const STEP: usize = STATES / 2 + STATES / 8 + 3;
    let mut states = (0..STATES).map(|number| number * STEP % STATES);
    shares.map(|share| {
        let mut own = Vec::from_iter(states.by_ref().take(share));
        own.sort_unstable();
        own
    })
}
