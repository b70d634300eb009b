//! What a section's list of tiles becomes when a run brings some. Nothing here reads the volume.

use std::collections::HashMap;

use ambizarr::internal::input::Inputs;
use ambizarr::internal::parallel;
use ambizarr::{Error, Remedy, Result, error};

use crate::ingest::discover::{Natural, Table};
use crate::ingest::tally::Tally;
use crate::ingest::tile::{Pixels, Tile};
use crate::placement::Blend;
use crate::provenance::{Placed, Recorded};
use crate::resample::Companions;
use crate::roles::{SectionAt, describe};

/// How a run treats what is recorded.
#[derive(Clone, Copy)]
pub(super) struct Rules<'a> {
    pub inputs: &'a Inputs,
    pub companions: &'a Companions,
    pub table: Option<&'a Table>,
    /// Whether names give places within a section, so that files may share one.
    pub is_a_mosaic: bool,
    pub replaces: bool,
    /// The fields `y` and `x` of the names, unless they have a step.
    pub pixel_fields: &'a [char],
    /// The files that a watcher has dealt with, and so may see change.
    pub watched: &'a Tally,
    pub blend: Option<Blend>,
    /// Whether the files are read as labels.
    pub is_label: bool,
}

/// One tile of the new list.
#[derive(Clone)]
pub(in crate::ingest) struct Slot {
    pub placed: Placed,
    /// Its pixels, once its file is open.
    pub pixels: Option<Pixels>,
    /// Which of the run's tiles it is, if it is one.
    pub brought: Option<usize>,
    /// Whether it is not on record as it is now.
    pub is_new: bool,
    row: Option<usize>,
}

/// A section's tiles, in the order that they are painted.
#[derive(Clone)]
pub(in crate::ingest) struct List {
    pub slots: Vec<Slot>,
    /// Former tiles, whose pixels must be cleared.
    pub erased: Vec<Placed>,
    pub blend: Blend,
    /// The files that go without another of their name taking their place.
    pub dropped: Vec<String>,
}

impl Slot {
    fn new(number: usize, tile: &Tile) -> Self {
        Self {
            placed: tile.placed.clone(),
            pixels: Some(tile.pixels.clone()),
            brought: Some(number),
            is_new: true,
            row: tile.row,
        }
    }
}

