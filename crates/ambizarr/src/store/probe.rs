//! Watches and fails a store's operations. For this project's tests; not a stable interface.

use std::ops::Range;
use std::sync::{Arc, Mutex};

use super::Store;
use super::backend::{Backend, Decide, Entry, First, Object, Piece, WriteAction};
use crate::buffer::Blob;
use crate::support::parallel::{self, lock};
use crate::{Result, ensure};

/// A kind of operation.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs)]
pub enum Op {
    Open,
    Read,
    Put,
    Delete,
    List,
}

/// One operation on one key.
#[derive(Clone, Debug, PartialEq, Eq)]
#[allow(missing_docs)]
pub struct Event {
    pub op: Op,
    pub key: String,
    pub bytes: u64,
}

/// Records what goes through a store, and can cut it off.
#[derive(Clone, Default)]
pub struct Probe(Arc<Mutex<State>>);

#[derive(Default)]
struct State {
    events: Vec<Event>,
    /// The number of the first operation to fail, and whether that one takes effect.
    outage: Option<(usize, bool)>,
    /// The number of an operation, and what happens just before it.
    interlude: Option<(usize, Box<dyn FnOnce() + Send>)>,
}

struct Probed<T>(T, String, Probe);

impl Probe {
    /// The same storage, seen through this probe.
    pub fn wrap(&self, store: &Store) -> Store {
        let probed = Probed(store.backend.clone(), String::new(), self.clone());
        Store { backend: Arc::new(probed), ..store.clone() }
    }

    /// The operations since the last call. Ends any outage.
    pub fn take(&self) -> Vec<Event> {
        std::mem::take(&mut *lock(&self.0)).events
    }

    /// Fails operation `number` from now, after it has taken effect or before, and all later ones.
    pub fn fail_from(&self, number: usize, takes_effect: bool) {
        *lock(&self.0) = State { outage: Some((number, takes_effect)), ..State::default() };
    }

    /// Runs `interlude` just before operation `number` from now, as another process might.
    pub fn before(&self, number: usize, interlude: impl FnOnce() + Send + 'static) {
        *lock(&self.0) =
            State { interlude: Some((number, Box::new(interlude))), ..State::default() };
    }

    /// Fails if the operation is to have no effect, else gives what it is to report.
    fn admit(&self, op: Op, key: &str, bytes: u64) -> Result<Result<()>> {
        let mut state = lock(&self.0);
        let number = state.events.len();
        state.events.push(Event { op, key: key.to_owned(), bytes });
        if let Some((_, interlude)) = state.interlude.take_if(|own| own.0 == number) {
            parallel::alone(interlude);
        }
        let (first, takes_effect) = state.outage.unwrap_or((usize::MAX, false));
        let report = || {
            ensure!(number < first, Io, "injected fault");
            Ok(())
        };
        if number == first && takes_effect { Ok(report()) } else { report().map(Ok) }
    }

    fn run<T>(&self, op: Op, key: &str, bytes: u64, run: impl FnOnce() -> Result<T>) -> Result<T> {
        let report = self.admit(op, key, bytes)?;
        run().and_then(|value| report.map(|()| value))
    }
}

fn size(pieces: &[Piece]) -> u64 {
    pieces.iter().map(Piece::size).sum()
}

impl Backend for Probed<Arc<dyn Backend>> {
    fn locate(&self, key: &str) -> String {
        self.0.locate(key)
    }

    fn settling_time(&self) -> std::time::Duration {
        self.0.settling_time()
    }

    fn directory_id(&self, directory: &str) -> Option<u64> {
        self.0.directory_id(directory)
    }

    fn is_remote(&self) -> bool {
        self.0.is_remote()
    }

    fn open(&self, key: &str, first: First) -> Result<Option<Box<dyn Object>>> {
        let object = self.2.run(Op::Open, key, 0, || self.0.open(key, first))?;
        Ok(object.map(|object| Box::new(Probed(object, key.to_owned(), self.2.clone())) as _))
    }

    fn update(&self, key: &str, decide: &mut Decide) -> Result<()> {
        let mut report = Ok(());
        self.0.update(key, &mut |old| {
            self.2.admit(Op::Open, key, 0)??;
            let action = decide(old)?;
            report = match &action {
                WriteAction::Keep => Ok(()),
                WriteAction::Put(pieces) => self.2.admit(Op::Put, key, size(pieces))?,
                WriteAction::Delete => self.2.admit(Op::Delete, key, 0)?,
            };
            Ok(action)
        })?;
        report
    }

    fn put(&self, key: &str, pieces: Vec<Piece>) -> Result<()> {
        self.2.run(Op::Put, key, size(&pieces), || self.0.put(key, pieces))
    }

    fn delete(&self, key: &str) -> Result<()> {
        self.2.run(Op::Delete, key, 0, || self.0.delete(key))
    }

    fn list(&self, directory: &str, deep: bool) -> Result<Vec<Entry>> {
        self.2.run(Op::List, directory, 0, || self.0.list(directory, deep))
    }
}

impl Object for Probed<Box<dyn Object>> {
    fn size(&self) -> u64 {
        self.0.size()
    }

    fn read(&self, range: Range<u64>) -> Result<Blob> {
        self.2.run(Op::Read, &self.1, range.end - range.start, || self.0.read(range))
    }

    fn revision(&self) -> super::Revision {
        self.0.revision()
    }

    fn confirm(&self) -> Result<()> {
        self.0.confirm()
    }

    fn is_current(&self) -> Result<bool> {
        self.2.run(Op::Open, &self.1, 0, || self.0.is_current())
    }
}
