//! The data as it was described at one moment. A snapshot's URL keeps its meaning or fails, while the
//! elements behind it stay live.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex, OnceLock};

use ambizarr::internal::parallel::lock;
use ambizarr::{ErrorKind, PlainView, Result, Store, error};
use ambizarr_tree::{Layer, Scene, Tree};
use serde_json::{Value, json};

use super::archive::Archive;

/// How many snapshots stay open. The others are opened again from the archive when asked for.
const MAX_OPEN: usize = 8;

pub struct Snapshot {
    pub view: PlainView,
    /// Made when it is first asked for.
    v2: OnceLock<Result<PlainView>>,
    scenes: Vec<Scene>,
}

pub struct Snapshots {
    store: Store,
    /// Whether it is no error that nothing is stored yet.
    waits: bool,
    history: Mutex<History>,
}

/// A snapshot is added only when metadata has changed.
#[derive(Default)]
struct History {
    /// The state of every snapshot's view.
    archive: Archive,
    /// The state of the newest.
    newest: String,
    /// The snapshot that was true at the last look.
    last_seen: Option<Arc<Snapshot>>,
    /// By number, and the one used last comes first.
    open: VecDeque<(usize, Arc<Snapshot>)>,
}

impl History {
    fn keep_open(&mut self, number: usize, snapshot: &Arc<Snapshot>) {
        self.open.retain(|own| own.0 != number);
        self.open.push_front((number, snapshot.clone()));
        self.open.truncate(MAX_OPEN);
    }

    fn find_open(&self, number: usize) -> Option<Arc<Snapshot>> {
        self.open.iter().find(|own| own.0 == number).map(|own| own.1.clone())
    }
}

impl Snapshots {
    pub fn new(store: Store, waits: bool) -> Self {
        Self { store, waits, history: Mutex::default() }
    }

    /// The snapshot of that number, or `None` if there has never been one.
    pub fn get(&self, number: usize) -> Result<Option<Arc<Snapshot>>> {
        let mut history = lock(&self.history);
        if number >= history.archive.next_number() {
            return Ok(None);
        }
        let snapshot = match history.find_open(number) {
            Some(snapshot) => snapshot,
            None => {
                let forgotten = || error!(Conflict, "this URL is too old, and has been forgotten");
                let state = history.archive.get(number)?.ok_or_else(forgotten)?;
                let state = serde_json::from_slice(&state).map_err(std::io::Error::from)?;
                Arc::new(self.snapshot_of(ambizarr_tree::restore_view(&self.store, &state)?)?)
            }
        };
        history.keep_open(number, &snapshot);
        Ok(Some(snapshot))
    }

    /// The number of the snapshot that is true now, and that snapshot. `None` while it waits.
    pub fn current(&self) -> Result<Option<(usize, Arc<Snapshot>)>> {
        let last_seen = lock(&self.history).last_seen.clone();
        let (has_looked, before) = (last_seen.is_some(), last_seen.as_ref().map(|own| &own.view));
        let is_waiting = self.waits && !has_looked;
        let fresh = match Tree::view_at(&self.store, before).and_then(|own| self.snapshot_of(own)) {
            Err(error) if has_looked && error.kind() == ErrorKind::NotFound => {
                return Err(error.of_kind(ErrorKind::Conflict));
            }
            Err(error) if is_waiting && error.kind() == ErrorKind::NotFound => return Ok(None),
            // The first snapshot is the one whose URL was printed, so it should have data.
            Ok(fresh) if is_waiting && fresh.is_empty() => return Ok(None),
            fresh => fresh?,
        };
        let (state, mut history) = (fresh.view.state().to_string(), lock(&self.history));
        if state != history.newest {
            history.archive.push(state.as_bytes())?;
            history.newest = state;
        }
        let number = history.archive.next_number() - 1;
        let snapshot = history.find_open(number).unwrap_or_else(|| Arc::new(fresh));
        history.keep_open(number, &snapshot);
        history.last_seen = Some(snapshot.clone());
        Ok(Some((number, snapshot)))
    }

    fn snapshot_of(&self, view: PlainView) -> Result<Snapshot> {
        Ok(Snapshot { scenes: Scene::all(&self.store, &view)?, view, v2: OnceLock::new() })
    }

    /// An error's message for a client, who is told the store's name but not where it lies.
    pub fn public_message(&self, error: &impl ToString) -> String {
        let place = self.store.to_string();
        let folder = place.strip_suffix(self.name().as_str()).filter(|folder| folder.len() > 1);
        let message = error.to_string().replace(&place, &self.name());
        folder.map_or(message.clone(), |folder| message.replace(folder, ""))
    }

    fn name(&self) -> String {
        let place = self.store.to_string();
        place.rsplit(['/', '\\']).find(|part| !part.is_empty()).unwrap_or_default().to_owned()
    }

    /// What the viewer needs to know of the scene at `path`, or without a path of the first.
    pub fn state(&self, path: &str) -> Result<Value> {
        let mut state = json!({"kind": "array", "levels": []});
        match self.current()? {
            Some((number, snapshot)) => {
                let first = snapshot.scenes.first().filter(|_| path.is_empty());
                if let Some(scene) = snapshot.scene(path).or(first) {
                    state = scene.facts();
                    state["scene"] = json!(scene.path);
                }
                state["scenes"] = snapshot.scenes.iter().map(|own| json!(own.path)).collect();
                let withheld = snapshot.view.withheld().iter();
                state["withheld"] =
                    withheld.map(|(path, why)| (path, self.public_message(why))).collect();
                let root = snapshot.view.attributes("").map_or(Value::Null, Value::Object);
                state["plate"] = root["ome"]["plate"].clone();
                (state["snapshot"], state["arrays"]) = (number.into(), snapshot.bounds());
            }
            None => state["waiting"] = true.into(),
        }
        state["name"] = self.name().into();
        Ok(state)
    }
}

impl Snapshot {
    pub fn as_v2(&self) -> Result<&PlainView> {
        self.v2.get_or_init(|| ambizarr_tree::view_as_v2(&self.view)).as_ref().map_err(Clone::clone)
    }

    pub fn scene(&self, path: &str) -> Option<&Scene> {
        self.scenes.iter().find(|scene| scene.path == path)
    }

    /// The array at `path`, with the record that its scene has of it.
    pub fn layer(&self, path: &str) -> Option<Layer> {
        let of_a_scene = self.scenes.iter().find_map(|scene| scene.layer(path));
        of_a_scene.cloned().or_else(|| self.view.array(path).map(Layer::new))
    }

    fn is_empty(&self) -> bool {
        self.view
            .paths()
            .filter_map(|path| self.view.array(path))
            .all(|own| own.bounds().is_empty())
    }

    /// Each array's lower and upper bounds, and its origin.
    fn bounds(&self) -> Value {
        let place = |path: &str| {
            let array = self.view.array(path)?;
            Some((
                path.to_owned(),
                json!([array.bounds().lower(), array.bounds().upper(), array.origin()]),
            ))
        };
        self.view.paths().filter_map(place).collect()
    }
}
