//! Instruments' own formats, through the `openreadout` crates. Their types go no further.

use std::cell::Cell;
use std::marker::PhantomData;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, Once};

use ambizarr::internal::Advice;
use ambizarr::internal::input::Input;
use ambizarr::internal::parallel::lock;
use ambizarr::{DataType, Error, Remedy, Result, ensure, error};
use openreadout_core::{Dataset, FormatReader, ImageInfo, PixelType, PlaneIndex, Region};

use super::plane::{Decoder, Drain, Plane, in_steps};
use super::stack::{Stack, plane_count};
use super::{Format, Reading, choose_series, damaged, namespace};
use crate::units::convert;
use crate::volume::Channel;

/// A plane that is stored in tiles is read in steps of about this size.
pub(super) const STEP_BYTES: u64 = 32 << 20;

pub(super) trait Vendor: Send + Sync + 'static {
    const READER: &'static dyn FormatReader;
    /// Whether part of a plane costs less than all of it.
    const IS_TILED: bool = false;
    /// Whether its pixels are in this file, and never compressed.
    const IS_RAW: bool = false;
    /// Whether the library calls planes times only for want of a spacing.
    const STACKS_ARE_SECTIONS: bool = false;
    const UNIT: &'static str = "micrometer";
}

pub(super) struct Nd2;
pub(super) struct Czi;
pub(super) struct Lif;
pub(super) struct Dm;
pub(super) struct Mrc;
/// The dialects of TIFF that only the library knows.
pub(super) struct Tiff;

impl Vendor for Nd2 {
    const READER: &'static dyn FormatReader = &openreadout_nd2::Nd2Reader;
}

impl Vendor for Czi {
    const READER: &'static dyn FormatReader = &openreadout_czi::CziReader;
    const IS_TILED: bool = true;
}

impl Vendor for Lif {
    const READER: &'static dyn FormatReader = &openreadout_lif::LifReader;
}

impl Vendor for Dm {
    const READER: &'static dyn FormatReader = &openreadout_em::DmReader;
    const IS_RAW: bool = true;
    const STACKS_ARE_SECTIONS: bool = true;
}

impl Vendor for Mrc {
    const READER: &'static dyn FormatReader = &openreadout_em::MrcReader;
    const IS_RAW: bool = true;
    const STACKS_ARE_SECTIONS: bool = true;
    const UNIT: &'static str = "angstrom";
}

impl Vendor for Tiff {
    const READER: &'static dyn FormatReader = &openreadout_tiff::TiffReader;
    const IS_TILED: bool = true;
}

pub(super) const fn format<V: Vendor>(
    name: &'static str,
    extensions: &'static [&'static str],
) -> Format {
    Format {
        name,
        extensions,
        recognizes: |head, path| V::READER.sniff(head, path).is_some(),
        open: open::<V>,
    }
}

pub(super) fn open<V: Vendor>(path: &Input, reading: &Reading) -> Result<Stack> {
    let dataset = dataset::<V>(path)?;
    let images = dataset.info().map_err(failed)?.images;
    let image = &images[choose_series(images.len(), reading, |at| describe(&images[at]))?];
    if let Some(reason) = dataset.pixels_refused(image.index) {
        return Err(error!(InvalidInput, "holds an image that cannot be read: {reason}"));
    }
    let data_type = data_type(image.pixel_type)?;
    let [times, channels, depth] = [image.size_t, image.size_c, image.size_z].map(u64::from);
    let (height, width, samples) =
        (image.size_y.into(), image.size_x.into(), image.samples_per_pixel.into());
    let are_sections = V::STACKS_ARE_SECTIONS && depth == 1 && image.time_increment_s.is_none();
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
    let least = if V::IS_RAW {
        [height, width, samples].into_iter().fold(count, u64::saturating_mul) / 2
    } else {
        count
    };
    ensure!(
        least <= size,
        damaged(format_args!("{size} bytes are too few for {}", describe(image)))
    );
    let decoder = Arc::new(Planes::<V> {
        path: path.to_owned(),
        image: image.index,
        lengths: [depth, channels],
        idle: Mutex::new((Vec::new(), count)),
        vendor: PhantomData,
    });
    let planes =
        (0..count).map(|number| Plane { height, width, samples, decoder: decoder.clone(), number });
    let mut stack = Stack { is_rgb: channels == 1, ..Stack::new(data_type, dimensions, planes) };
    let sizes = [image.physical_size.z, image.physical_size.y, image.physical_size.x];
    stack
        .about
        .measure(sizes.map(|size| size.map(|size| convert(size, "micrometer", V::UNIT))), V::UNIT);
    stack.about.time_step = image.time_increment_s.filter(|step| step.is_normal() && *step > 0.0);
    let channel = |own: &openreadout_core::ChannelInfo| Channel {
        name: own.name.clone().filter(|name| !name.is_empty()),
        colour: own.color.as_deref().and_then(|colour| Channel::colour(colour).ok()),
        window: None,
    };
    stack.about.channels = image.channels.iter().filter(|_| samples == 1).map(channel).collect();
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

fn dataset<V: Vendor>(path: &Input) -> Result<Box<dyn Dataset>> {
    let input = openreadout_core::source::Input::new(path.to_path_buf(), namespace::of(path));
    V::READER.open_input(&input).map_err(failed)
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

struct Planes<V> {
    path: Input,
    image: u32,
    /// The depth, and the number of channels.
    lengths: [u64; 2],
    /// Open handles, and how many planes are yet to be read. The last closes them, since a run may
    /// have more files than descriptors.
    idle: Mutex<(Vec<Box<dyn Dataset>>, u64)>,
    vendor: PhantomData<V>,
}

impl<V> std::fmt::Debug for Planes<V> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "Planes({})", self.path.display())
    }
}

impl<V: Vendor> Decoder for Planes<V> {
    fn path(&self) -> &Path {
        &self.path
    }

    fn decode(&self, plane: &Plane, row_bytes: usize, drain: &mut Drain) -> Result<()> {
        let kept = lock(&self.idle).0.pop();
        let mut dataset = kept.map_or_else(|| dataset::<V>(&self.path), Ok)?;
        let ([depth, channels], number) = (self.lengths, plane.number);
        let [t, z, c] = [number / channels / depth, number / channels % depth, number % channels]
            .map(|at| at as u32);
        let step =
            if V::IS_TILED { (STEP_BYTES / row_bytes as u64).max(256) } else { plane.height };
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

/// Turns a reader's panic into an error, without the usual report of it.
pub(super) fn contained<T>(read: impl FnOnce() -> Result<T>) -> Result<T> {
    static HOOK: Once = Once::new();
    thread_local!(static IS_CONTAINED: Cell<bool> = const { Cell::new(false) });
    HOOK.call_once(|| {
        let report = std::panic::take_hook();
        std::panic::set_hook(Box::new(move |panic| {
            if !IS_CONTAINED.get() {
                report(panic);
            }
        }));
    });
    let outer = IS_CONTAINED.replace(true);
    let outcome = catch_unwind(AssertUnwindSafe(read));
    IS_CONTAINED.set(outer);
    outcome.unwrap_or_else(|_| Err(damaged("its reader could not go on")))
}
