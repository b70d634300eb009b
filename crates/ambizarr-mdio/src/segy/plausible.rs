//! Whether a file's samples can be of the format that it states.
//!
//! Only formats of four bytes can be mistaken for one another, since any other would move the trace
//! headers. The first four bits of an IBM float's fraction are not all zero, unless its writer did
//! not normalize it. In IEEE floats those bits are zero in about one word of twelve.

use ambizarr::{Remedy, Result, error};

use super::file::Segy;
use super::samples::word;

/// How many traces are looked at, and how many samples of each.
const TRACES: u64 = 16;
const SAMPLES: usize = 4096;

impl Segy {
    /// The first `length` bytes of a few traces, spread over the file.
    pub fn some_traces(&self, length: usize) -> Result<Vec<Vec<u8>>> {
        let (mut reader, count) = (self.reader()?, self.traces.min(TRACES));
        let read = |at| {
            let trace = (2 * at + 1) * self.traces / (2 * count);
            Ok(reader.bytes(trace, length)?.to_vec())
        };
        (0..count).map(read).collect()
    }

    /// Refuses samples that look like those of another format, unless the user has stated theirs.
    pub fn check_samples(&self) -> Result<()> {
        if self.stated.format.is_some() || self.format.width() != 4 {
            return Ok(());
        }
        let traces = self.some_traces(self.headers_bytes() + 4 * self.samples.min(SAMPLES))?;
        let stored = traces.iter().flat_map(|trace| trace[self.headers_bytes()..].chunks(4));
        let words = stored.map(|bytes| word(bytes, self.format.little_endian) as u32);
        let mut words: Vec<_> = words.filter(|word| word << 1 != 0).collect();
        words.sort_unstable();
        words.dedup();
        let Some((likeness, name)) = likelier(self.format.code, &words) else { return Ok(()) };
        let error = error!(
            InvalidInput,
            "{}: says that its samples are {} (format {}), but they look like {likeness}",
            self.path.display(),
            self.format.name(),
            self.format.code
        );
        Err(match name.map(|name| Remedy::value("sample_format", name)) {
            Some(format) => error.suggest("say what they are, as in {}", [format]),
            None => error.advise("save it in one byte order"),
        })
    }
}

/// What distinct words look like if not like format `code`, and the name of the format to try, if
/// one would read them.
fn likelier(code: u16, words: &[u32]) -> Option<(&'static str, Option<&'static str>)> {
    let count = |test: &dyn Fn(u32) -> bool| words.iter().filter(|&&word| test(word)).count();
    let share = |test: &dyn Fn(u32) -> bool| count(test) as f64 / words.len() as f64;
    // The seven bits that both kinds of float have in their exponent, and the four after them.
    let (exponent, digit) = (|word: u32| word >> 24 & 0x7f, |word: u32| word >> 20 & 0xf);
    // The tails of a wavelet may fade to nothing, but only integers have the top bits of -1.
    let are_floats = |order: fn(u32) -> u32| {
        let usual = share(&|word| (0x20..0x60).contains(&exponent(order(word))));
        let is_fading = usual > 0.25
            && share(&|word| order(word) >> 31 == 1) > 0.2
            && count(&|word| exponent(order(word)) >= 0x60) == 0;
        usual > 0.9 || is_fading
    };
    let are_many = words.len() >= 32;
    // Some writers of IBM floats give their zeros an exponent.
    let unnormalized = count(&|word| digit(word) == 0 && word << 8 != 0);
    let are_ieee = unnormalized >= 3
        && 3 * unnormalized >= count(&|word| digit(word) == 1)
        && share(&|word| digit(word) >= 4) > 0.25;
    // IBM floats that are read as IEEE ones leave a gap between the digits 15 and 1. Samples that
    // swing about zero have no gaps. Others, such as velocities, must reach this one from both sides.
    let beside_a_gap = |power: u32| {
        count(&|word| (exponent(word), digit(word)) == (power, 15)) >= 3
            && count(&|word| (exponent(word), digit(word)) == (power + 1, 1)) >= 12
    };
    let swing = (0.2..0.8).contains(&share(&|word| word >> 31 == 1));
    let are_ibm = words.len() >= 100
        && unnormalized == 0
        && (swing && count(&|word| digit(word) == 1) >= 11 || (0x20..0x60).any(beside_a_gap));
    let are_small_integers = share(&|word| matches!(word >> 24, 0 | 0xff)) > 0.9;
    let are_wild =
        share(&|word| exponent(word) < 0x18) > 0.05 && share(&|word| exponent(word) > 0x68) > 0.05;
    let are_swapped = are_floats(u32::swap_bytes);
    let floats =
        if are_ibm { ("IBM floats", Some("ibm32")) } else { ("IEEE floats", Some("ieee32")) };
    match code {
        1 | 5 if are_many && (are_wild || are_small_integers) && are_swapped => {
            Some(("floats in the other byte order than its headers", None))
        }
        1 | 5 if are_many && (are_wild || are_small_integers) => Some(("integers", Some("int32"))),
        1 if are_ieee => Some(("IEEE floats", Some("ieee32"))),
        5 if are_ibm => Some(floats),
        2 | 10 if are_many && are_floats(|word| word) => Some(floats),
        _ => None,
    }
}
