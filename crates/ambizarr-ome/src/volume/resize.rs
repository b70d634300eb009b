//! Moving a volume's bounds, and bringing its levels and translations into line.

use ambizarr::internal::Planned;
use ambizarr::{Array, Change, ErrorKind, Form, Outcome, Region, Remedy, Result, ensure, error};

use super::description::set_translation;
use super::{Description, Unbuilt, Volume, check_form};

impl Volume {
    /// Applies a change to level 0, and its consequences to the other levels and the translations.
    pub fn apply(&mut self, change: &Change) -> Result<Outcome> {
        self.refresh()?;
        self.as_ours(self.preview(change))?;
        self.adopt()?;
        let (store, path) = (self.store().clone(), self.paths()[0].to_owned());
        self.followers()?.into_iter().try_for_each(|(_, mut label)| label.adopt())?;
        let plan = || Self::open(&store)?.plan(change);
        let outcomes =
            self.group.apply_on_record(change, plan, &|steps, apply| self.take_steps(steps, apply));
        let outcome = self.as_ours(outcomes)?.remove(&path).expect("level 0 was planned");
        self.refresh().map_err(|error| {
            error.suggest("the change is made, as {} confirms", [Remedy::repair(&store)])
        })?;
        Ok(outcome)
    }

    /// Has `apply` make each recorded change to level 0, and does all that follows from it.
    pub(super) fn take_steps(
        &self,
        steps: &[(&str, Change)],
        apply: &dyn Fn(&str, &Change) -> Result<()>,
    ) -> Result<()> {
        for (path, change) in steps {
            let image = Self::open(self.store())?;
            let mut labels = image.followers()?.into_iter();
            let owner =
                labels.find(|(place, label)| format!("{place}/{}", label.paths()[0]) == *path);
            let mut volume = match owner {
                Some((_, label)) => label,
                None if image.paths()[0] == *path => image,
                None => continue,
            };
            let outcome = volume.levels[0].preview(change)?;
            let cut = outcome.cut();
            volume.upgrade_record(&cut)?;
            let inventory = volume.inventory().filter(|_| !cut.is_empty());
            let cut_through = inventory.as_ref().map(|own| own.trim(&outcome.after)).transpose()?;
            if !cut.is_empty() {
                volume
                    .records()
                    .map(|records| records.trim(&outcome.before, &outcome.after))
                    .transpose()?;
            }
            if !cut.is_empty() && volume.levels.len() > 1 {
                // Coarse elements astride the cut will have lost children.
                let marks = || cut.iter().map(|part| Unbuilt::new(1, part));
                volume.update_settings(|settings| settings.unbuilt.extend(marks()))?;
            }
            apply(path, change)?;
            volume.levels[0].refresh()?;
            if let Some((inventory, objects)) = volume.inventory().zip(cut_through) {
                inventory.list_objects(&inventory.look_for(objects)?[0])?;
            }
            volume.follow(true)?;
            volume.build(&cut)?;
        }
        Ok(())
    }

    /// Level 0's part in a change, and then that of each label.
    fn plan(&self, change: &Change) -> Result<Vec<Planned>> {
        if let Some(image) = self.image()? {
            return Err(error!(
                InvalidInput,
                "{}: is a label, which moves with its image; change {}",
                self.store(),
                image.store()
            ));
        }
        self.check(change)?;
        let own = Planned::new(self.paths()[0], &self.levels[0], change)?;
        let mut planned = Vec::new();
        for (place, label, change) in self.label_changes(change, &own.outcome)? {
            label.check(&change)?;
            planned.push(Planned::new(
                &format!("{place}/{}", label.paths()[0]),
                &label.levels[0],
                &change,
            )?);
        }
        Ok([own].into_iter().chain(planned).collect())
    }

    /// What [`apply`](Self::apply) would do to level 0, or why it would refuse.
    pub fn preview(&self, change: &Change) -> Result<Outcome> {
        Ok(self.plan(change)?.swap_remove(0).outcome)
    }

    /// What a change would do to level 0, unless the pyramid could not follow it.
    pub(crate) fn check(&self, change: &Change) -> Result<Outcome> {
        self.settings()?;
        let outcome = self.levels[0].preview(change)?;
        check_form(outcome.form_after, self.levels.len())
            .map_err(|error| error.at(self.store()))?;
        let coarsest = self.description.factors(self.levels.len() - 1);
        ensure!(
            outcome
                .translation
                .iter()
                .zip(&coarsest)
                .all(|(by, factor)| by.unsigned_abs().is_multiple_of(*factor)),
            InvalidInput,
            "{}: translates only by multiples of its coarsest level's factors, {coarsest:?}",
            self.store()
        );
        Ok(outcome)
    }

