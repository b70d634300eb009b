//! Moving the fields of a swath's trace headers to where the dataset has them.
//!
//! All of a dataset's headers thus have one layout, and so has its export.

use std::borrow::Cow;

use ambizarr::{Remedy, Result, ensure, error};

use crate::segy::field::{Field, TRACE_HEADER_BYTES};
use crate::segy::header_fields::HeaderFields;

#[derive(Default)]
pub(super) struct Relocation {
    /// Each field that moves, with its place in the swath and in the dataset.
    moves: Vec<(String, Field, Field)>,
    /// The dataset's fields whose bytes mean something else in the swath.
    lacking: Vec<Field>,
}

impl Relocation {
    pub fn new(swath: &HeaderFields, dataset: &HeaderFields) -> Result<Self> {
        let mut moves = Vec::new();
        for (name, &from) in &swath.by_name {
            let to = dataset.field(name).ok();
            if to == Some(from) || to == Some(Field::ORDER) {
                continue;
            }
            let has_room = |to: &Field| from != Field::ORDER && to.byte <= TRACE_HEADER_BYTES;
            let to = to.filter(has_room).ok_or_else(|| {
                error!(InvalidInput, "its trace headers have no place for {name}={from}").suggest(
                    "leave that out of {}, or import all the files again",
                    [Remedy::option("header")],
                )
            })?;
            moves.push((name.clone(), from, to));
        }
        let lacking = swath.ignored.iter().filter_map(|name| dataset.standard(name));
        let lacking = lacking.filter(|own| own.byte <= TRACE_HEADER_BYTES).collect();
        Ok(Self { moves, lacking })
    }

    /// A trace's headers in the dataset's layout. The bytes that a field leaves become 0, as do the
    /// fields that the swath lacks.
    pub fn apply<'h>(&self, headers: &'h [u8], little_endian: bool) -> Result<Cow<'h, [u8]>> {
        let mut moved = Cow::Borrowed(headers);
        let blanks = self.moves.iter().map(|(_, from, _)| from).chain(&self.lacking);
        blanks.for_each(|own| moved.to_mut()[own.bytes()].fill(0));
        for (name, from, to) in &self.moves {
            let value = from.number(headers, little_endian);
            ensure!(
                to.set_number(moved.to_mut(), value, little_endian),
                error!(
                    InvalidInput,
                    "its `{name}` is {value}, which the dataset's {} at byte {} cannot hold",
                    to.type_name(),
                    to.byte
                )
                .suggest("check {}, or import this file first", [Remedy::option("header")])
            );
        }
        Ok(moved)
    }
}
