//! Whatever hands data on gives the old data or the new, or refuses: after a command was killed at
//! any operation of its store, and while its source is overwritten or deleted.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use ambizarr::internal::probe::{Op, Probe};
use ambizarr::internal::{Draft, Work};
use ambizarr::{
    Array, Change, CopyOptions, DataType, ErrorKind, Form, Group, JsonObject, Node, Problem,
    Remedy, Result, Store,
};
use ambizarr_mdio::Dataset;
use ambizarr_mdio::segy::{Export, Import};
use ambizarr_ome::{Ingest, VolumeOptions};
use ambizarr_tree::Tree;
use serde_json::json;

use crate::faults::{applying, array, group, nested, volume};
use crate::samples;

/// What a consumer hands on: bounds and elements, or an object or file, by name.
type Output = BTreeMap<String, Vec<u8>>;
type Consumer = fn(&Store) -> Result<Output>;

const CONSUMERS: [(&str, Consumer); 5] = [
    ("copy", copy),
    ("view", view),
    ("read", read),
    ("copy of a member", |store| copy(&first_array(store)?)),
    ("segy export", segy_export),
];

fn elements(array: &Array) -> Result<Vec<u8>> {
    Ok([array.bounds().to_string().into_bytes(), array.read_bytes(array.bounds())?].concat())
}

fn arrays(store: &Store) -> Result<BTreeMap<String, Array>> {
    let nodes = match Node::open(store)? {
        Node::Group(group) => group.descendants()?,
        array => [(String::new(), array)].into(),
    };
    let array =
        |(path, node)| if let Node::Array(array) = node { Some((path, array)) } else { None };
    Ok(nodes.into_iter().filter_map(array).collect())
}

fn first_array(store: &Store) -> Result<Store> {
    let names = ["0", "cell/0", "amplitude", "data"].map(|name| store.child(name).unwrap());
    Ok(names.into_iter().find(|own| Array::open(own).is_ok()).unwrap_or(store.clone()))
}

fn copy(store: &Store) -> Result<Output> {
    let destination = Store::memory();
    if let Err(error) =
        Tree::open(store).and_then(|tree| tree.copy_to(&destination, &CopyOptions::default()))
    {
        assert!(destination.folders().unwrap().is_empty() && Node::open(&destination).is_err());
        return Err(error);
    }
    let findings = ambizarr_tree::verify(&destination, false).unwrap();
    assert!(findings.is_empty(), "{findings:?}");
    Ok(arrays(&destination)?
        .iter()
        .map(|(path, own)| (path.clone(), elements(own).unwrap()))
        .collect())
}

/// The view's arrays, as `serve`, `zarr_store` and xarray read them.
fn view(store: &Store) -> Result<Output> {
    let view = Tree::view_at(store, None)?;
    let arrays = view.paths().filter_map(|path| Some((path, view.array(path)?)));
    arrays.map(|(path, array)| Ok((path.to_owned(), elements(array)?))).collect()
}

fn read(store: &Store) -> Result<Output> {
    let (gate, _, array) = Tree::open_for_export(&first_array(store)?, None)?;
    let elements = elements(&array)?;
    gate.confirm().map(|_| [(String::new(), elements)].into())
}

fn segy_export(store: &Store) -> Result<Output> {
    let (dataset, folder) = (Dataset::open(store)?, tempfile::tempdir().unwrap());
    let path = folder.path().join("out.sgy");
    let exported = Export::default().sync(false).run(&dataset, &path);
    assert_eq!(exported.is_ok(), path.exists());
    exported.map(|_| [(String::new(), std::fs::read(path).unwrap())].into())
}

fn outputs(store: &Store) -> Vec<Option<Output>> {
    CONSUMERS.iter().map(|(_, consume)| consume(store).ok()).collect()
}

/// What is to be done after a kill.
#[derive(Clone, Copy, PartialEq)]
enum Then {
    /// Running the command again must finish it, and leave nothing to report.
    Repeat,
    /// The command is relative, and `faults.rs` follows its remedies.
    Nothing,
}

