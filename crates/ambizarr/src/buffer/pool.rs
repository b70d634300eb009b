//! Buffers that are reused, because fresh memory costs a page fault for every 4 KiB.

use std::cell::RefCell;
use std::ops::{Deref, DerefMut, Range};
use std::sync::Mutex;

use bytes::Bytes;

use crate::support::parallel::lock;
use crate::support::process::PerProcess;

/// Each thread keeps its last few buffers, which are still in its cache.
const PER_THREAD: usize = 4;
const LARGEST_KEPT: usize = 16 << 20;
/// Coded chunks are made on one thread and dropped on another, and go back through a shared pool.
const SHARED_BYTES: usize = 48 << 20;
/// The allocator serves smaller ones from memory that it already has.
const SMALLEST_KEPT: usize = 4 << 10;

thread_local! {
    static NEAR: RefCell<Near> = const { RefCell::new(Near(Vec::new())) };
}

struct Near(Vec<Vec<u8>>);

impl Drop for Near {
    fn drop(&mut self) {
        self.0.drain(..).for_each(|spare| lock(shared()).keep(spare));
    }
}

#[derive(Default)]
struct Shared {
    /// By the logarithm of their size.
    spare: [Vec<Vec<u8>>; LARGEST_KEPT.ilog2() as usize + 1],
    bytes: usize,
    long_jobs: usize,
}

impl Shared {
    fn keep(&mut self, spare: Vec<u8>) {
        if self.long_jobs > 0 || self.bytes + spare.len() <= SHARED_BYTES {
            self.bytes += spare.len();
            self.spare[spare.len().ilog2() as usize].push(spare);
        }
    }

    /// Where none is large enough, as many bytes of others go. So the pool never holds more than
    /// was once in use, and sizes that nobody wants drain away.
    fn take(&mut self, length: usize) -> Option<Vec<u8>> {
        let classes = self.spare.iter_mut().skip(length.ilog2() as usize).take(2);
        let found = classes.filter_map(|own| own.pop_if(|last| last.len() >= length)).next();
        match &found {
            Some(spare) => self.bytes -= spare.len(),
            None => self.shrink_to(self.bytes.saturating_sub(length)),
        }
        found
    }

    fn shrink_to(&mut self, bytes: usize) {
        for class in &mut self.spare {
            while let Some(spare) = class.pop_if(|_| self.bytes > bytes) {
                self.bytes -= spare.len();
            }
        }
    }
}

fn shared() -> &'static Mutex<Shared> {
    static SHARED: PerProcess<Mutex<Shared>> = PerProcess::new();
    SHARED.get(Mutex::default)
}

/// While one lives, the pool keeps every buffer that comes back.
pub(super) struct LongJob(&'static Mutex<Shared>);

impl Default for LongJob {
    fn default() -> Self {
        lock(shared()).long_jobs += 1;
        Self(shared())
    }
}

impl Drop for LongJob {
    fn drop(&mut self) {
        let mut shared = lock(self.0);
        shared.long_jobs -= 1;
        if shared.long_jobs == 0 {
            shared.shrink_to(SHARED_BYTES);
        }
    }
}

/// Scratch memory. Its content is arbitrary until written.
pub(crate) struct Buffer {
    memory: Vec<u8>,
    length: usize,
    /// Only what was asked of the pool goes back to it, or a long job would pile up the rest.
    is_pooled: bool,
}

impl Buffer {
    /// Leaves room for a checksum or a compressor's overhead, so that one size serves a chunk in
    /// every stage of its coding.
    pub fn new(length: usize) -> Self {
        let fits = |spare: &Vec<u8>| (length..=length.saturating_mul(4)).contains(&spare.len());
        let near =
            || NEAR.with_borrow_mut(|Near(near)| Some(near.remove(near.iter().rposition(fits)?)));
        let far = || lock(shared()).take(length);
        let is_pooled = length >= SMALLEST_KEPT;
        let reused = is_pooled.then(|| near().or_else(far)).flatten();
        let memory = reused.unwrap_or_else(|| vec![0; length + length / 64 + 64]);
        Self { memory, length, is_pooled }
    }

    pub fn copy_of(bytes: &[u8]) -> Self {
        let mut buffer = Self::new(bytes.len());
        buffer.copy_from_slice(bytes);
        buffer
    }

    pub fn truncate(&mut self, length: usize) {
        self.length = self.length.min(length);
    }

    pub fn append(&mut self, bytes: &[u8]) {
        let end = self.length + bytes.len();
        if end > self.memory.len() {
            self.memory.resize(end, 0);
        }
        self.memory[self.length..end].copy_from_slice(bytes);
        self.length = end;
    }
}

impl From<Vec<u8>> for Buffer {
    fn from(memory: Vec<u8>) -> Self {
        Self { length: memory.len(), memory, is_pooled: false }
    }
}

impl Drop for Buffer {
    fn drop(&mut self) {
        if !self.is_pooled || self.memory.len() > LARGEST_KEPT {
            return;
        }
        let oldest = NEAR.try_with(|near| {
            let near = &mut near.borrow_mut().0;
            near.push(std::mem::take(&mut self.memory));
            (near.len() > PER_THREAD).then(|| near.remove(0))
        });
        if let Ok(Some(spare)) = oldest {
            lock(shared()).keep(spare);
        }
    }
}

impl Deref for Buffer {
    type Target = [u8];

    fn deref(&self) -> &[u8] {
        &self.memory[..self.length]
    }
}

impl DerefMut for Buffer {
    fn deref_mut(&mut self) -> &mut [u8] {
        &mut self.memory[..self.length]
    }
}

impl AsRef<[u8]> for Buffer {
    fn as_ref(&self) -> &[u8] {
        self
    }
}

/// Bytes from a store or a codec, which are copied only if shared ones must be changed.
pub(crate) enum Blob {
    Owned(Buffer),
    Shared(Bytes),
}

impl Blob {
    pub fn truncate(&mut self, length: usize) {
        match self {
            Self::Owned(buffer) => buffer.truncate(length),
            Self::Shared(bytes) => bytes.truncate(length),
        }
    }

    pub fn into_buffer(self) -> Buffer {
        match self {
            Self::Owned(buffer) => buffer,
            Self::Shared(bytes) => Buffer::copy_of(&bytes),
        }
    }

    pub fn into_shared(self) -> Bytes {
        match self {
            Self::Owned(buffer) => Bytes::from_owner(buffer),
            Self::Shared(bytes) => bytes,
        }
    }

    pub fn part_of(bytes: &Bytes, range: Range<u64>) -> Self {
        Self::Shared(bytes.slice(range.start as usize..range.end as usize))
    }
}

impl From<Buffer> for Blob {
    fn from(buffer: Buffer) -> Self {
        Self::Owned(buffer)
    }
}

impl From<Vec<u8>> for Blob {
    fn from(bytes: Vec<u8>) -> Self {
        Self::Shared(bytes.into())
    }
}

impl Deref for Blob {
    type Target = [u8];

    fn deref(&self) -> &[u8] {
        match self {
            Self::Owned(buffer) => buffer,
            Self::Shared(bytes) => bytes,
        }
    }
}

/// Gives freed memory back to the system. glibc would keep it in the heap of whichever thread had
/// allocated it, so that successive batches, filled by different threads, would each add to the
/// peak.
#[allow(unsafe_code)]
pub(crate) fn release_freed() {
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    // SAFETY: it takes no pointer, and may be called from any thread.
    unsafe {
        nix::libc::malloc_trim(0);
    }
}
