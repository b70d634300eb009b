//! What a view is made of.

use std::collections::BTreeMap;

use ambizarr::internal::Nodes;
use ambizarr::{PlainView, Result};

/// Each by its path.
#[derive(Default)]
pub(crate) struct Shown {
    pub nodes: Nodes,
    /// The reason for each node that is left out.
    pub withheld: BTreeMap<String, String>,
}

impl Shown {
    pub fn view(self) -> Result<PlainView> {
        Ok(PlainView::of(self.nodes)?.withholding(self.withheld))
    }
}
