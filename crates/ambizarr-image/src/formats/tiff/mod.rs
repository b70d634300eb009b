//! TIFF and BigTIFF. What the pages mean depends on the dialect, which the first page tells.

mod calibration;
mod file;
mod imagej;
mod instruments;
mod metamorph;
mod micromanager;
mod ndtiff;
mod olympus;
mod ome;
mod ome_xml;
mod page;
mod plain;
mod previews;
mod scanimage;
mod shaped;
mod steps;
mod strips;
mod tags;

use std::path::Path;

use ambizarr::Result;
use ambizarr::internal::input::Input;
pub(super) use file::EXTENSIONS;
use file::Tiff;
pub(super) use metamorph::open_nd;
pub(super) use ome::open_companion;

use crate::reading::Reading;
use crate::stack::Stack;

/// Reads a file, if it is in this dialect.
type Dialect = fn(&Tiff, &Reading) -> Result<Option<Stack>>;

const DIALECTS: [Dialect; 10] = [
    ome::open,
    instruments::open,
    metamorph::open_meta_series,
    metamorph::open_stk,
    micromanager::open,
    imagej::open,
    scanimage::open,
    olympus::open_fluoview,
    olympus::open_sis,
    shaped::open,
];

pub(super) fn recognizes(head: &[u8], _: &Path) -> bool {
    openreadout_tiff::looks_like_tiff(head)
}

pub(super) fn open(path: &Input, reading: &Reading) -> Result<Stack> {
    let tiff = Tiff::open(path)?;
    tiff.check_children()?;
    let found = DIALECTS.iter().find_map(|open| open(&tiff, reading).transpose());
    let mut stack = found.unwrap_or_else(|| plain::open(&tiff, reading))?;
    // Micro-Manager's files of one image each are read by another dialect.
    let stage = || micromanager::stage(&micromanager::page_metadata(&tiff, 0));
    stack.about.stage = stack.about.stage.or_else(|| (tiff.count() == 1).then(stage)?);
    Ok(stack)
}
