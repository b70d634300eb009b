//! One suite that every kind of store must pass.

use ambizarr::{Array, Change, CopyOptions, DataType, ErrorKind::*, Group, Node, Store};

use crate::support::*;

fn conforms(store: &Store) {
    keeps_objects(store);
    swaps_atomically(store);
    deletes_many(store);
    holds_arrays(store);
    replaces_and_shares_arrays(store);
}

fn keeps_objects(store: &Store) {
    let object = store.child("odd name #1 %20+é").unwrap();
    assert_eq!(object.get("d/key").unwrap(), None);
    for content in ["", "one"] {
        put(&object, "d/key", content);
        assert_eq!(object.get("d/key").unwrap().unwrap(), content.as_bytes());
    }
    object.update("d/key", |_| Ok(None)).unwrap();
    object.update("d/never", |_| Ok(None)).unwrap();
    put(&object, "d/deeper/key", "x");
    put(&object, "dd", "x");
    assert_eq!(object.names("d").unwrap(), ["key"]);
    assert_eq!(object.folders().unwrap(), ["d"]);
    refused(object.delete("../outside"), InvalidInput, &["../outside"]);
}

fn swaps_atomically(store: &Store) {
    let count = |stored: Option<&[u8]>| Ok(Some([stored.unwrap_or_default(), b"."].concat()));
    std::thread::scope(|scope| {
        for _ in 0..4 {
            scope.spawn(|| (0..10).for_each(|_| store.update("counter", count).unwrap()));
        }
    });
    assert_eq!(store.get("counter").unwrap().unwrap().len(), 40);
    let fails = |_: Option<&[u8]>| Err(ambizarr::Error::new(Corrupt, "no"));
    refused(store.update("counter", fails), Corrupt, &["counter"]);
    assert_eq!(store.get("counter").unwrap().unwrap().len(), 40);
}

fn deletes_many(store: &Store) {
    ["a", "a2", "b & <c>", "d"].iter().for_each(|name| put(store, &format!("many/{name}"), "x"));
    store.delete_many(["many/a", "many/absent", "many/b & <c>"]).unwrap();
    store.delete_many([""; 0]).unwrap();
    store.delete("many/absent").unwrap();
    assert_eq!(store.names("many").unwrap(), ["a2", "d"]);
}

fn replaces_and_shares_arrays(store: &Store) {
    let [first, twin] = ["first", "twin"].map(|name| store.child(name).unwrap());
    let builder = Array::builder(&[4], DataType::Int32).chunks(&[2]);
    for place in [&first, &twin] {
        builder.create(place).unwrap();
    }
    let array = Array::open(&first).unwrap();
    array.write(array.bounds(), &[1, 2, 3, 4]).unwrap();
    let options = CopyOptions::default().link(true).overwrite(true);
    array.copy_to(&twin, &options).unwrap();
    let twin = Array::open(&twin).unwrap();
    array.write(region([0..1]), &[5]).unwrap();
    twin.write(region([3..4]), &[6]).unwrap();
    assert_eq!([all(&array), all(&twin)], [[5, 2, 3, 4], [1, 2, 3, 6]]);
}

fn holds_arrays(store: &Store) {
    let group = Group::create(&store.child("g").unwrap(), Default::default(), false).unwrap();
    for (name, shards) in [("flat", None), ("sharded", Some([4, 4]))] {
        let place = group.store().child(name).unwrap();
        let builder = Array::builder(&[12, 4], DataType::Int32).lower(&[-6, 0]).chunks(&[2, 2]);
        let builder = shards.iter().fold(builder, |builder, shards| builder.shards(shards));
        let mut array = builder.create(&place).unwrap();
        refused(builder.create(&place), AlreadyExists, &[name]);
        array.write(array.bounds(), &ramp(array.bounds())).unwrap();
        array.write(region([0..4, 0..4]), &[0; 16]).unwrap();
        array.apply(&Change::trim(0, 5, 1)).unwrap();
        array.apply(&Change::grow(0, 1, 1)).unwrap();
        assert_eq!(
            array.read::<i32>(region([-2..6, 1..2])).unwrap(),
            [0, -999, 0, 0, 0, 0, 4001, 0]
        );
        assert!(array.verify(false).unwrap().is_empty());
    }
    assert_eq!(group.members().unwrap().keys().collect::<Vec<_>>(), ["flat", "sharded"]);
    Node::Group(group).delete().unwrap();
    refused(Array::open(&store.child("g/flat").unwrap()), NotFound, &["g/flat"]);
    assert!(store.names("g/flat/c/2").unwrap().is_empty());
}

#[test]
fn memory() {
    conforms(&Store::memory());
}

#[test]
fn disk() {
    let directory = tempfile::tempdir().unwrap();
    conforms(&Store::open(directory.path().join("new/below")).unwrap());
}

#[test]
fn s3() {
    let Some(endpoint) = setting("AMBIZARR_TEST_S3") else { return };
    let options =
        Store::options().storage_option("endpoint", endpoint).storage_option("region", "us-east-1");
    let options = options
        .storage_option("access_key_id", "dummy-access-key")
        .storage_option("secret_access_key", "dummy-secret-key");
    conforms(&options.open(format!("s3://tests/conformance-{}", std::process::id())).unwrap());
}

#[test]
fn an_old_handle_copies_all_of_the_array_that_replaced_its_own() {
    let (store, builder) =
        (Store::memory(), |length| Array::builder(&[length], DataType::Int32).chunks(&[2]));
    let old = builder(2).create(&store).unwrap();
    let new = builder(4).overwrite(true).create(&store).unwrap();
    new.write(new.bounds(), &[1, 2, 3, 4]).unwrap();
    assert_eq!(all(&old.copy_to(&Store::memory(), &CopyOptions::default()).unwrap()), [1, 2, 3, 4]);
}
