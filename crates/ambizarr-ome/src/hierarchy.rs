//! What OME-Zarr adds to a tree of Zarr groups. `ambizarr-tree` copies, upgrades and shows any tree,
//! and asks here for all that is particular to images.

use std::collections::BTreeMap;

use ambizarr::{ErrorKind, Group, JsonObject, Node, Result, Store};
use serde_json::Value;

pub use crate::volume::VolumeCopy;
pub use crate::volume::versions::{as_version, as_version_0_5, check_convertible};
use crate::volume::{labels, transformations};
use crate::{Container, Volume};

/// The members of a group. Where the store cannot be listed, as a web server cannot, they are those
/// that the group's OME-Zarr attributes name.
pub fn members(group: &Group) -> Result<BTreeMap<String, Node>> {
    let unlisted = match group.members() {
        Err(error) if error.kind() == ErrorKind::Unsupported && group.store().is_unlisted() => {
            error
        }
        listed => return with_labels(group, listed?),
    };
    let attributes = as_version_0_5(group).attributes();
    let Some(ome) = attributes.get("ome") else {
        return if is_a_row(group) { Ok(BTreeMap::new()) } else { Err(unlisted) };
    };
    let lists = [
        &ome["multiscales"][0]["datasets"],
        &ome["labels"],
        &ome["plate"]["wells"],
        &ome["well"]["images"],
    ];
    let items = lists.into_iter().filter_map(|list| list.as_array()).flatten();
    let paths = items.filter_map(|item| item.get("path").unwrap_or(item).as_str());
    let mut found = BTreeMap::new();
    if let Some(collection) = Container::of(group).filter(|own| !own.is_plate()) {
        for path in collection.images()?.into_iter().chain(["OME".to_owned()]) {
            match Node::open(&group.store().child(&path)?) {
                Err(error) if error.kind() == ErrorKind::NotFound && path == "OME" => {}
                node => _ = found.insert(path, node?),
            }
        }
    }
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

/// The files other than Zarr's that a group's attributes name, where those are of 0.5 or later.
pub fn named_files(attributes: &JsonObject) -> Vec<&'static str> {
    let has_xml = attributes.get("ome").and_then(|ome| ome.get("bioformats2raw.layout"));
    has_xml.map(|_| "OME/METADATA.ome.xml").into_iter().collect()
}

/// The path of each level that a group lists, and the names of that level's axes.
pub fn level_axes(group: &Group) -> Vec<(String, Vec<String>)> {
    let attributes = as_version_0_5(group).attributes();
    let pyramids = attributes.get("ome").and_then(|ome| ome["multiscales"].as_array());
    let mut found = Vec::new();
    for pyramid in pyramids.into_iter().flatten() {
        let text = |own: &Value| own.as_str().map(str::to_owned);
        let axes = transformations::axes(pyramid).iter().filter_map(|own| text(&own["name"]));
        let levels = pyramid["datasets"].as_array().into_iter().flatten();
        found.extend(levels.filter_map(|own| Some((text(&own["path"])?, axes.clone().collect()))));
    }
    found
}

/// Release 0.1.0 could ingest into `labels/NAME` without making `labels` a group.
fn with_labels(
    group: &Group,
    mut members: BTreeMap<String, Node>,
) -> Result<BTreeMap<String, Node>> {
    if !Volume::describes(group) || members.contains_key("labels") {
        return Ok(members);
    }
    let found = labels::labels_of(group)?;
    if !found.is_empty() {
        let attributes = labels::listing(group, found.keys());
        let listing = Group::create(&Store::memory(), attributes, false)?;
        members.insert("labels".to_owned(), Node::Group(listing));
        members.extend(
            found.into_iter().map(|(name, label)| (format!("labels/{name}"), Node::Group(label))),
        );
    }
    Ok(members)
}

fn is_a_row(group: &Group) -> bool {
    let parent = group.store().parent().and_then(|(parent, _)| Group::open(&parent).ok());
    parent.is_some_and(|parent| {
        as_version_0_5(&parent).attributes().get("ome").is_some_and(|ome| ome["plate"].is_object())
    })
}
