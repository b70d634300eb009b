//! The stored forms, to the letter.

use ambizarr::{Array, Change, DataType, ErrorKind::*, Form, Store};
use serde_json::{Value, json};

use crate::support::*;

fn plain(store: &Store) -> Array {
    let array = Array::builder(&[6, 7], DataType::Int32).chunks(&[4, 5]).create(store).unwrap();
    array.write(array.bounds(), &ramp(array.bounds())).unwrap();
    array
}

fn patch(store: &Store, members: Value) -> Array {
    let mut stored = document(store);
    members.as_object().unwrap().iter().for_each(|(name, value)| stored[name] = value.clone());
    put(store, "zarr.json", stored.to_string());
    Array::open(store).unwrap()
}

#[test]
fn arrays_coded_by_zarr_python_read_right() {
    let Some(data) = test_data() else { return };
    for (name, form, bounds) in [
        ("offset-keys", Form::OffsetKeys, [-8..6, 0..7]),
        ("offset-keys-sharded", Form::OffsetKeys, [-8..5, 6..13]),
        ("regular-bounded", Form::RegularBounded, [-3..6, -2..7]),
        ("regular-bounded-origin-sharded", Form::RegularBounded, [-11..6, 3..12]),
        ("bounds", Form::Bounds, [-3..6, -2..7]),
        ("bounds-offset-grid-v2-keys", Form::Bounds, [-1..5, 0..7]),
    ] {
        let array =
            Array::open(&Store::open(data.join(format!("forms/{name}.zarr"))).unwrap()).unwrap();
        assert_eq!((array.form(), array.bounds()), (form, &region(bounds)), "{name}");
        assert_eq!(all(&array), ramp(array.bounds()), "{name}");
    }
}

#[test]
fn each_form_is_spelled_as_its_draft_says() {
    let grown = |form| {
        let store = Store::memory();
        let mut array = plain(&store);
        array.apply(&Change::grow(0, 8, 0).form(form)).unwrap();
        array.write(region([-8..-7, 0..1]), &[1]).unwrap();
        assert!(store.get("c/-2/0").unwrap().is_some());
        document(&store)
    };
    let regular = json!({"name": "regular", "configuration": {"chunk_shape": [4, 5]}});

    let stored = grown(Some(Form::OffsetKeys));
    assert_eq!((&stored["shape"], &stored["chunk_grid"]), (&json!([14, 7]), &regular));
    let keys = json!({"name": "offset", "configuration": {"offset": [-2, 0], "separator": "/"}});
    assert_eq!(stored["chunk_key_encoding"], keys);

    let stored = grown(Some(Form::RegularBounded));
    let grid = json!({"chunk_shape": [4, 5], "origin": [0, 0], "lower_bound": [-8, 0]});
    assert_eq!(stored["chunk_grid"], json!({"name": "regular_bounded", "configuration": grid}));
    assert_eq!(stored["shape"], json!([14, 7]));

    let stored = grown(None);
    assert_eq!(stored["bounds"], json!({"inclusive_min": [-8, 0], "exclusive_max": [6, 7]}));
    assert_eq!((stored.get("shape"), &stored["chunk_grid"]), (None, &regular));
}

#[test]
fn a_translation_wraps_the_grid_and_undoing_it_restores_the_document() {
    let store = Store::memory();
    let mut array = plain(&store);
    let original = store.get("zarr.json").unwrap();
    array.apply(&Change::translate(&[1, -1]).form(Form::Bounds)).unwrap();
    let grid = document(&store)["chunk_grid"].clone();
    assert_eq!(
        (&grid["name"], &grid["configuration"]["offset"]),
        (&json!("offset"), &json!([1, -1]))
    );
    assert_eq!(array.read::<i32>(region([2..3, 0..1])).unwrap(), [1001]);
    refused(array.apply(&Change::convert(Form::Plain)), InvalidInput, &["chunk 0", "copy"]);
    array.apply(&Change::translate(&[-1, 1])).unwrap();
    array.apply(&Change::convert(Form::Plain)).unwrap();
    assert_eq!(store.get("zarr.json").unwrap(), original);
}

#[test]
fn every_key_encoding_writes_negative_indices() {
    for (name, separator, key) in
        [("default", ".", "c.-1.0"), ("v2", ".", "-1.0"), ("v2", "/", "-1/0")]
    {
        let (directory, store) = on_disk();
        Array::builder(&[6, 7], DataType::Int32).chunks(&[4, 5]).create(&store).unwrap();
        let encoding = json!({"name": name, "configuration": {"separator": separator}});
        let mut array = patch(&store, json!({"chunk_key_encoding": encoding}));
        let taken = array.prepend(0, &[5; 7]).unwrap();
        assert_eq!(taken, region([-1..0, 0..7]));
        assert!(directory.path().join(key).is_file());
        assert_eq!(document(&store)["chunk_key_encoding"], encoding);
        array.apply(&Change::trim(0, 1, 0)).unwrap();
        assert_eq!(tree(directory.path()), ["zarr.json"]);
        let adopted = array.apply(&Change::convert(Form::OffsetKeys));
        assert_eq!(adopted.is_ok(), name == "default", "{adopted:?}");
    }
}

#[test]
fn offset_keys_grows_by_whole_chunks() {
    let mut array = plain(&Store::memory());
    array.apply(&Change::convert(Form::OffsetKeys)).unwrap();
    let words = ["whole chunks", "the form bounds"];
    refused(array.apply(&Change::grow(0, 3, 0)), InvalidInput, &words);
    refused(array.prepend(0, &[1; 7]), InvalidInput, &words);
    refused(array.apply(&Change::grow(0, 4, 0).form(Form::Bounds)), InvalidInput, &["convert"]);
    array.grow_to(&region([-1..0, 0..8]), None).unwrap();
    assert_eq!(array.bounds(), &region([-4..6, 0..8]));
}

