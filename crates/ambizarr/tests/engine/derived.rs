use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use ambizarr::internal::{Derivation, Kernel, Reduction};
use ambizarr::{Array, DataType, Store};

use crate::support::*;

#[test]
fn chunks_in_hand_are_not_decoded_again_unless_a_rival_has_changed_them() {
    let create = |length| {
        let builder = Array::builder(&[length], DataType::UInt8).chunks(&[2]).shards(&[4]);
        builder.create(&Store::memory()).unwrap()
    };
    let (mut fine, coarse) = (create(8), create(4));
    let calls = Arc::new(AtomicUsize::new(0));
    let counter = calls.clone();
    let sums: Kernel = Box::new(move |children, _, into| {
        counter.fetch_add(1, Relaxed);
        into.iter_mut().zip(children.chunks(2)).for_each(|(sum, pair)| *sum = pair[0] + pair[1]);
        Ok(())
    });
    let reduction = Reduction::new(vec![2], sums, 100);
    let batch = fine.batch(100);
    batch.write(&region([0..8]), &[1u8, 2, 3, 4, 5, 6, 7, 8]).unwrap();
    ambizarr::internal::commit_reducing(&mut fine, batch, Some(&reduction)).unwrap();
    assert_eq!(calls.swap(0, Relaxed), 4);

    // The chunk's coded size stays the same.
    fine.write(region([7..8]), &[50u8]).unwrap();
    let derivation = Derivation::new([&fine, &coarse], &reduction, None).unwrap();
    derivation.update(&[region([0..4])]).unwrap();
    assert_eq!(coarse.read::<u8>(coarse.bounds()).unwrap(), [3, 7, 11, 57]);
    assert_eq!(calls.load(Relaxed), 1);
}
