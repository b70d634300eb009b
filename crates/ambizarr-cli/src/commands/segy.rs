use std::path::PathBuf;
use std::time::Instant;

use ambizarr::internal::Optional;
use ambizarr::{Array, Result};
use ambizarr_mdio::segy::{self, HeaderFields, Import, Source};
use ambizarr_mdio::{Dataset, Selector};

use crate::args::{self, Compression, List, Reading, Writing};
use crate::output::{self, count, say};

/// Move seismic data between SEG-Y and MDIO
#[derive(clap::Subcommand)]
#[command(after_help = "Example:
  ambizarr segy scan f3.sgy
  ambizarr segy import f3.sgy f3.mdio")]
pub enum Segy {
    Scan(Scan),
    Import(ImportFiles),
    Export(Export),
}

/// Report a file's format, geometry and likely header bytes, and write nothing
#[derive(clap::Args)]
#[command(after_help = "Example:
  ambizarr segy scan f3.sgy")]
pub struct Scan {
    file: PathBuf,
    /// Print the text header too
    #[arg(long)]
    text: bool,
    /// Print JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    reading: Reading,
}

/// Import SEG-Y as an MDIO dataset, or join a swath to one
#[derive(clap::Args)]
#[command(after_help = "Example:
  ambizarr segy import swath2.sgy survey.mdio --chunks 32,32,128 --shards 128,128,512 --fill-gaps
  ambizarr segy import swath1.sgy survey.mdio --add")]
pub struct ImportFiles {
    #[arg(value_name = "FILE", required = true)]
    files: Vec<PathBuf>,
    dest: PathBuf,
    /// One of mdio-python's, such as PostStack2DDepth, CdpOffsetGathers3DTime or StreamerShotGathers3D. A
    /// wrong name lists them all [default: PostStack3DTime]
    #[arg(long, value_name = "NAME")]
    template: Option<String>,
    /// Where header fields start, counted from 1, as in inline=9,cdp_x=181:ibm32. The types are int8 to
    /// int64, uint8 to uint64, ibm32, float32 and float64. NAME=none ignores a standard field
    #[arg(long, value_name = "NAME=BYTE,...")]
    header: Option<HeaderFields>,
    /// The true interval between samples, as in 2ms, 250us or 5m [default: what the headers agree on]
    #[arg(long, value_name = "TIME")]
    interval: Option<String>,
    /// The true format of the samples, as in ieee32, ibm32 or int16 [default: the binary header's]
    #[arg(long, value_name = "NAME")]
    sample_format: Option<String>,
    /// Keep traces that share a cell, along a further dimension, `trace`
    #[arg(long)]
    duplicates: bool,
    /// Count each gather's traces along `trace`, in place of these dimensions, as in offset
    #[arg(long, value_name = "NAME,...")]
    unbinned: Vec<String>,
    /// Start each cable's channels at 1, where the file numbers them across the cables
    #[arg(long)]
    wrap_channels: bool,
    /// Keep a copy of the amplitude from which slices across these dimensions are quick, as in time
    #[arg(long, value_name = "NAME,...")]
    fast: Vec<String>,
    /// The amplitude's unit of reading [default: the template's]
    #[arg(long, value_name = "N,...")]
    chunks: Option<List<u64>>,
    /// Pack chunks into objects of this shape, a multiple of theirs
    #[arg(long, value_name = "N,...")]
    shards: Option<List<u64>>,
    #[command(flatten)]
    compression: Compression,
    /// The most trace data to hold
    #[arg(long, value_name = "SIZE", default_value = "1GiB", value_parser = args::bytes)]
    memory: u64,
    /// Join the traces to the dataset at DEST, on any side, under its template and, but for --header,
    /// its header bytes. If there is none, create it
    #[arg(long, conflicts_with = "overwrite")]
    add: bool,
    /// With --add, store reprocessed traces over those in their cells
    #[arg(long, requires = "add")]
    replace: bool,
    /// Give every line between the first and the last a place, so that later swaths can land there
    #[arg(long)]
    fill_gaps: bool,
    /// Take a grid with over ten cells for each trace, such as that of a corridor
    #[arg(long)]
    allow_sparse: bool,
    /// Make every check, and say what would be imported, but write nothing
    #[arg(long)]
    dry_run: bool,
    /// Replace an array or group at DEST
    #[arg(long)]
    overwrite: bool,
    #[command(flatten)]
    writing: Writing,
}

/// Write a dataset's file headers and live traces, in grid order
#[derive(clap::Args)]
#[command(after_help = "Example:
  ambizarr segy export survey.mdio survey.sgy")]
