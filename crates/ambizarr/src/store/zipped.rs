//! A tree in one ZIP file, as OME-Zarr's RFC 9 describes it. It is written whole, and then only read.
//!
//! A store keeps to the version of the file that it first read.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::File;
use std::io::{BufWriter, Write};
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, OnceLock};

use zip::result::ZipError;
use zip::write::SimpleFileOptions;
use zip::{CompressionMethod, ZipArchive, ZipWriter};

use super::backend::{Backend, Decide, Entry, First, Object, Piece, join, pour};
use super::files::{Saving, save};
use super::input::{InputFile, absolute};
use super::{Revision, Store, StoreOptions, digest, disk};
use crate::buffer::Blob;
use crate::support::parallel::{checkpoint, lock, wait_for};
use crate::support::process::PerProcess;
use crate::support::{limits, notify};
use crate::{Error, ErrorKind, Result, ensure, error};

const ROOT_DOCUMENTS: [&str; 3] = ["zarr.json", ".zgroup", ".zarray"];
/// A ZIP file's last record starts within this distance of its end.
const TAIL_BYTES: u64 = 22 + 0xffff;
/// An entry's own header, up to the lengths of its name and its extra field.
const HEADER_BYTES: u64 = 30;
/// Deflate expands its input by no more than this.
const BEST_RATIO: u64 = 1032;

pub(crate) struct Zipped {
    /// The place of the file itself.
    file: Store,
    /// The same, as an absolute path or a URL.
    path: PathBuf,
    sync: bool,
    archive: PerProcess<Mutex<Option<Arc<Archive>>>>,
}

/// One version of the file, with its directory.
struct Archive {
    file: Arc<dyn Object>,
    members: BTreeMap<String, Member>,
}

struct Member {
    header: u64,
    /// Where its bytes start, which only its own header tells.
    start: OnceLock<u64>,
    stored_size: u64,
    size: u64,
    checksum: u32,
    method: CompressionMethod,
}

/// A member that is open.
struct Opened {
    file: Arc<dyn Object>,
    range: Range<u64>,
    checksum: u32,
    /// All of it, if it was deflated.
    inflated: Option<bytes::Bytes>,
}

/// Whether a path is named as a zipped OME-Zarr.
pub fn is_named_ozx(path: &Path) -> bool {
    path.extension().is_some_and(|own| own.eq_ignore_ascii_case("ozx"))
}

/// The place within a zipped file that `store` is, or else `store` itself.
pub(super) fn enter(store: Store, options: &StoreOptions) -> Result<Store> {
    let whole =
        PathBuf::from(if store.is_remote() { store.prefix.clone() } else { store.locate("") });
    for above in whole.ancestors().filter(|own| is_named_ozx(own)) {
        // Releases up to 0.2.0 made folders of such names.
        let (file, path, is_a_folder) = if store.is_remote() {
            let file = Store { prefix: above.to_string_lossy().into_owned(), ..store.clone() };
            let is_a_folder = file.get(ROOT_DOCUMENTS[0]).is_ok_and(|own| own.is_some());
            (file.clone(), file.to_string().into(), is_a_folder)
        } else {
            (options.open_outside(above)?, absolute(above), above.is_dir())
        };
        if !is_a_folder {
            let names = whole.iter().skip(above.iter().count()).map(|own| own.to_string_lossy());
            let prefix = Vec::from_iter(names).join("/");
            let zipped = Zipped { file, path, sync: !options.no_sync, archive: PerProcess::new() };
            return Ok(Store { backend: Arc::new(zipped), prefix, ..store });
        }
    }
    Ok(store)
}

impl Store {
    /// The zipped file that this place is the root of, if it is one.
    pub(crate) fn zipped(&self) -> Option<&Zipped> {
        self.backend.as_zipped().filter(|_| self.prefix.is_empty())
    }
}

impl Zipped {
    /// Writes the file, whole or not at all. `make` stores the tree in a scratch folder, and gives
    /// the file's comment.
    pub fn save(&self, overwrite: bool, make: impl FnOnce(&Store) -> Result<String>) -> Result<()> {
        let (place, saving) =
            (self.file.inputs().at(&self.path), Saving { overwrite, sync: self.sync });
        ensure!(!self.file.read_only, PermissionDenied, "{}: opened read-only", self.file);
        save(&place, saving, |file| {
            let beside = self.path.parent().filter(|_| !self.is_remote());
            let beside = beside.map_or_else(std::env::temp_dir, Path::to_owned);
            let scratch = tempfile::Builder::new().prefix(".ambizarr-").tempdir_in(beside)?;
            let options = Store::options().sync(false).storage_option("single_machine", "true");
            let tree = options.open(scratch.path().join("tree"))?;
            let comment = make(&tree)?;
            pack(&tree, &comment, file).map_err(|error| error.at(&self.file))
        })?;
        lock(self.archive.get(Mutex::default)).take();
        Ok(())
    }

