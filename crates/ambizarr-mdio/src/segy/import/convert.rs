//! From the bytes of traces to the elements of each variable.

use std::borrow::Cow;
use std::sync::atomic::Ordering::Relaxed;

use ambizarr::{DataType, Error, Remedy, Result, ensure, error};

use super::traces::{CoordinateVariable, Traces};
use crate::segy::field::{Field, TRACE_HEADER_BYTES};
use crate::segy::file::Segy;
use crate::segy::fingerprint::Fingerprint;
use crate::segy::reader::Reader;
use crate::segy::samples::Decoded;
use crate::segy::time::Extent;
use crate::segy::trace_header::{Role, is_a_scalar};

/// Neighbouring traces, as the variables hold them.
#[derive(Default)]
pub(super) struct Run {
    pub samples: Vec<u8>,
    pub records: Vec<u8>,
    pub extents: Vec<u8>,
    pub extensions: Vec<u8>,
    pub coordinates: Vec<Vec<u8>>,
    /// For each oddly spelled trace, its place in the run and its stored words.
    pub spellings: Vec<(usize, Vec<u8>)>,
}

impl<'a> Traces<'a> {
    /// Converts every trace and stores none, to find a sample that the amplitude cannot hold. The same
    /// pass gives each file's fingerprint.
    pub fn check_samples(&self) -> Result<Vec<Fingerprint>> {
        let check = |(file, start): (&'a Segy, u32)| {
            Fingerprint::of(file, |run, reader| {
                let traces = Vec::from_iter(run.map(|trace| start + trace as u32));
                self.convert(&traces, &mut Some(reader)).map(drop)
            })
        };
        self.survey.numbered().map(check).collect()
    }

    /// Traces that follow one another in a file are read together. `reader` keeps a file open.
    pub(super) fn convert(&self, traces: &[u32], reader: &mut Option<Reader<'a>>) -> Result<Run> {
        let (sample_bytes, record_bytes) = (self.sample_bytes(), self.mapping.record_bytes);
        let (samples, records) =
            (vec![0; traces.len() * sample_bytes], vec![0; traces.len() * record_bytes]);
        let mut run = Run {
            samples,
            records,
            coordinates: vec![Vec::new(); self.coordinates.len()],
            ..Run::default()
        };
        let mut at = 0;
        for neighbours in traces.chunk_by(|a, b| a + 1 == *b && self.survey.find(*b).1 > 0) {
            let (file, first) = self.survey.find(neighbours[0]);
            let segy = &self.survey.files[file];
            let reader = match reader.take().filter(|reader| std::ptr::eq(reader.segy, segy)) {
                Some(open) => reader.insert(open),
                None => reader.insert(segy.reader()?),
            };
            let (little, fields) = (segy.format.little_endian, &self.fields[file]);
            for trace in reader
                .bytes(first, neighbours.len() * segy.trace_bytes())?
                .chunks_exact(segy.trace_bytes())
            {
                let (headers, stored) = trace.split_at(segy.headers_bytes());
                let trusted = segy.trusted(fields, headers);
                let is_live = fields.role(trusted) == Role::Live;
                let start = if is_live { fields.delay(trusted) } else { self.time.start };
                let samples = &mut run.samples[at * sample_bytes..][..sample_bytes];
                let (count, stored) = if is_live { (segy.samples, stored) } else { (0, &[][..]) };
                let place = self.time.place(start, count).ok_or_else(|| {
                    error!(Conflict, "{}: changed while it was being read", segy.path.display())
                })?;
                let fill = self.amplitude.fill_value();
                if place.len() < self.time.samples {
                    samples.chunks_exact_mut(fill.len()).for_each(|own| own.copy_from_slice(fill));
                }
                let samples = &mut samples[place.start * fill.len()..place.end * fill.len()];
                let decoded = segy.format.decode(stored, self.amplitude.dtype(), samples);
                let decoded = decoded.map_err(|error| error.at(segy.path.display()))?;
                if decoded == Decoded::Inexactly {
                    self.is_inexact.store(true, Relaxed);
                    return Err(error!(
                        InvalidInput,
                        "{} has a sample that the dataset's {} cannot hold; import all the files \
                         together",
                        self.survey.describe(traces[at]),
                        self.amplitude.dtype()
                    ));
                }
                let words = |bytes: &[u8]| {
                    let mut words = bytes.to_vec();
                    segy.format.swap(&DataType::Int32, &mut words);
                    words
                };
                let is_odd = decoded == Decoded::OddlySpelled && self.amplitude.tolerance() == 0.0;
                if is_odd {
                    let mut all = vec![0; 4 * self.time.samples];
                    all[4 * place.start..4 * place.end].copy_from_slice(&words(stored));
                    run.spellings.push((at, all));
                }
                if self.extents.get().is_some() {
                    let (samples, is_dead) = (segy.samples as u32, !is_live);
                    Extent { start, samples, is_dead }.push(&mut run.extents);
                }
                let in_trace = |error: Error| error.at(self.survey.describe(traces[at]));
                let headers = &*self.corrected(file, headers).map_err(in_trace)?;
                run.extensions.extend(words(&headers[TRACE_HEADER_BYTES..]));
                let record = &mut run.records[at * record_bytes..][..record_bytes];
                let mut moved = self.relocation.apply(headers, little).map_err(in_trace)?;
                // Bytes that are free in the file must not scale its times in the dataset.
                let scalar = self.stored_fields.and_then(|own| own.times_scalar);
                if let Some(scalar) = scalar.filter(|_| fields.times_scalar.is_none()) {
                    scalar.set(moved.to_mut(), 0, little);
                }
                if !self.mapping.to_record(&moved, little, record).map_err(in_trace)? {
                    self.has_odd_words.store(true, Relaxed);
                }
                for (own, values) in self.coordinates.iter().zip(&mut run.coordinates) {
                    own.push(headers, file, little, values).map_err(in_trace)?;
                }
                at += 1;
            }
        }
        Ok(run)
    }

