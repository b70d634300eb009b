//! Leica's LIF. The library parses the XML. The pixels are read here, since it gives all channels
//! the type of the first, and joins a tile scan in memory.

mod container;
mod layout;
mod pixels;

use std::ops::Range;
use std::path::Path;
use std::sync::Arc;

use ambizarr::internal::input::Input;
use ambizarr::{Result, ensure, error};
use container::Container;
use layout::{MemoryLayout, spacing};
use openreadout_core::FormatReader;
use openreadout_lif::{Axis, ChannelDesc, ImageNode};
use pixels::{Pixels, stored_type};

use super::samples::common_type;
use super::source::Source;
use super::vendor::{channel, describe_series, time_step};
use crate::error::damaged;
use crate::limits::MAX_PLANES;
use crate::metadata::Channel;
use crate::plane::Plane;
use crate::reading::{Reading, choose_series};
use crate::sections::Piece;
use crate::stack::{Stack, plane_count};
use crate::units::{convert, seconds};

pub(super) fn recognizes(head: &[u8], path: &Path) -> bool {
    openreadout_lif::LifReader.sniff(head, path).is_some()
}

pub(super) fn open(path: &Input, reading: &Reading) -> Result<Stack> {
    let container = Container::read(&Source::open(path)?)?;
    let layouts: Vec<_> = container.images.iter().map(MemoryLayout::of).collect();
    let count = layouts.iter().fold(0, |count: u64, own| count.saturating_add(own.series.count()));
    ensure!(count <= MAX_PLANES, damaged(format_args!("it claims {count} images")));
    let all: Vec<_> =
        layouts.iter().flat_map(|own| (0..own.series.count()).map(move |at| (own, at))).collect();
    let (layout, series) = all[choose_series(all.len(), reading, |at| describe(all[at]))?];
    let image = layout.image;
    ensure!(
        image.flim.is_none(),
        error!(
            InvalidInput,
            "`{}` holds raw FLIM photon counts, which are unsupported", image.path
        )
        .advise("choose one of the images that LAS X derives from it, such as its Intensity")
    );
    let block = container.blocks.get(&image.memory_block_id);
    let block = block.filter(|block| block.end - block.start >= image.memory_size);
    let block = block.ok_or_else(|| damaged(format_args!("`{}` lacks its pixels", image.path)))?;
    let mut stack = planes(path, layout, series, block)?;
    let [z, y, x] = [Axis::Z, Axis::Y, Axis::X].map(|axis| spacing(image, axis));
    if x.is_some() && (y.is_some() || image.count(Axis::Y) == 1) {
        stack.about.measure([z, y, x], "micrometer");
    }
    stack.about.name = Some(image.name.clone() + &label(layout, series));
    stack.about.origin = layout.origin(series);
    stack.about.time_step = step_of_times(layout);
    stack.about.channels = channels(layout);
    Ok(stack)
}

/// What tells one series of an image from its others.
fn label(layout: &MemoryLayout, series: u64) -> String {
    let positions = layout.series.positions(series);
    String::from_iter(positions.map(|(own, at)| format!(" [{} {at}]", own.axis.name())))
}

fn describe((layout, series): (&MemoryLayout, u64)) -> String {
    let label = label(layout, series);
    let types: Result<Vec<_>> = layout.image.channels.iter().map(stored_type).collect();
    let mut kind = match types {
        Ok(types) if !types.is_empty() => common_type(&types).to_string(),
        _ => "unsupported".into(),
    };
    if layout.corners.len() > 1 {
        kind += &format!(", in each of {} tiles", layout.corners.len());
    }
    describe_series(Some(&(layout.image.path.clone() + &label)), layout.lengths(), &kind)
}

/// In the order that they are stored, but for a colour camera's blue, green and red.
fn detectors(image: &ImageNode) -> Vec<&ChannelDesc> {
    let mut channels: Vec<_> = image.channels.iter().collect();
    if channels.iter().map(|own| own.channel_tag).eq([3, 2, 1]) {
        channels.reverse();
    }
    channels
}

