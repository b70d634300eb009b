//! What a commit does to the volume as a whole: creating and marking it, agreeing on what its names
//! mean, and at the end publishing a draft and removing the marks of killed runs.

use ambizarr::internal::{Draft, parallel};
use ambizarr::{ErrorKind, Result, Store};

use super::damage::check_losses;
use crate::Volume;
use crate::ingest::context::Context;
use crate::ingest::discover::{Scheme, Tiles};
use crate::ingest::plan::{self, SectionPlan};
use crate::ingest::target::Target;
use crate::ingest::tile::Tile;
use crate::provenance::{Extent, Mark, dead_marks};
use crate::roles::describe;
use crate::volume::SourceRules;

/// Gives the volume, and the mark that stays on it until the plans are drawn. There is no mark if a
/// concurrent writer has changed what the plans rest on. A run that overwrites begins its `draft`.
pub(in crate::ingest) fn prepare(
    cx: Context,
    scheme: &Scheme,
    found: &Tiles,
    plans: &[SectionPlan],
    draft: &mut Option<Draft>,
) -> Result<(Volume, Option<Mark>)> {
    plan::check_axes(cx, found)?;
    let (Context { ingest, target, .. }, mut mark) = (cx, Mark::default());
    if let Some(slot) = target.slot.as_ref().filter(|_| target.volume.is_none()) {
        slot.make_way()?;
    }
    if ingest.overwrite && target.volume.is_none() && draft.is_none() {
        *draft = Some(Draft::begin(&target.destination, true, "an ingest")?);
    }
    // A draft needs no mark, since no reader can open it.
    let is_marked = draft.is_none() && !plans.is_empty();
    let extent = extent(target, plans.iter().flat_map(|plan| &plan.request.tiles));
    let begin = |mark: &mut Mark| {
        if is_marked { mark.begin(target.marked_store(), &extent) } else { Ok(()) }
    };
    let mut ready = || {
        let (mut volume, is_ours) = match (&target.volume, &*draft) {
            (Some(volume), _) => (volume.clone(), true),
            (None, Some(draft)) => (create_apart(cx, draft.store(), found, plans)?, true),
            (None, None) => create(cx, found, plans, &mut || begin(&mut mark))?,
        };
        if target.volume.is_none() {
            volume.check_options(&ingest.options)?;
            volume.take_options(&ingest.options)?;
        }
        if !is_ours {
            return Ok((volume, false));
        }
        plan::check_growth(cx, &volume, plans)?;
        begin(&mut mark)?;
        let agrees = plans.is_empty() || agree_on_names(cx, scheme, found, &mut volume)?;
        if plans.is_empty() && !ingest.options.described_channels()?.is_empty() {
            let sightings = plan::sightings(cx, scheme, &volume, &[])?;
            volume.describe_channels(&Vec::from_iter(sightings))?;
        }
        Ok((volume, agrees))
    };
    match ready() {
        Ok((volume, true)) => Ok((volume, Some(mark))),
        outcome => mark.end(outcome).map(|(volume, _)| (volume, None)),
    }
}

/// Creates the volume or the label, or else opens a concurrent writer's and says that it is not ours.
/// `mark` is called before any reader could find it empty.
fn create(
    cx: Context,
    found: &Tiles,
    plans: &[SectionPlan],
    mark: &mut dyn FnMut() -> Result<()>,
) -> Result<(Volume, bool)> {
    let (store, data_type) =
        (&cx.target.destination, &found.tiles[0].pixels.opened.image.data_type);
    let Some((image, name)) = &cx.target.image else {
        let options = plan::new_volume_options(cx, found, plans)?;
        return Volume::create_or_join(store, data_type, &options, mark);
    };
    mark()?;
    match image.create_label(name, data_type.clone(), false) {
        Err(error) if error.kind() == ErrorKind::AlreadyExists => {
            Ok((Volume::open(store).map_err(|_| error)?, false))
        }
        label => Ok((label?, true)),
    }
}

/// Creates the volume or the label where nobody else can find it: in a draft, or in memory.
pub(in crate::ingest) fn create_apart(
    cx: Context,
    store: &Store,
    found: &Tiles,
    plans: &[SectionPlan],
) -> Result<Volume> {
    let data_type = &found.tiles[0].pixels.opened.image.data_type;
    match &cx.target.image {
        Some((image, name)) => image.create_label_at(store, name, data_type),
        None => {
            let options = plan::new_volume_options(cx, found, plans)?;
            Ok(Volume::create_or_join(store, data_type, &options, &mut || Ok(()))?.0)
        }
    }
}

