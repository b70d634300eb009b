//! Holding a watcher's arrivals, so that a layer of shards is written once and not for each of them.
//!
//! A layer is stored as soon as it is full. Otherwise it waits for as long as the user allows, or by
//! default until its files have stopped coming, as judged by the pace that they have had so far.

use std::collections::{BTreeMap, HashMap, HashSet, VecDeque};
use std::path::PathBuf;
use std::time::{Duration, Instant};

use ambizarr::internal::Advice;
use ambizarr::{DataType, Remedy, Result};

use crate::ingest::context::Context;
use crate::ingest::discover::{self, Source};
use crate::ingest::run::Run;
use crate::roles::SectionAt;

/// A layer's files have stopped once none has come for so many of their usual gaps, within limits.
const GAPS_IN_A_PAUSE: u32 = 3;
const MIN_PAUSE: Duration = Duration::from_secs(2);
const MAX_PAUSE: Duration = Duration::from_secs(15 * 60);
const GAPS_KEPT: usize = 8;

/// Nothing of what it holds is on record, so a kill loses nothing that a later run would skip.
#[derive(Default)]
pub(super) struct Gatherer {
    held: Vec<Held>,
    pace: Pace,
}

struct Held {
    source: Source,
    since: Instant,
    sections: Vec<SectionAt>,
}

/// How quickly files arrive.
#[derive(Default)]
struct Pace {
    /// When each layer last had an arrival.
    latest: HashMap<SectionAt, Instant>,
    /// The last few times between two arrivals in one layer.
    gaps: VecDeque<Duration>,
}

impl Gatherer {
    /// Takes in what has arrived, and gives what is to be stored now. A backlog is what was there
    /// before the watcher, and says nothing of the pace.
    pub fn pass(
        &mut self,
        run: &mut Run,
        arrived: Vec<Source>,
        is_backlog: bool,
    ) -> Result<Vec<Source>> {
        let ((depth, origin), limit, now) = (layering(run), run.ingest.gather, Instant::now());
        let shares_shards = depth > 1 || run.scheme.has_mosaics();
        if self.held.is_empty() && (!shares_shards || (is_backlog && limit.is_none())) {
            return Ok(arrived);
        }
        let layer = |[t, z]: SectionAt| [t, z - (z - origin).rem_euclid(depth)];
        let mut due = HashSet::new();
        if !arrived.is_empty() {
            let Some(sections) = sections_of(run, &arrived)? else { return Ok(arrived) };
            self.held.retain(|held| {
                !sections.contains_key(&held.source.path) || held.source.row.is_some()
            });
            self.pace.note(sections.values().flatten().copied().map(layer).collect(), now);
            for source in arrived {
                let Some(sections) = sections.get(&source.path).cloned() else { continue };
                self.held.push(Held { source, since: now, sections });
            }
            // Nothing says how many tiles a section will have, so one alone is never full.
            if depth > 1 {
                due.extend(self.full_layers(run, depth, layer)?);
            }
        }
        let pause = self.pace.pause();
        for held in &self.held {
            let is_late = |layer: &SectionAt| match limit {
                Some(limit) => now - held.since >= limit,
                None => self.pace.latest.get(layer).is_none_or(|latest| now - *latest >= pause),
            };
            due.extend(held.sections.iter().copied().map(layer).filter(is_late));
        }
        let is_due = |held: &mut Held| held.sections.iter().any(|at| due.contains(&layer(*at)));
        let due = self.held.extract_if(.., is_due).map(|held| held.source).collect();
        if limit.is_none() && self.held.iter().any(|held| now - held.since > 2 * MIN_PAUSE) {
            run.log.note_once("gathering", || {
                Advice::new(
                    "arrivals that share shards are held until those are full or the files pause",
                )
                .then("; {} shows them sooner, and writes more", [Remedy::value("gather", "10s")])
            });
        }
        Ok(due)
    }

    pub fn rest(&mut self) -> Vec<Source> {
        self.held.drain(..).map(|held| held.source).collect()
    }

