//! What a copy or a view must know of a volume, to keep it at its true physical place.

use std::ops::Range;

use ambizarr::internal::{Regions, Update, Window, cannot_update};
use ambizarr::{
    Array, CopyOptions, ErrorKind, Form, JsonObject, Region, Result, Store, ensure, error,
};
use ambizarr_image::Role;
use serde_json::Value;

use super::channels::default_plane;
use super::description::set_translation;
use super::padding::Reuse;
use super::transformations::datasets;
use super::{Settings, Volume};
use crate::inventory::{Area, Planes};
use crate::provenance::{Placed, Sections, Settled};

const BLOCK_BYTES: u64 = 64 << 20;

/// The plan for copying one volume. Make it before any pixel is read, copy the levels that
/// [`windows`](Self::windows) names, and then [`finish`](Self::finish) the copy.
#[derive(Debug)]
pub struct VolumeCopy {
    volume: Volume,
    /// The part of level 0 that is copied.
    kept: Region,
    /// The same, from the corner at which every level of a padded copy starts.
    padded: Region,
    /// Where each level of an earlier, plain copy starts, if it has that level.
    starts: Vec<Option<Vec<i64>>>,
    /// Whether the copy starts at the corner of `padded`, with padding or without.
    is_anchored: bool,
    /// Whether only level 0 is copied, and the others are computed from it.
    rebuilds: bool,
    /// What the padding is chosen for.
    reuse: Reuse,
    /// The records of the sections, as they were before any pixel was read.
    sections: Sections,
    /// The planes of the part that is kept, likewise.
    planes: Planes,
}

impl VolumeCopy {
    /// Plans a copy of the part `kept` of level 0.
    pub fn new(
        volume: Volume,
        kept: Region,
        rebuilds: bool,
        options: &CopyOptions,
    ) -> Result<Self> {
        let unbuilt = Volume::pyramid_mark(volume.store(), &volume.group.attributes());
        unbuilt.filter(|_| !rebuilds).map_or(Ok(()), |mark| Err(mark.error()))?;
        let levels = if rebuilds { 1 } else { volume.levels.len() };
        let reuse = Reuse::choose(&volume.levels[0], &kept, options);
        let padded = volume.padded(&kept, levels, reuse)?;
        let sections =
            volume.records().map(|records| records.snapshot_for_copy(&kept)).transpose()?;
        volume.check_not_lost(&kept)?;
        let planes = volume.inventory().map(|inventory| inventory.planes(&kept)).transpose()?;
        let (sections, planes) = (sections.unwrap_or_default(), planes.unwrap_or_default());
        let (starts, is_anchored) = (Vec::new(), false);
        Ok(Self { volume, kept, padded, starts, is_anchored, rebuilds, reuse, sections, planes })
    }

    /// Has each level start where `start` says, given its path, that it does in an earlier copy.
    /// Levels and labels that are new start at the same physical place.
    pub fn anchored(mut self, start: impl FnMut(&str) -> Option<Vec<i64>>) -> Result<Self> {
        self.starts = self.volume.paths().into_iter().map(start).collect();
        if let Some(start) = &self.starts[0] {
            let widen = |(own, &start): (Range<i64>, &i64)| start.min(own.start)..own.end;
            self.padded = Region::new(self.kept.ranges().zip(start).map(widen))?;
            self.is_anchored = true;
        }
        Ok(self)
    }

    /// Plans the copy of one of this image's labels. A label on the image's grid starts where the
    /// image does, and is cut like it if the copy has a region.
    pub fn of_label(&self, label: Volume, options: &CopyOptions) -> Result<Self> {
        let bounds = label.levels[0].bounds().clone();
        if !label.is_on_the_grid_of(&self.volume) {
            return Self::new(label, bounds, self.rebuilds, options);
        }
        let kept = label.region_like(&self.volume, &self.kept)?.intersection(&bounds);
        let padded = label.region_like(&self.volume, &self.padded)?;
        let kept = kept.filter(|_| options.has_region()).unwrap_or(bounds);
        Ok(Self {
            padded,
            is_anchored: self.is_anchored,
            ..Self::new(label, kept, self.rebuilds, options)?
        })
    }

    /// The volume that is copied.
    pub fn source(&self) -> &Volume {
        &self.volume
    }

    /// Whether the copy has less padding than sharing the source's objects would take.
    pub fn forgoes_sharing(&self, options: &CopyOptions) -> Result<bool> {
        let [needed, chosen] =
            [Reuse::Objects, self.reuse].map(|reuse| self.volume.padded(&self.kept, 1, reuse));
        Ok(options.shares_objects() && needed? != chosen?)
    }