/// Kills `command` after each of its writes in turn, and gives the store to every consumer.
fn kill_everywhere(then: Then, prepare: impl Fn(&Store), command: impl Fn(&Store) -> Result<()>) {
    let prepared = || {
        let store = Store::memory();
        prepare(&store);
        store
    };
    let (probe, store) = (Probe::default(), prepared());
    let old = outputs(&store);
    command(&probe.wrap(&store)).unwrap();
    let (new, events) = (outputs(&store), probe.take());
    let writes =
        events.iter().enumerate().filter(|(_, own)| matches!(own.op, Op::Put | Op::Delete));
    for (number, event) in writes {
        let store = prepared();
        probe.fail_from(number, true);
        _ = command(&probe.wrap(&store));
        let now = outputs(&store);
        for (at, (name, _)) in CONSUMERS.iter().enumerate() {
            let is_right = [&None, &old[at], &new[at]].contains(&&now[at]);
            assert!(is_right, "{name} handed on a mixture after {event:?}: {:?}", now[at]);
        }
        let is_clean = || ambizarr_tree::verify(&store, false).is_ok_and(|found| found.is_empty());
        if then == Then::Repeat {
            // A kill after the very last write leaves a finished node, which is never replaced unasked.
            if let Err(error) = command(&store) {
                assert!(
                    error.kind() == ErrorKind::AlreadyExists && now == new,
                    "{error} after {event:?}"
                );
            }
            assert!(outputs(&store) == new, "the repeat after {event:?} gave other data");
            assert!(is_clean(), "{:?} after {event:?}", ambizarr_tree::verify(&store, false));
        }
    }
}

fn series(store: &Store) {
    let group = Group::create(store, JsonObject::new(), false).unwrap();
    for (name, data_type) in
        [("data", DataType::Float32), ("t", DataType::Int32), ("u", DataType::Float32)]
    {
        let builder = Array::builder(&[0], data_type).chunks(&[2]).dimension_names(["t"]);
        builder.create(&store.child(name).unwrap()).unwrap();
    }
    writing(&[10, 11, 12], 1.0)(group.store()).unwrap();
}

fn writing(labels: &[i32], value: f32) -> impl Fn(&Store) -> Result<()> {
    move |store| {
        Group::open(store)?.series("t").write(labels, |stage| {
            ["data", "u"].iter().try_for_each(|name| stage.write(name, &vec![value; labels.len()]))
        })
    }
}

fn copying(source: &Store, overwrite: bool) -> impl Fn(&Store) -> Result<()> + Send + use<> {
    let (source, options) = (source.clone(), CopyOptions::default().overwrite(overwrite));
    move |store| Tree::open(&source)?.copy_to(store, &options).map(drop)
}

fn stored(prepare: impl Fn(&Store)) -> Store {
    let store = Store::memory();
    prepare(&store);
    store
}

/// The same layout as `prepare` gives, with other elements.
fn altered(prepare: impl Fn(&Store)) -> Store {
    let store = stored(prepare);
    for array in arrays(&store).unwrap().values() {
        array.write(array.bounds(), &vec![5u8; array.bounds().size() as usize]).unwrap();
    }
    store
}

fn swaths(folder: &Path) -> [PathBuf; 2] {
    [5..8, 1..5].map(|inlines| {
        let path = folder.join(format!("{}.sgy", inlines.start));
        std::fs::write(&path, samples::segy(inlines)).map(|()| path).unwrap()
    })
}

#[test]
fn after_a_killed_change() {
    kill_everywhere(Then::Nothing, array, applying(Change::trim(0, 5, 1)));
    for change in [Change::grow("t", 3, 1), Change::trim("t", 5, 0), Change::translate(&[7, 0])] {
        kill_everywhere(Then::Nothing, group, applying(change));
    }
    for change in [Change::grow("z", 3, 1), Change::trim("z", 1, 2), Change::translate(&[4, 0, -8])]
    {
        kill_everywhere(Then::Nothing, volume, applying(change));
    }
    kill_everywhere(Then::Nothing, group, applying(Change::convert(Form::Bounds)));
}

