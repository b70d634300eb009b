//! Whether a later view gives every index the meaning that an earlier one gave it.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::PlainView;
use crate::array::Array;
use crate::copy::Coordinates;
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
    /// These indexes and those that a later `view` adds. Fails with a conflict if an array has done
    /// anything but grow at its end.
    pub fn followed_by(&self, view: &PlainView) -> Result<Self> {
        let mut later = self.clone();
        for (path, array) in view.paths().filter_map(|path| Some((path, view.array(path)?))) {
            let (earlier, state, bounds) = (self.0.get(path), array.state(), array.bounds());
            if bounds.is_empty() && earlier.is_none() {
                continue;
            }
            if let Some(earlier) = earlier.filter(|own| own.array != state) {
                let (then, store) = (Array::restore(array.store(), &earlier.array)?, array.store());
                then.check_still_holds(Some(then.bounds()))?;
                let packing = |own: &Array| {
                    ["scale_factor", "add_offset"].map(|name| own.attributes().remove(name))
                };
                ensure!(
                    then.origin() == array.origin() && packing(&then) == packing(array),
                    Conflict,
                    "{store}: has been translated, or is packed otherwise"
                );
                let is_anchored = then.bounds().lower() == bounds.lower();
                ensure!(is_anchored, Conflict, "{store}: has grown in front");
            }
            let known = earlier.and_then(|own| own.coordinates.as_ref());
            let is_unchanged = earlier.is_some_and(|own| own.array == state);
            let changed = Vec::from_iter((!is_unchanged).then(|| bounds.clone()));
            let coordinates = Coordinates::follow(known, path, array, bounds, &changed)?;
            later.0.insert(path.to_owned(), Meaning { array: state, coordinates });
        }
        Ok(later)
    }
}