    /// The layers in which every section is stored already, or has as many files here as any other.
    fn full_layers(
        &self,
        run: &Run,
        depth: i64,
        layer: impl Fn(SectionAt) -> SectionAt,
    ) -> Result<Vec<SectionAt>> {
        let mut layers = BTreeMap::<_, HashMap<_, usize>>::new();
        for &at in self.held.iter().flat_map(|held| &held.sections) {
            *layers.entry(layer(at)).or_default().entry(at).or_default() += 1;
        }
        let (records, mut full) = (run.target.records(), Vec::new());
        for ([t, first], counts) in layers {
            let (all, most) = ((first..first + depth).map(|z| [t, z]), counts.values().max());
            let lacking: Vec<_> = all.filter(|at| counts.get(at) != most).collect();
            if lacking.iter().any(|at| counts.contains_key(at)) {
                continue;
            }
            let stored = records.as_ref().map(|own| own.load(lacking.iter().copied()));
            let stored = stored.transpose()?.unwrap_or_default();
            full.extend(lacking.iter().all(|at| stored.contains_key(at)).then_some([t, first]));
        }
        Ok(full)
    }
}

impl Pace {
    fn note(&mut self, layers: HashSet<SectionAt>, now: Instant) {
        let previous = layers.into_iter().filter_map(|layer| self.latest.insert(layer, now));
        self.gaps.extend(previous.min().map(|previous| now - previous));
        self.gaps.drain(..self.gaps.len().saturating_sub(GAPS_KEPT));
    }

    /// How long a layer must have had no arrival. The longest gap is left out, since it may have
    /// been a pause itself.
    fn pause(&self) -> Duration {
        let mut gaps = Vec::from_iter(self.gaps.iter().copied());
        gaps.sort_unstable();
        let usual = gaps.into_iter().rev().nth(1).unwrap_or_default();
        (usual * GAPS_IN_A_PAUSE).clamp(MIN_PAUSE, MAX_PAUSE)
    }
}

/// The sections of each file. `None` if they cannot be placed, which storing them then reports.
fn sections_of(
    run: &mut Run,
    sources: &[Source],
) -> Result<Option<HashMap<PathBuf, Vec<SectionAt>>>> {
    run.target = run.target.refreshed()?;
    let cx = Context { ingest: run.ingest, target: &run.target, log: &run.log };
    let files = discover::open(cx, &run.scheme, sources.to_vec())?;
    let Ok(placed) = discover::place(cx, &mut run.scheme, &files) else { return Ok(None) };
    let mut sections = HashMap::<_, Vec<_>>::new();
    placed.tiles.into_iter().for_each(|tile| sections.entry(tile.path).or_default().push(tile.at));
    Ok(Some(sections))
}

/// How many sections a layer of shards has, and where one starts.
fn layering(run: &Run) -> (i64, i64) {
    // A new label takes the shards of its image.
    let volume = run.target.volume.as_ref().or(run.target.image.as_ref().map(|own| &own.0));
    let Some(base) = volume.map(|volume| &volume.levels()[0]) else {
        return (run.ingest.creation_options().shapes(&DataType::UInt8)[1][0].max(1) as i64, 0);
    };
    let (z, object) =
        (base.bounds().rank().saturating_sub(3), base.shards().unwrap_or_else(|| base.chunks()));
    (object[z] as i64, base.origin()[z])
}

#[test]
fn a_pause_is_three_usual_gaps() {
    let (mut pace, start) = (Pace::default(), Instant::now());
    let mut arrive = |layer, seconds| {
        pace.note([[0, layer]].into(), start + Duration::from_secs(seconds));
        pace.pause().as_secs()
    };
    // One gap may be chance, a new layer has none, and one long break changes nothing.
    assert_eq!([arrive(0, 0), arrive(0, 60), arrive(0, 120)], [2, 2, 180]);
    assert_eq!([arrive(32, 9000), arrive(32, 20_000), arrive(32, 40_000)], [180, 180, 900]);
}
