//! Looking at a file before importing it.

use std::fmt;
use std::path::{Path, PathBuf};

use ambizarr::internal::input::Inputs;
use ambizarr::{Error, Remedy, Result, StoreOptions};
use serde::{Serialize, Serializer};
use serde_json::{Value, json};

use super::coordinates::is_map_coordinate;
use super::field::{Field, trace_fields};
use super::file::{HEADER_BYTES, Stated, TEXT_BYTES};
use super::geometry::Geometry;
use super::header_fields::HeaderFields;
use super::survey::files::Survey;
use super::survey::first_headers::{FIRST_TRACES, FirstHeaders};
use super::survey::guess;
use super::survey::overview::{Amplitudes, Corner, Fold};
use super::text;

/// A file to [`scan`]. Any path or URL converts to one.
#[derive(Clone)]
#[must_use]
pub struct Source {
    path: PathBuf,
    options: StoreOptions,
}

impl<P: AsRef<Path>> From<P> for Source {
    fn from(path: P) -> Self {
        Self { path: path.as_ref().to_owned(), options: StoreOptions::default() }
    }
}

impl Source {
    /// How to reach a URL.
    pub fn storage_options(self, options: StoreOptions) -> Self {
        Self { options, ..self }
    }
}

/// A file's format and geometry, and the options of an [`Import`](super::Import) that takes it.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Scan {
    /// The file's path.
    pub file: String,
    /// The revision of the standard, such as `2.0`.
    pub revision: String,
    /// `big` or `little`.
    pub byte_order: &'static str,
    /// `EBCDIC` or `ASCII`.
    pub text_encoding: &'static str,
    /// The number of text headers after the first.
    pub extended_text_headers: usize,
    /// The number of headers that each trace has after its first.
    pub extended_trace_headers: usize,
    /// The standard's code for the sample format.
    pub format: u16,
    /// The sample format in words.
    pub format_name: &'static str,
    /// The number of traces.
    pub traces: u64,
    /// The number of samples in each trace.
    pub samples: usize,
    /// The microseconds between samples, if the file says.
    pub interval_us: Option<f64>,
    /// The time of the earliest sample, in milliseconds.
    pub delay_ms: f64,
    /// For [`Import::template`](super::Import::template).
    pub template: String,
    /// For [`Import::header`](super::Import::header).
    #[serde(serialize_with = "as_text")]
    pub header: HeaderFields,
    /// For [`Import::duplicates`](super::Import::duplicates).
    pub duplicates: bool,
    /// For [`Import::unbinned`](super::Import::unbinned).
    pub unbinned: Vec<String>,
    /// For [`Import::wrap_channels`](super::Import::wrap_channels).
    pub wrap_channels: bool,
    /// For [`Import::allow_sparse`](super::Import::allow_sparse).
    pub allow_sparse: bool,
    /// What to check before trusting those options.
    pub notices: Vec<String>,
    /// The number of cells in the grid that those options give.
    pub cells: u64,
    /// The grid's dimensions, slowest first.
    #[serde(serialize_with = "by_name")]
    pub dimensions: Vec<Dimension>,
    /// The range of the samples, if any is finite.
    pub amplitudes: Option<Amplitudes>,
    /// The ends of the first line and of the last.
    pub corners: Vec<Corner>,
    /// The number of traces in a bin or shot.
    pub fold: Fold,
    /// The text header and any extended ones, in lines of up to 80 characters.
    pub text: String,
    /// The standard's fields that differ between the first traces.
    pub varying_fields: Vec<VaryingField>,
}

/// The line numbers along one dimension of a [`Scan`].
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Dimension {
    /// Such as `inline`.
    #[serde(skip)]
    pub name: &'static str,
    /// Where the numbers start in the trace header, unless traces are counted instead.
    pub byte: Option<usize>,
    /// The least number.
    pub first: i64,
    /// The greatest number.
    pub last: i64,
    /// The largest step that all numbers lie on, if there are several.
    pub step: Option<i64>,
    /// How many numbers occur.
    pub count: usize,
}

