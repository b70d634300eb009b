//! Each operation of the store fails in turn, before and after it takes effect, and all later ones
//! with it. The store must then hold only old and new values, and a mixture must fail `verify`. The
//! remedies that are named must lead to the new data.

use std::collections::BTreeMap;

use ambizarr::internal::probe::{Op, Probe};
use ambizarr::{
    Array, Change, CopyOptions, DataType, ErrorKind, Finding, Form, Group, JsonObject, Node,
    Problem, Region, Remedy, Result, Store,
};
use ambizarr_mdio::segy::Import;
use ambizarr_ome::{Downsample, Ingest, Volume, VolumeOptions};
use ambizarr_tree::Tree;

use crate::samples;

/// Every array's bounds, and its elements that are not fill.
#[derive(Debug, Default, PartialEq)]
struct Contents {
    bounds: BTreeMap<String, Region>,
    elements: BTreeMap<(String, Vec<i64>), Vec<u8>>,
    statistics: Option<serde_json::Value>,
}

fn contents(store: &Store) -> Contents {
    let nodes = match Node::open(store) {
        Err(error) if error.kind() == ErrorKind::NotFound => BTreeMap::new(),
        Ok(Node::Group(group)) => group.descendants().unwrap(),
        array => [(String::new(), array.unwrap())].into(),
    };
    let mut found = Contents::default();
    for (path, node) in nodes {
        let Node::Array(array) = node else { continue };
        let (bounds, fill) = (array.bounds(), array.fill_value());
        let places = bounds.blocks(&array.origin(), &[&vec![1; bounds.rank()]], 1);
        let bytes = array.read_bytes(bounds).unwrap();
        let stored = places.zip(bytes.chunks(fill.len())).filter(|(_, element)| *element != fill);
        found.elements.extend(
            stored.map(|(at, element)| ((path.clone(), at.lower().to_vec()), element.to_vec())),
        );
        found.statistics = found.statistics.or(array.attributes().get("statsV1").cloned());
        found.bounds.insert(path, bounds.clone());
    }
    found
}

fn findings(store: &Store, repair: bool) -> Vec<Finding> {
    match ambizarr_tree::verify(store, repair) {
        Err(error) if error.kind() == ErrorKind::NotFound => Vec::new(),
        findings => findings.unwrap(),
    }
}

/// What a failure may leave without `verify` saying so.
#[derive(Clone, Copy, PartialEq)]
enum Leaves {
    /// Some objects old and some new, as a write across shards may.
    Mixture,
    OldOrNew,
}

/// Runs what a remedy says, as a front would. `store` is the root of all paths.
fn follow(store: &Store, remedy: &Remedy) -> Result<()> {
    let at = |path: &str| {
        store.below(path.strip_prefix(&store.to_string()).unwrap().trim_start_matches('/'))
    };
    match remedy.clone() {
        Remedy::Repair { path } => ambizarr_tree::verify(&at(&path)?, true).map(drop),
        Remedy::Resize { path, axis, lower, upper, allow_trim, form } => {
            let change = Change::resize(axis.as_str(), lower, upper).allow_trim(allow_trim);
            applying(change.form(form.map(|form| form.parse().unwrap())))(&at(&path)?)
        }
        Remedy::Repeat { command, sources, path, .. } if command == "segy import" => {
            Import::new(sources).add(true).run(&at(&path)?).map(drop)
        }
        // The caller repeats the work, which it always does with this.
        Remedy::Switch { name: "overwrite" | "replace", .. } => Ok(()),
        // The other way out that such a finding offers is to repeat the ingest.
        Remedy::Switch { name: "abandon", .. } => Ok(()),
        other => panic!("{other:?} was not expected"),
    }
}

