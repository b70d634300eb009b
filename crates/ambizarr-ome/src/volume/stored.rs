//! A volume's use of its inventory: refusing what is lost, and finding data that is not listed.

use std::collections::BTreeSet;

use ambizarr::internal::{Advice, Derivation, expect_objects, parallel};
use ambizarr::{Array, Error, ErrorKind, Region, Remedy, Result};

use super::Volume;
use crate::inventory::{Area, Inventory, PlaneAt};
use crate::resample::first_data;
use crate::roles::Roles;

const BLOCK_BYTES: u64 = 4 << 20;

impl Volume {
    /// A handle to its inventory as it is now, unless it is not made of sections.
    pub(crate) fn inventory(&self) -> Option<Inventory> {
        Some(Inventory::new(&self.levels[0], self.roles().ok()?, blanked))
    }

    /// Has reads of level 0 fail where an object is lost.
    pub(super) fn with_guard(mut self) -> Self {
        if let Some(inventory) = self.inventory() {
            self.levels[0] = inventory.guarded();
        }
        self
    }

    /// An array that was opened alone. If it is a volume's level 0, its reads fail where an object is
    /// lost, as they do through the volume.
    pub fn guard(array: Array) -> Array {
        inventory_of(&array).map_or(array, Inventory::guarded)
    }

    /// If an array that was opened alone is a volume's level 0, an error for each object that it has
    /// lost within `region`.
    pub fn losses(array: &Array, region: &Region) -> Result<Vec<Error>> {
        let Some(inventory) = inventory_of(array) else { return Ok(Vec::new()) };
        let advice = "restore it, or verify its volume to learn what to store again";
        let lost = inventory.lost(std::slice::from_ref(region))?;
        Ok(lost.iter().map(|part| inventory.loss(part).advise(advice)).collect())
    }

    /// Whether its inventory has been kept from the start, so that a plane which it lacks is missing.
    pub(crate) fn is_recorded(&self) -> Result<bool> {
        match (&self.description.settings, self.inventory()) {
            (Some(settings), _) => Ok(settings.is_recorded),
            // A plain copy of one of ours has no settings, but has the inventory.
            (None, Some(inventory)) => Ok(self.named_method()
                != Some(super::Downsample::MeanNonfill)
                && inventory.exists()?),
            (None, None) => Ok(false),
        }
    }

    /// Refuses a volume that has lost an object within `region`.
    pub(super) fn check_not_lost(&self, region: &Region) -> Result<()> {
        let Some(inventory) = self.inventory() else { return Ok(()) };
        match inventory.lost(std::slice::from_ref(region))?.first() {
            Some(part) => Err(self.advise_on_loss(inventory.loss(part), part)?),
            None => Ok(()),
        }
    }

    /// Refuses a write into a lost object, unless it covers all that was stored there. The new object
    /// would hide the loss of the rest.
    pub(super) fn check_covers_losses(&self, regions: &[Region]) -> Result<()> {
        let Some(inventory) = self.inventory() else { return Ok(()) };
        for lost in inventory.lost(regions)? {
            let planes = inventory.planes(&lost)?;
            let areas =
                planes.iter().filter_map(|(&at, plane)| Some(inventory.region(at, plane.area()?)));
            let held = if planes.is_empty() {
                vec![lost.clone()]
            } else {
                areas.collect::<Result<_>>()?
            };
            if !uncovered(held, regions).is_empty() {
                return Err(self.advise_on_loss(inventory.loss(&lost), &lost)?);
            }
        }
        Ok(())
    }

    /// Says what mends a part of level 0 that is lost.
    pub(crate) fn advise_on_loss(&self, cause: Error, part: &Region) -> Result<Error> {
        let files = self.records().map_or(Ok(Vec::new()), |records| records.files_within(part))?;
        let written = self.inventory().map_or(Ok(Vec::new()), |own| own.written(part))?;
        let files = files.join(", ");
        Ok(if files.is_empty() {
            cause.advise(format_args!("restore it, or write all of {part} at once"))
        } else if written.is_empty() {
            cause.advise(format_args!(
                "restore it, or ingest these files again, in one run: {files}"
            ))
        } else {
            let text = format!(
                "not all of it came from files, so restore it, or write zeros over all of {part} \
                 at once, ingest {files} again"
            );
            let replace = [Remedy::switch("replace")];
            cause.advised(Advice::new(text).then(" with {}, and repeat the other writes", replace))
        })
    }

