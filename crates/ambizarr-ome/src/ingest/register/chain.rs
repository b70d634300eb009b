//! Hanging each section on one that is nearer to the anchor.
//!
//! A section is compared with the nearest one that is matched itself. If that fails, or scores well
//! below what is usual there, the next is tried, so that a fold throws off nothing behind it. If
//! both fail, so are two from before each earlier break. Only then does a section hang on an unmatched
//! one, which is how a chain goes on after a break. But a lone unmatched section is probably spoiled,
//! so the one behind it rather takes its place from a guess across it.
//!
//! A folded section fits in two ways. The next one must hang on the side by which it was placed.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use ambizarr::internal::parallel;
use ambizarr::{Region, Result};
use ambizarr_align::Motion;

use super::align::{AlignTask, Stitched};
use super::{Section, Work, brightness, motion};
use crate::provenance::{Lean, SectionFindings, SectionMatch};
use crate::roles::SectionAt;

/// A section may hang on any of so many stored sections before it.
pub(super) const REACH: usize = 8;
/// A match that scores below this share of the best within reach is compared with a second.
const WEAK: f64 = 0.75;
/// A guess that scores below this share of the best match within reach is left aside.
const CHANCE: f64 = 0.22;
/// A section is sound if its own match has this share of the best score within reach.
const SOUND: f64 = 0.6;
/// Two matches with a section hold on one side of it if the product of their leans is above this,
/// and on opposite sides if it is as far below 0. Exact halves give 625.
const ONE_SIDED: f64 = 150.0;
/// Matches of sound sections seldom lean further than this, so a lesser lean shows no side.
const EVEN: f64 = 13.0;
/// A task takes up to so many sections, and each after its first is decoded only once.
const MAX_RUN: usize = 16;
/// The memory that matching two sections takes.
const TASK_BYTES: u64 = 96 << 20;

type Sections = BTreeMap<SectionAt, Section>;
/// Another section, and the match with it.
type Tried = (SectionAt, SectionMatch);

/// How well a section's place is known.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Footing {
    /// It has moved as its neighbour did.
    Blind,
    /// It is unmatched, and went to its likeliest place.
    Guessed,
    Matched,
}

/// How far a match can be trusted to place a section, from least to most. A guess is a match that
/// was not accepted, but has a likeliest place.
#[derive(PartialEq, PartialOrd)]
enum Trust {
    NoPlace,
    /// A guess against a blind section, or one beyond the nearest two.
    RemoteGuess,
    MatchWithBlind,
    CloseGuess,
    MatchWithGuessed,
    /// A guess against a close section that has itself matched well.
    SoundGuess,
    MatchWithMatched,
}