#[test]
fn after_a_killed_series_write() {
    kill_everywhere(Then::Nothing, series, writing(&[13, 14, 15], 2.0));
    kill_everywhere(Then::Nothing, series, writing(&[9, 10, 11, 12], 2.0));
}

#[test]
fn after_a_killed_copy() {
    kill_everywhere(Then::Repeat, |_| {}, copying(&stored(nested), false));
    kill_everywhere(Then::Repeat, group, copying(&altered(group), true));
    let over_a_member = copying(&altered(array), true);
    kill_everywhere(Then::Repeat, group, |store| over_a_member(&store.child("data")?));
}

#[test]
fn after_a_killed_deletion() {
    kill_everywhere(Then::Nothing, array, |store| Node::open(store)?.delete());
}

#[test]
fn after_a_killed_upgrade() {
    let v2 = |store: &Store| {
        let options = CopyOptions::default().zarr_format(2);
        Tree::open(&stored(nested)).unwrap().copy_to(store, &options).unwrap();
    };
    kill_everywhere(Then::Repeat, v2, |store| ambizarr_tree::upgrade(store).map(drop));
}

#[test]
fn after_a_killed_import() {
    let folder = tempfile::tempdir().unwrap();
    let [first, second] = swaths(folder.path());
    let create = |store: &Store| Import::new([&first]).chunks(&[4, 3, 4]).run(store).map(drop);
    kill_everywhere(Then::Repeat, |_| {}, create);
    let add = |store: &Store| Import::new([&second]).add(true).run(store).map(drop);
    kill_everywhere(Then::Repeat, |store| create(store).unwrap(), add);
}

#[test]
fn after_a_killed_ingest() {
    let folder = tempfile::tempdir().unwrap();
    for z in [-3, -1, 5] {
        std::fs::write(folder.path().join(format!("z{z}.npy")), samples::npy(5, 6, 7)).unwrap();
    }
    let options = VolumeOptions::default().chunks([1, 4, 4]).shards([2, 8, 8]).levels(3);
    let ingest =
        |store: &Store| Ingest::new([folder.path()]).options(options.clone()).run(store).map(drop);
    kill_everywhere(Then::Repeat, |_| {}, ingest);
    kill_everywhere(Then::Repeat, volume, ingest);
}

/// Has `writer` run just before each operation of each consumer: once whole, and once up to one of
/// its deletions, which take turns.
fn overlap(prepare: fn(&Store), writer: impl Fn(&Store) -> Result<()> + Clone + Send + 'static) {
    let (counter, store) = (Probe::default(), stored(prepare));
    let old = outputs(&store);
    writer(&counter.wrap(&store)).unwrap();
    let (new, events) = (outputs(&store), counter.take());
    let deletes = events.iter().enumerate().filter(|(_, event)| event.op == Op::Delete);
    let stops: Vec<_> = deletes.map(|(number, _)| number).collect();
    for (at, (name, consume)) in CONSUMERS.into_iter().enumerate().take(3) {
        _ = consume(&counter.wrap(&stored(prepare)));
        for number in 0..counter.take().len() {
            for stop in [usize::MAX, stops[number % stops.len()]] {
                let (store, reader, killer) = (stored(prepare), Probe::default(), Probe::default());
                let (writer, written) = (writer.clone(), killer.wrap(&store));
                killer.fail_from(stop, true);
                reader.before(number, move || _ = writer(&written));
                let output = consume(&reader.wrap(&store)).ok();
                let is_right = [&None, &old[at], &new[at]].contains(&&output);
                assert!(is_right, "{name}, overtaken at {number} up to {stop}, gave {output:?}");
            }
        }
    }
}

