//! Deciding what to draw, by comparing the tiles with those on record and with the volume itself.

use std::collections::{HashMap, HashSet};

use ambizarr::internal::{Advice, parallel};
use ambizarr::{Error, ErrorKind, Region, Remedy, Result, error};

use super::drawing::{Drawing, Request, Requests};
use super::merge::{List, Rules, describe, is_another_file, merge};
use super::place::Tiles;
use super::presence::Presence;
use super::run::Run;
use super::tile::Tile;
use crate::provenance::{Placed, Recorded, Sections};
use crate::roles::SectionAt;

/// The sections to draw, and the axes that their tiles call for.
pub(super) struct Plan {
    pub drawings: Vec<Drawing>,
    pub placed: Tiles,
}

impl Run<'_> {
    /// Leaves out what is done, and refuses what would silently replace something else.
    pub fn plan(&mut self, placed: Tiles) -> Result<Plan> {
        let mut requests = Requests::new();
        placed
            .tiles
            .iter()
            .for_each(|tile| requests.entry(tile.at).or_default().tiles.push(tile.clone()));
        let mut recorded = self.recorded(&requests)?;
        self.note_shifted(&recorded);
        match self.looks_elsewhere {
            true => self.find_departures(&mut requests, &mut recorded)?,
            false => self.note_copies(&placed.tiles, &recorded),
        }
        Ok(Plan { drawings: self.plan_against(requests, recorded)?, placed })
    }

    /// Plans some sections afresh.
    pub fn plan_again(&mut self, requests: Requests) -> Result<Vec<Drawing>> {
        self.volume.iter_mut().try_for_each(crate::Volume::refresh)?;
        let recorded = self.recorded(&requests)?;
        self.plan_against(requests, recorded)
    }

    fn recorded(&self, requests: &Requests) -> Result<Sections> {
        let records = self.volume.as_ref().and_then(|volume| volume.records());
        records.map_or(Ok(Sections::new()), |records| records.load(requests.keys().copied()))
    }

    fn plan_against(&mut self, requests: Requests, mut recorded: Sections) -> Result<Vec<Drawing>> {
        let volume = self.volume.clone();
        let presence = volume
            .as_ref()
            .map(|volume| Ok::<_, Error>(Presence::new(&volume.levels()[0], volume.roles()?)))
            .transpose()?;
        let matcher = self.naming.matcher.as_ref();
        let rules = Rules {
            inputs: &self.inputs,
            table: self.table.as_ref(),
            is_a_mosaic: matcher.is_some_and(|own| own.has('y') || own.has('x')),
            replaces: self.ingest.replace,
            watches: self.ingest.watches,
            blend: self.ingest.blend,
        };
        let requests: Vec<_> =
            requests.into_iter().map(|(at, request)| (at, request, recorded.remove(&at))).collect();
        let outcomes = parallel::map(
            parallel::threads() * 2,
            requests.into_iter(),
            |(at, request, before)| {
                let outcome = plan_section(at, &request, before.as_ref(), rules, presence.as_ref());
                Ok((at, request, before.map(|own| (own.id, own.is_drawn)), outcome))
            },
        )?;
        let (mut drawings, mut again) = (Vec::new(), Requests::new());
        for (at, mut request, seen, outcome) in outcomes {
            match outcome {
                Ok(drawing) => {
                    self.report.skipped +=
                        request.tiles.len() as u64 - drawing.as_ref().map_or(0, Drawing::stores);
                    drawings.extend(drawing);
                }
                Err((number, error)) => {
                    // A rival may have claimed and drawn it since the record was read.
                    let now = self
                        .recorded(&[(at, Request::default())].into())?
                        .get(&at)
                        .map(|own| (own.id, own.is_drawn));
                    if now == seen {
                        let Some(path) = request.tiles.get(number).map(|tile| tile.path.clone())
                        else {
                            return Err(error);
                        };
                        self.skip_if_watching::<()>(&path, Err(error))?;
                        request.tiles.remove(number);
                    }
                    again.insert(at, request);
                }
            }
        }
        if !again.is_empty() {
            drawings.extend(self.plan_again(again)?);
            drawings.sort_by_key(|drawing| drawing.at);
        }
        Ok(drawings)
    }

    /// A file that is now placed in another section leaves the one that it was in.
    fn find_departures(&self, requests: &mut Requests, recorded: &mut Sections) -> Result<()> {
        let Some(records) = self.volume.as_ref().and_then(|volume| volume.records()) else {
            return Ok(());
        };
        let mut arrivals = HashMap::<_, Vec<Tile>>::new();
        let mut wanted = HashSet::new();
        for (at, request) in requests.iter() {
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
            return Ok(());
        }
        records.scan(
            |_, _| true,
            |sections| {
                for (at, section) in sections {
                    for old in &section.contents.tiles {
                        let is_listed = || {
                            wanted.contains(&(at, old.file.clone()))
                                || self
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
                            requests.entry(at).or_default().departed.push(old.clone());
                        }
                    }
                    if requests.contains_key(&at) {
                        recorded.insert(at, section);
                    }
                }
                Ok(())
            },
        )
    }

    /// Translating a volume, or copying it as plain, moves its sections away from their names.
    fn note_shifted(&mut self, recorded: &Sections) {
        let Some(matcher) = self.naming.matcher.as_ref().filter(|_| self.table.is_none()) else {
            return;
        };
        let tiles = recorded.iter().flat_map(|(at, own)| {
            own.contents
                .tiles
                .iter()
                .map(|old| (at[1] - old.page.map_or(0, |page| page[1] as i64), old))
        });
        let mut named = tiles
            .filter_map(|(z, old)| Some((z, matcher.read(&old.file).ok()?.z?, old)))
            .peekable();
        if let Some(&(z, number, old)) = named.peek()
            && named.all(|(z, number, _)| z != number)
        {
            let text = format!(
                "`{}` is stored at z = {z}, not {number}, but new files go where their names say",
                old.file
            );
            self.note_once("shifted", || {
                Advice::new(text).then(
                    "; to keep them in step, translate the volume back or give {}",
                    [Remedy::option("positions")],
                )
            });
        }
    }

    /// Unless it replaces, a file that now goes to another section leaves its old pixels behind.
    fn note_copies(&mut self, tiles: &[Tile], recorded: &Sections) {
        let files: HashSet<_> =
            tiles.iter().map(|tile| (&tile.placed.file, tile.placed.stamp)).collect();
        let places: HashSet<_> = tiles.iter().map(|tile| (&tile.placed.file, tile.at)).collect();
        let mut all = recorded
            .iter()
            .flat_map(|(at, own)| own.contents.tiles.iter().map(move |old| (*at, old)));
        let is_left = |(at, old): &(SectionAt, &Placed)| {
            files.contains(&(&old.file, old.stamp))
                && !places.contains(&(&old.file, *at))
                && self.table.as_ref().is_none_or(|table| table.listing(old, *at).is_none())
        };
        if let Some(([_, z], old)) = all.find(is_left).filter(|_| !self.ingest.watches) {
            let [y, x] = old.placement.position();
            let text = format!(
                "`{}` is also stored at {z},{y},{x} from an earlier run, and stays there",
                old.file
            );
            self.note_once("copies", || {
                Advice::new(text).then("; {} would move it", [Remedy::switch("replace")])
            });
        }
    }
}

