//! Storage that keeps some objects back in memory, so that what is being written cannot be opened.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::Store;
use super::backend::{Backend, Decide, Entry, First, Object, Piece, Source, join};
use crate::Result;

struct Withholding {
    stored: Store,
    kept: Store,
    /// The place that messages name.
    shown: Store,
    is_kept: fn(&str) -> bool,
    /// An entry of `stored` that listings leave out.
    hidden: &'static str,
    /// Whether `stored` holds an earlier version of the node.
    is_overlay: bool,
}

impl Store {
    /// This place, except that objects whose key `is_kept` go to `kept`. It has no parent, and
    /// calls itself `shown`.
    pub(crate) fn withholding(
        &self,
        kept: &Self,
        is_kept: fn(&str) -> bool,
        shown: &Self,
        hidden: &'static str,
    ) -> Self {
        let (stored, kept, shown) = (self.clone(), kept.clone(), shown.clone());
        Withholding { stored, kept, shown, is_kept, hidden, is_overlay: false }.into_store()
    }

    /// The same, for making a node again on top of its own objects. The old node's metadata is not
    /// seen, and only a deep listing finds its other objects, so each of its places looks vacant.
    pub(crate) fn overlaid(&self, kept: &Self, is_kept: fn(&str) -> bool) -> Self {
        let (stored, kept, shown) = (self.clone(), kept.clone(), self.clone());
        Withholding { stored, kept, shown, is_kept, hidden: "/", is_overlay: true }.into_store()
    }
}

impl Withholding {
    fn into_store(self) -> Store {
        let stored = self.stored.clone();
        Store { backend: Arc::new(self), prefix: String::new(), read_only: false, ..stored }
    }

    fn keeps(&self, key: &str) -> bool {
        (self.is_kept)(key)
    }

    fn route(&self, key: &str) -> (&dyn Backend, String) {
        let store = if self.keeps(key) { &self.kept } else { &self.stored };
        (&*store.backend, store.key(key))
    }
}

impl Backend for Withholding {
    fn locate(&self, key: &str) -> String {
        self.shown.locate(key)
    }

    fn address(&self, key: &str) -> String {
        self.stored.locate(key)
    }

    fn withheld(&self, directory: &str) -> Result<Option<BTreeMap<String, String>>> {
        let text = |Entry { name, .. }| {
            let bytes = self.kept.get(&join(directory, &name))?.unwrap_or_default();
            Ok((name, String::from_utf8_lossy(&bytes).into_owned()))
        };
        self.kept.list(directory, true)?.into_iter().map(text).collect::<Result<_>>().map(Some)
    }

    fn is_remote(&self) -> bool {
        self.stored.is_remote()
    }

    fn open(&self, key: &str, first: First) -> Result<Option<Box<dyn Object>>> {
        let (backend, key) = self.route(key);
        backend.open(&key, first)
    }

    fn update(&self, key: &str, decide: &mut Decide) -> Result<()> {
        let (backend, key) = self.route(key);
        backend.update(&key, decide)
    }

    fn update_uncached(&self, key: &str, decide: &mut Decide) -> Result<Option<super::Tails>> {
        let (backend, key) = self.route(key);
        backend.update_uncached(&key, decide)
    }

    fn put(&self, key: &str, pieces: Vec<Piece>) -> Result<()> {
        let (backend, key) = self.route(key);
        backend.put(&key, pieces)
    }

    fn stream(&self, key: &str, object: &dyn Object) -> Result<()> {
        let (backend, key) = self.route(key);
        backend.stream(&key, object)
    }

    fn delete(&self, key: &str) -> Result<()> {
        let (backend, key) = self.route(key);
        backend.delete(&key)
    }

    fn delete_many(&self, keys: &[String]) -> Result<()> {
        let (kept, stored): (Vec<_>, Vec<_>) = keys.iter().partition(|key| self.keeps(key));
        [(&self.kept, kept), (&self.stored, stored)].into_iter().try_for_each(|(store, keys)| {
            store.backend.delete_many(&Vec::from_iter(keys.into_iter().map(|key| store.key(key))))
        })
    }

    fn check_safe_to_write(&self) -> Result<()> {
        self.stored.backend.check_safe_to_write()
    }

    fn take(&self, source: &Source, key: &str) -> Result<bool> {
        self.stored.backend.take(source, &self.stored.key(key))
    }

    fn flush(&self, directory: &str) -> Result<()> {
        self.stored.backend.flush(&self.stored.key(directory))
    }

    fn list(&self, directory: &str, deep: bool) -> Result<Vec<Entry>> {
        let list = |store: &Store| store.backend.list(&store.key(directory), deep);
        let mut stored = if self.is_overlay && !deep { Vec::new() } else { list(&self.stored)? };
        stored.retain(|entry| !(self.is_overlay && self.keeps(&join(directory, &entry.name))));
        let entries = stored.into_iter().chain(list(&self.kept)?);
        let mut entries = BTreeMap::from_iter(entries.map(|entry| (entry.name.clone(), entry)));
        entries.retain(|name, _| !(directory.is_empty() && name.starts_with(self.hidden)));
        Ok(entries.into_values().collect())
    }
}
