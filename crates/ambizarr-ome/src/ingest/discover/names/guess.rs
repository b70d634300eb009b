//! Finding the section number in names that nobody has explained. What is not safe is refused.

use std::collections::BTreeMap;
use std::ops::Range;

use ambizarr::{Error, Remedy, Result, error};

use super::pattern::Matcher;
use crate::volume::Pattern;
use ambizarr_image::formats::stem;

/// Words before a number that say what it counts.
const SECTIONS: [&str; 9] =
    ["z", "s", "sec", "sect", "section", "slice", "plane", "layer", "zplane"];
const TIMES: [&str; 6] = ["t", "tp", "time", "timepoint", "day", "hour"];
const CHANNELS: [&str; 6] = ["c", "ch", "chan", "channel", "w", "wave"];
const PLACES: [&str; 6] = ["x", "y", "xy", "pos", "position", "well"];
/// Words after a number that make it a quantity.
const UNITS: [&str; 14] =
    ["bit", "d", "x", "nm", "um", "µm", "mm", "kv", "ms", "s", "min", "h", "hpf", "px"];

pub(in crate::ingest) struct Named<'a> {
    pub name: &'a str,
    /// Whether it has several sections.
    pub is_a_stack: bool,
    /// Whether it is a whole acquisition, whose name is seldom a place.
    pub is_whole: bool,
}

pub(in crate::ingest) enum Guess {
    Numbered(Matcher),
    /// A lone file, which starts at 0.
    Unnumbered,
}

/// One number of a name.
#[derive(Clone)]
struct Number<'a> {
    name: &'a str,
    /// With its sign.
    at: Range<usize>,
}

