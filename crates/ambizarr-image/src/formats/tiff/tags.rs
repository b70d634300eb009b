//! The tags of a page that change what its samples mean, and that are refused.

use ambizarr::internal::files::decode_text;
use ambizarr::{Result, ensure, error};
use openreadout_tiff::{Ifd, PageLayout, decode};

use super::strips;
use crate::limits::MAX_CHANNELS;

pub(super) const WIDTH: u16 = 256;
pub(super) const DESCRIPTION: u16 = 270;
pub(super) const SOFTWARE: u16 = 305;
const SAMPLES_PER_PIXEL: u16 = 277;
const SAMPLE_FORMAT: u16 = 339;
const IMAGE_DEPTH: u16 = 32997;
const GDAL_METADATA: u16 = 42112;

// Values of PhotometricInterpretation.
pub(super) const MIN_IS_WHITE: u16 = 0;
pub(super) const RGB: u16 = 2;
pub(super) const PALETTE: u16 = 3;
pub(super) const YCBCR: u16 = 6;

/// JPEG and JPEG 2000, whose decoders turn YCbCr into RGB.
const COLOUR_CODECS: [u16; 6] = [6, 7, 33003, 33004, 33005, 34712];

pub(super) fn samples_per_pixel(directory: &Ifd) -> Result<u16> {
    let samples = directory.uint(SAMPLES_PER_PIXEL).unwrap_or(1).max(1);
    ensure!(
        samples <= MAX_CHANNELS,
        InvalidInput,
        "has {samples} channels; the limit is {MAX_CHANNELS}"
    );
    Ok(samples as u16)
}

/// Refuses a page whose samples would not mean what they seem to.
pub(super) fn check(directory: &Ifd, page: &PageLayout) -> Result<()> {
    let refuse = |what: &str, way_out| Err(error!(InvalidInput, "has {what}").advise(way_out));
    let recode = "save it again with deflate or LZW";
    let is_streamable = strips::COMPRESSIONS.contains(&page.compression);
    if !is_streamable && !decode::is_decoded(page.compression) {
        let name = match page.compression {
            2..=4 | 32771 => "CCITT".to_owned(),
            34925 => "LZMA".to_owned(),
            34933 => "PNG".to_owned(),
            22610 | 34934 => "JPEG XR".to_owned(),
            _ => page.compression_name(),
        };
        return refuse(&format!("the unsupported compression {name}"), recode);
    }
    if is_streamable && !(1..=3).contains(&page.predictor) {
        return refuse(&format!("the unsupported Predictor {}", page.predictor), recode);
    }
    if is_streamable && page.fill_order == 2 && !strips::can_stream(page) {
        let what = format!("a FillOrder of 2 with {}-bit samples", page.bits_per_sample);
        return refuse(&what, "save it again with a FillOrder of 1");
    }
    if page.samples_per_pixel > 1 && !matches!(page.planar, 1 | 2) {
        return refuse(&format!("the unknown PlanarConfiguration {}", page.planar), recode);
    }
    if directory.uint(IMAGE_DEPTH).unwrap_or(1) > 1 {
        return refuse("pages with an ImageDepth", "save it as flat pages");
    }
    if directory.uints(SAMPLE_FORMAT).is_some_and(|all| all.iter().any(|own| *own != all[0])) {
        return refuse("samples that differ in SampleFormat", "save each to a file of its own");
    }
    let colours = match page.photometric {
        0..=5 => None,
        YCBCR if COLOUR_CODECS.contains(&page.compression) => None,
        YCBCR => Some("YCbCr outside JPEG".to_owned()),
        8..=10 => Some("L*a*b*".to_owned()),
        32803 | 34892 => Some("of a camera's raw sensor data".to_owned()),
        32844 | 32845 => Some("LogLuv".to_owned()),
        other => Some(other.to_string()),
    };
    if let Some(colours) = colours {
        let what = format!("the PhotometricInterpretation {colours}");
        return refuse(&what, "save it as grey or RGB");
    }
    if is_scaled_by_gdal(directory) {
        let what = "a scale or an offset for its values in GDAL_METADATA";
        return refuse(what, "apply them first, as `gdal_translate -unscale -ot Float32` does");
    }
    Ok(())
}

fn is_scaled_by_gdal(directory: &Ifd) -> bool {
    let bytes = directory.text(GDAL_METADATA).map(str::as_bytes).or(directory.bytes(GDAL_METADATA));
    let text = decode_text(bytes.unwrap_or_default());
    [("role=\"scale\"", 1.0), ("role=\"offset\"", 0.0)].into_iter().any(|(role, neutral)| {
        let value = |item: &str| item.split(['>', '<']).nth(1)?.trim().parse::<f64>().ok();
        text.split(role).skip(1).any(|item| value(item) != Some(neutral))
    })
}
