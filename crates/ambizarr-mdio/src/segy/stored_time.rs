//! The times of a dataset's samples, as its vertical variable and its headers give them.

use ambizarr::{Array, Region, Remedy, Result, ensure, error};

use super::file::INTERVAL;
use super::file_header::FileHeader;
use super::time::TimeAxis;
use crate::Dataset;

impl Dataset {
    /// The variable that labels the last dimension of `samples`.
    pub(super) fn vertical_variable(&self, samples: &Array) -> Option<&Array> {
        let array = self.variable(samples.dimension_names().last()?.as_ref()?).ok();
        array.filter(|own| own.bounds().rank() == 1)
    }

    /// The axis of all of the `samples`. Another tool's labels may be rounded, and are then made
    /// exact by the binary header's interval, or else by one of those that are `stated`.
    pub(super) fn time_axis(
        &self,
        samples: &Array,
        header: &FileHeader,
        stated: &[f64],
    ) -> Result<TimeAxis> {
        let labels = self.labels(samples)?;
        let binary = INTERVAL.unsigned(&header.prologue, header.format.little_endian) as f64;
        match header.headers {
            Some(_) => own_axis(&labels, header, binary),
            None => foreign_axis(&labels, &[&[binary], stated].concat()),
        }
    }

    /// NaN for a sample that has none, as after a `grow`.
    fn labels(&self, samples: &Array) -> Result<Vec<f64>> {
        let range = samples.bounds().range(samples.bounds().rank() - 1);
        let mut labels = vec![f64::NAN; (range.end - range.start) as usize];
        let wanted = Region::new([range.clone()])?;
        if let Some(array) = self.vertical_variable(samples)
            && let Some(both) = array.bounds().intersection(&wanted)
        {
            let numbers = |bytes: &[u8]| array.dtype().to_f64(bytes).unwrap_or_default();
            let (stored, fill) = (numbers(&array.read_bytes(&both)?), numbers(array.fill_value()));
            let slots = labels[(both.lower()[0] - range.start) as usize..].iter_mut();
            // A fill value of 0 is also a time.
            let is_written = |label: f64| label == 0.0 || fill != [label];
            slots.zip(stored).filter(|own| is_written(own.1)).for_each(|(slot, own)| *slot = own);
        }
        Ok(labels)
    }
}

/// The axis of our own import, whose labels are true. Releases up to 0.2.0 recorded no interval.
fn own_axis(labels: &[f64], header: &FileHeader, binary: f64) -> Result<TimeAxis> {
    let known = (0..).zip(labels.iter().copied()).filter(|(_, label)| label.is_finite());
    let known: Vec<(i64, f64)> = known.collect();
    let (first, start) = known.first().copied().unwrap_or((0, header.delay.unwrap_or(0.0)));
    let step = known
        .iter()
        .skip(1)
        .next_back()
        .map(|&(last, end)| ((end - start) / (last - first) as f64 * 1e12).round() / 1e9);
    let interval = header.interval.or(step).unwrap_or(binary);
    let from_first = TimeAxis { start, interval, samples: labels.len() };
    let axis = TimeAxis { start: from_first.at(-first), ..from_first };
    ensure!(
        known.iter().all(|&(at, label)| (axis.at(at) - label).abs() * 1e6 <= interval),
        error!(InvalidInput, "its vertical axis no longer has a sample every {interval} us")
            .suggest(
                "restore that variable, or import again with {}",
                [Remedy::option("interval")]
            )
    );
    Ok(axis)
}

/// The true axis behind another tool's `labels`. mdio-python counts from 0 and cuts the fractions
/// off, so the first of the `stated` intervals that would give those labels is the true one.
fn foreign_axis(labels: &[f64], stated: &[f64]) -> Result<TimeAxis> {
    ensure!(!labels.is_empty(), InvalidInput, "its traces have no samples");
    let axis = |start, interval| TimeAxis { start, interval, samples: labels.len() };
    let gives = |axis: &TimeAxis, cut: fn(f64) -> f64| {
        axis.values()
            .iter()
            .zip(labels)
            .all(|(time, label)| (cut(time + 1e-9) - label).abs() < 1e-3)
    };
    let counted = stated.iter().copied().filter(|interval| *interval >= 1.0).flat_map(|interval| {
        let first = (labels[0] * 1000.0 / interval - 1e-9).ceil();
        let counts = (0..=(1000.0 / interval) as u32).map(move |more| first + f64::from(more));
        counts.map(move |count| axis(count * interval / 1000.0, interval))
    });
    let step = (labels[labels.len() - 1] - labels[0]) / (labels.len() - 1).max(1) as f64;
    let even = axis(labels[0], (step * 1e6).round() / 1e3);
    // An axis that was never written says nothing.
    let interval = stated.iter().copied().find(|own| *own > 0.0).unwrap_or(0.0);
    let is_unwritten = step == 0.0 || labels.iter().all(|label| label.is_nan());
    let start = if labels[0].is_nan() { 0.0 } else { labels[0] };
    let unwritten = is_unwritten.then_some(axis(start, interval));
    let mut counted = counted.filter(|axis| gives(axis, f64::trunc));
    let even = (step > 0.0 && gives(&even, |time| time)).then_some(even);
    counted.next().or(even).or(unwritten).ok_or_else(|| {
        error!(
            InvalidInput,
            "its vertical axis is uneven, and no header has an interval that gives it"
        )
        .advise("write the true times to that variable, as floats")
    })
}
