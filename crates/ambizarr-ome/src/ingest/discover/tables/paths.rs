//! Telling whether two paths name one file.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use ambizarr::internal::input::absolute;
use ambizarr_image::formats;

use crate::ingest::discover::list::file_name;

/// Gives the same path for any spelling of its folder, whether or not the file is there yet.
#[derive(Default)]
pub(in crate::ingest) struct Resolver(HashMap<PathBuf, PathBuf>);

impl Resolver {
    pub fn resolve(&mut self, path: &Path) -> PathBuf {
        let whole = absolute(path);
        let real = |path: &Path| path.canonicalize().unwrap_or_else(|_| path.to_owned());
        match whole
            .parent()
            .zip(whole.file_name())
            .filter(|_| formats::stem(&file_name(path)).is_some())
        {
            Some((folder, name)) => {
                self.0.entry(folder.to_owned()).or_insert_with(|| real(folder)).join(name)
            }
            None => real(&whole),
        }
    }
}