/// A refusal comes with the number of the tile that it concerns.
pub(super) fn merge(
    at: SectionAt,
    before: Option<&Recorded>,
    tiles: &[Tile],
    rules: Rules,
) -> Result<List, (usize, Error)> {
    check_distinct(at, tiles, rules)?;
    let old = before.map(|before| before.contents.clone()).unwrap_or_default();
    let listing = |placed: &Placed| rules.table.and_then(|table| table.listing(placed, at));
    let recorded = |placed: Placed| Slot {
        row: listing(&placed).map(|own| own.0),
        placed,
        pixels: None,
        brought: None,
        is_new: false,
    };
    let mut list = List {
        slots: old.tiles.into_iter().map(recorded).collect(),
        erased: old.erased,
        blend: old.blend,
        dropped: Vec::new(),
    };
    let mut by_name = HashMap::<_, Vec<_>>::new();
    list.slots
        .iter()
        .enumerate()
        .for_each(|(at, slot)| by_name.entry(slot.placed.file.clone()).or_default().push(at));
    let mut by_corner = HashMap::<_, Vec<_>>::new();
    for (at, Slot { placed, .. }) in list.slots.iter().enumerate() {
        by_corner.entry(placed.placement.corner).or_default().push(at);
    }
    let namesakes = |tile: &Tile| by_name.get(&tile.placed.file).into_iter().flatten().copied();

    // First the tiles that are on record as they are, and then those that have changed or moved.
    let mut unmatched = Vec::new();
    for (number, tile) in tiles.iter().enumerate() {
        // A table may place one file many times, so its own corner is tried first.
        let nearest = by_corner.get(&tile.placed.placement.corner).into_iter().flatten().copied();
        let mut alike = nearest.chain(namesakes(tile)).filter(|&at| {
            let Slot { placed, brought, .. } = &list.slots[at];
            brought.is_none()
                && placed.file == tile.placed.file
                && placed.is_drawn_like(&tile.placed)
        });
        let is_it = |at: usize| {
            tile.pixels
                .is_recorded_by(&list.slots[at].placed)
                .map(|is_it| is_it.then_some(at))
                .transpose()
        };
        match alike.find_map(is_it).transpose().map_err(|error| (number, error))? {
            Some(at) => {
                let old = &list.slots[at].placed;
                let placed = Placed {
                    is_fresh: old.is_fresh || old.is_cut || rules.replaces,
                    crc32c: old.crc32c,
                    placement: old.placement,
                    extent: old.extent,
                    is_pinned: old.is_pinned,
                    supersedes: old.supersedes.clone(),
                    ..tile.placed.clone()
                };
                list.slots[at] = Slot { placed, is_new: false, ..Slot::new(number, tile) };
            }
            None => unmatched.push(number),
        }
    }
    let (mut added, mut has_moved, mut has_changed) = (Vec::new(), false, false);
    for number in unmatched {
        let tile = &tiles[number];
        let is_its_past = |&at: &usize| {
            let old = &list.slots[at];
            let has_its_own_row = listing(&old.placed)
                .is_some_and(|(row, is_in_place)| is_in_place && Some(row) != tile.row);
            old.brought.is_none()
                && old.placed.shares_a_channel(&tile.placed)
                && !has_its_own_row
                && !is_another_file(&old.placed, tile)
        };
        let Some(past) = namesakes(tile).find(is_its_past) else {
            added.push(number);
            continue;
        };
        let is_in_place = list.slots[past].placed.lies_like(&tile.placed);
        let old = &list.slots[past].placed;
        // A claim whose file has since been mended or moved could never be drawn, so it gives way.
        let is_void = old.lacks_checksum()
            && is_in_place
            && (old.path == tile.placed.path || !tile.pixels.still_finds(old));
        // A watcher may have taken a file before its writer had finished. Another folder's file of
        // the same name is no new version of it.
        let was_seen = rules.watched.has(&tile.path)
            && (old.path == tile.placed.path || !tile.pixels.still_finds(old));
        if !rules.replaces && !was_seen && !is_void {
            return Err((number, changed(at, tile, old, is_in_place)));
        }
        (has_moved, has_changed) = (has_moved || !is_in_place, has_changed || is_in_place);
        list.erased.push(std::mem::replace(&mut list.slots[past], Slot::new(number, tile)).placed);
    }

    // A table of nothing but new versions of some tiles is a patch, and says nothing of the others.
    let is_a_patch = has_changed && !has_moved && added.is_empty();
    for slot in std::mem::take(&mut list.slots) {
        let displaces = |tile: &Tile| {
            let is_in_its_way = match rules.table {
                Some(table) => {
                    rules.replaces
                        && slot.row.is_none()
                        && (!is_a_patch || slot.placed.table == Some(table.id))
                }
                None => !rules.is_a_mosaic || slot.placed.lies_like(&tile.placed),
            };
            is_in_its_way && slot.placed.shares_a_channel(&tile.placed)
        };
        let is_safe = slot.brought.is_some()
            || (rules.table.is_some() && (!rules.replaces || slot.row.is_some()));
        match (!is_safe).then(|| tiles.iter().position(displaces)).flatten() {
            None => list.slots.push(slot),
            // A lone file that is on record beside others, from a table, is done all the same.
            Some(_) if !rules.replaces && added.is_empty() => list.slots.push(slot),
            Some(number) if !rules.replaces => {
                return Err((number, taken(at, &tiles[number], &slot.placed)));
            }
            Some(_) => {
                list.dropped.push(slot.placed.file.clone());
                list.erased.push(slot.placed);
            }
        }
    }
    list.take_blend(at, tiles, rules)?;
    list.take_order(at, tiles, rules)?;
    list.insert(added.into_iter().map(|number| Slot::new(number, &tiles[number])), rules);
    Ok(list)
}

