//! Reading: fetch the bytes that are needed, decode, and scatter straight into the result.

use std::ops::Range;
use std::sync::{Arc, Condvar, Mutex, OnceLock, PoisonError};

use super::{Cell, Chunks, Shard};
use crate::buffer::{Blob, Shape, View, Window};
use crate::geometry::{Dims, Part, Selection};
use crate::support::parallel::{self, lock};
use crate::{ErrorKind, Result};

/// One thread takes neighbouring chunks up to about this size, so that it writes whole cache lines
/// and reads with few system calls.
const TASK_BYTES: usize = 512 << 10;

/// From a remote store: the gap that is cheaper to download than to skip, the size at which a
/// request is cut, and the most bytes that one read holds at a time.
const REMOTE_GAP: u64 = 256 << 10;
const REQUEST_BYTES: u64 = 16 << 20;
const BYTES_IN_FLIGHT: u64 = 64 << 20;

/// A stored chunk, and where its elements go.
struct Wanted<'w> {
    part: Part,
    window: Window<'w>,
    /// The bytes to fetch.
    stored: Range<u64>,
    /// The decoded bytes from the first picked element to the last.
    needed: Range<usize>,
}

/// Chunks that one request fetches.
struct Request<'w> {
    range: Range<u64>,
    chunks: Vec<Wanted<'w>>,
}

