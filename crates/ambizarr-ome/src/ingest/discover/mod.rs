//! Stage 1: from files, names and tables to tiles with places. Nothing here writes.
//!
//! [`sources`] finds the files, [`open`] reads their headers, and [`place`] gives them coordinates.

mod channels;
mod check;
mod companions;
mod exclude;
mod list;
mod names;
mod numbering;
mod open;
mod place;
mod retaken;
mod rows;
mod scale;
mod scheme;
mod sequence;
mod stage;
mod tables;

use ambizarr::{Result, ensure};
pub(super) use companions::companions_of;
pub(super) use exclude::Excluded;
pub(super) use list::{Source, list};
pub(super) use names::{Fields, Matcher, Natural, commonest_kind, is_plain_alone};
pub(super) use open::{File, open};
pub(super) use place::{Tiles, place};
pub(super) use retaken::{is_retaken, note_retaken};
pub(super) use rows::{narrowing, read_table, source_of_row};
pub(super) use scheme::Scheme;
pub(super) use tables::{Row, Table, check_save_positions, save_positions};

use super::context::Context;

/// All files that are there now: those that the table names, or else those in the source folders.
pub(super) fn sources(cx: Context, scheme: &mut Scheme) -> Result<Vec<Source>> {
    let listing = list(cx, scheme)?;
    let sources = match &mut scheme.table {
        Some(table) => rows::rows(cx, table, scheme.matcher.as_ref(), &listing)?,
        None => listing.files.clone(),
    };
    ensure!(!sources.is_empty(), list::nothing_found(cx, scheme, &listing));
    if scheme.table.is_none() {
        list::note_passed_over(scheme, &listing);
    }
    Ok(sources)
}
