//! The objects of level 0 that must be there, and those that are not.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::sync::Arc;

use ambizarr::internal::{expect_objects, loss_at, parallel};
use ambizarr::{Array, Error, ErrorKind, Region, Result};

use super::{Area, CONCURRENCY, Inventory};
use crate::provenance::PageAt;

/// With more objects than this to look for, listing all is likely to be quicker.
const FEW_OBJECTS: usize = 512;

/// The first elements of some objects, by page.
pub(super) type Objects = BTreeMap<PageAt, BTreeSet<[i64; 4]>>;

impl Inventory {
    /// Level 0, with reads that fail where a listed object is absent.
    pub fn guarded(self) -> Array {
        let (base, origin) = (self.base.clone(), self.base.origin());
        let is_expected = move |span: &Region| {
            let (page, object) = self.object_at(&span.shifted(&origin));
            let lists = |seen: &Self| seen.page(page).map(|own| own.objects.contains(&object));
            // A trim may have taken the object off the list since this handle first read the page.
            match lists(&self).and_then(|is_listed| Ok(is_listed && lists(&self.afresh())?)) {
                // A damaged record is for `verify` to report, and must not lock away the pixels.
                Err(error) if !matches!(error.kind(), ErrorKind::Io | ErrorKind::Interrupted) => {
                    Ok(false)
                }
                answer => answer,
            }
        };
        expect_objects(base, Some(Arc::new(is_expected)))
    }

    /// The page and the first element of the object at the first element of `region`.
    pub(super) fn object_at(&self, region: &Region) -> (PageAt, [i64; 4]) {
        let [t, c, z, y, x] = self.roles.five(self.base.round_to_objects(region).lower());
        (self.locate(t, z), [c, y, x, z])
    }

    pub(super) fn by_page<'r>(&self, parts: impl IntoIterator<Item = &'r Region>) -> Objects {
        let mut objects = Objects::new();
        for (page, object) in parts.into_iter().map(|part| self.object_at(part)) {
            objects.entry(page).or_default().insert(object);
        }
        objects
    }

    /// The box of the object that starts here.
    pub(super) fn object_span(&self, t: i64, [c, y, x, z]: [i64; 4]) -> Result<Region> {
        let element = Area([y, y.saturating_add(1), x, x.saturating_add(1)]);
        Ok(self.base.round_to_objects(&self.region([t, c, z], element)?))
    }

    /// The box of each cell of the grid of objects that these regions reach.
    pub fn cells(&self, regions: &[Region]) -> Vec<Region> {
        let (origin, shape) =
            (self.base.origin(), self.base.shards().unwrap_or(self.base.chunks()));
        let wholes: HashSet<_> =
            regions.iter().map(|own| self.base.round_to_objects(own)).collect();
        let cells = wholes.iter().flat_map(|whole| whole.blocks(&origin, &[&shape], 1));
        Vec::from_iter(cells.collect::<HashSet<_>>())
    }

    pub(super) fn lists(&self, cell: &Region) -> Result<bool> {
        let (page, object) = self.object_at(cell);
        Ok(self.page(page)?.objects.contains(&object))
    }

    /// Splits cells into those that have an object, and those that have none.
    pub fn look_for(&self, cells: Vec<Region>) -> Result<[Vec<Region>; 2]> {
        let is_many = cells.len() > FEW_OBJECTS && !self.base.store().is_unlisted();
        let parts = is_many.then(|| self.base.stored_parts()).transpose()?;
        let listed: Option<HashSet<_>> =
            parts.map(|parts| parts.iter().map(|part| self.object_at(part)).collect());
        let is_there = match listed {
            Some(listed) => {
                cells.iter().map(|cell| listed.contains(&self.object_at(cell))).collect()
            }
            None => parallel::map(CONCURRENCY, cells.iter(), |cell| self.base.has_object_at(cell))?,
        };
        let mut found = [Vec::new(), Vec::new()];
        for (cell, is_there) in cells.into_iter().zip(is_there) {
            found[usize::from(!is_there)].push(cell);
        }
        Ok(found)
    }

    /// The boxes of the listed objects that reach into `region`.
    pub fn objects(&self, region: &Region) -> Result<Vec<Region>> {
        let mut spans = Vec::new();
        if !region.is_empty() {
            for (t, page) in self.load(&self.base.round_to_objects(region))? {
                for &object in &page.objects {
                    let span = self.object_span(t, object)?;
                    spans.extend(span.intersection(region).map(|_| span));
                }
            }
        }
        Ok(spans)
    }

    /// The parts of the bounds whose objects are listed and absent, of those that `regions` reach.
    pub fn lost(&self, regions: &[Region]) -> Result<Vec<Region>> {
        let mut listed = match regions {
            [region] => self.objects(region)?,
            _ => {
                let check = |cell: Region| Ok(self.lists(&cell)?.then_some(cell));
                self.cells(regions)
                    .into_iter()
                    .map(check)
                    .filter_map(Result::transpose)
                    .collect::<Result<_>>()?
            }
        };
        listed.retain(|span| span.intersection(self.base.bounds()).is_some());
        let ([_, absent], now) = (self.look_for(listed)?, self.afresh());
        let mut lost = Vec::new();
        for span in absent {
            // A listing can miss an object that is being replaced, and a trim may have come between.
            if !self.base.has_object_at(&span)? && now.lists(&span)? {
                lost.extend(span.intersection(self.base.bounds()));
            }
        }
        lost.sort_by(|a, b| a.lower().cmp(b.lower()));
        Ok(lost)
    }

    /// The parts of `region` that were written otherwise than by an ingest.
    pub fn written(&self, region: &Region) -> Result<Vec<Region>> {
        let planes = self.planes(region)?;
        planes.iter().filter_map(|(&at, plane)| Some(self.region(at, plane.written?))).collect()
    }

    /// Those of the objects that probes lie in which must be there. Earlier releases deleted an
    /// object that a write had blanked and kept its probes, so level 1 decides on one that is absent.
    pub(super) fn vouched(&self, t: i64, probed: BTreeSet<[i64; 4]>) -> Result<BTreeSet<[i64; 4]>> {
        let look = |&object: &[i64; 4]| {
            let span = self.object_span(t, object)?;
            Ok((!self.base.has_object_at(&span)?).then_some((object, span)))
        };
        let absent = parallel::map(CONCURRENCY, probed.iter(), look)?;
        let (absent, spans): (Vec<_>, Vec<_>) = absent.into_iter().flatten().unzip();
        let mut vouched = probed;
        for number in (self.blanked)(&self.base, &spans)? {
            vouched.remove(&absent[number]);
        }
        Ok(vouched)
    }

    /// The error for a part that is lost.
    pub fn loss(&self, part: &Region) -> Error {
        loss_at(&self.base, part)
    }

    /// Lists the objects at these parts of level 0.
    pub fn list_objects(&self, parts: &[Region]) -> Result<()> {
        let objects = self.by_page(parts);
        let add = |at, page: &mut super::Page| {
            page.objects.extend(&objects[&at]);
            Ok(())
        };
        self.edit(objects.keys().copied(), add).map(drop)
    }
}
