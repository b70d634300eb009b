use std::path::PathBuf;
use std::time::{Duration, Instant};

use ambizarr::internal::Optional;
use ambizarr::{Form, Result, ensure};
use ambizarr_ome::{
    Align, Blend, Downsample, Layout, MovedLabels, Order, Overlap, Series, VolumeOptions,
};
use clap::CommandFactory;

use crate::args::{self, Compression, List, Writing};
use crate::ingest_output::{print_plan, summarize, tell};
use crate::output::{self, count};

/// Create or extend an OME-Zarr volume from images, in any order
///
/// An image's place comes from its file's name, from its row in --positions, and from the file itself.
/// Running it again skips what is done.
#[derive(clap::Args)]
#[command(override_usage = "ambizarr ingest [OPTIONS] <SOURCE>... <DEST>")]
#[command(after_help = "Example:
  ambizarr ingest sections/ volume.zarr --voxel-size 50,4,4 --unit nm
  ambizarr ingest run/ cells.zarr --pattern 'day{t}/*_{c}_z{z}.tif' --dry-run
  ambizarr ingest raw/ brain.zarr --pattern 's{z}_r{y}_c{x}.tif' --overlap 15% --stitch --align
  ambizarr ingest screen/ plate.zarr --pattern '*_{well}f{field}d{c}.tif'")]
