//! Making the headers true to a dataset that has changed since its import, or had none.

use ambizarr::{Array, Result, ensure, error};

use crate::Dataset;
use crate::segy::field::Field;
use crate::segy::file::{
    self, INTERVAL, LONG_SAMPLES, SAMPLES, TRACE_COUNT, TRACE_DELAY, TRACE_SAMPLES,
    TRACE_TIME_SCALAR, revision,
};
use crate::segy::file_header::FileHeader;

/// What must change in every trace's header.
#[derive(Default)]
pub(super) struct Corrections {
    samples: Option<i64>,
    /// The time of the first sample, and whether that counts from the trace's own delay.
    start: Option<(f64, bool)>,
}

impl Corrections {
    pub fn apply(&self, header: &mut [u8], little_endian: bool) -> Result<()> {
        self.samples.inspect(|&count| TRACE_SAMPLES.set(header, count, little_endian));
        let Some((time, is_relative)) = self.start else { return Ok(()) };
        let time = if is_relative { time + file::delay(header, little_endian) } else { time };
        let fields = delay(time).ok_or_else(|| {
            error!(InvalidInput, "SEG-Y cannot hold {time} as the time of its first sample")
        })?;
        fields.into_iter().for_each(|(field, value)| field.set(header, value, little_endian));
        Ok(())
    }
}

impl FileHeader {
    /// Corrects the file's header for so many traces, and the `vertical` range of their samples.
    pub(super) fn correct(
        &mut self,
        dataset: &Dataset,
        amplitude: &Array,
        vertical: std::ops::Range<i64>,
        traces: u64,
    ) -> Result<Corrections> {
        let (store, axis) = (dataset.store(), amplitude.bounds().rank() - 1);
        let (little, is_newer) = (self.format.little_endian, revision(&self.prologue).0 == 2);
        let (samples, mut corrections) = (vertical.end - vertical.start, Corrections::default());
        if self.samples != Some(samples as usize) {
            ensure!(
                samples <= 0xffff || is_newer,
                InvalidInput,
                "{store}: has {samples} samples a trace, and SEG-Y before revision 2 holds 65535"
            );
            corrections.samples = self.samples.map(|_| samples.min(0xffff));
            if is_newer {
                LONG_SAMPLES.set(&mut self.prologue, samples, little);
            }
        }
        if self.samples != Some(samples as usize) || self.headers.is_none() {
            SAMPLES.set(&mut self.prologue, samples.min(0xffff), little);
        }
        if is_newer && TRACE_COUNT.get(&self.prologue, little) != 0 {
            TRACE_COUNT.set(&mut self.prologue, traces as i64, little);
        }

        let name = amplitude.dimension_names()[axis].as_ref();
        let times = name.and_then(|name| dataset.numbers(name).ok()).unwrap_or_default();
        let interval = INTERVAL.unsigned(&self.prologue, little) as f64 / 1000.0;
        if let (None, 0.0, [first, second, ..]) = (self.samples, interval, &times[..]) {
            INTERVAL.set(&mut self.prologue, ((second - first) * 1000.0).round() as i64, little);
        }
        let Some(&first) = times.first() else { return Ok(corrections) };
        corrections.start = match self.delay {
            // mdio-python cuts the fractions off its times.
            Some(_) if self.headers.is_none() && interval > 0.0 => {
                Some(((first / interval - 1e-9).ceil() * interval, true))
            }
            Some(delay) => Some((first - delay, true)),
            None => (vertical.start != amplitude.origin()[axis]).then_some((first, false)),
        }
        .filter(|(time, is_relative)| time.abs() > 1e-6 || !is_relative);
        Ok(corrections)
    }
}

/// A time as a 16-bit number and its scalar, if it can be spelled exactly.
fn delay(time: f64) -> Option<[(Field, i64); 2]> {
    [1, 10, 100, 1000].into_iter().find_map(|scale: i64| {
        let (scaled, scalar) = (time * scale as f64, if scale == 1 { 1 } else { -scale });
        let fits = (scaled - scaled.round()).abs() < 1e-6 && scaled.abs() < 32768.0;
        fits.then_some([(TRACE_DELAY, scaled.round() as i64), (TRACE_TIME_SCALAR, scalar)])
    })
}
