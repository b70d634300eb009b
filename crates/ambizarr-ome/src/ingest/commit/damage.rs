//! Making way for an object that is damaged and can be drawn again.

use std::collections::HashSet;

use ambizarr::internal::notify;
use ambizarr::{Result, Store, ensure};

use crate::Volume;
use crate::ingest::plan::SectionPlan;
use crate::provenance::public_name;

/// Deletes the damaged objects that these plans can draw again whole. False if there are none.
pub(super) fn discard(store: &Store, plans: &[SectionPlan]) -> Result<bool> {
    let volume = Volume::open(store)?;
    let (base, roles) = (&volume.levels()[0], volume.roles()?);
    let (mut seen, mut damaged, mut supplied) = (HashSet::new(), HashSet::new(), HashSet::new());
    for plan in plans {
        for part in plan.changed() {
            let objects = base.round_to_objects(&roles.region(plan.at, part)?);
            if seen.insert(objects.clone()) {
                damaged.extend(base.damaged_within(&objects)?);
            }
        }
        let fresh = plan.list.slots.iter().map(|slot| &slot.placed).filter(|tile| tile.is_fresh);
        supplied.extend(fresh.chain(&plan.list.erased).map(|tile| public_name(&tile.file)));
    }
    let (records, place) = (volume.records().expect("its axes were just checked"), base.store());
    for span in &damaged {
        let mut lacking = records.files_within(span)?;
        lacking.retain(|file| !supplied.contains(&public_name(file)));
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
