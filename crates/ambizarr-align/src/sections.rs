//! Matching a section with its neighbour.

use std::f64::consts::PI;

use crate::motion::distance;
use crate::refine::{best_windows, finer, overlaid, refine};
use crate::search::{Peak, Search};
use crate::{Match, Model, Motion, Picture, Quality, Window};

/// The side of a square with as many values as a reduced section may have.
const MAX_SIDE: usize = 768;
/// The search begins at the coarsest scale at which a section has this side.
const MIN_SIDE: usize = 48;
/// A peak is accepted at once if it is more significant by this much than the best that chance is
/// expected to give. Unrelated and blank sections were seen to reach 2.3.
const SURE: f64 = 3.0;
/// The merit over two scales that accepts a peak. None of 300 unrelated pairs reached it.
const AGREED: f64 = 2.2;
/// The merit of a doubtful peak, which about 1 in 6 unrelated pairs reach.
const LIKELY: f64 = 0.6;
/// A quarter of the side along both axes. Faint evidence moves no section further.
const MAX_DRIFT: f64 = 0.36;
/// A repeat of the texture this many pixels away is too far to be mistaken for a small drift.
const FAR: f64 = 128.0;
/// Peaks fewer than this many values apart are bumps on one broad peak.
const SAME: f64 = 6.0;
/// The side of a patch, in pixels.
const PATCH: usize = 256;

/// The widest turn to try, and the longest side at which that takes no more than a second or so.
type Round = (f64, usize);
const SHIFTS: Round = (0.0, 2 * MAX_SIDE);
/// Turns of up to 20 degrees are tried before all others.
const LIKELY_TURNS: Round = (PI / 9.0, 400);
const ALL_TURNS: Round = (PI, 128);

/// The factor by which to reduce a section of this shape for [`match_sections`]: a power of two
/// that leaves at most 768 x 768 values.
pub fn section_factor(shape: [usize; 2]) -> usize {
    let side = (shape[0] as f64 * shape[1] as f64).sqrt();
    ((side / MAX_SIDE as f64).ceil() as usize).next_power_of_two()
}

/// Finds the motion that takes section `b` onto section `a`.
///
/// Each is reduced by a power of two, best its [`section_factor`]. They may differ in shape and
/// lie anywhere, but must share about half of the smaller one's height and width. A match that is
/// neither accepted nor [doubtful](Quality::Doubtful) moves nothing.
pub fn match_sections(a: &Picture, b: &Picture, model: Model) -> Match {
    let scales = scales(a, b);
    let rounds: &[Round] = match model {
        Model::Translation => &[SHIFTS],
        Model::Rigid => &[LIKELY_TURNS, ALL_TURNS],
    };
    scored(find(&scales, rounds, model), &scales)
}

/// As [`match_sections`], by only the half of `a` that lies towards `side` from its middle, and
/// without wide turns. The score and the lean are still those of the whole sections.
pub fn match_side(a: &Picture, b: &Picture, side: [f64; 2], model: Model) -> Match {
    let scales = scales(a, b);
    scored(find_side(&scales, side, model), &scales)
}

/// The best accepted match of any half of `a`, for sections that do not match as wholes. The two
/// sides of a fold lie differently, and each is only noise to the other.
pub fn match_halves(a: &Picture, b: &Picture, model: Model) -> Option<Match> {
    let scales = scales(a, b);
    [[1.0, 0.0], [-1.0, 0.0], [0.0, 1.0], [0.0, -1.0]]
        .into_iter()
        .map(|side| find_side(&scales, side, model))
        .filter(|found| found.accepted() && drift(b, &found.motion) < MAX_DRIFT)
        .map(|found| scored(found, &scales))
        .max_by(|p, q| p.score.total_cmp(&q.score))
}