    /// A trace's headers with the stated interval, and with unscaled times if the dataset has no
    /// scalar for them, as in revision 0.
    fn corrected<'h>(&self, file: usize, headers: &'h [u8]) -> Result<Cow<'h, [u8]>> {
        let (fields, mut new) = (&self.fields[file], Cow::Borrowed(headers));
        if let Some(interval) = self.survey.files[file].stated.interval {
            fields.set_interval(new.to_mut(), interval);
        }
        let scalar = fields.number(fields.times_scalar, headers);
        let is_lost = self.stored_fields.is_some_and(|own| own.times_scalar.is_none());
        ensure!(
            !(is_lost && is_a_scalar(scalar) && scalar.abs() > 1.0)
                || fields.set_times(new.to_mut(), fields.delay(headers), 0.0),
            InvalidInput,
            "its times need their scalar at bytes 215 and 216, which the dataset's headers do not \
             have; import this file first"
        );
        Ok(new)
    }
}

impl CoordinateVariable<'_> {
    /// Adds its value in one trace of a file, as an element.
    fn push(
        &self,
        headers: &[u8],
        file: usize,
        little_endian: bool,
        values: &mut Vec<u8>,
    ) -> Result<()> {
        let raw = if self.field == Field::ORDER {
            0.0
        } else {
            self.field.number(headers, little_endian)
        };
        // An integer that is taken for a float is next to nothing.
        ensure!(
            raw == 0.0 || raw.is_nan() || raw.abs() > 1e-20,
            error!(
                InvalidInput,
                "its `{}` is {raw:e} as {}, so it is coded otherwise",
                self.name,
                self.field.type_name()
            )
            .suggest("check {}; one dataset has one coding", [Remedy::option("header")])
        );
        let (value, start) =
            (self.on_the_map[file].map_or(raw, |own| own.read(headers)), values.len());
        values.extend(self.array.fill_value());
        if !self.element.set_number(&mut values[start..], value, true) {
            values[start..].copy_from_slice(self.array.fill_value());
            self.has_misfits.store(true, Relaxed);
        }
        Ok(())
    }
}
