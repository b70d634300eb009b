//! The options of an ingest that are one of a few words.

use std::str::FromStr;

use ambizarr::{Error, Result, ensure, error};

/// An order in which to number files.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Order {
    /// That of their paths, in which `a2` comes before `a10`.
    Name,
}

impl FromStr for Order {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        ensure!(
            text.eq_ignore_ascii_case("name"),
            InvalidInput,
            "`{text}` is not an order; use name"
        );
        Ok(Self::Name)
    }
}

/// What becomes of the labels on a tile that an ingest moves or drops.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum MovedLabels {
    /// They stay where they are, on whatever comes to lie there.
    Keep,
    /// They are erased where the tile was.
    Clear,
}

impl FromStr for MovedLabels {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        match text.to_lowercase().as_str() {
            "keep" => Ok(Self::Keep),
            "clear" => Ok(Self::Clear),
            _ => Err(error!(
                InvalidInput,
                "`{text}` is not what can become of labels; use keep or clear"
            )),
        }
    }
}

/// Which of a file's images an ingest takes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Series {
    /// The one with this number, counted from 0.
    One(usize),
    /// Each, as an image of a collection, or as a field of a plate's well.
    All,
}

impl From<usize> for Series {
    fn from(number: usize) -> Self {
        Self::One(number)
    }
}

impl FromStr for Series {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        if text.eq_ignore_ascii_case("all") {
            return Ok(Self::All);
        }
        text.parse().map(Self::One).map_err(|_| {
            error!(InvalidInput, "`{text}` is not a series; use a number from 0, or all")
        })
    }
}
