//! Making a tree of Zarr v2 into v3.

use ambizarr::internal::{Nodes, upgrade_nodes};
use ambizarr::{Node, Result, Store};
use ambizarr_ome::hierarchy;

use crate::nodes::{groups, open_all};

/// Makes Zarr v2 into v3, and OME-Zarr 0.4 into 0.5, where it lies. No chunk is touched, and one that
/// was interrupted is finished by the next. Gives the number of arrays and groups that were v2.
pub fn upgrade(store: &Store) -> Result<usize> {
    let nodes = match Node::open(store)? {
        Node::Group(group) => open_all(&group, hierarchy::members)?,
        array => Nodes::from([(String::new(), array)]),
    };
    groups(&nodes).try_for_each(|(_, group)| hierarchy::check_convertible(group))?;
    upgrade_nodes(&nodes)
}
