//! An OME-Zarr image that grows.
//!
//! Level 0 is the truth. Every other level's bounds, origin, form and content follow from it, and
//! each translation from its level. So a change is made to level 0 first, and whatever an
//! interruption leaves undone can be worked out afterwards.

mod anchoring;
mod axes;
mod channels;
mod commit;
mod copy;
mod correction;
mod create;
mod description;
mod display;
mod downsample;
mod label_colours;
pub(crate) mod labels;
mod layout;
mod marks;
mod method;
mod options;
mod padding;
mod pages;
mod pyramid;
mod rescale;
mod resize;
mod round;
mod settings;
mod shown;
mod sources;
mod stored;
mod stream;
mod tasks;
pub(crate) mod transformations;
mod values;
mod verify;
pub(crate) mod versions;

use std::fmt;

use ambizarr::{
    Array, Error, ErrorKind, Form, Group, JsonObject, Region, Remedy, Result, Store, ensure, error,
};
pub(crate) use channels::{Sighting, usual_colour};
pub use copy::VolumeCopy;
pub use correction::Correction;
use description::Description;
pub use downsample::Downsample;
pub(crate) use label_colours::LabelValues;
pub use layout::Layout;
pub use options::VolumeOptions;
pub(crate) use round::{Round, Turns};
pub(crate) use settings::Settings;
use settings::Unbuilt;
pub(crate) use sources::{Pattern, Shift, SourceRules, minus, plus};
pub(crate) use stored::uncovered;
pub use stream::{Stream, StreamOptions};
pub(crate) use tasks::{CompareTask, PyramidTask};
pub(crate) use values::Values;

use crate::provenance::Records;
use crate::roles::{Roles, SectionAt};

/// A handle to an OME-Zarr 0.5 or 0.6 image. Any number of processes may write to one at once.
///
/// A level with factor `f` is anchored at coordinate 0: its element `j` covers `j * f` to
/// `(j + 1) * f` of level 0. So growth never shifts the pyramid, and the order of writes is of no
/// consequence.
#[derive(Clone)]
pub struct Volume {
    group: Group,
    pub(crate) description: Description,
    levels: Vec<Array>,
}

impl Volume {
    /// Opens a volume, ours or another tool's. OME-Zarr 0.4 opens for reading.
    pub fn open(store: &Store) -> Result<Self> {
        Self::from_group(Group::open(store)?)
    }

    /// Whether a group says that it is an OME-Zarr image.
    pub fn describes(group: &Group) -> bool {
        match group.is_v2() {
            true => Description::parse(&versions::as_version_0_5(group).attributes()).is_ok(),
            false => Description::is_in(&group.attributes()),
        }
    }

    /// The name that its OME-Zarr attributes give it.
    pub fn name(&self) -> Option<String> {
        Some(self.group.attributes().get("ome")?["multiscales"][0]["name"].as_str()?.to_owned())
    }

    /// Opens the levels of a group that is a volume.
    pub fn from_group(group: Group) -> Result<Self> {
        Self::with_levels(group.clone(), |path| group.array(path))
    }

    /// The volume that a group within a tree is, if it is one that we understand. Other images
    /// are only groups to us, which is safe as long as their bounds stay.
    pub fn within_a_tree(
        group: &Group,
        level: impl Fn(&str) -> Result<Array>,
    ) -> Result<Option<Self>> {
        let is_ours = Settings::is_in(&group.attributes());
        match Self::describes(group).then(|| Self::with_levels(group.clone(), level)).transpose() {
            Err(error) if error.kind() == ErrorKind::Unsupported && !is_ours => Ok(None),
            opened => opened,
        }
    }

    fn with_levels(group: Group, level: impl Fn(&str) -> Result<Array>) -> Result<Self> {
        let group = if group.is_v2() { versions::as_version_0_5(&group) } else { group };
        let description =
            Description::parse(&group.attributes()).map_err(|error| error.at(group.store()))?;
        let open = |dataset: &description::Dataset| {
            let level = level(&dataset.path)?;
            let (rank, axes) = (level.bounds().rank(), description.axes.len());
            ensure!(
                rank == axes,
                Corrupt,
                "{}: has {rank} axes, but its volume has {axes}",
                level.store()
            );
            // Version 0.4 names the axes only here.
            match group.is_v2() && level.dimension_names().iter().all(Option::is_none) {
                true => level.with_dimension_names(&Vec::from_iter(
                    description.axes.iter().map(|axis| axis.name.clone()),
                )),
                false => Ok(level),
            }
        };
        Ok(Self {
            levels: description.datasets.iter().map(open).collect::<Result<_>>()?,
            description,
            group,
        }
        .with_guard())
    }

    /// The place of the volume that an array is a level of, if it is one.
    pub fn owning(array: &Array) -> Result<Option<Store>> {
        let mut above = array.store().parent();
        while let Some((store, path)) = above {
            let group = match Group::open(&store) {
                Err(error)
                    if matches!(
                        error.kind(),
                        ErrorKind::Io | ErrorKind::Corrupt | ErrorKind::Interrupted
                    ) =>
                {
                    return Err(
                        error.advise("so it is unknown whether the array is a level of a volume")
                    );
                }
                // What is no group, or is not ours to read, does not describe the array.
                Err(_) => return Ok(None),
                Ok(group) => group,
            };
            if Description::lists(&group.attributes(), &path) {
                return Ok(Some(store));
            }
            above = store.parent().map(|(parent, name)| (parent, format!("{name}/{path}")));
        }
        Ok(None)
    }

