//! Which cells have an object.

use super::Objects;
use crate::Result;
use crate::geometry::Dims;
use crate::store::{Entry, join};

/// A cell's index, and the size of its object.
pub(crate) type Listed = (Dims<i64>, u64);

impl Objects<'_> {
    /// Every stored object, in grid order.
    pub fn list(self) -> Result<Vec<Listed>> {
        self.entries().map(sizes)
    }

    /// The same, with all that a listing says of each.
    pub fn entries(self) -> Result<Vec<(Dims<i64>, Entry)>> {
        let keys = self.metadata.layout.keys;
        let in_directory =
            !keys.v2 && keys.separator == '/' && self.metadata.layout.bounds.rank() > 0;
        self.entries_below(if in_directory { "c" } else { "" })
    }

    pub(super) fn list_below(self, directory: &str) -> Result<Vec<Listed>> {
        self.entries_below(directory).map(sizes)
    }

    fn entries_below(self, directory: &str) -> Result<Vec<(Dims<i64>, Entry)>> {
        let layout = &self.metadata.layout;
        let entries = self.store.list(directory, layout.keys.separator == '/')?;
        for entry in entries.iter().filter(|_| layout.keys.v2) {
            let (name, is_file) = (join(directory, &entry.name), entry.size.is_some());
            layout.keys.check_entry(self.store, &name, is_file, layout.bounds.rank())?;
        }
        let cells = entries.into_iter().filter(|entry| entry.size.is_some()).filter_map(|entry| {
            Some((layout.keys.parse(&join(directory, &entry.name), layout.bounds.rank())?, entry))
        });
        let mut cells: Vec<_> = cells.collect();
        cells.sort_unstable_by(|a, b| a.0.cmp(&b.0));
        Ok(cells)
    }
}

fn sizes(entries: Vec<(Dims<i64>, Entry)>) -> Vec<Listed> {
    entries.into_iter().map(|(cell, entry)| (cell, entry.size.unwrap_or(0))).collect()
}
