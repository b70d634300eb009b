//! What a saved TIFF says of itself, as OME-XML or as ImageJ's description.

use std::fmt::Write;

use ambizarr::{Array, DataType, Region};

use crate::Volume;
use crate::units::{convert, length_unit};
use crate::volume::Channel;

/// What is known of a region's elements.
#[derive(Default)]
pub(super) struct Calibration {
    /// On each axis of the array, in `unit`.
    sizes: Vec<f64>,
    unit: Option<&'static str>,
    time_step: Option<f64>,
    channels: Vec<Channel>,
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
    pub fn of(array: &Array, volume: Option<&Volume>, region: &Region) -> Self {
        let is_it = |level: &Array| level.store().to_string() == array.store().to_string();
        let Some((volume, level)) =
            volume.and_then(|volume| Some((volume, volume.levels().iter().position(is_it)?)))
        else {
            return Self::default();
        };
        let factors = volume.factors();
        let sizes = volume
            .voxel_size()
            .iter()
            .zip(&factors[level])
            .map(|(size, &factor)| size * factor as f64);
        let first = array
            .axis("c")
            .map_or(0, |axis| region.lower()[axis].abs_diff(array.bounds().lower()[axis]));
        Self {
            sizes: sizes.collect(),
            unit: volume.unit().and_then(length_unit).map(|unit| unit.0),
            time_step: volume.time_step(),
            channels: volume.channels().into_iter().skip(first as usize).collect(),
        }
    }

    /// The size of an element along an axis, in micrometres.
    pub fn micrometres(&self, axis: Option<usize>) -> Option<f64> {
        Some(crate::units::tidy(convert(*self.sizes.get(axis?)?, self.unit?, "micrometer")))
    }

    pub fn ome(&self, pages: &Pages, data_type: &DataType) -> Option<String> {
        let name = match data_type.to_string().as_str() {
            "float32" => "float".to_owned(),
            "float64" => "double".to_owned(),
            name => data_type
                .size()
                .filter(|size| *size <= 4 && name.contains("int"))
                .map(|_| name.to_owned())?,
        };
        let [times, depth, channels, height, width] = pages.lengths;
        let mut xml = format!(
            "<?xml version=\"1.0\" encoding=\"UTF-8\"?><OME \
             xmlns=\"http://www.openmicroscopy.org/Schemas/OME/2016-06\" Creator=\"ambizarr\"><Image \
             ID=\"Image:0\"><Pixels ID=\"Pixels:0\" DimensionOrder=\"XYCZT\" Type=\"{name}\" \
             SizeX=\"{width}\" SizeY=\"{height}\" SizeZ=\"{depth}\" SizeC=\"{channels}\" SizeT=\"{times}\""
        );
        for (letter, axis) in
            [('X', Some(pages.plane[1])), ('Y', Some(pages.plane[0])), ('Z', pages.leading[1])]
        {
            // Micrometres are the schema's default, so the description stays ASCII.
            self.micrometres(axis)
                .inspect(|size| _ = write!(xml, " PhysicalSize{letter}=\"{size}\""));
        }
        self.time_step
            .inspect(|step| _ = write!(xml, " TimeIncrement=\"{step}\" TimeIncrementUnit=\"s\""));
        xml.push('>');
        for at in 0..channels as usize {
            _ = write!(xml, "<Channel ID=\"Channel:0:{at}\" SamplesPerPixel=\"1\"");
            let channel = self.channels.get(at).cloned().unwrap_or_default();
            channel.name.inspect(|name| _ = write!(xml, " Name=\"{}\"", escape(name)));
            let colour = channel.colour.and_then(|colour| u32::from_str_radix(&colour, 16).ok());
            colour.inspect(|rgb| _ = write!(xml, " Color=\"{}\"", (rgb << 8 | 0xff) as i32));
            xml.push_str("/>");
        }
        _ = write!(
            xml,
            "<TiffData IFD=\"0\" PlaneCount=\"{}\"/></Pixels></Image></OME>",
            times * depth * channels
        );
        Some(xml)
    }

    pub fn imagej(&self, pages: &Pages, data_type: &DataType) -> Option<String> {
        let [times, depth, channels, ..] = pages.lengths;
        let mut text = format!("ImageJ=1.11a\nimages={}\n", times * depth * channels);
        for (name, count) in [("channels", channels), ("slices", depth), ("frames", times)]
            .into_iter()
            .filter(|own| own.1 > 1)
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
    pub fn imagej_colours(&self, channels: u64) -> Option<Vec<Vec<u8>>> {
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

fn escape(text: &str) -> String {
    let character = |c: char| match c {
        _ if c.is_control() => String::new(),
        ' '..='~' if !"<>&\"".contains(c) => c.into(),
        _ => format!("&#{};", u32::from(c)),
    };
    text.chars().map(character).collect()
}
