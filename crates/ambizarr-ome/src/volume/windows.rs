//! Which part of each level a copy takes. With padding, all levels start at one physical place.

use std::ops::Range;

use ambizarr::internal::{Window, Windows};
use ambizarr::{CopyOptions, Region, Result};

use num_integer::gcd;

use super::Volume;
use super::nodes::join;

/// Levels that together hold a smaller share of the elements are not worth more padding.
const NEGLIGIBLE: f64 = 0.005;

/// The windows of the first `levels` of each volume. An image comes before its labels.
pub(super) fn windows(
    volumes: &[(String, Volume)],
    levels: usize,
    options: &CopyOptions,
    pad: bool,
) -> Result<Windows> {
    let mut windows = Windows::new();
    for (path, volume) in volumes {
        let bounds = volume.levels[0].bounds();
        let leader = volumes.iter().find(|(above, image)| {
            path.rsplit_once('/').is_some_and(|split| split.0 == join(above, "labels"))
                && volume.is_on_the_grid_of(image)
        });
        let (kept, span) = match leader {
            Some((above, image)) => {
                let Window { kept, span, .. } = &windows[&join(above, image.paths()[0])];
                let kept = volume.region_like(image, kept)?.intersection(bounds);
                let kept = kept.filter(|_| options.has_region()).unwrap_or(bounds.clone());
                (kept, volume.region_like(image, span)?)
            }
            None if !path.is_empty() => (bounds.clone(), volume.padded(bounds, levels)?),
            None => {
                let kept = options.kept(bounds).map_err(|error| error.at(volume.store()))?;
                (kept.clone(), volume.padded(&kept, levels)?)
            }
        };
        for (level, name) in volume.paths().into_iter().enumerate().take(levels) {
            let kept = if level == 0 { &kept } else { volume.levels[level].bounds() }.clone();
            let start = span.coarsened(&volume.description.factors(level));
            let widen = |(own, &start): (Range<i64>, &i64)| start.min(own.start)..own.end;
            let span = match pad && !kept.is_empty() {
                true => Region::new(kept.ranges().zip(start.lower()).map(widen))?,
                false => kept.clone(),
            };
            windows.insert(join(path, name), Window { kept, span, is_an_image: true });
        }
    }
    Ok(windows)
}

impl Volume {
    /// Extends `kept` in front to a corner of the objects of as many levels as is worth it, by no
    /// more than one object or a quarter of its extent.
    fn padded(&self, kept: &Region, levels: usize) -> Result<Region> {
        let (levels, origin) =
            (&self.levels[..levels.min(self.levels.len())], self.levels[0].origin());
        let object =
            |level: usize| levels[level].shards().unwrap_or_else(|| levels[level].chunks());
        let size =
            |from: usize| levels[from..].iter().map(|own| own.bounds().size() as f64).sum::<f64>();
        let (mut periods, mut best) = (self.description.factors(levels.len() - 1), kept.clone());
        for level in 0..levels.len() {
            let spans = object(level).into_iter().zip(self.description.factors(level));
            for (period, (length, factor)) in periods.iter_mut().zip(spans) {
                let span = length.saturating_mul(factor);
                *period = (*period / gcd(*period, span)).saturating_mul(span).min(1 << 61);
            }
            let padding = (0..kept.rank())
                .map(|axis| (kept.lower()[axis] - origin[axis]).rem_euclid(periods[axis] as i64));
            let padding: Vec<_> = padding.collect();
            let allowed =
                object(0).into_iter().zip(kept.shape()).map(|(one, all)| one.max(all / 4));
            let is_too_much = padding.iter().zip(allowed).any(|(&own, most)| own as u64 > most);
            if level > 0 && (is_too_much || size(level) < NEGLIGIBLE * size(0)) {
                break;
            }
            best =
                Region::new(kept.ranges().zip(padding).map(|(own, by)| own.start - by..own.end))?;
        }
        Ok(best)
    }
}
