//! Nikon's ND2. The library decodes it; here its notes and the fields that it passes over count.

use std::collections::{BTreeMap, HashSet};
use std::path::Path;

use ambizarr::internal::Advice;
use ambizarr::internal::input::Input;
use ambizarr::{Remedy, Result, ensure, error};
use openreadout_core::LsEntry;
use openreadout_nd2::meta::{LoopKind, loops_from_lv, unwrap_root};
use serde_json::Value;

use super::vendor::{Chosen, Vendor, failed, refuse_unless_named, time_step};
use crate::error::damaged;
use crate::reading::Reading;
use crate::stack::Stack;

static ND2: Vendor =
    Vendor { reader: &openreadout_nd2::Nd2Reader, is_tiled: false, is_blue_first: false };

const EXPORT: &str = "export it from NIS-Elements as OME-TIFF";

const MAX_POSITIONS: u64 = 1 << 17;

/// The chunks that say what the frames are, in the binary form and in the older XML form.
const ATTRIBUTES: [&str; 2] = ["ImageAttributesLV!", "ImageAttributes!"];
const EXPERIMENT: [&str; 2] = ["ImageMetadataLV!", "ImageMetadata!"];
const PICTURE: [&str; 2] = ["ImageMetadataSeqLV|0!", "ImageMetadataSeq|0!"];

pub(super) fn recognizes(head: &[u8], path: &Path) -> bool {
    ND2.reader.sniff(head, path).is_some()
}

pub(super) fn open(path: &Input, reading: &Reading) -> Result<Stack> {
    let dataset = ND2.dataset(path)?;
    let chunks = dataset.vendor_metadata().map_err(failed)?;
    check_positions(&chunks)?;
    let chosen = Chosen::new(dataset, reading)?;
    let mut stack = ND2.stack(path, &chosen)?;
    for note in &chosen.notes {
        heed(note, reading, &stack)?;
    }
    let entries = chosen.dataset.entries().map_err(failed)?;
    let chunk = |names: [&str; 2]| match names.iter().find_map(|name| chunks.get(name)) {
        Some(chunk) => Ok(unwrap_root(chunk)),
        // The library would go on without it, and take every frame for a time.
        None if entries.iter().any(|entry| names.contains(&&*entry.name)) => {
            Err(damaged(format_args!("its chunk {} cannot be decoded", names[0])))
        }
        None => Ok(&Value::Null),
    };
    chunk(EXPERIMENT)?;
    check_attributes(chunk(ATTRIBUTES)?, &chosen)?;
    measure(chunk(PICTURE)?, &chosen, reading, &mut stack)?;
    keep_written_frames(&chosen, &entries, &mut stack)?;
    let picture = chunk(PICTURE)?;
    stack.about.stage = stack.about.stage.map(|stage| as_the_camera_sees(stage, picture));
    Ok(stack)
}

/// The library describes every stage position that the loops claim, before it reads any frame.
fn check_positions(chunks: &Value) -> Result<()> {
    // The last two are of the JPEG 2000 files.
    let experiment = EXPERIMENT.iter().chain(&["AIM1", "AIMD"]).find_map(|name| chunks.get(name));
    let loops = experiment.map(loops_from_lv).unwrap_or_default();
    let of_positions = loops.iter().filter(|own| own.kind == LoopKind::XyPositionLoop);
    let count = of_positions.fold(1, |count: u64, own| count.saturating_mul(own.count.into()));
    ensure!(
        count <= MAX_POSITIONS,
        InvalidInput,
        "claims {count} stage positions; the limit is {MAX_POSITIONS}"
    );
    Ok(())
}

/// A note of the library is a refusal, unless it is known to be harmless.
fn heed(note: &str, reading: &Reading, stack: &Stack) -> Result<()> {
    let starts = |starts: &[&str]| starts.iter().any(|start| note.starts_with(start));
    let cause = note.split(';').next().unwrap_or(note);
    // The last is of an acquisition that was stopped, whose later frames stay missing.
    if starts(&["acquired_at is", "legacy JPEG 2000", "the loop tree describes"]) {
        Ok(())
    } else if starts(&["container index", "structure: "]) {
        Err(damaged("the map of chunks at its end is missing or unusable"))
    } else if starts(&["experiment contains"]) {
        refuse_unless_named(reading, format_args!("its {cause}, which is neither t nor z"), stack)
    } else {
        Err(error!(InvalidInput, "cannot be read: {cause}").advise(EXPORT))
    }
}

