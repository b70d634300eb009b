//! Finding every node of a tree, and the volumes among them.

use ambizarr::internal::Nodes;
use ambizarr::{ErrorKind, Group, Node, Result, Store};

use super::Volume;
use super::versions::modern;

/// A group, and everything below it, with OME-Zarr 0.4 shown as 0.5.
pub(super) fn open_all(group: &Group) -> Result<Nodes> {
    let mut nodes = group.descendants_by(members)?;
    nodes.insert(String::new(), Node::Group(group.clone()));
    let mut named = Vec::new();
    for (path, node) in &mut nodes {
        let Node::Group(group) = node else { continue };
        *group = modern(group);
        let attributes = group.attributes();
        let pyramids = attributes.get("ome").and_then(|ome| ome["multiscales"].as_array());
        for pyramid in pyramids.into_iter().flatten() {
            let texts = |list: &str, key: &str| -> Vec<_> {
                let items = pyramid[list].as_array().into_iter().flatten();
                items.filter_map(|item| Some(item[key].as_str()?.to_owned())).collect()
            };
            let levels = texts("datasets", "path").into_iter();
            named.extend(levels.map(|level| (join(path, &level), texts("axes", "name"))));
        }
    }
    // Version 0.5 asks each level to name its axes.
    for (path, names) in named {
        if let Some(Node::Array(array)) = nodes.get_mut(&path)
            && array.bounds().rank() == names.len()
            && array.dimension_names().iter().all(Option::is_none)
        {
            *array = array.with_dimension_names(&names)?;
        }
    }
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
    let attributes = modern(group).attributes();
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
        modern(&parent).attributes().get("ome").is_some_and(|ome| ome["plate"].is_object())
    })
}

/// The volumes among `nodes`, by path, with the levels that were opened there.
pub(super) fn volumes(nodes: &Nodes) -> Result<Vec<(String, Volume)>> {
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

pub(super) fn join(path: &str, name: &str) -> String {
    if path.is_empty() { name.to_owned() } else { format!("{path}/{name}") }
}
