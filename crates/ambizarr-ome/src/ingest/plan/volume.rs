//! What a plan asks of the volume as a whole: its axes, and its growth.

use ambizarr::{Change, Form, Outcome, Region, Result, ensure};

use super::section::SectionPlan;
use crate::Volume;
use crate::ingest::context::Context;
use crate::ingest::discover::Tiles;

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
    plans: &[SectionPlan],
) -> Result<Option<(Region, Outcome)>> {
    let Some(hull) = Region::around(&regions(volume, plans)?) else { return Ok(None) };
    let outcome = volume.check(&Change::cover(&hull).form(cx.ingest.options.form))?;
    Ok(Some((hull, outcome)))
}

/// Regions of level 0 that hold all that the plans change.
pub(in crate::ingest) fn regions(volume: &Volume, plans: &[SectionPlan]) -> Result<Vec<Region>> {
    let (roles, mut regions) = (volume.roles()?, Vec::new());
    for plan in plans {
        // The pyramid's work grows with both the number of boxes and their size.
        let size = plan.changed().map(Region::size).fold(0, u64::saturating_add);
        let boxes = match Region::around(plan.changed()) {
            Some(hull) if hull.size() / 2 <= size => vec![hull],
            _ => plan.changed().cloned().collect(),
        };
        for part in boxes {
            regions.push(roles.region(plan.at, &part)?);
        }
    }
    Ok(regions)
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
