//! How the numbers in files' names become the volume's coordinates.
//!
//! A name gives numbers by the pattern, whose `first` is taken off z. The volume's *shift* is then
//! added. It is 0 until the volume is translated or copied as plain, and then follows the pixels.

use std::cell::Cell;
use std::collections::{BTreeMap, HashMap, HashSet};
use std::ops::Range;

use ambizarr::internal::Advice;
use ambizarr::{Remedy, Result, ensure, error};

use super::names::{Guess, Matcher, commonest_kind, guess, marks_sections};
use super::open::File;
use super::scheme::Scheme;
use crate::Volume;
use crate::ingest::context::Context;
use crate::volume::{Shift, SourceRules, minus, plus};

/// Finds the pattern, unless something else says where files go, and the shift.
pub(super) fn settle(cx: Context, scheme: &mut Scheme, files: &[File]) -> Result<()> {
    if scheme.table.is_some() || files.is_empty() {
        return Ok(());
    }
    let rules = cx.target.source_rules()?;
    scheme.adopt(&rules)?;
    let is_unsettled = |scheme: &Scheme| !scheme.is_settled() && !cx.ingest.is_of_one_file();
    if is_unsettled(scheme) {
        scheme.matcher = super::stage::one_section(cx, scheme, files)?;
    }
    let is_new = is_unsettled(scheme) && cx.ingest.at.is_none();
    let lone = if is_new { guess_pattern(cx, scheme, files)? } else { None };
    let stored = cx.target.volume.as_ref().map(|volume| stored_shift(volume, &rules));
    let stored = stored.transpose()?.flatten();
    let recorded = match &cx.target.volume {
        Some(volume) if stored.is_none() || (is_new && scheme.matcher.is_some()) => {
            shift_on_record(volume, &rules, scheme, files)?
        }
        _ => None,
    };
    let known = stored.or(recorded);
    let shifts = match (known, &cx.target.image, &cx.target.volume) {
        (Some(shift), ..) => vec![shift],
        (_, _, Some(volume)) if rules.place_names() => vec![volume.section_origin()?],
        (_, Some((image, _)), _) => shifts_of_masks(image, scheme.matcher.as_ref())?,
        _ => vec![[0; 4]],
    };
    match (recorded, scheme.matcher.as_mut().filter(|_| is_new)) {
        // An earlier file, whose number was not taken as a place, is of the same series.
        (Some(recorded), Some(matcher)) => {
            matcher.pattern.first = minus(shifts[0], recorded)[1];
            matcher.pattern.is_of_stacks = lone.is_some_and(|own| own.0.opened.image.depth > 1);
        }
        (None, Some(matcher)) => {
            if let Some((file, is_likely)) = lone {
                place_lone(cx, matcher, file, is_likely, &shifts)?;
            }
        }
        _ => {}
    }
    let shift = match &cx.target.image {
        Some((image, _)) => fit_to_image(image, scheme.matcher.as_ref(), files, &shifts)?,
        None => shifts[0],
    };
    scheme.sequences_are_loaded &= shift == scheme.shift;
    scheme.shift = shift;
    if let Some(matcher) = scheme.matcher.as_ref().filter(|_| cx.ingest.at.is_none()) {
        let (pattern, z) = (&matcher.pattern, shift[1]);
        let moved = (pattern.first != z).then(|| format!(", whose {} is z = {z}", pattern.first));
        let text = match pattern.text.as_str() {
            "*" => "the files are taken for the tiles of one section".to_owned(),
            text => format!("sections are numbered by the pattern {text}"),
        };
        cx.log.note_once("pattern", || Advice::new(text + &moved.unwrap_or_default()));
    }
    Ok(())
}

