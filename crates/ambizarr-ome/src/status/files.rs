//! Which files a volume's sections and elements came from.

use std::collections::BTreeMap;
use std::time::{Duration, UNIX_EPOCH};

use ambizarr::{Error, Region, Result, ensure};
use serde::Serialize;

use crate::resample::Companions;
use crate::roles::{holds, one};
use crate::{Blend, Volume};

/// The last second that RFC 3339 can print.
const LAST_SECOND: u64 = 253_402_300_799;

/// A stored section, and where it came from.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct StoredSection {
    /// `None` if the volume has no times.
    pub time: Option<i64>,
    /// Its coordinate.
    pub z: i64,
    /// When it last changed, as in `2026-01-31T06:00:00Z`. Earlier releases did not record that.
    pub when: Option<String>,
    /// Its files, in the order that they were drawn. A section that was written has none.
    pub files: Vec<String>,
}

/// The pixel of a file that an element of level 0 was drawn from.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Source {
    /// The element's time, if the volume has times.
    pub time: Option<i64>,
    /// The element's channel, if the volume has channels.
    pub channel: Option<i64>,
    /// The file's name, as the pattern or the table has it.
    pub file: String,
    /// Where the file was. A copy of the volume does not say.
    pub path: Option<String>,
    /// The time and z within the file, if they are on record.
    pub page: Option<[u64; 2]>,
    /// The row and column of the nearest pixel.
    pub pixel: [u64; 2],
    /// Whether a write other than an ingest has reached the element, and may have replaced it.
    pub may_be_overwritten: bool,
}

pub(super) fn timestamp(seconds: u64) -> String {
    humantime::format_rfc3339_seconds(UNIX_EPOCH + Duration::from_secs(seconds.min(LAST_SECOND)))
        .to_string()
}

impl Volume {
    /// Every section that is on record, in order of time and z.
    pub fn stored_sections(&self) -> Result<Vec<StoredSection>> {
        let volume = Self::open(self.store())?;
        let (inventory, mut times) = (volume.sections()?, BTreeMap::<_, Option<u64>>::new());
        let recorded = volume.records().expect("it is made of sections").snapshot()?;
        for ([t, _, z], plane) in inventory.planes(volume.levels()[0].bounds())? {
            if !plane.is_assumed {
                let latest = times.entry([t, z]).or_default();
                *latest = plane.when.max(*latest);
            }
        }
        let section = |([t, z], when): ([i64; 2], Option<u64>)| {
            let tiles = recorded.get(&[t, z]).into_iter().flat_map(|own| &own.contents.tiles);
            let mut files: Vec<_> =
                tiles.filter(|tile| !tile.is_fresh).map(|tile| tile.file.clone()).collect();
            files.dedup();
            StoredSection {
                time: inventory.roles.time.map(|_| t),
                z,
                when: when.map(timestamp),
                files,
            }
        };
        Ok(times.into_iter().map(section).collect())
    }

    /// The files behind the element of level 0 `at` a coordinate. There are several where tiles are
    /// feathered. A coordinate of z, y and x alone means every time and channel.
    pub fn sources_at(&self, at: &[i64]) -> Result<Vec<Source>> {
        let volume = Self::open(self.store())?;
        let (inventory, bounds) = (volume.sections()?, volume.levels()[0].bounds());
        ensure!(
            at.len() == 3 || at.len() == bounds.rank(),
            InvalidInput,
            "{}: {at:?} is no coordinate; give z, y and x, or one for each of the axes {:?}",
            self.store(),
            volume.axis_names()
        );
        let all = bounds.ranges().take(bounds.rank() - at.len());
        let element = Region::new(all.chain(at.iter().copied().map(one)))?;
        ensure!(
            bounds.contains(&element),
            OutOfBounds,
            "{}: {at:?} is outside the bounds {bounds}",
            self.store()
        );
        let ([.., y, x], planes) =
            (inventory.roles.five(element.lower()), inventory.planes(&element)?);
        let recorded = volume
            .records()
            .expect("it is made of sections")
            .load(planes.keys().map(|at| [at[0], at[2]]))?;
        let (mut sources, companions) =
            (Vec::new(), Companions::new(crate::images::open, self.store().inputs(), 1 << 28));
        for ([t, c, z], plane) in planes {
            let Some(contents) = recorded.get(&[t, z]).map(|own| &own.contents) else { continue };
            for tile in contents.tiles.iter().rev().filter(|tile| !tile.is_fresh) {
                if !tile.bounds().is_ok_and(|own| holds(&own, &[c, y, x])) {
                    continue;
                }
                let needed = |error: Error| {
                    error.advise(format_args!("finding the pixel of `{}` needs it", tile.file))
                };
                let Some(pixel) = tile.pixel_at([y, x], &companions).map_err(needed)? else {
                    continue;
                };
                sources.push(Source {
                    time: inventory.roles.time.map(|_| t),
                    channel: inventory.roles.channel.map(|_| c),
                    file: tile.file.clone(),
                    path: tile.path.clone(),
                    page: tile.page,
                    pixel,
                    may_be_overwritten: plane.written.is_some(),
                });
                if contents.blend == Blend::Last {
                    break;
                }
            }
        }
        Ok(sources)
    }
}
