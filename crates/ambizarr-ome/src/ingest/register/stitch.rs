//! Placing and evening the tiles of a section, from their overlaps.
//!
//! Tiles that were given the same place are one *site*: they are its channels, and move together.

use std::collections::{BTreeMap, BTreeSet};

use ambizarr::internal::parallel;
use ambizarr::internal::tasks::Task;
use ambizarr::{Result, Store};
use ambizarr_align::{
    Intensity, Levels, Link, Match, Motion, Overlap, Quality, Window, even_tiles, match_tiles,
    overlap_windows, place_tiles,
};
use serde::{Deserialize, Serialize};

use super::look::{Member, Undecoded, View, Viewer, open_files};
use super::{Entry, Section, Work, moved};
use crate::placement::Placement;
use crate::provenance::{Methods, Pose, SectionFindings, TileFindings, hash};
use crate::resample::Companions;
use crate::roles::SectionAt;

/// Two tiles may lie a tenth of their side from where the stage says, within these limits in pixels.
const RADIUS: [f64; 2] = [24.0, 256.0];
/// Of a larger overlap, only the middle is looked at: so many pixels across it, and along it.
const MAX_STRIP: [usize; 2] = [1536, 4096];
/// Tiles that share this much of a side are neighbours. Others only meet at a corner.
const SHARED_SIDE: f64 = 0.3;

/// Measures some overlaps of one section.
#[derive(Serialize, Deserialize)]
pub(crate) struct StitchTask {
    /// By their numbers in the section. The box around each starts at 0.
    tiles: BTreeMap<usize, Member>,
    pairs: Vec<Pair>,
    methods: Methods,
    memory: u64,
}

/// Two tiles that overlap.
#[derive(Clone, Copy, Serialize, Deserialize)]
struct Pair {
    tiles: [usize; 2],
    shapes: [[usize; 2]; 2],
    /// The second's place less the first's, as they were given, and how wrong that may be.
    offset: [f64; 2],
    radius: f64,
}

/// What was found for a pair.
#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Measured {
    score: f64,
    /// The offset and its error, if the match was accepted.
    offset: Option<([f64; 2], f64)>,
    /// Each tile's mean and spread, their correlation, and the number of pixels.
    overlap: Option<([[f64; 2]; 2], f64, usize)>,
}

/// A section's tiles in their order, as the stage has them.
#[derive(Default)]
struct Mosaic {
    pivot: [i64; 2],
    /// Each tile's number in the section, and that of its site.
    tiles: Vec<(usize, usize)>,
    /// Where the box around each site starts, counted from the pivot.
    sites: Vec<[f64; 2]>,
    pairs: Vec<Pair>,
    measured: Vec<Measured>,
}

/// Stitches the sections that have no findings.
pub(super) fn stitch(work: &mut Work, sections: &mut BTreeMap<SectionAt, Section>) -> Result<()> {
    let (methods, memory) = (work.methods, work.cx.ingest.memory);
    let (mut mosaics, mut tasks, mut owners, mut largest) = (BTreeMap::new(), vec![], vec![], 1);
    let stale = sections.iter_mut().filter(|(_, own)| own.findings.is_none());
    for (&at, section) in stale.filter(|(_, own)| !own.tiles.is_empty()) {
        let (mosaic, members) = Mosaic::new(work, at, section)?;
        let mut held = u64::MAX;
        for pair in &mosaic.pairs {
            let bytes =
                pair.windows().iter().map(|own| 4 * own.shape[0] * own.shape[1]).sum::<usize>();
            held = held.saturating_add(bytes as u64);
            if held > memory / 3 {
                tasks.push(StitchTask { tiles: BTreeMap::new(), pairs: vec![], methods, memory });
                owners.push(at);
                held = bytes as u64;
            }
            let task = tasks.last_mut().expect("the first pair has begun one");
            task.tiles.extend(pair.tiles.map(|tile| (tile, members[tile].clone())));
            task.pairs.push(*pair);
            largest = largest.max(held);
        }
        mosaics.insert(at, mosaic);
    }
    let at_once = (memory / 3 / largest).clamp(1, parallel::threads() as u64);
    tasks.iter_mut().for_each(|task| task.memory /= at_once);
    let outputs = work.run("overlaps", tasks, at_once as usize, StitchTask::measure)?;
    for (at, output) in owners.into_iter().zip(outputs) {
        let mosaic = mosaics.get_mut(&at).expect("it owns a task");
        match output {
            Ok(measured) => mosaic.measured.extend(measured),
            Err(undecoded) => {
                let entry = &sections[&at].tiles[mosaic.tiles[undecoded.number].0];
                work.leave_out(at, entry, undecoded)?;
            }
        }
    }
    for (at, mosaic) in mosaics.into_iter().filter(|_| !work.has_failed) {
        mosaic.solve(sections.get_mut(&at).expect("it has a mosaic"), methods)?;
    }
    Ok(())
}

