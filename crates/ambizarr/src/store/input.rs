//! The files that a user gives as input: on a disk, or behind a URL and read by ranges.

use std::collections::{HashMap, VecDeque};
use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};
use std::ops::Deref;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};
use std::time::UNIX_EPOCH;

use super::backend::Backend;
use super::disk::read_some;
use super::{First, Object, Store, StoreOptions};
use crate::buffer::Blob;
use crate::support::parallel::lock;
use crate::support::secrets::mask_url;
use crate::{Error, ErrorKind, Result, ensure, error};

/// A request fetches at least the first size. While reads follow each other, it doubles up to the
/// second.
const WINDOW_BYTES: [u64; 2] = [64 << 10, 8 << 20];
const MAX_HELD_BYTES: usize = 16 << 20;

/// How to reach URLs. Its clones share their connections.
#[derive(Clone, Default)]
pub struct Inputs(Arc<(StoreOptions, Mutex<Backends>)>);

type Backends = HashMap<String, Arc<dyn Backend>>;

/// A file or folder, which need not exist. Its path holds no secret, and so may be shown and recorded.
#[derive(Clone)]
pub struct Input {
    path: PathBuf,
    inputs: Inputs,
}

/// What changes when a file does.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct FileStat {
    pub size: u64,
    /// On a disk, its time in nanoseconds. Elsewhere, a digest of its tag.
    pub version: u64,
}

pub fn is_url(path: &Path) -> bool {
    path.to_str().is_some_and(|text| text.contains("://"))
}

/// The same place, spelled so that it is found from any directory.
pub fn absolute(path: &Path) -> PathBuf {
    let on_disk = (!is_url(path)).then(|| std::path::absolute(path).ok());
    on_disk.flatten().unwrap_or_else(|| path.to_owned())
}

impl Store {
    /// Reaches inputs with this store's settings.
    #[doc(hidden)]
    pub fn inputs(&self) -> Inputs {
        Inputs::new(StoreOptions { settings: self.settings.to_vec(), ..Default::default() })
    }
}

impl Inputs {
    pub fn new(options: StoreOptions) -> Self {
        Self(Arc::new((options.read_only(true), Mutex::default())))
    }

    pub fn at(&self, path: impl Into<PathBuf>) -> Input {
        let path = path.into();
        let url = path.to_str().filter(|text| text.starts_with("file://"));
        let local = url.and_then(|text| url::Url::parse(text).ok()?.to_file_path().ok());
        let masked = || path.to_str().map(|text| mask_url(text).into());
        Input { path: local.or_else(masked).unwrap_or(path), inputs: self.clone() }
    }
}

impl Input {
    /// Another file, reached in the same way.
    pub fn at(&self, path: impl Into<PathBuf>) -> Self {
        self.inputs.at(path)
    }

    /// The same place as a store that is only read.
    pub fn store(&self) -> Result<Store> {
        super::zipped::enter(self.place()?, &self.inputs.0.0)
    }

    /// The same, but a zipped file is only an object.
    pub(super) fn place(&self) -> Result<Store> {
        // A secret has been masked by now, so the URL would not work.
        let text = self.path.to_string_lossy();
        let has_secret =
            text.contains("://***@") || text.ends_with("?***") || text.ends_with("#***");
        ensure!(
            !(is_url(&self.path) && has_secret),
            InvalidInput,
            "a file's URL cannot hold a query or a password; use the object store's own URL, and \
             give its credentials as storage options"
        );
        let (options, backends) = &*self.inputs.0;
        let mut store = options.open_outside(&self.path)?;
        if store.is_remote() {
            let root = store.backend.locate("");
            store.backend = lock(backends).entry(root).or_insert(store.backend).clone();
        }
        Ok(store)
    }

    fn object(&self) -> Result<Box<dyn Object>> {
        let store = self.place()?;
        let open = || store.backend.open(&store.prefix, First::Head(WINDOW_BYTES[0]));
        let found = if store.prefix.is_empty() { None } else { open()? };
        found.ok_or_else(|| error!(NotFound, "no such object"))
    }

    pub fn open(&self) -> Result<InputFile> {
        let content = match is_url(&self.path) {
            true => Content::Remote(self.object()?.into(), Mutex::default()),
            false => Content::Local(File::open(&self.path)?),
        };
        Ok(InputFile { content, position: Mutex::new(0) })
    }

    /// The zipped OME-Zarr that this path leads into, if it does.
    pub fn zipped_above(&self) -> Option<Self> {
        let named = self.path.ancestors().skip(1).filter(|own| super::is_named_ozx(own));
        named.map(|own| self.at(own)).find(|own| matches!(own.stat(), Ok(Some(_))))
    }

    /// `None` for a folder. A path within a zipped OME-Zarr changes when that file does.
    pub fn stat(&self) -> Result<Option<FileStat>> {
        if let Some(file) = self.zipped_above() {
            return file.stat();
        }
        if !is_url(&self.path) {
            let metadata = self.path.metadata()?;
            return Ok((!metadata.is_dir()).then(|| FileStat::from(&metadata)));
        }
        match self.object() {
            Ok(object) => Ok(Some(FileStat { size: object.size(), version: object.version() })),
            Err(error) if error.kind() == ErrorKind::NotFound && !self.place()?.is_unlisted() => {
                self.entries()?.first().map(|_| None).ok_or(error)
            }
            Err(error) => Err(error),
        }
    }

    pub fn exists(&self) -> bool {
        self.stat().is_ok()
    }

    pub fn is_dir(&self) -> bool {
        matches!(self.stat(), Ok(None))
    }

