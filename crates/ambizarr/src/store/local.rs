//! Objects as files. [`staging`](super::staging) explains how they are replaced.

use std::collections::HashSet;
use std::fs::{self, File};
use std::io::{self, ErrorKind};
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use super::backend::{
    Backend, Decide, Entry, First, Hold, Object, Piece, Source, WriteAction, join,
};
use super::revision::{self, Revision};
use super::staging::{Staging, TEMPORARY_SUFFIX, is_at, key_of_temporary, make_parent};
use super::{Backoff, pieces};
use crate::buffer::{Blob, Buffer};
use crate::support::parallel::lock;
use crate::support::process::PerProcess;
use crate::{Error, Result, error};

pub(super) struct Local {
    /// Absolute, so that changing the working directory does not move the store.
    root: PathBuf,
    /// The root as the user spelled it.
    shown: PathBuf,
    sync: bool,
    /// Directories whose own names are known to be on the disk.
    anchored: PerProcess<Mutex<HashSet<PathBuf>>>,
}

struct Opened {
    file: File,
    path: PathBuf,
    size: u64,
    revision: Revision,
}

impl Local {
    pub fn new(root: &Path, sync: bool) -> Result<Self> {
        let shown: PathBuf = root.components().collect();
        let root = std::path::absolute(&shown).map_err(|e| Error::from(e).at(root.display()))?;
        Ok(Self { root, shown, sync, anchored: PerProcess::new() })
    }

    fn replace(
        &self,
        key: &str,
        decide: impl FnOnce(&Path) -> Result<(WriteAction, Option<Opened>)>,
    ) -> Result<()> {
        let path = self.root.join(key);
        let directory = path.parent().unwrap_or(&self.root);
        let staging = Staging::lock(&path)?;
        let made_directory = staging.made_directory;
        let stored = || -> Result<bool> {
            let (action, old) = decide(&path)?;
            let stored = match (action, &old) {
                (WriteAction::Keep, None) => return Ok(false),
                // Its writer may have been killed before flushing what we now vouch for.
                (WriteAction::Keep, Some(old)) if self.sync && cfg!(unix) => {
                    old.file.sync_all().map(|()| true)?
                }
                (WriteAction::Keep, Some(_)) => true,
                (WriteAction::Put(pieces), _) => {
                    let old = old.as_ref().map(|old| &old.file);
                    let write = |file: &File| pieces::write(file, &pieces, old, self.sync);
                    staging.publish(self.sync, write).map(|()| true)?
                }
                (WriteAction::Delete, _) => {
                    absent_is_none(fs::remove_file(&path)).map(|_| false)?
                }
            };
            if self.sync {
                self.sync_directory(directory, made_directory)?;
            }
            Ok(stored)
        }();
        if !matches!(stored, Ok(true)) {
            self.prune(directory);
        }
        stored.map(drop)
    }

    /// Flushes a directory's entries, and those that lead to it, whoever made them.
    fn sync_directory(&self, directory: &Path, is_new: bool) -> io::Result<()> {
        let anchored = self.anchored.get(Mutex::default);
        let mut flushed = Vec::new();
        for directory in directory.ancestors() {
            let inside = directory.starts_with(&self.root);
            match flush_directory(directory) {
                // Pruned by another writer, or not ours to read.
                Err(error) if error.kind() == ErrorKind::NotFound || !inside => {}
                other => other?,
            }
            if !is_new && (!inside || lock(anchored).contains(directory)) {
                break;
            }
            flushed.push(directory.to_owned());
        }
        let mut anchored = lock(anchored);
        if anchored.len() > 1 << 16 {
            anchored.clear();
        }
        anchored.extend(flushed);
        Ok(())
    }

    /// Removes directories that hold nothing, or a rolling window would leave a trail of them.
    fn prune(&self, directory: &Path) {
        let mut below_root = directory.ancestors().take_while(|path| *path != self.root);
        _ = below_root.try_for_each(fs::remove_dir);
    }
}

impl Backend for Local {
    fn locate(&self, key: &str) -> String {
        let path = if key.is_empty() { self.shown.clone() } else { self.shown.join(key) };
        path.display().to_string()
    }

