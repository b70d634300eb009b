//! Taking files as they land: a loop round all the stages.
//!
//! In each poll, [`files`] finds the files that are complete, [`evidence`] holds them until their
//! names show a pattern, and [`gather`] holds them until storing them is cheap. A file that fails,
//! or changes later, is tried again.

mod arrival;
mod evidence;
mod files;
mod folders;
mod gather;
mod seen;
mod table;

use std::time::Duration;

use ambizarr::internal::{notify, parallel};
use ambizarr::{ErrorKind, Result, error};
pub use arrival::Arrival;
use evidence::Evidence;
use files::Files;
use folders::Folders;
use gather::Gatherer;
use seen::{QUIET, Seen};

use super::discover::{self, Source};
use super::many::Images;
use super::options::Event;
use super::run::Run;

const POLL: Duration = Duration::from_millis(200);

struct Watcher<'r, 'a, 'i> {
    run: &'r mut Run<'a>,
    /// Present if arrivals go to the images of a container, and not to the run's volume.
    images: Option<&'r mut Images<'i>>,
    files: Files,
    folders: Folders,
    table: Seen,
    evidence: Evidence,
    gatherer: Gatherer,
    last_complaint: String,
}

/// Ingests files as they land, until `stop` says so. What has landed by then is still stored.
pub(super) fn watch(
    run: &mut Run,
    images: Option<&mut Images>,
    stop: impl Fn() -> bool,
) -> Result<()> {
    // A source that is missing at the start is a typing error, not a hiccup of the network.
    discover::list(run.context(), &run.scheme)?;
    let mut watcher = Watcher {
        run,
        images,
        files: Files::default(),
        folders: Folders::new(),
        table: Seen::new(),
        evidence: Evidence::default(),
        gatherer: Gatherer::default(),
        last_complaint: String::new(),
    };
    watcher.find(false);
    watcher.files.count_as_backlog();
    while !stop() {
        watcher.poll()?;
        watcher.run.record_failures(&[])?;
        std::thread::sleep(POLL);
        parallel::checkpoint()?;
        watcher.find(false);
    }
    watcher.finish()
}

impl Watcher<'_, '_, '_> {
    /// Looks for new files. The `last` look leaves nothing for a later one.
    fn find(&mut self, last: bool) {
        let found = match self.run.scheme.table {
            Some(_) => table::follow(self.run, &mut self.table, &mut self.files),
            None => self.folders.follow(self.run, &mut self.files, last),
        };
        let place = self.run.ingest.positions.clone().unwrap_or_default();
        match found {
            Ok(()) if self.run.scheme.table.is_none() && !self.last_complaint.is_empty() => {
                self.last_complaint.clear();
                self.run.log.forget_failure(&place);
            }
            Err(error) if error.to_string() != self.last_complaint => {
                self.last_complaint = error.to_string();
                self.run.log.fail(&place, error);
            }
            _ => {}
        }
    }

    fn poll(&mut self) -> Result<()> {
        let (due, is_backlog) = self.files.due(self.run);
        self.report_empty(false)?;
        due.iter().for_each(|source| self.run.log.forget_failure(&source.path));
        if let Some(images) = &mut self.images {
            return images.store(self.run, due);
        }
        let due = self.evidence.pass(self.run, due)?;
        let due = self.gatherer.pass(self.run, due, is_backlog)?;
        store(self.run, due)
    }

    /// Stores all that has landed, and accounts for every file that it cannot store.
    fn finish(mut self) -> Result<()> {
        self.find(true);
        self.files.look_at_all(self.run);
        if self.files.changing().next().is_some() {
            std::thread::sleep(QUIET);
        }
        self.poll()?;
        let rest = self.gatherer.rest();
        store(self.run, rest)?;
        self.report_empty(true)?;
        self.evidence.give_up(self.run);
        for (Source { path, .. }, lacking) in self.files.incomplete(self.run) {
            let (name, lacking) = (path.display(), lacking.display());
            let error = error!(NotFound, "{name}: needs {lacking}, which is missing or empty");
            self.run.log.fail(path, error);
        }
        for source in self.files.changing() {
            let path = source.path.display();
            notify::notice(format!("{path}: is still being written, so the next run takes it"));
        }
        Ok(())
    }

    fn report_empty(&mut self, at_once: bool) -> Result<()> {
        for path in self.files.take_empty(at_once) {
            if discover::is_retaken(self.run.context(), &self.run.scheme, &path)? {
                discover::note_retaken(self.run.context(), &path);
                continue;
            }
            let error = error!(InvalidInput, "{}: is still empty", path.display());
            self.run.log.fail(&path, error.advise("it is taken once it has been written"));
        }
        Ok(())
    }
}

/// Stores arrivals in the run's volume, and tells of them.
pub(super) fn store(run: &mut Run, due: Vec<Source>) -> Result<()> {
    if due.is_empty() {
        return Ok(());
    }
    let form = |run: &Run| run.target.volume.as_ref().map(|volume| volume.levels()[0].form());
    let old_form = form(run);
    let had_a_pattern = run.scheme.matcher.is_some() || run.scheme.table.is_some();
    let stored = match run.take(due.clone()) {
        // Some of these files cannot be placed, but the others can, and so may later ones.
        Err(error)
            if error.kind() == ErrorKind::InvalidInput
                && run.target.volume.is_some()
                && had_a_pattern =>
        {
            if let [source] = &due[..] {
                run.log.fail(&source.path, error);
                return Ok(());
            }
            let (first, second) = due.split_at(due.len() / 2);
            return store(run, first.to_vec()).and_then(|()| store(run, second.to_vec()));
        }
        outcome => outcome?,
    };
    run.finds_moves = false;
    if let Some(volume) = run.target.volume.as_ref().filter(|_| !stored.is_empty()) {
        run.ingest.tell(Event::Stored {
            images: stored.len() as u64,
            arrivals: Arrival::all(&stored, volume.roles()?.time.is_some()),
            time: std::time::SystemTime::now(),
            bounds: volume.levels()[0].bounds().clone(),
            new_form: form(run).filter(|new| Some(*new) != old_form),
        });
    }
    Ok(())
}
