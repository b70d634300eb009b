use std::sync::Mutex;
use std::time::Duration;

use ambizarr::internal::parallel::wait_for;
use ambizarr::{Result, error};
use ambizarr_ome::StreamOptions;
use numpy::PyReadonlyArray1;
use pyo3::prelude::*;

use crate::bridge::{raise, released};
use crate::volume::Volume;

/// `None` once it is closed.
#[pyclass(frozen)]
pub struct Stream(Mutex<Option<ambizarr_ome::Stream>>);

impl Stream {
    fn with<T>(&self, work: impl FnOnce(&mut ambizarr_ome::Stream) -> Result<T>) -> Result<T> {
        work(
            wait_for(&self.0)?
                .as_mut()
                .ok_or_else(|| error!(InvalidInput, "the stream is closed"))?,
        )
    }
}

#[pymethods]
impl Stream {
    #[new]
    fn new(py: Python, volume: &Volume, at: Vec<i64>, step: i64, latency: &str) -> PyResult<Self> {
        let latency = ambizarr_image::units::duration(latency).map_err(raise)?;
        let options = StreamOptions::default().at(&at).step(step);
        let (mut volume, options) =
            (volume.0.clone(), options.latency(Duration::from_secs_f64(latency)));
        released(py, || volume.stream(&options)).map(|stream| Self(Mutex::new(Some(stream))))
    }

    fn append(&self, py: Python, shape: Vec<u64>, data: PyReadonlyArray1<u8>) -> PyResult<i64> {
        let data = data.as_slice()?;
        released(py, || self.with(|stream| stream.append_bytes(&shape, data)))
    }

    fn flush(&self, py: Python) -> PyResult<()> {
        released(py, || self.with(ambizarr_ome::Stream::flush))
    }

    fn close(&self, py: Python) -> PyResult<()> {
        released(py, || wait_for(&self.0)?.take().map_or(Ok(()), ambizarr_ome::Stream::finish))
    }
}
