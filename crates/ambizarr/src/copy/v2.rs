//! Turning a finished draft into Zarr v2. Its chunks already have v2's keys and codecs.

use std::collections::HashSet;

use crate::Result;
use crate::array::Array;
use crate::group::{Node, Nodes};
use crate::metadata::document::{NAME, V2_LISTING};
use crate::metadata::v2_spelling;
use crate::store::{Piece, Store, join};
use crate::support::json::{self, JsonObject};
use crate::support::parallel;

/// The groups at the paths `consolidated` also describe all that is below them.
pub(super) fn respell<'a>(
    draft: &Store,
    consolidated: impl Iterator<Item = &'a str>,
) -> Result<()> {
    let root = Node::open(draft)?;
    let mut nodes =
        if let Node::Group(group) = &root { group.descendants()? } else { Nodes::new() };
    nodes.insert(String::new(), root);
    let attributes = |path: &str| match nodes.get(path)? {
        Node::Group(group) => Some(group.attributes()),
        Node::Array(_) => None,
    };
    let mut documents = JsonObject::new();
    for (path, node) in &nodes {
        let spelled = match node {
            Node::Group(group) => v2_spelling::group(group.attributes()),
            Node::Array(array) => {
                let has_fill = array.metadata.keeps_v2_fill(path, attributes);
                if !has_fill {
                    store_blanks(array)?;
                }
                array.metadata.spell_as_v2(has_fill).map_err(|error| error.at(array.store()))?
            }
        };
        documents.extend(spelled.map(|(name, document)| (join(path, name), document)));
        node.store().delete(NAME)?;
    }
    let listing = |path: &str| {
        let folder = if path.is_empty() { String::new() } else { format!("{path}/") };
        let below = documents.iter().filter_map(|(key, document)| {
            Some((key.strip_prefix(&folder)?.to_owned(), document.clone()))
        });
        (join(path, V2_LISTING), v2_spelling::listing(below.collect()))
    };
    let listings: JsonObject = consolidated.map(listing).collect();
    documents.iter().chain(&listings).try_for_each(|(key, document)| {
        draft.update(key, |_| Ok(Some(json::print(document).into_bytes())))
    })
}

fn store_blanks(array: &Array) -> Result<()> {
    let (layout, blank) = (&array.metadata.layout, array.metadata.blank_chunk()?);
    let stored: HashSet<_> = array.objects().list()?.into_iter().map(|own| own.0).collect();
    let absent = layout.grid.cells(array.bounds()).filter(|cell| !stored.contains(cell));
    parallel::for_each(array.store().concurrency(0), absent, |cell| {
        array.store().put(&layout.keys.print(&cell), vec![Piece::New(blank.clone().into())])
    })
}
