use ambizarr::internal::probe::Op;
use ambizarr::internal::{Destination, Gate, Purpose, copy_nodes, no_marks};
use ambizarr::{
    Array, Change, CopyOptions, DataType, ErrorKind::*, Form, Group, Node, PlainView, Store,
};
use serde_json::json;

use crate::support::*;

/// A consolidated time series: `data` over time and x, with a coordinate for each.
pub fn series(store: &Store) -> Group {
    let listing = json!({"kind": "inline", "must_understand": false, "metadata": {}});
    put(
        store,
        "zarr.json",
        json!({"zarr_format": 3, "node_type": "group", "consolidated_metadata": listing})
            .to_string(),
    );
    for (name, shape, chunks, names) in [
        ("data", &[6, 4][..], &[2, 2][..], &["time", "x"][..]),
        ("time", &[6], &[3], &["time"]),
        ("x", &[4], &[4], &["x"]),
    ] {
        let builder = Array::builder(shape, DataType::Int32)
            .chunks(chunks)
            .dimension_names(names.iter().copied());
        let array = builder.fill_value(-1).create(&store.child(name).unwrap()).unwrap();
        array.write(array.bounds(), &ramp(array.bounds())).unwrap();
    }
    Group::open(store).unwrap()
}

#[track_caller]
pub fn assert_consolidated(store: &Store) {
    for name in ["data", "time", "x"] {
        assert_eq!(
            document(store)["consolidated_metadata"]["metadata"][name],
            document(&store.child(name).unwrap())
        );
    }
}

#[test]
fn a_dimension_grows_with_one_write_for_each_array_between_two_of_the_group() {
    let (probe, store) = probed();
    let group = series(&store);
    probe.take();
    let outcomes = group.apply(&Change::grow("time", 3, 0)).unwrap();
    let written: Vec<_> =
        ops(&probe).into_iter().filter(|event| event.0 == Op::Put).map(|event| event.1).collect();
    assert_eq!(written, ["zarr.json", "data/zarr.json", "time/zarr.json", "zarr.json"]);
    assert_eq!(outcomes["time"].after, region([-3..6]));
    assert_eq!(group.array("x").unwrap().form(), Form::Plain);
    assert_consolidated(&store);

    group.apply(&Change::trim("time", 4, 1)).unwrap();
    group.apply(&Change::translate(&[10, 0])).unwrap();
    group.apply(&Change::convert(Form::Bounds)).unwrap();
    let time = group.array("time").unwrap();
    assert_eq!((time.bounds(), all(&time)), (&region([11..15]), vec![1, 2, 3, 4]));
    assert_consolidated(&store);
}

#[test]
fn a_change_that_one_array_refuses_changes_none() {
    let (probe, store) = probed();
    let group = series(&store);
    probe.take();
    refused(
        group.apply(&Change::grow("time", 2, 0).form(Form::OffsetKeys)),
        InvalidInput,
        &["/time", "whole chunks"],
    );
    refused(group.apply(&Change::grow("depth", 2, 0)), InvalidInput, &["`depth`", "time, x"]);
    assert!(ops(&probe).iter().all(|event| event.0 != Op::Put));
}

#[test]
fn arrays_that_disagree_name_the_resize_that_finishes() {
    let (directory, store) = on_disk();
    let group = series(&store);
    // Opened by its own path, an array still keeps the group above it true.
    let mut data = Array::open(&Store::open(directory.path().join("data")).unwrap()).unwrap();
    data.apply(&Change::grow(0, 2, 0)).unwrap();
    assert_consolidated(&store);
    refused(
        group.apply(&Change::grow("time", 2, 0)),
        Conflict,
        &[r#"resize("time", Some(-2), Some(6))"#],
    );
    group.apply(&Change::resize("time", Some(-2), Some(6))).unwrap();
    assert_eq!(group.array("time").unwrap().bounds(), &region([-2..6]));
}

#[test]
fn a_plain_copy_and_the_plain_view_hold_the_same_elements() {
    for before in [1, 6] {
        let group = series(&Store::memory());
        group.apply(&Change::grow("time", before, 1)).unwrap();
        let copied = Store::memory();
        let mut nodes = group.descendants().unwrap();
        nodes.insert(String::new(), Node::Group(Group::open(group.store()).unwrap()));
        let options = CopyOptions::default().form(Form::Plain).shards(Some(&[4, 4]));
        let (gate, ()) = Gate::open(group.store(), Purpose::Export, no_marks, |_| Ok(())).unwrap();
        let destination = Destination::open(group.store(), &copied, &options, false).unwrap();
        copy_nodes(&gate, &nodes, &destination, &()).unwrap();
        assert_consolidated(&copied);
        assert_eq!(Group::open(&copied).unwrap().array("time").unwrap().shards(), None);

        let (view, viewed) = (PlainView::new(Node::Group(group.clone())).unwrap(), Store::memory());
        group.apply(&Change::grow("time", 5, 0)).unwrap();
        for key in ["data/zarr.json".to_owned()].into_iter().chain(view.chunk_keys("data").unwrap())
        {
            view.get(&key).unwrap().inspect(|bytes| put(&viewed, &key, bytes));
        }
        for store in [copied, viewed] {
            let plain = Array::open(&store.child("data").unwrap()).unwrap();
            let expected =
                [vec![-1; 4 * before as usize], ramp(&region([0..6, 0..4])), vec![-1; 4]].concat();
            assert_eq!((plain.form(), all(&plain)), (Form::Plain, expected));
        }
        for key in [
            "data/c/-1/0",
            "data/c/99/0",
            "data/c/00/0",
            "data/c/0",
            "other/zarr.json",
            "../zarr.json",
        ] {
            assert_eq!(view.get(key).unwrap(), None, "{key}");
        }
    }
}
