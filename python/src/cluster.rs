//! Tasks between the engine and Dask.

use ambizarr::Executor;
use pyo3::prelude::*;

use crate::bridge::{self, released};
use crate::store::Store;

/// The paths of a task's stores, and the task as text.
pub type Message = (Vec<String>, String);

pub fn messages(tasks: Vec<ambizarr::Message>) -> Vec<Message> {
    tasks.into_iter().map(|own| (own.stores, own.text)).collect()
}

/// `submit` takes messages, and yields the number and the reply of each as it ends.
pub fn executor(submit: Option<Py<PyAny>>) -> Executor {
    let Some(submit) = submit else { return Executor::default() };
    Executor::cluster(move |tasks| {
        let tasks = (messages(tasks),);
        let replies = bridge::ask(|py| Ok(submit.bind(py).call1(tasks)?.try_iter()?.unbind()))?;
        Ok(std::iter::from_fn(move || {
            let next =
                |py: Python| replies.bind(py).clone().next().map(|own| own?.extract()).transpose();
            bridge::ask(next).transpose()
        }))
    })
}

#[pyfunction]
pub fn run_task(py: Python, stores: Vec<PyRef<Store>>, text: &str) -> PyResult<String> {
    let stores = Vec::from_iter(stores.iter().map(|own| own.0.clone()));
    released(py, || ambizarr_ome::run_task(&stores, text))
}
