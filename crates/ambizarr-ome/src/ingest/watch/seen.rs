//! Noticing that a file or a folder has changed. Network file systems send no events, so we poll.

use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use ambizarr::internal::input::{Inputs, is_url};

use crate::provenance::Stamp;

/// A file that has been unchanged for this long counts as complete.
pub(super) const QUIET: Duration = Duration::from_millis(1000);
/// What a poll spends on the files that have not changed lately, and on the folders.
const SHARE: Duration = Duration::from_micros(700);

/// How something last looked, and since when.
#[derive(Clone, Copy)]
pub(super) struct Seen {
    pub stamp: Option<Stamp>,
    pub since: Instant,
    /// Whether it has been dealt with like that.
    pub is_handled: bool,
}

impl Seen {
    pub fn new() -> Self {
        Self { stamp: None, since: Instant::now(), is_handled: true }
    }

    /// Says whether it has changed.
    pub fn look(&mut self, path: &Path) -> bool {
        self.note(stamp_of(path))
    }

    /// The same for a file and its companions, which count as absent until all are there.
    pub fn look_with(&mut self, file: &Path, companions: Vec<PathBuf>, inputs: &Inputs) -> bool {
        let with = |all: Stamp, path: PathBuf| Some(all.and(companion_stamp(&path, inputs)?));
        self.note(stamp_of(file).and_then(|own| companions.into_iter().try_fold(own, with)))
    }

    fn note(&mut self, stamp: Option<Stamp>) -> bool {
        let has_changed = stamp != self.stamp;
        if has_changed {
            *self = Self { stamp, since: Instant::now(), is_handled: stamp.is_none() };
        }
        has_changed
    }
}

fn stamp_of(path: &Path) -> Option<Stamp> {
    path.metadata().ok().map(|metadata| Stamp::from((&metadata).into()))
}

/// `None` while a companion is absent or empty. One at a URL is not watched.
pub(super) fn companion_stamp(path: &Path, inputs: &Inputs) -> Option<Stamp> {
    match is_url(path) {
        true => Some(Stamp::default()),
        false => Stamp::of(&inputs.at(path)).ok().filter(|own| own.size > 0),
    }
}

/// Visits the next of `count` things, for a poll's share of time or once round.
pub(super) fn in_turn(turn: &mut usize, count: usize, mut visit: impl FnMut(usize)) {
    let started = Instant::now();
    for _ in (0..count).take_while(|done| *done < 64 || started.elapsed() < SHARE) {
        *turn = (*turn + 1) % count;
        visit(*turn);
    }
}
