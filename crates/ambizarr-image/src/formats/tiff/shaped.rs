//! tifffile's own description: an array's shape, and its axes if it was told them.

use ambizarr::internal::json;
use ambizarr::{Remedy, Result, ensure, error};
use serde_json::Value;

use super::file::Tiff;
use super::plain::apply_palettes;
use super::tags::DESCRIPTION;
use crate::orientation::Orientation;
use crate::reading::{Reading, choose_series};
use crate::stack::{Dimension, Stack, plane_count};

/// One array, and its pages.
struct Series {
    described: Value,
    shape: Vec<u64>,
    /// tifffile's letter for each axis, in lower case, where `q` is for one without a name.
    axes: Vec<char>,
    /// How many of the axes lie in front of those that make a page.
    leading: usize,
    pages: Vec<usize>,
}

pub(super) fn open(tiff: &Tiff, reading: &Reading) -> Result<Option<Stack>> {
    let mut all = Vec::<Series>::new();
    for page in tiff.full_pages() {
        match (Series::at(tiff, page, reading)?, all.last_mut()) {
            (Some(series), _) => all.push(series),
            (None, Some(last)) => last.pages.push(page),
            (None, None) => return Ok(None),
        }
    }
    // Arrays that were appended one after another are sections, or previews of them.
    let is_appended = |series: &Series| {
        series.is_sections()
            && series.count() <= series.pages.len() as u64
            && series.described["name"] == all[0].described["name"]
    };
    let has_more_pages = all.len() > 1 || all[0].count() < all[0].pages.len() as u64;
    if has_more_pages && (reading.series.is_none() || all.len() == 1) && all.iter().all(is_appended)
    {
        return Ok(None);
    }
    let describe = |at: usize| match all[at].described["name"].as_str() {
        Some(name) => format!("`{name}`, shape {:?}", all[at].shape),
        None => format!("shape {:?}", all[at].shape),
    };
    let chosen = &all[choose_series(all.len(), reading, describe)?];
    let mut stack = chosen.stack(tiff, reading)?;
    stack.about.name = chosen.described["name"].as_str().map(str::to_owned);
    Ok(Some(stack))
}

impl Series {
    /// The array that starts at this page, if one does.
    fn at(tiff: &Tiff, page: usize, reading: &Reading) -> Result<Option<Self>> {
        if tiff.directory(page).field(DESCRIPTION).is_none() {
            return Ok(None);
        }
        let texts = tiff.texts(page, DESCRIPTION).unwrap_or_default();
        let is_its = |text: &&String| {
            text.starts_with("shape=(") || (text.starts_with('{') && text.contains("\"shape\":"))
        };
        let Some(text) = texts.iter().rfind(is_its) else { return Ok(None) };
        let parsed = match text.strip_prefix("shape=(") {
            Some(older) => json::parse(
                format!("{{\"shape\": [{}]}}", older.trim_end_matches([')', ','])).as_bytes(),
            ),
            None => json::parse(text.as_bytes()),
        };
        let described = match parsed {
            Ok(described) => described,
            Err(_)
                if reading.axes.is_some()
                    || tiff.count() == 1 && tiff.contiguous_pages(&*tiff.page(0)?) == 1 =>
            {
                return Ok(None);
            }
            Err(cause) => {
                return Err(error!(InvalidInput, "its description of its shape is {cause}")
                    .suggest("{} takes its pages as sections", [Remedy::value("axes", "zyx")]));
            }
        };
        let Ok(shape) = serde_json::from_value::<Vec<u64>>(described["shape"].clone()) else {
            return Ok(None);
        };
        let named = described["axes"].as_str().unwrap_or_default().to_lowercase();
        let axes = match named.chars().count() == shape.len() {
            true => named.chars().collect(),
            false => vec!['q'; shape.len()],
        };
        let own = tiff.page(page)?;
        let elements =
            |from: usize| shape[from..].iter().fold(1, |all: u64, &n| all.saturating_mul(n));
        let fitting = (0..shape.len().saturating_sub(1))
            .rfind(|&from| elements(from) == own.height * own.width * own.samples);
        // A tool that crops pages keeps their description.
        let leading =
            fitting.unwrap_or(shape.len().saturating_sub(if own.samples > 1 { 3 } else { 2 }));
        Ok(Some(Self { described, shape, axes, leading, pages: vec![page] }))
    }

