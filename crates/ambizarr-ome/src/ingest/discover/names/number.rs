//! The numbers in a name, and what the words around each say that it is.

use std::ops::Range;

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

/// One number of a name.
#[derive(Clone)]
pub(super) struct Number<'a> {
    pub name: &'a str,
    /// With its sign.
    pub at: Range<usize>,
}

/// A pattern with `{z}` for the chosen number, and `*` for the others.
pub(super) fn example(name: &str, is_chosen: impl Fn(&Number) -> bool) -> String {
    rewrite(name, |number| if is_chosen(number) { "{z}" } else { "*" }.to_owned())
}

pub(super) fn rewrite(name: &str, replace: impl Fn(&Number) -> String) -> String {
    let (mut text, mut end) = (String::new(), 0);
    for number in numbers(name, false) {
        text.extend([&name[end..number.at.start], &replace(&number)]);
        end = number.at.end;
    }
    text + &name[end..]
}

pub(super) fn bare(name: &str) -> &str {
    stem(name).unwrap_or(name)
}

/// With `decimals`, a fraction is part of its number.
pub(super) fn numbers(name: &str, decimals: bool) -> Vec<Number<'_>> {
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
    pub fn digits(&self) -> &str {
        self.name[self.at.clone()].trim_start_matches('-')
    }

    /// The word before it, or that of the whole part if it is a fraction.
    pub fn label(&self) -> String {
        let before = &self.name[..self.at.start];
        let whole =
            before.strip_suffix('.').filter(|own| own.ends_with(|c: char| c.is_ascii_digit()));
        let before = whole
            .map_or(before, |own| own.trim_end_matches(|c: char| c.is_ascii_digit()))
            .trim_end_matches(['_', '-', '=', ' ', '.']);
        before[before.trim_end_matches(char::is_alphabetic).len()..].to_lowercase()
    }

    /// The word after it.
    pub fn unit(&self) -> String {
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

    /// Whether the word after it makes it a quantity.
    pub fn has_a_unit(&self) -> bool {
        UNITS.contains(&self.unit().as_str())
    }

    pub fn is_negative(&self) -> bool {
        self.name[self.at.clone()].starts_with('-')
    }

    pub fn is_a_section(&self) -> bool {
        SECTIONS.contains(&self.label().as_str())
    }

    /// The field that its label suggests, if that is not z. One letter counts only if it is joined to
    /// the number, since `sample_c_001` has no channel.
    pub fn kind(&self) -> Option<char> {
        let label = self.label();
        let is_joined =
            self.name[..self.at.start].ends_with(|c: char| c.is_alphabetic() || c == '=');
        let kinds = [(TIMES, 't'), (CHANNELS, 'c'), (PLACES, if label == "y" { 'y' } else { 'x' })];
        kinds
            .into_iter()
            .find(|(labels, _)| labels.contains(&label.as_str()) && (is_joined || label.len() > 1))
            .map(|own| own.1)
    }

    pub fn is_in_a_decimal(&self) -> bool {
        let is_digit = |c: char| c.is_ascii_digit();
        let (before, after) = (&self.name[..self.at.start], &bare(self.name)[self.at.end..]);
        before.strip_suffix(['.', ',']).is_some_and(|own| own.ends_with(is_digit))
            || after.strip_prefix(['.', ',']).is_some_and(|own| own.starts_with(is_digit))
    }

    /// Whether it is one of three pairs of digits, as in `12-04-26`.
    pub fn is_in_a_clock(&self) -> bool {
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

    pub fn is_a_date_or_time(&self) -> bool {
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
pub(super) fn is_a_date(digits: &str) -> bool {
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
pub(super) fn is_a_time(digits: &str) -> bool {
    digits.len() == 6 && matches!(pairs(digits)[..], [1..=23, 0..=59, 0..=59])
}