/// Two sections at each scale, the finest first.
fn scales(a: &Picture, b: &Picture) -> Vec<[Picture; 2]> {
    let factor = a.factor.max(b.factor);
    let clean = |section: &Picture| {
        section.reduced(factor / section.factor).without_hot_pixels().without_padding()
    };
    let mut scales = vec![[a, b].map(clean)];
    while let Some(last) =
        scales.last().filter(|pair| pair.iter().all(|p| p.count() >= (2 * MIN_SIDE).pow(2)))
    {
        scales.push(last.each_ref().map(|section| section.reduced(2)));
    }
    scales
}

/// A match with its score and its lean. Coarser pictures are more alike, so only a mean over all
/// scales compares with another's.
fn scored(found: Match, scales: &[[Picture; 2]]) -> Match {
    if !matches!(found.quality, Quality::Accepted | Quality::Doubtful) {
        return found;
    }
    let all = Vec::from_iter(scales.iter().filter_map(|pair| correlation(pair, &found.motion)));
    let [score, y, x] =
        [0, 1, 2].map(|k| all.iter().map(|own| own[k]).sum::<f64>() / all.len().max(1) as f64);
    let lean = if score > 0.0 { [y / score, x / score] } else { [0.0; 2] };
    let lean = Motion::rotation(-found.motion.angle, [0.0; 2]).apply(lean);
    Match { score: score.clamp(0.0, 1.0), lean, ..found }
}

/// How alike two sections are after a motion, and the moments of that along y and x about the
/// middle of their overlap. None if they share no contrast.
fn correlation([a, b]: &[Picture; 2], motion: &Motion) -> Option<[f64; 3]> {
    let [a, b] = overlaid(a, b, motion);
    let (a, b) = (a.equalised()?, b.equalised()?);
    let dot = |p: &Picture, q: &Picture| {
        let products = p.values.iter().zip(&q.values).map(|(p, q)| f64::from(p * q));
        let known = products.zip(p.offsets()).filter(|(product, _)| !product.is_nan());
        known.fold([0.0; 3], |sums, (own, [y, x])| {
            [sums[0] + own, sums[1] + own * y, sums[2] + own * x]
        })
    };
    let (of_a, of_b, [both, y, x]) = (dot(&a, &a), dot(&b, &b), dot(&a, &b));
    let middle = [1, 2].map(|k| (of_a[k] + of_b[k]) / (of_a[0] + of_b[0]));
    let sums = [both, y - both * middle[0], x - both * middle[1]];
    Some(sums.map(|sum| sum / (of_a[0] * of_b[0]).sqrt()))
}

fn find_side(scales: &[[Picture; 2]], side: [f64; 2], model: Model) -> Match {
    let halves = Vec::from_iter(scales.iter().map(|[a, b]| [a.half(side), b.clone()]));
    find(&halves, &[if model == Model::Rigid { LIKELY_TURNS } else { SHIFTS }], model)
}

/// The match of two sections, which are given at each scale, the finest first.
fn find(scales: &[[Picture; 2]], rounds: &[Round], model: Model) -> Match {
    let mut failure = Match::rejected(Quality::Blank, Motion::default(), 0.0);
    let mut guesses = Vec::new();
    for &(turn, side) in rounds {
        for (level, pair) in scales.iter().enumerate().rev() {
            if pair[1].values.len() > side * side && level + 1 < scales.len() {
                break;
            }
            let (found, peaks) = search(pair, turn, model);
            guesses.extend(peaks.into_iter().filter(|_| turn < PI).map(|peak| (level, peak)));
            if found.accepted() {
                return sharpen(found, &scales[..level], model);
            }
            if failure.quality != Quality::Ambiguous && found.quality != Quality::Blank {
                failure = found;
            }
        }
    }
    if failure.quality == Quality::Blank {
        return failure;
    }
    likeliest(&guesses, scales, model).unwrap_or(failure)
}

/// Refines a match on each of the finer scales in turn.
fn sharpen(found: Match, scales: &[[Picture; 2]], model: Model) -> Match {
    scales.chunks(1).rfold(found, |found, pair| {
        finer(found, refine(pair, found.motion, model, Picture::equalised))
    })
}