    fn identify(&self, key: &str) -> String {
        let path = self.root.join(key);
        let resolve =
            |base: &Path| Some(base.canonicalize().ok()?.join(path.strip_prefix(base).ok()?));
        path.ancestors().find_map(resolve).unwrap_or_else(|| path.clone()).display().to_string()
    }

    fn parent(&self) -> Option<(Arc<dyn Backend>, String)> {
        let root = self.root.canonicalize().unwrap_or_else(|_| self.root.clone());
        let parent = Self::new(root.parent()?, self.sync).ok()?;
        Some((Arc::new(parent), root.file_name()?.to_str()?.to_owned()))
    }

    fn open(&self, key: &str, _: First) -> Result<Option<Box<dyn Object>>> {
        Ok(open(self.root.join(key))?.map(|opened| Box::new(opened) as _))
    }

    fn update(&self, key: &str, decide: &mut Decide) -> Result<()> {
        self.replace(key, |path| {
            let old = open(path.to_owned())?;
            Ok((decide(old.as_ref().map(|old| old as _))?, old))
        })
    }

    fn put(&self, key: &str, pieces: Vec<Piece>) -> Result<()> {
        self.replace(key, |_| Ok((WriteAction::Put(pieces), None)))
    }

    fn delete(&self, key: &str) -> Result<()> {
        match absent_is_none(self.root.join(key).symlink_metadata())? {
            Some(_) => self.replace(key, |_| Ok((WriteAction::Delete, None))),
            None => Ok(()),
        }
    }

    fn list(&self, directory: &str, deep: bool) -> Result<Vec<Entry>> {
        let mut entries = Vec::new();
        let mut pending = vec![String::new()];
        while let Some(below) = pending.pop() {
            let listing = absent_is_none(self.root.join(directory).join(&below).read_dir())?;
            for entry in listing.into_iter().flatten() {
                let entry = entry?;
                let Some(metadata) = absent_is_none(fs::metadata(entry.path()))? else { continue };
                let name = join(&below, &entry.file_name().to_string_lossy());
                match metadata.is_dir() {
                    true if deep => pending.push(name),
                    true => entries.push(Entry { name, size: None, version: 0 }),
                    false => entries.push(Entry { name, size: Some(metadata.len()), version: 0 }),
                }
            }
        }
        Ok(entries)
    }

    fn is_abandoned(&self, temporary: &str) -> Result<bool> {
        let Some(key) = key_of_temporary(temporary) else { return Ok(false) };
        let lock = open(self.root.join(format!("{key}{TEMPORARY_SUFFIX}")))?;
        let is_free = lock.as_ref().is_none_or(|lock| lock.file.try_lock_shared().is_ok());
        let is_same = lock.as_ref().map_or(Ok(true), Opened::is_current)?;
        Ok(is_free && is_same && self.root.join(temporary).exists())
    }

    fn remove_temporary(&self, temporary: &str) -> Result<()> {
        let Some(key) = key_of_temporary(temporary) else { return Ok(()) };
        self.replace(key, |_| {
            // The lock file itself goes when it is released.
            if temporary.strip_prefix(key) != Some(TEMPORARY_SUFFIX) {
                absent_is_none(fs::remove_file(self.root.join(temporary)))?;
            }
            Ok((WriteAction::Keep, None))
        })
    }

    fn hold(&self, key: &str) -> Result<Hold> {
        match Staging::try_lock(&self.root.join(key)) {
            Err(error) if error.kind() == ErrorKind::WouldBlock => Ok(Hold::Busy),
            staging => Ok(Hold::Ours { _lock: Box::new(staging?) }),
        }
    }

    fn rename(&self, from: &str, to: &str) -> Result<bool> {
        let (from, to) = (self.root.join(from), self.root.join(to));
        make_parent(&to)?;
        fs::rename(&from, &to)?;
        for directory in [to.parent(), from.parent()].into_iter().flatten().filter(|_| self.sync) {
            self.sync_directory(directory, false)?;
        }
        Ok(true)
    }

    fn source(&self, key: &str) -> Option<Source> {
        // A link to a symbolic link would lead nowhere from its new place.
        self.root.join(key).canonicalize().ok().map(Source::File)
    }

