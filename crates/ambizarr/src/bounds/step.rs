//! One array's part in a change, as a group records it.

use std::ops::Range;

use serde::{Deserialize, Serialize};

use super::{Change, Move, Outcome, Scope};
use crate::Result;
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
}

/// Elements that wait in an array's scratch, and are stored before its bounds move.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct StagedWrite {
    pub id: String,
    pub axis: usize,
    /// Where the elements go on that axis.
    pub ranges: Vec<Range<i64>>,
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
        Ok(Self { moves, form, allow_trim: change.allow_trim, staged: None })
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
        self.ranges
            .iter()
            .any(|range| range.start < self.before.end && self.before.start < range.end)
    }
}
