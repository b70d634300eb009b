//! Holding a watcher's arrivals, so that a layer of shards is written once and not for each section.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::path::PathBuf;
use std::time::Instant;

use ambizarr::internal::Advice;
use ambizarr::{Remedy, Result};

use crate::ingest::context::Context;
use crate::ingest::discover::{self, Source};
use crate::ingest::run::Run;
use crate::roles::SectionAt;

/// A layer that is written this often has been written about four times over.
const WASTEFUL_VISITS: u32 = 7;

/// Nothing of what it holds is on record, so a kill loses nothing that a later run would skip.
#[derive(Default)]
pub(super) struct Gatherer {
    held: Vec<Held>,
    /// How often each layer has been written.
    visits: HashMap<SectionAt, u32>,
}

struct Held {
    source: Source,
    since: Instant,
    sections: Vec<SectionAt>,
}

impl Gatherer {
    /// Takes in what has arrived, and gives what is to be stored now.
    pub fn pass(&mut self, run: &mut Run, arrived: Vec<Source>) -> Result<Vec<Source>> {
        if run.ingest.gather.is_zero() {
            return Ok(arrived);
        }
        let (depth, origin) = layering(run);
        let layer = |[t, z]: SectionAt| [t, z - (z - origin).rem_euclid(depth)];
        let is_late = |held: &&Held| held.since.elapsed() >= run.ingest.gather;
        let late = self.held.iter().filter(is_late).flat_map(|held| &held.sections);
        let mut due: HashSet<_> = late.copied().map(layer).collect();
        if !arrived.is_empty() {
            let cx = Context { ingest: run.ingest, target: &run.target, log: &run.log };
            let files = discover::open(cx, &run.scheme, arrived.clone())?;
            // Storing them is what reports the reason, in its place.
            let Ok(placed) = discover::place(cx, &mut run.scheme, &files) else {
                return Ok(arrived);
            };
            let mut sections = HashMap::<PathBuf, Vec<_>>::new();
            placed
                .tiles
                .into_iter()
                .for_each(|tile| sections.entry(tile.path).or_default().push(tile.at));
            self.held.retain(|held| {
                !sections.contains_key(&held.source.path) || held.source.row.is_some()
            });
            for source in arrived {
                let Some(sections) = sections.get(&source.path).cloned() else { continue };
                self.held.push(Held { source, since: Instant::now(), sections });
            }
            due.extend(self.full_layers(run, depth, layer)?);
        }
        let is_due = |held: &mut Held| held.sections.iter().any(|at| due.contains(&layer(*at)));
        Ok(self.held.extract_if(.., is_due).map(|held| held.source).collect())
    }

    /// Tells a watcher, once, that it writes several times what arrives.
    pub fn note_rewriting(&mut self, run: &Run, drawn: &[SectionAt]) {
        let (depth, origin) = layering(run);
        let layers = drawn.iter().map(|&[t, z]| [t, (z - origin).div_euclid(depth)]);
        for layer in layers.filter(|_| depth > 1).collect::<HashSet<_>>() {
            *self.visits.entry(layer).or_default() += 1;
            if self.visits[&layer] == WASTEFUL_VISITS {
                run.log.note_once("rewriting", || {
                    Advice::new("each arrival rewrites the shards of its neighbours, at several times its own size").then(
                        "; {} waits for more of them, and a new volume with {} has no such cost",
                        [Remedy::value("gather", "10min"), Remedy::value("layout", "sections")],
                    )
                });
            }
        }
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
            let all = (first..first + depth).map(|z| [t, z]);
            let lacking: Vec<_> =
                all.filter(|at| counts.get(at) != counts.values().max()).collect();
            let absent = lacking.iter().copied().filter(|at| !counts.contains_key(at));
            let stored = records.as_ref().map(|records| records.load(absent)).transpose()?;
            full.extend((stored.map_or(0, |own| own.len()) == lacking.len()).then_some([t, first]));
        }
        Ok(full)
    }
}

/// How many sections a layer of shards has, and where one starts.
fn layering(run: &Run) -> (i64, i64) {
    let Some(base) = run.target.volume.as_ref().map(|volume| &volume.levels()[0]) else {
        return (run.ingest.options.shapes(&ambizarr::DataType::UInt8)[1][0].max(1) as i64, 0);
    };
    let (z, object) =
        (base.bounds().rank().saturating_sub(3), base.shards().unwrap_or_else(|| base.chunks()));
    (object[z] as i64, base.origin()[z])
}