/// `step` is that of z, if its numbers are positions.
pub(in crate::ingest) fn guess(files: &[Named], step: Option<f64>) -> Result<Guess> {
    let matcher = |number: &Number| {
        let text = [&number.name[..number.at.start], "{z}", &number.name[number.at.end..]].concat();
        Matcher::new(Pattern {
            text,
            given: false,
            steps: step.map(|step| ('z', step)).into_iter().collect(),
        })
    };
    // In `slice1` and `slice-1`, it is the shorter that shows where the number starts.
    let letters = |file: &&Named| file.name.chars().filter(|c| !c.is_ascii_digit()).count();
    let Some(model) = files.iter().min_by_key(letters) else { return Ok(Guess::Unnumbered) };
    let own = numbers(model.name, step.is_some());
    if files.iter().all(|file| file.name.eq_ignore_ascii_case(model.name)) {
        return lone(model, &own, step.is_some())?
            .map_or(Ok(Guess::Unnumbered), |number| matcher(number).map(Guess::Numbered));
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
    let matcher = Matcher::new(Pattern { text, given: true, steps: BTreeMap::new() }).ok()?;
    (is_plain && files.iter().all(|file| matcher.read(file.name).is_ok())).then_some(matcher)
}

/// Whether one file is evidence enough for the names of those to come.
pub(in crate::ingest) fn is_plain_alone(file: &Named, has_step: bool) -> bool {
    match &numbers(file.name, has_step)[..] {
        [] => file.is_a_stack || file.is_whole,
        all @ [_] => matches!(lone(file, all, has_step), Ok(Some(_))),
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

/// The number that places a lone file, if one does.
fn lone<'n, 'a>(
    file: &Named,
    all: &'n [Number<'a>],
    has_step: bool,
) -> Result<Option<&'n Number<'a>>> {
    let is_a_place =
        |number: &&Number| number.is_a_section() || !UNITS.contains(&number.unit().as_str());
    let Some(last) = all.iter().rfind(|number| has_step || is_a_place(number)) else {
        return Ok(None);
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
        return if last.is_in_a_decimal() { Err(decimals(file.name)) } else { Ok(Some(last)) };
    }
    let is_glued = file.name[..last.at.start].ends_with(char::is_alphabetic);
    let is_a_block = all.len() == 1 && !is_glued && last.at.end == bare(file.name).len();
    let is_no_place = last.kind().is_some()
        || last.is_a_date_or_time()
        || (last.is_in_a_decimal() && last.digits().len() < 3);
    Ok((!is_no_place && !file.is_whole && (is_a_block || !file.is_a_stack)).then_some(last))
}

/// Refuses the one number that varies, unless it is likely to count sections.
fn check(number: &Number, files: &[Named], mut values: Vec<i64>, has_step: bool) -> Result<()> {
    values.sort_unstable();
    let (first, last) = (files[0].name, files[files.len() - 1].name);
    let steps_by_one = values.windows(2).any(|pair| pair[0].abs_diff(pair[1]) == 1);
    let is_counting =
        steps_by_one && values[0].abs_diff(values[values.len() - 1]) < 2 * values.len() as u64;
    let is_padded =
        number.digits().len() >= 3 && files.iter().all(|file| file.name.len() == first.len());
    if number.is_in_a_decimal()
        && !(is_padded
            && steps_by_one
            && number.unit().is_empty()
            && number.name[..number.at.start].ends_with('.'))
    {
        return Err(decimals(number.name));
    }
    if has_step || number.is_a_section() {
        return Ok(());
    }
    if let Some(kind) = number.kind() {
        let error = error!(
            InvalidInput,
            "from `{first}` to `{last}` the number after `{}` varies, which seldom counts sections",
            number.label()
        );
        let [own, as_z] = [kind, 'z'].map(|field| {
            [
                &number.name[..number.at.start],
                "{",
                &field.to_string(),
                "}",
                &number.name[number.at.end..],
            ]
            .concat()
        });
        return Err(error.suggest(
            "say what it is, with {} or {}",
            [Remedy::value("pattern", own), Remedy::value("pattern", as_z)],
        ));
    }
    let width = number.digits().len();
    let texts = || values.iter().map(|value| format!("{value:0width$}"));
    let are_dates = texts().all(|text| is_a_date(&text));
    let are_times =
        !is_counting && (texts().all(|text| is_a_time(&text)) || number.is_in_a_clock());
    if are_dates || are_times {
        let error = error!(
            InvalidInput,
            "from `{first}` to `{last}` the number that varies looks like a date or a time, from {} to {}",
            values[0],
            values[values.len() - 1]
        );
        let pattern = example(number.name, |own| own.at == number.at);
        return Err(error.suggest(
            "give {} to number the files from 0, or {} if it is the section",
            [Remedy::value("order", "name"), Remedy::value("pattern", pattern)],
        ));
    }
    Ok(())
}

/// Says why no single number explains the names.
fn diagnose(model: &str, files: &[Named]) -> Error {
    let skeleton = |name: &str| example(name, |_| false).to_lowercase().replace("-*", "*");
    let ways_out = [Remedy::value("order", "name"), Remedy::option("positions")];
    if let Some(other) =
        files.iter().find(|file| bare(&skeleton(file.name)) != bare(&skeleton(model)))
    {
        let is_decimal = |name| numbers(name, false).iter().any(Number::is_in_a_decimal);
        return match [model, other.name]
            .into_iter()
            .find(|name| is_decimal(name))
            .filter(|_| numbers(model, true).len() == numbers(other.name, true).len())
        {
            Some(name) => decimals(name),
            None => error!(InvalidInput, "`{model}` and `{}` do not fit one template", other.name)
                .suggest(
                    "give a pattern such as {}, or {}, or {}",
                    [Remedy::value("pattern", "*_{c}_z{z}.tif")].into_iter().chain(ways_out),
                ),
        };
    }
    let own = numbers(model, false);
    let varies = |at: usize| {
        files.iter().any(|file| {
            numbers(file.name, false).get(at).is_none_or(|other| other.digits() != own[at].digits())
        })
    };
    let varying: Vec<_> = (0..own.len()).filter(|&at| varies(at)).map(|at| &own[at]).collect();
    if varying.iter().all(|number| number.is_in_a_decimal()) {
        return decimals(model);
    }
    let section = varying
        .iter()
        .find(|own| own.is_a_section() && !own.is_in_a_decimal())
        .or(varying.iter().rfind(|own| own.kind().is_none() && !own.is_in_a_decimal()));
    let field = |number: &Number| match varying.iter().any(|own| own.at == number.at) {
        _ if section.is_some_and(|own| own.at == number.at) => "{z}".to_owned(),
        true => number.kind().map_or("*".to_owned(), |kind| format!("{{{kind}}}")),
        false if number.is_in_a_decimal() => "*".to_owned(),
        false => number.name[number.at.clone()].to_owned(),
    };
    let last = files.iter().rfind(|file| file.name != model).map_or(model, |file| file.name);
    error!(
        InvalidInput,
        "more than one number varies among the names, as from `{model}` to `{last}`"
    )
    .suggest(
        "say what each is, as in {}, or give {} or {}",
        [Remedy::value("pattern", rewrite(model, field))].into_iter().chain(ways_out),
    )
}

fn decimals(name: &str) -> Error {
    error!(InvalidInput, "the number in `{name}` has decimals, so it is a position and not a section").suggest(
        "give the distance between sections, as in {}, with {} if the name has other numbers; or give {}",
        [Remedy::value("step", "z=0.05"), Remedy::option("pattern"), Remedy::value("order", "name")],
    )
}

/// A pattern with `{z}` for the chosen number, and `*` for the others.
fn example(name: &str, is_chosen: impl Fn(&Number) -> bool) -> String {
    rewrite(name, |number| if is_chosen(number) { "{z}" } else { "*" }.to_owned())
}

fn rewrite(name: &str, replace: impl Fn(&Number) -> String) -> String {
    let (mut text, mut end) = (String::new(), 0);
    for number in numbers(name, false) {
        text.extend([&name[end..number.at.start], &replace(&number)]);
        end = number.at.end;
    }
    text + &name[end..]
}

fn bare(name: &str) -> &str {
    stem(name).unwrap_or(name)
}

/// With `decimals`, a fraction is part of its number.
fn numbers(name: &str, decimals: bool) -> Vec<Number<'_>> {
    let (text, mut found, mut end) = (bare(name), Vec::new(), 0);
    let digits_end = |start: usize| {
        text[start..].find(|c: char| !c.is_ascii_digit()).map_or(text.len(), |at| start + at)
    };
    while let Some(start) = text[end..].find(|c: char| c.is_ascii_digit()).map(|at| end + at) {
        end = digits_end(start);
        if decimals && text[end..].starts_with(['.', ',']) && digits_end(end + 1) > end + 1 {
            end = digits_end(end + 1);
        }
        // `z-3` and `sec_-3` are negative, but the dash in `slice-003` only separates.
        let is_sign = text[..start].strip_suffix('-').is_some_and(|before| {
            let is_lone_z = before
                .strip_suffix(['z', 'Z'])
                .is_some_and(|rest| !rest.ends_with(char::is_alphabetic));
            is_lone_z || !before.ends_with(char::is_alphanumeric)
        });
        found.push(Number { name, at: start - usize::from(is_sign)..end });
    }
    found
}

impl Number<'_> {
    fn digits(&self) -> &str {
        self.name[self.at.clone()].trim_start_matches('-')
    }

    /// The word before it, or that of the whole part if it is a fraction.
    fn label(&self) -> String {
        let before = &self.name[..self.at.start];
        let whole =
            before.strip_suffix('.').filter(|own| own.ends_with(|c: char| c.is_ascii_digit()));
        let before = whole
            .map_or(before, |own| own.trim_end_matches(|c: char| c.is_ascii_digit()))
            .trim_end_matches(['_', '-', '=', ' ', '.']);
        before[before.trim_end_matches(char::is_alphabetic).len()..].to_lowercase()
    }

    /// The word after it.
    fn unit(&self) -> String {
        let after = &bare(self.name)[self.at.end..];
        let word: String = after
            .strip_prefix('-')
            .filter(|own| own.starts_with("bit"))
            .unwrap_or(after)
            .chars()
            .take_while(|c| c.is_alphabetic())
            .collect();
        word.to_lowercase()
    }

    fn is_a_section(&self) -> bool {
        SECTIONS.contains(&self.label().as_str())
    }

    /// The field that its label suggests, if that is not z. One letter counts only if it is joined to
    /// the number, since `sample_c_001` has no channel.
    fn kind(&self) -> Option<char> {
        let label = self.label();
        let is_joined =
            self.name[..self.at.start].ends_with(|c: char| c.is_alphabetic() || c == '=');
        let kinds = [(TIMES, 't'), (CHANNELS, 'c'), (PLACES, if label == "y" { 'y' } else { 'x' })];
        kinds
            .into_iter()
            .find(|(labels, _)| labels.contains(&label.as_str()) && (is_joined || label.len() > 1))
            .map(|own| own.1)
    }

    fn is_in_a_decimal(&self) -> bool {
        let is_digit = |c: char| c.is_ascii_digit();
        let (before, after) = (&self.name[..self.at.start], &bare(self.name)[self.at.end..]);
        before.strip_suffix(['.', ',']).is_some_and(|own| own.ends_with(is_digit))
            || after.strip_prefix(['.', ',']).is_some_and(|own| own.starts_with(is_digit))
    }

    /// Whether it is one of three pairs of digits, as in `12-04-26`.
    fn is_in_a_clock(&self) -> bool {
        let is_a_clock = |text: &[u8]| {
            (0..8).all(|at| {
                if at % 3 == 2 {
                    text[at] == text[2] && b"-_.:".contains(&text[at])
                } else {
                    text[at].is_ascii_digit()
                }
            })
        };
        let starts = [0, 3, 6].into_iter().filter_map(|back| self.at.start.checked_sub(back));
        self.digits().len() == 2
            && starts.filter_map(|start| self.name.as_bytes().get(start..start + 8)).any(is_a_clock)
    }

    fn is_a_date_or_time(&self) -> bool {
        is_a_date(self.digits()) || is_a_time(self.digits()) || self.is_in_a_clock()
    }
}