pub struct Ingest {
    /// TIFF, PNG, JPEG, .npy, ND2, CZI, LIF, Imaris, MRC, DM3/4 or Zarr images, or folders of them, and
    /// last the volume. With --positions the sources may be left out
    #[arg(value_name = "SOURCE... DEST", required = true)]
    paths: Vec<PathBuf>,
    /// A table with columns file and z, and optionally t, c, y, x, yy, yx, xy and xx; or a layout from
    /// Fiji, SBEMimage, render, TrakEM2 or IMOD
    #[arg(long, value_name = "CSV")]
    positions: Option<PathBuf>,
    /// Where {t}, {c}, {z}, {y} and {x} are in a path; * is any text, and **/ any folders. With
    /// {well} and {field}, DEST is a plate
    #[arg(long, allow_hyphen_values = true)]
    pattern: Option<String>,
    /// Leave out the files and folders that match, as in '*_preview.tif'; may be repeated
    #[arg(long, value_name = "GLOB")]
    exclude: Vec<String>,
    /// Put the file at this z, whatever its name; with --replace, as a retake of what is there
    #[arg(long, value_name = "Z", allow_negative_numbers = true)]
    at: Option<i64>,
    /// Take a field of the names as a position, whose coordinate is its value over this step
    #[arg(long, value_name = "FIELD=STEP", value_delimiter = ',', value_parser = step)]
    step: Vec<(char, f64)>,
    /// With `name`, number the files from 0 in the natural order of their paths
    #[arg(long)]
    order: Option<Order>,
    /// What each file's dimensions are, slowest first, as in czyx [default: what the file says]
    #[arg(long)]
    axes: Option<String>,
    /// Which of a file's images to take, counted from 0; `all` makes a collection of them
    #[arg(long, value_name = "N|all")]
    series: Option<Series>,
    /// Where tiles overlap: last, or feather to fade between them [default: last]
    #[arg(long, value_parser = args::BLENDS, hide_possible_values = true)]
    blend: Option<Blend>,
    /// Take {y} and {x} for rows and columns of tiles that overlap so far: 15%, 120px, or Y,X
    #[arg(long, value_name = "AMOUNT")]
    overlap: Option<Overlap>,
    /// Correct the places of each section's tiles from their overlaps
    #[arg(long)]
    stitch: bool,
    /// Move each section onto its neighbour, by a translation unless it says rigid
    #[arg(long, value_name = "translation|rigid", num_args = 0..=1, default_missing_value = "translation")]
    align: Option<Align>,
    /// Even out the brightness of tiles, and of sections
    #[arg(long)]
    match_intensity: bool,
    /// Divide each tile by this image of the illumination
    #[arg(long, value_name = "FILE")]
    flat_field: Option<PathBuf>,
    /// Write the table of all the volume's tiles, which --positions reads
    #[arg(long, value_name = "CSV", conflicts_with = "dry_run")]
    save_positions: Option<PathBuf>,
    /// Ingest into the label image DEST/labels/NAME
    #[arg(long, value_name = "NAME")]
    label: Option<String>,
    /// [default: what the names or the files say]
    #[arg(long, value_name = "NAME,...")]
    channel_names: Option<List<String>>,
    /// As in 0000FF,00FF00
    #[arg(long, value_name = "RRGGBB,...")]
    channel_colors: Option<List<String>>,
    /// As in 30s or 5min [default: what the files say]
    #[arg(long, value_name = "TIME", value_parser = ambizarr_image::units::duration)]
    time_step: Option<f64>,
    /// [default: what the files say, or else 1,1,1]
    #[arg(long, value_name = "Z,Y,X", value_parser = args::zyx::<f64>)]
    voxel_size: Option<[f64; 3]>,
    /// The unit of --voxel-size: pm, angstrom, nm, um, mm, cm or m [default: nm]
    #[arg(long)]
    unit: Option<String>,
    /// Shape a new volume for reading in any direction (blocks), or so that a section that arrives alone
    /// rewrites no other (sections) [default: blocks, or sections with --watch]
    #[arg(long, value_parser = args::LAYOUTS, hide_possible_values = true)]
    layout: Option<Layout>,
    /// The unit of reading [default: 16,128,128]
    #[arg(long, value_name = "Z,Y,X", value_parser = args::zyx::<u64>)]
    chunks: Option<[u64; 3]>,
    /// The shape of a stored object [default: 32 deep, and about 32 MiB]
    #[arg(long, value_name = "Z,Y,X", value_parser = args::zyx::<u64>)]
    shards: Option<[u64; 3]>,
    #[command(flatten)]
    compression: Compression,
    /// With offset-keys, regular-bounded or bounds, the bounds fit the data [default: plain,
    /// from 0, until something lands below 0]
    #[arg(long, value_parser = args::FORMS, hide_possible_values = true)]
    form: Option<Form>,
    /// The number of levels, level 0 included [default: added as the volume grows]
    #[arg(long, value_name = "N")]
    levels: Option<usize>,
    /// How coarser levels are computed: max suits sparse spots, and mode labels [default: mean-stored]
    #[arg(long, value_name = "METHOD", value_parser = args::METHODS, hide_possible_values = true)]
    downsample: Option<Downsample>,
    /// The version of OME-Zarr for a new volume [default: 0.5]
    #[arg(long, value_name = "0.5|0.6", value_parser = ["0.5", "0.6"], hide_possible_values = true)]
    ome_version: Option<String>,
    /// The most pixel data to hold; the rest waits in TMPDIR
    #[arg(long, value_name = "SIZE", default_value = "1GiB", value_parser = args::bytes)]
    memory: u64,
    /// Make each section what this run says, clearing the tiles that it had
    #[arg(long)]
    replace: bool,
    /// What becomes of the labels on a tile that moves: keep, or clear [default: refuse the move]
    #[arg(long, value_name = "keep|clear")]
    labels: Option<MovedLabels>,
    /// Store images of another voxel size, time step or bit depth, and masks of another size, unscaled
    #[arg(long)]
    allow_mixed: bool,
    /// Keep taking files as they land, until Ctrl-C
    #[arg(long)]
    watch: bool,
    /// Hold arrivals that share shards for at most this long, as in 10min [default: until they fill
    /// those shards, or stop coming]
    #[arg(long, value_name = "TIME", requires = "watch", value_parser = ambizarr_image::units::duration)]
    gather: Option<f64>,
    /// Print where each image would go and what the volume would be, and write nothing
    #[arg(long, conflicts_with = "watch")]
    dry_run: bool,
    /// Print that as JSON
    #[arg(long, requires = "dry_run")]
    json: bool,
    /// Replace an array or group at DEST, rather than extend it
    #[arg(long)]
    overwrite: bool,
    #[command(flatten)]
    writing: Writing,
}

fn step(text: &str) -> Result<(char, f64), &'static str> {
    let pair = text
        .split_once('=')
        .and_then(|(field, step)| field.trim().parse().ok().zip(step.trim().parse().ok()));
    pair.ok_or("needs a field and its step, as in z=0.05")
}

