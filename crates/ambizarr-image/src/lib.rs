//! Image files in and out: TIFF and its dialects, PNG, JPEG, `.npy`, Zarr arrays, and the formats of
//! microscopes. This crate knows nothing of volumes.
//!
//! [`Image::open`] reads a file's header, and [`Image::decode`] gives its pixels a band of rows at a
//! time. [`export`] saves a region of an array as a file, and [`NpyFile`] writes a file into an array.

mod axis;
mod error;
pub mod formats;
mod image;
mod limits;
mod lookup;
mod metadata;
mod nesting;
mod npy_file;
mod npy_header;
mod order;
mod orientation;
mod plane;
mod reading;
mod sections;
mod stack;
mod timestamps;
pub mod units;
mod write;

pub use axis::{Axis, Role};
pub use image::{Band, Image, Section};
pub use limits::MAX_CHANNELS;
pub use metadata::{Channel, Conversion, ImageMetadata};
pub use npy_file::NpyFile;
pub use npy_header::Header as NpyHeader;
pub use reading::{Axes, Reading, asks_for_series, choose_series};
pub use write::{Calibration, export, ome_xml_with};
