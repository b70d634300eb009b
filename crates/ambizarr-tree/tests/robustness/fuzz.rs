//! Mutation fuzzing of the parsers. Any outcome will do but a panic.
//!
//! Each target runs a few hundred seeded cases, or for `AMBIZARR_FUZZ_SECONDS`. A failure names its
//! seed; add that to the target's list to keep it as a test.

mod readers;

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::Path;
use std::time::{Duration, Instant};

use ambizarr::{Array, Change, DataType, Form, Node, PlainView, Region, Result, Store};
use ambizarr_mdio::segy::{self, Export, Import};
use ambizarr_ome::{Ingest, Volume, VolumeOptions};
use fastrand::Rng;
use serde_json::{Value, json};

use crate::samples;

fn fuzz(kept: &[u64], target: impl Fn(&mut Rng) -> Result<()>) {
    let seconds = std::env::var("AMBIZARR_FUZZ_SECONDS").map_or(0, |text| text.parse().unwrap());
    let deadline = Instant::now() + Duration::from_secs(seconds);
    let mut outcomes = [0; 2];
    for seed in kept
        .iter()
        .copied()
        .chain((0..).take_while(|seed| *seed < 300 || Instant::now() < deadline))
    {
        let outcome = catch_unwind(AssertUnwindSafe(|| target(&mut Rng::with_seed(seed))));
        outcomes[usize::from(outcome.unwrap_or_else(|_| panic!("seed {seed}")).is_ok())] += 1;
    }
    println!("{outcomes:?} refused and accepted");
    assert!(!outcomes.contains(&0), "the mutations are too mild or too wild: {outcomes:?}");
}

/// Overwrites a few places in `within` with bytes or edge values, and sometimes cuts the end off.
fn mutate(random: &mut Rng, bytes: &mut Vec<u8>, within: std::ops::Range<usize>, words: &[&[u8]]) {
    let edges: [&[u8]; 6] =
        [&[0; 8], &[0xff; 8], &[0xff; 2], &[0x7f, 0xff, 0xff, 0xff], &[0x80, 0], &[1]];
    for _ in 0..random.usize(1..4) {
        let (at, byte) = (random.usize(within.clone()), [random.u8(..)]);
        let word = *random
            .choice(edges.iter().chain(words).collect::<Vec<_>>())
            .filter(|_| random.bool())
            .unwrap_or(&&byte[..]);
        bytes[at..].iter_mut().zip(word).for_each(|(old, new)| *old = *new);
    }
    if random.u8(..8) == 0 {
        bytes.truncate(random.usize(..bytes.len()));
    }
}

fn mutate_json(random: &mut Rng, value: &mut Value) {
    let descend = random.u8(..12) > 0;
    let child = match value {
        Value::Array(items) if descend => random.choice(items),
        Value::Object(members) if descend => random.choice(members.values_mut()),
        _ => None,
    };
    if let Some(child) = child {
        return mutate_json(random, child);
    }
    let edges = json!({"kind": "inline", "chunk_shapes": [[2, [4, 1u64 << 48]], [[2, 9]]]});
    let grid = json!({"name": "rectilinear", "configuration": edges});
    let others = json!([
        0,
        1,
        2,
        6,
        -1,
        1u64 << 48,
        1u64 << 62,
        -(1i64 << 62),
        u64::MAX,
        0.5,
        null,
        true,
        [],
        {},
        [[]],
        [1, 1],
        "",
        "é",
        "bytes",
        "crc32c",
        "v2",
        "offset",
        "big",
        "start",
        "string",
        "r8",
        "complex128",
        "NaN",
        "0xé",
        ".",
        grid,
    ]);
    *value = random.choice(others.as_array().unwrap()).unwrap().clone();
}

fn filled(random: &mut Rng) -> Result<Array> {
    let form = random.choice([Form::OffsetKeys, Form::RegularBounded, Form::Bounds]);
    let compressor = random.choice(["none", "zstd", "blosc:lz4", "gzip"]).unwrap().parse()?;
    let builder = Array::builder(&[8, 6], DataType::UInt16)
        .lower(&[-4, 0])
        .form(form)
        .chunks(&[2, 2])
        .shards(&[4, 4]);
    let array = builder
        .compressor(compressor)
        .checksum(false)
        .dimension_names(["y", "x"])
        .create(&Store::memory())?;
    array.write(array.bounds(), &[7u16; 48]).map(|()| array)
}

