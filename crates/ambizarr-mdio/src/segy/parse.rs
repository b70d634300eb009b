//! Working out from a file's headers, which often lie, where its traces are.

use std::io::{Read, Seek, SeekFrom};
use std::ops::Range;

use ambizarr::internal::input::{Input, InputFile};
use ambizarr::{Result, ensure, error};

use super::field::{EXTENDED_TEXTS, Field, TRACE_HEADER_BYTES};
use super::file::{
    FORMAT, HEADER_BYTES, INTERVAL, LONG_SAMPLES, SAMPLES, Segy, TEXT_BYTES, TRACE_COUNT,
    TRACE_SAMPLES, revision,
};
use super::samples::Format;
use super::text;

/// Extended text, and again the trailer, are kept in the dataset's metadata.
const MAX_TEXT_BYTES: u64 = 16 << 20;
const MAX_SAMPLES: u64 = 1 << 24;
const MAX_EXTENSIONS: u64 = 255;

const TRACE_INTERVAL: Field = Field::new(117, 2);
// These came with revision 2.
const PRECISE_INTERVAL: Field = Field::new(3273, 8);
const FIRST_TRACE: Field = Field::new(3521, 8);
const TRAILERS: Field = Field::new(3529, 4);

struct Parser {
    file: InputFile,
    size: u64,
    header: Vec<u8>,
    format: Format,
    revision: (u8, u8),
}

/// One way to cut the file into traces.
#[derive(Clone, Copy)]
struct Framing {
    /// Where the first trace starts.
    start: u64,
    samples: u64,
}

impl Segy {
    pub fn open(path: &Input) -> Result<Self> {
        let parse = || Parser::new(path.open()?)?.finish(path);
        parse().map_err(|error| error.at(path.display()))
    }
}

fn after_texts(count: u64) -> u64 {
    (HEADER_BYTES as u64).saturating_add(count.saturating_mul(TEXT_BYTES as u64))
}

impl Parser {
    fn new(mut file: InputFile) -> Result<Self> {
        let (size, mut header) = (file.size()?, vec![0; HEADER_BYTES]);
        ensure!(
            size >= HEADER_BYTES as u64,
            InvalidInput,
            "is not SEG-Y, or is truncated: its {size} bytes are fewer than the {HEADER_BYTES} of \
             the file headers"
        );
        file.read_exact(&mut header)?;
        ensure!(
            header[3296..3300] != [2, 1, 4, 3],
            Unsupported,
            "has its bytes swapped in pairs; save it big-endian or little-endian"
        );
        let format = |little| Format::new(FORMAT.unsigned(&header, little) as u16, little);
        let format = format(false).or(format(true)).ok_or_else(|| {
            let code = FORMAT.get(&header, false);
            error!(
                InvalidInput,
                "is not SEG-Y, or has the unknown sample format {code} at byte 3225"
            )
        })?;
        Ok(Self { file, size, format, revision: revision(&header), header })
    }

    /// As much of `range` as the file has.
    fn read(&self, range: Range<u64>) -> Result<Vec<u8>> {
        let mut bytes = vec![0; range.end.min(self.size).saturating_sub(range.start) as usize];
        (&self.file).seek(SeekFrom::Start(range.start.min(self.size)))?;
        (&self.file).read_exact(&mut bytes)?;
        Ok(bytes)
    }

    fn number(&self, field: Field) -> u64 {
        field.unsigned(&self.header, self.format.little_endian)
    }

    /// A field that revision 2 added. In older files its bytes may hold anything.
    fn newer(&self, field: Field) -> u64 {
        if self.revision.0 == 2 { self.number(field) } else { 0 }
    }

    /// Revision 2.0 counts further headers in four bytes, and 2.1 in the first two.
    fn extensions(&self) -> u64 {
        match self.newer(Field::new(3507, 2)) {
            0 if self.revision.1 == 0 => self.newer(Field::new(3507, 4)),
            count => count,
        }
    }

    fn trace_bytes(&self, samples: u64) -> u64 {
        (1 + self.extensions()) * TRACE_HEADER_BYTES as u64 + samples * self.format.width() as u64
    }

    /// Where the headers say that the first trace starts.
    fn stated_start(&self) -> Result<u64> {
        match (self.newer(FIRST_TRACE), EXTENDED_TEXTS.get(&self.header, self.format.little_endian))
        {
            (0, -1) => {
                let text = self.read(after_texts(0)..after_texts(0) + MAX_TEXT_BYTES)?;
                let ends = |page: &[u8]| {
                    text::decode(page).to_lowercase().replace(' ', "").contains("endtext))")
                };
                let last = text.chunks_exact(TEXT_BYTES).position(ends);
                // Before revision 1 these bytes were free for any use.
                ensure!(
                    last.is_some() || self.revision.0 == 0,
                    InvalidInput,
                    "its extended text has no ((SEG: EndText)) stanza"
                );
                Ok(after_texts(last.map_or(0, |last| last as u64 + 1)))
            }
            (0, count) => Ok(after_texts(count.max(0) as u64)),
            (offset, _) => Ok(offset.max(after_texts(0))),
        }
    }

