//! MetaMorph: STK stacks, MetaSeries pages, and the `.nd` file that joins either into an experiment.

use std::collections::{BTreeMap, BTreeSet};

use ambizarr::internal::files;
use ambizarr::internal::input::Input;
use ambizarr::{Remedy, Result, ensure, error};
use openreadout_tiff::metamorph::{metamorph_seconds, metamorph_time};
use openreadout_tiff::{MetaSeriesPlane, NdFile, parse_metaseries, parse_nd, parse_stk};

use super::file::Tiff;
use super::steps::steady_spacing;
use super::tags::DESCRIPTION;
use crate::metadata::Channel;
use crate::nesting::check_xml_depth;
use crate::reading::{Reading, choose_series};
use crate::stack::{Stack, plane_count};
use crate::timestamps::steady_step;

const STK_PLANES: u16 = 33629;
const MAX_ND_BYTES: u64 = 16 << 20;

/// The one axis of a stack, from what changes between its planes.
fn axis(moves: bool, changes_light: bool, is_timed: bool, reading: &Reading) -> Result<char> {
    ensure!(
        !changes_light || reading.axes.is_some(),
        error!(InvalidInput, "has planes that were taken at different wavelengths")
            .suggest("if each is a channel, say so with {}", [Remedy::value("axes", "cyx")])
    );
    Ok(if moves || !is_timed { 'z' } else { 't' })
}

fn differ<T: PartialEq>(mut values: impl Iterator<Item = T>) -> bool {
    values.next().is_some_and(|first| values.any(|own| own != first))
}

pub(super) fn open_stk(tiff: &Tiff, reading: &Reading) -> Result<Option<Stack>> {
    let Some(stk) = parse_stk(tiff.directory(0), &mut tiff.source.borrow_mut()) else {
        ensure!(!tiff.has(STK_PLANES), InvalidInput, "has STK tags that cannot be read");
        return Ok(None);
    };
    let seconds: Vec<_> = stk.created.iter().map(|&(day, ms)| metamorph_seconds(day, ms)).collect();
    let is_timed = seconds.len() > 1 && seconds.windows(2).all(|pair| pair[0] != pair[1]);
    let moves = stk.z_distance.iter().all(|&distance| distance != 0.0);
    let axis = axis(moves, differ(stk.wavelengths_nm.iter()), is_timed, reading)?;
    let (count, pages) = (u64::from(stk.plane_count), tiff.full_pages());
    let mut stack = match pages[..] {
        [page] => tiff.contiguous_stack(vec![(axis, count)], page, reading)?,
        _ if count == 1 => tiff.stack(vec![('?', pages.len() as u64)], &pages, reading)?,
        _ => tiff.stack(vec![(axis, count)], &pages, reading)?,
    };
    let (x, y) = stk.pixel_size_um();
    let z = stk.z_step_um().filter(|_| count > 1);
    tiff.measure(0, [z, y, x], "micrometer", &mut stack.about);
    stack.about.time_step = steady_step((0..).zip(seconds)).filter(|_| axis == 't');
    stack.about.stage = stk.stage_y.first().zip(stk.stage_x.first()).map(|(y, x)| [*y, *x]);
    stack.about.stage_z = stk.absolute_z.first().copied();
    Ok(Some(stack))
}

