//! Pixel sizes from electron microscopes' own tags, and from the resolution tags.

use super::file::Tiff;
use crate::metadata::ImageMetadata;
use crate::units::{convert, length_unit};

const FEI: [u16; 2] = [34682, 34680];
const ZEISS: u16 = 34118;
const FIBICS: u16 = 51023;
const RESOLUTIONS: [u16; 2] = [283, 282];
const RESOLUTION_UNIT: u16 = 296;
/// Dots per inch that say how to print an image, and not what it shows. So does anything below 100.
const PRINTERS: [f64; 20] = [
    100., 110., 120., 144., 150., 180., 192., 200., 220., 240., 300., 350., 360., 400., 600., 720.,
    1200., 1440., 2400., 4800.,
];

pub(super) fn measure(tiff: &Tiff, about: &mut ImageMetadata) {
    if let Some(nanometres) = fei(tiff).or_else(|| zeiss(tiff)).or_else(|| fibics(tiff)) {
        about.measure([None, Some(nanometres[0]), Some(nanometres[1])], "nanometer");
    } else if let Some([y, x]) = from_resolution(tiff) {
        about.measure([None, Some(y), Some(x)], "micrometer");
    }
}

/// In y and x, in the file's unit, whatever that is.
pub(super) fn pixel_size(tiff: &Tiff) -> Option<[f64; 2]> {
    let page = tiff.directory(tiff.full_pages()[0]);
    let [y, x] =
        RESOLUTIONS.map(|tag| page.float(tag).map(f64::recip).filter(|size| size.is_normal()));
    Some([y.or(x)?, x?])
}

/// In micrometres.
fn from_resolution(tiff: &Tiff) -> Option<[f64; 2]> {
    let unit = match tiff.directory(tiff.full_pages()[0]).uint(RESOLUTION_UNIT).unwrap_or(2) {
        2 => 25_400.0,
        3 => 10_000.0,
        4 => 1_000.0,
        5 => 1.0,
        _ => return None,
    };
    let own = pixel_size(tiff)?;
    let is_a_default =
        |dots: f64| dots < 100.0 || PRINTERS.iter().any(|usual| (dots / usual - 1.0).abs() < 0.005);
    // Some writers change the unit and keep the 72 or 300.
    let keeps_a_default = unit == 10_000.0
        && [72.0, 96.0, 300.0].iter().any(|usual| (own[1] * usual - 1.0).abs() < 1e-6);
    (!is_a_default(25_400.0 / (own[1] * unit)) && !keeps_a_default)
        .then(|| own.map(|size| size * unit))
}

/// What follows `name` and `=` on a line.
fn setting<'a>(text: &'a str, name: &str) -> Option<&'a str> {
    text.lines()
        .filter_map(|line| line.split_once('='))
        .find(|(key, _)| key.trim() == name)
        .map(|(_, value)| value.trim())
}

fn fei(tiff: &Tiff) -> Option<[f64; 2]> {
    let text =
        FEI.iter().filter_map(|&tag| tiff.text(0, tag)).find(|text| text.contains("PixelWidth"))?;
    let [y, x] =
        ["PixelHeight", "PixelWidth"].map(|name| setting(&text, name)?.parse::<f64>().ok());
    Some([y.or(x)?, x?].map(|metres| metres * 1e9))
}

fn zeiss(tiff: &Tiff) -> Option<[f64; 2]> {
    let text = tiff.text(0, ZEISS)?;
    // The second is that of the screen's image, which is the same only if there is no first.
    let (size, unit) =
        setting(&text, "Image Pixel Size").or(setting(&text, "Pixel Size"))?.split_once(' ')?;
    Some([convert(size.parse().ok()?, length_unit(unit)?.0, "nanometer"); 2])
}

/// Zeiss Atlas gives the steps along a row and down a column, in micrometres.
fn fibics(tiff: &Tiff) -> Option<[f64; 2]> {
    let text = tiff.text(0, FIBICS)?;
    let element = |name: &str| {
        text.split_once(&format!("<{name}>"))?.1.split_once('<')?.0.trim().parse::<f64>().ok()
    };
    let length = |x, y| Some(element(x)?.hypot(element(y).unwrap_or(0.0)) * 1e3);
    Some([length("Vy", "Vx")?, length("Ux", "Uy")?])
}
