//! Header fields that hold 0 because nobody set them, and would be stored as if 0 were meant.

use std::collections::HashSet;

use ambizarr::{Remedy, Result, ensure, error};

use super::options::Import;
use crate::segy::field::Field;
use crate::segy::file::Segy;
use crate::segy::geometry::Geometry;
use crate::segy::survey::census::is_blank;
use crate::segy::survey::files::Survey;
use crate::segy::survey::first_headers::FirstHeaders;
use crate::segy::survey::keys::Keys;

impl Import {
    pub(super) fn check_set(
        &self,
        survey: &Survey,
        geometry: &Geometry,
        keys: &Keys,
    ) -> Result<()> {
        check_lines(survey, geometry, keys)?;
        survey.files.iter().try_for_each(|file| self.check_unbinned(file, geometry))
    }

    /// Refuses gathers in whose traces an unbinned field is always 0, unless the user has said where
    /// it lies. Unlike a dimension at the wrong byte, it makes no duplicates that would be refused.
    fn check_unbinned(&self, file: &Segy, geometry: &Geometry) -> Result<()> {
        let Geometry { headers, overrides, .. } = geometry;
        let mut doubted = overrides.unbinned.clone();
        doubted.retain(|name| !self.headers.by_name.contains_key(name) && !headers.lacks(name));
        if doubted.is_empty() {
            return Ok(());
        }
        let mut first = FirstHeaders::read(file)?;
        let traces = first.rows().len();
        for name in doubted {
            let field = headers.field(&name)?;
            if first.column(field).values.iter().any(|&value| value != 0) {
                continue;
            }
            let lines = first.columns(&Vec::from_iter(sources(geometry).into_iter().flatten()));
            let gather = |at: usize| Vec::from_iter(lines.iter().map(|own| own.values[at]));
            let place = |byte: &str| Remedy::value("header", format_args!("{name}={byte}"));
            ensure!(
                (0..traces).map(gather).collect::<HashSet<_>>().len() == traces,
                error!(
                    InvalidInput,
                    "{}: its `{name}` at byte {} is 0 throughout its gathers",
                    file.path.display(),
                    field.byte
                )
                .suggest(
                    "say where it lies with {}, or confirm it with {}",
                    [place("BYTE"), place(&field.byte.to_string())]
                )
            );
        }
        Ok(())
    }
}

/// For each spatial dimension, the header field that gives its lines, if one does.
fn sources(geometry: &Geometry) -> Vec<Option<Field>> {
    let source = |name| geometry.source(name).ok()?.filter(|field| *field != Field::ORDER);
    geometry.template.spatial.iter().map(|own| source(own.name)).collect()
}

/// Refuses a trace whose line numbers are all 0, unless the survey has such lines.
fn check_lines(survey: &Survey, geometry: &Geometry, keys: &Keys) -> Result<()> {
    let sources = sources(geometry);
    let axes = Vec::from_iter((0..sources.len()).filter(|&axis| sources[axis].is_some()));
    let is_zero = |row: &[i64]| axes.iter().all(|&axis| row[axis] == 0);
    let Some((trace, _)) = keys.census.traces().zip(keys.rows()).find(|(_, row)| is_zero(row))
    else {
        return Ok(());
    };
    let others = || keys.rows().filter(|row| !is_zero(row));
    if others().next().is_none() {
        return Ok(());
    }
    let lone = axes.iter().filter(|&&axis| others().all(|row| row[axis] != 0));
    let lone = Vec::from_iter(lone.map(|&axis| geometry.template.spatial[axis].name));
    let (file, number) = survey.find(trace);
    let file = &survey.files[file];
    let has_no_header = is_blank(file.reader()?.bytes(number, file.headers_bytes())?);
    // A writer that sets nothing but line numbers leaves the header of line 0 blank.
    let sets_lengths = file.trace_fields(&geometry.headers).samples(&file.live_header) != 0;
    let is_placed = match lone.len() {
        0 => true,
        1 => !(has_no_header && sets_lengths),
        // A line may run diagonally through the origin.
        _ => !has_no_header && geometry.allow_sparse,
    };
    ensure!(
        is_placed,
        InvalidInput,
        "{} has no place: its line numbers are 0, and no other trace has 0 for `{}`; fill them in, \
         or mark it as dead with a 2 in bytes 29 and 30",
        survey.describe(trace),
        lone.join("` or `")
    );
    Ok(())
}
