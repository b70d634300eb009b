use ambizarr::internal::{Optional, json};
use ambizarr::{CopyOptions, Problem};
use ambizarr_ome::{Container, Volume};
use ambizarr_tree::Tree;
use pyo3::prelude::*;

use crate::bridge::{byte_count, parsed, raise, released};
use crate::cluster::executor;
use crate::store::Store;

#[derive(FromPyObject)]
#[pyo3(from_item_all)]
pub struct Copying<'py> {
    layout: Option<String>,
    memory: Option<Bound<'py, PyAny>>,
    chunks: Option<Vec<u64>>,
    /// Empty for no shards.
    shards: Option<Vec<u64>>,
    compressor: Option<String>,
    checksum: Option<bool>,
    form: Option<String>,
    link: bool,
    pad: bool,
    region: Option<Vec<(Option<i64>, Option<i64>)>>,
    zarr_format: Option<u8>,
    ome_version: Option<String>,
    rebuild_levels: bool,
    overwrite: bool,
    update: bool,
    executor: Option<Py<PyAny>>,
}

/// Gives the kind of the copy.
#[pyfunction]
pub fn copy(py: Python, source: &Store, dest: &Store, given: Copying) -> PyResult<String> {
    let shards = given.shards.as_deref().map(|shards| (!shards.is_empty()).then_some(shards));
    let tree = released(py, || Tree::open(&source.0))?;
    let options = CopyOptions::default()
        .maybe(given.zarr_format, CopyOptions::zarr_format)
        .maybe(given.ome_version.as_deref(), CopyOptions::ome_version);
    let layout = parsed(given.layout.as_deref())?;
    let options = layout
        .map_or(Ok(options.clone()), |layout| tree.lay_out(layout, options))
        .map_err(raise)?
        .maybe(given.memory.as_ref().map(byte_count).transpose()?, CopyOptions::memory)
        .maybe(given.chunks.as_deref(), CopyOptions::chunks)
        .maybe(shards, CopyOptions::shards)
        .maybe(parsed(given.compressor.as_deref())?, CopyOptions::compressor)
        .maybe(given.checksum, CopyOptions::checksum)
        .form(parsed(given.form.as_deref())?)
        .link(given.link)
        .pad(given.pad)
        .maybe(given.region, CopyOptions::region)
        .overwrite(given.overwrite)
        .update(given.update)
        .executor(executor(given.executor));
    let copy = if given.rebuild_levels { Tree::copy_rebuilding_levels } else { Tree::copy_to };
    released(py, || Ok(copy(&tree, &dest.0, &options)?.kind().to_owned()))
}

/// The status of a volume, a plate or a collection, as JSON.
#[pyfunction]
pub fn status(
    py: Python,
    store: &Store,
    expect: Option<(i64, i64)>,
    files: bool,
) -> PyResult<String> {
    let expect = expect.map(|(start, end)| start..end);
    released(py, || match Container::find(&store.0)? {
        Some(container) => container.status(expect, files).map(|all| json::print(&all)),
        None => Volume::open(&store.0)?.report(expect, files, None).map(|all| json::print(&all)),
    })
}

#[pyfunction]
pub fn upgrade(py: Python, store: &Store) -> PyResult<usize> {
    released(py, || ambizarr_tree::upgrade(&store.0))
}

/// Gives each finding's problem, its message, and whether it was repaired.
#[pyfunction]
pub fn abandon(py: Python, store: &Store) -> PyResult<()> {
    released(py, || ambizarr_tree::abandon(&store.0))
}

#[pyfunction]
pub fn verify(
    py: Python,
    store: &Store,
    repair: bool,
    submit: Option<Py<PyAny>>,
) -> PyResult<Vec<(&'static str, String, bool)>> {
    let name = |problem| match problem {
        Problem::Damaged => "damaged",
        Problem::Unchecked => "unchecked",
        Problem::OutsideBounds => "outside-bounds",
        Problem::Leftover => "leftover",
        Problem::Disagreement => "disagreement",
        Problem::Incomplete => "incomplete",
        Problem::UnderWay => "under-way",
        _ => "unfinished",
    };
    let executor = executor(submit);
    let findings =
        released(py, || ambizarr_tree::verify_on(&store.0, repair, &executor))?.into_iter();
    Ok(findings
        .map(|found| {
            (name(found.problem), found.cause().worded(crate::wording::word), found.repaired)
        })
        .collect())
}
