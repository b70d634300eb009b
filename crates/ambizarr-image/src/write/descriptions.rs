//! What a saved TIFF says of itself, as OME-XML or as ImageJ's description.

use std::fmt::Write;

use ambizarr::{Array, DataType, Region};
use quick_xml::Writer;
use quick_xml::events::{BytesStart, Event};

use crate::axis::{Axis, Role};
use crate::metadata::Channel;
use crate::units::tidy;

const OME_SCHEMA: &str = "http://www.openmicroscopy.org/Schemas/OME/2016-06";

/// What is known of an array's elements. The default knows nothing.
#[derive(Clone, Debug, Default)]
pub struct Calibration {
    /// One for each axis of the array, or none to go by its dimensions' names.
    pub axes: Vec<Axis>,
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

impl Pages {
    /// The array's axis that is each of the file's x, y and z.
    fn spatial(&self) -> [(char, Option<usize>); 3] {
        [('X', Some(self.plane[1])), ('Y', Some(self.plane[0])), ('Z', self.leading[1])]
    }
}

/// A spatial axis as a TIFF states it.
pub(super) struct Measure {
    pub size: f64,
    offset: f64,
    /// Whether those are in micrometres. Otherwise they have no unit.
    is_physical: bool,
}

impl Calibration {
    /// The same for a `region` of the array, with an entry for every axis.
    pub(super) fn within(&self, array: &Array, region: &Region) -> Self {
        let skipped = |axis: usize| region.lower()[axis].abs_diff(array.bounds().lower()[axis]);
        let describe = |(axis, name): (usize, &Option<String>)| match self.axes.get(axis) {
            Some(own) => own.skipping(skipped(axis) as f64),
            None => Axis::named(name.as_deref().unwrap_or_default()),
        };
        let axes: Vec<_> = array.dimension_names().iter().enumerate().map(describe).collect();
        let first = axes.iter().position(|axis| axis.role == Role::Channel).map_or(0, skipped);
        Self { axes, channels: self.channels.iter().skip(first as usize).cloned().collect() }
    }

    /// `None` unless the axis is spatial, and its scale is known.
    pub(super) fn measure(&self, axis: Option<usize>) -> Option<Measure> {
        let own = self.axes.get(axis?).filter(|own| own.role.is_spatial())?;
        let physical = own.converted("micrometer");
        let Axis { scale, offset, .. } = physical.as_ref().unwrap_or(own);
        let (size, offset) = (tidy((*scale)?), tidy(offset.unwrap_or(0.0)));
        Some(Measure { size, offset, is_physical: physical.is_some() })
    }

    /// The axis of the pages' times, in seconds.
    fn time(&self, pages: &Pages) -> Option<Axis> {
        self.axes.get(pages.leading[0]?)?.converted("second")
    }

    /// The OME-XML of a TIFF that has these pages.
    pub(super) fn ome(&self, pages: &Pages, data_type: &DataType) -> Option<String> {
        let [times, depth, channels, ..] = pages.lengths;
        let mut planes = BytesStart::new("TiffData").with_attributes([("IFD", "0")]);
        set(&mut planes, "PlaneCount", Some(times * depth * channels));
        let image = self.image_element(pages, data_type, (0, None), "XYCZT", planes)?;
        Some(ome_xml_with(None, 0, &image))
    }

    /// The `Image` of OME-XML with this `number` and `name`, for an array whose pixels the XML does not
    /// hold. `None` if OME-XML has no such type, or the array no y and x.
    pub fn ome_image(&self, array: &Array, number: usize, name: Option<&str>) -> Option<String> {
        let find = |role| self.axes.iter().position(|axis| axis.role == role);
        let axes = [Role::Time, Role::Z, Role::Channel, Role::Y, Role::X].map(find);
        let lengths = axes.map(|axis| axis.map_or(1, |at| array.bounds().shape()[at].max(1)));
        let [t, z, c, y, x] = axes;
        let pages = Pages { leading: [t, z, c], plane: [y?, x?], lengths };
        self.image_element(
            &pages,
            array.dtype(),
            (number, name),
            "XYZCT",
            BytesStart::new("MetadataOnly"),
        )
    }

