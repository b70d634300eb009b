//! What `ingest` prints.

use std::time::Instant;

use ambizarr::Store;
use ambizarr_ome::{Event, Report};
use serde_json::Value;

use crate::output::{self, count, say};

pub fn tell(store: &Store, event: Event) {
    match event {
        Event::Notice(notice) => output::warn("note", notice),
        Event::Failed(error) => output::warn("skipped", error.worded(crate::wording::word)),
        Event::Stored { images, bounds, new_form, .. } => {
            say(format_args!("stored {}; the bounds are {bounds}", count(images, "image")));
            new_form.into_iter().for_each(|form| output::note_form(store, form, false));
        }
        _ => {}
    }
}

pub fn summarize(store: &Store, report: &Report, started: Instant) {
    let (skipped, failed) =
        (output::also(report.skipped, "done before"), output::also(report.failed, "left out"));
    let (written, seconds) = (count(report.written, "image"), started.elapsed().as_secs_f64());
    let store = report.volume.as_ref().map_or(store, |volume| volume.store());
    say(format_args!("{store}: {written} ingested{skipped}{failed}, in {seconds:.1} s"));
    let Some(volume) = &report.volume else { return };
    let (base, levels) = (&volume.levels()[0], count(volume.levels().len() as u64, "level"));
    let before = report.before.as_ref().zip(report.form_before);
    let before = before.map(|(bounds, form)| format!("{bounds} ({form})"));
    let voxel = output::list(volume.voxel_size().iter().rev().take(3).rev());
    let shards = count(report.shards, "shard");
    let rows = [
        ("axes", output::list(volume.axis_names())),
        ("before", before.unwrap_or("nothing".to_owned())),
        ("after", format!("{} ({}, {levels})", base.bounds(), base.form())),
        ("voxel size", format!("{voxel} {}", volume.unit().unwrap_or("(no unit)"))),
        ("written", format!("{shards} at level 0, and {} at the others", report.pyramid_shards)),
    ];
    output::table(&rows.map(|(name, value)| vec![format!("  {name}"), value]));
}

pub fn print_plan(store: &Store, plan: &Value) {
    let (volume, images) =
        (&plan["volume"], plan["images"].as_array().map_or(&[][..], Vec::as_slice));
    let axes = output::text(&volume["axes"]);
    let columns: Vec<_> = ["t", "c", "z", "y", "x"]
        .into_iter()
        .filter(|name| axes.split(',').any(|own| own == *name))
        .collect();
    let row = |image: &Value| {
        let place = columns.iter().map(|name| image[name].as_f64().unwrap_or(0.0).to_string());
        let remarks = [
            (!image["matrix"].is_null())
                .then(|| format!("matrix {}", output::text(&image["matrix"]))),
            (image["done"] == true).then(|| "done before".to_owned()),
        ];
        place
            .chain([
                output::text(&image["shape"]),
                image["file"].as_str().unwrap_or_default().to_owned(),
            ])
            .chain(remarks.into_iter().flatten())
            .collect()
    };
    let header = columns.iter().chain(&["shape", "file"]).map(ToString::to_string).collect();
    output::table(&[header].into_iter().chain(images.iter().map(row)).collect::<Vec<_>>());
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
    output::warn("note", "this was a dry run, and nothing was written");
}
