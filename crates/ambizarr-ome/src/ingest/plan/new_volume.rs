//! What a new volume takes from its first image, and whether later images lie where it does.

use ambizarr::internal::Advice;
use ambizarr::{Form, Region, Remedy, Result, error};
use ambizarr_image::units::{ratio, tidy};
use ambizarr_image::{Axis, Role};

use super::section::SectionPlan;
use super::volume::channel_count;
use crate::ingest::context::Context;
use crate::ingest::discover::Tiles;
use crate::ingest::tile::Tile;
use crate::placement::IDENTITY;
use crate::{Downsample, Slot, Volume, VolumeOptions};

/// How a new volume is stored: as the user says, and for the rest as the first file says.
pub(in crate::ingest) fn new_volume_options(
    cx: Context,
    found: &Tiles,
    plans: &[SectionPlan],
) -> Result<VolumeOptions> {
    let first = &found.tiles[0];
    let (given, image) = (&cx.ingest.options, &first.pixels.opened.image);
    let mut options = cx.ingest.creation_options();
    options.ome_version = cx.target.slot.as_ref().map(Slot::version).or(given.ome_version.clone());
    options.channels = found.has_channels.then(|| channel_count(found));
    (options.has_times, options.time_step) =
        (found.has_times, given.time_step.filter(|_| found.has_times));
    options.depth = (found.has_times && !found.names_sections).then_some(image.depth);
    options.downsample = given.downsample.or(image.about.holds_labels.then_some(Downsample::Mode));
    let hull = Region::around(plans.iter().flat_map(SectionPlan::changed));
    options.section = hull.and_then(|hull| hull.shape().last_chunk().copied());
    let mut about = image.about.clone();
    about.measure(found.voxel_size.map_or([None; 3], |sizes| sizes.map(Some)), "nanometer");
    let mut axes = about.axes();
    for (at, axis) in axes.iter_mut().enumerate() {
        // An offset of 0 is what files have that state none.
        let zero = axis.offset.filter(|offset| *offset != 0.0).and(zero_of(first, at));
        axis.offset = zero.map(|zero| tidy(zero * axis.scale.unwrap_or(1.0)));
    }
    options.name = cx.ingest.member.as_ref().map(|own| own.name.clone()).or(options.name);
    // An image of a plate or a collection lies where the stage was, unless a table places it.
    if (cx.ingest.member.is_some() || cx.target.slot.is_some()) && first.row.is_none() {
        let [y, x] = about.origin.or(about.stage).map_or([None; 2], |own| own.map(Some));
        let [_, corner @ ..] = corner_of(first);
        let position = [about.stage_z, y, x].map(|own| own.filter(|own| own.is_finite()));
        options.stage = [0, 1, 2].map(|axis| Some([position[axis]?, corner[axis]]));
    }
    if let (None, Some(thickness), Some(unit)) =
        (axes[1].scale, found.thickness, axes[3].unit.clone())
    {
        axes[1].scale = ratio("nanometer", &unit).map(|factor| tidy(thickness * factor));
        axes[1].unit = axes[1].scale.and(Some(unit));
    }
    let [time, z, _, x] = &axes;
    let option = |name| [Remedy::option(name)];
    if given.voxel_size.is_none() && z.scale.is_none() && x.scale.is_some() {
        let text = format!(
            "{}: does not say how thick its sections are, so the thickness is stored as unknown",
            first.path.display()
        );
        cx.log.note_once("thickness", || {
            Advice::new(text).then("; {} gives it, now or later with `set`", option("voxel_size"))
        });
    }
    if found.has_times && options.time_step.or(time.scale).is_none() {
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
    options.source = Some(Box::new(axes));
    Ok(options)
}

/// The volume's coordinates of the first element of a tile's image, in t, z, y and x.
fn corner_of(tile: &Tile) -> [f64; 4] {
    let (section, [y, x]) = (tile.pixels.section(), tile.placed.placement.position());
    let [t, z] = [tile.at[0] as f64 - section.t as f64, tile.at[1] as f64 - section.z as f64];
    [t, z, y - section.corner[0] as f64, x - section.corner[1] as f64]
}

/// Where a tile's image says that the volume's coordinate 0 lies on one of t, z, y and x, in
/// elements. A table overrules the image.
fn zero_of(tile: &Tile, at: usize) -> Option<f64> {
    let Axis { offset, scale, .. } = tile.pixels.opened.image.about.axes()[at];
    let is_its_own = tile.row.is_none() && tile.placed.placement.matrix() == IDENTITY;
    Some(offset.filter(|_| is_its_own)? / scale.unwrap_or(1.0) - corner_of(tile)[at])
}

/// The same, as the volume has it.
fn zero_in(volume: &Volume, role: Role) -> Option<f64> {
    let mut axes = volume.axes(0).into_iter().zip(volume.levels()[0].bounds().lower());
    let (axis, &lower) = axes.find(|(axis, _)| axis.role == role)?;
    Some(axis.offset? / axis.scale.unwrap_or(1.0) - lower as f64)
}

/// Refuses an OME-Zarr image whose translation puts it elsewhere than its name does.
pub(super) fn check_translations(cx: Context, found: &Tiles) -> Result<()> {
    let mut images = found.tiles.iter().filter(|tile| tile.pixels.number == 0).peekable();
    let Some(&first) = images.peek() else { return Ok(()) };
    let volume = cx.target.volume.as_ref().or(cx.target.image.as_ref().map(|own| &own.0));
    let stated = |tile: &Tile, at: usize| {
        let about = &tile.pixels.opened.image.about;
        let is_unmoved = at > 1 && corner_of(tile)[at] == about.corner[at] as f64;
        let counts = about.axes()[at].offset? != 0.0 || (is_unmoved && cx.target.image.is_none());
        zero_of(tile, at).filter(|_| counts)
    };
    let roles = [Role::Time, Role::Z, Role::Y, Role::X];
    let expected = [0, 1, 2, 3].map(|at| match volume {
        Some(volume) => zero_in(volume, roles[at]),
        None => Some(stated(first, at).unwrap_or(0.0)).filter(|_| at > 0 || found.has_times),
    });
    for tile in images {
        for (at, expected) in expected.into_iter().enumerate() {
            let Some(off) = stated(tile, at).zip(expected).map(|(own, other)| own - other) else {
                continue;
            };
            // Other formats give a stage's position, which seldom agrees to a pixel.
            if off.abs() > 0.5 && crate::images::holds_zarr(&tile.pixels.opened.input) {
                let (path, corner) = (tile.path.display(), corner_of(tile)[at]);
                return Err(error!(
                    InvalidInput,
                    "{path}: would start at {} = {corner}, but its translation puts it at {:.1}",
                    roles[at].letter(),
                    corner + off
                )
                .suggest("say where it goes with {}", [Remedy::option("positions")]));
            }
        }
    }
    Ok(())
}
