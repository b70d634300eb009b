//! Copying and showing a tree, with each volume in it at its true physical place.

use ambizarr::internal::{Nodes, copy_nodes};
use ambizarr::{
    CopyOptions, ErrorKind, Group, JsonObject, Node, PlainView, Remedy, Result, Store, ensure,
    error,
};

use super::description::{datasets, set_translation};
use super::{Settings, Volume};

impl Volume {
    /// Copies the volume, keeping its physical positions in any form.
    pub fn copy_to(&self, destination: &Store, options: &CopyOptions) -> Result<Self> {
        copy_tree(self.store(), destination, options, false).and_then(|()| Self::open(destination))
    }

    /// Copies level 0 alone, and computes the others from it. That anchors a pyramid that could not
    /// grow.
    pub fn copy_rebuilding_levels(
        &self,
        destination: &Store,
        options: &CopyOptions,
    ) -> Result<Self> {
        copy_tree(self.store(), destination, options, true).and_then(|()| Self::open(destination))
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
            set_translation(&mut attributes, level, &self.position(level));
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

/// Copies the group at `source`, and all that is in it.
pub fn copy_tree(
    source: &Store,
    destination: &Store,
    options: &CopyOptions,
    rebuild_levels: bool,
) -> Result<()> {
    let mut nodes = open_all(&Group::open(source)?)?;
    let volumes = volumes(&nodes)?;
    ensure!(
        !rebuild_levels || !volumes.is_empty(),
        InvalidInput,
        "{source}: holds no volume, and has no levels"
    );
    for (path, volume) in &volumes {
        volume.group.check_finished()?;
        let is_built =
            volume.description.settings.as_ref().is_none_or(|own| own.unbuilt.is_empty());
        ensure!(
            is_built || rebuild_levels,
            error!(Conflict, "{}: its pyramid is unfinished", volume.store()).suggest(
                "if its writer has stopped, finish it with {}",
                [Remedy::repair(volume.store())]
            )
        );
        let mut attributes = volume.true_attributes();
        if rebuild_levels {
            datasets(&mut attributes).truncate(1);
            volume.paths()[1..].iter().for_each(|level| _ = nodes.remove(&join(path, level)));
        }
        nodes.insert(path.clone(), Node::Group(volume.group.with_attributes(attributes)));
    }
    let finish = |draft: &Store| {
        volumes.iter().try_for_each(|(path, volume)| {
            let mut copy = Volume::open(&draft.below(path)?)?;
            super::check_form(copy.levels[0].form(), copy.levels.len())
                .map_err(|error| error.at(copy.store()))?;
            if let Some((from, to)) = volume.records().zip(copy.records()) {
                let (old, new) = (volume.levels[0].bounds(), copy.levels[0].bounds());
                from.copy_to(
                    &to,
                    old,
                    &old.lower()
                        .iter()
                        .zip(new.lower())
                        .map(|(old, new)| new - old)
                        .collect::<Vec<_>>(),
                )?;
            }
            if rebuild_levels { copy.update_pyramid(&[]).map(drop) } else { Ok(()) }
        })
    };
    copy_nodes(&nodes, destination, options, finish).map_err(|error| {
        let is_about =
            |volume: &&Volume| error.to_string().starts_with(&format!("{}/", volume.store()));
        match volumes.iter().rev().map(|found| &found.1).find(is_about) {
            Some(volume) => Volume::redirect_remedy(volume.store(), error),
            None => error,
        }
    })
}

/// A group, and everything below it.
fn open_all(group: &Group) -> Result<Nodes> {
    let mut nodes = group.descendants_by(members)?;
    nodes.insert(String::new(), Node::Group(group.clone()));
    Ok(nodes)
}

/// A web server cannot be listed, but OME-Zarr's attributes name the members.
fn members(group: &Group) -> Result<Nodes> {
    let unlisted = match group.members() {
        Err(error) if error.kind() == ErrorKind::Unsupported && group.store().is_unlisted() => {
            error
        }
        listed => return with_labels(group, listed?),
    };
    let attributes = group.attributes();
    let Some(ome) = attributes.get("ome") else {
        return if is_a_row(group) { Ok(Nodes::new()) } else { Err(unlisted) };
    };
    let lists = [
        &ome["multiscales"][0]["datasets"],
        &ome["labels"],
        &ome["plate"]["wells"],
        &ome["well"]["images"],
    ];
    let items = lists.into_iter().filter_map(|list| list.as_array()).flatten();
    let paths = items.filter_map(|item| item.get("path").unwrap_or(item).as_str());
    let mut found = Nodes::new();
    for path in paths.chain(Volume::describes(group).then_some("labels")) {
        match Node::open(&group.store().child(path)?) {
            Err(error) if error.kind() == ErrorKind::NotFound && path == "labels" => {}
            node => _ = found.insert(path.to_owned(), node?),
        }
        // A plate lists its wells as `ROW/COLUMN`, and the rows say nothing.
        if let Some((row, _)) = path.split_once('/') {
            found.insert(row.to_owned(), Node::open(&group.store().child(row)?)?);
        }
    }
    Ok(found)
}

/// Release 0.1.0 could ingest into `labels/NAME` without making `labels` a group.
fn with_labels(group: &Group, mut members: Nodes) -> Result<Nodes> {
    if Volume::describes(group) && !members.contains_key("labels") {
        let labels = super::labels::labels_of(group)?;
        if !labels.is_empty() {
            let attributes = super::labels::listing(labels.keys());
            members.insert(
                "labels".to_owned(),
                Node::Group(Group::create(&Store::memory(), attributes, false)?),
            );
            members.extend(
                labels
                    .into_iter()
                    .map(|(name, label)| (format!("labels/{name}"), Node::Group(label))),
            );
        }
    }
    Ok(members)
}

fn is_a_row(group: &Group) -> bool {
    let parent = group.store().parent().and_then(|(parent, _)| Group::open(&parent).ok());
    parent.is_some_and(|parent| {
        parent.attributes().get("ome").is_some_and(|ome| ome["plate"].is_object())
    })
}

/// The volumes among `nodes`, by path, with the levels that were opened there.
fn volumes(nodes: &Nodes) -> Result<Vec<(String, Volume)>> {
    let volume = |(path, node): (&String, &Node)| {
        let Node::Group(group) = node else { return None };
        let level = |level: &str| match nodes.get(&join(path, level)) {
            Some(Node::Array(array)) => Ok(array.clone()),
            _ => group.array(level),
        };
        Volume::within_a_tree(group, level).transpose().map(|volume| Ok((path.clone(), volume?)))
    };
    nodes.iter().filter_map(volume).collect()
}

fn join(path: &str, name: &str) -> String {
    if path.is_empty() { name.to_owned() } else { format!("{path}/{name}") }
}
