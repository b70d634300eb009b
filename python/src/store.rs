use std::path::PathBuf;

use ambizarr::Node;
use pyo3::IntoPyObjectExt;
use pyo3::prelude::*;

use crate::array::Array;
use crate::bridge::{raise, released};
use crate::group::Group;

#[pyclass(frozen)]
pub struct Store(pub ambizarr::Store);

#[pymethods]
impl Store {
    #[new]
    fn new(
        py: Python,
        path: PathBuf,
        read_only: bool,
        sync: bool,
        settings: Vec<(String, String)>,
    ) -> PyResult<Self> {
        let options = with_settings(settings).read_only(read_only).sync(sync);
        released(py, || options.open(path)).map(Self)
    }

    fn child(&self, name: &str) -> PyResult<Self> {
        self.0.child(name).map(Self).map_err(raise)
    }

    /// The array or group that is stored.
    fn open(&self, py: Python) -> PyResult<Py<PyAny>> {
        match released(py, || Node::open(&self.0))? {
            Node::Array(array) => Array(array).into_py_any(py),
            Node::Group(group) => Group(group).into_py_any(py),
        }
    }

    fn __str__(&self) -> String {
        self.0.to_string()
    }
}

pub fn with_settings(settings: Vec<(String, String)>) -> ambizarr::StoreOptions {
    settings.into_iter().fold(ambizarr::Store::options(), |options, (key, value)| {
        options.storage_option(key, value)
    })
}
