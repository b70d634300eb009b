//! Giving one store an object of another, as cheaply as the two allow.

use std::collections::BTreeSet;

use super::backend::Source;
use super::{First, Piece, Store};
use crate::Result;

pub(crate) enum Sharing {
    Linked,
    OnTheServer,
    /// Read and written again.
    Carried,
}

impl Store {
    /// Makes the new object `to` equal to `from` in `other`, if that is there. Also gives its size.
    pub(crate) fn share(
        &self,
        other: &Self,
        from: &str,
        to: &str,
    ) -> Result<Option<(Sharing, u64)>> {
        if let Some(source) = other.backend.source(&other.key(from))
            && self.writing(to, |key| self.backend.take(&source, key))?
        {
            let is_file = matches!(source, Source::File(_));
            let size = self.open_object(to, First::Head(1))?.map_or(0, |object| object.size());
            return Ok(Some((if is_file { Sharing::Linked } else { Sharing::OnTheServer }, size)));
        }
        let Some(bytes) = other.read_whole(from, |object| object.read(0..object.size()))? else {
            return Ok(None);
        };
        let size = bytes.len() as u64;
        self.put(to, vec![Piece::New(bytes)]).map(|()| Some((Sharing::Carried, size)))
    }

    /// Gives `name` the bytes of its namesake in `other` without reading them. False if `name`
    /// exists. Also false in an object store, whose copies would replace a concurrent writer's object.
    pub(crate) fn link(&self, other: &Self, name: &str) -> Result<bool> {
        match other.backend.source(&other.key(name)) {
            Some(Source::File(file)) => self.writing(name, |key| self.backend.link(&file, key)),
            _ => Ok(false),
        }
    }

    /// Makes shared objects durable, with one flush for each directory.
    pub(crate) fn flush_shared(&self, names: impl Iterator<Item = String>) -> Result<()> {
        let directory = |name: String| name.rsplit_once('/').unwrap_or_default().0.to_owned();
        let directories: BTreeSet<_> = names.map(directory).collect();
        directories.iter().try_for_each(|name| self.writing(name, |key| self.backend.flush(key)))
    }
}
