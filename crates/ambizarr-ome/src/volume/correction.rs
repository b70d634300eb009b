//! Correcting what a volume says of its elements, without touching one of level 0.

use ambizarr::{Error, Result, ensure, error};
use ambizarr_image::{Channel, Role};

use super::options::unit_name;
use super::rescale::{Scale, Scales};
use super::{Downsample, Sighting, Volume};

/// What [`Volume::set`] changes. Whatever it does not name stays as it is.
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct Correction {
    voxel_size: Option<Vec<f64>>,
    unit: Option<String>,
    time_step: Option<f64>,
    channel_names: Option<Vec<String>>,
    channel_colors: Option<Vec<String>>,
    display_range: Option<Vec<Option<[f64; 2]>>>,
    downsample: Option<Downsample>,
}

impl Correction {
    /// A size for each spatial axis, in their order, or NaN where it is unknown. Without a unit, they
    /// are in the volume's, or else in nanometres.
    pub fn voxel_size(self, size: impl Into<Vec<f64>>) -> Self {
        Self { voxel_size: Some(size.into()), ..self }
    }

    /// The unit of the voxel size. Given alone, it keeps the numbers and changes what they mean.
    pub fn unit(self, unit: &str) -> Self {
        Self { unit: Some(unit.to_owned()), ..self }
    }

    /// The seconds from one time to the next, or NaN if that is unknown.
    pub fn time_step(self, seconds: f64) -> Self {
        Self { time_step: Some(seconds), ..self }
    }

    /// A name for each channel. An empty one leaves its channel without.
    pub fn channel_names(self, names: impl IntoIterator<Item = impl Into<String>>) -> Self {
        Self { channel_names: Some(names.into_iter().map(Into::into).collect()), ..self }
    }

    /// A colour for each channel, such as `00FF00` or `green`.
    pub fn channel_colors(self, colors: impl IntoIterator<Item = impl Into<String>>) -> Self {
        Self { channel_colors: Some(colors.into_iter().map(Into::into).collect()), ..self }
    }

    /// The values that show as black and as the full colour, for each channel or once for all.
    /// `None` has the range follow the values again.
    pub fn display_range(self, ranges: impl IntoIterator<Item = Option<[f64; 2]>>) -> Self {
        Self { display_range: Some(ranges.into_iter().collect()), ..self }
    }

    /// How coarser levels are computed. They are all computed again.
    pub fn downsample(self, downsample: Downsample) -> Self {
        Self { downsample: Some(downsample), ..self }
    }
}

impl Volume {
    /// Stores a correction. A new voxel size or time step applies to every level and label, and
    /// scales their positions with it. Nothing is changed if any part is refused.
    ///
    /// ```
    /// use ambizarr::{DataType, Store};
    /// use ambizarr_ome::{Correction, Volume, VolumeOptions};
    /// let mut volume = Volume::create(&Store::memory(), DataType::UInt8, &VolumeOptions::default())?;
    /// volume.set(&Correction::default().voxel_size([0.5, 0.2, 0.2]).unit("um"))?;
    /// assert_eq!((volume.voxel_size(), volume.unit()), (&[0.5, 0.2, 0.2][..], Some("micrometer")));
    /// # Ok::<(), ambizarr::Error>(())
    /// ```
    pub fn set(&mut self, correction: &Correction) -> Result<()> {
        self.levels[0].check_writable()?;
        self.refresh()?;
        self.finish_rescaling()?;
        let at_the_volume = |error: Error| error.at(self.store());
        let scales = self.corrected_scales(correction).map_err(at_the_volume)?;
        let sightings = self.corrected_channels(correction).map_err(at_the_volume)?;
        let is_rescaled = scales.iter().any(Option::is_some);
        if is_rescaled {
            self.check_not_a_follower()?;
        }
        correction.downsample.into_iter().try_for_each(|method| self.set_downsample(method))?;
        if is_rescaled {
            self.rescale(&scales)?;
        }
        if !sightings.is_empty() {
            self.store_channels(&sightings)?;
        }
        if sightings.iter().any(|(_, own)| own.starts_afresh) {
            self.measure_stored(&self.levels[0].stored_parts()?)?;
        }
        Ok(())
    }

    fn corrected_scales(&self, correction: &Correction) -> Result<Scales> {
        let axes = self.axes(0);
        let mut scales = vec![None; axes.len()];
        let space: Vec<_> = (0..axes.len()).filter(|&at| axes[at].role.is_spatial()).collect();
        if correction.voxel_size.is_some() || correction.unit.is_some() {
            let given = correction.unit.as_deref().map(unit_name).transpose()?;
            let unit = given.or(self.unit()).unwrap_or("nanometer");
            let stored = || space.iter().map(|&at| self.voxel_size()[at]).collect();
            let sizes = correction.voxel_size.clone().unwrap_or_else(stored);
            let names = Vec::from_iter(space.iter().map(|&at| axes[at].name.as_str())).join(", ");
            ensure!(
                sizes.len() == space.len(),
                InvalidInput,
                "its voxel size needs one value for each of {names}, not {}",
                sizes.len()
            );
            for (&at, size) in space.iter().zip(sizes) {
                let is_meant = correction.voxel_size.is_some() || !size.is_nan();
                scales[at] = is_meant.then(|| Scale::new(size, unit, "voxel size")).transpose()?;
            }
        }
        if let Some(step) = correction.time_step {
            let time = axes.iter().position(|axis| axis.role == Role::Time);
            let time =
                time.ok_or_else(|| error!(InvalidInput, "has no times, and so no time step"))?;
            scales[time] = Some(Scale::new(step, "second", "time step")?);
        }
        Ok(scales)
    }

    fn corrected_channels(&self, correction: &Correction) -> Result<Vec<(i64, Sighting)>> {
        let Correction { channel_names: names, channel_colors: colours, .. } = correction;
        let (channels, ranges) = (self.channel_range(), &correction.display_range);
        let count = channels.clone().count();
        let lengths = [
            ("name", names.as_ref().map(Vec::len)),
            ("colour", colours.as_ref().map(Vec::len)),
            (
                "display range",
                ranges.as_ref().map(|own| if own.len() == 1 { count } else { own.len() }),
            ),
        ];
        let mut is_any = false;
        for (what, length) in lengths.into_iter().filter_map(|(what, own)| Some((what, own?))) {
            ensure!(!self.is_label(), InvalidInput, "is a label, which has no channel's {what}");
            ensure!(
                length == count,
                InvalidInput,
                "has {count} channel(s), and needs a {what} for each, not {length}"
            );
            is_any = true;
        }
        let sighting = |(at, channel): (usize, i64)| {
            let range = ranges.as_ref().map(|own| own[at % own.len()]);
            if let Some([low, high]) = range.flatten() {
                ensure!(
                    low < high && (high - low).is_finite(),
                    InvalidInput,
                    "a display range goes from a low value to a higher one, not from {low} to {high}"
                );
            }
            let given = Channel {
                name: names.as_ref().map(|own| own[at].clone()),
                colour: colours.as_ref().map(|own| Channel::colour(&own[at])).transpose()?,
                window: range.flatten(),
            };
            Ok((
                channel,
                Sighting { given, starts_afresh: range == Some(None), ..Sighting::default() },
            ))
        };
        channels.enumerate().filter(|_| is_any).map(sighting).collect()
    }
}
