//! A TIFF that does not say what its pages are. They are sections, but for previews of them.

use std::collections::BTreeSet;
use std::sync::Arc;

use ambizarr::internal::Advice;
use ambizarr::{Remedy, Result, ensure, error};

use super::calibration::gatan_step;
use super::file::Tiff;
use super::page::Page;
use super::previews::{Role, roles};
use super::tags::PALETTE;
use crate::formats::picture::PALETTE_NOTICE;
use crate::lookup::Lookup;
use crate::metadata::Conversion;
use crate::reading::{Reading, choose_series};
use crate::stack::Stack;
use crate::units::seconds;

const PAGE_NUMBER: u16 = 297;
const COLOUR_MAP: u16 = 320;

pub(super) fn open(tiff: &Tiff, reading: &Reading) -> Result<Stack> {
    let (mut stack, pages) = sections(tiff, reading)?;
    apply_palettes(tiff, &pages, reading, &mut stack);
    Ok(stack)
}

/// The sections as they are stored, and the page of each.
pub(super) fn sections(tiff: &Tiff, reading: &Reading) -> Result<(Stack, Vec<usize>)> {
    tiff.check_whole()?;
    let numbers = in_order(tiff);
    let pages: Vec<_> = numbers.iter().map(|&page| tiff.page(page)).collect::<Result<_>>()?;
    let is_of_one_kind = pages.iter().all(|page| page.kind() == pages[0].kind());
    let takes_all = reading.axes.is_some() && reading.series.is_none() && is_of_one_kind;
    let roles = if takes_all { vec![Role::Section; pages.len()] } else { roles(&pages)? };
    let count = |role| roles.iter().filter(|&&own| own == role).count();
    if let Some(at) = roles.iter().position(|&role| role == Role::Doubtful) {
        let (number, Page { width, height, .. }) = (numbers[at], &*pages[at]);
        ensure!(
            reading.series.is_some(),
            error!(
                InvalidInput,
                "its page {number}, of {width} x {height} pixels, may be a preview or a small section"
            )
            .suggest(
                "{} takes every page as a section, and {} only the larger ones",
                [Remedy::value("axes", "zyx"), Remedy::value("series", 0)]
            )
        );
    }
    let mut series = Vec::<Vec<usize>>::new();
    for role in [Role::Section, Role::Doubtful] {
        for at in (0..pages.len()).filter(|&at| roles[at] == role) {
            let is_alike =
                |first: usize| roles[first] == role && pages[first].kind() == pages[at].kind();
            match series.iter_mut().find(|own| is_alike(own[0])) {
                Some(own) => own.push(at),
                None => series.push(vec![at]),
            }
        }
    }
    let chosen = &series[choose_series(series.len(), reading, |at| {
        let Page { width, height, data_type, samples, .. } = &*pages[series[at][0]];
        format!("z {}, c {samples}, y {height}, x {width}, {data_type}", series[at].len())
    })?];
    let chosen: Vec<_> = chosen.iter().map(|&at| numbers[at]).collect();
    let time_step = time_step(tiff, chosen[0]).filter(|_| chosen.len() > 1);
    let axis = if time_step.is_some() { 't' } else { '?' };
    let mut stack = tiff.stack(vec![(axis, chosen.len() as u64)], &chosen, reading)?;
    stack.about.time_step = time_step;
    if let left_out @ 1.. = count(Role::Preview) {
        let text = format!(
            "{left_out} of its {} pages are previews or pyramid levels, and are left out",
            pages.len()
        );
        stack.about.notices.push(Advice::new(text));
    }
    Ok((stack, chosen))
}

/// The pages, by their PageNumbers if each has one of its own.
fn in_order(tiff: &Tiff) -> Vec<usize> {
    let mut pages = tiff.full_pages();
    let number = |&page: &usize| tiff.directory(page).uint(PAGE_NUMBER);
    if pages.iter().filter_map(number).collect::<BTreeSet<_>>().len() == pages.len() {
        pages.sort_by_key(number);
    }
    pages
}

/// DigitalMicrograph gives the pages of a movie a unit of time.
fn time_step(tiff: &Tiff, page: usize) -> Option<f64> {
    let (step, unit) = gatan_step(tiff, page, 2)?;
    // To `seconds`, no unit means seconds and `m` minutes.
    let is_a_time = !["", "m"].contains(&unit.trim());
    Some(step * seconds(&unit)?).filter(|step| is_a_time && step.is_normal() && *step > 0.0)
}

/// Replaces indices by the greys that they stand for. Each page has a palette of its own.
pub(super) fn apply_palettes(tiff: &Tiff, pages: &[usize], reading: &Reading, stack: &mut Stack) {
    let is_indexed =
        |page: Arc<Page>| page.photometric == PALETTE && page.bits <= 8 && page.samples == 1;
    let mut has_colours = false;
    for (&page, (_, plane)) in pages.iter().zip(&mut stack.planes) {
        let Some(map) = tiff.directory(page).uints(COLOUR_MAP) else { continue };
        if !tiff.page(page).is_ok_and(is_indexed) {
            continue;
        }
        // All reds come first, in 16 bits, or from old writers in 8.
        let (count, shift) =
            (map.len() / 3, if map.iter().any(|&level| level > 255) { 8 } else { 0 });
        let colour = |at: usize| [0, 1, 2].map(|part| (map[part * count + at] >> shift) as u8);
        let colours: Vec<_> = (0..count).map(colour).collect();
        has_colours |= colours.iter().any(|[red, green, blue]| red != green || green != blue);
        let keeps_indices = reading.is_label || is_an_even_ramp(&colours);
        if let Some(greys) = Lookup::of_palette(&colours).filter(|_| !keeps_indices) {
            stack.about.conversions.insert(Conversion::Palette);
            (*plane, stack.about.bits) = (plane.clone().looked_up(&greys), None);
        }
    }
    stack.about.notices.extend(has_colours.then(|| Advice::new(PALETTE_NOTICE)));
}

/// Whether the greys rise evenly from black, as MATLAB's `gray(n)` does to show values below `n`.
fn is_an_even_ramp(greys: &[[u8; 3]]) -> bool {
    let last = greys.iter().rposition(|grey| grey[0] > 0).unwrap_or(0);
    let expected = |at: usize| at * usize::from(greys[last][0]) / last;
    last > 1 && (0..last).all(|at| expected(at).abs_diff(greys[at][0].into()) <= 1)
}
