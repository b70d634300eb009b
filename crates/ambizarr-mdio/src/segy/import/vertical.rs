//! Where a swath lies on a dataset's vertical axis, which grows at either end to cover it.

use std::ops::Range;

use ambizarr::{Array, Region, Remedy, Result, ensure, error};

use super::store::set_binary_field;
use super::traces::Traces;
use crate::Dataset;
use crate::cells::with_all_samples;
use crate::names::{AMPLITUDE, FILE_HEADER};
use crate::segy::field::TRACE_HEADER_BYTES;
use crate::segy::file_header::FileHeader;
use crate::segy::header_fields::HeaderFields;
use crate::segy::survey::axis::element;
use crate::segy::time::{MAX_SAMPLES, TimeAxis};
use crate::segy::trace_header::TraceFields;

/// The coordinates of an amplitude's samples.
pub(super) fn sample_range(amplitude: &Array) -> Range<i64> {
    amplitude.bounds().range(amplitude.bounds().rank() - 1)
}

impl Traces<'_> {
    /// Takes the axis that covers both the dataset and a `swath`, whose headers have this `layout`.
    pub fn join_times(&mut self, layout: &HeaderFields, swath: TimeAxis) -> Result<()> {
        let (store, file) = (self.dataset.store(), self.survey.files[0].path.display());
        let header = FileHeader::of(self.dataset)?;
        let stored = self.stored_time(&header, layout, swath).map_err(|error| error.at(store))?;
        ensure!(
            (stored.interval / swath.interval - 1.0).abs() < 1e-9,
            error!(
                InvalidInput,
                "{file}: has a sample every {} us, but {store} every {} us",
                swath.interval,
                stored.interval
            )
            .suggest(
                "resample it, or if its headers are wrong, give {}",
                [Remedy::option("interval")]
            )
        );
        let stored = TimeAxis { interval: swath.interval, ..stored };
        let both = stored.cover(swath).filter(|own| own.samples <= MAX_SAMPLES).ok_or_else(|| {
            error!(
                InvalidInput,
                "{file}: has {swath}, which lie between those of {store} or 2^24 samples away: that \
                 has {stored}; resample the file, or import it into a dataset of its own"
            )
        })?;
        let fills_it = self.survey.files.iter().all(|own| own.samples == both.samples);
        ensure!(
            header.headers.is_some() || fills_it && both.samples == stored.samples,
            InvalidInput,
            "{file}: has {swath}, but {store} has {stored}, by its axis and its trace headers. Only \
             a dataset from `segy import` takes traces with another delay or length, so export this \
             one, and import that file together with the swath"
        );
        (self.time, self.added_in_front) = (both, both.index(stored.start).unwrap_or(0) as usize);
        let labelled = self.dataset.vertical_variable(self.amplitude);
        labelled
            .filter(|_| header.headers.is_some())
            .map_or(Ok(()), |own| labels(own, both).map(drop))
    }

    /// The true times of the stored samples. mdio-python's labels leave the delay out.
    fn stored_time(
        &self,
        header: &FileHeader,
        layout: &HeaderFields,
        swath: TimeAxis,
    ) -> Result<TimeAxis> {
        if header.headers.is_some() {
            return self.dataset.time_axis(self.amplitude, header, &[]);
        }
        let little_endian = header.format.little_endian;
        let example = self.stored_header(little_endian)?.unwrap_or([0; TRACE_HEADER_BYTES]);
        let fields = TraceFields::new(layout, &header.prologue, little_endian);
        let stated = [fields.interval(&example), swath.interval];
        let (axis, delay) =
            (self.dataset.time_axis(self.amplitude, header, &stated)?, fields.delay(&example));
        Ok(TimeAxis { start: axis.start + delay - header.first_label(axis, delay), ..axis })
    }

    /// Some cells with all their samples, once the axis has grown.
    pub fn grown_region(&self, cells: &Region) -> Result<Region> {
        let first = sample_range(self.amplitude).start - self.added_in_front as i64;
        let samples = first..first + self.time.samples as i64;
        Region::new(cells.ranges().chain([samples]))
    }

    /// The samples that the dataset has in some cells, as they will read once the axis has grown.
    pub fn stored_samples(&self, cells: &Region) -> Result<Vec<u8>> {
        let stored = self.amplitude.read_bytes(with_all_samples(cells, self.amplitude)?)?;
        let (fill, count) = (self.amplitude.fill_value(), cells.size() as usize);
        if stored.len() == count * self.sample_bytes() {
            return Ok(stored);
        }
        let (mut grown, length) = (fill.repeat(count * self.time.samples), stored.len() / count);
        for (grown, stored) in
            grown.chunks_mut(self.sample_bytes()).zip(stored.chunks(length.max(1)))
        {
            grown[self.added_in_front * fill.len()..][..length].copy_from_slice(stored);
        }
        Ok(grown)
    }
}

/// An axis as the elements of its variable.
fn labels(array: &Array, time: TimeAxis) -> Result<Vec<u8>> {
    let field = element(array)?;
    let mut elements = vec![0; time.samples * field.width];
    for (element, value) in elements.chunks_mut(field.width).zip(time.values()) {
        ensure!(
            field.set_number(element, value, true),
            InvalidInput,
            "{}: holds {}, which has no room for {value}; import all the files together",
            array.store(),
            array.dtype()
        );
    }
    Ok(elements)
}

/// Labels the samples of our own dataset, and states their number where mdio-python looks for it.
pub(super) fn store_times(dataset: &Dataset, time: TimeAxis) -> Result<()> {
    if let Some(array) = dataset.vertical_variable(dataset.variable(AMPLITUDE)?) {
        let elements = labels(array, time)?;
        if array.read_bytes(array.bounds())? != elements {
            array.write_bytes(array.bounds(), &elements)?;
        }
    }
    let is_stale = |array: &&Array| {
        let binary = array.attributes().remove("binaryHeader");
        binary.is_some_and(|own| own.is_object() && own["samples_per_trace"] != time.samples)
    };
    let Some(array) = dataset.variable(FILE_HEADER).ok().filter(is_stale) else { return Ok(()) };
    set_binary_field(array, "samples_per_trace", time.samples as u64)
}
