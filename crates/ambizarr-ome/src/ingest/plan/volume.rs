//! What a plan asks of the volume as a whole: its axes, and its growth.

use ambizarr::internal::Advice;
use ambizarr::{Change, Form, Outcome, Region, Result, ensure};
use ambizarr_image::ImageMetadata;

use super::section::{SectionPlan, hull};
use crate::Volume;
use crate::ingest::context::Context;
use crate::ingest::discover::Tiles;
use crate::ingest::tile::Tile;
use ambizarr_image::units::tidy;

/// Refuses options that do not fit the tiles: too many channels' names, or a plain form below 0.
pub(in crate::ingest) fn check_axes(cx: Context, found: &Tiles) -> Result<()> {
    let (options, volume) = (&cx.ingest.options, cx.target.volume.as_ref());
    let count = match volume.map(|volume| volume.channel_range().count() as u64) {
        Some(stored) if !found.names_channels => stored,
        stored => channel_count(found).max(stored.unwrap_or(0)),
    };
    options.check_channels(count, found.names_channels)?;
    for tile in found.tiles.iter().filter(|_| volume.is_none() && options.form == Some(Form::Plain))
    {
        let lowest =
            tile.placed.bounds()?.lower().iter().chain(&tile.at).copied().min().unwrap_or(0);
        ensure!(
            lowest >= 0,
            InvalidInput,
            "{}: reaches to {lowest}, but a plain volume starts at 0; name another form, or none",
            tile.path.display()
        );
    }
    super::new_volume::check_translations(cx, found)
}

/// The box around all that the plans change, and how level 0 would grow to hold it. Refuses growth
/// that the pyramid could not follow.
pub(in crate::ingest) fn check_growth(
    cx: Context,
    volume: &Volume,
    found: &Tiles,
    plans: &[SectionPlan],
) -> Result<Option<(Region, Outcome)>> {
    let Some(hull) = hull(&regions(volume, plans)?) else { return Ok(None) };
    let outcome = volume.check(&Change::cover(&hull).form(cx.ingest.options.form))?;
    note_other_sizes(cx, volume, &found.tiles);
    Ok(Some((hull, outcome)))
}

/// Regions of level 0 that hold all that the plans change.
pub(in crate::ingest) fn regions(volume: &Volume, plans: &[SectionPlan]) -> Result<Vec<Region>> {
    let (roles, mut regions) = (volume.roles()?, Vec::new());
    for plan in plans {
        // The pyramid's work grows with both the number of boxes and their size.
        let size = plan.changed().map(Region::size).fold(0, u64::saturating_add);
        let boxes = match hull(plan.changed()) {
            Some(hull) if hull.size() / 2 <= size => vec![hull],
            _ => plan.changed().cloned().collect(),
        };
        for part in boxes {
            regions.push(roles.region(plan.at, &part)?);
        }
    }
    Ok(regions)
}

/// Sections of another pixel size would be stored at the wrong scale.
fn note_other_sizes(cx: Context, volume: &Volume, tiles: &[Tile]) {
    let Some((unit, &own)) = volume
        .unit()
        .zip(volume.voxel_size().last())
        .filter(|_| cx.ingest.options.voxel_size.is_none() && cx.target.image.is_none())
    else {
        return;
    };
    let size = |about: &ImageMetadata| about.space[2].size_in(unit);
    let differs = |tile: &'_ Tile| {
        size(&tile.pixels.opened.image.about).filter(|size| {
            (size / own - 1.0).abs() > 0.01
                && tile.placed.placement.matrix() == crate::placement::IDENTITY
        })
    };
    if let Some((tile, size)) = tiles.iter().find_map(|tile| Some((tile, differs(tile)?))) {
        cx.log.note_once("sizes", || {
            Advice::new(format_args!(
                "{}: has pixels of {} {unit}, but the volume's are {own}; it is not scaled",
                tile.path.display(),
                tidy(size)
            ))
        });
    }
}

pub(super) fn channel_count(found: &Tiles) -> u64 {
    found
        .tiles
        .iter()
        .filter_map(|tile| tile.placed.channels)
        .map(|(first, count)| count.saturating_add_signed(first))
        .max()
        .unwrap_or(1)
}
