//! Micro-Manager's stacks without OME-XML, and NDTiff. Each page has a place, in any order.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::Arc;

use ambizarr::internal::input::Input;
use ambizarr::internal::json;
use ambizarr::{Remedy, Result, ensure, error};
use serde_json::{Map, Value};

use super::file::{Tiff, stack_of};
use super::page::Page;
use super::steps::steady_spacing;
use super::{calibration, ndtiff};
use crate::error::damaged;
use crate::formats::vendor::time_step;
use crate::metadata::Channel;
use crate::reading::{Reading, choose_series};
use crate::stack::{Stack, plane_count};

// The numbers that announce the parts of the header.
const INDEX_HEADER: u64 = 54_773_648;
const INDEX: u64 = 3_453_623;
const NDTIFF: u64 = 483_729;
const SUMMARY_HEADER: u64 = 2_355_492;
const STRIP_OFFSETS: u16 = 273;
const PAGE_METADATA: u16 = 51123;
/// The axes of a stack's index, each with its name in a page's metadata.
const AXES: [(&str, &str); 4] = [
    ("channel", "ChannelIndex"),
    ("z", "SliceIndex"),
    ("time", "FrameIndex"),
    ("position", "PositionIndex"),
];

struct Entry {
    page: Arc<Page>,
    /// The channel, slice and frame, each a number or a name.
    place: [Value; 3],
    /// The place along all other axes, such as `position 2` or `column 0, row 1`.
    series: String,
    position_name: Option<String>,
    seconds: Option<f64>,
    micrometres_in_z: Option<f64>,
    stage: Option<[f64; 2]>,
}

pub(super) fn open(tiff: &Tiff, reading: &Reading) -> Result<Option<Stack>> {
    let mark = word(tiff, 8);
    if !tiff.has(PAGE_METADATA) && !matches!(mark, Some(INDEX_HEADER | NDTIFF)) {
        return Ok(None);
    }
    let is_ndtiff = mark == Some(NDTIFF);
    let index = if is_ndtiff { ndtiff::index(&tiff.path)? } else { ndtiff::Index::new() };
    let files = if reading.alone { vec![tiff.path.clone()] } else { ndtiff::files(&tiff.path) };
    check_files(tiff, &files, &index, reading)?;
    let mut all = Vec::new();
    for file in &files {
        let found = match **file == *tiff.path {
            true => entries(tiff, &index),
            false => Tiff::open(file)
                .and_then(|other| entries(&other, &index))
                .map_err(|error| error.at(file.display())),
        };
        match found? {
            Some(found) => all.extend(found),
            None if reading.axes.is_some() || (files.len() == 1 && !has_places(tiff)) => {
                return Ok(None);
            }
            None => {
                return Err(error!(
                    InvalidInput,
                    "has Micro-Manager pages that do not say where they go"
                )
                .suggest("say what they are with {}", [Remedy::option("axes")]));
            }
        }
    }
    // A file for each image is placed by its name.
    if all.len() == 1 && !is_ndtiff {
        return Ok(None);
    }
    let mut series: Vec<_> = all.iter().map(|entry| entry.series.clone()).collect();
    series.sort_by(|one, other| (one.len(), one).cmp(&(other.len(), other)));
    series.dedup();
    let chosen = &series[choose_series(series.len(), reading, |at| series[at].clone())?];
    all.retain(|entry| entry.series == *chosen);
    let mut stack = arrange(tiff, &all, is_ndtiff)?;
    stack.about.name =
        all.iter().find_map(|entry| entry.position_name.clone()).or(Some(chosen.clone()));
    if files.len() > 1 {
        stack.path = Some(files[0].to_path_buf());
        stack.about.members = files.iter().map(|file| file.to_path_buf()).collect();
    }
    Ok(Some(stack))
}

/// Where the stage was in y and x, by a page's metadata.
pub(super) fn stage(own: &Value) -> Option<[f64; 2]> {
    let along = |axis| {
        let names = ["PositionUm", "Position_um_Intended"].map(|end| format!("{axis}{end}"));
        names.iter().find_map(|name| number(&own[name]))
    };
    Some([along('Y')?, along('X')?])
}

