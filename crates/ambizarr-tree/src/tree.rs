//! Telling the kinds apart, and copying and showing them.

use ambizarr::{Array, CopyOptions, Group, Node, PlainView, Remedy, Result, Store, error};
use ambizarr_mdio::Dataset;
use ambizarr_ome::{Layout, Volume};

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
                Volume::from_group(group).map(Self::Volume)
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
            Node::Group(group) => match Volume::within_a_tree(&group, |path| group.array(path))? {
                Some(volume) => Self::Volume(volume),
                None => Self::Group(group),
            },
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

    /// All of it as standard, unsharded Zarr, fixed to its present bounds.
    pub fn view(&self) -> Result<PlainView> {
        match self {
            Self::Array(array) => PlainView::new(Node::Array(array.clone())),
            Self::Group(group) => ambizarr_ome::view_tree(group),
            Self::Dataset(dataset) => ambizarr_ome::view_tree(dataset.group()),
            Self::Volume(volume) => volume.view(),
        }
    }

    /// Copies all of it. The copy appears whole or not at all, and every volume in it keeps its
    /// physical position.
    pub fn copy_to(&self, destination: &Store, options: &CopyOptions) -> Result<Self> {
        self.copy(destination, options, false)
    }

    /// Gives a copy the chunks and shards of a layout. Only a volume has one.
    pub fn lay_out(&self, layout: Layout, options: CopyOptions) -> Result<CopyOptions> {
        match self {
            Self::Volume(volume) => volume.lay_out(layout, options),
            _ => Err(error!(InvalidInput, "{}: is no volume, and has no layout", self.store())
                .suggest("give {} and {}", ["chunks", "shards"].map(Remedy::option))),
        }
    }

    /// Like [`copy_to`](Self::copy_to), but computes each volume's coarser levels from level 0.
    pub fn copy_rebuilding_levels(
        &self,
        destination: &Store,
        options: &CopyOptions,
    ) -> Result<Self> {
        self.copy(destination, options, true)
    }

    fn copy(
        &self,
        destination: &Store,
        options: &CopyOptions,
        rebuild_levels: bool,
    ) -> Result<Self> {
        match self {
            Self::Array(array) if rebuild_levels => return Err(no_levels(array.store())),
            Self::Array(array) => return array.copy_to(destination, options).map(Self::Array),
            Self::Dataset(dataset) => dataset.check_finished()?,
            Self::Group(group) if !group.store().is_unlisted() => {
                for (_, member) in with_own_rules(group)? {
                    if let Self::Dataset(dataset) = member {
                        dataset.check_finished()?;
                    }
                }
            }
            _ => {}
        }
        let finish = |draft: &Store| match self {
            Self::Dataset(_) if options.has_region() => Dataset::open(draft)?.recount(),
            _ => Ok(()),
        };
        ambizarr_ome::copy_tree(self.store(), destination, options, rebuild_levels, finish)?;
        Self::open(destination)
    }
}

/// Makes Zarr v2 into v3, and OME-Zarr 0.4 into 0.5, where it lies. No chunk is touched, and one that
/// was interrupted is finished by the next. Gives the number of arrays and groups that were v2.
pub fn upgrade(store: &Store) -> Result<usize> {
    ambizarr_ome::upgrade_tree(store)
}

/// The same view as Zarr v2, in which images are OME-Zarr 0.4.
pub fn view_as_v2(view: &PlainView) -> Result<PlainView> {
    view.as_v2(ambizarr_ome::as_version_0_4)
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

pub(crate) fn no_levels(store: &Store) -> ambizarr::Error {
    error!(InvalidInput, "{store}: is no volume, and has no levels")
}