/// A field of the trace header that differs between the traces of a [`Scan`].
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct VaryingField {
    /// Where the field starts, counted from 1.
    pub byte: usize,
    /// The field's name in mdio-python.
    pub name: &'static str,
    /// The least value.
    pub min: i64,
    /// The greatest value.
    pub max: i64,
    /// How many values occur.
    pub distinct: usize,
}

fn as_text<S: Serializer>(fields: &HeaderFields, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_str(fields)
}

fn by_name<S: Serializer>(dimensions: &[Dimension], serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_map(dimensions.iter().map(|dimension| (dimension.name, dimension)))
}

/// Reads a file's headers and some of its samples, and writes nothing.
pub fn scan(file: impl Into<Source>) -> Result<Scan> {
    let Source { path, options } = file.into();
    let survey = Survey::open(&[path], &Inputs::new(options), Stated::default())?;
    let (segy, mut headers) = (&survey.files[0], FirstHeaders::read(&survey.files[0])?);
    let geometry = guess::find(&survey, &mut headers, None)?;
    let (keys, axes, grid) = survey.new_grid(&geometry, false, |error| error)?;
    let corners = Corner::all(&survey, &geometry, &axes, &grid)?;
    let (time, mut notices) = (keys.census.time(&survey), notices(&geometry, &corners));
    let samples = segy.check_samples();
    let refusals = [time.as_ref().err(), samples.as_ref().err()];
    notices.extend(refusals.into_iter().flatten().map(refusal));
    let mut dimensions = Vec::new();
    for (variable, column) in geometry.template.spatial.iter().zip(&keys.columns) {
        let field = geometry.source(variable.name)?.filter(|field| *field != Field::ORDER);
        let numbers = &column.lines.numbers;
        dimensions.push(Dimension {
            name: variable.name,
            byte: field.map(|field| field.byte),
            first: numbers[0],
            last: numbers[numbers.len() - 1],
            step: column.lines.step(),
            count: numbers.len(),
        });
    }
    let varying = trace_fields().filter_map(|(name, field)| {
        let column = Some(headers.column(field)).filter(|column| column.distinct > 1)?;
        let (&min, &max) = column.values.iter().min().zip(column.values.iter().max())?;
        Some(VaryingField { byte: field.byte, name, min, max, distinct: column.distinct })
    });
    let (major, minor) = segy.revision;
    Ok(Scan {
        file: segy.path.display().to_string(),
        revision: format!("{major}.{minor}"),
        byte_order: if segy.format.little_endian { "little" } else { "big" },
        text_encoding: if text::is_ebcdic(&segy.prologue[..TEXT_BYTES]) {
            "EBCDIC"
        } else {
            "ASCII"
        },
        extended_text_headers: (segy.prologue.len() - HEADER_BYTES) / TEXT_BYTES,
        extended_trace_headers: segy.extensions,
        format: segy.format.code,
        format_name: segy.format.name(),
        traces: segy.traces,
        samples: segy.samples,
        interval_us: time.as_ref().ok().map(|time| time.interval),
        delay_ms: time.as_ref().map_or(0.0, |time| time.start),
        fold: Fold::of(&geometry, &grid),
        template: geometry.template.name,
        header: geometry.headers,
        duplicates: geometry.overrides.duplicates,
        unbinned: geometry.overrides.unbinned,
        wrap_channels: geometry.overrides.wrap_channels,
        allow_sparse: geometry.allow_sparse,
        notices,
        amplitudes: Amplitudes::of(segy)?,
        corners,
        text: text_lines(&segy.prologue),
        cells: grid.cells.bounds.size(),
        dimensions,
        varying_fields: varying.collect(),
    })
}

/// Why an import needs a further option, in words that suit every front.
fn refusal(error: &Error) -> String {
    let wording = |remedy: &Remedy| match remedy {
        Remedy::Option { name, value: Some(value), .. } => {
            format!("`{value}` for the {}", name.replace('_', " "))
        }
        other => other.to_string(),
    };
    format!("an import needs a further option: {}", error.worded(wording))
}

