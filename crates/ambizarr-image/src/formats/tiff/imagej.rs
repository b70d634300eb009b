//! ImageJ's hyperstacks, and Bio-Formats' version of them.

use std::collections::HashMap;

use ambizarr::{DataType, Remedy, Result, ensure, error};

use super::calibration::resolution;
use super::file::Tiff;
use super::plain;
use crate::axis::{Axis, Role};
use crate::limits::MAX_CHANNELS;
use crate::lookup::Lookup;
use crate::metadata::{Channel, Conversion, ImageMetadata};
use crate::orientation::Orientation;
use crate::reading::Reading;
use crate::stack::{Stack, plane_count};
use crate::units::{convert, length_unit, seconds};

const METADATA_LENGTHS: u16 = 50838;
const METADATA: u16 = 50839;

type Values<'a> = HashMap<&'a str, &'a str>;

pub(super) fn open(tiff: &Tiff, reading: &Reading) -> Result<Option<Stack>> {
    if !tiff.description.starts_with("ImageJ=") && !tiff.description.starts_with("SCIFIO=") {
        return Ok(None);
    }
    let values: Values =
        tiff.description.lines().filter_map(|line| line.trim().split_once('=')).collect();
    let count = |name| {
        values.get(name).and_then(|value| value.parse::<u64>().ok()).filter(|&count| count > 0)
    };
    let (pages, samples) = (tiff.full_pages(), tiff.page(0)?.samples);
    let (mut channels, times) = (count("channels").unwrap_or(1), count("frames").unwrap_or(1));
    let images = count("images").unwrap_or(pages.len() as u64);
    let depth = count("slices").unwrap_or((images / channels.saturating_mul(times)).max(1));
    // Bio-Formats counts the samples of an RGB page as channels.
    let described = [channels, depth, times].into_iter().fold(1, u64::saturating_mul);
    if samples > 1 && channels.is_multiple_of(samples) && described == samples * pages.len() as u64
    {
        channels /= samples;
    }
    let order = values
        .get("order")
        .filter(|order| !order.contains("default"))
        .map_or("czt".to_owned(), |order| order.to_lowercase().replace(['x', 'y'], ""));
    let order = scifio_order(&values, reading)?.unwrap_or(order);
    let is_sound = order.len() == 3 && "czt".chars().all(|axis| order.contains(axis));
    ensure!(
        is_sound,
        error!(
            InvalidInput,
            "its description has the order `{order}`, which is none of c, z and t"
        )
    );
    let length = |axis| {
        if axis == 'c' {
            channels
        } else if axis == 'z' {
            depth
        } else {
            times
        }
    };
    let dimensions: Vec<_> = order.chars().rev().map(|axis| (axis, length(axis))).collect();
    let mut stack = match (pages.len(), plane_count(&dimensions)?) {
        (1, 2..) => tiff.contiguous_stack(dimensions, pages[0], reading)?,
        // Tools that append pages keep the description of the first.
        (2.., 1) => plain::sections(tiff, reading)?.0,
        _ => tiff.stack(dimensions, &pages, reading)?,
    };
    calibrate(tiff, &values, &mut stack.about);
    if samples == 1 {
        stack.about.channels = describe_channels(tiff, &values, channels as usize);
        if !reading.is_label {
            convert_values(&values, &mut stack)?;
        }
    }
    Ok(Some(stack))
}

