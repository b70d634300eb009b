//! The destination of an ingest.

use std::sync::Arc;

use ambizarr::internal::files;
use ambizarr::internal::input::Inputs;
use ambizarr::{Error, ErrorKind, Node, Remedy, Result, Store, ensure, error};

use super::discover::Excluded;
use super::options::Ingest;
use crate::containers::Slot;
use crate::provenance::{PublicNames, Records, Sections};
use crate::resample::Companions;
use crate::roles::SectionAt;
use crate::volume::SourceRules;
use crate::{Blend, Downsample, Volume};

/// Where the images go, and what is there so far.
#[derive(Clone)]
pub(super) struct Target {
    /// The place of the volume or the label image.
    pub destination: Store,
    /// `None` until there is a volume to extend. While the run overwrites, the volume is a draft.
    pub volume: Option<Volume>,
    /// The image that the volume is a label of, and its name there.
    pub image: Option<(Volume, String)>,
    /// Its place in a plate or a collection.
    pub slot: Option<Slot>,
    /// Opens sources, with the settings of the destination's store.
    pub inputs: Inputs,
    pub companions: Arc<Companions>,
    pub excluded: Excluded,
}

impl Target {
    /// Looks at the destination, and refuses options that do not fit what is there.
    pub fn open(ingest: &Ingest, store: &Store) -> Result<Self> {
        let image = match &ingest.label {
            Some(name) => {
                let advise =
                    |error: Error| error.advise("a label needs its image, so ingest that first");
                Some((Volume::open(store).map_err(advise)?, name.clone()))
            }
            None => Volume::above_label(store)?,
        };
        let destination = match &image {
            Some((image, name)) => image.label_store(name)?,
            None => store.clone(),
        };
        let absent =
            |error: Error| if error.kind() == ErrorKind::NotFound { Ok(None) } else { Err(error) };
        let volume = match Node::open(&destination) {
            _ if ingest.overwrite => None,
            Ok(Node::Group(group)) if !Volume::describes(&group) => {
                // A plate knows best why one of its rows or wells is no place for an image.
                Slot::find(&destination, None)?;
                Some(Volume::from_group(group)?)
            }
            Ok(Node::Group(group)) => Volume::from_group(group).map(Some).or_else(absent)?,
            Ok(Node::Array(_)) => {
                return Err(error!(
                    InvalidInput,
                    "{destination}: is an array, not a volume; choose another path"
                ));
            }
            Err(error) => absent(error)?,
        };
        let slot = match &volume {
            _ if image.is_some() => None,
            Some(volume) => Slot::of(volume)?,
            None => Slot::find(&destination, ingest.options.ome_version.as_deref())?,
        };
        let excluded = Excluded::new(&ingest.excluded)?;
        let inputs =
            ingest.member.as_ref().map_or_else(|| store.inputs(), |own| own.inputs.clone());
        let companions =
            Arc::new(Companions::new(crate::images::open, inputs.clone(), ingest.memory / 16));
        let target = Self { destination, volume, image, slot, inputs, companions, excluded };
        ensure!(
            ingest.blend != Some(Blend::Feather) || !target.holds_labels(ingest),
            error!(InvalidInput, "labels cannot be mixed")
                .suggest("leave out {}", [Remedy::option("blend")])
        );
        for path in ingest.sources.iter().chain(&ingest.positions) {
            if ingest.watches {
                files::check_local(path).map_err(|error| error.at("what is watched"))?;
            }
            if ingest.overwrite {
                files::check_outside(path, &target.destination)?;
            }
        }
        ingest.options.version()?;
        target.image.iter().try_for_each(|(image, _)| image.check_version(&ingest.options))?;
        if let Some(volume) = &target.volume {
            volume.roles()?;
            volume.check_options(&ingest.options)?;
        }
        Ok(target)
    }

    /// The same place, with the volume's metadata read again.
    pub fn refreshed(&self) -> Result<Self> {
        let mut target = self.clone();
        target.volume.iter_mut().try_for_each(Volume::refresh)?;
        Ok(target)
    }

    /// Whether the volume's values are names, which interpolation would turn into others.
    pub fn holds_labels(&self, ingest: &Ingest) -> bool {
        let method = ingest.options.downsample.or(self.volume.as_ref().map(Volume::downsample));
        self.image.is_some() || method == Some(Downsample::Mode)
    }

    /// The group that has an ingest's mark: the volume, or a label's image.
    pub fn marked_store(&self) -> &Store {
        self.image.as_ref().map_or(&self.destination, |(image, _)| image.store())
    }

    pub fn source_rules(&self) -> Result<SourceRules> {
        self.volume.as_ref().map_or(Ok(SourceRules::default()), Volume::source_rules)
    }

    pub fn records(&self) -> Option<Records<'_>> {
        self.volume.as_ref()?.records()
    }

    /// What is on record for these sections, and for neighbours that cost nothing more to read.
    pub fn recorded(
        &self,
        names: &PublicNames,
        sections: impl IntoIterator<Item = SectionAt>,
    ) -> Result<Sections> {
        self.records().map_or(Ok(Sections::new()), |records| records.knowing(names).load(sections))
    }
}
