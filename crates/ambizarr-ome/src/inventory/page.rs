//! One page of the inventory, in memory and as it is stored.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use ambizarr::internal::record;
use ambizarr::{Region, Result, ensure, error};
use serde::{Deserialize, Serialize};

use crate::provenance::SECTIONS_PER_PAGE;

const NAME: &str = "inventory";

/// A box in y and x: its top, bottom, left and right.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(crate) struct Area(pub [i64; 4]);

/// One channel of one section, of which something is stored.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Plane {
    /// The box around the tiles that an ingest has drawn.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub drawn: Option<Area>,
    /// The box around all that was written in other ways.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub written: Option<Area>,
    /// When it last changed, in seconds since 1970, if that is known.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub when: Option<u64>,
    /// Whether it only lay within the bounds of another tool's image, and may never have been written.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub is_assumed: bool,
}

/// Up to 256 sections of one time.
#[derive(Clone, Debug, Default, PartialEq)]
pub(super) struct Page {
    /// By c and z.
    pub planes: BTreeMap<[i64; 2], Plane>,
    /// The first element of each object of level 0 that is stored: c, y, x and z.
    pub objects: BTreeSet<[i64; 4]>,
}

#[derive(Serialize, Deserialize)]
struct StoredPage {
    planes: Vec<PlaneRun>,
    objects: Vec<ObjectColumn>,
}

/// Equal planes, from one z to before another.
#[derive(Serialize, Deserialize)]
struct PlaneRun {
    c: i64,
    z: [i64; 2],
    plane: Plane,
}

/// The objects that start at one c, y and x.
#[derive(Serialize, Deserialize)]
struct ObjectColumn {
    at: [i64; 3],
    z: Vec<i64>,
}

impl Area {
    /// The last two axes of a region.
    pub fn of(region: &Region) -> Self {
        let [y, x] = [2, 1].map(|back| region.range(region.rank() - back));
        Self([y.start, y.end, x.start, x.end])
    }

    /// Its range in y, and in x.
    pub fn ranges(self) -> [Range<i64>; 2] {
        [self.0[0]..self.0[1], self.0[2]..self.0[3]]
    }

    pub fn shape(self) -> [u64; 2] {
        self.ranges().map(|range| range.end.abs_diff(range.start))
    }

    pub fn intersection(self, other: Self) -> Option<Self> {
        let ([a, b, c, d], [e, f, g, h]) = (self.0, other.0);
        let shared = [a.max(e), b.min(f), c.max(g), d.min(h)];
        (shared[0] < shared[1] && shared[2] < shared[3]).then_some(Self(shared))
    }

    /// The box around all of these, if there are any.
    pub fn around(areas: impl IntoIterator<Item = Self>) -> Option<Self> {
        areas.into_iter().reduce(|Self([a, b, c, d]), Self([e, f, g, h])| {
            Self([a.min(e), b.max(f), c.min(g), d.max(h)])
        })
    }

    fn shifted(self, y: i64, x: i64) -> Self {
        Self([0, 1, 2, 3].map(|side| self.0[side].saturating_add([y, y, x, x][side])))
    }
}

impl Plane {
    /// The box around all that is stored of it.
    pub fn area(&self) -> Option<Area> {
        Area::around(self.drawn.into_iter().chain(self.written))
    }

    /// What is left of it within a box.
    pub fn within(self, kept: Area) -> Option<Self> {
        let [drawn, written] = [self.drawn, self.written].map(|own| own?.intersection(kept));
        drawn.or(written).map(|_| Self { drawn, written, ..self })
    }

    pub fn shifted(self, y: i64, x: i64) -> Self {
        let [drawn, written] = [self.drawn, self.written].map(|own| Some(own?.shifted(y, x)));
        Self { drawn, written, ..self }
    }
}

impl Page {
    /// The stored page counts from the `origin`, in t, c, z, y and x, so it survives a translation.
    pub fn parse(bytes: &[u8], origin: [i64; 5]) -> Result<Self> {
        let stored = serde_json::from_slice(bytes)
            .map_err(|cause| error!(Corrupt, "is not valid JSON: {cause}"))?;
        let (stored, mut page) = (record::parse::<StoredPage>(NAME, &stored)?, Self::default());
        for PlaneRun { c, z: [first, end], plane } in stored.planes {
            ensure!(
                end.saturating_sub(first) <= SECTIONS_PER_PAGE,
                Corrupt,
                "lists more sections than a page holds"
            );
            page.planes.extend((first..end).map(|z| ([c, z], plane)));
        }
        for ObjectColumn { at: [c, y, x], z } in stored.objects {
            page.objects.extend(z.into_iter().map(|z| [c, y, x, z]));
        }
        Ok(page.shifted(origin))
    }

    pub fn print(&self, origin: [i64; 5]) -> Vec<u8> {
        let page = self.shifted(origin.map(|at| -at));
        let (planes, objects) = (Vec::from_iter(page.planes), Vec::from_iter(page.objects));
        let runs = planes.chunk_by(|([c, z], own), (at, next)| *at == [*c, z + 1] && own == next);
        let run = |run: &[([i64; 2], Plane)]| {
            let ([c, z], plane) = run[0];
            PlaneRun { c, z: [z, z + run.len() as i64], plane }
        };
        let column = |column: &[[i64; 4]]| {
            let [c, y, x, _] = column[0];
            ObjectColumn { at: [c, y, x], z: column.iter().map(|at| at[3]).collect() }
        };
        let objects = objects.chunk_by(|a, b| a[..3] == b[..3]).map(column).collect();
        let stored = StoredPage { planes: runs.map(run).collect(), objects };
        record::print(stored).to_string().into_bytes()
    }

    fn shifted(&self, [_, c, z, y, x]: [i64; 5]) -> Self {
        let plane = |(at, plane): (&[i64; 2], &Plane)| {
            ([at[0].saturating_add(c), at[1].saturating_add(z)], plane.shifted(y, x))
        };
        let object =
            |at: &[i64; 4]| [0, 1, 2, 3].map(|axis| at[axis].saturating_add([c, y, x, z][axis]));
        Self {
            planes: self.planes.iter().map(plane).collect(),
            objects: self.objects.iter().map(object).collect(),
        }
    }
}