#[test]
fn during_an_overwrite() {
    for prepare in [array, group] {
        // A source that has grown must not pass for the same array, grown.
        for growth in [0, 4] {
            let source = altered(prepare);
            applying(Change::grow("t", 0, growth))(&source).unwrap();
            overlap(prepare, move |store| copying(&source, true)(store));
        }
    }
}

#[test]
fn during_a_deletion_or_a_trim() {
    overlap(array, |store| Node::open(store)?.delete());
    overlap(group, |store| applying(Change::trim("t", 5, 0))(store));
}

#[test]
fn growth_does_not_stop_a_copy() {
    let (probe, old) = (Probe::default(), copy(&stored(series)).unwrap());
    copy(&probe.wrap(&stored(series))).unwrap();
    for number in 0..probe.take().len() {
        let store = stored(series);
        let written = store.clone();
        probe.before(number, move || writing(&[13], 2.0)(&written).unwrap());
        let output = copy(&probe.wrap(&store)).unwrap();
        assert!(output == old || output == copy(&store).unwrap(), "at {number}");
    }
}

#[test]
fn running_work_is_shown_and_dead_work_is_not() {
    let store = stored(volume);
    let running = Work::new("survey", "a survey", &json!({})).begin(&store).unwrap();
    assert_eq!(view(&store).unwrap().len(), 3);
    drop(running);
    for consume in [view, copy, read] {
        let error = consume(&store).unwrap_err();
        assert!(error.to_string().contains("a survey is unfinished"), "{error}");
    }
}

#[test]
fn a_repair_leaves_a_running_draft_alone() {
    let folder = tempfile::tempdir().unwrap();
    for store in [Store::memory(), Store::open(folder.path().join("a")).unwrap()] {
        let draft = Draft::begin(&store, false, "a copy").unwrap();
        array(draft.store());
        let findings = ambizarr_tree::verify(&store, true).unwrap();
        assert_eq!(Vec::from_iter(findings.iter().map(|own| own.problem)), [Problem::UnderWay]);
        assert!(Draft::begin(&store, true, "a copy").is_err());
        draft.publish().unwrap();
        assert_eq!(copy(&store).unwrap(), copy(&stored(array)).unwrap());
    }
}

#[test]
fn a_broken_write_is_advised_a_repair_of_its_group() {
    let (probe, write) = (Probe::default(), writing(&[13, 14, 15], 2.0));
    write(&probe.wrap(&stored(series))).unwrap();
    let record = probe.take().iter().position(|own| own.op == Op::Put && own.key == "zarr.json");
    let store = stored(series);
    probe.fail_from(record.unwrap(), true);
    write(&probe.wrap(&store)).unwrap_err();
    for (verified, repair) in [("data", false), ("data", true), ("", false)] {
        let findings = ambizarr_tree::verify(&store.below(verified).unwrap(), repair).unwrap();
        let remedies = Vec::from_iter(findings.iter().flat_map(|own| own.cause().remedies()));
        assert_eq!(remedies, [&Remedy::repair(&store)]);
    }
    assert!(ambizarr_tree::verify(&store, true).unwrap().iter().all(|own| own.repaired));
    assert_eq!(Array::open(&store.child("u").unwrap()).unwrap().bounds().shape(), [6]);
}

#[test]
fn a_groups_trim_reads_its_record_once() {
    let bytes_read = |count: usize| {
        let (probe, store) = (Probe::default(), Store::memory());
        Group::create(&store, JsonObject::new(), false).unwrap();
        Group::create(&store.child("inner").unwrap(), JsonObject::new(), false).unwrap();
        for number in 0..count {
            array(&store.child(&format!("{}a{number}", ["", "inner/"][number % 2])).unwrap());
        }
        applying(Change::trim("t", 5, 0))(&probe.wrap(&store)).unwrap();
        probe.take().iter().filter(|own| own.op == Op::Read).map(|own| own.bytes).sum::<u64>()
    };
    assert!(bytes_read(80) < 5 * bytes_read(20));
}