/// Places the sections that are due, and those that hang on one which has changed.
pub(super) fn chain(work: &mut Work, sections: &mut Sections, anchor: i64) -> Result<()> {
    let mut order = Vec::from_iter(sections.keys().copied());
    order.sort_by_key(|&[t, z]| (t, z < anchor, z.abs_diff(anchor)));
    order.retain(|at| sections[at].findings.is_some());

    // Most sections hang on their neighbour, so those matches are all measured ahead, side by side.
    let (mut runs, threads) = (Vec::<Vec<SectionAt>>::new(), parallel::threads());
    let longest = sections.values().filter(|own| own.is_new).count().div_ceil(threads).min(MAX_RUN);
    for &at in &order {
        let (section, own) = (&sections[&at], findings(sections, at));
        let nearest = before(sections, at, anchor).find(|other| other.1.findings.is_some());
        let nearest = nearest.filter(|(other, its)| {
            let is_news =
                (section.is_new || its.is_new) && known(sections, at, **other, None).is_none();
            let is_of_use =
                !own.is_by_hand && !own.is_blank && !findings(sections, **other).is_blank;
            work.methods.align.is_some() && is_news && is_of_use
        });
        match (nearest.map(|own| *own.0), runs.last_mut()) {
            (Some(other), Some(run)) if run.last() == Some(&other) && run.len() <= longest => {
                run.push(at)
            }
            (Some(other), _) => runs.push(vec![other, at]),
            (None, _) if own.brightness.is_none() && !own.is_by_hand => runs.push(vec![at]),
            (None, _) => {}
        }
    }
    measure(work, sections, runs, None)?;

    for at in order {
        let section = &sections[&at];
        let near = Vec::from_iter(before(sections, at, anchor));
        let is_unfinished = section.is_undrawn && near.first().is_some_and(|own| own.1.is_due);
        if work.has_failed
            || !(section.is_due
                || is_unfinished
                || near.iter().any(|own| own.1.has_changed || own.1.is_brought))
        {
            continue;
        }
        // A section that a trim has made the first stays where it is.
        let stays = near.is_empty() && !section.is_new;
        let near =
            Vec::from_iter(near.iter().filter(|own| own.1.findings.is_some()).map(|own| *own.0));
        let old = findings(sections, at).clone();
        let new =
            if old.is_by_hand || stays { old.clone() } else { place(work, sections, at, &near)? };
        let section = sections.get_mut(&at).expect("it is in the order");
        section.has_changed |= is_unfinished || new != old;
        (section.findings, section.is_due) = (Some(new), true);
    }
    sections.values_mut().for_each(|own| own.is_new = false);
    Ok(())
}

fn findings(sections: &Sections, at: SectionAt) -> &SectionFindings {
    sections[&at].findings.as_ref().expect("it has tiles, and they are stitched")
}

fn footing(section: &SectionFindings) -> Footing {
    match (section.is_unmatched, section.chosen().and_then(|own| own.motion)) {
        (false, _) => Footing::Matched,
        (true, Some(_)) => Footing::Guessed,
        (true, None) => Footing::Blind,
    }
}

/// The sections that one may hang on, nearest first. In front of the anchor they go on beyond it,
/// since it may be blank, or gone.
fn before(
    sections: &Sections,
    [t, z]: SectionAt,
    anchor: i64,
) -> impl Iterator<Item = (&SectionAt, &Section)> {
    let behind = sections.range([t, anchor.min(z)]..[t, z]).rev();
    let in_front = sections.range([t, z]..=[t, i64::MAX]).skip(1).take_while(move |_| z < anchor);
    behind.chain(in_front).take(REACH)
}

/// The match of a section with an `other` as that is now, or with a side of it, if it has been measured.
fn known(
    sections: &Sections,
    at: SectionAt,
    other: SectionAt,
    side: Option<Lean>,
) -> Option<SectionMatch> {
    let against = (other[1] - at[1], findings(sections, other).version);
    findings(sections, at)
        .tried
        .iter()
        .find(|own| (own.against, own.side) == (against, side))
        .copied()
}

/// The side by which a section was placed.
fn lean(sections: &Sections, at: SectionAt) -> Lean {
    findings(sections, at).chosen().map_or([0; 2], |own| own.lean)
}

/// The product of a match's lean with a side of the section that it is against, or 0 if either
/// is slight.
fn along(own: &SectionMatch, side: Lean) -> f64 {
    let turn = Motion::rotation(own.motion.map_or(0.0, |own| own.1), [0.0; 2]);
    let [y, x] = turn.apply(own.lean.map(f64::from));
    let [down, across] = side.map(f64::from);
    if y.hypot(x).min(down.hypot(across)) < EVEN { 0.0 } else { y * down + x * across }
}

