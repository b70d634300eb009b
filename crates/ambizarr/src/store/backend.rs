//! What a kind of storage must provide.

use std::collections::BTreeMap;
use std::io::Write;
use std::ops::Range;
use std::sync::Arc;
use std::time::Duration;

use super::{Fence, Revision, Tails};
use crate::Result;
use crate::buffer::Blob;
use crate::support::parallel;

/// Objects under `/`-separated keys.
pub(crate) trait Backend: Send + Sync {
    /// Where `key` is, for people. Holds no secret.
    fn locate(&self, key: &str) -> String;

    /// Where `key` is, spelled the same however the store was opened.
    fn identify(&self, key: &str) -> String {
        self.locate(key)
    }

    /// Where another process finds the objects below `key`.
    fn address(&self, key: &str) -> String {
        self.locate(key)
    }

    /// The text of the objects below `directory` that another process would not find there.
    fn withheld(&self, _directory: &str) -> Result<Option<BTreeMap<String, String>>> {
        Ok(None)
    }

    /// Whether each request is slow, and deletes cannot be conditional.
    fn is_remote(&self) -> bool {
        false
    }

    fn as_zipped(&self) -> Option<&super::zipped::Zipped> {
        None
    }

    fn is_read_only(&self) -> bool {
        false
    }

    /// Fails if writing here could lose the work of another writer.
    fn check_safe_to_write(&self) -> Result<()> {
        Ok(())
    }

    /// How long a live writer may take from one write to its next.
    fn settling_time(&self) -> Duration {
        Duration::from_millis(300)
    }

    /// The storage one directory up, and this one's name in it.
    fn parent(&self) -> Option<(Arc<dyn Backend>, String)> {
        None
    }

    /// The same storage, with every request passing `fence`, if it makes requests.
    fn fenced(&self, _fence: &Arc<Fence>) -> Option<Arc<dyn Backend>> {
        None
    }

    /// The current version of an object.
    fn open(&self, key: &str, first: First) -> Result<Option<Box<dyn Object>>>;

    /// Compare-and-swap: applies the action only to the version that `decide` saw. It may be
    /// asked again, and a remote store does not take [`WriteAction::Delete`].
    fn update(&self, key: &str, decide: &mut Decide) -> Result<()>;

    /// Like [`update`](Self::update), for an object that nobody is about to read.
    fn update_uncached(&self, key: &str, decide: &mut Decide) -> Result<Option<Tails>> {
        self.update(key, decide).map(|()| None)
    }

    /// Replaces whatever is there. No piece is [`Piece::Old`].
    fn put(&self, key: &str, pieces: Vec<Piece>) -> Result<()>;

    /// Replaces whatever is there with a large object, without holding all of it in memory.
    fn stream(&self, key: &str, object: &dyn Object) -> Result<()> {
        self.put(key, vec![Piece::New(object.read(0..object.size())?)])
    }

    /// Replaces whatever is there with a file of any size.
    fn upload(&self, _key: &str, _file: std::fs::File) -> Result<()> {
        Err(crate::error!(Unsupported, "takes no uploads"))
    }

    /// Removes whatever is there, if anything.
    fn delete(&self, key: &str) -> Result<()>;

    /// Removes those of the objects that exist, in any order.
    fn delete_many(&self, keys: &[String]) -> Result<()> {
        parallel::for_each(parallel::threads() + 6, keys.iter(), |key| self.delete(key))
    }

    /// What is in `directory`, or with `deep` every object below it, in any order.
    fn list(&self, directory: &str, deep: bool) -> Result<Vec<Entry>>;

    /// Whether a temporary file is there, and no writer holds its key.
    fn is_abandoned(&self, _temporary: &str) -> Result<bool> {
        Ok(false)
    }

    /// Removes a temporary file, once no writer holds its key.
    fn remove_temporary(&self, _temporary: &str) -> Result<()> {
        Ok(())
    }

    /// Takes a lock that ends with this process, without waiting.
    fn hold(&self, _key: &str) -> Result<Hold> {
        Ok(Hold::Unknown)
    }

    /// Gives an object or a whole directory another name in one step. False if it cannot.
    fn rename(&self, _from: &str, _to: &str) -> Result<bool> {
        Ok(false)
    }

    /// Replaces `to` with the bytes of `from`. Once this returns, `from` may be deleted.
    fn copy(&self, from: &str, to: &str) -> Result<()> {
        let Some(object) = self.open(from, First::Whole)? else { return Ok(()) };
        self.put(to, vec![Piece::New(object.read(0..object.size())?)])
    }

