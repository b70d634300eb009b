//! Single files and directories, as every part of a store on a disk uses them.

use std::fs::{self, File};
use std::io::{self, ErrorKind};
use std::ops::Range;
use std::path::{Path, PathBuf};

use super::backend::Object;
use super::nfs;
use super::revision::Revision;
use super::staging::is_at;
use crate::buffer::{Blob, Buffer};
use crate::{Result, error};

/// One version of an object.
pub(super) struct Opened {
    pub file: File,
    path: PathBuf,
    size: u64,
    revision: Revision,
}

impl Object for Opened {
    fn size(&self) -> u64 {
        self.size
    }

    fn read(&self, range: Range<u64>) -> Result<Blob> {
        let mut buffer = Buffer::new((range.end - range.start) as usize);
        read_at(&self.file, range.start, &mut buffer).map_err(|error| match error.kind() {
            ErrorKind::UnexpectedEof => error!(Corrupt, "was cut short while it was being read"),
            ErrorKind::StaleNetworkFileHandle => {
                nfs::revalidate(&self.path);
                error!(Conflict, "was replaced while it was being read")
            }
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

pub(super) fn open(path: PathBuf) -> io::Result<Option<Opened>> {
    let opened = nfs::retry_if_stale(&path, || {
        let file = File::open(&path)?;
        Ok((file.metadata()?, file))
    });
    let Some((metadata, file)) = absent_is_none(opened)? else { return Ok(None) };
    if metadata.is_dir() {
        return Err(ErrorKind::IsADirectory.into());
    }
    Ok(Some(Opened { file, path, size: metadata.len(), revision: Revision::of_file(&metadata) }))
}

/// The names in a directory, with the metadata of each. Follows symbolic links.
pub(super) fn list(directory: &Path) -> io::Result<Vec<(String, fs::Metadata)>> {
    let mut entries = Vec::new();
    for entry in absent_is_none(directory.read_dir())?.into_iter().flatten() {
        let entry = entry?;
        let (name, path) = (entry.file_name(), entry.path());
        if !nfs::is_removed_file(&name)
            && let Some(metadata) = absent_is_none(nfs::retry_if_stale(&path, || path.metadata()))?
        {
            entries.push((name.to_string_lossy().into_owned(), metadata));
        }
    }
    Ok(entries)
}

/// Does nothing on Windows, where a read-only file cannot be replaced either.
pub(super) fn make_read_only(path: &Path) -> io::Result<()> {
    let mut permissions = path.metadata()?.permissions();
    if cfg!(windows) || permissions.readonly() {
        return Ok(());
    }
    permissions.set_readonly(true);
    fs::set_permissions(path, permissions)
}

pub(super) fn absent_is_none<T>(result: io::Result<T>) -> io::Result<Option<T>> {
    match result {
        Err(e) if matches!(e.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) => Ok(None),
        other => other.map(Some),
    }
}

pub(super) fn flush_directory(directory: &Path) -> io::Result<()> {
    if cfg!(windows) {
        return Ok(());
    }
    match File::open(directory)?.sync_all() {
        // Some network file systems have no such operation, and need none.
        Err(e) if matches!(e.kind(), ErrorKind::InvalidInput | ErrorKind::Unsupported) => Ok(()),
        other => other,
    }
}
