//! Finding the files that a table names, perhaps as they were on another machine.

use std::path::{Path, PathBuf};

use ambizarr::internal::input::is_url;

use super::Table;

impl Table {
    /// The file that a name stands for, and whether it was found somewhere other than where it says.
    /// If there is none, the place where it is expected.
    pub fn locate(&self, name: &str) -> (PathBuf, bool) {
        if is_url(Path::new(name)) {
            return (self.path.at(name).to_path_buf(), false);
        }
        let (root, exists) = (&self.acquisition, |path: &PathBuf| self.path.at(path).exists());
        let is_foreign = name.starts_with('/') || name.as_bytes().get(1..3) == Some(b":/");
        let stated =
            if is_foreign { name.into() } else { root.as_ref().unwrap_or(&self.base).join(name) };
        if (!is_foreign && root.is_none()) || exists(&stated) {
            return (stated, false);
        }
        // The longest end of the path first, since folders may hold files of the same names.
        let tails = name
            .match_indices('/')
            .map(|(at, _)| &name[at + 1..])
            .filter(|tail| is_foreign && !tail.starts_with('/'));
        let tails = (!is_foreign).then_some(name).into_iter().chain(tails);
        let mut beside =
            tails.flat_map(|tail| root.iter().chain([&self.base]).map(move |base| base.join(tail)));
        beside.find(exists).map_or((stated, false), |path| (path, true))
    }

    /// SBEMimage's names are relative to the folder above `meta/logs`.
    pub(super) fn find_acquisition(&self) -> Option<PathBuf> {
        let on_disk = || self.base.canonicalize().or_else(|_| std::env::current_dir()).ok();
        let logs = if is_url(&self.base) { self.base.clone() } else { on_disk()? };
        Some(logs.parent()?.parent()?.to_owned()).filter(|_| logs.ends_with(Path::new("meta/logs")))
    }
}
