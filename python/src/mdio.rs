use std::collections::BTreeMap;
use std::path::PathBuf;

use ambizarr::ErrorKind;
use ambizarr::internal::Optional;
use ambizarr::internal::json;
use ambizarr_mdio::segy::{self, Export, Import, Source};
use ambizarr_mdio::{Selector, Spec};
use pyo3::exceptions::PyKeyError;
use pyo3::prelude::*;

use crate::array::Array;
use crate::bridge::{self, parsed, raise, released};
use crate::store::Store;

#[pyclass(frozen)]
pub struct Dataset(ambizarr_mdio::Dataset);

#[pyclass(frozen)]
pub struct Matches(ambizarr_mdio::Matches);

#[derive(FromPyObject)]
#[pyo3(from_item_all)]
struct ImportOptions<'py> {
    template: Option<String>,
    header: String,
    interval: Option<String>,
    sample_format: Option<String>,
    duplicates: bool,
    unbinned: Vec<String>,
    wrap_channels: bool,
    fast: Vec<String>,
    replace: bool,
    chunks: Option<Vec<u64>>,
    shards: Option<Vec<u64>>,
    compressor: Option<String>,
    memory: Bound<'py, PyAny>,
    add: bool,
    fill_gaps: bool,
    allow_sparse: bool,
    dry_run: bool,
    overwrite: bool,
}

/// Like [`released`], for work in which what is not found is a name or a value, not a file.
fn looked_up<T: Send>(
    py: Python,
    work: impl FnOnce() -> ambizarr::Result<T> + Send,
) -> PyResult<T> {
    released(py, || match work() {
        Err(error) if error.kind() == ErrorKind::NotFound => {
            Ok(Err(PyKeyError::new_err(error.to_string())))
        }
        outcome => outcome.map(Ok),
    })?
}

#[pymethods]
impl Dataset {
    #[staticmethod]
    fn create(py: Python, store: &Store, spec: &str, overwrite: bool) -> PyResult<Self> {
        released(py, || ambizarr_mdio::Dataset::create(&Spec::parse(spec)?, &store.0, overwrite))
            .map(Self)
    }

    #[staticmethod]
    fn create_from_file(
        py: Python,
        store: &Store,
        spec: PathBuf,
        overwrite: bool,
    ) -> PyResult<Self> {
        released(py, || ambizarr_mdio::Dataset::create(&Spec::read(&spec)?, &store.0, overwrite))
            .map(Self)
    }

    #[staticmethod]
    fn open(py: Python, store: &Store) -> PyResult<Self> {
        released(py, || ambizarr_mdio::Dataset::open(&store.0)).map(Self)
    }

    #[staticmethod]
    fn import_segy(
        py: Python,
        store: &Store,
        files: Vec<PathBuf>,
        given: ImportOptions,
    ) -> PyResult<Self> {
        let import = Import::new(files)
            .header(given.header.parse().map_err(raise)?)
            .maybe(given.template.as_deref(), Import::template)
            .maybe(given.interval.as_deref(), Import::interval)
            .maybe(given.sample_format.as_deref(), Import::sample_format)
            .maybe(given.chunks.as_deref(), Import::chunks)
            .maybe(given.shards.as_deref(), Import::shards)
            .maybe(parsed(given.compressor.as_deref())?, Import::compressor)
            .memory(bridge::byte_count(&given.memory)?)
            .duplicates(given.duplicates)
            .unbinned(&given.unbinned)
            .wrap_channels(given.wrap_channels)
            .fast(&given.fast)
            .replace(given.replace)
            .add(given.add)
            .fill_gaps(given.fill_gaps)
            .allow_sparse(given.allow_sparse)
            .dry_run(given.dry_run)
            .overwrite(given.overwrite);
        released(py, || import.run(&store.0)).map(|report| Self(report.dataset))
    }

    #[staticmethod]
    fn scan_segy(py: Python, file: PathBuf, settings: Vec<(String, String)>) -> PyResult<String> {
        let file = Source::from(file).storage_options(crate::store::with_settings(settings));
        released(py, || segy::scan(file)).map(|scan| scan.to_json().to_string())
    }

    /// Writes what is selected.
    fn export_segy(
        &self,
        py: Python,
        file: PathBuf,
        header: &str,
        variable: Option<&str>,
        overwrite: bool,
        sync: bool,
    ) -> PyResult<u64> {
        let export = Export::default().header(header.parse().map_err(raise)?);
        let export = export.maybe(variable, Export::variable);
        released(py, || export.overwrite(overwrite).sync(sync).run(&self.0, &file))
    }

    fn names(&self) -> Vec<&str> {
        self.0.names().collect()
    }

    fn variable(&self, py: Python, name: &str) -> PyResult<Array> {
        looked_up(py, || self.0.variable(name).cloned()).map(Array)
    }

