//! Files that now go to another section than the one on record.

use std::collections::{HashMap, HashSet};

use ambizarr::internal::Advice;
use ambizarr::{Remedy, Result, error};

use super::merge::is_another_file;
use super::section::Requests;
use crate::ingest::context::Context;
use crate::ingest::discover::Scheme;
use crate::ingest::tile::Tile;
use crate::provenance::{Placed, Sections};
use crate::roles::SectionAt;

/// A tile on record, whose file now goes to another section.
struct Departure {
    at: SectionAt,
    old: Placed,
    /// The file as the run places it.
    tile: Tile,
}

/// A file that is now placed in another section leaves the one that it was in.
pub(super) fn find_departures(
    cx: Context,
    scheme: &Scheme,
    requests: &mut Requests,
    recorded: &mut Sections,
) -> Result<()> {
    let (found, sections) = departures(cx, scheme, requests, recorded)?;
    for Departure { at, old, .. } in found {
        requests.entry(at).or_default().departed.push(old);
    }
    recorded.extend(sections);
    Ok(())
}

/// Without `replace`, a file whose row now names another section would show in both.
pub(super) fn refuse_departures(
    cx: Context,
    scheme: &Scheme,
    requests: &Requests,
    recorded: &Sections,
) -> Result<()> {
    let Some(table) = scheme.table.as_ref().filter(|_| !cx.ingest.watches) else { return Ok(()) };
    // A table of other sections may mean to use a file once more, as in place of a lost one.
    let tiles = requests.values().flat_map(|request| &request.tiles);
    let files: HashSet<_> = tiles.map(|tile| &tile.placed.file).collect();
    if !recorded.values().flat_map(|own| &own.contents.tiles).any(|old| files.contains(&old.file)) {
        return Ok(());
    }
    for Departure { at, old, tile } in departures(cx, scheme, requests, recorded)?.0 {
        let is_corrected = old.table.is_some_and(|id| id == table.id || requests.contains_key(&at));
        if is_corrected && !cx.log.has_failed(&tile.path) {
            let error = error!(
                InvalidInput,
                "{}: puts `{}` at z = {}, but an earlier run stored it at z = {}",
                table.path.display(),
                old.file,
                tile.at[1],
                at[1]
            );
            let way = "move it with {}, or keep both by giving it a row for each";
            let error = error.suggest(way, [Remedy::switch("replace")]);
            cx.log.skip_if_watching::<()>(&tile.path, Err(error))?;
        }
    }
    Ok(())
}

/// The tiles on record whose files now go elsewhere, and the records of the sections concerned.
fn departures(
    cx: Context,
    scheme: &Scheme,
    requests: &Requests,
    recorded: &Sections,
) -> Result<(Vec<Departure>, Sections)> {
    let (mut found, mut concerned) = (Vec::<Departure>::new(), Sections::new());
    let Some(records) = cx.target.records().map(|records| records.knowing(scheme.names())) else {
        return Ok((found, concerned));
    };
    let mut arrivals = HashMap::<_, Vec<Tile>>::new();
    let mut wanted = HashSet::new();
    for (at, request) in requests {
        let names: HashSet<_> = recorded
            .get(at)
            .iter()
            .flat_map(|own| &own.contents.tiles)
            .map(|old| &old.file)
            .collect();
        for tile in &request.tiles {
            wanted.insert((*at, tile.placed.file.clone()));
            if !names.contains(&tile.placed.file) {
                arrivals.entry(tile.placed.file.clone()).or_default().push(tile.clone());
            }
        }
    }
    if arrivals.is_empty() {
        return Ok((found, concerned));
    }
    records.scan(
        |_, _| true,
        |sections| {
            for (at, section) in sections {
                for old in &section.contents.tiles {
                    let is_listed = || {
                        wanted.contains(&(at, old.file.clone()))
                            || scheme
                                .table
                                .as_ref()
                                .is_some_and(|table| table.listing(old, at).is_some())
                    };
                    let is_from_afar = |new: &Tile| {
                        old.table != new.placed.table
                            && old.path != new.placed.path
                            && new.pixels.still_finds(old)
                    };
                    let is_it = |tile: &&Tile| {
                        old.is_named_like(&tile.placed)
                            && !is_another_file(old, tile)
                            && !is_from_afar(tile)
                    };
                    let Some(tile) = arrivals
                        .get(&old.file)
                        .and_then(|tiles| tiles.iter().find(is_it))
                        .filter(|_| !is_listed())
                    else {
                        continue;
                    };
                    if tile.pixels.is_recorded_by(old)? {
                        found.push(Departure { at, old: old.clone(), tile: tile.clone() });
                    }
                }
                if requests.contains_key(&at) || found.last().is_some_and(|own| own.at == at) {
                    concerned.insert(at, section);
                }
            }
            Ok(())
        },
    )?;
    Ok((found, concerned))
}

/// Unless it replaces, a file that now goes to another section leaves its old pixels behind.
pub(super) fn note_copies(cx: Context, scheme: &Scheme, tiles: &[Tile], recorded: &Sections) {
    let files: HashSet<_> =
        tiles.iter().map(|tile| (&tile.placed.file, tile.placed.stamp)).collect();
    let places: HashSet<_> = tiles.iter().map(|tile| (&tile.placed.file, tile.at)).collect();
    let mut all =
        recorded.iter().flat_map(|(at, own)| own.contents.tiles.iter().map(move |old| (*at, old)));
    let is_left = |(at, old): &(SectionAt, &Placed)| {
        files.contains(&(&old.file, old.stamp))
            && !places.contains(&(&old.file, *at))
            && scheme.table.as_ref().is_none_or(|table| table.listing(old, *at).is_none())
    };
    if let Some(([_, z], old)) = all.find(is_left).filter(|_| !cx.ingest.watches) {
        let [y, x] = old.placement.position();
        let text = format!(
            "`{}` is also stored at {z},{y},{x} from an earlier run, and stays there",
            old.file
        );
        cx.log.note_once("copies", || {
            Advice::new(text).then("; {} would move it", [Remedy::switch("replace")])
        });
    }
}
