//! ScanImage, whose pages run through channels, then a slice's frames, then slices, then volumes.

use std::collections::HashMap;

use ambizarr::{Remedy, Result, ensure, error};

use super::calibration::setting;
use super::file::Tiff;
use super::steps::steady_spacing;
use super::tags::{DESCRIPTION, SOFTWARE};
use crate::formats::vendor::time_step;
use crate::metadata::Channel;
use crate::reading::Reading;
use crate::stack::{Stack, plane_count};

/// Versions 3 and 4 of its format have this at byte 16, and then the lengths of their metadata.
const MAGIC: u32 = 0x0703_0301;

pub(super) fn open(tiff: &Tiff, reading: &Reading) -> Result<Option<Stack>> {
    let text = [header(tiff), tiff.text(0, SOFTWARE), Some(tiff.description.clone())]
        .into_iter()
        .flatten();
    let text = text.collect::<Vec<_>>().join("\n");
    let lines = text.split(['\r', '\n']).filter_map(|line| line.split_once('='));
    let own = lines.filter(|line| {
        ["SI.", "scanimage.", "state."].iter().any(|start| line.0.starts_with(start))
    });
    let values: HashMap<_, _> = own
        .map(|(name, value)| (name.trim().rsplit('.').next().unwrap_or_default(), value.trim()))
        .collect();
    let numbers = |name| -> Option<Vec<f64>> {
        let words =
            values.get(name)?.split(|c: char| "[];, ".contains(c)).filter(|word| !word.is_empty());
        words.map(|word| word.parse().ok()).collect()
    };
    let number = |names: &[_]| {
        names.iter().find_map(|&name| {
            numbers(name)?.first().copied().filter(|n| n.is_finite() && *n != 0.0)
        })
    };
    let count = |names| number(names).map(|count| count.max(1.0) as u64);
    let saved = numbers("channelSave").or(numbers("channelsSave"));
    let Some(channels) =
        saved.as_ref().map(|saved| saved.len().max(1) as u64).or(count(&["numberOfChannelsSave"]))
    else {
        return Ok(None);
    };
    let pages = tiff.full_pages();
    let (frames, is_on) = ((pages.len() as u64).div_ceil(channels), |name| {
        values.get(name).map(|value| matches!(*value, "true" | "1"))
    });
    let is_fast = values
        .get("stackMode")
        .map_or(text.contains("hFastZ.enable = true"), |mode| mode.contains("fast"));
    let has_no_stack = text.contains("hStackManager.enable = false");
    let averaged = count(&["logAverageFactor"]).unwrap_or(1);
    let repeats = count(&["framesPerSlice", "acqNumFrames", "numberOfFrames"])
        .map(|repeats| (repeats / averaged).max(1));
    let slices = count(&["actualNumSlices", "numSlices", "stackNumSlices", "numberOfZSlices"]);
    let (slices, repeats) = match (slices, repeats) {
        _ if has_no_stack => (1, frames),
        (Some(1), _) | (None, None) => (1, frames),
        (Some(slices), repeats) => (slices, repeats.unwrap_or(1)),
        (None, Some(repeats)) => ((frames / repeats).max(1), repeats),
    };
    // While the focus flies back, frames are saved that belong to no slice.
    let flyback = count(&["numDiscardFlybackFrames"])
        .filter(|_| is_fast && slices > 1 && is_on("discardFlybackFrames") != Some(false));
    let (used, period) = (
        slices.saturating_mul(repeats),
        slices.saturating_mul(repeats).saturating_add(flyback.unwrap_or(0)),
    );
    let of_page = |page, name| setting(&tiff.text(page, DESCRIPTION)?, name)?.parse::<f64>().ok();
    // A long run goes on in further files, which need not start with a volume.
    let first_frame = of_page(pages[0], "frameNumberAcquisition").unwrap_or(1.0) as u64;
    let is_in_step =
        slices == 1 || averaged > 1 || first_frame.saturating_sub(1).is_multiple_of(period);
    let is_whole = (pages.len() as u64).is_multiple_of(channels) && frames.is_multiple_of(period);
    if !(is_in_step && is_whole) && reading.axes.is_some() {
        let frames = pages.len() as u64 / channels;
        return tiff
            .stack(
                vec![('?', frames), ('c', channels)],
                &pages[..(frames * channels) as usize],
                reading,
            )
            .map(Some);
    }
    // Where frames are averaged, only a run's first file is known to start with a volume.
    ensure!(
        is_in_step && (is_whole || slices == 1 || averaged == 1 || first_frame <= averaged),
        error!(InvalidInput, "starts or stops within a volume of {slices} slices, and follows another file of its run")
            .suggest("join the run's files into one; {} takes each frame as a time, whatever its slice", [Remedy::value("axes", if channels > 1 { "tcyx" } else { "tyx" })])
    );
    let lines = number(&["linesPerFrame"]);
    let first = tiff.page(pages[0])?;
    let has_regions = is_on("mroiEnable") == Some(true);
    ensure!(
        !has_regions || lines == Some(first.height as f64) || reading.axes.is_some(),
        error!(
            InvalidInput,
            "has pages in which several regions lie one below another (`mroiEnable`)"
        )
        .suggest(
            "to take the pages as they are, say what they are with {}",
            [Remedy::option("axes")]
        )
    );
    let kept: Vec<_> = (0..)
        .zip(pages)
        .filter(|(at, _)| at / channels % period < used)
        .map(|page| page.1)
        .collect();
    // A run that was stopped lacks the last planes of its last volume.
    let volumes = frames.div_ceil(period);
    let mut stack = tiff.stack(vec![('?', kept.len() as u64)], &kept, reading)?;
    stack.dimensions.splice(..1, [('t', volumes), ('z', slices), ('t', repeats), ('c', channels)]);
    plane_count(&stack.dimensions)?;
    stack.about.channels = saved
        .into_iter()
        .flatten()
        .map(|at| Channel { name: Some(format!("Channel {at}")), ..Channel::default() })
        .collect();
    let frame = number(&["scanFramePeriod"]).map(|seconds| seconds * averaged as f64);
    let (stated, pages_apart) = match repeats {
        1 => (number(&["scanVolumeRate"]).filter(|_| is_fast).map(f64::recip), used * channels),
        _ => (frame, channels),
    };
    let times = kept.iter().step_by(pages_apart as usize).take((volumes * repeats) as usize);
    let stamps =
        (0..).zip(times).filter_map(|(t, &page)| Some((t, of_page(page, "frameTimestamps_sec")?)));
    // The frames of a slice follow each other closely, and the next volume's come much later.
    let is_uneven = volumes > 1 && slices > 1 && repeats > 1;
    stack.about.time_step = time_step(stated, &Vec::from_iter(stamps)).filter(|_| !is_uneven);
    // The field of view is its four corners, each as x and y.
    if let Some([left, top, right, _, _, bottom, _, _]) = numbers("imagingFovUm").as_deref()
        && !has_regions
    {
        let z = match numbers("zs").filter(|depths| slices > 1 && depths.len() as u64 == slices) {
            Some(depths) => steady_spacing((0..).zip(depths)),
            None => number(&["actualStackZStepSize", "stackZStepSize"]),
        };
        let (y, x) = ((bottom - top) / first.height as f64, (right - left) / first.width as f64);
        tiff.measure(0, [z, Some(y), Some(x)], "micrometer", &mut stack.about);
    }
    Ok(Some(stack))
}

fn header(tiff: &Tiff) -> Option<String> {
    let words: Vec<_> =
        tiff.read(16, 16)?.as_chunks().0.iter().map(|word| u32::from_le_bytes(*word)).collect();
    let text = (words[0] == MAGIC).then(|| tiff.read(32, words[2].into()))??;
    Some(String::from_utf8_lossy(&text).into_owned())
}