/// The match at a peak. A broad peak may have no top for Newton's method to settle on, and is still
/// right to a value.
fn match_at(peak: &Peak, pair: &[Picture; 2], model: Model) -> Match {
    refine(std::slice::from_ref(pair), peak.motion, model, Picture::equalised).unwrap_or(Match {
        motion: peak.motion,
        score: peak.correlation,
        error: pair[0].factor as f64,
        lean: [0.0; 2],
        quality: Quality::Accepted,
    })
}

/// How far apart two motions put a section, in pixels.
fn apart(section: &Picture, p: &Motion, q: &Motion) -> f64 {
    let window = section.window();
    let swing =
        ((p.angle - q.angle) / 2.0).sin() * window.shape[0].max(window.shape[1]) as f64 / 2.0;
    distance(p.apply(window.centre()), q.apply(window.centre())).hypot(swing)
}

/// How far a motion takes a section, as a share of its longer side.
fn drift(section: &Picture, motion: &Motion) -> f64 {
    let [height, width] = section.window().shape;
    apart(section, motion, &Motion::default()) / height.max(width) as f64
}

/// The match at one scale, among turns of up to `turn` either way, and the best peaks. Their
/// significance is counted from the best that chance is expected to give.
fn search(pair: &[Picture; 2], turn: f64, model: Model) -> (Match, Vec<Peak>) {
    let blank = (Match::rejected(Quality::Blank, Motion::default(), 0.0), Vec::new());
    let [Some(a), Some(b)] = pair.each_ref().map(Picture::equalised) else { return blank };
    let shared = [0, 1].map(|k| a.shape[k].min(b.shape[k]) * 2 / 5);
    let start = [0, 1].map(|k| shared[k] as i64 - b.shape[k] as i64);
    let lags = Window { start, shape: [0, 1].map(|k| a.shape[k] + b.shape[k] - 2 * shared[k] + 1) };
    let Some(search) = Search::new(&a, b.shape, lags) else { return blank };
    // From one turn to the next, the section's edge moves by two values.
    let steps = (turn * b.shape[0].max(b.shape[1]) as f64 / 4.0).ceil() as i32;
    let mut peaks = Vec::new();
    for step in -steps..=steps {
        let rotation =
            Motion::rotation(turn * f64::from(step) / f64::from(steps.max(1)), b.window().centre());
        let found = search.peaks(&b.moved(&rotation, &b), (a.count().min(b.count()) / 4).max(64));
        peaks
            .extend(found.iter().map(|peak| Peak { motion: rotation.then(&peak.motion), ..*peak }));
    }
    peaks.sort_by(|p, q| q.significance.total_cmp(&p.significance));
    let Some(top) = peaks.first() else { return blank };
    // The highest of n normal values lies near the root of 2 ln n.
    let chance = (2.0 * (peaks.len().max(50) as f64).ln()).sqrt();
    let best = if top.significance < chance + SURE || !top.enclosed {
        Err(Quality::Weak)
    } else {
        choose(&peaks, &b)
    };
    let found = match best {
        Ok(best) => match_at(&best, pair, model),
        Err(quality) => Match::rejected(quality, Motion::default(), top.correlation),
    };
    peaks.truncate(100);
    peaks.iter_mut().for_each(|peak| peak.significance -= chance);
    (found, peaks)
}

/// The first of the sorted peaks, unless others rival it. Then the nearest is taken, if the others
/// are exact repeats of the texture that lie much further off.
fn choose(peaks: &[Peak], b: &Picture) -> Result<Peak, Quality> {
    let drift = |peak: &Peak| apart(b, &peak.motion, &Motion::default());
    let values_apart = |p: &Peak, q: &Peak| apart(b, &p.motion, &q.motion) / b.factor as f64;
    let equals = || peaks.iter().filter(|peak| peaks[0].rivalled_by(peak));
    let nearest = equals().min_by(|p, q| drift(p).total_cmp(&drift(q))).unwrap_or(&peaks[0]);
    let best = equals().find(|peak| values_apart(peak, nearest) < SAME).unwrap_or(nearest);
    let repeat = |peak: &Peak| {
        best.significance > 8.0
            && drift(peak) > FAR.max(1.5 * drift(best))
            && values_apart(peak, best) > 2.0 * SAME
    };
    equals()
        .all(|peak| values_apart(peak, best) < SAME || repeat(peak))
        .then_some(*best)
        .ok_or(Quality::Ambiguous)
}

