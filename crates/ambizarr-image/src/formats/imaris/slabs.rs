//! Keeping decoded chunks until each of their planes has been read.
//!
//! A *slab* is the planes of one dataset that share chunks. Its decoded chunks stay in memory while
//! there is room, and otherwise in a scratch file. The limits hold for the whole process, since a
//! mosaic reads from many files by turns. A chunk that cannot be kept is decoded again.

use std::collections::BTreeSet;
use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::ops::Range;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex};

use ambizarr::Result;
use ambizarr::internal::parallel::lock;

const MAX_MEMORY: usize = 128 << 20;
/// Each slab may have a scratch file, and so a descriptor.
const MAX_SLABS: usize = 256;

static MEMORY_USED: AtomicUsize = AtomicUsize::new(0);
/// The slabs that have planes left to read. The one that was used last comes last.
static SLABS: Mutex<Vec<Entry>> = Mutex::new(Vec::new());

struct Entry {
    /// The number of its [`Slabs`], and its own among those.
    key: (usize, u64),
    slab: Arc<Slab>,
    planes_read: BTreeSet<u64>,
}

/// The slabs of one dataset.
#[derive(Debug)]
pub(super) struct Slabs(usize);

impl Slabs {
    pub fn new() -> Self {
        static NEXT: AtomicUsize = AtomicUsize::new(0);
        Self(NEXT.fetch_add(1, Relaxed))
    }

    /// The slab of `planes`, which has so many `chunks`, for reading the plane `z`.
    pub fn take(&self, planes: Range<u64>, chunks: usize, z: u64) -> Arc<Slab> {
        let (key, mut all) = ((self.0, planes.start), lock(&SLABS));
        let mut entry = match all.iter().position(|entry| entry.key == key) {
            Some(at) => all.remove(at),
            None => Entry { key, slab: Arc::new(Slab::new(chunks)), planes_read: BTreeSet::new() },
        };
        // A plane that comes again starts another pass, which will want the others again too.
        if !entry.planes_read.insert(z) {
            entry.planes_read = BTreeSet::from([z]);
        }
        let slab = entry.slab.clone();
        if (entry.planes_read.len() as u64) < planes.end - planes.start {
            all.push(entry);
        }
        if all.len() > MAX_SLABS {
            all.remove(0);
        }
        slab
    }
}

impl Drop for Slabs {
    fn drop(&mut self) {
        lock(&SLABS).retain(|entry| entry.key.0 != self.0);
    }
}

pub(super) struct Slab {
    chunks: Vec<Mutex<Option<Kept>>>,
    scratch: Mutex<Option<File>>,
}

enum Kept {
    InMemory(Vec<u8>),
    /// At this offset of the scratch file.
    Spilled(u64),
}

impl Slab {
    fn new(chunks: usize) -> Self {
        Self { chunks: (0..chunks).map(|_| Mutex::default()).collect(), scratch: Mutex::default() }
    }

    /// Whether another thread is at a chunk, so that reading it would mean waiting.
    pub fn is_busy(&self, chunk: usize) -> bool {
        self.chunks[chunk].try_lock().is_err()
    }

    /// Part of a chunk. `decode` gives all of it, and is called unless the chunk has been kept.
    pub fn read(
        &self,
        chunk: usize,
        part: Range<usize>,
        decode: impl FnOnce() -> Result<Vec<u8>>,
    ) -> Result<Vec<u8>> {
        let mut kept = lock(&self.chunks[chunk]);
        match &*kept {
            Some(Kept::InMemory(bytes)) => Ok(bytes[part].to_vec()),
            Some(Kept::Spilled(offset)) => {
                let mut bytes = vec![0; part.len()];
                self.with_scratch(|file| {
                    file.seek(SeekFrom::Start(offset + part.start as u64))?;
                    file.read_exact(&mut bytes)
                })?;
                Ok(bytes)
            }
            None => {
                let bytes = decode()?;
                let wanted = bytes[part].to_vec();
                *kept = self.keep(bytes);
                Ok(wanted)
            }
        }
    }

    fn keep(&self, mut bytes: Vec<u8>) -> Option<Kept> {
        let with_it = |used: usize| Some(used + bytes.len()).filter(|&sum| sum <= MAX_MEMORY);
        if MEMORY_USED.fetch_update(Relaxed, Relaxed, with_it).is_ok() {
            bytes.shrink_to_fit();
            return Some(Kept::InMemory(bytes));
        }
        let spilled = self.with_scratch(|file| {
            let offset = file.seek(SeekFrom::End(0))?;
            // A failed write gives its space back.
            file.write_all(&bytes).or_else(|error| file.set_len(offset).and(Err(error)))?;
            Ok(offset)
        });
        spilled.ok().map(Kept::Spilled)
    }

    fn with_scratch<T>(&self, work: impl FnOnce(&mut File) -> io::Result<T>) -> io::Result<T> {
        let mut scratch = lock(&self.scratch);
        let file = scratch.take().map_or_else(tempfile::tempfile, Ok)?;
        work(scratch.insert(file))
    }
}

impl Drop for Kept {
    fn drop(&mut self) {
        if let Self::InMemory(bytes) = self {
            MEMORY_USED.fetch_sub(bytes.len(), Relaxed);
        }
    }
}
