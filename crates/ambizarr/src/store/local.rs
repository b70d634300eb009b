//! Objects as files. [`staging`](super::staging) explains how they are replaced.

use std::collections::HashSet;
use std::fs::{self, File};
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use super::backend::{
    Backend, Decide, Entry, First, Hold, Object, Piece, Source, WriteAction, join, pour,
};
use super::backoff::Backoff;
use super::disk::{Opened, absent_is_none, flush_directory, list, make_read_only, open};
use super::mount::Mount;
use super::staging::{Staging, TEMPORARY_SUFFIX, key_of_temporary, make_parent};
use super::{Revision, Tails, direct, nfs, pieces, revision};
use crate::support::parallel::lock;
use crate::support::process::PerProcess;
use crate::{Error, Result};

pub(super) struct Local {
    /// Absolute, so that changing the working directory does not move the store.
    root: PathBuf,
    /// The root as the user spelled it.
    shown: PathBuf,
    sync: bool,
    /// Whether the user has said that no other machine writes here.
    single_machine: bool,
    mount: PerProcess<Mount>,
    /// Directories whose own names are known to be on the disk.
    anchored: PerProcess<Mutex<HashSet<PathBuf>>>,
}

impl Local {
    pub fn new(root: &Path, sync: bool, single_machine: bool) -> Result<Self> {
        let shown: PathBuf = root.components().collect();
        let root = std::path::absolute(&shown).map_err(|e| Error::from(e).at(root.display()))?;
        let (mount, anchored) = (PerProcess::new(), PerProcess::new());
        Ok(Self { root, shown, sync, single_machine, mount, anchored })
    }

    fn mount(&self) -> &Mount {
        self.mount.get(|| Mount::of(&self.root))
    }

    /// The path of `key`, for a look-up that must see what other machines have finished writing.
    fn current_path(&self, key: &str) -> PathBuf {
        let path = self.root.join(key);
        if self.mount().caches_names() {
            nfs::revalidate(&path);
        }
        path
    }

    fn replace(
        &self,
        key: &str,
        decide: impl FnOnce(&Path) -> Result<(WriteAction, Option<Opened>)>,
    ) -> Result<()> {
        self.replace_by(key, decide, |file, pieces, old| {
            pieces::write(file, pieces, old, self.sync)
        })
    }

