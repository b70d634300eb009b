//! Errors, signals and JSON between the two languages.

use std::cell::Cell;
use std::str::FromStr;

use ambizarr::internal::{Optional, json, parallel};
use ambizarr::{Error, ErrorKind, JsonObject, Listener, Region, Selection};
use numpy::PyReadonlyArray1;
use pyo3::exceptions::*;
use pyo3::prelude::*;
use serde_json::Value;

pyo3::create_exception!(
    ambizarr,
    CorruptDataError,
    PyValueError,
    "Stored data or metadata is damaged."
);

thread_local! {
    /// What a signal handler raised while the engine was at work.
    static RAISED: Cell<Option<PyErr>> = const { Cell::new(None) };
}

pub fn raise(error: Error) -> PyErr {
    let message = error.worded(crate::wording::word);
    match error.kind() {
        ErrorKind::NotFound => PyFileNotFoundError::new_err(message),
        ErrorKind::AlreadyExists => PyFileExistsError::new_err(message),
        ErrorKind::InvalidInput | ErrorKind::Unsupported => PyValueError::new_err(message),
        ErrorKind::OutOfBounds => PyIndexError::new_err(message),
        ErrorKind::Corrupt => CorruptDataError::new_err(message),
        ErrorKind::PermissionDenied => PyPermissionError::new_err(message),
        _ => PyOSError::new_err(message),
    }
}

/// Runs `work` without the interpreter's lock, and lets Ctrl-C stop it.
pub fn released<T: Send>(
    py: Python,
    work: impl FnOnce() -> ambizarr::Result<T> + Send,
) -> PyResult<T> {
    let is_signalled = || {
        let outcome = Python::try_attach(|py| py.check_signals());
        let raised = RAISED.take().or(outcome.and_then(Result::err));
        let stop = raised.is_some();
        RAISED.set(raised);
        stop
    };
    let outcome = py.detach(|| parallel::interruptible(is_signalled, work));
    RAISED.take().map_or_else(|| outcome.map_err(raise), Err)
}

/// Runs `work`, which asks between its steps whether to stop: on Ctrl-C, or once `stop()` is true.
pub fn until<T: Send>(
    py: Python,
    stop: &Py<PyAny>,
    work: impl FnOnce(&dyn Fn() -> bool) -> ambizarr::Result<T> + Send,
) -> PyResult<T> {
    let should_stop = || {
        let asked = Python::try_attach(|py| {
            RAISED.take().map_or_else(|| py.check_signals(), Err)?;
            stop.call0(py)?.is_truthy(py)
        });
        asked.unwrap_or(Ok(true)).unwrap_or_else(|raised| {
            RAISED.set(Some(raised));
            true
        })
    };
    let outcome = py.detach(|| work(&should_stop));
    let raised = RAISED.take().filter(|raised| !raised.is_instance_of::<PyKeyboardInterrupt>(py));
    raised.map_or_else(|| outcome.map_err(raise), Err)
}

/// Calls `work`, and hands its notices and progress to the two functions, from any thread.
#[pyfunction]
pub fn listen<'py>(
    work: &Bound<'py, PyAny>,
    on_notice: Py<PyAny>,
    on_progress: Option<Py<PyAny>>,
) -> PyResult<Bound<'py, PyAny>> {
    let listener = Listener::default()
        .on_notice(move |notice| call(&on_notice, (notice.worded(crate::wording::word),)))
        .maybe(on_progress, |listener, hear| {
            listener.on_progress(move |at| call(&hear, (at.unit, at.done, at.total)))
        });
    listener.during(|| work.call0())
}

/// Calls a listener. What it raises on the calling thread, as Ctrl-C does, ends the work.
pub fn call(listener: &Py<PyAny>, arguments: impl for<'py> pyo3::call::PyCallArgs<'py>) {
    if let Some(Err(raised)) = Python::try_attach(|py| listener.call1(py, arguments)) {
        RAISED.set(Some(raised));
    }
}

/// Runs Python code on behalf of the work. What it raises ends the work.
pub fn ask<T>(code: impl FnOnce(Python) -> PyResult<T>) -> ambizarr::Result<T> {
    Python::attach(|py| RAISED.take().map_or_else(|| code(py), Err)).map_err(|raised: PyErr| {
        let error = ambizarr::error!(Interrupted, "a worker failed: {raised}");
        RAISED.set(Some(raised));
        error
    })
}

pub fn parsed<T: FromStr<Err = Error>>(text: Option<&str>) -> PyResult<Option<T>> {
    text.map(str::parse).transpose().map_err(raise)
}

pub fn value(text: &str) -> PyResult<Value> {
    json::parse(text.as_bytes()).map_err(|error| PyValueError::new_err(error.to_string()))
}

pub fn object(text: &str) -> PyResult<JsonObject> {
    match value(text)? {
        Value::Object(members) => Ok(members),
        _ => Err(PyTypeError::new_err("attributes must be a mapping")),
    }
}

/// An edit of attributes: members to set, and names to remove.
pub fn edit(
    set: &str,
    remove: Vec<String>,
) -> PyResult<impl Fn(&mut JsonObject) -> ambizarr::Result<()> + Send + Sync + use<>> {
    let set = object(set)?;
    Ok(move |attributes: &mut JsonObject| {
        attributes.retain(|name, _| !remove.contains(name));
        attributes.extend(set.clone());
        Ok(())
    })
}

/// A number of bytes, or a text such as `1GiB`.
pub fn byte_count(size: &Bound<PyAny>) -> PyResult<u64> {
    let Ok(text) = size.extract::<String>() else { return size.extract() };
    let size = text.parse::<bytesize::ByteSize>().map(|size| size.as_u64());
    size.map_err(|_| PyValueError::new_err(format!("`{text}` is not a size such as 512MiB")))
}

/// The coordinates picked on one axis.
#[derive(FromPyObject)]
pub enum Pick<'py> {
    Range(i64, i64, u64),
    List(PyReadonlyArray1<'py, i64>),
}

pub fn selection(picks: &[Pick]) -> PyResult<Selection> {
    let hull = picks
        .iter()
        .map(|pick| if let Pick::Range(start, stop, _) = *pick { start..stop } else { 0..0 });
    let mut selection = Selection::from(Region::new(hull).map_err(raise)?);
    for (axis, pick) in picks.iter().enumerate() {
        selection = match pick {
            Pick::Range(.., step) => selection.step(axis, *step),
            Pick::List(list) => selection.list(axis, list.as_slice()?),
        }
        .map_err(raise)?;
    }
    Ok(selection)
}

pub fn region(at: &[i64], shape: &[u64]) -> PyResult<Region> {
    Region::at(at, shape).map_err(raise)
}

/// A region's first coordinate and its shape.
pub type Corners = (Vec<i64>, Vec<u64>);
