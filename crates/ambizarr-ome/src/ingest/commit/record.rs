//! Keeping the sections' records: claiming lists, and then confirming or withdrawing them.

use std::collections::{BTreeMap, HashMap};

use ambizarr::internal::notify;
use ambizarr::{Region, Result};

use super::split::WriteBatch;
use super::task::Drawn;
use crate::Volume;
use crate::ingest::context::Context;
use crate::ingest::discover::Scheme;
use crate::ingest::plan::{self, Request, Requests, SectionPlan};
use crate::ingest::render::Failure;
use crate::inventory::Update;
use crate::provenance::{ChannelLabel, Claim, Contents, Placed, Records};
use crate::roles::{describe, holds};
use crate::volume::{LabelValues, Sighting, Values};

fn records(volume: &Volume) -> Records<'_> {
    volume.records().expect("its axes were checked at the start")
}

/// A plan's list, before any file has been read.
fn claim_of(plan: &SectionPlan) -> Claim<'_> {
    let contents = Contents {
        tiles: plan.list.slots.iter().map(|slot| slot.placed.clone()).collect(),
        blend: plan.list.blend,
        probes: plan.probes().to_vec(),
        erased: plan.list.erased.clone(),
        labels: Vec::new(),
        findings: plan.list.findings.clone(),
    };
    Claim { at: plan.at, before: plan.before.as_ref(), contents }
}

/// Records the plans' lists as not yet drawn. False if a concurrent writer has changed one of them.
pub(super) fn claim(
    volume: &Volume,
    plans: &[SectionPlan],
    sightings: &BTreeMap<i64, Sighting>,
) -> Result<bool> {
    let label = |(&channel, Sighting { given, .. }): (&i64, &Sighting)| {
        let (name, colour) = (given.name.clone(), given.colour.clone());
        (name.is_some() || colour.is_some()).then_some(ChannelLabel { channel, name, colour })
    };
    let labels: Vec<_> = sightings.iter().filter_map(label).collect();
    let mut claims: Vec<_> = plans.iter().map(claim_of).collect();
    claims.iter_mut().for_each(|claim| claim.contents.labels.clone_from(&labels));
    records(volume).claim(&claims)
}

/// What drawing these plans means for the volume's inventory.
pub(super) fn update(volume: &Volume, plans: &[SectionPlan]) -> Result<Update> {
    let (inventory, regions) =
        (volume.inventory().expect("its axes were checked"), plan::regions(volume, plans)?);
    let mut stale = Vec::new();
    fn tiles(plan: &SectionPlan) -> impl Iterator<Item = &Placed> {
        plan.list.slots.iter().map(|slot| &slot.placed)
    }
    // A killed run may have recorded a section's new area, and not yet weighed it into the pyramid.
    for plan in plans.iter().filter(|plan| plan.before.as_ref().is_some_and(|own| !own.is_drawn)) {
        let boxes: Vec<_> =
            tiles(plan).chain(&plan.list.erased).map(Placed::bounds).collect::<Result<_>>()?;
        let within = Region::around(&boxes)
            .zip(inventory.roles.within(volume.levels()[0].bounds(), plan.at));
        if let Some(part) = within.and_then(|(hull, bounds)| hull.intersection(&bounds)) {
            stale.push(inventory.roles.region(plan.at, &part)?);
        }
    }
    Ok(Update::drawn(
        &inventory,
        regions,
        plans.iter().map(|plan| (plan.at, tiles(plan).collect())),
    )?
    .with_stale(stale))
}

