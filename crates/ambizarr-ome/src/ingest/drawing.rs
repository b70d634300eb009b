//! One section that is to be drawn.

use std::collections::{BTreeMap, HashMap};
use std::path::PathBuf;

use ambizarr::{Region, Result};

use super::merge::{List, Rules, Slot, describe};
use super::paint::{Sheet, Stroke};
use super::tile::{Pixels, Tile};
use crate::placement::Blend;
use crate::provenance::{Claim, Contents, Placed, Recorded};
use crate::render::{Footprint, parts_to_paint};
use crate::roles::SectionAt;

/// What a run asks of one section.
#[derive(Clone, Default)]
pub(super) struct Request {
    pub tiles: Vec<Tile>,
    /// Recorded tiles that have moved to other sections.
    pub departed: Vec<Placed>,
    /// Tiles that we have drawn, perhaps over what a rival has since put on record.
    pub overdrawn: Vec<Placed>,
}

pub(super) type Requests = BTreeMap<SectionAt, Request>;

pub(super) struct Drawing {
    pub at: SectionAt,
    pub request: Request,
    /// What was on record when it was planned.
    pub before: Option<Recorded>,
    pub list: List,
    /// For each slot, the boxes in which it is painted.
    parts: Vec<Vec<Region>>,
    erased: Vec<Footprint>,
}

impl Drawing {
    /// Works out what must be painted, and opens the recorded files that this needs. `bounds` is the
    /// part of the section that the volume has, which only fresh tiles reach beyond.
    pub fn new(
        at: SectionAt,
        request: Request,
        before: Option<Recorded>,
        mut list: List,
        bounds: Option<Region>,
        Rules { table, inputs, .. }: Rules,
    ) -> Result<Self> {
        let within = |part: &Region| part.intersection(bounds.as_ref()?);
        let mut erased = Vec::new();
        for placed in &list.erased {
            erased.extend(within(&placed.bounds()?).map(|bounds| Footprint {
                placement: placed.placement,
                shape: placed.shape,
                bounds,
            }));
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
        let mut opened = HashMap::new();
        for (Slot { placed, pixels, .. }, parts) in list.slots.iter_mut().zip(&mut parts) {
            // What a trim has cut off a tile stays off, until the tile is brought again.
            if placed.is_cut && pixels.is_none() {
                *parts = parts.iter().filter_map(within).collect();
            }
            if parts.is_empty() || pixels.is_some() {
                continue;
            }
            let places = [
                table.map(|table| table.locate(&placed.file).0),
                placed.path.as_ref().map(PathBuf::from),
                request.tiles.first().map(|tile| tile.path.with_file_name(&placed.file)),
            ];
            let mut attempts = places
                .into_iter()
                .flatten()
                .map(|path| Pixels::of_record(placed, at[1], &inputs.at(path), &mut opened));
            let first = attempts.next().unwrap_or_else(|| {
                Err(ambizarr::error!(NotFound, "`{}` is not on record with its path", placed.file))
            });
            let found = first
                .or_else(|error| attempts.find(Result::is_ok).unwrap_or(Err(error)))
                .map_err(|error| {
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
            *pixels = Some(found);
        }
        Ok(Self { at, request, before, list, parts, erased })
    }

    /// The slots that are painted, in the order that they are.
    pub fn painted(&self) -> Vec<(&Slot, &Pixels, &[Region])> {
        let slots = self.list.slots.iter().zip(&self.parts).filter(|own| !own.1.is_empty());
        let mut painted: Vec<_> = slots
            .filter_map(|(slot, parts)| Some((slot, slot.pixels.as_ref()?, &parts[..])))
            .collect();
        // A sum of floats depends on its order, and that must not be the order of arrival.
        if self.list.blend == Blend::Feather {
            let key = |placed: &Placed| {
                (placed.placement.position().map(f64::to_bits), placed.file.clone(), placed.page)
            };
            painted.sort_by_cached_key(|own| key(&own.0.placed));
        }
        painted
    }

    /// What there is to paint.
    pub fn sheet(&self) -> Sheet {
        let stroke = |(slot, pixels, parts): (&Slot, &Pixels, &[Region])| Stroke {
            placed: slot.placed.clone(),
            pixels: Some(pixels.clone()),
            parts: parts.to_vec(),
            is_summed: true,
        };
        Sheet {
            at: self.at,
            blend: self.list.blend,
            erased: self.erased.clone(),
            strokes: self.painted().into_iter().map(stroke).collect(),
            witnesses: self
                .before
                .as_ref()
                .map_or(Vec::new(), |own| own.contents.witnesses.clone()),
        }
    }

    /// Boxes that hold all that it changes.
    pub fn changed(&self) -> impl Iterator<Item = &Region> {
        self.erased.iter().map(|erased| &erased.bounds).chain(self.parts.iter().flatten())
    }

    /// What goes on record, given how to find a new tile's checksum.
    pub fn claim(
        &self,
        witnesses: Vec<[i64; 3]>,
        checksum: impl Fn(&Placed, &Pixels) -> Result<u32>,
    ) -> Result<Claim<'_>> {
        let record = |slot: &Slot| match &slot.pixels {
            Some(pixels) if slot.is_new => {
                Ok(Placed { crc32c: checksum(&slot.placed, pixels)?, ..slot.placed.clone() })
            }
            _ => Ok(slot.placed.clone()),
        };
        let tiles = self.list.slots.iter().map(record).collect::<Result<_>>()?;
        let contents =
            Contents { tiles, blend: self.list.blend, witnesses, erased: self.list.erased.clone() };
        Ok(Claim { at: self.at, before: self.before.as_ref(), contents })
    }

    /// How many of the run's tiles it stores.
    pub fn stores(&self) -> u64 {
        self.list.slots.iter().filter(|slot| slot.brought.is_some() && slot.placed.is_fresh).count()
            as u64
    }
}