impl Ingest {
    pub fn run(mut self) -> Result<()> {
        let dest = self.paths.pop().filter(|_| !self.paths.is_empty() || self.positions.is_some());
        let Some(dest) = dest else {
            let kind = clap::error::ErrorKind::MissingRequiredArgument;
            crate::Cli::command().error(kind, "ingest needs a SOURCE and a DEST").exit()
        };
        let (store, started) = (self.writing.open(&dest)?, Instant::now());
        let ingest = (self.step.iter())
            .fold(ambizarr_ome::Ingest::new(&self.paths), |ingest, &(field, step)| {
                ingest.step(field, step)
            })
            .maybe(self.positions.as_ref(), ambizarr_ome::Ingest::positions)
            .maybe(self.pattern.as_deref(), ambizarr_ome::Ingest::pattern)
            .maybe(self.at, ambizarr_ome::Ingest::at)
            .maybe(self.labels, ambizarr_ome::Ingest::labels)
            .allow_mixed(self.allow_mixed)
            .maybe(self.order, ambizarr_ome::Ingest::order)
            .maybe(self.axes.as_deref(), ambizarr_ome::Ingest::axes)
            .maybe(self.series, ambizarr_ome::Ingest::series)
            .maybe(self.blend, ambizarr_ome::Ingest::blend)
            .maybe(self.overlap, ambizarr_ome::Ingest::overlap)
            .stitch(self.stitch)
            .maybe(self.align, ambizarr_ome::Ingest::align)
            .match_intensity(self.match_intensity)
            .maybe(self.flat_field.as_ref(), ambizarr_ome::Ingest::flat_field)
            .maybe(self.save_positions.as_ref(), ambizarr_ome::Ingest::save_positions)
            .maybe(self.label.as_deref(), ambizarr_ome::Ingest::label)
            .maybe(self.gather.map(Duration::from_secs_f64), ambizarr_ome::Ingest::gather)
            .options(self.options())
            .memory(self.memory)
            .replace(self.replace)
            .on_event({
                let store = store.clone();
                move |event| tell(&store, event)
            });
        let ingest = self.exclude.iter().fold(ingest, |ingest, glob| ingest.exclude(glob));
        if self.dry_run {
            let plan = ingest.dry_run(&store)?;
            if self.json {
                output::say_json(&serde_json::json!(plan))
            } else {
                print_plan(&store, &plan)
            }
            return Ok(());
        }
        let report = if self.watch {
            let stop = crate::signals::listen()?;
            output::warn("note", "watching; Ctrl-C stores what has landed, and stops");
            ingest.watch(&store, stop)?
        } else {
            crate::signals::interruptible(|| ingest.run(&store))?
        };
        summarize(&store, &report, started);
        if let Some(volume) = report.volume.as_ref().filter(|_| !self.watch) {
            let form = volume.levels()[0].form();
            if report.form_before != Some(form) {
                output::note_form(&store, form, volume.group().is_consolidated());
            }
        }
        ensure!(
            report.unstored == 0,
            InvalidInput,
            "{} could not be stored; mend that, and run this again",
            count(report.unstored, "file")
        );
        report.check_matched()
    }

    fn options(&self) -> VolumeOptions {
        VolumeOptions::default()
            .maybe(self.voxel_size, VolumeOptions::voxel_size)
            .maybe(self.unit.as_deref(), VolumeOptions::unit)
            .maybe(self.chunks, VolumeOptions::chunks)
            .maybe(self.shards, VolumeOptions::shards)
            .maybe(self.compression.compressor, VolumeOptions::compressor)
            .maybe(self.channel_names.as_deref(), VolumeOptions::channel_names)
            .maybe(self.channel_colors.as_deref(), VolumeOptions::channel_colors)
            .maybe(self.time_step, VolumeOptions::time_step)
            .maybe(self.layout, VolumeOptions::layout)
            .form(self.form)
            .maybe(self.levels, VolumeOptions::levels)
            .maybe(self.downsample, VolumeOptions::downsample)
            .maybe(self.ome_version.as_deref(), VolumeOptions::ome_version)
            .overwrite(self.overwrite)
    }
}
