use std::ops::Range;
use std::sync::{Arc, Weak};

use ambizarr::internal::Optional;
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;

use crate::array::Array;
use crate::bridge::{self, raise, released};

#[pyclass(frozen)]
pub struct Series(pub ambizarr::Series);

/// Weak, so that a traceback which holds it does not keep the scratch alive.
#[pyclass(frozen)]
pub struct Stage(Weak<ambizarr::Stage>);

fn filling(fill: &Py<PyAny>) -> impl FnMut(&Arc<ambizarr::Stage>) -> ambizarr::Result<()> {
    |stage| bridge::ask(|py| fill.call1(py, (Stage(Arc::downgrade(stage)),)).map(drop))
}

fn ends(range: &Range<i64>) -> (i64, i64) {
    (range.start, range.end)
}

#[pymethods]
impl Series {
    fn paths(&self, py: Python) -> PyResult<Vec<String>> {
        released(py, || self.0.paths())
    }

    fn remembered_step(&self, py: Python) -> PyResult<Option<String>> {
        released(py, || self.0.remembered_step())
    }

    fn spaced(
        &self,
        step: Option<&str>,
        stored: Option<f64>,
        ruler: Vec<u8>,
        allow_gap: bool,
    ) -> Self {
        let series = self.0.clone().maybe(step, ambizarr::Series::step);
        Self(series.stored_step(stored).ruler(ruler).allow_gap(allow_gap))
    }

    fn within(&self, dimension: &str, ranges: Vec<(i64, i64)>) -> Self {
        Self(self.0.clone().within(dimension, ranges.iter().map(|own| own.0..own.1).collect()))
    }

    /// `name` spells the label at a position in the data.
    fn write(&self, py: Python, labels: &[u8], name: Py<PyAny>, fill: Py<PyAny>) -> PyResult<()> {
        let name =
            |at: usize| bridge::ask(|py| name.call1(py, (at,))?.extract(py)).unwrap_or_default();
        released(py, || self.0.write_bytes(labels, &name, filling(&fill)))
    }

    fn extend(
        &self,
        py: Python,
        count: u64,
        in_front: bool,
        fill: Py<PyAny>,
    ) -> PyResult<(i64, i64)> {
        released(py, || self.0.extend(count, in_front, filling(&fill))).map(|taken| ends(&taken))
    }

    fn gap(&self, py: Python, labels: &[u8]) -> PyResult<u64> {
        released(py, || self.0.gap(labels))
    }

    fn keep(&self, py: Python, first: Option<&[u8]>, last: Option<&[u8]>) -> PyResult<()> {
        released(py, || self.0.keep_bytes([first, last]).map(drop))
    }
}

impl Stage {
    fn get(&self) -> PyResult<Arc<ambizarr::Stage>> {
        self.0.upgrade().ok_or_else(|| PyValueError::new_err("the write has ended"))
    }
}

#[pymethods]
impl Stage {
    /// An array's scratch, and where that lies relative to the array.
    fn array(&self, path: &str, is_whole: bool) -> PyResult<(Array, String)> {
        let stage = self.get()?;
        let array = if is_whole { stage.whole_array(path) } else { stage.array(path) };
        Ok((Array(array.map_err(raise)?), stage.scratch_path()))
    }

    fn runs(&self) -> PyResult<Vec<(i64, i64)>> {
        Ok(self.get()?.runs().iter().map(ends).collect())
    }

    fn growth(&self) -> PyResult<Vec<(i64, i64)>> {
        Ok(self.get()?.growth().iter().map(ends).collect())
    }
}
