//! The data as it was described at one moment. A snapshot's URL keeps its meaning or fails, while the
//! elements behind it stay live.

use std::sync::{Arc, Mutex, OnceLock};

use ambizarr::internal::parallel::lock;
use ambizarr::{ErrorKind, PlainView, Result, Store};
use ambizarr_tree::{Scene, Tree};
use serde_json::{Value, json};

pub struct Snapshot {
    pub view: PlainView,
    /// Made when it is first asked for.
    v2: OnceLock<Result<PlainView>>,
    scenes: Vec<Scene>,
    /// All metadata behind the view.
    identity: String,
}

pub struct Snapshots {
    store: Store,
    /// Whether it is no error that nothing is stored yet.
    waits: bool,
    /// A new one is kept only when metadata has changed.
    all: Mutex<Vec<Arc<Snapshot>>>,
}

impl Snapshots {
    pub fn new(store: Store, waits: bool) -> Self {
        Self { store, waits, all: Mutex::default() }
    }

    pub fn get(&self, number: usize) -> Option<Arc<Snapshot>> {
        lock(&self.all).get(number).cloned()
    }

    /// The number of the snapshot that is true now, and that snapshot. `None` while it waits.
    pub fn current(&self) -> Result<Option<(usize, Arc<Snapshot>)>> {
        let is_waiting = self.waits && lock(&self.all).is_empty();
        let fresh = match Snapshot::take(&self.store) {
            Err(error) if is_waiting && error.kind() == ErrorKind::NotFound => return Ok(None),
            // The first snapshot is the one whose URL was printed, so it should have data.
            Ok(fresh) if is_waiting && fresh.is_empty() => return Ok(None),
            fresh => fresh?,
        };
        let mut all = lock(&self.all);
        let number =
            all.iter().rposition(|known| known.identity == fresh.identity).unwrap_or_else(|| {
                all.push(Arc::new(fresh));
                all.len() - 1
            });
        Ok(Some((number, all[number].clone())))
    }

    /// What the viewer needs to know of the scene at `path`, or else of the first.
    pub fn state(&self, path: &str) -> Result<Value> {
        let mut state = json!({"kind": "array", "levels": []});
        match self.current()? {
            Some((number, snapshot)) => {
                if let Some(scene) = snapshot.scene(path).or(snapshot.scenes.first()) {
                    state = scene.facts.clone();
                    state["scene"] = json!(scene.path);
                }
                state["scenes"] = snapshot.scenes.iter().map(|own| json!(own.path)).collect();
                (state["snapshot"], state["arrays"]) = (number.into(), snapshot.bounds());
            }
            None => state["waiting"] = true.into(),
        }
        state["name"] = json!(self.store.to_string().rsplit(['/', '\\']).next());
        Ok(state)
    }
}

impl Snapshot {
    fn take(store: &Store) -> Result<Self> {
        let tree = Tree::open(store)?;
        let view = tree.view()?;
        Ok(Self {
            scenes: tree.scenes(&view)?,
            identity: view.state().to_string(),
            view,
            v2: OnceLock::new(),
        })
    }

    pub fn as_v2(&self) -> Result<&PlainView> {
        self.v2.get_or_init(|| ambizarr_tree::view_as_v2(&self.view)).as_ref().map_err(Clone::clone)
    }

    pub fn scene(&self, path: &str) -> Option<&Scene> {
        self.scenes.iter().find(|scene| scene.path == path)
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
