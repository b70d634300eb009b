//! The one gate for whatever reads in order to hand data on.
//!
//! 1. Look for marks on the node, above it and below it. Refuse dead work, and give running work a
//!    moment to end.
//! 2. Have the caller open its handles, and start again if a group has changed meanwhile, since its
//!    arrays may then have been seen at different moments.
//! 3. After reading, and before anything is handed on, confirm that no array was replaced.

use std::collections::BTreeMap;
use std::sync::Mutex;
use std::time::{Duration, Instant};

use super::intent::Pending;
use super::mark::{Exposure, Inspector, Liveness, Mark};
use super::recheck;
use super::stamp::{Kinship, Stamp, Stamped, compare, gone, last_rewriting};
use super::survey::Survey;
use crate::bounds::StagedWrite;
use crate::metadata::document::{INTENTS, OWN_RULES};
use crate::metadata::{Document, Metadata};
use crate::store::{Backoff, Store};
use crate::support::parallel::{self, lock};
use crate::{Error, ErrorKind, Result, ensure, error};

/// How long a reader waits for running work to end.
const TIMEOUT: Duration = Duration::from_secs(5);
/// How long a reader that can do without a quiet moment waits for one.
const SHORT_TIMEOUT: Duration = Duration::from_secs(1);

/// What a reader will do with the data.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Purpose {
    /// Make something that lasts, such as a copy or a file. No work may be under way.
    Export,
    /// The same, by a reader that can leave out what running work of this kind is writing in groups
    /// with rules of their own.
    ExportBeside(&'static str),
    /// Show the data as it changes. Running work is no obstacle.
    Show,
}

/// What was stored when a reader began, and was found to be whole.
pub struct Gate {
    survey: Survey,
    purpose: Purpose,
    /// The last series write that changed each array's elements, by its place. Only for an export.
    rewritings: BTreeMap<String, Option<Vec<u8>>>,
    /// The nodes that the reader has opened, and the survey did not find.
    missed: Mutex<Vec<Store>>,
}

impl Gate {
    /// Checks that nothing at, above or below `store` is unfinished, and has `open` open the reader's
    /// handles. `open` may be called again. `inspect` finds the marks that only a kind knows.
    pub fn open<T>(
        store: &Store,
        purpose: Purpose,
        inspect: Inspector,
        mut open: impl FnMut(&Self) -> Result<T>,
    ) -> Result<(Self, T)> {
        let (started, mut backoff, mut suspects) = (Instant::now(), Backoff::default(), Vec::new());
        let mut hidden = Vec::new();
        loop {
            let survey = Survey::take(store, &hidden, inspect)?;
            let mut gate =
                Self { survey, purpose, rewritings: BTreeMap::new(), missed: Mutex::default() };
            gate.rewritings = gate.rewritings_now()?;
            let is_late = started.elapsed() > SHORT_TIMEOUT;
            let obstacle = match gate.obstacle(is_late)? {
                Some((mark, Liveness::Alive)) => mark.error_while_alive(),
                Some((mark, _)) if suspects.iter().any(|seen| mark.is_same(seen)) => {
                    recheck::distrust_all();
                    return Err(mark.error());
                }
                // The work may have ended since the survey, so it gets a second look.
                Some((mark, liveness)) => {
                    suspects.push(mark.clone());
                    if liveness == Liveness::Unknown {
                        std::thread::sleep(store.settling_time());
                    }
                    continue;
                }
                None => {
                    let opened = open(&gate);
                    let missed = std::mem::take(&mut *lock(&gate.missed));
                    let is_complete = missed.is_empty();
                    if hidden.is_empty() && !is_complete {
                        hidden = missed;
                        continue;
                    }
                    hidden.extend(missed);
                    if is_complete && gate.is_steady(store, opened.is_ok(), is_late)? {
                        return opened.map(|opened| (gate, opened));
                    }
                    error!(Conflict, "{store}: other writers keep changing it")
                }
            };
            ensure!(started.elapsed() < TIMEOUT, obstacle);
            backoff.wait(obstacle)?;
        }
    }

