//! Filling a volume from image files.

mod channels;
mod create;
mod damage;
mod deliver;
mod drawing;
mod dry_run;
mod gather;
mod lanes;
mod layouts;
mod merge;
mod names;
mod open;
mod paint;
mod place;
mod plan;
mod presence;
mod run;
mod share;
mod sources;
mod tasks;
mod tile;
mod watch;

use std::collections::BTreeMap;
use std::fmt;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use ambizarr::internal::{Advice, Progress, Wording};
use ambizarr::{Error, Form, Region, Remedy, Result, Store};
pub use names::Order;
use run::Run;

use crate::{Blend, Volume, VolumeOptions};

/// Creates or extends a volume from image files.
///
/// An image's place comes from its file's name, from its row in a positions file, and from the file
/// itself. What an earlier run stored is skipped, so a run that was killed is finished by running
/// it again.
///
/// ```
/// use ambizarr_ome::{Ingest, VolumeOptions};
/// # let sections = concat!(env!("CARGO_MANIFEST_DIR"), "/../../examples/sections");
/// let store = ambizarr::Store::memory();
/// let options = VolumeOptions::default().voxel_size([80.0, 10.0, 10.0]);
/// let ingest = Ingest::new([sections]).options(options);
/// assert_eq!(ingest.run(&store)?.written, 24);
/// assert_eq!(ingest.run(&store)?.skipped, 24);
/// # Ok::<(), ambizarr::Error>(())
/// ```
#[derive(Clone)]
#[must_use]
pub struct Ingest {
    sources: Vec<PathBuf>,
    positions: Option<PathBuf>,
    pattern: Option<String>,
    steps: BTreeMap<char, f64>,
    order: Option<Order>,
    axes: Option<String>,
    series: Option<usize>,
    blend: Option<Blend>,
    label: Option<String>,
    wording: Wording,
    options: VolumeOptions,
    memory: u64,
    replace: bool,
    overwrite: bool,
    watches: bool,
    gather: Duration,
    progress: Progress,
    listener: Option<Arc<dyn Fn(Event) + Send + Sync>>,
}

/// Something that happens during an ingest.
#[derive(Debug)]
#[non_exhaustive]
pub enum Event {
    /// Something for the user to know.
    Notice(String),
    /// A file was left out, and the others go on.
    Failed(Error),
    /// While watching: some arrivals have been stored.
    #[non_exhaustive]
    Stored {
        /// How many.
        images: u64,
        /// Those of level 0.
        bounds: Region,
        /// The volume's form, if they changed it.
        new_form: Option<Form>,
    },
}

/// What an ingest did. A page of a stack counts as an image.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Report {
    /// Level 0's bounds at the start, if the volume existed.
    pub before: Option<Region>,
    /// Its form then.
    pub form_before: Option<Form>,
    /// The volume at the end, if it exists.
    pub volume: Option<Volume>,
    /// Images stored.
    pub written: u64,
    /// Images that an earlier run had stored.
    pub skipped: u64,
    /// Files left out, each with an [`Event::Failed`].
    pub failed: u64,
    /// Those of them that leave the volume short of a section. While watching, a file that is no
    /// image does not count, nor does one that was stored later.
    pub unstored: u64,
    /// Objects written at level 0.
    pub shards: u64,
    /// Objects written at the other levels.
    pub pyramid_shards: u64,
}

impl Ingest {
    /// Takes these files, and the images directly in these folders. A URL is reached with the
    /// settings of the volume's store.
    pub fn new(sources: impl IntoIterator<Item = impl Into<PathBuf>>) -> Self {
        Self {
            sources: sources.into_iter().map(Into::into).collect(),
            positions: None,
            pattern: None,
            steps: BTreeMap::new(),
            order: None,
            axes: None,
            series: None,
            blend: None,
            label: None,
            wording: Remedy::to_string,
            options: VolumeOptions::default(),
            memory: 1 << 30,
            replace: false,
            overwrite: false,
            watches: false,
            gather: Duration::ZERO,
            progress: Progress::default(),
            listener: None,
        }
    }

