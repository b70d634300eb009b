use std::sync::{PoisonError, RwLock};

use ambizarr::internal::Optional;
use ambizarr::internal::json;
use ambizarr::{ArrayBuilder, DataType, Error, ErrorKind};
use ambizarr_ome::Volume;
use numpy::{PyReadonlyArray1, PyReadwriteArray1};
use pyo3::prelude::*;

use crate::bridge::{self, Pick, parsed, raise, region, released, selection};
use crate::change::Change;
use crate::store::Store;

#[pyclass(frozen)]
pub struct Array(pub ambizarr::Array);

/// A NumPy `descr`, as JSON.
pub fn data_type(descr: &str) -> PyResult<DataType> {
    Ok(DataType::from_numpy(&bridge::value(descr)?).map_err(raise)?.0)
}

#[derive(FromPyObject)]
#[pyo3(from_item_all)]
pub struct Description {
    shape: Vec<u64>,
    descr: String,
    chunks: Option<Vec<u64>>,
    shards: Option<Vec<u64>>,
    lower: Option<Vec<i64>>,
    form: Option<String>,
    compressor: String,
    checksum: bool,
    fill_value: Option<String>,
    dimension_names: Option<Vec<String>>,
    attributes: String,
    pub overwrite: bool,
}

impl Array {
    /// A new handle, after `change` has moved the bounds. A volume's level cannot move alone.
    fn resized<T: Send>(
        &self,
        py: Python,
        change: impl FnOnce(&mut ambizarr::Array) -> ambizarr::Result<T> + Send,
    ) -> PyResult<(Self, T)> {
        let mut array = self.0.clone();
        let changed =
            released(py, || Volume::check_not_a_level(&array).and_then(|()| change(&mut array)))?;
        Ok((Self(array), changed))
    }
}

impl Description {
    pub fn builder(&self) -> PyResult<ArrayBuilder> {
        let fill_value = self.fill_value.as_deref().map(bridge::value).transpose()?;
        Ok(ambizarr::Array::builder(&self.shape, data_type(&self.descr)?)
            .maybe(self.chunks.as_deref(), ArrayBuilder::chunks)
            .maybe(self.shards.as_deref(), ArrayBuilder::shards)
            .maybe(self.lower.as_deref(), ArrayBuilder::lower)
            .maybe(self.dimension_names.clone(), ArrayBuilder::dimension_names)
            .maybe(fill_value, ArrayBuilder::fill_value)
            .form(parsed(self.form.as_deref())?)
            .compressor(self.compressor.parse().map_err(raise)?)
            .checksum(self.checksum)
            .attributes(bridge::object(&self.attributes)?))
    }
}

#[pymethods]
impl Array {
    #[staticmethod]
    fn create(py: Python, store: &Store, given: Description) -> PyResult<Self> {
        let builder = given.builder()?.overwrite(given.overwrite);
        released(py, || builder.create(&store.0)).map(Self)
    }

    #[staticmethod]
    fn open(py: Python, store: &Store) -> PyResult<Self> {
        released(py, || ambizarr::Array::open(&store.0)).map(Self)
    }

    #[staticmethod]
    fn restore(store: &Store, state: &str) -> PyResult<Self> {
        ambizarr::Array::restore(&store.0, &bridge::value(state)?).map(Self).map_err(raise)
    }

    fn state(&self) -> String {
        json::print(&self.0.state())
    }

    fn bounds(&self) -> (&[i64], &[i64]) {
        (self.0.bounds().lower(), self.0.bounds().upper())
    }

    fn origin(&self) -> Vec<i64> {
        self.0.origin()
    }

    fn form(&self) -> String {
        self.0.form().to_string()
    }

    /// The type's name, and its NumPy `descr` as JSON if it has one.
    fn dtype(&self) -> (String, Option<String>) {
        (self.0.dtype().to_string(), self.0.dtype().to_numpy().map(|descr| descr.to_string()))
    }

    fn fill_value(&self) -> &[u8] {
        self.0.fill_value()
    }

    fn chunks(&self) -> Vec<u64> {
        self.0.chunks()
    }

    fn shards(&self) -> Option<Vec<u64>> {
        self.0.shards()
    }

    fn dimension_names(&self) -> Vec<Option<String>> {
        self.0.dimension_names().to_vec()
    }

    fn axis(&self, name: &str) -> PyResult<usize> {
        self.0.axis(name).map_err(raise)
    }

    fn object_lengths(&self, axis: usize, start: i64, stop: i64) -> Vec<u64> {
        self.0.object_lengths(axis, start..stop)
    }

    fn attributes(&self) -> String {
        json::print(&self.0.attributes())
    }

    fn edit_attributes(&self, py: Python, set: &str, remove: Vec<String>) -> PyResult<Self> {
        let (mut array, edit) = (self.0.clone(), bridge::edit(set, remove)?);
        released(py, || array.update_attributes(edit)).map(|()| Self(array))
    }

