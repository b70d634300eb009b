//! The best that can be said of planes which an earlier release or another tool wrote.
//!
//! A plane that holds data is stored. A plane of fill may be zeros or nothing, so it is unknown.
//! Only in a volume that ingests have filled is it missing, since they kept a record of every file.

use ambizarr::{ErrorKind, Region, Result};

use super::runs::{self, Runs};
use crate::Volume;
use crate::inventory::{Area, Inventory, Plane, Planes};

/// So much is read, and what lies beyond is unknown.
const BUDGET_BYTES: u64 = 256 << 20;
const BLOCK_BYTES: u64 = 1 << 20;

/// Makes `planes` those that are known to be stored within `bounds`. Gives the sections that may be.
pub(super) fn look(
    volume: &Volume,
    inventory: &Inventory,
    bounds: &Region,
    planes: &mut Planes,
    lost: &[Region],
    is_ingested: bool,
) -> Result<Runs> {
    let base = &volume.levels()[0];
    // A tool that copies only Zarr's own files leaves the inventory behind.
    let is_stripped = planes.is_empty()
        && !base.store().is_unlisted()
        && (bounds == base.bounds() || !inventory.exists()?)
        && !base.stored_parts()?.is_empty();
    let is_recorded = volume.is_recorded()? && !is_stripped;
    let assumed: Planes =
        planes.iter().filter(|own| own.1.is_assumed).map(|(at, own)| (*at, *own)).collect();
    planes.retain(|_, plane| !plane.is_assumed);
    if is_recorded && assumed.is_empty() {
        return Ok(Runs::new());
    }
    let zs = |region: &Region| {
        let [.., zs] = inventory.roles.leading(region);
        [zs.start, zs.end]
    };
    let mut unknown = runs::of(assumed.keys().map(|at| at[2]));
    unknown.extend((!is_recorded && !is_ingested && !bounds.is_empty()).then(|| zs(bounds)));
    let parts = match base.stored_parts() {
        Err(error) if error.kind() == ErrorKind::Unsupported => return Ok(vec![zs(bounds)]),
        parts => parts?,
    };
    let whole = Plane { written: Some(Area::of(base.bounds())), ..Plane::default() };
    let mut budget = BUDGET_BYTES;
    let sound = parts.iter().filter(|part| !lost.contains(part));
    for part in sound.filter_map(|part| part.intersection(bounds)) {
        for block in base.blocks(&part, BLOCK_BYTES, false) {
            let is_open =
                |at| !planes.contains_key(&at) && (!is_recorded || assumed.contains_key(&at));
            if !inventory.places(&block).any(is_open) {
                continue;
            }
            let Some(left) = budget.checked_sub(block.size() * base.fill_value().len() as u64)
            else {
                unknown.push(zs(&part));
                break;
            };
            budget = left;
            match volume.planes_with_data(inventory, &block, |_| None) {
                // Damage is for `verify` to report.
                Err(error) if error.kind() == ErrorKind::Corrupt => unknown.push(zs(&block)),
                found => found?.into_iter().for_each(|at| {
                    _ = planes.entry(at).or_insert(*assumed.get(&at).unwrap_or(&whole))
                }),
            }
        }
    }
    Ok(runs::union(unknown))
}
