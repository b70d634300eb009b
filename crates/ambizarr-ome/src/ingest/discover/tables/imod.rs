//! IMOD's transforms: a line of `A11 A12 A21 A22 DX DY` for each section, and no file's name.

use std::collections::BTreeMap;
use std::path::Path;

use ambizarr::internal::input::absolute;
use ambizarr::internal::{Advice, notify};
use ambizarr::{Result, ensure, error};
use ambizarr_image::{Image, Section};

use super::likeness::truer_placing;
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

/// The transforms of a file, each after its line's number.
#[derive(Default)]
pub(super) struct Lines {
    pub transforms: Vec<(u64, Affine)>,
    meaning: Meaning,
}

/// What a line takes its section to. The file does not say.
#[derive(Clone, Copy, Default)]
enum Meaning {
    /// Its place in the aligned stack, as for newstack.
    #[default]
    Place,
    /// The section before, as for xftoxg.
    Pairwise,
    /// Either of those, so the images must show which.
    Unknown,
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
    let mut transforms: Vec<_> = lines(text).map(parse).collect::<Result<_>>()?;
    let (mut meaning, mut notices) = (Meaning::Place, Vec::new());
    // xfalign and Midas take each section to the one before, and so leave the first alone. So does
    // an alignment of all sections to the first. A tilt series' .xf takes each to its place.
    match transforms.first_mut() {
        // As in xftoxg, the first line has no section before it.
        Some((_, first)) if has_extension(path, &["prexf"]) => {
            (*first, meaning) = (Affine::UNMOVED, Meaning::Pairwise);
        }
        Some((_, first)) if has_extension(path, &["xf"]) && *first == Affine::UNMOVED => {
            meaning = Meaning::Unknown;
        }
        Some(_) if has_extension(path, &["xf"]) => notices.push(Advice::new(
            "its first line moves its section, so each line gives a section's own place, as for \
             newstack; name it .prexf if each aligns a section to the one before",
        )),
        _ => {}
    }
    Ok(Parsed { lines: Lines { transforms, meaning }, notices, ..Parsed::default() })
}

/// From the pixels of each of the `planes` to the volume, given where a line takes each.
fn placing(lines: impl Iterator<Item = Affine>, planes: &[(&Image, &Section)]) -> Vec<Affine> {
    // A line turns about the middle of its image, and brings that to the middle of the first.
    let middle =
        |plane: &Section| [plane.height, plane.width].map(|side| (side as f64 - 1.0) / 2.0);
    let shift = |shift| Affine { shift, ..Affine::UNMOVED };
    let place = |(mut affine, (image, plane)): (Affine, &(&Image, &Section))| {
        // IMOD's y goes up. It keeps an MRC file's rows in their order, and reverses any other's.
        if !image.about.is_bottom_up {
            let Affine { matrix: [[yy, yx], [xy, xx]], shift: [y, x] } = affine;
            affine = Affine { matrix: [[yy, -yx], [-xy, xx]], shift: [-y, x] };
        }
        shift(middle(plane).map(|at| -at)).then(affine.then(shift(middle(planes[0].1))))
    };
    lines.zip(planes).map(place).collect()
}

impl Lines {
    /// From the pixels of each section to the volume, given a plane of each.
    fn placing(&self, planes: &[(&Image, &Section)]) -> Result<Vec<Affine>> {
        let lines = || self.transforms.iter().map(|&(_, affine)| affine);
        let chained = lines().scan(Affine::UNMOVED, |so_far, line| {
            *so_far = line.then(*so_far);
            Some(*so_far)
        });
        let (direct, chained) = (placing(lines(), planes), placing(chained, planes));
        match self.meaning {
            Meaning::Pairwise => Ok(chained),
            Meaning::Unknown if direct != chained => {
                let readings =
                    ["gives a section's own place", "aligns a section to the one before"];
                let truer = truer_placing(planes, [&direct, &chained])?.ok_or_else(|| {
                    error!(
                        InvalidInput,
                        "neither it nor the images show what its lines mean; name it .xg if each \
                         {}, as for newstack, or .prexf if each {}, as for xftoxg",
                        readings[0],
                        readings[1]
                    )
                })?;
                notify::notice(format!("the images show that each transform {}", readings[truer]));
                Ok(if truer == 0 { direct } else { chained })
            }
            _ => Ok(direct),
        }
    }
}

/// A row for each plane of the `stacks`, by the line of its section.
pub(super) fn rows(lines: &Lines, stacks: &[Stack]) -> Result<Vec<Row>> {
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
        lines.transforms.len() == sections.len(),
        InvalidInput,
        "has {} transforms, but the sources have {} sections; give the stack, or the folder, that it was made for",
        lines.transforms.len(),
        sections.len()
    );
    let firsts = Vec::from_iter(sections.values().map(|planes| (&planes[0].0.image, planes[0].1)));
    let placed = lines.transforms.iter().zip(lines.placing(&firsts)?);
    let mut rows = Vec::new();
    for ((&(line, _), affine), ((t, z), planes)) in placed.zip(sections) {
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
                    vec![Transform::Affine(affine)],
                )?
            });
        }
    }
    Ok(rows)
}
