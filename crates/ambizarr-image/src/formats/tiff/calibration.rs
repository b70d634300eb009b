//! Pixel sizes from microscopes' own tags, and from the resolution tags.

use ambizarr::internal::Advice;

use super::file::Tiff;
use super::tags::WIDTH;
use crate::formats::picture::{CENTIMETRE, INCH, size_from_resolution};
use crate::metadata::ImageMetadata;
use crate::units::{convert, length_unit};

const RESOLUTIONS: [u16; 2] = [283, 282];
const RESOLUTION_UNIT: u16 = 296;
const OLYMPUS_SIS: u16 = 33560;
const ZEISS: u16 = 34118;
const FEI: [u16; 2] = [34682, 34680];
const THERMO: u16 = 34683;
const TESCAN: u16 = 50431;
const FIBICS: u16 = 51023;
/// DigitalMicrograph has a unit and a step for x, then for y, then for the pages.
const GATAN_UNITS: u16 = 65003;
const GATAN_STEPS: u16 = 65009;
const NANOMETRES_IN_A_METRE: f64 = 1e9;

/// The height and width of a page's pixels.
type Source = fn(&Tiff, usize) -> Option<[f64; 2]>;

/// Each with the unit of its sizes. The resolution tags come last, since most writers fill them in
/// with no thought of the specimen.
const SOURCES: [(Source, &str); 8] = [
    (fei, "nanometer"),
    (thermo, "nanometer"),
    (zeiss, "nanometer"),
    (fibics, "nanometer"),
    (tescan, "nanometer"),
    (olympus, "nanometer"),
    (gatan, "nanometer"),
    (from_resolution, "micrometer"),
];

/// Gives `about` the pixel size of these pages, if they agree on one.
pub(super) fn measure(tiff: &Tiff, pages: &[usize], about: &mut ImageMetadata) {
    if let Some(rows) = pages.first().and_then(|&page| data_bar(tiff, page)) {
        let text = format!("its last {rows} rows are the microscope's data bar, and are kept");
        about.notices.push(Advice::new(text));
    }
    for (source, unit) in SOURCES {
        let mut sizes = pages.iter().filter_map(|&page| source(tiff, page));
        let Some([y, x]) = sizes.next() else { continue };
        let agrees = |own: f64, first: f64| (own / first - 1.0).abs() < 0.01;
        if sizes.all(|own| agrees(own[0], y) && agrees(own[1], x)) {
            let z = gatan_length(tiff, pages[0], 2).map(|z| convert(z, "nanometer", unit));
            tiff.measure(pages[0], [z, Some(y), Some(x)], unit, about);
        } else {
            about.has_mixed_sizes = true;
            about.notices.push("its pages differ in pixel size, so it gives none".into());
        }
        return;
    }
}

/// The dots per unit in y and x, whatever the unit is.
pub(super) fn resolution(tiff: &Tiff, page: usize) -> Option<[f64; 2]> {
    let [y, x] = RESOLUTIONS.map(|tag| tiff.directory(page).float(tag).filter(|dots| *dots > 0.0));
    Some([y.or(x)?, x?])
}

fn from_resolution(tiff: &Tiff, page: usize) -> Option<[f64; 2]> {
    let unit = match tiff.directory(page).uint(RESOLUTION_UNIT).unwrap_or(2) {
        2 => INCH,
        3 => CENTIMETRE,
        4 => 1_000.0,
        5 => 1.0,
        _ => return None,
    };
    size_from_resolution(resolution(tiff, page)?, unit)
}

/// What follows `name` and `=` on a line.
pub(super) fn setting<'a>(text: &'a str, name: &str) -> Option<&'a str> {
    text.lines()
        .filter_map(|line| line.split_once('='))
        .find(|(key, _)| key.trim() == name)
        .map(|(_, value)| value.trim())
}

/// The attributes and the content of the first XML element of this name.
fn element<'a>(xml: &'a str, name: &str) -> Option<(&'a str, &'a str)> {
    let opening = format!("<{name}");
    let after = xml.match_indices(&opening).map(|(at, _)| &xml[at + opening.len()..]);
    let (attributes, rest) =
        { after }.find(|rest| rest.starts_with([' ', '>']))?.split_once('>')?;
    Some((attributes, rest.split_once(&format!("</{name}>"))?.0.trim()))
}

fn nanometres(number: &str, unit: &str) -> Option<f64> {
    let length = convert(number.trim().parse().ok()?, length_unit(unit)?.0, "nanometer");
    Some(length).filter(|length| length.is_normal())
}

/// Sizes in metres, under these names for y and x.
fn in_metres(text: &str, names: [&str; 2]) -> Option<[f64; 2]> {
    let [y, x] = names.map(|name| nanometres(setting(text, name)?, "m"));
    Some([y.or(x)?, x?])
}

