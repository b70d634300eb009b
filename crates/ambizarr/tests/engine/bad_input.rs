//! Each fault gives an error that names its place, and changes nothing.

use ambizarr::internal::probe::Op;
use ambizarr::{Array, Change, CopyOptions, DataType, ErrorKind::*, Store};
use serde_json::json;

use crate::support::*;

fn filled(store: &Store, compressor: &str, checksum: bool) -> Array {
    let builder = Array::builder(&[8, 8], DataType::Int32).chunks(&[4, 4]).shards(&[8, 8]);
    let array =
        builder.compressor(compressor.parse().unwrap()).checksum(checksum).create(store).unwrap();
    array.write(array.bounds(), &ramp(array.bounds())).unwrap();
    array
}

#[test]
fn bad_metadata_names_the_member() {
    let grid = |name: &str, configuration| json!({"name": name, "configuration": configuration});
    let inner = "/codecs/0/configuration";
    let cases = [
        ("/zarr_format", json!(4), "`zarr_format` must be 3"),
        ("/shape", json!([8, -1]), "`shape[1]`"),
        ("/shape", json!(vec![1; 33]), "the limit is 32"),
        ("/shape", json!([8, u64::MAX]), "2^62"),
        ("/shape", json!([8]), "has 2 entries, but the array has 1 axes"),
        ("/bounds", json!({"inclusive_min": [0, 0], "exclusive_max": [8, 8]}), "has both"),
        ("/surprise", json!({"must_understand": true}), "`surprise`"),
        ("/storage_transformers", json!(["x"]), "`storage_transformers`"),
        ("/fill_value", json!(null), "`fill_value` is missing"),
        ("/dimension_names", json!(["y"]), "`dimension_names`"),
        ("/attributes", json!([]), "`attributes`"),
        ("/chunk_grid/configuration/chunk_shape", json!([8, 0]), "chunk_shape[1]"),
        ("/chunk_grid/configuration/chunk_shape", json!([8, 10]), "no multiple"),
        (
            "/chunk_grid/configuration/chunk_shape",
            json!([1 << 20, 1 << 20]),
            "4194304 inner chunks",
        ),
        ("/chunk_grid/configuration/origin", json!([1, 1]), "configuration.origin"),
        ("/chunk_grid", grid("hexagonal", json!({})), "`hexagonal`"),
        ("/chunk_grid", grid("regular_bounded", json!({"chunk_shape": [8, 8]})), "unrelated"),
        ("/chunk_grid", grid("zarrs.regular_bounded", json!({"chunk_shape": [8, 8]})), "unrelated"),
        (
            "/chunk_grid",
            grid("regular_bounded", json!({"chunk_shape": [8, 8], "origin": [0, 0]})),
            "lower_bound` is missing",
        ),
        (
            "/chunk_grid",
            grid("rectilinear", json!({"kind": "inline", "chunk_shapes": [[4], 8]})),
            "does not cover",
        ),
        ("/chunk_key_encoding", grid("offset", json!({})), "offset` is missing"),
        ("/chunk_key_encoding/configuration/separator", json!("-"), "separator"),
        ("/codecs", json!([]), "lacks a codec"),
        ("/codecs", json!(["crc32c", "bytes"]), "out of order"),
        ("/codecs", json!(["bytes"]), "endian"),
        ("/codecs", json!([grid("transpose", json!({"order": [0, 0]}))]), "each axis once"),
        (&format!("{inner}/index_location"), json!("middle"), "index_location"),
        (&format!("{inner}/codecs/1/configuration/level"), json!(99), "level"),
    ];
    for (pointer, value, words) in cases {
        let store = Store::memory();
        let mut array = filled(&store, "zstd", true);
        let mut stored = document(&store);
        let (parent, name) = pointer.rsplit_once('/').unwrap();
        stored.pointer_mut(parent).unwrap()[name] = value;
        put(&store, "zarr.json", stored.to_string());
        let error = Array::open(&store).unwrap_err().to_string();
        assert!(error.contains("zarr.json") && error.contains(words), "{pointer}: {error}");
        assert!(array.apply(&Change::grow(0, 1, 0)).is_err());
        assert_eq!(document(&store), stored);
    }
}

#[test]
fn documents_that_are_not_json_or_too_large() {
    let (directory, store) = on_disk();
    refused(Array::open(&store), NotFound, &["no Zarr array"]);
    for text in ["", "{", "[]", &"[".repeat(100_000)] {
        put(&store, "zarr.json", text);
        refused(Array::open(&store), Corrupt, &["zarr.json", "JSON"]);
    }
    std::fs::File::create(directory.path().join("zarr.json")).unwrap().set_len(1 << 40).unwrap();
    refused(Array::open(&store), Corrupt, &["zarr.json", "64 MiB"]);
}

