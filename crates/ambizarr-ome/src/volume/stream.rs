//! Frames that come one at a time from acquisition software.
//!
//! The caller queues frames, and a thread of the stream's own stores them. That thread holds a frame
//! for part of its latency, so that the frames which share shards and metadata are stored together.

use std::collections::{BTreeSet, VecDeque};
use std::ops::Range;
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use ambizarr::internal::parallel::{self, lock};
use ambizarr::internal::{Spares, notify, reuse_memory};
use ambizarr::{Array, Element, Error, Region, Result, ensure, error};

use super::Volume;
use crate::roles::{Roles, SectionAt};

/// Beyond so many bytes that are not stored yet, `append` waits for the disk.
const MAX_BYTES: u64 = 1 << 30;
/// Complete layers of so many bytes gain nothing by waiting for more.
const ENOUGH_BYTES: u64 = 32 << 20;
/// A backlog is stored about so many bytes at a time, so that its first frames show sooner and their
/// memory serves later ones.
const BATCH_BYTES: u64 = 256 << 20;
/// How often a caller that waits looks for Ctrl-C.
const TICK: Duration = Duration::from_millis(100);

/// Where a [`Stream`] puts its frames, and how soon.
#[derive(Clone, Debug)]
#[must_use]
pub struct StreamOptions {
    at: Vec<i64>,
    step: i64,
    latency: Duration,
}

impl Default for StreamOptions {
    fn default() -> Self {
        Self { at: Vec::new(), step: 1, latency: Duration::from_secs(2) }
    }
}

impl StreamOptions {
    /// The first frame's z alone, or the coordinate of its first element on every axis. By default
    /// the frames follow on from the stored sections. Unless it is given, y and x are the volume's corner.
    pub fn at(self, at: &[i64]) -> Self {
        Self { at: at.to_vec(), ..self }
    }

    /// What is added to z from one frame to the next. By default 1, and -1 grows in front.
    pub fn step(self, step: i64) -> Self {
        Self { step, ..self }
    }

    /// The time within which a frame is stored, if the disk keeps up. By default two seconds.
    pub fn latency(self, latency: Duration) -> Self {
        Self { latency, ..self }
    }
}

/// Takes frames, and makes each visible and durable within its latency, whether or not another comes.
///
/// Once storing has failed, every call gives that error. Dropping a stream stores what it holds, but
/// only [`finish`](Self::finish) says whether that worked.
///
/// ```
/// use ambizarr::{DataType, Store};
/// use ambizarr_ome::{StreamOptions, Volume, VolumeOptions};
/// let mut volume = Volume::create(&Store::memory(), DataType::UInt8, &VolumeOptions::default())?;
/// let mut stream = volume.stream(&StreamOptions::default().step(-1))?;
/// for value in 1..=3u8 {
///     stream.append(&[2, 2], &[value; 4])?;
/// }
/// stream.finish()?;
/// volume.refresh()?;
/// assert_eq!(volume.levels()[0].bounds().range(0), -2..1);
/// # Ok::<(), ambizarr::Error>(())
/// ```
#[derive(Debug)]
pub struct Stream {
    base: Array,
    roles: Roles,
    /// The next frame's first element, in t, c, z, y and x.
    next: [i64; 5],
    step: i64,
    /// How many channels a frame must have, unless the caller chose its first.
    channels: Option<u64>,
    shared: Arc<Shared>,
    writer: Option<JoinHandle<()>>,
}

#[derive(Debug, Default)]
struct Shared {
    queue: Mutex<Queue>,
    changed: Condvar,
    spares: Spares,
}

#[derive(Debug, Default)]
struct Queue {
    frames: VecDeque<Frame>,
    /// The bytes of those frames, and of the ones that are being stored.
    bytes: u64,
    /// Whether the caller is waiting, so that nothing is held back.
    is_urgent: bool,
    is_closed: bool,
    failure: Option<Error>,
}

#[derive(Debug)]
struct Frame {
    at: SectionAt,
    region: Region,
    bytes: Vec<u8>,
    came: Instant,
    /// Whether the next frame goes into other shards.
    ends_a_layer: bool,
}