/// Stores what the names mean. False if a concurrent writer has given them another meaning.
fn agree_on_names(
    cx: Context,
    scheme: &Scheme,
    found: &Tiles,
    volume: &mut Volume,
) -> Result<bool> {
    let (origin, before, mut agrees) = (volume.section_origin()?, volume.source_rules()?, true);
    let mut agree = |rules: &mut SourceRules| {
        agrees = scheme.agrees_with(rules, origin);
        if agrees {
            scheme.add_to(rules, origin, cx.ingest, &found.tiles);
        }
    };
    let mut rules = before.clone();
    agree(&mut rules);
    if rules != before {
        volume.update_source_rules(&mut agree)?;
    }
    Ok(agrees)
}

/// Makes sure that the plans can be drawn, before labels are erased for them. False if that has left
/// out a file which does not decode, so that they must be made again.
pub(in crate::ingest) fn rehearse(cx: Context, plans: &[SectionPlan]) -> Result<bool> {
    cx.target.volume.iter().try_for_each(|volume| check_losses(volume, plans).map(drop))?;
    let mut painted = Vec::new();
    for plan in plans {
        painted.extend(plan.painted().into_iter().map(|(slot, _)| (plan, &plan.list.slots[slot])));
    }
    let outcomes = parallel::map(parallel::threads(), painted.iter(), |(_, slot)| {
        match slot.pixels.iter().try_for_each(|pixels| pixels.check()) {
            Err(error) if error.kind() == ErrorKind::InvalidInput => Ok(Some(error)),
            outcome => outcome.map(|()| None),
        }
    })?;
    let is_sound = outcomes.iter().all(Option::is_none);
    for ((plan, slot), error) in painted.into_iter().zip(outcomes) {
        let Some(error) = error else { continue };
        let Some(tile) = slot.brought.filter(|_| slot.placed.is_fresh) else {
            let section = describe(plan.at);
            return Err(error.advise(format_args!("drawing {section} needs that tile too")));
        };
        let path = &plan.request.tiles[tile].path;
        if !cx.log.has_failed(path) {
            cx.log.fail(path, error);
        }
    }
    Ok(is_sound)
}

/// Erases the parts of labels from under which the image is about to move. It comes before the
/// claims, since a repeat of a killed run would no longer see the move.
pub(in crate::ingest) fn clear_labels(stranded: Vec<plan::Stranded>) -> Result<()> {
    for (mut label, parts) in stranded {
        let batch = label.batch(1 << 28);
        parts.iter().try_for_each(|part| batch.clear(part))?;
        label.commit(batch)?;
    }
    Ok(())
}

/// Puts a draft in the place of what it overwrites.
pub(in crate::ingest) fn publish(target: &mut Target, draft: Draft) -> Result<()> {
    draft.publish()?;
    if let Some((image, name)) = &mut target.image {
        image.take_in_label(name)?;
        image.forget_killed_ingests_of(name)?;
    }
    target.volume = Some(Volume::open(&target.destination)?);
    Ok(())
}

/// Removes the marks of the killed runs whose work is done now that these `tiles` are stored.
pub(in crate::ingest) fn take_over(target: &mut Target, tiles: &[Tile]) -> Result<()> {
    let (ours, store) = (extent(target, tiles), target.marked_store().clone());
    let Some(volume) = &mut target.volume else { return Ok(()) };
    target.image.iter_mut().try_for_each(|(image, _)| image.refresh())?;
    let group = target.image.as_ref().map_or(volume.group(), |(image, _)| image.group());
    for (pending, theirs) in dead_marks(group)? {
        let is_known = theirs.label == ours.label && (theirs.is_claimed || ours.covers(&theirs));
        let Some(records) = volume.records().filter(|_| is_known) else { continue };
        if !records.undrawn()?.keys().any(|&at| theirs.has(at)) {
            // The run may have been killed between making its label and listing it.
            target.image.iter_mut().try_for_each(|(image, name)| image.take_in_label(name))?;
            pending.remove(&store)?;
        }
    }
    Ok(())
}

fn extent<'t>(target: &Target, tiles: impl IntoIterator<Item = &'t Tile>) -> Extent {
    let places =
        tiles.into_iter().map(|tile| (tile.at, tile.placed.channels.map_or(0, |own| own.0)));
    Extent::new(target.image.as_ref().map(|own| own.1.clone()), places)
}
