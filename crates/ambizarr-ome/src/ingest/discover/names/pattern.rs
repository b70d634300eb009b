//! Reading the fields of a pattern out of a path. Letter case and an image's extension do not matter.

use ambizarr::{Error, Remedy, Result, ensure, error};
use ambizarr_image::formats::stem;
use regex_lite::{Regex, escape};

use crate::containers::Well;
use crate::volume::{Pattern, Shift};

const WHOLE: &str = "(-?[0-9]+)";
const DECIMAL: &str = "([-+]?[0-9]+(?:[.,][0-9]+)?)";
/// A channel is one word if that fits, and otherwise any text.
const CHANNELS: [&str; 2] = ["([^/_. -]+)", "([^/]+?)"];
/// The fields that say which image a file is of: each with the letter that stands for it here, and what
/// it matches. The largest plates have fewer rows than BZ.
const OF_IMAGES: [(&str, char, &str); 4] = [
    ("{well}", 'W', "([ab]?[a-z][0-9]{1,3})"),
    ("{row}", 'R', "([ab]?[a-z]|[0-9]+)"),
    ("{column}", 'C', "([0-9]+)"),
    ("{field}", 'F', "([0-9]+)"),
];

/// What a name says.
#[derive(Clone, Debug, Default, PartialEq)]
pub(in crate::ingest) struct Fields {
    pub t: Option<i64>,
    pub c: Option<String>,
    pub z: Option<i64>,
    pub y: Option<i64>,
    pub x: Option<i64>,
    pub well: Option<Well>,
    pub field: Option<u64>,
}

impl Fields {
    /// Its coordinates, with 0 for those that it lacks.
    pub fn shift(&self) -> Shift {
        [self.t, self.z, self.y, self.x].map(Option::unwrap_or_default)
    }
}

pub(in crate::ingest) struct Matcher {
    pub pattern: Pattern,
    /// In the order of their groups.
    fields: Vec<char>,
    whole: Vec<Regex>,
    /// For the folders alone, each with its last slash.
    folders: Regex,
}

impl Matcher {
    pub fn new(pattern: Pattern) -> Result<Self> {
        let text =
            if pattern.given { pattern.text.trim_start_matches("./") } else { &pattern.text };
        let text = stem(text).unwrap_or(text);
        let compile = |text: &str, channel| {
            let (source, fields) = translate(&pattern, text, channel)?;
            let regex = Regex::new(&format!("(?i)^{source}$"));
            Ok::<_, Error>((
                regex.map_err(|cause| {
                    error!(InvalidInput, "the pattern `{text}` cannot be used: {cause}")
                })?,
                fields,
            ))
        };
        let (first, fields) = compile(text, CHANNELS[0])?;
        ensure!(
            fields.contains(&'R') == fields.contains(&'C'),
            InvalidInput,
            "the pattern `{}` needs both `{{row}}` and `{{column}}`, or `{{well}}`",
            pattern.text
        );
        let second = fields.contains(&'c').then(|| compile(text, CHANNELS[1])).transpose()?;
        // In a plate's `ch{c}*`, the `*` is meant to take the `sk2` of `ch1sk2`.
        let is_numbered = fields.iter().any(|field| "WRF".contains(*field))
            && text.split_once("{c}*").is_some_and(|own| own.0.ends_with(char::is_alphabetic));
        let numbered = is_numbered.then(|| compile(text, "([0-9]+)")).transpose()?;
        let folders = compile(&text[..text.rfind('/').map_or(0, |at| at + 1)], CHANNELS[1])?.0;
        Ok(Self {
            whole: [numbered.map(|own| own.0), Some(first), second.map(|own| own.0)]
                .into_iter()
                .flatten()
                .collect(),
            fields,
            folders,
            pattern,
        })
    }

    pub fn has(&self, field: char) -> bool {
        self.fields.contains(&field)
    }

    pub fn names_wells(&self) -> bool {
        self.has('W') || self.has('R')
    }

    pub fn names_fields(&self) -> bool {
        self.has('F')
    }

    /// How many folders deep it reaches, or `None` if there is no limit.
    pub fn depth(&self) -> Option<usize> {
        let text = self.pattern.text.trim_start_matches("./");
        (!(self.pattern.given && text.contains("**/"))).then(|| text.matches('/').count())
    }

    /// Whether a file lies in a folder that the pattern speaks of.
    pub fn reaches(&self, name: &str) -> bool {
        self.folders.is_match(&name[..name.rfind('/').map_or(0, |at| at + 1)])
    }

