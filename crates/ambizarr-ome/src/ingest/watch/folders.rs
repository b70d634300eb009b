//! Finding the files that appear in the source folders.

use std::collections::{HashMap, HashSet};
use std::path::PathBuf;
use std::time::Instant;

use ambizarr::Result;

use super::POLL;
use super::files::Files;
use super::seen::{QUIET, Seen, in_turn};
use crate::ingest::discover;
use crate::ingest::run::Run;

pub(super) struct Folders {
    folders: Vec<(PathBuf, Seen)>,
    /// The files that have been found.
    known: HashSet<PathBuf>,
    /// Where the turn through the folders has come to.
    turn: usize,
    /// When to list the folders even if none seems to have changed, since their times are coarse.
    next_listing: Instant,
}

impl Folders {
    pub fn new() -> Self {
        Self { folders: Vec::new(), known: HashSet::new(), turn: 0, next_listing: Instant::now() }
    }

    /// Lists the folders again if one has changed, or `anyway`, and adds what is new to `files`.
    pub fn follow(&mut self, run: &Run, files: &mut Files, anyway: bool) -> Result<()> {
        let mut has_changed = anyway;
        in_turn(&mut self.turn, self.folders.len(), |at| {
            let (path, seen) = &mut self.folders[at];
            has_changed |= seen.look(path);
        });
        if !has_changed && Instant::now() < self.next_listing {
            return Ok(());
        }
        let (started, listing) = (Instant::now(), discover::list(run.context(), &run.scheme)?);
        self.next_listing =
            Instant::now() + if has_changed { QUIET } else { (started.elapsed() * 300).max(POLL) };
        let mut earlier: HashMap<_, _> = self.folders.drain(..).collect();
        for path in listing.folders {
            let seen = earlier.remove(&path).unwrap_or_else(Seen::new);
            self.folders.push((path, seen));
        }
        for source in listing.files {
            if self.known.insert(source.path.clone()) {
                files.add(run, Some(source));
            }
        }
        Ok(())
    }
}