    /// `None` while there is no file.
    fn archive(&self) -> Result<Option<Arc<Archive>>> {
        let mut known = wait_for(self.archive.get(Mutex::default))?;
        if known.is_none() {
            let file: Option<Arc<dyn Object>> = match self.is_remote() {
                true => self
                    .file
                    .backend
                    .open(&self.file.prefix, First::Tail(TAIL_BYTES))?
                    .map(Arc::from),
                false => disk::open(self.path.clone())?.map(|own| Arc::new(own) as _),
            };
            *known = file.map(Archive::read).transpose()?.map(Arc::new);
        }
        Ok(known.clone())
    }
}

/// Moves the objects of `tree` into `file`: the metadata first, from the root down.
fn pack(tree: &Store, comment: &str, file: &mut File) -> Result<()> {
    let name_of = |key: &str| key.rsplit('/').next().unwrap_or(key).to_owned();
    let mut keys = Vec::from_iter(tree.list("", true)?.into_iter().map(|entry| entry.name));
    keys.retain(|key| !name_of(key).starts_with(".ambizarr"));
    if let Some(inner) = keys.iter().find(|key| is_named_ozx(Path::new(key))) {
        return Err(error!(
            InvalidInput,
            "would hold {inner}, and no zipped OME-Zarr may lie in another"
        )
        .advise("move that file out of the source first"));
    }
    keys.sort_by_cached_key(|key| match name_of(key) == ROOT_DOCUMENTS[0] {
        true => (key.matches('/').count(), key.clone()),
        false => (usize::MAX, key.clone()),
    });
    let options =
        SimpleFileOptions::default().compression_method(CompressionMethod::Stored).large_file(true);
    let mut writer = ZipWriter::new(BufWriter::new(file));
    writer.set_comment(comment).map_err(from_zip)?;
    for (done, key) in keys.iter().enumerate() {
        checkpoint()?;
        let object = tree.open_object(key, First::Whole)?;
        writer.start_file(key, options).map_err(from_zip)?;
        pour(&*object.ok_or_else(|| error!(NotFound, "{key} has vanished"))?, &mut writer)?;
        // So the tree and the file never both take their full space.
        tree.delete(key)?;
        notify::progress("objects", done as u64 + 1, keys.len() as u64);
    }
    Ok(writer.finish().map_err(from_zip)?.flush()?)
}

fn from_zip(error: ZipError) -> Error {
    match error {
        ZipError::Io(error) if error.kind() != std::io::ErrorKind::UnexpectedEof => error.into(),
        other => error!(Corrupt, "its ZIP file cannot be read: {other}"),
    }
}

impl Archive {
    fn read(file: Arc<dyn Object>) -> Result<Self> {
        // The library would search a file that has been cut short back to its start.
        let tail = file.read(file.size().saturating_sub(TAIL_BYTES)..file.size())?;
        ensure!(
            tail.windows(4).any(|own| own == b"PK\x05\x06"),
            Corrupt,
            "its file is no ZIP file, or has been cut short; make or fetch it again"
        );
        let directory = ZipArchive::new(InputFile::of(file.clone())).map_err(from_zip)?.metadata();
        let mut members = BTreeMap::new();
        for at in 0..directory.len() {
            let own = directory.entry(at).map_err(from_zip)?;
            ensure!(!own.encrypted(), Unsupported, "its ZIP file is encrypted; unzip it first");
            let name = String::from_utf8_lossy(own.name_raw()).replace('\\', "/");
            let member = Member {
                header: own.header_start(),
                start: OnceLock::new(),
                stored_size: own.compressed_size(),
                size: own.size(),
                checksum: own.crc32(),
                method: own.compression(),
            };
            if !name.ends_with('/') && !name.starts_with("__MACOSX/") {
                members.insert(name.trim_start_matches("./").to_owned(), member);
            }
        }
        // People zip a tree's folder rather than its content.
        let first = members.keys().next().and_then(|name| name.split_inclusive('/').next());
        let folder = first.map(str::to_owned).filter(|folder| {
            ROOT_DOCUMENTS.iter().any(|name| members.contains_key(&format!("{folder}{name}")))
                && members.keys().all(|name| name.starts_with(folder))
        });
        let skipped = folder.map_or(0, |folder| folder.len());
        let members = members.into_iter().map(|(name, own)| (name[skipped..].to_owned(), own));
        Ok(Self { file, members: members.collect() })
    }