/// The order of c, z and t, fastest first, if the description lists its `axes` as SCIFIO does.
fn scifio_order(values: &Values, reading: &Reading) -> Result<Option<String>> {
    let Some(axes) = values.get("axes") else { return Ok(None) };
    let mut lengths = values.get("lengths").into_iter().flat_map(|own| own.split(','));
    let mut order = String::new();
    for name in axes.split(',').map(str::trim) {
        let is_single = lengths.next().is_some_and(|length| length.trim() == "1");
        match Role::of_name(name) {
            Role::X | Role::Y => {}
            role if role != Role::Other && !order.contains(role.letter()) => {
                order.push(role.letter())
            }
            _ => ensure!(
                is_single || reading.axes.is_some(),
                error!(
                    InvalidInput,
                    "has the axis `{name}` in `axes={axes}`, which is not its one t, c or z"
                )
                .suggest("say what its pages are with {}", [Remedy::option("axes")])
            ),
        }
    }
    let unlisted: String = "czt".chars().filter(|&axis| !order.contains(axis)).collect();
    Ok(Some(order + &unlisted))
}

/// Applies the function that turns samples of 8 or 16 bits into the values that ImageJ shows.
fn convert_values(values: &Values, stack: &mut Stack) -> Result<()> {
    // ImageJ holds signed samples as unsigned ones that are 32768 higher.
    let (bytes, sign) = match stack.data_type {
        DataType::UInt8 => (1, 0),
        DataType::UInt16 => (2, 0),
        DataType::Int16 => (2, 0x8000),
        _ => return Ok(()),
    };
    let Some(&function) = values.get("cf") else { return Ok(()) };
    let number = |name| values.get(name).and_then(|value| value.parse::<f64>().ok());
    let (offset, slope) =
        number("c0").zip(number("c1")).filter(|_| function == "0").ok_or_else(|| {
            error!(
                InvalidInput,
                "has values that ImageJ calibrates by no straight line (`cf={function}`)"
            )
            .advise("convert it to 32-bit in ImageJ, which applies the curve")
        })?;
    let value = |sample: usize| offset + slope * (sample ^ sign) as f64;
    let (data_type, lookup) = match (bytes, offset + sign as f64, slope) {
        (_, 0.0, 1.0) => return Ok(()),
        (2, -32768.0, 1.0) if sign == 0 => {
            (DataType::Int16, Lookup::new(bytes, |sample| (value(sample) as i16).to_le_bytes()))
        }
        _ => (DataType::Float32, Lookup::new(bytes, |sample| (value(sample) as f32).to_le_bytes())),
    };
    stack.data_type = data_type;
    stack.about.conversions.insert(Conversion::Calibration);
    stack.planes.iter_mut().for_each(|(_, plane)| *plane = plane.clone().looked_up(&lookup));
    for window in stack.about.channels.iter_mut().filter_map(|channel| channel.window.as_mut()) {
        *window = window.map(|limit| offset + slope * limit);
        window.sort_by(f64::total_cmp);
    }
    Ok(())
}

fn calibrate(tiff: &Tiff, values: &Values, about: &mut ImageMetadata) {
    let number = |name| values.get(name).and_then(|value| value.parse::<f64>().ok());
    let unit = |name| {
        values
            .get(name)
            .or(values.get("unit"))
            .and_then(|unit| length_unit(&unescape(unit)))
            .map(|unit| unit.0)
    };
    if let Some((common, [y, x])) = unit("unit").zip(resolution(tiff, 0)) {
        // ImageJ leaves out a spacing of 1, but so does every tool that knows none.
        let sizes =
            [(number("spacing"), "zunit"), (Some(1.0 / y), "yunit"), (Some(1.0 / x), "unit")];
        let sizes = sizes.map(|(size, name)| Some(convert(size?, unit(name)?, common)));
        tiff.measure(0, sizes, common, about);
        if unit("yunit").is_none() {
            // The rows of a kymograph are times, and have no size.
            let [y, _] = tiff.orientation(0).unwrap_or_default().upright([1, 2]);
            about.space[y] = Axis::default();
        }
        // ImageJ gives the index of the pixel that lies at 0, which turning the image would move.
        if tiff.orientation(0).is_ok_and(|own| own == Orientation::default()) {
            let mut origins = ["zorigin", "yorigin", "xorigin"].map(number);
            // An inverted y runs against the rows, which no offset can say.
            origins[1].take_if(|_| values.get("inverty") == Some(&"true"));
            about.locate([0, 1, 2].map(|axis| Some(-origins[axis]? * sizes[axis]?)), common);
        }
    }
    let step = number("finterval")
        .or(number("fps").map(f64::recip).filter(|_| values.contains_key("tunit")));
    let unit = values.get("tunit").map_or(Some(1.0), |unit| seconds(&unescape(unit)));
    about.time_step = step
        .zip(unit)
        .map(|(step, unit)| step * unit)
        .filter(|step| step.is_normal() && *step > 0.0);
}