/// Refuses an acquisition whose index names a file that is not there.
fn check_files(
    tiff: &Tiff,
    files: &[Input],
    index: &ndtiff::Index,
    reading: &Reading,
) -> Result<()> {
    let named: BTreeSet<_> = index.keys().map(|(name, _)| name).collect();
    let is_its_index = named.iter().any(|name| tiff.path.ends_with(name));
    match named.iter().find(|name| !files.iter().any(|file| file.ends_with(name))) {
        Some(name) if is_its_index && !reading.alone && !reading.may_be_partial => {
            Err(error!(InvalidInput, "is part of an acquisition whose file {name} is missing")
                .suggest(
                    "bring that file, or place each file alone with {}",
                    [Remedy::option("pattern")],
                ))
        }
        _ => Ok(()),
    }
}

fn arrange(tiff: &Tiff, entries: &[Entry], may_retake: bool) -> Result<Stack> {
    let [(cs, names), (zs, _), (ts, _)] =
        [0, 1, 2].map(|axis| indices(entries.iter().map(move |entry| &entry.place[axis])));
    let [channels, depth, times] =
        [&cs, &zs, &ts].map(|all| all.iter().max().map_or(1, |last| last.saturating_add(1)));
    let dimensions = vec![('t', times), ('z', depth), ('c', channels)];
    plane_count(&dimensions)?;
    // In NDTiff, an image that is taken again replaces the earlier one.
    let placed: BTreeMap<_, _> = (0..entries.len())
        .map(|at| ((ts[at] * depth + zs[at]) * channels + cs[at], &entries[at]))
        .collect();
    ensure!(
        may_retake || placed.len() == entries.len(),
        InvalidInput,
        "its index puts two pages at one channel, slice and frame"
    );
    let mut stack =
        stack_of(dimensions, placed.iter().map(|(&at, entry)| (at, entry.page.clone())).collect())?;
    calibration::measure(tiff, &[0], &mut stack.about);
    stack.about.stage = entries.iter().find_map(|entry| entry.stage);
    stack.about.stage_z = placed.values().next().and_then(|entry| entry.micrometres_in_z);
    let (summary, first) = (summary(tiff).unwrap_or_default(), page_metadata(tiff, 0));
    let start = placed.keys().next().copied().unwrap_or(0);
    // The values along one axis, through the first plane.
    let along = |stride: u64, length: u64, value: fn(&Entry) -> Option<f64>| -> Vec<_> {
        let from = start - start / stride % length * stride;
        (0..length)
            .filter_map(|at| Some((at, value(placed.get(&(from + at * stride))?)?)))
            .collect()
    };
    let stated = |value: &Value| number(value).map(f64::abs).filter(|value| value.is_normal());
    let z = stated(&summary["z-step_um"])
        .or_else(|| steady_spacing(along(channels, depth, |entry| entry.micrometres_in_z)));
    let pixel = stated(&first["PixelSizeUm"]).or(stated(&summary["PixelSize_um"]));
    tiff.measure(0, [z, pixel, pixel], "micrometer", &mut stack.about);
    // The interval is only what was asked for, and a slow microscope does not keep it.
    let stamps = along(channels * depth, times, |entry| entry.seconds);
    stack.about.time_step = time_step(stated(&summary["Interval_ms"]).map(|ms| ms / 1e3), &stamps);
    let channel = |at: usize| Channel {
        name: names.get(at).cloned().or(summary["ChNames"][at].as_str().map(str::to_owned)),
        colour: summary["ChColors"][at]
            .as_i64()
            .map(|colour| format!("{:06X}", colour & 0xff_ffff)),
        window: None,
    };
    stack.about.channels = (0..channels as usize).map(channel).collect();
    Ok(stack)
}

/// The index of each value along an axis, and the names if the values are names. Those count in
/// the order in which they first appear, and numbers from 0 or from the lowest below that.
fn indices<'a>(values: impl Iterator<Item = &'a Value> + Clone) -> (Vec<u64>, Vec<String>) {
    let number = |value: &Value| if value.is_null() { Some(0) } else { value.as_i64() };
    if let Some(numbers) = values.clone().map(number).collect::<Option<Vec<_>>>() {
        let lowest = numbers.iter().copied().fold(0, i64::min);
        return (numbers.iter().map(|own| own.abs_diff(lowest)).collect(), Vec::new());
    }
    let (mut seen, mut names) = (HashMap::new(), Vec::new());
    let index = |value| {
        *seen.entry(name(value)).or_insert_with(|| {
            names.push(name(value));
            names.len() as u64 - 1
        })
    };
    (values.map(index).collect(), names)
}