impl Volume {
    /// Starts a stream of frames along z. An empty volume whose layout nobody chose takes the layout
    /// [`Sections`](super::Layout::Sections), in which a frame rewrites no other.
    pub fn stream(&mut self, options: &StreamOptions) -> Result<Stream> {
        let StreamOptions { ref at, step, latency } = *options;
        ensure!(
            step != 0,
            InvalidInput,
            "a stream's step cannot be 0; give 1, or -1 to grow in front"
        );
        self.levels[0].check_writable()?;
        self.refresh()?;
        let (roles, bounds) = (self.roles()?, self.levels[0].bounds().clone());
        let ([t, c, lowest, y, x], [end, _, beyond, ..]) =
            (roles.five(bounds.lower()), roles.five(bounds.upper()));
        let (rank, place) = (bounds.rank(), self.store());
        ensure!(
            at.len() == rank || (at.len() <= 1 && end - t <= 1),
            InvalidInput,
            "{place}: a stream needs `at` as a coordinate on each of the axes {:?}, or as z alone if there is at most one time",
            self.axis_names()
        );
        let next = match at[..] {
            [] if bounds.is_empty() => [t, c, 0, y, x],
            [] => {
                let z = match (self.stored_span(lowest..beyond)?, step > 0) {
                    (Some(span), true) => (span.end - 1).saturating_add(step),
                    (Some(span), false) => span.start.saturating_add(step),
                    (None, true) => lowest,
                    (None, false) => beyond - 1,
                };
                [t, c, z, y, x]
            }
            [z] => [t, c, z, y, x],
            _ => roles.five(at),
        };
        let channels = (at.len() < rank || roles.channel.is_none())
            .then(|| self.channel_range().count() as u64);
        self.prefer_sections()?;
        let shared = Arc::new(Shared::default());
        let (volume, theirs, listener) = (self.clone(), shared.clone(), notify::current());
        let writer = std::thread::Builder::new().name("ambizarr-stream".to_owned());
        let writer = Some(writer.spawn(move || listener.during(|| theirs.write(volume, latency)))?);
        Ok(Stream { base: self.levels[0].clone(), roles, next, step, channels, shared, writer })
    }

    /// From the first stored section to the last. Where that is not on record, `all` may be stored.
    fn stored_span(&self, all: Range<i64>) -> Result<Option<Range<i64>>> {
        let (base, is_recorded) = (&self.levels[0], self.is_recorded()?);
        let Some(inventory) = self.inventory().filter(|_| is_recorded) else {
            return Ok(Some(all));
        };
        let mut zs: BTreeSet<_> = inventory.planes(base.bounds())?.keys().map(|at| at[2]).collect();
        let span = |zs: &BTreeSet<i64>| Some(*zs.first()?..*zs.last()? + 1);
        let listed = span(&zs).unwrap_or(0..0);
        if listed != all {
            // What another tool has written is not listed, and must not be overwritten either.
            let reaches_beyond = |part: &Region| {
                let [_, _, own] = inventory.roles.leading(part);
                own.start < listed.start || own.end > listed.end
            };
            let parts = base.stored_parts()?;
            let parts = parts.iter().filter_map(|part| part.intersection(base.bounds()));
            let parts: Vec<_> = parts.filter(reaches_beyond).collect();
            zs.extend(self.unlisted_data(&inventory, &parts)?.iter().map(|at| at[2]));
        }
        Ok(span(&zs))
    }
}

impl Stream {
    /// Queues a frame whose `shape` is in y and x, or in c, y and x. Gives its z.
    pub fn append<T: Element>(&mut self, shape: &[u64], data: &[T]) -> Result<i64> {
        self.base.check_type::<T>()?;
        self.append_bytes(shape, bytemuck::cast_slice(data))
    }

    /// Like [`append`](Self::append), from the bytes of the elements.
    pub fn append_bytes(&mut self, shape: &[u64], data: &[u8]) -> Result<i64> {
        let ([t, c, z, y, x], place) = (self.next, self.base.store());
        let sides = match *shape {
            [height, width] => [1, height, width],
            [channels, height, width] => [channels, height, width],
            _ => [0; 3],
        };
        let channels = self.channels.unwrap_or(sides[0]);
        ensure!(
            !sides.contains(&0) && sides[0] == channels,
            InvalidInput,
            "{place}: a frame is one section of {channels} channel(s), in c, y and x, and cannot have the shape {shape:?}"
        );
        let part = Region::at(&[c, y, x], &sides)?;
        let (region, after) = (self.roles.region([t, z], &part)?, z.saturating_add(self.step));
        let size = region.size().checked_mul(self.base.fill_value().len() as u64);
        ensure!(
            size == Some(data.len() as u64),
            InvalidInput,
            "{place}: {} bytes do not fill {region}",
            data.len()
        );
        let following = self.roles.region([t, after], &part)?;
        let ends_a_layer = !self.base.round_to_objects(&region).contains(&following);
        let (came, bytes) = (Instant::now(), self.shared.spares.copy_of(data));
        let mut queue = self.wait_until(|queue| queue.bytes < MAX_BYTES)?;
        queue.bytes += data.len() as u64;
        queue.frames.push_back(Frame { at: [t, z], region, bytes, came, ends_a_layer });
        drop(queue);
        self.shared.changed.notify_all();
        self.next[2] = after;
        Ok(z)
    }

    /// Returns once every frame so far is stored.
    pub fn flush(&mut self) -> Result<()> {
        self.wait_until(|queue| queue.bytes == 0).map(drop)
    }

