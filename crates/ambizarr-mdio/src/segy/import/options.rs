//! What an import is asked to do, and what it reports.

use std::path::PathBuf;

use ambizarr::{Compressor, Form, Remedy, Result, error};

use crate::Dataset;
use crate::segy::file::Stated;
use crate::segy::geometry::Overrides;
use crate::segy::header_fields::HeaderFields;
use crate::segy::survey::grid::Grid;

/// Imports SEG-Y files in mdio-python's layout, or joins them to a dataset.
#[derive(Clone, Debug)]
#[must_use]
pub struct Import {
    pub(super) files: Vec<PathBuf>,
    pub(super) template: Option<String>,
    pub(super) headers: HeaderFields,
    pub(super) interval: Option<String>,
    pub(super) sample_format: Option<String>,
    pub(super) overrides: Overrides,
    pub(super) fast: Vec<String>,
    pub(super) replace: bool,
    pub(super) chunks: Option<Vec<u64>>,
    pub(super) shards: Option<Vec<u64>>,
    pub(super) compressor: Option<Compressor>,
    pub(super) memory: u64,
    pub(super) add: bool,
    pub(super) fill_gaps: bool,
    pub(super) allow_sparse: bool,
    pub(super) dry_run: bool,
    pub(super) overwrite: bool,
}

/// What an import did.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Report {
    /// The dataset afterwards. A dry run gives one in memory that has only the dimensions' values.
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
            interval: None,
            sample_format: None,
            overrides: Overrides::default(),
            fast: Vec::new(),
            replace: false,
            chunks: None,
            shards: None,
            compressor: None,
            memory: 1 << 30,
            add: false,
            fill_gaps: false,
            allow_sparse: false,
            dry_run: false,
            overwrite: false,
        }
    }

    /// One of mdio-python's templates. By default `PostStack3DTime`.
    pub fn template(self, name: &str) -> Self {
        Self { template: Some(name.to_owned()), ..self }
    }

    /// Header fields that are not in their standard places, or for a swath that is added, not where the
    /// dataset has them.
    pub fn header(self, fields: HeaderFields) -> Self {
        Self { headers: fields, ..self }
    }

    /// The true interval between samples, such as `2ms`, `250us` or `5m`, whatever the headers say.
    pub fn interval(self, interval: &str) -> Self {
        Self { interval: Some(interval.to_owned()), ..self }
    }

    /// The true format of the samples, such as `ieee32`, `ibm32` or `int16`, whatever the header says.
    pub fn sample_format(self, name: &str) -> Self {
        Self { sample_format: Some(name.to_owned()), ..self }
    }

    pub(super) fn stated(&self) -> Result<Stated> {
        Stated::parse(self.interval.as_deref(), self.sample_format.as_deref())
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

    /// With [`add`](Self::add), stores a trace over a different one that is in its cell. In a gather
    /// along `trace`, that is the one with its field record, channel, offset and positions.
    pub fn replace(self, replace: bool) -> Self {
        Self { replace, ..self }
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

    /// Takes a grid with over ten cells for each trace, such as that of a corridor.
    pub fn allow_sparse(self, allow_sparse: bool) -> Self {
        Self { allow_sparse, ..self }
    }

    /// Makes every check, and reports what the import would do, but writes nothing.
    pub fn dry_run(self, dry_run: bool) -> Self {
        Self { dry_run, ..self }
    }

    /// Replaces an array or group that is there.
    pub fn overwrite(self, overwrite: bool) -> Self {
        Self { overwrite, ..self }
    }

    /// Refuses a copy for a dimension that there is not.
    pub(super) fn check_fast(&self, dimensions: &[String]) -> Result<()> {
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
    pub(super) fn data_memory(&self, grid: &Grid) -> u64 {
        self.memory.saturating_sub(size_of_val(&grid.traces[..]) as u64).max(self.memory / 4)
    }
}

fn names(given: &[impl AsRef<str>]) -> Vec<String> {
    let names =
        given.iter().flat_map(|own| own.as_ref().split(',')).map(|name| name.trim().to_lowercase());
    names.filter(|name| !name.is_empty()).collect()
}
