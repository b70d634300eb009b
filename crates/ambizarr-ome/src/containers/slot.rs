//! The place of one image in a container. Whatever makes a volume asks here whether it has one.

use ambizarr::{DataType, ErrorKind, Remedy, Result, Store, ensure, error};

use super::{Container, collection, ome_of, plate};
use crate::volume::transformations::is_0_6;
use crate::{Volume, VolumeOptions};

/// How far above an image its container can lie: a plate's paths are ROW/COLUMN/FIELD.
const MAX_DEPTH: usize = 3;

/// A path at which a plate or a collection can list an image.
#[derive(Clone, Debug)]
pub struct Slot {
    pub(crate) container: Container,
    pub(crate) path: String,
}

impl Volume {
    /// Stores an empty volume. A plate or a collection that it lies in then lists it.
    pub fn create(store: &Store, data_type: DataType, options: &VolumeOptions) -> Result<Self> {
        let slot = Slot::find(store, options.ome_version.as_deref())?;
        let ome_version = slot.as_ref().map(Slot::version).or(options.ome_version.clone());
        slot.iter().try_for_each(Slot::make_way)?;
        let volume = Self::create_unlisted(
            store,
            data_type,
            VolumeOptions { ome_version, ..options.clone() },
        )?;
        slot.iter().try_for_each(Slot::list).map(|()| volume)
    }
}

impl Slot {
    /// The slot at `store` for a new image, if a container lies above. Refuses a place that the
    /// container could not list, and a `version` of OME-Zarr other than its own.
    pub fn find(store: &Store, version: Option<&str>) -> Result<Option<Self>> {
        let (mut above, mut path) = (store.parent(), String::new());
        for _ in 0..MAX_DEPTH {
            let Some((parent, name)) = above else { break };
            path = if path.is_empty() { name } else { format!("{name}/{path}") };
            if let Some(container) = Container::find(&parent)? {
                return container.slot(&path, version);
            }
            above = parent.parent();
        }
        Ok(None)
    }

    /// The slot of a volume that exists. One that its container cannot list has none.
    pub(crate) fn of(volume: &Volume) -> Result<Option<Self>> {
        let ome = ome_of(volume.group());
        match Self::find(volume.store(), ome["version"].as_str()) {
            Err(error) if error.kind() == ErrorKind::InvalidInput => Ok(None),
            found => found,
        }
    }

    /// The version of OME-Zarr that a new volume gets here.
    pub fn version(&self) -> String {
        self.container.version().to_owned()
    }

    /// Readies the container for the image, before that is made.
    pub fn make_way(&self) -> Result<()> {
        if self.container.is_plate() {
            return plate::make_way(self.container.store(), &self.path);
        }
        // An image that was put here by hand has no key, and must keep its number from others.
        let count = self.number() + 1;
        self.container.clone().update_record(|record| {
            record.keys.resize(record.keys.len().max(count), String::new())
        })?;
        collection::make_way(&self.container)
    }

    /// Lists the image, which must open by now.
    pub fn list(&self) -> Result<()> {
        match self.container.is_plate() {
            true => plate::list(&self.container, &self.path),
            false => collection::list(&self.container, self.number()),
        }
    }

    fn number(&self) -> usize {
        self.path.parse().expect("a collection's slot is a number")
    }
}

impl Container {
    /// The slot at `path` for an image of `version`. A collection has none at a path that is no
    /// number, nor at any path if another tool has made it.
    pub(super) fn slot(&self, path: &str, version: Option<&str>) -> Result<Option<Slot>> {
        let store = self.store();
        if self.is_plate() {
            plate::check(self, path).map_err(|error| error.at(store))?;
        } else {
            let number = path.parse::<usize>().ok().filter(|own| own.to_string() == path);
            let Some(number) = number.filter(|_| self.has_record()) else { return Ok(None) };
            let next = self.record()?.keys.len();
            ensure!(
                number <= next,
                InvalidInput,
                "{store}: numbers its images in a row, so the next is {next}, not {number}"
            );
        }
        self.check_takes(version).map_err(|error| error.at(store))?;
        Ok(Some(Slot { container: self.clone(), path: path.to_owned() }))
    }

    fn version(&self) -> &str {
        release(self.ome["version"].as_str().unwrap_or("of no version"))
    }

    /// Refuses an image of another version, since a hierarchy of OME-Zarr has only one.
    pub(crate) fn check_takes(&self, version: Option<&str>) -> Result<()> {
        ensure!(
            !self.group.is_v2(),
            error!(InvalidInput, "is Zarr v2, which is only read")
                .suggest("first run {}", [Remedy::Upgrade { path: self.store().to_string() }])
        );
        let own = self.version();
        ensure!(
            ["0.5", "0.6"].contains(&own),
            error!(InvalidInput, "is OME-Zarr {own}, and only 0.5 and 0.6 can take new images")
                .advise("choose a path outside it")
        );
        let asked = version.map_or(own, release);
        ensure!(
            asked == own,
            error!(InvalidInput, "is OME-Zarr {own}, but the image would be {asked}")
                .suggest("give {}", [Remedy::value("ome_version", own)])
        );
        Ok(())
    }
}

/// A version, with the drafts of 0.6 counted as 0.6.
fn release(version: &str) -> &str {
    if is_0_6(&version.into()) { "0.6" } else { version }
}
