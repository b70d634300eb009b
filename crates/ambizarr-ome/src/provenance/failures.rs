//! The files that ingests have left out, until they are stored, retaken or excluded.

use std::collections::BTreeSet;
use std::path::Path;

use ambizarr::internal::record;
use ambizarr::{Result, error};
use serde::{Deserialize, Serialize};

use super::Records;

const KEY: &str = "ambizarr-ingest/failed.json";
/// Causes are cut to so many characters, and the latest so many files are kept.
const MAX_CAUSE: usize = 1000;
const MAX_FILES: usize = 10_000;

/// A file that an ingest or a watcher could not store.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct FailedFile {
    /// Its name, without folders.
    pub file: String,
    /// Where it was. A copy of the volume does not say.
    pub path: Option<String>,
    /// Why it was left out.
    pub cause: String,
}

#[derive(Serialize, Deserialize)]
struct Stored {
    files: Vec<FailedFile>,
}

impl FailedFile {
    /// `path` is absolute, or a URL without secrets.
    pub(crate) fn new(path: String, cause: &str) -> Self {
        Self {
            file: name_of(&path).to_owned(),
            path: Some(path),
            cause: cause.chars().take(MAX_CAUSE).collect(),
        }
    }

    /// Whether the file has been taken out of a folder that is still there.
    fn is_withdrawn(&self) -> bool {
        self.path.as_deref().map(Path::new).is_some_and(|path| {
            path.parent().is_some_and(Path::is_dir) && path.try_exists().is_ok_and(|exists| !exists)
        })
    }
}

fn name_of(path: &str) -> &str {
    path.split('?')
        .next()
        .filter(|_| path.contains("://"))
        .unwrap_or(path)
        .rsplit(['/', '\\'])
        .next()
        .unwrap_or(path)
}

fn parse(bytes: Option<&[u8]>) -> Result<Vec<FailedFile>> {
    let Some(bytes) = bytes else { return Ok(Vec::new()) };
    let stored = serde_json::from_slice(bytes)
        .map_err(|cause| error!(Corrupt, "is not valid JSON: {cause}").advise("delete it"))?;
    Ok(record::parse::<Stored>("failed files", &stored)?.files)
}

impl Records<'_> {
    pub fn failures(&self) -> Result<Vec<FailedFile>> {
        let store = self.pages.0;
        parse(store.get(KEY)?.as_deref()).map_err(|error| error.at(format_args!("{store}/{KEY}")))
    }

    /// Adds files that have `failed`, and forgets those that are withdrawn or `stored`. The latter
    /// has paths, and the names that the ingest knows files by. A name is enough, since a sound copy
    /// of a bad file may come from another folder.
    pub fn note_failures(&self, failed: &[FailedFile], stored: &BTreeSet<String>) -> Result<()> {
        let is_stored = |old: &FailedFile| {
            let path = old.path.as_deref().unwrap_or(&old.file);
            let mut endings = path.match_indices(['/', '\\']).map(|(at, _)| &path[at + 1..]);
            stored.contains(path) || endings.any(|name| stored.contains(name))
        };
        self.edit_failures(|files| {
            files.retain(|old| {
                !is_stored(old)
                    && !old.is_withdrawn()
                    && failed.iter().all(|new| new.path != old.path)
            });
            files.extend_from_slice(failed);
            files.drain(..files.len().saturating_sub(MAX_FILES));
        })
    }

    /// Gives a `copy` the names of the failed files. Paths and causes stay behind, since a cause may
    /// quote any folder.
    pub fn publish_failures(&self, copy: &Records) -> Result<()> {
        let cause = "it could not be stored in the volume that this is a copy of";
        let public = |own: FailedFile| FailedFile { path: None, cause: cause.to_owned(), ..own };
        let failed: Vec<_> = self.failures()?.into_iter().map(public).collect();
        if failed.is_empty() {
            Ok(())
        } else {
            copy.edit_failures(|files| files.clone_from(&failed))
        }
    }

    fn edit_failures(&self, change: impl Fn(&mut Vec<FailedFile>)) -> Result<()> {
        self.pages.0.update(KEY, |stored| {
            let before = parse(stored)?;
            let mut files = before.clone();
            change(&mut files);
            Ok((files != before).then(|| record::print(Stored { files }).to_string().into_bytes()))
        })
    }
}