    fn open(&self, member: &Member) -> Result<Opened> {
        let within = |start: u64, length| {
            let end = start.checked_add(length).filter(|end| *end <= self.file.size());
            end.map(|end| start..end).ok_or_else(|| error!(Corrupt, "lies outside its ZIP file"))
        };
        let start = match member.start.get() {
            Some(start) => *start,
            None => {
                let header = self.file.read(within(member.header, HEADER_BYTES)?)?;
                ensure!(header.starts_with(b"PK\x03\x04"), Corrupt, "has a damaged ZIP header");
                let length =
                    |at: usize| u64::from(u16::from_le_bytes([header[at], header[at + 1]]));
                *member.start.get_or_init(|| member.header + HEADER_BYTES + length(26) + length(28))
            }
        };
        let range = within(start, member.stored_size)?;
        let inflated = if member.method == CompressionMethod::STORE {
            None
        } else {
            Some(member.inflate(&*self.file, range.clone())?)
        };
        Ok(Opened { file: self.file.clone(), range, checksum: member.checksum, inflated })
    }
}

impl Member {
    fn inflate(&self, file: &dyn Object, range: Range<u64>) -> Result<bytes::Bytes> {
        let unzip = |why: &str| error!(Unsupported, "{why}; unzip the file first");
        ensure!(
            self.method == CompressionMethod::DEFLATE,
            unzip("is zipped by a method other than Deflate")
        );
        ensure!(
            self.size.max(self.stored_size) <= limits::CHUNK_BYTES as u64,
            unzip("is deflated, and over the limit of 2 GiB")
        );
        let mut bytes = vec![0; self.size.min(self.stored_size * BEST_RATIO) as usize];
        let length =
            libdeflater::Decompressor::new().deflate_decompress(&file.read(range)?, &mut bytes);
        ensure!(length.is_ok_and(|own| own as u64 == self.size), damaged());
        ensure!(libdeflater::crc32(&bytes) == self.checksum, damaged());
        Ok(bytes.into())
    }
}

fn damaged() -> Error {
    Error::new(ErrorKind::Corrupt, "is damaged: it does not match the checksum in its ZIP file")
}

fn only_read() -> Error {
    error!(PermissionDenied, "is a zipped OME-Zarr, which cannot be changed")
        .advise("work on a directory; `copy` turns either into the other")
}

impl Backend for Zipped {
    fn locate(&self, key: &str) -> String {
        join(&self.file.locate(""), key)
    }

    fn identify(&self, key: &str) -> String {
        join(&self.file.backend.identify(&self.file.prefix), key)
    }

    fn address(&self, key: &str) -> String {
        join(&self.path.to_string_lossy(), key)
    }

    fn is_remote(&self) -> bool {
        self.file.is_remote()
    }

    fn as_zipped(&self) -> Option<&Self> {
        Some(self)
    }

    fn check_safe_to_write(&self) -> Result<()> {
        Err(only_read())
    }

    fn open(&self, key: &str, _: First) -> Result<Option<Box<dyn Object>>> {
        let Some(archive) = self.archive()? else { return Ok(None) };
        let Some(member) = archive.members.get(key) else { return Ok(None) };
        Ok(Some(Box::new(archive.open(member)?)))
    }

    fn update(&self, _: &str, _: &mut Decide) -> Result<()> {
        Err(only_read())
    }

    fn put(&self, _: &str, _: Vec<Piece>) -> Result<()> {
        Err(only_read())
    }

    fn delete(&self, _: &str) -> Result<()> {
        Err(only_read())
    }

    fn list(&self, directory: &str, deep: bool) -> Result<Vec<Entry>> {
        let Some(archive) = self.archive()? else { return Ok(Vec::new()) };
        let prefix = if directory.is_empty() { String::new() } else { format!("{directory}/") };
        let below = archive.members.range(prefix.clone()..);
        let below = below.map_while(|(key, own)| Some((key.strip_prefix(&prefix)?, own)));
        let entries = below.map(|(name, own)| match name.split_once('/') {
            Some((folder, _)) if !deep => (folder, None, 0),
            _ => (name, Some(own.size), digest(own.checksum)),
        });
        let entry = |(name, size, edition): (&str, _, _)| Entry {
            name: name.to_owned(),
            size,
            version: 0,
            edition,
            touched: None,
        };
        Ok(BTreeSet::from_iter(entries).into_iter().map(entry).collect())
    }
}

impl Object for Opened {
    fn size(&self) -> u64 {
        self.inflated.as_ref().map_or(self.range.end - self.range.start, |own| own.len() as u64)
    }

    fn revision(&self) -> Revision {
        Revision::of((self.file.revision().id, self.range.start))
    }

    fn read(&self, range: Range<u64>) -> Result<Blob> {
        if let Some(inflated) = &self.inflated {
            return Ok(Blob::part_of(inflated, range));
        }
        let is_whole = range == (0..self.size());
        let bytes = self.file.read(self.range.start + range.start..self.range.start + range.end)?;
        ensure!(!is_whole || libdeflater::crc32(&bytes) == self.checksum, damaged());
        Ok(bytes)
    }

    fn is_current(&self) -> Result<bool> {
        Ok(true)
    }
}
