//! The groups of an HDF5 file, with their attributes and links.
//!
//! The library passes over links that name a path or another file, and replaces each byte beyond
//! ASCII in an array of characters. We find both in the bytes that the library read for the call.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;
use std::sync::{Arc, Mutex};

use ambizarr::internal::input::Input;
use ambizarr::internal::parallel::lock;
use ambizarr::{Error, Result, ensure, error};
use hdf5_pure::{Dataset, FormatError};
use openreadout_hdf5::h5util::attrs_text;

use crate::error::damaged;
use crate::formats::source::Source;

/// How many links may lead to one object, as in HDF5's own library.
const MAX_LINKS: u32 = 16;
/// The superblock's flags while a writer has the file open.
const OPEN_FOR_WRITING: u32 = 1;
const SOFT_LINK: u8 = 1;
const EXTERNAL_LINK: u8 = 64;

/// Attributes, as text.
pub(super) type Attributes = BTreeMap<String, String>;

/// An open file, which notes the bytes that the library reads.
#[derive(Clone)]
pub(super) struct File {
    pub path: Input,
    pub source: Source,
    seen: Arc<Mutex<Vec<u8>>>,
}

impl File {
    /// The result of a call to the library, and the bytes that it read.
    fn watch<T>(&self, call: impl FnOnce() -> T) -> (T, Vec<u8>) {
        lock(&self.seen).clear();
        let result = call();
        (result, std::mem::take(&mut *lock(&self.seen)))
    }

    /// The file that a link names. An absolute path is the writer's, so only its last part counts.
    fn linked(&self, name: &str) -> Input {
        let name = name.replace('\\', "/");
        let is_absolute = name.starts_with('/') || name.contains(':');
        let name = if is_absolute { name.rsplit('/').next().unwrap_or_default() } else { &name };
        let folder = self.path.parent().unwrap_or(Path::new(""));
        self.path.at(folder.join(name.trim_start_matches("./")))
    }
}

impl hdf5_pure::Source for File {
    fn len(&self) -> u64 {
        self.source.size
    }

    fn read_at(&self, offset: u64, into: &mut [u8]) -> Result<(), FormatError> {
        let read = self.source.bytes.read_exact_at(offset, into);
        read.map_err(|error| FormatError::Source(error.to_string()))?;
        lock(&self.seen).extend_from_slice(into);
        Ok(())
    }
}

#[derive(Clone)]
pub(super) struct Group {
    file: File,
    root: hdf5_pure::Group,
    group: hdf5_pure::Group,
}

/// The library's way to look up one kind of object.
type Lookup<T> = fn(&hdf5_pure::Group, &str) -> Result<T, hdf5_pure::Error>;

impl Group {
    /// The root of a file that is whole, and that its writer has closed.
    pub fn open(path: &Input) -> Result<Self> {
        let file = File { path: path.clone(), source: Source::open(path)?, seen: Arc::default() };
        let opened = hdf5_pure::File::from_source(file.clone()).map_err(failed)?;
        // The library looks at the flags only in the newest kind of superblock.
        ensure!(opened.superblock().consistency_flags != OPEN_FOR_WRITING, still_open());
        file.source.check_holds(0, opened.superblock().eof_address)?;
        Ok(Self { file, root: opened.root(), group: opened.root() })
    }

    pub fn attributes(&self) -> Result<Attributes> {
        let (attributes, seen) = self.file.watch(|| self.group.attrs());
        let mut attributes = attrs_text(&attributes.map_err(failed)?);
        for (name, text) in &mut attributes {
            if let Some(stored) = stored_text(&seen, name, text) {
                *text = stored;
            }
        }
        Ok(attributes)
    }

    /// The names of the groups and links in it that start with `prefix`.
    pub fn names(&self, prefix: &str) -> Result<BTreeSet<String>> {
        let (groups, seen) = self.file.watch(|| self.group.groups());
        let links = links(&seen).map(|link| link.name.to_owned());
        let names = groups.map_err(failed)?.into_iter().chain(links);
        Ok(names.filter(|name| name.starts_with(prefix)).collect())
    }

    pub fn group(&self, name: &str) -> Result<Option<Self>> {
        let found = self.find(name, hdf5_pure::Group::group, &mut 0)?;
        Ok(found.map(|(parent, group)| Self { group, ..parent }))
    }

    /// A dataset, after the file that holds it.
    pub fn dataset(&self, name: &str) -> Result<Option<(File, Dataset)>> {
        let found = self.find(name, hdf5_pure::Group::dataset, &mut 0)?;
        Ok(found.map(|(parent, dataset)| (parent.file, dataset)))
    }

