//! Numbering files in the order of their names.

use std::collections::BTreeMap;
use std::ops::Range;

use ambizarr::{Remedy, Result, error};

use super::natural::Natural;
use super::pattern::Matcher;
use crate::provenance::Placed;
use crate::roles::SectionAt;

/// The sections of each file, in the order of their names.
type Numbered = BTreeMap<(Natural, String), Range<i64>>;

/// For each time and channel, the sections of each file that has some.
#[derive(Default)]
pub(in crate::ingest) struct Sequence {
    files: BTreeMap<[i64; 2], Numbered>,
}

impl Sequence {
    /// Notes a recorded tile. A retake stands in the order where the files that it replaced do.
    pub fn note(&mut self, [t, z]: SectionAt, tile: &Placed) {
        let [page_t, page_z] = tile.page.unwrap_or_default().map(|at| at as i64);
        let known =
            self.files.entry([t - page_t, tile.channels.map_or(0, |own| own.0)]).or_default();
        let replaced = tile.supersedes.first().map(|old| (&old.file, z));
        let own = (!tile.is_pinned).then_some((&tile.file, z - page_z));
        if let Some((name, first)) = replaced.or(own) {
            let range = known.entry(key(name)).or_insert(first..z + 1);
            *range = range.start.min(first)..range.end.max(z + 1);
        }
    }

    /// Gives the first section of each stack, which has a name and a depth. That is its number plus
    /// `shift`, unless stacks would then overlap. In that case the numbers count files, and each stack
    /// follows the one before it, with room for any that has not come. A second stack that shows
    /// neither is refused.
    pub fn follow_on(
        &mut self,
        group: [i64; 2],
        files: &[(&str, u64)],
        matcher: &Matcher,
        shift: i64,
    ) -> Vec<Result<i64>> {
        let named = |name: &str| Some(matcher.read(name).ok()?.z?.saturating_add(shift));
        let pattern = &matcher.pattern;
        let known = self.files.entry(group).or_default();
        let by_number =
            |((_, name), own): (&(_, String), &Range<i64>)| Some((named(name)?, own.clone()));
        let mut placed: BTreeMap<_, _> = known.iter().filter_map(by_number).collect();
        let numbered = |&(name, depth): &(&str, u64)| (named(name).unwrap_or(0), depth as i64);
        let mut depths: BTreeMap<_, _> =
            placed.iter().map(|(n, own)| (*n, own.end - own.start)).collect();
        depths.extend(files.iter().map(numbered));
        let mut neighbours = depths.iter().zip(depths.keys().skip(1));
        let counts_files = neighbours.any(|((n, depth), next)| next.saturating_sub(*n) < *depth);
        // Blocks that are named by their first section start at multiples of their depth, from 0 or 1.
        let are_blocks = depths.iter().zip(depths.keys().skip(1)).all(|((n, depth), next)| {
            let in_name = n.saturating_sub(shift).saturating_add(pattern.first);
            in_name.rem_euclid(*depth) <= 1 && next.saturating_sub(*n) % depth == 0
        });
        let is_second = placed.len() == 1 && depths.len() == 2;
        let is_in_doubt = is_second && !(counts_files || are_blocks || pattern.given);
        let mut refused = BTreeMap::new();
        for (n, depth) in BTreeMap::from_iter(files.iter().map(numbered)) {
            let from = |z: i64, files: i64| z.saturating_add(files.saturating_mul(depth));
            let (previous, next) = (placed.range(..n).next_back(), placed.range(n..).next());
            let by_files = match (previous, next) {
                (Some((before, own)), _) => from(own.end, n.saturating_sub(*before) - 1),
                (None, Some((after, own))) => from(own.start, n.saturating_sub(*after)),
                (None, None) => n,
            };
            let z = match next {
                Some((same, own)) if *same == n => Ok(own.start),
                _ if is_in_doubt => Err(error!(
                    InvalidInput,
                    "its number may count sections or files, and the one stack so far does not show which"
                )
                .suggest(
                    "give {} if it counts sections, or {} if it counts files",
                    [Remedy::value("pattern", &pattern.text), Remedy::value("at", by_files.to_string())],
                )),
                _ if !counts_files => Ok(n),
                Some((_, own)) if by_files.saturating_add(depth) > own.start => {
                    Err(error!(InvalidInput, "the stacks before and after it are stored with no room for it")
                        .suggest("ingest them all again with {}", [Remedy::switch("overwrite")]))
                }
                _ => Ok(by_files),
            };
            match z {
                Ok(z) => _ = placed.insert(n, z..z.saturating_add(depth)),
                Err(error) => _ = refused.insert(n, error),
            }
        }
        let mut firsts = Vec::new();
        for file @ (name, _) in files {
            let n = numbered(file).0;
            known.extend(placed.get(&n).map(|own| (key(name), own.clone())));
            firsts.push(match refused.get(&n) {
                Some(error) => Err(error.clone().at(name)),
                None => Ok(placed[&n].start),
            });
        }
        firsts
    }

    /// Gives the first section of each file, which has a name and a depth. The very first file goes
    /// to `start`.
    pub fn number(
        &mut self,
        group: [i64; 2],
        files: &[(&str, u64)],
        start: i64,
    ) -> Vec<Result<i64>> {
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
                (None, None) => start,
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
