//! Showing a tree as standard Zarr, with each volume in it at its true physical place.

use ambizarr::{Node, PlainView, Result};
use ambizarr_ome::hierarchy;

use crate::Tree;
use crate::nodes::{open_all, volumes};

impl Tree {
    /// All of it as standard, unsharded Zarr, fixed to its present bounds.
    pub fn view(&self) -> Result<PlainView> {
        let root = match self {
            Self::Array(array) => return PlainView::new(Node::Array(array.clone())),
            Self::Group(group) => group,
            Self::Dataset(dataset) => dataset.group(),
            Self::Volume(volume) => volume.group(),
        };
        let mut nodes = open_all(root, hierarchy::members)?;
        if let Self::Volume(volume) = self {
            let levels = volume.paths().into_iter().zip(volume.levels());
            nodes.extend(levels.map(|(path, level)| (path.to_owned(), Node::Array(level.clone()))));
        }
        for (path, volume) in volumes(&nodes)? {
            let group = volume.group().with_attributes(volume.plain_attributes());
            nodes.insert(path, Node::Group(group));
        }
        PlainView::of(nodes)
    }
}

/// The same view as Zarr v2, in which images are OME-Zarr 0.4.
pub fn view_as_v2(view: &PlainView) -> Result<PlainView> {
    view.as_v2(hierarchy::as_version_0_4)
}
