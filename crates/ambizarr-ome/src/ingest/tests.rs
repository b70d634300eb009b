//! The pure stages, from made-up files to pixels, without a commit.

use std::path::Path;

use ambizarr::internal::Spares;
use ambizarr::{DataType, ErrorKind, Region, Remedy, Result, Store};
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};

use super::context::Context;
use super::discover::{self, Scheme};
use super::log::Log;
use super::options::Ingest;
use super::plan::{SectionPlan, plan};
use super::render::{RenderJob, RenderOptions, everywhere, render};
use super::target::Target;
use super::tile::Tile;
use crate::{Volume, VolumeOptions};

const SIDE: i64 = 4;

fn save(folder: &Path, name: &str, value: u8) {
    let file = std::fs::File::create(folder.join(name)).unwrap();
    let mut writer = png::Encoder::new(file, SIDE as u32, SIDE as u32).write_header().unwrap();
    writer.write_image_data(&[value; (SIDE * SIDE) as usize]).unwrap();
}

/// Discovers and plans.
fn stages(ingest: &Ingest, store: &Store) -> Result<(Vec<Tile>, Vec<SectionPlan>)> {
    let (target, log) = (Target::open(ingest, store)?, Log::new(ingest));
    let (cx, mut scheme) =
        (Context { ingest, target: &target, log: &log }, Scheme::new(ingest, &target)?);
    let sources = discover::sources(cx, &mut scheme)?;
    let files = discover::open(cx, &scheme, sources)?;
    let tiles = discover::place(cx, &mut scheme, &files)?.tiles;
    plan(cx, &scheme, &tiles, ingest.replace).map(|plans| (tiles, plans))
}

/// A tile of the value `number + 1` at each of these corners in section 0, in this order.
fn mosaic(folder: &Path, corners: &[(usize, [i64; 2])]) -> Ingest {
    let mut table = "file,z,y,x\n".to_owned();
    for (number, [y, x]) in corners {
        if !folder.join(format!("{number}.png")).exists() {
            save(folder, &format!("{number}.png"), *number as u8 + 1);
        }
        table += &format!("{number}.png,0,{y},{x}\n");
    }
    std::fs::write(folder.join("at.csv"), table).unwrap();
    Ingest::new([""; 0]).positions(folder.join("at.csv"))
}

/// Renders each window by itself, stores it with no record, and reads all that a mosaic can reach.
fn paint(volume: &mut Volume, plan: &SectionPlan, windows: &[Region]) -> Vec<u8> {
    let all = Region::new([0..1, -8..12, -8..12]).unwrap();
    volume.grow_to(&all, None).unwrap();
    for window in windows {
        let options = RenderOptions { memory: 1 << 20, holds_labels: false, measures: false };
        let jobs = [RenderJob::new(plan, window, true)];
        let (batch, rendered) = render(volume, &jobs, options, &Spares::default(), &|| ()).unwrap();
        assert!(rendered.failures.is_empty());
        volume.commit_part(batch).unwrap();
    }
    volume.levels()[0].read(all).unwrap()
}

/// What [`paint`] should read: the later tile lies on top.
fn model(corners: &[(usize, [i64; 2])]) -> Vec<u8> {
    let value = |at: [i64; 2]| {
        let covers =
            |corner: [i64; 2]| (0..2).all(|axis| (0..SIDE).contains(&(at[axis] - corner[axis])));
        corners.iter().rfind(|own| covers(own.1)).map_or(0, |own| own.0 as u8 + 1)
    };
    (-8..12).flat_map(|y| (-8..12).map(move |x| value([y, x]))).collect()
}

fn small() -> VolumeOptions {
    VolumeOptions::default().chunks([1, 8, 8]).shards([1, 8, 8]).levels(1)
}

fn corners() -> impl Strategy<Value = Vec<(usize, [i64; 2])>> {
    prop::collection::vec([-8i64..8, -8i64..8], 1..6)
        .prop_map(|all| all.into_iter().enumerate().collect())
}

proptest! {
    #![proptest_config(Config { cases: 32, rng_seed: RngSeed::Fixed(24), failure_persistence: None, ..Config::default() })]

    #[test]
    fn names_give_their_sections(sections in prop::collection::btree_set(-500i64..500, 2..8), width in 1usize..6) {
        let folder = tempfile::tempdir().unwrap();
        sections.iter().for_each(|z| save(folder.path(), &format!("run7_z{z:0width$}.png"), 1));
        let (_, plans) = stages(&Ingest::new([folder.path()]), &Store::memory()).unwrap();
        prop_assert_eq!(Vec::from_iter(plans.iter().map(|plan| plan.at[1])), Vec::from_iter(sections));
    }

    #[test]
    fn windows_paint_what_the_whole_does(corners in corners(), cut in -8i64..12) {
        let folder = tempfile::tempdir().unwrap();
        let (_, plans) = stages(&mosaic(folder.path(), &corners), &Store::memory()).unwrap();
        let halves = [-99..cut, cut..99].map(|columns| everywhere().with_range(2, columns).unwrap());
        let mut volume = Volume::create(&Store::memory(), DataType::UInt8, &small()).unwrap();
        prop_assert_eq!(paint(&mut volume, &plans[0], &halves), model(&corners));
    }

    #[test]
    fn a_plan_turns_any_mosaic_into_any_other(before in corners(), after in corners()) {
        let (folder, store) = (tempfile::tempdir().unwrap(), Store::memory());
        let first = mosaic(folder.path(), &before).options(small());
        let mut volume = first.run(&store).unwrap().volume.unwrap();
        prop_assert!(stages(&first, &store).unwrap().1.is_empty());
        let (_, plans) = stages(&mosaic(folder.path(), &after).replace(true), &store).unwrap();
        prop_assert_eq!(paint(&mut volume, &plans[0], &[everywhere()]), model(&after));
    }
}

#[test]
fn a_new_tile_repaints_only_what_lies_over_it() {
    let (folder, store) = (tempfile::tempdir().unwrap(), Store::memory());
    let tiles = [(0, [0, 0]), (1, [0, 3]), (2, [0, 7])];
    mosaic(folder.path(), &tiles[1..]).run(&store).unwrap();
    let (found, plans) = stages(&mosaic(folder.path(), &tiles), &store).unwrap();
    let painted = plans[0].painted().into_iter().map(|(slot, parts)| (slot, parts[0].to_string()));
    assert_eq!((found.len(), plans[0].stores()), (3, 1));
    assert_eq!(
        Vec::from_iter(painted),
        [(0, "[0:1, 0:4, 0:4]".into()), (1, "[0:1, 0:4, 3:4]".into())]
    );
}

#[test]
fn another_file_for_a_stored_section_is_refused() {
    let (folder, store) = (tempfile::tempdir().unwrap(), Store::memory());
    let ingest = |name: &str| Ingest::new([folder.path().join(name)]).pattern("*{z}.png");
    ["a3.png", "b3.png"].into_iter().for_each(|name| save(folder.path(), name, 1));
    ingest("a3.png").run(&store).unwrap();
    let refusal = stages(&ingest("b3.png"), &store).err().unwrap();
    assert_eq!(
        (refusal.kind(), &refusal.remedies()[0]),
        (ErrorKind::AlreadyExists, &Remedy::switch("replace"))
    );
    let (_, plans) = stages(&ingest("b3.png").replace(true), &store).unwrap();
    assert_eq!(plans[0].list.dropped, ["a3.png"]);
}
