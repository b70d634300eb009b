//! IMOD's transforms: a line of `A11 A12 A21 A22 DX DY` for each section, and no file's name.

use std::collections::BTreeMap;
use std::path::Path;

use ambizarr::internal::Advice;
use ambizarr::internal::input::absolute;
use ambizarr::{Result, ensure, error};
use ambizarr_image::Image;

use super::numbers;
use super::row::{Parsed, Row};
use crate::transform::{Affine, Transform};

/// An image that the lines apply to.
pub(in crate::ingest) struct Stack {
    pub name: String,
    pub image: Image,
    /// The z of its first section.
    pub z: i64,
}

fn has_extension(path: &Path, extensions: &[&str]) -> bool {
    path.extension().is_some_and(|own| extensions.iter().any(|end| own.eq_ignore_ascii_case(end)))
}

/// The lines that are neither blank nor comments, with their numbers.
fn lines(text: &str) -> impl Iterator<Item = (u64, &str)> {
    let lines = (1..).zip(text.lines().map(str::trim));
    lines.filter(|(_, line)| !line.is_empty() && !line.starts_with('#'))
}

fn transform(line: &str) -> Option<Affine> {
    let words = line.split([' ', '\t', ',']).filter(|word| !word.is_empty());
    let numbers: Option<Vec<_>> = words.map(|word| numbers::real(word, Some('.')).ok()).collect();
    let [xx, xy, yx, yy, x, y] = numbers?.try_into().ok()?;
    Some(Affine { matrix: [[yy, yx], [xy, xx]], shift: [y, x] })
}

pub(super) fn recognizes(text: &str, path: &Path) -> bool {
    has_extension(path, &["xf", "xg", "prexf", "prexg"])
        || lines(text).next().is_some_and(|(_, line)| transform(line).is_some())
}

pub(super) fn parse(text: &str, path: &Path) -> Result<Parsed> {
    let parse = |(number, line): (u64, &str)| {
        let found = transform(line).ok_or_else(|| {
            error!(
                InvalidInput,
                "line {number} must be `A11 A12 A21 A22 DX DY`, but is `{line}`; IMOD's warping transforms are not read"
            )
        });
        Ok((number, found?))
    };
    let mut parsed =
        Parsed { lines: lines(text).map(parse).collect::<Result<_>>()?, ..Parsed::default() };
    // xfalign and Midas take each section to the one before, and so leave the first alone. A tilt
    // series' .xf takes each to its place, and its .prexf to the one before.
    let is_prexf = has_extension(path, &["prexf"]);
    if (is_prexf || has_extension(path, &["xf"])) && !parsed.lines.is_empty() {
        if is_prexf {
            // As in xftoxg, the first line has no section before it.
            parsed.lines[0].1 = Affine::UNMOVED;
        }
        let is_pairwise = parsed.lines[0].1 == Affine::UNMOVED;
        parsed.notices.push(Advice::new(match is_pairwise {
            true => "each line is taken to align a section to the one before, as for xftoxg; name it .xg if each gives a section's own place",
            false => "its first line moves its section, so each line is taken to give a section's own place, as for newstack; name it .prexf if each aligns a section to the one before",
        }));
        for at in (1..parsed.lines.len()).filter(|_| is_pairwise) {
            parsed.lines[at].1 = parsed.lines[at].1.then(parsed.lines[at - 1].1);
        }
    }
    Ok(parsed)
}

/// A row for each plane of the `stacks`, by the line of its section.
pub(super) fn rows(lines: &[(u64, Affine)], stacks: &[Stack]) -> Result<Vec<Row>> {
    let mut sections = BTreeMap::<_, Vec<_>>::new();
    for stack in stacks {
        for plane in &stack.image.sections {
            ensure!(
                plane.piece == 0,
                InvalidInput,
                "cannot place the pieces of the montage `{}`; blend it first",
                stack.name
            );
            let at = (plane.t, stack.z.saturating_add_unsigned(plane.z));
            sections.entry(at).or_default().push((stack, plane));
        }
    }
    ensure!(
        lines.len() == sections.len(),
        InvalidInput,
        "has {} transforms, but the sources have {} sections; give the stack, or the folder, that it was made for",
        lines.len(),
        sections.len()
    );
    let (mut rows, mut common) = (Vec::new(), None);
    for (&(line, mut affine), ((t, z), planes)) in lines.iter().zip(sections) {
        let (Stack { image, .. }, first) = planes[0];
        // IMOD's y goes up. It keeps an MRC file's rows in their order, and reverses any other's.
        if !image.about.is_bottom_up {
            let Affine { matrix: [[yy, yx], [xy, xx]], shift: [y, x] } = affine;
            affine = Affine { matrix: [[yy, -yx], [-xy, xx]], shift: [-y, x] };
        }
        // It turns about the middle of the image, and brings that to the middle of the first.
        let middle = [first.height, first.width].map(|side| (side as f64 - 1.0) / 2.0);
        let shift = |shift| Affine { shift, ..Affine::UNMOVED };
        let steps = [shift(middle.map(|at| -at)), affine, shift(*common.get_or_insert(middle))];
        for (Stack { name, image, .. }, plane) in planes {
            let path = absolute(&image.path);
            rows.push(Row {
                recorded_name: Some(name.clone()),
                t: image.has_times.then_some(t as i64),
                z: Some(z),
                page: Some([plane.t, plane.z]),
                ..Row::of_transforms(
                    &path.to_string_lossy(),
                    line,
                    steps.map(Transform::Affine).into(),
                )?
            });
        }
    }
    Ok(rows)
}