    fn take(&self, source: &Source, key: &str) -> Result<bool> {
        let (Source::File(from), to) = (source, self.root.join(key)) else { return Ok(false) };
        make_parent(&to)?;
        Ok(fs::hard_link(from, to).is_ok())
    }

    fn flush(&self, directory: &str) -> Result<()> {
        if self.sync {
            self.sync_directory(&self.root.join(directory), true)?;
        }
        Ok(())
    }

    fn directory_id(&self, directory: &str) -> Option<u64> {
        let found = fs::metadata(self.root.join(directory)).ok().filter(fs::Metadata::is_dir)?;
        Some(revision::directory_id(&found))
    }

    fn remove_if_empty(&self, directory: &str) {
        _ = fs::remove_dir(self.root.join(directory));
    }

    /// Unlike a listing, this does not follow links: what they point to is not ours.
    fn delete_tree(&self, directory: &str) -> Result<()> {
        let path = self.root.join(directory);
        // Whoever else is removing it puts lock files there for a moment.
        let mut backoff = Backoff::default();
        while let Err(error) = absent_is_none(fs::remove_dir_all(&path)) {
            match error.kind() {
                ErrorKind::DirectoryNotEmpty => backoff.wait(error.into())?,
                _ => return Err(error.into()),
            }
        }
        if let Some(parent) = path.parent().filter(|_| self.sync) {
            absent_is_none(flush_directory(parent))?;
        }
        Ok(())
    }
}

impl Object for Opened {
    fn size(&self) -> u64 {
        self.size
    }

    fn read(&self, range: Range<u64>) -> Result<Blob> {
        let mut buffer = Buffer::new((range.end - range.start) as usize);
        read_at(&self.file, range.start, &mut buffer).map_err(|error| match error.kind() {
            ErrorKind::UnexpectedEof => error!(Corrupt, "was cut short while it was being read"),
            _ => error.into(),
        })?;
        Ok(buffer.into())
    }

    fn revision(&self) -> Revision {
        self.revision
    }

    fn is_current(&self) -> Result<bool> {
        Ok(is_at(&self.file, &self.path)?)
    }
}

/// Fills `into` from `offset`, whatever other threads do with the file.
pub(crate) fn read_at(file: &File, offset: u64, into: &mut [u8]) -> io::Result<()> {
    #[cfg(unix)]
    return std::os::unix::fs::FileExt::read_exact_at(file, into, offset);
    #[cfg(windows)]
    {
        let mut done = 0;
        while done < into.len() {
            let at = offset + done as u64;
            match read_some(file, at, &mut into[done..])? {
                0 => return Err(ErrorKind::UnexpectedEof.into()),
                count => done += count,
            }
        }
        Ok(())
    }
}

/// Like [`read_at`], but may fill only the first part. Gives its length.
pub(super) fn read_some(file: &File, offset: u64, into: &mut [u8]) -> io::Result<usize> {
    #[cfg(unix)]
    return std::os::unix::fs::FileExt::read_at(file, into, offset);
    #[cfg(windows)]
    return std::os::windows::fs::FileExt::seek_read(file, into, offset);
}

fn open(path: PathBuf) -> io::Result<Option<Opened>> {
    let Some(file) = absent_is_none(File::open(&path))? else { return Ok(None) };
    let metadata = file.metadata()?;
    if metadata.is_dir() {
        return Err(ErrorKind::IsADirectory.into());
    }
    Ok(Some(Opened { file, path, size: metadata.len(), revision: Revision::of_file(&metadata) }))
}

fn absent_is_none<T>(result: io::Result<T>) -> io::Result<Option<T>> {
    match result {
        Err(e) if matches!(e.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) => Ok(None),
        other => other.map(Some),
    }
}

fn flush_directory(directory: &Path) -> io::Result<()> {
    if cfg!(windows) {
        return Ok(());
    }
    match File::open(directory)?.sync_all() {
        // Some network file systems have no such operation, and need none.
        Err(e) if matches!(e.kind(), ErrorKind::InvalidInput | ErrorKind::Unsupported) => Ok(()),
        other => other,
    }
}