    /// Each dimension, with its bounds.
    fn dimensions(&self) -> PyResult<Vec<(String, i64, i64)>> {
        let bounds = |name: String| self.0.range(&name).map(|range| (name, range.start, range.end));
        self.0.dimensions().into_iter().map(bounds).collect::<Result<_, _>>().map_err(raise)
    }

    fn narrow(&self, picks: BTreeMap<String, Vec<i64>>) -> PyResult<Self> {
        picks
            .into_iter()
            .try_fold(self.0.clone(), |dataset, (name, picks)| dataset.isel(&name, picks))
            .map(Self)
            .map_err(raise)
    }

    fn is_per_trace(&self, variable: &str) -> bool {
        self.0.is_per_trace(variable)
    }

    /// Selects by some `values`, or else by those between two ends.
    fn sel(
        &self,
        variable: &str,
        values: Option<Vec<f64>>,
        first: Option<f64>,
        last: Option<f64>,
    ) -> PyResult<Self> {
        let selector = values.map_or(Selector::Between(first, last), Selector::Values);
        self.0.sel(variable, &selector).map(Self).map_err(raise)
    }

    fn selected_traces(&self, py: Python) -> PyResult<Vec<u8>> {
        released(py, || self.0.selected_traces())
    }

    fn dimensions_of_shape(&self, shape: Vec<u64>) -> PyResult<Vec<String>> {
        self.0.dimensions_of_shape(&shape).map_err(raise)
    }

    /// `elements` takes a block's lower and upper bounds, and gives its bytes.
    fn set_variable(
        &self,
        py: Python,
        name: &str,
        dimensions: Vec<String>,
        descr: &str,
        metadata: &str,
        elements: Py<PyAny>,
    ) -> PyResult<Self> {
        let (mut dataset, data_type) = (self.0.clone(), crate::array::data_type(descr)?);
        let metadata = bridge::object(metadata)?;
        let block = |block: &ambizarr::Region| {
            bridge::ask(|py| {
                let bytes = elements.call1(py, (block.lower(), block.upper()))?;
                Ok(bytes.extract::<&[u8]>(py)?.to_vec())
            })
        };
        released(py, || dataset.set_variable(name, &dimensions, &data_type, &metadata, block))?;
        Ok(Self(dataset))
    }

    fn locate_values(
        &self,
        py: Python,
        variable: &str,
        values: Vec<f64>,
    ) -> PyResult<(String, Vec<i64>)> {
        looked_up(py, || self.0.locate(variable, &Selector::Values(values)))
    }

    fn locate_between(
        &self,
        py: Python,
        variable: &str,
        first: Option<f64>,
        last: Option<f64>,
    ) -> PyResult<(String, Vec<i64>)> {
        looked_up(py, || self.0.locate(variable, &Selector::Between(first, last)))
    }

    fn matching(&self, py: Python, conditions: Vec<(String, f64)>) -> PyResult<Matches> {
        let conditions: Vec<_> =
            conditions.iter().map(|(name, value)| (name.as_str(), *value)).collect();
        looked_up(py, || self.0.matching(&conditions)).map(Matches)
    }

    fn metadata(&self) -> String {
        json::print(&self.0.metadata())
    }

    fn edit_attributes(&self, py: Python, set: &str, remove: Vec<String>) -> PyResult<Self> {
        let (mut dataset, edit) = (self.0.clone(), bridge::edit(set, remove)?);
        released(py, || dataset.update_attributes(edit)).map(|()| Self(dataset))
    }

    fn variable_metadata(&self, name: &str) -> PyResult<String> {
        self.0.variable_metadata(name).map(|metadata| json::print(&metadata)).map_err(raise)
    }

    fn update_variable_metadata(&self, py: Python, name: &str, changes: &str) -> PyResult<Self> {
        let (mut dataset, changes) = (self.0.clone(), bridge::object(changes)?);
        released(py, || dataset.update_variable_metadata(name, &changes)).map(|()| Self(dataset))
    }

    fn delete(&self, py: Python) -> PyResult<()> {
        released(py, || self.0.clone().delete())
    }
}

#[pymethods]
impl Matches {
    fn dimensions(&self) -> Vec<String> {
        self.0.dimensions().to_vec()
    }

    /// The first cell of each run, and its length.
    fn runs(&self) -> Vec<(&[i64], u64)> {
        self.0.runs().iter().map(|run| (run.lower(), run.size())).collect()
    }

    fn sorted_by(&self, py: Python, variable: &str) -> PyResult<Self> {
        looked_up(py, || self.0.sorted_by(variable)).map(Self)
    }

    fn read(&self, py: Python, variable: &str) -> PyResult<(Vec<u64>, Vec<u8>)> {
        looked_up(py, || self.0.read_bytes(variable))
    }
}