    /// The shortest end of a path that fits, for a file that was not found below a folder.
    pub fn tail<'p>(&self, path: &'p str) -> &'p str {
        let tails = || path.rmatch_indices('/').map(|(at, _)| &path[at + 1..]).chain([path]);
        tails().find(|tail| self.captures(tail).is_some()).or(tails().next()).unwrap_or(path)
    }

    fn captures<'n>(&self, name: &'n str) -> Option<regex_lite::Captures<'n>> {
        let bare = stem(name).unwrap_or(name);
        let names = [without_guid(bare).filter(|_| self.pattern.given).unwrap_or(bare), bare, name];
        self.whole.iter().find_map(|regex| names.iter().find_map(|name| regex.captures(name)))
    }

    pub fn read(&self, name: &str) -> Result<Fields> {
        let captures = self.captures(name).ok_or_else(|| self.misfit(name))?;
        let (mut fields, mut lines) = (Fields::default(), [None; 2]);
        for (&field, found) in self.fields.iter().zip(captures.iter().skip(1).flatten()) {
            let text = found.as_str();
            let agrees = match field {
                'c' => fields.c.get_or_insert(text.to_owned()).eq_ignore_ascii_case(text),
                'W' => {
                    let (row, column) = text.split_at(text.find(char::is_numeric).unwrap_or(0));
                    // In `dataB01`, a `*` in front is meant to take all of `data`.
                    let ends_a_word = name[..found.start()].ends_with(char::is_alphabetic)
                        && self.pattern.text.to_lowercase().contains("*{well}");
                    let row = if ends_a_word { &row[row.len() - 1..] } else { row };
                    let well = Well::new(row, column).map_err(|error| error.at(name))?;
                    *fields.well.get_or_insert(well) == well
                }
                'R' | 'C' => {
                    lines[usize::from(field == 'C')].get_or_insert(text).eq_ignore_ascii_case(text)
                }
                'F' => {
                    let number = self.coordinate(name, field, text)?.unsigned_abs();
                    *fields.field.get_or_insert(number) == number
                }
                _ => {
                    let slot = [&mut fields.t, &mut fields.z, &mut fields.y, &mut fields.x];
                    let at = self.coordinate(name, field, text)?;
                    *slot["tzyx".find(field).unwrap_or(1)].get_or_insert(at) == at
                }
            };
            let field = || {
                OF_IMAGES
                    .iter()
                    .find(|own| own.1 == field)
                    .map_or(field.to_string(), |own| own.0.into())
            };
            ensure!(
                agrees,
                InvalidInput,
                "`{name}` gives `{}` twice, with different values",
                field()
            );
        }
        if let [Some(row), Some(column)] = lines {
            fields.well = Some(Well::new(row, column).map_err(|error| error.at(name))?);
        }
        Ok(Fields { z: fields.z.map(|z| z.saturating_sub(self.pattern.first)), ..fields })
    }

    /// The coordinates that a name's fields give an image of this shape.
    pub fn place(&self, fields: &Fields, shape: [u64; 2]) -> Result<Shift> {
        let [t, z, y, x] = fields.shift();
        let [y, x] = self.pattern.overlap.map_or(Ok([y, x]), |own| own.corner([y, x], shape))?;
        Ok([t, z, y, x])
    }

    fn coordinate(&self, name: &str, field: char, text: &str) -> Result<i64> {
        let too_large =
            || error!(InvalidInput, "the number in `{name}` is too large for a coordinate");
        let Some(step) = self.pattern.steps.get(&field) else {
            return text.parse().map_err(|_| too_large());
        };
        let at = text
            .replace(',', ".")
            .parse::<f64>()
            .map(|value| value / step)
            .ok()
            .filter(|at| at.abs() < 1e15)
            .ok_or_else(too_large)?;
        ensure!(
            (at - at.round()).abs() <= 0.25 + 1e-9,
            error!(InvalidInput, "`{name}` has {field} = {text}, which is {at:.2} steps of {step}, and so off the grid").suggest("check {}", [Remedy::option("step")])
        );
        Ok(at.round() as i64)
    }

    fn misfit(&self, name: &str) -> Error {
        let error =
            error!(InvalidInput, "`{name}` does not fit the pattern `{}`", self.pattern.text);
        let is_field = |word: &str| {
            word.len() <= 1
                || OF_IMAGES
                    .iter()
                    .any(|own| own.0.trim_matches(['{', '}']).eq_ignore_ascii_case(word))
        };
        let mut words =
            self.pattern.text.split('{').skip(1).filter_map(|own| Some(own.split_once('}')?.0));
        if let Some(word) = words.find(|word| {
            self.pattern.given && !is_field(word) && !name.contains(&format!("{{{word}}}"))
        }) {
            return unknown_field(&self.pattern, word);
        }
        let steps = self.fields.iter().map(|&field| (field, 1e-9)).collect();
        let with_decimals = Self::new(Pattern { steps, ..self.pattern.clone() });
        match (with_decimals.is_ok_and(|own| own.captures(name).is_some()), self.pattern.given) {
            (true, _) => error.suggest(
                "if its number is a position with decimals, give {}",
                [Remedy::option("step")],
            ),
            (_, true) => error.suggest(
                "leave it out with {}, or ingest it alone with {}",
                ["exclude", "at"].map(Remedy::option),
            ),
            (_, false) => error.suggest(
                "give {} or {}, leave it out with {}, or ingest it alone with {}",
                ["pattern", "positions", "exclude", "at"].map(Remedy::option),
            ),
        }
    }
}

