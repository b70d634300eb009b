//! Guessing the template, header bytes and grid overrides that import a file.
//!
//! Candidates are tried, likeliest first, on the first traces. One that passes is then tried on all
//! of them, as an import would, so what is suggested works.

use std::collections::HashSet;

use ambizarr::internal::Advice;
use ambizarr::{Error, Remedy, Result};

use super::files::Survey;
use super::first_headers::{FirstHeaders, OFFSET, USUAL_COORDINATES};
use crate::segy::field::{Field, default_field, standard_field};
use crate::segy::geometry::{Geometry, Overrides};
use crate::segy::header_fields::HeaderFields;
use crate::segy::templates::Template;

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

const USUAL: [Usual; 21] = [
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
    (GATHERS, &[17, 13, 37], IRREGULAR),
    (LINE_GATHERS, &[21, 37], IRREGULAR),
    (SHOTS, &[197, 13], &[Way::Duplicates]),
    (SHOTS, &[9, 13], &[Way::Duplicates]),
];

/// A way to import a file.
struct Candidate {
    template: String,
    /// Those of the template's dimensions.
    fields: Vec<Field>,
    way: Way,
    /// Asks that the traces of a gather follow each other.
    is_strict: bool,
}

impl Candidate {
    /// The inline and the crossline, if it has them.
    fn bins(&self) -> Option<&[Field]> {
        self.fields
            .get(..2)
            .filter(|_| ["3DTime", "3DDepth"].iter().any(|end| self.template.ends_with(end)))
    }
}

impl FirstHeaders<'_> {
    /// Whether a candidate might give each trace a cell.
    fn suits(&mut self, candidate: &Candidate) -> bool {
        let &Candidate { ref fields, way, is_strict, .. } = candidate;
        let area = candidate.bins().and_then(|bins| self.area(bins));
        let columns = self.columns(fields);
        let (traces, last) = (columns[0].values.len(), columns[columns.len() - 1]);
        // A field that is always zero was never filled in.
        if traces > 1 && columns.iter().any(|own| own.values.iter().all(|value| *value == 0)) {
            return false;
        }
        let used = &columns[..columns.len() - usize::from(way == Way::Unbinned)];
        let keys: Vec<Vec<_>> =
            (0..traces).map(|trace| used.iter().map(|own| own.values[trace]).collect()).collect();
        let live = keys.iter().collect::<HashSet<_>>().len();
        // The empty cells beside a corridor do not count.
        let (bins, rest) = area.zip(used.get(2..)).unwrap_or((1, used));
        let cells = rest.iter().fold(bins, |cells, own| cells.saturating_mul(own.distinct));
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

    /// Orders candidates by what else the headers show. The likeliest has the least number.
    fn doubt(&mut self, candidate: &Candidate) -> u8 {
        let Candidate { template, fields, is_strict, .. } = candidate;
        match candidate.bins() {
            _ if !is_strict => 4,
            None if [SHOTS, CABLES].contains(&template.as_str())
                && self.are_shots(fields[0], fields[fields.len() - 1]) =>
            {
                0
            }
            Some([inline, _]) if inline.byte == 189 => 1,
            Some(bins) if self.mapped_at(bins, &USUAL_COORDINATES[..2]).is_some() => 2,
            // A stack has no offsets.
            Some(_) if template == STACK && self.column(OFFSET).distinct > 1 => 5,
            _ => 3,
        }
    }
}

