//! One row of a table, whichever program wrote it.

use ambizarr::internal::Advice;
use ambizarr::{Result, ensure};

use crate::effects::Effects;
use crate::placement::{Matrix, Placement};

#[derive(Clone, Debug, PartialEq)]
pub(in crate::ingest) struct Row {
    /// As the table spells it, with `/` between folders.
    pub name: String,
    pub t: Option<i64>,
    pub c: Option<Channel>,
    pub z: Option<i64>,
    pub placement: Placement,
    pub effects: Effects,
    pub series: Option<usize>,
    /// The height and width that the table expects.
    pub shape: Option<[u64; 2]>,
    /// Whether its place is for the pixels as they are stored, whatever an Orientation tag says.
    pub places_stored_pixels: bool,
    /// The stage's Z, in nanometres.
    pub depth: Option<f64>,
    /// Where it stands, for a message.
    pub line: u64,
}

#[derive(Clone, Debug, PartialEq)]
pub(in crate::ingest) enum Channel {
    Number(i64),
    Word(String),
}

/// Some rows, and what the user should know of them.
#[derive(Default)]
pub(super) struct Parsed {
    pub rows: Vec<Row>,
    pub notices: Vec<Advice>,
    /// Where the first row may start, if later lines mean the same with only what is before that.
    pub head: Option<usize>,
    /// A column that looks as if it told apart images in one place, but is not read.
    pub ignored: Option<String>,
}

impl Row {
    /// A row that has no t, c or z.
    pub(super) fn new(name: &str, line: u64, position: [f64; 2], matrix: Matrix) -> Result<Self> {
        let name = name.replace('\\', "/");
        let name = name.trim_start_matches("./").to_owned();
        ensure!(!name.is_empty(), InvalidInput, "line {line} names no file");
        let placement = Placement::new(position, matrix)
            .map_err(|error| error.at(format_args!("line {line} (`{name}`)")))?;
        Ok(Self {
            name,
            t: None,
            c: None,
            z: None,
            placement,
            effects: Effects::default(),
            series: None,
            shape: None,
            places_stored_pixels: false,
            depth: None,
            line,
        })
    }
}
