//! Numbers as people and spreadsheets write them.

use ambizarr::{Result, error};

/// Takes `-3`, `+3`, `3.0` and `3,00`, but not `3.000`, which may mean three thousand.
pub(super) fn whole(text: &str) -> Option<i64> {
    let text = signed(text);
    let (whole, fraction) = text.split_once(['.', ',']).unwrap_or((&text, ""));
    let is_zero = fraction.bytes().all(|digit| digit == b'0') && !may_be_thousands(&text);
    let scientific = || {
        text.parse::<f64>()
            .ok()
            .filter(|n| text.contains(['e', 'E']) && n.fract() == 0.0 && n.abs() < 1e6)
    };
    whole.parse().ok().filter(|_| is_zero).or_else(|| scientific().map(|n| n as i64))
}

/// The decimal mark that this cell shows, if it can mean nothing else.
pub(super) fn mark_in(text: &str) -> Option<char> {
    let mut marks = text.chars().filter(|c| ['.', ','].contains(c));
    marks.next().filter(|_| marks.next().is_none() && !may_be_thousands(&signed(text)))
}

/// A number that may have decimals, in a file whose decimal `mark` may be known.
pub(super) fn real(text: &str, mark: Option<char>) -> Result<f64> {
    let plain = signed(text);
    let is_clear = mark.is_some_and(|mark| plain.contains(mark)) || !may_be_thousands(&plain);
    let number = plain.replace(',', ".").parse::<f64>().ok().filter(|number| number.is_finite());
    match (number, is_clear) {
        (Some(number), true) => Ok(number),
        (Some(_), false) => Err(error!(
            InvalidInput,
            "is `{text}`, which may be thousands or decimals; write it without separators, or with four decimals"
        )),
        (None, _) => Err(error!(InvalidInput, "is `{text}`; write a number, without separators")),
    }
}

fn signed(text: &str) -> String {
    text.trim().replace(['−', '–'], "-")
}

fn may_be_thousands(text: &str) -> bool {
    let are_digits = |text: &str| text.bytes().all(|digit| digit.is_ascii_digit());
    text.trim_start_matches(['-', '+']).split_once(['.', ',']).is_some_and(|(whole, rest)| {
        (1..=3).contains(&whole.len())
            && !whole.starts_with('0')
            && rest.len() == 3
            && are_digits(whole)
            && are_digits(rest)
    })
}
