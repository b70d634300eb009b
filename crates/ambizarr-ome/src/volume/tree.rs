//! Copying, upgrading and showing a tree, with each volume in it at its true physical place.

use ambizarr::internal::{Nodes, Window, Windows, copy_nodes, upgrade_nodes};
use ambizarr::{
    CopyOptions, Group, JsonObject, Node, PlainView, Remedy, Result, Store, ensure, error,
};
use serde_json::Value;

use super::description::{datasets, set_translation};
use super::nodes::{join, open_all, volumes};
use super::versions::{as_version_0_4, check_convertible};
use super::windows::windows;
use super::{Settings, Volume};

/// What bioformats2raw keeps beside its images.
const XML: &str = "OME/METADATA.ome.xml";

impl Volume {
    /// Copies the volume, keeping its physical positions in any form.
    pub fn copy_to(&self, destination: &Store, options: &CopyOptions) -> Result<Self> {
        copy_tree(self.store(), destination, options, false, |_| Ok(()))
            .and_then(|()| Self::open(destination))
    }

    /// Copies level 0 alone, and computes the others from it. That anchors a pyramid that could not
    /// grow.
    pub fn copy_rebuilding_levels(
        &self,
        destination: &Store,
        options: &CopyOptions,
    ) -> Result<Self> {
        copy_tree(self.store(), destination, options, true, |_| Ok(()))
            .and_then(|()| Self::open(destination))
    }

    /// The volume as standard OME-Zarr, fixed to this handle's bounds.
    pub fn view(&self) -> Result<PlainView> {
        let mut nodes = open_all(&self.group)?;

        let levels = self.paths().into_iter().zip(&self.levels);
        nodes.extend(levels.map(|(path, level)| (path.to_owned(), Node::Array(level.clone()))));
        show(nodes)
    }

    /// The attributes with the translations of this handle's bounds, whatever was stored.
    fn true_attributes(&self) -> JsonObject {
        let mut attributes = self.group.attributes();
        for level in (0..self.levels.len()).filter(|_| self.description.settings.is_some()) {
            set_translation(&mut attributes, level, &self.translation(level));
        }
        attributes
    }

    fn check_can_be_copied(&self, rebuilds: bool) -> Result<()> {
        self.group.check_finished()?;
        let is_built = self.description.settings.as_ref().is_none_or(|own| own.unbuilt.is_empty());
        ensure!(
            is_built || rebuilds,
            error!(Conflict, "{}: its pyramid is unfinished", self.store()).suggest(
                "if its writer has stopped, finish it with {}",
                [Remedy::repair(self.store())]
            )
        );
        Ok(())
    }

    /// The attributes of a copy that has these windows of the volume at `path`.
    fn attributes_of_copy(&self, path: &str, windows: &Windows, rebuilds: bool) -> JsonObject {
        let mut attributes = self.true_attributes();
        for (level, dataset) in self.description.datasets.iter().enumerate() {
            let bounds = self.levels[level].bounds();
            let window = windows.get(&join(path, &dataset.path));
            let Some(Window { span, .. }) = window.filter(|own| own.span != *bounds) else {
                continue;
            };
            let skipped = |axis: usize| span.lower()[axis] - bounds.lower()[axis];
            let corner = self.translation(level).into_iter().enumerate();
            let corner = corner.map(|(axis, at)| at + skipped(axis) as f64 * dataset.scale[axis]);
            set_translation(&mut attributes, level, &corner.collect::<Vec<_>>());
            let axis = self.description.axes.iter().position(|axis| axis.is_channel());
            if let Some((axis, channels)) = axis
                .filter(|_| level == 0)
                .zip(attributes["ome"].pointer_mut("/omero/channels").and_then(Value::as_array_mut))
            {
                channels.drain(..channels.len().min(skipped(axis).max(0) as usize));
                channels.truncate(span.shape()[axis] as usize);
            }
        }
        if rebuilds {
            datasets(&mut attributes).truncate(1);
            if let Some(settings) = self.description.settings.clone() {
                Settings { is_foreign: false, is_cornered: false, ..settings }
                    .store(&mut attributes);
            }
        }
        attributes
    }
}

/// Shows a group and all that is in it as standard Zarr.
pub fn view_tree(group: &Group) -> Result<PlainView> {
    show(open_all(group)?)
}