#[test]
fn members_that_are_not_ours_survive_to_the_letter() {
    let store = Store::memory();
    let text = r#"{"attributes": {"z": NaN, "big": 123456789012345678901234567890,
        "a": [-Infinity, 0.1, "NaN"]},
        "zarr_format": 3, "node_type": "array", "shape": [2], "data_type": "int32", "fill_value": 0,
        "chunk_grid": {"name": "regular", "configuration": {"chunk_shape": [2]}},
        "chunk_key_encoding": "default", "extra": {"must_understand": false, "x": 1},
        "codecs": [{"name": "bytes", "configuration": {"endian": "little"}}, "crc32c"]}"#;
    put(&store, "zarr.json", format!("\u{feff}{text}"));
    Array::open(&store).unwrap().apply(&Change::grow(0, 0, 3)).unwrap();
    let squeezed = |text: &str| text.split_whitespace().collect::<String>();
    let stored = String::from_utf8(store.get("zarr.json").unwrap().unwrap()).unwrap();
    assert_eq!(squeezed(&stored), squeezed(&text.replace(r#""shape": [2]"#, r#""shape": [5]"#)));
}

#[test]
fn bounds_move_even_when_the_chunks_cannot_be_read() {
    for unknown in [json!({"codecs": ["bytes2000"]}), json!({"data_type": "int128"})] {
        let store = Store::memory();
        plain(&store);
        let mut array = patch(&store, unknown);
        array.apply(&Change::grow(0, 4, 0)).unwrap();
        array.apply(&Change::convert(Form::Bounds)).unwrap();
        array.apply(&Change::trim(0, 4, 0)).unwrap();
        refused(array.read_bytes(array.bounds()), Unsupported, &["this version"]);
        refused(array.apply(&Change::trim(0, 1, 0)), Unsupported, &["this version"]);
        assert_eq!(document(&store)["attributes"], json!({}));
    }
}

#[test]
fn a_stale_handle_keeps_what_another_grew_and_wrote() {
    let store = Store::memory();
    let (mut stale, mut other) = (plain(&store), Array::open(&store).unwrap());
    other.append(0, &[9; 7]).unwrap();
    other.prepend(0, &[8; 7]).unwrap();
    stale.write(region([4..6, 0..7]), &[1; 14]).unwrap();
    stale.update_attributes(|attributes| Ok(_ = attributes.insert("a".into(), 1.into()))).unwrap();
    assert_eq!(stale.bounds(), &region([0..6, 0..7]));
    refused(stale.apply(&Change::resize(0, Some(0), None)), InvalidInput, &["would delete data"]);
    assert_eq!(stale.append(0, &[2; 7]).unwrap(), region([7..8, 0..7]));
    assert_eq!(
        stale.read::<i32>(region([-1..8, 0..1])).unwrap(),
        [8, 0, 1000, 2000, 3000, 1, 1, 9, 2]
    );
    other.apply(&Change::translate(&[5, 0])).unwrap();
    refused(stale.grow_to(&region([9..10, 0..1]), None), Conflict, &["translated", "refresh"]);
}

#[test]
fn a_rectilinear_grid_is_appended_to_under_an_offset() {
    let store = Store::memory();
    Array::builder(&[6, 4], DataType::Int32).create(&store).unwrap();
    let edges = |shapes| {
        let configuration = json!({"kind": "inline", "chunk_shapes": shapes});
        json!({"name": "rectilinear", "configuration": configuration})
    };
    let mut array = patch(&store, json!({"chunk_grid": edges(json!([[1, [2, 2], 3], 3]))}));
    array.write(array.bounds(), &ramp(array.bounds())).unwrap();
    array.append(0, &ramp(&region([6..12, 0..4]))).unwrap();
    assert_eq!(document(&store)["chunk_grid"], edges(json!([[1, [2, 2], [3, 3]], 3])));
    refused(array.apply(&Change::grow(0, 1, 0)), InvalidInput, &["rectilinear", "copy"]);
    array.apply(&Change::translate(&[-5, 0])).unwrap();
    array.append(0, &ramp(&region([12..16, 0..4]))).unwrap();
    assert_eq!(
        document(&store)["chunk_grid"]["configuration"]["base_chunk_grid"],
        edges(json!([[1, [2, 2], [3, 4]], 3]))
    );
    assert_eq!(all(&Array::open(&store).unwrap()), ramp(&region([0..16, 0..4])));
}

#[test]
fn coordinates_reach_both_limits() {
    const LIMIT: i64 = 1 << 62;
    let builder =
        Array::builder(&[1 << 63], DataType::Int32).lower(&[-LIMIT]).chunks(&[3]).shards(&[9]);
    let mut array = builder.create(&Store::memory()).unwrap();
    for end in [-LIMIT..-LIMIT + 2, LIMIT - 2..LIMIT] {
        array.write(region([end.clone()]), &[1, 2]).unwrap();
        assert_eq!(array.read::<i32>(region([end])).unwrap(), [1, 2]);
    }
    for change in
        [Change::grow(0, 1, 0), Change::grow(0, 0, u64::MAX), Change::translate(&[i64::MIN])]
    {
        refused(array.apply(&change), InvalidInput, &["2^62"]);
    }
    refused(array.read::<i32>(array.bounds()), InvalidInput, &["memory"]);
    array.apply(&Change::trim(0, 1, 1)).unwrap();
    assert_eq!(array.usage().unwrap().objects, 2);
}
