use ambizarr::internal::Purpose;
use pyo3::prelude::*;

use crate::array::Array;
use crate::bridge::released;
use crate::store::Store;

/// What was stored when a lazy reader opened it.
#[pyclass(frozen)]
pub struct Gate(ambizarr::internal::Gate);

#[pymethods]
impl Gate {
    #[new]
    fn new(py: Python, store: &Store) -> PyResult<Self> {
        let marks = ambizarr_tree::marks;
        released(py, || ambizarr::internal::Gate::open(&store.0, Purpose::Show, marks, |_| Ok(())))
            .map(|(gate, ())| Self(gate))
    }

    /// The array at `store` as it was then. Its reads fail once it is replaced.
    fn array(&self, py: Python, store: &Store) -> PyResult<Array> {
        released(py, || self.0.array(&store.0)).map(Array)
    }

    /// The same for a handle that keeps its own bounds.
    fn pinned(&self, py: Python, array: &Array) -> PyResult<Array> {
        released(py, || self.0.pinned(&array.0)).map(Array)
    }
}
