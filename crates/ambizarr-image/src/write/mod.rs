//! Saving elements as a `.npy`, TIFF or PNG file, in bounded memory.

mod descriptions;
mod picture;
mod png;
mod tiff;

use std::cell::Cell;
use std::fs::File;
use std::io::{Seek, SeekFrom, Write};
use std::path::Path;

use ambizarr::internal::files;
use ambizarr::{Array, Region, Result, error};
pub use descriptions::{Calibration, ome_xml_with};
use picture::ReadBlock;

use crate::npy_header;
use crate::order::{BLOCK_BYTES, Order};

/// Saves a region as `.npy`, TIFF or PNG, as the extension says. A `.npy` leaves out the axes in
/// `dropped`, which must have length 1; a picture leaves out all such axes.
///
/// The file appears whole or not at all, and replaces another only with `overwrite`. Gives a notice
/// if something could not be kept. Only a TIFF stores the `calibration`. `confirm` is called after the
/// last read, and if it fails no file appears.
pub fn export(
    array: &Array,
    calibration: &Calibration,
    region: &Region,
    dropped: &[usize],
    path: &Path,
    overwrite: bool,
    confirm: impl Fn() -> Result<()>,
) -> Result<()> {
    array.check_can_read(region)?;
    let calibration = calibration.within(array, region);
    let extension = path.extension().unwrap_or_default().to_string_lossy().to_lowercase();
    // An error in reading names the array already. Any other concerns the file.
    let read_failed = Cell::new(false);
    let read = |block: &Region| array.read_bytes(block).inspect_err(|_| read_failed.set(true));
    files::check_local(path).map_err(|error| error.at("the output"))?;
    let saving = files::Saving { overwrite, sync: true };
    files::save(&array.store().inputs().at(path), saving, |file| {
        let written = match extension.as_str() {
            "npy" => export_npy(array, &read, region, dropped, file),
            "tif" | "tiff" => {
                let is_ome = path
                    .file_stem()
                    .is_some_and(|stem| stem.to_string_lossy().to_lowercase().ends_with(".ome"));
                tiff::export(array, &read, region, &calibration, is_ome, file)
            }
            "png" => png::export_png(array, &read, region, &calibration.axes, file),
            _ => Err(error!(InvalidInput, "must end in .npy, .tif, .ome.tif or .png")),
        };
        let in_file = |error: ambizarr::Error| {
            if read_failed.get() { error } else { error.at(path.display()) }
        };
        written.map_err(in_file)?;
        confirm()
    })
}

fn export_npy(
    array: &Array,
    read: &ReadBlock,
    region: &Region,
    dropped: &[usize],
    file: &mut File,
) -> Result<()> {
    let kept = region.shape().into_iter().enumerate().filter(|(axis, _)| !dropped.contains(axis));
    let header = npy_header::print_header(
        array.dtype(),
        &kept.map(|(_, length)| length).collect::<Vec<_>>(),
    )?;
    file.write_all(&header)?;
    write_elements(
        array,
        read,
        region,
        &Order::new(region.rank(), false),
        header.len() as u64,
        file,
    )
}

/// Writes the elements of a region in one stretch of the file, from `start`.
fn write_elements(
    array: &Array,
    read: &ReadBlock,
    region: &Region,
    order: &Order,
    start: u64,
    file: &mut File,
) -> Result<()> {
    let item = array.fill_value().len();
    for block in array.blocks(region, BLOCK_BYTES, false) {
        let bytes = order.arrange(read(&block)?, &block, item);
        for (offset, range) in order.runs(region, &block, item) {
            file.seek(SeekFrom::Start(start + offset))?;
            file.write_all(&bytes[range])?;
        }
    }
    Ok(())
}
