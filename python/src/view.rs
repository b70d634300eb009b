use ambizarr::PlainView;
use ambizarr::internal::json;
use ambizarr_tree::Tree;
use pyo3::prelude::*;

use crate::array::Array;
use crate::bridge::{self, raise, released};
use crate::store::Store;

#[pyclass(frozen)]
pub struct View(PlainView);

#[pymethods]
impl View {
    #[new]
    fn new(py: Python, store: &Store) -> PyResult<Self> {
        released(py, || Tree::view_at(&store.0, None)).map(Self)
    }

    #[staticmethod]
    fn restore(store: &Store, state: &str) -> PyResult<Self> {
        ambizarr_tree::restore_view(&store.0, &bridge::object(state)?).map(Self).map_err(raise)
    }

    fn as_v2(&self) -> PyResult<Self> {
        ambizarr_tree::view_as_v2(&self.0).map(Self).map_err(raise)
    }

    fn state(&self) -> String {
        json::print(&self.0.state())
    }

    fn get(&self, py: Python, key: &str) -> PyResult<Option<Vec<u8>>> {
        released(py, || self.0.get(key))
    }

    /// The array at a path, with its own coordinates. Its reads fail wherever the view's would.
    fn array(&self, path: &str) -> Option<Array> {
        self.0.array(path).cloned().map(Array)
    }

    fn paths(&self) -> Vec<&str> {
        self.0.paths().collect()
    }

    fn chunk_keys(&self, py: Python, path: &str) -> PyResult<Vec<String>> {
        released(py, || self.0.chunk_keys(path))
    }
}