fn name(value: &Value) -> String {
    value.as_str().map_or_else(|| value.to_string(), str::to_owned)
}

/// Older versions write numbers as text.
fn number(value: &Value) -> Option<f64> {
    value.as_f64().or_else(|| value.as_str()?.parse().ok())
}

/// An entry for each page, unless one has no place.
fn entries(tiff: &Tiff, index: &ndtiff::Index) -> Result<Option<Vec<Entry>>> {
    tiff.check_whole()?;
    let file = tiff.path.file_name().unwrap_or_default().to_string_lossy();
    let (mut listed, mut entries) = (stack_index(tiff).unwrap_or_default(), Vec::new());
    for page in 0..tiff.count() {
        let (directory, own) = (tiff.directory(page), page_metadata(tiff, page));
        let indexed = index.get(&(file.to_string(), directory.uint(STRIP_OFFSETS).unwrap_or(0)));
        let axes = indexed.and_then(Value::as_object).cloned().or(listed.remove(&directory.offset));
        let Some(axes) = axes.or_else(|| stated_axes(&own)) else { return Ok(None) };
        let (mut place, mut series) = <([Value; 3], BTreeSet<_>)>::default();
        for (axis, value) in axes {
            match AXES[..3].iter().position(|known| axis.eq_ignore_ascii_case(known.0)) {
                Some(at) if place[at].is_null() => place[at] = value,
                _ => drop(series.insert(format!("{axis} {}", name(&value)))),
            }
        }
        entries.push(Entry {
            page: tiff.page(page)?,
            place,
            series: Vec::from_iter(series).join(", "),
            position_name: own["PositionName"].as_str().map(str::to_owned),
            seconds: number(&own["ElapsedTime-ms"]).map(|ms| ms / 1e3),
            stage: stage(&own),
            micrometres_in_z: number(&own["ZPosition_um_Intended"]).or(number(&own["ZPositionUm"])),
        });
    }
    ensure!(listed.is_empty(), damaged("its index lists pages that it lacks"));
    Ok(Some(entries))
}

/// Whether any page has metadata with a place, or metadata that cannot be read.
fn has_places(tiff: &Tiff) -> bool {
    let has_one = |page| {
        let own = page_metadata(tiff, page);
        stated_axes(&own).is_some()
            || (own.is_null() && tiff.directory(page).field(PAGE_METADATA).is_some())
    };
    tiff.count() > 1 && (0..tiff.count()).any(has_one)
}

fn stated_axes(metadata: &Value) -> Option<Map<String, Value>> {
    let index = |(axis, key): (&str, &str)| {
        Some((axis.to_owned(), (number(&metadata[key])? as i64).into()))
    };
    let older =
        || Some(Map::from_iter(AXES.into_iter().filter_map(index))).filter(|axes| !axes.is_empty());
    metadata["Axes"].as_object().cloned().or_else(older)
}

fn word(tiff: &Tiff, offset: u64) -> Option<u64> {
    Some(tiff.integer(&tiff.read(offset, 4)?))
}

/// The axes of each page that a stack's own index lists, by the offset of its directory.
fn stack_index(tiff: &Tiff) -> Option<HashMap<u64, Map<String, Value>>> {
    let start = word(tiff, 12).filter(|_| word(tiff, 8) == Some(INDEX_HEADER))?;
    let count = word(tiff, start + 4).filter(|_| word(tiff, start) == Some(INDEX))?;
    let entry = |bytes: &[u8]| {
        let numbers = bytes.chunks(4).map(|word| Value::from(tiff.integer(word) as i32));
        (
            tiff.integer(&bytes[16..]),
            AXES.iter().map(|axis| axis.0.to_owned()).zip(numbers).collect(),
        )
    };
    let list = tiff.read(start + 8, 20 * count)?;
    Some(list.chunks(20).map(entry).filter(|entry| entry.0 != 0).collect())
}

pub(super) fn page_metadata(tiff: &Tiff, page: usize) -> Value {
    tiff.text(page, PAGE_METADATA)
        .and_then(|text| json::parse(text.as_bytes()).ok())
        .unwrap_or_default()
}

/// The settings of the acquisition, whose place in the header depends on the version.
fn summary(tiff: &Tiff) -> Option<Value> {
    let start = [32, 20, 16].into_iter().find(|&at| word(tiff, at) == Some(SUMMARY_HEADER))?;
    json::parse(&tiff.read(start + 8, word(tiff, start + 4)?)?).ok()
}
