//! What the caller asks of an ingest, and what the caller is told.

use std::collections::BTreeMap;
use std::fmt;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use ambizarr::{Error, Executor, Form, Region, Remedy, Result, ensure, error};
use ambizarr_image::Reading;

use super::choices::{MovedLabels, Order, Series};
use super::many::Member;
use super::watch::Arrival;
use crate::overlap::Overlap;
use crate::placement::Align;
use crate::provenance::Methods;
use crate::{Blend, Layout, Unmatched, Volume, VolumeOptions};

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
    pub(super) sources: Vec<PathBuf>,
    pub(super) positions: Option<PathBuf>,
    pub(super) pattern: Option<String>,
    pub(super) excluded: Vec<String>,
    pub(super) at: Option<i64>,
    pub(super) steps: BTreeMap<char, f64>,
    pub(super) order: Option<Order>,
    pub(super) axes: Option<String>,
    pub(super) series: Option<usize>,
    pub(super) all_series: bool,
    /// Present if the volume is one of a container's many, in this ingest.
    pub(super) member: Option<Member>,
    pub(super) blend: Option<Blend>,
    pub(super) overlap: Option<Overlap>,
    pub(super) stitches: bool,
    pub(super) align: Option<Align>,
    pub(super) matches_intensity: bool,
    pub(super) flat_field: Option<PathBuf>,
    pub(super) save_positions: Option<PathBuf>,
    pub(super) label: Option<String>,
    pub(super) options: VolumeOptions,
    pub(super) memory: u64,
    pub(super) replace: bool,
    pub(super) labels: Option<MovedLabels>,
    pub(super) allows_mixed: bool,
    pub(super) overwrite: bool,
    pub(super) watches: bool,
    /// Whether a bad file is reported and the others go on.
    pub(super) skips_bad_files: bool,
    pub(super) gather: Option<Duration>,
    pub(super) executor: Executor,
    pub(super) on_event: Option<Arc<dyn Fn(Event) + Send + Sync>>,
}

/// What has become of files, told while the ingest goes on.
#[derive(Debug)]
#[non_exhaustive]
pub enum Event {
    /// A file was left out, and the others go on.
    Failed(Error),
    /// While watching: some arrivals have been stored.
    #[non_exhaustive]
    Stored {
        /// How many images were stored.
        images: u64,
        /// Their files.
        arrivals: Vec<Arrival>,
        /// When they were stored.
        time: SystemTime,
        /// The bounds of level 0.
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
    /// Level 0's form at the start.
    pub form_before: Option<Form>,
    /// The volume at the end, if it exists.
    pub volume: Option<Volume>,
    /// The paths of the volumes that the files belong to, if they are a plate's or a collection's.
    /// There is then no [`volume`](Self::volume).
    pub volumes: Vec<String>,
    /// Images stored.
    pub written: u64,
    /// Images that an earlier run had stored.
    pub skipped: u64,
    /// Files left out, each with an [`Event::Failed`].
    pub failed: u64,
    /// The failed files that leave the volume short of a section. While watching, a file that is no
    /// image does not count, nor does one that was stored later.
    pub unstored: u64,
    /// The tiles and sections that could not be matched, of the sections that this run has brought or
    /// moved. They are stored all the same.
    pub unmatched: Vec<Unmatched>,
    /// Objects written at level 0.
    pub shards: u64,
    /// Objects written at the other levels.
    pub pyramid_shards: u64,
    /// The notices that were given on the way.
    pub notices: Vec<String>,
}

impl Report {
    /// Fails if anything is [`unmatched`](Self::unmatched), with an error that lists the first few.
    pub fn check_matched(&self) -> Result<()> {
        let (count, first) = (self.unmatched.len(), self.unmatched.iter().take(10));
        let lines: String = first.map(|own| format!("\n  {own}")).collect();
        ensure!(
            count == 0,
            error!(
                InvalidInput,
                "{count} of the tiles and sections could not be matched, and are stored at their best known places:{lines}\nall are listed by the volume's status"
            )
            .suggest(
                "to place them by hand, edit the table of {}, and give it as {} with {}",
                [Remedy::option("save_positions"), Remedy::option("positions"), Remedy::switch("replace")],
            )
        );
        Ok(())
    }
}

impl Ingest {
    /// Takes these files, and the images directly in these folders. A URL is reached with the
    /// settings of the volume's store.
    pub fn new(sources: impl IntoIterator<Item = impl Into<PathBuf>>) -> Self {
        Self {
            sources: sources.into_iter().map(Into::into).collect(),
            positions: None,
            pattern: None,
            excluded: Vec::new(),
            at: None,
            steps: BTreeMap::new(),
            order: None,
            axes: None,
            series: None,
            all_series: false,
            member: None,
            blend: None,
            overlap: None,
            stitches: false,
            align: None,
            matches_intensity: false,
            flat_field: None,
            save_positions: None,
            label: None,
            options: VolumeOptions::default(),
            memory: 1 << 30,
            replace: false,
            overwrite: false,
            watches: false,
            labels: None,
            allows_mixed: false,
            skips_bad_files: false,
            gather: None,
            executor: Executor::default(),
            on_event: None,
        }
    }

    /// Places images by a table: a CSV file, Fiji's tile configuration, SBEMimage's image list or
    /// render's tile specs. Any sources then narrow it to their rows.
    pub fn positions(self, table: impl Into<PathBuf>) -> Self {
        Self { positions: Some(table.into()), ..self }
    }

