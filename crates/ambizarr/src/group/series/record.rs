//! What a coordinate array's values cannot say: the step that was given, and which were made up.
//!
//! The record is an object beside the chunks. As an attribute it would reach xarray's users, who could
//! then not save the dataset as NetCDF.

use std::ops::Range;

use serde::{Deserialize, Serialize};

use crate::Result;
use crate::array::Array;
use crate::bounds::LabelUpdate;
use crate::support::{json, record};

const NAME: &str = ".ambizarr-series.json";

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub(in crate::group) struct Record {
    pub step: Option<String>,
    /// Stored as counted from the array's origin, so that a translation leaves them true.
    pub made_up: Vec<Range<i64>>,
}

impl Record {
    pub fn of(array: &Array) -> Result<Self> {
        Self::parse(array, array.store().get(NAME)?.as_deref())
    }

    fn parse(array: &Array, stored: Option<&[u8]>) -> Result<Self> {
        let Some(stored) = stored else { return Ok(Self::default()) };
        let record = json::parse(stored).and_then(|own| record::parse::<Self>(NAME, &own));
        Ok(record.map_err(|error| error.at(array.store()))?.shifted(array.origin()[0]))
    }

    fn shifted(mut self, by: i64) -> Self {
        for range in &mut self.made_up {
            *range = range.start.saturating_add(by)..range.end.saturating_add(by);
        }
        self
    }

    /// Applies an update, if it `is_due` still: a later write may have overtaken a slow helper.
    pub fn update(
        array: &Array,
        update: &LabelUpdate,
        is_due: impl Fn() -> Result<bool>,
    ) -> Result<()> {
        array.store().update(NAME, |stored| {
            let (old, bounds) = (Self::parse(array, stored)?, array.bounds().range(0));
            let mut made_up = old.made_up.clone();
            made_up.retain(|own| own.start < bounds.end && bounds.start < own.end);
            made_up = without(made_up, update.real.iter().chain(&update.made_up));
            made_up.extend(update.made_up.iter().cloned());
            let new = Self { step: update.step.clone().or(old.step.clone()), made_up };
            let print = || json::print(&record::print(new.clone().shifted(-array.origin()[0])));
            Ok((new != old && is_due()?).then(|| print().into_bytes()))
        })
    }
}

/// What is left of `ranges` once the `others` are cut out.
pub(super) fn without<'a>(
    mut ranges: Vec<Range<i64>>,
    others: impl IntoIterator<Item = &'a Range<i64>>,
) -> Vec<Range<i64>> {
    ranges.retain(|own| !own.is_empty());
    others.into_iter().fold(ranges, |ranges, cut| {
        let around =
            |own: Range<i64>| [own.start..own.end.min(cut.start), own.start.max(cut.end)..own.end];
        ranges.into_iter().flat_map(around).filter(|own| !own.is_empty()).collect()
    })
}