    /// An object, after the group that holds it. `followed` counts the links on the way.
    fn find<T>(
        &self,
        name: &str,
        lookup: Lookup<T>,
        followed: &mut u32,
    ) -> Result<Option<(Self, T)>> {
        let (found, seen) = self.file.watch(|| lookup(&self.group, name));
        if !matches!(found, Err(hdf5_pure::Error::Format(FormatError::PathNotFound(_)))) {
            return Ok(Some((self.clone(), found.map_err(failed)?)));
        }
        let Some(link) = links(&seen).find(|link| link.name == name) else { return Ok(None) };
        *followed += 1;
        ensure!(*followed <= MAX_LINKS, damaged("its links lead in a circle"));
        let mut parent = match link.file {
            Some(file) => self.open_linked(file)?,
            None if link.path.starts_with('/') => Self { group: self.root.clone(), ..self.clone() },
            None => self.clone(),
        };
        let file = parent.file.path.clone();
        let dangling =
            || error!(InvalidInput, "links to `{}`, which {} lacks", link.path, file.display());
        let mut steps: Vec<_> = link.path.split('/').filter(|step| !step.is_empty()).collect();
        let last = steps.pop().unwrap_or(".");
        for step in steps {
            let found = parent.find(step, hdf5_pure::Group::group, followed)?;
            let (above, group) = found.ok_or_else(dangling)?;
            parent = Self { group, ..above };
        }
        parent.find(last, lookup, followed)?.ok_or_else(dangling).map(Some)
    }

    fn open_linked(&self, name: &str) -> Result<Self> {
        let path = self.file.linked(name);
        ensure!(
            path.exists(),
            error!(InvalidInput, "has an external link to {}, which is missing", path.display())
                .advise("bring that file")
        );
        Self::open(&path).map_err(|error| error.at(path.display()))
    }
}

pub(super) fn failed(error: hdf5_pure::Error) -> Error {
    match error {
        hdf5_pure::Error::FileMarkedInUse(_) => still_open(),
        hdf5_pure::Error::Format(FormatError::UnsupportedExternalStorage) => {
            unsupported("external storage")
        }
        hdf5_pure::Error::Format(FormatError::InvalidLayoutVersion(5)) => {
            error!(InvalidInput, "has the layout of HDF5 2.0, which is unsupported").advise(
                "write it again for HDF5 1.10, as h5py does with `libver=(\"v110\", \"v110\")`",
            )
        }
        other => damaged(other),
    }
}

/// The refusal of a way to store pixels that Imaris itself does not use.
pub(super) fn unsupported(what: impl std::fmt::Display) -> Error {
    error!(InvalidInput, "uses HDF5's {what}, which is unsupported").advise(
        "write it again with chunks of a fixed extent, and with gzip, LZ4 or no compression",
    )
}

fn still_open() -> Error {
    error!(InvalidInput, "is still being written, or its writer did not close it")
        .advise("if the writer has stopped, HDF5's `h5clear -s` marks it as closed")
}

/// A link to a path, in this file or in another.
struct Link<'a> {
    name: &'a str,
    file: Option<&'a str>,
    path: &'a str,
}

/// The soft and external links among some bytes, in the form of HDF5's Link Message.
fn links(bytes: &[u8]) -> impl Iterator<Item = Link<'_>> {
    (0..bytes.len()).filter_map(|at| {
        let &[1, flags, kind @ (SOFT_LINK | EXTERNAL_LINK), ref rest @ ..] = &bytes[at..] else {
            return None;
        };
        // Bit 3 announces the kind, bit 2 a creation order, and bit 4 a character set.
        let skipped = usize::from(flags & 4 != 0) * 8 + usize::from(flags & 16 != 0);
        let rest = rest.get(skipped..).filter(|_| flags & 0b1110_1000 == 8)?;
        let (name, rest) = counted(rest, 1 << (flags & 3))?;
        let (target, _) = counted(rest, 2)?;
        if kind == SOFT_LINK {
            return Some(Link { name, file: None, path: target });
        }
        let (file, path) = target.strip_prefix('\0')?.strip_suffix('\0')?.split_once('\0')?;
        Some(Link { name, file: Some(file), path })
    })
}

/// Text that follows its length of `width` bytes, and the bytes after it.
fn counted(bytes: &[u8], width: usize) -> Option<(&str, &[u8])> {
    let (length, rest) = bytes.split_at_checked(width)?;
    let length = length.iter().rfold(0, |value, &byte| value << 8 | usize::from(byte));
    let (text, rest) = rest.split_at_checked(length)?;
    Some((std::str::from_utf8(text).ok()?, rest))
}

/// The UTF-8 or Latin-1 text of an attribute, if the library has replaced some of its bytes.
fn stored_text(seen: &[u8], name: &str, lossy: &str) -> Option<String> {
    /// An attribute's type and shape lie between its name and its value, and take less than this.
    const GAP: usize = 128;
    let wanted: Vec<_> =
        lossy.contains(char::REPLACEMENT_CHARACTER).then(|| lossy.chars())?.collect();
    let fits = |window: &&[u8]| {
        window.iter().zip(&wanted).all(|(&byte, &own)| match byte.is_ascii() {
            true => own == char::from(byte),
            false => own == char::REPLACEMENT_CHARACTER,
        })
    };
    let key = [name.as_bytes(), b"\0"].concat();
    let mut tails = (0..seen.len()).filter_map(|at| seen[at..].strip_prefix(&key[..]));
    let stored = tails.find_map(|tail| tail.windows(wanted.len()).take(GAP).find(fits))?;
    let as_latin = |_| stored.iter().copied().map(char::from).collect::<String>();
    Some(String::from_utf8(stored.to_vec()).unwrap_or_else(as_latin))
}
