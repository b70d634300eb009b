//! The one channel for notices and progress.
//!
//! A [`Listener`] hears whatever runs inside its [`during`](Listener::during), on every thread that
//! the work uses. So no function needs a parameter in order to tell the caller something.

use std::cell::RefCell;
use std::fmt;
use std::io::Write;
use std::sync::{Arc, Mutex};

use scopeguard::guard;

use super::remedy::{Advice, Remedy};

type Callback<T> = Arc<dyn Fn(&T) + Send + Sync>;

thread_local! {
    static CURRENT: RefCell<Listener> = RefCell::default();
}

/// Something for the user to know. It never stands in for an error: the result is right without it.
#[derive(Clone, Debug)]
pub struct Notice(Advice);

impl Notice {
    /// The options and commands that the text names, in order.
    pub fn remedies(&self) -> &[Remedy] {
        self.0.remedies()
    }

    /// The text, with each remedy as `wording` spells it.
    pub fn worded(&self, wording: fn(&Remedy) -> String) -> String {
        self.0.worded(wording)
    }
}

impl fmt::Display for Notice {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.worded(Remedy::to_string))
    }
}

/// How far a long job has come.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Progress {
    /// What is counted, in the plural: `images`, `traces`.
    pub unit: &'static str,
    /// How many are done.
    pub done: u64,
    /// How many there are.
    pub total: u64,
}

/// Functions that hear the notices and the progress of any call to these libraries.
///
/// They may be called from any thread. Listeners nest, and all of them hear. A notice that no
/// listener hears and no report lists is printed to stderr, so none is lost.
///
/// ```
/// use ambizarr::{Array, DataType, Listener, Store};
///
/// let listener = Listener::default()
///     .on_notice(|notice| println!("{notice}"))
///     .on_progress(|at| println!("{} of {} {}", at.done, at.total, at.unit));
/// listener.during(|| Array::builder(&[4], DataType::UInt8).create(&Store::memory()))?;
/// # Ok::<(), ambizarr::Error>(())
/// ```
#[derive(Clone, Default)]
#[must_use]
pub struct Listener {
    notices: Vec<Callback<Notice>>,
    progress: Vec<Callback<Progress>>,
}

impl Listener {
    /// Adds a function for notices.
    pub fn on_notice(mut self, hear: impl Fn(&Notice) + Send + Sync + 'static) -> Self {
        self.notices.push(Arc::new(hear));
        self
    }

    /// Adds a function for progress.
    pub fn on_progress(mut self, hear: impl Fn(&Progress) + Send + Sync + 'static) -> Self {
        self.progress.push(Arc::new(hear));
        self
    }

    /// Runs `work`, and hears what it says.
    pub fn during<T>(&self, work: impl FnOnce() -> T) -> T {
        let mut all = current();
        all.notices.extend(self.notices.iter().cloned());
        all.progress.extend(self.progress.iter().cloned());
        all.instead(work)
    }

    /// Like [`during`](Self::during), but hides `work` from this thread's other listeners. A thread
    /// that takes a share of another's work runs it so, under that one's [`current`] listener.
    pub(crate) fn instead<T>(self, work: impl FnOnce() -> T) -> T {
        let _restore = guard(CURRENT.replace(self), |outer| CURRENT.set(outer));
        work()
    }
}

impl fmt::Debug for Listener {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Listener").finish_non_exhaustive()
    }
}

/// All who listen on this thread, for work that goes on on another.
pub fn current() -> Listener {
    CURRENT.with_borrow(Listener::clone)
}

/// Tells the user something.
pub fn notice(text: impl Into<Advice>) {
    let (notice, listeners) = (Notice(text.into()), current().notices);
    if listeners.is_empty() {
        _ = writeln!(std::io::stderr(), "note: {notice}");
    }
    listeners.iter().for_each(|hear| hear(&notice));
}

/// Says that `done` of `total` things, called `unit`, are done.
pub fn progress(unit: &'static str, done: u64, total: u64) {
    current().progress.iter().for_each(|hear| hear(&Progress { unit, done, total }));
}

/// Runs `work`, and also gives its notices, for a report to list.
pub fn collect<T>(work: impl FnOnce() -> T) -> (T, Vec<String>) {
    let heard = Arc::new(Mutex::new(Vec::new()));
    let keep = Arc::clone(&heard);
    let listener = Listener::default().on_notice(move |notice| {
        keep.lock().iter_mut().for_each(|heard| heard.push(notice.to_string()));
    });
    let result = listener.during(work);
    let heard = heard.lock().map(|heard| heard.clone()).unwrap_or_default();
    (result, heard)
}