    /// Grows to hold `region`. An image takes its labels along, and a label its image.
    pub(crate) fn grow_to(&mut self, region: &Region, form: Option<Form>) -> Result<()> {
        if self.levels[0].bounds().contains(region) {
            return self.adopt();
        }
        if self.is_label() {
            // Its voxel size may have been corrected, along with its image's.
            self.refresh()?;
        }
        if let Some(mut image) = self.image()? {
            image.grow_to(&image.region_like(self, region)?, form)?;
            image.lead_labels()?;
            self.refresh()?;
        }
        self.grow_alone(region, form)?;
        self.lead_labels()
    }

    pub(super) fn grow_alone(&mut self, region: &Region, form: Option<Form>) -> Result<()> {
        if self.levels[0].bounds().contains(region) {
            return self.adopt();
        }
        self.as_ours(self.check(&Change::cover(region).form(form)))?;
        self.adopt()?;
        let grown = fit(&mut self.levels[0], region, form).and_then(|()| self.follow(false));
        self.as_ours(grown)
    }

    /// Where a level with these factors belongs, given level 0: its bounds and its origin.
    pub(super) fn place_of(&self, factors: &[u64]) -> Result<(Region, Vec<i64>)> {
        let base = &self.levels[0];
        let origin = Region::new(base.origin().into_iter().map(|at| at..at))?.coarsened(factors);
        Ok((base.bounds().coarsened(factors), origin.lower().to_vec()))
    }

    /// Moves the other levels to where level 0 says, and then the translations. Only a caller that
    /// may be finishing a trim lets levels shrink, since a concurrent writer may have grown them already.
    pub(super) fn follow(&mut self, may_trim: bool) -> Result<()> {
        let mut followed = 1;
        loop {
            for level in followed..self.levels.len() {
                self.follow_level(level, may_trim)?;
            }
            followed = self.levels.len();
            let (group, channels) = (self.group.clone(), self.channel_range());
            self.group.update_attributes(|attributes| {
                let description = Description::parse(attributes)?;
                let Some(settings) = &description.settings else { return Ok(()) };
                for (level, dataset) in description.datasets.iter().enumerate() {
                    // Read inside the swap, so that a slow writer cannot store an old position.
                    let position = description.position(
                        &settings.offset,
                        level,
                        group.array(&dataset.path)?.bounds().lower(),
                    );
                    if position != dataset.translation {
                        set_translation(attributes, level, &position);
                    }
                }
                super::channels::align(attributes, channels.clone(), may_trim).map(drop)
            })?;
            let stored = Description::parse(&self.group.attributes())?;
            self.description.settings = stored.settings;
            // With a voxel size from before a correction, its labels would seem off its grid.
            if stored.datasets.len() == followed && stored.scales == self.description.scales {
                return Ok(());
            }
            self.refresh()?;
        }
    }

    fn follow_level(&mut self, level: usize, may_trim: bool) -> Result<()> {
        if may_trim {
            // In this order, level 0 has seen any growth that the other has.
            self.levels[level].refresh()?;
            self.levels[0].refresh()?;
        }
        let ((bounds, origin), form) =
            (self.place_of(&self.description.factors(level))?, self.levels[0].form());
        let array = &mut self.levels[level];
        if array.form() != form && array.form() != Form::Plain && form != Form::Plain {
            array.apply(&Change::convert(form))?;
        }
        let named = Some(form).filter(|form| *form != Form::Plain);
        if array.origin() != origin {
            let by: Vec<_> =
                origin.iter().zip(array.origin()).map(|(new, old)| new - old).collect();
            array.apply(&Change::translate(&by).form(named))?;
        }
        if !bounds.contains(array.bounds()) && may_trim {
            let inner = |old: i64, new: i64| (old != new).then_some(new);
            let sides = array
                .bounds()
                .ranges()
                .zip(bounds.ranges())
                .map(|(old, new)| (inner(old.start, new.start), inner(old.end, new.end)));
            array.apply(
                &Change::resize_all(sides.collect::<Vec<_>>()).form(named).allow_trim(true),
            )?;
        } else if !array.bounds().contains(&bounds) {
            fit(array, &bounds, named)?;
        }
        if array.form() != form && (may_trim || form != Form::Plain) {
            array.apply(&Change::convert(form))?;
        }
        Ok(())
    }
}

/// Grows to hold `region`. An empty array that need not start at 0 moves there instead.
fn fit(array: &mut Array, region: &Region, form: Option<Form>) -> Result<()> {
    if array.bounds().is_empty() && array.form() != Form::Plain {
        let rounded = if array.form() == Form::OffsetKeys {
            array.round_to_objects(region)
        } else {
            region.clone()
        };
        let sides = (0..region.rank()).map(|axis| match array.bounds().range(axis).is_empty() {
            true => (Some(rounded.lower()[axis]), Some(region.upper()[axis])),
            false => (None, None),
        });
        match array.apply(&Change::resize_all(sides.collect::<Vec<_>>())) {
            // A concurrent writer has placed it meanwhile, and that would be a trim.
            Err(error) if error.kind() == ErrorKind::InvalidInput => {}
            outcome => drop(outcome?),
        }
    }
    array.grow_to(region, form)
}
