use ambizarr_align::{Match, Model, Motion, Picture, Reducer, Window};
use ambizarr_align::{match_sections, patch_windows, refine_sections};
use fastrand::Rng;

use crate::{blobs, distance, picture, tissue, within};

/// How far a match puts the corners of a section from their true places.
fn miss(found: &Match, truth: &Motion, side: f64) -> f64 {
    assert!(found.accepted(), "{found:?} for {truth:?}");
    [[0.0; 2], [side; 2]]
        .map(|at| distance(found.motion.apply(at), truth.apply(at)))
        .into_iter()
        .fold(0.0, f64::max)
}

#[test]
fn drift_and_turns_are_found() {
    let a = picture([150, 170], |at| tissue(1, at));
    for (degrees, model) in [
        (0.0, Model::Translation),
        (0.0, Model::Rigid),
        (-14.0, Model::Rigid),
        (130.0, Model::Rigid),
    ] {
        let truth = Motion::rotation(f64::to_radians(degrees), [75.0; 2])
            .then(&Motion::translation([-36.4, 31.7]));
        let b = picture([160, 140], |at| {
            if at[0] < 9.0 { f64::NAN } else { 0.7 * tissue(1, truth.apply(at)) }
        });
        assert!(miss(&match_sections(&a, &b, model), &truth, 150.0) < 0.1, "{degrees}");
    }
}

#[test]
fn sections_that_are_only_coarsely_alike_match_despite_folds_and_padding() {
    let mut rng = Rng::with_seed(5);
    let truth = Motion::translation([40.0, -25.0]);
    let [a, b] = [(1, Motion::default()), (2, truth)].map(|(seed, motion)| {
        picture([240; 2], |[y, x]| {
            let at = motion.apply([y, x]);
            let value = 150.0
                + 40.0 * blobs(9, 10.0, at)
                + 50.0 * blobs(seed, 3.0, at)
                + within(&mut rng, 15.0);
            let fold = if seed == 2 && (y - 0.4 * x - 60.0).abs() < 8.0 { 0.1 } else { 1.0 };
            if y.min(x) < 20.0 { 0.0 } else { fold * value }
        })
    });
    assert!(miss(&match_sections(&a, &b, Model::Translation), &truth, 240.0) < 2.0);
}

#[test]
fn sections_without_common_tissue_are_rejected() {
    let mut rng = Rng::with_seed(6);
    let spot = |at| 200.0 * (-(distance(at, [60.0; 2]) / 25.0).powi(2)).exp();
    let a = picture([128; 2], |at| tissue(1, at) + spot(at));
    let others = [
        picture([128; 2], |_| 9.0),
        picture([128; 2], |_| within(&mut rng, 9.0)),
        picture([128; 2], |at| tissue(2, at) + spot(at)),
        picture([0, 0], |_| 0.0),
        picture([1, 70], |at| tissue(3, at)),
    ];
    for (b, model) in others.iter().flat_map(|b| [(b, Model::Translation), (b, Model::Rigid)]) {
        let found = match_sections(&a, b, model);
        assert!(!found.accepted(), "{found:?}");
    }
}

#[test]
fn a_grating_is_not_trusted() {
    let grating = |[y, x]: [f64; 2]| 100.0 + 50.0 * (y / 3.0).sin() * (x / 3.4).sin();
    let [a, b] = [0.0, 13.0].map(|by| picture([128; 2], |at| grating(at.map(|v| v + by))));
    let found = match_sections(&a, &b, Model::Translation);
    assert!(!found.accepted(), "{found:?}");
}

#[test]
fn reduced_sections_are_refined_on_patches() {
    let truth = Motion::rotation(0.05, [300.0; 2]).then(&Motion::translation([70.3, -41.6]));
    let scene = |at| tissue(1, at) + 60.0 * blobs(2, 30.0, at);
    let [a, b] = [picture([600; 2], scene), picture([600; 2], |at| scene(truth.apply(at)))];
    let reduce = |section: &Picture, factor| {
        let mut reducer = Reducer::new(section.window(), factor);
        for top in (0..8).rev().map(|band| band * 77) {
            let band = section.crop(&Window { start: [top, 0], shape: [77, 600] });
            reducer.add(band.window(), band.values());
        }
        reducer.finish()
    };
    let (small_a, small_b) = (reduce(&a, 8), reduce(&b, 4));
    let found = match_sections(&small_a, &small_b, Model::Rigid);
    assert!(miss(&found, &truth, 600.0) < 2.0);
    let windows = patch_windows(&small_a, &small_b, &found);
    let patches: Vec<_> = windows.iter().map(|[in_a, in_b]| [a.crop(in_a), b.crop(in_b)]).collect();
    assert!(miss(&refine_sections(&found, &patches, Model::Rigid), &truth, 600.0) < 0.03);
}
