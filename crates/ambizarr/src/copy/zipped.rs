//! A copy into one zipped file: a plain copy in a scratch folder, which is then packed.

use std::path::Path;

use super::CopyOptions;
use crate::hierarchy;
use crate::metadata::Form;
use crate::store::{Store, is_named_ozx};
use crate::{Remedy, Result, ensure, error};

/// Whether a copy at this place is to be one zipped file.
pub fn wants_a_zipped_copy(destination: &Store) -> bool {
    is_named_ozx(Path::new(&destination.to_string()))
}

/// Has `copy` make a copy of `source` in a folder, with the options that it is given, and packs that
/// into the file `destination`. `copy` gives the file's comment.
pub fn copy_zipped(
    source: &Store,
    destination: &Store,
    options: &CopyOptions,
    copy: impl FnOnce(&Store, &CopyOptions) -> Result<String>,
) -> Result<()> {
    hierarchy::check_apart(source, destination)?;
    let file = destination.zipped().ok_or_else(|| {
        error!(InvalidInput, "{destination}: is a directory, not a zipped file; move it away first")
    })?;
    let refusal = |why: &str| error!(InvalidInput, "{destination}: a zipped OME-Zarr {why}");
    ensure!(
        !options.update,
        refusal("is written whole")
            .suggest("replace it by {} without {}", ["overwrite", "update"].map(Remedy::switch))
    );
    ensure!(
        options.form.is_none_or(|form| form == Form::Plain),
        refusal("is plain").suggest("leave out {}", [Remedy::option("form")])
    );
    ensure!(
        !options.is_v2(),
        refusal("is Zarr v3, and OME-Zarr 0.5 or 0.6; or copy to a directory")
    );
    ensure!(
        !(destination.is_remote() && options.executor.is_cluster()),
        refusal("for an object store is packed on this machine")
            .suggest("leave out {}", [Remedy::option("client")])
    );
    // Links would save the file nothing, and make the source's objects read-only.
    let plain = options.clone().form(Form::Plain).link(false).overwrite(false);
    file.save(options.overwrite, |folder| copy(folder, &plain))
}