pub(super) fn open_meta_series(tiff: &Tiff, reading: &Reading) -> Result<Option<Stack>> {
    if !tiff.description.starts_with("<MetaData>") {
        return Ok(None);
    }
    let (pages, mut planes) = (tiff.full_pages(), Vec::new());
    for text in pages.iter().filter_map(|&page| tiff.text(page, DESCRIPTION)) {
        check_xml_depth(&text)?;
        planes.extend(parse_metaseries(&text));
    }
    let Some(first) = planes.first() else { return Ok(None) };
    let depths: Vec<_> = planes.iter().filter_map(|plane| plane.stage_um[2]).collect();
    let seconds: Vec<_> = planes.iter().filter_map(acquired).collect();
    // A stream through z may record one position for all planes, and gives no more evidence.
    let is_timed =
        depths.len() == pages.len() && seconds.len() == pages.len() && differ(seconds.iter());
    let changes_light = differ(planes.iter().map(|plane| &plane.illumination));
    let moves = depths.windows(2).all(|pair| pair[0] != pair[1]);
    let axis = axis(moves, changes_light, is_timed, reading)?;
    let mut stack = tiff.stack(vec![(axis, pages.len() as u64)], &pages, reading)?;
    let (x, y) = first.pixel_size_um;
    tiff.measure(0, [steady_spacing((0..).zip(depths)), y, x], "micrometer", &mut stack.about);
    stack.about.time_step = steady_step((0..).zip(seconds)).filter(|_| axis == 't');
    let [x, y, z] = first.stage_um;
    (stack.about.stage, stack.about.stage_z) = (y.zip(x).map(<[f64; 2]>::from), z);
    let name = first.illumination.clone().or(first.image_name.clone());
    stack.about.channels = vec![Channel { name, ..Channel::default() }];
    Ok(Some(stack))
}

/// When a plane was taken, in seconds.
fn acquired(plane: &MetaSeriesPlane) -> Option<f64> {
    // The milliseconds are written without leading zeros.
    let text = plane.acquired_local.as_deref()?;
    let (whole, milliseconds) = text.split_once('.').unwrap_or((text, "0"));
    let since = humantime::parse_rfc3339_weak(whole).ok()?.duration_since(std::time::UNIX_EPOCH);
    Some(since.ok()?.as_secs_f64() + milliseconds.parse::<f64>().ok()? / 1e3)
}

/// When a file's first plane was taken, in seconds.
fn started(tiff: &Tiff) -> Option<f64> {
    match parse_stk(tiff.directory(0), &mut tiff.source.borrow_mut())
        .and_then(|stk| stk.created.first().copied())
    {
        Some((day, ms)) => metamorph_time(day, ms).map(|_| metamorph_seconds(day, ms)),
        None => check_xml_depth(&tiff.description)
            .ok()
            .and_then(|()| acquired(&parse_metaseries(&tiff.description)?)),
    }
}

