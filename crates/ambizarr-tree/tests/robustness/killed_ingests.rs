//! An ingest dies at each operation of its store. A copy then has the old data or the new, or is
//! refused. A repair stores everything or asks for a repeat, and a repeat leaves nothing to report.

use std::collections::BTreeMap;
use std::path::Path;

use ambizarr::internal::probe::{Op, Probe};
use ambizarr::{CopyOptions, Node, Result, Store};
use ambizarr_ome::{Ingest, Volume, VolumeOptions};
use ambizarr_tree::{Tree, verify};

use crate::samples;

/// The channels' names, and the elements of every array.
type Contents = (Vec<Option<String>>, BTreeMap<String, Vec<u8>>);

fn contents(store: &Store) -> Result<Contents> {
    let (volume, mut arrays) = (Volume::open(store)?, BTreeMap::new());
    for (path, node) in volume.group().descendants()? {
        if let Node::Array(array) = node {
            arrays.insert(path, array.read_bytes(array.bounds())?);
        }
    }
    Ok((volume.channel_names(), arrays))
}

fn ingest(folder: &Path, names: &[&str]) -> Ingest {
    for name in names {
        std::fs::write(folder.join(name), samples::npy(2, 2, 9)).unwrap();
    }
    let options = VolumeOptions::default().chunks([8, 2, 2]).shards([256, 2, 2]).levels(2);
    Ingest::new(names.iter().map(|name| folder.join(name))).options(options)
}

fn sweep(before: Option<Ingest>, killed: Ingest) {
    let prepared = || {
        let store = Store::memory();
        before.iter().for_each(|ingest| drop(ingest.run(&store).unwrap()));
        store
    };
    let (probe, whole) = (Probe::default(), prepared());
    let old = contents(&whole).ok();
    killed.run(&probe.wrap(&whole)).unwrap();
    let (new, events) = (contents(&whole).ok(), probe.take());
    // Dying at a read leaves what dying at the next write does.
    let writes =
        events.iter().enumerate().filter(|(_, event)| matches!(event.op, Op::Put | Op::Delete));
    for (number, is_repaired) in writes.flat_map(|(number, _)| [(number, false), (number, true)]) {
        let store = prepared();
        probe.fail_from(number, true);
        _ = killed.run(&probe.wrap(&store));
        let case = format!("after {:?}", probe.take().get(number));
        let copy = Store::memory();
        if Tree::open(&store).and_then(|tree| tree.copy_to(&copy, &CopyOptions::default())).is_ok()
        {
            assert!([&old, &new].contains(&&contents(&copy).ok()), "a mixture is copied {case}");
        }
        if is_repaired && verify(&store, true).is_ok_and(|all| all.iter().all(|own| own.repaired)) {
            assert!([&old, &new].contains(&&contents(&store).ok()), "a mixture passes {case}");
        }
        killed.run(&store).unwrap_or_else(|error| panic!("{error}, {case}"));
        assert_eq!(contents(&store).ok(), new, "{case}");
        let left = verify(&store, false).unwrap();
        assert!(left.is_empty(), "{left:?} {case}");
    }
}

#[test]
fn a_new_volume_over_two_pages_of_records() {
    let folder = tempfile::tempdir().unwrap();
    sweep(None, ingest(folder.path(), &["z-1.npy", "z2.npy"]));
}

#[test]
fn a_label() {
    let folder = tempfile::tempdir().unwrap();
    let image = ingest(folder.path(), &["z0.npy", "z1.npy"]);
    sweep(Some(image.clone()), image.label("cells"));
}

#[test]
fn a_new_channel() {
    let folder = tempfile::tempdir().unwrap();
    let channel = |name| ingest(folder.path(), &[name]).pattern("{c}_z{z}.npy");
    sweep(Some(channel("dapi_z0.npy")), channel("gfp_z0.npy"));
}
