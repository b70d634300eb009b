//! Planning a volume that is registered. Tiles are merged with the records as both were given, then
//! registered, and drawn wherever the result differs from what is on record.

use std::collections::{BTreeMap, HashMap};

use ambizarr::Result;

use super::merge::List;
use super::section::{Request, Requests};
use crate::ingest::context::Context;
use crate::ingest::discover::Scheme;
use crate::ingest::register::{Entry, Section, register};
use crate::provenance::{Placed, Recorded, Sections};
use crate::roles::SectionAt;

/// Notes whether a table puts a registered section in place by hand, as an edited copy of the saved
/// table does. A run that asks for registration itself takes any table for the stage's.
pub(super) fn note_by_hand(cx: Context, request: &mut Request, before: &Recorded) {
    let Some(section) = before.contents.findings.as_ref() else { return };
    let rows =
        request.tiles.iter().filter(|tile| tile.row.is_some() && cx.ingest.methods().is_none());
    let pairs: Vec<_> = rows
        .filter_map(|tile| Some((&tile.placed, before.contents.namesake(&tile.placed)?)))
        .collect();
    let is_as_given = |(new, old): &(&Placed, &Placed)| old.as_given().is_drawn_like(new);
    let is_as_found = |(new, old): &(&Placed, &Placed)| old.is_drawn_like(new);
    let is_another_table = pairs.iter().any(|(new, old)| new.table != old.table);
    request.is_by_hand = match pairs.iter().all(is_as_given) {
        true => pairs.iter().all(is_as_found) && is_another_table,
        false => {
            section.is_by_hand
                || is_another_table
                || pairs.iter().any(|pair| is_as_found(pair) && !is_as_given(pair))
        }
    };
    for tile in request.tiles.iter_mut().filter(|_| request.is_by_hand) {
        if let Some(old) = before.contents.namesake(&tile.placed) {
            tile.placed.file.clone_from(&old.file);
        }
    }
}

/// A record as it is compared with a request's tiles.
pub(super) fn as_asked(before: &Recorded, request: &Request) -> Recorded {
    let mut before = before.clone();
    if !request.is_by_hand {
        before.contents.tiles.iter_mut().for_each(|tile| *tile = tile.as_given());
    }
    before
}

/// Gives the tiles of these lists their registered places, and adds the sections that must follow.
/// False if a file has been left out, so that the lists must be made again.
pub(super) fn correct(
    cx: Context,
    scheme: &Scheme,
    requests: &mut Requests,
    recorded: &mut Sections,
    lists: &mut BTreeMap<SectionAt, List>,
) -> Result<bool> {
    let mut sections = BTreeMap::new();
    for (at, list) in lists.iter() {
        let (request, before) = (&requests[at], recorded.get(at).map(|own| &own.contents));
        let tiles = list.slots.iter().map(|slot| Entry {
            placed: slot.placed.clone(),
            pixels: slot.pixels.clone(),
            optional: (slot.brought.filter(|_| slot.placed.is_fresh))
                .map(|number| request.tiles[number].path.clone()),
        });
        let is_as_it_was = list.slots.iter().all(|slot| !slot.is_new)
            && before.is_some_and(|own| own.tiles.len() == list.slots.len());
        let findings = before.filter(|_| is_as_it_was).and_then(|own| own.findings.clone());
        let section = match before.filter(|_| request.is_by_hand) {
            Some(before) => Section::by_hand(tiles.collect(), before)?,
            None => Section::brought(tiles.collect(), findings, scheme.registration.methods),
        };
        sections.insert(*at, section);
    }
    if !register(cx, scheme, &mut sections, recorded)? {
        return Ok(false);
    }
    for (at, section) in sections.into_iter().filter(|own| own.1.is_due) {
        let (request, before) = (requests.entry(at).or_default(), recorded.get(&at));
        let list = lists.entry(at).or_insert_with(|| List::on_record(before));
        let old = before.map_or(&[][..], |own| &own.contents.tiles);
        let mut left = HashMap::<_, Vec<_>>::new();
        old.iter()
            .enumerate()
            .for_each(|(number, own)| left.entry(&own.file).or_default().push(number));
        let mut is_kept = vec![false; old.len()];
        for (slot, Entry { placed, .. }) in list.slots.iter_mut().zip(&section.tiles) {
            let namesakes = left.get(&placed.file).into_iter().flatten().filter(|_| !slot.is_new);
            let mut namesakes = namesakes.copied().filter(|&number| !is_kept[number]);
            let pose = section.pose_of(placed)?;
            // A tile that was placed by hand stays there when its first command is repeated.
            let kept = namesakes.find(|&number| {
                let old = &old[number];
                old.is_named_like(placed)
                    && match pose {
                        Some(pose) => old.is_drawn_like(&placed.posed(pose)),
                        None if request.is_by_hand => old.is_drawn_like(placed),
                        None => old.as_given().is_drawn_like(placed),
                    }
            });
            let pose = kept.map(|number| old[number].pose()).or(pose).unwrap_or(placed.pose());
            slot.placed = placed.posed(pose);
            slot.placed.extent = kept.and_then(|number| old[number].extent);
            slot.placed.is_fresh |= kept.is_none();
            kept.into_iter().for_each(|number| is_kept[number] = true);
        }
        let gone = old.iter().zip(is_kept).filter(|own| !own.1).map(|own| own.0);
        list.erased =
            before.iter().flat_map(|own| &own.contents.erased).chain(gone).cloned().collect();
        list.findings = section.findings;
    }
    Ok(true)
}