fn put(store: &Store, key: &str, bytes: &[u8]) -> Result<()> {
    store.update(key, |_| Ok(Some(bytes.to_vec())))
}

fn exercise(store: &Store) -> Result<()> {
    let mut array = Array::open(store)?;
    let corner = Region::new(
        array.bounds().ranges().map(|range| range.start..range.end.min(range.start + 3)),
    )?;
    if array.chunks().iter().all(|length| *length < 1000) {
        _ = array.read_bytes(&corner).and_then(|bytes| array.write_bytes(&corner, &bytes));
        _ = PlainView::new(Node::Array(array.clone())).and_then(|view| view.get("c/0/1"));
        _ = array.verify(true);
        _ = array.apply(&Change::trim(0, 1, 1));
    }
    _ = array.apply(&Change::translate(&[1, -1]));
    _ = array.apply(&Change::convert(Form::Bounds));
    array.apply(&Change::grow(1, 4, 1)).map(drop)
}

#[test]
fn metadata() {
    fuzz(&[], |random| {
        let array = filled(random)?;
        let mut document = Value::Object(array.metadata().clone());
        (0..random.usize(1..3)).for_each(|_| mutate_json(random, &mut document));
        let mut text = document.to_string().into_bytes();
        if let (0, length) = (random.u8(..8), text.len()) {
            mutate(random, &mut text, 0..length, &[b"NaN", b"\\", b"\"", b"99999999999999999999"]);
        }
        put(array.store(), "zarr.json", &text)?;
        exercise(array.store())
    });
}

#[test]
fn keys() {
    fuzz(&[], |random| {
        let array = filled(random)?;
        let parts = [
            "0",
            "-0",
            "-1",
            "+1",
            "01",
            "c",
            "",
            "é",
            "9223372036854775807",
            "-9223372036854775808",
            "4611686018427387904",
            "1152921504606846976",
        ];
        let key = ["c"]
            .into_iter()
            .chain((0..random.usize(1..4)).map(|_| random.choice(parts).unwrap()))
            .collect::<Vec<_>>()
            .join("/");
        PlainView::new(Node::Array(array.clone()))?.get(&key)?;
        put(array.store(), &key, &array.store().get("c/0/0")?.unwrap())?;
        exercise(array.store())
    });
}

#[test]
fn shard_index() {
    fuzz(&[], |random| {
        let (store, mut document) =
            filled(random).map(|array| (array.store().clone(), array.metadata().clone()))?;
        // Without its checksum, the index's entries are all that stands guard.
        document["codecs"][0]["configuration"]["index_codecs"].as_array_mut().unwrap().pop();
        put(&store, "zarr.json", Value::Object(document).to_string().as_bytes())?;
        let mut shard = store.get("c/-1/0")?.unwrap();
        let length = shard.len() - 4;
        shard.truncate(length);
        mutate(random, &mut shard, 0..length, &[]);
        put(&store, "c/-1/0", &shard)?;
        let read = Array::open(&store)?.read_bytes(Region::new([-4..0, 0..4])?);
        exercise(&store).and(read.map(drop))
    });
}

#[test]
fn segy() {
    let folder = tempfile::tempdir().unwrap();
    let (path, out) = (folder.path().join("in.sgy"), folder.path().join("out.sgy"));
    fuzz(&[], |random| {
        let mut file = samples::segy(1..3);
        let place = random.choice([3216..3226, 3254..3300, 3500..3532, 3600..file.len()]).unwrap();
        mutate(random, &mut file, place, &[&[0, 1], &[0, 5], &[0, 9], &[3, 0]]);
        std::fs::write(&path, file)?;
        segy::scan(&path)?;
        let report = Import::new([&path]).chunks(&[2, 2, 4]).run(&Store::memory())?;
        Export::default().overwrite(true).sync(false).run(&report.dataset, &out).map(drop)
    });
}

