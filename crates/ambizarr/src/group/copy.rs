//! Copying a group.

use super::dimensions::OWN_RULES;
use super::{Group, Node, Nodes, arrays, principal_dimensions};
use crate::array::{Array, CopyOptions};
use crate::hierarchy;
use crate::metadata::Document;
use crate::store::Store;
use crate::support::json::JsonObject;
use crate::{Result, ensure};

impl Group {
    /// Copies the group and everything in it.
    ///
    /// Chunk and shard shapes refer to the axes of the array that has the most. Other arrays take
    /// them by dimension name, except those with a single axis, which are small.
    pub fn copy_to(&self, destination: &Store, options: &CopyOptions) -> Result<Self> {
        let mut nodes = self.descendants()?;
        nodes.insert(String::new(), Node::Group(Self::open(&self.store)?));
        copy_nodes(&nodes, destination, options, |_| Ok(()))?;
        Self::open(destination)
    }
}

/// Copies a group and these nodes below it. `finish` may change the copy before it appears.
pub fn copy_nodes(
    nodes: &Nodes,
    destination: &Store,
    options: &CopyOptions,
    finish: impl FnOnce(&Store) -> Result<()>,
) -> Result<()> {
    let (source, dimensions) = (nodes[""].store(), principal_dimensions(nodes));
    hierarchy::check_apart(source, destination)?;
    for sizes in options.chunks.iter().chain(options.shards.iter().flatten()) {
        let rank = dimensions.len();
        ensure!(
            sizes.len() == rank,
            InvalidInput,
            "{source}: its largest array has {rank} axes, unlike {sizes:?}"
        );
    }
    let (mut groups, mut copies, mut moved) = (Vec::new(), Vec::new(), Vec::new());
    for (path, node) in nodes {
        if let Node::Group(group) = node {
            group.check_finished()?;
            groups.push((path, group));
        }
    }
    for (path, array) in arrays(nodes) {
        let builder = array.describe_copy(&options_for(array, &dimensions, options))?;
        builder.check().map_err(|error| error.at(array.store()))?;
        let layout = builder.metadata()?.layout;
        if layout.bounds != *array.bounds() || layout.grid.origin() != array.origin() {
            moved.push(path);
        }
        copies.push((path, array, builder));
    }
    hierarchy::create_whole(
        destination,
        options.overwrite,
        &format!("a copy of {source}"),
        |draft| {
            for (path, group) in &groups {
                let mut attributes = group.attributes();
                // The record speaks of coordinates, so it is false once they have changed.
                if moved.iter().any(|array| parent_of(array) == path.as_str()) {
                    attributes.shift_remove(OWN_RULES);
                }
                Group::create(&draft.below(path)?, attributes, false)?;
            }
            for (path, array, builder) in &copies {
                array.fill_copy(&builder.create(&draft.child(path)?)?, options)?;
            }
            finish(draft)?;
            let listing = |group: &&(_, &Group)| group.1.is_consolidated();
            groups.iter().filter(listing).try_for_each(|(path, _)| consolidate(&draft.below(path)?))
        },
    )
}

fn parent_of(path: &str) -> &str {
    path.rsplit_once('/').map_or("", |split| split.0)
}

fn consolidate(store: &Store) -> Result<()> {
    let paths: Vec<_> = Group::open(store)?.descendants()?.into_keys().collect();
    let describe = |mut stored: Document| {
        let empty = hierarchy::listing(JsonObject::new());
        stored.members.insert("consolidated_metadata".to_owned(), empty);
        hierarchy::reconsolidate(store, stored, &paths)
    };
    Document::swap(store, describe).map(drop)
}

fn options_for(array: &Array, dimensions: &[Option<String>], options: &CopyOptions) -> CopyOptions {
    let mut own = options.clone();
    let names = array.dimension_names();
    if names == dimensions {
        return own;
    }
    let by_name = |sizes: &Vec<u64>| -> Option<Vec<u64>> {
        let size = |name: &Option<String>| {
            Some(sizes[dimensions.iter().position(|d| d.is_some() && d == name)?])
        };
        names.iter().map(size).collect::<Option<_>>().filter(|_| names.len() > 1)
    };
    own.chunks = options.chunks.as_ref().and_then(by_name);
    if let Some(Some(shards)) = &options.shards {
        // Its chunks were not chosen with these shards in mind, and a shard of one chunk is no use.
        let chunks = own.chunks.clone().unwrap_or_else(|| array.chunks());
        let fit =
            |(shard, chunk): (u64, &u64)| shard.checked_next_multiple_of(*chunk).unwrap_or(shard);
        let fitted =
            by_name(shards).map(|shards| shards.into_iter().zip(&chunks).map(fit).collect());
        own.shards = fitted.filter(|shards| *shards != chunks).map(Some);
    }
    own
}
