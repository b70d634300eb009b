//! Working out from a file's headers, which often lie, where its traces are.

use std::io::{Read, Seek, SeekFrom};
use std::ops::Range;

use ambizarr::internal::input::{Input, InputFile};
use ambizarr::{Remedy, Result, ensure, error};

use super::field::{EXTENDED_TEXTS, Field, TRACE_HEADER_BYTES};
use super::file::{
    FORMAT, HEADER_BYTES, INTERVAL, LONG_SAMPLES, PRECISE_INTERVAL, SAMPLES, Segy, Stated,
    TEXT_BYTES, TRACE_COUNT, revision, short_interval,
};
use super::header_fields::HeaderFields;
use super::samples::Format;
use super::survey::census::is_blank;
use super::text;
use super::time::MAX_SAMPLES;
use super::trace_header::{Role, TraceFields};

/// Extended text, and again the trailer, are kept in the dataset's metadata.
const MAX_TEXT_BYTES: u64 = 16 << 20;
const MAX_EXTENSIONS: u64 = 255;

// These came with revision 2.
const FIRST_TRACE: Field = Field::new(3521, 8);
const TRAILERS: Field = Field::new(3529, 4);

struct Parser {
    file: InputFile,
    size: u64,
    header: Vec<u8>,
    format: Format,
    revision: (u8, u8),
    fields: TraceFields,
}

/// One way to cut the file into traces.
#[derive(Clone, Copy)]
struct Framing {
    /// Where the first trace starts.
    start: u64,
    samples: u64,
    format: Format,
}

impl Segy {
    pub fn open(path: &Input, stated: Stated) -> Result<Self> {
        let parse = || Parser::new(path.open()?, stated)?.finish(path, stated);
        parse().map_err(|error| error.at(path.display()))
    }
}

fn after_texts(count: u64) -> u64 {
    (HEADER_BYTES as u64).saturating_add(count.saturating_mul(TEXT_BYTES as u64))
}

