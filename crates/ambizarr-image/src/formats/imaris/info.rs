//! What the group `DataSetInfo` says: the image's extent, its channels and its times.

use ambizarr::Result;
use ambizarr::internal::Advice;
use openreadout_core::time::iso8601_to_unix;
use openreadout_hdf5::ims::ims_color;

use super::hdf5::{Attributes, Group};
use crate::formats::vendor::{channel, time_step};
use crate::metadata::{Channel, ImageMetadata};
use crate::units::length_unit;

/// What Imaris writes for a name that it does not know.
const NO_NAME: &str = "(name not specified)";

pub(super) struct Info {
    group: Option<Group>,
    /// The attributes of its group `Image`.
    pub image: Attributes,
}

impl Info {
    pub fn new(group: Option<Group>) -> Result<Self> {
        let mut info = Self { group, image: Attributes::new() };
        info.image = info.section("Image")?;
        Ok(info)
    }

    fn section(&self, name: &str) -> Result<Attributes> {
        let group = self.group.as_ref().map_or(Ok(None), |group| group.group(name))?;
        group.map_or(Ok(Attributes::new()), |group| group.attributes())
    }

    pub fn name(&self) -> Option<&str> {
        self.image.get("Name").map(String::as_str).filter(|name| *name != NO_NAME)
    }

    /// The metadata of an image of so many `times` and `channels`, whose `size` is along z, y and x.
    pub fn metadata(&self, times: u64, channels: u64, size: [u64; 3]) -> Result<ImageMetadata> {
        let channels = (0..channels).map(|at| self.channel(at)).collect::<Result<_>>()?;
        let time_step = self.time_step(times)?;
        let mut about = ImageMetadata { channels, time_step, ..ImageMetadata::default() };
        self.measure(size, &mut about);
        Ok(about)
    }

    /// The extents are the outer faces of the outermost voxels, and are numbered from x.
    fn measure(&self, size: [u64; 3], about: &mut ImageMetadata) {
        let stated = self.image.get("Unit").map_or("um", String::as_str);
        let Some((unit, _)) = length_unit(stated) else {
            let notice = format!("its Unit `{stated}` is no length, so its voxel size is unknown");
            return about.notices.push(Advice::new(notice));
        };
        let field = |name: &str| number(self.image.get(name)?);
        let [z, y, x] = [(2, "Z", size[0]), (1, "Y", size[1]), (0, "X", size[2])].map(
            |(axis, name, length)| {
                // With two lengths on record, the extent could be that of either.
                let is_agreed = field(name).is_none_or(|other| other == length as f64);
                let least = field(&format!("ExtMin{axis}")).filter(|_| is_agreed)?;
                let step = (field(&format!("ExtMax{axis}"))? - least) / length as f64;
                // A position means nothing on an axis that runs backwards.
                step.is_normal().then_some((step, (step > 0.0).then_some(least + step / 2.0)))
            },
        );
        // Writers make up an extent for a single plane.
        let axes = [z.filter(|_| size[0] > 1), y, x];
        if x.is_some() && y.is_some() {
            about.measure(axes.map(|axis| Some(axis?.0)), unit);
            about.locate(axes.map(|axis| axis?.1), unit);
        }
    }

    fn channel(&self, at: u64) -> Result<Channel> {
        let fields = self.section(&format!("Channel {at}"))?;
        let name = fields.get("Name").filter(|name| *name != NO_NAME).cloned();
        let has_one_colour = fields.get("ColorMode").is_none_or(|mode| mode == "BaseColor");
        let colour = fields.get("Color").filter(|_| has_one_colour).and_then(|own| ims_color(own));
        let range = fields.get("ColorRange").and_then(|range| range.split_once(' '));
        let window = range.and_then(|(low, high)| Some([number(low)?, number(high)?]));
        let window = window.filter(|[low, high]| low < high);
        Ok(Channel { window, ..channel(name, colour.as_deref()) })
    }

    /// The stamps are numbered from 1.
    fn time_step(&self, times: u64) -> Result<Option<f64>> {
        let fields = self.section("TimeInfo")?;
        let stamp =
            |t: u64| Some((t, iso8601_to_unix(fields.get(&format!("TimePoint{}", t + 1))?)?));
        let stamps: Vec<_> = (0..times).filter_map(stamp).collect();
        // Seconds since 1970 are exact only to about a microsecond.
        let since_first = |&(t, at): &(u64, f64)| (t, ((at - stamps[0].1) * 1e6).round() / 1e6);
        Ok(time_step(None, &Vec::from_iter(stamps.iter().map(since_first))))
    }
}

/// A number, also as a writer in a locale with decimal commas spells it.
pub(super) fn number(text: &str) -> Option<f64> {
    text.trim().replace(',', ".").parse().ok().filter(|value: &f64| value.is_finite())
}
