//! The dates or line numbers that readers have been given for a dimension's indexes.

use std::collections::{BTreeMap, BTreeSet};

use base64::prelude::{BASE64_STANDARD, Engine};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::array::Array;
use crate::dtype::DataType;
use crate::geometry::Region;
use crate::{Result, ensure};

/// A longer coordinate array is not remembered.
pub(super) const MAX_VALUES: u64 = 1 << 22;
/// How many steps a value may move, as one that was made up for a gap does when the real one arrives.
const TOLERANCE: f64 = 0.01;
/// The same for a step of a month or more, since months differ in length.
const MONTHLY_TOLERANCE: f64 = 0.15;
const SHORTEST_MONTH_SECONDS: f64 = 27.0 * 86400.0;

/// What a dimension's coordinate array has held. It remembers what a trim has removed.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Coordinates {
    /// Each element in base64, by its index in the source.
    values: BTreeMap<i64, String>,
}

/// Whether the array at `path` is the coordinate array of its one dimension.
pub(super) fn is_a_coordinate(path: &str, array: &Array) -> bool {
    let name = path.rsplit('/').next().unwrap_or(path);
    matches!(array.dimension_names(), [Some(only)] if only == name)
}

/// The attributes by which a reader that has an array open turns its elements into values or times.
pub(crate) fn decoding(array: &Array) -> Value {
    let attributes = Value::Object(array.attributes());
    let is_a_duration =
        attributes["dtype"].as_str().is_some_and(|own| own.starts_with("timedelta"));
    let units = Some(&attributes["units"]).filter(|_| is_a_duration || array.holds_dates());
    let others =
        ["calendar", "scale_factor", "add_offset", "_Unsigned"].map(|own| &attributes[own]);
    // Readers take NaN for missing whether or not it is named.
    let is_nan = |own: &[u8]| array.dtype().to_f64(own).is_some_and(|own| own[0].is_nan());
    let masks = BTreeSet::from_iter(array.masks().into_iter().filter(|own| !is_nan(own)));
    json!([units, others, masks])
}

/// The seconds in the unit of an array of dates.
fn unit_seconds(array: &Array) -> Option<f64> {
    let units = array.attributes().get("units")?.as_str()?.trim().to_lowercase();
    let starts = [
        ("d", 86400.0),
        ("h", 3600.0),
        ("min", 60.0),
        ("s", 1.0),
        ("mil", 1e-3),
        ("ms", 1e-3),
        ("mic", 1e-6),
        ("us", 1e-6),
        ("n", 1e-9),
    ];
    let found = starts.into_iter().find(|(start, _)| units.starts_with(start));
    found.filter(|_| array.holds_dates()).map(|(_, seconds)| seconds)
}

impl Coordinates {
    /// The `earlier` values of the array at `path`, and those that it now has within `kept`. Only new
    /// indexes and the `changed` regions are read. Fails if an index has taken another value.
    pub fn follow(
        earlier: Option<&Self>,
        path: &str,
        array: &Array,
        kept: &Region,
        changed: &[Region],
    ) -> Result<Option<Self>> {
        if !is_a_coordinate(path, array) || kept.size() > MAX_VALUES {
            return Ok(None);
        }
        let blank = Self::default();
        let (earlier, store) = (earlier.unwrap_or(&blank), array.store());
        let mut unknown = kept.range(0).filter(|at| !earlier.values.contains_key(at));
        let unknown = unknown.next().map(|at| at..unknown.next_back().unwrap_or(at) + 1);
        let due = changed.iter().filter_map(|part| part.intersection(kept));
        let due = Region::around(due.chain(unknown.map(|range| Region::of([range]))));
        let mut later = earlier.clone();
        let Some(due) = due else { return Ok(Some(later)) };
        let elements = match array.dtype().size() {
            Some(size) => array.read_bytes(&due)?.chunks(size.max(1)).map(Vec::from).collect(),
            None => array.read_strings(&due)?,
        };
        for (at, element) in due.range(0).zip(elements) {
            ensure!(
                earlier.allows(array, at, &element),
                Conflict,
                "{store}: has another value at index {at}, which would so change its meaning"
            );
            later.insert(at, &element);
        }
        Ok(Some(later))
    }

    pub fn get(&self, at: i64) -> Option<Vec<u8>> {
        BASE64_STANDARD.decode(self.values.get(&at)?).ok()
    }

    pub fn insert(&mut self, at: i64, element: &[u8]) {
        self.values.insert(at, BASE64_STANDARD.encode(element));
    }

    /// Whether the index `at` keeps its meaning with this `element`.
    fn allows(&self, array: &Array, at: i64, element: &[u8]) -> bool {
        let Some(old) = self.get(at).filter(|old| old != element) else { return true };
        // Growth adds indexes whose values are written later. A first value of 0 is usually real.
        let is_blank =
            |own: &[u8]| own == array.fill_value() || array.missing().as_deref() == Some(own);
        let [before, after] = [at - 1, at + 1].map(|at| self.get(at));
        if is_blank(&old) && (before.is_some() || after.as_deref().is_some_and(is_blank)) {
            return true;
        }
        let number = |own: &[u8]| array.dtype().to_f64(own)?.first().copied();
        let apart = |own: &[u8]| Some((number(own)? - number(&old)?).abs());
        let step = [before, after].iter().flatten().filter_map(|own| apart(own)).reduce(f64::min);
        let Some((moved, step)) = apart(element).zip(step) else { return false };
        let is_monthly =
            unit_seconds(array).is_some_and(|own| own * step >= SHORTEST_MONTH_SECONDS);
        let share = if is_monthly { MONTHLY_TOLERANCE } else { TOLERANCE };
        let coarse = number(&old).filter(|_| *array.dtype() == DataType::Float32).unwrap_or(0.0);
        let rounding = 8.0 * f64::from(f32::EPSILON) * coarse.abs();
        moved < (share * step + rounding).min(step / 4.0)
    }
}