/// The planes that the block holds. An acquisition that was stopped has a block that ends early.
fn planes(path: &Input, layout: &MemoryLayout, series: u64, block: &Range<u64>) -> Result<Stack> {
    let ([times, channels, depth, height, width], image) = (layout.lengths(), layout.image);
    let dimensions = vec![('t', times), ('z', depth), ('c', channels)];
    let count = plane_count(&dimensions)?;
    plane_count(&[('?', count), ('?', layout.tiles.count())])?;
    let detectors = detectors(image);
    let types = detectors.iter().map(|own| stored_type(own)).collect::<Result<Vec<_>>>()?;
    let items: Vec<_> = types.iter().map(|own| own.size().unwrap_or(1) as u64).collect();
    layout.check_strides(items.iter().copied().max().unwrap_or(1))?;
    let (wanted, strides) = (common_type(&types), [Axis::Y, Axis::X].map(|axis| image.inc(axis)));
    let decoder =
        |stored| Arc::new(Pixels { path: path.clone(), strides, stored, wanted: wanted.clone() });
    let decoders: Vec<_> = types.into_iter().map(decoder).collect();
    let last_pixel = (height - 1) * strides[0] + (width - 1) * strides[1];
    let (mut stack, steps) = (Stack::new(wanted, dimensions, []), layout.wavelengths.count());
    for index in 0..count {
        let [t, z, c] = [index / channels / depth, index / channels % depth, index % channels];
        let detector = (c / steps) as usize;
        let first = layout.series.offset(series)
            + layout.times.offset(t)
            + layout.sections.offset(z)
            + layout.wavelengths.offset(c % steps)
            + detectors[detector].bytes_inc.min(block.end);
        for (order, &corner) in (0..).zip(&layout.corners) {
            let number = block.start + first + layout.tiles.offset(order);
            if number + last_pixel + items[detector] <= block.end {
                let decoder = decoders[detector].clone();
                stack.planes.push((index, Plane { height, width, samples: 1, decoder, number }));
                stack.pieces.push(Piece { order, corner });
            }
        }
    }
    Ok(stack)
}

fn channels(layout: &MemoryLayout) -> Vec<Channel> {
    let mut channels = Vec::new();
    for detector in detectors(layout.image) {
        let palette = detector.lut_name.to_lowercase();
        let colour = if ["gray", "grey"].contains(&&*palette) { "white" } else { &palette };
        let name = detector.dye_name.as_ref().unwrap_or(&detector.lut_name);
        for step in 0..layout.wavelengths.count() {
            let wavelengths = layout.wavelengths.positions(step).map(|(own, at)| {
                format!(" {:.0} nm", convert(own.coordinate(at as u32), &own.unit, "nanometer"))
            });
            let name = name.clone() + &String::from_iter(wavelengths);
            channels.push(channel(Some(name.trim().into()), Some(colour)));
        }
    }
    channels
}

fn step_of_times(layout: &MemoryLayout) -> Option<f64> {
    let ([time], image) = (&layout.times.0[..], layout.image) else { return None };
    let set = time.step().zip(seconds(&time.unit)).map(|(step, unit)| step * unit);
    // Every frame has a stamp. Only where time is the slowest dimension is their order certain.
    let (stamps, count) = (&image.timestamps, time.count as usize);
    let is_slowest =
        image.dimensions.iter().all(|own| own.count < 2 || own.bytes_inc <= time.bytes_inc);
    if !is_slowest || stamps.is_empty() || stamps.len() % count != 0 {
        return time_step(set, &[]);
    }
    let in_seconds = |stamp: &u64| (i128::from(*stamp) - i128::from(stamps[0])) as f64 / 1e7;
    let firsts = stamps.iter().step_by(stamps.len() / count).map(in_seconds);
    time_step(set, &(0..).zip(firsts).collect::<Vec<_>>())
}
