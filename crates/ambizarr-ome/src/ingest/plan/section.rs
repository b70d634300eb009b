//! The plan of one section: its new list of tiles, and where each must be painted.

use std::collections::BTreeMap;

use ambizarr::{Region, Result};

use super::merge::{List, Rules, Slot};
use crate::ingest::finder::Finder;
use crate::ingest::tile::Tile;
use crate::placement::Blend;
use crate::provenance::{Placed, Recorded};
use crate::resample::{Footprint, parts_to_paint};
use crate::roles::{SectionAt, describe};

/// What a run asks of one section.
#[derive(Clone, Default)]
pub(in crate::ingest) struct Request {
    pub tiles: Vec<Tile>,
    /// Recorded tiles that have moved to other sections.
    pub departed: Vec<Placed>,
    /// Tiles that we have drawn, perhaps over what a concurrent writer has since put on record.
    pub overdrawn: Vec<Placed>,
    /// Whether its pinned tiles are drawn again from their recorded paths, as a lost object needs.
    pub redraws_pinned: bool,
    /// Whether its tiles stay where they are put, in a volume that is registered.
    pub is_by_hand: bool,
}

pub(in crate::ingest) type Requests = BTreeMap<SectionAt, Request>;

/// All that drawing one section takes.
pub(in crate::ingest) struct SectionPlan {
    pub at: SectionAt,
    pub request: Request,
    /// What was on record when it was planned.
    pub before: Option<Recorded>,
    pub list: List,
    /// For each slot, the boxes in which it is painted.
    parts: Vec<Vec<Region>>,
    /// Where former tiles are cleared.
    pub erased: Vec<Footprint>,
}

impl SectionPlan {
    /// Works out what must be painted, and opens the recorded files that this needs. `bounds` is the
    /// part of the section that the volume has, which only fresh tiles reach beyond.
    pub(super) fn new(
        at: SectionAt,
        request: Request,
        before: Option<Recorded>,
        mut list: List,
        bounds: Option<Region>,
        Rules { table, inputs, is_label, .. }: Rules,
    ) -> Result<Self> {
        let within = |part: &Region| part.intersection(bounds.as_ref()?);
        let mut erased = Vec::new();
        for placed in &list.erased {
            let whole = Footprint::to_erase(placed)?;
            erased.extend(within(&whole.bounds).map(|bounds| Footprint { bounds, ..whole }));
        }
        let boxes: Vec<_> = list
            .slots
            .iter()
            .map(|slot| Ok((slot.placed.bounds()?, slot.placed.is_fresh)))
            .collect::<Result<_>>()?;
        let mut parts = parts_to_paint(
            &boxes,
            &erased.iter().map(|own| own.bounds.clone()).collect::<Vec<_>>(),
            list.blend,
        );
        let beside = request.tiles.first().map(|tile| tile.path.clone());
        let mut finder = Finder::new(inputs, table, beside, is_label);
        for (Slot { placed, pixels, .. }, parts) in list.slots.iter_mut().zip(&mut parts) {
            // What a trim has cut off a tile stays off, until the tile is brought again.
            if placed.is_cut && pixels.is_none() {
                *parts = parts.iter().filter_map(within).collect();
            }
            if parts.is_empty() || pixels.is_some() {
                continue;
            }
            let found = finder.find(placed, at).map_err(|error| {
                error.advise(format_args!(
                    "drawing {} needs its tile `{}` too, so put that back, or give it a row",
                    describe(at),
                    placed.file
                ))
            })?;
            placed.channels.get_or_insert((
                bounds.as_ref().map_or(0, |own| own.lower()[0]),
                found.opened.image.channels,
            ));
            *parts =
                parts.iter().filter_map(|part| part.intersection(&placed.bounds().ok()?)).collect();
            for own in placed.effects.companions_mut() {
                let beside = found.opened.input.with_file_name(&own.file);
                let others =
                    table.map(|table| table.locate(&own.file).0).into_iter().chain([beside]);
                let mut attempts = others.map(|path| own.found_at(&inputs.at(path)));
                let first = own.found_at(&inputs.at(own.place()));
                let again =
                    first.or_else(|error| attempts.find(Result::is_ok).unwrap_or(Err(error)));
                *own = again.map_err(|error| {
                    error.advise(format_args!(
                        "drawing {} needs it for the tile `{}`, so put it back, or give that tile too",
                        describe(at),
                        placed.file
                    ))
                })?;
            }
            *pixels = Some(found);
        }
        Ok(Self { at, request, before, list, parts, erased })
    }

    /// The slots that are painted, by their number, in the order that they are, and their boxes.
    pub fn painted(&self) -> Vec<(usize, &[Region])> {
        let parts = self.parts.iter().map(Vec::as_slice).enumerate();
        let mut painted: Vec<_> = parts.filter(|(_, parts)| !parts.is_empty()).collect();
        // A sum of floats depends on its order, and that must not be the order of arrival.
        if self.list.blend == Blend::Feather {
            painted.sort_by_key(|&(slot, _)| {
                let placed = &self.list.slots[slot].placed;
                (placed.placement.position().map(f64::to_bits), &placed.file, placed.page)
            });
        }
        painted
    }

    /// The probes that were on record when the section was planned.
    pub fn probes(&self) -> &[[i64; 3]] {
        self.before.as_ref().map_or(&[], |before| &before.contents.probes)
    }

    /// Boxes that hold all that it changes.
    pub fn changed(&self) -> impl Iterator<Item = &Region> {
        self.erased.iter().map(|erased| &erased.bounds).chain(self.parts.iter().flatten())
    }

    /// The run's tiles that it stores.
    pub fn fresh_tiles(&self) -> impl Iterator<Item = &Tile> {
        let fresh = self.list.slots.iter().filter(|slot| slot.placed.is_fresh);
        fresh.filter_map(|slot| Some(&self.request.tiles[slot.brought?]))
    }

    /// How many those are.
    pub fn stores(&self) -> u64 {
        self.fresh_tiles().count() as u64
    }
}
