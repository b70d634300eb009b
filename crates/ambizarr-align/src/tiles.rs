//! Matching two tiles that overlap.

use crate::refine::{best_windows, finer, refine};
use crate::search::Search;
use crate::{Match, Model, Motion, Picture, Quality, Window};

/// An overlap is first reduced to about this many values.
const SEARCH_VALUES: usize = 24_000;
/// Unrelated tiles stay below this significance.
const MIN_SIGNIFICANCE: f64 = 5.0;
/// A match whose standard error exceeds this many values is too vague to use.
const MAX_ERROR: f64 = 0.6;
/// A peak whose shoulder keeps this share of its height is a ridge, as along one straight edge.
const MAX_SHOULDER: f64 = 0.88;
/// Pixels searched beyond the radius, so that a peak at the radius has two sides.
const SLACK: f64 = 2.0;

/// The windows of two tiles that [`match_tiles`] looks at, each counted from its tile's top left.
///
/// `offset` is `b`'s place less `a`'s, by the stage. `radius` is how far that may be wrong along
/// each axis: twice the error of one tile. None if the tiles cannot overlap.
pub fn overlap_windows(
    a: [usize; 2],
    b: [usize; 2],
    offset: [f64; 2],
    radius: f64,
) -> Option<[Window; 2]> {
    let [a, b] = [a, b].map(|shape| Window { start: [0, 0], shape });
    reachable(a, b, &Motion::translation(offset), radius)
}

fn reachable(a: Window, b: Window, stage: &Motion, radius: f64) -> Option<[Window; 2]> {
    let margin = radius + SLACK;
    Some([
        a.intersection(&b.moved(stage, margin))?,
        b.intersection(&a.moved(&stage.inverse(), margin))?,
    ])
}

/// Measures `b`'s place less `a`'s, which becomes the shift of the match's motion.
///
/// The pictures are the tiles at full resolution, or only their [`overlap_windows`], whose
/// `offset` and `radius` these are. A match that is not accepted keeps `offset`.
pub fn match_tiles(a: &Picture, b: &Picture, offset: [f64; 2], radius: f64) -> Match {
    let stage = Motion::translation(offset);
    let mut failure = Match::rejected(Quality::Blank, stage, 0.0);
    let Some(windows) = reachable(a.window(), b.window(), &stage, radius) else { return failure };
    let [a, b] = [a.crop(&windows[0]), b.crop(&windows[1])]
        .map(|overlap| overlap.without_frame().without_hot_pixels());
    let narrow = a.shape[0].min(a.shape[1]);
    let mut first = 1;
    while a.values.len() > SEARCH_VALUES * first * first && narrow >= 48 * first {
        first *= 2;
    }
    // Fine texture shows only in a finer picture, and faint texture in a coarser one.
    for by in [first, first / 2, first * 2, first / 4].into_iter().filter(|by| *by > 0) {
        if failure.quality == Quality::Ambiguous && by > first {
            continue;
        }
        let reduced = [&a, &b].map(|tile| tile.reduced(by));
        let found = search(&reduced, stage, radius);
        if found.accepted() {
            return sharpen([&a, &b], &reduced, found);
        }
        if failure.quality == Quality::Blank || found.quality == Quality::Ambiguous {
            failure = found;
        }
    }
    failure
}

/// The match at one scale.
fn search(pair: &[Picture; 2], stage: Motion, radius: f64) -> Match {
    let blank = Match::rejected(Quality::Blank, stage, 0.0);
    let [Some(a), Some(b)] = pair.each_ref().map(Picture::texture) else { return blank };
    let expected = a.index(stage.apply(b.place([0.0; 2])));
    let reach = (radius / a.factor as f64 + SLACK).ceil().min(1e9);
    let lags = Window {
        start: expected.map(|lag| (lag - reach).round() as i64),
        shape: [2 * reach as usize + 1; 2],
    };
    let Some(search) = Search::new(&a, b.shape, lags) else { return blank };
    let peaks = search.peaks(&b, 40);
    let Some((best, others)) = peaks.split_first() else { return blank };
    let rejected = |quality| Match::rejected(quality, stage, best.correlation);
    if best.significance < MIN_SIGNIFICANCE || !best.enclosed {
        return rejected(Quality::Weak);
    }
    if best.shoulder > MAX_SHOULDER * best.correlation
        || others.iter().any(|other| best.rivalled_by(other))
    {
        return rejected(Quality::Ambiguous);
    }
    refine(std::slice::from_ref(pair), best.motion, Model::Translation, Picture::texture)
        .filter(|found| {
            found.error < MAX_ERROR * a.factor as f64 && found.score > 0.7 * best.correlation
        })
        .unwrap_or(rejected(Quality::Weak))
}

/// Refines a match of reduced pictures on a few patches at each finer scale.
fn sharpen([a, b]: [&Picture; 2], reduced: &[Picture; 2], mut found: Match) -> Match {
    let mut by = reduced[0].factor / a.factor;
    while by > 1 {
        by = (by / 4).max(1);
        let patches: Vec<_> =
            best_windows(reduced.each_ref(), &found.motion, Picture::texture, 96 * by, 2)
                .iter()
                .map(|window| {
                    [
                        a.crop(window),
                        b.crop(&window.moved(&found.motion.inverse(), 4.0 * by as f64)),
                    ]
                })
                .map(|pair| pair.map(|patch| patch.reduced(by)))
                .collect();
        found = finer(found, refine(&patches, found.motion, Model::Translation, Picture::texture));
    }
    found
}