impl Chunks<'_> {
    /// Reads what is stored, whatever the bounds. `into` has the selection's size.
    pub fn read(&self, selection: &Selection, into: &mut [u8]) -> Result<()> {
        if !self.objects.store.is_remote() {
            match self.read_near(selection, self.split(selection, into)) {
                // NFS lost a file that another machine replaced. Going object by object, as below,
                // the next such loss repeats the reading of that object alone.
                Err(error) if error.kind() == ErrorKind::Conflict => {}
                outcome => return outcome,
            }
        }
        let objects = self.split(selection, into);
        let budget = Budget::default();
        parallel::for_each(self.objects.store.concurrency(0), objects, |(part, mut window)| {
            super::retry_if_replaced(|| self.read_far(selection, &part, window.reborrow(), &budget))
        })
    }

    /// Shares out inner chunks, not objects, so that one shard keeps every core busy.
    fn read_near<'w>(
        &self,
        selection: &Selection,
        objects: impl Iterator<Item = (Part, Window<'w>)> + Send,
    ) -> Result<()> {
        let grid = &self.objects.metadata.chunks;
        let total = selection.split(grid, &selection.all()).count();
        let fitting = TASK_BYTES / self.chain.decoded_bytes(&grid.cell_shape());
        let per_task = fitting.min(total / (8 * parallel::threads())).max(1);
        let tasks = objects.flat_map(|(part, window)| {
            let object = Arc::new((self.objects.cell(&part.cell), OnceLock::new()));
            let mut chunks = self.inner_chunks(selection, &part, window);
            std::iter::from_fn(move || {
                let task: Vec<_> = chunks.by_ref().take(per_task).collect();
                (!task.is_empty()).then(|| (object.clone(), task))
            })
        });
        let absent = Mutex::new(Vec::new());
        parallel::compute(tasks, |(object, chunks)| {
            let (cell, shard) = &*object;
            let open = || {
                let found = cell.open_if_there(false);
                if self.objects.expected.is_some() && matches!(found, Ok(None)) {
                    lock(&absent).push(cell.span.clone());
                }
                found
            };
            let shard = shard.get_or_init(open).as_ref().map_err(Clone::clone)?;
            self.read_here(selection, cell, shard.as_ref(), chunks.into_iter())
        })?;
        // Telling a loss may need the pool, whose workers could all be waiting for that object.
        let absent = std::mem::take(&mut *lock(&absent));
        absent.iter().try_for_each(|span| self.objects.cell_of(span).check_not_lost())
    }

    /// Like [`read`](Self::read), on this thread, from objects that the caller holds open.
    pub fn read_pinned<'p>(
        &self,
        selection: &Selection,
        into: &mut [u8],
        pinned: impl Fn(&[i64]) -> &'p (Cell<'p>, Option<Shard>),
    ) -> Result<()> {
        self.split(selection, into).try_for_each(|(part, window)| {
            let (cell, shard) = pinned(&part.cell);
            self.read_here(
                selection,
                cell,
                shard.as_ref(),
                self.inner_chunks(selection, &part, window),
            )
        })
    }

    fn read_here<'w>(
        &self,
        selection: &Selection,
        cell: &Cell,
        shard: Option<&Shard>,
        chunks: impl Iterator<Item = (Part, Window<'w>)>,
    ) -> Result<()> {
        let wanted = self.locate(selection, cell, shard, chunks)?;
        let Some(shard) = shard else { return Ok(()) };
        let read = |request: Request| {
            let mut chunks = request.fetch(shard)?;
            chunks.try_for_each(|(chunk, bytes)| self.scatter(selection, chunk, bytes))
        };
        let mut requests = coalesce(wanted, 0, TASK_BYTES as u64).into_iter();
        requests.try_for_each(read).map_err(|error| error.at(cell.locate()))
    }

    fn read_far(
        &self,
        selection: &Selection,
        part: &Part,
        window: Window,
        budget: &Budget,
    ) -> Result<()> {
        let cell = self.objects.cell(&part.cell);
        let chunks: Vec<_> = self.inner_chunks(selection, part, window).collect();
        let whole = self.wants_whole(&cell, chunks.len());
        let _held = whole.then(|| budget.take(self.objects.object_bytes()));
        let shard = cell.open(whole)?;
        let wanted = self.locate(selection, &cell, shard.as_ref(), chunks.into_iter())?;
        let Some(shard) = shard else { return Ok(()) };
        let requests = coalesce(wanted, REMOTE_GAP, if whole { u64::MAX } else { REQUEST_BYTES });
        let read = |request: Request| {
            let _held = (!whole).then(|| budget.take(request.range.end - request.range.start));
            let chunks = request.fetch(&shard)?;
            parallel::compute(chunks, |(chunk, bytes)| self.scatter(selection, chunk, bytes))
        };
        let read_all = match requests.is_empty() {
            // A remembered index is confirmed by the reads that follow it, and there are none.
            true => shard.object.confirm(),
            false => {
                parallel::for_each(self.objects.store.concurrency(0), requests.into_iter(), read)
            }
        };
        read_all.map_err(|error| error.at(cell.locate()))
    }

    /// Whether one request for the object beats one for its index and more for its chunks.
    fn wants_whole(&self, cell: &Cell, chunks: usize) -> bool {
        let metadata = self.objects.metadata;
        let in_bounds = cell.span.intersection(&metadata.layout.bounds);
        let in_bounds =
            in_bounds.map_or(0, |part| metadata.chunks.cell_box(&part).dims().iter().product());
        metadata.codecs.sharding.is_none()
            || (chunks as u64 >= in_bounds && self.objects.object_bytes() <= BYTES_IN_FLIGHT)
    }

    /// Each object's share of the selection, and of the result.
    fn split<'w>(
        &self,
        selection: &Selection,
        into: &'w mut [u8],
    ) -> impl Iterator<Item = (Part, Window<'w>)> + Send + use<'w> {
        let window = Window::new(into, Shape::packed(&selection.shape(), self.chain.item()));
        let split = selection.split(&self.objects.metadata.layout.grid, &selection.all());
        let windows = window.split(split.lengths());
        split.parts().zip(windows)
    }

    fn inner_chunks<'w>(
        &self,
        selection: &Selection,
        object: &Part,
        window: Window<'w>,
    ) -> impl Iterator<Item = (Part, Window<'w>)> + Send + use<'w> {
        let split = selection.split(&self.objects.metadata.chunks, &object.picks);
        let windows = window.split(split.lengths());
        split.parts().zip(windows)
    }

    /// Fills the windows of the chunks that are not stored, and gives the others.
    fn locate<'w>(
        &self,
        selection: &Selection,
        cell: &Cell,
        shard: Option<&Shard>,
        chunks: impl Iterator<Item = (Part, Window<'w>)>,
    ) -> Result<Vec<Wanted<'w>>> {
        let mut wanted = Vec::new();
        for (part, mut window) in chunks {
            let span = self.objects.metadata.chunks.span(&part.cell);
            let Some(mut stored) = shard.and_then(|shard| shard.index.get(cell.slot(&span))) else {
                window.fill(&self.chain.fill);
                continue;
            };
            let shape = span.dims();
            self.chain
                .check_size(&shape, stored.end - stored.start)
                .map_err(|e| e.at(cell.locate()))?;
            let picked = selection.hull_of(&part.picks);
            let needed = self.chain.layout(&shape).bytes_of(&picked.slices_in(&span));
            if self.chain.is_identity() {
                stored = stored.start + needed.start as u64..stored.start + needed.end as u64;
            }
            wanted.push(Wanted { part, window, stored, needed });
        }
        Ok(wanted)
    }

    fn scatter(&self, selection: &Selection, mut chunk: Wanted, bytes: Blob) -> Result<()> {
        let shape: Dims<_> = self.objects.metadata.chunks.span(&chunk.part.cell).dims();
        let (bytes, start) = match self.chain.is_identity() {
            true => (bytes, 0),
            false => (self.chain.decode(bytes, &shape, chunk.needed.clone())?, chunk.needed.start),
        };
        let picked = selection.hull_of(&chunk.part.picks);
        let view = View::new(&bytes[start..], self.chain.layout(&shape).shrunk(&picked.dims()));
        selection.for_each_block(&chunk.part.picks, picked.lower(), |from, to| {
            chunk.window.narrow(to).copy_from(&view.narrow(from));
        });
        Ok(())
    }
}