fn sweep(leaves: Leaves, prepare: impl Fn(&Store), attempt: impl Fn(&Store) -> Result<()>) {
    let prepared = || {
        let store = Store::memory();
        prepare(&store);
        store
    };
    let (probe, store) = (Probe::default(), prepared());
    let old = contents(&store);
    attempt(&probe.wrap(&store)).unwrap();
    let is_write = |op: &Op| matches!(op, Op::Put | Op::Delete);
    let (new, operations) = (contents(&store), probe.take());
    assert_ne!(old, new);
    // Only a write has an effect to take.
    let cases = operations.iter().enumerate().flat_map(|(number, event)| {
        [(number, false)].into_iter().chain(is_write(&event.op).then_some((number, true)))
    });
    let mut recovered = None;
    for (number, takes_effect) in cases {
        let store = prepared();
        probe.fail_from(number, takes_effect);
        let outcome = attempt(&probe.wrap(&store));
        let (now, events) = (contents(&store), probe.take());
        let case = format!("{:?}: {outcome:?}", events.get(number));
        assert!(outcome.is_err() || now == new, "acknowledged, but not stored, at {case}");
        for place in
            old.elements.keys().chain(now.elements.keys()).filter(|_| leaves == Leaves::Mixture)
        {
            let value = now.elements.get(place);
            assert!(
                value == old.elements.get(place) || value == new.elements.get(place),
                "{place:?} at {case}"
            );
        }
        // Every other case goes by the error's remedies, and the rest by those of `verify`.
        let mut remedies = outcome.err().map_or(Vec::new(), |error| error.remedies().to_vec());
        // Failures after the same writes and with the same advice need only one recovery.
        let writes = events.iter().take(number).filter(|event| is_write(&event.op)).count();
        let advice = format!("{remedies:?}").replace(&store.to_string(), "");
        let state = Some((writes, takes_effect, advice));
        if std::mem::replace(&mut recovered, state.clone()) == state {
            continue;
        }
        if takes_effect || remedies.is_empty() {
            let found = findings(&store, false);
            assert!(
                leaves == Leaves::Mixture || now == old || now == new || !found.is_empty(),
                "looks whole at {case}"
            );
            remedies = found.iter().flat_map(|found| found.cause().remedies().to_vec()).collect();
            remedies.extend(
                found
                    .iter()
                    .any(|found| found.problem.is_repairable())
                    .then(|| Remedy::repair(&store)),
            );
        }
        for remedy in &remedies {
            match follow(&store, remedy) {
                Err(error) if error.kind() == ErrorKind::NotFound && now == Contents::default() => {
                }
                followed => {
                    followed.unwrap_or_else(|error| panic!("{remedy}: {error}, after {case}"))
                }
            }
        }
        let now = contents(&store);
        assert!(leaves == Leaves::Mixture || now == old || now == new, "{remedies:?} after {case}");
        if now != new || leaves == Leaves::Mixture {
            attempt(&store).unwrap_or_else(|error| panic!("{error}, after {case}"));
        }
        assert_eq!(contents(&store), new, "{case}");
        // The work may have been done but for the removal of its record.
        let left = findings(&store, true);
        assert!(
            left.iter().all(|found| found.repaired && found.problem == Problem::Unfinished),
            "{left:?} after {case}"
        );
        assert!(findings(&store, false).is_empty(), "{case}");
    }
}

fn create(store: &Store, shape: &[u64]) {
    let builder = Array::builder(shape, DataType::UInt8)
        .chunks(&vec![2; shape.len()])
        .shards(&vec![4; shape.len()]);
    let array =
        builder.dimension_names(["t", "x"].into_iter().take(shape.len())).create(store).unwrap();
    array.write(array.bounds(), &vec![1u8; shape.iter().product::<u64>() as usize]).unwrap();
}

pub fn array(store: &Store) {
    create(store, &[9, 6]);
}

pub fn group(store: &Store) {
    let listed = br#"{"zarr_format": 3, "node_type": "group",
        "consolidated_metadata": {"kind": "inline", "must_understand": false, "metadata": {}}}"#;
    store.update("zarr.json", |_| Ok(Some(listed.to_vec()))).unwrap();
    create(&store.child("data").unwrap(), &[9, 6]);
    create(&store.child("t").unwrap(), &[9]);
}

fn volume_options() -> VolumeOptions {
    VolumeOptions::default().chunks([1, 4, 4]).shards([2, 8, 8]).levels(3)
}

pub fn volume(store: &Store) {
    let mut volume = Volume::create(store, DataType::UInt8, &volume_options()).unwrap();
    volume.write(&Region::new([0..5, 0..5, 0..6]).unwrap(), &[9u8; 150]).unwrap();
}

pub fn nested(store: &Store) {
    Group::create(store, JsonObject::new(), false).unwrap();
    volume(&store.child("cell").unwrap());
    applying(Change::grow("z", 3, 0))(&store.child("cell").unwrap()).unwrap();
}

pub fn applying(change: Change) -> impl Fn(&Store) -> Result<()> {
    move |store| Tree::open(store)?.apply(&change).map(drop)
}

#[test]
fn write_and_batch() {
    let write = |store: &Store| Array::open(store)?.write(Region::new([0..7, 0..5])?, &[2u8; 35]);
    sweep(Leaves::Mixture, array, write);
    let batch = |store: &Store| {
        let mut array = Array::open(store)?;
        let batch = array.batch(8).grow(true);
        [3, -5, 10]
            .into_iter()
            .try_for_each(|t| batch.write(&Region::new([t..t + 1, 0..6])?, &[3u8; 6]))?;
        array.commit(batch).map(drop)
    };
    sweep(Leaves::Mixture, array, batch);
}

