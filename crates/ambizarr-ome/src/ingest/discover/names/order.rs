//! Numbering files in the order of their names.

use std::collections::BTreeMap;
use std::ops::Range;

use ambizarr::{Remedy, Result, error};

use super::natural::Natural;

/// The sections of each file, in the order of their names.
type Numbered = BTreeMap<(Natural, String), Range<i64>>;

/// For each time and channel, the sections of each file that has some.
#[derive(Default)]
pub(in crate::ingest) struct Sequence {
    files: BTreeMap<[i64; 2], Numbered>,
    /// Whether the stored ones have been read.
    pub is_loaded: bool,
}

impl Sequence {
    /// Notes that a file has this section.
    pub fn note(&mut self, group: [i64; 2], name: &str, z: i64) {
        let own = self.files.entry(group).or_default().entry(key(name)).or_insert(z..z + 1);
        *own = own.start.min(z)..own.end.max(z + 1);
    }

    /// Gives the first section of each file, which has a name and a depth.
    pub fn number(&mut self, group: [i64; 2], files: &[(&str, u64)]) -> Vec<Result<i64>> {
        let known = self.files.entry(group).or_default();
        let mut new: Vec<_> = files
            .iter()
            .map(|&(name, depth)| (key(name), depth as i64))
            .filter(|own| !known.contains_key(&own.0))
            .collect();
        new.sort();
        let before = |key: &(Natural, String)| {
            known.range(..key).next_back().map(|(name, own)| (name.1.clone(), own.end))
        };
        let mut numbered = Vec::new();
        let mut refused = BTreeMap::new();
        for run in new.chunk_by(|a, b| before(&a.0) == before(&b.0)) {
            let (depth, after) =
                (run.iter().map(|own| own.1).sum::<i64>(), known.range(&run[0].0..).next());
            let mut z = match (before(&run[0].0), after) {
                (None, None) => 0,
                (None, Some((_, next))) => next.start - depth,
                (Some((_, end)), None) => end,
                // Files that were left out have left exactly their room.
                (Some((_, end)), Some((_, next))) if next.start - end == depth => end,
                (Some((previous, _)), Some(((_, next), _))) => {
                    let refusal = |name: &String| {
                        error!(InvalidInput, "`{name}` sorts between `{previous}` and `{next}`, which are stored with no room for it")
                            .suggest("ingest them all again with {}", [Remedy::switch("overwrite")])
                    };
                    refused.extend(run.iter().map(|own| (own.0.1.clone(), refusal(&own.0.1))));
                    continue;
                }
            };
            for (key, depth) in run {
                numbered.push((key.clone(), z..z + depth));
                z += depth;
            }
        }
        known.extend(numbered);
        files
            .iter()
            .map(|&(name, _)| {
                refused.get(name).cloned().map_or_else(|| Ok(known[&key(name)].start), Err)
            })
            .collect()
    }
}

fn key(name: &str) -> (Natural, String) {
    (Natural::of(name), name.to_owned())
}