    /// Refuses an array that is a level of a volume, whose bounds only the volume may move.
    pub fn check_not_a_level(array: &Array) -> Result<()> {
        Self::owning(array)?.map_or(Ok(()), |volume| {
            Err(error!(
                InvalidInput,
                "{}: is a level of a volume, and cannot be resized or converted alone; change {volume}",
                array.store()
            ))
        })
    }

    /// A level cannot be resized alone, so what would finish its trim is a repair of the `volume`.
    pub fn redirect_remedy(volume: &Store, error: Error) -> Error {
        match error.remedies() {
            [Remedy::Resize { path, .. }] if *path != volume.to_string() => error
                .suggest("if the change has stopped, finish it with {}", [Remedy::repair(volume)]),
            _ => error,
        }
    }

    fn as_ours<T>(&self, outcome: Result<T>) -> Result<T> {
        outcome.map_err(|error| Self::redirect_remedy(self.store(), error))
    }

    /// Re-reads the metadata, to see what other handles have changed.
    pub fn refresh(&mut self) -> Result<()> {
        Self::open(self.store()).map(|fresh| *self = fresh)
    }

    /// Where it is stored.
    pub fn store(&self) -> &Store {
        self.group.store()
    }

    /// Its group.
    pub fn group(&self) -> &Group {
        &self.group
    }

    /// Its levels, finest first, for reading. Write through the volume, or with
    /// [`write_with`](Self::write_with), so that its record and its other levels follow.
    pub fn levels(&self) -> &[Array] {
        &self.levels
    }

    /// The path of each level within the group.
    pub fn paths(&self) -> Vec<&str> {
        self.description.datasets.iter().map(|dataset| dataset.path.as_str()).collect()
    }

    /// For each level, how many elements of level 0 one of its elements spans on each axis.
    pub fn factors(&self) -> Vec<Vec<u64>> {
        (0..self.levels.len()).map(|level| self.description.factors(level)).collect()
    }

    /// The physical position of the first element of a level, on each axis.
    pub fn position(&self, level: usize) -> Vec<f64> {
        self.description.physical(&self.translation(level))
    }

    /// The same, before the pyramid's own transform.
    fn translation(&self, level: usize) -> Vec<f64> {
        match &self.description.settings {
            Some(settings) => self.description.position(
                &settings.offset,
                level,
                self.levels[level].bounds().lower(),
            ),
            None => self.description.datasets[level].translation.clone(),
        }
    }

    /// Changes the attributes that are stored now. The ones that make it a volume must stay sound.
    pub fn update_attributes(
        &mut self,
        mut change: impl FnMut(&mut JsonObject) -> Result<()>,
    ) -> Result<()> {
        let own = |attributes: &JsonObject| {
            let described = Description::parse(attributes).ok();
            described.map(|own| {
                (
                    own.settings,
                    own.axes.len(),
                    own.datasets.into_iter().map(|own| own.path).collect::<Vec<_>>(),
                )
            })
        };
        self.group.update_attributes(|attributes| {
            let before = own(attributes);
            change(attributes)?;
            ensure!(
                own(attributes) == before,
                InvalidInput,
                "its axes, its list of levels and the attribute `ambizarr` cannot be changed"
            );
            label_colours::add(attributes, &LabelValues::default());
            Ok(())
        })?;
        self.refresh()
    }

    pub(crate) fn roles(&self) -> Result<Roles> {
        let names = self.axis_names();
        Roles::of(&self.levels[0], &names).ok_or_else(|| {
            error!(
                InvalidInput,
                "{}: has the axes {names:?}, and sections go into z, y, x after t and c",
                self.store()
            )
        })
    }

    /// The first time and section of the layer of objects that holds a section.
    pub(crate) fn layer_of(&self, at: SectionAt) -> Result<SectionAt> {
        let roles = self.roles()?;
        let element = roles.region(at, &Region::at(&[0; 3], &[1; 3])?)?;
        let [t, _, z, ..] = roles.five(self.levels[0].round_to_objects(&element).lower());
        Ok([t, z])
    }

    /// Its records of tiles, unless it is not made of sections.
    pub(crate) fn records(&self) -> Option<Records<'_>> {
        Some(Records::new(&self.levels[0], self.roles().ok()?))
    }

    /// How its coarser levels are computed.
    pub fn downsample(&self) -> Downsample {
        self.description
            .settings
            .as_ref()
            .map_or_else(Downsample::default, |settings| settings.downsample)
    }
}

impl fmt::Debug for Volume {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Volume({} {})", self.store(), self.levels[0].bounds())
    }
}

fn check_form(form: Form, levels: usize) -> Result<()> {
    ensure!(
        form != Form::OffsetKeys || levels == 1,
        InvalidInput,
        "offset-keys moves by whole chunks, which the levels of a pyramid cannot all do; use the \
         form regular-bounded or bounds, or a single level"
    );
    Ok(())
}