/// The match of a section with an `other`, or with the side by which that was placed if the whole
/// fits only on the far side of a fold. None if a tile does not decode.
fn fit(
    work: &mut Work,
    sections: &mut Sections,
    at: SectionAt,
    other: SectionAt,
) -> Result<Option<SectionMatch>> {
    let side = lean(sections, other);
    let is_opposite = |own: &SectionMatch| along(own, side) < -ONE_SIDED;
    let is_known = known(sections, at, other, Some(side)).is_some();
    let mut measured = |side| -> Result<_> {
        if known(sections, at, other, side).is_none() {
            measure(work, sections, vec![vec![other, at]], side)?;
        }
        Ok(known(sections, at, other, side))
    };
    if !is_known {
        let whole = measured(None)?;
        if !whole.as_ref().is_some_and(is_opposite) {
            return Ok(whole);
        }
    }
    let checked = |own: SectionMatch| SectionMatch {
        is_accepted: own.is_accepted && !is_opposite(&own),
        ..own
    };
    Ok(measured(Some(side))?.map(checked))
}

/// What a section's findings become, given the sections that are `near`, nearest first.
fn place(
    work: &mut Work,
    sections: &mut Sections,
    at: SectionAt,
    near: &[SectionAt],
) -> Result<SectionFindings> {
    let aligns = work.methods.align.is_some();
    let (tried, chosen) = match aligns && !findings(sections, at).is_blank {
        true => compare(work, sections, at, near)?,
        false => (Vec::new(), None),
    };
    let near = Vec::from_iter(near.iter().map(|&other| findings(sections, other)));
    let mut own = SectionFindings { chosen, ..findings(sections, at).clone() };
    own.tried = tried.iter().map(|own| own.1).collect();
    own.target = brightness::target(&own, &near);

    let best = chosen.map(|best| (findings(sections, tried[best].0), tried[best].1));
    let is_matched = tried.iter().any(|own| own.1.is_accepted);
    // Blank sections at the very start are no break, and the first that shows anything stays put.
    let is_first = near.iter().all(|other| other.is_blank && other.breaks == 0);
    own.is_unmatched = aligns && !is_matched && (own.is_blank || !is_first);
    (own.motion, own.breaks) = Default::default();
    if !aligns || is_first {
        return Ok(own);
    }
    // Without even a guess, a section is taken to have drifted as far as its neighbour has.
    let found = best.and_then(|(other, own)| Some((other, motion(own.motion?))));
    let other = found.map_or(near[0], |own| own.0);
    let apart =
        Motion::translation([0, 1].map(|axis| (own.pivot[axis] - other.pivot[axis]) as f64));
    let onto = found.map_or(apart, |own| own.1);
    let Motion { shift, angle } = onto.then(&motion(other.motion)).then(&apart.inverse());
    own.motion = (shift, angle);
    own.breaks = if is_matched { other.breaks } else { near[0].breaks + 1 };
    Ok(own)
}