    /// Has the gate answer for the nodes at these places too, which `open` has found in plain
    /// folders, or on a web server that lists nothing. It surveys them, and calls `open` again.
    pub fn cover<'a>(&self, places: impl IntoIterator<Item = &'a Store>) {
        let missed = places.into_iter().filter(|store| self.surveyed(store).is_none());
        lock(&self.missed).extend(missed.cloned());
    }

    /// The replacement that has caused a reader's `error`, or else that error.
    pub fn explain(&self, error: Error) -> Error {
        let may_be_replaced = matches!(error.kind(), ErrorKind::Corrupt | ErrorKind::NotFound);
        let replacement = may_be_replaced.then(|| self.confirm().err()).flatten();
        replacement.filter(|own| own.kind() == ErrorKind::Conflict).unwrap_or(error)
    }

    /// Fails if anything has been overwritten, trimmed, translated or deleted since the gate opened.
    /// Says whether other writers have done anything else, such as to grow an array.
    pub fn confirm(&self) -> Result<bool> {
        let (started, mut backoff) = (Instant::now(), Backoff::default());
        let meanwhile = |error: Error| match error.kind() {
            ErrorKind::Conflict => {
                error.advise("that happened while it was being read, so try again")
            }
            _ => error,
        };
        loop {
            let changes = self.changes().map_err(meanwhile)?;
            let Some(group) = changes.worked_on.filter(|_| !changes.has_grown) else {
                return Ok(changes.is_any);
            };
            // Work that grows nothing has changed what was read. Running work may have yet to grow.
            let error = meanwhile(error!(Conflict, "{group}: has been written to"));
            ensure!(changes.is_ongoing && started.elapsed() < TIMEOUT, error);
            backoff.wait(error)?;
        }
    }

    /// The metadata of the node at `store`, as it was when the gate opened.
    pub(crate) fn surveyed(&self, store: &Store) -> Option<&Document> {
        self.survey.nodes.get(&store.to_string()).map(|(_, seen)| &seen.document)
    }

    /// The stamp of the array at `store`, which the handle with this `metadata` must still describe,
    /// and the series write that is on record for it.
    pub(crate) fn pin(
        &self,
        store: &Store,
        metadata: &Metadata,
    ) -> Result<(Stamp, Option<&StagedWrite>)> {
        recheck::note_passed(store);
        let place = store.to_string();
        let staged = self.survey.staged.get(&place);
        match self.survey.nodes.get(&place) {
            Some((_, seen)) if seen.document == metadata.document => Ok((seen.stamp, staged)),
            _ => {
                let now = Stamped::find(store)?.ok_or_else(|| gone(store))?;
                let stamp = now.stamp;
                compare(store, metadata, None, Some(now), None).map(|_| (stamp, staged))
            }
        }
    }

    /// The first mark that stops this reader. One that `is_late` has waited for a quiet moment.
    fn obstacle(&self, is_late: bool) -> Result<Option<(&Mark, Liveness)>> {
        let mut is_beside_work = false;
        for mark in &self.survey.marks {
            if self.purpose == Purpose::Show && mark.exposure == Exposure::Guarded {
                continue;
            }
            let liveness = mark.liveness()?;
            let is_tolerated = match (liveness, self.purpose) {
                // A change of bounds is brief, and the arrays disagree until it ends.
                (Liveness::Alive, Purpose::Show) => is_late || !mark.is_a_change(),
                (Liveness::Alive, Purpose::ExportBeside(kind)) => is_late && mark.is_of(kind),
                // A mark without a lease belongs to the running work that was recorded before it.
                (Liveness::Unknown, _) => is_beside_work,
                _ => false,
            };
            if !is_tolerated || mark.exposure != Exposure::Mixture {
                return Ok(Some((mark, liveness)));
            }
            is_beside_work = true;
        }
        Ok(None)
    }

    /// Whether this reader copes with writers in a group.
    fn copes_with(&self, group: &Document) -> bool {
        match self.purpose {
            Purpose::Export => false,
            Purpose::ExportBeside(_) => group.record(OWN_RULES).is_some(),
            Purpose::Show => true,
        }
    }

    /// Whether the groups are as they were surveyed. After a failure to open, the arrays count too.
    fn is_steady(&self, root: &Store, has_opened: bool, is_late: bool) -> Result<bool> {
        if self.surveyed(root).is_none() {
            return Ok(!has_opened);
        }
        let nodes = self.survey.nodes.values().chain(&self.survey.above);
        let nodes = nodes.filter(|(_, Stamped { document, .. })| {
            (document.is_group() || !has_opened) && !(is_late && self.copes_with(document))
        });
        let steady = parallel::map(root.opening_concurrency(), nodes, |(store, seen)| {
            Ok(Stamped::find(store)?.is_some_and(|now| now.stamp.is_same_version(&seen.stamp)))
        })?;
        Ok(steady.into_iter().all(|is_steady| is_steady))
    }

    fn rewritings_now(&self) -> Result<BTreeMap<String, Option<Vec<u8>>>> {
        let nodes = self.survey.nodes.iter().filter(|_| self.purpose != Purpose::Show);
        let concurrency = self.survey.nodes.values().next().map(|own| own.0.opening_concurrency());
        let found = parallel::map(concurrency.unwrap_or(1), nodes, |(place, (store, seen))| {
            Ok((place.clone(), last_rewriting(store, &seen.document)?))
        })?;
        Ok(found.into_iter().collect())
    }

    fn changes(&self) -> Result<Changes> {
        let has_own_rules = |own: &&(Store, Stamped)| own.1.document.record(OWN_RULES).is_some();
        let owners = self.survey.above.iter().filter(has_own_rules);
        let nodes: Vec<_> = self.survey.nodes.values().chain(owners).collect();
        let concurrency = nodes.first().map_or(1, |(store, _)| store.opening_concurrency());
        let stored = parallel::map(concurrency, nodes.iter(), |(store, _)| Stamped::find(store))?;
        let mut changes = Changes::default();
        for ((store, then), now) in nodes.into_iter().zip(stored) {
            let now = now.ok_or_else(|| gone(store))?;
            if now.stamp.is_same_version(&then.stamp) && now.document == then.document {
                continue;
            }
            changes.is_any = true;
            match then.document.is_group() {
                true if self.copes_with(&then.document) => {}
                true => changes.note_group(store, &then.document, now.document)?,
                false => changes.note_array(store, then, now)?,
            }
        }
        for (place, now) in self.rewritings_now()? {
            ensure!(self.rewritings[&place] == now, Conflict, "{place}: has been written to");
        }
        Ok(changes)
    }
}

