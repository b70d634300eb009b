//! Guessing the template, header bytes and grid overrides that import a file.
//!
//! Candidates are tried, likeliest first, on the first traces. One that passes is then tried on all
//! of them, as an import would, so what is suggested works.

use std::collections::{HashMap, HashSet};

use ambizarr::internal::Advice;
use ambizarr::{Error, Remedy, Result};

use super::files::Survey;
use crate::segy::coordinates::likely_floats;
use crate::segy::field::{Field, default_field, standard_field, trace_fields};
use crate::segy::file::Segy;
use crate::segy::geometry::{Geometry, Overrides};
use crate::segy::header_fields::HeaderFields;
use crate::segy::templates::Template;

/// The header bytes are guessed from this many traces at the start.
pub(crate) const FIRST_TRACES: u64 = 20_000;
/// Each trial reads every header.
const MAX_TRIALS: usize = 8;

const STACK: &str = "PostStack3DTime";
const GATHERS: &str = "CdpOffsetGathers3DTime";
const LINE: &str = "PostStack2DTime";
const LINE_GATHERS: &str = "CdpOffsetGathers2DTime";
const SHOTS: &str = "StreamerShotGathers2D";
const CABLES: &str = "StreamerShotGathers3D";

/// The grid override to try, if any.
#[derive(Clone, Copy, PartialEq)]
enum Way {
    Plain,
    Wrapped,
    Duplicates,
    /// The template's last dimension is unbinned.
    Unbinned,
}

/// A template, the bytes of its dimensions, and the ways to try it.
type Usual = (&'static str, &'static [usize], &'static [Way]);

const PLAIN: &[Way] = &[Way::Plain];
const IRREGULAR: &[Way] = &[Way::Plain, Way::Duplicates, Way::Unbinned];
const STREAMERS: &[Way] = &[Way::Wrapped, Way::Plain];

const USUAL: [Usual; 20] = [
    (STACK, &[189, 193], PLAIN),
    (GATHERS, &[189, 193, 37], IRREGULAR),
    (STACK, &[189, 193], &[Way::Duplicates]),
    (CABLES, &[197, 137, 13], STREAMERS),
    (CABLES, &[9, 137, 13], STREAMERS),
    (CABLES, &[17, 137, 13], STREAMERS),
    (LINE, &[21], PLAIN),
    (STACK, &[9, 21], PLAIN),
    (STACK, &[221, 21], PLAIN),
    (STACK, &[181, 185], PLAIN),
    (LINE_GATHERS, &[21, 37], PLAIN),
    (SHOTS, &[197, 13], PLAIN),
    (SHOTS, &[9, 13], PLAIN),
    (SHOTS, &[17, 13], PLAIN),
    (STACK, &[17, 13], PLAIN),
    (GATHERS, &[9, 21, 37], IRREGULAR),
    (GATHERS, &[221, 21, 37], IRREGULAR),
    (LINE_GATHERS, &[21, 37], IRREGULAR),
    (SHOTS, &[197, 13], &[Way::Duplicates]),
    (SHOTS, &[9, 13], &[Way::Duplicates]),
];

/// The headers of a file's first traces.
pub(crate) struct FirstHeaders<'a> {
    file: &'a Segy,
    headers: Vec<u8>,
    columns: HashMap<Field, Column>,
}

/// One field of those traces.
pub(crate) struct Column {
    pub values: Vec<i64>,
    pub distinct: usize,
}

impl<'a> FirstHeaders<'a> {
    pub fn read(file: &'a Segy) -> Result<Self> {
        let mut headers = vec![0; file.traces.min(FIRST_TRACES) as usize * file.headers_bytes()];
        file.scan_headers(&mut headers, file.headers_bytes(), |_, header, into| {
            into.copy_from_slice(header)
        })?;
        Ok(Self { file, headers, columns: HashMap::new() })
    }

