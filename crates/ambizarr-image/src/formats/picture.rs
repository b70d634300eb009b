//! What TIFF, PNG and JPEG share: dots per inch, EXIF, and palettes.

use std::path::Path;

use ambizarr::Result;
use openreadout_tiff::{Ifd, TiffFile};

use crate::orientation::Orientation;

/// An inch, in micrometres.
pub(super) const INCH: f64 = 25_400.0;
pub(super) const CENTIMETRE: f64 = 10_000.0;
pub(super) const PALETTE_NOTICE: &str =
    "has a palette of colours; its indices are stored, as for labels, and not its colours";

/// Dots per inch that say how to print an image, and not what it shows.
const PRINTERS: [f64; 20] = [
    100., 110., 120., 144., 150., 180., 192., 200., 220., 240., 300., 350., 360., 400., 600., 720.,
    1200., 1440., 2400., 4800.,
];

/// A pixel's height and width in micrometres, from the dots in a `unit` of so many micrometres.
/// A resolution that was chosen for a screen or a printer says nothing of the specimen.
pub(super) fn size_from_resolution(dots: [f64; 2], unit: f64) -> Option<[f64; 2]> {
    let is_whole = |number: f64, within: f64| (number - number.round()).abs() < within;
    let is_for_print = |dots: f64| {
        let per_inch = dots * INCH / unit;
        per_inch < 100.0
            || PRINTERS.iter().any(|usual| (per_inch / usual - 1.0).abs() < 0.005)
            || (per_inch < 1200.0 && is_whole(per_inch, 0.02) && !is_whole(unit / dots, 1e-3))
            // Some writers change the unit and keep the number.
            || (unit == CENTIMETRE && [72.0, 96.0, 300.0].contains(&dots))
    };
    let is_measured = dots.iter().all(|&dots| dots.is_normal() && !is_for_print(dots));
    is_measured.then(|| dots.map(|dots| unit / dots))
}

/// The first directory of a block that is laid out as a TIFF file, as EXIF is.
pub(super) fn first_directory(block: &[u8]) -> Option<Ifd> {
    let block = block.strip_prefix(b"Exif\0\0").unwrap_or(block);
    TiffFile::from_bytes(Path::new(""), block.to_vec()).ok()?.0.ifds.into_iter().next()
}

pub(super) fn exif_orientation(exif: Option<&[u8]>) -> Result<Orientation> {
    let directory = exif.and_then(first_directory);
    Orientation::from_tag(directory.and_then(|directory| directory.uint(Orientation::TAG)))
}