    /// Places images by a table: a CSV file, Fiji's tile configuration, SBEMimage's image list or
    /// render's tile specs. Any sources then narrow it to their rows.
    pub fn positions(self, table: impl Into<PathBuf>) -> Self {
        Self { positions: Some(table.into()), ..self }
    }

    /// Says where `{t}`, `{c}`, `{z}`, `{y}` and `{x}` are in the path below a source folder, as in
    /// `day{t}/**/*_z{z}.tif`. A `*` is any text within a name, and `**/` any folders.
    pub fn pattern(self, pattern: &str) -> Self {
        Self { pattern: Some(pattern.to_owned()), ..self }
    }

    /// Says that a field of the names is a position, whose coordinate is its value over `step`.
    pub fn step(mut self, field: char, step: f64) -> Self {
        self.steps.insert(field.to_ascii_lowercase(), step);
        self
    }

    /// Numbers the files in this order, rather than by a number in their names.
    pub fn order(self, order: Order) -> Self {
        Self { order: Some(order), ..self }
    }

    /// Says what each file's dimensions are, slowest first, as in `czyx`.
    pub fn axes(self, axes: &str) -> Self {
        Self { axes: Some(axes.to_owned()), ..self }
    }

    /// Chooses among the images in a file, counted from 0.
    pub fn series(self, series: usize) -> Self {
        Self { series: Some(series), ..self }
    }

    /// What is stored where tiles overlap. By default a section keeps its way, and a new one takes
    /// the later tile.
    pub fn blend(self, blend: Blend) -> Self {
        Self { blend: Some(blend), ..self }
    }

    /// Ingests into the volume's label image of this name.
    pub fn label(self, name: &str) -> Self {
        Self { label: Some(name.to_owned()), ..self }
    }

    /// How notices spell the options that they name.
    #[doc(hidden)]
    pub fn wording(self, wording: Wording) -> Self {
        Self { wording, ..self }
    }

    /// How a new volume is stored. An existing one must agree with whatever is set here.
    pub fn options(self, options: VolumeOptions) -> Self {
        Self { overwrite: options.overwrite, options: options.overwrite(false), ..self }
    }

    /// The most pixel data to hold in memory. By default 1 GiB.
    pub fn memory(self, bytes: u64) -> Self {
        Self { memory: bytes, ..self }
    }

    /// Makes each section what this run says: its earlier tiles are cleared, and these are drawn.
    pub fn replace(self, replace: bool) -> Self {
        Self { replace, ..self }
    }

    /// While watching, holds arrivals for up to this long, or until they fill a layer of shards.
    pub fn gather(self, longest: Duration) -> Self {
        Self { gather: longest, ..self }
    }

    /// Reports, from any thread, the images decoded and their total.
    pub fn on_progress(self, report: impl Fn(u64, u64) + Send + Sync + 'static) -> Self {
        Self { progress: Progress::new(report), ..self }
    }

    /// Calls `listener`, from any thread, with what happens.
    pub fn on_event(self, listener: impl Fn(Event) + Send + Sync + 'static) -> Self {
        Self { listener: Some(Arc::new(listener)), ..self }
    }

    /// Ingests the files that are there now.
    ///
    /// Names and headers are all checked before anything is written. A file whose pixels then fail
    /// to decode is left out, and counted in the report.
    pub fn run(&self, store: &Store) -> Result<Report> {
        let mut run = Run::start(self, store, false)?;
        let sources = run.all_sources()?;
        run.take(sources)?;
        run.finish()
    }

    /// Draws the sections that a killed ingest left undrawn, from the files on record.
    #[doc(hidden)]
    pub fn finish_recorded(volume: &Volume) -> Result<()> {
        let ingest = Self::new(Vec::<PathBuf>::new());
        Run::start(&ingest, volume.store(), false)?.finish_recorded()
    }

    fn note(&self, notice: Advice) {
        self.tell(Event::Notice(notice.worded(self.wording)));
    }

    fn tell(&self, event: Event) {
        if let Some(listener) = &self.listener {
            listener(event);
        }
    }
}

impl fmt::Debug for Ingest {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Ingest").field("sources", &self.sources).finish_non_exhaustive()
    }
}
