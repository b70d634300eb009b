//! SBEMimage's `imagelist_*.txt`: `name;X;Y;Z;slice`, with a tile's corner in nanometres.

use std::collections::BTreeMap;

use ambizarr::{Result, ensure, error};

use super::numbers;
use super::row::{Parsed, Row};
use crate::placement::IDENTITY;

fn cells(line: &str) -> Option<[&str; 5]> {
    line.trim()
        .trim_end_matches(';')
        .split(';')
        .map(|cell| cell.trim().trim_matches('"'))
        .collect::<Vec<_>>()
        .try_into()
        .ok()
}

fn is_a_row(line: &str) -> bool {
    cells(line).is_some_and(|[name, rest @ ..]| {
        ambizarr_image::formats::stem(name).is_some()
            && rest.iter().all(|cell| numbers::real(cell, Some('.')).is_ok())
    })
}

fn is_blank(line: &str) -> bool {
    line.trim().trim_matches(';').is_empty() || line.starts_with('#')
}

/// A table with a header is not one, whatever its rows look like.
pub(super) fn recognizes(text: &str) -> bool {
    let is_a_header = |line: &str| {
        line.split(';').any(|cell| cell.trim_matches([' ', '#', '"']).eq_ignore_ascii_case("file"))
    };
    text.lines().take(100).take_while(|line| !is_a_header(line)).any(is_a_row)
}

/// `pixel_size` is asked with the first file's name.
pub(super) fn parse(text: &str, pixel_size: &dyn Fn(&str) -> Result<[f64; 2]>) -> Result<Parsed> {
    let (mut parsed, mut size) = (Parsed { head: Some(0), ..Parsed::default() }, None);
    let mut depths = BTreeMap::new();
    for (line, content) in (1..).zip(text.lines()) {
        // Titles may stand above the first row.
        if is_blank(content) || (parsed.rows.is_empty() && cells(content).is_none()) {
            continue;
        }
        let malformed =
            || error!(InvalidInput, "line {line} must be `name;X;Y;Z;slice`, but is `{content}`");
        let [name, x, y, depth, slice] = cells(content).ok_or_else(malformed)?;
        let size: [f64; 2] = *match &mut size {
            Some(size) => size,
            None => size.insert(pixel_size(&name.replace('\\', "/"))?),
        };
        let real = |text| {
            numbers::real(text, None)
                .map_err(|error| error!(InvalidInput, "line {line}: a position {error}"))
        };
        let z = numbers::whole(slice).ok_or_else(malformed)?;
        depths.entry(z).or_insert((real(depth)?, line));
        parsed.rows.push(Row {
            z: Some(z),
            depth: Some(real(depth)?),
            ..Row::new(name, line, [real(y)? / size[0], real(x)? / size[1]], IDENTITY)?
        });
    }
    check_steady(&depths).map(|()| parsed)
}

/// Refuses slices of different thickness, given each one's Z and line. A volume has only one.
fn check_steady(depths: &BTreeMap<i64, (f64, u64)>) -> Result<()> {
    let mut steps = depths.iter().zip(depths.iter().skip(1)).map(|((from, above), (to, below))| {
        ((below.0 - above.0) / to.abs_diff(*from) as f64, below.1)
    });
    let Some((first, _)) = steps.next() else { return Ok(()) };
    for (step, line) in steps {
        // SBEMimage cuts Z down to whole nanometres.
        ensure!(
            (step - first).abs() <= 2.0 + first.abs() * 0.1,
            InvalidInput,
            "line {line}: by its Z the slices change from {first} to {step} nm thick, and a volume has \
             one thickness; ingest each part of the list into a volume of its own"
        );
    }
    Ok(())
}
