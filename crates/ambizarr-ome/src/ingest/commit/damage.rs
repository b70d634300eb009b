//! Making way for an object that is damaged or lost, and can be drawn again.

use std::collections::HashSet;

use ambizarr::internal::notify;
use ambizarr::{ErrorKind, Region, Result, Store, ensure};

use crate::Volume;
use crate::ingest::plan::{self, SectionPlan};
use crate::provenance::public_name;
use crate::volume::uncovered;

/// Refuses plans that would draw into a lost object without drawing all that it held. The new object
/// would hide the loss of the rest.
pub(super) fn check_losses(volume: &Volume, plans: &[SectionPlan]) -> Result<()> {
    let (inventory, regions) =
        (volume.inventory().expect("its axes were checked"), plan::regions(volume, plans)?);
    for lost in inventory.lost(&regions)? {
        let (loss, lacking) = (
            inventory.loss(&lost).of_kind(ErrorKind::InvalidInput),
            lacking(volume, plans, &lost)?,
        );
        ensure!(
            lacking.is_empty(),
            loss.advise(format_args!(
                "restore it, or ingest these files too, in one run: {}",
                lacking.join(", ")
            ))
        );
        let planes = inventory.planes(&lost)?;
        let written =
            planes.iter().filter_map(|(&at, plane)| Some(inventory.region(at, plane.written?)));
        ensure!(
            uncovered(written.collect::<Result<_>>()?, &regions).is_empty(),
            loss.advise(format_args!(
                "not all of it came from files, so restore it, or first write all of {lost} at once"
            ))
        );
    }
    Ok(())
}

/// The files that have put data into an object, and that these plans do not draw again.
fn lacking(volume: &Volume, plans: &[SectionPlan], span: &Region) -> Result<Vec<String>> {
    let mut supplied = HashSet::new();
    for plan in plans {
        let fresh = plan.list.slots.iter().map(|slot| &slot.placed).filter(|tile| tile.is_fresh);
        supplied.extend(fresh.chain(&plan.list.erased).map(|tile| public_name(&tile.file)));
    }
    let mut files = volume.records().expect("its axes were checked").files_within(span)?;
    files.retain(|file| !supplied.contains(&public_name(file)));
    Ok(files)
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
        let lacking = lacking(&volume, plans, span)?;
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
