//! Guessing which header bytes hold a file's dimensions.

use std::collections::HashSet;

use ambizarr::{Remedy, Result};

use super::HeaderFields;
use super::field::{Field, default_field, trace_fields};
use super::file::Segy;
use super::lines::Lines;
use super::templates::Template;

/// The header bytes are guessed from this many traces at the start.
pub(super) const SAMPLE: u64 = 20_000;

/// Places where the dimensions are often found, likeliest first.
const USUAL: [(&str, &[usize]); 12] = [
    ("PostStack3DTime", &[189, 193]),
    ("CdpOffsetGathers3DTime", &[189, 193, 37]),
    ("PostStack2DTime", &[21]),
    ("PostStack3DTime", &[9, 21]),
    ("PostStack3DTime", &[221, 21]),
    ("PostStack3DTime", &[181, 185]),
    ("CdpOffsetGathers2DTime", &[21, 37]),
    ("StreamerShotGathers2D", &[197, 13]),
    ("StreamerShotGathers2D", &[9, 13]),
    ("StreamerShotGathers2D", &[17, 13]),
    ("StreamerShotGathers3D", &[9, 137, 13]),
    ("PostStack3DTime", &[17, 13]),
];

/// A template and header bytes under which each trace has a cell of its own.
pub(super) struct Guess {
    pub template: Template,
    pub fields: Vec<Field>,
}

/// One field of the sampled traces.
pub(super) struct Column {
    pub name: &'static str,
    pub field: Field,
    pub values: Vec<i32>,
    pub distinct: usize,
}

pub(super) fn sample(segy: &Segy) -> Result<Vec<Column>> {
    let fields: Vec<_> = trace_fields().collect();
    let mut table = vec![0; segy.traces.min(SAMPLE) as usize * fields.len()];
    segy.scan_headers(&mut table, fields.len(), |_, header, row| {
        row.iter_mut().zip(&fields).for_each(|(value, (_, field))| {
            *value = field.get(header, segy.format.little_endian) as i32
        });
    })?;
    let column = |(at, &(name, field)): (usize, _)| {
        let values: Vec<_> = table.iter().skip(at).step_by(fields.len()).copied().collect();
        Column { name, field, distinct: Lines::distinct(values.iter().copied()).0.len(), values }
    };
    Ok(fields.iter().enumerate().map(column).collect())
}

impl Guess {
    pub fn of(segy: &Segy) -> Result<Self> {
        Self::from_columns(&sample(segy)?)
    }

    pub fn from_columns(columns: &[Column]) -> Result<Self> {
        let traces = columns[0].values.len();
        let at = |byte: &usize| columns.iter().find(|column| column.field.byte == *byte);
        let cells =
            |chosen: &[&Column]| chosen.iter().map(|column| column.distinct).product::<usize>();
        let works =
            |chosen: &[&Column]| {
                let mut seen = HashSet::new();
                (traces..=10 * traces).contains(&cells(chosen))
                    && (0..traces).all(|trace| {
                        seen.insert(chosen.iter().fold(0, |key, column| {
                            key << 32 | u128::from(column.values[trace] as u32)
                        }))
                    })
            };
        // A field that is always zero was never filled in.
        let is_used =
            |column: &&Column| column.values.iter().any(|value| *value != 0) || traces == 1;
        let usual = USUAL.iter().filter_map(|(name, bytes)| {
            Some((
                *name,
                bytes.iter().map(|byte| at(byte).filter(is_used)).collect::<Option<Vec<_>>>()?,
            ))
        });
        let varying: Vec<_> =
            columns.iter().filter(|column| (2..traces).contains(&column.distinct)).collect();
        let changes =
            |column: &Column| column.values.windows(2).filter(|pair| pair[0] != pair[1]).count();
        let mut pairs: Vec<_> = varying
            .iter()
            .flat_map(|a| varying.iter().map(move |b| vec![*a, *b]))
            .filter(|pair| cells(pair) >= traces && changes(pair[0]) < changes(pair[1]))
            .collect();
        pairs.sort_by_key(|pair| cells(pair));
        let found = usual
            .chain(pairs.into_iter().take(200).map(|pair| (Template::DEFAULT, pair)))
            .find(|(_, chosen)| works(chosen));
        let (name, fields) = found
            .map_or(("PostStack2DTime", vec![Field::ORDER]), |(name, chosen)| {
                (name, chosen.iter().map(|column| column.field).collect())
            });
        Ok(Self { template: Template::named(name)?, fields })
    }

    pub fn headers(&self) -> HeaderFields {
        HeaderFields(
            self.template
                .spatial
                .iter()
                .map(|name| (*name).to_owned())
                .zip(self.fields.iter().copied())
                .collect(),
        )
    }
}

impl Guess {
    /// The options that import a file so.
    pub fn remedies(&self) -> Vec<Remedy> {
        let mut unusual = self.headers();
        unusual.0.retain(|name, field| default_field(name) != Some(*field));
        let header = (!unusual.0.is_empty()).then(|| Remedy::value("header", unusual));
        [Remedy::value("template", &self.template.name)].into_iter().chain(header).collect()
    }
}
