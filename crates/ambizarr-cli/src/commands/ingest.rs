use std::path::PathBuf;

use std::time::Instant;

use ambizarr::internal::Optional;
use ambizarr::{Form, Result, Store, ensure};
use ambizarr_ome::{Downsample, Event, Report, VolumeOptions};
use clap::CommandFactory;

use crate::args::{self, Compression, Writing};
use crate::output::{self, count, say};

/// Create or extend an OME-Zarr volume from sections, in any order
///
/// A section's z is the number in its file's name, or its row in --positions. Running it again
/// skips what is done.
#[derive(clap::Args)]
#[command(override_usage = "ambizarr ingest [OPTIONS] <SOURCE>... <DEST>")]
#[command(after_help = "Example:
  ambizarr ingest sections/ volume.zarr --voxel-size 50,4,4 --unit nm")]
pub struct Ingest {
    /// PNG, TIFF, JPEG or .npy files, or folders of them, and last the volume. With --positions the
    /// sources may be left out
    #[arg(value_name = "SOURCE... DEST", required = true)]
    paths: Vec<PathBuf>,
    /// A table with columns file and z, and optionally y and x, for each image's first pixel
    #[arg(long, value_name = "CSV", conflicts_with = "pattern")]
    positions: Option<PathBuf>,
    /// Where the number is in a name, as in 'z{z}.tif'; * stands for any text
    #[arg(long, allow_hyphen_values = true)]
    pattern: Option<String>,
    /// [default: what ImageJ or OME-TIFF files say, or else 1,1,1]
    #[arg(long, value_name = "Z,Y,X", value_parser = args::zyx::<f64>)]
    voxel_size: Option<[f64; 3]>,
    /// The unit of --voxel-size: pm, angstrom, nm, um, mm, cm or m [default: nm]
    #[arg(long)]
    unit: Option<String>,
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
    /// mean-nonfill, mean, or mode for labels [default: mean-nonfill]
    #[arg(long, value_name = "METHOD", value_parser = args::METHODS, hide_possible_values = true)]
    downsample: Option<Downsample>,
    /// The most pixel data to hold; the rest waits in TMPDIR
    #[arg(long, value_name = "SIZE", default_value = "1GiB", value_parser = args::bytes)]
    memory: u64,
    /// Let a file replace the one that its section came from
    #[arg(long)]
    replace: bool,
    /// Keep taking files as they land, until Ctrl-C
    #[arg(long)]
    watch: bool,
    /// Replace an array or group at DEST, rather than extend it
    #[arg(long)]
    overwrite: bool,
    #[command(flatten)]
    writing: Writing,
}

impl Ingest {
    pub fn run(mut self) -> Result<()> {
        let dest = self.paths.pop().filter(|_| !self.paths.is_empty() || self.positions.is_some());
        let Some(dest) = dest else {
            let kind = clap::error::ErrorKind::MissingRequiredArgument;
            crate::Cli::command().error(kind, "ingest needs a SOURCE and a DEST").exit()
        };
        let (store, started) = (self.writing.open(&dest)?, Instant::now());
        let ingest = ambizarr_ome::Ingest::new(&self.paths)
            .maybe(self.positions.as_ref(), ambizarr_ome::Ingest::positions)
            .maybe(self.pattern.as_deref(), ambizarr_ome::Ingest::pattern)
            .options(self.options())
            .memory(self.memory)
            .replace(self.replace)
            .on_progress(|done, total| output::progress("images", done, total))
            .on_event({
                let store = store.clone();
                move |event| tell(&store, event)
            });
        let report = if self.watch {
            let stop = crate::signals::listen()?;
            output::warn("note", "watching; Ctrl-C finishes what is being written, and stops");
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
            self.watch || report.failed == 0,
            InvalidInput,
            "{} could not be read; mend that, and run this again",
            count(report.failed, "file")
        );
        Ok(())
    }

    fn options(&self) -> VolumeOptions {
        VolumeOptions::default()
            .maybe(self.voxel_size, VolumeOptions::voxel_size)
            .maybe(self.unit.as_deref(), VolumeOptions::unit)
            .maybe(self.chunks, VolumeOptions::chunks)
            .maybe(self.shards, VolumeOptions::shards)
            .maybe(self.compression.compressor, VolumeOptions::compressor)
            .form(self.form)
            .maybe(self.levels, VolumeOptions::levels)
            .maybe(self.downsample, VolumeOptions::downsample)
            .overwrite(self.overwrite)
    }
}

fn tell(store: &Store, event: Event) {
    match event {
        Event::Notice(notice) => output::warn("note", notice),
        Event::Failed(error) => output::warn("skipped", error.worded(crate::wording::word)),
        Event::Stored { images, bounds, new_form, .. } => {
            say(format_args!("stored {}; the bounds are {bounds}", count(images, "image")));
            new_form.into_iter().for_each(|form| output::note_form(store, form, false));
        }
        _ => {}
    }
}

fn summarize(store: &Store, report: &Report, started: Instant) {
    let (skipped, failed) =
        (output::also(report.skipped, "done before"), output::also(report.failed, "left out"));
    let (written, seconds) = (count(report.written, "image"), started.elapsed().as_secs_f64());
    say(format_args!("{store}: {written} ingested{skipped}{failed}, in {seconds:.1} s"));
    let Some(volume) = &report.volume else { return };
    let (base, levels) = (&volume.levels()[0], count(volume.levels().len() as u64, "level"));
    let before = report.before.as_ref().zip(report.form_before);
    let before = before.map(|(bounds, form)| format!("{bounds} ({form})"));
    let voxel = output::list(volume.voxel_size().iter().rev().take(3).rev());
    let shards = count(report.shards, "shard");
    let rows = [
        ("before", before.unwrap_or("nothing".to_owned())),
        ("after", format!("{} ({}, {levels})", base.bounds(), base.form())),
        ("voxel size", format!("{voxel} {}", volume.unit().unwrap_or("(no unit)"))),
        ("written", format!("{shards} at level 0, and {} at the others", report.pyramid_shards)),
    ];
    output::table(&rows.map(|(name, value)| vec![format!("  {name}"), value]));
}
