//! Taking files as they land: a loop round all the stages.
//!
//! The folders are polled, since network file systems send no events. A file counts as complete
//! once it has stopped changing and decodes. One that fails, or changes later, is tried again.
//!
//! A poll costs the same however many files there are. It looks at those that changed lately or are
//! next in their table, and at as many others, in turn, as fit into a small share of its time.

mod gather;

use std::collections::{BTreeSet, HashMap, HashSet};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use ambizarr::internal::{Advice, parallel};
use ambizarr::{ErrorKind, Remedy, Result, error};
use gather::Gatherer;

use super::context::Context;
use super::discover::{self, File, Source, commonest_kind, is_plain_alone};
use super::options::Event;
use super::run::Run;
use crate::provenance::Stamp;

const POLL: Duration = Duration::from_millis(200);
const QUIET: Duration = Duration::from_millis(1000);
/// A file is looked at in every poll for this long after it has changed, as are so many of them.
const RECENT: Duration = Duration::from_secs(10);
const MAX_RECENT: usize = 128;
/// What a poll spends on the other files, and on the folders.
const SHARE: Duration = Duration::from_micros(700);

/// How something last looked, and since when.
#[derive(Clone, Copy)]
struct Seen {
    stamp: Option<Stamp>,
    since: Instant,
    /// Whether it has been dealt with like that.
    is_handled: bool,
}

impl Seen {
    fn new() -> Self {
        Self { stamp: None, since: Instant::now(), is_handled: true }
    }

    /// Says whether it has changed.
    fn look(&mut self, path: &Path) -> bool {
        let stamp = path.metadata().ok().map(|metadata| Stamp::from((&metadata).into()));
        let has_changed = stamp != self.stamp;
        if has_changed {
            *self = Self { stamp, since: Instant::now(), is_handled: stamp.is_none() };
        }
        has_changed
    }
}

struct Watcher<'r, 'a> {
    run: &'r mut Run<'a>,
    /// With a table, one for each row. `None` is a row outside the sources.
    files: Vec<Option<(Source, Seen)>>,
    known: HashSet<PathBuf>,
    /// The files that are looked at in every poll.
    active: BTreeSet<usize>,
    /// The rows whose file has not come.
    awaited: BTreeSet<usize>,
    /// The files that wait for others to show their pattern.
    held: Vec<Source>,
    gatherer: Gatherer,
    folders: Vec<(PathBuf, Seen)>,
    table: Seen,
    /// Where the turns through the files and the folders have come to.
    turns: [usize; 2],
    /// When to list the folders even if none seems to have changed, since their times are coarse.
    next_listing: Instant,
    last_complaint: String,
}

/// Ingests files as they land, until `stop` says so. What is being written is then finished.
pub(super) fn watch(run: &mut Run, stop: impl Fn() -> bool) -> Result<()> {
    // A source that is missing at the start is a typing error, not a hiccup of the network.
    discover::list(run.context(), &run.scheme)?;
    let mut watcher = Watcher {
        run,
        files: Vec::new(),
        known: HashSet::new(),
        active: BTreeSet::new(),
        awaited: BTreeSet::new(),
        held: Vec::new(),
        gatherer: Gatherer::default(),
        folders: Vec::new(),
        table: Seen::new(),
        turns: [0; 2],
        next_listing: Instant::now(),
        last_complaint: String::new(),
    };
    while !stop() {
        watcher.poll()?;
        watcher.run.record_failures(&[])?;
        std::thread::sleep(POLL);
        parallel::checkpoint()?;
    }
    let rest = watcher.gatherer.rest();
    watcher.store(rest)?;
    watcher.give_up_waiting();
    Ok(())
}

impl Watcher<'_, '_> {
    fn poll(&mut self) -> Result<()> {
        let found = if self.run.scheme.table.is_some() {
            self.follow_table()
        } else {
            self.follow_folders()
        };
        if let Err(error) = found
            && std::mem::replace(&mut self.last_complaint, error.to_string()) != self.last_complaint
        {
            let place = self.run.ingest.positions.clone().unwrap_or_default();
            self.run.log.fail(&place, error);
        }
        let mut due = self.due();
        if !due.is_empty() {
            due = self.with_evidence(due)?.unwrap_or_default();
        }
        let due = self.gatherer.pass(self.run, due)?;
        self.store(due)
    }

