//! One array's part in a change, as a group records it.

use std::ops::Range;

use serde::{Deserialize, Serialize};

use super::{Change, Move, Outcome, Scope};
use crate::Result;
use crate::geometry::Region;
use crate::metadata::Metadata;

/// One array's part in a change, in absolute terms.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Step {
    /// `None` if only the form changes.
    moves: Option<Vec<Move>>,
    form: Option<String>,
    allow_trim: bool,
    #[serde(default, rename = "landing", skip_serializing_if = "Option::is_none")]
    pub(crate) staged: Option<StagedWrite>,
    /// The element that is stored in all that the step adds, where the fill value would read as data.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) missing: Option<Vec<u8>>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) labels: Option<LabelUpdate>,
}

/// What a write changes in the record of a coordinate array.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct LabelUpdate {
    pub step: Option<String>,
    /// The coordinates whose values it makes up, and those whose values it was given.
    pub made_up: Vec<Range<i64>>,
    pub real: Vec<Range<i64>>,
}

/// Elements that wait in an array's scratch, and are stored before its bounds move.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct StagedWrite {
    pub id: String,
    pub axis: usize,
    /// Where the elements go on that axis.
    pub ranges: Vec<Range<i64>>,
    /// More elements, which are not whole layers: those in these ranges of each of these axes.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub parts: Vec<(usize, Vec<Range<i64>>)>,
    /// The axis's bounds before the write.
    pub before: Range<i64>,
}

impl Step {
    /// What gives `stored` the `outcome` that `change` has on it.
    pub(crate) fn new(change: &Change, stored: &Metadata, outcome: &Outcome) -> Result<Self> {
        let moves = match change.scope {
            Scope::Form => None,
            _ => Some(change.absolute_moves(stored, outcome)?),
        };
        let form = change.form.map(|form| form.to_string());
        Ok(Self {
            moves,
            form,
            allow_trim: change.allow_trim,
            staged: None,
            missing: None,
            labels: None,
        })
    }

    /// The change that takes this step.
    pub fn change(&self) -> Result<Change> {
        let form = self.form.as_deref().map(str::parse).transpose()?;
        let scope = self.moves.clone().map_or(Scope::Form, Scope::Every);
        Ok(Change::new(scope).form(form).allow_trim(self.allow_trim))
    }
}

impl StagedWrite {
    /// Whether it stores anything over elements that the array had.
    pub fn rewrites(&self) -> bool {
        let parts = self.parts.iter().filter(|own| own.0 == self.axis).flat_map(|own| &own.1);
        let mut ranges = self.ranges.iter().chain(parts);
        ranges.any(|range| range.start < self.before.end && self.before.start < range.end)
    }

    /// Where the elements go, in an array of these `bounds`.
    pub fn regions(&self, bounds: &Region) -> Vec<Region> {
        let cut = |regions: Vec<Region>, (axis, ranges): &(usize, Vec<Range<i64>>)| {
            let ranges = ranges.iter().filter(|_| *axis < bounds.rank());
            ranges.flat_map(|own| regions.iter().map(|all| all.with(*axis, own.clone()))).collect()
        };
        let mut regions: Vec<_> = cut(vec![bounds.clone()], &(self.axis, self.ranges.clone()));
        if !self.parts.is_empty() {
            regions.extend(self.parts.iter().fold(vec![bounds.clone()], cut));
        }
        regions
    }
}
