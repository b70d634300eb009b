//! Telling SEG-Y files apart by their traces, whatever they are called and wherever they lie.

use std::ops::Range;

use ambizarr::Result;
use ambizarr::internal::parallel;
use crc_fast::crc32_iscsi;
use serde::{Deserialize, Serialize};

use super::file::Segy;
use super::reader::Reader;

/// Two checksums of all of a file's traces. Each is the sum, modulo 2^32, of the CRC-32C of that part
/// of trace `n` times `2n + 1`, so that threads can share the work in any way.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Fingerprint {
    pub headers: u32,
    pub samples: u32,
}

impl Fingerprint {
    /// Reads the whole file. `visit` gets each run of traces, and a reader that holds it already.
    pub fn of<'a>(
        file: &'a Segy,
        visit: impl Fn(Range<u64>, Reader<'a>) -> Result<()> + Sync,
    ) -> Result<Self> {
        let step = (1usize << 20).div_ceil(file.trace_bytes());
        let parts = parallel::map(parallel::threads(), (0..file.traces).step_by(step), |first| {
            let (run, mut reader) = (first..file.traces.min(first + step as u64), file.reader()?);
            let bytes = reader.bytes(first, (run.end - first) as usize * file.trace_bytes())?;
            let of_trace = |(trace, number): (&[u8], u64)| {
                let (headers, samples) = trace.split_at(file.headers_bytes());
                let weighted = |part| crc32_iscsi(part).wrapping_mul((2 * number + 1) as u32);
                Self { headers: weighted(headers), samples: weighted(samples) }
            };
            let sum = bytes
                .chunks(file.trace_bytes())
                .zip(first..)
                .map(of_trace)
                .fold(Self::default(), Self::plus);
            visit(run, reader).map(|()| sum)
        })?;
        Ok(parts.into_iter().fold(Self::default(), Self::plus))
    }

    fn plus(self, other: Self) -> Self {
        Self {
            headers: self.headers.wrapping_add(other.headers),
            samples: self.samples.wrapping_add(other.samples),
        }
    }
}