    fn dimensions(&self) -> Vec<Dimension> {
        let kinds = self.axes.iter().map(|&letter| kind(letter).unwrap_or('?'));
        kinds.zip(self.shape.iter().copied()).take(self.leading).collect()
    }

    fn count(&self) -> u64 {
        plane_count(&self.dimensions()).unwrap_or(u64::MAX)
    }

    /// The letters of the axes in `range` that are longer than 1.
    fn long_axes(&self, range: std::ops::Range<usize>) -> String {
        range.filter(|&at| self.shape[at] > 1).map(|at| self.axes[at]).collect()
    }

    fn is_sections(&self) -> bool {
        let within = self.long_axes(self.leading..self.shape.len());
        ["", "z", "q", "i"].contains(&&*self.long_axes(0..self.leading))
            && !within.contains(['z', 't'])
            && !within.contains("xy")
    }

    fn stack(&self, tiff: &Tiff, reading: &Reading) -> Result<Stack> {
        let (first, dimensions) = (tiff.page(self.pages[0])?, self.dimensions());
        let is_contiguous = self.pages.len() == 1
            && (self.described["truncated"] == true || tiff.contiguous_pages(&first) > 1);
        let mut stack = match self.pages[..] {
            [page] if is_contiguous && self.count() > 1 => {
                tiff.contiguous_stack(dimensions, page, reading)?
            }
            // The first page of a stack that was split keeps the stack's description.
            [_] if self.is_sections() => tiff.stack(Vec::new(), &self.pages, reading)?,
            _ => tiff.stack(dimensions, &self.pages, reading)?,
        };
        let palettes = if is_contiguous {
            vec![self.pages[0]; stack.planes.len()]
        } else {
            self.pages.clone()
        };
        apply_palettes(tiff, &palettes, reading, &mut stack);
        if reading.axes.is_some() {
            return Ok(stack);
        }
        let (leading, mut within) =
            (self.long_axes(0..self.leading), self.long_axes(self.leading..self.shape.len()));
        let mut is_sound = leading.chars().all(|letter| kind(letter).is_some());
        // Unless it is told otherwise, tifffile stores any axis of 3 or 4 as the samples of a page.
        if first.separate_planes() > 1 && !within.is_empty() {
            match (kind(within.remove(0)), stack.dimensions.last_mut()) {
                (Some(axis @ ('z' | 't')), Some(last)) => (last.0, stack.is_rgb) = (axis, false),
                (found, _) => is_sound &= found.is_some(),
            }
        } else if first.samples > 1 {
            is_sound &= matches!(within.pop().and_then(kind), Some('c' | '?'));
        }
        let fits = |letters: &str| {
            let fits = |(own, wanted)| own == wanted || own == 'q';
            let long = letters.chars().zip([first.height, first.width]).filter(|side| side.1 > 1);
            within.chars().zip(long.map(|side| side.0)).all(fits)
        };
        ensure!(
            is_sound && (fits("yx") || fits("xy")),
            error!(
                InvalidInput,
                "has the axes `{}`, where an image has any of T, C and Z, and then Y and X",
                String::from_iter(&self.axes).to_uppercase()
            )
            .suggest("save it so, or say what its pages are with {}", [Remedy::option("axes")])
        );
        if !fits("yx") {
            for (_, plane) in &mut stack.planes {
                *plane = plane.clone().oriented(Orientation::TRANSPOSED);
            }
            stack.about.swap_y_and_x();
        }
        Ok(stack)
    }
}

/// What one of tifffile's letters is to us. Angles, tiles, phases and the like are nothing.
fn kind(letter: char) -> Option<char> {
    match letter {
        't' | 'z' | 'c' => Some(letter),
        's' | 'e' => Some('c'),
        'q' | 'i' => Some('?'),
        _ => None,
    }
}