/// Records that a batch is drawn, with what its tasks have learnt. Gives what the lists of
/// concurrent writers oblige us to draw again.
pub(super) fn confirm(
    cx: Context,
    scheme: &Scheme,
    volume: &Volume,
    WriteBatch { plans, windows }: &WriteBatch,
    ended: Vec<Drawn>,
) -> Result<Requests> {
    let (mut volume, mut values, mut checksums) =
        (volume.clone(), BTreeMap::<_, Values>::new(), HashMap::new());
    let mut claims: Vec<_> = plans.iter().map(claim_of).collect();
    for Claim { contents, .. } in &mut claims {
        contents.probes.retain(|at| !windows.iter().any(|window| holds(window, at)));
    }
    let mut label_values = LabelValues::default();
    for Drawn { rendered, volume: grown, .. } in ended {
        label_values.merge(rendered.label_values);
        volume = grown.unwrap_or(volume);
        rendered.values.into_iter().for_each(|(c, seen)| values.entry(c).or_default().merge(seen));
        checksums.extend(rendered.checksums.into_iter().map(|(job, slot, sum)| ((job, slot), sum)));
        for (claim, probes) in claims.iter_mut().zip(rendered.probes) {
            claim.contents.probes.extend(probes);
        }
    }
    for (job, (plan, Claim { contents, .. })) in plans.iter().zip(&mut claims).enumerate() {
        contents.probes.sort_unstable();
        for (number, (slot, tile)) in plan.list.slots.iter().zip(&mut contents.tiles).enumerate() {
            if let Some(pixels) = slot.pixels.as_ref().filter(|_| tile.lacks_checksum()) {
                tile.crc32c = checksums
                    .get(&(job, number))
                    .map_or_else(|| pixels.checksum(), |sum| Ok(*sum))?;
            }
        }
    }
    // The channels come first, since nothing would describe them once the sections count as drawn.
    let origin = volume.roles()?.five(&volume.levels()[0].origin())[1];
    let measured = |(c, own)| {
        (c, Sighting { values: values.get(&(c + origin)).copied().unwrap_or_default(), ..own })
    };
    let sightings: Vec<_> =
        plan::sightings(cx, scheme, &volume, plans)?.into_iter().map(measured).collect();
    volume.describe_channels(&sightings)?;
    volume.colour(&label_values)?;
    let overtaken = records(&volume).confirm(&claims)?;
    plans.iter().for_each(|plan| note_changes(cx, scheme, plan));
    let overtaken = plans.iter().filter(|plan| overtaken.contains(&plan.at));
    Ok(overtaken.map(|plan| (plan.at, overdrawn(plan))).collect())
}

/// Asks for what a plan has painted to be drawn again, by the list that is on record.
fn overdrawn(plan: &SectionPlan) -> Request {
    let painted = plan.painted().into_iter().map(|(slot, _)| &plan.list.slots[slot].placed);
    Request { overdrawn: painted.chain(&plan.list.erased).cloned().collect(), ..Request::default() }
}

/// Leaves out the files that a batch could not decode, and gives its requests without them.
pub(super) fn withdraw(
    cx: Context,
    volume: &Volume,
    plans: &[SectionPlan],
    ended: Vec<Drawn>,
) -> Result<Requests> {
    let has_stored = ended.iter().any(|task| task.rendered.failures.is_empty());
    if !has_stored {
        records(volume).withdraw(&Vec::from_iter(plans.iter().map(claim_of)))?;
    }
    let mut failed = BTreeMap::new();
    for Failure { job, slot, error } in ended.into_iter().flat_map(|task| task.rendered.failures) {
        let (plan, slot) = (&plans[job], &plans[job].list.slots[slot]);
        // A tile that is stored already cannot be left out, since its neighbours are drawn with it.
        let Some(tile) = slot.brought.filter(|_| slot.placed.is_fresh) else {
            return Err(
                error.advise(format_args!("drawing {} needs that tile too", describe(plan.at)))
            );
        };
        failed.entry(&plan.request.tiles[tile].path).or_insert(error);
    }
    let mut again = requests(plans);
    for plan in plans {
        let request = again.entry(plan.at).or_default();
        request.tiles.retain(|tile| !failed.contains_key(&tile.path));
        // Where such a file is still claimed, part of it may be stored, so it goes as if it had moved.
        let is_claimed = |slot: &&plan::Slot| {
            has_stored
                || (!slot.is_new
                    && slot.placed.lacks_checksum()
                    && plan.before.as_ref().is_some_and(|own| !own.is_drawn))
        };
        let slots = plan.list.slots.iter().filter(is_claimed);
        let tiles = slots.filter_map(|slot| Some(&plan.request.tiles[slot.brought?]));
        request.departed.extend(
            tiles.filter(|tile| failed.contains_key(&tile.path)).map(|tile| tile.placed.clone()),
        );
    }
    failed.into_iter().for_each(|(path, error)| cx.log.fail(path, error));
    Ok(again)
}

/// What was asked of these sections.
pub(super) fn requests(plans: &[SectionPlan]) -> Requests {
    plans.iter().map(|plan| (plan.at, plan.request.clone())).collect()
}

fn note_changes(cx: Context, scheme: &Scheme, SectionPlan { at, list, .. }: &SectionPlan) {
    let section = describe(*at);
    if scheme.table.is_some() && !list.dropped.is_empty() {
        let files = list.dropped.join(", ");
        notify::notice(format!(
            "{section} no longer has the tiles that the table leaves out: {files}"
        ));
    }
    for slot in list.slots.iter().filter(|slot| slot.is_new && !cx.ingest.replace) {
        let file = &slot.placed.file;
        if list.erased.iter().any(|old| old.file == *file) {
            notify::notice(format!("`{file}` has changed, and has replaced {section}"));
        }
    }
}
