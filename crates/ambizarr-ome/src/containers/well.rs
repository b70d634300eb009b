//! A well's place on its plate, and the names of rows and columns.

use std::fmt;

use ambizarr::{Result, error};

/// The rows A to ZZ, and as many columns.
const MAX_LINES: usize = 702;

/// A row and a column, each counted from 0.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Well(pub [usize; 2]);

/// The rows of a plate, or its columns.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Line {
    Row,
    Column,
}

impl Line {
    pub const BOTH: [Self; 2] = [Self::Row, Self::Column];

    /// The plate's member that lists them, and the well's that points into that list.
    pub fn members(self) -> [&'static str; 2] {
        match self {
            Self::Row => ["rows", "rowIndex"],
            Self::Column => ["columns", "columnIndex"],
        }
    }

    /// The place that a name stands for: letters for a row, and a number from 1 for a column.
    pub fn number(self, name: &str) -> Option<usize> {
        let count = match self {
            Self::Row => name.chars().try_fold(0, |count: usize, letter| {
                let digit = letter.to_digit(36)?.checked_sub(9).filter(|digit| *digit > 0)?;
                count.checked_mul(26)?.checked_add(digit as usize)
            }),
            Self::Column => name.parse().ok().filter(|_| !name.starts_with('+')),
        };
        count?.checked_sub(1).filter(|number| *number < MAX_LINES)
    }

    /// The name of a place. A column's has at least so many `digits`.
    pub fn name(self, number: usize, digits: usize) -> String {
        let letter = |at: usize| char::from(b'A' + (at % 26) as u8);
        match self {
            Self::Row if number < 26 => letter(number).into(),
            Self::Row => [letter(number / 26 - 1), letter(number)].iter().collect(),
            Self::Column => format!("{:0digits$}", number + 1),
        }
    }
}

impl Well {
    /// The well in a row, which is letters or a number from 1, and a column.
    pub fn new(row: &str, column: &str) -> Result<Self> {
        let place = Line::Row.number(row).or(Line::Column.number(row));
        let well = place.zip(Line::Column.number(column)).map(|(row, column)| Self([row, column]));
        well.ok_or_else(|| {
            error!(
                InvalidInput,
                "no well has the row {row} and the column {column}: rows count from A, and \
                 columns from 1 to {MAX_LINES}"
            )
        })
    }
}

/// As the path that it has in a plate of ours.
impl fmt::Display for Well {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", Line::Row.name(self.0[0], 0), Line::Column.name(self.0[1], 0))
    }
}

#[test]
fn every_row_has_a_name_that_reads_back() {
    assert!((0..MAX_LINES).all(|row| Line::Row.number(&Line::Row.name(row, 0)) == Some(row)));
    assert_eq!(Well::new("af", "048").unwrap().to_string(), "AF/48");
    assert_eq!(Well::new("02", "3").unwrap().to_string(), "B/3");
    assert!(
        [("A", "0"), ("AAA", "1"), ("A1", "1")].iter().all(|own| Well::new(own.0, own.1).is_err())
    );
}
