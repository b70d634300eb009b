//! The notices that a run has given, and the files that it has left out.

use std::collections::{BTreeMap, HashSet};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use ambizarr::internal::parallel::lock;
use ambizarr::internal::{Advice, notify};
use ambizarr::{Error, ErrorKind, Remedy, Result};

use super::options::{Event, Ingest};

pub(super) struct Log<'a> {
    ingest: &'a Ingest,
    /// The topics of the notices that are given only once.
    told: Arc<Mutex<HashSet<String>>>,
    /// The files that are left out so far, and whether each is an image.
    failures: Mutex<BTreeMap<PathBuf, bool>>,
    /// What the volume has not yet been told: why a file has failed, or that it has another chance.
    unrecorded: Mutex<BTreeMap<PathBuf, Option<String>>>,
}

impl<'a> Log<'a> {
    pub fn new(ingest: &'a Ingest) -> Self {
        Self {
            ingest,
            told: ingest.member.as_ref().map(|own| own.told.clone()).unwrap_or_default(),
            failures: Mutex::default(),
            unrecorded: Mutex::default(),
        }
    }

    /// Gives a notice, unless one on this `topic` has been given.
    pub fn note_once(&self, topic: &str, notice: impl FnOnce() -> Advice) {
        if lock(&self.told).insert(topic.to_owned()) {
            notify::notice(notice());
        }
    }

    /// Gives a notice about a file, unless another file has had the same.
    pub fn note_file(&self, path: &Path, notice: Advice) {
        self.note_once(&notice.worded(Remedy::to_string), || notice.at(path.display()));
    }

    /// Leaves a file out, and goes on with the others.
    pub fn fail(&self, path: &Path, error: Error) {
        let is_an_image = error.kind() != ErrorKind::Unsupported;
        lock(&self.failures).insert(path.to_owned(), is_an_image);
        if path.file_name().is_some() {
            let (cause, prefix) = (error.worded(as_flag), format!("{}: ", path.display()));
            let cause = cause.strip_prefix(&prefix).unwrap_or(&cause).to_owned();
            lock(&self.unrecorded).insert(path.to_owned(), Some(cause));
        }
        self.ingest.tell(Event::Failed(error));
    }

    /// Gives a file another chance.
    pub fn forget_failure(&self, path: &Path) {
        if lock(&self.failures).remove(path).is_some() {
            lock(&self.unrecorded).insert(path.to_owned(), None);
        }
    }

    /// The files that have failed since the last call, with the causes, and those that no longer have.
    pub fn take_unrecorded(&self) -> BTreeMap<PathBuf, Option<String>> {
        std::mem::take(&mut *lock(&self.unrecorded))
    }

    /// Takes over the failures of one image's run, and those that it had no volume to record in.
    pub fn take_in(&self, other: &Log) {
        let failures = lock(&other.failures).clone();
        lock(&self.failures).extend(failures);
        let unrecorded = other.take_unrecorded();
        lock(&self.unrecorded).extend(unrecorded);
    }

    pub fn has_failed(&self, path: &Path) -> bool {
        lock(&self.failures).contains_key(path)
    }

    /// How many files are left out, and how many of those are images.
    pub fn failed(&self) -> (u64, u64) {
        let failures = lock(&self.failures);
        (
            failures.len() as u64,
            failures.values().filter(|is_an_image| **is_an_image).count() as u64,
        )
    }

    /// While watching and in a dry run, one file's fault is reported and the rest go on. Otherwise
    /// it ends the run, before anything is written.
    pub fn skip_if_watching<T>(&self, path: &Path, outcome: Result<T>) -> Result<Option<T>> {
        match outcome {
            Err(error) if self.ingest.skips_bad_files && error.kind() != ErrorKind::Interrupted => {
                self.fail(path, error);
                Ok(None)
            }
            outcome => outcome.map(Some),
        }
    }
}

/// A remedy for a cause that is stored, and read later through any front: an option goes by its flag.
fn as_flag(remedy: &Remedy) -> String {
    let flag = |name: &str| format!("--{}", name.replace('_', "-"));
    match remedy {
        Remedy::Option { name, value: Some(value), .. } => format!("`{} {value}`", flag(name)),
        Remedy::Option { name, .. } | Remedy::Switch { name, .. } => format!("`{}`", flag(name)),
        other => other.to_string(),
    }
}