/// A hash of all that decides the picture of a section whose tiles have their findings.
pub(super) fn version(tiles: &[Entry]) -> u64 {
    let facts = tiles.iter().map(|Entry { placed, .. }| {
        let pose = placed.findings.as_ref().map(|own| own.stitched);
        let facts = (placed.page, placed.piece, placed.stamp, pose, placed.effects.anonymous());
        hash(&serde_json::to_vec(&facts).unwrap_or_default())
    });
    facts.fold(0, u64::wrapping_add) & ((1 << 53) - 1)
}

impl Mosaic {
    /// Also gives the tiles, if any are to be measured.
    fn new(work: &mut Work, at: SectionAt, section: &mut Section) -> Result<(Self, Vec<Member>)> {
        let corners = || section.tiles.iter().map(|own| own.placed.placement.corner);
        let pivot = [0, 1].map(|axis| corners().map(|own| own[axis]).min().unwrap_or(0));
        let (mut mosaic, mut members, mut last) = (Self { pivot, ..Self::default() }, vec![], None);
        let measures =
            section.tiles.len() > 1 && (work.methods.stitch || work.methods.match_intensity);
        for number in section.in_order() {
            let entry = &mut section.tiles[number];
            let (given, shape) = (entry.placed.pose(), entry.placed.shape);
            let mut place = given.placement.shifted(pivot.map(|at| -at)).position();
            if measures {
                // A tile that is only shifted is looked at as it is, whatever fraction its place has.
                let placement = Placement::new([0.0; 2], given.placement.matrix())?;
                let mut member = work.member(at, entry, Pose { placement, ..given })?;
                let start = member.window()?.start;
                member.placed.placement = placement.shifted(start.map(|at| -at));
                place = [0, 1].map(|axis| place[axis] + start[axis] as f64);
                members.push(member);
            }
            if last.replace((given.placement, shape)) != Some((given.placement, shape)) {
                mosaic.sites.push(place);
            }
            mosaic.tiles.push((number, mosaic.sites.len() - 1));
        }
        mosaic.pairs = mosaic.pairs(&members, work.methods)?;
        Ok((mosaic, members))
    }

    /// The neighbours that have the same channels, and for a tile without any, those at its corners.
    fn pairs(&self, members: &[Member], methods: Methods) -> Result<Vec<Pair>> {
        let windows: Vec<_> = members.iter().map(Member::window).collect::<Result<_>>()?;
        let (mut pairs, mut has_a_neighbour) = (Vec::new(), BTreeSet::new());
        for [a, b] in (0..members.len()).flat_map(|b| (0..b).map(move |a| [a, b])) {
            let (sites, shapes) =
                ([a, b].map(|at| self.tiles[at].1), [a, b].map(|at| windows[at].shape));
            let offset = [0, 1].map(|axis| self.sites[sites[1]][axis] - self.sites[sites[0]][axis]);
            let sides = [0, 1].map(|axis| shapes[0][axis].min(shapes[1][axis]) as f64);
            let shared = [0, 1].map(|axis| {
                (shapes[0][axis] as f64).min(offset[axis] + shapes[1][axis] as f64)
                    - offset[axis].max(0.0)
            });
            let radius = (sides[0].min(sides[1]) / 10.0).clamp(RADIUS[0], RADIUS[1]);
            let radius = if methods.stitch { radius } else { 0.0 };
            if shared[0].min(shared[1]) > -radius / 2.0
                && sites[0] != sites[1]
                && members[a].placed.channels == members[b].placed.channels
            {
                let are_neighbours = (0..2).any(|axis| shared[axis] >= SHARED_SIDE * sides[axis]);
                has_a_neighbour.extend([a, b].into_iter().filter(|_| are_neighbours));
                pairs.push((Pair { tiles: [a, b], shapes, offset, radius }, are_neighbours));
            }
        }
        let is_lone = |tile: &usize| !has_a_neighbour.contains(tile);
        pairs.retain(|(pair, are_neighbours)| *are_neighbours || pair.tiles.iter().any(is_lone));
        Ok(pairs
            .into_iter()
            .map(|(pair, _)| pair)
            .filter(|own| !own.windows().is_empty())
            .collect())
    }

