//! MRC and CCP4 maps, by MRC2014 and IMOD's additions to it. Rows keep the order that they have in
//! the file, as in mrcfile.

mod header;
mod pixels;

use std::path::Path;
use std::sync::Arc;

use ambizarr::internal::Advice;
use ambizarr::internal::input::Input;
use ambizarr::{Remedy, Result, ensure, error};
use header::Header;
use openreadout_core::FormatReader;
use openreadout_core::gzip::{GzipSource, is_gzip};
use pixels::Pixels;

use super::extension;
use super::serialem::{Autodoc, Coordinates, make_montage};
use super::source::Source;
use super::vendor::{failed, refuse_unless_named, taken_as_sections};
use crate::error::damaged;
use crate::metadata::Conversion;
use crate::plane::Plane;
use crate::reading::{Reading, choose_series};
use crate::stack::{Stack, plane_count};

pub(super) fn recognizes(head: &[u8], path: &Path) -> bool {
    openreadout_em::MrcReader.sniff(head, path).is_some()
}

pub(super) fn open(path: &Input, reading: &Reading) -> Result<Stack> {
    let sidecar = path.at(path.with_added_extension("mdoc"));
    let mdoc = sidecar.exists().then(|| Autodoc::read(&sidecar)).transpose();
    open_with(path, mdoc.map_err(|error| error.at("its .mdoc"))?, reading)
}

/// Opens the MRC file that an `.mdoc` describes.
pub(super) fn open_by_mdoc(path: &Input, reading: &Reading) -> Result<Stack> {
    let (mdoc, beside) = (Autodoc::read(path)?, path.at(path.with_extension("")));
    let is_a_sidecar = beside.exists();
    let named = mdoc.image_file().filter(|_| !is_a_sidecar);
    let image = named.map_or(beside, |name| path.at(path.with_file_name(name)));
    let mut stack =
        open_with(&image, Some(mdoc), reading).map_err(|own| own.at(image.display()))?;
    // Either file then gives the same image, under one name.
    stack.path = is_a_sidecar.then(|| image.to_path_buf());
    stack.about.members = vec![image.to_path_buf()];
    Ok(stack)
}

fn open_with(path: &Input, mdoc: Option<Autodoc>, reading: &Reading) -> Result<Stack> {
    choose_series(1, reading, |_| "the only one".into())?;
    let file = Source::open(path)?;
    let unpacked = unpack(path, &file)?;
    let source = unpacked.as_ref().unwrap_or(&file);
    let header = Header::read(source)?;
    let ([count, height, width], volumes) = (header.shape(), header.volumes()?);
    let dimensions = vec![('t', volumes), ('z', count / volumes), ('c', 1)];
    plane_count(&dimensions)?;
    let (data_type, samples) = (header.data_type(), header.samples());
    let decoder = Arc::new(Pixels::new(path, unpacked.clone(), &header));
    let plane = |number| Plane { height, width, samples, decoder: decoder.clone(), number };
    let mut stack = Stack::new(data_type, dimensions, (0..count).map(plane));
    (stack.is_rgb, stack.about.is_bottom_up) = (samples > 1, true);
    stack.about.conversions.extend((!header.has_usual_axes()).then_some(Conversion::AxisOrder));
    if let Some(angles) = header.oblique_angles() {
        let cause = format_args!("has a grid that is not at right angles (CELLB is {angles:?})");
        refuse_unless_named(reading, cause, &stack)?;
    }
    // Tomograms and maps from before MRC2014 are often marked as stacks.
    let is_a_volume = header.is_a_volume() || ["map", "rec", "ccp4"].contains(&&*extension(path));
    let places = pieces(&header, source, mdoc.as_ref())?;
    match &places {
        Some(places) => make_montage(&mut stack, places),
        None if is_a_volume => {}
        None => stack.about.notices.extend(taken_as_sections(count, reading)),
    }
    let mut sizes = header.voxel_size(is_a_volume && places.is_none());
    if sizes[2].is_none() {
        let size = header.fei_pixel_size(source)?.or(mdoc.and_then(|mdoc| mdoc.pixel_size()));
        sizes = [None, size, size];
        if size.is_none() && header.has_placeholder_size() {
            let notice = Advice::new("its pixel size of exactly 1 Å is taken to mean unknown");
            stack.about.notices.push(notice.then("; {} gives one", [Remedy::option("voxel_size")]));
        }
    }
    stack.about.measure(sizes, "angstrom");
    if places.is_none() {
        stack.about.locate(header.position(), "angstrom");
    }
    Ok(stack)
}

/// The contents of a gzipped file, which is how the EMDB hands out maps.
fn unpack(path: &Input, file: &Source) -> Result<Option<Source>> {
    if !is_gzip(&file.read(0, 3)?) {
        return Ok(None);
    }
    let name = path.display().to_string();
    let contents = GzipSource::open(file.bytes.clone(), name, "mrc").map_err(failed)?;
    if let Some(problem) = contents.problem() {
        return Err(damaged(problem));
    }
    Source::new(Arc::new(contents)).map(Some)
}

/// Each plane's place, if the file is a montage. The `.mdoc` comes first, since only it holds
/// aligned places, and those past 65,535.
fn pieces(
    header: &Header,
    source: &Source,
    mdoc: Option<&Autodoc>,
) -> Result<Option<Vec<Coordinates>>> {
    let mdoc = mdoc.filter(|mdoc| mdoc.is_a_montage());
    let places = match mdoc.and_then(|mdoc| mdoc.mrc_coordinates(header.shape()[0])) {
        Some(places) => Some(places),
        None => header.piece_coordinates(source)?,
    };
    ensure!(
        places.is_some() || mdoc.is_none(),
        error!(InvalidInput, "is a montage, but its .mdoc lacks PieceCoordinates for some planes")
            .advise("restore the whole .mdoc, or move it away to take each plane as a section")
    );
    ensure!(
        places.is_none() || header.has_usual_axes(),
        damaged("it is a montage, but MAPC, MAPR and MAPS are not 1, 2 and 3")
    );
    Ok(places)
}