    /// The path of each level that is copied, and which part of it, with padding or without.
    pub fn windows(&self, pad: bool) -> Result<Vec<(&str, Window)>> {
        let window = |(level, path)| Ok((path, self.window(level, pad)?));
        let count = if self.rebuilds { 1 } else { usize::MAX };
        self.volume.paths().into_iter().enumerate().take(count).map(window).collect()
    }

    fn window(&self, level: usize, pad: bool) -> Result<Window> {
        let kept = if level == 0 { &self.kept } else { self.volume.levels[level].bounds() }.clone();
        let factors = self.volume.description.factors(level);
        let corner = self.padded.coarsened(&factors);
        let widen = |(own, &start): (Range<i64>, &i64)| start.min(own.start)..own.end;
        let start = self.starts.get(level).and_then(Option::as_deref);
        let span = match start.is_some() || (pad || self.is_anchored) && !kept.is_empty() {
            true => Region::new(kept.ranges().zip(start.unwrap_or(corner.lower())).map(widen))?,
            false => kept.clone(),
        };
        Ok(Window { kept, span, is_an_image: true, factors })
    }

    /// The attributes of the copy's group.
    pub fn attributes(&self, pad: bool) -> Result<JsonObject> {
        let (volume, mut attributes) = (&self.volume, self.volume.true_attributes());
        for (level, (_, Window { span, .. })) in self.windows(pad)?.into_iter().enumerate() {
            let (bounds, dataset) =
                (volume.levels[level].bounds(), &volume.description.datasets[level]);
            if span == *bounds {
                continue;
            }
            let skipped = |axis: usize| span.lower()[axis] - bounds.lower()[axis];
            let corner = volume.translation(level).into_iter().enumerate();
            let corner = corner.map(|(axis, at)| at + skipped(axis) as f64 * dataset.scale[axis]);
            set_translation(&mut attributes, level, &corner.collect::<Vec<_>>());
            let axis = volume.description.axes.iter().position(|axis| axis.is_channel());
            if let Some((axis, channels)) = axis
                .filter(|_| level == 0)
                .zip(attributes["ome"].pointer_mut("/omero/channels").and_then(Value::as_array_mut))
            {
                channels.drain(..channels.len().min(skipped(axis).max(0) as usize));
                channels.truncate(span.shape()[axis] as usize);
            }
        }
        self.show_stored_plane(&mut attributes, &self.window(0, pad)?.span);
        if self.rebuilds {
            datasets(&mut attributes).truncate(1);
        }
        if let Some(stored) = &volume.description.settings {
            let mut settings = stored.clone();
            settings.sources.hide_folders();
            settings.is_foreign &= !self.rebuilds;
            settings.is_cornered &= !self.rebuilds;
            if settings != *stored {
                settings.store(&mut attributes);
            }
        }
        Ok(attributes)
    }

    /// Has viewers open a copy with this `span` on the stored section that is nearest to the one that
    /// they would show of the source.
    fn show_stored_plane(&self, attributes: &mut JsonObject, span: &Region) {
        let Some(defaults) = default_plane(attributes).filter(|_| !self.kept.is_empty()) else {
            return;
        };
        let (axes, bounds) = (self.volume.axes(0), self.volume.levels[0].bounds());
        let places = [(Role::Time, "defaultT"), (Role::Z, "defaultZ")]
            .map(|(role, key)| (axes.iter().position(|axis| axis.role == role), key));
        let wanted = places.map(|(axis, key)| {
            let Some(axis) = axis else { return 0 };
            let at = bounds.lower()[axis].saturating_add(defaults[key].as_i64().unwrap_or(0));
            at.clamp(self.kept.lower()[axis], self.kept.upper()[axis] - 1)
        });
        let stored = self.planes.keys().map(|&[t, _, z]| [t, z]);
        let nearest = stored.min_by_key(|own| [0, 1].map(|at| own[at].abs_diff(wanted[at])));
        for ((axis, key), at) in places.into_iter().zip(nearest.unwrap_or(wanted)) {
            defaults[key] = axis.map_or(0, |axis| at - span.lower()[axis]).into();
        }
    }

