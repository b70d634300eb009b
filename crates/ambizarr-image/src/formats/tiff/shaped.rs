//! tifffile's own description: an array's shape, and its axes if it was told them.

use ambizarr::Result;
use serde_json::Value;

use super::file::{DESCRIPTION, Tiff};
use crate::reading::{Reading, choose_series};
use crate::stack::{Dimension, Stack, plane_count};

/// One array, and its pages.
struct Series {
    described: Value,
    shape: Vec<u64>,
    pages: Vec<usize>,
}

pub(super) fn open(tiff: &Tiff, reading: &Reading) -> Result<Option<Stack>> {
    let mut all = Vec::<Series>::new();
    for page in tiff.full_pages() {
        match (parse(tiff, page), all.last_mut()) {
            (Some(series), _) => all.push(series),
            (None, Some(last)) => last.pages.push(page),
            (None, None) => return Ok(None),
        }
    }
    let dimensions: Vec<_> =
        all.iter().map(|series| dimensions(tiff, series)).collect::<Result<_>>()?;
    // Arrays that were appended one after another are sections, or previews of them.
    let are_sections = |dimensions: &Vec<Dimension>| {
        dimensions.iter().filter(|&&(_, length)| length > 1).count() <= 1
            && dimensions.iter().all(|&(kind, length)| length == 1 || "z?".contains(kind))
    };
    if all.len() > 1 && reading.series.is_none() && dimensions.iter().all(are_sections) {
        return Ok(None);
    }
    let chosen = choose_series(all.len(), reading, |at| format!("shape {:?}", all[at].shape))?;
    let (series, dimensions) = (&all[chosen], dimensions[chosen].clone());
    match (series.pages.len() as u64, plane_count(&dimensions)?) {
        (1, 2..) if series.described["truncated"] == true => {
            tiff.contiguous_stack(dimensions, series.pages[0]).map(Some)
        }
        // Another tool has added pages, or has kept the description of a larger array.
        (pages, count)
            if pages != count
                && are_sections(&dimensions)
                && (pages > count || tiff.check_whole().is_ok()) =>
        {
            Ok(None)
        }
        _ => tiff.stack(dimensions, &series.pages).map(Some),
    }
}

fn parse(tiff: &Tiff, page: usize) -> Option<Series> {
    let text = tiff.directory(page).text(DESCRIPTION)?;
    let described: Value = match text.strip_prefix("shape=(") {
        Some(older) => serde_json::from_str(&format!(
            "{{\"shape\": [{}]}}",
            older.trim_end_matches([')', ','])
        ))
        .ok()?,
        None => serde_json::from_str(text).ok()?,
    };
    Some(Series {
        shape: serde_json::from_value(described["shape"].clone()).ok()?,
        described,
        pages: vec![page],
    })
}

/// The dimensions in front of those that make a page.
fn dimensions(tiff: &Tiff, series: &Series) -> Result<Vec<Dimension>> {
    let page = tiff.page(series.pages[0])?;
    let names = series.described["axes"].as_str().unwrap_or_default().to_lowercase();
    let kinds = names.chars().map(|name| match name {
        't' | 'z' | 'c' => name,
        's' | 'e' => 'c',
        _ => '?',
    });
    let mut dimensions: Vec<_> =
        kinds.chain(std::iter::repeat('?')).zip(series.shape.iter().copied()).collect();
    let (mut elements, wanted, mut taken) = (1u64, page.height * page.width * page.samples, 0);
    while (elements < wanted || taken < 2)
        && let Some((_, length)) = dimensions.pop()
    {
        (elements, taken) = (elements.saturating_mul(length), taken + 1);
    }
    Ok(dimensions)
}
