//! Finding every node of a tree, and the volumes among them.

use std::collections::BTreeMap;

use ambizarr::internal::Nodes;
use ambizarr::{Group, Node, Result};
use ambizarr_ome::{Volume, hierarchy};

/// A group and all that `members` finds below it, with OME-Zarr 0.4 shown as 0.5.
pub(crate) fn open_all(root: &Group, members: fn(&Group) -> Result<Nodes>) -> Result<Nodes> {
    let mut nodes = root.descendants_by(members)?;
    nodes.insert(String::new(), Node::Group(root.clone()));
    let mut levels = Vec::new();
    for (path, node) in &mut nodes {
        let Node::Group(group) = node else { continue };
        *group = hierarchy::as_version_0_5(group);
        let own = hierarchy::level_axes(group).into_iter();
        levels.extend(own.map(|(level, names)| (join(path, &level), names)));
    }
    // Version 0.5 asks each level to name its axes.
    for (path, names) in levels {
        if let Some(Node::Array(array)) = nodes.get_mut(&path)
            && array.bounds().rank() == names.len()
            && array.dimension_names().iter().all(Option::is_none)
        {
            *array = array.with_dimension_names(&names)?;
        }
    }
    Ok(nodes)
}

/// The volumes among `nodes`, by path, with the levels that were opened there.
pub(crate) fn volumes(nodes: &Nodes) -> Result<BTreeMap<String, Volume>> {
    let volume = |(path, group): (&String, &Group)| {
        let level = |level: &str| match nodes.get(&join(path, level)) {
            Some(Node::Array(array)) => Ok(array.clone()),
            _ => group.array(level),
        };
        Volume::within_a_tree(group, level).transpose().map(|volume| Ok((path.clone(), volume?)))
    };
    groups(nodes).filter_map(volume).collect()
}

pub(crate) fn groups(nodes: &Nodes) -> impl Iterator<Item = (&String, &Group)> {
    nodes.iter().filter_map(|(path, node)| match node {
        Node::Group(group) => Some((path, group)),
        Node::Array(_) => None,
    })
}

pub(crate) fn join(path: &str, name: &str) -> String {
    if path.is_empty() { name.to_owned() } else { format!("{path}/{name}") }
}
