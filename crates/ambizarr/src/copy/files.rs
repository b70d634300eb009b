//! What lies in a tree beside its arrays and groups: RO-Crate metadata, tables, OME-XML, a README.

use std::collections::BTreeMap;

use super::Update;
use super::record::Version;
use crate::group::{Node, Nodes};
use crate::metadata::Document;
use crate::metadata::document::{NAME, V2_ATTRIBUTES, V2_LISTING, V2_NAMES, WORK};
use crate::metadata::v2_keys::looks_like_a_chunk;
use crate::recovery::vacancy;
use crate::store::{Entry, KIND_RECORDS, Store, join};
use crate::support::parallel;
use crate::{Result, ensure};

/// Deeper than this, folders are taken for a loop of links.
const MAX_DEPTH: usize = 32;
/// A smaller file is never shared, since people edit such files in place.
const MIN_SHARED_BYTES: u64 = 16 << 20;

/// What one node's folder holds besides the node and its members, by path.
#[derive(Default)]
struct Extras {
    files: Vec<(String, Entry)>,
    /// The folders that are nodes.
    nodes: Vec<String>,
}

impl Extras {
    /// Looks at the entries of `store` that are not `known`, and at all that is below them.
    fn find(store: &Store, known: impl Fn(&str) -> bool) -> Result<Self> {
        let mut found = Self::default();
        if !store.is_unlisted() {
            let mut entries = store.list("", false)?;
            entries.retain(|entry| !known(&entry.name));
            found.add(store, "", entries)?;
        }
        Ok(found)
    }

    fn add(&mut self, store: &Store, folder: &str, entries: Vec<Entry>) -> Result<()> {
        let is_shallow = folder.split('/').count() <= MAX_DEPTH;
        ensure!(is_shallow, Unsupported, "{store}: nests folders over {MAX_DEPTH} deep");
        for entry in entries.into_iter().filter(|entry| !is_reserved(&entry.name)) {
            let path = join(folder, &entry.name);
            ensure!(
                !path.contains(char::REPLACEMENT_CHARACTER),
                InvalidInput,
                "{}: its name is not UTF-8, so it cannot be copied; rename it",
                store.locate(&path)
            );
            if entry.size.is_some() {
                self.files.push((path, entry));
                continue;
            }
            let inner = store.list(&path, false)?;
            let has = |name: &str| inner.iter().any(|entry| entry.name == name);
            if has(NAME) || V2_NAMES.into_iter().any(has) {
                self.nodes.push(path);
            } else if !has(WORK) {
                self.add(store, &path, inner)?;
            } else if let Some(mark) = vacancy(&store.child(&path)?)? {
                return Err(mark.error());
            } else if Document::find(&store.child(&path)?)?.is_some() {
                // It has been moved in since the listing.
                self.nodes.push(path);
            }
        }
        Ok(())
    }
}

/// Whether a name is that of Zarr's metadata, or of our own records and work.
fn is_reserved(name: &str) -> bool {
    [NAME, V2_ATTRIBUTES, V2_LISTING].contains(&name)
        || V2_NAMES.contains(&name)
        || name.starts_with(".ambizarr")
        || name == KIND_RECORDS
}

/// Opens the nodes that lie below the group at `store` in folders that are not among its `members`.
pub fn nodes_in_folders(store: &Store, members: &Nodes) -> Result<Nodes> {
    let found = Extras::find(store, |name| members.contains_key(name))?.nodes.into_iter();
    found.map(|path| Ok((path.clone(), Node::open(&store.child(&path)?)?))).collect()
}

/// The files that lie in a tree's nodes but are no part of Zarr, by their path in the tree.
pub(super) struct Files {
    all: BTreeMap<String, Entry>,
    /// Those that the copy lacks as they are now.
    due: Vec<String>,
}

impl Files {
    pub fn find(nodes: &Nodes, update: Option<&Update>) -> Result<Self> {
        let mut all = BTreeMap::new();
        for (path, node) in nodes {
            let is_known = |name: &str| match node {
                Node::Array(_) => name == "c" || looks_like_a_chunk(name),
                Node::Group(_) => nodes.contains_key(&join(path, name)),
            };
            let files = Extras::find(node.store(), is_known)?.files.into_iter();
            all.extend(files.map(|(name, entry)| (join(path, &name), entry)));
        }
        if !nodes[""].store().is_remote() {
            Version::await_tick(all.values().map(Version::of));
        }
        let is_copied = |path: &String, entry| {
            update.is_some_and(|own| {
                Version::of(entry).is_still(own.record.files.get(path))
                    && own.touched("").all(|key| key != path)
            })
        };
        let due = all.iter().filter(|own| !is_copied(own.0, own.1)).map(|own| own.0.clone());
        Ok(Self { due: due.collect(), all })
    }

    pub fn is_due(&self) -> bool {
        !self.due.is_empty()
    }

    pub fn versions(&self) -> BTreeMap<String, Version> {
        self.all.iter().map(|(path, entry)| (path.clone(), Version::of(entry))).collect()
    }

    pub fn copy(&self, source: &Store, copy: &Store, link: bool) -> Result<()> {
        let size = |name: &String| self.all[name].size.unwrap_or(0);
        let largest = self.due.iter().map(size).max().unwrap_or(0);
        let concurrency = copy.concurrency(Store::carrying_memory(largest));
        parallel::for_each(concurrency, self.due.iter(), |name| {
            if link && size(name) >= MIN_SHARED_BYTES && copy.take(source, name, name)?.is_some() {
                return copy.flush_shared(std::iter::once(name.clone()));
            }
            // A pipe or a socket is listed as empty, and opening it could wait for ever.
            if size(name) == 0 {
                return copy.put(name, Vec::new());
            }
            copy.carry(source, name, size(name))
        })
    }
}
