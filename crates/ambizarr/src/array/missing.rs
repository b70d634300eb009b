//! The element that xarray and other readers of the CF conventions take for missing.

use std::collections::BTreeSet;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};

use super::Array;
use super::staged::merge;
use crate::bounds::{Change, Outcome};
use crate::dtype::{DataType, parse_fill};
use crate::geometry::{Dims, Region};
use crate::store::Store;
use crate::support::member::Member;
use crate::support::parallel;
use crate::support::remedy::{Advice, Remedy};
use crate::{Error, Result, error};

const MASKS: [&str; 2] = ["_FillValue", "missing_value"];
const BLOCK_BYTES: u64 = 32 << 20;
/// In the others, xarray has no way to say "not a time".
const CALENDARS: [&str; 3] = ["standard", "gregorian", "proleptic_gregorian"];

impl Array {
    /// An element that readers of the CF conventions take for missing, as it is stored, if there is
    /// one. It is the fill value where that will do.
    pub fn missing(&self) -> Option<Vec<u8>> {
        use DataType::*;
        let (attributes, fill) = (Value::Object(self.attributes()), self.fill_value());
        if self.has_another_calendar() {
            return None;
        }
        let element = |value: &Value| parse_fill(self.dtype(), &Member::new("", value)).ok();
        let masks = self.masks();
        let is_nan = self.dtype().to_f64(fill).is_some_and(|own| own[0].is_nan());
        if is_nan || masks.iter().any(|mask| mask == fill) || self.dtype().is_variable() {
            return Some(fill.to_vec());
        }
        let is_a_time = self.holds_dates()
            || attributes["dtype"].as_str().is_some_and(|own| own.starts_with("timedelta64"));
        masks.into_iter().next().or_else(|| match self.dtype() {
            Float16 | Float32 | Float64 => element(&json!("NaN")),
            Complex64 | Complex128 => element(&json!(["NaN", "NaN"])),
            DateTime { .. } | TimeDelta { .. } => element(&json!(i64::MIN)),
            Int64 if is_a_time => element(&json!(i64::MIN)),
            FixedText(_) | FixedBytes(_) => element(&json!("")),
            _ => None,
        })
    }

    /// The elements that its attributes name as missing.
    #[doc(hidden)]
    pub fn masks(&self) -> Vec<Vec<u8>> {
        let attributes = Value::Object(self.attributes());
        let listed = MASKS.iter().flat_map(|name| match &attributes[name] {
            Value::Array(several) => several.clone(),
            one => vec![one.clone()],
        });
        let element = |value| parse_fill(self.dtype(), &Member::new("", &unpacked(value))).ok();
        listed.filter_map(element).collect()
    }

    /// Whether its elements are dates, by their type or their units.
    pub(crate) fn holds_dates(&self) -> bool {
        let attributes = self.attributes();
        let units = attributes.get("units").and_then(Value::as_str);
        matches!(self.dtype(), DataType::DateTime { .. })
            || units.is_some_and(|units| units.contains(" since "))
    }

    pub(crate) fn has_another_calendar(&self) -> bool {
        let calendar =
            self.attributes().get("calendar").and_then(Value::as_str).map(str::to_lowercase);
        calendar.is_some_and(|own| !CALENDARS.contains(&own.as_str()))
    }

    /// Whether it names a missing value or is packed, so that its fill value may read as data.
    pub(crate) fn is_encoded(&self) -> bool {
        let attributes = self.attributes();
        MASKS.iter().chain(&["scale_factor", "add_offset"]).any(|own| attributes.contains_key(*own))
    }

    /// What must be stored in the elements that an `outcome` adds, for them to be `missing`.
    pub(crate) fn missing_for(
        &self,
        outcome: &Outcome,
        missing: Option<Vec<u8>>,
    ) -> Result<Option<Vec<u8>>> {
        if outcome.after.is_empty() || outcome.before.contains(&outcome.after) {
            return Ok(None);
        }
        let way = Advice::new("").then("add data with {}", [Remedy::WriteSeries]);
        let missing = missing.ok_or_else(|| self.lacks_missing(&self.store.to_string(), way))?;
        Ok(Some(missing).filter(|own| own != self.fill_value()))
    }

    /// Says that elements which nobody writes would read as data, and what to do instead.
    pub(crate) fn lacks_missing(&self, name: &str, way: impl Into<Advice>) -> Error {
        let other_way = match self.dtype() {
            _ if self.has_another_calendar() => "",
            DataType::Bool => ", or make it a number with the group's `widen`",
            _ => ", or name a value that it never holds in its attribute `_FillValue`",
        };
        error!(
            InvalidInput,
            "{name} holds {} and has no missing value, so new elements that are left unwritten would read as data",
            self.dtype()
        )
        .advised(way.into().and(other_way))
    }

    /// Whether a region holds the missing value alone.
    pub(crate) fn reads_as_missing(&self, region: &Region) -> Result<bool> {
        let Some(missing) = self.missing() else { return Ok(false) };
        // Text of any length counts for nothing here, since it cannot be compared as bytes.
        if self.dtype().is_variable() {
            return Ok(true);
        }
        self.blocks(region, BLOCK_BYTES, true).try_fold(true, |all, block| {
            Ok(all && self.read_bytes(&block)?.chunks(missing.len()).all(|own| own == missing))
        })
    }

    /// Stores one element throughout these regions, unless it is the fill value.
    pub(crate) fn fill(&self, regions: &[Region], element: &[u8]) -> Result<()> {
        let regions = regions.iter().filter(|_| element != self.fill_value());
        regions
            .flat_map(|region| self.blocks(region, BLOCK_BYTES, true))
            .try_for_each(|block| self.write_bytes(&block, &element.repeat(block.size() as usize)))
    }

    /// Stores `missing` in what `change` will add, so that no reader sees the fill value there. Gives
    /// those regions.
    ///
    /// The bounds are read again inside each object's swap. A writer that has grown the array
    /// meanwhile thus loses nothing.
    pub(crate) fn prepare_growth(&self, change: &Change, missing: &[u8]) -> Result<Vec<Region>> {
        self.check_writable()?;
        loop {
            let now = Self::open(&self.store)?;
            now.preview(change)?;
            let target = now.as_changed(change, &self.store)?;
            let (chunks, added) = (target.objects().chunks()?, target.bounds().minus(now.bounds()));
            let grid = &target.metadata.layout.grid;
            let cells: BTreeSet<Dims<i64>> = added.iter().flat_map(|own| grid.cells(own)).collect();
            let is_unmoved = || Ok(Self::open(&self.store)?.bounds() == now.bounds());
            parallel::for_each(chunks.objects.concurrency(), cells.into_iter(), |index| {
                let (to, blank) =
                    (chunks.objects.cell(&index), now.as_changed(change, &Store::memory())?);
                let parts: Vec<_> =
                    added.iter().filter_map(|own| own.intersection(&to.span)).collect();
                blank.fill(&parts, missing)?;
                merge(&chunks, &blank.objects().cell(&index), &to, &parts, is_unmoved)
            })?;
            if is_unmoved()? {
                return Ok(added);
            }
        }
    }
}

/// xarray stores a float as the base64 of a float64.
fn unpacked(value: Value) -> Value {
    let bytes = value.as_str().and_then(|text| BASE64_STANDARD.decode(text).ok()?.try_into().ok());
    match bytes.map(f64::from_le_bytes) {
        Some(number) if number.is_nan() => json!("NaN"),
        Some(number) => json!(number),
        None => value,
    }
}
