use std::path::PathBuf;

use ambizarr::Result;
use ambizarr::internal::Optional;
use ambizarr_ome::{Correction, Downsample, Volume};

use crate::args::{self, List, Writing};
use crate::output::{self, say};

/// Correct a volume's voxel size, time step, channels or downsampling
#[derive(clap::Args)]
#[command(after_help = "Example:
  ambizarr set volume.zarr --voxel-size 45,4.6,4.6 --unit nm
  ambizarr set cells.zarr --channel-names DAPI,GFP --display-range 100:4000,auto")]
pub struct Set {
    volume: PathBuf,
    #[command(flatten)]
    changes: Changes,
    #[command(flatten)]
    writing: Writing,
}

#[derive(clap::Args)]
#[group(required = true, multiple = true)]
struct Changes {
    /// A size for each spatial axis, or `unknown`. Levels and labels follow
    #[arg(long, value_name = "Z,Y,X", value_parser = sizes, allow_hyphen_values = true)]
    voxel_size: Option<List<f64>>,
    /// pm, angstrom, nm, um, mm, cm or m. Alone, it keeps the numbers [default: the volume's, or nm]
    #[arg(long)]
    unit: Option<String>,
    /// As in 30s or 5min
    #[arg(long, value_name = "TIME", value_parser = ambizarr_image::units::duration)]
    time_step: Option<f64>,
    /// A name for each channel
    #[arg(long, value_name = "NAME,...")]
    channel_names: Option<List<String>>,
    /// A colour for each channel, as in 00FF00 or green
    #[arg(long, value_name = "RRGGBB,...")]
    channel_colors: Option<List<String>>,
    /// For each channel or once for all, or `auto` to follow the values again
    #[arg(long, value_name = "LOW:HIGH,...", value_parser = ranges, allow_hyphen_values = true)]
    display_range: Option<List<Option<[f64; 2]>>>,
    /// Compute the coarser levels again, by this method
    #[arg(long, value_name = "METHOD", value_parser = args::METHODS)]
    downsample: Option<Downsample>,
}

fn sizes(text: &str) -> Result<List<f64>, String> {
    text.to_lowercase().replace("unknown", "nan").parse()
}

fn ranges(text: &str) -> Result<List<Option<[f64; 2]>>, String> {
    if let Ok(&[low, high]) = text.parse::<List<f64>>().as_deref() {
        return Ok(List(vec![Some([low, high])]));
    }
    let range = |text: &str| {
        if text.trim().eq_ignore_ascii_case("auto") {
            return Some(None);
        }
        let (low, high) = text.split_once(':')?;
        Some(Some([low.trim().parse().ok()?, high.trim().parse().ok()?]))
    };
    let ranges = text.split(',').map(range).collect::<Option<_>>();
    ranges.map(List).ok_or_else(|| "needs LOW:HIGH or auto for each channel".to_owned())
}

impl Set {
    pub fn run(self) -> Result<()> {
        let changes = self.changes;
        let correction = Correction::default()
            .maybe(changes.voxel_size.as_deref(), Correction::voxel_size)
            .maybe(changes.unit.as_deref(), Correction::unit)
            .maybe(changes.time_step, Correction::time_step)
            .maybe(changes.channel_names.as_deref(), Correction::channel_names)
            .maybe(changes.channel_colors.as_deref(), Correction::channel_colors)
            .maybe(changes.display_range.map(|own| own.0), Correction::display_range)
            .maybe(changes.downsample, Correction::downsample);
        let mut volume = Volume::open(&self.writing.open(&self.volume)?)?;
        volume.set(&correction)?;
        say(format_args!("{}: now has", volume.store()));
        let mut rows = vec![vec!["  voxel size".to_owned(), output::voxel_size(&volume)]];
        rows.extend(
            volume.time_step().map(|step| vec!["  time step".to_owned(), format!("{step} s")]),
        );
        rows.push(vec!["  downsample".to_owned(), volume.downsample().to_string()]);
        for (at, channel) in volume.channels().into_iter().enumerate() {
            let range = channel.window.map(|[low, high]| format!("{low}:{high}"));
            let facts = [channel.name, channel.colour, range].into_iter().flatten();
            rows.push(vec![format!("  channel {at}"), Vec::from_iter(facts).join(", ")]);
        }
        output::table(&rows);
        Ok(())
    }
}
