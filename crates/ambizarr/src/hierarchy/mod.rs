//! What arrays and groups have in common: being created, changed and deleted within other groups.

mod consolidated;
mod draft;
mod finding;
mod maker;
mod place;

pub(crate) use consolidated::{
    consolidate, consolidated, listing, reconsolidate, update_ancestors, update_between,
    update_consolidated,
};

pub use draft::{Draft, create_whole};
pub(crate) use draft::{delete, verify_draft};
pub(crate) use finding::leftovers;
pub use finding::{Finding, Problem};
pub(crate) use place::announce;

use crate::metadata::Document;
use crate::store::Store;
use crate::support::json::JsonObject;
use crate::{Result, ensure};

/// Stores a node that is only its metadata.
pub(crate) fn create(store: &Store, document: &Document, overwrite: bool) -> Result<()> {
    store.check_writable()?;
    Document::parse(&document.print()).map_err(|error| error.in_request().at(store))?;
    if place::check(store, overwrite)? != place::Occupant::Nothing {
        return create_whole(store, overwrite, "a new array or group", |draft| {
            document.create(draft)
        });
    }
    document.create(store)?;
    update_ancestors(store, &[""])
}

pub(crate) fn check_apart(source: &Store, destination: &Store) -> Result<()> {
    ensure!(
        !source.is_within(destination) && !destination.is_within(source),
        InvalidInput,
        "{destination}: overlaps {source}, which is being copied; choose another path"
    );
    Ok(())
}

pub(crate) fn update_attributes(
    store: &Store,
    known: &Document,
    mut change: impl FnMut(&mut JsonObject) -> Result<()>,
) -> Result<Document> {
    known.check_writable(store)?;
    let document = Document::swap(store, |stored| stored.change_attributes(&mut change))?;
    update_ancestors(store, &[""]).map(|()| document)
}
