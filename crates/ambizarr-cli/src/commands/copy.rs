use std::path::PathBuf;

use ambizarr::internal::Optional;
use ambizarr::{CopyOptions, Form, Result};

use crate::args::{self, Compression, List, Span, Writing};
use crate::output::{self, say};
use ambizarr_tree::Tree;

/// Copy, with other chunks, shards or compression, or as plain Zarr
#[derive(clap::Args)]
#[command(after_help = "Example:
  ambizarr copy volume.zarr plain.zarr --form plain --link --pad
  ambizarr copy series.zarr published.zarr --form plain --update
  ambizarr copy volume.zarr old.zarr --zarr-format 2 --region -3:5
  ambizarr copy volume.zarr volume.ozx")]
pub struct Copy {
    /// An array, a volume or a group, in Zarr v3 or v2
    path: PathBuf,
    /// A directory, or for OME-Zarr one zipped file whose name ends in .ozx
    dest: PathBuf,
    /// Chunks and shards for a volume: blocks for reading in any direction, or sections
    #[arg(long, value_parser = args::LAYOUTS, hide_possible_values = true)]
    layout: Option<ambizarr_ome::Layout>,
    /// About the most decoded data to hold
    #[arg(long, value_name = "SIZE", value_parser = args::bytes)]
    memory: Option<u64>,
    /// The new unit of reading; in a group, for the axes of the array that has the most
    #[arg(long, value_name = "N,...")]
    chunks: Option<List<u64>>,
    /// The new shard shape, or `none`
    #[arg(long, value_name = "N,...", value_parser = shards)]
    shards: Option<List<u64>>,
    #[command(flatten)]
    compression: Compression,
    /// Whether chunks carry a checksum; none is for readers that lack CRC-32C
    #[arg(long, value_name = "crc32c|none", value_parser = ["crc32c", "none"])]
    #[arg(hide_possible_values = true)]
    checksum: Option<String>,
    /// The new form; plain moves the first element to 0, and keeps physical positions
    #[arg(long, value_parser = args::FORMS, hide_possible_values = true)]
    form: Option<Form>,
    /// Share stored objects with the source where the grids agree, as hard links or on the server
    #[arg(long)]
    link: bool,
    /// Start a plain copy before the lower bound, where the grids agree
    #[arg(long)]
    pad: bool,
    /// For each axis, START:END or one coordinate; either end, and later axes, may be left out
    #[arg(long, allow_hyphen_values = true)]
    region: Option<List<Span>>,
    /// 2 is plain and unsharded, and makes a volume OME-Zarr 0.4 [default: 3]
    #[arg(long, value_name = "2|3", value_parser = clap::value_parser!(u8).range(2..=3))]
    zarr_format: Option<u8>,
    /// The version of OME-Zarr; 0.4 is Zarr v2 [default: the source's, and 0.5 for 0.4]
    #[arg(long, value_name = "0.4|0.5|0.6", value_parser = ["0.4", "0.5", "0.6"])]
    #[arg(hide_possible_values = true)]
    ome_version: Option<String>,
    /// Copy only level 0 of a volume, and compute the others from it
    #[arg(long)]
    rebuild_levels: bool,
    /// Replace an array or group at DEST
    #[arg(long)]
    overwrite: bool,
    /// Bring an earlier copy at DEST up to date in place, with its options, or make the first
    #[arg(long)]
    update: bool,
    #[command(flatten)]
    writing: Writing,
}

fn shards(text: &str) -> Result<List<u64>, String> {
    if text.eq_ignore_ascii_case("none") { "" } else { text }.parse()
}

impl Copy {
    pub fn run(self) -> Result<()> {
        let shards = self.shards.as_deref().map(|shards| (!shards.is_empty()).then_some(shards));
        let (source, dest) =
            (self.writing.reading.open(&self.path)?, self.writing.open(&self.dest)?);
        let tree = Tree::open(&source)?;
        let options = CopyOptions::default()
            .maybe(self.zarr_format, CopyOptions::zarr_format)
            .maybe(self.ome_version.as_deref(), CopyOptions::ome_version);
        let options = self
            .layout
            .map_or(Ok(options.clone()), |layout| tree.lay_out(layout, options))?
            .maybe(self.memory, CopyOptions::memory)
            .maybe(self.chunks.as_deref(), CopyOptions::chunks)
            .maybe(shards, CopyOptions::shards)
            .maybe(self.compression.compressor, CopyOptions::compressor)
            .maybe(self.checksum.map(|own| own != "none"), CopyOptions::checksum)
            .form(self.form)
            .link(self.link)
            .pad(self.pad)
            .maybe(self.region.as_deref(), |options, spans| {
                options.region(spans.iter().map(|span| span.sides()))
            })
            .overwrite(self.overwrite)
            .update(self.update);
        let copy = if self.rebuild_levels { Tree::copy_rebuilding_levels } else { Tree::copy_to };
        crate::signals::interruptible(|| copy(&tree, &dest, &options))?;
        match self.update {
            true => say(format_args!("{dest}: is up to date with {source}")),
            false => say(format_args!("{source}: copied to {dest}")),
        }
        self.form.iter().for_each(|form| output::note_form(&dest, *form, false));
        Ok(())
    }
}
