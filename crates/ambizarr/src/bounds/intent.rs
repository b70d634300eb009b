//! The record of intent.
//!
//! Work that takes several writes first records what it means to do, and removes the record last.
//! `verify` reports a record, and a repair carries it out, so nothing is inferred from arrays that
//! merely differ. Whatever is recorded is safe to do twice.
//!
//! Work within a group is listed in one of its attributes. A node that is being made has no
//! metadata yet, so its record is an object of its own, as `hierarchy/draft.rs` explains.

use std::collections::BTreeMap;
use std::ops::Range;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{Change, Move, Outcome, Scope};
use crate::Result;
use crate::metadata::document::INTENTS;
use crate::metadata::{Document, Metadata};
use crate::store::{Store, random};
use crate::support::record;

/// What some work means to do.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "work", rename_all = "lowercase")]
#[allow(missing_docs)]
pub enum Intent {
    /// Move the bounds of these arrays, by path.
    Change { steps: BTreeMap<String, Step> },
    /// Add the traces of these SEG-Y files, given by path and size, under these options.
    Import { files: Vec<(String, u64)>, options: BTreeMap<String, String> },
    /// Make a node, which `what` describes, in an empty place or in place of another.
    Create { what: String, replaces: bool, stage: Stage },
}

/// How far the making of a node has come.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Stage {
    Writing,
    /// It will never be whole, and what was written is being removed.
    Discarding,
    /// It is whole, and the old node is being removed.
    Clearing,
    /// It is whole, and is being moved into its place.
    Moving,
}

/// One array's part in a change, in absolute terms.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Step {
    /// `None` if only the form changes.
    moves: Option<Vec<Move>>,
    form: Option<String>,
    allow_trim: bool,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) landing: Option<Landing>,
}

/// Elements that wait in an array's scratch, and are stored before its bounds move.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Landing {
    pub id: String,
    pub axis: usize,
    /// Where they go on that axis.
    pub ranges: Vec<Range<i64>>,
    /// Its bounds until then.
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
        Ok(Self { moves, form, allow_trim: change.allow_trim, landing: None })
    }

    /// The change that takes this step.
    pub fn change(&self) -> Result<Change> {
        let form = self.form.as_deref().map(str::parse).transpose()?;
        let scope = self.moves.clone().map_or(Scope::Form, Scope::Every);
        Ok(Change::new(scope).form(form).allow_trim(self.allow_trim))
    }
}

/// An intent as it is recorded.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Pending {
    pub(crate) id: String,
    /// What is meant.
    #[serde(flatten)]
    pub intent: Intent,
    /// Whether somebody other than its author has begun to carry it out.
    #[serde(default)]
    pub(crate) is_helped: bool,
}

#[derive(Serialize, Deserialize)]
struct Listed {
    pending: Vec<Pending>,
}

impl Pending {
    /// An intent with an id of its own.
    pub fn new(intent: Intent) -> Self {
        Self { id: format!("{:016x}", random()), intent, is_helped: false }
    }

    /// The steps that store elements, by path.
    pub(crate) fn landings(&self) -> impl Iterator<Item = (&String, &Step, &Landing)> {
        let steps = if let Intent::Change { steps } = &self.intent { Some(steps) } else { None };
        steps
            .into_iter()
            .flatten()
            .filter_map(|(path, step)| Some((path, step, step.landing.as_ref()?)))
    }

    pub(crate) fn lands(&self, id: &str) -> bool {
        self.landings().any(|own| own.2.id == id)
    }

    /// The work that is under way in a group.
    pub(crate) fn listed_in(group: &Document) -> Result<Vec<Self>> {
        let parse = |stored: &Value| record::parse::<Listed>(INTENTS, stored);
        Ok(group.record(INTENTS).map(parse).transpose()?.map_or(Vec::new(), |all| all.pending))
    }

    /// A group's document, with what `edit` makes of that list.
    pub(crate) fn relisted(
        mut group: Document,
        edit: impl FnOnce(&mut Vec<Self>),
    ) -> Result<Document> {
        let before = Self::listed_in(&group)?;
        let mut pending = before.clone();
        edit(&mut pending);
        if pending != before {
            let stored = (!pending.is_empty()).then(|| record::print(Listed { pending }));
            group.set_record(INTENTS, stored);
        }
        Ok(group)
    }

    /// Edits the list of the group at `store`, and gives what the last call of `edit` gave.
    pub fn edit<T: Default>(store: &Store, mut edit: impl FnMut(&mut Vec<Self>) -> T) -> Result<T> {
        let mut answer = T::default();
        Document::swap(store, |group| Self::relisted(group, |pending| answer = edit(pending)))?;
        Ok(answer)
    }
}