/// Gives the file if it is alone and its number is not marked as a section's, and whether that
/// number is likely to be one all the same.
fn guess_pattern<'f>(
    cx: Context,
    scheme: &mut Scheme,
    files: &'f [File],
) -> Result<Option<(&'f File, bool)>> {
    let named = files.iter().map(File::named);
    let named = if cx.ingest.watches { commonest_kind(named) } else { named.collect() };
    let (name, mut lone) = (named[0].name, None);
    match guess(&named, cx.ingest.steps.get(&'z').copied())? {
        Guess::Numbered(mut matcher) => {
            if cx.target.volume.is_none() && cx.target.image.is_none() {
                count_stacks(&mut matcher, files);
            }
            scheme.matcher = Some(matcher);
        }
        Guess::Unmarked { matcher, is_likely } => {
            scheme.matcher = Some(matcher);
            lone = files.iter().find(|file| file.source.name == name).map(|own| (own, is_likely));
        }
        Guess::Unnumbered if name.contains(|c: char| c.is_ascii_digit()) && !named[0].is_whole => {
            let text = format!("no number in `{name}` looks like a section's, so it comes first");
            cx.log.note_once("unnumbered", || {
                Advice::new(text).then("; {} says otherwise", [Remedy::option("pattern")])
            });
        }
        Guess::Unnumbered => {}
    }
    Ok(lone)
}

/// Unmarked numbers by which stacks would overlap count files, from the lowest, as they would if
/// the stacks came one at a time.
fn count_stacks(matcher: &mut Matcher, files: &[File]) {
    let numbered =
        |file: &File| Some((matcher.read(&file.source.name).ok()?.z?, file.opened.image.depth));
    let depths: BTreeMap<_, _> = files.iter().filter_map(numbered).collect();
    let mut neighbours = depths.iter().zip(depths.keys().skip(1));
    let overlap = neighbours.any(|((number, depth), next)| next.abs_diff(*number) < *depth);
    let pattern = &mut matcher.pattern;
    if overlap && pattern.steps.is_empty() && !marks_sections(pattern) {
        (pattern.first, pattern.is_of_stacks) = (depths.into_keys().next().unwrap_or(0), true);
    }
}

pub(super) fn stored_shift(volume: &Volume, rules: &SourceRules) -> Result<Option<Shift>> {
    rules.name_shift.map(|shift| Ok(plus(shift, volume.section_origin()?))).transpose()
}

/// Masks may be numbered as the image's files are, or by its coordinates. The likeliest comes first.
fn shifts_of_masks(image: &Volume, matcher: Option<&Matcher>) -> Result<Vec<Shift>> {
    let rules = image.source_rules()?;
    let assumed = if rules.place_names() { image.section_origin()? } else { [0; 4] };
    let shift = stored_shift(image, &rules)?.unwrap_or(assumed);
    let first = rules.pattern.map_or(0, |pattern| pattern.first);
    let counted_on = minus(shift, [0, first, 0, 0]);
    Ok(match matcher.is_none_or(|own| marks_sections(&own.pattern)) {
        true => vec![shift, counted_on, [0; 4]],
        false => vec![counted_on, shift, [0; 4]],
    })
}

/// Where the names alone put a file's elements, in t, z, y and x.
fn extent(matcher: Option<&Matcher>, file: &File) -> Option<[Range<i64>; 4]> {
    let (image, name) = (&file.opened.image, &file.source.name);
    let named = matcher.map_or(Some([0; 4]), |own| Some(own.read(name).ok()?.shift()))?;
    let (lower, first) = (plus(named, image.about.corner), &image.sections[0]);
    let sides = [image.times, image.depth, first.height, first.width];
    Some(std::array::from_fn(|axis| lower[axis]..lower[axis].saturating_add_unsigned(sides[axis])))
}

/// A volume's bounds in t, z, y and x.
fn bounds(volume: &Volume) -> Result<[Range<i64>; 4]> {
    let (roles, bounds) = (volume.roles()?, volume.levels()[0].bounds());
    let (lower, upper) = (roles.five(bounds.lower()), roles.five(bounds.upper()));
    Ok([0, 2, 3, 4].map(|axis| lower[axis]..upper[axis]))
}

fn moved(range: &Range<i64>, by: i64) -> Range<i64> {
    range.start.saturating_add(by)..range.end.saturating_add(by)
}

/// On each axis, the first of the `shifts` that puts the masks within their image, if one does.
fn fit_to_image(
    image: &Volume,
    matcher: Option<&Matcher>,
    files: &[File],
    shifts: &[Shift],
) -> Result<Shift> {
    let extents: Vec<_> = files.iter().filter_map(|file| extent(matcher, file)).collect();
    let bounds = bounds(image)?;
    Ok(std::array::from_fn(|axis| {
        let fits = |by: &i64| {
            let mut ranges = extents.iter().map(|extent| moved(&extent[axis], *by));
            ranges.all(|own| bounds[axis].start <= own.start && own.end <= bounds[axis].end)
        };
        shifts.iter().map(|shift| shift[axis]).find(fits).unwrap_or(shifts[0][axis])
    }))
}

