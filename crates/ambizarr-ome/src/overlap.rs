//! How far the tiles of a grid overlap, and so where a row and a column lie.

use std::str::FromStr;

use ambizarr::{Error, Result, ensure, error};
use serde::{Deserialize, Serialize};

/// How far neighbouring tiles overlap. It is parsed from `15%`, `0.15` or `120px`, or from one of
/// those for y and one for x, as in `10%,15%`.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Overlap([Amount; 2]);

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
enum Amount {
    Share(f64),
    Pixels(f64),
}

impl Overlap {
    /// The corner of the tile in a row and a column. It is whole, so that pixels stay exact.
    pub(crate) fn corner(&self, row_and_column: [i64; 2], shape: [u64; 2]) -> Result<[i64; 2]> {
        let steps = [0, 1].map(|axis| match self.0[axis] {
            Amount::Share(share) => (shape[axis] as f64 * (1.0 - share)).round() as i64,
            Amount::Pixels(pixels) => (shape[axis] as f64 - pixels).round() as i64,
        });
        let [height, width] = shape;
        ensure!(
            steps.iter().all(|step| *step > 0),
            InvalidInput,
            "is {width} x {height} pixels, so the overlap would take all of it"
        );
        Ok([0, 1].map(|axis| row_and_column[axis].saturating_mul(steps[axis])))
    }
}

impl Amount {
    fn parse(text: &str) -> Option<Self> {
        let number = |text: &str| text.trim().parse().ok().filter(|own: &f64| *own >= 0.0);
        let text = text.trim().to_lowercase();
        if let Some(pixels) = text.strip_suffix("px") {
            return number(pixels).filter(|own| own.is_finite()).map(Self::Pixels);
        }
        let share = match text.strip_suffix('%') {
            Some(percent) => number(percent)? / 100.0,
            None => number(&text)?,
        };
        (share < 1.0).then_some(Self::Share(share))
    }
}

impl FromStr for Overlap {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let (y, x) = text.split_once(',').unwrap_or((text, text));
        // A bare `0` before the comma may be the start of a decimal number.
        let amounts = Amount::parse(y).zip(Amount::parse(x)).filter(|_| !text.starts_with("0,"));
        amounts.map(|(y, x)| Self([y, x])).ok_or_else(|| {
            error!(
                InvalidInput,
                "`{text}` is not an overlap; give it as 15%, 0.15 or 120px, or for y and x as 10%,15%"
            )
        })
    }
}