fn show(mut nodes: Nodes) -> Result<PlainView> {
    for (path, volume) in volumes(&nodes)? {
        let mut attributes = volume.true_attributes();
        Settings::remove(&mut attributes);
        nodes.insert(path, Node::Group(volume.group.with_attributes(attributes)));
    }
    PlainView::of(nodes)
}

/// Makes the Zarr v2 at `store` into v3. Gives the number of nodes that were v2.
pub fn upgrade_tree(store: &Store) -> Result<usize> {
    let nodes = match Node::open(store)? {
        Node::Group(group) => open_all(&group)?,
        array => Nodes::from([(String::new(), array)]),
    };
    groups(&nodes).try_for_each(|(_, group)| check_convertible(group))?;
    upgrade_nodes(&nodes)
}

/// Copies the group at `source`, and all that is in it. `finish` may change the copy before it
/// appears.
pub fn copy_tree(
    source: &Store,
    destination: &Store,
    options: &CopyOptions,
    rebuild_levels: bool,
    finish: impl FnOnce(&Store) -> Result<()>,
) -> Result<()> {
    let mut nodes = open_all(&Group::open(source)?)?;
    let volumes = volumes(&nodes)?;
    ensure!(
        !rebuild_levels || !volumes.is_empty(),
        InvalidInput,
        "{source}: holds no volume, and has no levels"
    );
    for (_, group) in groups(&nodes) {
        let is_a_pyramid =
            Volume::describes(group) || group.attributes().contains_key("multiscales");
        ensure!(
            !(options.has_region() && is_a_pyramid) || volumes.iter().any(|own| own.0.is_empty()),
            InvalidInput,
            "{source}: a region is cut from one volume, such as {}",
            group.store()
        );
        if !options.is_v2() {
            check_convertible(group)?;
        }
    }
    // At the edge of a region, the coarser levels hold what lies outside it.
    let rebuilds = rebuild_levels || options.has_region();
    let windows_with = |pad| windows(&volumes, if rebuilds { 1 } else { usize::MAX }, options, pad);
    let windows = windows_with(options.is_padded())?;
    for (path, volume) in &volumes {
        volume.check_can_be_copied(rebuilds)?;
        if rebuilds {
            volume.paths()[1..].iter().for_each(|level| _ = nodes.remove(&join(path, level)));
        }
        let attributes = volume.attributes_of_copy(path, &windows, rebuilds);
        nodes.insert(path.clone(), Node::Group(volume.group.with_attributes(attributes)));
    }
    let finish = |draft: &Store| {
        for (path, volume) in &volumes {
            let mut copy = Volume::open(&draft.below(path)?)?;
            super::check_form(copy.levels[0].form(), copy.levels.len())
                .map_err(|error| error.at(copy.store()))?;
            if let Some((from, to)) =
                volume.records().zip(copy.records()).filter(|_| !options.is_v2())
            {
                let Window { kept, span, .. } = &windows[&join(path, volume.paths()[0])];
                let corners = span.lower().iter().zip(copy.levels[0].bounds().lower());
                from.copy_to(&to, kept, &corners.map(|(old, new)| new - old).collect::<Vec<_>>())?;
            }
            if rebuilds {
                copy.update_pyramid(&[])?;
            }
        }
        finish(draft)?;
        groups(&nodes)
            .try_for_each(|(path, group)| finish_group(group, &draft.below(path)?, options))
    };
    copy_nodes(&nodes, destination, options, windows_with, finish).map_err(|error| {
        let is_about =
            |volume: &&Volume| error.to_string().starts_with(&format!("{}/", volume.store()));
        match volumes.iter().rev().map(|found| &found.1).find(is_about) {
            Some(volume) => Volume::redirect_remedy(volume.store(), error),
            None => error,
        }
    })
}

fn finish_group(source: &Group, copy: &Store, options: &CopyOptions) -> Result<()> {
    let Some(ome) = source.attributes().shift_remove("ome") else { return Ok(()) };
    if ome.get("bioformats2raw.layout").is_some() {
        let xml = source.store().get(XML)?;
        copy.update(XML, |_| Ok(xml.clone()))?;
    }
    if options.is_v2() {
        Group::open(copy)?.update_attributes(|attributes| {
            *attributes = as_version_0_4(std::mem::take(attributes));
            Ok(())
        })?;
    }
    Ok(())
}

fn groups(nodes: &Nodes) -> impl Iterator<Item = (&String, &Group)> {
    nodes.iter().filter_map(|(path, node)| match node {
        Node::Group(group) => Some((path, group)),
        Node::Array(_) => None,
    })
}
