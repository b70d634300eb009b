//! Whether the volume holds what its records say, and no more.

use std::collections::HashMap;
use std::sync::Mutex;

use ambizarr::internal::Spares;
use ambizarr::internal::parallel::lock;
use ambizarr::{Array, Region, Result};

use super::tile::Pixels;
use crate::provenance::Placed;
use crate::roles::{Roles, SectionAt, one};

/// So many of a section's witnesses are read. Of the others it is enough that their object is there.
const WITNESSES_READ: usize = 4;
const BLOCK_BYTES: u64 = 4 << 20;

pub(super) struct Presence<'a> {
    base: &'a Array,
    roles: Roles,
    /// Whether there is an object, by its first element.
    objects: Mutex<HashMap<Vec<i64>, bool>>,
}

impl<'a> Presence<'a> {
    pub fn new(base: &'a Array, roles: Roles) -> Self {
        Self { base, roles, objects: Mutex::default() }
    }

    /// The part of a section that is in bounds.
    pub fn bounds(&self, at: SectionAt) -> Option<Region> {
        self.roles.within(self.base.bounds(), at)
    }

    /// Whether these elements of a section still hold data.
    pub fn are_there(&self, at: SectionAt, witnesses: &[[i64; 3]]) -> Result<bool> {
        for (number, witness) in witnesses.iter().enumerate() {
            let element = self.roles.region(at, &Region::new(witness.map(one))?)?;
            let is_read = number.is_multiple_of(witnesses.len().div_ceil(WITNESSES_READ));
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
    pub fn has_data(&self, at: SectionAt, part: &Region) -> Result<bool> {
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
    pub fn is_its_own(
        &self,
        at: SectionAt,
        parts: &[Region],
        placed: &Placed,
        pixels: &Pixels,
    ) -> Result<bool> {
        let (bounds, fill, mut agrees) =
            (placed.bounds()?, self.base.fill_value(), placed.placement.is_a_shift());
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
                            crate::render::crop(&band.bytes, &whole, &part, fill.len()),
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

/// The number of the first element that is not fill.
fn first_data(bytes: &[u8], fill: &[u8]) -> Option<usize> {
    if fill.iter().all(|&byte| byte == 0) {
        let start =
            bytes.chunks(64).position(|line| line.iter().fold(0, |all, byte| all | byte) != 0)?
                * 64;
        return Some((start + bytes[start..].iter().position(|&byte| byte != 0)?) / fill.len());
    }
    bytes.chunks_exact(fill.len()).position(|element| element != fill)
}

/// Keeps, for each object, an element of a section that is not fill, as the section is drawn.
pub(super) struct Witnesses {
    /// By the object's place in c, y and x.
    found: HashMap<[i64; 3], [i64; 3]>,
    origin: [i64; 3],
    sides: [i64; 3],
}

impl Witnesses {
    pub fn new(base: &Array, roles: &Roles, earlier: &[[i64; 3]]) -> Self {
        let within = |values: Vec<i64>| [1, 3, 4].map(|axis| roles.five(&values)[axis]);
        let sides =
            base.shards().unwrap_or(base.chunks()).into_iter().map(|side| side as i64).collect();
        let mut witnesses = Self {
            found: HashMap::new(),
            origin: within(base.origin()),
            sides: within(sides).map(|side| side.max(1)),
        };
        witnesses.found = earlier.iter().map(|&at| (witnesses.object(at), at)).collect();
        witnesses
    }

    fn object(&self, at: [i64; 3]) -> [i64; 3] {
        [0, 1, 2].map(|axis| (at[axis] - self.origin[axis]).div_euclid(self.sides[axis]))
    }

    /// Notes that a box of one channel now holds these elements, or fill.
    pub fn note(&mut self, part: &Region, bytes: Option<&[u8]>, fill: &[u8]) {
        let is_inside = |at: &[i64; 3]| (0..3).all(|axis| part.range(axis).contains(&at[axis]));
        let Some(bytes) = bytes else { return self.found.retain(|_, at| !is_inside(at)) };
        let ([c, top, left], width) =
            ([0, 1, 2].map(|axis| part.lower()[axis]), part.shape()[2] as usize);
        let (first, last) = (
            self.object([c, top, left]),
            self.object([0, 1, 2].map(|axis| part.upper()[axis] - 1)),
        );
        for object in
            (first[1]..=last[1]).flat_map(|y| (first[2]..=last[2]).map(move |x| [first[0], y, x]))
        {
            if self.found.get(&object).is_some_and(|at| !is_inside(at)) {
                continue;
            }
            let span = |axis: usize| {
                let start = self.origin[axis] + object[axis] * self.sides[axis];
                start.max(part.lower()[axis])..part.upper()[axis].min(start + self.sides[axis])
            };
            let in_row = |y: i64| {
                let at = |x: i64| ((y - top) as usize * width + (x - left) as usize) * fill.len();
                Some([
                    c,
                    y,
                    span(2).start
                        + first_data(&bytes[at(span(2).start)..at(span(2).end)], fill)? as i64,
                ])
            };
            match span(1).find_map(in_row) {
                Some(at) => self.found.insert(object, at),
                None => self.found.remove(&object),
            };
        }
    }

    pub fn into_list(self) -> Vec<[i64; 3]> {
        let mut list: Vec<_> = self.found.into_values().collect();
        list.sort_unstable();
        list
    }
}
