//! Checking that images belong together in one volume.

use std::collections::HashMap;

use ambizarr::internal::Advice;
use ambizarr::{Remedy, Result, ensure, error};

use super::open::File;
use super::scheme::Scheme;
use super::tables::Channel;
use crate::ingest::context::Context;
use crate::ingest::tile::Tile;

/// Refuses an image that an earlier release, which ingested into this volume, read in another way.
pub(super) fn check_read_alike(cx: Context, file: &File) -> Result<()> {
    let image = &file.opened.image;
    let (Some(volume), Some(conversion)) = (&cx.target.volume, image.about.conversions.first())
    else {
        return Ok(());
    };
    let could_mix = image.data_type == *volume.levels()[0].dtype();
    if (could_mix && cx.ingest.allows_mixed) || volume.is_recorded()? {
        return Ok(());
    }
    let sections = volume.records().map(|records| records.snapshot()).transpose()?;
    if sections.is_none_or(|sections| sections.is_empty()) {
        return Ok(());
    }
    let mut advice =
        Advice::new("").then("ingest all the files again with {}", [Remedy::switch("overwrite")]);
    if could_mix {
        advice =
            advice.then(", or add this one all the same with {}", [Remedy::switch("allow_mixed")]);
    }
    Err(error!(
        InvalidInput,
        "{}: is now read by its {}, which the earlier release that made {} passed over, so its images would not agree",
        file.source.path.display(),
        conversion.field(),
        volume.store()
    )
    .advised(advice))
}

/// Every image must have the volume's type, channels and axes, or else those of the first.
pub(super) fn check_kind(
    cx: Context,
    scheme: &mut Scheme,
    file: &File,
    t: Option<i64>,
    c: Option<&Channel>,
) -> Result<()> {
    let image = &file.opened.image;
    let (path, own) = (file.source.path.display(), (image.data_type.clone(), image.channels));
    let of_volume = cx.target.volume.as_ref().map(|volume| {
        let channels =
            if c.is_some() { image.channels } else { volume.channel_range().count() as u64 };
        ((volume.levels()[0].dtype().clone(), channels), volume.store().to_string())
    });
    let (kind, owner) = scheme
        .kind
        .get_or_insert_with(|| of_volume.unwrap_or_else(|| (own.clone(), path.to_string())));
    ensure!(
        *kind == own,
        InvalidInput,
        "{path}: is {} with {} channel(s), but {owner} is {} with {}; convert it, or ingest it elsewhere",
        own.0,
        own.1,
        kind.0,
        kind.1
    );
    let is_whole = own.0.is_integer() && own.1 == 1 && c.is_none();
    ensure!(
        cx.target.image.is_none() || is_whole,
        InvalidInput,
        "{path}: is {} with {} channel(s), and a label is one channel of integers",
        own.0,
        own.1
    );
    let Some(volume) = cx.target.volume.as_ref().or(cx.target.image.as_ref().map(|own| &own.0))
    else {
        return Ok(());
    };
    let (roles, store) = (volume.roles()?, volume.store());
    let afresh = |axis| {
        error!(InvalidInput, "{path}: has a {axis}, but {store} has no such axis")
            .suggest("ingest all the files again with {}", [Remedy::switch("overwrite")])
    };
    ensure!(roles.time.is_some() || (image.times == 1 && t.unwrap_or(0) == 0), afresh("time"));
    ensure!(
        roles.channel.is_some() || matches!(c, None | Some(Channel::Number(0))),
        afresh("channel")
    );
    let has_other_times = roles
        .time
        .is_some_and(|axis| ![0..0, 0..1].contains(&volume.levels()[0].bounds().range(axis)));
    ensure!(
        !has_other_times || t.is_some() || image.has_times,
        error!(InvalidInput, "{path}: has no time, but {store} has several").suggest(
            "say which it is, with `t` in {} or in {}",
            ["pattern", "positions"].map(Remedy::option)
        )
    );
    Ok(())
}

/// A later image at the same place hides an earlier one, which is seldom meant.
pub(super) fn note_hidden(cx: Context, scheme: &Scheme, tiles: &[Tile]) -> Result<()> {
    let Some(table) = &scheme.table else { return Ok(()) };
    let mut places = HashMap::new();
    let is_hiding = |(under, over): &(&Tile, &Tile)| {
        under.placed.lies_like(&over.placed) && over.placed.effects.mask.is_none()
    };
    let hidden = tiles.iter().find_map(|tile| {
        Some((
            places.insert((tile.at, tile.placed.channels, tile.placed.placement.corner), tile)?,
            tile,
        ))
        .filter(is_hiding)
    });
    let Some((under, over)) = hidden else { return Ok(()) };
    let ([y, x], z) = (over.placed.placement.position(), over.at[1]);
    let text = format!(
        "{}: `{}` covers `{}`, since both start at {z},{y},{x}",
        table.path.display(),
        over.placed.file,
        under.placed.file
    );
    if let Some(column) = &table.ignored_column {
        return Err(error!(
            InvalidInput,
            "{text}; if the column `{column}` tells them apart, name it `t` or `c`, or else remove it"
        ));
    }
    cx.log.note_once("hidden", || {
        Advice::new(format_args!("{text}; the columns `y` and `x` put tiles side by side"))
    });
    Ok(())
}