/// `None` if the section is as it should be. A refusal comes with the number of its tile.
fn plan_section(
    at: SectionAt,
    request: &Request,
    before: Option<&Recorded>,
    rules: Rules,
    presence: Option<&Presence>,
) -> Result<Option<Drawing>, (usize, Error)> {
    let mut list = merge(at, before, &request.tiles, rules)?;
    list.remove(|old| {
        request.departed.iter().any(|gone| gone.is_named_like(old) && gone.lies_like(old))
    });
    list.erased.extend(request.overdrawn.iter().cloned());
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
    let is_done = before.is_none_or(|own| own.is_drawn)
        && list.erased.is_empty()
        && !list.slots.iter().any(|slot| slot.placed.is_fresh);
    let bounds = presence.and_then(|presence| presence.bounds(at));
    let drawing =
        (!is_done).then(|| Drawing::new(at, request.clone(), before.cloned(), list, bounds, rules));
    drawing.transpose().map_err(|error| (0, error))
}

/// Marks as fresh the run's tiles that are on record, but have since been blanked, cut or deleted.
fn find_missing(
    at: SectionAt,
    before: &Recorded,
    list: &mut List,
    presence: &Presence,
) -> Result<()> {
    let mut done: Vec<_> = list
        .slots
        .iter_mut()
        .filter(|slot| slot.brought.is_some() && !slot.placed.is_fresh)
        .collect();
    let boxes: Vec<_> = done.iter().map(|slot| slot.placed.bounds()).collect::<Result<_>>()?;
    let Some(hull) = boxes.iter().cloned().reduce(|hull, next| hull.hull(&next)) else {
        return Ok(());
    };
    let is_theirs = |at: &[i64; 3]| {
        boxes.iter().any(|own| (0..3).all(|axis| own.range(axis).contains(&at[axis])))
    };
    let witnesses: Vec<_> = before.contents.witnesses.iter().copied().filter(is_theirs).collect();
    // Version 1 recorded no witnesses.
    let is_old = before.contents.tiles.iter().all(|tile| tile.page.is_none());
    let is_there = presence.bounds(at).is_some_and(|bounds| bounds.contains(&hull))
        && if is_old {
            presence.has_data(at, &hull)?
        } else {
            presence.are_there(at, &witnesses)?
        };
    done.iter_mut().for_each(|slot| slot.placed.is_fresh = !is_there);
    Ok(())
}