    /// Stores the remaining frames, and ends the stream.
    pub fn finish(mut self) -> Result<()> {
        let flushed = self.flush();
        self.close().and(flushed)
    }

    fn wait_until(&self, is_ready: impl Fn(&Queue) -> bool) -> Result<MutexGuard<'_, Queue>> {
        loop {
            let mut queue = lock(&self.shared.queue);
            queue.failure.clone().map_or(Ok(()), Err)?;
            queue.is_urgent = !is_ready(&queue);
            if !queue.is_urgent {
                return Ok(queue);
            }
            self.shared.changed.notify_all();
            drop(self.shared.wait(queue, TICK));
            parallel::checkpoint()?;
        }
    }

    fn close(&mut self) -> Result<()> {
        let Some(writer) = self.writer.take() else { return Ok(()) };
        lock(&self.shared.queue).is_closed = true;
        self.shared.changed.notify_all();
        // The thread records even a panic as its failure.
        _ = writer.join();
        lock(&self.shared.queue).failure.clone().map_or(Ok(()), Err)
    }
}

impl Drop for Stream {
    fn drop(&mut self) {
        if let Err(error) = self.close() {
            notify::notice(error.to_string());
        }
    }
}

impl Shared {
    fn wait<'q>(&self, queue: MutexGuard<'q, Queue>, longest: Duration) -> MutexGuard<'q, Queue> {
        self.changed.wait_timeout(queue, longest).unwrap_or_else(PoisonError::into_inner).0
    }

    /// The stream's thread: stores frames as they fall due, until it is closed or fails.
    fn write(&self, mut volume: Volume, latency: Duration) {
        let (mut last_store, mut has_warned) = (Duration::ZERO, false);
        // Storing gets half of the latency, or twice what it last took if that is more.
        while let Some(frames) =
            self.take(latency.saturating_sub((latency / 2).max(2 * last_store)))
        {
            let (started, z, came) = (Instant::now(), frames[0].at[1], frames[0].came);
            let bytes: u64 = frames.iter().map(|frame| frame.bytes.len() as u64).sum();
            let attempt = std::panic::AssertUnwindSafe(|| store(&mut volume, frames, &self.spares));
            let outcome = std::panic::catch_unwind(attempt)
                .unwrap_or_else(|_| Err(error!(Io, "{}: the stream has crashed", volume.store())));
            last_store = started.elapsed();
            let mut queue = lock(&self.queue);
            queue.bytes -= bytes;
            queue.failure = outcome.err().map(|error| {
                error.at(format_args!("the frames from z = {z} on may not be stored"))
            });
            self.changed.notify_all();
            if queue.failure.is_some() {
                return;
            }
            drop(queue);
            if came.elapsed() > latency && !std::mem::replace(&mut has_warned, true) {
                notify::notice(format!(
                    "{}: the frame at z = {z} took {:.2?} to be stored, which is over the latency of {latency:?}",
                    volume.store(),
                    came.elapsed()
                ));
            }
        }
    }

    /// Waits for frames that are due, holding none for longer than `hold`. `None` at the end.
    fn take(&self, hold: Duration) -> Option<Vec<Frame>> {
        let mut queue = lock(&self.queue);
        loop {
            let left = queue.frames.front().map(|first| hold.saturating_sub(first.came.elapsed()));
            match queue.due(left == Some(Duration::ZERO)) {
                0 if queue.is_closed => return None,
                0 => queue = self.wait(queue, left.unwrap_or(Duration::from_secs(3600))),
                count => return Some(queue.frames.drain(..count).collect()),
            }
        }
    }
}

impl Queue {
    /// How many frames to store now. Those of an incomplete layer stay for as long as they may,
    /// since the layer's next frames would rewrite them.
    fn due(&self, is_late: bool) -> usize {
        let complete = self.frames.iter().rposition(|frame| frame.ends_a_layer);
        let mut bytes = 0;
        let fills_a_batch = |frame: &Frame| {
            bytes += frame.bytes.len() as u64;
            bytes >= BATCH_BYTES && frame.ends_a_layer
        };
        if let Some(last) = self.frames.iter().position(fills_a_batch) {
            return last + 1;
        }
        match complete {
            _ if self.is_urgent || self.is_closed => self.frames.len(),
            Some(last) if is_late || self.bytes >= ENOUGH_BYTES => last + 1,
            None if is_late => self.frames.len(),
            _ => 0,
        }
    }
}

fn store(volume: &mut Volume, frames: Vec<Frame>, spares: &Spares) -> Result<()> {
    // The frames are in memory already, so the batch has no reason to spill them.
    let batch = volume.batch(u64::MAX);
    reuse_memory(&batch, spares);
    frames.into_iter().try_for_each(|frame| batch.write_bytes(&frame.region, frame.bytes))?;
    volume.commit(batch).map(drop)
}