impl<'w> Request<'w> {
    fn fetch(self, shard: &Shard) -> Result<impl Iterator<Item = (Wanted<'w>, Blob)> + use<'w>> {
        let start = self.range.start;
        let bytes = shard.object.read(self.range)?.into_shared();
        Ok(self.chunks.into_iter().map(move |chunk| {
            let part = Blob::part_of(&bytes, chunk.stored.start - start..chunk.stored.end - start);
            (chunk, part)
        }))
    }
}

/// Joins chunks that lie at most `gap` bytes apart into requests of at most `most` bytes.
fn coalesce(mut chunks: Vec<Wanted<'_>>, gap: u64, most: u64) -> Vec<Request<'_>> {
    chunks.sort_unstable_by_key(|chunk| chunk.stored.start);
    let mut requests: Vec<Request> = Vec::new();
    for chunk in chunks {
        let Range { start, end } = chunk.stored;
        match requests.last_mut() {
            Some(last) if start <= last.range.end + gap && end - last.range.start <= most => {
                last.range.end = last.range.end.max(end);
                last.chunks.push(chunk);
            }
            _ => requests.push(Request { range: start..end, chunks: vec![chunk] }),
        }
    }
    requests
}

/// The bytes that one read has fetched and not yet decoded.
#[derive(Default)]
struct Budget {
    held: Mutex<u64>,
    released: Condvar,
}

struct Held<'a>(&'a Budget, u64);

impl Budget {
    /// Waits for room. A request larger than the budget goes alone.
    fn take(&self, bytes: u64) -> Held<'_> {
        let is_full = |held: &mut u64| *held > 0 && held.saturating_add(bytes) > BYTES_IN_FLIGHT;
        let held = self.released.wait_while(lock(&self.held), is_full);
        *held.unwrap_or_else(PoisonError::into_inner) += bytes;
        Held(self, bytes)
    }
}

impl Drop for Held<'_> {
    fn drop(&mut self) {
        *lock(&self.0.held) -= self.1;
        self.0.released.notify_all();
    }
}