    fn store(&mut self, due: Vec<Source>) -> Result<()> {
        if due.is_empty() {
            return Ok(());
        }
        let run = &mut *self.run;
        let form = |run: &Run| run.target.volume.as_ref().map(|volume| volume.levels()[0].form());
        let (before, old_form, first) = (run.report.written, form(run), due[0].path.clone());
        let had_a_pattern = run.scheme.matcher.is_some() || run.scheme.table.is_some();
        match run.take(due) {
            // These files cannot be placed, but others may yet come that can.
            Err(error)
                if error.kind() == ErrorKind::InvalidInput
                    && run.target.volume.is_some()
                    && had_a_pattern =>
            {
                run.log.fail(&first, error)
            }
            outcome => self.gatherer.note_rewriting(run, &outcome?),
        }
        run.finds_moves = false;
        if let Some(volume) = run.target.volume.as_ref().filter(|_| run.report.written > before) {
            let (images, new_form) =
                (run.report.written - before, form(run).filter(|new| Some(*new) != old_form));
            run.ingest.tell(Event::Stored {
                images,
                bounds: volume.levels()[0].bounds().clone(),
                new_form,
            });
        }
        Ok(())
    }

    /// Lists the folders again if one has changed.
    fn follow_folders(&mut self) -> Result<()> {
        let mut has_changed = false;
        in_turn(&mut self.turns[1], self.folders.len(), |at| {
            let (path, seen) = &mut self.folders[at];
            has_changed |= seen.look(path);
        });
        if !has_changed && Instant::now() < self.next_listing {
            return Ok(());
        }
        let (started, listing) =
            (Instant::now(), discover::list(self.run.context(), &self.run.scheme)?);
        self.next_listing =
            Instant::now() + if has_changed { QUIET } else { (started.elapsed() * 300).max(POLL) };
        let mut earlier: HashMap<_, _> = self.folders.drain(..).collect();
        self.folders = listing
            .folders
            .into_iter()
            .map(|path| (earlier.remove(&path).unwrap_or_else(Seen::new), path))
            .map(|(seen, path)| (path, seen))
            .collect();
        for source in listing
            .files
            .into_iter()
            .filter(|source| self.known.insert(source.path.clone()))
            .collect::<Vec<_>>()
        {
            self.add(Some(source));
        }
        Ok(())
    }

    /// Reads the table again if it has changed, or has rested long enough for its last line to count.
    fn follow_table(&mut self) -> Result<()> {
        let path = self.run.ingest.positions.clone().unwrap_or_default();
        let (has_changed, is_complete) =
            (self.table.look(&path), self.table.since.elapsed() >= 3 * QUIET);
        if !has_changed && (self.table.is_handled || !is_complete) {
            return Ok(());
        }
        self.table.is_handled = is_complete || self.table.stamp.is_none();
        let Run { ingest, target, log, scheme, .. } = &mut *self.run;
        let Some(table) = &mut scheme.table else { return Ok(()) };
        let kept = match discover::read_table(Context { ingest, target, log }, table, is_complete) {
            // It may be in the middle of a rewrite.
            Err(_) if !is_complete => return Ok(()),
            kept => kept?,
        };
        self.run.log.forget_failure(&path);
        // A row that is as it was, and follows the same one in its section, needs no new look.
        let key = |last: &mut HashMap<_, _>, source: &Source| {
            let row = source.row.as_ref().map(|row| &row.1)?;
            Some(format!(
                "{:?}",
                (
                    &row.name,
                    row.t,
                    &row.c,
                    row.z,
                    row.placement,
                    row.series,
                    last.insert((row.t, row.z), row.name.clone())
                )
            ))
        };
        let (mut last, rewritten) = (HashMap::new(), self.files.split_off(kept));
        self.run.finds_moves |= !rewritten.is_empty() && self.run.ingest.replace;
        let earlier: HashMap<_, _> = rewritten
            .into_iter()
            .flatten()
            .map(|(source, seen)| (key(&mut last, &source), seen))
            .collect();
        [&mut self.active, &mut self.awaited].into_iter().for_each(|set| _ = set.split_off(&kept));
        last.clear();
        let mut is_wanted = discover::narrowing(self.run.context());
        for number in kept..self.run.scheme.table.as_ref().map_or(0, |table| table.rows.len()) {
            let source = Some(self.source_of_row(number)).filter(|source| is_wanted(&source.path));
            match source
                .as_ref()
                .filter(|_| !earlier.is_empty())
                .and_then(|source| earlier.get(&key(&mut last, source)))
            {
                Some(&seen) if seen.stamp.is_some() && seen.is_handled => {
                    self.files.push(source.map(|source| (source, seen)))
                }
                _ => self.add(source),
            }
        }
        Ok(())
    }