    /// Readies a volume of an earlier release for a write to these regions. Its settings get the
    /// version that shuts out those releases, which would not keep the inventory. Then the pages
    /// there are stored, while level 1 still agrees with level 0 and can tell what is lost.
    pub(crate) fn upgrade_record(&mut self, regions: &[Region]) -> Result<()> {
        if self.description.settings.is_none() || regions.is_empty() {
            return Ok(());
        }
        self.adopt()?;
        match self.inventory() {
            Some(inventory) if !self.is_recorded()? => inventory.store_pages(regions),
            _ => Ok(()),
        }
    }

    /// Whether level 1 is just what level 0 gives with fill in an absent `cell`. Then an earlier
    /// release deleted that object for holding only fill, or else nothing is left to show a loss.
    fn agrees_with_absence(&self, cell: &Region) -> Result<bool> {
        // Weights come from the inventory, which is what asks. Earlier releases had none.
        let Some(reduction) = self.reduction(1, None, 0)?.filter(|_| self.weights().is_none())
        else {
            return Ok(false);
        };
        let base = expect_objects(self.levels[0].clone(), None);
        let over = cell.coarsened(&self.description.factors(1));
        match Derivation::new([&base, &self.levels[1]], &reduction, None)?.stale(&[over]) {
            Err(error) if error.kind() == ErrorKind::Corrupt => Ok(false),
            stale => Ok(stale?.is_empty()),
        }
    }

    /// The lost parts of level 0 beneath the box around these regions of a level.
    pub(super) fn lost_beneath(&self, level: usize, regions: &[Region]) -> Result<Vec<Region>> {
        let hull = Region::around(regions);
        let hull = hull.and_then(|hull| hull.intersection(self.levels[level].bounds()));
        let beneath = hull.and_then(|hull| {
            hull.refined(&self.description.factors(level)).intersection(self.levels[0].bounds())
        });
        self.inventory().zip(beneath).map_or(Ok(Vec::new()), |(own, part)| own.lost(&[part]))
    }

    /// Has `update` compute these regions of a level, but for what lies over the `lost` parts of
    /// level 0. That may be their last copy, whatever the levels between hold.
    pub(super) fn sparing(
        &self,
        level: usize,
        regions: &[Region],
        lost: &[Region],
        update: impl Fn(&[Region]) -> Result<u64>,
    ) -> Result<u64> {
        // At level 1, the derivation sees the losses itself.
        if level == 1 || lost.is_empty() {
            return update(regions);
        }
        let factors = self.description.factors(level);
        let spared = Vec::from_iter(lost.iter().map(|part| part.coarsened(&factors)));
        // One at a time, since an update computes the box around its regions in each chunk.
        uncovered(regions.to_vec(), &spared).chunks(1).map(update).sum()
    }

    /// The planes that hold data beyond what the inventory lists, within these parts of level 0.
    pub(crate) fn unlisted_data(
        &self,
        inventory: &Inventory,
        parts: &[Region],
    ) -> Result<BTreeSet<PlaneAt>> {
        let base = &self.levels[0];
        let search = |part: &Region| {
            let (mut found, planes) = (BTreeSet::new(), inventory.planes(part)?);
            for block in base.blocks(part, BLOCK_BYTES, false) {
                let area = Area::of(&block);
                let listed = |at: &PlaneAt| planes.get(at)?.area()?.intersection(area);
                let is_open = |at: &PlaneAt| listed(at) != Some(area) && !found.contains(at);
                if inventory.places(&block).any(|at| is_open(&at)) {
                    let with_data = self.planes_with_data(inventory, &block, listed)?;
                    found.extend(with_data);
                }
            }
            Ok(found)
        };
        Ok(parallel::map(parallel::threads(), parts.iter(), search)?
            .into_iter()
            .flatten()
            .collect())
    }

