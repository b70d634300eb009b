//! Files of images, in and out. A format to read is one entry in [`FORMATS`].

mod image;
mod jpeg;
mod namespace;
mod npy;
mod npy_file;
mod npy_header;
mod order;
mod plane;
mod png;
mod stack;
mod tiff;
mod vendor;
mod write;
mod zarr;

use std::io::Read;
use std::path::Path;

use ambizarr::internal::input::Input;
use ambizarr::{Error, ErrorKind, Remedy, Result, ensure, error};
pub(crate) use image::{About, Image, Section};
pub use npy_file::NpyFile;
pub(crate) use stack::Axes;
use stack::Stack;
pub use write::export;
pub(crate) use zarr::is_zarr;

const LONGEST_SIDE: u64 = 1 << 20;
pub(crate) const MOST_CHANNELS: u64 = 1 << 10;
const MOST_PLANES: u64 = 1 << 22;

/// How a file is to be read.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Reading {
    pub axes: Option<Axes>,
    pub series: Option<usize>,
    /// Whether to take only the planes in this file, where one image spans several.
    pub alone: bool,
    /// Whether the other files of such an image may be yet to come.
    pub may_be_partial: bool,
}

struct Format {
    name: &'static str,
    extensions: &'static [&'static str],
    /// Whether a file that starts so is one. The extension decides only where nothing else can.
    recognizes: fn(&[u8], &Path) -> bool,
    open: fn(&Input, &Reading) -> Result<Stack>,
}

const FORMATS: [Format; 11] = [
    Format {
        name: "TIFF",
        extensions: &[
            "tif", "tiff", "btf", "tf8", "tf2", "stk", "lsm", "svs", "qptiff", "ndpi", "scn",
        ],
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
    vendor::format::<vendor::Nd2>("ND2", &["nd2"]),
    vendor::format::<vendor::Czi>("CZI", &["czi"]),
    vendor::format::<vendor::Lif>("LIF", &["lif"]),
    vendor::format::<vendor::Dm>("DM3/4", &["dm3", "dm4"]),
    vendor::format::<vendor::Mrc>("MRC", &["mrc", "mrcs", "map", "rec", "st", "ali"]),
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
        open: vendor::open::<vendor::Tiff>,
    },
];

/// Images of kinds that we do not read, which a folder's listing must not pass over in silence.
const OTHER_IMAGES: [&str; 22] = [
    "bmp", "dcm", "dv", "emd", "gif", "h5", "hdf5", "ics", "ims", "j2k", "jp2", "mrxs", "nii",
    "nrrd", "oib", "oif", "oir", "pgm", "ser", "vsi", "webp", "zvi",
];

/// A name without its extension, if that is an image's.
pub(crate) fn stem(name: &str) -> Option<&str> {
    let (stem, extension) = name.rsplit_once('.')?;
    let is_its =
        |format: &Format| format.extensions.iter().any(|own| own.eq_ignore_ascii_case(extension));
    FORMATS.iter().any(is_its).then_some(stem)
}

pub(crate) fn is_other_image(path: &Path) -> bool {
    OTHER_IMAGES.contains(&extension(path).as_str())
}

/// Whether it is a file that describes an image whose pixels are in others.
pub(crate) fn is_index(path: &Path) -> bool {
    ["ome", "nd"].contains(&extension(path).as_str())
}

/// The formats, for a message.
pub(crate) fn names() -> String {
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
    /// Reads the header. A file of no format that we know is [`ErrorKind::Unsupported`].
    pub fn open(path: &Input, reading: &Reading) -> Result<Self> {
        let open = || {
            let stack = if path.is_dir() {
                zarr::open(path, reading)?
            } else {
                (format_of(path)?.open)(path, reading)?
            };
            stack.arrange(path, reading)
        };
        vendor::contained(open).map_err(|error| error.at(path.display()))
    }
}

fn format_of(path: &Input) -> Result<&'static Format> {
    let mut head = Vec::new();
    path.open()?.take(4096).read_to_end(&mut head)?;
    ensure!(!head.is_empty(), InvalidInput, "is empty");
    (FORMATS.iter().find(|format| (format.recognizes)(&head, path)))
        .ok_or_else(|| error!(Unsupported, "is in an unsupported format: it is not {}", names()))
}

/// The image that is meant, in a file that holds those which `describe` lists.
fn choose_series(
    count: usize,
    reading: &Reading,
    describe: impl Fn(usize) -> String,
) -> Result<usize> {
    match (reading.series, count) {
        (_, 0) => Err(error!(InvalidInput, "holds no image")),
        (None, 1) => Ok(0),
        (Some(series), _) if series < count => Ok(series),
        _ => {
            let mut listed: Vec<_> =
                (0..count.min(50)).map(|at| format!("\n  {at}: {}", describe(at))).collect();
            listed.extend((count > 50).then(|| "\n  ...".to_owned()));
            let noun = if count == 1 { "image" } else { "images" };
            let advice = ambizarr::internal::Advice::new("")
                .then("choose one with {}:", [Remedy::option("series")]);
            Err(error!(InvalidInput, "holds {count} {noun}").advised(advice.and(listed.concat())))
        }
    }
}

fn damaged(cause: impl std::fmt::Display) -> Error {
    Error::new(ErrorKind::InvalidInput, format_args!("is truncated or damaged ({cause})"))
}

fn changed() -> Error {
    error!(InvalidInput, "changed while it was being read")
}
