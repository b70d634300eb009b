//! Instruments' own formats, through the `openreadout` crates. Their types go no further.

use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use ambizarr::internal::Advice;
use ambizarr::internal::input::Input;
use ambizarr::internal::parallel::lock;
use ambizarr::{DataType, Error, Remedy, Result, ensure, error};
use openreadout_core::{Dataset, FormatReader, ImageInfo, PixelType, PlaneIndex, Region};

use super::namespace;
use crate::error::damaged;
use crate::limits::STEP_BYTES;
use crate::metadata::Channel;
use crate::plane::{Decoder, Drain, Plane, in_steps};
use crate::reading::{Reading, choose_series};
use crate::stack::{Stack, plane_count};
use crate::units::convert;

/// One of the library's readers, and what we know of its format.
pub(super) struct Vendor {
    reader: &'static dyn FormatReader,
    /// Whether part of a plane costs less than all of it.
    is_tiled: bool,
    /// Whether the pixels are in this file, and never compressed.
    is_raw: bool,
    /// Whether the library calls planes times only for want of a spacing.
    stacks_are_sections: bool,
    unit: &'static str,
}

pub(super) static ND2: Vendor = Vendor::new(&openreadout_nd2::Nd2Reader);
pub(super) static CZI: Vendor =
    Vendor { is_tiled: true, ..Vendor::new(&openreadout_czi::CziReader) };
pub(super) static LIF: Vendor = Vendor::new(&openreadout_lif::LifReader);
pub(super) static DM: Vendor =
    Vendor { is_raw: true, stacks_are_sections: true, ..Vendor::new(&openreadout_em::DmReader) };
pub(super) static MRC: Vendor = Vendor {
    is_raw: true,
    stacks_are_sections: true,
    unit: "angstrom",
    ..Vendor::new(&openreadout_em::MrcReader)
};
/// The dialects of TIFF that only the library knows.
pub(super) static TIFF: Vendor =
    Vendor { is_tiled: true, ..Vendor::new(&openreadout_tiff::TiffReader) };

impl Vendor {
    const fn new(reader: &'static dyn FormatReader) -> Self {
        Self {
            reader,
            is_tiled: false,
            is_raw: false,
            stacks_are_sections: false,
            unit: "micrometer",
        }
    }

    pub fn recognizes(&self, head: &[u8], path: &Path) -> bool {
        self.reader.sniff(head, path).is_some()
    }

    pub fn open(&'static self, path: &Input, reading: &Reading) -> Result<Stack> {
        let dataset = self.dataset(path)?;
        let images = dataset.info().map_err(failed)?.images;
        let image = &images[choose_series(images.len(), reading, |at| describe(&images[at]))?];
        if let Some(reason) = dataset.pixels_refused(image.index) {
            return Err(error!(InvalidInput, "holds an image that cannot be read: {reason}"));
        }
        let data_type = data_type(image.pixel_type)?;
        let [times, channels, depth] = [image.size_t, image.size_c, image.size_z].map(u64::from);
        let (height, width, samples) =
            (image.size_y.into(), image.size_x.into(), image.samples_per_pixel.into());
        let are_sections =
            self.stacks_are_sections && depth == 1 && image.time_increment_s.is_none();
        // The vendors' own Python readers give them in this order, which is what `axes` then renames.
        let dimensions =
            vec![(if are_sections { 'z' } else { 't' }, times), ('z', depth), ('c', channels)];
        let count = plane_count(&dimensions)?;
        let members = dataset.member_files();
        let size: u64 = members
            .iter()
            .map(PathBuf::as_path)
            .chain([&**path])
            .filter_map(|file| Some(path.at(file).stat().ok()??.size))
            .sum();
        // A sample takes at least half a byte.
        let least = if self.is_raw {
            [height, width, samples].into_iter().fold(count, u64::saturating_mul) / 2
        } else {
            count
        };
        ensure!(
            least <= size,
            damaged(format_args!("{size} bytes are too few for {}", describe(image)))
        );
        let decoder = Arc::new(Planes {
            path: path.to_owned(),
            image: image.index,
            lengths: [depth, channels],
            idle: Mutex::new((Vec::new(), count)),
            vendor: self,
        });
        let planes = (0..count).map(|number| Plane {
            height,
            width,
            samples,
            decoder: decoder.clone(),
            number,
        });
        let mut stack =
            Stack { is_rgb: channels == 1, ..Stack::new(data_type, dimensions, planes) };
        let sizes = [image.physical_size.z, image.physical_size.y, image.physical_size.x];
        stack.about.measure(
            sizes.map(|size| size.map(|size| convert(size, "micrometer", self.unit))),
            self.unit,
        );
        stack.about.time_step =
            image.time_increment_s.filter(|step| step.is_normal() && *step > 0.0);
        let channel = |own: &openreadout_core::ChannelInfo| Channel {
            name: own.name.clone().filter(|name| !name.is_empty()),
            colour: own.color.as_deref().and_then(|colour| Channel::colour(colour).ok()),
            window: None,
        };
        stack.about.channels =
            image.channels.iter().filter(|_| samples == 1).map(channel).collect();
        stack.about.members = members;
        if are_sections && times > 1 && reading.axes.is_none() {
            let notice = Advice::new(format_args!("its {times} planes are taken as sections"));
            stack
                .about
                .notices
                .push(notice.then("; {} makes them times", [Remedy::value("axes", "tyx")]));
        }
        Ok(stack)
    }

