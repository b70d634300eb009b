//! Finding the section number in names that nobody has explained. What is not safe is refused.

use std::collections::BTreeMap;

use ambizarr::{Remedy, Result, error};

use super::doubts::{check, decimals, diagnose};
use super::number::{Number, bare, example, numbers, rewrite};
use super::pattern::Matcher;
use crate::volume::Pattern;

pub(in crate::ingest) struct Named<'a> {
    pub name: &'a str,
    /// Whether it has several sections.
    pub is_a_stack: bool,
    /// Whether it is a whole acquisition, whose name is seldom a place.
    pub is_whole: bool,
    /// Whether it has times, or spans several files, so that no later file continues it in z.
    pub stands_alone: bool,
}

pub(in crate::ingest) enum Guess {
    Numbered(Matcher),
    /// A lone file with a number that nothing marks as a section's. Its successors will count on
    /// from that number, which `is_likely` a section's if the file is a picture or a plain block.
    Unmarked {
        matcher: Matcher,
        is_likely: bool,
    },
    /// A lone file that has no successors.
    Unnumbered,
}

/// What a lone file's name has.
enum Lone<'n, 'a> {
    Marked(&'n Number<'a>),
    Unmarked { number: &'n Number<'a>, is_likely: bool },
    Unnumbered,
}

/// `step` is that of z, if its numbers are positions.
pub(in crate::ingest) fn guess(files: &[Named], step: Option<f64>) -> Result<Guess> {
    let matcher = |number: &Number| {
        let text = [&number.name[..number.at.start], "{z}", &number.name[number.at.end..]].concat();
        Matcher::new(Pattern {
            text,
            steps: step.map(|step| ('z', step)).into_iter().collect(),
            ..Pattern::default()
        })
    };
    // In `slice1` and `slice-1`, it is the shorter that shows where the number starts.
    let letters = |file: &&Named| file.name.chars().filter(|c| !c.is_ascii_digit()).count();
    let Some(model) = files.iter().min_by_key(letters) else { return Ok(Guess::Unnumbered) };
    let own = numbers(model.name, step.is_some());
    if files.iter().all(|file| file.name.eq_ignore_ascii_case(model.name)) {
        return Ok(match lone(model, &own, step.is_some())? {
            Lone::Marked(number) => Guess::Numbered(matcher(number)?),
            Lone::Unmarked { number, is_likely } => {
                Guess::Unmarked { matcher: matcher(number)?, is_likely }
            }
            Lone::Unnumbered => Guess::Unnumbered,
        });
    }
    for number in own.iter().rev() {
        let matcher = matcher(number)?;
        let read = |file: &Named| matcher.read(file.name).map(|fields| fields.z.unwrap_or(0));
        match files.iter().map(read).collect::<Result<Vec<_>>>() {
            Ok(values) => {
                return check(number, files, values, step.is_some())
                    .map(|()| Guess::Numbered(matcher));
            }
            Err(error) if step.is_some() && error.remedies() == [Remedy::option("step")] => {
                return Err(error);
            }
            Err(_) => {}
        }
    }
    with_positions(model.name, files)
        .map(Guess::Numbered)
        .ok_or_else(|| diagnose(model.name, files))
}

/// Names such as `slice_7_z=0.35um` count the section, and also say where it is.
fn with_positions(model: &str, files: &[Named]) -> Option<Matcher> {
    let is_a_position = |number: &Number| number.is_in_a_decimal() && number.label() == "z";
    let counts = |number: &Number| number.is_a_section() && !number.is_in_a_decimal();
    let field = |number: &Number| match (counts(number), is_a_position(number)) {
        (true, _) => "{z}".to_owned(),
        (_, true) => "*".to_owned(),
        _ => number.name[number.at.clone()].to_owned(),
    };
    let text = rewrite(model, field);
    let is_plain = text.matches("{z}").count() == 1 && !model.contains('*');
    let matcher = Matcher::new(Pattern { text, given: true, ..Pattern::default() }).ok()?;
    (is_plain && files.iter().all(|file| matcher.read(file.name).is_ok())).then_some(matcher)
}

/// Whether a word such as `slice` says that a pattern's `{z}` is a section's number.
pub(in crate::ingest) fn marks_sections(pattern: &Pattern) -> bool {
    let Some((before, _)) = pattern.text.split_once("{z}") else { return true };
    numbers(&format!("{before}0"), false).last().is_some_and(Number::is_a_section)
}

/// Whether one file is evidence enough for the names of those to come.
pub(in crate::ingest) fn is_plain_alone(file: &Named, has_step: bool) -> bool {
    match &numbers(file.name, has_step)[..] {
        [] => file.is_a_stack || file.is_whole,
        all @ [_] => {
            matches!(lone(file, all, has_step), Ok(Lone::Marked(_) | Lone::Unmarked { .. }))
        }
        _ => false,
    }
}

/// The largest set of names that differ only in their numbers, so that a stray file among the first
/// arrivals does not decide the pattern.
pub(in crate::ingest) fn commonest_kind<'a>(
    files: impl Iterator<Item = Named<'a>>,
) -> Vec<Named<'a>> {
    let mut kinds = BTreeMap::<_, Vec<_>>::new();
    for file in files {
        let letters: String = bare(file.name).chars().filter(|c| c.is_alphabetic()).collect();
        kinds
            .entry((!numbers(file.name, false).is_empty(), letters.to_lowercase()))
            .or_default()
            .push(file);
    }
    kinds
        .into_iter()
        .max_by_key(|((is_numbered, _), files)| (*is_numbered, files.len()))
        .map(|kind| kind.1)
        .unwrap_or_default()
}

