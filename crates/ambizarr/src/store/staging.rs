//! Compare-and-swap on a file system.
//!
//! A writer of `KEY` uses two temporary files: the lock `KEY.ambizarr-tmp`, and the next version.
//!
//! 1. Open or create the lock file, and take an exclusive lock on it.
//! 2. Have this machine forget the directory's cached names, as [`nfs`](super::nfs) explains.
//! 3. If the path no longer names the file that we locked, its last holder removed it while we
//!    waited. NFS may say so with ESTALE. Start again.
//! 4. The key is now ours: read it, write the next version to a new file, and flush that.
//! 5. Rename the new file to the key, remove the lock file, and flush the directory.
//!
//! We write only to a file that we have just created, which the server decides, so not even a mount
//! without locks can tear an object. Whoever takes over the lock of a killed writer removes
//! what that wrote.
//!
//! Readers take no lock: a file never changes once it has its key's name, so an open descriptor is
//! one version.

use std::fs::{self, File, TryLockError};
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

use super::nfs;
use crate::Result;

pub(crate) const TEMPORARY_SUFFIX: &str = ".ambizarr-tmp";

/// The right to replace or remove one key.
pub(super) struct Staging {
    /// How many of the directories above it had to be made.
    pub made_directories: usize,
    key: PathBuf,
    lock: File,
    next_version: PathBuf,
    /// Whether `next_version` may exist.
    is_littered: bool,
}

impl Staging {
    /// Waits for the key.
    pub fn lock(key: &Path) -> io::Result<Self> {
        Self::take(key, |file| file.lock().map_err(TryLockError::Error))
    }

    /// Fails with [`ErrorKind::WouldBlock`] if a living process has the key.
    pub fn try_lock(key: &Path) -> io::Result<Self> {
        Self::take(key, File::try_lock)
    }

    fn take(key: &Path, lock: fn(&File) -> Result<(), TryLockError>) -> io::Result<Self> {
        let path = temporary(key, "");
        let (mut missing, mut made_directories) = (0, 0);
        loop {
            let (opened, was_there) = match File::create_new(&path) {
                Err(error) if error.kind() == ErrorKind::AlreadyExists => {
                    (File::options().write(true).create(true).truncate(false).open(&path), true)
                }
                created => (created, false),
            };
            let file = match opened {
                // Other writers prune empty directories, so ours may vanish more than once.
                Err(error) if is_gone(&error) && missing < 100 => {
                    missing += 1;
                    nfs::revalidate(&path);
                    let absent = key.ancestors().skip(1).take_while(|own| !own.exists());
                    made_directories = absent.count().max(made_directories).max(1);
                    make_parent(key)?;
                    continue;
                }
                opened => opened?,
            };
            match lock(&file) {
                Err(TryLockError::WouldBlock) => return Err(ErrorKind::WouldBlock.into()),
                Err(TryLockError::Error(error)) if error.kind() == ErrorKind::Interrupted => {}
                Err(TryLockError::Error(error)) if nfs::is_stale(&error) => nfs::revalidate(&path),
                Err(TryLockError::Error(error)) => {
                    let cause = format!("cannot lock ({error}); use a file system that has locks");
                    return Err(io::Error::other(cause));
                }
                Ok(()) if is_at(&file, &path)? => {
                    if was_there {
                        remove_next_versions(key);
                    }
                    return Ok(Self {
                        made_directories,
                        key: key.to_owned(),
                        next_version: temporary(key, &format!("~{}", inode(&file)?)),
                        lock: file,
                        is_littered: false,
                    });
                }
                Ok(()) => _ = file.unlock(),
            }
        }
    }

    /// Makes what `write` writes the key's content.
    pub fn publish(mut self, sync: bool, write: impl FnOnce(&File) -> Result<()>) -> Result<()> {
        self.is_littered = true;
        let file = match File::create_new(&self.next_version) {
            Err(error) if error.kind() == ErrorKind::AlreadyExists => {
                fs::remove_file(&self.next_version)?;
                File::create_new(&self.next_version)?
            }
            created => created?,
        };
        write(&file)?;
        flush(&file, sync)?;
        fs::rename(&self.next_version, &self.key)?;
        self.is_littered = false;
        Ok(())
    }
}

impl Drop for Staging {
    fn drop(&mut self) {
        // If either stays, `verify` reports it, and the next writer removes it.
        if self.is_littered {
            _ = fs::remove_file(&self.next_version);
        }
        _ = fs::remove_file(temporary(&self.key, ""));
        // Closing would not unlock it while a forked child shared the descriptor.
        _ = self.lock.unlock();
    }
}

/// Removes what killed writers of `key` wrote. Its lock is ours, and was found rather than made,
/// which is rare: a living holder removes the lock before it lets go.
fn remove_next_versions(key: &Path) {
    let name = key.file_name().and_then(|name| name.to_str());
    let siblings = key.parent().and_then(|directory| directory.read_dir().ok());
    for sibling in siblings.into_iter().flatten().flatten() {
        let is_of_the_key = |own: &str| name.is_some() && key_of_temporary(own) == name;
        if sibling.file_name().to_str().is_some_and(is_of_the_key)
            && sibling.path() != temporary(key, "")
        {
            _ = fs::remove_file(sibling.path());
        }
    }
}

fn temporary(key: &Path, mark: &str) -> PathBuf {
    let mut path = key.as_os_str().to_owned();
    path.extend([mark, TEMPORARY_SUFFIX].map(std::ffi::OsStr::new));
    path.into()
}

/// The key whose lock guards a temporary file, if `name` is that of one.
pub(crate) fn key_of_temporary(name: &str) -> Option<&str> {
    let marked = name.strip_suffix(TEMPORARY_SUFFIX)?;
    let split = marked.rsplit_once('~').filter(|(_, inode)| inode.parse::<u64>().is_ok());
    Some(split.map_or(marked, |split| split.0))
}

pub(super) fn make_parent(path: &Path) -> io::Result<()> {
    match path.parent().map_or(Ok(()), fs::create_dir_all) {
        Err(error) if is_gone(&error) || error.kind() == ErrorKind::AlreadyExists => Ok(()),
        made => made,
    }
}

fn inode(file: &File) -> io::Result<u64> {
    #[cfg(unix)]
    return Ok(std::os::unix::fs::MetadataExt::ino(&file.metadata()?));
    #[cfg(not(unix))]
    file.metadata().map(|_| 0)
}

/// Reports any write that failed. Network file systems do that only on a sync or a `close`, and
/// dropping the file would hide it.
pub(super) fn flush(file: &File, sync: bool) -> io::Result<()> {
    if sync {
        return file.sync_all();
    }
    #[cfg(unix)]
    nix::unistd::close(file.try_clone()?)?;
    Ok(())
}

/// Whether `path` names the open `file` now, whatever this machine has cached.
pub(super) fn is_at(file: &File, path: &Path) -> io::Result<bool> {
    nfs::revalidate(path);
    #[cfg(unix)]
    let (open, named) = {
        use std::os::unix::fs::MetadataExt;
        let identity = |metadata: fs::Metadata| (metadata.dev(), metadata.ino());
        (file.metadata().map(identity), fs::metadata(path).map(identity))
    };
    #[cfg(not(unix))]
    let (open, named) =
        (same_file::Handle::from_file(file.try_clone()?), same_file::Handle::from_path(path));
    match open.and_then(|open| Ok(open == named?)) {
        Err(error) if is_gone(&error) => Ok(false),
        is_same => is_same,
    }
}

fn is_gone(error: &io::Error) -> bool {
    error.kind() == ErrorKind::NotFound || nfs::is_stale(error)
}