    /// Completes the copy at `store`, whose levels are filled, with its records and its pyramid.
    ///
    /// Tiles that a writer was drawing meanwhile may be torn, so they are cleared and left off the
    /// record. Gives the number of sections that have such tiles, and the regions of each level that
    /// so differ from the source. An `update` comes with the volume's path in its tree.
    pub fn finish(
        &self,
        store: &Store,
        options: &CopyOptions,
        update: Option<(&Update, &str)>,
    ) -> Result<(usize, Regions)> {
        let mut copy = Volume::open(store)?;
        super::check_form(copy.levels[0].form(), copy.levels.len())
            .map_err(|error| error.at(store))?;
        let (pad, mut torn) = (options.is_padded(), Vec::new());
        let (by, faces) = (self.shift(&copy, 0, pad)?, self.grown_faces()?);
        if let Some((from, to)) = self.volume.records().zip(copy.records()) {
            let settled = from.settled_since(&self.sections, &self.kept)?;
            // OME-Zarr 0.4 gets no records, and needs the inventory only while levels are computed.
            if !options.is_v2() || self.rebuilds || !settled.torn.is_empty() || !faces.is_empty() {
                if copy.description.settings.is_some() {
                    copy.clone().adopt()?;
                }
                self.publish_inventory(&copy, &settled, &by)?;
            }
            if !options.is_v2() {
                from.publish(settled.sections, &to, &by)?;
                from.publish_failures(&to)?;
                self.volume.hand_on_source_rules(&mut copy, &by)?;
            }
            torn = settled.torn;
        }
        let (count, torn) = (torn.len(), torn.concat());
        let stale = [&torn[..], &faces].concat();
        update.filter(|_| !stale.is_empty()).map(|(own, _)| own.begin()).transpose()?;
        torn.iter().try_for_each(|part| clear(&copy.levels[0], &part.shifted(&by)))?;
        if self.rebuilds {
            copy.record_unlisted()?;
            let mut changed = Vec::new();
            if let Some((update, path)) = update {
                let own = self.changed(update, path);
                changed.extend(own.iter().chain(&torn).map(|part| part.shifted(&by)));
                copy.keep_built_levels(&update.store().below(path)?, &mut changed)?;
                if !changed.is_empty() || !copy.settings()?.unbuilt.is_empty() {
                    update.begin()?;
                }
            }
            copy.update_pyramid_on(options.executed_by(), &changed)?;
        } else if !stale.is_empty() && copy.settings().is_ok() {
            copy.update_pyramid(&Vec::from_iter(stale.iter().map(|part| part.shifted(&by))))?;
        } else {
            // The levels of this plain copy start at different places, so none can be computed.
            for level in 1..copy.levels.len() {
                let factors = self.volume.description.factors(level);
                let by = self.shift(&copy, level, pad)?;
                for part in &torn {
                    clear(&copy.levels[level], &part.coarsened(&factors).shifted(&by))?;
                }
            }
        }
        self.colour_label(&copy, &by, update)?;
        copy.inventory().filter(|_| options.is_v2()).map(|own| own.remove()).transpose()?;
        let levels = self.volume.paths().into_iter().zip(self.volume.factors());
        let unsettled = levels.map(|(path, factors)| {
            (path.to_owned(), stale.iter().map(|part| part.coarsened(&factors)).collect())
        });
        Ok((count, unsettled.collect()))
    }

    /// The regions of level 0 that an `update` copies, where the volume is at `path` in its tree.
    fn changed(&self, update: &Update, path: &str) -> Vec<Region> {
        update.changed([path, self.volume.paths()[0]].join("/").trim_start_matches('/'))
    }

    /// Lists the colours of a plain `copy` of a label that has no such list. An update adds to the
    /// earlier copy's list, and so reads only what it has copied.
    fn colour_label(
        &self,
        copy: &Volume,
        by: &[i64],
        update: Option<(&Update, &str)>,
    ) -> Result<()> {
        if !self.volume.lacks_colours() || copy.levels[0].form() != Form::Plain {
            return Ok(());
        }
        let earlier = match update.map(|(own, path)| Volume::open(&own.store().below(path)?)) {
            Some(Err(error)) if error.kind() == ErrorKind::NotFound => None,
            earlier => earlier.transpose()?,
        };
        let parts = match update.filter(|_| earlier.is_some()) {
            Some((own, path)) => {
                self.changed(own, path).iter().map(|own| own.shifted(by)).collect()
            }
            None => copy.levels[0].stored_parts()?,
        };
        copy.colour_copy(earlier.as_ref(), &parts)
    }

    /// Gives the `copy` the planes that it holds, moved `by` as their pixels were, and lists its objects.
    fn publish_inventory(&self, copy: &Volume, settled: &Settled, by: &[i64]) -> Result<()> {
        let Some(inventory) = copy.inventory().filter(|_| !self.planes.is_empty()) else {
            return Ok(());
        };
        let [dt, dc, dz, dy, dx] = inventory.roles.five(by);
        let mut planes = self.planes.clone();
        // A section that was being drawn keeps only the tiles that are settled.
        for torn in settled.torn.iter().filter_map(|parts| parts.first()) {
            let [t, _, z, ..] = inventory.roles.five(torn.lower());
            let contents = settled.sections.iter().filter(|own| own.0 == [t, z]);
            let boxes: Vec<_> =
                contents.flat_map(|own| &own.1.tiles).map(Placed::bounds).collect::<Result<_>>()?;
            for (&[_, c, _], plane) in planes.iter_mut().filter(|(at, _)| [at[0], at[2]] == [t, z])
            {
                let own = boxes.iter().filter(|own| own.range(0).contains(&c)).map(Area::of);
                plane.drawn =
                    Area::around(own).zip(plane.drawn).and_then(|(own, all)| own.intersection(all));
            }
        }
        let planes = planes.into_iter().filter(|own| own.1.area().is_some());
        inventory.insert(
            planes.map(|([t, c, z], own)| ([t + dt, c + dc, z + dz], own.shifted(dy, dx))),
        )?;
        inventory.list_objects(&copy.levels[0].stored_parts()?)
    }

