//! Label images, which lie in `labels/NAME` and keep to the grid and the levels of their image.

use std::collections::BTreeMap;

use ambizarr::internal::{Optional, create_whole};
use ambizarr::{
    Array, ArrayBuilder, Change, DataType, ErrorKind, Form, Group, JsonObject, Node, Outcome,
    Region, Result, Store, ensure, error,
};
use serde_json::{Value, json};

use super::transformations::{TRANSFORMATIONS, is_0_6, unlink};
use super::versions::as_version;
use super::{Description, Downsample, Settings, Volume, label_colours};

const LABELS: &str = "labels";

impl Volume {
    /// Its label images, by name.
    pub fn labels(&self) -> Result<BTreeMap<String, Self>> {
        let open = |(name, group): (String, Group)| {
            Self::within_a_tree(&group, |path| group.array(path))
                .transpose()
                .map(|label| Ok((name, label?)))
        };
        labels_of(&self.group)?.into_iter().filter_map(open).collect()
    }

    /// Stores an empty label image with this one's bounds, chunks and levels, and one channel. Its
    /// levels are computed by mode. Writing outside its bounds grows the image too.
    pub fn create_label(&self, name: &str, data_type: DataType, overwrite: bool) -> Result<Self> {
        let store = self.label_store(name)?;
        let mut image = self.clone();
        image.refresh()?;
        create_whole(&store, overwrite, "a new label image", |draft| {
            image.create_label_at(draft, name, &data_type)
        })?;
        image.take_in_label(name)?;
        Self::open(&store)
    }

    /// Deletes a label image, and all that it holds.
    pub fn delete_label(&self, name: &str) -> Result<()> {
        let label = Node::open(&self.label_store(name)?)?;
        // The list comes first, so that it never names what is not there.
        match Group::open(&self.store().child(LABELS)?) {
            Err(error) if error.kind() == ErrorKind::NotFound => {}
            group => group?.update_attributes(|attributes| {
                let names = names_in(attributes);
                attributes
                    .extend(listing(&self.group, names.iter().filter(|listed| *listed != name)));
                Ok(())
            })?,
        }
        if is_0_6(&self.group.attributes()["ome"]["version"]) {
            self.group.clone().update_attributes(|attributes| {
                unlink(attributes, &format!("{LABELS}/{name}"));
                Ok(())
            })?;
        }
        label.delete()?;
        self.forget_killed_ingests_of(name)
    }

    /// Removes the marks of killed ingests into a label of which nothing is left.
    pub(crate) fn forget_killed_ingests_of(&self, label: &str) -> Result<()> {
        let marks = crate::provenance::dead_marks(&Group::open(self.store())?)?;
        let mut own = marks.iter().filter(|(_, extent)| extent.label.as_deref() == Some(label));
        own.try_for_each(|(pending, _)| pending.remove(self.store()))
    }

    pub(crate) fn label_store(&self, name: &str) -> Result<Store> {
        check_label_name(name)?;
        self.store().child(LABELS)?.child(name)
    }

    /// The volume that a place is a label of, and its name there.
    pub(crate) fn above_label(store: &Store) -> Result<Option<(Self, String)>> {
        let Some((labels, name)) = store.parent() else { return Ok(None) };
        let Some((image, _)) = labels.parent().filter(|(_, folder)| folder == LABELS) else {
            return Ok(None);
        };
        match Node::open(&image) {
            Ok(Node::Group(group)) => {
                Ok(Self::within_a_tree(&group, |path| group.array(path))?
                    .map(|image| (image, name)))
            }
            Err(error) if error.kind() != ErrorKind::NotFound => Err(error),
            _ => Ok(None),
        }
    }