fn check_attributes(attributes: &Value, Chosen { image, .. }: &Chosen) -> Result<()> {
    let number = |name: &str| attributes[name].as_u64().filter(|number| *number > 0);
    let refusal = |cause| error!(InvalidInput, "{cause}, which is unsupported").advise(EXPORT);
    let samples = u64::from(image.size_c) * u64::from(image.samples_per_pixel);
    ensure!(
        number("uiComp").is_none_or(|own| own == samples),
        refusal("has both colour and grey channels")
    );
    for (name, side) in [("uiTileWidth", image.size_x), ("uiTileHeight", image.size_y)] {
        ensure!(
            number(name).is_none_or(|tile| tile >= side.into()),
            refusal("stores its frames in tiles (uiTileWidth, uiTileHeight)")
        );
    }
    Ok(())
}

fn measure(picture: &Value, chosen: &Chosen, reading: &Reading, stack: &mut Stack) -> Result<()> {
    // 0 and 1 are x and y. The others are time and z, as in a kymograph or a line scan.
    let is_odd = |name: &&str| picture[*name].as_i64().is_some_and(|axis| axis > 1);
    if let Some(name) = ["ePictureXAxis", "ePictureYAxis"].into_iter().find(is_odd) {
        let cause = format_args!("has frames that run along time or z ({name})");
        return refuse_unless_named(reading, cause, stack);
    }
    let aspect = picture["dAspect"].as_f64().filter(|own| *own > 0.0 && (own - 1.0).abs() > 1e-3);
    let is_a_placeholder =
        picture["bCalibrated"] == false && picture["dCalibration"].as_f64() > Some(0.0);
    if let Some(aspect) = aspect {
        let text =
            format_args!("its pixels are not square (dAspect {aspect}), and of unknown size");
        let notice = Advice::new(text).then("; {} gives it", [Remedy::option("voxel_size")]);
        stack.about.notices.push(notice);
    } else if !is_a_placeholder {
        let sizes = &chosen.image.physical_size;
        stack.about.measure([sizes.z, sizes.y, sizes.x], "micrometer");
    }
    Ok(())
}

/// A stage position along the image's axes. The matrix takes the camera's x and y to the stage's.
fn as_the_camera_sees([y, x]: [f64; 2], picture: &Value) -> [f64; 2] {
    let entry = |name, default| picture[format!("dStgLgCT{name}")].as_f64().unwrap_or(default);
    let [xx, xy, yx, yy] = [entry(11, 1.0), entry(12, 0.0), entry(21, 0.0), entry(22, 1.0)];
    [xx * y - yx * x, yy * x - xy * y].map(|own| own / (xx * yy - xy * yx))
}

/// Leaves out the planes that were never written, and takes the time step and the stage from the others.
fn keep_written_frames(chosen: &Chosen, entries: &[LsEntry], stack: &mut Stack) -> Result<()> {
    let number = |entry: &LsEntry| match entry.name.strip_prefix("ImageDataSeq|") {
        Some(number) => number.trim_end_matches('!').parse().ok(),
        None => entry.details["frame"].as_u64(),
    };
    let written: HashSet<u64> = entries.iter().filter_map(number).collect();
    let (image, mut frames) = (&chosen.image, BTreeMap::new());
    let records = chosen.dataset.frames(image.index, None).map_err(failed)?.1;
    for record in &records {
        let [frame, t, z] = ["frame", "t", "z"].map(|name| record[name].as_u64().unwrap_or(0));
        if written.contains(&frame) {
            frames.insert((t, z), record["time_ms"].as_f64());
        }
    }
    // The library counts frames from 0 up to their number, so a gap hides as many at the end.
    let count = written.len() as u64;
    ensure!(
        frames.len() == records.len() || written.iter().all(|frame| *frame < count),
        error!(InvalidInput, "has a gap in the numbers of its frames").advise(EXPORT)
    );
    let stage = |own: &Value| Some([own["stage_y_um"].as_f64()?, own["stage_x_um"].as_f64()?]);
    stack.about.stage = records.iter().find_map(stage);
    stack.about.stage_z = records.first().and_then(|own| own["stage_z_um"].as_f64());
    let [depth, channels] = [image.size_z, image.size_c].map(u64::from);
    stack
        .planes
        .retain(|(at, _)| frames.contains_key(&(at / channels / depth, at / channels % depth)));
    let first_sections = frames.iter().filter(|((_, z), _)| *z == 0);
    let stamps: Vec<_> =
        first_sections.filter_map(|(&(t, _), &time)| Some((t, time? / 1e3))).collect();
    stack.about.time_step = time_step(image.time_increment_s, &stamps);
    Ok(())
}
