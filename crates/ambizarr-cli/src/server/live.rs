//! The one URL under which appended data appears, for as long as every index keeps its meaning.
//!
//! Its token, its port and what its indexes stand for are kept in the user's state directory, so it
//! outlasts a restart. If an index has changed its meaning by then, the URL gets the next number.

use std::path::PathBuf;
use std::sync::{Arc, Mutex};

use ambizarr::internal::parallel::lock;
use ambizarr::internal::{Indexes, record};
use ambizarr::{ErrorKind, Result, Store, ensure, error};
use serde::{Deserialize, Serialize};

use super::snapshots::{Snapshot, Snapshots};
use crate::output;

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
struct State {
    token: String,
    port: u16,
    number: u64,
    indexes: Indexes,
}

pub struct Live {
    /// The state's key in the state directory.
    key: String,
    pub token: String,
    pub number: u64,
    /// Also the newest snapshot that kept the meaning of every index.
    state: Mutex<(State, Option<Arc<Snapshot>>)>,
}

impl Live {
    /// Goes on from the last time that `store` was served. `first` is what it holds now.
    pub fn resume(store: &Store, first: Option<Arc<Snapshot>>) -> Result<Self> {
        let key = format!("{:016x}.json", store.identity());
        // Without a state, the URL is new, and misleads no reader.
        let new = || State { token: super::new_token(), ..State::default() };
        let mut state = load(&key).unwrap_or_else(new);
        let follow = |indexes: &Indexes| match &first {
            Some(own) => {
                indexes.check_bounds(&own.view).and_then(|()| indexes.followed_by(&own.view))
            }
            None if *indexes == Indexes::default() => Ok(Indexes::default()),
            None => Err(error!(Conflict, "has been deleted")),
        };
        state.indexes = match follow(&state.indexes) {
            Err(error) if error.kind() == ErrorKind::Conflict => {
                state.number += 1;
                follow(&Indexes::default())?
            }
            // What cannot be read now is refused when it is asked for.
            followed => followed.unwrap_or(state.indexes),
        };
        let (token, number) = (state.token.clone(), state.number);
        Ok(Self { key, token, number, state: Mutex::new((state, None)) })
    }

    /// The port of the last time, or 0.
    pub fn port(&self) -> u16 {
        lock(&self.state).0.port
    }

    pub fn listen_on(&self, port: u16) {
        let state = &mut lock(&self.state).0;
        state.port = port;
        self.save(state);
    }

    /// The snapshot that answers for a `key` under the URL with this `number`. A reader learns of
    /// new elements only from metadata, so only a request for that looks at the store again.
    pub fn snapshot(&self, snapshots: &Snapshots, number: u64, key: &str) -> Result<Arc<Snapshot>> {
        ensure!(number == self.number, Conflict, "this URL's indexes have changed their meaning");
        let (state, newest) = &mut *lock(&self.state);
        let is_for_metadata = super::is_metadata(key);
        if let Some(newest) = newest.as_ref().filter(|_| !is_for_metadata) {
            return state.indexes.check_chunk(&newest.view, key).map(|()| newest.clone());
        }
        let (_, now) =
            snapshots.current()?.ok_or_else(|| error!(Io, "nothing has been stored yet"))?;
        let is_for_the_root = !key.contains('/');
        if is_for_the_root || !newest.as_ref().is_some_and(|newest| Arc::ptr_eq(newest, &now)) {
            state.indexes.check_bounds(&now.view)?;
            // Under other dates, no chunk is true.
            let indexes = state.indexes.followed_by(&now.view).inspect_err(|_| *newest = None)?;
            if indexes != state.indexes {
                state.indexes = indexes;
                self.save(state);
            }
        }
        if !is_for_metadata {
            state.indexes.check_chunk(&now.view, key)?;
        }
        Ok(newest.insert(now).clone())
    }

    fn save(&self, state: &State) {
        let bytes = record::print(state).to_string().into_bytes();
        let saved = directory().and_then(|own| own.update(&self.key, |_| Ok(Some(bytes.clone()))));
        if let Err(error) = saved {
            output::warn("note", format_args!("the live URL will not outlast a restart: {error}"));
        }
    }
}

fn load(key: &str) -> Option<State> {
    let bytes = directory().ok()?.get(key).ok()??;
    record::parse(key, &serde_json::from_slice(&bytes).ok()?).ok()
}

/// The tokens are secrets, so the directory is its owner's alone.
fn directory() -> Result<Store> {
    let stated =
        std::env::var_os("XDG_STATE_HOME").map(PathBuf::from).filter(|own| own.is_absolute());
    let base = stated.or_else(|| Some(std::env::home_dir()?.join(".local/state")));
    let path =
        base.ok_or_else(|| error!(NotFound, "there is no home directory"))?.join("ambizarr/serve");
    let mut builder = std::fs::DirBuilder::new();
    #[cfg(unix)]
    std::os::unix::fs::DirBuilderExt::mode(&mut builder, 0o700);
    builder.recursive(true).create(&path)?;
    Store::options().storage_option("single_machine", "true").open(path)
}
