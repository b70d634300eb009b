//! What `ingest` prints.

use std::time::Instant;

use ambizarr::Store;
use ambizarr_ome::{DryRun, Event, PlannedImage, PlannedVolume, Report};
use serde_json::{Value, json};

use crate::output::{self, count, say};

pub fn tell(store: &Store, event: Event) {
    match event {
        Event::Failed(error) => output::warn("skipped", error.worded(crate::wording::word)),
        Event::Stored { new_form, .. } => {
            say(&event);
            new_form.into_iter().for_each(|form| output::note_form(store, form, false));
        }
        _ => {}
    }
}

pub fn summarize(store: &Store, report: &Report, started: Instant) {
    let skipped = output::also(report.skipped, "done before");
    let failed = output::also(report.unstored, "left out")
        + &output::also(report.failed - report.unstored, "passed over as no image");
    let (written, seconds) = (count(report.written, "image"), started.elapsed().as_secs_f64());
    let store = report.volume.as_ref().map_or(store, |volume| volume.store());
    say(format_args!("{store}: {written} ingested{skipped}{failed}, in {seconds:.1} s"));
    if let [first, .., last] | [first @ last] = &report.volumes[..] {
        let span = if first == last { first.clone() } else { format!("from {first} to {last}") };
        say(format_args!("  in {}, {span}", count(report.volumes.len() as u64, "volume")));
    }
    let Some(volume) = &report.volume else { return };
    let (base, levels) = (&volume.levels()[0], count(volume.levels().len() as u64, "level"));
    let before = report.before.as_ref().zip(report.form_before);
    let before = before.map(|(bounds, form)| format!("{bounds} ({form})"));
    let shards = count(report.shards, "shard");
    let rows = [
        ("axes", output::list(volume.axis_names())),
        ("before", before.unwrap_or("nothing".to_owned())),
        ("after", format!("{} ({}, {levels})", base.bounds(), base.form())),
        ("voxel size", output::voxel_size(volume)),
        ("written", format!("{shards} at level 0, and {} at the others", report.pyramid_shards)),
    ];
    output::table(&rows.map(|(name, value)| vec![format!("  {name}"), value]));
}

pub fn print_plan(store: &Store, DryRun { images, volume, volumes, .. }: &DryRun) {
    let axes = || volumes.iter().chain([volume]).flat_map(|own| &own.axes);
    let has = |name: &&str| axes().any(|axis| axis == name);
    let names = ["t", "c", "z", "y", "x"];
    let columns: Vec<_> = names.into_iter().filter(has).collect();
    let row = |image: &PlannedImage| {
        let place = [image.t as f64, image.c as f64, image.z as f64, image.y, image.x];
        let place = names.iter().zip(place).filter(|own| has(own.0)).map(|own| own.1.to_string());
        let matrix = image.matrix.map(|own| format!("matrix {}", output::text(&json!(own))));
        let done = image.done.then(|| "done before".to_owned());
        (image.volume.clone().into_iter().chain(place))
            .chain([output::list(image.shape), image.file.clone()])
            .chain(matrix)
            .chain(done)
            .collect()
    };
    let first = (!volumes.is_empty()).then_some("volume");
    let header =
        first.iter().chain(&columns).chain(&["shape", "file"]).map(ToString::to_string).collect();
    output::table(&[header].into_iter().chain(images.iter().map(row)).collect::<Vec<_>>());
    match &volumes[..] {
        [] => print_volume(store, &json!(volume)),
        all => print_volumes(store, all),
    }
    output::warn("note", "this was a dry run, and nothing was written");
}

fn print_volumes(store: &Store, volumes: &[PlannedVolume]) {
    say(format_args!("\n{store}: would get or extend {}", count(volumes.len() as u64, "volume")));
    let facts = ["path", "axes", "shape", "dtype", "voxel_size", "unit", "channel_names"];
    let row = |volume: Value| Vec::from(facts.map(|name| output::text(&volume[name])));
    let header = Vec::from(facts.map(|name| name.replace('_', " ")));
    let rows = volumes.iter().map(|volume| row(json!(volume)));
    output::table(&Vec::from_iter([header].into_iter().chain(rows)));
}

fn print_volume(store: &Store, volume: &Value) {
    say(format_args!("\n{store}: would be {}", output::bounds(volume)));
    let facts = [
        "axes",
        "shape",
        "dtype",
        "form",
        "voxel_size",
        "unit",
        "channel_names",
        "chunks",
        "shards",
    ];
    output::table(
        &facts
            .map(|name| vec![format!("  {}", name.replace('_', " ")), output::text(&volume[name])]),
    );
}
