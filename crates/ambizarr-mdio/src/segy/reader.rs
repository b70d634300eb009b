//! Reading the traces of a file.

use std::io::{Read, Seek, SeekFrom};

use ambizarr::internal::input::InputFile;
use ambizarr::internal::parallel;
use ambizarr::{Error, Result};

use super::file::Segy;

/// One thread's way into the traces.
pub(crate) struct Reader<'a> {
    pub segy: &'a Segy,
    file: InputFile,
    bytes: Vec<u8>,
    /// The trace and the length that `bytes` starts with.
    held: Option<(u64, usize)>,
}

impl Reader<'_> {
    /// `length` bytes from the start of a trace.
    pub fn bytes(&mut self, trace: u64, length: usize) -> Result<&[u8]> {
        if self.held.take() != Some((trace, length)) {
            self.bytes.resize(self.bytes.len().max(length), 0);
            let offset = self.segy.prologue.len() as u64 + trace * self.segy.trace_bytes() as u64;
            let found = self.file.seek(SeekFrom::Start(offset));
            let read = found.and_then(|_| self.file.read_exact(&mut self.bytes[..length]));
            read.map_err(|error| self.segy.failed(error))?;
        }
        self.held = Some((trace, length));
        Ok(&self.bytes[..length])
    }
}

impl Segy {
    pub fn reader(&self) -> Result<Reader<'_>> {
        Ok(Reader {
            segy: self,
            file: self.path.open().map_err(|error| error.at(self.path.display()))?,
            bytes: Vec::new(),
            held: None,
        })
    }

    fn failed(&self, error: std::io::Error) -> Error {
        Error::from(error).at(self.path.display())
    }

    /// Calls `visit`, on all cores, with each trace's number, headers and `width` slots of `into`.
    pub fn scan_headers<T: Send>(
        &self,
        into: &mut [T],
        width: usize,
        visit: impl Fn(u64, &[u8], &mut [T]) + Sync,
    ) -> Result<()> {
        // Between long traces, seeking beats reading.
        let at_once =
            if self.trace_bytes() > 16 << 10 { 1 } else { (1 << 20) / self.trace_bytes() };
        let per_task = at_once.max(256) * 4;
        parallel::for_each(
            parallel::threads(),
            into.chunks_mut(per_task * width).enumerate(),
            |(task, slots)| {
                let (mut reader, mut trace) = (self.reader()?, (task * per_task) as u64);
                for slots in slots.chunks_mut(at_once * width) {
                    let length =
                        (slots.len() / width - 1) * self.trace_bytes() + self.headers_bytes();
                    for (bytes, slots) in reader
                        .bytes(trace, length)?
                        .chunks(self.trace_bytes())
                        .zip(slots.chunks_mut(width))
                    {
                        visit(trace, &bytes[..self.headers_bytes()], slots);
                        trace += 1;
                    }
                }
                Ok(())
            },
        )
    }
}