    /// Makes a label that is not yet listed.
    pub(crate) fn create_label_at(
        &self,
        store: &Store,
        name: &str,
        data_type: &DataType,
    ) -> Result<Self> {
        ensure!(
            data_type.is_integer(),
            InvalidInput,
            "{store}: a label image holds integers, not {data_type}"
        );
        let (base, described) = (&self.levels[0], &self.description);
        let single = |sizes: Vec<u64>| -> Vec<u64> {
            sizes
                .into_iter()
                .zip(&described.axes)
                .map(|(size, axis)| if axis.is_channel() { 1 } else { size })
                .collect()
        };
        let spatial = |values: &[i64]| -> Vec<i64> {
            values
                .iter()
                .zip(&described.axes)
                .map(|(&at, axis)| if axis.is_channel() { 0 } else { at })
                .collect()
        };
        let (origin, mut settings) =
            (spatial(&base.origin()), Settings::new(self.offset(), Downsample::Mode, Some(1)));
        settings.is_cornered = described.is_cornered;
        let mut attributes =
            Description::compose(&described.axes, described.datasets[0].scale.clone(), &settings);
        attributes["ome"]["multiscales"][0]["name"] = name.into();
        let ome = &self.group.attributes()["ome"];
        let outer = ome["multiscales"][0].get(TRANSFORMATIONS);
        if let Some(outer) = outer.filter(|_| !is_0_6(&ome["version"])) {
            attributes["ome"]["multiscales"][0][TRANSFORMATIONS] = outer.clone();
        }
        attributes["ome"]["image-label"] =
            json!({"colors": [label_colours::entry(0)], "source": {"image": "../../"}});
        Group::create(store, as_version(attributes, &version_of(&self.group))?, false)?;
        let lower: Vec<_> = spatial(base.bounds().lower())
            .iter()
            .zip(&origin)
            .map(|(at, origin)| at - origin)
            .collect();
        let builder = Array::builder(&single(base.bounds().shape()), data_type.clone())
            .chunks(&single(base.chunks()))
            .maybe(base.shards().map(single).as_deref(), ArrayBuilder::shards)
            .dimension_names(self.axis_names())
            .lower(&lower)
            .form(base.form());
        let mut array = builder.create(&store.child("0")?)?;
        if array.origin() != origin {
            array.apply(&Change::translate(&origin))?;
        }
        let mut label = Self::open(store)?;
        label.match_image(self, true)?;
        label.update_pyramid(&[])?;
        Ok(label)
    }

    /// Lists a label that has been made, and grows whichever of the two is the smaller.
    pub(crate) fn take_in_label(&mut self, name: &str) -> Result<()> {
        let store = self.store().child(LABELS)?;
        let mut group = match Group::open(&store) {
            Err(error) if error.kind() == ErrorKind::NotFound => {
                Group::create_above(&store, listing(&self.group, []))?
            }
            group => group?,
        };
        group.update_attributes(|attributes| {
            let mut names = names_in(attributes);
            if !names.iter().any(|listed| listed == name) {
                names.push(name.to_owned());
                attributes.extend(listing(&self.group, &names));
            }
            Ok(())
        })?;
        self.refresh()?;
        let label = Self::open(&self.label_store(name)?)?;
        let base = &label.levels[0];
        if label.is_on_the_grid_of(self) && !base.bounds().is_empty() {
            let form = Some(base.form())
                .filter(|_| self.levels[0].form() == Form::Plain && base.form() != Form::Plain);
            self.grow_to(&self.region_like(&label, base.bounds())?, form)?;
        }
        self.lead_labels()
    }

    pub(crate) fn is_label(&self) -> bool {
        self.group.attributes()["ome"].get("image-label").is_some()
    }

    /// The image that it moves with, if it is a label.
    pub(super) fn image(&self) -> Result<Option<Self>> {
        Ok(Self::above_label(self.store())?
            .map(|found| found.0)
            .filter(|image| self.is_on_the_grid_of(image)))
    }

    /// The labels that move with it, by path. Others have a physical position of their own.
    pub(super) fn followers(&self) -> Result<Vec<(String, Self)>> {
        let labels = self.labels()?.into_iter().filter(|(_, label)| label.is_on_the_grid_of(self));
        Ok(labels.map(|(name, label)| (format!("{LABELS}/{name}"), label)).collect())
    }