/// ImageJ writes what is not ASCII as `\uXXXX`.
fn unescape(text: &str) -> String {
    let mut pieces = text.split("\\u");
    let mut plain = pieces.next().unwrap_or_default().to_owned();
    for piece in pieces {
        let code =
            piece.get(..4).and_then(|code| char::from_u32(u32::from_str_radix(code, 16).ok()?));
        plain.extend(code);
        plain += &piece[if code.is_some() { 4 } else { 0 }..];
    }
    plain
}

fn describe_channels(tiff: &Tiff, values: &Values, count: usize) -> Vec<Channel> {
    let mut channels = vec![Channel::default(); count.min(MAX_CHANNELS as usize)];
    let number = |name| values.get(name).and_then(|value| value.parse::<f64>().ok());
    channels[0].window =
        number("min").zip(number("max")).map(<[f64; 2]>::from).filter(|_| count == 1);
    let entries = metadata(tiff).unwrap_or_default();
    let of_kind = |kind: &'static [u8; 4]| {
        entries.iter().filter(move |entry| entry.0 == *kind).map(|entry| entry.1)
    };
    for (channel, table) in
        channels.iter_mut().zip(of_kind(b"luts").filter(|table| table.len() == 768))
    {
        channel.colour = Some(format!("{:02X}{:02X}{:02X}", table[255], table[511], table[767]));
    }
    let double = |bytes: &[u8; 8]| f64::from_bits(tiff.integer(bytes));
    let limits: Vec<_> =
        of_kind(b"rang").flat_map(|bytes| bytes.as_chunks().0).map(double).collect();
    channels
        .iter_mut()
        .zip(limits.as_chunks().0)
        .for_each(|(channel, window)| channel.window = Some(*window));
    // There is a label for each page. They name channels if they repeat as the channels do.
    let unit = |bytes: &[u8; 2]| tiff.integer(bytes) as u16;
    let label = |bytes: &[u8]| {
        String::from_utf16_lossy(&bytes.as_chunks().0.iter().map(unit).collect::<Vec<_>>())
    };
    let labels: Vec<_> = of_kind(b"labl").map(label).collect();
    if count > 1
        && labels.len() >= count
        && (0..labels.len()).all(|at| labels[at] == labels[at % count])
    {
        channels
            .iter_mut()
            .zip(labels)
            .for_each(|(channel, label)| channel.name = label.lines().next().map(str::to_owned));
    }
    channels
}

/// The entries of ImageJ's binary metadata, each with its kind. A header lists the kinds and counts.
fn metadata(tiff: &Tiff) -> Option<Vec<([u8; 4], &[u8])>> {
    let (mut rest, lengths) =
        (tiff.directory(0).bytes(METADATA)?, tiff.directory(0).uints(METADATA_LENGTHS)?);
    let mut parts = lengths.into_iter().map_while(|length| rest.split_off(..length as usize));
    let word = |bytes: &[u8; 4]| tiff.integer(bytes) as u32;
    let header: Vec<_> = parts.next()?.as_chunks().0.iter().skip(1).map(word).collect();
    let kinds = header
        .as_chunks()
        .0
        .iter()
        .flat_map(|&[kind, count]| std::iter::repeat_n(kind.to_be_bytes(), count as usize));
    Some(kinds.zip(parts).collect())
}