#[test]
fn bad_requests_change_nothing() {
    let (probe, store) = probed();
    let mut array = filled(&store, "zstd", true);
    probe.take();
    refused(
        array.write(region([-1..0, 0..1]), &[1]),
        OutOfBounds,
        &["[-1:0, 0:1]", "[0:8, 0:8]", "grow"],
    );
    refused(array.read::<i32>(region([0..9, 0..1])), OutOfBounds, &["[0:9, 0:1]"]);
    refused(array.write(region([0..1]), &[1]), InvalidInput, &["2 axes"]);
    refused(array.write(region([0..1, 0..1]), &[1u8]), InvalidInput, &["int32, not uint8"]);
    refused(array.write(region([0..1, 0..2]), &[1]), InvalidInput, &["[1, 2]"]);
    refused(array.append(0, &[1; 9]), InvalidInput, &["whole layers"]);
    refused(array.apply(&Change::grow("z", 1, 0)), InvalidInput, &["no axis `z`"]);
    refused(array.apply(&Change::trim(0, 5, 4)), InvalidInput, &["backwards"]);
    refused(array.apply(&Change::translate(&[1])), InvalidInput, &["2 axes"]);
    let builder = || Array::builder(&[8, 8], DataType::UInt8).overwrite(true);
    refused(builder().chunks(&[1 << 20, 1 << 20]).create(&store), InvalidInput, &["2 GiB"]);
    refused(
        builder().chunks(&[3, 4]).shards(&[8, 8]).create(&store),
        InvalidInput,
        &["axis 0", "6 or 9"],
    );
    refused(builder().chunks(&[3]).create(&store), InvalidInput, &["2 axes"]);
    refused(builder().overwrite(false).create(&store), AlreadyExists, &["overwrite"]);
    let onto_itself = array.copy_to(&store, &CopyOptions::default().overwrite(true));
    refused(onto_itself, InvalidInput, &["overlaps"]);
    assert!(ops(&probe).iter().all(|event| matches!(event.0, Op::Open | Op::List | Op::Read)));
}

#[test]
fn only_zarr_nodes_are_overwritten() {
    let (directory, store) = on_disk();
    std::fs::write(directory.path().join("thesis.tex"), "years of work").unwrap();
    let builder = Array::builder(&[1], DataType::Int32).overwrite(true);
    refused(builder.create(&store), AlreadyExists, &["never overwritten"]);
    refused(store.child("../up"), InvalidInput, &["../up"]);
    let inner = store.child("a").unwrap();
    filled(&inner, "zstd", true);
    builder.create(&inner).unwrap();
    assert_eq!(tree(directory.path()), ["a", "a/zarr.json", "thesis.tex"]);
}

#[test]
fn damage_is_an_error_that_names_the_key() {
    let index_at = |shard: &[u8]| shard.len() - 68;
    type Damage<'a> = &'a dyn Fn(&mut Vec<u8>);
    let cases: [(Damage, &str); 5] = [
        (&|shard| shard.truncate(10), "truncated"),
        (&|shard| shard.truncate(shard.len() - 1), "truncated"),
        (&|shard| shard[20] ^= 1, "checksum of a chunk"),
        (&|shard| *shard.last_mut().unwrap() ^= 1, "checksum of its index"),
        (
            &|shard| {
                let (at, end) = (index_at(shard), shard.len() - 4);
                shard[at + 8..at + 16].copy_from_slice(&(1u64 << 40).to_le_bytes());
                let checksum = crc32c::crc32c(&shard[at..end]);
                shard[end..].copy_from_slice(&checksum.to_le_bytes());
            },
            "outside its data",
        ),
    ];
    for (damage, words) in cases {
        let (directory, store) = on_disk();
        let array = filled(&store, "zstd", true);
        let mut shard = store.get("c/0/0").unwrap().unwrap();
        damage(&mut shard);
        put(&store, "c/0/0", &shard);
        refused(array.read::<i32>(array.bounds()), Corrupt, &["c/0/0", words]);
        refused(array.write(region([0..1, 0..1]), &[1]), Corrupt, &["c/0/0", words]);
        assert_eq!(store.get("c/0/0").unwrap().unwrap(), shard);
        assert_eq!(tree(directory.path()), ["c", "c/0", "c/0/0", "zarr.json"]);
    }
}

#[test]
fn a_chunk_of_the_wrong_size_is_refused() {
    for compressor in ["zstd", "gzip", "blosc:lz4", "none"] {
        let coded = |length: u64| {
            let builder =
                Array::builder(&[length], DataType::Int32).chunks(&[length]).checksum(false);
            let array =
                builder.compressor(compressor.parse().unwrap()).create(&Store::memory()).unwrap();
            array.write(array.bounds(), &vec![1; length as usize]).unwrap();
            array
        };
        let array = coded(1000);
        for (length, words) in [(100_000, "inflates"), (999, "3996")] {
            put(array.store(), "c/0", coded(length).store().get("c/0").unwrap().unwrap());
            let words = if compressor == "none" { "cannot be stored" } else { words };
            refused(array.read::<i32>(region([0..1])), Corrupt, &["c/0", words]);
        }
    }
}

#[test]
fn no_flipped_byte_panics_or_passes_a_checksum() {
    for compressor in ["zstd", "gzip", "blosc:lz4", "blosc:blosclz", "none"] {
        for checksum in [true, false] {
            let store = Store::memory();
            let array = filled(&store, compressor, checksum);
            let shard = store.get("c/0/0").unwrap().unwrap();
            for at in 0..shard.len() {
                let mut damaged = shard.clone();
                damaged[at] ^= 0x81;
                put(&store, "c/0/0", damaged);
                match array.read::<i32>(array.bounds()) {
                    Ok(_) => assert!(!checksum, "{compressor}: byte {at}"),
                    Err(error) => assert_eq!(error.kind(), Corrupt),
                }
            }
        }
    }
}