    /// What is added to a level's coordinates in the source to give those in the `copy`.
    fn shift(&self, copy: &Volume, level: usize, pad: bool) -> Result<Vec<i64>> {
        let span = self.window(level, pad)?.span;
        let corners = span.lower().iter().zip(copy.levels[level].bounds().lower());
        Ok(corners.map(|(old, new)| new - old).collect())
    }

    /// The outermost layers of level 0 on each side where the source has grown since the plan. The
    /// coarser elements over them may hold what lies beyond.
    fn grown_faces(&self) -> Result<Vec<Region>> {
        let (kept, now) = (&self.kept, Array::open(self.volume.levels[0].store())?);
        let mut faces = Vec::new();
        for axis in (0..kept.rank()).filter(|_| !self.rebuilds && !kept.is_empty()) {
            let (old, new) = (kept.range(axis), now.bounds().range(axis));
            if new.start < old.start {
                faces.push(kept.with_range(axis, old.start..old.start + 1)?);
            }
            if new.end > old.end {
                faces.push(kept.with_range(axis, old.end - 1..old.end)?);
            }
        }
        Ok(faces)
    }
}

fn clear(level: &Array, part: &Region) -> Result<()> {
    let Some(part) = part.intersection(level.bounds()) else { return Ok(()) };
    level.blocks(&part, BLOCK_BYTES, true).try_for_each(|block| {
        level.write_bytes(&block, &level.fill_value().repeat(block.size() as usize))
    })
}

impl Volume {
    /// Its attributes as standard OME-Zarr, for a view that starts at this handle's lower bounds.
    pub fn plain_attributes(&self) -> JsonObject {
        let mut attributes = self.true_attributes();
        Settings::remove(&mut attributes);
        attributes
    }

    /// Adds the levels that are due, and takes for built those that the copy which is being updated
    /// at `store` has. Adds to the `changed` regions of level 0 those whose planes weigh otherwise.
    fn keep_built_levels(&mut self, store: &Store, changed: &mut Vec<Region>) -> Result<()> {
        let earlier = match Self::open(store) {
            Err(error) if error.kind() == ErrorKind::NotFound => return Ok(()),
            earlier => earlier?,
        };
        while self.wants_a_level() {
            self.add_level(self.description.next_scale())?;
        }
        self.followers()?
            .into_iter()
            .try_for_each(|(_, mut label)| label.match_image(self, false))?;
        ensure!(
            self.factors().into_iter().zip(earlier.factors()).all(|(new, old)| new == old),
            cannot_update(error!(Conflict, "{store}: its levels would shrink by other factors"))
        );
        if let Some((old, new)) = earlier.weights().zip(self.weights())
            && old.exists()?
        {
            changed.extend(old.differences(&new, self.levels[0].bounds())?);
        }
        let method = earlier.description.settings.as_ref().map(|own| own.downsample);
        let is_alike = method.or(earlier.named_method()) == Some(self.downsample());
        let built = if is_alike { earlier.levels.len() } else { 1 };
        self.update_settings(|settings| settings.unbuilt.retain(|mark| mark.level >= built))
    }

    /// Records the data that another tool has put into level 0, which the pyramid would not weigh.
    fn record_unlisted(&mut self) -> Result<()> {
        self.adopt()?;
        let Some(inventory) = self.weights() else { return Ok(()) };
        let parts = self.levels[0].stored_parts()?;
        let planes = self.unlisted_data(&inventory, &parts)?;
        if planes.is_empty() {
            return Ok(());
        }
        inventory.widen(planes, false)?;
        inventory.list_objects(&parts)
    }

    /// The attributes with the translations of this handle's bounds, whatever was stored.
    fn true_attributes(&self) -> JsonObject {
        let mut attributes = self.group.attributes();
        for level in (0..self.levels.len()).filter(|_| self.description.settings.is_some()) {
            set_translation(&mut attributes, level, &self.translation(level));
        }
        default_plane(&mut attributes);
        attributes
    }
}
