//! A TIFF that does not say what its pages are. They are sections, but for previews of them.

use std::sync::Arc;

use ambizarr::internal::Advice;
use ambizarr::{Remedy, Result};

use super::file::{Tiff, stack_of};
use super::page::Page;
use crate::reading::{Reading, choose_series};
use crate::stack::Stack;

/// A lone page that is no larger than this, beside far larger ones, is a thumbnail.
const THUMBNAIL_SIDE: u64 = 512;

pub(super) fn open(tiff: &Tiff, reading: &Reading) -> Result<Stack> {
    tiff.check_whole()?;
    let all: Vec<_> =
        tiff.full_pages().into_iter().map(|page| tiff.page(page)).collect::<Result<_>>()?;
    let count = all.len();
    let kept = if reading.axes.is_some() && is_of_one_kind(&all) {
        all
    } else {
        without_previews(all, reading)
    };
    let mut kinds = Vec::<Vec<Arc<Page>>>::new();
    for page in &kept {
        match kinds.iter_mut().find(|kind| kind[0].kind() == page.kind()) {
            Some(kind) => kind.push(page.clone()),
            None => kinds.push(vec![page.clone()]),
        }
    }
    let describe = |at: usize| {
        let Page { width, height, data_type, samples, .. } = &*kinds[at][0];
        format!("z {}, c {samples}, y {height}, x {width}, {data_type}", kinds[at].len())
    };
    let chosen = choose_series(kinds.len(), reading, describe)?;
    let pages = kinds.swap_remove(chosen);
    let mut stack = stack_of(vec![('?', pages.len() as u64)], (0..).zip(pages).collect())?;
    if kept.len() < count {
        let text = format!(
            "{} of its {count} pages look like previews or pyramid levels, and are left out",
            count - kept.len()
        );
        stack.about.notices.push(
            Advice::new(text).then("; {} takes them as sections", [Remedy::value("axes", "zyx")]),
        );
    }
    Ok(stack)
}

fn is_of_one_kind(pages: &[Arc<Page>]) -> bool {
    pages.iter().all(|page| page.kind() == pages[0].kind())
}

fn without_previews(mut pages: Vec<Arc<Page>>, reading: &Reading) -> Vec<Arc<Page>> {
    let area = |page: &Page| page.height * page.width;
    let largest =
        pages.iter().max_by_key(|page| (area(page), !page.is_a_picture)).expect("one page").clone();
    // A level has the proportions of the whole, to within its rounding.
    let is_a_level = |page: &Page| {
        let expected = largest.height as f64 * page.width as f64 / largest.width as f64;
        page.width <= largest.width.div_ceil(2)
            && page.width < largest.width
            && (expected - page.height as f64).abs() <= 1.5
    };
    let is_a_picture_of_it =
        |page: &Page| page.is_a_picture && !largest.is_a_picture && reading.series.is_none();
    pages.retain(|page| !is_a_level(page) && !is_a_picture_of_it(page));
    let is_tiny = |page: &Page| {
        page.height.max(page.width) <= THUMBNAIL_SIDE && 8 * area(page) <= area(&largest)
    };
    let odd: Vec<_> = (0..pages.len()).filter(|&at| area(&pages[at]) != area(&largest)).collect();
    if let [at] = odd[..]
        && is_tiny(&pages[at])
        && (at <= 1 || at == pages.len() - 1)
    {
        pages.remove(at);
    }
    pages
}
