//! The threads that do the work, and how to stop them.
//!
//! Coding runs on one private pool, whose workers never wait for the network or for a file lock.
//! Whatever may wait runs on *drivers*: plain threads that last for one operation and hand their
//! coding to the pool. The calling thread always takes a share, so small jobs wake nobody.

use std::cell::{Cell, RefCell};
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError, TryLockError};
use std::time::{Duration, Instant};

use rayon::{ThreadPool, ThreadPoolBuilder};
use scopeguard::guard;

use crate::support::notify;
use crate::support::process::PerProcess;
use crate::{Error, ErrorKind, Result, error};

/// The most drivers at once in this process, however operations nest.
const DRIVERS: usize = 256;
const ASKING_INTERVAL: Duration = Duration::from_millis(50);

static THREADS: AtomicUsize = AtomicUsize::new(0);

thread_local! {
    static IS_DRIVER: Cell<bool> = const { Cell::new(false) };
    static IS_ALONE: Cell<bool> = const { Cell::new(false) };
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

/// Runs `work` without the help of other threads, which may all be waiting for this one.
#[cfg(feature = "probe")]
pub(crate) fn alone(work: impl FnOnce()) {
    let _restore = guard((IS_ALONE.replace(true), IS_DRIVER.replace(false)), |outer| {
        IS_ALONE.set(outer.0);
        IS_DRIVER.set(outer.1);
    });
    work();
}

/// Fails if the caller of [`interruptible`] wants to stop.
pub fn checkpoint() -> Result<()> {
    // Taken out while it runs, because a signal handler may itself call into this crate.
    let Some(mut interrupt) = INTERRUPT.take() else { return Ok(()) };
    let due = interrupt.asked.elapsed() >= ASKING_INTERVAL;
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
    let (running, listener) = (RUNNING.get(AtomicUsize::default), notify::current());
    let drive = || {
        let outer = IS_DRIVER.replace(true);
        let _restore = guard(outer, |outer| IS_DRIVER.set(outer));
        listener.clone().instead(|| queue.drain(&work));
    };
    let (caller, at_work) = (std::thread::current(), AtomicUsize::new(0));
    std::thread::scope(|scope| {
        for _ in 1..concurrency {
            let admitted = running.fetch_add(1, Relaxed) < DRIVERS;
            at_work.fetch_add(1, Relaxed);
            let seat = guard((), |()| {
                running.fetch_sub(1, Relaxed);
                at_work.fetch_sub(1, Relaxed);
                caller.unpark();
            });
            let is_interrupted = queue.is_interrupted.clone();
            let driver = || {
                let _seat = seat;
                interruptible(move || is_interrupted.load(Relaxed), drive);
            };
            // With fewer threads the work only takes longer.
            if !admitted || std::thread::Builder::new().spawn_scoped(scope, driver).is_err() {
                break;
            }
        }
        drive();
        // Only this thread hears of an interruption, so it listens until the others end.
        while at_work.load(Relaxed) > 0 && !queue.is_interrupted.load(Relaxed) {
            std::thread::park_timeout(ASKING_INTERVAL);
            checkpoint().unwrap_or_else(|error| queue.fail(error));
        }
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
                let (listener, queue, work) = (notify::current(), &queue, &work);
                scope.spawn(move |_| listener.instead(|| queue.drain(work)));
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

/// Like [`lock`], for a mutex that may be held for long. The wait can be interrupted.
pub fn wait_for<T>(mutex: &Mutex<T>) -> Result<MutexGuard<'_, T>> {
    loop {
        match mutex.try_lock() {
            Ok(held) => return Ok(held),
            Err(TryLockError::Poisoned(held)) => return Ok(held.into_inner()),
            Err(TryLockError::WouldBlock) => std::thread::sleep(Duration::from_millis(1)),
        }
        checkpoint()?;
    }
}

struct Queue<I: Iterator> {
    /// The items still to do, or the error that ended the job.
    state: Mutex<Result<Pending<I>, Error>>,
    is_interrupted: Arc<AtomicBool>,
}

type Pending<I> = std::iter::Chain<std::vec::IntoIter<<I as Iterator>::Item>, I>;

impl<I: Iterator> Queue<I> {
    /// Also gives the number of threads, up to `concurrency`, that would each find an item.
    fn new(mut items: I, concurrency: usize) -> (Self, usize) {
        let concurrency = if IS_ALONE.get() { 1 } else { concurrency.max(1) };
        let first: Vec<_> = items.by_ref().take(concurrency).collect();
        let concurrency = first.len();
        let state = Mutex::new(Ok(first.into_iter().chain(items)));
        (Self { state, is_interrupted: Arc::default() }, concurrency)
    }

    fn drain(&self, work: &impl Fn(I::Item) -> Result<()>) {
        loop {
            let Some(item) = lock(&self.state).as_mut().ok().and_then(Iterator::next) else {
                return;
            };
            checkpoint().and_then(|()| work(item)).unwrap_or_else(|error| self.fail(error));
        }
    }

    fn fail(&self, error: Error) {
        let mut state = lock(&self.state);
        self.is_interrupted.fetch_or(error.kind() == ErrorKind::Interrupted, Relaxed);
        if state.is_ok() {
            *state = Err(error);
        }
    }

    fn finish(self) -> Result<()> {
        self.state.into_inner().unwrap_or_else(PoisonError::into_inner).map(drop)
    }
}

#[test]
fn every_listener_hears_every_thread_once() {
    let tell = |number: u8| {
        notify::notice(number.to_string());
        Ok(())
    };
    let work = || for_each(3, 0..3, |at| compute(at * 2..at * 2 + 2, tell));
    let ((outcome, mut inner), outer) = notify::collect(|| notify::collect(work));
    outcome.unwrap();
    assert_eq!(outer.len(), 6);
    inner.sort();
    assert_eq!(inner, ["0", "1", "2", "3", "4", "5"]);
}

#[test]
fn an_interruption_reaches_every_driver() {
    let (caller, started) = (std::thread::current().id(), std::sync::Barrier::new(3));
    let all_started = Arc::new(AtomicBool::new(false));
    let flag = all_started.clone();
    let until_stopped = |_| {
        started.wait();
        flag.store(true, Relaxed);
        while std::thread::current().id() != caller {
            checkpoint()?;
            std::thread::yield_now();
        }
        Ok(())
    };
    let outcome =
        interruptible(move || all_started.load(Relaxed), || for_each(3, 0..3, until_stopped));
    assert_eq!(outcome.unwrap_err().kind(), ErrorKind::Interrupted);
}
