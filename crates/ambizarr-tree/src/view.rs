//! Showing a tree as standard Zarr, with each volume in it at its true physical place.

use ambizarr::internal::{Gate, Inspector, Purpose, no_marks};
use ambizarr::{JsonObject, Node, PlainView, Result, Store};
use ambizarr_ome::{Volume, hierarchy};

use crate::Tree;
use crate::gate::marks_for_a_view;
use crate::nodes::{open_all, volumes};

impl Tree {
    /// All of it as standard, unsharded Zarr, fixed to its present bounds.
    ///
    /// Work that has stopped unfinished is refused, and running work is no obstacle. A key fails
    /// once its array has been replaced, or trimmed there.
    pub fn view(&self) -> Result<PlainView> {
        Gate::open(self.store(), Purpose::Show, marks_for_a_view, |gate| self.show(gate))
            .map(|own| own.1)
    }

    /// The [`view`](Self::view) of what is at `store` now. A caller that `has_looked` before and
    /// only follows changes is spared reading every section's record.
    pub fn view_at(store: &Store, has_looked: bool) -> Result<PlainView> {
        let inspect: Inspector = if has_looked { no_marks } else { marks_for_a_view };
        let show = |gate: &Gate| Self::open(store)?.show(gate);
        Gate::open(store, Purpose::Show, inspect, show).map(|own| own.1)
    }

    fn show(&self, gate: &Gate) -> Result<PlainView> {
        let root = match self {
            Self::Array(array) => {
                return PlainView::new(Node::Array(gate.pinned(&Volume::guard(array.clone()))?));
            }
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
        for node in nodes.values_mut() {
            if let Node::Array(array) = node {
                *array = gate.pinned(&Volume::guard(array.clone()))?;
            }
        }
        PlainView::of(nodes)
    }
}

/// The view of `store` that had this [`state`](PlainView::state). Like that one, it tells a volume's
/// lost objects from those never written.
pub fn restore_view(store: &Store, state: &JsonObject) -> Result<PlainView> {
    Ok(PlainView::restore(store, state)?.through(Volume::guard))
}

/// The same view as Zarr v2, in which images are OME-Zarr 0.4.
pub fn view_as_v2(view: &PlainView) -> Result<PlainView> {
    view.as_v2(hierarchy::as_version_0_4)
}
