//! TIFF and BigTIFF. What the pages mean depends on the dialect, which the first page tells.

mod calibration;
mod file;
mod imagej;
mod micromanager;
mod ome;
mod page;
mod plain;
mod scanimage;
mod shaped;
mod strips;

use std::path::Path;

use ambizarr::Result;
use ambizarr::internal::input::Input;
pub(super) use file::EXTENSIONS;
use file::Tiff;
pub(super) use ome::open_companion;

use super::vendor;
use crate::reading::Reading;
use crate::stack::Stack;

/// Reads a file, if it is in this dialect.
type Dialect = fn(&Tiff, &Reading) -> Result<Option<Stack>>;

const DIALECTS: [Dialect; 6] =
    [ome::open, of_an_instrument, micromanager::open, imagej::open, scanimage::open, shaped::open];

pub(super) fn recognizes(head: &[u8], _: &Path) -> bool {
    openreadout_tiff::looks_like_tiff(head)
}

pub(super) fn open(path: &Input, reading: &Reading) -> Result<Stack> {
    let tiff = Tiff::open(path)?;
    let found = DIALECTS.iter().find_map(|open| open(&tiff, reading).transpose());
    let mut stack = found.unwrap_or_else(|| plain::open(&tiff, reading))?;
    if !stack.about.is_measured() {
        calibration::measure(&tiff, &mut stack.about);
    }
    Ok(stack)
}

/// Zeiss LSM, MetaMorph, Hamamatsu, Aperio, PerkinElmer and Leica, which the library reads.
fn of_an_instrument(tiff: &Tiff, reading: &Reading) -> Result<Option<Stack>> {
    let has_a_private_tag =
        [34412, 33628, 65420].iter().any(|&tag| tiff.directory(0).field(tag).is_some());
    let text = &tiff.description;
    let says_so = text.starts_with("Aperio")
        || text.starts_with("<MetaData>")
        || ["<PerkinElmer-QPI", "<scn"].iter().any(|mark| text.contains(mark));
    (has_a_private_tag || says_so).then(|| vendor::TIFF.open(&tiff.path, reading)).transpose()
}
