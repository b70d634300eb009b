//! What a saved TIFF says of itself, as OME-XML or as ImageJ's description.

use std::fmt::Write;

use ambizarr::{Array, DataType, Region};
use quick_xml::Writer;
use quick_xml::events::{BytesDecl, BytesStart, Event};

use crate::metadata::Channel;
use crate::units::{convert, tidy};

const OME_SCHEMA: &str = "http://www.openmicroscopy.org/Schemas/OME/2016-06";

/// What is known of an array's elements. The default knows nothing.
#[derive(Clone, Debug, Default)]
pub struct Calibration {
    /// An element's size on each axis of the array, in `unit`.
    pub sizes: Vec<f64>,
    /// A unit of length, as OME-Zarr names it.
    pub unit: Option<&'static str>,
    /// The seconds from one time to the next.
    pub time_step: Option<f64>,
    /// The channels along the axis `c`, from its lower bound.
    pub channels: Vec<Channel>,
}

/// How a region is laid out as pages.
pub(super) struct Pages {
    /// The array's axis that is each of t, z and c, slowest first, if one is.
    pub leading: [Option<usize>; 3],
    /// Those that are the rows and the columns.
    pub plane: [usize; 2],
    /// The lengths of all five.
    pub lengths: [u64; 5],
}

impl Calibration {
    /// The same, without the channels that come before `region`.
    pub(super) fn within(&self, array: &Array, region: &Region) -> Self {
        let first = array
            .axis("c")
            .map_or(0, |axis| region.lower()[axis].abs_diff(array.bounds().lower()[axis]));
        Self {
            channels: self.channels.iter().skip(first as usize).cloned().collect(),
            ..self.clone()
        }
    }

    /// The size of an element along an axis, in micrometres.
    pub(super) fn micrometres(&self, axis: Option<usize>) -> Option<f64> {
        Some(tidy(convert(*self.sizes.get(axis?)?, self.unit?, "micrometer")))
    }

    pub(super) fn ome(&self, pages: &Pages, data_type: &DataType) -> Option<String> {
        let name = match data_type.to_string().as_str() {
            "float32" => "float".to_owned(),
            "float64" => "double".to_owned(),
            name => data_type
                .size()
                .filter(|size| *size <= 4 && name.contains("int"))
                .map(|_| name.to_owned())?,
        };
        let [times, depth, channels, height, width] = pages.lengths;
        let mut pixels = BytesStart::new("Pixels").with_attributes([
            ("ID", "Pixels:0"),
            ("DimensionOrder", "XYCZT"),
            ("Type", &name),
        ]);
        for (letter, length) in
            [('X', width), ('Y', height), ('Z', depth), ('C', channels), ('T', times)]
        {
            set(&mut pixels, &format!("Size{letter}"), Some(length));
        }
        for (letter, axis) in
            [('X', Some(pages.plane[1])), ('Y', Some(pages.plane[0])), ('Z', pages.leading[1])]
        {
            // Micrometres are the schema's default unit.
            set(&mut pixels, &format!("PhysicalSize{letter}"), self.micrometres(axis));
        }
        set(&mut pixels, "TimeIncrement", self.time_step);
        set(&mut pixels, "TimeIncrementUnit", self.time_step.map(|_| "s"));
        let channel = |at: usize| {
            let Channel { name, colour, .. } = self.channels.get(at).cloned().unwrap_or_default();
            let rgb = colour.and_then(|colour| u32::from_str_radix(&colour, 16).ok());
            let mut element = BytesStart::new("Channel");
            set(&mut element, "ID", Some(format!("Channel:0:{at}")));
            set(&mut element, "SamplesPerPixel", Some(1));
            // XML has no way to write most control characters.
            set(&mut element, "Name", name.map(|name| name.replace(char::is_control, "")));
            set(&mut element, "Color", rgb.map(|rgb| (rgb << 8 | 0xff) as i32));
            Event::Empty(element)
        };
        let mut planes = BytesStart::new("TiffData").with_attributes([("IFD", "0")]);
        set(&mut planes, "PlaneCount", Some(times * depth * channels));
        let root = BytesStart::new("OME")
            .with_attributes([("xmlns", OME_SCHEMA), ("Creator", "ambizarr")]);
        let nested = [root, BytesStart::new("Image").with_attributes([("ID", "Image:0")]), pixels];
        let mut events = std::iter::once(Event::Decl(BytesDecl::new("1.0", Some("UTF-8"), None)))
            .chain(nested.iter().map(|element| Event::Start(element.borrow())))
            .chain((0..channels as usize).map(channel))
            .chain([Event::Empty(planes)])
            .chain(nested.iter().rev().map(|element| Event::End(element.to_end())));
        let mut writer = Writer::new(Vec::new());
        events.try_for_each(|event| writer.write_event(event)).ok()?;
        // A TIFF's description is ASCII.
        let ascii = |c: char| if c.is_ascii() { c.into() } else { format!("&#{};", u32::from(c)) };
        Some(String::from_utf8_lossy(writer.get_ref()).chars().map(ascii).collect())
    }

    pub(super) fn imagej(&self, pages: &Pages, data_type: &DataType) -> Option<String> {
        let [times, depth, channels, ..] = pages.lengths;
        let mut text = format!("ImageJ=1.11a\nimages={}\n", times * depth * channels);
        for (name, count) in [("channels", channels), ("slices", depth), ("frames", times)]
            .into_iter()
            .filter(|&(_, count)| count > 1)
        {
            _ = writeln!(text, "{name}={count}");
        }
        text +=
            if channels > 1 { "hyperstack=true\nmode=composite\n" } else { "hyperstack=true\n" };
        self.unit.inspect(|_| text += "unit=um\n");
        self.micrometres(pages.leading[1]).inspect(|size| _ = writeln!(text, "spacing={size}"));
        self.time_step.inspect(|step| _ = writeln!(text, "finterval={step}"));
        matches!(
            data_type,
            DataType::UInt8 | DataType::UInt16 | DataType::Int16 | DataType::Float32
        )
        .then_some(text)
    }

    /// ImageJ's binary metadata, with each channel's colours: a header, and then a table for each.
    pub(super) fn imagej_colours(&self, channels: u64) -> Option<Vec<Vec<u8>>> {
        let header = [u32::from_be_bytes(*b"IJIJ"), u32::from_be_bytes(*b"luts"), channels as u32]
            .map(u32::to_le_bytes)
            .concat();
        let table = |channel: &Channel| {
            let [_, rgb @ ..] =
                u32::from_str_radix(channel.colour.as_ref()?, 16).ok()?.to_be_bytes();
            Some(
                rgb.into_iter()
                    .flat_map(|full| (0..256).map(move |step| (step * u32::from(full) / 255) as u8))
                    .collect(),
            )
        };
        let tables =
            self.channels.get(..channels as usize).filter(|_| channels > 1)?.iter().map(table);
        [Some(header)].into_iter().chain(tables).collect()
    }
}

/// Gives an element an attribute, if its value is known.
fn set(element: &mut BytesStart, name: &str, value: Option<impl ToString>) {
    if let Some(value) = value {
        element.push_attribute((name, value.to_string().as_str()));
    }
}