/// What other writers have done since a gate opened.
#[derive(Default)]
struct Changes {
    is_any: bool,
    has_grown: bool,
    /// A group in which work has been recorded since.
    worked_on: Option<Store>,
    /// Whether such work is on record still.
    is_ongoing: bool,
}

impl Changes {
    fn note_group(&mut self, store: &Store, then: &Document, now: Document) -> Result<()> {
        let pending = Pending::listed_in(&now)?;
        ensure!(!pending.iter().any(Pending::rewrites), Conflict, "{store}: has been written to");
        let unmarked = |mut document: Document| {
            document.set_record(INTENTS, None);
            document
        };
        // Only a mark that has come and gone leaves a new version with the old content.
        if !pending.is_empty() || unmarked(now) == unmarked(then.clone()) {
            self.worked_on = Some(store.clone());
        }
        self.is_ongoing |= !pending.is_empty();
        Ok(())
    }

    fn note_array(&mut self, store: &Store, then: &Stamped, now: Stamped) -> Result<()> {
        let is_rewritten = now.document == then.document;
        let old = Metadata::parse(then.document.clone()).map_err(|error| error.at(store))?;
        let bounds = &old.layout.bounds;
        let (new, kinship) = compare(store, &old, Some(&then.stamp), Some(now), Some(bounds))?;
        ensure!(
            kinship == Kinship::Descendant && !is_rewritten,
            Conflict,
            "{store}: has been replaced or changed"
        );
        let is_in_place = new.layout.grid.origin() == old.layout.grid.origin();
        ensure!(is_in_place, Conflict, "{store}: has been translated");
        self.has_grown |= new.layout.bounds != *bounds;
        Ok(())
    }
}
