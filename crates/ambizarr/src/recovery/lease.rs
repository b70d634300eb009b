//! Telling work that is running from work whose process has died.
//!
//! On a disk the worker locks a file in `.ambizarr-work`, and the lock ends with its process.
//!
//! An object store has no locks, so the worker rewrites a small object there every two seconds. An
//! observer that sees no change for [`TIMEOUT`] takes the worker for dead. Only the observer's own
//! clock is read, so clocks need not agree. The first renewal comes after two seconds, and shorter
//! work therefore makes no request at all. The worker also locks a file in its machine's temporary
//! directory, which gives observers on that machine their answer at once.
//!
//! A worker on a disk renews such an object too, for those who read through a web server.
//!
//! A node's maker may be taken over, so its renewals also keep a [`Fence`] open.

use std::collections::{HashMap, HashSet};
use std::fs::{self, File};
use std::path::PathBuf;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Mutex};
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use super::intent::Pending;
use crate::Result;
use crate::metadata::document::WORK;
use crate::store::{Fence, First, Hold, Moment, Piece, Store, TEMPORARY_SUFFIX, random};
use crate::support::parallel::{self, lock};
use crate::support::process::PerProcess;

const RENEWAL_INTERVAL: Duration = Duration::from_secs(2);
/// A worker that has not renewed its lease for this long is dead.
const TIMEOUT: Duration = Duration::from_secs(15);
const POLL_INTERVAL: Duration = Duration::from_millis(250);
const MAKER_LOCK: &str = ".ambizarr-work/maker";
/// How the names of renewed objects begin.
const RENEWED: &str = "renewed-lease-";

/// The ids of the leases that this process holds.
static HELD: PerProcess<Mutex<HashSet<String>>> = PerProcess::new();
/// What this process last saw of other machines' leases, so that it need not wait again.
static OBSERVED: PerProcess<Mutex<HashMap<String, Observation>>> = PerProcess::new();

/// Where the lease of one piece of work is found.
#[derive(Clone, Debug)]
pub(crate) struct LeaseName {
    store: Store,
    id: String,
    /// The key that is locked on a disk.
    lock: String,
}

/// Shows that some work is running, until it is dropped.
pub(crate) struct Lease {
    name: LeaseName,
    hold: Hold,
    machine_lock: Option<File>,
    renewer: Option<Renewer>,
    pub fence: Arc<Fence>,
}

struct Renewer {
    stop: Arc<AtomicBool>,
    /// Ends by saying whether it ever wrote.
    thread: JoinHandle<bool>,
}

#[derive(Clone)]
struct Observation {
    content: Option<Vec<u8>>,
    unchanged_since: Instant,
    /// Whether that content was seen to replace another.
    was_renewed: bool,
    last_look: Instant,
}

/// An id for a piece of work, and its lease.
pub(super) fn new_id() -> String {
    format!("{:016x}", random())
}

impl LeaseName {
    /// The lease of the work `id` on the node at `store`.
    pub fn new(store: &Store, id: &str) -> Self {
        // The id may come from a stored record, and becomes part of file names.
        let id: String = id.chars().filter(char::is_ascii_alphanumeric).take(32).collect();
        Self { store: store.clone(), lock: format!("{WORK}/lease-{id}"), id }
    }

    /// The same, with the one lock that all makers of the node share, so that they exclude each other.
    pub fn exclusive(self) -> Self {
        Self { lock: MAKER_LOCK.to_owned(), ..self }
    }

    /// Takes the lease. `None` if a running process has its lock.
    pub fn take(self) -> Result<Option<Lease>> {
        let mut hold = self.store.hold(&self.lock)?;
        for pause in [1, 4, 16, 64].map(Duration::from_millis) {
            // An observer holds the lock for a moment.
            if matches!(hold, Hold::Busy) {
                std::thread::sleep(pause);
                hold = self.store.hold(&self.lock)?;
            }
        }
        if matches!(hold, Hold::Busy) {
            return Ok(None);
        }
        let mut lease =
            Lease { name: self, hold, machine_lock: None, renewer: None, fence: Fence::new() };
        lock(HELD.get(Mutex::default)).insert(lease.name.id.clone());
        let (is_remote, is_a_makers) =
            (lease.name.store.is_remote(), lease.name.lock == MAKER_LOCK);
        if is_remote {
            lease.machine_lock = lease.name.lock_on_this_machine();
        }
        // No reader goes on beside a maker, so on a disk nobody would ask.
        if is_remote || (matches!(lease.hold, Hold::Ours { .. }) && !is_a_makers) {
            let fence = is_a_makers.then(|| lease.fence.clone());
            lease.renewer = Some(Renewer::start(lease.name.clone(), fence)?);
        }
        Ok(Some(lease))
    }

    /// Whether a running process holds the lease. For work on another machine the answer may take
    /// until [`TIMEOUT`], and is no as soon as the work is no longer `on_record`.
    pub fn is_held(&self, on_record: impl Fn() -> Result<bool>) -> Result<bool> {
        if lock(HELD.get(Mutex::default)).contains(&self.id) {
            return Ok(true);
        }
        if !self.store.is_remote() {
            let file = format!("{}{TEMPORARY_SUFFIX}", self.lock);
            return Ok(!self.store.is_abandoned(&file)?
                && self.store.open_object(&file, First::Whole)?.is_some());
        }
        if let Ok(file) = File::open(self.machine_file()) {
            return Ok(file.try_lock_shared().is_err());
        }
        while on_record()? {
            let seen = self.observe()?;
            let is_recent = seen.unchanged_since.elapsed() < TIMEOUT;
            if seen.was_renewed || !is_recent {
                return Ok(is_recent);
            }
            std::thread::sleep(POLL_INTERVAL);
            parallel::checkpoint()?;
        }
        Ok(false)
    }

