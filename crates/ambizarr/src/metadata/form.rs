use std::fmt;
use std::str::FromStr;

use crate::{Error, Result, error};

/// How an array's bounds are written in its metadata.
///
/// Only [`Plain`](Self::Plain) is standard Zarr. The others are public drafts, and of those only
/// [`Bounds`](Self::Bounds) is refused by every released reader that was tried.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Form {
    /// Standard Zarr v3: the first element is at 0.
    Plain,
    /// The `offset` chunk key encoding. The lower bound moves by whole chunks only.
    OffsetKeys,
    /// The `regular_bounded` chunk grid.
    RegularBounded,
    /// `bounds` in place of `shape`. A plain array takes this form by default.
    Bounds,
}

const NAMES: [(Form, &str); 4] = [
    (Form::Plain, "plain"),
    (Form::OffsetKeys, "offset-keys"),
    (Form::RegularBounded, "regular-bounded"),
    (Form::Bounds, "bounds"),
];

impl Form {
    /// The name of every form.
    pub fn names() -> Vec<&'static str> {
        NAMES.map(|entry| entry.1).into()
    }

    /// Whether some released readers open it and give wrong elements, because they ignore the name
    /// of a chunk grid or of a key encoding.
    pub fn is_misread(self) -> bool {
        matches!(self, Self::OffsetKeys | Self::RegularBounded)
    }
}

impl fmt::Display for Form {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(NAMES[*self as usize].1)
    }
}

impl FromStr for Form {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let wanted = text.to_lowercase().replace('_', "-");
        NAMES.iter().find(|entry| entry.1 == wanted).map(|entry| entry.0).ok_or_else(|| {
            let names = Self::names().join(", ");
            error!(InvalidInput, "`{text}` is not a form; use one of {names}")
        })
    }
}
