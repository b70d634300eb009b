//! Volumes as images: OME-Zarr as the source of an ingest, and a level's calibration for an export.

use ambizarr::internal::input::Input;
use ambizarr::internal::{Advice, Gate, Purpose, is_named_ozx};
use ambizarr::{Array, Group, Node, Remedy, Result, Store, ensure, error};
use ambizarr_image::{Axis, Calibration, Image, ImageMetadata, Reading, Role, choose_series};

use crate::volume::{Volume, versions};
use crate::{Container, Downsample};

/// Whether a source is a tree of Zarr, as a folder or zipped, rather than an image file.
pub(crate) fn holds_zarr(path: &Input) -> bool {
    is_named_ozx(path) || path.zipped_above().is_some() || path.is_dir()
}

/// Reads the header of an image file, a Zarr array, or level 0 of an OME-Zarr image.
pub(crate) fn open(path: &Input, reading: &Reading) -> Result<Image> {
    match holds_zarr(path) {
        true => path
            .store()
            .and_then(|store| open_zarr(path, &store, reading))
            .map_err(|error| error.at(path.display())),
        false => Image::open(path, reading),
    }
}

fn open_zarr(path: &Input, store: &Store, reading: &Reading) -> Result<Image> {
    let (gate, node) = Gate::open(store, Purpose::Export, Volume::marks, |_| Node::open(store))?;
    let group = match node {
        Node::Array(array) => {
            let (axes, metadata) = (named_axes(&array), ImageMetadata::default());
            return Image::from_array(path, gate.pinned(&array)?, &axes, metadata, reading);
        }
        Node::Group(group) => group,
    };
    versions::check_convertible(&group)?;
    if let Some(series) = series_of(&group, reading)? {
        return open_zarr(path, &series, &Reading { series: None, ..reading.clone() });
    }
    let volume = Volume::from_group(group)?;
    volume.description.check_unlinked("an ingest would lose").map_err(|error| {
        error.advise(format_args!(
            "`copy` keeps it, or ingest the array `{}` alone",
            volume.paths()[0]
        ))
    })?;
    let (axes, base) = (volume.axes(0), &volume.levels()[0]);
    if reading.axes.is_none() {
        check_axes(&axes, base)?;
    }
    let labels = Vec::from_iter(volume.labels()?.into_keys()).join(", ");
    let notice = Advice::new(format_args!("its labels ({labels}) are left out"))
        .then("; ingest each from `labels/NAME`, with {}", [Remedy::option("label")]);
    let metadata = ImageMetadata {
        name: volume.name(),
        channels: volume.chosen_channels(),
        holds_labels: volume.is_label() || volume.downsample() == Downsample::Mode,
        notices: Vec::from_iter((!labels.is_empty()).then_some(notice)),
        ..ImageMetadata::default()
    };
    Image::from_array(path, gate.pinned(base)?, &axes, metadata, reading)
}

fn named_axes(array: &Array) -> Vec<Axis> {
    let names = array.dimension_names().iter();
    names.map(|name| Axis::named(name.as_deref().unwrap_or_default())).collect()
}

/// The image that is meant, in a group that bioformats2raw wrote. Refuses a plate or a well.
fn series_of(group: &Group, reading: &Reading) -> Result<Option<Store>> {
    if Volume::describes(group) {
        return Ok(None);
    }
    let attributes = versions::as_version_0_5(group).attributes();
    let Some(ome) = attributes.get("ome") else { return Ok(None) };
    for (kind, list, field) in [("plate", "wells", "/0"), ("well", "images", "")] {
        if let Some(first) = ome[kind][list][0]["path"].as_str() {
            return Err(error!(
                InvalidInput,
                "is a {kind} of several images; give one of them, such as `{first}{field}` within it"
            ));
        }
    }
    if ome.get("bioformats2raw.layout").is_none() {
        return Ok(None);
    }
    let images = Container::of(group).map_or(Ok(Vec::new()), |own| own.images())?;
    let chosen = choose_series(images.len(), reading, |at| format!("`{}`", images[at]))?;
    let store = group.store().child(&images[chosen])?;
    ensure!(Volume::describes(&Group::open(&store)?), InvalidInput, "{store}: is no image");
    Ok(Some(store))
}

/// Refuses axes that have no place among t, c, z, y and x, or that level 0 has in another order.
fn check_axes(axes: &[Axis], base: &Array) -> Result<()> {
    let say_which = |cause: ambizarr::Error| {
        cause.suggest("say what its axes are with {}", [Remedy::option("axes")])
    };
    for (at, (axis, name)) in axes.iter().zip(base.dimension_names()).enumerate() {
        let is_repeated = axes[..at].iter().any(|other| other.role == axis.role);
        ensure!(
            base.bounds().shape()[at] == 1 || !(axis.role == Role::Other || is_repeated),
            say_which(error!(
                InvalidInput,
                "has the axis `{}`, which is not its one t, c, z, y or x", axis.name
            ))
        );
        let is_another =
            |name: &&String| **name != axis.name && axes.iter().any(|own| own.name == **name);
        if let Some(name) = name.as_ref().filter(is_another) {
            return Err(say_which(error!(
                InvalidInput,
                "has `{}` in `axes` where its array's `dimension_names` has `{name}`", axis.name
            )));
        }
    }
    Ok(())
}

impl Volume {
    /// The axes and the channels of a level, for [`ambizarr_image::export`].
    ///
    /// # Panics
    ///
    /// If the volume has no such level.
    pub fn calibration(&self, level: usize) -> Calibration {
        Calibration { axes: self.axes(level), channels: self.channels() }
    }
}
