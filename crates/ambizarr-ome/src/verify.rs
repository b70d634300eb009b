//! Verifying a volume: its arrays and pyramid, and then the ingests into it that did not finish.

use std::collections::BTreeSet;

use ambizarr::internal::{Advice, Verifier, persists};
use ambizarr::{Error, ErrorKind, Executor, Finding, Node, Problem, Remedy, Result, error};

use crate::provenance::{Extent, Sections, dead_marks, live_marks};
use crate::{Ingest, Volume};

const OR_ABANDON: &str = "; or add {} to a repair, which gives up what is not stored";

impl Volume {
    /// Verifies its arrays, and that each level and translation is true to level 0. With `repair`,
    /// mends what needs no guess. That includes computing a damaged coarse level again, and finishing
    /// a killed ingest from its files.
    pub fn verify(&mut self, repair: bool) -> Result<Vec<Finding>> {
        self.verify_with(repair, &Executor::default(), &verify_member)
    }

    /// Like [`verify`](Self::verify), for a caller that has a cluster, or knows more kinds of
    /// `member`.
    #[doc(hidden)]
    pub fn verify_with(
        &mut self,
        repair: bool,
        executor: &Executor,
        member: Verifier,
    ) -> Result<Vec<Finding>> {
        let rescaling = self.verify_rescaling(repair)?;
        let (mut findings, is_sound) = self.verify_levels(repair, executor, member)?;
        findings.extend(rescaling);
        let repair = repair && is_sound;
        let sections = verify_sections(self, repair)?;
        self.refresh()?;
        for (pending, extent) in dead_marks(self.group())? {
            let is_done = repair && extent.is_claimed && finish_mark(self, &extent)?;
            if is_done {
                pending.remove(self.store())?;
            }
            // The finding about its sections says more.
            if sections.is_none() || extent.label.is_some() || !extent.is_claimed {
                findings.push(finding(unfinished(self, &extent), is_done));
            }
        }
        findings.extend(sections);
        self.refresh().map(|()| findings)
    }
}

fn verify_member(node: Node, repair: bool) -> Result<Vec<Finding>> {
    match node {
        Node::Array(array) => array.verify(repair),
        Node::Group(group) => match Volume::within_a_tree(&group, |path| group.array(path))? {
            Some(mut volume) => volume.verify(repair),
            None => group.verify_members(repair, &verify_member),
        },
    }
}

fn finding(cause: Error, is_repaired: bool) -> Finding {
    Finding::new(
        if is_repaired { Problem::Unfinished } else { Problem::Incomplete },
        cause,
        is_repaired,
    )
}

/// Reports the sections that are claimed and that no running ingest is drawing. A repair draws them.
fn verify_sections(volume: &Volume, repair: bool) -> Result<Option<Finding>> {
    let Some(records) = volume.records().filter(|_| volume.description.settings.is_some()) else {
        return Ok(None);
    };
    let mut stuck: Option<Sections> = None;
    // A writer of an earlier release has no mark, but has moved on by the second look.
    let is_stuck = persists(volume.store(), || {
        let mut undrawn = records.undrawn()?;
        undrawn.retain(|at, _| stuck.as_ref().is_none_or(|earlier| earlier.contains_key(at)));
        if !undrawn.is_empty() {
            let live = running_ingests(volume)?;
            undrawn.retain(|&at, _| !live.iter().any(|extent| extent.has(at)));
        }
        Ok(!stuck.insert(undrawn).is_empty())
    })?;
    let Some(sections) = stuck.filter(|_| is_stuck) else { return Ok(None) };
    let tiles = sections.values().flat_map(|section| &section.contents.tiles);
    let files: BTreeSet<_> =
        tiles.filter(|tile| tile.is_fresh).map(|tile| &tile.file[..]).collect();
    let more =
        if files.len() > 10 { format!(" and {} more", files.len() - 10) } else { String::new() };
    let (store, files) = (volume.store(), Vec::from_iter(files.into_iter().take(10)).join(", "));
    let cause = error!(
        Conflict,
        "{store}: an ingest has not finished {} section(s), from: {files}{more}",
        sections.len()
    )
    .suggest(
        "if it has stopped, repeat it, or run {} while those files are where they were",
        [Remedy::repair(store)],
    );
    Ok(Some(match repair.then(|| Ingest::finish_recorded(volume, sections.into_keys())) {
        Some(Err(error))
            if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::InvalidInput) =>
        {
            let advice = Advice::new(format_args!("repeat it, since {error}"));
            finding(cause.advised(advice.then(OR_ABANDON, [Remedy::switch("abandon")])), false)
        }
        outcome => finding(cause, outcome.transpose()?.is_some()),
    }))
}

/// What the running ingests into a volume or a label mean to store.
fn running_ingests(volume: &Volume) -> Result<Vec<Extent>> {
    let (marked, label) = match Volume::above_label(volume.store())? {
        Some((image, name)) => (image, Some(name)),
        None => (Volume::open(volume.store())?, None),
    };
    let live = live_marks(marked.group())?.into_iter().map(|(_, extent)| extent);
    Ok(live.filter(|extent| extent.label == label).collect())
}

/// Whether all that a killed ingest had claimed is drawn by now, and its label is listed.
fn finish_mark(volume: &mut Volume, extent: &Extent) -> Result<bool> {
    let written = match &extent.label {
        None => volume.clone(),
        Some(name) => match volume.labels()?.remove(name) {
            Some(label) => volume.take_in_label(name).map(|()| label)?,
            // The label has since been deleted, and nothing is left of the ingest.
            None => return Ok(true),
        },
    };
    let undrawn = written.records().map(|records| records.undrawn()).transpose()?;
    Ok(!undrawn.unwrap_or_default().keys().any(|&at| extent.has(at)))
}

fn unfinished(volume: &Volume, extent: &Extent) -> Error {
    let cause = error!(Conflict, "{}: an ingest of {extent} has not finished", volume.store());
    match extent.is_claimed {
        true => cause.suggest("repeat it, or run {}", [Remedy::repair(volume.store())]),
        false => cause.advised(
            Advice::new("repeat it, since it stopped before it had recorded all its files")
                .then(OR_ABANDON, [Remedy::switch("abandon")]),
        ),
    }
}
