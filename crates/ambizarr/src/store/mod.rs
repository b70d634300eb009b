//! Where objects live.

mod backend;
mod backoff;
mod direct;
mod disk;
mod fence;
pub mod files;
#[allow(missing_docs)]
pub mod input;
mod local;
mod memory;
mod mount;
mod nfs;
mod pieces;
#[cfg(feature = "probe")]
pub mod probe;
mod remote;
mod revision;
mod sharing;
mod staging;
pub mod tasks;
mod withheld;
mod zipped;

use std::fmt;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use backend::Backend;
pub(crate) use backend::{Decide, Entry, First, Hold, Object, Piece, WriteAction, join};
pub use backoff::random;
pub(crate) use backoff::{Backoff, retry_if_replaced};
pub(crate) use direct::Tails;
pub(crate) use disk::read_at;
pub(crate) use fence::{Fence, Moment};
pub(crate) use revision::{Lineage, Revision, digest};
pub(crate) use sharing::Sharing;
pub(crate) use staging::TEMPORARY_SUFFIX;
pub use zipped::is_named_ozx;

use crate::support::foreign::Foreign;
use crate::support::limits;
use crate::{Result, ensure, error};

/// The folder in which a kind keeps records of its own.
pub(crate) const KIND_RECORDS: &str = "ambizarr-ingest";

/// The place of one array or group: a directory, a URL, or memory. Cheap to clone.
#[derive(Clone)]
pub struct Store {
    backend: Arc<dyn Backend>,
    prefix: String,
    read_only: bool,
    /// Those that it was opened with.
    settings: Arc<[(String, String)]>,
}

/// How to open a [`Store`].
///
/// ```
/// let store = ambizarr::Store::options()
///     .storage_option("endpoint", "http://127.0.0.1:9000")
///     .storage_option("skip_signature", "true")
///     .read_only(true)
///     .open("s3://volumes/cell.zarr")?;
/// assert_eq!(store.child("0")?.to_string(), "s3://volumes/cell.zarr/0");
/// # Ok::<(), ambizarr::Error>(())
/// ```
#[derive(Clone, Default)]
pub struct StoreOptions {
    no_sync: bool,
    read_only: bool,
    settings: Vec<(String, String)>,
}

impl StoreOptions {
    /// Whether a write to a disk returns only once it would survive a power cut. On by default.
    #[must_use]
    pub fn sync(self, sync: bool) -> Self {
        Self { no_sync: !sync, ..self }
    }

    /// Refuses every write.
    #[must_use]
    pub fn read_only(self, read_only: bool) -> Self {
        Self { read_only, ..self }
    }

    /// Configures an object store, under the key names of the `object_store` crate.
    ///
    /// A disk has one option. `single_machine=true` says that no other machine writes to the store,
    /// which allows writing on a mount whose locks do not reach other machines.
    #[must_use]
    pub fn storage_option(mut self, key: impl Into<String>, value: impl Into<String>) -> Self {
        self.settings.push((key.into(), value.into()));
        self
    }

    /// Opens a directory or a URL, which need not exist yet. A path may lead into a zipped OME-Zarr,
    /// whose name ends in `.ozx`.
    pub fn open(&self, location: impl AsRef<Path>) -> Result<Store> {
        zipped::enter(self.open_outside(location.as_ref())?, self)
    }

    /// Like [`open`](Self::open), but a zipped file is only an object.
    fn open_outside(&self, location: &Path) -> Result<Store> {
        ensure!(!location.as_os_str().is_empty(), InvalidInput, "the path is empty");
        if let Some(format) = location.to_str().and_then(Foreign::of_url) {
            return Err(format.refusal().at(location.display()));
        }
        let on_disk = |path: &Path| -> Result<(Arc<dyn Backend>, _)> {
            Ok((
                Arc::new(local::Local::new(path, !self.no_sync, self.single_machine()?)?),
                String::new(),
            ))
        };
        let (backend, prefix) = match location.to_str().and_then(|text| text.split_once("://")) {
            None => on_disk(location)?,
            Some(("file", rest)) => {
                let url = url::Url::parse(&format!("file://{rest}")).ok();
                let path = url.and_then(|url| url.to_file_path().ok());
                on_disk(&path.ok_or_else(|| error!(InvalidInput, "file://{rest} is no path"))?)?
            }
            Some((scheme, rest)) => {
                let (remote, prefix) = remote::Remote::new(scheme, rest, &self.settings)?;
                (Arc::new(remote) as _, prefix)
            }
        };
        let settings = self.settings[..].into();
        Ok(Store { backend, prefix, read_only: self.read_only, settings })
    }

    fn single_machine(&self) -> Result<bool> {
        let name = mount::SINGLE_MACHINE;
        let given = self.settings.iter().rfind(|(key, _)| key.eq_ignore_ascii_case(name));
        let parsed = given.map_or(Ok(false), |(_, value)| value.to_lowercase().parse());
        parsed.map_err(|_| error!(InvalidInput, "the storage option `{name}` is true or false"))
    }
}

