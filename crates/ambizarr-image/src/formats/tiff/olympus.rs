//! Olympus FluoView and SIS, which list the dimensions of their pages.

use ambizarr::internal::files::decode_text;
use ambizarr::{Remedy, Result, ensure, error};

use super::file::Tiff;
use crate::reading::Reading;
use crate::stack::{Dimension, Stack};
use crate::units::{convert, length_unit, seconds};

const SIS_SETTINGS: u16 = 33471;
const FLUOVIEW_HEADER: u16 = 34361;
/// Where the header's ten dimensions start, fastest first. Each takes 100 bytes.
const FLUOVIEW_DIMENSIONS: usize = 284;

/// One of FluoView's dimensions.
struct Axis {
    name: String,
    length: u64,
    step: f64,
    unit: String,
}

pub(super) fn open_fluoview(tiff: &Tiff, reading: &Reading) -> Result<Option<Stack>> {
    let header = tiff.directory(0).bytes(FLUOVIEW_HEADER);
    let Some(list) = header.and_then(|header| header.get(FLUOVIEW_DIMENSIONS..)) else {
        return Ok(None);
    };
    let text = |bytes: &[u8]| {
        let end = bytes.iter().position(|&byte| byte == 0).unwrap_or(bytes.len());
        decode_text(&bytes[..end]).trim().to_owned()
    };
    let axis = |bytes: &[u8]| Axis {
        name: text(&bytes[..16]).to_lowercase(),
        length: tiff.integer(&bytes[16..20]),
        step: tiff.double(bytes, 28).unwrap_or_default(),
        unit: text(&bytes[36..]),
    };
    let axes: Vec<_> = list.chunks_exact(100).take(10).map(axis).collect();
    let [x, y, rest @ ..] = &axes[..] else { return Ok(None) };
    ensure!(
        (x.name == "x" && y.name == "y") || reading.axes.is_some(),
        error!(InvalidInput, "has pages along `{}` and `{}`, not x and y", x.name, y.name)
            .suggest("{} takes them as sections all the same", [Remedy::value("axes", "zyx")])
    );
    let named = rest.iter().rev().map(|axis| (&*axis.name, axis.length));
    let mut stack = tiff.stack(dimensions(named, reading)?, &tiff.full_pages(), reading)?;
    let along = |wanted| rest.iter().find(|axis| kind(&axis.name) == Some(wanted));
    let size = |axis: &Axis| Some(convert(axis.step, length_unit(&axis.unit)?.0, "micrometer"));
    tiff.measure(0, [along('z').and_then(size), size(y), size(x)], "micrometer", &mut stack.about);
    let step = along('t')
        .filter(|axis| !axis.unit.is_empty())
        .and_then(|axis| Some(axis.step * seconds(&axis.unit)?));
    stack.about.time_step = step.filter(|step| step.is_normal() && *step > 0.0);
    Ok(Some(stack))
}

/// The section `[Dimension]` of the settings lists them, slowest first.
pub(super) fn open_sis(tiff: &Tiff, reading: &Reading) -> Result<Option<Stack>> {
    let settings = tiff.text(0, SIS_SETTINGS).unwrap_or_default().to_lowercase();
    let Some((_, section)) = settings.split_once("[dimension]") else { return Ok(None) };
    let lines = section.lines().take_while(|line| !line.starts_with('['));
    let named = lines
        .filter_map(|line| line.split_once('='))
        .filter_map(|(name, length)| Some((name.trim(), length.trim().parse().ok()?)));
    let dimensions = dimensions(named, reading)?;
    if dimensions.is_empty() {
        return Ok(None);
    }
    tiff.stack(dimensions, &tiff.full_pages(), reading).map(Some)
}

fn kind(name: &str) -> Option<char> {
    match name {
        "z" => Some('z'),
        "t" | "time" => Some('t'),
        "ch" | "wavelength" | "band" => Some('c'),
        _ => None,
    }
}

fn dimensions<'a>(
    named: impl Iterator<Item = (&'a str, u64)>,
    reading: &Reading,
) -> Result<Vec<Dimension>> {
    let dimension = |(name, length): (&str, u64)| {
        let unknown = || {
            error!(InvalidInput, "has {length} pages along `{name}`, which is none of t, c and z")
                .suggest("say what its dimensions are with {}", [Remedy::option("axes")])
        };
        Ok((kind(name).or(reading.axes.as_ref().map(|_| '?')).ok_or_else(unknown)?, length))
    };
    named.filter(|&(_, length)| length > 1).map(dimension).collect()
}