    /// The planes of a block that hold anything but fill outside the area that `skipped` gives.
    pub(crate) fn planes_with_data(
        &self,
        inventory: &Inventory,
        block: &Region,
        skipped: impl Fn(&PlaneAt) -> Option<Area>,
    ) -> Result<Vec<PlaneAt>> {
        let (base, area) = (&self.levels[0], Area::of(block));
        let (bytes, fill) = (base.read_bytes(block)?, base.fill_value());
        let ([ys, xs], [height, width]) = (area.ranges(), area.shape());
        let shape = [&vec![1; block.rank() - 2][..], &[height, width]].concat();
        let row_bytes = width as usize * fill.len();
        let mut found = Vec::new();
        for (plane, bytes) in
            block.blocks(block.lower(), &[&shape], 1).zip(bytes.chunks(height as usize * row_bytes))
        {
            let [t, c, z, ..] = inventory.roles.five(plane.lower());
            let [rows, columns] = skipped(&[t, c, z]).map_or([0..0, 0..0], Area::ranges);
            let byte = |x: i64| (x - xs.start) as usize * fill.len();
            let has_data = |(y, row): (i64, &[u8])| {
                let sides = match rows.contains(&y) {
                    true => [&row[..byte(columns.start)], &row[byte(columns.end)..]],
                    false => [row, &[]],
                };
                sides.iter().any(|side| first_data(side, fill).is_some())
            };
            found
                .extend(ys.clone().zip(bytes.chunks(row_bytes)).any(has_data).then_some([t, c, z]));
        }
        Ok(found)
    }

    /// The parts of level 0 whose objects are absent although level 1 has data there. Without an
    /// inventory, that is the only sign of a loss.
    pub(super) fn lost_by_level_one(&self, inventory: &Inventory) -> Result<Vec<Region>> {
        let (base, Some(coarse)) = (&self.levels[0], self.levels.get(1)) else {
            return Ok(Vec::new());
        };
        let factors = self.description.factors(1);
        let under = |part: &Region| part.refined(&factors).intersection(base.bounds());
        let under: Vec<_> = coarse.stored_parts()?.iter().filter_map(under).collect();
        let ([_, absent], mut lost) = (inventory.look_for(inventory.cells(&under))?, Vec::new());
        for cell in absent {
            let inner = cell.ranges().zip(&factors).map(|(own, &factor)| {
                let first = -(-own.start).div_euclid(factor as i64);
                first..own.end.div_euclid(factor as i64).max(first)
            });
            let Some(inner) = Region::new(inner)?.intersection(coarse.bounds()) else { continue };
            for block in coarse.blocks(&inner, BLOCK_BYTES, false) {
                // Damage in level 1 has a finding of its own.
                if coarse
                    .read_bytes(block)
                    .is_ok_and(|own| first_data(&own, coarse.fill_value()).is_some())
                {
                    lost.extend(cell.intersection(base.bounds()));
                    break;
                }
            }
        }
        Ok(lost)
    }
}

/// The inventory of an array that is named and shaped as a level 0 is. It is empty if the array is none.
fn inventory_of(array: &Array) -> Option<Inventory> {
    array.store().parent().filter(|(_, name)| name == "0")?;
    let names = array.dimension_names().iter().map(|name| name.as_deref().unwrap_or(""));
    Some(Inventory::new(array, Roles::of(array, &Vec::from_iter(names))?, blanked))
}

/// The numbers of those `absent` cells of a level 0 that an earlier release deleted for being blank.
fn blanked(base: &Array, absent: &[Region]) -> Result<Vec<usize>> {
    let Some((store, _)) = base.store().parent().filter(|_| !absent.is_empty()) else {
        return Ok(Vec::new());
    };
    let volume = match Volume::open(&store) {
        Ok(volume) if volume.levels[0].origin() == base.origin() => volume,
        Err(error) if matches!(error.kind(), ErrorKind::Io | ErrorKind::Interrupted) => {
            return Err(error);
        }
        _ => return Ok(Vec::new()),
    };
    let mut numbers = Vec::new();
    for (number, cell) in absent.iter().enumerate() {
        numbers.extend(volume.agrees_with_absence(cell)?.then_some(number));
    }
    Ok(numbers)
}

/// What is left of `parts` outside all of `regions`.
pub(crate) fn uncovered(parts: Vec<Region>, regions: &[Region]) -> Vec<Region> {
    regions
        .iter()
        .fold(parts, |left, taken| left.iter().flat_map(|part| part.minus(taken)).collect())
}
