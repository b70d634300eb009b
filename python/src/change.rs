use ambizarr::{Axis, Store};
use pyo3::prelude::*;

use crate::bridge::{parsed, raise};

#[pyclass(frozen)]
pub struct Change(pub ambizarr::Change);

#[derive(FromPyObject)]
enum AxisName {
    Index(usize),
    Name(String),
}

impl From<AxisName> for Axis {
    fn from(axis: AxisName) -> Self {
        match axis {
            AxisName::Index(index) => Self::Index(index),
            AxisName::Name(name) => Self::Name(name),
        }
    }
}

#[pymethods]
impl Change {
    #[staticmethod]
    fn grow(axis: AxisName, before: u64, after: u64) -> Self {
        Self(ambizarr::Change::grow(axis, before, after))
    }

    #[staticmethod]
    fn extend(axis: AxisName, count: u64, in_front: bool) -> Self {
        Self(ambizarr::Change::extend(axis, count, in_front))
    }

    #[staticmethod]
    fn trim(axis: AxisName, before: u64, after: u64) -> Self {
        Self(ambizarr::Change::trim(axis, before, after))
    }

    #[staticmethod]
    fn resize(axis: AxisName, lower: Option<i64>, upper: Option<i64>, allow_trim: bool) -> Self {
        Self(ambizarr::Change::resize(axis, lower, upper).allow_trim(allow_trim))
    }

    #[staticmethod]
    fn resize_all(bounds: Vec<(Option<i64>, Option<i64>)>, allow_trim: bool) -> Self {
        Self(ambizarr::Change::resize_all(bounds).allow_trim(allow_trim))
    }

    #[staticmethod]
    fn translate(by: Vec<i64>) -> Self {
        Self(ambizarr::Change::translate(&by))
    }

    #[staticmethod]
    fn convert(form: &str) -> PyResult<Self> {
        Ok(Self(ambizarr::Change::convert(form.parse().map_err(raise)?)))
    }

    fn form(&self, form: Option<&str>) -> PyResult<Self> {
        Ok(Self(self.0.clone().form(parsed(form)?)))
    }

    /// What it makes of an array's `zarr.json`, for stores that only zarr-python can reach.
    fn rewrite(&self, document: &[u8]) -> PyResult<Vec<u8>> {
        let (store, name) = (Store::memory(), "zarr.json");
        let rewrite = || {
            store.update(name, |_| Ok(Some(document.to_vec())))?;
            ambizarr::Array::open(&store)?.apply(&self.0)?;
            Ok(store.get(name)?.unwrap_or_default())
        };
        rewrite().map_err(raise)
    }
}
