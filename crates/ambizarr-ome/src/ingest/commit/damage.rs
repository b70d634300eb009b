//! Making way for an object that is damaged or lost, and can be drawn again.

use std::collections::{HashMap, HashSet};

use ambizarr::internal::notify;
use ambizarr::{ErrorKind, Region, Result, Store, ensure};

use crate::Volume;
use crate::ingest::plan::{self, SectionPlan};
use crate::provenance::{Placed, files_of, public_name};
use crate::roles::SectionAt;
use crate::volume::uncovered;

/// Refuses plans that would draw into a lost object without drawing all that it held. The new object
/// would hide the loss of the rest. Gives the sections whose pinned tiles must join the plans first.
pub(super) fn check_losses(volume: &Volume, plans: &[SectionPlan]) -> Result<Vec<SectionAt>> {
    let (inventory, regions) =
        (volume.inventory().expect("its axes were checked"), plan::regions(volume, plans)?);
    let (mut joining, mut refusal) = (Vec::new(), None);
    for lost in inventory.lost(&regions)? {
        let loss = inventory.loss(&lost).of_kind(ErrorKind::InvalidInput);
        let (pinned, lacking): (Vec<_>, Vec<_>) = lacking(volume, plans, &lost)?
            .into_iter()
            .partition(|own| own.1.is_drawn_from_record());
        joining.extend(pinned.iter().map(|own| own.0));
        if !uncovered(inventory.written(&lost)?, &regions).is_empty() {
            refusal = Some(volume.advise_on_loss(loss, &lost)?);
        } else if !lacking.is_empty() {
            return Err(loss.advise(format_args!(
                "restore it, or ingest these files too, in one run: {}",
                files_of(&lacking).join(", ")
            )));
        }
    }
    refusal.filter(|_| joining.is_empty()).map_or(Ok(joining), Err)
}

/// The tiles that have put data into an object, and that these plans neither draw again nor erase.
/// A file may serve several sections or places, and each counts apart.
fn lacking(
    volume: &Volume,
    plans: &[SectionPlan],
    span: &Region,
) -> Result<Vec<(SectionAt, Placed)>> {
    let mut supplied = HashMap::<_, Vec<_>>::new();
    for plan in plans {
        let fresh = plan.list.slots.iter().map(|slot| &slot.placed).filter(|tile| tile.is_fresh);
        for tile in fresh.chain(&plan.list.erased) {
            supplied.entry((plan.at, public_name(&tile.file))).or_default().push(tile);
        }
    }
    let mut tiles = volume.records().expect("its axes were checked").tiles_within(span)?;
    tiles.retain(|(at, old)| {
        let namesakes = supplied.get(&(*at, public_name(&old.file)));
        !namesakes.is_some_and(|own| own.iter().any(|tile| tile.lies_like(old)))
    });
    Ok(tiles)
}

/// Deletes the damaged objects that these plans can draw again whole. False if there are none.
pub(super) fn discard(store: &Store, plans: &[SectionPlan]) -> Result<bool> {
    let volume = Volume::open(store)?;
    let (base, roles) = (&volume.levels()[0], volume.roles()?);
    let (mut seen, mut damaged) = (HashSet::new(), HashSet::new());
    for plan in plans {
        for part in plan.changed() {
            let objects = base.round_to_objects(&roles.region(plan.at, part)?);
            if seen.insert(objects.clone()) {
                damaged.extend(base.damaged_within(&objects)?);
            }
        }
    }
    let place = base.store();
    for span in &damaged {
        let lacking = files_of(&lacking(&volume, plans, span)?);
        ensure!(
            lacking.is_empty(),
            Corrupt,
            "{place}: the object at {span} is damaged, and drawing it again also needs, in this run: {}",
            lacking.join(", ")
        );
    }
    for span in &damaged {
        base.discard_object_at(span)?;
        notify::notice(format!(
            "{place}: the damaged object at {span} is drawn again from its files"
        ));
    }
    Ok(!damaged.is_empty())
}
