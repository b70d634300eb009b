//! Whether the volume holds what its records say, and no more.

use std::collections::HashMap;
use std::sync::Mutex;

use ambizarr::internal::parallel::lock;
use ambizarr::internal::{Spares, expect_objects};
use ambizarr::{Array, Error, Region, Remedy, Result, error};

use super::merge::List;
use super::section::Request;
use crate::ingest::tile::Pixels;
use crate::provenance::{Placed, Recorded};
use crate::resample::{crop, first_data};
use crate::roles::{Roles, SectionAt, describe, holds, one};

/// So many of a section's probes are read. Of the others it is enough that their object is there.
const PROBES_READ: usize = 4;
const BLOCK_BYTES: u64 = 4 << 20;

/// Answers questions about what level 0 holds.
pub(super) struct Presence {
    /// It reads a lost object as fill, so that the files which were in it count as not yet stored.
    base: Array,
    roles: Roles,
    /// Whether there is an object, by its first element.
    objects: Mutex<HashMap<Vec<i64>, bool>>,
}

impl Presence {
    pub fn new(base: &Array, roles: Roles) -> Self {
        Self { base: expect_objects(base.clone(), None), roles, objects: Mutex::default() }
    }

    /// The part of a section that is in bounds.
    pub fn bounds(&self, at: SectionAt) -> Option<Region> {
        self.roles.within(self.base.bounds(), at)
    }

    /// Whether these elements of a section still hold data.
    fn are_there(&self, at: SectionAt, probes: &[[i64; 3]]) -> Result<bool> {
        for (number, probe) in probes.iter().enumerate() {
            let element = self.roles.region(at, &Region::new(probe.map(one))?)?;
            let is_read = number.is_multiple_of(probes.len().div_ceil(PROBES_READ));
            let is_there = self.base.bounds().contains(&element)
                && if is_read {
                    self.base.read_bytes(&element)? != self.base.fill_value()
                } else {
                    self.has_object(&element)?
                };
            if !is_there {
                return Ok(false);
            }
        }
        Ok(true)
    }

    fn has_object(&self, element: &Region) -> Result<bool> {
        let corner = self.base.round_to_objects(element).lower().to_vec();
        let known = lock(&self.objects).get(&corner).copied();
        let is_there = known.map_or_else(|| self.base.has_object_at(element), Ok)?;
        lock(&self.objects).insert(corner, is_there);
        Ok(is_there)
    }

    /// Whether any element in a box of a section is not fill.
    fn has_data(&self, at: SectionAt, part: &Region) -> Result<bool> {
        let Some(region) = self.roles.region(at, part)?.intersection(self.base.bounds()) else {
            return Ok(false);
        };
        if self.base.round_to_objects(&region).shape()
            == self.base.shards().unwrap_or(self.base.chunks())
            && !self.has_object(&region)?
        {
            return Ok(false);
        }
        for block in self.base.blocks(&region, BLOCK_BYTES, false) {
            if first_data(&self.base.read_bytes(block)?, self.base.fill_value()).is_some() {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// Whether all data in these boxes is the tile's own, as a writer leaves it that is killed before
    /// it can record that.
    fn is_its_own(
        &self,
        at: SectionAt,
        parts: &[Region],
        placed: &Placed,
        pixels: &Pixels,
    ) -> Result<bool> {
        let (bounds, fill, mut agrees) =
            (placed.bounds()?, self.base.fill_value(), placed.placement.is_a_shift());
        agrees &= placed.effects.is_none();
        if agrees {
            pixels.opened.image.decode(
                pixels.section(),
                BLOCK_BYTES,
                &Spares::default(),
                |band| {
                    let [c, y] = [0, 1].map(|axis| bounds.lower()[axis]);
                    let whole = Region::new([
                        one(c + band.channel as i64),
                        y + band.rows.start as i64..y + band.rows.end as i64,
                        bounds.range(2),
                    ])?;
                    for part in parts.iter().filter_map(|part| part.intersection(&whole)) {
                        let (stored, own) = (
                            self.base.read_bytes(self.roles.region(at, &part)?)?,
                            crop(&band.bytes, &whole, &part, fill.len()),
                        );
                        agrees &= stored
                            .chunks(fill.len())
                            .zip(own.chunks(fill.len()))
                            .all(|(stored, own)| stored == own || stored == fill);
                    }
                    Ok(())
                },
            )?;
        }
        Ok(agrees)
    }
}

/// Marks as fresh the run's tiles that are on record, but have since been blanked, cut or deleted.
pub(super) fn find_missing(
    at: SectionAt,
    before: &Recorded,
    list: &mut List,
    presence: &Presence,
) -> Result<()> {
    let count = list.slots.len();
    let mut done: Vec<_> = list
        .slots
        .iter_mut()
        .filter(|slot| slot.brought.is_some() && !slot.placed.is_fresh)
        // A tile whose warp has no data draws nothing that could go missing.
        .filter(|slot| !slot.placed.bounds().is_ok_and(|own| own.is_empty()))
        .collect();
    let boxes: Vec<_> = done.iter().map(|slot| slot.placed.bounds()).collect::<Result<_>>()?;
    let Some(hull) = Region::around(&boxes) else {
        return Ok(());
    };
    let is_theirs = |at: &[i64; 3]| boxes.len() == count || boxes.iter().any(|own| holds(own, at));
    let probes: Vec<_> = before.contents.probes.iter().copied().filter(is_theirs).collect();
    // Version 1 recorded no probes.
    let is_old = before.contents.tiles.iter().all(|tile| tile.page.is_none());
    let is_there = presence.bounds(at).is_some_and(|bounds| bounds.contains(&hull))
        && if is_old { presence.has_data(at, &hull)? } else { presence.are_there(at, &probes)? };
    done.iter_mut().for_each(|slot| slot.placed.is_fresh = !is_there);
    Ok(())
}

/// Refuses a new tile that would cover data which no recorded tile put there.
pub(super) fn check_room(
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
    if let Some(hull) =
        Region::around(new.iter().map(|own| &own.1)).filter(|_| taken.is_empty() && new.len() > 1)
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
