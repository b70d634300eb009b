//! JPEG, as grey or RGB.

use std::io::BufReader;

use ambizarr::internal::input::{Input, InputFile};
use ambizarr::{DataType, Result};
use zune_core::colorspace::ColorSpace;
use zune_core::options::DecoderOptions;
use zune_jpeg::{JpegDecoder, ScanlineReadStatus};

use crate::error::{changed, damaged};
use crate::plane::{Drain, Streamed};
use crate::reading::Reading;
use crate::stack::Stack;

/// A decoder past the headers, and the height, width and channels of its output.
fn start(file: BufReader<InputFile>) -> Result<(JpegDecoder<BufReader<InputFile>>, [u64; 3])> {
    // Unless strict, a truncated file decodes with grey where its data is missing.
    let options = DecoderOptions::default()
        .set_strict_mode(true)
        .set_max_width(1 << 16)
        .set_max_height(1 << 16);
    let mut decoder = JpegDecoder::new_with_options(file, options);
    decoder.decode_headers().map_err(damaged)?;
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
    let shape = start(BufReader::new(path.open()?))?.1;
    let plane = Streamed { path: path.clone(), decode }.plane(shape);
    Ok(Stack { is_rgb: true, ..Stack::new(DataType::UInt8, Vec::new(), [plane]) })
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
