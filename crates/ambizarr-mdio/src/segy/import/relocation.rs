//! Moving the fields of a swath's trace headers to where the dataset has them.
//!
//! All of a dataset's headers thus have one layout, and so has its export.

use std::borrow::Cow;

use ambizarr::{Remedy, Result, ensure, error};

use crate::segy::field::{Field, TRACE_HEADER_BYTES};
use crate::segy::header_fields::HeaderFields;

/// Each field that moves, with its place in the swath and in the dataset.
#[derive(Default)]
pub(super) struct Relocation(Vec<(String, Field, Field)>);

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
        Ok(Self(moves))
    }

    /// A trace's headers in the dataset's layout. The bytes that a field leaves become 0.
    pub fn apply<'h>(&self, headers: &'h [u8], little_endian: bool) -> Result<Cow<'h, [u8]>> {
        let mut moved = Cow::Borrowed(headers);
        self.0.iter().for_each(|(_, from, _)| moved.to_mut()[from.bytes()].fill(0));
        for (name, from, to) in &self.0 {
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
