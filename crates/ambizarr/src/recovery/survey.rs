//! One look at a node, the groups above it and all that is below it.

use std::collections::BTreeMap;

use super::intent::{DraftStage, Intent, Pending};
use super::mark::{Inspector, Mark, no_marks};
use super::stamp::Stamped;
use crate::bounds::StagedWrite;
use crate::metadata::document::{INTENTS, OWN_RULES, WORK, WORK_RECORD};
use crate::metadata::{Document, Metadata, pending_trim};
use crate::store::{Store, join};
use crate::support::limits::GROUP_DEPTH;
use crate::support::parallel;
use crate::{ErrorKind, Result};

/// How many folders that are no groups may lie between a node and a group whose work concerns it.
const MAX_GAP: usize = 2;

#[derive(Default)]
pub(super) struct Survey {
    /// The node and all below it, by their places.
    pub nodes: BTreeMap<String, (Store, Stamped)>,
    /// The groups above it, nearest first.
    pub above: Vec<(Store, Stamped)>,
    /// Those of outer nodes come first, since finishing them finishes what they hold.
    pub marks: Vec<Mark>,
    /// The series writes on record, by the places of their arrays.
    pub staged: BTreeMap<String, StagedWrite>,
}

/// The marks of the groups above `store` that concern the node there.
pub fn marks_above(store: &Store) -> Result<Vec<Mark>> {
    let mut survey = Survey::default();
    survey.look_above(store, no_marks).map(|()| survey.marks)
}

impl Survey {
    /// `hidden` are nodes below `store` that its groups' listings do not lead to.
    pub fn take(store: &Store, hidden: &[Store], inspect: Inspector) -> Result<Self> {
        let mut survey = Self::default();
        survey.look_above(store, inspect)?;
        survey.look_below(vec![store.clone()], inspect)?;
        survey.look_below(hidden.to_vec(), inspect)?;
        Ok(survey)
    }

    fn look_below(&mut self, mut level: Vec<Store>, inspect: Inspector) -> Result<()> {
        // Opening the nodes refuses a deeper hierarchy.
        for _ in 0..=GROUP_DEPTH {
            level.retain(|store| !self.nodes.contains_key(&store.to_string()));
            let Some(concurrency) = level.first().map(Store::opening_concurrency) else { break };
            let found = parallel::map(concurrency, level.iter(), Stamped::find)?;
            for (store, node) in std::mem::take(&mut level).into_iter().zip(found) {
                let Some(node) = node else {
                    self.marks.extend(vacancy(&store)?);
                    continue;
                };
                if node.document.is_group() {
                    self.note_group(&store, &node.document, "", inspect)?;
                    level.extend(folders(&store, &node.document)?);
                } else if node.document.record(INTENTS).is_some() {
                    self.note_group(&store, &node.document, "", no_marks)?;
                } else if node.document.record(pending_trim::ATTRIBUTE).is_some() {
                    let metadata = Metadata::parse(node.document.clone());
                    self.marks.push(Mark::of_trim(&store, &metadata.map_err(|e| e.at(&store))?));
                }
                self.nodes.insert(store.to_string(), (store, node));
            }
        }
        Ok(())
    }

    fn look_above(&mut self, store: &Store, inspect: Inspector) -> Result<()> {
        let (mut groups, mut path, mut inner) = (Vec::new(), String::new(), store.clone());
        let mut gap = 0;
        while let Some((parent, name)) = inner.parent() {
            path = join(&name, &path);
            match Stamped::find_v3(&parent) {
                Ok(Some(group)) if group.document.is_group() => {
                    groups.push((parent.clone(), group, path.clone()));
                    gap = 0;
                }
                Ok(None) if gap < MAX_GAP => gap += 1,
                Err(error) if error.kind() == ErrorKind::Interrupted => return Err(error),
                // A web server may answer anything for a path outside what it publishes.
                Err(error) if error.kind() == ErrorKind::Io && !store.is_unlisted() => {
                    return Err(error);
                }
                // What we may not read, or is no group, has no work on us.
                _ => break,
            }
            inner = parent;
        }
        for (outer, group, path) in groups.iter().rev() {
            self.note_group(outer, &group.document, path, inspect)?;
            // The same array is spelled differently from above and from the node itself.
            for pending in Pending::listed_in(&group.document)? {
                for (array, _, staged) in pending.staged_writes() {
                    let place = below(array, path).map(|rest| store.below(rest)).transpose()?;
                    self.staged.extend(place.map(|place| (place.to_string(), staged.clone())));
                }
            }
        }
        self.above = groups.into_iter().map(|(store, group, _)| (store, group)).collect();
        Ok(())
    }

    /// Notes the marks of a group that concern what is at `path` within it.
    fn note_group(
        &mut self,
        store: &Store,
        group: &Document,
        path: &str,
        inspect: Inspector,
    ) -> Result<()> {
        let attributes = group.attributes();
        for pending in Pending::listed_in(group).map_err(|error| error.at(store))? {
            // In a group with rules of its own, arrays that no step names may follow those it does.
            let concerns = attributes.contains_key(OWN_RULES)
                || pending
                    .steps()
                    .is_none_or(|steps| steps.keys().any(|own| below(own, path).is_some()));
            self.marks.extend(concerns.then(|| pending.mark(store)));
            for (array, _, staged) in pending.staged_writes().filter(|_| path.is_empty()) {
                self.staged.insert(store.child(array)?.to_string(), staged.clone());
            }
        }
        self.marks.extend(inspect(store, &attributes)?);
        Ok(())
    }
}

/// The rest of `path`, if it is `outer` or lies within it.
fn below<'a>(path: &'a str, outer: &str) -> Option<&'a str> {
    let rest = path.strip_prefix(outer)?;
    if outer.is_empty() || rest.is_empty() { Some(rest) } else { rest.strip_prefix('/') }
}

/// The mark of a place that has no node because one is being moved in or out. A node that is still
/// being written is no mark: without it, its group is as it was.
pub(crate) fn vacancy(store: &Store) -> Result<Option<Mark>> {
    let is_moving = |pending: &Pending| {
        use DraftStage::{Clearing, Deleting, Moving};
        matches!(pending.intent, Intent::Create { stage: Clearing | Moving | Deleting, .. })
    };
    Ok(Pending::stored_as(store, WORK_RECORD)?.filter(is_moving).map(|pending| pending.mark(store)))
}

/// The places where a group may have members. Of a web server's, only the consolidated are known.
fn folders(store: &Store, group: &Document) -> Result<Vec<Store>> {
    let names = match store.folders() {
        Err(error) if error.kind() == ErrorKind::Unsupported => {
            let listed = group.members.get("consolidated_metadata");
            let paths = listed.and_then(|own| own["metadata"].as_object()).into_iter().flatten();
            paths.map(|(path, _)| path.clone()).filter(|path| !path.contains('/')).collect()
        }
        listed => listed?,
    };
    names.iter().filter(|name| *name != WORK).map(|name| store.child(name)).collect()
}
