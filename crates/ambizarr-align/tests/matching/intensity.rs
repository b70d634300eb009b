use ambizarr_align::{Levels, Overlap, even_tiles};
use fastrand::Rng;

use crate::{distance, picture, tissue, within};

#[test]
fn noisy_saturated_tiles_are_evened_without_losing_contrast() {
    let mut rng = Rng::with_seed(4);
    let made = [(1.0, 0.0), (1.6, 10.0), (0.625, -5.0), (1.0, 30.0)];
    let tiles = [0, 1, 2, 3].map(|i| {
        let value = |[y, x]: [f64; 2]| made[i].0 * tissue(0, [y, x + 90.0 * i as f64]) + made[i].1;
        picture([200, 128], |at| (value(at) + within(&mut rng, 12.0)).min(255.0))
    });
    let overlaps = [0, 1, 2]
        .map(|i| (i, i + 1, Overlap::measure(&tiles[i], &tiles[i + 1], [0.0, 90.0]).unwrap()));
    let changes = even_tiles(5, &overlaps);
    let grey = |i: usize| changes[i].gain * (made[i].0 * 128.0 + made[i].1) + changes[i].offset;
    for i in 0..4 {
        assert!(
            (changes[i].gain * made[i].0 - 1.0).abs() < 0.04 && (grey(i) - grey(0)).abs() < 1.5,
            "{changes:?}"
        );
    }
    assert_eq!((changes[4].gain, changes[4].offset), (1.0, 0.0));
}

#[test]
fn vignetting_does_not_pass_for_gain() {
    let light = |at| 1.0 - 0.3 * (distance(at, [63.5; 2]) / 90.0).powi(2);
    // The second tile shows the same overlap twice as bright, on a high background.
    let [a, b] = [(0.0, 1.0), (96.0, 2.0)].map(|(left, gain)| {
        picture([128; 2], |[y, x]| gain * light([y, x]) * (tissue(5, [y, x + left]) + 600.0))
    });
    let overlap = Overlap::measure(&a, &b, [0.0, 96.0]).unwrap();
    let changes = even_tiles(2, &[(0, 1, overlap)]);
    assert!(overlap.correlation > 0.95, "{overlap:?}");
    assert!((changes[0].gain / changes[1].gain - 2.0).abs() < 0.1, "{changes:?}");
}

#[test]
fn a_section_takes_the_levels_of_its_reference_despite_padding() {
    let reference = Levels::of(&picture([200; 2], |at| tissue(1, at))).unwrap();
    let dim =
        picture([200, 300], |at| if at[1] < 200.0 { 0.5 * tissue(1, at) + 20.0 } else { 0.0 });
    let change = Levels::of(&dim).unwrap().onto(&reference);
    assert!((change.gain - 2.0).abs() < 0.02 && (change.offset + 40.0).abs() < 2.0, "{change:?}");
    assert_eq!(Levels::of(&picture([9; 2], |_| 3.0)).unwrap().onto(&reference).gain, 1.0);
}