    /// `planes` says where the pixels are, and `order` how they follow each other there.
    fn image_element(
        &self,
        pages: &Pages,
        data_type: &DataType,
        (number, title): (usize, Option<&str>),
        order: &str,
        planes: BytesStart,
    ) -> Option<String> {
        let name = match data_type.to_string().as_str() {
            "float32" => "float".to_owned(),
            "float64" => "double".to_owned(),
            name => data_type
                .size()
                .filter(|size| *size <= 4 && data_type.is_integer())
                .map(|_| name.to_owned())?,
        };
        let [times, depth, channels, height, width] = pages.lengths;
        let mut pixels = BytesStart::new("Pixels").with_attributes([
            ("ID", format!("Pixels:{number}").as_str()),
            ("DimensionOrder", order),
            ("Type", &name),
        ]);
        for (letter, length) in
            [('X', width), ('Y', height), ('Z', depth), ('C', channels), ('T', times)]
        {
            set(&mut pixels, &format!("Size{letter}"), Some(length));
        }
        let mut first = BytesStart::new("Plane");
        for (letter, axis) in pages.spatial() {
            let Some(Measure { size, offset, is_physical }) = self.measure(axis) else { continue };
            // Micrometres are the schema's default for a size, and no unit is that of a position.
            set(&mut pixels, &format!("PhysicalSize{letter}"), Some(size));
            let unit = (!is_physical).then_some("reference frame");
            set(&mut pixels, &format!("PhysicalSize{letter}Unit"), unit);
            if offset != 0.0 {
                set(&mut first, &format!("Position{letter}"), Some(offset));
                set(&mut first, &format!("Position{letter}Unit"), is_physical.then_some("µm"));
            }
        }
        if let Some(Axis { scale: Some(step), offset, .. }) = self.time(pages) {
            set(&mut pixels, "TimeIncrement", Some(step));
            set(&mut pixels, "TimeIncrementUnit", Some("s"));
            set(&mut first, "DeltaT", offset.filter(|offset| *offset != 0.0));
        }
        let is_placed = first.attributes().next().is_some();
        first.extend_attributes([("TheZ", "0"), ("TheC", "0"), ("TheT", "0")]);
        let channel = |at: usize| {
            let Channel { name, colour, .. } = self.channels.get(at).cloned().unwrap_or_default();
            let rgb = colour.and_then(|colour| u32::from_str_radix(&colour, 16).ok());
            let mut element = BytesStart::new("Channel");
            set(&mut element, "ID", Some(format!("Channel:{number}:{at}")));
            set(&mut element, "SamplesPerPixel", Some(1));
            // XML has no way to write most control characters.
            set(&mut element, "Name", name.map(|name| name.replace(char::is_control, "")));
            set(&mut element, "Color", rgb.map(|rgb| (rgb << 8 | 0xff) as i32));
            Event::Empty(element)
        };
        let mut image = BytesStart::new("Image");
        set(&mut image, "ID", Some(format!("Image:{number}")));
        set(&mut image, "Name", title.map(|title| title.replace(char::is_control, "")));
        let nested = [image, pixels];
        let mut events = (nested.iter().map(|element| Event::Start(element.borrow())))
            .chain((0..channels as usize).map(channel))
            .chain([Event::Empty(planes)])
            .chain(is_placed.then_some(Event::Empty(first)))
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
        let measures = pages.spatial().map(|(_, axis)| self.measure(axis));
        let units = measures.each_ref().map(|own| match own {
            Some(Measure { is_physical: true, .. }) => "um",
            _ => "pixel",
        });
        // ImageJ gives every axis the unit of x, unless it has its own.
        if units.contains(&"um") {
            _ = writeln!(text, "unit={}", units[0]);
        }
        for (at, letter) in ['x', 'y', 'z'].into_iter().enumerate() {
            if units[at] != units[0] && (at < 2 || depth > 1) {
                _ = writeln!(text, "{letter}unit={}", units[at]);
            }
            if let Some(own) = measures[at].as_ref().filter(|own| own.offset != 0.0) {
                _ = writeln!(text, "{letter}origin={}", tidy(-own.offset / own.size));
            }
        }
        measures[2].as_ref().inspect(|own| _ = writeln!(text, "spacing={}", own.size));
        let step = self.time(pages).and_then(|axis| axis.scale);
        step.inspect(|step| _ = writeln!(text, "finterval={step}"));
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

/// An OME-XML `document` of ours, or a new one, with this `Image` as the one of its `number`.
pub fn ome_xml_with(document: Option<&str>, number: usize, image: &str) -> String {
    const START: &str = r#"<Image ID="Image:"#;
    let new = format!(
        r#"<?xml version="1.0" encoding="UTF-8"?><OME xmlns="{OME_SCHEMA}" Creator="ambizarr"></OME>"#
    );
    let document = document.filter(|own| own.contains("</OME>")).unwrap_or(&new);
    let mut images = document.match_indices(START).filter_map(|(at, _)| {
        let own: usize = document[at + START.len()..].split('"').next()?.parse().ok()?;
        Some((own, at, at + document[at..].find("</Image>")? + "</Image>".len()))
    });
    let last = document.rfind("</OME>").unwrap_or(0);
    let (start, end) = match images.find(|own| own.0 >= number) {
        Some((own, start, end)) => (start, if own == number { end } else { start }),
        None => (last, last),
    };
    [&document[..start], image, &document[end..]].concat()
}

/// Gives an element an attribute, if its value is known.
fn set(element: &mut BytesStart, name: &str, value: Option<impl ToString>) {
    if let Some(value) = value {
        element.push_attribute((name, value.to_string().as_str()));
    }
}
