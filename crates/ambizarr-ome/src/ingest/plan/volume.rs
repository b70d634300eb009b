//! What a plan asks of the volume as a whole: its options if it is new, and otherwise its growth.

use ambizarr::internal::Advice;
use ambizarr::{Change, Form, Outcome, Region, Remedy, Result, ensure};
use ambizarr_image::ImageMetadata;

use super::section::{SectionPlan, hull};
use crate::ingest::context::Context;
use crate::ingest::discover::Tiles;
use crate::ingest::tile::Tile;
use crate::{Volume, VolumeOptions};
use ambizarr_image::units::{convert, tidy};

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
    Ok(())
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

/// How a new volume is stored: as the user says, and for the rest as the first file says.
pub(in crate::ingest) fn new_volume_options(
    cx: Context,
    found: &Tiles,
    plans: &[SectionPlan],
) -> Result<VolumeOptions> {
    let first = &found.tiles[0];
    let (given, about) = (&cx.ingest.options, &first.pixels.opened.image.about);
    let mut options = given.clone();
    options.channels = found.has_channels.then(|| channel_count(found));
    (options.has_times, options.time_step) =
        (found.has_times, given.time_step.or(about.time_step).filter(|_| found.has_times));
    options.depth =
        (found.has_times && !found.names_sections).then_some(first.pixels.opened.image.depth);
    let hull = hull(plans.iter().flat_map(SectionPlan::changed));
    options.section = hull.and_then(|hull| hull.shape().last_chunk().copied());
    let option = |name| [Remedy::option(name)];
    match (given.voxel_size, given.unit_name()?, about.unit) {
        (None, wanted, Some(unit)) => {
            let (wanted, [z, y, x]) = (wanted.unwrap_or(unit), about.voxel);
            let sizes =
                [z.or(x), y, x].map(|size| tidy(convert(size.unwrap_or(1.0), unit, wanted)));
            if z.is_none() {
                let text = format!(
                    "{}: the thickness of its sections is unknown, so it is taken as that of a pixel, {} {wanted}",
                    first.path.display(),
                    sizes[0]
                );
                cx.log.note_once("thickness", || {
                    Advice::new(text).then("; {} gives the true one", option("voxel_size"))
                });
            }
            options = options.voxel_size(sizes).unit(wanted);
        }
        (Some(_), Some(taken), Some(unit)) if given.unit.is_none() && unit != taken => {
            let text = format!(
                "the voxel size is taken in {taken}s, though the images have theirs in {unit}s"
            );
            cx.log.note_once("unit", || {
                Advice::new(text).then("; {} says otherwise", option("unit"))
            });
        }
        _ => {}
    }
    if found.has_times && options.time_step.is_none() {
        cx.log.note_once("time step", || {
            Advice::new("").then(
                "the time step is unknown, so times are only counted; {} gives it",
                option("time_step"),
            )
        });
    } else if !found.has_times && given.time_step.is_some() {
        cx.log.note_once("time step", || {
            Advice::new("").then("the images have no times, so {} is not used", option("time_step"))
        });
    }
    if given.form == Some(Form::OffsetKeys) && given.levels.is_none() {
        cx.log.note_once("pyramid", || Advice::new("an offset-keys volume has no pyramid"));
    }
    Ok(options)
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
    let size = |about: &ImageMetadata| Some(convert(about.voxel[2]?, about.unit?, unit));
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

fn channel_count(found: &Tiles) -> u64 {
    found
        .tiles
        .iter()
        .filter_map(|tile| tile.placed.channels)
        .map(|(first, count)| count.saturating_add_signed(first))
        .max()
        .unwrap_or(1)
}
