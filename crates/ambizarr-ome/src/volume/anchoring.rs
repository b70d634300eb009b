//! Taking over an image from another tool, and keeping our record in it.

use ambizarr::{Remedy, Result, ensure};

use super::downsample::MAX_CHILDREN;
use super::{Description, Downsample, Settings, Unbuilt, Volume};

impl Volume {
    /// Changes our record as it is stored now. An image that has none gets one.
    pub(crate) fn update_settings(&mut self, mut change: impl FnMut(&mut Settings)) -> Result<()> {
        let first = self.settings()?;
        if self.description.settings.is_none() && !self.is_recorded()? {
            // All within another tool's bounds counts as stored, as it did in that tool's pyramid.
            let bounds = self.levels[0].bounds();
            let inventory = self.inventory().filter(|_| first.is_recorded && !bounds.is_empty());
            inventory.iter().try_for_each(|own| own.widen(own.places(bounds), true))?;
        }
        self.group.update_attributes(|attributes| {
            let mut settings =
                Description::parse(attributes)?.settings.unwrap_or_else(|| first.clone());
            change(&mut settings);
            settings.store(attributes);
            Ok(())
        })?;
        // The list of levels stays the one that this handle opened.
        self.description.settings = Description::parse(&self.group.attributes())?.settings;
        Ok(())
    }

    /// Records where a foreign image lies, before its bounds first move. An earlier release's record
    /// gets today's version, so that no writer is let in that would leave the inventory behind.
    pub(crate) fn adopt(&mut self) -> Result<()> {
        let is_current =
            self.description.settings.is_some() && Settings::is_current(&self.group.attributes());
        if is_current { Ok(()) } else { self.update_settings(|_| {}) }
    }

    /// The physical position of level 0's coordinate 0.
    pub(super) fn offset(&self) -> Vec<f64> {
        if let Some(settings) = &self.description.settings {
            return settings.offset.clone();
        }
        let (first, lower) = (&self.description.datasets[0], self.levels[0].bounds().lower());
        (0..lower.len())
            .map(|axis| first.translation[axis] - first.scale[axis] * lower[axis] as f64)
            .collect()
    }

    /// Our record, or the one that adopting the image would store.
    pub(crate) fn settings(&self) -> Result<Settings> {
        if let Some(settings) = &self.description.settings {
            return Ok(settings.clone());
        }
        let bounds = self.levels[0].bounds();
        let (named, is_labels) = (self.named_method(), self.is_label());
        let downsample =
            named.unwrap_or(if is_labels { Downsample::Mode } else { Downsample::default() });
        let mut settings = Settings::new(self.offset(), downsample, None);
        settings.first_channel = self.channel_range().start;
        settings.is_cornered = self.description.is_cornered;
        // No other tool has these names for a method, so they mark a plain copy of one of ours.
        settings.is_recorded = named != Some(Downsample::MeanNonfill);
        let is_ours = !settings.is_recorded
            || (named == Some(Downsample::MeanStored) && self.is_recorded()?);
        settings.is_foreign = self.levels.len() > 1 && !is_ours;
        for level in 1..self.levels.len() {
            self.check_anchored(&settings.offset, level).map_err(|error| {
                error.at(self.store()).suggest(
                    "{} can grow",
                    [Remedy::Copy { path: self.store().to_string(), rebuild_levels: true }],
                )
            })?;
            // Many tools round a level's shape down, and so leave out its last layer.
            let factors = self.description.factors(level);
            let missing = bounds.coarsened(&factors).minus(self.levels[level].bounds());
            settings
                .unbuilt
                .extend(missing.iter().map(|part| Unbuilt::new(level, &part.refined(&factors))));
        }
        Ok(settings)
    }

    fn check_anchored(&self, offset: &[f64], level: usize) -> Result<()> {
        let array = &self.levels[level];
        let (description, factors) = (&self.description, self.description.factors(level));
        let (stored, fine) = (&description.datasets[level], &description.datasets[0].scale);
        let close = |a: f64, b: f64, axis: usize| (a - b).abs() <= fine[axis] * 1e-3;
        let whole = (0..factors.len()).all(|axis| {
            close(stored.scale[axis], fine[axis] * factors[axis] as f64, axis)
                && factors[axis].is_multiple_of(description.factors(level - 1)[axis])
        });
        let children = description.step(level).into_iter().fold(1, u64::saturating_mul);
        let name = &stored.path;
        ensure!(
            whole && children <= MAX_CHILDREN,
            Unsupported,
            "level `{name}` is not anchored as ours are: its scale {:?} is no small whole \
             multiple of the one before",
            stored.scale
        );
        let expected = description.position(offset, level, array.bounds().lower());
        let (bounds, origin) = self.place_of(&factors)?;
        ensure!(
            (0..factors.len()).all(|axis| close(stored.translation[axis], expected[axis], axis))
                && bounds.contains(array.bounds())
                && origin == array.origin(),
            Unsupported,
            "level `{name}` is not anchored as ours are: it spans {} with translation {:?}, where \
             blocks of level 0 span {bounds} with {expected:?}. Growing would shift it",
            array.bounds(),
            stored.translation
        );
        Ok(())
    }
}
