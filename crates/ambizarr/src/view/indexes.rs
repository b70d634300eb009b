//! Whether a later view gives every index the meaning that an earlier one gave it.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::PlainView;
use crate::array::Array;
use crate::copy::{Coordinates, decoding};
use crate::{Result, ensure};

/// What the indexes of a series of views have stood for, by the path of the array.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Indexes(BTreeMap<String, Meaning>);

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct Meaning {
    /// The state of the array's handle.
    array: Value,
    coordinates: Option<Coordinates>,
}

impl Indexes {
    /// Fails with a conflict if an array of a later `view` has done anything but grow at its end.
    pub fn check_bounds(&self, view: &PlainView) -> Result<()> {
        for (path, earlier) in &self.0 {
            let Some(array) = view.array(path).filter(|own| own.state() != earlier.array) else {
                continue;
            };
            let (then, store) = (Array::restore(array.store(), &earlier.array)?, array.store());
            then.check_still_holds(Some(then.bounds()))?;
            ensure!(then.origin() == array.origin(), Conflict, "{store}: has been translated");
            let is_anchored = then.bounds().lower() == array.bounds().lower();
            ensure!(is_anchored, Conflict, "{store}: has grown in front");
            ensure!(
                decoding(&then) == decoding(array),
                Conflict,
                "{store}: is packed otherwise, has another missing value, or its numbers stand for other dates"
            );
        }
        Ok(())
    }

    /// These indexes and those that a later `view` adds, whose bounds have been
    /// [checked](Self::check_bounds). Fails with a conflict if a coordinate has taken other values.
    pub fn followed_by(&self, view: &PlainView) -> Result<Self> {
        let mut later = Self::default();
        for (path, array) in view.paths().filter_map(|path| Some((path, view.array(path)?))) {
            let (earlier, bounds) = (self.0.get(path), array.bounds());
            if bounds.is_empty() && earlier.is_none() {
                continue;
            }
            // A write of elements leaves no sign in the metadata, so all are read.
            let known = earlier.and_then(|own| own.coordinates.as_ref());
            let all = std::slice::from_ref(bounds);
            let coordinates = Coordinates::follow(known, path, array, bounds, all)?;
            later.0.insert(path.to_owned(), Meaning { array: array.state(), coordinates });
        }
        for (path, earlier) in &self.0 {
            later.0.entry(path.clone()).or_insert_with(|| earlier.clone());
        }
        Ok(later)
    }

    /// Fails for a chunk's `key` in an array that the `view` has lost. A reader that has that array
    /// open would take an absent chunk for fill.
    pub fn check_chunk(&self, view: &PlainView, key: &str) -> Result<()> {
        for path in key.match_indices('/').map(|(end, _)| &key[..end]) {
            let is_shown = view.array(path).is_some() || view.withheld().contains_key(path);
            ensure!(is_shown || !self.0.contains_key(path), Conflict, "{path}: has been deleted");
        }
        Ok(())
    }
}