    /// Where another backend could take an object from, without reading it.
    fn source(&self, _key: &str) -> Option<Source> {
        None
    }

    /// Gives a file the second name `key`. False if it cannot, as when `key` exists: what is there
    /// is never replaced.
    fn link(&self, _file: &std::path::Path, _key: &str) -> Result<bool> {
        Ok(false)
    }

    /// Makes `key` hold what is at `source` without reading it, so that a later change to one does
    /// not reach the other. What is at `key` is replaced in one step. False if it cannot.
    fn take(&self, _source: &Source, _key: &str) -> Result<bool> {
        Ok(false)
    }

    /// Makes durable what [`link`](Self::link) or [`take`](Self::take) has put into a directory.
    fn flush(&self, _directory: &str) -> Result<()> {
        Ok(())
    }

    /// Tells a directory from any other that takes its name, where directories exist of themselves.
    fn directory_id(&self, _directory: &str) -> Option<u64> {
        None
    }

    /// Removes a directory that holds nothing, where directories exist of themselves.
    fn remove_if_empty(&self, _directory: &str) {}

    /// Removes everything below `directory`.
    fn delete_tree(&self, directory: &str) -> Result<()> {
        let entries = self.list(directory, true)?.into_iter();
        self.delete_many(&Vec::from_iter(entries.map(|entry| join(directory, &entry.name))))
    }
}

pub(crate) enum Source {
    File(std::path::PathBuf),
    Object { bucket: String, key: String },
}

/// Who has a lock that ends with its process.
pub(crate) enum Hold {
    /// We do, until this is dropped.
    Ours { _lock: Box<dyn Send + Sync> },
    /// A living process does.
    Busy,
    /// This kind of storage has no such locks.
    Unknown,
}

/// One version of an object. Every read sees that version, or fails with a conflict.
pub(crate) trait Object: Send + Sync {
    fn size(&self) -> u64;

    /// Differs between versions of a remote object.
    fn version(&self) -> u64 {
        0
    }

    /// Unlike [`version`](Self::version), this differs even if the bytes are the same.
    fn revision(&self) -> Revision;

    /// The range must lie within [`size`](Self::size).
    fn read(&self, range: Range<u64>) -> Result<Blob>;

    /// Fails with a conflict if all that was read came from a cache, and is out of date.
    fn confirm(&self) -> Result<()> {
        Ok(())
    }

    /// Whether it is still what its key holds.
    fn is_current(&self) -> Result<bool>;
}

/// What will be read first, so that a remote store can fetch it with the opening request.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum First {
    Whole,
    Head(u64),
    Tail(u64),
}

pub(crate) type Decide<'a> = dyn FnMut(Option<&dyn Object>) -> Result<WriteAction> + 'a;

/// What to do with an object.
pub(crate) enum WriteAction {
    Keep,
    Put(Vec<Piece>),
    Delete,
}

/// A stretch of a new object.
pub(crate) enum Piece {
    New(Blob),
    /// Bytes of the version being replaced.
    Old(Range<u64>),
}

impl Piece {
    pub fn size(&self) -> u64 {
        match self {
            Self::New(bytes) => bytes.len() as u64,
            Self::Old(range) => range.end - range.start,
        }
    }

    pub fn load(self, old: Option<&dyn Object>) -> Result<Blob> {
        match self {
            Self::New(bytes) => Ok(bytes),
            Self::Old(range) => old.expect("old bytes come from an old object").read(range),
        }
    }
}

/// An object or directory, named relative to the directory that was listed.
#[derive(Clone, Debug)]
pub(crate) struct Entry {
    pub name: String,
    /// `None` for a directory.
    pub size: Option<u64>,
    /// As [`Object::version`].
    pub version: u64,
    /// Differs once the object holds other bytes, on a disk too.
    pub edition: u64,
    /// When the store last saw it change, in nanoseconds since 1970, which no program can set back.
    /// A file that has several names has none, since each new name counts as a change.
    pub touched: Option<u64>,
}

/// The most of a large object that is in memory at once while it is streamed.
pub(super) const STREAM_BYTES: u64 = 16 << 20;

/// Writes all of `object` to `file`.
pub(super) fn pour(object: &dyn Object, mut file: impl Write) -> Result<()> {
    for start in (0..object.size()).step_by(STREAM_BYTES as usize) {
        file.write_all(&object.read(start..object.size().min(start + STREAM_BYTES))?)?;
    }
    Ok(())
}

pub(crate) fn join(directory: &str, name: &str) -> String {
    let separator = if directory.is_empty() || name.is_empty() { "" } else { "/" };
    [directory, separator, name].concat()
}