#[test]
fn npy() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("z1.npy");
    fuzz(&[], |random| {
        let mut file = samples::npy(5, 6, 1);
        mutate(
            random,
            &mut file,
            6..80,
            &[
                b"(",
                b"[",
                b"0,",
                b"True ",
                b"<U",
                b"M8[",
                b"9999999999999",
                b"-",
                b"  ",
                "é".as_bytes(),
            ],
        );
        std::fs::write(&path, file)?;
        let array = Array::builder(&[9, 9], DataType::UInt8).create(&Store::memory())?;
        _ = Ingest::new([&path]).run(&Store::memory());
        ambizarr_image::NpyFile::open(&path, &array, &[0, 0])?.write_to(&array)
    });
}

/// Ingests a file into a volume that is cheap at any claimed size.
fn ingest(ingest: Ingest) -> Result<()> {
    let options = VolumeOptions::default().levels(1).form(Form::Bounds).shards([16, 128, 128]);
    let report = ingest.options(options).memory(1 << 20).run(&Store::memory())?;
    ambizarr::ensure!(report.failed == 0, InvalidInput, "a file was left out");
    Ok(())
}

#[test]
fn tiff() -> Result<()> {
    let folder = tempfile::tempdir().unwrap();
    let options = VolumeOptions::default().channel_names(["a", "b"]).time_step(2.0).unit("um");
    let mut volume = Volume::create(&Store::memory(), DataType::UInt8, &options)?;
    let region = Region::new([0..2, 0..2, 0..2, 0..3, 0..4])?;
    volume.write(&region, &[7u8; 96])?;
    for name in ["z1.tif", "z1.ome.tif"] {
        let path = folder.path().join(name);
        ambizarr_image::export(
            &volume.levels()[0],
            &volume.calibration(0),
            &region,
            &[],
            &path,
            true,
            || Ok(()),
        )?;
        let sound = std::fs::read(&path)?;
        fuzz(&[], |random| {
            let mut file = sound.clone();
            mutate(random, &mut file, 0..sound.len(), &[b"9", b"-", b"\"", b"<", b"\n", b"99999"]);
            std::fs::write(&path, file)?;
            ingest(Ingest::new([&path]))
        });
    }
    Ok(())
}

#[test]
fn layouts() {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("a.npy"), samples::npy(5, 6, 1)).unwrap();
    let affine = json!({"className": "AffineModel2D", "dataString": "1 0.1 0 1 -3 4.5"});
    let image = json!({"0": {"imageUrl": "file:///other/a.npy"}});
    let specs = json!([{"z": 1, "mipmapLevels": image, "transforms": {"specList": [affine]}}]);
    let path = folder.path().join("layout.txt");
    for sound in [
        "file,z,y,x,yy,yx,xy,xx\na.npy,1,-2.5,3,1,0.1,0,1\n",
        "# Fiji\ndim = 3\na.npy; ; (1.5, -2, 3)\n",
        "a.npy;100;-200;50;1\n",
        &specs.to_string(),
    ] {
        fuzz(&[], |random| {
            let mut text = sound.as_bytes().to_vec();
            let words: [&[u8]; 8] = [b"9", b"1e9", b"-", b",", b";", b"\"", b"\n", "é".as_bytes()];
            mutate(random, &mut text, 0..sound.len(), &words);
            std::fs::write(&path, text)?;
            let options = VolumeOptions::default().voxel_size([50.0, 4.0, 4.0]);
            let ingest = Ingest::new(Vec::<&Path>::new()).positions(&path).options(options);
            ingest.dry_run(&Store::memory()).map(drop)
        });
    }
}

#[test]
fn names_and_patterns() {
    let parts =
        ["{z}", "{t}", "{c}", "{", "*", "z", "-", "_", ".", "0", "7", "é", "99999999999999999999"];
    fuzz(&[], |random| {
        let folder = tempfile::tempdir()?;
        let mut text =
            || (0..random.usize(1..5)).map(|_| random.choice(parts).unwrap()).collect::<String>();
        let (names, pattern) = ([text(), text()], text() + ".npy");
        for name in &names[..random.usize(1..3)] {
            std::fs::write(folder.path().join(format!("{name}.npy")), samples::npy(5, 6, 1))?;
        }
        let ingest = Ingest::new([folder.path()]);
        _ = ingest.clone().pattern(&pattern).dry_run(&Store::memory());
        ingest.dry_run(&Store::memory()).map(drop)
    });
}
