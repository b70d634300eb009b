//! The data as it was bounded at one moment. A snapshot's URL keeps its meaning for good, while the
//! elements behind it stay live.

use std::sync::{Arc, Mutex, OnceLock};

use ambizarr::internal::parallel::lock;
use ambizarr::{Array, PlainView, Result, Store};
use serde_json::{Value, json};

use ambizarr_tree::Tree;

pub struct Snapshot {
    pub view: PlainView,
    /// Made when it is first asked for.
    v2: OnceLock<Result<PlainView>>,
    /// What the viewer needs to know.
    pub state: Value,
}

pub struct Snapshots {
    store: Store,
    /// A new one is kept only when bounds or levels have changed, and is a few kilobytes.
    all: Mutex<Vec<Arc<Snapshot>>>,
}

impl Snapshots {
    pub fn new(store: Store) -> Self {
        Self { store, all: Mutex::default() }
    }

    pub fn get(&self, number: usize) -> Option<Arc<Snapshot>> {
        lock(&self.all).get(number).cloned()
    }

    /// The number of the snapshot that is true now, and that snapshot.
    pub fn current(&self) -> Result<(usize, Arc<Snapshot>)> {
        let fresh = Snapshot::take(&self.store)?;
        let mut all = lock(&self.all);
        let number =
            all.iter().rposition(|known| known.state == fresh.state).unwrap_or_else(|| {
                all.push(Arc::new(fresh));
                all.len() - 1
            });
        Ok((number, all[number].clone()))
    }
}

impl Snapshot {
    pub fn as_v2(&self) -> Result<&PlainView> {
        self.v2.get_or_init(|| ambizarr_tree::view_as_v2(&self.view)).as_ref().map_err(Clone::clone)
    }
    fn take(store: &Store) -> Result<Self> {
        let tree = Tree::open(store)?;
        let view = tree.view()?;
        let arrays: Vec<_> =
            view.paths().filter_map(|path| Some((path, view.array(path)?))).collect();
        let shown: Vec<_> = match &tree {
            Tree::Volume(volume) => volume.paths().into_iter().zip(volume.factors()).collect(),
            _ => {
                let preferred = tree.array(None).map(|array| array.store().to_string()).ok();
                let rank = |(_, array): &&(&str, &Array)| {
                    (
                        Some(array.store().to_string()) == preferred,
                        is_number(array),
                        array.bounds().rank(),
                    )
                };
                let best =
                    arrays.iter().rev().max_by_key(rank).filter(|(_, array)| is_number(array));
                best.map(|(path, array)| (*path, vec![1; array.bounds().rank()]))
                    .into_iter()
                    .collect()
            }
        };
        let level = |(path, factors): &(&str, Vec<u64>)| {
            let bounds = view.array(path)?.bounds();
            let (lower, upper) = (bounds.lower(), bounds.upper());
            Some(json!({"path": path, "factors": factors, "lower": lower, "upper": upper}))
        };
        let place = |&(path, array): &(&str, &Array)| {
            (
                path.to_owned(),
                json!([array.bounds().lower(), array.bounds().upper(), array.origin()]),
            )
        };
        let main = shown.first().and_then(|(path, _)| view.array(path));
        let name = store.to_string();
        let mut state = json!({
            "name": name.rsplit(['/', '\\']).next(),
            "kind": "array",
            "dtype": main.map(|array| array.dtype().to_string()),
            "form": main.map(|array| array.form().to_string()),
            "dimensions": main.map(Array::dimension_names),
            "levels": shown.iter().filter_map(level).collect::<Value>(),
            "arrays": arrays.iter().map(place).collect::<Value>(),
        });
        match &tree {
            Tree::Volume(volume) => {
                (state["kind"], state["voxel_size"], state["unit"]) =
                    ("volume".into(), json!(volume.voxel_size()), json!(volume.unit()));
            }
            Tree::Dataset(_) => state["kind"] = "seismic".into(),
            _ => {}
        }
        Ok(Self { view, v2: OnceLock::new(), state })
    }
}

fn is_number(array: &Array) -> bool {
    array.dtype().to_f64(&[]).is_some()
}