impl Store {
    /// Opens a directory or a URL with the default options.
    pub fn open(location: impl AsRef<Path>) -> Result<Self> {
        Self::options().open(location)
    }

    /// The default options, to change before opening.
    pub fn options() -> StoreOptions {
        StoreOptions::default()
    }

    /// A new, empty store in memory, which its clones share.
    pub fn memory() -> Self {
        Self {
            backend: Arc::new(memory::Memory::new()),
            prefix: String::new(),
            read_only: false,

            settings: Arc::default(),
        }
    }

    /// The place at the relative path `name`, which cannot lead outside.
    pub fn child(&self, name: &str) -> Result<Self> {
        check_name(name)?;
        Ok(Self { prefix: self.key(name), ..self.clone() })
    }

    /// Like [`child`](Self::child), where an empty path is this place itself.
    pub fn below(&self, path: &str) -> Result<Self> {
        if path.is_empty() { Ok(self.clone()) } else { self.child(path) }
    }

    /// The place one level up, if there is one, and this one's name in it.
    pub fn parent(&self) -> Option<(Self, String)> {
        if self.prefix.is_empty() {
            let (backend, name) = self.backend.parent()?;
            return Some((Self { backend, ..self.clone() }, name));
        }
        let (prefix, name) = self.prefix.rsplit_once('/').unwrap_or(("", &self.prefix));
        Some((Self { prefix: prefix.to_owned(), ..self.clone() }, name.to_owned()))
    }

    /// Reads a small object that is not part of Zarr, of at most 64 MiB.
    pub fn get(&self, name: &str) -> Result<Option<Vec<u8>>> {
        check_name(name)?;
        self.read_whole(name, read_small)
    }

    /// What `read` makes of one version of an object, if there is one.
    fn read_whole<T>(
        &self,
        name: &str,
        read: impl Fn(&dyn Object) -> Result<T>,
    ) -> Result<Option<T>> {
        retry_if_replaced(|| {
            let object = self.open_object(name, First::Whole)?;
            object.map(|object| read(&*object)).transpose().map_err(|e| e.at(self.locate(name)))
        })
    }

    /// Replaces a small object with what `change` makes of it, or keeps it if that is `None`.
    ///
    /// No other writer comes in between: if one does, `change` is called again.
    pub fn update(
        &self,
        name: &str,
        mut change: impl FnMut(Option<&[u8]>) -> Result<Option<Vec<u8>>>,
    ) -> Result<()> {
        check_name(name)?;
        self.update_object(name, &mut |old| {
            let Some(new) = change(old.map(read_small).transpose()?.as_deref())? else {
                return Ok(WriteAction::Keep);
            };
            let fits = new.len() as u64 <= limits::METADATA_BYTES;
            ensure!(fits, InvalidInput, "would take {} bytes; the limit is 64 MiB", new.len());
            Ok(WriteAction::Put(vec![Piece::New(new.into())]))
        })
    }

    /// The names of the objects directly in a directory, sorted.
    pub fn names(&self, directory: &str) -> Result<Vec<String>> {
        check_name(directory)?;
        let objects = self.list(directory, false)?.into_iter().filter(|entry| entry.size.is_some());
        let mut names: Vec<_> = objects.map(|entry| entry.name).collect();
        names.sort();
        Ok(names)
    }

    /// The names of the directories directly in it.
    pub fn folders(&self) -> Result<Vec<String>> {
        Ok(self
            .list("", false)?
            .into_iter()
            .filter(|entry| entry.size.is_none())
            .map(|entry| entry.name)
            .collect())
    }

    fn key(&self, name: &str) -> String {
        join(&self.prefix, name)
    }

    pub(crate) fn locate(&self, name: &str) -> String {
        self.backend.locate(&self.key(name))
    }

    pub(crate) fn is_remote(&self) -> bool {
        self.backend.is_remote()
    }

    /// Whether it cannot be listed, as a web server cannot.
    pub fn is_unlisted(&self) -> bool {
        self.backend.is_read_only()
    }

    /// Whether this place is `other`, or lies inside it.
    pub(crate) fn is_within(&self, other: &Self) -> bool {
        let [inner, outer] = [self, other].map(|store| store.backend.identify(&store.prefix));
        Path::new(&inner).starts_with(outer)
    }

    /// How many objects to work on at once, if each may take `bytes` of memory.
    pub(crate) fn concurrency(&self, bytes: u64) -> usize {
        let cores = crate::support::parallel::threads();
        let most = if self.is_remote() { 64 } else { cores + 6 };
        let affordable = ((32 << 20) * cores.max(2) as u64) / bytes.max(1);
        (affordable as usize).clamp(2, most)
    }

    /// How many objects to open at once. On a disk that is quicker than starting a thread.
    pub(crate) fn opening_concurrency(&self) -> usize {
        if self.is_remote() { self.concurrency(0) } else { 1 }
    }

    /// How long a live writer may take from one write to its next.
    pub(crate) fn settling_time(&self) -> Duration {
        self.backend.settling_time()
    }