    /// The number of samples that the trace header at `offset` gives, if the file reaches that far.
    fn samples_at(&self, offset: u64) -> Result<Option<u64>> {
        let header = self.read(offset..offset.saturating_add(TRACE_HEADER_BYTES as u64))?;
        let is_whole = header.len() == TRACE_HEADER_BYTES;
        Ok(is_whole.then(|| TRACE_SAMPLES.unsigned(&header, self.format.little_endian)))
    }

    /// The likeliest first.
    fn framings(&self) -> Result<Vec<Framing>> {
        let stated = Some(self.newer(LONG_SAMPLES)).filter(|count| *count > 0);
        let (stated, mut framings) = (stated.unwrap_or(self.number(SAMPLES)), Vec::new());
        let starts = [Some(self.stated_start()?), (self.revision.0 == 0).then_some(after_texts(0))];
        for start in starts.into_iter().flatten() {
            framings.push(Framing { start, samples: stated });
            // A file that is merely cut short must not be taken for one of shorter traces.
            if let Some(samples) = self.samples_at(start)?
                && (stated == 0
                    || self.samples_at(start + self.trace_bytes(samples))? == Some(samples))
            {
                framings.push(Framing { start, samples });
            }
        }
        framings.retain(|framing| framing.samples > 0);
        Ok(framings)
    }

    /// The bytes of all the traces.
    fn body(&self, Framing { start, samples }: Framing) -> u64 {
        let rest = self.size.saturating_sub(start);
        match (self.newer(TRAILERS) as i32, self.newer(TRACE_COUNT)) {
            (-1, traces @ 1..) => traces.saturating_mul(self.trace_bytes(samples)).min(rest),
            (trailers, _) => rest.saturating_sub(trailers.max(0) as u64 * TEXT_BYTES as u64),
        }
    }

    fn interval(&self, first_header: &[u8]) -> Option<f64> {
        let little = self.format.little_endian;
        let intervals = [
            f64::from_bits(self.newer(PRECISE_INTERVAL)),
            INTERVAL.get(&self.header, little) as f64,
            TRACE_INTERVAL.get(first_header, little) as f64,
            self.number(INTERVAL) as f64,
        ];
        intervals.into_iter().find(|interval| interval.is_normal() && *interval > 0.0)
    }

    /// Takes the first framing under which whole traces fill the file.
    fn finish(self, path: &Input) -> Result<Segy> {
        let extensions = self.extensions();
        ensure!(
            extensions <= MAX_EXTENSIONS,
            InvalidInput,
            "has {extensions} further headers for each trace; the limit is {MAX_EXTENSIONS}"
        );
        let framings = self.framings()?;
        let fits = |framing: &&Framing| {
            let body = self.body(**framing);
            body > 0 && body.is_multiple_of(self.trace_bytes(framing.samples))
        };
        let Some(&framing) = framings.iter().find(fits).or(framings.first()) else {
            return Err(error!(
                InvalidInput,
                "gives no number of samples, at byte 3221 or in its first trace"
            ));
        };
        let Framing { start, samples } = framing;
        let (body, trace_bytes) = (self.body(framing), self.trace_bytes(samples));
        let (traces, rest) = (body / trace_bytes, body % trace_bytes);
        ensure!(body > 0, InvalidInput, "holds no trace");
        ensure!(
            rest == 0 && self.newer(TRACE_COUNT) <= traces,
            InvalidInput,
            "is truncated in trace {} (counting from 1), which has {rest} of its {trace_bytes} \
             bytes; or its traces differ in length, which is not supported",
            traces + 1
        );
        ensure!(
            samples <= MAX_SAMPLES,
            InvalidInput,
            "has {samples} samples a trace; the limit is {MAX_SAMPLES}"
        );
        ensure!(
            start.max(self.size - start - body) <= MAX_TEXT_BYTES,
            InvalidInput,
            "has over the limit of 16 MiB of text before or after its traces"
        );
        let first_header = self.read(start..start + self.trace_bytes(0))?;
        Ok(Segy {
            path: path.clone(),
            size: self.size,
            prologue: self.read(0..start)?,
            epilogue: self.read(start + body..self.size)?,
            format: self.format,
            revision: self.revision,
            samples: samples as usize,
            extensions: extensions as usize,
            traces,
            interval: self.interval(&first_header),
            first_header,
        })
    }
}
