//! Filling a volume from image files.

mod deliver;

mod place;
mod plan;
mod positions;

mod sources;
mod tile;
mod watch;

use std::fmt;
use std::path::PathBuf;
use std::sync::Arc;

use ambizarr::internal::{Progress, files};
use ambizarr::{DataType, Error, ErrorKind, Form, Node, Region, Result, Store, ensure};

use crate::pattern::Pattern;
use crate::{Volume, VolumeOptions};

/// Creates or extends a volume from PNG, TIFF, JPEG and `.npy` files.
///
/// A section's place is the number in its file's name, or its row in a positions file. What an
/// earlier run stored is skipped, so a run that was killed is finished by running it again.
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
    options: VolumeOptions,
    memory: u64,
    replace: bool,
    overwrite: bool,
    watches: bool,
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
    /// Objects written at level 0.
    pub shards: u64,
    /// Objects written at the other levels.
    pub pyramid_shards: u64,
}

impl Ingest {
    /// Takes these files, and the images directly in these folders.
    pub fn new(sources: impl IntoIterator<Item = impl Into<PathBuf>>) -> Self {
        Self {
            sources: sources.into_iter().map(Into::into).collect(),
            positions: None,
            pattern: None,
            options: VolumeOptions::default(),
            memory: 1 << 30,
            replace: false,
            overwrite: false,
            watches: false,
            progress: Progress::default(),
            listener: None,
        }
    }

    /// Places images by a CSV file with columns `file`, `z`, and optionally `y` and `x`. Any
    /// sources then narrow it to their rows.
    pub fn positions(self, table: impl Into<PathBuf>) -> Self {
        Self { positions: Some(table.into()), ..self }
    }

    /// Says where the number is in a name, as in `z{z}.tif`. A `*` stands for any text.
    pub fn pattern(self, pattern: &str) -> Self {
        Self { pattern: Some(pattern.to_owned()), ..self }
    }

    /// How a new volume is stored. An existing one must agree with whatever is set here.
    pub fn options(self, options: VolumeOptions) -> Self {
        Self { overwrite: options.overwrite, options: options.overwrite(false), ..self }
    }

    /// The most pixel data to hold in memory. By default 1 GiB.
    pub fn memory(self, bytes: u64) -> Self {
        Self { memory: bytes, ..self }
    }

    /// Lets a file replace the one that its section came from.
    pub fn replace(self, replace: bool) -> Self {
        Self { replace, ..self }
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
        let sources = self.sources(true)?;
        if sources.is_empty() {
            return Err(self.nothing_found());
        }
        let mut run = Run::start(self, store)?;
        run.take(sources)?;
        Ok(run.finish())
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

/// The state of one ingest.
struct Run<'a> {
    ingest: &'a Ingest,
    store: &'a Store,
    volume: Option<Volume>,
    pattern: Option<Pattern>,
    has_looked_for_a_shift: bool,
    /// The type and channels that images must have, and whose they are.
    kind: Option<((DataType, u64), String)>,
    report: Report,
}

impl<'a> Run<'a> {
    fn start(ingest: &'a Ingest, store: &'a Store) -> Result<Self> {
        let mut run = Self {
            ingest,
            store,
            volume: None,
            pattern: None,
            kind: None,
            has_looked_for_a_shift: false,
            report: Report::default(),
        };
        for source in ingest.sources.iter().chain(&ingest.positions).filter(|_| ingest.overwrite) {
            files::check_outside(source, store)?;
        }
        let opened = Node::open(store).and_then(|node| match node {
            Node::Group(group) => Volume::from_group(group),
            Node::Array(_) => Err(ambizarr::error!(
                InvalidInput,
                "{store}: is an array, not a volume; choose another path"
            )),
        });
        let mut volume = match opened {
            _ if ingest.overwrite => return Ok(run),
            Err(error) if error.kind() == ErrorKind::NotFound => return Ok(run),
            opened => opened?,
        };
        let names: Vec<_> =
            volume.description.axes.iter().map(|axis| axis.name.to_lowercase()).collect();
        let base = volume.levels()[0].clone();
        let (leading, shape) = (names.len().saturating_sub(3), base.bounds().shape());
        let fits = names[leading..] == ["z", "y", "x"]
            && (0..leading).all(|axis| names[axis] == "c" || shape[axis] == 1);
        ensure!(
            fits,
            InvalidInput,
            "{store}: has the axes {names:?}, and sections go into z, y, x or c, z, y, x"
        );
        volume.agree_with(&ingest.options)?;
        if volume.description.settings.is_some() {
            // Whatever a killed run left undone.
            run.report.pyramid_shards = volume.update_pyramid(&[])?;
        }
        run.kind =
            Some(((base.dtype().clone(), shape[..leading].iter().product()), store.to_string()));
        run.report.before = Some(base.bounds().clone());
        run.report.form_before = Some(base.form());
        run.volume = Some(volume);
        Ok(run)
    }

    fn take(&mut self, sources: Vec<sources::Source>) -> Result<()> {
        let tiles = self.place(sources)?;
        let plan = self.plan(tiles)?;
        self.deliver(plan)
    }

    fn fail(&mut self, error: Error) {
        self.report.failed += 1;
        self.ingest.tell(Event::Failed(error));
    }

    fn finish(self) -> Report {
        Report { volume: self.volume, ..self.report }
    }
}