    /// Removes what a dead holder left, once its mark is gone. What stays does no harm.
    pub fn forget(&self) {
        if self.store.is_remote() {
            _ = fs::remove_file(self.machine_file());
            _ = self.store.delete(&self.renewed_key());
        }
        self.tidy();
    }

    /// Removes the files of dead holders from a disk, and then their empty directory.
    fn tidy(&self) {
        if self.store.directory_id(WORK).is_none() {
            return;
        }
        for entry in self.store.list_all(WORK, false).unwrap_or_default() {
            if let Some(id) = entry.name.strip_prefix(RENEWED).filter(|id| !id.contains('.'))
                && matches!(Self::new(&self.store, id).is_held(|| Ok(true)), Ok(false))
            {
                _ = self.store.delete(&format!("{WORK}/{}", entry.name));
            }
            let key = entry.name.strip_suffix(TEMPORARY_SUFFIX).filter(|key| !key.contains('~'));
            // Releasing a lock removes its file.
            _ = key.map(|key| self.store.hold(&format!("{WORK}/{key}")));
        }
        self.remove_directory();
    }

    fn remove_directory(&self) {
        _ = self.store.child(WORK).map(|directory| directory.remove_if_empty());
    }

    fn renewed_key(&self) -> String {
        format!("{WORK}/{RENEWED}{}", self.id)
    }

    /// The machine's name is in it, in case several machines share their temporary directory.
    fn machine_file(&self) -> PathBuf {
        let machine = fs::read_to_string("/proc/sys/kernel/hostname").unwrap_or_default();
        std::env::temp_dir().join(format!("ambizarr-{}-{}.lease", machine.trim(), self.id))
    }

    /// Without this lock, observers on this machine only take longer.
    fn lock_on_this_machine(&self) -> Option<File> {
        let file = File::create_new(self.machine_file()).ok()?;
        file.lock().inspect_err(|_| _ = fs::remove_file(self.machine_file())).ok().map(|()| file)
    }

    fn observe(&self) -> Result<Observation> {
        let (content, now) = (self.store.get(&self.renewed_key())?, Instant::now());
        let mut observed = lock(OBSERVED.get(Mutex::default));
        let seen = match observed.remove(&self.id) {
            Some(earlier) if earlier.content == content => {
                Observation { last_look: now, ..earlier }
            }
            earlier => {
                let was_renewed = earlier.is_some_and(|own| now - own.last_look < TIMEOUT);
                Observation { content, unchanged_since: now, was_renewed, last_look: now }
            }
        };
        observed.retain(|_, other| now - other.last_look < 100 * TIMEOUT);
        observed.insert(self.id.clone(), seen.clone());
        Ok(seen)
    }
}

impl Lease {
    /// Takes the lease of new work, whose id no other process knows yet.
    pub fn take(name: LeaseName) -> Result<Self> {
        let store = name.store.clone();
        name.take()?.ok_or_else(|| {
            crate::error!(AlreadyExists, "{store}: another process is making it; wait for that")
        })
    }

    /// Ends the lease of work whose mark is gone. One that is only dropped is left to be found dead.
    pub fn release(self) {
        let (name, has_machine_lock) = (self.name.clone(), self.machine_lock.is_some());
        drop(self);
        if has_machine_lock {
            _ = fs::remove_file(name.machine_file());
        }
        name.tidy();
    }
}

impl Drop for Lease {
    fn drop(&mut self) {
        if self.renewer.take().is_some_and(Renewer::stop) {
            _ = parallel::uninterrupted(|| self.name.store.delete(&self.name.renewed_key()));
        }
        // Closing would not unlock it while a forked child shared the descriptor.
        _ = self.machine_lock.as_ref().map(File::unlock);
        lock(HELD.get(Mutex::default)).remove(&self.name.id);
        self.hold = Hold::Unknown;
        self.name.remove_directory();
    }
}

impl Renewer {
    fn start(name: LeaseName, fence: Option<Arc<Fence>>) -> Result<Self> {
        let stop = Arc::new(AtomicBool::new(false));
        let (flag, interrupt) = (stop.clone(), stop.clone());
        let renew = move || {
            let mut has_written = false;
            loop {
                std::thread::park_timeout(RENEWAL_INTERVAL);
                if flag.load(Relaxed) {
                    return has_written;
                }
                has_written = true;
                let (sent, content) = (Moment::now(), Piece::New(new_id().into_bytes().into()));
                // If renewals fail, so do the work's own requests, which report it.
                if let (Ok(()), Some(fence)) =
                    (name.store.put(&name.renewed_key(), vec![content]), &fence)
                {
                    _ = fence.renew(sent, || Pending::resume(&name.store, &name.id));
                }
            }
        };
        let thread = std::thread::Builder::new()
            .name("ambizarr-lease".to_owned())
            .spawn(move || parallel::interruptible(move || interrupt.load(Relaxed), renew))?;
        Ok(Self { stop, thread })
    }

    fn stop(self) -> bool {
        self.stop.store(true, Relaxed);
        self.thread.thread().unpark();
        self.thread.join().unwrap_or(true)
    }
}