impl List {
    fn take_blend(
        &mut self,
        at: SectionAt,
        tiles: &[Tile],
        rules: Rules,
    ) -> Result<(), (usize, Error)> {
        let of_table = tiles.first().and_then(|tile| rules.table?.rows[tile.row?].blend);
        let wanted = rules.blend.or(of_table).unwrap_or(self.blend);
        if wanted == self.blend || tiles.is_empty() {
            return Ok(());
        }
        if self.slots.len() > 1 && !rules.replaces {
            let error = error!(
                AlreadyExists,
                "{} is blended by `{}`, not `{wanted}`",
                describe(at),
                self.blend
            );
            return Err((0, error.suggest("{} draws it again", [Remedy::switch("replace")])));
        }
        self.blend = wanted;
        let overlaps = self.slots.len() > 1;
        self.slots.iter_mut().for_each(|slot| slot.placed.is_fresh |= overlaps);
        Ok(())
    }

    /// Puts the tiles that the table lists into its order, where that changes which is on top.
    fn take_order(
        &mut self,
        at: SectionAt,
        tiles: &[Tile],
        rules: Rules,
    ) -> Result<(), (usize, Error)> {
        let listed: Vec<_> =
            (0..self.slots.len()).filter(|&at| self.slots[at].row.is_some()).collect();
        if self.blend == Blend::Feather || listed.is_sorted_by_key(|&at| self.slots[at].row) {
            return Ok(());
        }
        let slots: Vec<_> = listed
            .iter()
            .filter_map(|&at| Some((&self.slots[at], self.slots[at].placed.bounds().ok()?)))
            .collect();
        let swapped = slots.iter().enumerate().find_map(|(number, (under, bounds))| {
            let over = slots[number..]
                .iter()
                .find(|(over, own)| over.row < under.row && own.intersection(bounds).is_some());
            Some((*under, over?.0))
        });
        let Some((under, over)) = swapped else { return Ok(()) };
        if !rules.replaces && !tiles.iter().any(|tile| rules.watched.has(&tile.path)) {
            let error = error!(
                AlreadyExists,
                "in {}, `{}` lies over `{}`, but now its row comes first",
                describe(at),
                over.placed.file,
                under.placed.file
            );
            return Err((
                over.brought.unwrap_or(0),
                error.suggest("{} draws them in the new order", [Remedy::switch("replace")]),
            ));
        }
        let mut sorted: Vec<_> = listed.iter().map(|&at| self.slots[at].clone()).collect();
        sorted.sort_by_key(|slot| slot.row);
        for (at, mut slot) in listed.into_iter().zip(sorted) {
            slot.placed.is_fresh |= slot.row != self.slots[at].row;
            self.slots[at] = slot;
        }
        Ok(())
    }

    /// Puts each new tile under those that come later in its table or by name, whenever they came.
    fn insert(&mut self, new: impl Iterator<Item = Slot>, rules: Rules) {
        let key = |slot: &Slot| {
            (
                slot.row,
                (rules.table.is_none() && rules.is_a_mosaic)
                    .then(|| Natural::of(&slot.placed.file)),
            )
        };
        let mut new: Vec<_> = new.collect();
        new.sort_by_cached_key(key);
        let mut new = new.into_iter().peekable();
        for slot in std::mem::take(&mut self.slots) {
            let own = key(&slot);
            self.slots.extend(std::iter::from_fn(|| new.next_if(|next| key(next) < own)));
            self.slots.push(slot);
        }
        self.slots.extend(new);
    }

    /// Checks the masks and warps of the new tiles, and finds what each of those covers.
    pub(super) fn fit(&mut self, tiles: &[Tile], rules: Rules) -> Result<(), (usize, Error)> {
        let is_due = |Slot { placed, is_new, .. }: &&mut Slot| {
            *is_new && (placed.effects.bends() || placed.effects.mask.is_some())
        };
        let due: Vec<_> = self.slots.iter_mut().filter(is_due).collect();
        let fit =
            |slot: &mut Slot| Ok((slot.brought.unwrap_or(0), slot.placed.fit(rules.companions)));
        let outcomes = parallel::map(parallel::threads(), due.into_iter(), fit);
        for (number, outcome) in outcomes.map_err(|error| (0, error))? {
            outcome.map_err(|error| (number, error.at(tiles[number].path.display())))?;
        }
        Ok(())
    }

