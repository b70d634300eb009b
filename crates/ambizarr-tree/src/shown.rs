//! What a view is made of.

use std::collections::BTreeMap;

use ambizarr::internal::Nodes;
use ambizarr::{PlainView, Result, Store};
use ambizarr_ome::hierarchy;

use crate::nodes::join;

/// Each by its path.
#[derive(Default)]
pub(crate) struct Shown {
    pub nodes: Nodes,
    /// The reason for each node that is left out.
    pub withheld: BTreeMap<String, String>,
}

impl Shown {
    pub fn view(self, store: &Store) -> Result<PlainView> {
        Ok(with_named_files(PlainView::of(self.nodes)?.withholding(self.withheld), store))
    }
}

/// Adds the files that the groups of a view of `store` name, such as a collection's OME-XML.
pub(crate) fn with_named_files(view: PlainView, store: &Store) -> PlainView {
    let mut keys = Vec::new();
    for path in view.paths().filter(|path| view.array(path).is_none()) {
        let names = hierarchy::named_files(&view.attributes(path).unwrap_or_default());
        keys.extend(names.into_iter().map(|name| join(path, name)));
    }
    view.with_files(store, keys)
}
