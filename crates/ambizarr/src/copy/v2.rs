//! Turning a finished draft into Zarr v2. Its chunks already have v2's keys and codecs.

use std::collections::HashSet;

use crate::array::Array;
use crate::group::{Node, Nodes};
use crate::metadata::document::{NAME, V2_LISTING};
use crate::metadata::v2_spelling;
use crate::store::{Piece, Store, join};
use crate::support::json::{self, JsonObject};
use crate::support::parallel;
use crate::{Remedy, Result, ensure, error};

/// The most chunks of nothing but fill that one array's copy may need.
const MAX_BLANKS: u64 = 1 << 20;

/// Respells the `nodes` of a draft. Those at the paths `consolidated` also describe all that is
/// below them.
pub(super) fn respell<'a>(
    draft: &Store,
    nodes: &Nodes,
    consolidated: impl Iterator<Item = &'a str>,
) -> Result<()> {
    let attributes = |path: &str| match nodes.get(path)? {
        Node::Group(group) => Some(group.attributes()),
        Node::Array(_) => None,
    };
    let mut documents = JsonObject::new();
    for (path, node) in nodes {
        let spelled = match node {
            Node::Group(group) => v2_spelling::group(group.attributes()),
            Node::Array(array) => {
                let spelled = array.metadata.spell_as_v2(v2_spelling::is_a_level(path, attributes));
                let spelled = spelled.map_err(|error| error.at(array.store()))?;
                if spelled.needs_blanks {
                    store_blanks(array)?;
                }
                spelled
            }
        };
        documents.extend(spelled.documents.map(|(name, document)| (join(path, name), document)));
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
    let count = layout.grid.cell_box(array.bounds()).size().saturating_sub(stored.len() as u64);
    ensure!(
        count <= MAX_BLANKS,
        error!(
            InvalidInput,
            "{}: would need {count} empty chunks in Zarr v2, where xarray takes a fill value for \
             missing; the limit is {MAX_BLANKS}",
            array.store()
        )
        .suggest("give larger {}, or a {}", ["chunks", "region"].map(Remedy::option))
    );
    let absent = layout.grid.cells(array.bounds()).filter(|cell| !stored.contains(cell));
    parallel::for_each(array.store().concurrency(0), absent, |cell| {
        array.store().put(&layout.keys.print(&cell), vec![Piece::New(blank.clone().into())])
    })
}
