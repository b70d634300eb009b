//! Telling when a watched file is complete.
//!
//! A poll costs the same however many files there are. It looks at those that changed lately or are
//! next in their table, and at as many others, in turn, as fit into a small share of its time.

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::time::{Duration, Instant};

use super::seen::{QUIET, Seen, companion_stamp, in_turn};
use crate::ingest::discover::{self, Source};
use crate::ingest::run::Run;

/// A file is looked at in every poll for this long after it has changed, as are so many of them.
const RECENT: Duration = Duration::from_secs(10);
const MAX_RECENT: usize = 128;
/// Software may create a file well before it writes it, so an empty one is given this long.
const MAX_EMPTY: Duration = Duration::from_secs(5);

/// With a table there is one for each row, and `None` is a row outside the sources.
type Entry = Option<(Source, Seen)>;

#[derive(Default)]
pub(super) struct Files {
    all: Vec<Entry>,
    /// The files that are looked at in every poll.
    active: BTreeSet<usize>,
    /// The rows whose file has not come.
    awaited: BTreeSet<usize>,
    /// The files that are empty, and have not been reported so.
    empty: BTreeSet<usize>,
    /// Where the turn through all files has come to.
    turn: usize,
    /// A file that has not changed since this time was there before the watcher.
    started: Option<Instant>,
}

impl Files {
    pub fn add(&mut self, run: &Run, source: Option<Source>) {
        self.awaited.extend(source.is_some().then_some(self.all.len()));
        self.all.push(source.map(|source| (source, Seen::new())));
        self.look(run, self.all.len() - 1);
    }

    pub fn add_handled(&mut self, entry: Entry) {
        self.all.push(entry);
    }

    /// Takes out all but the first `kept`.
    pub fn split_off(&mut self, kept: usize) -> Vec<Entry> {
        for set in [&mut self.active, &mut self.awaited, &mut self.empty] {
            set.split_off(&kept);
        }
        self.all.split_off(kept)
    }

    /// Notes that the files so far were there before the watcher.
    pub fn count_as_backlog(&mut self) {
        self.started = Some(Instant::now());
    }

    pub fn look_at_all(&mut self, run: &Run) {
        (0..self.all.len()).for_each(|at| self.look(run, at));
    }

    fn look(&mut self, run: &Run, at: usize) {
        let Some((source, seen)) = &mut self.all[at] else { return };
        // A file from another machine is looked for in several places.
        if let Some(table) = run.scheme.table.as_ref().filter(|_| self.awaited.contains(&at))
            && table.locate(&table.rows[at].name).1
        {
            *source = discover::source_of_row(run.context(), table, at);
        }
        let companions = discover::companions_of(&run.scheme, source);
        if seen.look_with(&source.path, companions, &run.target.inputs) {
            self.awaited.remove(&at);
            self.empty.remove(&at);
            self.active.insert(at);
        }
    }

    /// The files that have changed and have since been quiet, and whether any was there before the
    /// watcher.
    pub fn due(&mut self, run: &Run) -> (Vec<Source>, bool) {
        self.look_around(run);
        let (mut due, mut is_backlog, mut resting) = (Vec::new(), false, 0);
        for at in self.active.clone().into_iter().rev() {
            let Some((source, seen)) = &mut self.all[at] else { continue };
            if !seen.is_handled && seen.since.elapsed() >= QUIET {
                seen.is_handled = true;
                if seen.stamp.is_some_and(|stamp| stamp.size > 0) {
                    is_backlog |= Some(seen.since) <= self.started;
                    due.push(source.clone());
                } else {
                    self.empty.insert(at);
                }
            }
            resting += usize::from(seen.is_handled);
            if seen.is_handled && (seen.since.elapsed() > RECENT || resting > MAX_RECENT) {
                self.active.remove(&at);
            }
        }
        due.reverse();
        (due, is_backlog)
    }

    fn look_around(&mut self, run: &Run) {
        let (awaited, before) = (self.awaited.iter(), self.awaited.len());
        let next = awaited.clone().take(MAX_RECENT / 2).chain(awaited.rev().take(MAX_RECENT / 2));
        for at in Vec::from_iter(self.active.iter().chain(next).copied()) {
            self.look(run, at);
        }
        let mut turn = self.turn;
        in_turn(&mut turn, self.all.len(), |at| self.look(run, at));
        self.turn = turn;
        // Where one has come, its neighbours may have too.
        if self.awaited.len() < before {
            for at in Vec::from_iter(self.awaited.iter().copied().take(1 << 14)) {
                self.look(run, at);
            }
        }
    }

    /// The files that have stayed empty for too long, or `at_once` all that are. Gives each once.
    pub fn take_empty(&mut self, at_once: bool) -> Vec<PathBuf> {
        let mut paths = Vec::new();
        self.empty.retain(|&at| {
            let entry = self.all[at].as_ref();
            let late = entry.filter(|(_, seen)| at_once || seen.since.elapsed() >= MAX_EMPTY);
            paths.extend(late.map(|(source, _)| source.path.clone()));
            late.is_none()
        });
        paths
    }

    /// The files that have come, each with a mask, flat field or warp of its that has not.
    pub fn incomplete(&self, run: &Run) -> Vec<(&Source, PathBuf)> {
        let awaited = self.awaited.iter().filter_map(|&at| Some(&self.all[at].as_ref()?.0));
        let lacking = |source| {
            let mut all = discover::companions_of(&run.scheme, source).into_iter();
            Some((source, all.find(|path| companion_stamp(path, &run.target.inputs).is_none())?))
        };
        awaited.filter_map(lacking).filter(|(source, _)| source.path.exists()).collect()
    }

    /// The files that have not yet been quiet for long enough.
    pub fn changing(&self) -> impl Iterator<Item = &Source> {
        let active = self.active.iter().filter_map(|&at| self.all[at].as_ref());
        active.filter(|(_, seen)| !seen.is_handled).map(|(source, _)| source)
    }
}
