use ambizarr_align::{Link, Match, Motion, Quality, place_tiles};
use fastrand::Rng;

use crate::{distance, within};

/// A grid's stage places, its true places, and nearly right links between neighbours.
fn grid(side: usize, whole: bool) -> (Vec<[f64; 2]>, Vec<[f64; 2]>, Vec<Link>) {
    let mut rng = Rng::with_seed(3);
    let stage: Vec<_> =
        (0..side * side).map(|i| [i / side, i % side].map(|n| 100.0 * n as f64)).collect();
    let mut stray =
        |v: f64| Some(v + within(&mut rng, 10.0)).map_or(v, |v| if whole { v.round() } else { v });
    let truth: Vec<_> = stage.iter().map(|place| place.map(&mut stray)).collect();
    let pairs = (0..side * side).flat_map(|a| [(a, a + 1), (a, a + side)]);
    let links = pairs
        .filter(|(a, b)| *b < side * side && distance(stage[*a], stage[*b]) == 100.0)
        .map(|(a, b)| {
            let motion = Motion::translation(
                [0, 1].map(|k| truth[b][k] - truth[a][k] + within(&mut rng, 0.04)),
            );
            Link {
                a,
                b,
                found: Match {
                    motion,
                    score: 0.9,
                    error: 0.03,
                    lean: [0.0; 2],
                    quality: Quality::Accepted,
                },
            }
        });
    let links = links.collect();
    (stage, truth, links)
}

#[test]
fn wrong_links_are_left_out_in_any_order() {
    let (stage, truth, mut links) = grid(30, false);
    links.iter_mut().skip(5).step_by(37).for_each(|link| link.found.motion.shift[0] += 14.0);
    let layout = place_tiles(&stage, &links);
    assert!(layout.used.iter().enumerate().all(|(i, used)| *used == (i % 37 != 5)));
    let moves: Vec<_> =
        layout.places.iter().zip(&truth).map(|(p, t)| [p[0] - t[0], p[1] - t[1]]).collect();
    assert!(moves.iter().all(|moved| distance(*moved, moves[465]) < 0.15));
    links.reverse();
    assert!(
        place_tiles(&stage, &links)
            .places
            .iter()
            .zip(&layout.places)
            .all(|(p, q)| distance(*p, *q) < 1e-6)
    );
}

#[test]
fn whole_places_come_out_whole_and_a_lone_tile_stays() {
    let (stage, truth, mut links) = grid(3, true);
    links.iter_mut().filter(|link| link.b == 8).for_each(|link| link.found.quality = Quality::Weak);
    let layout = place_tiles(&stage, &links);
    assert_eq!(layout.groups, [(0..8).collect(), vec![8]]);
    assert_eq!(layout.places[8], stage[8]);
    let mean =
        [0, 1].map(|k| ((0..8).map(|i| stage[i][k] - truth[i][k]).sum::<f64>() / 8.0).round());
    (0..8).for_each(|i| assert_eq!(layout.places[i], [0, 1].map(|k| truth[i][k] + mean[k])));
}