fn lone<'n, 'a>(file: &Named, all: &'n [Number<'a>], has_step: bool) -> Result<Lone<'n, 'a>> {
    let is_a_place = |number: &&Number| number.is_a_section() || !number.has_a_unit();
    let Some(last) = all.iter().rfind(|number| has_step || is_a_place(number)) else {
        return Ok(Lone::Unnumbered);
    };
    // `s1` in `s1_stack` is as often a sample as a section.
    let named = all.iter().find(|number| {
        number.is_a_section() && (number.label() != "s" || !(file.is_a_stack || file.is_whole))
    });
    if let Some(named) = named.filter(|_| !last.is_a_section()) {
        let has_decimals = named.is_in_a_decimal() && !has_step;
        let error =
            error!(InvalidInput, "`{}` has several numbers, and any may be the section", file.name);
        return Err(if has_decimals {
            decimals(file.name)
        } else {
            error.suggest(
                "give {}",
                [Remedy::value("pattern", example(file.name, |own| own.at == named.at))],
            )
        });
    }
    if last.is_a_section() || has_step {
        return if last.is_in_a_decimal() {
            Err(decimals(file.name))
        } else {
            Ok(Lone::Marked(last))
        };
    }
    let is_glued = file.name[..last.at.start].ends_with(char::is_alphabetic);
    let is_a_block = all.len() == 1 && !is_glued && last.at.end == bare(file.name).len();
    let is_no_place = last.kind().is_some()
        || last.is_a_date_or_time()
        || (last.is_in_a_decimal() && last.digits().len() < 3);
    let is_likely = !file.is_whole && (is_a_block || !file.is_a_stack);
    Ok(match last {
        _ if is_no_place || file.stands_alone => Lone::Unnumbered,
        // Nothing but a coordinate is negative.
        _ if is_likely && last.is_negative() => Lone::Marked(last),
        number => Lone::Unmarked { number, is_likely },
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn sections(names: &[&str], is_a_stack: bool) -> Result<Vec<i64>> {
        let files: Vec<_> = names
            .iter()
            .map(|name| Named { name, is_a_stack, is_whole: false, stands_alone: false })
            .collect();
        match guess(&files, None)? {
            Guess::Numbered(matcher) => {
                names.iter().map(|name| Ok(matcher.read(name)?.z.unwrap())).collect()
            }
            Guess::Unmarked { .. } | Guess::Unnumbered => Ok(vec![0]),
        }
    }

    #[test]
    fn safe_names_give_their_sections() {
        for (names, expected) in [
            ("z-3.png", "-3"),
            ("sec_-3.png", "-3"),
            ("sec--3.tif", "-3"),
            ("slice-003.tif", "3"),
            ("-3.png", "-3"),
            ("xyz-3.png xyz-4.png", "3 4"),
            ("run2_7.ome.tif", "0"),
            ("2-3.npy 2-4.npy", "3 4"),
            ("Snap-10234.tif", "0"),
            ("12-bit.tif", "0"),
            ("img_1735113600.png", "0"),
            ("stack.tif", "0"),
            ("s1_z-2_c0.tif S1_Z10_C0.TIFF", "-2 10"),
            ("slice-1.png slice0.png slice1.png", "-1 0 1"),
            ("z0.png z1000000.png", "0 1000000"),
            ("img_100000.tif img_100001.tif", "100000 100001"),
            ("img_000100.tif img_000150.tif", "100 150"),
            ("run2.001.tif run2.002.tif", "1 2"),
            ("sample_c_001.tif sample_c_002.tif", "1 2"),
        ] {
            let found = sections(&names.split(' ').collect::<Vec<_>>(), false).unwrap();
            assert_eq!(
                found.iter().map(i64::to_string).collect::<Vec<_>>().join(" "),
                expected,
                "{names}"
            );
        }
        for (name, z) in [
            ("Sample7_561_240105.tif", 0),
            ("cell1.tif", 0),
            ("block_32.tif", 0),
            ("z100.tif", 100),
        ] {
            assert_eq!(sections(&[name], true).unwrap(), [z], "{name}");
        }
    }

    #[test]
    fn doubtful_names_are_refused() {
        for (names, cause) in [
            ("a1_1.png a2_2.png", "more than one"),
            ("img_t0_ch0_z0.tif img_t1_ch1_z1.tif", "img_t{t}_ch{c}_z{z}.tif"),
            ("a1.png b2.png", "one template"),
            ("z0.05um.tif z0.1um.tif z0.15um.tif", "decimals"),
            ("z0.5.tif z1.tif", "decimals"),
            ("z1.5.tif z2.5.tif", "decimals"),
            ("slice_00000_z=0.0000um.tif", "decimals"),
            ("S-17_24-03-02_120426_0-0-0.tif S-17_24-03-02_120601_0-0-0.tif", "a date or a time"),
            ("a_240105.tif a_240106.tif", "a date or a time"),
            ("a_12-04-06.tif a_12-04-41.tif", "a date or a time"),
            ("img_1735113600.png img_1735113601.png", "a date or a time"),
            ("cell_ch0.tif cell_ch1.tif", "cell_ch{c}.tif"),
            ("sec001_ch1.png", "sec{z}_ch*.png"),
        ] {
            let error =
                sections(&names.split(' ').collect::<Vec<_>>(), false).unwrap_err().to_string();
            assert!(error.contains(cause), "{names}: {error}");
        }
    }
}
