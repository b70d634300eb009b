//! Volumes as images: OME-Zarr as the source of an ingest, and a level's calibration for an export.

use ambizarr::internal::input::Input;
use ambizarr::internal::{Gate, Purpose};
use ambizarr::{Node, Result};
use ambizarr_image::units::length_unit;
use ambizarr_image::{Calibration, Image, ImageMetadata, Reading};

use crate::volume::Volume;

/// Reads the header of an image file, a Zarr array, or level 0 of an OME-Zarr image.
pub(crate) fn open(path: &Input, reading: &Reading) -> Result<Image> {
    match path.is_dir() {
        true => open_zarr(path, reading).map_err(|error| error.at(path.display())),
        false => Image::open(path, reading),
    }
}

fn open_zarr(path: &Input, reading: &Reading) -> Result<Image> {
    let (store, mut metadata) = (path.store()?, ImageMetadata::default());
    let (gate, node) = Gate::open(&store, Purpose::Export, Volume::marks, |_| Node::open(&store))?;
    match node {
        Node::Array(array) => {
            let names = array.dimension_names();
            let names: Vec<_> =
                names.iter().map(|name| name.as_deref().unwrap_or_default()).collect();
            Image::from_array(path, gate.pinned(&array)?, &names, metadata, reading)
        }
        Node::Group(group) => {
            let volume = Volume::from_group(group)?;
            let (names, calibration) = (volume.axis_names(), volume.calibration(0));
            let size = |name| Some(calibration.sizes[names.iter().position(|axis| *axis == name)?]);
            if let Some(unit) = calibration.unit {
                metadata.measure(["z", "y", "x"].map(size), unit);
            }
            (metadata.time_step, metadata.channels) = (calibration.time_step, calibration.channels);
            Image::from_array(path, gate.pinned(&volume.levels()[0])?, &names, metadata, reading)
        }
    }
}

impl Volume {
    /// The element sizes, time step and channels of a level, for [`ambizarr_image::export`].
    ///
    /// # Panics
    ///
    /// If the volume has no such level.
    pub fn calibration(&self, level: usize) -> Calibration {
        let sizes = self.voxel_size().iter().zip(self.factors().swap_remove(level));
        Calibration {
            sizes: sizes.map(|(size, factor)| size * factor as f64).collect(),
            unit: self.unit().and_then(length_unit).map(|(name, _)| name),
            time_step: self.time_step(),
            channels: self.channels(),
        }
    }
}
