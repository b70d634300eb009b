use std::path::PathBuf;

use ambizarr::{Region, Result, ensure};

use crate::args::{List, Reading, Span};
use crate::output::say;
use ambizarr_tree::Tree;

/// Save a region as .npy, .tif (ImageJ) or .ome.tif, or a slice as .png
#[derive(clap::Args)]
#[command(after_help = "Example:
  ambizarr read volume.zarr section.png --region -3,:,:")]
pub struct Read {
    /// An array, a volume or an MDIO dataset
    path: PathBuf,
    /// The file to write, ending in .npy, .tif, .ome.tif or .png
    out: PathBuf,
    /// For each axis, START:END or one coordinate; either end, and later axes, may be left out
    #[arg(long, allow_hyphen_values = true)]
    region: Option<List<Span>>,
    /// The level of a volume, whose own coordinates --region then uses [default: 0]
    #[arg(long, value_name = "K")]
    level: Option<usize>,
    /// Replace OUT if it exists
    #[arg(long)]
    overwrite: bool,
    #[command(flatten)]
    reading: Reading,
}

impl Read {
    pub fn run(self) -> Result<()> {
        let (gate, tree, array) =
            Tree::open_for_export(&self.reading.open(&self.path)?, self.level)?;
        let volume = if let Tree::Volume(volume) = &tree { Some(volume) } else { None };
        let (bounds, spans) =
            (array.bounds(), self.region.map(|spans| spans.0).unwrap_or_default());
        ensure!(
            spans.len() <= bounds.rank(),
            InvalidInput,
            "{}: has {} axes, but --region has {}",
            array.store(),
            bounds.rank(),
            spans.len()
        );
        let region = Region::new(bounds.ranges().enumerate().map(|(axis, all)| {
            let (start, end) = spans.get(axis).map(|span| span.sides()).unwrap_or_default();
            start.unwrap_or(all.start)..end.unwrap_or(all.end)
        }))?;
        let dropped: Vec<_> =
            (0..spans.len()).filter(|&axis| matches!(spans[axis], Span::One(_))).collect();
        let calibration =
            volume.map(|volume| volume.calibration(self.level.unwrap_or(0))).unwrap_or_default();
        let export = || {
            ambizarr_image::export(
                &array,
                &calibration,
                &region,
                &dropped,
                &self.out,
                self.overwrite,
                || gate.confirm().map(drop),
            )
        };
        crate::signals::interruptible(export)?;
        say(format_args!("{}: {} {region}", self.out.display(), array.dtype()));
        Ok(())
    }
}
