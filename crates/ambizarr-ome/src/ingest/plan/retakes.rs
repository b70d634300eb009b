//! Retakes, which the user puts in a section by hand. A retake's record names the files that it
//! has replaced, so that a later run of their folder does not bring them back or stumble over them.

use ambizarr::ErrorKind;

use super::merge::List;
use super::section::Request;
use crate::ingest::context::Context;
use crate::ingest::discover::note_retaken;
use crate::ingest::tile::Tile;
use crate::provenance::{Placed, Recorded, Superseded, public_name};

/// Has each new retake remember the tiles that give way to it.
pub(super) fn note_superseded(list: &mut List) {
    for slot in list.slots.iter_mut().filter(|slot| slot.is_new && slot.placed.is_pinned) {
        let new = &mut slot.placed;
        for old in list.erased.iter().filter(|old| old.placement.is_like(&new.placement)) {
            let own =
                Superseded { file: public_name(&old.file), stamp: old.stamp, crc32c: old.crc32c };
            if old.shares_a_channel(new) {
                new.supersedes.extend(old.supersedes.iter().cloned().chain([own]));
            }
        }
    }
}

/// Takes out of a request the files that do not decode, where a retake has filled their place.
/// They were never stored, so no record names them.
pub(super) fn drop_damaged(cx: Context, request: &mut Request, before: &Recorded) {
    request.tiles.retain(|Tile { placed, pixels, path, .. }| {
        let mut others = before.contents.tiles.iter().filter(|own| own.file != placed.file);
        let is_moot = !placed.is_pinned
            && others.any(|own| own.is_pinned && own.as_given().lies_like(placed))
            && pixels.check().is_err_and(|error| error.kind() == ErrorKind::InvalidInput);
        if is_moot {
            note_retaken(cx, path);
        }
        !is_moot
    });
}

/// Takes out of a request the files that a retake has replaced. A run that `replaces` brings them
/// back, unless it brings the retake too.
pub(super) fn drop_superseded(request: &mut Request, before: &Recorded, replaces: bool) {
    let is_brought =
        |retake: &Placed| request.tiles.iter().any(|tile| tile.placed.file == retake.file);
    let retakes = before.contents.tiles.iter().filter(|tile| !tile.supersedes.is_empty());
    let gone: Vec<_> = retakes
        .filter(|own| !replaces || is_brought(own))
        .flat_map(|own| &own.supersedes)
        .collect();
    let is_it = |tile: &Tile, &Superseded { ref file, stamp, crc32c }: &Superseded| {
        let record = || Placed { stamp, crc32c, is_fresh: false, ..tile.placed.clone() };
        *file == public_name(&tile.placed.file)
            && tile.pixels.is_recorded_by(&record()).unwrap_or(false)
    };
    request.tiles.retain(|tile| tile.placed.is_pinned || !gone.iter().any(|old| is_it(tile, old)));
}
