//! Saving a slice as a PNG.

use std::fs::File;
use std::io::{BufWriter, Write};

use ambizarr::internal::notify;
use ambizarr::{Array, DataType, Region, Result, error};

use super::picture::{ReadBlock, picture_axes};
use crate::axis::{Axis, Role};
use crate::order::Order;

pub(super) fn export_png(
    array: &Array,
    read: &ReadBlock,
    region: &Region,
    described: &[Axis],
    file: &mut File,
) -> Result<()> {
    let axes = picture_axes(region, described)?;
    let colour = match axes[..] {
        [_, _] => png::ColorType::Grayscale,
        [c, _, _] if described[c].role == Role::Channel && region.shape()[c] == 3 => {
            png::ColorType::Rgb
        }
        _ => {
            return Err(error!(
                InvalidInput,
                "a PNG holds one slice, but the region is {region}; give all but two axes a \
                 single coordinate"
            ));
        }
    };
    // A pixel's colours lie together.
    let (colours, plane) = axes.split_at(axes.len() - 2);
    let order = Order::ending_with(region.rank(), plane.iter().chain(colours).copied());
    let mut bytes = order.arrange(read(region)?, region, array.fill_value().len());
    let mut depth = png::BitDepth::Eight;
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
            notify::notice(format!(
                "a PNG cannot hold {other}, so {low} to {high} was scaled to 0 to 255; .tif and \
                 .npy are exact"
            ));
        }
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
    Ok(writer.flush()?)
}

fn failed(cause: impl std::fmt::Display) -> ambizarr::Error {
    error!(Io, "cannot be written: {cause}")
}
