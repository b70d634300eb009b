//! Saving a slice as a PNG.

use std::fs::File;
use std::io::{BufWriter, Write};

use ambizarr::{Array, DataType, Region, Result, error};

use super::picture::{ReadBlock, picture_axes};

pub(super) fn export_png(
    array: &Array,
    read: &ReadBlock,
    region: &Region,
    file: &mut File,
) -> Result<Option<String>> {
    let axes = picture_axes(region)?;
    let is_channel =
        |axis: usize| matches!(array.dimension_names()[axis].as_deref(), Some("c" | "channel"));
    let (colour, channels) = match axes[..] {
        [_, _] => (png::ColorType::Grayscale, 1),
        [c, _, _] if is_channel(c) && region.shape()[c] == 3 => (png::ColorType::Rgb, 3),
        _ => {
            return Err(error!(
                InvalidInput,
                "a PNG holds one slice, but the region is {region}; give all but two axes a \
                 single coordinate"
            ));
        }
    };
    let mut bytes = read(region)?;
    let (mut depth, mut notice) = (png::BitDepth::Eight, None);
    match array.dtype() {
        DataType::UInt8 => {}
        DataType::UInt16 => {
            depth = png::BitDepth::Sixteen;
            DataType::UInt16.swap_bytes(&mut bytes);
        }
        other => {
            let values = other
                .to_f64(&bytes)
                .ok_or_else(|| error!(InvalidInput, "a PNG cannot hold {other}; save a .npy"))?;
            let finite = || values.iter().copied().filter(|value| value.is_finite());
            let (low, high) = (
                finite().reduce(f64::min).unwrap_or(0.0),
                finite().reduce(f64::max).unwrap_or(0.0),
            );
            bytes = values
                .iter()
                .map(|value| ((value - low) / (high - low) * 255.0).round() as u8)
                .collect();
            notice = Some(format!(
                "a PNG cannot hold {other}, so {low} to {high} was scaled to 0 to 255; .tif and \
                 .npy are exact"
            ));
        }
    }
    if channels > 1 {
        let (item, plane) = (depth as usize / 8, bytes.len() / channels);
        bytes = (0..bytes.len())
            .map(|at| bytes[at / item % channels * plane + at / item / channels * item + at % item])
            .collect();
    }
    let side = |from_end: usize| region.shape()[axes[axes.len() - from_end]] as u32;
    let mut writer = BufWriter::new(file);
    let mut encoder = png::Encoder::new(&mut writer, side(1), side(2));
    encoder.set_color(colour);
    encoder.set_depth(depth);
    encoder
        .write_header()
        .and_then(|mut png| png.write_image_data(&bytes).and_then(|()| png.finish()))
        .map_err(failed)?;
    writer.flush()?;
    Ok(notice)
}

fn failed(cause: impl std::fmt::Display) -> ambizarr::Error {
    error!(Io, "cannot be written: {cause}")
}
