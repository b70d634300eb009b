//! What a path holds, as far as Zarr says.

use std::collections::BTreeMap;

use super::Group;
use crate::Result;
use crate::array::Array;
use crate::hierarchy;
use crate::metadata::Document;
use crate::store::Store;

/// Nodes by their path below a root. If the root is among them, its path is empty.
pub type Nodes = BTreeMap<String, Node>;

/// An array or a group.
#[derive(Clone, Debug)]
pub enum Node {
    /// An array.
    Array(Array),
    /// A group.
    Group(Group),
}

impl Node {
    /// Opens whichever is stored.
    pub fn open(store: &Store) -> Result<Self> {
        Self::from_document(store, Document::load(store)?)
    }

    pub(crate) fn from_document(store: &Store, document: Document) -> Result<Self> {
        match document.is_group() {
            true => Group::from_document(store, document).map(Self::Group),
            false => Array::from_document(store, document).map(Self::Array),
        }
    }

    /// Where it is stored.
    pub fn store(&self) -> &Store {
        match self {
            Self::Array(array) => array.store(),
            Self::Group(group) => group.store(),
        }
    }

    /// Deletes the node and everything in it.
    pub fn delete(self) -> Result<()> {
        hierarchy::delete(self.store())
    }
}
