use std::collections::BTreeMap;
use std::path::PathBuf;
use std::time::Duration;

use ambizarr::internal::{Optional, json};
use ambizarr_ome::{Event, Report, Series};
use pyo3::prelude::*;

use crate::bridge::{self, byte_count, parsed, raise, released};
use crate::cluster::executor;
use crate::store::Store;
use crate::volume::{Description, Volume};
use crate::wording::word;

#[pyclass(frozen)]
pub struct Ingest(ambizarr_ome::Ingest);

#[derive(FromPyObject)]
#[pyo3(from_item_all)]
struct Given<'py> {
    positions: Option<PathBuf>,
    pattern: Option<String>,
    exclude: Vec<String>,
    at: Option<i64>,
    labels: Option<String>,
    allow_mixed: bool,
    step: BTreeMap<char, f64>,
    order: Option<String>,
    axes: Option<String>,
    series: Option<String>,
    blend: Option<String>,
    overlap: Option<String>,
    stitch: bool,
    align: Option<String>,
    match_intensity: bool,
    flat_field: Option<PathBuf>,
    save_positions: Option<PathBuf>,
    label: Option<String>,
    gather: Option<String>,
    memory: Bound<'py, PyAny>,
    replace: bool,
    executor: Option<Py<PyAny>>,
    /// Is called with a text, and whether that is of a file which was left out.
    listener: Py<PyAny>,
}

#[derive(IntoPyObject)]
struct Outcome {
    volume: Option<Volume>,
    volumes: Vec<String>,
    written: u64,
    skipped: u64,
    failed: u64,
    unstored: u64,
    /// What to raise, if something could not be matched.
    unmatched: Option<String>,
}

impl From<Report> for Outcome {
    fn from(report: Report) -> Self {
        let Report { written, skipped, failed, unstored, .. } = report;
        let unmatched = report.check_matched().err().map(|error| error.worded(word));
        Self {
            volume: report.volume.map(Volume),
            volumes: report.volumes,
            written,
            skipped,
            failed,
            unstored,
            unmatched,
        }
    }
}

#[pymethods]
impl Ingest {
    #[new]
    fn new(sources: Vec<PathBuf>, given: Given, volume: Description) -> PyResult<Self> {
        use ambizarr_ome::Ingest;
        let tell = move |event| {
            let told = match event {
                Event::Failed(error) => (error.worded(word), true),
                Event::Stored { .. } => (event.to_string(), false),
                _ => return,
            };
            bridge::call(&given.listener, told);
        };
        let gather = given
            .gather
            .as_deref()
            .map(ambizarr_image::units::duration)
            .transpose()
            .map_err(raise)?;
        let ingest = (given.step.into_iter())
            .fold(Ingest::new(sources), |ingest, (field, step)| ingest.step(field, step))
            .maybe(given.positions, Ingest::positions)
            .maybe(given.pattern.as_deref(), Ingest::pattern)
            .maybe(parsed(given.order.as_deref())?, Ingest::order)
            .maybe(given.at, Ingest::at)
            .maybe(parsed(given.labels.as_deref())?, Ingest::labels)
            .allow_mixed(given.allow_mixed)
            .maybe(given.axes.as_deref(), Ingest::axes)
            .maybe(parsed::<Series>(given.series.as_deref())?, Ingest::series)
            .maybe(parsed(given.blend.as_deref())?, Ingest::blend)
            .maybe(parsed(given.overlap.as_deref())?, Ingest::overlap)
            .stitch(given.stitch)
            .maybe(parsed(given.align.as_deref())?, Ingest::align)
            .match_intensity(given.match_intensity)
            .maybe(given.flat_field, Ingest::flat_field)
            .maybe(given.save_positions, Ingest::save_positions)
            .maybe(given.label.as_deref(), Ingest::label)
            .executor(executor(given.executor))
            .maybe(gather.map(Duration::from_secs_f64), Ingest::gather)
            .options(volume.options()?)
            .memory(byte_count(&given.memory)?)
            .replace(given.replace);
        let ingest = given.exclude.iter().fold(ingest, |ingest, glob| ingest.exclude(glob));
        Ok(Self(ingest.on_event(tell)))
    }

    fn run(&self, py: Python, store: &Store) -> PyResult<Outcome> {
        released(py, || self.0.run(&store.0)).map(Outcome::from)
    }

    fn dry_run(&self, py: Python, store: &Store) -> PyResult<String> {
        released(py, || self.0.dry_run(&store.0)).map(|plan| json::print(&plan))
    }

    fn watch(&self, py: Python, store: &Store, stop: Py<PyAny>) -> PyResult<Outcome> {
        bridge::until(py, &stop, |stop| self.0.watch(&store.0, stop)).map(Outcome::from)
    }
}