#[test]
fn changing_an_array() {
    for change in [Change::grow(0, 3, 1), Change::trim(0, 1, 2)] {
        sweep(Leaves::OldOrNew, array, applying(change));
    }
}

#[test]
fn changing_a_group() {
    for change in [Change::grow("t", 3, 1), Change::trim("t", 5, 0), Change::translate(&[7, 0])] {
        sweep(Leaves::OldOrNew, group, applying(change));
    }
}

#[test]
fn growing_a_nested_volume() {
    let grow = applying(Change::grow("z", 3, 1));
    sweep(Leaves::OldOrNew, nested, |store| grow(&store.child("cell")?));
}

#[test]
fn trimming_a_volume() {
    sweep(Leaves::OldOrNew, volume, applying(Change::trim("z", 1, 2)));
}

#[test]
fn translating_a_volume() {
    sweep(Leaves::OldOrNew, volume, applying(Change::translate(&[4, 0, -8])));
}

#[test]
fn writing_beside_a_missing_section() {
    let section = Region::new([7..8, 0..5, 0..6]).unwrap();
    sweep(Leaves::Mixture, volume, |store| Volume::open(store)?.write(&section, &[30u8; 30]));
}

#[test]
fn changing_the_method_of_a_pyramid() {
    let spotted = |store: &Store| {
        volume(store);
        let spot = Region::new([1..2, 2..3, 3..4]).unwrap();
        Volume::open(store).unwrap().write(&spot, &[200u8]).unwrap();
    };
    sweep(Leaves::OldOrNew, spotted, |store| Volume::open(store)?.set_downsample(Downsample::Max));
}

#[test]
fn copying() {
    let source = Store::memory();
    nested(&source);
    let options = CopyOptions::default().form(Form::Plain).overwrite(true);
    let copy = |store: &Store| Tree::open(&source)?.copy_to(store, &options).map(drop);
    sweep(Leaves::OldOrNew, |_| {}, copy);
    sweep(Leaves::OldOrNew, group, copy);
}

#[test]
fn a_trim_is_finished_beside_growth_at_the_other_end() {
    let (probe, store) = (Probe::default(), Store::memory());
    let trim = applying(Change::trim("t", 5, 0));
    let (counted, whole) = (Probe::default(), Store::memory());
    [&store, &whole].into_iter().for_each(group);
    trim(&counted.wrap(&whole)).unwrap();
    let first_cut = counted
        .take()
        .iter()
        .position(|event| event.bytes > 0 && event.key == "data/zarr.json" && event.op == Op::Put);
    probe.fail_from(first_cut.unwrap(), true);
    assert!(trim(&probe.wrap(&store)).is_err());
    let times = || Group::open(&store).unwrap().array("t").unwrap();
    times().append(0, &[7u8]).unwrap();
    let left: Vec<_> = findings(&store, true).into_iter().filter(|found| !found.repaired).collect();
    assert_eq!(times().read::<u8>(times().bounds()).unwrap(), [1, 1, 1, 1, 7]);
    assert_eq!(left.iter().map(|found| found.problem).collect::<Vec<_>>(), [Problem::Disagreement]);
    follow(&store, &left[0].cause().remedies()[0]).unwrap();
    assert!(findings(&store, false).is_empty());
}

#[test]
fn ingest() {
    let folder = tempfile::tempdir().unwrap();
    for z in [-3, -1, 5] {
        std::fs::write(folder.path().join(format!("z{z}.npy")), samples::npy(6, 6, 9)).unwrap();
    }
    let ingest = |store: &Store| {
        Ingest::new([folder.path()]).options(volume_options().levels(4)).run(store).map(drop)
    };
    sweep(Leaves::Mixture, volume, ingest);
}

#[test]
fn importing() {
    let folder = tempfile::tempdir().unwrap();
    let [first, second] = [5..8, 1..6].map(|inlines| {
        let path = folder.path().join(format!("{}.sgy", inlines.start));
        std::fs::write(&path, samples::segy(inlines)).map(|()| path).unwrap()
    });
    let create = |store: &Store| {
        drop(Import::new([&first]).chunks(&[2, 3, 4]).shards(&[4, 3, 4]).run(store).unwrap())
    };
    let add = |store: &Store| Import::new([&second]).add(true).run(store).map(drop);
    sweep(Leaves::OldOrNew, create, add);
    let replace = |store: &Store| {
        Import::new([&second]).chunks(&[8, 4, 4]).overwrite(true).run(store).map(drop)
    };
    sweep(Leaves::OldOrNew, |_| {}, replace);
}