/// An experiment, with a file for each stage position, wavelength and time that was reached.
pub(in crate::formats) fn open_nd(path: &Input, reading: &Reading) -> Result<Stack> {
    let nd = parse_nd(&files::read_text(path, MAX_ND_BYTES)?)
        .ok_or_else(|| error!(InvalidInput, "is not a MetaMorph .nd file"))?;
    let stem = path.file_stem().unwrap_or_default().to_string_lossy().to_lowercase();
    let folder = path.parent().filter(|folder| !folder.as_os_str().is_empty());
    let mut found = BTreeMap::new();
    for (file, _) in path.at(folder.unwrap_or(".".as_ref())).entries()? {
        let name = file.file_name().unwrap_or_default();
        if let Some(place) = place(&nd, &stem, &name.to_string_lossy().to_lowercase()) {
            found.insert(place, path.at(path.with_file_name(name)));
        }
    }
    ensure!(!found.is_empty(), InvalidInput, "names image files, of which none lies beside it");
    // The file does not say at which depth a wavelength without a z series was taken.
    let is_flat = |wave: usize| nd.z_steps > 1 && nd.wave_do_z.get(wave) == Some(&false);
    let series: BTreeSet<_> =
        found.keys().map(|&[stage, wave, _]| (stage, is_flat(wave))).collect();
    let series = Vec::from_iter(series);
    let (stage, flat) = series[choose_series(series.len(), reading, |at| {
        let (stage, flat) = series[at];
        let name = nd.stages.get(stage).map_or("the only position", String::as_str);
        format!("{name}{}", if flat { ", the wavelengths without a z series" } else { "" })
    })?];
    let waves: Vec<_> = (0..nd.channel_count()).filter(|&wave| is_flat(wave) == flat).collect();
    let (mut parts, mut stamps) = (Vec::new(), Vec::new());
    let as_sections =
        Reading { axes: Some("zyx".parse()?), is_label: reading.is_label, ..Reading::default() };
    for (&[_, wave, t], file) in found.iter().filter(|(place, _)| place[0] == stage) {
        let Some(c) = waves.iter().position(|&own| own == wave) else { continue };
        let read = || Ok((started(&Tiff::open(file)?), super::open(file, &as_sections)?));
        let (seconds, part) = read().map_err(|error: ambizarr::Error| error.at(file.display()))?;
        stamps.extend(seconds.filter(|_| c == 0).map(|seconds| (t as u64, seconds)));
        parts.push((t as u64, c as u64, part));
    }
    let longest =
        |length: fn(&(u64, u64, Stack)) -> u64| parts.iter().map(length).max().unwrap_or(1);
    let (times, depth) = (longest(|part| part.0 + 1), longest(|part| part.2.planes.len() as u64));
    let (first, channels) = (&parts[0].2, waves.len() as u64);
    // A stream keeps all its times in one file.
    let is_a_stream =
        times == 1 && nd.z_steps == 1 && first.dimensions.first().is_some_and(|own| own.0 == 't');
    let dimensions =
        vec![('t', times), (if is_a_stream { 't' } else { 'z' }, depth), ('c', channels)];
    plane_count(&dimensions)?;
    let mut stack = Stack::new(first.data_type.clone(), dimensions, []);
    (stack.is_rgb, stack.about) = (first.is_rgb && channels == 1, first.about.clone());
    for (t, c, part) in &parts {
        ensure!(
            part.data_type == stack.data_type && part.dimensions.len() <= 1,
            error!(InvalidInput, "names files that differ in type, or are no plain stacks")
                .suggest("ingest each kind by itself, with {}", [Remedy::option("pattern")])
        );
        let place = |(z, plane): &(u64, _)| ((t * depth + z) * channels + c, Clone::clone(plane));
        stack.planes.extend(part.planes.iter().map(place));
        stack.about.conversions.extend(&part.about.conversions);
    }
    if let Some(step) = nd.z_step_um.filter(|_| depth > 1 && nd.z_steps > 1) {
        let [_, y, x] = stack.about.space.each_ref().map(|axis| axis.size_in("micrometer"));
        stack.about.measure([Some(step), y, x], "micrometer");
    }
    if !is_a_stream {
        stack.about.time_step = steady_step(stamps);
    }
    let channel =
        |&wave: &usize| Channel { name: nd.waves.get(wave).cloned(), ..Channel::default() };
    stack.about.channels = waves.iter().map(channel).collect();
    stack.about.name = nd.stages.get(stage).cloned();
    stack.about.members = found.values().map(|file| file.to_path_buf()).collect();
    Ok(stack)
}

/// The stage position, wavelength and time of a file named as `stem_w1DAPI_s2_t3.tif`, from 0.
fn place(nd: &NdFile, stem: &str, name: &str) -> Option<[usize; 3]> {
    let (name, extension) = name.rsplit_once('.')?;
    let mut rest = name.strip_prefix(stem)?;
    let is_an_image = ["tif", "tiff", "stk"].contains(&extension) && !rest.contains("_thumb");
    let mut last = |mark: &str, is_there: bool| {
        if !is_there {
            return Some(0);
        }
        let number;
        (rest, number) = rest.rsplit_once(mark)?;
        usize::try_from(number.parse::<u32>().ok()?.checked_sub(1)?).ok()
    };
    let (time, stage) = (last("_t", nd.timelapse)?, last("_s", !nd.stages.is_empty())?);
    // MetaMorph replaces the signs in a wavelength's name that a file's name cannot have.
    let letters = |text: &str| text.to_lowercase().replace(|own: char| !own.is_alphanumeric(), "");
    let is_its = |wave: &usize| match nd.waves.get(*wave) {
        Some(name) => rest
            .strip_prefix(&format!("_w{}", wave + 1))
            .is_some_and(|own| own.is_empty() || letters(own) == letters(name)),
        None => rest.is_empty(),
    };
    Some([stage, (0..nd.channel_count()).find(is_its)?, time]).filter(|_| is_an_image)
}