fn notices(geometry: &Geometry, corners: &[Corner]) -> Vec<String> {
    let mut floats = geometry.headers.clone();
    floats.by_name.retain(|name, field| field.is_float() && is_map_coordinate(name));
    let notices = [
        (!floats.by_name.is_empty()).then(|| {
            format!("the coordinates look like floats: {floats}; check them against a map")
        }),
        geometry.headers.by_name.values().any(|field| *field == Field::ORDER).then(|| {
            "no fields were found that tell the traces apart, so they are taken in their order"
                .into()
        }),
        geometry.allow_sparse.then(|| "most cells are empty, as beside a corridor".into()),
        corners
            .iter()
            .all(|own| [own.x, own.y] == [0.0; 2])
            .then(|| "no coordinates were found".into()),
    ];
    notices.into_iter().flatten().collect()
}

fn text_lines(prologue: &[u8]) -> String {
    let headers = prologue[..TEXT_BYTES]
        .chunks(TEXT_BYTES)
        .chain(prologue[HEADER_BYTES..].chunks(TEXT_BYTES));
    let text: String = headers.map(text::decode).collect();
    let lines = (0..text.len() / 80).map(|line| text[line * 80..][..80].trim_end());
    Vec::from_iter(lines).join("\n").trim_end().to_owned()
}

impl Scan {
    /// The same as JSON, with `dimensions` keyed by name.
    pub fn to_json(&self) -> Value {
        json!(self)
    }
}

impl fmt::Display for Scan {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { file, revision, byte_order, text_encoding, extended_text_headers, .. } = self;
        let Self { samples, format_name, format, delay_ms, traces, cells, .. } = self;
        let interval = self.interval_us.map_or("?".to_owned(), |interval| interval.to_string());
        writeln!(f, "{file}: SEG-Y revision {revision}, {byte_order}-endian")?;
        writeln!(
            f,
            "  text        {text_encoding}, with {extended_text_headers} extended headers"
        )?;
        write!(f, "  samples     {samples} a trace, {format_name} (format {format}), ")?;
        writeln!(f, "every {interval} us from {delay_ms} ms")?;
        if let Some(Amplitudes { min, max, traces: read }) = &self.amplitudes {
            let part =
                if read < traces { format!(", in {read} of the traces") } else { String::new() };
            writeln!(f, "  amplitudes  {:?} to {:?}{part}", *min as f32, *max as f32)?;
        }
        writeln!(f, "  traces      {traces}, in {cells} cells")?;
        for Dimension { name, first, last, step, count, .. } in &self.dimensions {
            let step = step.map(|step| format!(" by {step}")).unwrap_or_default();
            writeln!(f, "  {name:<10}  {first} to {last}{step} ({count} values)")?;
        }
        match self.fold {
            Fold { min, max, .. } if min == max => writeln!(f, "  fold        {min}")?,
            Fold { min, max, mean } => {
                writeln!(f, "  fold        {min} to {max}, {mean:.1} on average")?
            }
        }
        self.corners.iter().try_for_each(|corner| writeln!(f, "  corner      {corner}"))?;
        write!(f, "  likely      --template {} --header {}", self.template, self.header)?;
        self.unbinned.iter().try_for_each(|name| write!(f, " --unbinned {name}"))?;
        f.write_str(if self.duplicates { " --duplicates" } else { "" })?;
        f.write_str(if self.allow_sparse { " --allow-sparse" } else { "" })?;
        f.write_str(if self.wrap_channels { " --wrap-channels\n" } else { "\n" })?;
        self.notices.iter().try_for_each(|notice| writeln!(f, "  note        {notice}"))?;
        write!(f, "\n  Fields that vary in the first {FIRST_TRACES} traces:")?;
        for VaryingField { byte, name, min, max, distinct } in &self.varying_fields {
            write!(f, "\n  {byte:>5}  {name:<28} {min} to {max} ({distinct} values)")?;
        }
        Ok(())
    }
}
