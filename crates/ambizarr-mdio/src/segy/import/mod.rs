//! From SEG-Y files to a dataset. Everything is checked before anything is written.

mod add;
mod axis;
mod convert;
mod create;
mod fit;
mod gathers;
mod keys;
mod known;
mod layout;
mod notices;
mod precedents;
mod store;
mod survey;
mod traces;
mod turn;

use std::path::PathBuf;

use ambizarr::internal::{Advice, Progress, Wording};
use ambizarr::{Compressor, DataType, ErrorKind, Form, Remedy, Result, Store, error};
use axis::Axis;
pub(crate) use layout::halved_to_fit;
pub(super) use survey::Survey;
use survey::{EMPTY, Grid};
use traces::Traces;
pub(crate) use turn::Recorded;

use super::HeaderFields;
use super::file_header::FileHeader;
use super::overrides::Overrides;
use super::templates::SHOT_INDEX;
use crate::names::{AMPLITUDE, FILE_HEADER};
use crate::{Dataset, statistics};

/// Imports SEG-Y files in mdio-python's layout, or joins them to a dataset.
#[derive(Clone, Debug)]
#[must_use]
pub struct Import {
    files: Vec<PathBuf>,
    template: Option<String>,
    headers: HeaderFields,
    overrides: Overrides,
    fast: Vec<String>,
    replace: bool,
    wording: Wording,
    chunks: Option<Vec<u64>>,
    shards: Option<Vec<u64>>,
    compressor: Option<Compressor>,
    memory: u64,
    add: bool,
    fill_gaps: bool,
    overwrite: bool,
    progress: Progress,
}

/// What an import did.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Report {
    /// The dataset afterwards.
    pub dataset: Dataset,
    /// Traces stored.
    pub written: u64,
    /// Those of them that took the place of others.
    pub replaced: u64,
    /// Traces that the dataset had already.
    pub skipped: u64,
    /// The amplitude's form at the start, if the dataset existed.
    pub form_before: Option<Form>,
    /// Things for the user to know.
    pub notices: Vec<String>,
}

impl Import {
    /// Takes these files as one survey.
    pub fn new(files: impl IntoIterator<Item = impl Into<PathBuf>>) -> Self {
        Self {
            files: files.into_iter().map(Into::into).collect(),
            template: None,
            headers: HeaderFields::default(),
            overrides: Overrides::default(),
            fast: Vec::new(),
            replace: false,
            wording: Remedy::to_string,
            chunks: None,
            shards: None,
            compressor: None,
            memory: 1 << 30,
            add: false,
            fill_gaps: false,
            overwrite: false,
            progress: Progress::default(),
        }
    }

    /// One of mdio-python's templates. By default `PostStack3DTime`.
    pub fn template(self, name: &str) -> Self {
        Self { template: Some(name.to_owned()), ..self }
    }

    /// Header fields that are not in their standard places.
    pub fn header(self, fields: HeaderFields) -> Self {
        Self { headers: fields, ..self }
    }

    /// Keeps traces that share a cell, along a further dimension, `trace`.
    pub fn duplicates(mut self, duplicates: bool) -> Self {
        self.overrides.duplicates = duplicates;
        self
    }

    /// Counts the traces of each gather along `trace`, in place of these dimensions.
    pub fn unbinned(mut self, dimensions: &[impl AsRef<str>]) -> Self {
        self.overrides.unbinned = names(dimensions);
        self
    }

    /// Starts the channels of each cable at 1, where the file numbers them across all cables.
    pub fn wrap_channels(mut self, wrap: bool) -> Self {
        self.overrides.wrap_channels = wrap;
        self
    }

    /// Keeps a copy of the amplitude, such as `fast_time`, for slices across each of these dimensions.
    pub fn fast(self, dimensions: &[impl AsRef<str>]) -> Self {
        Self { fast: names(dimensions), ..self }
    }

    /// With [`add`](Self::add), stores a trace over a different one that is in its cell.
    pub fn replace(self, replace: bool) -> Self {
        Self { replace, ..self }
    }

    /// How notices spell the options that they name.
    #[doc(hidden)]
    pub fn wording(self, wording: Wording) -> Self {
        Self { wording, ..self }
    }

    /// The amplitude's chunks, in place of the template's.
    pub fn chunks(self, chunks: &[u64]) -> Self {
        Self { chunks: Some(chunks.to_vec()), ..self }
    }

    /// Packs the chunks of the amplitude and the headers into shards.
    pub fn shards(self, shards: &[u64]) -> Self {
        Self { shards: Some(shards.to_vec()), ..self }
    }

    /// For the amplitude, and unless it is lossy, the headers. By default Blosc with zstd at level 5.
    pub fn compressor(self, compressor: Compressor) -> Self {
        Self { compressor: Some(compressor), ..self }
    }

    /// The most trace data to hold in memory. By default 1 GiB.
    pub fn memory(self, bytes: u64) -> Self {
        Self { memory: bytes, ..self }
    }