    /// Says where `{t}`, `{c}`, `{z}`, `{y}` and `{x}` are in the path below a source folder, as in
    /// `day{t}/**/*_z{z}.tif`. A `*` is any text within a name, and `**/` any folders.
    ///
    /// `{well}`, or `{row}` and `{column}`, make a plate, and `{field}` numbers each well's images.
    pub fn pattern(self, pattern: &str) -> Self {
        Self { pattern: Some(pattern.to_owned()), ..self }
    }

    /// Leaves out the files and folders whose name, or the end of whose path, matches a glob such as
    /// `*_preview.tif`. It may be given several times.
    pub fn exclude(mut self, glob: &str) -> Self {
        self.excluded.push(glob.to_owned());
        self
    }

    /// Puts the file at this z, whatever its name. A section that is stored needs
    /// [`replace`](Self::replace) too, and later runs then skip the file that was replaced.
    pub fn at(self, z: i64) -> Self {
        Self { at: Some(z), ..self }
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

    /// Chooses among the images in a file, counted from 0. [`Series::All`] makes a collection of them.
    pub fn series(self, series: impl Into<Series>) -> Self {
        match series.into() {
            Series::One(number) => Self { series: Some(number), all_series: false, ..self },
            Series::All => Self { series: None, all_series: true, ..self },
        }
    }

    /// What is stored where tiles overlap. By default a section keeps its way, and a new one takes
    /// the later tile.
    pub fn blend(self, blend: Blend) -> Self {
        Self { blend: Some(blend), ..self }
    }

    /// Takes the pattern's `{y}` and `{x}` for rows and columns of tiles that overlap so far.
    pub fn overlap(self, overlap: Overlap) -> Self {
        Self { overlap: Some(overlap), ..self }
    }

    /// Corrects the places of each section's tiles from their overlaps. The volume remembers this, as
    /// it does [`align`](Self::align) and [`match_intensity`](Self::match_intensity).
    pub fn stitch(self, stitches: bool) -> Self {
        Self { stitches, ..self }
    }

    /// Moves each section onto its neighbour. The first that the volume gets stays where it is.
    pub fn align(self, align: Align) -> Self {
        Self { align: Some(align), ..self }
    }

    /// Evens out the brightness of each section's tiles, and gives each section that of the first.
    pub fn match_intensity(self, matches_intensity: bool) -> Self {
        Self { matches_intensity, ..self }
    }

    /// Divides each tile by this image of the illumination.
    pub fn flat_field(self, image: impl Into<PathBuf>) -> Self {
        Self { flat_field: Some(image.into()), ..self }
    }

    /// At the end, writes a CSV table of all the volume's tiles, for [`positions`](Self::positions).
    pub fn save_positions(self, table: impl Into<PathBuf>) -> Self {
        Self { save_positions: Some(table.into()), ..self }
    }

    /// Ingests into the volume's label image of this name.
    pub fn label(self, name: &str) -> Self {
        Self { label: Some(name.to_owned()), ..self }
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

    /// What becomes of the labels on a tile that moves. By default such a move is refused.
    pub fn labels(self, labels: MovedLabels) -> Self {
        Self { labels: Some(labels), ..self }
    }

    /// Stores images of another voxel size, time step or bit depth, and masks of another size,
    /// unscaled. Also adds images to a volume whose earlier release would have read them otherwise.
    pub fn allow_mixed(self, allows_mixed: bool) -> Self {
        Self { allows_mixed, ..self }
    }

    /// While watching, holds arrivals that share shards for up to this long. By default they are held
    /// until they fill those shards, or stop coming.
    pub fn gather(self, longest: Duration) -> Self {
        Self { gather: Some(longest), ..self }
    }

    /// Calls `hear`, from any thread, for each file that fails, and while watching for those that are
    /// stored. Notices and progress go to a [`Listener`](ambizarr::Listener).
    pub fn on_event(self, hear: impl Fn(Event) + Send + Sync + 'static) -> Self {
        Self { on_event: Some(Arc::new(hear)), ..self }
    }

    /// Leaves the drawing to this executor's workers, which must see the files under the same paths.
    pub fn executor(self, executor: Executor) -> Self {
        Self { executor, ..self }
    }

    /// The options of a volume that this ingest creates. A watcher's sections arrive alone.
    pub(super) fn creation_options(&self) -> VolumeOptions {
        let options = self.options.clone();
        if self.watches && !options.has_a_layout() {
            options.layout(Layout::Sections)
        } else {
            options
        }
    }

    /// Whether one file is the whole volume, whatever its name.
    pub(super) fn is_of_one_file(&self) -> bool {
        self.member.as_ref().is_some_and(|own| own.is_one_file)
    }

    /// The registration that it asks for itself.
    pub(super) fn methods(&self) -> Methods {
        Methods {
            stitch: self.stitches,
            align: self.align,
            match_intensity: self.matches_intensity,
        }
    }

    /// How files are read. `alone` leaves the other files of one image to their own names.
    pub(super) fn reading(&self, alone: bool) -> Result<Reading> {
        let axes = self.axes.as_deref().map(str::parse).transpose()?;
        Ok(Reading {
            axes,
            series: self.series,
            alone,
            may_be_partial: self.watches,
            is_label: false,
        })
    }

    pub(super) fn tell(&self, event: Event) {
        if let Some(on_event) = &self.on_event {
            on_event(event);
        }
    }
}

impl fmt::Debug for Ingest {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Ingest").field("sources", &self.sources).finish_non_exhaustive()
    }
}
