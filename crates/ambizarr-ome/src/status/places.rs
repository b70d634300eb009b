//! Where a volume's elements are stored, and where its tiles lie.

use ambizarr::{ErrorKind, Region, Result};
use serde::Serialize;

use crate::Volume;
use crate::inventory::{Area, Plane};
use crate::provenance::{Placed, public_name};

/// The most planes of one region whose tiles are looked up.
const MAX_BY_TILE: usize = 64;

/// The edge of a tile in its section.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Outline {
    /// The file's name, without folders that lie outside its table's.
    pub file: String,
    /// In y and x, where an element reaches from its coordinate to the next. For a tile that is
    /// warped, they are those of the box around it.
    pub corners: [[f64; 2]; 4],
    /// Whether registration could not match it, or its section as a whole.
    pub is_unmatched: bool,
}

impl Volume {
    /// Whether its axes end in z, y and x, so that it has a [`status`](Self::status).
    pub fn has_sections(&self) -> bool {
        self.roles().is_ok()
    }

    /// For each of these regions of level 0, the boxes within it that were written. `None` unless
    /// a record says that nothing else was.
    ///
    /// A plane has one box. With `by_tile`, which reads the sections' records, it has one for each
    /// tile, unless the region crosses many planes.
    pub fn stored_within(
        &self,
        regions: &[Region],
        by_tile: bool,
    ) -> Result<Option<Vec<Vec<Region>>>> {
        let look = || -> Result<Option<Vec<Vec<Region>>>> {
            let (Some(inventory), true) = (self.inventory(), self.is_recorded()?) else {
                return Ok(None);
            };
            let boxes = |region| -> Result<Vec<Region>> {
                let planes = inventory.planes(region)?;
                let drawn = planes.iter().filter(|own| own.1.drawn.is_some());
                let sections = match self.records() {
                    Some(records) if by_tile && planes.len() <= MAX_BY_TILE => {
                        records.load(drawn.map(|(at, _)| [at[0], at[2]]))?
                    }
                    _ => Default::default(),
                };
                let mut boxes = Vec::new();
                for (&[t, c, z], plane) in &planes {
                    let tiles =
                        sections.get(&[t, z]).map_or(&[][..], |own| &own.contents.tiles[..]);
                    let areas = covered(plane, c, tiles).or(plane.area().map(|own| vec![own]));
                    for area in areas.into_iter().flatten() {
                        boxes.push(inventory.region([t, c, z], area)?);
                    }
                }
                Ok(boxes)
            };
            let found = regions.iter().map(boxes).collect::<Result<Vec<_>>>()?;
            // A tool that copies only Zarr's own files leaves the inventory behind.
            let is_stripped = found.iter().all(Vec::is_empty)
                && !self.store().is_unlisted()
                && !inventory.exists()?;
            Ok((!is_stripped).then_some(found))
        };
        match look() {
            // A damaged record is for `verify` to report, and must not lock away the pixels.
            Err(error) if error.kind() == ErrorKind::Corrupt => Ok(None),
            found => found,
        }
    }

    /// The tiles that reach into `region`, in the section of its first element.
    pub fn outlines(&self, region: &Region) -> Result<Vec<Outline>> {
        self.levels()[0].check_can_read(region)?;
        let (Some(records), Ok(roles)) = (self.records(), self.roles()) else {
            return Ok(Vec::new());
        };
        let [t, _, z, ..] = roles.five(region.lower());
        let section = records.load([[t, z]])?.remove(&[t, z]);
        let Some((section, part)) = section.zip(roles.within(region, [t, z])) else {
            return Ok(Vec::new());
        };
        let tiles = section.contents.tiles.iter();
        let is_adrift = section.contents.findings.as_ref().is_some_and(|own| own.is_unmatched);
        let outline = |tile: &Placed| {
            Ok(Outline {
                file: public_name(&tile.file),
                corners: corners(tile)?,
                is_unmatched: is_adrift
                    || tile.findings.as_ref().is_some_and(|own| own.is_unmatched),
            })
        };
        tiles.filter(|tile| !tile.is_fresh && tile.overlaps(&part)).map(outline).collect()
    }
}

/// What tiles and other writes cover of a plane, if the tiles account for all that was drawn.
fn covered(plane: &Plane, channel: i64, tiles: &[Placed]) -> Option<Vec<Area>> {
    let drawn = plane.drawn?;
    let bounds = tiles.iter().filter_map(|tile| tile.bounds().ok());
    let in_channel = bounds.filter(|own| (own.lower()[0]..own.upper()[0]).contains(&channel));
    let areas = Vec::from_iter(in_channel.map(|own| Area::of(&own)));
    let is_whole = Area::around(areas.iter().copied())?.intersection(drawn) == Some(drawn);
    let parts = areas.into_iter().filter_map(|own| own.intersection(drawn));
    is_whole.then(|| parts.chain(plane.written).collect())
}

fn corners(tile: &Placed) -> Result<[[f64; 2]; 4]> {
    let around = |[top, bottom, left, right]: [f64; 4]| {
        [[top, left], [top, right], [bottom, right], [bottom, left]]
    };
    if tile.effects.bends() {
        return Ok(around(Area::of(&tile.bounds()?).0.map(|side| side as f64)));
    }
    let (position, matrix) = (tile.placement.position(), tile.placement.matrix());
    let [bottom, right] = tile.shape.map(|side| side as f64 - 0.5);
    Ok(around([-0.5, bottom, -0.5, right]).map(|[r, q]| {
        [0, 1].map(|axis| position[axis] + matrix[axis][0] * r + matrix[axis][1] * q + 0.5)
    }))
}
