//! Which samples of each trace are written, and making the headers true to those.
//!
//! A trace is written with the delay and the length that it came with, as far as the selection has
//! them. All traces of a file have one length, so the shorter ones are padded with zeros.

use std::ops::Range;

use ambizarr::internal::notify;
use ambizarr::{Array, Error, Remedy, Result, ensure, error};

use crate::Dataset;
use crate::segy::file::{LONG_SAMPLES, SAMPLES, TRACE_COUNT, revision, short_interval};
use crate::segy::file_header::FileHeader;
use crate::segy::header_fields::HeaderFields;
use crate::segy::survey::census::ignoring;
use crate::segy::time::{Extent, TimeAxis};
use crate::segy::trace_header::{TraceFields, is_a_scalar};

pub(super) struct Times {
    /// The selected samples.
    axis: TimeAxis,
    /// How many are written of each trace.
    pub samples: usize,
    /// What the axis called the first sample of an imported trace.
    usual_start: f64,
    /// The length that the trace headers are true to.
    usual_samples: Option<usize>,
    /// Whether the axis has true times. In older datasets and in mdio-python's, a trace's delay
    /// counts from `usual_start`.
    is_absolute: bool,
    fields: TraceFields,
    little_endian: bool,
}

/// Where a trace's samples come from and go.
pub(super) struct SampleSpan {
    /// Among the selected samples.
    pub recorded: Range<usize>,
    /// The first of those that is written.
    pub first: usize,
}

impl Times {
    /// For the `vertical` range of samples, and headers with this `layout`, one of which is `example`.
    pub fn new(
        dataset: &Dataset,
        (amplitude, vertical): (&Array, Range<i64>),
        header: &mut FileHeader,
        layout: &HeaderFields,
        example: &[u8],
    ) -> Result<Self> {
        let (last, little_endian) = (amplitude.bounds().rank() - 1, header.format.little_endian);
        let fields = TraceFields::new(layout, &header.prologue, little_endian);
        let whole = dataset.time_axis(amplitude, header, &[fields.interval(example)])?;
        let (mut usual_start, mut usual_samples) = (header.delay.unwrap_or(0.0), header.samples);
        let needs_revision_2 = short_interval(whole.interval) as f64 != whole.interval
            && revision(&header.prologue).0 < 2;
        if whole.interval > 0.0 && (header.headers.is_none() || needs_revision_2) {
            header.set_interval(whole.interval);
        }
        if header.headers.is_none() {
            usual_start = header.first_label(whole, fields.delay(example));
            usual_samples = usual_samples.or((whole.start == usual_start).then_some(whole.samples));
        }
        let start = whole.at(vertical.start - amplitude.bounds().lower()[last]);
        let samples = (vertical.end - vertical.start) as usize;
        Ok(Self {
            axis: TimeAxis { start, samples, ..whole },
            samples,
            usual_start,
            usual_samples,
            is_absolute: header.interval.is_some(),
            // A later revision has a scalar of times.
            fields: TraceFields::new(layout, &header.prologue, little_endian),
            little_endian,
        })
    }

    /// The delay and the length that a trace came with.
    fn came_with(&self, extent: Option<Extent>) -> (f64, Option<usize>) {
        let own = extent.filter(|own| own.samples > 0);
        own.map_or((self.usual_start, self.usual_samples), |own| {
            (own.start, Some(own.samples as usize))
        })
    }

    /// Without extents, every trace has all the samples.
    fn recorded(&self, extent: Option<Extent>) -> Range<usize> {
        let (start, samples) = self.came_with(extent);
        let place = extent.and(self.axis.index(start)).zip(samples);
        place.map_or(0..self.axis.samples, |(first, samples)| {
            let within = |at: i64| at.clamp(0, self.axis.samples as i64) as usize;
            within(first)..within(first.saturating_add(samples as i64))
        })
    }