pub struct Export {
    path: PathBuf,
    file: PathBuf,
    /// Only these lines, or the traces with these offsets, both ends included, as in
    /// inline=110:120,crossline=200
    #[arg(long, value_name = "NAME=FROM:TO,...", value_delimiter = ',', value_parser = selector)]
    select: Vec<(String, Selector)>,
    /// Where to write header fields, as for import [default: where they were imported from]
    #[arg(long, value_name = "NAME=BYTE,...")]
    header: Option<HeaderFields>,
    /// Write this variable, which has the amplitude's dimensions, in its place
    #[arg(long, value_name = "NAME")]
    variable: Option<String>,
    /// Replace FILE if it exists
    #[arg(long)]
    overwrite: bool,
    /// Do not wait for the disk
    #[arg(long)]
    no_sync: bool,
    #[command(flatten)]
    reading: Reading,
}

fn selector(text: &str) -> Result<(String, Selector), &'static str> {
    let wrong = "needs a dimension and its lines, as in inline=110:120 or crossline=200";
    let (name, lines) = text.split_once('=').ok_or(wrong)?;
    let line = |text: &str| text.trim().parse().map_err(|_| wrong);
    let end = |text: &str| (!text.trim().is_empty()).then(|| line(text)).transpose();
    let selector = match lines.split_once(':') {
        Some((first, last)) => Selector::Between(end(first)?, end(last)?),
        None => Selector::Values(vec![line(lines)?]),
    };
    Ok((name.trim().to_owned(), selector))
}

impl Segy {
    pub fn run(self) -> Result<()> {
        match self {
            Self::Scan(command) => command.run(),
            Self::Import(command) => command.run(),
            Self::Export(command) => command.run(),
        }
    }
}

impl Scan {
    fn run(self) -> Result<()> {
        let report = segy::scan(Source::from(&self.file).storage_options(self.reading.options()))?;
        if self.json {
            output::say_json(&report.to_json())
        } else {
            say(&report);
            if self.text {
                say(format_args!("\n{}", report.text));
            }
        }
        Ok(())
    }
}

impl ImportFiles {
    fn run(self) -> Result<()> {
        let import = Import::new(&self.files)
            .header(self.header.unwrap_or_default())
            .maybe(self.template.as_deref(), Import::template)
            .maybe(self.interval.as_deref(), Import::interval)
            .maybe(self.sample_format.as_deref(), Import::sample_format)
            .maybe(self.chunks.as_deref(), Import::chunks)
            .maybe(self.shards.as_deref(), Import::shards)
            .maybe(self.compression.compressor, Import::compressor)
            .duplicates(self.duplicates)
            .unbinned(&self.unbinned)
            .wrap_channels(self.wrap_channels)
            .fast(&self.fast)
            .replace(self.replace)
            .memory(self.memory)
            .add(self.add)
            .fill_gaps(self.fill_gaps)
            .allow_sparse(self.allow_sparse)
            .dry_run(self.dry_run)
            .overwrite(self.overwrite);
        let (store, started) = (self.writing.open(&self.dest)?, Instant::now());
        let report = crate::signals::interruptible(|| import.run(&store))?;
        let known = output::also(report.replaced, "of them in place of others")
            + &output::also(report.skipped, "there already");
        say(format_args!(
            "{store}: {} {}imported{known}, in {:.1} s",
            count(report.written, "trace"),
            if self.dry_run { "would be " } else { "" },
            started.elapsed().as_secs_f64()
        ));
        let summary = report.dataset.summary()?;
        let row = |(name, facts): (&String, &serde_json::Value)| {
            vec![format!("  {name}"), output::dimension(facts)]
        };
        output::table(&summary.as_object().into_iter().flatten().map(row).collect::<Vec<_>>());
        if self.dry_run {
            output::warn("note", "this was a dry run, and nothing was written");
            return Ok(());
        }
        let form = report.dataset.default_variable().map(Array::form);
        if let (Some(before), Some(form)) = (report.form_before, form)
            && before != form
        {
            output::note_form(&store, form, false);
        }
        Ok(())
    }
}

impl Export {
    fn run(self) -> Result<()> {
        let dataset = Dataset::open(&self.reading.open(&self.path)?)?;
        let dataset =
            self.select.iter().try_fold(dataset, |own, (name, lines)| own.sel(name, lines))?;
        let export = segy::Export::default()
            .header(self.header.unwrap_or_default())
            .maybe(self.variable.as_deref(), segy::Export::variable)
            .overwrite(self.overwrite)
            .sync(!self.no_sync);
        let traces = crate::signals::interruptible(|| export.run(&dataset, &self.file))?;
        say(format_args!("{}: {}", self.file.display(), count(traces, "trace")));
        Ok(())
    }
}