    /// `write` fills the new file with pieces, given the old one.
    fn replace_by(
        &self,
        key: &str,
        decide: impl FnOnce(&Path) -> Result<(WriteAction, Option<Opened>)>,
        write: impl FnOnce(&File, &[Piece], Option<&File>) -> io::Result<()>,
    ) -> Result<()> {
        let path = self.root.join(key);
        let directory = path.parent().unwrap_or(&self.root);
        let staging = Staging::lock(&path)?;
        let made_directories = staging.made_directories;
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
                    staging
                        .publish(self.sync, |file| Ok(write(file, &pieces, old)?))
                        .map(|()| true)?
                }
                (WriteAction::Delete, _) => {
                    absent_is_none(fs::remove_file(&path)).map(|_| false)?
                }
            };
            if self.sync {
                self.sync_directory(directory, made_directories)?;
            }
            Ok(stored)
        }();
        if !matches!(stored, Ok(true)) {
            prune(&self.root, directory);
        }
        stored.map(drop)
    }

    /// Flushes a directory's entries, and those that lead to it, whoever made them. The lowest so
    /// many were just `made`, perhaps anew.
    fn sync_directory(&self, directory: &Path, made: usize) -> io::Result<()> {
        let anchored = self.anchored.get(Mutex::default);
        let mut flushed = Vec::new();
        for (height, directory) in directory.ancestors().enumerate() {
            let inside = directory.starts_with(&self.root);
            match flush_directory(directory) {
                // Pruned by another writer, or not ours to read.
                Err(error) if error.kind() == ErrorKind::NotFound || !inside => {}
                Err(error) if nfs::is_stale(&error) => {}
                other => other?,
            }
            if height >= made && (!inside || lock(anchored).contains(directory)) {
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
}

fn decide_on(path: &Path, decide: &mut Decide) -> Result<(WriteAction, Option<Opened>)> {
    let old = open(path.to_owned())?;
    Ok((decide(old.as_ref().map(|old| old as _))?, old))
}

/// Removes directories that hold nothing, or a rolling window would leave a trail of them.
fn prune(root: &Path, directory: &Path) {
    _ = directory.ancestors().take_while(|path| *path != root).try_for_each(fs::remove_dir);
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
        let parent = Self::new(root.parent()?, self.sync, self.single_machine).ok()?;
        Some((Arc::new(parent), root.file_name()?.to_str()?.to_owned()))
    }

    fn check_safe_to_write(&self) -> Result<()> {
        if self.single_machine { Ok(()) } else { self.mount().check_coordinated() }
    }

    fn open(&self, key: &str, _: First) -> Result<Option<Box<dyn Object>>> {
        Ok(open(self.current_path(key))?.map(|opened| Box::new(opened) as _))
    }

    fn update(&self, key: &str, decide: &mut Decide) -> Result<()> {
        self.replace(key, |path| decide_on(path, decide))
    }

    fn update_uncached(&self, key: &str, decide: &mut Decide) -> Result<Option<Tails>> {
        // Without a sync nothing waits for the disk, and a network hides its delays behind the cache.
        let (may_bypass, mut tails) = (self.sync && self.mount().is_a_local_disk(), None);
        let write = |file: &File, pieces: &[Piece], old: Option<&File>| {
            // An object that is being changed is likely to be read for its next change.
            match direct::new_bytes(pieces).filter(|_| may_bypass && old.is_none()) {
                Some(bytes) if direct::write(file, &bytes)? => tails = direct::tails(file, &bytes),
                _ => pieces::write(file, pieces, old, self.sync)?,
            }
            Ok(())
        };
        self.replace_by(key, |path| decide_on(path, decide), write)?;
        Ok(tails)
    }

    fn put(&self, key: &str, pieces: Vec<Piece>) -> Result<()> {
        self.replace(key, |_| Ok((WriteAction::Put(pieces), None)))
    }

    fn stream(&self, key: &str, object: &dyn Object) -> Result<()> {
        let path = self.root.join(key);
        let staging = Staging::lock(&path)?;
        let made_directories = staging.made_directories;
        staging.publish(self.sync, |file| pour(object, file))?;
        if self.sync {
            self.sync_directory(path.parent().unwrap_or(&self.root), made_directories)?;
        }
        Ok(())
    }

    fn delete(&self, key: &str) -> Result<()> {
        let path = self.current_path(key);
        match absent_is_none(nfs::retry_if_stale(&path, || path.symlink_metadata()))? {
            Some(_) => self.replace(key, |_| Ok((WriteAction::Delete, None))),
            None => Ok(()),
        }
    }

    fn list(&self, directory: &str, deep: bool) -> Result<Vec<Entry>> {
        let (top, mut entries) = (self.current_path(directory), Vec::new());
        let mut pending = vec![String::new()];
        while let Some(below) = pending.pop() {
            let path = top.join(&below);
            for (name, file) in nfs::retry_if_stale(&path, || list(&path))? {
                let name = join(&below, &name);
                let (edition, touched) = (Revision::of_file(&file).id, revision::touched(&file));
                match (!file.is_dir()).then_some(file.len()) {
                    None if deep => pending.push(name),
                    size => entries.push(Entry { name, size, version: 0, edition, touched }),
                }
            }
        }
        Ok(entries)
    }

    fn is_abandoned(&self, temporary: &str) -> Result<bool> {
        let Some(key) = key_of_temporary(temporary) else { return Ok(false) };
        let lock = open(self.current_path(&format!("{key}{TEMPORARY_SUFFIX}")))?;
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
        let path = self.root.join(key);
        let staging = match Staging::try_lock(&path) {
            Err(error) if error.kind() == ErrorKind::WouldBlock => return Ok(Hold::Busy),
            staging => staging?,
        };
        // On NFS, the open lock file keeps its directory from being removed until it is closed.
        let directory = path.parent().filter(|_| self.mount().caches_names());
        let directory = directory.map(|directory| (self.root.clone(), directory.to_owned()));
        let lock = scopeguard::guard(staging, move |staging| {
            drop(staging);
            if let Some((root, directory)) = directory {
                prune(&root, &directory);
            }
        });
        Ok(Hold::Ours { _lock: Box::new(lock) })
    }

    fn rename(&self, from: &str, to: &str) -> Result<bool> {
        let (from, to) = (self.root.join(from), self.root.join(to));
        make_parent(&to)?;
        fs::rename(&from, &to)?;
        for directory in [to.parent(), from.parent()].into_iter().flatten().filter(|_| self.sync) {
            self.sync_directory(directory, 0)?;
        }
        Ok(true)
    }

    fn source(&self, key: &str) -> Option<Source> {
        // A link to a symbolic link would lead nowhere from its new place.
        self.current_path(key).canonicalize().ok().map(Source::File)
    }

    fn link(&self, file: &Path, key: &str) -> Result<bool> {
        let path = self.root.join(key);
        make_parent(&path)?;
        Ok(fs::hard_link(file, path).is_ok())
    }

    /// The two names then lead to one read-only file. Our writers replace a name, which needs no
    /// right to the file, while a program that writes in place fails rather than changing both.
    fn take(&self, source: &Source, key: &str) -> Result<bool> {
        let Source::File(file) = source else { return Ok(false) };
        let path = self.root.join(key);
        if path.exists() {
            let (_lock, next) = (Staging::lock(&path)?, format!("{key}~0{TEMPORARY_SUFFIX}"));
            let is_taken = self.take(source, &next)?;
            if is_taken {
                fs::rename(self.root.join(&next), &path)?;
                // A rename does nothing if both names lead to one file.
                absent_is_none(fs::remove_file(self.root.join(next)))?;
            }
            return Ok(is_taken);
        }
        if !self.link(file, key)? {
            return Ok(false);
        }
        let is_protected = make_read_only(&path).is_ok();
        if !is_protected {
            // It is another user's file, and so is copied.
            fs::remove_file(path)?;
        }
        Ok(is_protected)
    }

    fn flush(&self, directory: &str) -> Result<()> {
        if self.sync {
            self.sync_directory(&self.root.join(directory), usize::MAX)?;
        }
        Ok(())
    }

    fn directory_id(&self, directory: &str) -> Option<u64> {
        let found = fs::metadata(self.current_path(directory)).ok().filter(fs::Metadata::is_dir)?;
        Some(revision::directory_id(&found))
    }

    fn remove_if_empty(&self, directory: &str) {
        _ = fs::remove_dir(self.root.join(directory));
    }

    /// Unlike a listing, this does not follow links: what they point to is not ours.
    fn delete_tree(&self, directory: &str) -> Result<()> {
        let path = self.current_path(directory);
        // Whoever else is removing it puts lock files there for a moment.
        let mut backoff = Backoff::default();
        while let Err(error) = absent_is_none(fs::remove_dir_all(&path)) {
            match error.kind() {
                ErrorKind::DirectoryNotEmpty | ErrorKind::StaleNetworkFileHandle => {
                    nfs::revalidate(&path);
                    backoff.wait(error.into())?;
                }
                ErrorKind::ResourceBusy if self.mount().caches_names() => {
                    nfs::remove_around_open_files(&path)?;
                    break;
                }
                _ => return Err(error.into()),
            }
        }
        if let Some(parent) = path.parent().filter(|_| self.sync) {
            absent_is_none(flush_directory(parent))?;
        }
        Ok(())
    }
}