    fn dataset(&self, path: &Input) -> Result<Box<dyn Dataset>> {
        let input = openreadout_core::source::Input::new(path.to_path_buf(), namespace::of(path));
        self.reader.open_input(&input).map_err(failed)
    }
}

fn describe(image: &ImageInfo) -> String {
    let name = image.name.as_ref().map_or(String::new(), |name| format!("`{name}`, "));
    let ImageInfo { size_t, size_c, size_z, size_y, size_x, .. } = image;
    format!(
        "{name}t {size_t}, c {size_c}, z {size_z}, y {size_y}, x {size_x}, {}",
        image.pixel_type.numpy_dtype()
    )
}

pub(super) fn data_type(pixel_type: PixelType) -> Result<DataType> {
    let name = pixel_type.numpy_dtype();
    let is_real = !matches!(pixel_type, PixelType::ComplexFloat | PixelType::ComplexDouble);
    ensure!(is_real, InvalidInput, "holds {name}, and a volume holds integers or floats");
    name.parse()
}

pub(super) fn failed(error: openreadout_core::Error) -> Error {
    use openreadout_core::Error::*;
    match error {
        Corrupt { detail, .. } => damaged(detail),
        Io { source, .. } if source.kind() == std::io::ErrorKind::UnexpectedEof => damaged(source),
        Unsupported { feature, .. } => {
            error!(InvalidInput, "uses something that is unsupported: {feature}")
        }
        other => error!(InvalidInput, "cannot be read: {other}"),
    }
}

struct Planes {
    path: Input,
    image: u32,
    /// The depth, and the number of channels.
    lengths: [u64; 2],
    /// Open handles, and how many planes are yet to be read. The last closes them, since a run may
    /// have more files than descriptors.
    idle: Mutex<(Vec<Box<dyn Dataset>>, u64)>,
    vendor: &'static Vendor,
}

impl std::fmt::Debug for Planes {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "Planes({})", self.path.display())
    }
}

impl Decoder for Planes {
    fn path(&self) -> &Path {
        &self.path
    }

    fn decode(&self, plane: &Plane, row_bytes: usize, drain: &mut Drain) -> Result<()> {
        let kept = lock(&self.idle).0.pop();
        let mut dataset = kept.map_or_else(|| self.vendor.dataset(&self.path), Ok)?;
        let ([depth, channels], number) = (self.lengths, plane.number);
        let [t, z, c] = [number / channels / depth, number / channels % depth, number % channels]
            .map(|at| at as u32);
        let step = if self.vendor.is_tiled {
            (STEP_BYTES / row_bytes as u64).max(256)
        } else {
            plane.height
        };
        in_steps(plane, step, row_bytes, drain, |first, rows| {
            let (index, part) = (
                PlaneIndex { c, z, t },
                Region::new(0, first as u32, plane.width as u32, rows as u32),
            );
            let read = match rows == plane.height {
                true => dataset.read_plane(self.image, index),
                false => dataset.read_region(self.image, index, 0, part),
            };
            Ok(read.map_err(failed)?.data)
        })?;
        let (idle, left) = &mut *lock(&self.idle);
        *left = left.saturating_sub(1);
        if *left > 0 {
            idle.push(dataset)
        } else {
            idle.clear()
        }
        Ok(())
    }
}
