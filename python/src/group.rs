use ambizarr::internal::json;
use ambizarr_tree::Tree;
use pyo3::prelude::*;

use crate::array::{Array, Description};
use crate::bridge::{self, parsed, released};
use crate::change::Change;
use crate::series::Series;
use crate::store::Store;

#[pyclass(frozen)]
pub struct Group(pub ambizarr::Group);

#[pymethods]
impl Group {
    #[staticmethod]
    fn create(py: Python, store: &Store, attributes: &str, overwrite: bool) -> PyResult<Self> {
        let attributes = bridge::object(attributes)?;
        released(py, || ambizarr::Group::create(&store.0, attributes, overwrite)).map(Self)
    }

    #[staticmethod]
    fn open(py: Python, store: &Store) -> PyResult<Self> {
        released(py, || ambizarr::Group::open(&store.0)).map(Self)
    }

    fn is_volume(&self) -> bool {
        ambizarr_ome::Volume::describes(&self.0)
    }

    fn is_dataset(&self) -> bool {
        ambizarr_mdio::Dataset::describes(&self.0)
    }

    fn members(&self, py: Python) -> PyResult<Vec<String>> {
        Ok(released(py, || self.0.members())?.into_keys().collect())
    }

    fn attributes(&self) -> String {
        json::print(&self.0.attributes())
    }

    fn edit_attributes(&self, py: Python, set: &str, remove: Vec<String>) -> PyResult<Self> {
        let (mut group, edit) = (self.0.clone(), bridge::edit(set, remove)?);
        released(py, || group.update_attributes(edit)).map(|()| Self(group))
    }

    /// A volume or a dataset takes the change in its own way.
    fn apply(&self, py: Python, change: &Change) -> PyResult<()> {
        released(py, || Tree::open(self.0.store())?.apply(&change.0).map(drop))
    }

    fn put(&self, py: Python, name: &str, given: Description, fill: Py<PyAny>) -> PyResult<()> {
        let builder = given.builder()?;
        let fill = |array: &ambizarr::Array| {
            bridge::ask(|py| fill.call1(py, (Array(array.clone()),)).map(drop))
        };
        released(py, || self.0.put(name, builder, given.overwrite, fill))
    }

    /// The coordinate array `name` of the nearest group above that has one.
    fn inherited(&self, py: Python, name: &str) -> PyResult<Option<Array>> {
        released(py, || Ok(self.0.inherited(name).map(|(_, labels)| Array(labels))))
    }

    fn series(&self, dimension: &str, form: Option<&str>) -> PyResult<Series> {
        Ok(Series(self.0.series(dimension).form(parsed(form)?)))
    }
}