    /// Takes the length of the longest of these traces for all.
    pub fn fit(&mut self, live: impl Iterator<Item = Extent> + Clone) -> Result<()> {
        let lengths = live.map(|extent| self.recorded(Some(extent)).len());
        let longest = lengths.clone().max().unwrap_or(self.samples);
        ensure!(
            longest > 0,
            InvalidInput,
            "the selected traces have no sample at the selected times"
        );
        let short = lengths.filter(|&length| length < longest).count();
        if short > 0 {
            notify::notice(format!(
                "{short} of the traces have fewer than {longest} samples, and are padded with zeros"
            ));
        }
        self.samples = longest;
        Ok(())
    }

    /// Padding follows a trace, unless it would then stand for samples that the selection cuts off.
    pub fn cut(&self, extent: Option<Extent>) -> SampleSpan {
        let recorded = self.recorded(extent);
        let (start, samples) = self.came_with(extent);
        let end = self.axis.index(start).zip(samples).map(|(first, own)| first + own as i64);
        let is_cut_off = end.is_none_or(|end| end > self.axis.samples as i64);
        let latest = self.axis.samples - if is_cut_off { self.samples } else { 0 };
        SampleSpan { first: recorded.start.min(latest), recorded }
    }

    /// Corrects the file's header for so many traces.
    pub fn correct_file(&self, header: &mut FileHeader, traces: u64) -> Result<()> {
        let (little, is_newer) = (self.little_endian, revision(&header.prologue).0 == 2);
        if header.samples != Some(self.samples) || header.headers.is_none() {
            let samples = self.samples as i64;
            ensure!(
                samples <= 0xffff || is_newer,
                InvalidInput,
                "has {samples} samples a trace, and SEG-Y before revision 2 holds 65535"
            );
            SAMPLES.set(&mut header.prologue, samples.min(0xffff), little);
            if is_newer {
                LONG_SAMPLES.set(&mut header.prologue, samples, little);
            }
        }
        if is_newer && TRACE_COUNT.get(&header.prologue, little) != 0 {
            TRACE_COUNT.set(&mut header.prologue, traces as i64, little);
        }
        Ok(())
    }

    pub fn correct_trace(&self, headers: &mut [u8], extent: Option<Extent>) -> Result<()> {
        let (start, samples) = self.came_with(extent);
        let (time, own) = (self.axis.at(self.cut(extent).first as i64), self.fields.delay(headers));
        // A header that does not know its own length says nothing of its delay either.
        let is_sound = [0, samples.unwrap_or(0)].contains(&self.fields.samples(headers));
        if samples != Some(self.samples) {
            self.fields.set_samples(headers, self.samples);
        }
        let is_moved = (time - start).abs() > 1e-6;
        let delay = match extent {
            Some(Extent { is_dead: true, .. }) if !is_moved => return Ok(()),
            _ if self.is_absolute && (is_sound || is_moved) => time,
            _ if is_moved => own + time - start,
            _ => return Ok(()),
        };
        ensure!(
            (delay - own).abs() < 1e-6 || self.set_delay(headers, delay),
            self.misfit(headers, delay)
        );
        Ok(())
    }

    fn misfit(&self, headers: &[u8], delay: f64) -> Error {
        let error =
            |why: &str| error!(InvalidInput, "its header cannot hold a delay of {delay}{why}");
        if self.fields.delay.is_none() {
            let place = Remedy::value("header", "delay_recording_time=109");
            error(", as it has no field for one").suggest("give it one, as in {}", [place])
        } else if is_a_scalar(self.fields.number(self.fields.times_scalar, headers)) {
            error(" beside its other times").advise("select samples that start at a whole number")
        } else {
            error(", as bytes 215 and 216 hold no power of ten")
                .suggest("leave them out with {}", [ignoring("times_scalar")])
        }
    }

    /// Another scalar is taken only if the delay needs it, and the other times can follow exactly.
    fn set_delay(&self, headers: &mut [u8], delay: f64) -> bool {
        let old = self.fields.number(self.fields.times_scalar, headers);
        let others =
            self.fields.times_scalar.iter().flat_map(|_| [1, -10, -100, -1000, -10000, 10]);
        let mut scalars = [old].into_iter().chain(others.map(f64::from));
        self.fields.delay.is_some()
            && scalars.any(|scalar| self.fields.set_times(headers, delay, scalar))
    }
}
