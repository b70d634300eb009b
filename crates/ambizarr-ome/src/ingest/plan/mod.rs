//! Stage 3: from tiles and the volume's records to what must be drawn, or a refusal. Nothing here
//! writes. A section's tiles are registered once it is known which it is to have.

mod channels;
mod labels;
mod merge;
mod moves;
mod new_volume;
mod presence;
mod registered;
mod retakes;
mod section;
mod stacked;
mod volume;

use std::collections::BTreeMap;

use ambizarr::internal::parallel;
use ambizarr::{Error, ErrorKind, Remedy, Result};
pub(super) use channels::sightings;
pub(super) use labels::{Stranded, stranded_labels};
pub(super) use merge::Slot;
use merge::{List, Rules, merge};
pub(super) use new_volume::new_volume_options;
use presence::{Presence, check_room, find_missing};
pub(super) use section::{Request, Requests, SectionPlan};
pub(super) use volume::{check_axes, check_growth, regions};

use super::context::Context;
use super::discover::Scheme;
use super::tile::Tile;
use crate::provenance::{Placed, Recorded, Sections};
use crate::roles::SectionAt;

/// Plans the sections of these tiles. Leaves out what is done, and refuses what would silently
/// replace something else. With `moves`, a file leaves any other section that it is recorded in,
/// unless it is put in by hand.
pub(super) fn plan(
    cx: Context,
    scheme: &Scheme,
    tiles: &[Tile],
    moves: bool,
) -> Result<Vec<SectionPlan>> {
    let mut requests = Requests::new();
    for tile in tiles {
        requests.entry(tile.at).or_default().tiles.push(tile.clone());
    }
    let mut recorded = cx.target.recorded(scheme.names(), requests.keys().copied())?;
    for (at, request) in &mut requests {
        if let Some(before) = recorded.get(at) {
            registered::note_by_hand(cx, request, before);
            retakes::drop_superseded(request, before, cx.ingest.replace);
            retakes::drop_damaged(cx, request, before);
        }
    }
    match moves {
        _ if cx.ingest.at.is_some() => {}
        true => moves::find_departures(cx, scheme, &mut requests, &mut recorded)?,
        false => {
            moves::refuse_departures(cx, scheme, &requests, &recorded)?;
            moves::note_copies(cx, scheme, tiles, &recorded);
        }
    }
    let plans = plan_against(cx, scheme, requests, recorded)?;
    // A stack that is refused in one section is left out of all.
    let has_failed = |tile: &Tile| cx.log.has_failed(&tile.path);
    if plans.iter().any(|plan| plan.request.tiles.iter().any(has_failed)) {
        let sound: Vec<_> = tiles.iter().filter(|tile| !has_failed(tile)).cloned().collect();
        return plan(cx, scheme, &sound, moves);
    }
    Ok(plans)
}

/// Plans some sections afresh, by what is stored now.
pub(super) fn replan(cx: Context, scheme: &Scheme, requests: Requests) -> Result<Vec<SectionPlan>> {
    let target = cx.target.refreshed()?;
    let recorded = target.recorded(scheme.names(), requests.keys().copied())?;
    plan_against(Context { target: &target, ..cx }, scheme, requests, recorded)
}