fn pairs(digits: &str) -> Vec<u8> {
    digits
        .as_bytes()
        .as_chunks()
        .0
        .iter()
        .filter_map(|pair: &[u8; 2]| str::from_utf8(pair).ok()?.parse().ok())
        .collect()
}

/// Six or eight digits that are a day, or so many that they can only be a time stamp.
fn is_a_date(digits: &str) -> bool {
    let is_a_day = |a: u8, b: u8| (1..=12).contains(&a.min(b)) && a.max(b) <= 31;
    match pairs(digits)[..] {
        _ if digits.trim_start_matches('0').len() >= 9 => true,
        _ if digits.len() % 2 == 1 => false,
        [1..=99, 1..=12, 1..=31] | [19 | 20, _, 1..=12, 1..=31] => true,
        [a, b, 19 | 20, _] => is_a_day(a, b),
        _ => false,
    }
}

/// Six digits that are a time of day. Those of its first hour are more often a padded count.
fn is_a_time(digits: &str) -> bool {
    digits.len() == 6 && matches!(pairs(digits)[..], [1..=23, 0..=59, 0..=59])
}

#[cfg(test)]
mod tests {
    use super::*;

    fn sections(names: &[&str], is_a_stack: bool) -> Result<Vec<i64>> {
        let files: Vec<_> =
            names.iter().map(|name| Named { name, is_a_stack, is_whole: false }).collect();
        match guess(&files, None)? {
            Guess::Numbered(matcher) => {
                names.iter().map(|name| Ok(matcher.read(name)?.z.unwrap())).collect()
            }
            Guess::Unnumbered => Ok(vec![0]),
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
            ("xyz-3.png", "3"),
            ("run2_7.ome.tif", "7"),
            ("2-3.npy", "3"),
            ("iso.2600.png", "2600"),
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
            ("block_32.tif", 32),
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