fn unknown_field(pattern: &Pattern, word: &str) -> Error {
    error!(
        InvalidInput,
        "the pattern `{}` has `{{{word}}}`; the fields are t, c, z, y and x, and for a plate well, row, column and field",
        pattern.text
    )
}

/// ImageXpress joins a GUID to the last number of a name, which would take its first digits.
fn without_guid(stem: &str) -> Option<&str> {
    let (rest, guid) = stem.split_at_checked(stem.len().checked_sub(36)?)?;
    let is_guid = guid.split('-').map(str::len).eq([8, 4, 4, 4, 12])
        && guid.bytes().all(|own| own == b'-' || own.is_ascii_hexdigit());
    let is_joined = rest.ends_with(|own: char| own.is_ascii_digit()) || rest.ends_with("_thumb");
    (is_guid && is_joined).then_some(rest)
}

/// A regular expression for part of a pattern, and the field of each of its groups.
fn translate(pattern: &Pattern, mut text: &str, channel: &str) -> Result<(String, Vec<char>)> {
    let (mut source, mut fields) = (String::new(), Vec::new());
    while let Some(first) = text.chars().next() {
        let starts =
            |word: &str| text.get(..word.len()).is_some_and(|own| own.eq_ignore_ascii_case(word));
        if let Some((word, letter, piece)) =
            OF_IMAGES.into_iter().find(|own| pattern.given && starts(own.0))
        {
            source += piece;
            fields.push(letter);
            text = &text[word.len()..];
            continue;
        }
        let field = match text.as_bytes() {
            [b'{', field, b'}', ..] if pattern.given || *field == b'z' => {
                Some(field.to_ascii_lowercase() as char)
            }
            _ => None,
        };
        let (piece, length) = match field {
            Some('c') => (channel.to_owned(), 3),
            Some(field @ ('t' | 'z' | 'y' | 'x')) => {
                (if pattern.steps.contains_key(&field) { DECIMAL } else { WHOLE }.to_owned(), 3)
            }
            Some(other) => return Err(unknown_field(pattern, &other.to_string())),
            None if pattern.given && text.starts_with("**/") => ("(?:[^/]*/)*".to_owned(), 3),
            None if pattern.given && first == '*' => ("[^/]*?".to_owned(), 1),
            None => (escape(&text[..first.len_utf8()]), first.len_utf8()),
        };
        source += &piece;
        fields.extend(field);
        text = &text[length..];
    }
    Ok((source, fields))
}

#[test]
fn fields_are_read_from_a_path() {
    let read = |text: &str, step: Option<f64>, name: &str| {
        Matcher::new(Pattern {
            text: text.into(),
            given: true,
            steps: step.map(|step| ('z', step)).into_iter().collect(),
            ..Pattern::default()
        })?
        .read(name)
    };
    let found = read("day{t}/**/*_{c}_z{z}.tif", None, "Day-2/a/b/my_cell_GFP_z007.TIFF").unwrap();
    assert_eq!((found.t, found.c.as_deref(), found.z), (Some(-2), Some("GFP"), Some(7)));
    assert_eq!(read("{c}_z{z}", None, "Alexa 488_z1.png").unwrap().c.unwrap(), "Alexa 488");
    assert_eq!(read("*_slice{z}.png", None, "1207_slice-4.png").unwrap().z, Some(-4));
    assert_eq!(read("z{z}um.tif", Some(0.05), "z0.15um.tif").unwrap().z, Some(3));
    for (step, cause) in [(Some(0.1), "off the grid"), (None, "decimals")] {
        assert!(read("z{z}um.tif", step, "z0.15um.tif").unwrap_err().to_string().contains(cause));
    }
}
