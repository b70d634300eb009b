//! Noticing that elements have changed, without reading them.

use std::collections::{BTreeMap, BTreeSet};

use super::Array;
use crate::Result;
use crate::geometry::Region;
use crate::store::digest;
use crate::support::parallel;

impl Array {
    /// For each region, a number that changes whenever an object there is written or deleted. It
    /// costs one small request for each object.
    #[doc(hidden)]
    pub fn editions(&self, regions: &[Region]) -> Result<Vec<u64>> {
        regions.iter().try_for_each(|region| self.check_can_read(region))?;
        let (objects, grid) = (self.objects(), &self.metadata.layout.grid);
        let cells: BTreeSet<_> = regions.iter().flat_map(|region| grid.cells(region)).collect();
        let found = parallel::map(self.store.opening_concurrency(), cells.into_iter(), |cell| {
            objects.cell(&cell).edition().map(|edition| (cell, edition))
        })?;
        let found = BTreeMap::from_iter(found);
        let edition = |region| digest(Vec::from_iter(grid.cells(region).map(|cell| found[&cell])));
        Ok(regions.iter().map(edition).collect())
    }
}