    /// Joins the traces to the dataset that is there, on any side. If there is none, it is created.
    #[allow(clippy::should_implement_trait)]
    pub fn add(self, add: bool) -> Self {
        Self { add, ..self }
    }

    /// Gives every line between the first and the last a place, so that later swaths can land
    /// there.
    pub fn fill_gaps(self, fill_gaps: bool) -> Self {
        Self { fill_gaps, ..self }
    }

    /// Replaces an array or group that is there.
    pub fn overwrite(self, overwrite: bool) -> Self {
        Self { overwrite, ..self }
    }

    /// Reports the traces stored, and their total.
    pub fn on_progress(self, report: impl Fn(u64, u64) + Send + Sync + 'static) -> Self {
        Self { progress: Progress::new(report), ..self }
    }

    /// Runs the import.
    pub fn run(&self, store: &Store) -> Result<Report> {
        ambizarr::ensure!(
            self.add || !self.replace,
            error!(InvalidInput, "only traces that are added can replace others")
                .suggest("pass {} too", [Remedy::switch("add")])
        );
        let survey = Survey::open(&self.files, &store.inputs())?;
        match Dataset::open(store) {
            Ok(dataset) if self.add => self.add_to(dataset, &survey),
            Ok(_) if !self.overwrite => Err(error!(AlreadyExists, "{store}: exists already")
                .suggest(
                    "pass {} to join the traces to it, or {}",
                    [Remedy::switch("add"), Remedy::switch("overwrite")],
                )),
            Err(error) if self.add && error.kind() != ErrorKind::NotFound => Err(error),
            _ => self.create(store, &survey),
        }
    }

    fn store(&self, traces: &Traces, axes: &[Axis], grid: &Grid) -> Result<statistics::Statistics> {
        for axis in axes.iter().filter(|axis| axis.name != SHOT_INDEX) {
            let array = traces.dataset.variable(axis.name)?;
            array.write_bytes(array.bounds(), &axis.elements(array, array.bounds().range(0))?)?;
        }
        widen_export_format(traces.dataset, traces.survey)?;
        let total = grid.traces.iter().filter(|&&trace| trace != EMPTY).count() as u64;
        traces.store(grid, |done| self.progress.report(done, total))
    }

    fn worded(&self, notices: Vec<Advice>) -> Vec<String> {
        notices.iter().map(|notice| notice.worded(self.wording)).collect()
    }

    /// Refuses a copy for a dimension that there is not.
    fn check_fast(&self, dimensions: &[String]) -> Result<()> {
        self.fast.iter().find(|name| !dimensions.contains(name)).map_or(Ok(()), |name| {
            Err(error!(
                InvalidInput,
                "there is no dimension `{name}`; there are {}",
                dimensions.join(", ")
            )
            .suggest("check {}", [Remedy::option("fast")]))
        })
    }

    /// What the grid leaves of the memory.
    fn data_memory(&self, grid: &Grid) -> u64 {
        self.memory.saturating_sub(size_of_val(&grid.traces[..]) as u64).max(self.memory / 4)
    }
}

fn names(given: &[impl AsRef<str>]) -> Vec<String> {
    let names =
        given.iter().flat_map(|own| own.as_ref().split(',')).map(|name| name.trim().to_lowercase());
    names.filter(|name| !name.is_empty()).collect()
}

/// The type that holds the samples of all the files, and is the dataset's if there is one.
fn sample_type(survey: &Survey, stored: Option<&DataType>) -> Result<DataType> {
    let own = || survey.files.iter().map(|file| file.format.dtype());
    let chosen = stored.cloned().or(own().max_by_key(DataType::size)).unwrap_or(DataType::Float32);
    let is_float =
        |data_type: &DataType| matches!(data_type, DataType::Float32 | DataType::Float64);
    let misfit = own()
        .zip(&survey.files)
        .find(|(own, _)| *own != chosen && !(is_float(own) && is_float(&chosen)));
    misfit.map_or(Ok(chosen.clone()), |(_, file)| {
        Err(error!(
            InvalidInput,
            "{}: its {} samples do not go with {chosen}",
            file.path.display(),
            file.format.name()
        ))
    })
}

/// Traces of several formats are exported as IEEE floats, which hold them all.
fn widen_export_format(dataset: &Dataset, survey: &Survey) -> Result<()> {
    let (Ok(array), format) = (dataset.variable(FILE_HEADER), FileHeader::of(dataset)?.format)
    else {
        return Ok(());
    };
    if survey.files.iter().all(|file| file.format.code == format.code) {
        return Ok(());
    }
    let code = if *dataset.variable(AMPLITUDE)?.dtype() == DataType::Float32 { 5 } else { 6 };
    array.clone().update_attributes(|attributes| {
        if let Some(binary) =
            attributes.get_mut("binaryHeader").and_then(|binary| binary.as_object_mut())
        {
            binary.insert("data_sample_format".to_owned(), code.into());
        }
        Ok(())
    })
}
