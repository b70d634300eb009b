use std::path::PathBuf;
use std::time::Instant;

use ambizarr::internal::Optional;
use ambizarr::{Array, Result};
use ambizarr_mdio::Dataset;
use ambizarr_mdio::segy::{self, HeaderFields, Import};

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
    /// Print JSON
    #[arg(long)]
    json: bool,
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
    /// PostStack2D, PostStack3D, CdpOffsetGathers2D or 3D, or CdpAngleGathers2D or 3D, each
    /// followed by Time or Depth; or StreamerShotGathers2D or 3D [default: PostStack3DTime]
    #[arg(long, value_name = "NAME")]
    template: Option<String>,
    /// Where header fields start, counted from 1, as in inline=189,crossline=193 or cable=137:int16
    #[arg(long, value_name = "NAME=BYTE,...")]
    header: Option<HeaderFields>,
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
    /// Join the traces to the dataset at DEST, on any side, under its template and header bytes. If
    /// there is none, create it
    #[arg(long, conflicts_with = "overwrite")]
    add: bool,
    /// Give every line between the first and the last a place, so that later swaths can land there
    #[arg(long)]
    fill_gaps: bool,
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
    /// Replace FILE if it exists
    #[arg(long)]
    overwrite: bool,
    /// Do not wait for the disk
    #[arg(long)]
    no_sync: bool,
    #[command(flatten)]
    reading: Reading,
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
        let report = segy::scan(&self.file)?;
        if self.json {
            output::say_json(&report.to_json())
        } else {
            say(report)
        }
        Ok(())
    }
}

impl ImportFiles {
    fn run(self) -> Result<()> {
        let import = Import::new(&self.files)
            .header(self.header.unwrap_or_default())
            .maybe(self.template.as_deref(), Import::template)
            .maybe(self.chunks.as_deref(), Import::chunks)
            .maybe(self.shards.as_deref(), Import::shards)
            .maybe(self.compression.compressor, Import::compressor)
            .memory(self.memory)
            .add(self.add)
            .fill_gaps(self.fill_gaps)
            .overwrite(self.overwrite)
            .on_progress(|done, total| output::progress("traces", done, total));
        let (store, started) = (self.writing.open(&self.dest)?, Instant::now());
        let report = crate::signals::interruptible(|| import.run(&store))?;
        let known = output::also(report.skipped, "there already");
        say(format_args!(
            "{store}: {} imported{known}, in {:.1} s",
            count(report.written, "trace"),
            started.elapsed().as_secs_f64()
        ));
        let summary = report.dataset.summary()?;
        let row = |(name, facts): (&String, &serde_json::Value)| {
            vec![format!("  {name}"), output::dimension(facts)]
        };
        output::table(&summary.as_object().into_iter().flatten().map(row).collect::<Vec<_>>());
        report.notices.iter().for_each(|notice| output::warn("note", notice));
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
        let export = segy::Export::default().overwrite(self.overwrite).sync(!self.no_sync);
        let export = export.on_progress(|done, total| output::progress("cells", done, total));
        let traces = crate::signals::interruptible(|| export.run(&dataset, &self.file))?;
        say(format_args!("{}: {}", self.file.display(), count(traces, "trace")));
        Ok(())
    }
}
