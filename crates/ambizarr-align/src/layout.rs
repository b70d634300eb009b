//! Placing all tiles of a section together.

use std::f64::consts::TAU;

use crate::Match;
use crate::graph::{self, Edge};
use crate::motion::distance;

/// Tiles that all lie this near to whole pixels are put on them.
const WHOLE: f64 = 0.1;

/// What [`match_tiles`](crate::match_tiles) found for two tiles.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Link {
    /// The index of the first tile.
    pub a: usize,
    /// The index of the second tile.
    pub b: usize,
    /// The match, which is left out unless it was accepted.
    pub found: Match,
}

/// Where the tiles of a section lie.
#[derive(Clone, Debug, PartialEq)]
pub struct Arrangement {
    /// The place of each tile.
    pub places: Vec<[f64; 2]>,
    /// The tiles that good matches join, the largest group first. A tile without any is a group of
    /// its own. Only the stage says how one group lies to another.
    pub groups: Vec<Vec<usize>>,
    /// For each link, whether it was accepted and agrees with the others.
    pub used: Vec<bool>,
}

/// Corrects the stage's places of tiles by weighted least squares, leaving out matches that
/// disagree with the rest.
///
/// Each group keeps the mean of its stage places, but for up to half a pixel that brings its tiles
/// nearest to whole pixels. If all of them are then within 0.1 of whole pixels, they are put
/// exactly there, and need no resampling. A tile by itself stays where the stage put it. The order
/// of tiles and links affects only rounding, and the choice between links that are equally bad.
///
/// # Panics
/// If a link names a tile that is not there.
pub fn place_tiles(stage: &[[f64; 2]], links: &[Link]) -> Arrangement {
    let mut used: Vec<bool> = links.iter().map(|link| link.found.accepted()).collect();
    loop {
        let kept: Vec<usize> = (0..links.len()).filter(|i| used[*i]).collect();
        let edges = [0, 1].map(|k| {
            let edges = kept.iter().map(|i| links[*i]).map(|Link { a, b, found }| Edge {
                a,
                b,
                difference: found.motion.shift[k] - (stage[b][k] - stage[a][k]),
                // The constant stands for distortion, which limits even a perfect match.
                weight: 1.0 / (found.error.powi(2) + 0.01),
            });
            edges.collect::<Vec<_>>()
        });
        let moves = edges.each_ref().map(|edges| graph::solve(stage.len(), edges));
        let bad = outliers(&edges, &moves);
        if bad.is_empty() {
            let mut places: Vec<_> =
                (0..stage.len()).map(|i| [0, 1].map(|k| stage[i][k] + moves[k][i])).collect();
            let mut groups = graph::groups(stage.len(), &edges[0]);
            groups.sort_by_key(|group| std::cmp::Reverse(group.len()));
            groups
                .iter()
                .filter(|group| group.len() > 1)
                .for_each(|group| settle(&mut places, group));
            return Arrangement { places, groups, used };
        }
        bad.into_iter().for_each(|i| used[kept[i]] = false);
    }
}

/// The edges to leave out next. One bad edge strains those around it, so only the worst of each
/// neighbourhood is taken.
fn outliers(edges: &[Vec<Edge>; 2], moves: &[Vec<f64>; 2]) -> Vec<usize> {
    let measured = |i: usize| [0, 1].map(|k| edges[k][i].difference);
    let solved = |edge: &Edge| [0, 1].map(|k| moves[k][edge.b] - moves[k][edge.a]);
    let misses: Vec<f64> =
        edges[0].iter().enumerate().map(|(i, edge)| distance(measured(i), solved(edge))).collect();
    let mut sorted = misses.clone();
    sorted.sort_by(f64::total_cmp);
    let limit = sorted.get(sorted.len() / 2).map_or(0.0, |median| (5.0 * median).clamp(0.5, 2.0));
    // Where one loop alone cannot tell which edge is wrong, the one furthest from the stage goes.
    let blame = |i: usize| misses[i] * (10.0 + distance(measured(i), [0.0; 2])).sqrt();
    let mut suspects: Vec<usize> = (0..misses.len()).filter(|i| misses[*i] > limit).collect();
    suspects.sort_by(|i, j| blame(*j).total_cmp(&blame(*i)));
    let worst = suspects.first().map_or(0.0, |i| blame(*i));
    let mut strained = vec![false; moves[0].len()];
    suspects.retain(|&i| {
        let ends =
            [edges[0][i].a, edges[0][i].b].map(|tile| std::mem::replace(&mut strained[tile], true));
        ends == [false; 2] && blame(i) > 0.7 * worst
    });
    suspects
}

/// Moves a group as near to whole pixels as it goes.
fn settle(places: &mut [[f64; 2]], group: &[usize]) {
    for k in [0, 1] {
        let sum =
            |wave: fn(f64) -> f64| group.iter().map(|i| wave(places[*i][k] * TAU)).sum::<f64>();
        // The small bias settles exact ties, such as half a pixel, whatever the rounding.
        let fraction = (sum(f64::sin) + 1e-5).atan2(sum(f64::cos)) / TAU;
        group.iter().for_each(|i| places[*i][k] -= fraction);
    }
    if group.iter().flat_map(|i| places[*i]).all(|v| (v - v.round()).abs() <= WHOLE) {
        group.iter().for_each(|i| places[*i] = places[*i].map(|v| v.round() + 0.0));
    }
}
