//! What the instruments' formats share, and reading one through its `openreadout` crate.
//!
//! The file of each format says which of its fields are obeyed, and refuses the others.

use std::path::Path;
use std::sync::{Arc, Mutex};

use ambizarr::internal::Advice;
use ambizarr::internal::input::Input;
use ambizarr::internal::parallel::lock;
use ambizarr::{DataType, Error, Remedy, Result, ensure, error};
use openreadout_core::{Dataset, FormatReader, ImageInfo, PixelType, PlaneIndex, Region};

use super::namespace;
use super::samples::swap_red_and_blue;
use crate::error::damaged;
use crate::limits::STEP_BYTES;
use crate::metadata::Channel;
use crate::plane::{Decoder, Drain, Plane, in_steps};
use crate::reading::{Reading, choose_series};
use crate::stack::{Stack, plane_count};
use crate::timestamps::steady_step;

/// One of the library's readers.
pub(super) struct Vendor {
    pub reader: &'static dyn FormatReader,
    /// Whether part of a plane costs less than all of it.
    pub is_tiled: bool,
    /// Whether the library gives a colour pixel as blue, green and red.
    pub is_blue_first: bool,
}

/// The dialects of TIFF that only the library knows.
pub(super) static TIFF: Vendor =
    Vendor { reader: &openreadout_tiff::TiffReader, is_tiled: true, is_blue_first: false };

/// A file as the library describes it, and the image that is meant.
pub(super) struct Chosen {
    pub dataset: Box<dyn Dataset>,
    pub image: ImageInfo,
    pub notes: Vec<String>,
}

impl Chosen {
    pub fn new(dataset: Box<dyn Dataset>, reading: &Reading) -> Result<Self> {
        let mut file = dataset.info().map_err(failed)?;
        let series = choose_series(file.images.len(), reading, |at| describe(&file.images[at]))?;
        let image = file.images.swap_remove(series);
        if let Some(reason) = dataset.pixels_refused(image.index) {
            return Err(error!(InvalidInput, "holds an image that cannot be read: {reason}"));
        }
        Ok(Self { dataset, image, notes: file.notes })
    }
}

impl Vendor {
    /// Takes the library's word for everything.
    pub fn open(&'static self, path: &Input, reading: &Reading) -> Result<Stack> {
        let chosen = Chosen::new(self.dataset(path)?, reading)?;
        let mut stack = self.stack(path, &chosen)?;
        let sizes = &chosen.image.physical_size;
        stack.about.measure([sizes.z, sizes.y, sizes.x], "micrometer");
        stack.about.time_step = time_step(chosen.image.time_increment_s, &[]);
        Ok(stack)
    }

    /// Every plane of the image, along t, z and c. Sizes and the time step are left unknown.
    pub fn stack(&'static self, path: &Input, chosen: &Chosen) -> Result<Stack> {
        let image = &chosen.image;
        let data_type = data_type(image.pixel_type)?;
        let [times, channels, depth] = [image.size_t, image.size_c, image.size_z].map(u64::from);
        let (height, width, samples) =
            (image.size_y.into(), image.size_x.into(), image.samples_per_pixel.into());
        // The vendors' own Python readers give them in this order, which is what `axes` then renames.
        let dimensions = vec![('t', times), ('z', depth), ('c', channels)];
        let count = plane_count(&dimensions)?;
        let members = chosen.dataset.member_files();
        let files = members.iter().map(|file| path.at(file)).chain([path.clone()]);
        let size: u64 = files.filter_map(|file| Some(file.stat().ok()??.size)).sum();
        ensure!(
            count <= size,
            damaged(format_args!("{size} bytes are too few for {}", describe(image)))
        );
        let decoder = Arc::new(Planes {
            path: path.to_owned(),
            image: image.index,
            lengths: [depth, channels],
            idle: Mutex::new((Vec::new(), count)),
            vendor: self,
        });
        let plane = |number| Plane { height, width, samples, decoder: decoder.clone(), number };
        let mut stack = Stack::new(data_type, dimensions, (0..count).map(plane));
        stack.is_rgb = channels == 1 && samples > 1;
        let named = image.channels.iter().filter(|_| samples == 1);
        stack.about.channels =
            named.map(|own| channel(own.name.clone(), own.color.as_deref())).collect();
        stack.about.members = members;
        stack.about.name.clone_from(&image.name);
        Ok(stack)
    }