/// The match where no one scale decides: the peak with the most merit, which comes from its own
/// significance, that at a neighbouring scale, and a small drift.
fn likeliest(guesses: &[(usize, Peak)], scales: &[[Picture; 2]], model: Model) -> Option<Match> {
    let b = &scales[0][1];
    let merit = |(level, peak): &(usize, Peak)| {
        let near = |(at, other): &&(usize, Peak)| {
            at.abs_diff(*level) == 1
                && apart(b, &peak.motion, &other.motion) < 2.0 * (b.factor << at.max(level)) as f64
        };
        let support =
            guesses.iter().filter(near).map(|(_, other)| other.significance).fold(-1.0, f64::max);
        peak.significance + 0.5 * support.min(peak.significance)
            - 4.0 * drift(b, &peak.motion).powi(2)
    };
    let enclosed = guesses.iter().filter(|(_, peak)| peak.enclosed);
    let mut merits: Vec<_> = enclosed.map(|guess| (merit(guess), guess)).collect();
    merits.sort_by(|p, q| q.0.total_cmp(&p.0));
    let &(most, &(level, peak)) = merits.first()?;
    let has_a_rival = merits.iter().any(|&(own, &(at, other))| {
        own > 0.5 * most
            && apart(b, &peak.motion, &other.motion) > SAME * (b.factor << at.max(level)) as f64
    });
    if most > AGREED && !has_a_rival {
        return Some(sharpen(match_at(&peak, &scales[level], model), &scales[..level], model));
    }
    let mut likely = merits.iter().take_while(|own| own.0 > LIKELY).map(|own| *own.1);
    let (level, peak) = likely.find(|(_, peak)| drift(b, &peak.motion) < MAX_DRIFT)?;
    let found = match_at(&peak, &scales[level], model);
    Some(Match::rejected(Quality::Doubtful, found.motion, peak.correlation))
}

/// Up to nine pairs of windows, in `a` and in `b`, whose pixels [`refine_sections`] needs.
///
/// `a`, `b` and `found` are those of [`match_sections`]. Each window is about 256 x 256 pixels,
/// and those in `b` may reach past its edge. There are none if the sections were not reduced, or
/// not matched.
pub fn patch_windows(a: &Picture, b: &Picture, found: &Match) -> Vec<[Window; 2]> {
    let factor = a.factor.max(b.factor);
    if factor == 1 || !found.accepted() {
        return Vec::new();
    }
    let [a, b] = [a, b].map(|section| section.reduced(factor / section.factor).without_padding());
    let windows = best_windows([&a, &b], &found.motion, Picture::equalised, PATCH, 3);
    windows
        .into_iter()
        .map(|window| [window, window.moved(&found.motion.inverse(), 8.0 + factor as f64)])
        .collect()
}

/// Makes a match more exact, from full-resolution pictures of its [`patch_windows`].
///
/// Where the sections are not alike in such detail, the match stays as it is.
pub fn refine_sections(found: &Match, patches: &[[Picture; 2]], model: Model) -> Match {
    if !found.accepted() {
        return *found;
    }
    // A coarse scale may be less exact than the match so far, and still lead the way to the next.
    let (mut best, mut motion) = (*found, found.motion);
    for by in [8, 4, 2, 1] {
        let reduced: Vec<_> =
            patches.iter().map(|pair| pair.each_ref().map(|patch| patch.reduced(by))).collect();
        let fine =
            refine(&reduced, motion, model, Picture::equalised).filter(|fine| fine.score > 0.15);
        motion = fine.map_or(motion, |fine| fine.motion);
        best = finer(best, fine);
    }
    best
}
