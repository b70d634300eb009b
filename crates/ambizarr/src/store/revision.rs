//! Which version of an object is stored, and whether it descends from an earlier one.

use std::fs::Metadata;
use std::hash::{Hash, Hasher};

use serde::{Deserialize, Serialize};

use super::{Store, read_small};
use crate::Result;

/// One version of an object. Writing the same bytes again gives another.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Revision {
    pub id: u64,
    pub lineage: Lineage,
}

/// The chain of compare-and-swaps that led to a version.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) enum Lineage {
    /// The chain began with the version that had this id.
    Since(u64),
    Unknown,
}

impl Revision {
    /// The version that `identity` tells from others, of unknown lineage.
    pub(super) fn of(identity: impl Hash) -> Self {
        Self { id: digest(identity), lineage: Lineage::Unknown }
    }

    /// Some user-space file systems renumber their inodes. Those also keep no time of creation.
    pub(super) fn of_file(file: &Metadata) -> Self {
        Self::of((file.modified().ok(), file.len(), file.created().ok().map(|_| inode(file))))
    }

    /// The version that the write `newest` made, in the chain that began with the write `first`.
    pub(super) fn of_writes(newest: &str, first: &str) -> Self {
        Self { id: digest(newest), lineage: Lineage::Since(digest(first)) }
    }
}

impl Store {
    /// Like [`get`](Self::get), and says which version was read.
    pub(crate) fn get_with_revision(&self, name: &str) -> Result<Option<(Vec<u8>, Revision)>> {
        self.read_whole(name, |object| Ok((read_small(object)?, object.revision())))
    }

    /// A digest of where it is, however that was spelled.
    pub fn identity(&self) -> u64 {
        digest(self.backend.identify(&self.prefix))
    }

    /// Tells a directory on a disk from any other that takes its name.
    pub(crate) fn directory_id(&self, name: &str) -> Option<u64> {
        self.backend.directory_id(&self.key(name))
    }
}

/// An inode's number may be used again, but not with the same time of creation.
pub(super) fn directory_id(directory: &Metadata) -> u64 {
    digest((inode(directory), directory.created().ok()))
}

/// See [`Entry::touched`](super::Entry::touched).
pub(super) fn touched(file: &Metadata) -> Option<u64> {
    #[cfg(unix)]
    return {
        use std::os::unix::fs::MetadataExt;
        let time = (file.ctime() as u64).wrapping_mul(1_000_000_000);
        (file.nlink() == 1).then(|| time.wrapping_add(file.ctime_nsec() as u64))
    };
    #[cfg(not(unix))]
    Some(file.modified().ok()?.duration_since(std::time::UNIX_EPOCH).ok()?.as_nanos() as u64)
}

fn inode(file: &Metadata) -> u64 {
    #[cfg(unix)]
    return std::os::unix::fs::MetadataExt::ino(file);
    #[cfg(not(unix))]
    file.is_dir().into()
}

/// Digests are stored, and the standard library's own hasher may change with any release.
pub(crate) fn digest(value: impl Hash) -> u64 {
    let mut hasher = siphasher::sip::SipHasher13::new();
    value.hash(&mut hasher);
    hasher.finish()
}
