//! Handing work on many objects to other processes, such as those of a cluster.
//!
//! A job is JSON. Its `kind` says who runs it, and its `stores` are the addresses to open for it.

use std::sync::Arc;

use serde_json::{Value, json};

use super::Store;
use crate::{Result, error};

/// Runs jobs anywhere, and gives their results in the same order.
pub type Workers = Arc<dyn Fn(Vec<Value>) -> Result<Vec<Value>> + Send + Sync>;

/// With smaller objects than this, a job takes several.
const JOB_BYTES: u64 = 32 << 20;

#[doc(hidden)]
impl Store {
    /// The same place, whose copies and checks are left to `workers`.
    pub fn with_workers(&self, workers: Workers) -> Self {
        Self { workers: Some(workers), ..self.clone() }
    }

    /// Has the workers, if there are any, do `job` for some `items` of so many bytes each. Each gets
    /// a share of those as `items`, and gives a list. The lists are joined.
    pub fn hand_out<T: serde::de::DeserializeOwned>(
        &self,
        job: impl FnOnce() -> Value,
        stores: &[&Self],
        items: impl Iterator<Item = Value>,
        bytes: u64,
    ) -> Result<Option<Vec<T>>> {
        let Some(workers) = &self.workers else { return Ok(None) };
        let (mut job, items) = (job(), items.collect::<Vec<_>>());
        job["stores"] = stores.iter().map(|store| store.backend.address(&store.prefix)).collect();
        let share = |items: &[Value]| {
            job["items"] = json!(items);
            job.clone()
        };
        let jobs = items.chunks((JOB_BYTES / bytes.max(1)).clamp(1, 1024) as usize).map(share);
        let lists = workers(jobs.collect())?.into_iter().map(|list| part::<Vec<T>>(&list));
        Ok(Some(lists.collect::<Result<Vec<_>>>()?.into_iter().flatten().collect()))
    }
}

/// A member of a job, or a result.
pub fn part<T: serde::de::DeserializeOwned>(value: &Value) -> Result<T> {
    T::deserialize(value).map_err(|cause| {
        error!(
            InvalidInput,
            "a job is not understood ({cause}); run the same release on all workers"
        )
    })
}
