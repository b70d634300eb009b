//! JPEG, as grey or RGB.

use std::io::{BufReader, Read};

use ambizarr::internal::input::{Input, InputFile};
use ambizarr::{DataType, Error, Result, ensure, error};
use zune_core::colorspace::ColorSpace;
use zune_core::options::DecoderOptions;
use zune_jpeg::errors::DecodeErrors;
use zune_jpeg::{JpegDecoder, ScanlineReadStatus};

use super::picture::{CENTIMETRE, INCH, exif_orientation, first_directory, size_from_resolution};
use crate::error::{changed, damaged};
use crate::plane::{Drain, Streamed};
use crate::reading::Reading;
use crate::stack::Stack;

const MAKE: u16 = 271;
/// In the index of a multi-picture file: 16 bytes for each picture.
const PICTURES: u16 = 0xB002;

fn failed(error: DecodeErrors) -> Error {
    match error {
        DecodeErrors::Unsupported(coding) => {
            error!(InvalidInput, "uses a coding of JPEG that is unsupported ({coding:?})")
                .advise("save it as PNG or TIFF")
        }
        other => damaged(other),
    }
}

/// A decoder past the headers, and the height, width and channels of its output.
fn start(file: BufReader<InputFile>) -> Result<(JpegDecoder<BufReader<InputFile>>, [u64; 3])> {
    // Unless strict, a truncated file decodes with grey where its data is missing.
    let options = DecoderOptions::default()
        .set_strict_mode(true)
        .set_max_width(1 << 16)
        .set_max_height(1 << 16);
    let mut decoder = JpegDecoder::new_with_options(file, options);
    decoder.decode_headers().map_err(failed)?;
    ensure!(
        decoder.info().is_none_or(|info| info.components != 4),
        InvalidInput,
        "is CMYK, whose colours depend on a printer's profile; save it as RGB"
    );
    let is_grey = decoder.input_colorspace() == Some(ColorSpace::Luma);
    decoder.set_options(options.jpeg_set_out_colorspace(if is_grey {
        ColorSpace::Luma
    } else {
        ColorSpace::RGB
    }));
    let (width, height) = decoder.dimensions().ok_or_else(changed)?;
    Ok((decoder, [height as u64, width as u64, if is_grey { 1 } else { 3 }]))
}

pub(super) fn open(path: &Input, _: &Reading) -> Result<Stack> {
    let (decoder, shape) = start(BufReader::new(path.open()?))?;
    let info = decoder.info().ok_or_else(changed)?;
    let exif = info.exif_data.as_deref();
    // The pictures that a camera adds to a photograph are previews of it, and maps of gain or depth.
    let is_a_photograph =
        exif.and_then(first_directory).is_some_and(|own| own.field(MAKE).is_some());
    let index = info.multi_picture_information.as_deref().and_then(first_directory);
    let pictures = index.as_ref().and_then(|index| index.bytes(PICTURES)).unwrap_or_default();
    let count = pictures.len() / 16;
    ensure!(
        count <= 1 || is_a_photograph,
        InvalidInput,
        "holds {count} pictures (MPO); save them as files of their own"
    );
    let orientation = exif_orientation(exif)?;
    let plane = Streamed { path: path.clone(), decode }.plane(shape).oriented(orientation);
    let mut stack = Stack { is_rgb: true, ..Stack::new(DataType::UInt8, Vec::new(), [plane]) };
    stack.about.conversions.extend(orientation.conversion());
    if let Some(sizes) = size_from_jfif(path) {
        let [y, x] = orientation.upright(sizes);
        stack.about.measure([None, Some(y), Some(x)], "micrometer");
    }
    Ok(stack)
}

/// A pixel's height and width in micrometres. The JFIF segment, if there is one, comes first.
fn size_from_jfif(path: &Input) -> Option<[f64; 2]> {
    let mut head = [0; 18];
    path.open().ok()?.read_exact(&mut head).ok()?;
    let &[_, _, unit, x0, x1, y0, y1] = head[6..].strip_prefix(b"JFIF\0")? else { return None };
    let dots = [[y0, y1], [x0, x1]].map(|dots| f64::from(u16::from_be_bytes(dots)));
    size_from_resolution(dots, *[INCH, CENTIMETRE].get(usize::from(unit).checked_sub(1)?)?)
}

fn decode(file: BufReader<InputFile>, row_bytes: usize, drain: &mut Drain) -> Result<()> {
    let (mut decoder, [_, width, samples]) = start(file)?;
    if width * samples != row_bytes as u64 {
        return Err(changed());
    }
    let mut session = decoder.scanline_output();
    drain(&mut |mut into| {
        while !into.is_empty() {
            match session.read_scanlines(into, row_bytes).map_err(damaged)? {
                ScanlineReadStatus::RowsProcessed { rows } if rows > 0 => {
                    into = &mut into[rows * row_bytes..]
                }
                _ => return Err(damaged("its rows end early")),
            }
        }
        Ok(())
    })
}
