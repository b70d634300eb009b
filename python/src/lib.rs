//! The native part of the Python package. It converts and calls; `python/ambizarr` gives it a face.
//!
//! Handles here never change. A method that would change one returns the new handle.

mod array;
mod bridge;
mod change;
mod cluster;
mod gate;
mod group;
mod ingest;
mod mdio;
mod series;
mod store;
mod stream;
mod tree;
mod view;
mod volume;
mod wording;

#[pyo3::pymodule]
mod _native {
    use pyo3::prelude::*;

    #[pymodule_export]
    use crate::{
        array::{Array, Batch},
        bridge::{CorruptDataError, listen},
        change::Change,
        cluster::run_task,
        gate::Gate,
        group::Group,
        ingest::Ingest,
        mdio::{Dataset, Matches},
        store::Store,
        stream::Stream,
        tree::{abandon, copy, status, upgrade, verify},
        view::View,
        volume::Volume,
    };

    #[pymodule_export]
    const VERSION: &str = env!("CARGO_PKG_VERSION");

    #[pyfunction]
    fn run_command(py: Python, words: Vec<std::ffi::OsString>) -> u8 {
        py.detach(|| ambizarr_cli::run(words))
    }

    #[pyfunction]
    fn set_threads(threads: usize) {
        ambizarr::set_threads(threads);
    }
}
