//! Making the volume that a plan calls for, and agreeing on what its names mean.

use ambizarr::internal::Advice;
use ambizarr::{Change, Form, Region, Remedy, Result, Store, ensure};
use ambizarr_image::ImageMetadata;
use ambizarr_image::units::{convert, tidy};

use super::plan::Plan;
use super::run::Run;
use super::tile::Tile;
use crate::{Volume, VolumeOptions};

impl Run<'_> {
    /// Readies the volume for a plan. False if a rival has changed what the plan rests on.
    pub fn prepare(&mut self, plan: &Plan) -> Result<bool> {
        let Some(first) = plan.placed.tiles.first() else { return Ok(true) };
        self.check_channels(plan)?;
        if self.volume.is_none() {
            self.check_new_form(plan)?;
            let store = self.make_way()?;
            let (volume, is_a_rivals) = self.create(&store, plan, first, self.ingest.overwrite)?;
            volume.check_options(&self.ingest.options)?;
            self.volume.insert(volume).take_options(&self.ingest.options)?;
            if is_a_rivals {
                return Ok(false);
            }
        }
        let mut volume = self.volume.clone().expect("just made");
        if let Some(hull) = hull(&volume, plan)? {
            volume.check(&Change::cover(&hull).form(self.ingest.options.form))?;
            self.note_other_sizes(&volume, &plan.placed.tiles);
        }
        let agrees = self.agree_on_names(&mut volume)?;
        if !self.ingest.options.described_channels()?.is_empty() && plan.drawings.is_empty() {
            volume.describe_channels(&self.sightings(&volume, [].into_iter())?)?;
        }
        self.volume = Some(volume);
        Ok(agrees)
    }

    /// Creates the volume at `store`, or opens a rival's, which it says. One that `is_apart` is not
    /// yet where its image could find it.
    pub fn create(
        &mut self,
        store: &Store,
        plan: &Plan,
        first: &Tile,
        is_apart: bool,
    ) -> Result<(Volume, bool)> {
        let data_type = &first.pixels.opened.image.data_type;
        match &self.image {
            Some((image, name)) if is_apart => {
                Ok((image.create_label_at(store, name, data_type)?, false))
            }
            Some((image, name)) => match image.create_label(name, data_type.clone(), false) {
                Err(error) if error.kind() == ambizarr::ErrorKind::AlreadyExists => {
                    Ok((Volume::open(store).map_err(|_| error)?, true))
                }
                label => Ok((label?, false)),
            },
            None => Volume::create_or_join(store, data_type, &self.options_for(plan, first)?),
        }
    }

    /// What the user gave, and for the rest what the files say.
    fn options_for(&mut self, plan: &Plan, first: &Tile) -> Result<VolumeOptions> {
        let (given, about, placed) =
            (&self.ingest.options, &first.pixels.opened.image.about, &plan.placed);
        let mut options = given.clone();
        options.channels = placed.has_channels.then(|| channel_count(plan));
        (options.has_times, options.time_step) =
            (placed.has_times, given.time_step.or(about.time_step).filter(|_| placed.has_times));
        options.depth =
            (placed.has_times && !placed.names_sections).then_some(first.pixels.opened.image.depth);
        let hull =
            plan.drawings.iter().flat_map(|own| own.changed()).cloned().reduce(|a, b| a.hull(&b));
        options.section = hull.and_then(|hull| hull.shape().last_chunk().copied());
        let option = |name| [Remedy::option(name)];
        match (given.voxel_size, given.unit_name()?, about.unit) {
            (None, wanted, Some(unit)) => {
                let (wanted, [z, y, x]) = (wanted.unwrap_or(unit), about.voxel);
                let sizes =
                    [z.or(x), y, x].map(|size| tidy(convert(size.unwrap_or(1.0), unit, wanted)));
                if z.is_none() {
                    let text = format!(
                        "{}: the thickness of its sections is unknown, so it is taken as that of a pixel, {} {wanted}",
                        first.path.display(),
                        sizes[0]
                    );
                    self.note_once("thickness", || {
                        Advice::new(text).then("; {} gives the true one", option("voxel_size"))
                    });
                }
                options = options.voxel_size(sizes).unit(wanted);
            }
            (Some(_), Some(taken), Some(unit)) if given.unit.is_none() && unit != taken => {
                let text = format!(
                    "the voxel size is taken in {taken}s, though the images have theirs in {unit}s"
                );
                self.note_once("unit", || {
                    Advice::new(text).then("; {} says otherwise", option("unit"))
                });
            }
            _ => {}
        }
        if placed.has_times && options.time_step.is_none() {
            self.note_once("time step", || {
                Advice::new("").then(
                    "the time step is unknown, so times are only counted; {} gives it",
                    option("time_step"),
                )
            });
        } else if !placed.has_times && given.time_step.is_some() {
            self.note_once("time step", || {
                Advice::new("")
                    .then("the images have no times, so {} is not used", option("time_step"))
            });
        }
        if given.form == Some(Form::OffsetKeys) && given.levels.is_none() {
            self.note_once("pyramid", || Advice::new("an offset-keys volume has no pyramid"));
        }
        Ok(options)
    }

    pub fn check_channels(&self, plan: &Plan) -> Result<()> {
        let stored = self.volume.as_ref().map_or(0, |volume| volume.channel_range().count() as u64);
        let count = if self.volume.is_some() && !plan.placed.names_channels {
            stored
        } else {
            channel_count(plan).max(stored)
        };
        self.ingest.options.check_channels(count, plan.placed.names_channels)
    }

    pub fn check_new_form(&self, plan: &Plan) -> Result<()> {
        for tile in
            plan.placed.tiles.iter().filter(|_| self.ingest.options.form == Some(Form::Plain))
        {
            let lowest =
                tile.placed.bounds()?.lower().iter().chain(&tile.at).copied().min().unwrap_or(0);
            ensure!(
                lowest >= 0,
                InvalidInput,
                "{}: reaches to {lowest}, but a plain volume starts at 0; name another form, or none",
                tile.path.display()
            );
        }
        Ok(())
    }

    /// Stores the pattern and the channels' keys. False if a rival has stored other keys.
    fn agree_on_names(&self, volume: &mut Volume) -> Result<bool> {
        let (keys, by_name) = (&self.naming.channel_keys, self.table.is_none());
        let pattern =
            self.naming.matcher.as_ref().map(|own| own.pattern.clone()).filter(|_| by_name);
        let (is_ordered, mut agrees) = (self.naming.sequence.is_some(), true);
        let mut agree = |settings: &mut crate::volume::Settings| {
            let mut pairs = settings.channel_keys.iter().zip(keys);
            agrees = pairs.all(|(stored, own)| stored == own || stored.is_empty());
            if agrees && keys.len() >= settings.channel_keys.len() {
                settings.channel_keys.clone_from(keys);
            }
            if pattern.is_some() || is_ordered {
                (settings.pattern, settings.is_ordered) = (pattern.clone(), is_ordered);
            }
        };
        let mut settings = volume.settings()?;
        agree(&mut settings);
        if volume.settings()? != settings {
            volume.update_settings(&mut agree)?;
        }
        Ok(agrees)
    }

    /// Sections of another pixel size would be stored at the wrong scale.
    fn note_other_sizes(&mut self, volume: &Volume, tiles: &[Tile]) {
        let Some((unit, &own)) = volume
            .unit()
            .zip(volume.voxel_size().last())
            .filter(|_| self.ingest.options.voxel_size.is_none() && self.image.is_none())
        else {
            return;
        };
        let size = |about: &ImageMetadata| Some(convert(about.voxel[2]?, about.unit?, unit));
        let differs = |tile: &'_ Tile| {
            size(&tile.pixels.opened.image.about).filter(|size| {
                (size / own - 1.0).abs() > 0.01
                    && tile.placed.placement.matrix() == crate::placement::IDENTITY
            })
        };
        if let Some((tile, size)) = tiles.iter().find_map(|tile| Some((tile, differs(tile)?))) {
            self.note_once("sizes", || {
                Advice::new(format_args!(
                    "{}: has pixels of {} {unit}, but the volume's are {own}; it is not scaled",
                    tile.path.display(),
                    tidy(size)
                ))
            });
        }
    }
}

fn channel_count(plan: &Plan) -> u64 {
    plan.placed
        .tiles
        .iter()
        .filter_map(|tile| tile.placed.channels)
        .map(|(first, count)| count.saturating_add_signed(first))
        .max()
        .unwrap_or(1)
}

/// The region around all that a plan draws.
pub(super) fn hull(volume: &Volume, plan: &Plan) -> Result<Option<Region>> {
    let roles = volume.roles()?;
    let of_section = |drawing: &super::drawing::Drawing| {
        drawing
            .changed()
            .cloned()
            .reduce(|hull, next| hull.hull(&next))
            .map(|own| roles.region(drawing.at, &own))
    };
    let regions: Vec<_> = plan.drawings.iter().filter_map(of_section).collect::<Result<_>>()?;
    Ok(regions.into_iter().reduce(|hull, next| hull.hull(&next)))
}
