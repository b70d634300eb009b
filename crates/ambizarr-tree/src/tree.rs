//! Telling the kinds apart.

use ambizarr::{Array, Error, ErrorKind, Group, Node, Result, Store, error};
use ambizarr_mdio::Dataset;
use ambizarr_ome::Volume;

/// A handle to whatever a path holds, with all that is below it.
#[derive(Clone, Debug)]
#[non_exhaustive]
#[expect(clippy::large_enum_variant, reason = "there are few, and callers match on them")]
pub enum Tree {
    /// An array.
    Array(Array),
    /// A group of no special kind.
    Group(Group),
    /// An OME-Zarr image.
    Volume(Volume),
    /// An MDIO dataset.
    Dataset(Dataset),
}

impl Tree {
    /// Opens whichever is stored.
    pub fn open(store: &Store) -> Result<Self> {
        match Node::open(store)? {
            Node::Group(group) if Volume::describes(&group) => {
                Volume::from_group(group).map(Self::Volume).map_err(unmade)
            }
            node => Self::nested(node),
        }
    }

    /// Unlike at the root, an image that we do not understand is no error here, only a group.
    pub(crate) fn nested(node: Node) -> Result<Self> {
        Ok(match node {
            Node::Array(array) => Self::Array(array),
            Node::Group(group) if Dataset::describes(&group) => {
                Self::Dataset(Dataset::from_group(group)?)
            }
            Node::Group(group) => {
                match Volume::within_a_tree(&group, |path| group.array(path)).map_err(unmade)? {
                    Some(volume) => Self::Volume(volume),
                    None => Self::Group(group),
                }
            }
        })
    }

    /// Where it is stored.
    pub fn store(&self) -> &Store {
        match self {
            Self::Array(array) => array.store(),
            Self::Group(group) => group.store(),
            Self::Dataset(dataset) => dataset.store(),
            Self::Volume(volume) => volume.store(),
        }
    }
}

/// A volume's group is stored before its levels.
fn unmade(error: Error) -> Error {
    match error.kind() {
        ErrorKind::NotFound => {
            error.advise("if the ingest that was making the volume has stopped, repeat it")
        }
        _ => error,
    }
}

/// Whether a group's arrays follow rules of their own, so that they are no part of its parent's.
pub(crate) fn has_own_rules(group: &Group) -> bool {
    Volume::describes(group)
        || Dataset::describes(group)
        || group.attributes().contains_key("multiscales")
}

/// The outermost such groups below `group`, by path.
pub(crate) fn with_own_rules(group: &Group) -> Result<Vec<(String, Tree)>> {
    let mut found = Vec::<(String, Tree)>::new();
    for (path, node) in group.descendants()? {
        let is_inside =
            found.iter().any(|(outer, _)| std::path::Path::new(&path).starts_with(outer));
        if !is_inside && matches!(&node, Node::Group(group) if has_own_rules(group)) {
            found.push((path, Tree::nested(node)?));
        }
    }
    Ok(found)
}

pub(crate) fn no_levels(store: &Store) -> Error {
    error!(InvalidInput, "{store}: is no volume, and has no levels")
}
