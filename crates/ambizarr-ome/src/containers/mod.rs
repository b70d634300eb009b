//! Groups that list several images: a plate, and a collection in bioformats2raw's layout.
//!
//! An image is stored first, then listed by its well, and then the well by its plate. Each list is
//! patched by a swap. So concurrent writers lose nothing, and a kill leaves no entry without its image.

mod collection;
mod plate;
mod record;
mod slot;
mod verify;
mod well;

use ambizarr::{ErrorKind, Group, JsonObject, Result, Store};
pub(crate) use plate::READERS;
pub(crate) use record::{Described, Record};
use serde_json::{Value, json};
pub use slot::Slot;
pub(crate) use well::Well;

use crate::volume::versions::as_version_0_5;

/// A handle to an OME-Zarr plate, or to a collection of images in bioformats2raw's layout.
#[derive(Clone, Debug)]
pub struct Container {
    group: Group,
    /// The group's OME-Zarr attributes, with 0.4 shown as 0.5.
    ome: Value,
}

impl Container {
    /// The container that a group is, if it is one.
    pub fn of(group: &Group) -> Option<Self> {
        let ome = ome_of(group);
        (ome["plate"].is_object() || ome.get("bioformats2raw.layout").is_some())
            .then(|| Self { group: group.clone(), ome })
    }

    /// The container at `store`, unless there is nothing, or something else.
    pub fn find(store: &Store) -> Result<Option<Self>> {
        match Group::open(store) {
            Err(error) if matches!(error.kind(), ErrorKind::Io | ErrorKind::Interrupted) => {
                Err(error)
            }
            // What is no group, or is not ours to read, lists no image.
            group => Ok(group.ok().as_ref().and_then(Self::of)),
        }
    }

    /// Stores a collection, or a plate with room for these `wells`. A concurrent writer's serves too.
    pub(crate) fn create(store: &Store, version: &str, wells: Option<&[Well]>) -> Result<Self> {
        let ome = match wells {
            Some(wells) => json!({"version": version, "plate": plate::new(store, version, wells)}),
            None => json!({"version": version, "bioformats2raw.layout": 3}),
        };
        let mut attributes = JsonObject::from_iter([("ome".to_owned(), ome.clone())]);
        Record::default().store(&mut attributes);
        match Group::create(store, attributes, false) {
            Err(error) if error.kind() == ErrorKind::AlreadyExists => {
                Self::find(store)?.filter(|own| own.is_plate() == wells.is_some()).ok_or(error)
            }
            group => Ok(Self { group: group?, ome }),
        }
    }

    /// Where it is stored.
    pub fn store(&self) -> &Store {
        self.group.store()
    }

    /// Whether its images are the fields of wells.
    pub fn is_plate(&self) -> bool {
        self.ome["plate"].is_object()
    }

    /// `plate` or `collection`.
    pub fn kind(&self) -> &'static str {
        if self.is_plate() { "plate" } else { "collection" }
    }

    /// The paths of the images that it lists. A well that does not open stands for its images.
    pub fn images(&self) -> Result<Vec<String>> {
        if self.is_plate() { plate::images(self) } else { collection::images(self.store()) }
    }

    /// The path of the first image that it lists, at the cost of reading one well.
    pub fn first_image(&self) -> Result<Option<String>> {
        let images = match paths(&self.ome["plate"]["wells"]).first() {
            Some(well) => plate::fields(self.store(), well)?,
            None => self.images()?,
        };
        Ok(images.into_iter().next())
    }

    /// The path of a well as the plate spells it, or would.
    pub(crate) fn path_of(&self, well: Well) -> Result<String> {
        plate::path_of(&self.ome["plate"], well).map_err(|error| error.at(self.store()))
    }
}

fn ome_of(group: &Group) -> Value {
    as_version_0_5(group).attributes().get("ome").cloned().unwrap_or_default()
}

/// The OME-Zarr attributes of the group at `path`, if there is one.
fn ome_at(store: &Store, path: &str) -> Result<Option<Value>> {
    match Group::open(&store.child(path)?) {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
        group => Ok(Some(ome_of(&group?))),
    }
}

fn items(list: &Value) -> &[Value] {
    list.as_array().map_or(&[], Vec::as_slice)
}

/// The paths in a list of wells, of a well's images, or of series.
fn paths(list: &Value) -> Vec<String> {
    let paths = items(list).iter().filter_map(|item| item.get("path").unwrap_or(item).as_str());
    paths.map(str::to_owned).collect()
}

/// Changes a group's OME-Zarr attributes as they are stored now. The group is made if need be.
fn patch(
    store: &Store,
    version: &Value,
    mut change: impl FnMut(&mut Value) -> Result<()>,
) -> Result<()> {
    Group::create_above(store, JsonObject::new())?.update_attributes(|attributes| {
        let ome = attributes.entry("ome").or_insert_with(|| json!({"version": version}));
        ambizarr::ensure!(ome.is_object(), Corrupt, "the attribute `ome` is no object");
        change(ome)
    })
}