/// A lone file's number counts as a place only among sections that are there. Otherwise the file
/// comes first, and later numbers count from its own.
fn place_lone(
    cx: Context,
    matcher: &mut Matcher,
    file: &File,
    is_likely: bool,
    shifts: &[Shift],
) -> Result<()> {
    let (name, depth) = (&file.source.name, file.opened.image.depth);
    let number = matcher.read(name)?.z.unwrap_or(0);
    let (mut first, home) =
        (number, cx.target.image.as_ref().map(|own| &own.0).or(cx.target.volume.as_ref()));
    if let Some(home) = home.filter(|home| !home.levels()[0].bounds().is_empty()) {
        let [_, stored, ..] = bounds(home)?;
        let is_whole = cx.target.image.is_some() && depth == stored.end.abs_diff(stored.start);
        let touches = |shift: &Shift| {
            let own = moved(&(number..number.saturating_add_unsigned(depth)), shift[1]);
            own.start <= stored.end && own.end >= stored.start
        };
        if is_whole {
            // A mask as deep as its image has only one place.
            first = number.saturating_sub(stored.start.saturating_sub(shifts[0][1]));
        } else if is_likely || depth == 1 {
            ensure!(
                shifts.iter().any(touches),
                error!(
                    InvalidInput,
                    "nothing marks the {number} in `{name}` as a section's number, and {} has only the sections {} to {}",
                    home.store(),
                    stored.start,
                    stored.end - 1
                )
                .suggest(
                    "say where it goes with {}, or take the number with {}",
                    [Remedy::option("at"), Remedy::value("pattern", &matcher.pattern.text)]
                )
            );
            return Ok(());
        }
    }
    (matcher.pattern.first, matcher.pattern.is_of_stacks) = (first, depth > 1);
    Ok(())
}

/// The shift that most of the first recorded files have had. Earlier releases stored none, and it
/// cannot be assumed, since their volumes may have been copied as plain.
fn shift_on_record(
    volume: &Volume,
    rules: &SourceRules,
    scheme: &Scheme,
    files: &[File],
) -> Result<Option<Shift>> {
    // A Zarr source brings coordinates of its own, which the records do not tell from a shift.
    let has_corners = files.iter().any(|file| file.opened.image.about.corner != [0; 4]);
    let Some(records) = volume.records().filter(|_| !has_corners) else { return Ok(None) };
    let stored = rules.pattern.clone().map(Matcher::new).transpose()?;
    let (matcher, origin) = (stored.as_ref().or(scheme.matcher.as_ref()), volume.section_origin()?);
    let names: HashSet<_> = files.iter().map(|file| &file.source.name).collect();
    let (mut votes, has_votes) = (HashMap::<_, usize>::new(), Cell::new(false));
    records.scan(
        |_, _| !has_votes.get(),
        |sections| {
            for (&[t, z], section) in &sections {
                let tiles = section.contents.tiles.iter();
                for tile in tiles.filter(|own| own.table.is_none() && !own.is_pinned) {
                    let named = match matcher {
                        Some(matcher) => matcher.read(&tile.file).ok().map(|own| own.shift()),
                        None => (rules.is_ordered || names.contains(&tile.file)).then_some([0; 4]),
                    };
                    let Some(named) = named.filter(|_| tile.piece == 0) else { continue };
                    let [page_t, page_z] = tile.page.unwrap_or_default().map(|at| at as i64);
                    let [y, x] = tile.placement.corner;
                    let mut shift = minus([t - page_t, z - page_z, y, x], named);
                    if scheme.sequence.is_some() {
                        shift[1] = origin[1];
                    }
                    // The first release recorded neither pages nor tables, which move a tile too.
                    if tile.page.is_some() || shift == origin {
                        *votes.entry(shift).or_default() += 1;
                    }
                }
            }
            has_votes.set(!votes.is_empty());
            Ok(())
        },
    )?;
    let total: usize = votes.values().sum();
    Ok(votes.into_iter().find(|(_, count)| 2 * count > total).map(|(shift, _)| shift))
}