    pub(crate) fn writable(&self) -> Self {
        Self { read_only: false, ..self.clone() }
    }

    pub(crate) fn is_abandoned(&self, name: &str) -> Result<bool> {
        self.backend.is_abandoned(&self.key(name)).map_err(|error| error.at(self.locate(name)))
    }

    pub(crate) fn remove_temporary(&self, name: &str) -> Result<()> {
        self.writing(name, |key| self.backend.remove_temporary(key))
    }

    pub(crate) fn hold(&self, name: &str) -> Result<Hold> {
        self.writing(name, |key| self.backend.hold(key))
    }

    pub(crate) fn rename(&self, from: &str, to: &str) -> Result<bool> {
        self.writing(from, |from| self.backend.rename(from, &self.key(to)))
    }

    pub(crate) fn copy(&self, from: &str, to: &str) -> Result<()> {
        self.writing(to, |to| self.backend.copy(&self.key(from), to))
    }

    /// Removes the directory of a deleted node.
    pub(crate) fn remove_if_empty(&self) {
        self.backend.remove_if_empty(&self.prefix);
    }

    pub(crate) fn check_writable(&self) -> Result<()> {
        ensure!(
            !self.backend.is_read_only(),
            PermissionDenied,
            "{self}: is read-only over HTTP; use the store's own URL"
        );
        ensure!(!self.read_only, PermissionDenied, "{self}: opened read-only; open it for writing");
        self.backend.check_safe_to_write().map_err(|error| error.at(self))
    }

    pub(crate) fn open_object(&self, name: &str, first: First) -> Result<Option<Box<dyn Object>>> {
        self.backend.open(&self.key(name), first).map_err(|error| error.at(self.locate(name)))
    }

    pub(crate) fn update_object(&self, name: &str, decide: &mut Decide) -> Result<()> {
        self.writing(name, |key| self.backend.update(key, decide))
    }

    pub(crate) fn update_uncached(&self, name: &str, decide: &mut Decide) -> Result<Option<Tails>> {
        self.writing(name, |key| self.backend.update_uncached(key, decide))
    }

    pub(crate) fn put(&self, name: &str, pieces: Vec<Piece>) -> Result<()> {
        self.writing(name, |key| self.backend.put(key, pieces))
    }

    /// Removes an object, if it is there.
    pub fn delete(&self, name: &str) -> Result<()> {
        check_name(name)?;
        self.writing(name, |key| self.backend.delete(key))
    }

    /// Removes those of the objects that are there, in any order, and in few requests.
    pub fn delete_many(&self, names: impl IntoIterator<Item = impl AsRef<str>>) -> Result<()> {
        let key = |name: &str| check_name(name).map(|()| self.key(name));
        let keys: Vec<_> =
            names.into_iter().map(|name| key(name.as_ref())).collect::<Result<_>>()?;
        if keys.is_empty() { Ok(()) } else { self.writing("", |_| self.backend.delete_many(&keys)) }
    }

    pub(crate) fn delete_tree(&self, name: &str) -> Result<()> {
        self.writing(name, |key| self.backend.delete_tree(key))
    }

    /// Lists without temporary files.
    pub(crate) fn list(&self, directory: &str, deep: bool) -> Result<Vec<Entry>> {
        let mut entries = self.list_all(directory, deep)?;
        entries.retain(|entry| !entry.name.ends_with(TEMPORARY_SUFFIX));
        Ok(entries)
    }

    pub(crate) fn list_all(&self, directory: &str, deep: bool) -> Result<Vec<Entry>> {
        self.backend.list(&self.key(directory), deep).map_err(|e| e.at(self.locate(directory)))
    }

    fn writing<T>(&self, name: &str, write: impl FnOnce(&str) -> Result<T>) -> Result<T> {
        self.check_writable()?;
        write(&self.key(name)).map_err(|error| error.at(self.locate(name)))
    }
}

impl fmt::Display for Store {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.locate(""))
    }
}

impl fmt::Debug for Store {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Store({self})")
    }
}

/// Shows no setting, since any may be a secret.
impl fmt::Debug for StoreOptions {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        (f.debug_struct("StoreOptions").field("sync", &!self.no_sync))
            .field("read_only", &self.read_only)
            .finish_non_exhaustive()
    }
}

fn check_name(name: &str) -> Result<()> {
    let forbidden: &[char] = if cfg!(windows) { &['\0', '\\', ':'] } else { &['\0'] };
    let safe = |part: &str| !matches!(part, "" | "." | "..") && !part.contains(forbidden);
    ensure!(name.split('/').all(safe), InvalidInput, "{name:?} is not a name within a group");
    Ok(())
}

fn read_small(object: &dyn Object) -> Result<Vec<u8>> {
    let size = object.size();
    ensure!(size <= limits::METADATA_BYTES, Corrupt, "holds {size} bytes; the limit is 64 MiB");
    Ok(object.read(0..size)?.to_vec())
}