    fn solve(&self, section: &mut Section, methods: Methods) -> Result<()> {
        let link = |(pair, measured): (&Pair, &Measured)| {
            let ([a, b], score) = (pair.tiles.map(|tile| self.tiles[tile].1), measured.score);
            let (offset, error) = measured.offset.unwrap_or((pair.offset, f64::INFINITY));
            let quality = measured.offset.map_or(Quality::Weak, |_| Quality::Accepted);
            Link {
                a,
                b,
                found: Match {
                    motion: Motion::translation(offset),
                    score,
                    error,
                    lean: [0.0; 2],
                    quality,
                },
            }
        };
        let links: Vec<_> = self.pairs.iter().zip(&self.measured).map(link).collect();
        let layout = place_tiles(&self.sites, &links);
        let (mut groups, mut scores) = (vec![0; self.sites.len()], vec![0f64; self.sites.len()]);
        for (number, group) in layout.groups.iter().enumerate() {
            group.iter().for_each(|&site| groups[site] = number);
        }
        // A group is adrift if it is one tile, or overlaps a larger group without matching it.
        let mut is_adrift = Vec::from_iter(layout.groups.iter().map(|group| group.len() == 1));
        for Link { a, b, found } in &links {
            is_adrift[groups[*a].max(groups[*b])] |= groups[*a] != groups[*b];
            [*a, *b].into_iter().for_each(|site| scores[site] = scores[site].max(found.score));
        }
        let mut overlaps = Vec::new();
        for ((pair, measured), used) in self.pairs.iter().zip(&self.measured).zip(&layout.used) {
            let Some((levels, correlation, pixels)) = measured.overlap else { continue };
            let levels = levels.map(|[mean, spread]| Levels { mean, spread });
            if *used || measured.offset.is_none() {
                overlaps.push((
                    pair.tiles[0],
                    pair.tiles[1],
                    Overlap { levels, correlation, pixels },
                ));
            }
        }
        for (&(number, site), change) in
            self.tiles.iter().zip(even_tiles(self.tiles.len(), &overlaps))
        {
            let placed = &mut section.tiles[number].placed;
            let given = placed.pose();
            let shift = [0, 1].map(|axis| layout.places[site][axis] - self.sites[site][axis]);
            let placement = given.placement.shifted(self.pivot.map(|at| -at));
            let placement = moved(placement, &Motion::translation(shift))?;
            let Intensity { gain, offset } =
                Intensity { gain: given.gain, offset: given.offset }.then(&change);
            placed.findings = Some(TileFindings {
                given,
                stitched: Pose { placement, gain, offset },
                score: scores[site],
                is_unmatched: methods.stitch && self.sites.len() > 1 && is_adrift[groups[site]],
            });
        }
        let (version, pivot) = (version(&section.tiles), self.pivot);
        section.findings = Some(SectionFindings { methods, version, pivot, ..Default::default() });
        (section.is_due, section.has_changed, section.is_new) = (true, true, true);
        Ok(())
    }
}

impl Pair {
    /// What is looked at of each tile, or nothing if they cannot overlap.
    fn windows(&self) -> Vec<Window> {
        let windows = overlap_windows(self.shapes[0], self.shapes[1], self.offset, self.radius);
        let middle = |Window { start, shape }| {
            let most = if shape[0] < shape[1] { MAX_STRIP } else { [MAX_STRIP[1], MAX_STRIP[0]] };
            let kept = [0, 1].map(|axis| shape[axis].min(most[axis]));
            let start = [0, 1].map(|axis| start[axis] + (shape[axis] - kept[axis]) as i64 / 2);
            Window { start, shape: kept }
        };
        windows.into_iter().flatten().map(middle).collect()
    }
}

impl StitchTask {
    fn measure(self, companions: &Companions) -> Result<<Self as Task>::Output> {
        let threads = parallel::threads();
        let viewer = Viewer { companions, memory: self.memory / 4 / threads as u64 };
        let look = |(&tile, member): (&usize, &Member)| {
            let (mut keys, mut views) = (Vec::new(), Vec::new());
            for (number, pair) in self.pairs.iter().enumerate() {
                let Some(side) = pair.tiles.iter().position(|own| *own == tile) else { continue };
                keys.push((number, side));
                views.push(View::of(pair.windows()[side]));
            }
            let pictures = viewer.look(std::slice::from_ref(member), &views)?;
            let pictures = pictures.map_err(|own| Undecoded { number: tile, ..own });
            Ok(pictures.map(|pictures| keys.into_iter().zip(pictures)))
        };
        let mut strips = BTreeMap::new();
        for pictures in parallel::map(threads, self.tiles.iter(), look)? {
            match pictures {
                Ok(pictures) => strips.extend(pictures),
                Err(undecoded) => return Ok(Err(undecoded)),
            }
        }
        let measure = |(number, pair): (usize, &Pair)| {
            let ([a, b], mut measured) =
                ([0, 1].map(|side| &strips[&(number, side)]), Measured::default());
            if self.methods.stitch {
                let found = match_tiles(a, b, pair.offset, pair.radius);
                measured.score = found.score;
                measured.offset = found.accepted().then_some((found.motion.shift, found.error));
            }
            if self.methods.match_intensity {
                let overlap =
                    Overlap::measure(a, b, measured.offset.map_or(pair.offset, |own| own.0));
                // A tile that shows nothing says nothing of its neighbours' brightness.
                let overlap = overlap.filter(|own| own.levels.iter().all(|own| own.spread > 0.0));
                measured.overlap = overlap.map(|Overlap { levels, correlation, pixels }| {
                    (levels.map(|own| [own.mean, own.spread]), correlation, pixels)
                });
            }
            parallel::checkpoint().map(|()| measured)
        };
        parallel::map(threads, self.pairs.iter().enumerate(), measure).map(Ok)
    }
}

impl Task for StitchTask {
    const KIND: &str = "stitch";
    type Output = Result<Vec<Measured>, Undecoded>;

    fn run(mut self, stores: &[Store]) -> Result<Self::Output> {
        open_files(self.tiles.values_mut(), &stores[0].inputs())?;
        let companions = Companions::new(crate::images::open, stores[0].inputs(), self.memory / 16);
        self.measure(&companions)
    }
}