fn fei(tiff: &Tiff, page: usize) -> Option<[f64; 2]> {
    FEI.iter().find_map(|&tag| in_metres(&tiff.text(page, tag)?, ["PixelHeight", "PixelWidth"]))
}

fn data_bar(tiff: &Tiff, page: usize) -> Option<u64> {
    let rows = |&tag| setting(&tiff.text(page, tag)?, "DatabarHeight")?.parse().ok();
    FEI.iter().find_map(rows).filter(|&rows| rows > 0)
}

/// Thermo Fisher's XML, and that of its Phenom. A diffraction pattern's unit is no length.
fn thermo(tiff: &Tiff, page: usize) -> Option<[f64; 2]> {
    let text = tiff.text(page, THERMO)?;
    let length = |xml, name| {
        let (attributes, number) = element(xml, name)?;
        let attribute = |name| attributes.split_once(name)?.1.split('"').nth(1);
        attribute("unitPrefixPower=").is_none_or(|power| power == "1").then_some(())?;
        nanometres(number, attribute("unit=").unwrap_or("m"))
    };
    let result = element(&text, "BinaryResult").map_or(&*text, |found| found.1);
    match element(result, "PixelSize") {
        Some((_, sizes)) => Some([length(sizes, "Y")?, length(sizes, "X")?]),
        None => Some([length(&text, "pixelHeight")?, length(&text, "pixelWidth")?]),
    }
}

fn zeiss(tiff: &Tiff, page: usize) -> Option<[f64; 2]> {
    let text = tiff.text(page, ZEISS)?;
    let length =
        |name| setting(&text, name)?.split_once(' ').and_then(|(n, unit)| nanometres(n, unit));
    // "Pixel Size" is that of the screen's image, which is 1024 wide whatever the stored one is.
    let from_width = || Some(length("Width")? / tiff.directory(page).float(WIDTH)?);
    Some([length("Image Pixel Size").or_else(from_width).or(length("Pixel Size"))?; 2])
}

/// Zeiss Atlas gives the steps along a row and down a column, in micrometres.
fn fibics(tiff: &Tiff, page: usize) -> Option<[f64; 2]> {
    let text = tiff.text(page, FIBICS)?;
    let step = |name| nanometres(element(&text, name)?.1, "um");
    let length = |along, across| step(along).unwrap_or(0.0).hypot(step(across).unwrap_or(0.0));
    Some([length("Vy", "Vx"), length("Ux", "Uy")]).filter(|sizes| !sizes.contains(&0.0))
}

fn tescan(tiff: &Tiff, page: usize) -> Option<[f64; 2]> {
    let block = tiff.directory(page).bytes(TESCAN)?;
    in_metres(&String::from_utf8_lossy(block), ["PixelSizeY", "PixelSizeX"])
}

/// The tag points to a list of records, of which that of type 1 has the sizes and their power of ten.
fn olympus(tiff: &Tiff, page: usize) -> Option<[f64; 2]> {
    let directory = tiff.directory(page);
    let start = directory.field(OLYMPUS_SIS)?.value_offset.or(directory.uint(OLYMPUS_SIS))?;
    let head = tiff.read(start, 60).filter(|head| head.starts_with(b"SIS0"))?;
    let list = tiff.read(start + 60, 8 * tiff.integer(&head[58..]))?;
    let entry = list.chunks(8).find(|entry| tiff.integer(&entry[..2]) == 1)?;
    let record = tiff.read(tiff.integer(&entry[4..]), 28)?;
    let unit = 10f64.powi((tiff.integer(&record[10..12]) as i16).into()) * NANOMETRES_IN_A_METRE;
    let sizes = [tiff.double(&record, 20)? * unit, tiff.double(&record, 12)? * unit];
    // An image that was never calibrated has pixels of 1 m.
    Some(sizes)
        .filter(|sizes| sizes.iter().all(|size| (1e-9..NANOMETRES_IN_A_METRE).contains(size)))
}

/// DigitalMicrograph's step along x (0), y (1) or the pages (2), and its unit.
pub(super) fn gatan_step(tiff: &Tiff, page: usize, axis: u16) -> Option<(f64, String)> {
    Some((tiff.directory(page).float(GATAN_STEPS + axis)?, tiff.text(page, GATAN_UNITS + axis)?))
}

fn gatan_length(tiff: &Tiff, page: usize, axis: u16) -> Option<f64> {
    let (step, unit) = gatan_step(tiff, page, axis)?;
    Some(convert(step, length_unit(&unit)?.0, "nanometer"))
}

fn gatan(tiff: &Tiff, page: usize) -> Option<[f64; 2]> {
    Some([gatan_length(tiff, page, 1)?, gatan_length(tiff, page, 0)?])
}
