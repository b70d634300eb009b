//! Finding the masks, flat fields and displacement fields that tiles are drawn with.

use std::collections::{HashMap, HashSet};
use std::path::PathBuf;

use ambizarr::internal::input::absolute;
use ambizarr::internal::parallel;
use ambizarr::{Result, ensure};

use super::list::Source;
use super::place::Tiles;
use super::scheme::Scheme;
use crate::effects::Companion;
use crate::ingest::context::Context;
use crate::ingest::tile::Tile;
use crate::provenance::{Placed, Stamp, checksum};

/// Where the companions of a source are, or are expected.
pub(in crate::ingest) fn companions_of(scheme: &Scheme, source: &Source) -> Vec<PathBuf> {
    let rows = source.row.iter().zip(&scheme.table);
    let named = rows.flat_map(|((_, row), table)| {
        row.effects.companions().map(|own| table.locate(&own.file).0)
    });
    named.chain(scheme.flat_field.clone()).collect()
}

/// Gives the tiles their flat field, and each companion its path, stamp and checksum.
pub(super) fn attach(cx: Context, scheme: &Scheme, found: &mut Tiles) -> Result<()> {
    let flat_field = scheme.flat_field.as_ref().filter(|_| !cx.target.holds_labels(cx.ingest));
    let mut paths = HashSet::new();
    for Tile { placed, .. } in &mut found.tiles {
        for own in placed.effects.companions_mut() {
            let place = |name| scheme.table.as_ref().map(|table| table.locate(name).0);
            own.path = place(&own.file).map(|path| absolute(&path).display().to_string());
        }
        if let Some(path) = flat_field {
            let (file, path) = (path.display().to_string(), absolute(path).display().to_string());
            let image = Companion { path: Some(path), ..Companion::named(&file) };
            placed.effects.flat_field = Some((image, 0));
        }
        paths.extend(placed.effects.companions().map(Companion::place));
    }
    if paths.is_empty() && found.tiles.iter().all(|tile| !tile.placed.effects.bends()) {
        return Ok(());
    }
    // A file that is as a record has it need not be read for its checksum.
    let recorded = cx.target.recorded(scheme.names(), found.tiles.iter().map(|tile| tile.at))?;
    let old = recorded.values().flat_map(|own| &own.contents.tiles);
    let old = old.flat_map(|tile| tile.effects.companions());
    let sums: HashMap<_, _> = old.map(|own| ((own.place(), own.stamp), own.crc32c)).collect();
    let look = |path: PathBuf| {
        let part = Companion::stamped_part(&cx.target.inputs.at(&path));
        let facts = Stamp::of(&part).and_then(|stamp| {
            let sum = sums.get(&(path.clone(), stamp)).copied();
            Ok((stamp, sum.map_or_else(|| checksum(&part), Ok)?))
        });
        Ok((path, facts))
    };
    let facts: HashMap<_, _> = parallel::map(8, paths.into_iter(), look)?.into_iter().collect();
    let names_channels = found.names_channels;
    for tile in &mut found.tiles {
        let mut complete = || {
            ensure!(
                tile.placed.effects.chain.is_empty() || tile.pixels.section().corner == [0, 0],
                InvalidInput,
                "is a montage, to which no non-linear transform applies; give each piece a row"
            );
            for own in tile.placed.effects.companions_mut() {
                (own.stamp, own.crc32c) = facts[&own.place()].clone()?;
            }
            let Placed { effects, shape, channels, .. } = &mut tile.placed;
            if let Some(((image, first), (own, count))) = effects.flat_field.as_mut().zip(*channels)
            {
                let has = cx.target.companions.flat_field(image, *shape)?.means.len() as u64;
                // Channels that come in files of their own each take theirs.
                *first = if has == 1 || has == count { 0 } else { own as u64 };
                ensure!(
                    has == 1
                        || has == count
                        || (names_channels && own >= 0 && *first + count <= has),
                    InvalidInput,
                    "its channels are {own}:{}, but the flat field `{}` has {has} channels or pages; \
                     give it one, or one for each channel",
                    own + count as i64,
                    image.file
                );
            }
            Ok(())
        };
        let outcome = complete().map_err(|error| error.at(tile.path.display()));
        if !cx.log.has_failed(&tile.path) {
            cx.log.skip_if_watching(&tile.path, outcome)?;
        }
    }
    found.tiles.retain(|tile| !cx.log.has_failed(&tile.path));
    Ok(())
}
