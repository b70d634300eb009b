//! Pages that a file does not flag as previews or pyramid levels, and yet are.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::sync::Arc;

use ambizarr::Result;

use super::page::Page;

/// A lone page that is no larger than this, beside far larger ones, may be a thumbnail.
const THUMBNAIL_SIDE: u64 = 512;
/// A larger page takes too long to compare, and is not saved beside a far smaller section.
const MAX_COMPARED_PIXELS: u64 = 1 << 27;
/// Two pages are compared at up to so many places along each side.
const PLACES: u64 = 128;
/// Pages agree to 1 if one is the other reduced as we reduce it, to about 0.85 if it is noise
/// reduced with another filter, and to about 0 if they are unrelated.
const MIN_AGREEMENT: f64 = 0.7;

/// What a page seems to be.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Role {
    Section,
    Preview,
    /// It has the size of a preview, and does not show what the larger pages do.
    Doubtful,
}

/// The role of each page. Pages of one size and kind share theirs.
pub(super) fn roles(pages: &[Arc<Page>]) -> Result<Vec<Role>> {
    let mut classes = BTreeMap::<_, Vec<usize>>::new();
    for (at, page) in pages.iter().enumerate() {
        let order = (Reverse(area(page)), page.is_rgb() || page.is_jpeg, Reverse(page.bits));
        classes.entry((order, page.width, page.samples)).or_default().push(at);
    }
    let (mut roles, mut classes) = (vec![Role::Section; pages.len()], classes.values());
    let Some(full) = classes.next() else { return Ok(roles) };
    let (largest, is_lone) = (&pages[full[0]], classes.len() == 1);
    // A level is compared with the one above it, which it resembles most.
    let mut above = largest;
    for class in classes {
        let (page, at) = (&pages[class[0]], class[0]);
        let is_a_thumbnail = is_lone
            && class.len() == 1
            && (at <= 1 || at == pages.len() - 1)
            && page.height.max(page.width) <= THUMBNAIL_SIDE
            && 8 * area(page) <= area(largest);
        let is_a_picture = page.bits <= 8 && (page.is_jpeg || page.is_rgb());
        let is_of_another_kind = page.kind() != largest.kind();
        let may_be_a_preview =
            is_a_level(page, largest) || is_a_thumbnail || (is_a_picture && is_of_another_kind);
        let role = if page.is_jpeg && class.len() == 1 && page.bits < largest.bits {
            // No instrument saves one section with loss, and in fewer bits than the others.
            Role::Preview
        } else if !may_be_a_preview {
            Role::Section
        } else if [1, full.len()].contains(&class.len()) && shows(page, above)? {
            above = page;
            Role::Preview
        } else if is_of_another_kind {
            // Such pages are a series of their own.
            Role::Section
        } else {
            Role::Doubtful
        };
        class.iter().for_each(|&at| roles[at] = role);
    }
    Ok(roles)
}

fn area(page: &Page) -> u64 {
    page.height * page.width
}

/// A level has the proportions of the whole, to within its rounding, at half the size or less.
fn is_a_level(page: &Page, whole: &Page) -> bool {
    let expected = whole.height as f64 * page.width as f64 / whole.width as f64;
    page.width <= whole.width.div_ceil(2)
        && page.width < whole.width
        && (expected - page.height as f64).abs() <= 1.5
}

/// Whether `small` is `large` reduced, by averaging or by leaving pixels out.
fn shows(small: &Arc<Page>, large: &Arc<Page>) -> Result<bool> {
    if area(large) > MAX_COMPARED_PIXELS {
        return Ok(is_a_level(small, large));
    }
    let shape = small.orientation.unwrap_or_default().upright([small.height, small.width]);
    let [own, ..] = reduce(small, shape)?;
    let is_to_scale = small.kind() == large.kind();
    let candidates = reduce(large, shape)?;
    Ok(candidates.iter().any(|other| agreement(&own, other, is_to_scale) >= MIN_AGREEMENT))
}

/// Some pixels of a page's first channel when it is reduced to `shape`: as the mean of what each
/// covers, as the first of that, and as the middle.
fn reduce(page: &Arc<Page>, shape: [u64; 2]) -> Result<[Vec<f64>; 3]> {
    let plane = page.planes(0).next().expect("a page has a plane");
    let spans = |stored: u64, reduced: u64| -> Vec<_> {
        // A level that is rounded up covers a little more than the whole.
        let step = stored.div_ceil(reduced);
        let is_whole = stored.div_ceil(step) == reduced;
        let edge = |at: u64| if is_whole { at * step } else { at * stored / reduced }.min(stored);
        let places = (0..reduced).step_by(reduced.div_ceil(PLACES) as usize);
        places.map(|at| edge(at) as usize..edge(at + 1).max(edge(at) + 1) as usize).collect()
    };
    let (rows, columns) = (spans(plane.height, shape[0]), spans(plane.width, shape[1]));
    let [mut means, mut firsts, mut middles] =
        [(); 3].map(|_| vec![0.0; rows.len() * columns.len()]);
    let samples = plane.samples as usize;
    let row_bytes = plane.width as usize * samples * page.data_type.size().unwrap_or(1);
    plane.for_each_row(row_bytes, |y, row| {
        for (down, rows) in rows.iter().enumerate().filter(|(_, rows)| rows.contains(&y)) {
            let row = page.data_type.to_f64(row).unwrap_or_default();
            let value = |x: usize| Some(row[x * samples]).filter(|v| v.is_finite()).unwrap_or(0.0);
            for (at, columns) in (down * columns.len()..).zip(&columns) {
                means[at] +=
                    columns.clone().map(value).sum::<f64>() / (rows.len() * columns.len()) as f64;
                if y == rows.start {
                    firsts[at] = value(columns.start);
                }
                if y == rows.start + rows.len() / 2 {
                    middles[at] = value(columns.start + columns.len() / 2);
                }
            }
        }
    })?;
    Ok([means, firsts, middles])
}

/// Lin's concordance, or Pearson's correlation where the values have different scales.
fn agreement(first: &[f64], second: &[f64], is_to_scale: bool) -> f64 {
    let count = first.len() as f64;
    let means = [first, second].map(|values| values.iter().sum::<f64>() / count);
    let covariance = |one: usize, other: usize| {
        let pairs = [first, second][one].iter().zip([first, second][other]);
        pairs.map(|(a, b)| (a - means[one]) * (b - means[other])).sum::<f64>() / count
    };
    let spread = match is_to_scale {
        true => (covariance(0, 0) + covariance(1, 1) + (means[0] - means[1]).powi(2)) / 2.0,
        false => (covariance(0, 0) * covariance(1, 1)).sqrt(),
    };
    // Blank pages give NaN, which is no evidence.
    covariance(0, 1) / spread
}
