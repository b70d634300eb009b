//! The user's own files, beside a store: text as people save it, and output that appears whole.

use std::fs::File;
use std::io::Read;
use std::path::Path;

use crate::store::Store;
use crate::store::input::{Input, is_url};
use crate::{Error, Result, ensure};

/// Refuses a URL, which a file system would only call missing.
pub fn check_local(path: &Path) -> Result<()> {
    ensure!(!is_url(path), InvalidInput, "must be on a disk, and cannot be a URL");
    Ok(())
}

/// Reads at most `most_bytes` of text in UTF-8, UTF-16 or Windows-1252.
pub fn read_text(input: &Input, most_bytes: u64) -> Result<String> {
    let (mut file, mut bytes) = (input.open()?, Vec::new());
    let size = file.size()?;
    ensure!(
        size <= most_bytes,
        InvalidInput,
        "holds {size} bytes; the limit is {} MiB",
        most_bytes >> 20
    );
    file.read_to_end(&mut bytes)?;
    Ok(decode_text(&bytes))
}

/// Text in UTF-8, UTF-16 or Windows-1252, which includes Latin-1.
pub fn decode_text(bytes: &[u8]) -> String {
    let guess = match bytes[..] {
        [1..=255, 0, ..] => encoding_rs::UTF_16LE,
        [0, 1..=255, ..] => encoding_rs::UTF_16BE,
        _ if str::from_utf8(bytes).is_ok() => encoding_rs::UTF_8,
        _ => encoding_rs::WINDOWS_1252,
    };
    // A byte order mark overrules the guess. DOS ended files with a control character.
    guess.decode(bytes).0.trim_end_matches(['\u{1a}', '\0']).to_owned()
}

/// Stores what `write` makes as `path`, whole or not at all.
pub fn save<T>(path: &Path, sync: bool, write: impl FnOnce(&mut File) -> Result<T>) -> Result<T> {
    check_local(path).map_err(|error| error.at("the output"))?;
    let failed = |error: std::io::Error| Error::from(error).at(path.display());
    let folder = path.parent().filter(|parent| !parent.as_os_str().is_empty());
    let folder = folder.unwrap_or(Path::new("."));
    ensure!(
        folder.is_dir(),
        NotFound,
        "{}: there is no directory {}",
        path.display(),
        folder.display()
    );
    // The library's own files are for their owner alone, whatever the umask.
    let create = |temporary: &Path| File::options().write(true).create_new(true).open(temporary);
    let mut file = tempfile::Builder::new().make_in(folder, create).map_err(failed)?;
    let result = write(file.as_file_mut())?;
    if sync {
        file.as_file().sync_all().map_err(failed)?;
    }
    file.persist(path).map_err(|error| failed(error.error))?;
    Ok(result)
}

/// Like [`save`], where the place may be in an object store. The file then waits in the system's
/// temporary directory until it is whole.
pub fn save_anywhere<T>(
    place: &Input,
    sync: bool,
    write: impl FnOnce(&mut File) -> Result<T>,
) -> Result<T> {
    if !is_url(place) {
        return save(place, sync, write);
    }
    let store = place.store()?.writable();
    store.check_writable()?;
    let mut file =
        tempfile::tempfile().map_err(|error| Error::from(error).at("the scratch file"))?;
    let result = write(&mut file)?;
    store.writing("", |key| store.backend.upload(key, file)).map(|()| result)
}

/// Refuses an input that replacing `store` would delete.
pub fn check_outside(path: &Path, store: &Store) -> Result<()> {
    let is_inside = store.inputs().at(path).store()?.is_within(store);
    ensure!(
        !is_inside,
        InvalidInput,
        "{}: lies inside {store}, and would be deleted with it; move it first",
        path.display()
    );
    Ok(())
}
