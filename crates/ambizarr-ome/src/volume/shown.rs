//! What a view may show of the coarser levels: none that is unbuilt, and no fill in place of an
//! object that should be there.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, OnceLock};
use std::time::{Duration, Instant};

use ambizarr::internal::expect_objects;
use ambizarr::internal::parallel::lock;
use ambizarr::{Array, JsonObject, Region, Remedy, Result, error};

use super::Volume;
use super::description::keep_datasets;

/// A reader asks for many chunks of one absent shard, so a verdict is kept this long.
const INTERVAL: Duration = Duration::from_secs(2);

/// Checks the absent objects of an array that may be a coarser level.
struct Guard {
    array: Array,
    /// Its volume and its level there, once they have been looked for.
    owner: OnceLock<Option<(Volume, usize)>>,
    /// When each absent object was last checked, and the outcome.
    verdicts: Mutex<HashMap<Region, (Instant, Result<()>)>>,
}

impl Volume {
    /// Its [plain attributes](Self::plain_attributes) without the levels that are on record as
    /// unbuilt, and the paths of those levels.
    pub fn without_unbuilt_levels(&self) -> (JsonObject, Vec<&str>) {
        let marks = self.description.settings.iter().flat_map(|own| &own.unbuilt);
        let built = marks.fold(self.levels.len(), |built, mark| built.min(mark.level.max(1)));
        let mut attributes = self.plain_attributes();
        if built < self.levels.len() {
            keep_datasets(&mut attributes, built);
        }
        (attributes, self.paths().split_off(built))
    }

    /// Like [`guard`](Self::guard), for any level. Reads of a coarser one fail where its object is
    /// absent, although the level beneath gives it data.
    pub fn guard_any_level(array: Array) -> Array {
        let is_an_image =
            array.dimension_names().last().is_some_and(|name| name.as_deref() == Some("x"));
        if !is_an_image || array.store().parent().is_none_or(|(_, name)| name == "0") {
            return Self::guard(array);
        }
        let guard =
            Guard { array: array.clone(), owner: OnceLock::new(), verdicts: Mutex::default() };
        expect_objects(
            array,
            Some(Arc::new(move |span: &Region| guard.check(span).map(|()| false))),
        )
    }

    /// Fails unless a `cell` of a coarser level, which has no object, should read as fill.
    fn check_absence(&self, level: usize, cell: &Region) -> Result<()> {
        let (array, finer) = (&self.levels[level], &self.levels[level - 1]);
        let beneath = cell.refined(&self.description.factors(level));
        let beneath = beneath.intersection(self.levels[0].bounds());
        let Some((inventory, beneath)) = self.inventory().zip(beneath) else { return Ok(()) };
        if inventory.objects(&beneath)?.is_empty() {
            return Ok(());
        }
        let children = cell.refined(&self.description.step(level)).intersection(finer.bounds());
        let shape = finer.shards().unwrap_or_else(|| finer.chunks());
        if level == 1 {
            self.check_not_lost(&beneath)?;
        } else if let Some(children) = children {
            // Uncut, a box that is shorter than an object could straddle two.
            let objects = finer.round_to_objects(&children).blocks(&finer.origin(), &[&shape], 1);
            for child in objects.filter_map(|object| object.intersection(&children)) {
                if !finer.has_object_at(&child)? {
                    self.check_absence(level - 1, &child)?;
                }
            }
        }
        let stale =
            self.derive(level, |derivation| derivation.stale(std::slice::from_ref(cell)))?;
        let Some(object) = stale.keys().next() else { return Ok(()) };
        let advice = "if no writer is at work, compute it with {}";
        let state = if array.has_object_at(cell)? {
            "is being computed"
        } else {
            "is lost, or not yet computed"
        };
        Err(error!(Corrupt, "{object}: {state}").suggest(advice, [Remedy::repair(self.store())]))
    }
}

impl Guard {
    /// `span` is the box of an absent object, counted from the origin.
    fn check(&self, span: &Region) -> Result<()> {
        let Some((volume, level)) = self.owner()? else { return Ok(()) };
        let known = lock(&self.verdicts).get(span).cloned();
        if let Some((_, verdict)) = known.filter(|own| own.0.elapsed() < INTERVAL) {
            return verdict;
        }
        let verdict = volume.check_absence(*level, &span.shifted(&volume.levels[*level].origin()));
        let mut verdicts = lock(&self.verdicts);
        verdicts.retain(|_, own| own.0.elapsed() < INTERVAL);
        verdicts.insert(span.clone(), (Instant::now(), verdict.clone()));
        verdict
    }

    /// `None` unless the array is a coarser level that follows from level 0 by our rules.
    fn owner(&self) -> Result<&Option<(Volume, usize)>> {
        if let Some(owner) = self.owner.get() {
            return Ok(owner);
        }
        // What is no volume that we understand makes no promise about the array.
        let volume = Volume::owning(&self.array)?.and_then(|store| Volume::open(&store).ok());
        let owner = volume.and_then(|volume| {
            volume.description.settings.as_ref().filter(|own| !own.is_foreign)?;
            let place = self.array.store().identity();
            let level = volume.levels.iter().position(|own| own.store().identity() == place)?;
            (level > 0).then_some((volume, level))
        });
        Ok(self.owner.get_or_init(|| owner))
    }
}
