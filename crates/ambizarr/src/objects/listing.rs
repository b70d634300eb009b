//! Which cells have an object.

use super::Objects;
use crate::Result;
use crate::geometry::Dims;
use crate::store::join;

/// A cell's index, and the size of its object.
pub(crate) type Listed = (Dims<i64>, u64);

impl Objects<'_> {
    /// Every stored object, in grid order.
    pub fn list(self) -> Result<Vec<Listed>> {
        let keys = self.metadata.layout.keys;
        let in_directory =
            !keys.v2 && keys.separator == '/' && self.metadata.layout.bounds.rank() > 0;
        self.list_below(if in_directory { "c" } else { "" })
    }

    pub(super) fn list_below(self, directory: &str) -> Result<Vec<Listed>> {
        let layout = &self.metadata.layout;
        let entries = self.store.list(directory, layout.keys.separator == '/')?;
        for entry in entries.iter().filter(|_| layout.keys.v2) {
            let (name, is_file) = (join(directory, &entry.name), entry.size.is_some());
            layout.keys.check_entry(self.store, &name, is_file, layout.bounds.rank())?;
        }
        let cells = entries.into_iter().filter_map(|entry| {
            layout.keys.parse(&join(directory, &entry.name), layout.bounds.rank()).zip(entry.size)
        });
        let mut cells: Vec<_> = cells.collect();
        cells.sort_unstable();
        Ok(cells)
    }
}