fn candidates(first: &mut FirstHeaders, tried: Option<&Geometry>) -> Result<Vec<Candidate>> {
    let each_way = |template: &str, fields: &[Field], ways: &[Way], is_strict| {
        let candidate = |&way| Candidate {
            template: template.to_owned(),
            fields: fields.to_vec(),
            way,
            is_strict,
        };
        ways.iter().map(candidate).collect::<Vec<_>>()
    };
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
                found.extend(each_way(name, &fields, ways, is_strict));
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
            Some(Way::Plain),
            Some(Way::Duplicates),
            is_binned.then_some(Way::Unbinned),
        ];
        found.extend(each_way(
            &template.name,
            &fields,
            &Vec::from_iter(ways.into_iter().flatten()),
            false,
        ));
    }
    if let Some(tried) = tried {
        found.extend(usual(true, Some(&tried.headers))?);
    }
    let mut guessed = usual(true, None)?;
    guessed.extend(first.pairs(false).iter().flat_map(|pair| each_way(STACK, pair, PLAIN, true)));
    if first.column(OFFSET).distinct > 1 {
        for (rank, pair) in first.pairs(true).iter().enumerate() {
            if rank < 8 || first.mapped_at(pair, &USUAL_COORDINATES[..2]).is_some() {
                let fields = [pair[0], pair[1], OFFSET];
                guessed.extend(each_way(GATHERS, &fields, IRREGULAR, true));
            }
        }
    }
    guessed.extend(usual(false, None)?);
    for field in guessed.iter_mut().flat_map(|own| &mut own.fields) {
        *field = first.as_meant(*field);
    }
    guessed.sort_by_cached_key(|candidate| first.doubt(candidate));
    found.extend(guessed);
    Ok(found)
}

/// A geometry that imports the files, as near as may be to one that was `tried`.
pub(crate) fn find(
    survey: &Survey,
    first: &mut FirstHeaders,
    tried: Option<&Geometry>,
) -> Result<Geometry> {
    let given = tried.map(|own| own.headers.clone()).unwrap_or_default();
    let geometry = |first: &mut FirstHeaders, name: &str, fields: &[Field], way: Way| {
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
        let headers = given.with(&HeaderFields { by_name: placed.collect(), ..Default::default() });
        let mut geometry = Geometry::new(&template.name, overrides, headers)?;
        geometry.headers = geometry.headers.with(&first.coordinates(&geometry));
        let mut floats = first.floats(&geometry.headers);
        floats.by_name.retain(|name, field| {
            let is_clear = |(other, own): (&String, &Field)| {
                other == name || *own == Field::ORDER || !own.overlaps(*field)
            };
            geometry.headers.by_name.iter().all(is_clear)
        });
        geometry.headers = geometry.headers.with(&floats);
        Ok::<_, Error>(geometry)
    };
    let mut failed = Vec::new();
    for candidate in candidates(first, tried)? {
        let Candidate { template, fields, way, .. } = &candidate;
        let is_readable = fields.iter().all(|own| own.byte <= first.file.headers_bytes());
        if failed.len() < MAX_TRIALS
            && is_readable
            && !failed.contains(&(fields.clone(), *way))
            && first.suits(&candidate)
        {
            let allow_sparse = candidate.bins().and_then(|bins| first.area(bins)).is_some();
            let geometry = Geometry { allow_sparse, ..geometry(first, template, fields, *way)? };
            if let Ok((keys, ..)) = survey.new_grid(&geometry, false, |error| error) {
                return Ok(Geometry { allow_sparse: keys.is_sparse, ..geometry });
            }
            failed.push((fields.clone(), *way));
        }
    }
    geometry(first, LINE, &[Field::ORDER], Way::Plain)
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
            .remedies(&tried.headers)
            .into_iter()
            .fold(advice, |advice, own| advice.then(" {}", [own]))
            .and(")");
    }
    error.advised(advice)
}

impl Geometry {
    /// The options that ask for it, where fields are otherwise as `assumed`.
    fn remedies(&self, assumed: &HeaderFields) -> Vec<Remedy> {
        let mut unusual = self.headers.clone();
        unusual.by_name.retain(|name, field| {
            let is_usual =
                default_field(name) == Some(*field) && assumed.field(name).ok() == Some(*field);
            name == "shot_point" || !is_usual
        });
        let header = (!unusual.by_name.is_empty()).then(|| Remedy::value("header", unusual));
        [Remedy::value("template", &self.template.name)]
            .into_iter()
            .chain(header)
            .chain(self.overrides.remedies())
            .chain(self.allow_sparse.then(|| Remedy::switch("allow_sparse")))
            .collect()
    }
}