    fn rows(&self) -> std::slice::Chunks<'_, u8> {
        self.headers.chunks(self.file.headers_bytes())
    }

    pub fn column(&mut self, field: Field) -> &Column {
        if !self.columns.contains_key(&field) {
            let value = |(header, order)| {
                if field == Field::ORDER {
                    order
                } else {
                    field.get(header, self.file.format.little_endian)
                }
            };
            let values: Vec<_> = self.rows().zip(1..).map(value).collect();
            let distinct = values.iter().collect::<HashSet<_>>().len();
            self.columns.insert(field, Column { values, distinct });
        }
        &self.columns[&field]
    }

    /// The coordinates that look like floats.
    pub fn floats(&self, fields: &HeaderFields) -> HeaderFields {
        likely_floats(self.file, fields, self.rows())
    }

    /// Whether these fields, taken this way, might give each trace a cell. `is_strict` asks that
    /// the traces of a gather follow each other.
    fn suits(&mut self, fields: &[Field], way: Way, is_strict: bool) -> bool {
        fields.iter().for_each(|&field| _ = self.column(field));
        let columns: Vec<_> = fields.iter().map(|field| &self.columns[field]).collect();
        let (traces, last) = (columns[0].values.len(), columns[columns.len() - 1]);
        // A field that is always zero was never filled in.
        if traces > 1 && columns.iter().any(|own| own.values.iter().all(|value| *value == 0)) {
            return false;
        }
        let used = &columns[..columns.len() - usize::from(way == Way::Unbinned)];
        let keys: Vec<Vec<_>> =
            (0..traces).map(|trace| used.iter().map(|own| own.values[trace]).collect()).collect();
        let live = keys.iter().collect::<HashSet<_>>().len();
        let cells = used.iter().fold(1, |cells: usize, own| cells.saturating_mul(own.distinct));
        let has_cables = fields.len() != 3 || fields[2].byte != 13 || columns[1].distinct > 1;
        let is_sorted = |length: usize| {
            let gathers = keys.iter().map(|key| &key[..length]).collect::<HashSet<_>>().len();
            !is_strict || keys.chunk_by(|a, b| a[..length] == b[..length]).count() <= 2 * gathers
        };
        has_cables
            && match way {
                Way::Plain => {
                    live == traces
                        && cells <= if fields.len() == 3 && is_strict { 3 } else { 10 } * traces
                }
                Way::Wrapped => {
                    live == traces
                        && cells / traces > 1
                        && cells / columns[1].distinct <= 10 * traces
                }
                Way::Duplicates => live > 1 && cells <= 2 * live && is_sorted(used.len().min(2)),
                Way::Unbinned => {
                    live > 1 && last.distinct > 1 && cells <= 10 * live && is_sorted(used.len())
                }
            }
    }

    /// Any two fields that might be an inline and a crossline.
    fn pairs(&mut self) -> Vec<Vec<Field>> {
        let traces = self.rows().len();
        let counts = trace_fields().map(|(_, field)| {
            let column = self.column(field);
            (field, column.distinct, column.values.chunk_by(i64::eq).count())
        });
        let varying: Vec<_> =
            counts.filter(|(_, distinct, _)| (2..traces).contains(distinct)).collect();
        let mut pairs = Vec::new();
        for &(slow, rows, slow_runs) in &varying {
            let faster = varying
                .iter()
                .filter(|&&(_, columns, runs)| rows * columns >= traces && slow_runs < runs);
            pairs.extend(faster.map(|&(fast, columns, _)| (rows * columns, vec![slow, fast])));
        }
        pairs.sort_by_key(|&(cells, _)| cells);
        pairs.into_iter().take(200).map(|(_, fields)| fields).collect()
    }
}

/// A template, the fields of its dimensions, a way to take them, and whether to be strict.
type Candidate = (String, Vec<Field>, Way, bool);

