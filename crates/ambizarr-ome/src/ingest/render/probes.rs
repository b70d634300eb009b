//! Choosing probes: for each object, one element of a section that is not fill. A later run reads
//! them to learn whether the section is still there.

use std::collections::HashMap;

use ambizarr::{Array, Region};

use crate::resample::first_data;
use crate::roles::{Roles, holds};

/// The probes of one section, kept current as the section is drawn.
pub(super) struct Probes {
    /// By the object's place in c, y and x.
    found: HashMap<[i64; 3], [i64; 3]>,
    origin: [i64; 3],
    sides: [i64; 3],
}

impl Probes {
    pub fn new(base: &Array, roles: &Roles, earlier: &[[i64; 3]]) -> Self {
        let within = |values: Vec<i64>| [1, 3, 4].map(|axis| roles.five(&values)[axis]);
        let sides =
            base.shards().unwrap_or(base.chunks()).into_iter().map(|side| side as i64).collect();
        let mut probes = Self {
            found: HashMap::new(),
            origin: within(base.origin()),
            sides: within(sides).map(|side| side.max(1)),
        };
        probes.found = earlier.iter().map(|&at| (probes.object(at), at)).collect();
        probes
    }

    fn object(&self, at: [i64; 3]) -> [i64; 3] {
        [0, 1, 2].map(|axis| (at[axis] - self.origin[axis]).div_euclid(self.sides[axis]))
    }

    /// Notes that a box of one channel now holds these elements, or fill.
    pub fn note(&mut self, part: &Region, bytes: Option<&[u8]>, fill: &[u8]) {
        let is_inside = |at: &[i64; 3]| holds(part, at);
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

    pub fn list(&self) -> Vec<[i64; 3]> {
        let mut list: Vec<_> = self.found.values().copied().collect();
        list.sort_unstable();
        list
    }
}