    /// What is directly in a folder, in order, and whether each is a folder.
    pub fn entries(&self) -> Result<Vec<(Self, bool)>> {
        let mut entries: Vec<(PathBuf, bool)> = if is_url(&self.path) {
            let listed = self.place()?.list("", false)?.into_iter();
            listed.map(|entry| (self.below(&entry.name), entry.size.is_none())).collect()
        } else {
            let entry = |entry: io::Result<std::fs::DirEntry>| {
                let (path, kind) = entry.and_then(|own| Ok((own.path(), own.file_type()?)))?;
                let is_dir = kind.is_dir() || (kind.is_symlink() && path.is_dir());
                Ok((path, is_dir))
            };
            self.path.read_dir()?.map(entry).collect::<io::Result<_>>()?
        };
        entries.sort();
        Ok(entries.into_iter().map(|(path, is_dir)| (self.at(path), is_dir)).collect())
    }

    /// Every file below a folder, in order.
    pub fn files(&self) -> Result<Vec<(Self, FileStat)>> {
        let mut files = Vec::new();
        if is_url(&self.path) {
            for entry in self.place()?.list("", true)? {
                let stat = FileStat { size: entry.size.unwrap_or(0), version: entry.version };
                files.push((self.at(self.below(&entry.name)), stat));
            }
            files.sort_by(|a, b| a.0.path.cmp(&b.0.path));
            return Ok(files);
        }
        for (entry, _) in self.entries()? {
            match entry.stat()? {
                Some(stat) => files.push((entry, stat)),
                None => files.extend(entry.files()?),
            }
        }
        Ok(files)
    }

    /// A URL's parts are joined by slashes on every system.
    fn below(&self, name: &str) -> PathBuf {
        format!("{}/{name}", self.path.to_string_lossy().trim_end_matches('/')).into()
    }
}

impl Deref for Input {
    type Target = Path;

    fn deref(&self) -> &Path {
        &self.path
    }
}

impl std::fmt::Debug for Input {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.path.fmt(f)
    }
}

impl From<&std::fs::Metadata> for FileStat {
    fn from(metadata: &std::fs::Metadata) -> Self {
        let time = metadata.modified().ok().and_then(|time| time.duration_since(UNIX_EPOCH).ok());
        Self { size: metadata.len(), version: time.map_or(0, |time| time.as_nanos() as u64) }
    }
}

/// One version of an input, open for reading.
pub struct InputFile {
    content: Content,
    position: Mutex<u64>,
}

enum Content {
    Local(File),
    /// With the stretches that were last fetched, and where each starts.
    Remote(Arc<dyn Object>, Mutex<VecDeque<(u64, Blob)>>),
}

impl InputFile {
    pub(super) fn of(object: Arc<dyn Object>) -> Self {
        Self { content: Content::Remote(object, Mutex::default()), position: Mutex::new(0) }
    }

    pub fn size(&self) -> Result<u64> {
        Ok(match &self.content {
            Content::Local(file) => file.metadata()?.len(),
            Content::Remote(object, _) => object.size(),
        })
    }

    /// Reads some bytes, and none only at the end.
    pub fn read_at(&self, offset: u64, into: &mut [u8]) -> io::Result<usize> {
        let (object, mut held) = match &self.content {
            Content::Local(file) => return read_some(file, offset, into),
            Content::Remote(object, held) => (object, lock(held)),
        };
        if offset >= object.size() || into.is_empty() {
            return Ok(0);
        }
        let end = |(start, bytes): &(u64, Blob)| start + bytes.len() as u64;
        let at = match held.iter().rposition(|own| (own.0..end(own)).contains(&offset)) {
            Some(at) => at,
            None => {
                let ([least, most], wanted) = (WINDOW_BYTES, into.len() as u64);
                let follows = |own: &&_| (end(own)..end(own) + least).contains(&offset);
                let doubled = held.iter().rfind(follows).map_or(0, |own| 2 * own.1.len() as u64);
                let stop = object.size().min(offset + doubled.max(wanted).clamp(least, most));
                // The first bytes came with the opening request.
                let stop = if offset < least { stop.min(least) } else { stop };
                let bytes = object.read(offset..stop).map_err(io::Error::other)?;
                while held.iter().map(|own| own.1.len()).sum::<usize>() + bytes.len()
                    > MAX_HELD_BYTES
                {
                    held.pop_front();
                }
                held.push_back((offset, bytes));
                held.len() - 1
            }
        };
        (&held[at].1[(offset - held[at].0) as usize..]).read(into)
    }
}

impl Read for &InputFile {
    fn read(&mut self, into: &mut [u8]) -> io::Result<usize> {
        let mut position = lock(&self.position);
        self.read_at(*position, into).inspect(|&count| *position += count as u64)
    }
}

impl Seek for &InputFile {
    fn seek(&mut self, to: SeekFrom) -> io::Result<u64> {
        let mut position = lock(&self.position);
        let next = match to {
            SeekFrom::Start(at) => Some(at),
            SeekFrom::Current(by) => position.checked_add_signed(by),
            SeekFrom::End(by) => {
                self.size().map_err(io::Error::other::<Error>)?.checked_add_signed(by)
            }
        };
        *position = next.ok_or(io::ErrorKind::InvalidInput)?;
        Ok(*position)
    }
}

impl Read for InputFile {
    fn read(&mut self, into: &mut [u8]) -> io::Result<usize> {
        (&*self).read(into)
    }
}

impl Seek for InputFile {
    fn seek(&mut self, to: SeekFrom) -> io::Result<u64> {
        (&*self).seek(to)
    }
}
