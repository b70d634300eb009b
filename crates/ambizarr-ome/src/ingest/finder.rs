//! Opening again the files that records speak of.

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::Arc;

use ambizarr::internal::input::Inputs;
use ambizarr::{Result, error};

use super::discover::Table;
use super::tile::{Opened, Pixels};
use crate::provenance::Placed;
use crate::roles::SectionAt;

/// Looks where the run's table says, where the record says, and beside one of the run's files.
pub(super) struct Finder<'a> {
    inputs: &'a Inputs,
    table: Option<&'a Table>,
    beside: Option<PathBuf>,
    is_label: bool,
    opened: HashMap<(PathBuf, Option<usize>), Arc<Opened>>,
}

impl<'a> Finder<'a> {
    pub fn new(
        inputs: &'a Inputs,
        table: Option<&'a Table>,
        beside: Option<PathBuf>,
        is_label: bool,
    ) -> Self {
        Self { inputs, table, beside, is_label, opened: HashMap::new() }
    }

    /// A tile's pixels, which must be as they were.
    pub fn find(&mut self, placed: &Placed, at: SectionAt) -> Result<Pixels> {
        let places = [
            self.table.map(|table| table.locate(&placed.file).0),
            placed.path.as_ref().map(PathBuf::from),
            self.beside.as_ref().map(|path| path.with_file_name(&placed.file)),
        ];
        let mut attempts = places.into_iter().flatten().map(|path| {
            Pixels::of_record(placed, at[1], &self.inputs.at(path), self.is_label, &mut self.opened)
        });
        let first = attempts.next().unwrap_or_else(|| {
            Err(error!(NotFound, "`{}` is not on record with its path", placed.file))
        });
        first.or_else(|error| attempts.find(Result::is_ok).unwrap_or(Err(error)))
    }
}
