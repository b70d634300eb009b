//! Showing a tree as standard Zarr, with each volume in it at its true physical place.

use std::collections::BTreeMap;

use ambizarr::internal::{Gate, Inspector, Nodes, Purpose, no_marks};
use ambizarr::{Array, JsonObject, Node, PlainView, Result, Store};
use ambizarr_ome::{Volume, hierarchy};

use crate::gate::marks_for_a_view;
use crate::nodes::{join, open_all, volumes};
use crate::shown::{Shown, with_named_files};
use crate::{Tree, plates};

impl Tree {
    /// All of it as standard, unsharded Zarr, fixed to its present bounds.
    ///
    /// Work that has stopped unfinished is refused, and running work is no obstacle. A key fails
    /// once its array has been replaced, or trimmed there. Unbuilt levels are left out.
    pub fn view(&self) -> Result<PlainView> {
        let show = |gate: &Gate| self.show(gate, true);
        Gate::open(self.store(), Purpose::Show, marks_for_a_view, show)?.1.view(self.store())
    }

    /// The [`view`](Self::view) of what is at `store` now. A caller that follows changes gives its
    /// view from `before`, and is spared reading the record of every section that it shows.
    ///
    /// A plate is shown without those of its fields that cannot be.
    pub fn view_at(store: &Store, before: Option<&PlainView>) -> Result<PlainView> {
        let show = |path: &str| -> Result<Shown> {
            let store = store.below(path)?;
            let was_shown = before.is_some_and(|view| view.attributes(path).is_some());
            let inspect: Inspector = if was_shown { no_marks } else { marks_for_a_view };
            let is_first = before.is_none() && path.is_empty();
            let show = |gate: &Gate| Self::open(&store)?.show(gate, is_first);
            Gate::open(&store, Purpose::Show, inspect, show).map(|own| own.1)
        };
        let by_field = || plates::field_by_field(store, show);
        match before.filter(|view| plates::lacks_a_field(view)).and_then(|_| by_field()) {
            Some(shown) => shown.view(store),
            None => show("").or_else(|error| by_field().ok_or(error))?.view(store),
        }
    }

    /// Colours for a label that has none are found by reading it. That is too dear for a plate, and
    /// for each view of a caller that follows changes, so only one that `is_first` of a volume has them.
    fn show(&self, gate: &Gate, is_first: bool) -> Result<Shown> {
        let pinned = |array: &Array| gate.pinned(&Volume::guard_any_level(array.clone()));
        let root = match self {
            Self::Array(array) => {
                let nodes = Nodes::from([(String::new(), Node::Array(pinned(array)?))]);
                return Ok(Shown { nodes, ..Shown::default() });
            }
            Self::Group(group) => group,
            Self::Dataset(dataset) => dataset.group(),
            Self::Volume(volume) => volume.group(),
        };
        let (mut nodes, mut withheld) = (open_all(root, hierarchy::members)?, BTreeMap::new());
        if let Self::Volume(volume) = self {
            let levels = volume.paths().into_iter().zip(volume.levels());
            nodes.extend(levels.map(|(path, level)| (path.to_owned(), Node::Array(level.clone()))));
        }
        for (path, volume) in volumes(&nodes)? {
            let (mut attributes, unbuilt) = volume.without_unbuilt_levels();
            if is_first && matches!(self, Self::Volume(_)) {
                volume.colour_view(&mut attributes)?;
            }
            for level in unbuilt {
                let reason = format!("{}/{level}: is not yet computed", volume.store());
                withheld.insert(join(&path, level), reason);
            }
            nodes.insert(path, Node::Group(volume.group().with_attributes(attributes)));
        }
        for node in nodes.values_mut() {
            if let Node::Array(array) = node {
                *array = pinned(array)?;
            }
        }
        Ok(Shown { nodes, withheld })
    }
}

/// The view of `store` that had this [`state`](PlainView::state). Like that one, it tells a volume's
/// lost objects from those never written.
pub fn restore_view(store: &Store, state: &JsonObject) -> Result<PlainView> {
    Ok(with_named_files(PlainView::restore(store, state)?, store).through(Volume::guard_any_level))
}

/// The same view as Zarr v2, in which images are OME-Zarr 0.4.
pub fn view_as_v2(view: &PlainView) -> Result<PlainView> {
    let refusal = std::cell::OnceCell::new();
    let older = view.as_v2(|attributes| {
        hierarchy::as_version(attributes, "0.4").unwrap_or_else(|error| {
            _ = refusal.set(error);
            JsonObject::new()
        })
    });
    refusal.into_inner().map_or(older, Err)
}