/// Refuses a new tile that would cover data which no recorded tile put there.
fn check_room(
    at: SectionAt,
    request: &Request,
    before: Option<&Recorded>,
    list: &List,
    presence: &Presence,
) -> Result<(), (usize, Error)> {
    let Some(bounds) = presence.bounds(at) else { return Ok(()) };
    let recorded =
        before.iter().flat_map(|own| own.contents.tiles.iter().chain(&own.contents.erased));
    let taken: Vec<_> = recorded.filter_map(|old| old.bounds().ok()).collect();
    let new: Vec<_> = list
        .slots
        .iter()
        .filter(|slot| slot.is_new)
        .filter_map(|slot| Some((slot.brought?, slot.placed.bounds().ok()?.intersection(&bounds)?)))
        .collect();
    // One look at a section that is empty spares one for each of its tiles.
    if let Some(hull) = new
        .iter()
        .map(|own| own.1.clone())
        .reduce(|hull, next| hull.hull(&next))
        .filter(|_| taken.is_empty() && new.len() > 1)
        && !presence.has_data(at, &hull).map_err(|error| (0, error))?
    {
        return Ok(());
    }
    for (number, own) in new {
        let tile = &request.tiles[number];
        let overlapping = taken.iter().filter(|old| old.intersection(&own).is_some());
        let free: Vec<Region> = overlapping.fold(vec![own.clone()], |left, old| {
            left.iter().flat_map(|part| part.minus(old)).collect()
        });
        let is_foreign = || {
            let has_data = free
                .iter()
                .map(|part| presence.has_data(at, part))
                .find(|found| !matches!(found, Ok(false)));
            Ok(has_data.transpose()?.is_some()
                && !presence.is_its_own(at, &free, &tile.placed, &tile.pixels)?)
        };
        if is_foreign().map_err(|error| (number, error))? {
            let error = error!(
                AlreadyExists,
                "{}: {} already holds data there, which no ingest has on record",
                tile.path.display(),
                describe(at)
            );
            return Err((number, error.suggest("{} writes over it", [Remedy::switch("replace")])));
        }
    }
    Ok(())
}
