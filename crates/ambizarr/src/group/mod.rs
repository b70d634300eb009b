//! Groups.

mod dimensions;
mod intents;
mod node;
mod put;
mod resize;
mod series;
mod verify;

use std::collections::BTreeMap;
use std::fmt;
use std::sync::Arc;

pub(crate) use crate::metadata::document::OWN_RULES;
pub use intents::Planned;
pub use node::{Node, Nodes};
pub use put::can_name_an_array;
pub use series::{Series, Stage};
pub use verify::{Verifier, verify_at};

use crate::array::Array;
use crate::hierarchy;
use crate::metadata::Document;
use crate::metadata::document::WORK;
use crate::store::{Store, join};
use crate::support::json::JsonObject;
use crate::support::limits::GROUP_DEPTH;
use crate::support::parallel;
use crate::{ErrorKind, Result, ensure};

/// A handle to a Zarr group. Cheap to clone.
///
/// ```
/// use ambizarr::{Array, Change, DataType, Group, JsonObject, Store};
/// let store = Store::memory();
/// let group = Group::create(&store, JsonObject::new(), false)?;
/// for name in ["time", "rain"] {
///     let builder = Array::builder(&[4], DataType::Float32).dimension_names(["time"]);
///     builder.create(&store.child(name)?)?;
/// }
/// group.apply(&Change::grow("time", 3, 0))?;
/// assert_eq!(group.array("rain")?.bounds().lower(), [-3]);
/// # Ok::<(), ambizarr::Error>(())
/// ```
#[derive(Clone)]
pub struct Group {
    store: Store,
    pub(crate) document: Arc<Document>,
}

impl Group {
    /// Opens a Zarr v3 group, or a Zarr v2 group for reading.
    pub fn open(store: &Store) -> Result<Self> {
        Self::from_document(store, Document::load(store)?)
    }

    /// Stores a new group. With `overwrite` it replaces an array or group, but nothing else.
    pub fn create(store: &Store, attributes: JsonObject, overwrite: bool) -> Result<Self> {
        let mut document = Document::new("group");
        document.members.insert("attributes".to_owned(), attributes.into());
        hierarchy::create(store, &document, overwrite)?;
        Self::from_document(store, document)
    }

    /// Makes a group of a place that may hold members already, or opens the one that is there.
    pub fn create_above(store: &Store, attributes: JsonObject) -> Result<Self> {
        let mut document = Document::new("group");
        document.members.insert("attributes".to_owned(), attributes.into());
        match document.create(store) {
            Err(error) if error.kind() == ErrorKind::AlreadyExists => {}
            created => created.and_then(|()| hierarchy::announce(store))?,
        }
        Self::open(store)
    }

    pub(crate) fn from_document(store: &Store, document: Document) -> Result<Self> {
        ensure!(document.is_group(), InvalidInput, "{store}: is an array, not a group");
        let known = ["zarr_format", "node_type", "attributes", "consolidated_metadata"];
        document.check_members(&known).map_err(|error| error.at(store.locate(document.name())))?;
        Ok(Self { store: store.clone(), document: Arc::new(document) })
    }

    /// Where it is stored.
    pub fn store(&self) -> &Store {
        &self.store
    }

    /// Whether its metadata repeats that of its members. Other readers then refuse the whole
    /// group if they refuse one array.
    pub fn is_consolidated(&self) -> bool {
        hierarchy::consolidated(&self.document).is_some()
    }

    /// Makes its metadata repeat that of its members.
    pub(crate) fn consolidate(&self) -> Result<()> {
        hierarchy::consolidate(&self.store, &Vec::from_iter(self.descendants()?.into_keys()))
    }

    /// Whether it is stored as Zarr v2.
    pub fn is_v2(&self) -> bool {
        self.document.is_v2
    }

    /// Its attributes.
    pub fn attributes(&self) -> JsonObject {
        self.document.attributes()
    }

    /// Changes the attributes that are stored now. If another writer comes in between, `change`
    /// is called again.
    pub fn update_attributes(
        &mut self,
        change: impl FnMut(&mut JsonObject) -> Result<()>,
    ) -> Result<()> {
        self.document =
            Arc::new(hierarchy::update_attributes(&self.store, &self.document, change)?);
        Ok(())
    }

    /// A handle that shows other attributes, for a copy or a view. Nothing is stored.
    pub fn with_attributes(&self, attributes: JsonObject) -> Self {
        let mut document = Document::clone(&self.document);
        document.members.insert("attributes".to_owned(), attributes.into());
        Self { store: self.store.clone(), document: Arc::new(document) }
    }

    /// Opens the array at a relative path.
    pub fn array(&self, name: &str) -> Result<Array> {
        Array::open(&self.store.child(name)?)
    }

    /// Opens the arrays and groups directly in it.
    pub fn members(&self) -> Result<BTreeMap<String, Node>> {
        let names = self.folders()?;
        let members = parallel::map(self.store.opening_concurrency(), names.into_iter(), |name| {
            let store = self.store.child(&name)?;
            let Some(document) = Document::find(&store)? else { return Ok(None) };
            Ok(Some((name, Node::from_document(&store, document)?)))
        })?;
        Ok(members.into_iter().flatten().collect())
    }

    /// The names that members may have.
    fn folders(&self) -> Result<Vec<String>> {
        Ok(match (self.store.folders(), hierarchy::consolidated(&self.document)) {
            (Err(error), Some(known)) if error.kind() == ErrorKind::Unsupported => {
                known.keys().filter(|path| !path.contains('/')).cloned().collect()
            }
            (listed, _) => listed?.into_iter().filter(|name| name != WORK).collect(),
        })
    }

    /// Opens everything below it, by path. A group sorts before its members.
    pub fn descendants(&self) -> Result<BTreeMap<String, Node>> {
        self.descendants_by(Self::members)
    }

    /// Like [`descendants`](Self::descendants), for a caller that knows other ways to find members.
    pub fn descendants_by(&self, members: fn(&Self) -> Result<Nodes>) -> Result<Nodes> {
        let mut found = BTreeMap::new();
        let mut pending = vec![(String::new(), self.clone())];
        while let Some((path, group)) = pending.pop() {
            ensure!(
                path.split('/').count() <= GROUP_DEPTH,
                Unsupported,
                "{}: nests groups over {GROUP_DEPTH} deep",
                self.store
            );
            for (name, node) in members(&group)? {
                if let Node::Group(inner) = &node {
                    pending.push((join(&path, &name), inner.clone()));
                }
                found.insert(join(&path, &name), node);
            }
        }
        Ok(found)
    }
}

/// The arrays among `nodes`.
pub(crate) fn arrays(nodes: &BTreeMap<String, Node>) -> impl Iterator<Item = (&String, &Array)> {
    nodes.iter().filter_map(|(path, node)| match node {
        Node::Array(array) => Some((path, array)),
        Node::Group(_) => None,
    })
}

/// The dimension names of the array with the most axes, which an index or a list of sizes refers
/// to.
pub(crate) fn principal_dimensions(nodes: &BTreeMap<String, Node>) -> Vec<Option<String>> {
    let names = arrays(nodes).map(|(_, array)| array.dimension_names());
    names
        .reduce(|most, next| if next.len() > most.len() { next } else { most })
        .unwrap_or_default()
        .to_vec()
}

impl fmt::Debug for Group {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Group({})", self.store)
    }
}
