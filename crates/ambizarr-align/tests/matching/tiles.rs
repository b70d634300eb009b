use ambizarr_align::{Quality, match_tiles, overlap_windows};
use fastrand::Rng;

use crate::{distance, picture, tissue, within};

#[test]
fn noisy_shaded_and_masked_tiles_match_to_a_fraction_of_a_pixel() {
    let mut rng = Rng::with_seed(1);
    for (seed, side) in (0..).zip([128, 128, 128, 128, 200, 200, 500]) {
        let mut stage = [0.0; 2];
        stage[seed as usize % 2] = side as f64 * if seed % 3 == 0 { -0.8 } else { 0.8 };
        let truth = stage.map(|d| d + within(&mut rng, 10.0));
        let [a, b] = [([0.0; 2], 1.0), (truth, 200.0)].map(|(place, gain)| {
            picture([side; 2], |[y, x]| {
                let light =
                    1.0 - 0.6 * (distance([y, x], [side as f64 / 2.0; 2]) / side as f64).powi(2);
                let value = gain
                    * (light * tissue(seed, [y + place[0], x + place[1]]) + within(&mut rng, 10.0));
                if (y - x).abs() < 12.0 { f64::NAN } else { value + 500.0 }
            })
        });
        let found = match_tiles(&a, &b, stage, 20.0);
        assert!(
            found.accepted() && distance(found.motion.shift, truth) < 0.2,
            "{found:?} for {truth:?}"
        );
        let windows = overlap_windows([side; 2], [side; 2], stage, 20.0).unwrap();
        assert_eq!(match_tiles(&a.crop(&windows[0]), &b.crop(&windows[1]), stage, 20.0), found);
    }
}

#[test]
fn tiles_that_do_not_fix_a_place_are_rejected() {
    type Scene = fn(u64, [f64; 2]) -> f64;
    let scenes: [(Scene, f64, Quality); 6] = [
        (|_, _| 7.0, 0.0, Quality::Blank),
        (|_, _| f64::NAN, 0.0, Quality::Blank),
        (|_, _| 7.0, 5.0, Quality::Weak),
        (tissue, 5.0, Quality::Weak),
        (|_, [y, x]| 50.0 * (y / 1.7).sin() * (x / 1.9).sin(), 5.0, Quality::Ambiguous),
        (|_, [y, x]| 50.0 * (y / 2.0 - x / 5.0 - 10.0).tanh(), 5.0, Quality::Ambiguous),
    ];
    let mut rng = Rng::with_seed(2);
    for (i, (scene, noise, quality)) in scenes.into_iter().enumerate() {
        let [a, b] = [0, 1].map(|tile| {
            picture([128; 2], |[y, x]| {
                scene(tile, [y, x + 93.0 * tile as f64]) + within(&mut rng, noise)
            })
        });
        let found = match_tiles(&a, &b, [0.0, 96.0], 16.0);
        assert!(found.quality == quality || (i == 5 && !found.accepted()), "scene {i}: {found:?}");
        assert_eq!(found.motion.shift, [0.0, 96.0]);
    }
}

#[test]
fn frames_and_hot_pixels_do_not_hide_a_match() {
    let mut rng = Rng::with_seed(7);
    let truth = [4.3, 91.6];
    let [a, b] = [[0.0; 2], truth].map(|place| {
        picture([128; 2], |[y, x]| match (y.min(x) < 5.0 || y.max(x) > 122.0, rng.u32(..500)) {
            (true, _) => 0.0,
            (_, 0) => 65535.0,
            _ => 900.0 + tissue(1, [y + place[0], x + place[1]]),
        })
    });
    let found = match_tiles(&a, &b, [0.0, 96.0], 16.0);
    assert!(found.accepted() && distance(found.motion.shift, truth) < 0.1, "{found:?}");
}

#[test]
fn vignetting_alone_is_no_match() {
    let mut rng = Rng::with_seed(9);
    for noise in [0.0, 1.0, 3.0, 10.0] {
        let light = |at| 200.0 * (-(distance(at, [99.5; 2]) / 180.0).powi(2)).exp();
        let [a, b] =
            [(); 2].map(|()| picture([200; 2], |at| (light(at) + within(&mut rng, noise)).round()));
        let found = match_tiles(&a, &b, [0.0, 170.0], 24.0);
        assert!(!found.accepted(), "{found:?} with a noise of {noise}");
    }
}

#[test]
fn one_speck_in_each_tile_is_no_match() {
    let mut rng = Rng::with_seed(8);
    let [a, b] = [[60.0, 110.0], [52.0, 20.0]].map(|speck| {
        let value = |at| 200.0 * (-distance(at, speck).powi(2) / 6.0).exp();
        picture([128; 2], |at| value(at) + within(&mut rng, 2.0))
    });
    assert_eq!(match_tiles(&a, &b, [0.0, 96.0], 16.0).quality, Quality::Weak);
}

#[test]
fn slivers_and_far_places_are_rejected() {
    let shapes = [[0, 0], [1, 1], [1, 90], [90, 2], [3, 3]];
    for (a, b) in shapes.into_iter().flat_map(|a| shapes.map(|b| (a, b))) {
        let [a, b] = [(a, 1), (b, 2)].map(|(shape, seed)| picture(shape, |at| tissue(seed, at)));
        for (offset, radius) in [(0.0, 0.0), (1.0, 1e6), (1e30, 5.0), (-1e30, 5.0), (f64::NAN, 5.0)]
        {
            assert!(!match_tiles(&a, &b, [offset; 2], radius).accepted());
        }
    }
}
