//! Our inputs, as the file system that the `openreadout` crates read from.

use std::io;
use std::path::Path;
use std::sync::Arc;

use ambizarr::internal::input::{Input, is_url};
use ambizarr::{Error, ErrorKind};
use openreadout_core::source::{ByteSource, CallbackSource, DirEntry, DirSource, EntryMeta, Fs};

#[derive(Debug)]
struct Namespace(Input);

/// Where an input and its neighbours are.
pub(super) fn of(input: &Input) -> Fs {
    if is_url(input) { Fs::new(Arc::new(Namespace(input.clone()))) } else { Fs::local() }
}

impl DirSource for Namespace {
    fn open(&self, path: &Path) -> io::Result<Arc<dyn ByteSource>> {
        let file = self.0.at(path).open().map_err(as_io)?;
        let (name, size) = (path.display().to_string(), file.size().map_err(as_io)?);
        Ok(Arc::new(CallbackSource::new(name, size, move |at, into| file.read_at(at, into))))
    }

    fn metadata(&self, path: &Path) -> io::Result<EntryMeta> {
        let facts = self.0.at(path).stat().map_err(as_io)?;
        Ok(facts.map_or_else(EntryMeta::dir, |facts| EntryMeta::file(facts.size)))
    }

    fn list(&self, folder: &Path) -> io::Result<Vec<DirEntry>> {
        let entries = self.0.at(folder).entries().map_err(as_io)?.into_iter();
        // Readers list a folder only to find names in it.
        let kind = |is_dir| if is_dir { EntryMeta::dir() } else { EntryMeta::file(0) };
        Ok(entries.map(|(own, is_dir)| DirEntry::new(own.to_path_buf(), kind(is_dir))).collect())
    }
}

fn as_io(error: Error) -> io::Error {
    let is_absent = error.kind() == ErrorKind::NotFound;
    io::Error::new(if is_absent { io::ErrorKind::NotFound } else { io::ErrorKind::Other }, error)
}