    /// For each of its axes but channels, the axis of that name in `other`.
    fn axes_in(&self, other: &Self) -> Vec<Option<usize>> {
        let names = other.axis_names();
        self.description
            .axes
            .iter()
            .map(|axis| names.iter().position(|name| *name == axis.name && !axis.is_channel()))
            .collect()
    }

    pub(crate) fn is_on_the_grid_of(&self, image: &Self) -> bool {
        let [offset, theirs] = [self, image].map(|own| own.description.physical(&own.offset()));
        let agrees = |(axis, other): (usize, Option<usize>)| match other {
            None => self.description.axes[axis].is_channel(),
            Some(other) => {
                let size = image.description.scales[other];
                (self.description.scales[axis] - size).abs() <= size * 1e-6
                    && (offset[axis] - theirs[other]).abs() <= size * 1e-3
            }
        };
        let mut linked = image.description.links.iter().filter_map(|link| link.path.as_ref());
        let place = std::path::PathBuf::from(self.store().to_string());
        self.axes_in(image).into_iter().enumerate().all(agrees)
            && !linked.any(|path| place.ends_with(path))
            && self.settings().is_ok()
    }

    /// Its own bounds, but on the axes that it shares with `other`, that one's `region`.
    pub(super) fn region_like(&self, other: &Self, region: &Region) -> Result<Region> {
        let axes = self.axes_in(other).into_iter().zip(self.levels[0].bounds().ranges());
        Region::new(axes.map(|(shared, own)| shared.map_or(own, |axis| region.range(axis))))
    }

    /// Gives every label its bounds, form and levels.
    pub(super) fn lead_labels(&self) -> Result<()> {
        self.followers()?.into_iter().try_for_each(|(_, mut label)| label.match_image(self, true))
    }

    pub(super) fn has_lagging_labels(&self) -> Result<bool> {
        let mut lags = false;
        for (_, label) in
            self.followers()?.iter().filter(|own| own.1.description.settings.is_some())
        {
            let bounds = label.region_like(self, self.levels[0].bounds())?;
            lags |= label.levels.len() < self.levels.len()
                || !(bounds.is_empty() || label.levels[0].bounds().contains(&bounds));
        }
        Ok(lags)
    }

    /// Unless it `builds` the levels that it adds, they stay on record as unbuilt.
    pub(super) fn match_image(&mut self, image: &Self, builds: bool) -> Result<()> {
        let (base, is_plain) = (&image.levels[0], self.levels[0].form() == Form::Plain);
        if !base.bounds().is_empty() {
            let form = Some(base.form()).filter(|form| is_plain && *form != Form::Plain);
            self.grow_alone(&self.region_like(image, base.bounds())?, form)?;
        }
        while let Some(factors) = image.factors().get(self.levels.len()) {
            self.adopt()?;
            let sizes = self.axes_in(image).into_iter().zip(&self.description.datasets[0].scale);
            self.add_level(
                sizes
                    .map(|(shared, own)| own * shared.map_or(1, |axis| factors[axis]) as f64)
                    .collect(),
            )?;
            if builds {
                self.build(&[])?;
            }
        }
        Ok(())
    }

