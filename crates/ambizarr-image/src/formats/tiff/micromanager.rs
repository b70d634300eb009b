//! Micro-Manager stacks that have no OME-XML. An index gives each page's place, in any order.

use std::collections::BTreeSet;

use ambizarr::{Result, ensure};
use serde_json::Value;

use super::file::{Tiff, stack_of};
use crate::metadata::Channel;
use crate::reading::{Reading, choose_series};
use crate::stack::{Stack, plane_count};

const INDEX_HEADER: u32 = 54_773_648;
const INDEX: u32 = 3_453_623;
const SUMMARY_HEADER: u32 = 2_355_492;
const PAGE_METADATA: u16 = 51123;

/// A page's channel, slice, frame and stage position, and its number.
type Entry = ([u64; 4], usize);

pub(super) fn open(tiff: &Tiff, reading: &Reading) -> Result<Option<Stack>> {
    let Some(entries) =
        index(tiff).or_else(|| from_pages(tiff)).filter(|entries| entries.len() > 1)
    else {
        return Ok(None);
    };
    tiff.check_whole()?;
    let positions: Vec<_> =
        entries.iter().map(|entry| entry.0[3]).collect::<BTreeSet<_>>().into_iter().collect();
    let position = positions[choose_series(positions.len(), reading, |at| {
        format!("stage position {}", positions[at])
    })?];
    let entries: Vec<_> = entries.into_iter().filter(|entry| entry.0[3] == position).collect();
    let [channels, depth, times] = [0, 1, 2]
        .map(|axis| entries.iter().map(|entry| entry.0[axis].saturating_add(1)).max().unwrap_or(1));
    let dimensions = vec![('t', times), ('z', depth), ('c', channels)];
    plane_count(&dimensions)?;
    let page =
        |&([c, z, t, _], page): &Entry| Ok(((t * depth + z) * channels + c, tiff.page(page)?));
    let pages: Vec<_> = entries.iter().map(page).collect::<Result<_>>()?;
    let places: BTreeSet<_> = pages.iter().map(|page| page.0).collect();
    ensure!(
        places.len() == pages.len(),
        InvalidInput,
        "its index puts two pages at one channel, slice and frame"
    );
    let mut stack = stack_of(dimensions, pages)?;
    let (summary, first) =
        (summary(tiff).unwrap_or_default(), page_metadata(tiff, 0).unwrap_or_default());
    let pixel = first["PixelSizeUm"].as_f64().or(summary["PixelSize_um"].as_f64());
    stack.about.measure([summary["z-step_um"].as_f64(), pixel, pixel], "micrometer");
    stack.about.time_step =
        summary["Interval_ms"].as_f64().filter(|step| *step > 0.0).map(|step| step / 1e3);
    let channel = |at: usize| Channel {
        name: summary["ChNames"][at].as_str().map(str::to_owned),
        colour: summary["ChColors"][at]
            .as_i64()
            .map(|colour| format!("{:06X}", colour & 0xff_ffff)),
        window: None,
    };
    stack.about.channels = (0..channels as usize).map(channel).collect();
    Ok(Some(stack))
}

fn words(tiff: &Tiff, offset: u64, count: u64) -> Option<Vec<u32>> {
    let word = |bytes: &[u8; 4]| {
        if tiff.is_big_endian() { u32::from_be_bytes(*bytes) } else { u32::from_le_bytes(*bytes) }
    };
    Some(tiff.read(offset, 4 * count)?.as_chunks().0.iter().map(word).collect())
}

fn index(tiff: &Tiff) -> Option<Vec<Entry>> {
    let [INDEX_HEADER, offset] = words(tiff, 8, 2)?[..] else { return None };
    let [INDEX, count] = words(tiff, offset.into(), 2)?[..] else { return None };
    let pages: std::collections::HashMap<_, _> =
        (0..tiff.count()).map(|page| (tiff.directory(page).offset, page)).collect();
    let listed = words(tiff, u64::from(offset) + 8, 5 * u64::from(count))?;
    let entry = |&[c, z, t, position, offset]: &[u32; 5]| {
        Some(([c, z, t, position].map(u64::from), *pages.get(&offset.into())?))
    };
    listed.as_chunks().0.iter().filter(|entry| entry[4] != 0).map(entry).collect()
}

fn page_metadata(tiff: &Tiff, page: usize) -> Option<Value> {
    serde_json::from_str(&tiff.text(page, PAGE_METADATA)?).ok()
}

fn from_pages(tiff: &Tiff) -> Option<Vec<Entry>> {
    let entry = |page| {
        let own = page_metadata(tiff, page)?;
        let place = [
            ("ChannelIndex", "channel"),
            ("SliceIndex", "z"),
            ("FrameIndex", "time"),
            ("PositionIndex", "position"),
        ]
        .map(|(name, axis)| own[name].as_u64().or(own["Axes"][axis].as_u64()));
        place.iter().any(Option::is_some).then(|| (place.map(Option::unwrap_or_default), page))
    };
    (0..tiff.count()).map(entry).collect()
}

fn summary(tiff: &Tiff) -> Option<Value> {
    let [SUMMARY_HEADER, length] = words(tiff, 32, 2)?[..] else { return None };
    serde_json::from_slice(&tiff.read(40, length.into())?).ok()
}