fn plan_against(
    cx: Context,
    scheme: &Scheme,
    mut requests: Requests,
    mut recorded: Sections,
) -> Result<Vec<SectionPlan>> {
    let presence = match &cx.target.volume {
        Some(volume) => Some(Presence::new(&volume.levels()[0], volume.roles()?)),
        None => None,
    };
    let matcher = scheme.matcher.as_ref().filter(|_| scheme.table.is_none());
    let is_a_grid = matcher.is_some_and(|own| own.pattern.overlap.is_some());
    let counts_pixels = |field: &char| {
        matcher.is_some_and(|own| {
            !is_a_grid && own.has(*field) && !own.pattern.steps.contains_key(field)
        })
    };
    let pixel_fields: Vec<_> = ['y', 'x'].into_iter().filter(counts_pixels).collect();
    let rules = Rules {
        inputs: &cx.target.inputs,
        companions: &cx.target.companions,
        table: scheme.table.as_ref(),
        is_a_mosaic: scheme.names_places() || scheme.reads_the_stage(),
        reads_the_stage: scheme.reads_the_stage(),
        replaces: cx.ingest.replace,
        pixel_fields: &pixel_fields,
        is_a_grid,
        watched: &scheme.tally,
        blend: cx.ingest.blend,
        is_label: cx.target.image.is_some(),
    };
    let (threads, registers) = (parallel::threads() * 2, !scheme.registration.methods.is_none());
    let (mut lists, mut refusals, mut plans) = (BTreeMap::new(), Vec::new(), Vec::new());
    let merged = parallel::map(threads, requests.iter(), |(&at, request)| {
        Ok((at, list_section(at, request, recorded.get(&at), rules)))
    })?;
    for (at, outcome) in merged {
        match outcome {
            Ok(list) => _ = lists.insert(at, list),
            Err(refusal) => refusals.push((at, refusal)),
        }
    }
    // Registered sections hang on each other, so what spoils one spoils all.
    if registers && !refusals.is_empty() {
        lists.clear();
    } else if registers
        && !registered::correct(cx, scheme, &mut requests, &mut recorded, &mut lists)?
    {
        for request in requests.values_mut() {
            request.tiles.retain(|tile| !cx.log.has_failed(&tile.path));
        }
        return replan(cx, scheme, requests);
    }
    let outcomes = parallel::map(threads, lists.into_iter(), |(at, list)| {
        Ok((
            at,
            plan_section(at, &requests[&at], recorded.get(&at), list, rules, presence.as_ref()),
        ))
    })?;
    for (at, outcome) in outcomes {
        match outcome {
            Ok(plan) => plans.extend(plan),
            Err(refusal) => refusals.push((at, refusal)),
        }
    }
    refusals.sort_by_key(|own| own.0);
    let mut again = Requests::new();
    for (at, (number, refusal)) in refusals {
        let mut request = requests.remove(&at).unwrap_or_default();
        // A concurrent writer may have claimed and drawn the section since its record was read.
        let state = |sections: &Sections| sections.get(&at).map(|own| (own.id, own.is_drawn));
        if state(&cx.target.recorded(scheme.names(), [at])?) == state(&recorded) {
            let Some(tile) = request.tiles.get(number) else { return Err(refusal) };
            if !cx.log.has_failed(&tile.path) {
                cx.log.skip_if_watching::<()>(&tile.path, Err(refusal))?;
            }
            request.tiles.remove(number);
        }
        again.insert(at, request);
    }
    if !again.is_empty() {
        if registers {
            again.append(&mut requests);
            plans.clear();
        }
        plans.extend(replan(cx, scheme, again)?);
        plans.sort_by_key(|plan| plan.at);
    }
    Ok(plans)
}

/// The tiles that a section is to have, as they were given. A refusal comes with the number of its tile.
fn list_section(
    at: SectionAt,
    request: &Request,
    before: Option<&Recorded>,
    rules: Rules,
) -> Result<List, (usize, Error)> {
    let before = before.map(|before| registered::as_asked(before, request));
    let mut list = merge(at, before.as_ref(), &request.tiles, rules)?;
    list.remove(|old| {
        let is_it =
            |gone: &Placed| gone.is_named_like(old) && gone.as_given().lies_like(&old.as_given());
        request.departed.iter().any(is_it)
    });
    stacked::check_spread(at, &list, &request.tiles, rules.pixel_fields)?;
    if rules.is_a_grid {
        stacked::check_sizes(at, &list, &request.tiles)?;
    }
    retakes::note_superseded(&mut list);
    Ok(list)
}

/// `None` if the section is as it should be. A refusal comes with the number of its tile.
fn plan_section(
    at: SectionAt,
    request: &Request,
    before: Option<&Recorded>,
    mut list: List,
    rules: Rules,
    presence: Option<&Presence>,
) -> Result<Option<SectionPlan>, (usize, Error)> {
    list.fit(&request.tiles, rules)?;
    list.erased.extend(request.overdrawn.iter().cloned());
    for Slot { placed, .. } in list.slots.iter_mut().filter(|_| request.redraws_pinned) {
        placed.is_fresh |= placed.is_drawn_from_record();
    }
    if let Some(presence) = presence.filter(|_| !rules.replaces) {
        let damaged = |error: Error| match error.kind() {
            ErrorKind::Corrupt => error.suggest(
                "to draw that object again, give all its files with {}",
                [Remedy::switch("replace")],
            ),
            _ => error,
        };
        before
            .map(|before| find_missing(at, before, &mut list, presence))
            .transpose()
            .map_err(|error| (0, damaged(error)))?;
        check_room(at, request, before, &list, presence)
            .map_err(|(number, error)| (number, damaged(error)))?;
    }
    let is_done = before.is_none_or(|own| own.is_drawn && own.contents.findings == list.findings)
        && list.erased.is_empty()
        && !list.slots.iter().any(|slot| slot.placed.is_fresh);
    let bounds = presence.and_then(|presence| presence.bounds(at));
    let plan = (!is_done)
        .then(|| SectionPlan::new(at, request.clone(), before.cloned(), list, bounds, rules));
    plan.transpose().map_err(|error| (0, error))
}