    /// What a change with this outcome asks of each label.
    pub(super) fn label_changes(
        &self,
        change: &Change,
        outcome: &Outcome,
    ) -> Result<Vec<(String, Self, Change)>> {
        let (followers, moves) = (self.followers()?, outcome.translation.iter().any(|&by| by != 0));
        for own in followers.iter().map(|own| &own.1).chain([self]).filter(|_| moves) {
            own.check_unlinked("a translation would make untrue")?;
        }
        ensure!(
            !moves || followers.len() == labels_of(&self.group)?.len(),
            InvalidInput,
            "{}: has a label on another grid, which a translation would leave behind; move it out of `{LABELS}` first",
            self.store()
        );
        let of_label = |(place, label): (String, Self)| {
            let (axes, base) = (label.axes_in(self), &label.levels[0]);
            let form = Some(outcome.form_after)
                .filter(|form| base.form() == Form::Plain && *form != Form::Plain);
            let sides = |(shared, own): (Option<usize>, std::ops::Range<i64>)| {
                let Some(axis) = shared else { return (None, None) };
                let (old, new) = (outcome.before.range(axis), outcome.after.range(axis));
                // Where the image grows, a label that reaches further keeps what it has.
                let lower = (new.start != old.start).then(|| {
                    if new.start < old.start { new.start.min(own.start) } else { new.start }
                });
                let upper = (new.end != old.end)
                    .then(|| if new.end > old.end { new.end.max(own.end) } else { new.end });
                (lower, upper)
            };
            let own = match (change.only_converts(), moves) {
                (true, _) => change.clone(),
                (_, true) => Change::translate(
                    &axes
                        .iter()
                        .map(|axis| axis.map_or(0, |axis| outcome.translation[axis]))
                        .collect::<Vec<_>>(),
                )
                .form(form),
                _ => Change::resize_all(
                    axes.into_iter().zip(base.bounds().ranges()).map(sides).collect::<Vec<_>>(),
                )
                .allow_trim(!outcome.cut().is_empty())
                .form(form),
            };
            (place, label, own)
        };
        Ok(followers.into_iter().map(of_label).collect())
    }
}

/// Refuses a name that is no child of a Zarr group, or that some store would take for another.
fn check_label_name(name: &str) -> Result<()> {
    let cause = if name.trim().is_empty() {
        "it is empty"
    } else if name.contains(['/', '\\']) || name.contains(char::is_control) {
        "it has a slash or a control character"
    } else if name.starts_with('.') || name.starts_with("__") {
        "names that start with a dot or two underscores are reserved"
    } else if name.to_lowercase().starts_with("zarr.json") {
        "that is the name of a group's metadata"
    } else if name.len() > 255 {
        "it is over 255 bytes long"
    } else {
        return Ok(());
    };
    Err(error!(InvalidInput, "{name:?} cannot name a label: {cause}; choose another name"))
}

/// The images in a volume's `labels`, listed there or not.
pub(crate) fn labels_of(volume: &Group) -> Result<BTreeMap<String, Group>> {
    let store = volume.store().child(LABELS)?;
    let open = |store: &Store| match Node::open(store) {
        Ok(Node::Group(group)) => Ok(Some(group)),
        Err(error) if error.kind() != ErrorKind::NotFound => Err(error),
        _ => Ok(None),
    };
    let names = match store.is_unlisted() {
        true => open(&store)?.map_or(Vec::new(), |group| {
            names_in(&super::versions::as_version_0_5(&group).attributes())
        }),
        false => store.folders()?,
    };
    let label = |name: String| {
        Ok(open(&store.child(&name)?)?.filter(Volume::describes).map(|group| (name, group)))
    };
    names.into_iter().map(label).filter_map(Result::transpose).collect()
}

/// The version of OME-Zarr that an image has, and so its labels too.
fn version_of(image: &Group) -> String {
    let attributes = image.attributes();
    attributes.get("ome").and_then(|ome| ome["version"].as_str()).unwrap_or("0.5").to_owned()
}

/// The attributes of an image's group `labels`.
pub(crate) fn listing<'a>(
    image: &Group,
    names: impl IntoIterator<Item = &'a String>,
) -> JsonObject {
    [("ome".to_owned(), json!({"version": version_of(image), "labels": Vec::from_iter(names)}))]
        .into_iter()
        .collect()
}

fn names_in(attributes: &JsonObject) -> Vec<String> {
    let names = attributes.get("ome").and_then(|ome| ome[LABELS].as_array());
    names.into_iter().flatten().filter_map(Value::as_str).map(str::to_owned).collect()
}
