//! Giving one store an object of another, as cheaply as the two allow.

use std::collections::BTreeSet;

use super::backend::{STREAM_BYTES, Source};
use super::{First, Piece, Store};
use crate::Result;

pub(crate) enum Sharing {
    Linked,
    OnTheServer,
    /// Read and written again.
    Carried,
}

impl Store {
    /// Makes the object `to` equal to `from` in `other`, if that is there. Also gives its size.
    pub(crate) fn share(
        &self,
        other: &Self,
        from: &str,
        to: &str,
    ) -> Result<Option<(Sharing, u64)>> {
        if let Some(sharing) = self.take(other, from, to)? {
            let size = self.open_object(to, First::Head(1))?.map_or(0, |object| object.size());
            return Ok(Some((sharing, size)));
        }
        let Some(bytes) = other.read_whole(from, |object| object.read(0..object.size()))? else {
            return Ok(None);
        };
        let size = bytes.len() as u64;
        self.put(to, vec![Piece::New(bytes)]).map(|()| Some((Sharing::Carried, size)))
    }

    /// Like [`share`](Self::share), but only if that needs no reading.
    pub(crate) fn take(&self, other: &Self, from: &str, to: &str) -> Result<Option<Sharing>> {
        let Some(source) = other.backend.source(&other.key(from)) else { return Ok(None) };
        let is_file = matches!(source, Source::File(_));
        let is_taken = self.writing(to, |key| self.backend.take(&source, key))?;
        Ok(is_taken.then_some(if is_file { Sharing::Linked } else { Sharing::OnTheServer }))
    }

    /// Copies the file `name` of `other`, which was listed with this `size`, in bounded memory.
    pub(crate) fn carry(&self, other: &Self, name: &str, size: u64) -> Result<()> {
        if size <= STREAM_BYTES {
            let bytes = other.read_whole(name, |file| file.read(0..file.size()))?;
            return bytes.map_or(Ok(()), |bytes| self.put(name, vec![Piece::New(bytes)]));
        }
        let Some(file) = other.open_object(name, First::Head(1))? else { return Ok(()) };
        self.writing(name, |key| self.backend.stream(key, &*file))
    }

    /// The most memory that [`carry`](Self::carry) takes. An upload has four parts under way.
    pub(crate) fn carrying_memory(size: u64) -> u64 {
        size.min(4 * STREAM_BYTES)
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
