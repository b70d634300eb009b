//! Fiji's `TileConfiguration.txt`: `name; series; (x, y[, z])`, in pixels.

use ambizarr::internal::Advice;
use ambizarr::{Result, ensure, error};

use super::row::{Parsed, Row};
use crate::placement::IDENTITY;

/// The value of a line such as `dim = 2`.
fn setting<'a>(line: &'a str, name: &str) -> Option<&'a str> {
    line.split_once('=')
        .filter(|own| own.0.trim().eq_ignore_ascii_case(name))
        .map(|own| own.1.trim().trim_end_matches([';', ',']))
}

pub(super) fn recognizes(text: &str) -> bool {
    text.lines().take(100).any(|line| setting(line, "dim").is_some())
}

pub(super) fn parse(text: &str) -> Result<Parsed> {
    let (mut parsed, mut rank, mut end, mut rounded) = (Parsed::default(), None, 0, 0);
    for (line, whole) in (1..).zip(text.split_inclusive('\n')) {
        let content = whole.trim();
        end += whole.len();
        if let Some(dim) = setting(content, "dim") {
            let known = dim.parse::<usize>().ok().filter(|rank| matches!(rank, 2 | 3));
            rank = Some(known.ok_or_else(|| {
                error!(InvalidInput, "line {line} has dim = {dim}, and it must be 2 or 3")
            })?);
            parsed.head = parsed.rows.is_empty().then_some(end);
        }
        let is_setting = ["dim", "multiseries"].iter().any(|name| setting(content, name).is_some());
        let named = content
            .split_once('=')
            .map(|own| own.0.trim())
            .filter(|_| !is_setting && !content.contains('('));
        if let Some(name) =
            named.filter(|name| !name.is_empty() && name.chars().all(char::is_alphanumeric))
        {
            return Err(error!(
                InvalidInput,
                "line {line} sets `{name}`, and only `dim` and `multiseries` are known; remove it"
            ));
        }
        let is_blank = content.trim_matches([';', ',', ' ', '\t']).is_empty();
        if is_setting
            || is_blank
            || content.starts_with('#')
            || (rank.is_none() && !content.contains(';'))
        {
            continue;
        }
        let malformed = || {
            error!(
                InvalidInput,
                "line {line} must be `name; ; (x, y)`, with points for decimals, but is `{content}`"
            )
        };
        let [name, series, place] =
            content.trim_end_matches(';').split(';').map(str::trim).collect::<Vec<_>>()[..]
        else {
            return Err(malformed());
        };
        let numbers = place
            .strip_prefix('(')
            .and_then(|own| own.strip_suffix(')'))
            .ok_or_else(malformed)?
            .split(',');
        let numbers: Vec<f64> = numbers
            .map(|number| number.trim().replace('−', "-").parse().map_err(|_| malformed()))
            .collect::<Result<_>>()?;
        ensure!(
            Some(numbers.len()) == rank,
            InvalidInput,
            "line {line} has {} coordinates, which is not the `dim` above it; decimals take a point",
            numbers.len()
        );
        let z = numbers.get(2).copied();
        ensure!(z.is_none_or(|z| z.abs() < 1e15), malformed());
        rounded += usize::from(z.is_some_and(|z| (z - z.round()).abs() > 0.01));
        let series =
            (!series.is_empty()).then(|| series.parse().map_err(|_| malformed())).transpose()?;
        let row = Row::new(name.trim_matches('"'), line, [numbers[1], numbers[0]], IDENTITY)?;
        parsed.rows.push(Row {
            z: z.map(|z| z.round() as i64),
            series,
            places_stored_pixels: true,
            ..row
        });
    }
    parsed.notices.extend((rounded > 0).then(|| {
        Advice::new("its z is rounded to whole sections, since tiles are not resampled in depth")
    }));
    Ok(parsed)
}
