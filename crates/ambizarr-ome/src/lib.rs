//! OME-Zarr volumes assembled from sections that arrive in any order.
//!
//! A [`Volume`] grows in every direction to hold what is written to it, and keeps its pyramid and
//! its physical positions true. [`Ingest`] fills one from image files.
//!
//! ```
//! use ambizarr::{DataType, Region, Store};
//! use ambizarr_ome::{Volume, VolumeOptions};
//!
//! let options = VolumeOptions::default().voxel_size([50.0, 4.0, 4.0]).levels(2);
//! let mut volume = Volume::create(&Store::memory(), DataType::UInt8, &options)?;
//! volume.write(&Region::new([-1..0, 0..2, 0..2])?, &[10u8, 20, 30, 20])?;
//!
//! let coarse = &volume.levels()[1];
//! assert_eq!(coarse.read::<u8>(coarse.bounds())?, [20]);
//! # Ok::<(), ambizarr::Error>(())
//! ```

mod abandon;
mod containers;
mod effects;
pub mod hierarchy;
mod images;
mod ingest;
mod inventory;
mod overlap;
mod placement;
mod provenance;
mod resample;
mod roles;
mod stamp;
mod status;
mod transform;
mod verify;
mod volume;
mod worker;

pub use ambizarr_image::{Axis, Channel, Role};
pub use containers::{Container, Slot};
pub use ingest::{
    Arrival, DryRun, Event, Ingest, MovedLabels, Order, PlannedImage, PlannedVolume, Report, Series,
};
pub use overlap::Overlap;
pub use placement::{Align, Blend};
pub use provenance::{FailedFile, Unmatched};
pub use status::{
    ContainerStatus, Incomplete, OddSized, Outline, Source, Status, StatusReport, StoredSection,
};
pub use volume::{Correction, Downsample, Layout, Stream, StreamOptions, Volume, VolumeOptions};
pub use worker::run_task;