    pub fn dataset(&self, path: &Input) -> Result<Box<dyn Dataset>> {
        let input = openreadout_core::source::Input::new(path.to_path_buf(), namespace::of(path));
        self.reader.open_input(&input).map_err(failed)
    }
}

pub(super) fn channel(name: Option<String>, colour: Option<&str>) -> Channel {
    Channel {
        name: name.filter(|name| !name.is_empty()),
        colour: colour.and_then(|colour| Channel::colour(colour).ok()),
        window: None,
    }
}

/// The seconds between times, from the step that was set and the stamps of what then happened.
///
/// A microscope falls behind a step that is too short, so the stamps overrule it.
pub(super) fn time_step(set: Option<f64>, stamps: &[(u64, f64)]) -> Option<f64> {
    let set = set.filter(|step| step.is_normal() && *step > 0.0);
    let stamps: Vec<_> = stamps.iter().copied().filter(|stamp| stamp.1.is_finite()).collect();
    // Processing leaves one placeholder in every frame.
    if stamps.iter().all(|stamp| stamp.1 == stamps[0].1) {
        return set;
    }
    let (first, start) = stamps[0];
    let is_kept = |step: &f64| {
        let lateness = |&(t, seconds): &(u64, f64)| (seconds - start) / step - (t - first) as f64;
        stamps.iter().all(|stamp| lateness(stamp).abs() <= 0.25)
    };
    match (set.filter(is_kept), steady_step(stamps.iter().copied())) {
        (Some(set), Some(measured)) if (measured / set - 1.0).abs() > 0.01 => Some(measured),
        (set, measured) => set.or(measured),
    }
}

/// The notice for a stack whose file does not say what its planes are.
pub(super) fn taken_as_sections(count: u64, reading: &Reading) -> Option<Advice> {
    let notice = Advice::new(format_args!("its {count} planes are taken as sections"));
    let notice = notice.then("; {} makes them times", [Remedy::value("axes", "tyx")]);
    (count > 1 && reading.axes.is_none()).then_some(notice)
}

/// Refuses pixels that do not lie on a volume's grid, unless the user has said what the axes are.
pub(super) fn refuse_unless_named(
    reading: &Reading,
    cause: impl std::fmt::Display,
    stack: &Stack,
) -> Result<()> {
    let long = stack.dimensions.iter().filter(|dimension| dimension.1 > 1);
    let axes = String::from_iter(long.map(|dimension| dimension.0)) + "yx";
    ensure!(
        reading.axes.is_some(),
        error!(InvalidInput, "{cause}")
            .suggest("{} takes its pixels as they are stored", [Remedy::value("axes", axes)])
    );
    Ok(())
}

/// One line of the list of a file's images. `lengths` are along t, c, z, y and x.
pub(super) fn describe_series(name: Option<&str>, lengths: [u64; 5], data_type: &str) -> String {
    let name = name.map_or(String::new(), |name| format!("`{name}`, "));
    let [t, c, z, y, x] = lengths;
    format!("{name}t {t}, c {c}, z {z}, y {y}, x {x}, {data_type}")
}

fn describe(image: &ImageInfo) -> String {
    let lengths = [image.size_t, image.size_c, image.size_z, image.size_y, image.size_x];
    describe_series(image.name.as_deref(), lengths.map(u64::from), image.pixel_type.numpy_dtype())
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
            let mut bytes = read.map_err(failed)?.data;
            if self.vendor.is_blue_first && plane.samples == 3 {
                swap_red_and_blue(&mut bytes, 3, row_bytes / 3 / plane.width as usize);
            }
            Ok(bytes)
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn stamps_overrule_the_step_that_was_set() {
        let step = |set, seconds: &[f64]| {
            time_step(set, &(0..).zip(seconds.iter().copied()).collect::<Vec<_>>())
        };
        assert_eq!(step(Some(2.0), &[]), Some(2.0));
        assert_eq!(step(Some(2.0), &[0.0, 0.0, 0.0]), Some(2.0));
        assert_eq!(step(Some(2.0), &[0.0, 2.4, 4.01]), Some(2.0));
        assert_eq!(step(Some(2.0), &[0.0, 3.0, 6.0]), Some(3.0));
        assert_eq!(step(Some(0.0), &[5.0, 5.5, 6.0]), Some(0.5));
        assert_eq!(step(Some(2.0), &[0.0, 2.0, 60.0]), None);
    }
}
