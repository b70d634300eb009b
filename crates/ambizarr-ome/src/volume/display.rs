//! Display ranges that follow the values.
//!
//! Each piece of a plane that is written gives its percentiles, and a channel's range is the hull of
//! those. So the range only widens, needs no histogram on record, and soon stops changing.

use std::collections::BTreeMap;

use ambizarr::internal::parallel;
use ambizarr::{ErrorKind, Region, Result};
use serde::{Deserialize, Serialize};

use super::values::{Values, sample};
use super::{LabelValues, Sighting, Volume};
use crate::roles::one;

/// The least and the most pieces of a channel that are measured after one write.
const PIECES: [u64; 2] = [16, 64];

/// What we remember of how a channel is shown, beside its entry in `omero`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Display {
    pub seen: Values,
    /// Whether the user or a file has set the range.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub is_chosen: bool,
    /// Whether the user has set the colour.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub is_coloured: bool,
}

impl Volume {
    /// Widens the display ranges, or a label's colours, by elements that have been written to `region`.
    pub(crate) fn measure_written(&mut self, region: &Region, bytes: &[u8]) -> Result<()> {
        if self.lists_colours() {
            return self.colour(&LabelValues::of(self.levels[0].dtype(), bytes));
        }
        let mut seen = BTreeMap::new();
        if self.describes_channels([].into_iter()) {
            self.measure_block(region, bytes, &mut seen);
        }
        self.show(seen)
    }

    /// Widens the display ranges by a sample of the chunks within these regions of level 0.
    pub(crate) fn measure_stored(&mut self, regions: &[Region]) -> Result<()> {
        if self.lists_colours() {
            return self.colour_stored(regions);
        }
        if !self.describes_channels([].into_iter()) {
            return Ok(());
        }
        let base = &self.levels[0];
        let mut pieces = Vec::new();
        for channel in self.channel_range() {
            let within = |region: &Region| {
                let Some(axis) = self.channel_axis() else {
                    return region.intersection(base.bounds());
                };
                let own =
                    base.bounds().with_range(axis, one(channel + base.origin()[axis])).ok()?;
                region.intersection(&own)
            };
            pieces.extend(self.some_chunks(&Vec::from_iter(regions.iter().filter_map(within)))?);
        }
        let measure = |piece: Region| {
            let mut seen = BTreeMap::new();
            match base.read_bytes(&piece) {
                Ok(bytes) => self.measure_block(&piece, &bytes, &mut seen),
                Err(error) if error.kind() == ErrorKind::Interrupted => return Err(error),
                // The write has succeeded, and a concurrent trim must not make it seem otherwise.
                Err(_) => {}
            }
            Ok(seen)
        };
        let mut seen = BTreeMap::<_, Values>::new();
        for (channel, values) in
            parallel::map(parallel::threads(), pieces.into_iter(), measure)?.into_iter().flatten()
        {
            seen.entry(channel).or_default().merge(values);
        }
        self.show(seen)
    }

    /// The parts of `regions` in a bounded number of chunks, spread over all of them.
    fn some_chunks(&self, regions: &[Region]) -> Result<Vec<Region>> {
        let (chunks, origin) = (self.levels[0].chunks(), self.levels[0].origin());
        let back = Vec::from_iter(origin.iter().map(|at| -at));
        let grids = Vec::from_iter(regions.iter().map(|own| own.shifted(&back).coarsened(&chunks)));
        let count = grids.iter().map(Region::size).fold(0, u64::saturating_add);
        let mut parts = Vec::new();
        for mut number in sample(count, (count / 16).clamp(PIECES[0], PIECES[1])) {
            for (region, grid) in regions.iter().zip(&grids) {
                if number >= grid.size() {
                    number -= grid.size();
                    continue;
                }
                let cell = Region::at(&element(grid, number), &vec![1; grid.rank()])?;
                parts.extend(cell.refined(&chunks).shifted(&origin).intersection(region));
                break;
            }
        }
        Ok(parts)
    }

    /// Measures a bounded number of each channel's planes. Channels count from the origin.
    fn measure_block(&self, block: &Region, bytes: &[u8], seen: &mut BTreeMap<i64, Values>) {
        let (base, shape) = (&self.levels[0], block.shape());
        let axis = self.channel_axis();
        // A piece ends where the channel changes.
        let leading = shape.len().saturating_sub(2).max(axis.map_or(0, |axis| axis + 1));
        let size = shape[leading..].iter().product::<u64>() as usize * base.fill_value().len();
        let channels = axis.map_or(1, |axis| shape[axis]);
        let run: u64 = axis.map_or(1, |axis| shape[axis + 1..leading].iter().product());
        let first = axis.map_or(0, |axis| block.lower()[axis] - base.origin()[axis]);
        for channel in (0..channels).filter(|_| !bytes.is_empty()) {
            for at in sample((bytes.len() / size) as u64 / channels, PIECES[1]) {
                let piece = (at / run * channels + channel) * run + at % run;
                let values = Values::of(base.dtype(), &bytes[piece as usize * size..][..size]);
                seen.entry(first + channel as i64).or_default().merge(values);
            }
        }
    }

    fn show(&mut self, seen: BTreeMap<i64, Values>) -> Result<()> {
        let sighting = |(channel, values)| (channel, Sighting { values, ..Sighting::default() });
        let sightings: Vec<_> = seen.into_iter().map(sighting).collect();
        if sightings.is_empty() { Ok(()) } else { self.describe_channels(&sightings) }
    }
}

/// The coordinates of a region's element that has this number in C order.
fn element(region: &Region, mut number: u64) -> Vec<i64> {
    let mut at = region.lower().to_vec();
    for (at, length) in at.iter_mut().zip(region.shape()).rev() {
        *at += (number % length) as i64;
        number /= length;
    }
    at
}
