//! What each operation asks of the store.

use ambizarr::internal::probe::Op::*;
use ambizarr::{Array, Change, Compressor, CopyOptions, DataType, Store};

use crate::support::*;

fn sharded(store: &Store) -> Array {
    Array::builder(&[16, 16], DataType::Int32)
        .chunks(&[4, 4])
        .shards(&[8, 8])
        .create(store)
        .unwrap()
}

#[test]
fn growing_a_trillion_chunks_is_one_write() {
    for form in &FORMS[1..] {
        let (probe, store) = probed();
        let mut array =
            Array::builder(&[10_000; 3], DataType::Int32).chunks(&[1; 3]).create(&store).unwrap();
        probe.take();
        array.apply(&Change::grow(0, 1 << 40, 5).form(*form)).unwrap();
        assert_eq!(ops(&probe), [(Open, "zarr.json".into()), (Put, "zarr.json".into())]);
    }
}

#[test]
fn trimming_a_sparse_array_costs_what_is_stored() {
    let (probe, store) = probed();
    let builder =
        Array::builder(&[20_000; 3], DataType::Int32).lower(&[-10_000; 3]).chunks(&[2; 3]);
    let mut array = builder.create(&store).unwrap();
    for at in [-9_000, -10, 0, 9_000] {
        array.write(region([at..at + 2, at..at + 1, 0..1]), &[1, 2]).unwrap();
    }
    probe.take();
    array.apply(&Change::trim(0, 9_991, 5_000)).unwrap();
    let mut touched = ops(&probe);
    assert!(touched.len() <= 9, "{touched:?}");
    touched.retain(|(op, key)| matches!(op, Put | Delete) && key != "zarr.json");
    touched.sort_by(|a, b| a.1.cmp(&b.1));
    assert_eq!(
        touched,
        [
            (Delete, "c/-4500/-4500/0".into()),
            (Put, "c/-5/-5/0".into()),
            (Delete, "c/4500/4500/0".into())
        ]
    );
}

#[test]
fn one_inner_chunk_costs_the_index_and_itself() {
    let (probe, store) = probed();
    let builder = Array::builder(&[16, 16], DataType::Int32).chunks(&[4, 4]).shards(&[8, 8]);
    let array = builder.compressor(Compressor::NONE).checksum(false).create(&store).unwrap();
    array.write(array.bounds(), &ramp(array.bounds())).unwrap();
    let reads = |wanted| {
        probe.take();
        assert_eq!(array.read::<i32>(&wanted).unwrap(), ramp(&wanted));
        probe
            .take()
            .iter()
            .filter(|event| event.op == Read)
            .map(|event| event.bytes)
            .collect::<Vec<_>>()
    };
    assert_eq!(reads(region([4..8, 8..12])), [4 * 16 + 4, 64]);
    // Of an uncompressed chunk, only the row that is needed.
    assert_eq!(reads(region([5..6, 8..12])), [4 * 16 + 4, 16]);
}

#[test]
fn whole_shards_are_written_unread() {
    let (probe, store) = probed();
    let array = sharded(&store);
    probe.take();
    array.write(array.bounds(), &ramp(array.bounds())).unwrap();
    assert_eq!(ops(&probe).iter().map(|event| event.0).collect::<Vec<_>>(), [Put; 4]);
}

#[test]
fn a_partial_write_copies_other_chunks_as_bytes() {
    let store = Store::memory();
    let array = sharded(&store);
    array.write(array.bounds(), &ramp(array.bounds())).unwrap();
    // Damage the first chunk. A writer that decoded it would fail, or recode it.
    let mut shard = store.get("c/0/0").unwrap().unwrap();
    shard[..8].fill(0xEE);
    put(&store, "c/0/0", &shard);
    array.write(region([5..6, 5..6]), &[-1]).unwrap();
    assert_eq!(store.get("c/0/0").unwrap().unwrap()[..40], shard[..40]);
    assert_eq!(array.read::<i32>(region([5..6, 4..7])).unwrap(), [5004, -1, 5006]);
}

#[test]
fn fill_is_not_stored_and_unchanged_shards_are_not_rewritten() {
    let (probe, store) = probed();
    let array = sharded(&store);
    array.write(region([1..9, 1..2]), &[0, 0, 0, 0, 0, 0, 0, 3]).unwrap();
    assert_eq!(array.usage().unwrap().objects, 1);
    probe.take();
    array.write(region([8..9, 1..2]), &[3]).unwrap();
    assert_eq!(ops(&probe), [(Open, "c/1/0".into())]);
    array.write(region([8..9, 1..2]), &[0]).unwrap();
    assert_eq!(array.usage().unwrap().objects, 0);
}

#[test]
fn copying_a_sparse_array_costs_what_is_stored() {
    let builder =
        Array::builder(&[1 << 40, 1 << 40], DataType::Int32).lower(&[-5, -5]).chunks(&[4, 4]);
    let array = builder.create(&Store::memory()).unwrap();
    let spot = region([-2..1, 1 << 30..(1 << 30) + 1]);
    array.write(&spot, &[1, 2, 3]).unwrap();
    for options in
        [CopyOptions::default().shards(Some(&[8, 8])), CopyOptions::default().chunks(&[3, 5])]
    {
        let (probe, store) = probed();
        let copy = array.copy_to(&store, &options).unwrap();
        assert!(probe.take().len() < 48);
        assert_eq!(
            (copy.bounds(), copy.read::<i32>(&spot).unwrap()),
            (array.bounds(), vec![1, 2, 3])
        );
    }
}