impl Parser {
    fn new(mut file: InputFile, stated: Stated) -> Result<Self> {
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
        let found = format(false).or(format(true));
        ensure!(
            found.is_some() || !matches!(header[4..6], [b'S', b'Y'] | [0xe2, 0xe8]),
            Unsupported,
            "starts with a tape label; remove its 128 bytes, as `tail -c +129` does"
        );
        let little_endian =
            found.map_or(header[3296..3300] == [4, 3, 2, 1], |own| own.little_endian);
        let format = stated.format.map(|code| Format { code, little_endian }).or(found);
        let format = format.ok_or_else(|| {
            let code = FORMAT.get(&header, false);
            error!(
                InvalidInput,
                "is not SEG-Y, or has the unknown sample format {code} at byte 3225"
            )
            .suggest("if it is SEG-Y, give {}", [Remedy::option("sample_format")])
        })?;
        FORMAT.set(&mut header, format.code.into(), little_endian);
        let revision = revision(&header);
        if let Some(interval) = stated.interval {
            let is_whole = short_interval(interval) as f64 == interval;
            INTERVAL.set(&mut header, short_interval(interval), little_endian);
            if revision.0 == 2 && (!is_whole || PRECISE_INTERVAL.get(&header, false) != 0) {
                PRECISE_INTERVAL.set(&mut header, interval.to_bits() as i64, little_endian);
            }
        }
        let fields = TraceFields::new(&HeaderFields::default(), &header, little_endian);
        Ok(Self { file, size, format, revision, header, fields })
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

    fn headers_bytes(&self) -> u64 {
        (1 + self.extensions()) * TRACE_HEADER_BYTES as u64
    }

    fn trace_bytes(&self, framing: Framing) -> u64 {
        self.headers_bytes() + framing.samples * framing.format.width() as u64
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
    /// Text has no zero byte, and gives none.
    fn samples_at(&self, offset: u64) -> Result<Option<u64>> {
        let header = self.read(offset..offset.saturating_add(self.headers_bytes()))?;
        let is_a_header = header.len() as u64 == self.headers_bytes() && header.contains(&0);
        Ok(is_a_header.then(|| (self.fields.samples(&header) as u64).min(u32::MAX.into())))
    }

    /// Whether the first trace header gives a length, and the next one is found with the same.
    fn is_proven(&self, framing: Framing) -> Result<bool> {
        let Some(count @ 1..) = self.samples_at(framing.start)? else { return Ok(false) };
        let next = framing.start + self.trace_bytes(framing);
        Ok(match next == self.size {
            true => count == framing.samples,
            false => self.samples_at(next)? == Some(count),
        })
    }

    /// The framings that the trace headers prove, or else those that the binary header allows. The
    /// likeliest comes first.
    fn framings(&self) -> Result<(Vec<Framing>, bool)> {
        let stated = Some(self.newer(LONG_SAMPLES)).filter(|count| *count > 0);
        let (stated, start) = (stated.unwrap_or(self.number(SAMPLES)), self.stated_start()?);
        let (mut proven, mut allowed) = (Vec::new(), Vec::new());
        // Extended text may be announced and absent, or there and not announced.
        let mut after_text = after_texts(0);
        while after_text < after_texts(64) && self.samples_at(after_text)?.is_none() {
            after_text += TEXT_BYTES as u64;
        }
        let is_free = self.revision.0 == 0;
        let starts = [(start, true), (after_texts(0), is_free), (after_text, false)];
        for (at, (start, is_allowed)) in starts.into_iter().enumerate() {
            if starts[..at].iter().any(|&(earlier, _)| earlier == start) {
                continue;
            }
            let own = self.samples_at(start)?.unwrap_or(0);
            let counts = [Some(stated), (own != stated).then_some(own)].into_iter().flatten();
            for samples in counts.filter(|&count| count > 0 && (is_allowed || own == stated)) {
                let framing = Framing { start, samples, format: self.format };
                if self.is_proven(framing)? {
                    proven.push(framing);
                } else if is_allowed && (samples == stated || stated == 0) {
                    allowed.push(framing);
                }
            }
        }
        // A longer trace, or a later start, would step over true trace headers.
        proven.sort_by_key(|framing| (framing.start, framing.samples));
        proven.truncate(1);
        Ok(if proven.is_empty() { (allowed, false) } else { (proven, true) })
    }

    /// Refuses a file whose trace headers lie where samples of another width would put them.
    fn check_width(&self, framing: Framing, is_proven: bool) -> Result<()> {
        for name in ["int8", "int16", "int24", "ieee32", "ieee64"] {
            let format = Format { code: Format::code_of(name)?, ..self.format };
            let other = Framing { format, ..framing };
            ensure!(
                is_proven && format.width() >= self.format.width()
                    || !self.fits(other)
                    || self.body(other) == self.trace_bytes(other) && self.fits(framing)
                    || !self.is_proven(other)?,
                error!(
                    InvalidInput,
                    "its trace headers lie where samples of {} bytes put them, and not where {} \
                     (format {}) does",
                    format.width(),
                    self.format.name(),
                    self.format.code
                )
                .suggest(
                    "say what the samples are, as in {}",
                    [Remedy::value("sample_format", name)]
                )
            );
        }
        Ok(())
    }

    /// Whether whole traces fill the file.
    fn fits(&self, framing: Framing) -> bool {
        let body = self.body(framing);
        body > 0 && body.is_multiple_of(self.trace_bytes(framing))
    }

    /// The bytes of all the traces.
    fn body(&self, framing: Framing) -> u64 {
        let rest = self.size.saturating_sub(framing.start);
        match (self.newer(TRAILERS) as i32, self.newer(TRACE_COUNT)) {
            (-1, traces @ 1..) => traces.saturating_mul(self.trace_bytes(framing)).min(rest),
            (trailers, _) => rest.saturating_sub(trailers.max(0) as u64 * TEXT_BYTES as u64),
        }
    }

    /// Over 32767 in the binary header may be a negative number, and yields to a trace header.
    fn interval(&self, first_header: &[u8]) -> Option<f64> {
        let little = self.format.little_endian;
        let intervals = [
            f64::from_bits(self.newer(PRECISE_INTERVAL)),
            INTERVAL.get(&self.header, little) as f64,
            if self.fields.interval(first_header) == 0.0 {
                self.number(INTERVAL) as f64
            } else {
                0.0
            },
        ];
        intervals.into_iter().find(|interval| interval.is_normal() && *interval > 0.0)
    }

    /// The headers of the first live trace among 0, 1, 3, 7 and so on that has any, or else those of
    /// the first.
    fn live_header(&self, framing: Framing, traces: u64) -> Result<Vec<u8>> {
        let read = |trace: u64| {
            let start = framing.start + trace * self.trace_bytes(framing);
            self.read(start..start + self.headers_bytes())
        };
        let starts_blank = is_blank(&read(0)?);
        for trace in (0..64).map(|power| (1u64 << power) - 1).take_while(|&trace| trace < traces) {
            let headers = read(trace)?;
            // After a blank first header, one that gives another length holds leftovers.
            let is_junk = starts_blank
                && ![0, framing.samples as usize].contains(&self.fields.samples(&headers));
            if self.fields.role(&headers) == Role::Live && !is_blank(&headers) && !is_junk {
                return Ok(headers);
            }
        }
        read(0)
    }

    /// Takes the first framing under which whole traces fill the file.
    fn finish(self, path: &Input, stated: Stated) -> Result<Segy> {
        let extensions = self.extensions();
        ensure!(
            extensions <= MAX_EXTENSIONS,
            InvalidInput,
            "has {extensions} further headers for each trace; the limit is {MAX_EXTENSIONS}"
        );
        let (framings, is_proven) = self.framings()?;
        let fits = |framing: &&Framing| self.fits(**framing);
        let Some(&framing) = framings.iter().find(fits).or(framings.first()) else {
            return Err(error!(
                InvalidInput,
                "gives no number of samples, at byte 3221 or in its first trace"
            ));
        };
        self.check_width(framing, is_proven)?;
        let Framing { start, samples, .. } = framing;
        let (body, trace_bytes) = (self.body(framing), self.trace_bytes(framing));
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
            samples <= MAX_SAMPLES as u64,
            InvalidInput,
            "has {samples} samples a trace; the limit is {MAX_SAMPLES}"
        );
        ensure!(
            start.max(self.size - start - body) <= MAX_TEXT_BYTES,
            InvalidInput,
            "has over the limit of 16 MiB of text before or after its traces"
        );
        let first_header = self.read(start..start + self.headers_bytes())?;
        let mut prologue = self.read(0..start)?;
        prologue[..HEADER_BYTES].copy_from_slice(&self.header);
        Ok(Segy {
            path: path.clone(),
            size: self.size,
            stated,
            prologue,
            epilogue: self.read(start + body..self.size)?,
            format: self.format,
            revision: self.revision,
            samples: samples as usize,
            extensions: extensions as usize,
            traces,
            interval: stated.interval.or(self.interval(&first_header)),
            first_header,
            live_header: self.live_header(framing, traces)?,
        })
    }
}
