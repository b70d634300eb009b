//! The threads that do the work, and how to stop them.
//!
//! Coding runs on one private pool, whose workers never wait for the network or for a file lock.
//! Whatever may wait runs on *drivers*: plain threads that last for one operation and hand their
//! coding to the pool. The calling thread always takes a share, so small jobs wake nobody.

use std::cell::{Cell, RefCell};
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use rayon::{ThreadPool, ThreadPoolBuilder};
use scopeguard::guard;

use crate::support::process::PerProcess;
use crate::{Error, Result, error};

/// The most drivers at once in this process, however operations nest.
const DRIVERS: usize = 256;

static THREADS: AtomicUsize = AtomicUsize::new(0);

thread_local! {
    static IS_DRIVER: Cell<bool> = const { Cell::new(false) };
    static INTERRUPT: RefCell<Option<Interrupt>> = const { RefCell::new(None) };
}

struct Interrupt {
    wanted: Box<dyn Fn() -> bool>,
    asked: Instant,
}

/// Sets how many threads code data. Call it before the first read or write; 0 means one per core.
pub fn set_threads(threads: usize) {
    THREADS.store(threads, Relaxed);
}

/// How many threads code data.
pub fn threads() -> usize {
    if THREADS.load(Relaxed) == 0 {
        set_threads(std::thread::available_parallelism().map_or(1, usize::from));
    }
    THREADS.load(Relaxed)
}

/// Runs `work`, asking `wanted` on this thread, some 20 times a second, whether to stop.
///
/// Operations stop between objects with [`Interrupted`](crate::ErrorKind::Interrupted).
pub fn interruptible<T>(wanted: impl Fn() -> bool + 'static, work: impl FnOnce() -> T) -> T {
    let interrupt = Interrupt { wanted: Box::new(wanted), asked: Instant::now() };
    let outer = INTERRUPT.replace(Some(interrupt));
    let _restore = guard(outer, |outer| INTERRUPT.set(outer));
    work()
}

/// Runs `work`, which cleans up or must not stop half-way, whatever the caller wants.
pub fn uninterrupted<T>(work: impl FnOnce() -> T) -> T {
    interruptible(|| false, work)
}

/// Fails if the caller of [`interruptible`] wants to stop.
pub fn checkpoint() -> Result<()> {
    // Taken out while it runs, because a signal handler may itself call into this crate.
    let Some(mut interrupt) = INTERRUPT.take() else { return Ok(()) };
    let due = interrupt.asked.elapsed() >= Duration::from_millis(50);
    let stop = due && (interrupt.wanted)();
    if due && !stop {
        interrupt.asked = Instant::now();
    }
    INTERRUPT.set(Some(interrupt));
    if stop { Err(error!(Interrupted, "interrupted")) } else { Ok(()) }
}

/// Does `work` on every item, on up to `concurrency` threads, and stops at the first error.
///
/// The work may block, and may read and write arrays.
pub fn for_each<T: Send>(
    concurrency: usize,
    items: impl Iterator<Item = T> + Send,
    work: impl Fn(T) -> Result<()> + Sync,
) -> Result<()> {
    static RUNNING: PerProcess<AtomicUsize> = PerProcess::new();
    let (queue, concurrency) = Queue::new(items, concurrency);
    if concurrency <= 1 {
        queue.drain(&work);
        return queue.finish();
    }
    let running = RUNNING.get(AtomicUsize::default);
    let drive = || {
        let outer = IS_DRIVER.replace(true);
        let _restore = guard(outer, |outer| IS_DRIVER.set(outer));
        queue.drain(&work);
    };
    std::thread::scope(|scope| {
        for _ in 1..concurrency {
            let admitted = running.fetch_add(1, Relaxed) < DRIVERS;
            let seat = guard((), |()| _ = running.fetch_sub(1, Relaxed));
            let driver = || {
                let _seat = seat;
                drive();
            };
            // With fewer threads the work only takes longer.
            if !admitted || std::thread::Builder::new().spawn_scoped(scope, driver).is_err() {
                break;
            }
        }
        drive();
    });
    queue.finish()
}

/// Like [`for_each`], and gives the results in the order of the items.
pub fn map<T: Send, U: Send>(
    concurrency: usize,
    items: impl Iterator<Item = T> + Send,
    work: impl Fn(T) -> Result<U> + Sync,
) -> Result<Vec<U>> {
    let results = Mutex::new(Vec::new());
    for_each(concurrency, items.enumerate(), |(at, item)| {
        work(item).map(|result| lock(&results).push((at, result)))
    })?;
    let mut results = results.into_inner().unwrap_or_else(PoisonError::into_inner);
    results.sort_unstable_by_key(|result| result.0);
    Ok(results.into_iter().map(|result| result.1).collect())
}

/// Does `work`, which must not block, on every item, on all cores.
pub(crate) fn compute<T: Send>(
    items: impl Iterator<Item = T> + Send,
    work: impl Fn(T) -> Result<()> + Sync,
) -> Result<()> {
    let (queue, concurrency) = Queue::new(items, threads());
    let takes_part = !IS_DRIVER.get();
    let helpers = concurrency.saturating_sub(usize::from(takes_part));
    // A worker of the caller's own rayon pool would steal its jobs while it waited for ours, and
    // one of those could want the file lock that this thread holds.
    let usable = |pool: &&ThreadPool| pool.current_thread_index() == rayon::current_thread_index();
    match (helpers > 0).then(pool).flatten().filter(usable) {
        None => queue.drain(&work),
        Some(pool) => pool.in_place_scope(|scope| {
            for _ in 0..helpers {
                scope.spawn(|_| queue.drain(&work));
            }
            if takes_part {
                queue.drain(&work);
            }
        }),
    }
    queue.finish()
}

fn pool() -> Option<&'static ThreadPool> {
    static POOL: PerProcess<ThreadPool> = PerProcess::new();
    let builder = || ThreadPoolBuilder::new().thread_name(|at| format!("ambizarr-{at}"));
    POOL.try_get(|| builder().num_threads(threads()).build()).ok()
}

/// Locks a mutex whose content stays valid even if a holder panicked.
pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// The items still to do, or the error that ended the job.
struct Queue<I: Iterator>(Mutex<Result<Pending<I>, Error>>);

type Pending<I> = std::iter::Chain<std::vec::IntoIter<<I as Iterator>::Item>, I>;

impl<I: Iterator> Queue<I> {
    /// Also gives the number of threads, up to `concurrency`, that would each find an item.
    fn new(mut items: I, concurrency: usize) -> (Self, usize) {
        let first: Vec<_> = items.by_ref().take(concurrency.max(1)).collect();
        let concurrency = first.len();
        (Self(Mutex::new(Ok(first.into_iter().chain(items)))), concurrency)
    }

    fn drain(&self, work: &impl Fn(I::Item) -> Result<()>) {
        loop {
            let Some(item) = lock(&self.0).as_mut().ok().and_then(Iterator::next) else { return };
            if let Err(error) = checkpoint().and_then(|()| work(item)) {
                let mut state = lock(&self.0);
                if state.is_ok() {
                    *state = Err(error);
                }
            }
        }
    }

    fn finish(self) -> Result<()> {
        self.0.into_inner().unwrap_or_else(PoisonError::into_inner).map(drop)
    }
}
