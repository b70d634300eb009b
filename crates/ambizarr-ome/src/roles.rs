//! A volume's axes by their role, so that nothing else counts them.

use std::ops::Range;

use ambizarr::{Array, Region, Result};

/// A section: its time, and its z.
pub(crate) type SectionAt = [i64; 2];

/// Which axes of an array are time and channel. Its last three are z, y and x.
///
/// Within a section, a box has the three axes c, y and x.
#[derive(Clone, Debug)]
pub(crate) struct Roles {
    pub time: Option<usize>,
    pub channel: Option<usize>,
    /// The first element, which is the only one on any other axis.
    lower: Vec<i64>,
}

impl Roles {
    /// `None` unless the array is made of sections.
    pub fn of(base: &Array, names: &[&str]) -> Option<Self> {
        let names: Vec<_> = names.iter().map(|name| name.to_lowercase()).collect();
        let (leading, space) = names.split_last_chunk::<3>()?;
        let find =
            |wanted: [&str; 2]| leading.iter().position(|name| wanted.contains(&name.as_str()));
        let (time, channel, shape) =
            (find(["t", "time"]), find(["c", "channel"]), base.bounds().shape());
        let is_known = |axis| [time, channel].contains(&Some(axis)) || shape[axis] == 1;
        let fits = *space == ["z", "y", "x"] && (0..leading.len()).all(is_known);
        fits.then(|| Self { time, channel, lower: base.bounds().lower().to_vec() })
    }

    /// Of a value for each of the array's axes, those for t, c, z, y and x, or 0 where it lacks one.
    pub fn five(&self, values: &[i64]) -> [i64; 5] {
        let [z, y, x] = values.last_chunk().copied().unwrap_or_default();
        let [t, c] = [self.time, self.channel].map(|axis| axis.map_or(0, |axis| values[axis]));
        [t, c, z, y, x]
    }

    /// A region's times, channels and sections, where an axis that the array lacks has only 0.
    pub fn leading(&self, region: &Region) -> [Range<i64>; 3] {
        let axes = [self.time, self.channel, Some(region.rank() - 3)];
        axes.map(|axis| axis.map_or(0..1, |axis| region.range(axis)))
    }

    /// The array's region for a box within a section.
    pub fn region(&self, [t, z]: SectionAt, part: &Region) -> Result<Region> {
        let leading = (0..self.lower.len() - 3).map(|axis| match Some(axis) {
            own if own == self.time => one(t),
            own if own == self.channel => part.range(0),
            _ => one(self.lower[axis]),
        });
        Region::new(leading.chain([one(z), part.range(1), part.range(2)]))
    }

    /// The box that `region` has in a section, if it reaches that.
    pub fn within(&self, region: &Region, [t, z]: SectionAt) -> Option<Region> {
        let last = region.rank() - 1;
        let reaches = region.range(last - 2).contains(&z)
            && self.time.map_or(t == 0, |axis| region.range(axis).contains(&t));
        let channels = self.channel.map_or(0..1, |axis| region.range(axis));
        Region::new([channels, region.range(last - 1), region.range(last)])
            .ok()
            .filter(|part| reaches && !part.is_empty())
    }
}

pub(crate) fn one(at: i64) -> Range<i64> {
    at..at.saturating_add(1)
}

/// Whether a box in c, y and x holds an element.
pub(crate) fn holds(part: &Region, at: &[i64; 3]) -> bool {
    (0..3).all(|axis| part.range(axis).contains(&at[axis]))
}

/// A section, as messages name it.
pub(crate) fn describe([t, z]: SectionAt) -> String {
    if t == 0 { format!("section {z}") } else { format!("section {z} of time {t}") }
}