/// The matches of a section with as many of those `near` as it takes, and which of them is best.
fn compare(
    work: &mut Work,
    sections: &mut Sections,
    at: SectionAt,
    near: &[SectionAt],
) -> Result<(Vec<Tried>, Option<usize>)> {
    let chosen = near.iter().filter_map(|&other| findings(sections, other).chosen());
    let scores = Vec::from_iter(chosen.filter(|own| own.is_accepted).map(|own| own.score));
    let highest = scores.iter().copied().fold(0.0, f64::max);
    let usual = if scores.len() < 2 { 1.0 } else { highest };
    let mut candidates = near.to_vec();
    candidates.retain(|&other| !findings(sections, other).is_blank);
    candidates.sort_by_key(|&other| Reverse(footing(findings(sections, other))));

    let (mut tried, mut best) = (Vec::<Tried>::new(), None::<usize>);
    for other in candidates {
        let kind = |at| (findings(sections, at).is_unmatched, findings(sections, at).breaks);
        let is_settled = |(on, own): Tried| {
            // One side of a fold scores low, yet is a truer guide than a match across the section.
            let is_strong =
                own.score >= WEAK * usual || along(&own, lean(sections, on)) > ONE_SIDED;
            own.is_accepted && (is_strong || kind(on) != kind(other))
        };
        if tried.iter().copied().any(is_settled) {
            break;
        }
        if tried.iter().filter(|own| kind(own.0) == kind(other)).count() == 2 {
            continue;
        }
        let Some(own) = fit(work, sections, at, other)? else { break };
        let rank = |(on, own): Tried| {
            // A section that has itself matched weakly may be folded, and fit in two ways.
            let its = findings(sections, on);
            let untried = if its.is_unmatched { 0.0 } else { highest.max(own.score) };
            let merit = own.score * its.chosen().map_or(untried, |own| own.score);
            let is_sound = its.chosen().is_some_and(|own| own.score >= SOUND * highest);
            let is_close = near.iter().take(2).any(|other| *other == on);
            match (own.is_accepted, footing(its)) {
                (true, Footing::Matched) => (Trust::MatchWithMatched, merit),
                (true, Footing::Guessed) => (Trust::MatchWithGuessed, merit),
                (true, Footing::Blind) => (Trust::MatchWithBlind, merit),
                _ if own.motion.is_none() => (Trust::NoPlace, own.score),
                (_, Footing::Matched) if is_close && is_sound => (Trust::SoundGuess, merit),
                (_, Footing::Matched | Footing::Guessed) if is_close => (Trust::CloseGuess, merit),
                _ => (Trust::RemoteGuess, merit / on[1].abs_diff(at[1]) as f64),
            }
        };
        let is_faint =
            own.score < CHANCE * highest && along(&own, lean(sections, other)) <= ONE_SIDED;
        let is_chance = !own.is_accepted && own.motion.is_some() && is_faint;
        if !is_chance && best.is_none_or(|best| rank((other, own)) > rank(tried[best])) {
            best = Some(tried.len());
        }
        tried.push((other, own));
    }
    Ok((tried, best))
}

/// Looks at each run of sections, and matches each with the one before it there, or a side of that.
fn measure(
    work: &mut Work,
    sections: &mut Sections,
    runs: Vec<Vec<SectionAt>>,
    side: Option<Lean>,
) -> Result<()> {
    let (methods, memory) = (work.methods, work.cx.ingest.memory);
    let at_once = (memory / TASK_BYTES).min(runs.len() as u64).clamp(1, parallel::threads() as u64);
    let mut tasks = Vec::new();
    for run in &runs {
        let stitched = |at: &SectionAt| stitched(work, *at, sections.get_mut(at).expect("loaded"));
        let sections = run.iter().map(stitched).collect::<Result<_>>()?;
        tasks.push(AlignTask { sections, side, methods, memory: memory / at_once });
    }
    let outputs = work.run("alignments", tasks, at_once as usize, AlignTask::measure)?;
    for (run, (all, undecoded)) in runs.iter().zip(outputs) {
        if let Some(undecoded) = undecoded {
            let (at, section) = (run[all.len()], &sections[&run[all.len()]]);
            work.leave_out(at, &section.tiles[section.in_order()[undecoded.number]], undecoded)?;
        }
        for (number, (at, seen)) in run.iter().zip(all).enumerate() {
            let found = seen.found.map(|found| {
                let other = run[number - 1];
                let against = (other[1] - at[1], findings(sections, other).version);
                SectionMatch { against, ..found }
            });
            let own = sections.get_mut(at).and_then(|own| own.findings.as_mut()).expect("stitched");
            if own.brightness.is_none() {
                (own.brightness, own.is_blank) = (Some(seen.brightness), seen.is_blank);
            }
            own.tried.extend(found);
        }
    }
    Ok(())
}

fn stitched(work: &mut Work, at: SectionAt, section: &mut Section) -> Result<Stitched> {
    let (mut tiles, mut boxes) = (Vec::new(), Vec::new());
    for number in section.in_order() {
        let entry = &mut section.tiles[number];
        boxes.push(entry.placed.as_given().bounds()?);
        let pose = entry.placed.findings.as_ref().map_or(entry.placed.pose(), |own| own.stitched);
        tiles.push(work.member(at, entry, pose)?);
    }
    Ok(Stitched {
        z: at[1],
        tiles,
        shape: Region::around(boxes).map_or([1; 2], |hull| super::look::window_of(&hull).shape),
    })
}
