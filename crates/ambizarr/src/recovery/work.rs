//! Work that the engine records for a kind of group, without understanding it.

use std::fmt;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::intent::{Intent, Pending};
use super::lease::Lease;
use crate::store::Store;
use crate::support::json::JsonObject;
use crate::{Remedy, Result, error};

/// A kind's own work on a group and all below it, with its description and its way to finish.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Work {
    #[serde(rename = "work")]
    kind: String,
    /// Records of version 1 have none.
    #[serde(default)]
    what: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    repeat: Option<Repeat>,
    #[serde(flatten)]
    details: JsonObject,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct Repeat {
    command: String,
    sources: Vec<String>,
    switches: Vec<String>,
}

/// Work that is on record, and that this process is doing. Dropping it leaves a dead mark.
#[must_use]
pub struct Running {
    store: Store,
    pending: Pending,
    lease: Lease,
}

impl Work {
    /// Work of a `kind`, which messages call `what`. The members of the struct `details` are stored
    /// beside `id`, `is_helped`, `work`, `what` and `repeat`, and so need other names.
    pub fn new(kind: &str, what: &str, details: &impl Serialize) -> Self {
        let (kind, what) = (kind.to_owned(), Some(what.to_owned()));
        Self { kind, what, repeat: None, details: members(details) }
    }

    /// Says that `command`, given these `sources` and `switches`, finishes the work. Otherwise
    /// messages advise a repair.
    #[must_use]
    pub fn repeated_by(self, command: &str, sources: Vec<String>, switches: &[&str]) -> Self {
        let switches = switches.iter().map(|&name| name.to_owned()).collect();
        Self { repeat: Some(Repeat { command: command.to_owned(), sources, switches }), ..self }
    }

    /// What its kind recorded of it.
    pub fn details<T: DeserializeOwned>(&self) -> Result<T> {
        T::deserialize(Value::Object(self.details.clone()))
            .map_err(|cause| error!(Corrupt, "the record of {} is damaged: {cause}", self.what()))
    }

    /// Records it in the group at `store`.
    pub fn begin(&self, store: &Store) -> Result<Running> {
        self.begin_in(store, store)
    }

    /// Like [`begin`](Self::begin), unless work on record `is_in_the_way`, which it then gives.
    pub fn begin_unless(
        &self,
        store: &Store,
        is_in_the_way: impl Fn(&Pending) -> bool,
    ) -> Result<Result<Running, Pending>> {
        let running = self.leased(store)?;
        let other = Pending::edit(store, |listed| {
            let other = listed.iter().find(|other| is_in_the_way(other)).cloned();
            listed.extend(other.is_none().then(|| running.pending.clone()));
            other
        })?;
        let Some(other) = other else { return Ok(Ok(running)) };
        running.lease.release();
        Ok(Err(other))
    }

    /// Records it in the group at `draft`, which is or will be the one at `store`.
    pub(crate) fn begin_in(&self, draft: &Store, store: &Store) -> Result<Running> {
        let running = self.leased(store)?;
        Pending::edit(draft, |listed| listed.push(running.pending.clone())).map(|()| running)
    }

    fn leased(&self, store: &Store) -> Result<Running> {
        let pending = Pending::new(Intent::Other(self.clone()));
        Ok(Running { store: store.clone(), lease: pending.lease(store)?, pending })
    }

    pub(super) fn kind(&self) -> &str {
        &self.kind
    }

    pub(super) fn what(&self) -> String {
        self.what.clone().unwrap_or_else(|| format!("its {}", self.kind))
    }

    pub(super) fn remedy(&self, store: &Store) -> Remedy {
        let Some(Repeat { command, sources, switches }) = self.repeat.clone() else {
            return Remedy::repair(store);
        };
        Remedy::Repeat { command, sources, path: store.to_string(), switches }
    }
}

impl Running {
    /// Its record.
    pub fn pending(&self) -> &Pending {
        &self.pending
    }

    /// Replaces the details on record.
    pub fn update(&mut self, details: &impl Serialize) -> Result<()> {
        if let Intent::Other(work) = &mut self.pending.intent {
            work.details = members(details);
        }
        Pending::edit(&self.store, |listed| {
            listed.retain(|other| other.id != self.pending.id);
            listed.push(self.pending.clone());
        })
    }

    /// Removes the record: the work is done, or has changed nothing.
    pub fn finish(self) -> Result<()> {
        self.pending.unlist(&self.store).map(|()| self.lease.release())
    }
}

impl fmt::Debug for Running {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Running({:?} in {})", self.pending, self.store)
    }
}

fn members(details: &impl Serialize) -> JsonObject {
    json!(details).as_object().cloned().unwrap_or_default()
}
