//! Work on many objects as a list of typed tasks, which threads or a cluster run.
//!
//! A task that leaves this process travels as a [`Message`]: the addresses of its stores, and the
//! task as text. It carries all else that it needs.

use std::collections::BTreeMap;
use std::fmt;
use std::slice::Chunks;
use std::sync::{Arc, Mutex};

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::Store;
use crate::support::parallel::{self, lock};
use crate::{Error, Result, ensure, error};

/// With smaller objects than this, a task takes several.
const TASK_BYTES: u64 = 32 << 20;
/// A scheduler's work and memory grow with the number of tasks, so beyond this they get larger.
pub const MAX_TASKS: usize = 20_000;

/// A piece of work that any process can do, and may do twice.
pub trait Task: Serialize + DeserializeOwned + Send {
    /// Tells a worker which type to read the task as.
    const KIND: &'static str;
    /// What the task reports.
    type Output: Serialize + DeserializeOwned + Send;

    /// Does the work, on the stores that the task was sent with.
    fn run(self, stores: &[Store]) -> Result<Self::Output>;
}

/// A task on its way to a cluster's worker.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Message {
    /// The paths or URLs that the worker must open for it.
    pub stores: Vec<String>,
    /// The task, for `ambizarr_ome::run_task`.
    pub text: String,
}

#[derive(Serialize, Deserialize)]
struct Envelope {
    kind: String,
    /// For each store that is a draft, the metadata that waits in the sender's memory.
    withheld: Vec<Option<BTreeMap<String, String>>>,
    task: String,
}

type Replies = Box<dyn Iterator<Item = Result<(usize, String)>>>;
type Submit = dyn Fn(Vec<Message>) -> Result<Replies> + Send + Sync;

/// Who runs the tasks of an ingest, a copy or a check. By default, this process's threads do.
#[derive(Clone, Default)]
pub struct Executor(Option<Arc<Submit>>);

impl Executor {
    /// Leaves tasks to other processes. `submit` starts some, and gives each one's number and reply
    /// as it ends. Dropping that iterator should cancel the rest.
    pub fn cluster<I: Iterator<Item = Result<(usize, String)>> + 'static>(
        submit: impl Fn(Vec<Message>) -> Result<I> + Send + Sync + 'static,
    ) -> Self {
        Self(Some(Arc::new(move |messages| Ok(Box::new(submit(messages)?)))))
    }

    /// Whether tasks leave this process.
    pub fn is_cluster(&self) -> bool {
        self.0.is_some()
    }

    /// Runs tasks on `stores`, and calls `on_end` with each one's number and output as it ends. In
    /// this process, so many `threads` each run them through `here`.
    pub fn run<T: Task>(
        &self,
        stores: &[&Store],
        tasks: Vec<T>,
        threads: usize,
        here: impl Fn(usize, T) -> Result<T::Output> + Sync,
        on_end: impl Fn(usize, T::Output) -> Result<()> + Sync,
    ) -> Result<()> {
        let Some(submit) = &self.0 else {
            let run = |(number, task)| on_end(number, here(number, task)?);
            return parallel::for_each(threads, tasks.into_iter().enumerate(), run);
        };
        submit(Message::pack(stores, tasks)?)?.try_for_each(|reply| {
            let (number, text) = reply?;
            on_end(number, parse(&text)?)
        })
    }

    /// Runs tasks on `stores`, and gives their outputs in order.
    pub fn map<T: Task>(&self, stores: &[&Store], tasks: Vec<T>) -> Result<Vec<T::Output>> {
        let (own, outputs) =
            (Vec::from_iter(stores.iter().copied().cloned()), Mutex::new(BTreeMap::new()));
        let keep = |number, output| {
            lock(&outputs).insert(number, output);
            Ok(())
        };
        self.run(stores, tasks, 1, |_, task| task.run(&own), keep)?;
        Ok(std::mem::take(&mut *lock(&outputs)).into_values().collect())
    }
}

impl fmt::Debug for Executor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(if self.is_cluster() { "Executor(cluster)" } else { "Executor(threads)" })
    }
}

/// Cuts items of about so many `bytes` each into one share for each task.
pub fn shares<T>(items: &[T], bytes: u64) -> Chunks<'_, T> {
    let size = (TASK_BYTES / bytes.max(1)).clamp(1, 1024) as usize;
    items.chunks(size.max(items.len().div_ceil(MAX_TASKS)))
}

impl Message {
    /// A message for each of these tasks, which work on `stores`.
    pub fn pack<T: Task>(stores: &[&Store], tasks: Vec<T>) -> Result<Vec<Self>> {
        let addresses: Vec<_> = stores.iter().map(|own| own.backend.address(&own.prefix)).collect();
        let withheld = stores.iter().map(|own| own.backend.withheld(&own.prefix));
        let withheld: Vec<_> = withheld.collect::<Result<_>>()?;
        let pack = |task: T| {
            let envelope = Envelope {
                kind: T::KIND.to_owned(),
                withheld: withheld.clone(),
                task: print(&task)?,
            };
            Ok(Self { stores: addresses.clone(), text: print(&envelope)? })
        };
        tasks.into_iter().map(pack).collect()
    }
}

/// A task that has reached a worker.
pub struct Received {
    kind: String,
    task: String,
    /// As the sender saw them, with the metadata of any draft.
    stores: Vec<Store>,
}

impl Received {
    /// Reads a message's `text`, given the `stores` that the message names.
    pub fn parse(stores: &[Store], text: &str) -> Result<Self> {
        let Envelope { kind, withheld, task } = parse(text)?;
        ensure!(withheld.len() == stores.len(), not_understood("it names other stores"));
        let restore = |(store, texts): (&Store, Option<BTreeMap<String, String>>)| {
            let (Some(texts), kept) = (texts, Store::memory()) else { return Ok(store.clone()) };
            // An update withholds a kind's records too.
            let is_kept: fn(&str) -> bool = match texts.keys().any(|key| is_a_record(key)) {
                true => |key| is_metadata(key) || is_a_record(key),
                false => is_metadata,
            };
            for (name, text) in texts {
                kept.update(&name, |_| Ok(Some(text.clone().into_bytes())))?;
            }
            Ok(store.withholding(&kept, is_kept, store, "/"))
        };
        Ok(Self {
            kind,
            task,
            stores: stores.iter().zip(withheld).map(restore).collect::<Result<_>>()?,
        })
    }

    /// The [`Task::KIND`] of its type.
    pub fn kind(&self) -> &str {
        &self.kind
    }

    /// Runs the task, and gives the reply.
    pub fn run<T: Task>(&self) -> Result<String> {
        ensure!(self.kind == T::KIND, not_understood(format_args!("it is a `{}`", self.kind)));
        print(&parse::<T>(&self.task)?.run(&self.stores)?)
    }
}

fn is_metadata(key: &str) -> bool {
    key.rsplit('/').next() == Some("zarr.json")
}

fn is_a_record(key: &str) -> bool {
    key.split('/').any(|name| name == super::KIND_RECORDS)
}

fn print(value: &impl Serialize) -> Result<String> {
    serde_json::to_string(value).map_err(not_understood)
}

fn parse<T: DeserializeOwned>(text: &str) -> Result<T> {
    serde_json::from_str(text).map_err(not_understood)
}

fn not_understood(cause: impl fmt::Display) -> Error {
    error!(InvalidInput, "a task is not understood ({cause}); run the same release on all workers")
}
