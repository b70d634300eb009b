//! A worker's side of an ingest, a copy or a check.

use ambizarr::internal::{run_copy_job, workers};
use ambizarr::{Array, Result, Store, error};
use ambizarr_ome::{Ingest, Volume};
use serde_json::Value;

/// Runs a job, given the `stores` that it names.
pub fn run_job(stores: &[Store], job: &Value) -> Result<Value> {
    match (job["kind"].as_str(), &workers::as_sent(stores, job)?[..]) {
        (Some("draw"), [store]) => Ingest::run_draw_job(store, job),
        (Some("derive"), [store]) => Volume::run_derive_job(store, job),
        (Some("check"), [store]) => Array::run_check_job(store, job),
        (Some("compare"), [store]) => Volume::run_compare_job(store, job),
        (Some("copy"), [from, to]) => run_copy_job([from, to], job),
        _ => Err(error!(
            InvalidInput,
            "a job is not understood; run the same release on all workers"
        )),
    }
}
