//! Handing work on many objects to other processes, such as those of a cluster.
//!
//! A job is JSON. Its `kind` says who runs it, and its `stores` are the addresses to open for it.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde_json::{Value, json};

use super::Store;
use crate::{Result, error};

/// Starts jobs anywhere. Gives each one's number and result as it ends. Dropping that cancels the rest.
pub type Workers = Arc<dyn Fn(Vec<Value>) -> Result<Results> + Send + Sync>;
/// The ends of some jobs, as they come.
pub type Results = Box<dyn Iterator<Item = Result<(usize, Value)>>>;

/// With smaller objects than this, a job takes several.
const JOB_BYTES: u64 = 32 << 20;
/// A scheduler's work and memory grow with the number of jobs, so beyond this they get larger.
pub const MOST_JOBS: usize = 20_000;

#[doc(hidden)]
impl Store {
    /// The same place, whose ingests, copies and checks are left to `workers`.
    pub fn with_workers(&self, workers: Workers) -> Self {
        Self { workers: Some(workers), ..self.clone() }
    }

    pub fn has_workers(&self) -> bool {
        self.workers.is_some()
    }

    /// Starts jobs that work on these `stores`.
    pub fn start_jobs(&self, mut jobs: Vec<Value>, stores: &[&Self]) -> Result<Results> {
        let workers =
            self.workers.as_ref().ok_or_else(|| error!(InvalidInput, "has no workers"))?;
        let addresses = Value::from_iter(stores.iter().map(|own| own.backend.address(&own.prefix)));
        let withheld = stores.iter().map(|own| own.backend.withheld(&own.prefix));
        let withheld = json!(withheld.collect::<Result<Vec<_>>>()?);
        for job in &mut jobs {
            (job["stores"], job["withheld"]) = (addresses.clone(), withheld.clone());
        }
        workers(jobs)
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
        if !self.has_workers() {
            return Ok(None);
        }
        let (mut job, items) = (job(), items.collect::<Vec<_>>());
        let share = |items: &[Value]| {
            job["items"] = json!(items);
            job.clone()
        };
        let size = (JOB_BYTES / bytes.max(1)).clamp(1, 1024) as usize;
        let jobs = items.chunks(size.max(items.len().div_ceil(MOST_JOBS))).map(share).collect();
        let lists: BTreeMap<_, _> = self.start_jobs(jobs, stores)?.collect::<Result<_>>()?;
        let lists = lists.values().map(part::<Vec<T>>).collect::<Result<Vec<_>>>()?;
        Ok(Some(lists.into_iter().flatten().collect()))
    }
}

/// The `stores` of a job as its sender saw them, with the metadata of any draft.
pub fn as_sent(stores: &[Store], job: &Value) -> Result<Vec<Store>> {
    let withheld: Vec<Option<BTreeMap<String, String>>> = part(&job["withheld"])?;
    let restore = |(store, texts): (&Store, Option<BTreeMap<String, String>>)| {
        let (Some(texts), kept) = (texts, Store::memory()) else { return Ok(store.clone()) };
        for (name, text) in texts {
            kept.update(&name, |_| Ok(Some(text.clone().into_bytes())))?;
        }
        Ok(store.withholding(&kept, |name| name == "zarr.json", store, "/"))
    };
    stores.iter().zip(withheld).map(restore).collect()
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
