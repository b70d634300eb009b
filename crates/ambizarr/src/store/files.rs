//! The user's own files, beside a store: text as people save it, and output that appears whole.

use std::fs::File;
use std::io::Read;
use std::path::Path;

use crate::store::Store;
use crate::store::disk::flush_directory;
use crate::store::input::{Input, is_url};
use crate::store::staging::flush;
use crate::{Error, ErrorKind, Remedy, Result, ensure, error};

/// Refuses a URL, which a file system would only call missing.
pub fn check_local(path: &Path) -> Result<()> {
    ensure!(!is_url(path), InvalidInput, "must be on a disk, and cannot be a URL");
    Ok(())
}

/// Reads at most `max_bytes` of text in UTF-8, UTF-16 or Windows-1252.
pub fn read_text(input: &Input, max_bytes: u64) -> Result<String> {
    let (mut file, mut bytes) = (input.open()?, Vec::new());
    let size = file.size()?;
    ensure!(
        size <= max_bytes,
        InvalidInput,
        "holds {size} bytes; the limit is {} MiB",
        max_bytes >> 20
    );
    file.read_to_end(&mut bytes)?;
    Ok(decode_text(&bytes))
}

/// Text in UTF-8, UTF-16 or Windows-1252, which includes Latin-1.
///
/// A statistical detector would do worse here: chardetng takes the Latin-1 heading `x (µm)` for Big5.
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

/// How a file of the user's is written.
#[derive(Clone, Copy, Debug)]
pub struct Saving {
    /// Whether it may replace a file.
    pub overwrite: bool,
    /// Whether to return only once the file would survive a power cut.
    pub sync: bool,
}

impl Saving {
    /// Fails if something at `place` must not be replaced. [`save`] checks this too.
    pub fn check(self, place: &Input) -> Result<()> {
        let name = place.display();
        match place.stat() {
            Ok(None) => Err(error!(InvalidInput, "{name}: is a directory; give a file's name")),
            Ok(Some(_)) if self.overwrite => Ok(()),
            Ok(Some(_)) => Err(exists_already(place)),
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(()),
            // Credentials may allow writing alone.
            Err(error) if error.kind() == ErrorKind::PermissionDenied && self.overwrite => Ok(()),
            Err(error) => Err(error.at(name)),
        }
    }
}

fn exists_already(path: &Path) -> Error {
    error!(AlreadyExists, "{}: exists already", path.display())
        .suggest("choose another path, or pass {}", [Remedy::switch("overwrite")])
}

/// Stores what `write` makes at `place`, whole or not at all.
pub fn save<T>(
    place: &Input,
    saving: Saving,
    write: impl FnOnce(&mut File) -> Result<T>,
) -> Result<T> {
    saving.check(place)?;
    if is_url(place) { upload(place, saving, write) } else { save_on_disk(place, saving, write) }
}

fn save_on_disk<T>(
    path: &Path,
    saving: Saving,
    write: impl FnOnce(&mut File) -> Result<T>,
) -> Result<T> {
    let failed = |error: std::io::Error| match error.kind() {
        std::io::ErrorKind::AlreadyExists => exists_already(path),
        _ => Error::from(error).at(path.display()),
    };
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
    flush(file.as_file(), saving.sync).map_err(failed)?;
    // A file may have appeared while ours was being written.
    let named = if saving.overwrite { file.persist(path) } else { file.persist_noclobber(path) };
    named.map_err(|error| failed(error.error))?;
    if saving.sync {
        match flush_directory(folder) {
            // A drop box takes files, and cannot be opened.
            Err(error) if error.kind() == std::io::ErrorKind::PermissionDenied => {}
            flushed => flushed.map_err(failed)?,
        }
    }
    Ok(result)
}

/// The file waits in the system's temporary directory until it is whole.
fn upload<T>(
    place: &Input,
    saving: Saving,
    write: impl FnOnce(&mut File) -> Result<T>,
) -> Result<T> {
    let store = place.place()?.writable();
    store.check_writable()?;
    let mut file =
        tempfile::tempfile().map_err(|error| Error::from(error).at("the scratch file"))?;
    let result = write(&mut file)?;
    // An upload in parts cannot be conditional, so look again as late as possible.
    if !saving.overwrite {
        saving.check(place)?;
    }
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

#[test]
fn text_is_read_as_people_save_it() {
    let text = "file;x (µm);größe";
    let units =
        |order: fn(u16) -> [u8; 2], text: &str| text.encode_utf16().flat_map(order).collect();
    let saved: [Vec<u8>; 5] = [
        format!("\u{feff}{text}\u{1a}").into(),
        encoding_rs::WINDOWS_1252.encode(text).0.into(),
        units(u16::to_le_bytes, text),
        units(u16::to_be_bytes, text),
        units(u16::to_be_bytes, &format!("\u{feff}{text}")),
    ];
    saved.iter().for_each(|bytes| assert_eq!(decode_text(bytes), text));
}

#[test]
fn a_file_that_appears_meanwhile_is_kept() {
    let folder = tempfile::tempdir().unwrap();
    let place = super::input::Inputs::default().at(folder.path().join("out"));
    let race = |_: &mut File| Ok(std::fs::write(&*place, "theirs")?);
    let refused = save(&place, Saving { overwrite: false, sync: true }, race).unwrap_err();
    assert_eq!(refused.kind(), ErrorKind::AlreadyExists);
    assert_eq!(std::fs::read(&*place).unwrap(), b"theirs");
    assert_eq!(folder.path().read_dir().unwrap().count(), 1);
}
