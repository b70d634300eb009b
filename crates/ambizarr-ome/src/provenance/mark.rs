//! The mark that an ingest keeps on a volume while it writes.
//!
//! Whoever hands data on refuses a volume with a dead mark. The mark of a label's ingest is on the
//! image, since it must be there before the label is.

use std::collections::BTreeSet;
use std::fmt;

use ambizarr::internal::{Pending, Running, Work};
use ambizarr::{ErrorKind, Group, Result, Store};
use serde::{Deserialize, Serialize};

use crate::roles::SectionAt;

const KIND: &str = "ingest";

/// What an ingest means to store.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Extent {
    /// The label image that it writes, if it writes one.
    pub label: Option<String>,
    /// Runs of sections, in order: a time, the first z, and the z after the last.
    sections: Vec<[i64; 3]>,
    /// The first channel of each of its tiles.
    channels: BTreeSet<i64>,
    /// Whether all its sections are claimed, so that a repair can finish it from their records.
    pub is_claimed: bool,
}

impl Extent {
    /// `tiles` has the section and the first channel of each tile.
    pub fn new(label: Option<String>, tiles: impl Iterator<Item = (SectionAt, i64)>) -> Self {
        let (places, channels): (BTreeSet<_>, _) = tiles.unzip();
        let mut sections = Vec::<[i64; 3]>::new();
        for [t, z] in places {
            match sections.last_mut() {
                Some(run) if [run[0], run[2]] == [t, z] => run[2] += 1,
                _ => sections.push([t, z, z + 1]),
            }
        }
        Self { label, sections, channels, is_claimed: false }
    }

    pub fn has(&self, [t, z]: SectionAt) -> bool {
        self.spans([t, z, z.saturating_add(1)])
    }

    /// Whether it has all the sections and channels of `other`.
    pub fn covers(&self, other: &Self) -> bool {
        other.channels.is_subset(&self.channels)
            && other.sections.iter().all(|&run| self.spans(run))
    }

    fn spans(&self, [t, first, end]: [i64; 3]) -> bool {
        let earlier = self.sections.partition_point(|run| [run[0], run[1]] <= [t, first]);
        self.sections[..earlier].last().is_some_and(|run| run[0] == t && run[2] >= end)
    }
}

impl fmt::Display for Extent {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let count: i64 = self.sections.iter().map(|run| run[2] - run[1]).sum();
        write!(f, "{count} section(s)")?;
        if let Some((first, last)) = self.sections.first().zip(self.sections.last()) {
            write!(f, " from z = {} to {}", first[1], last[2] - 1)?;
        }
        self.label.iter().try_for_each(|name| write!(f, " into the label `{name}`"))
    }
}

/// This process's mark, once it has begun. Dropping it leaves a dead mark.
#[derive(Default)]
pub(crate) struct Mark(Option<(Running, Extent)>);

impl Mark {
    /// Marks the group at `store`, unless that is done already.
    pub fn begin(&mut self, store: &Store, extent: &Extent) -> Result<()> {
        if self.0.is_none() {
            self.0 = Some((Work::new(KIND, "an ingest", extent).begin(store)?, extent.clone()));
        }
        Ok(())
    }

    pub fn set_claimed(&mut self, is_claimed: bool) -> Result<()> {
        match &mut self.0 {
            Some((running, extent)) if extent.is_claimed != is_claimed => {
                extent.is_claimed = is_claimed;
                running.update(extent)
            }
            _ => Ok(()),
        }
    }

    /// Removes the mark if the work is done, or was refused with nothing half stored.
    pub fn end<T>(self, outcome: Result<T>) -> Result<T> {
        use ErrorKind::{AlreadyExists, InvalidInput, NotFound};
        let Some((running, extent)) = self.0 else { return outcome };
        let is_refused = |kind| matches!(kind, AlreadyExists | InvalidInput | NotFound);
        match &outcome {
            Err(error) if extent.is_claimed || !is_refused(error.kind()) => outcome,
            _ => running.finish().and(outcome),
        }
    }
}

/// The marks on a group of the ingests that were killed or have failed.
pub(crate) fn dead_marks(group: &Group) -> Result<Vec<(Pending, Extent)>> {
    marks(group, false)
}

/// The marks on a group of the ingests that are running.
pub(crate) fn live_marks(group: &Group) -> Result<Vec<(Pending, Extent)>> {
    marks(group, true)
}

fn marks(group: &Group, are_alive: bool) -> Result<Vec<(Pending, Extent)>> {
    let mut found = Vec::new();
    for pending in group.pending()? {
        let Some(extent) = pending.work(KIND).map(Work::details).transpose()? else { continue };
        if pending.is_alive(group.store())? == are_alive {
            found.push((pending, extent));
        }
    }
    Ok(found)
}

#[test]
fn an_extent_covers_what_it_has() {
    let extent = |zs: &[i64], c| Extent::new(None, zs.iter().map(move |&z| ([0, z], c)));
    let all = extent(&[5, -2, -1, 0, 4], 0);
    assert_eq!(all.sections, [[0, -2, 1], [0, 4, 6]]);
    assert!(all.covers(&extent(&[-1, 0, 5], 0)) && all.has([0, 4]));
    assert!(!all.covers(&extent(&[0, 1], 0)) && !all.covers(&extent(&[0], 1)) && !all.has([1, 4]));
}