    fn source_of_row(&self, number: usize) -> Source {
        let table = self.run.scheme.table.as_ref().expect("rows come from a table");
        discover::source_of_row(self.run.context(), table, number)
    }

    fn add(&mut self, source: Option<Source>) {
        self.awaited.extend(source.is_some().then_some(self.files.len()));
        self.files.push(source.map(|source| (source, Seen::new())));
        self.look(self.files.len() - 1);
    }

    fn look(&mut self, at: usize) {
        // A file from another machine is looked for in several places.
        let located = self
            .run
            .scheme
            .table
            .as_ref()
            .filter(|_| self.awaited.contains(&at))
            .map(|table| table.locate(&table.rows[at].name));
        if located.is_some_and(|own| own.1) {
            let source = self.source_of_row(at);
            self.files[at].iter_mut().for_each(|own| own.0 = source.clone());
        }
        if let Some((source, seen)) = &mut self.files[at]
            && seen.look(&source.path)
        {
            self.awaited.remove(&at);
            self.active.insert(at);
        }
    }

    /// The files that have changed, and have since been quiet.
    fn due(&mut self) -> Vec<Source> {
        let next = self
            .awaited
            .iter()
            .take(MAX_RECENT / 2)
            .chain(self.awaited.iter().rev().take(MAX_RECENT / 2));
        let (before, watched) =
            (self.awaited.len(), self.active.iter().chain(next).copied().collect::<Vec<_>>());
        watched.into_iter().for_each(|at| self.look(at));
        let mut turn = self.turns[0];
        in_turn(&mut turn, self.files.len(), |at| self.look(at));
        self.turns[0] = turn;
        // Where one has come, its neighbours may have too.
        if self.awaited.len() < before {
            self.awaited
                .iter()
                .copied()
                .take(1 << 14)
                .collect::<Vec<_>>()
                .into_iter()
                .for_each(|at| self.look(at));
        }
        let (mut due, mut resting) = (Vec::new(), 0);
        for at in self.active.clone().into_iter().rev() {
            let Some((source, seen)) = &mut self.files[at] else { continue };
            if !seen.is_handled && seen.since.elapsed() >= QUIET {
                seen.is_handled = true;
                due.extend(seen.stamp.filter(|stamp| stamp.size > 0).map(|_| source.clone()));
            }
            resting += usize::from(seen.is_handled);
            if seen.is_handled && (seen.since.elapsed() > RECENT || resting > MAX_RECENT) {
                self.active.remove(&at);
            }
        }
        due.reverse();
        due
    }

    /// The files to take, or `None` while their names do not yet show which number is the section.
    fn with_evidence(&mut self, mut due: Vec<Source>) -> Result<Option<Vec<Source>>> {
        let run = &mut *self.run;
        if run.scheme.is_settled() {
            return Ok(Some(due));
        }
        self.held.retain(|held| due.iter().all(|source| source.path != held.path));
        due.append(&mut self.held);
        let files = discover::open(run.context(), &run.scheme, due)?;
        let (kind, has_step) =
            (commonest_kind(files.iter().map(File::named)), !run.ingest.steps.is_empty());
        let sources = || files.iter().map(|file| file.source.clone()).collect();
        match &kind[..] {
            [lone]
                if lone.name.contains(|c: char| c.is_ascii_digit())
                    && !lone.is_whole
                    && !is_plain_alone(lone, has_step) =>
            {
                let text = format!(
                    "`{}` does not show which number is the section, so it waits for the next file",
                    lone.name
                );
                run.log.note_once("evidence", || {
                    Advice::new(text).then("; {} would say", [Remedy::option("pattern")])
                });
                self.held = sources();
                Ok(None)
            }
            [] => Ok(None),
            _ => Ok(Some(sources())),
        }
    }

    fn give_up_waiting(mut self) {
        for source in std::mem::take(&mut self.held) {
            let error = error!(
                InvalidInput,
                "`{}` was not stored, since no other file came to show which number is the section",
                source.name
            );
            self.run.log.fail(&source.path, error.suggest("give {}", [Remedy::option("pattern")]));
        }
    }
}

/// Visits the next of `count` things, for a poll's share of time or once round.
fn in_turn(turn: &mut usize, count: usize, mut visit: impl FnMut(usize)) {
    let started = Instant::now();
    for _ in (0..count).take_while(|done| *done < 64 || started.elapsed() < SHARE) {
        *turn = (*turn + 1) % count;
        visit(*turn);
    }
}