    fn apply(&self, py: Python, change: &Change) -> PyResult<Self> {
        self.resized(py, |array| array.apply(&change.0)).map(|own| own.0)
    }

    fn grow_to(
        &self,
        py: Python,
        at: Vec<i64>,
        shape: Vec<u64>,
        form: Option<&str>,
    ) -> PyResult<Self> {
        let (region, form) = (region(&at, &shape)?, parsed(form)?);
        if region.is_empty() || self.0.bounds().contains(&region) {
            return Ok(Self(self.0.clone()));
        }
        self.resized(py, |array| array.grow_to(&region, form)).map(|(array, ())| array)
    }

    /// Also gives the coordinate of the first new layer.
    fn add_layers(
        &self,
        py: Python,
        axis: usize,
        count: u64,
        in_front: bool,
        form: Option<&str>,
    ) -> PyResult<(Self, i64)> {
        let form = parsed(form)?;
        self.resized(py, |array| Ok(array.add_layers(axis, count, in_front, form)?.start))
    }

    fn check_can_write(&self, at: Vec<i64>, shape: Vec<u64>) -> PyResult<()> {
        self.0.check_can_write(&region(&at, &shape)?).map_err(raise)
    }

    fn read(&self, py: Python, picks: Vec<Pick>, mut into: PyReadwriteArray1<u8>) -> PyResult<()> {
        let (selection, into) = (selection(&picks)?, into.as_slice_mut()?);
        released(py, || Volume::guard(self.0.clone()).read_into(selection, into))
    }

    fn read_strings(&self, py: Python, picks: Vec<Pick>) -> PyResult<Vec<Vec<u8>>> {
        let selection = selection(&picks)?;
        released(py, || self.0.read_strings(selection))
    }

    fn write(
        &self,
        py: Python,
        picks: Vec<Pick>,
        data: PyReadonlyArray1<u8>,
        offset: usize,
        strides: Vec<isize>,
    ) -> PyResult<()> {
        let (selection, data) = (selection(&picks)?, data.as_slice()?);
        let regions = || selection.boxes(self.0.bounds().rank().saturating_sub(2));
        let write =
            |array: &ambizarr::Array| array.write_strided(&selection, data, offset, &strides);
        released(py, || Volume::write_array(&self.0, regions, write))
    }

    /// Writes a block of a volume's level 0, whose record and pyramid are left to later tasks.
    fn write_part(
        &self,
        py: Python,
        at: Vec<i64>,
        shape: Vec<u64>,
        data: PyReadonlyArray1<u8>,
    ) -> PyResult<()> {
        let (region, data) = (region(&at, &shape)?, data.as_slice()?);
        released(py, || Volume::guard(self.0.clone()).write_bytes(&region, data))
    }

    fn write_strings(&self, py: Python, picks: Vec<Pick>, data: Vec<Vec<u8>>) -> PyResult<()> {
        let selection = selection(&picks)?;
        released(py, || self.0.write_strings(selection, &data))
    }

    fn batch(&self, memory: &Bound<PyAny>) -> PyResult<Batch> {
        Ok(Batch(RwLock::new(Some(self.0.batch(bridge::byte_count(memory)?)))))
    }

    fn commit(&self, py: Python, batch: &Batch) -> PyResult<Self> {
        let mut array = self.0.clone();
        let commit = || {
            let batch = batch.take()?;
            let regions = batch.regions();
            if !regions.iter().all(|region| array.bounds().contains(region)) {
                Volume::check_not_a_level(&array)?;
                return array.commit(batch).map(drop);
            }
            Volume::write_array(&array, || regions, |array| array.clone().commit(batch).map(drop))
        };
        released(py, commit).map(|()| Self(array))
    }
}

#[pyclass(frozen)]
pub struct Batch(RwLock<Option<ambizarr::Batch>>);

fn ended() -> Error {
    Error::new(ErrorKind::InvalidInput, "the batch has ended; write to it inside its `with` block")
}

impl Batch {
    pub fn take(&self) -> ambizarr::Result<ambizarr::Batch> {
        self.0.write().unwrap_or_else(PoisonError::into_inner).take().ok_or_else(ended)
    }
}

#[pymethods]
impl Batch {
    fn write(
        &self,
        py: Python,
        at: Vec<i64>,
        shape: Vec<u64>,
        data: PyReadonlyArray1<u8>,
        grow: bool,
    ) -> PyResult<()> {
        let (region, data) = (region(&at, &shape)?, data.as_slice()?);
        released(py, || {
            let batch = self.0.read().unwrap_or_else(PoisonError::into_inner);
            let batch = batch.as_ref().ok_or_else(ended)?;
            if grow {
                batch.cover(&region)?;
            }
            batch.write_bytes(&region, data)
        })
    }

    fn discard(&self, py: Python) {
        py.detach(|| drop(self.take()));
    }
}