    /// Takes out the tiles that `has_left` picks, other than the run's own.
    pub fn remove(&mut self, has_left: impl Fn(&Placed) -> bool) {
        self.erased.extend(
            self.slots
                .extract_if(.., |slot| slot.brought.is_none() && has_left(&slot.placed))
                .map(|slot| slot.placed),
        );
    }
}

/// Tables in different folders may give different files one name.
pub(super) fn is_another_file(old: &Placed, Tile { placed: new, pixels, .. }: &Tile) -> bool {
    new.table.is_some()
        && old.table != new.table
        && old.path != new.path
        && !old.lies_like(new)
        && old.stamp.size != new.stamp.size
        && pixels.still_finds(old)
}

/// Without a table, each place has one file.
fn check_distinct(at: SectionAt, tiles: &[Tile], rules: Rules) -> Result<(), (usize, Error)> {
    let mut places = HashMap::new();
    for (number, tile) in tiles.iter().enumerate().filter(|_| rules.table.is_none()) {
        if let Some(other) = places.insert(
            (
                tile.placed.channels,
                tile.placed.piece,
                rules.is_a_mosaic.then_some(tile.placed.placement.corner),
            ),
            tile,
        ) {
            let error = error!(
                InvalidInput,
                "{} and {} are both {}",
                other.path.display(),
                tile.path.display(),
                describe(at)
            );
            if other.pixels.section().z != tile.pixels.section().z {
                let ways = [Remedy::value("order", "name"), Remedy::option("positions")];
                let text = "{} puts each stack behind the one before it, and {} places them freely";
                return Err((number, error.suggest(text, ways)));
            }
            let remedies = ["pattern", "positions"]
                .map(Remedy::option)
                .into_iter()
                .chain([Remedy::switch("replace")]);
            return Err((
                number,
                error.suggest(
                    "tell them apart with {} or {}, or ingest one and then the other with {}",
                    remedies,
                ),
            ));
        }
    }
    Ok(())
}

fn changed(at: SectionAt, tile: &Tile, old: &Placed, is_in_place: bool) -> Error {
    let ([y, x], path, section) = (old.placement.position(), tile.path.display(), describe(at));
    let effect = old.effects.difference(&tile.placed.effects);
    if let Some(effect) = effect.filter(|_| old.placement.is_like(&tile.placed.placement)) {
        return error!(
            AlreadyExists,
            "{path}: is in {section} already, and its {effect} has changed"
        )
        .suggest("{} draws it again", [Remedy::switch("replace")]);
    }
    match is_in_place {
        true => error!(
            AlreadyExists,
            "{path}: differs from the `{}` that {section} came from", old.file
        )
        .suggest("{} takes the new one", [Remedy::switch("replace")]),
        false => error!(
            AlreadyExists,
            "{path}: is in {section} already, at y = {y}, x = {x}, and is now placed otherwise"
        )
        .suggest("{} moves it", [Remedy::switch("replace")]),
    }
}

fn taken(at: SectionAt, tile: &Tile, old: &Placed) -> Error {
    let (path, section, replace) = (tile.path.display(), describe(at), Remedy::switch("replace"));
    let error = error!(AlreadyExists, "{path}: {section} already came from `{}`", old.file);
    match (tile.placed.is_pinned, old.is_pinned) {
        (true, _) => error.suggest("{} puts this one in its place", [replace]),
        (_, true) => {
            error.suggest("give {}, or keep that with {}", [replace, Remedy::option("exclude")])
        }
        _ => error
            .suggest("give {}, or {} if the number is wrong", [replace, Remedy::option("pattern")]),
    }
}