fn candidates(first: &mut FirstHeaders, tried: Option<&Geometry>) -> Result<Vec<Candidate>> {
    let usual = |is_strict, given: Option<&HeaderFields>| {
        let mut found = Vec::new();
        for (name, bytes, ways) in USUAL {
            let template = Template::named(name)?;
            let moved = template.spatial.iter().map(|own| given?.by_name.get(own.name).copied());
            let fields: Vec<_> = moved
                .clone()
                .zip(bytes)
                .map(|(moved, byte)| moved.unwrap_or(standard_field(*byte)))
                .collect();
            if given.is_none() || moved.flatten().next().is_some() {
                found.extend(
                    ways.iter().map(|&way| (name.to_owned(), fields.clone(), way, is_strict)),
                );
            }
        }
        Ok::<_, Error>(found)
    };
    let mut found = Vec::new();
    if let Some(Geometry { template, headers, .. }) =
        tried.filter(|own| own.template.name != Template::DEFAULT)
    {
        let template = Template::named(&template.name)?;
        let fields: Vec<_> =
            template.spatial.iter().filter_map(|own| headers.field(own.name).ok()).collect();
        let is_binned =
            ["offset", "angle"].iter().any(|name| template.axis(name) == Some(fields.len() - 1));
        let ways = [
            template.axis("cable").map(|_| Way::Wrapped),
            Some(Way::Duplicates),
            is_binned.then_some(Way::Unbinned),
        ];
        found.extend(
            ways.into_iter()
                .flatten()
                .map(|way| (template.name.clone(), fields.clone(), way, false)),
        );
    }
    if let Some(tried) = tried {
        found.extend(usual(true, Some(&tried.headers))?);
    }
    found.extend(usual(true, None)?);
    found.extend(first.pairs().into_iter().map(|pair| (STACK.to_owned(), pair, Way::Plain, true)));
    found.extend(usual(false, None)?);
    Ok(found)
}

/// A geometry that imports the files, as near as may be to one that was `tried`.
pub(crate) fn find(
    survey: &Survey,
    first: &mut FirstHeaders,
    tried: Option<&Geometry>,
) -> Result<Geometry> {
    let given = tried.map(|own| own.headers.clone()).unwrap_or_default();
    let geometry = |name: &str, fields: &[Field], way: Way| {
        let is_depth = tried.is_some_and(|own| own.template.vertical == "depth");
        let template = Template::named(&if is_depth {
            name.replace("Time", "Depth")
        } else {
            name.to_owned()
        })?;
        let names = template.spatial.iter().map(|own| own.name.to_owned());
        let overrides = Overrides {
            duplicates: way == Way::Duplicates,
            unbinned: names
                .clone()
                .next_back()
                .filter(|_| way == Way::Unbinned)
                .into_iter()
                .collect(),
            wrap_channels: way == Way::Wrapped,
        };
        let placed =
            names.filter(|_| fields.len() == template.spatial.len()).zip(fields.iter().copied());
        Geometry::new(
            &template.name,
            overrides,
            given.with(&HeaderFields { by_name: placed.collect(), ..Default::default() }),
        )
    };
    let (mut seen, mut trials) = (Vec::new(), 0);
    for (name, fields, way, is_strict) in candidates(first, tried)? {
        let is_readable = fields.iter().all(|own| own.byte <= first.file.headers_bytes());
        if trials < MAX_TRIALS
            && is_readable
            && !seen.contains(&(fields.clone(), way))
            && first.suits(&fields, way, is_strict)
        {
            let geometry = geometry(&name, &fields, way)?;
            if survey.new_grid(&geometry, false, |error| error).is_ok() {
                return Ok(geometry);
            }
            seen.push((fields, way));
            trials += 1;
        }
    }
    geometry(LINE, &[Field::ORDER], Way::Plain)
}

/// Adds to an import's failure the options that would import the files.
pub(crate) fn advise(error: Error, survey: &Survey, tried: &Geometry) -> Error {
    let mut advice =
        Advice::new("").then("check {} and {}", ["template", "header"].map(Remedy::option));
    if let Ok(found) = FirstHeaders::read(&survey.files[0])
        .and_then(|mut first| find(survey, &mut first, Some(tried)))
    {
        advice = advice.and(" (a scan suggests");
        advice = found
            .remedies()
            .into_iter()
            .fold(advice, |advice, own| advice.then(" {}", [own]))
            .and(")");
    }
    error.advised(advice)
}

impl Geometry {
    /// The options that ask for it.
    fn remedies(&self) -> Vec<Remedy> {
        let mut unusual = self.headers.clone();
        unusual
            .by_name
            .retain(|name, field| name == "shot_point" || default_field(name) != Some(*field));
        let header = (!unusual.by_name.is_empty()).then(|| Remedy::value("header", unusual));
        [Remedy::value("template", &self.template.name)]
            .into_iter()
            .chain(header)
            .chain(self.overrides.remedies())
            .collect()
    }
}
