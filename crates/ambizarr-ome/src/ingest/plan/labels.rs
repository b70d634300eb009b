//! Tiles that a plan would move from under the volume's labels.

use std::collections::{HashMap, HashSet};

use ambizarr::{Region, Remedy, Result, error};

use super::section::SectionPlan;
use crate::Volume;
use crate::ingest::choices::MovedLabels;
use crate::ingest::context::Context;
use crate::provenance::Placed;
use crate::resample::first_data;
use crate::roles::{SectionAt, describe};

const BLOCK_BYTES: u64 = 16 << 20;

/// A label, and the parts of it that would no longer lie on what they were drawn on.
pub(in crate::ingest) type Stranded = (Volume, Vec<Region>);

/// What must be cleared in the labels. Refuses the plans unless the user has said what becomes of it.
pub(in crate::ingest) fn stranded_labels(
    cx: Context,
    plans: &[SectionPlan],
) -> Result<Vec<Stranded>> {
    let moved: Vec<_> =
        plans.iter().flat_map(|plan| moved_tiles(plan).map(|old| (plan.at, old))).collect();
    let matters = !moved.is_empty() && cx.ingest.labels != Some(MovedLabels::Keep);
    let Some(image) = cx.target.volume.as_ref().filter(|_| matters) else { return Ok(Vec::new()) };
    let choice = |value| Remedy::value("labels", value);
    let mut stranded = Vec::new();
    for (name, label) in image.labels()? {
        let refusal = |&(at, old): &(SectionAt, &Placed)| {
            let (place, file, section) = (image.store(), &old.file, describe(at));
            error!(
                InvalidInput,
                "{place}: `{file}` would move from under the label `{name}` in {section}"
            )
        };
        if !label.is_on_the_grid_of(image) || label.roles().is_err() {
            return Err(refusal(&moved[0]).suggest(
                "that label has a grid of its own, so only {} can go on",
                [choice("keep")],
            ));
        }
        let mut parts = Vec::new();
        for tile in &moved {
            let Some(part) = labelled_part(&label, tile.0, tile.1)? else { continue };
            if cx.ingest.labels.is_none() {
                return Err(refusal(tile).suggest(
                    "{} erases the labels there, and {} leaves them where they are",
                    [choice("clear"), choice("keep")],
                ));
            }
            parts.push(part);
        }
        stranded.push((label, parts));
    }
    Ok(stranded)
}

/// The recorded tiles that go elsewhere, or go with nothing in their place. A retake in place is none.
fn moved_tiles(plan: &SectionPlan) -> impl Iterator<Item = &Placed> {
    let before = plan.before.iter().filter(|_| !plan.list.erased.is_empty());
    let old: Vec<_> = before.flat_map(|own| &own.contents.tiles).collect();
    let (mut by_corner, mut names) = (HashMap::<_, Vec<_>>::new(), HashSet::new());
    for new in plan.list.slots.iter().map(|slot| &slot.placed).filter(|_| !old.is_empty()) {
        by_corner.entry(new.placement.corner).or_default().push(new);
        names.insert(&new.file);
    }
    old.into_iter().filter(move |old| {
        let mut there = by_corner.get(&old.placement.corner).into_iter().flatten();
        let has_left = plan.request.departed.iter().any(|gone| gone.is_named_like(old));
        let is_its_heir = |new: &&Placed| {
            new.lies_like(old) && (new.file == old.file || !names.contains(&old.file))
        };
        has_left || !there.any(is_its_heir)
    })
}

/// The part of a label that lies on a tile, if anything is labelled there.
fn labelled_part(label: &Volume, at: SectionAt, tile: &Placed) -> Result<Option<Region>> {
    let base = &label.levels()[0];
    let part = label.roles()?.region(at, &tile.bounds()?.with_range(0, label.channel_range())?)?;
    let Some(part) = part.intersection(base.bounds()) else { return Ok(None) };
    for block in base.blocks(&part, BLOCK_BYTES, false) {
        if first_data(&base.read_bytes(block)?, base.fill_value()).is_some() {
            return Ok(Some(part.clone()));
        }
    }
    Ok(None)
}
