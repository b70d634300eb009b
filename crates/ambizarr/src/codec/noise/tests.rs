use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};

use super::*;

fn random(mut state: u64) -> impl FnMut() -> u32 {
    move || {
        state = state.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1);
        (state >> 33) as u32
    }
}

/// A bell of so many values from `least` on, `step` apart, with a few outliers.
fn noise(seed: u64, length: usize, [least, step, values]: [u32; 3], outliers: usize) -> Vec<u8> {
    let mut next = random(seed);
    let mut sample = || (least + step * ((next() % values + next() % values) / 2)) as u8;
    let mut bytes = Vec::from_iter((0..length).map(|_| sample()));
    (0..outliers).for_each(|_| bytes[next() as usize % length] = next() as u8);
    bytes
}

fn frame(bytes: &[u8], room: usize) -> Option<Vec<u8>> {
    let mut frame = vec![0xff; room];
    encode(bytes, &mut frame).map(|length| frame[..length].to_vec())
}

proptest! {
    #![proptest_config(Config { cases: 200, rng_seed: RngSeed::Fixed(32), failure_persistence: None, ..Config::default() })]

    #[test]
    fn the_library_decodes_a_frame_and_would_not_make_it_much_smaller(
        seed: u64, length in SMALLEST_BYTES..300_000, bell in [0u32..256, 1u32..4, 30u32..200], outliers in 0usize..40,
    ) {
        let bytes = noise(seed, length, bell, outliers);
        if let Some(frame) = frame(&bytes, length + 64) {
            prop_assert!(::zstd::bulk::decompress(&frame, length).unwrap() == bytes);
            prop_assert!(frame.len() * 100 <= ::zstd::bulk::compress(&bytes, 1).unwrap().len() * 102);
        }
    }

    #[test]
    fn any_counts_and_any_room_give_a_sound_block_or_none(
        seed: u64, counts in prop::collection::btree_map(any::<u8>(), 0u32..11, 1..256), room in 0usize..40_000,
    ) {
        let values = Vec::from_iter(counts.iter().flat_map(|(&value, &log)| vec![value; 1 << log]));
        let mut next = random(seed);
        let block = Vec::from_iter((0..20_011).map(|_| values[next() as usize % values.len()]));
        let mut coded = vec![0xff; room];
        if let Some(length) = encode_block(&block, true, &mut coded) {
            let frame = [&FRAME_START[..], &20_011u32.to_le_bytes(), &coded[..length]].concat();
            prop_assert!(::zstd::bulk::decompress(&frame, block.len()).unwrap() == block);
        }
    }
}

#[test]
fn every_processor_writes_the_same_bits() {
    let bytes = noise(1, 20_011, [0, 1, 256], 0);
    let (code, mut ours, mut plain) = (Code::of(&bytes).unwrap(), [0xff; 30_000], [0; 30_000]);
    let length = encode_stream(&bytes, &code, &mut ours).unwrap();
    assert_eq!(
        code.append_from_end(&bytes, Bits::resume(&mut plain, 0)).unwrap().end(),
        Some(length)
    );
    assert!(ours[..length] == plain[..length]);
}

#[test]
fn noise_is_taken_and_whatever_repeats_is_left_to_the_library() {
    let bytes = noise(2, 256 << 10, [20, 1, 200], 0);
    assert!(frame(&bytes, bytes.len()).is_some());
    for distance in [1, 250, 16 << 10, 62_501] {
        let mut repeating = bytes.clone();
        (200_000..210_000).for_each(|at| repeating[at] = repeating[at - distance]);
        assert!(frame(&repeating, bytes.len()).is_none(), "{distance}");
    }
}

#[test]
fn images_with_a_structure_are_hardly_larger_than_the_library_makes_them() {
    let mut next = random(3);
    let mut image = |count: u32, mean: &dyn Fn(u32) -> u32| -> Vec<u8> {
        let mut pixel = |at| if mean(at) == 0 { 0 } else { mean(at) + next() % 400 + next() % 400 };
        (0..count).flat_map(|at| (pixel(at) as u16).to_le_bytes()).collect()
    };
    let padded = image(1 << 17, &|at| if at % 64 < 40 { 3000 } else { 0 });
    let shaded = image(186 * 352, &|at| 2000 + at % 352 * 6);
    let planes = image(1 << 17, &|at| [2000, 9000, 20_000, 5000][at as usize >> 15]);
    let floats = (0..1 << 14).flat_map(|_| [(next() as f32).to_le_bytes(); 4]).flatten().collect();
    for (number, bytes) in [padded, shaded, planes, floats].iter().enumerate() {
        let theirs = ::zstd::bulk::compress(bytes, 1).unwrap().len();
        let ours = frame(bytes, bytes.len()).map_or(theirs, |frame| frame.len());
        assert!(ours * 100 <= theirs * 102, "{number}: {ours} against {theirs}");
    }
}
