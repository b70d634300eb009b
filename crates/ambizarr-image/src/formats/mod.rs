//! The formats that can be read, each one entry in a table, and how their files are named.

mod czi;
mod dm;
mod imaris;
mod jpeg;
mod lif;
mod mrc;
mod namespace;
mod nd2;
mod npy;
mod picture;
mod png;
mod samples;
mod serialem;
mod source;
mod tiff;
mod vendor;
mod zarr;

use std::io::Read;
use std::path::Path;

use ambizarr::internal::input::Input;
use ambizarr::{Array, Result, ensure, error};
pub use zarr::is_zarr;

use crate::axis::Axis;
use crate::error::contained;
use crate::image::Image;
use crate::metadata::ImageMetadata;
use crate::reading::Reading;
use crate::stack::Stack;

struct Format {
    name: &'static str,
    extensions: &'static [&'static str],
    /// Whether a file that starts so is one. The extension decides only where nothing else can.
    recognizes: fn(&[u8], &Path) -> bool,
    open: fn(&Input, &Reading) -> Result<Stack>,
}

const FORMATS: &[Format] = &[
    Format {
        name: "TIFF",
        extensions: tiff::EXTENSIONS,
        recognizes: tiff::recognizes,
        open: tiff::open,
    },
    Format {
        name: "PNG",
        extensions: &["png"],
        recognizes: |head, _| head.starts_with(b"\x89PNG"),
        open: png::open,
    },
    Format {
        name: "JPEG",
        extensions: &["jpg", "jpeg"],
        recognizes: |head, _| head.starts_with(b"\xff\xd8"),
        open: jpeg::open,
    },
    Format {
        name: ".npy",
        extensions: &["npy"],
        recognizes: |head, _| head.starts_with(b"\x93NUM"),
        open: npy::open,
    },
    Format { name: "ND2", extensions: &["nd2"], recognizes: nd2::recognizes, open: nd2::open },
    Format { name: "CZI", extensions: &["czi"], recognizes: czi::recognizes, open: czi::open },
    Format { name: "LIF", extensions: &["lif"], recognizes: lif::recognizes, open: lif::open },
    Format {
        name: "Imaris",
        extensions: &["ims"],
        recognizes: imaris::recognizes,
        open: imaris::open,
    },
    Format {
        name: "DM3/4",
        extensions: &["dm3", "dm4"],
        recognizes: dm::recognizes,
        open: dm::open,
    },
    Format {
        name: "MRC",
        extensions: &["mrc", "mrcs", "map", "rec", "st", "ali"],
        recognizes: mrc::recognizes,
        open: mrc::open,
    },
    Format {
        name: "SerialEM .mdoc",
        extensions: &[],
        recognizes: |_, path| extension(path) == "mdoc",
        open: mrc::open_by_mdoc,
    },
    Format {
        name: "SerialEM .idoc",
        extensions: &[],
        recognizes: |_, path| extension(path) == "idoc",
        open: serialem::open_idoc,
    },
    Format {
        name: "OME companion",
        extensions: &[],
        recognizes: |_, path| extension(path) == "ome",
        open: tiff::open_companion,
    },
    Format {
        name: "MetaMorph .nd",
        extensions: &[],
        recognizes: |_, path| extension(path) == "nd",
        open: tiff::open_nd,
    },
];

/// Images of kinds that we do not read, which a folder's listing must not pass over in silence.
const OTHER_IMAGES: [&str; 21] = [
    "bmp", "dcm", "dv", "emd", "gif", "h5", "hdf5", "ics", "j2k", "jp2", "mrxs", "nii", "nrrd",
    "oib", "oif", "oir", "pgm", "ser", "vsi", "webp", "zvi",
];

/// A name without its extension, if that is an image's.
pub fn stem(name: &str) -> Option<&str> {
    let (stem, extension) = name.rsplit_once('.')?;
    let is_its =
        |format: &Format| format.extensions.iter().any(|own| own.eq_ignore_ascii_case(extension));
    FORMATS.iter().any(is_its).then_some(stem)
}

/// Whether a file is named as an image in a format that cannot be read.
pub fn is_other_image(path: &Path) -> bool {
    OTHER_IMAGES.contains(&extension(path).as_str())
}

/// Whether a file describes an image whose pixels are in others.
pub fn is_index(path: &Path) -> bool {
    ["ome", "nd", "idoc"].contains(&extension(path).as_str())
}

/// The names of the formats, for a message.
pub fn names() -> String {
    let names: Vec<_> = FORMATS
        .iter()
        .filter(|format| !format.extensions.is_empty())
        .map(|format| format.name)
        .collect();
    format!("{} or Zarr", names.join(", "))
}

fn extension(path: &Path) -> String {
    path.extension().unwrap_or_default().to_string_lossy().to_lowercase()
}

impl Image {
    /// Reads a file's header. A file of no known format is [`ambizarr::ErrorKind::Unsupported`].
    pub fn open(path: &Input, reading: &Reading) -> Result<Self> {
        let open = || (format_of(path)?.open)(path, reading)?.arrange(path, reading);
        contained(open).map_err(|error| error.at(path.display()))
    }

    /// Takes a Zarr array as the image at `path`. The `axes` are its own, in any order.
    pub fn from_array(
        path: &Input,
        array: Array,
        axes: &[Axis],
        metadata: ImageMetadata,
        reading: &Reading,
    ) -> Result<Self> {
        let open = || zarr::open(path, array, axes, metadata, reading)?.arrange(path, reading);
        contained(open).map_err(|error| error.at(path.display()))
    }
}

fn format_of(path: &Input) -> Result<&'static Format> {
    let mut head = Vec::new();
    path.open()?.take(4096).read_to_end(&mut head)?;
    ensure!(!head.is_empty(), InvalidInput, "is empty");
    (FORMATS.iter().find(|format| (format.recognizes)(&head, path)))
        .ok_or_else(|| error!(Unsupported, "is in an unsupported format: it is not {}", names()))
}
