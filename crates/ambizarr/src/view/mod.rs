//! Any array or group as standard, unsharded Zarr.

mod indexes;
mod standard;

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

pub use indexes::Indexes;
use serde_json::{Value, json};

use crate::array::{Array, ArrayBuilder};
use crate::buffer::{Shape, View, Window};
use crate::codec::Compressor;
use crate::copy::has_big_endian_records;
use crate::geometry::{Dims, Grid, Region};
use crate::group::Node;
use crate::hierarchy;
use crate::metadata::document::{NAME, V2_LISTING};
use crate::metadata::{Document, Metadata, v2_spelling};
use crate::objects::retry_if_replaced;
use crate::store::{Store, join};
use crate::support::json::{self, JsonObject};
use crate::{Result, error};

/// A read-only Zarr store that every reader opens, with the elements of arrays in any form.
///
/// Each array's first element is at 0, and its bounds stay as they were when the view was made. It
/// has no shards, since readers cache their indexes and would misread one that was rewritten. Chunks
/// under codecs that are not standard are decoded.
///
/// ```
/// use ambizarr::{Array, DataType, Node, PlainView, Store};
/// let array = Array::builder(&[4], DataType::UInt8).lower(&[-3]).create(&Store::memory())?;
/// array.write(array.bounds(), &[1u8, 2, 3, 4])?;
/// let view = PlainView::new(Node::Array(array))?;
/// assert_eq!(view.get("c/0")?.unwrap(), [1, 2, 3, 4]);
/// # Ok::<(), ambizarr::Error>(())
/// ```
pub struct PlainView {
    /// By path. The root's is empty.
    nodes: BTreeMap<String, Shown>,
    /// If it is Zarr v2, its documents by key.
    v2: Option<JsonObject>,
    /// The arrays that have every chunk, since Zarr v2 cannot give them their fill value.
    with_blanks: BTreeSet<String>,
    /// The nodes that are left out, by path, and why.
    withheld: BTreeMap<String, String>,
    /// The files other than Zarr's that it shows, by key, each with the store that has that key.
    files: BTreeMap<String, Store>,
}

enum Shown {
    Group(Document),
    Array { array: Array, plain: Box<Metadata>, passes_through: bool },
}

impl PlainView {
    /// Opens everything in `root`, as Zarr alone knows it. For a group that may hold a volume, use
    /// `Tree::view` in `ambizarr-tree`.
    pub fn new(root: Node) -> Result<Self> {
        let members = match &root {
            Node::Group(group) => group.descendants()?,
            Node::Array(_) => BTreeMap::new(),
        };
        Self::of(members.into_iter().chain([(String::new(), root)]))
    }

    /// A view of just these nodes, by path. The root's is empty.
    pub fn of(nodes: impl IntoIterator<Item = (String, Node)>) -> Result<Self> {
        let show = |(path, node)| Ok((path, Shown::new(node, false)?));
        Ok(Self {
            nodes: nodes.into_iter().map(show).collect::<Result<_>>()?,
            v2: None,
            with_blanks: BTreeSet::new(),
            withheld: BTreeMap::new(),
            files: BTreeMap::new(),
        })
    }

    /// The same as Zarr v2, where `respell` gives each group's attributes.
    pub fn as_v2(&self, respell: impl Fn(JsonObject) -> JsonObject) -> Result<Self> {
        let (mut nodes, mut documents) = (BTreeMap::<String, Shown>::new(), JsonObject::new());
        let mut with_blanks = BTreeSet::new();
        for (path, node) in &self.nodes {
            let shown = match node {
                Shown::Group(document) => Shown::group(respell(document.attributes())),
                Shown::Array { array, .. } => Shown::new(Node::Array(array.clone()), true)?,
            };
            let spelled = match &shown {
                Shown::Group(document) => v2_spelling::group(document.attributes()),
                Shown::Array { plain, array, .. } => {
                    let attributes = |path: &str| Some(nodes.get(path)?.document().attributes());
                    let is_a_level = v2_spelling::is_a_level(path, attributes);
                    plain.spell_as_v2(is_a_level).map_err(|error| error.at(array.store()))?
                }
            };
            with_blanks.extend(spelled.needs_blanks.then(|| path.clone()));
            documents
                .extend(spelled.documents.map(|(name, document)| (join(path, name), document)));
            nodes.insert(path.clone(), shown);
        }
        if nodes[""].document().is_group() {
            documents.insert(V2_LISTING.to_owned(), v2_spelling::listing(documents.clone()));
        }
        Ok(Self {
            nodes,
            v2: Some(documents),
            with_blanks,
            withheld: self.withheld.clone(),
            files: self.files.clone(),
        })
    }

    /// What another process needs to make the same view, with the same bounds.
    pub fn state(&self) -> Value {
        let state = |node: &Shown| match node {
            Shown::Group(document) => json!({"group": document.attributes()}),
            Shown::Array { array, .. } => array.state(),
        };
        let withheld = self.withheld.iter().map(|(path, why)| (path, json!({"withheld": why})));
        self.nodes.iter().map(|(path, node)| (path, state(node))).chain(withheld).collect()
    }

    /// The view that had this [`state`](Self::state). Reads nothing.
    pub fn restore(store: &Store, state: &JsonObject) -> Result<Self> {
        let restore = |(path, state): (&String, &Value)| {
            let store = store.below(path)?;
            let node = match state["group"].as_object() {
                Some(attributes) => Shown::group(attributes.clone()),
                None => Shown::new(Node::Array(Array::restore(&store, state)?), false)?,
            };
            Ok((path.clone(), node))
        };
        let why = |state: &Value| state["withheld"].as_str().map(str::to_owned);
        let shown = state.iter().filter(|own| why(own.1).is_none());
        let withheld = state.iter().filter_map(|(path, own)| Some((path.clone(), why(own)?)));
        Ok(Self {
            nodes: shown.map(restore).collect::<Result<_>>()?,
            v2: None,
            with_blanks: BTreeSet::new(),
            withheld: withheld.collect(),
            files: BTreeMap::new(),
        })
    }

    /// The same view without the nodes at these paths, each with the reason. Their keys fail, since
    /// a reader would take an absent chunk for fill.
    #[must_use]
    pub fn withholding(mut self, reasons: BTreeMap<String, String>) -> Self {
        self.nodes.retain(|path, _| !reasons.contains_key(path));
        self.withheld.extend(reasons);
        self
    }

    /// The same view with these small files of `store`, as they are when they are read.
    #[must_use]
    pub fn with_files(mut self, store: &Store, keys: impl IntoIterator<Item = String>) -> Self {
        self.files.extend(keys.into_iter().map(|key| (key, store.clone())));
        self
    }

    /// The paths of the nodes that are left out, each with the reason.
    pub fn withheld(&self) -> &BTreeMap<String, String> {
        &self.withheld
    }

    /// The same view, through the handles that `wrap` makes of its arrays.
    #[must_use]
    pub fn through(mut self, wrap: impl Fn(Array) -> Array) -> Self {
        for node in self.nodes.values_mut() {
            if let Shown::Array { array, .. } = node {
                *array = wrap(array.clone());
            }
        }
        self
    }

    /// The array behind a path.
    pub fn array(&self, path: &str) -> Option<&Array> {
        match self.nodes.get(path)? {
            Shown::Array { array, .. } => Some(array),
            Shown::Group(_) => None,
        }
    }

    /// The attributes that it shows at a path.
    pub fn attributes(&self, path: &str) -> Option<JsonObject> {
        Some(self.nodes.get(path)?.document().attributes())
    }

    /// The path of every array and group.
    pub fn paths(&self) -> impl Iterator<Item = &str> {
        self.nodes.keys().map(String::as_str)
    }

    /// The object under a key such as `zarr.json` or `name/c/0/1`, if there is one.
    ///
    /// In a view from `ambizarr-tree`, it fails if the array has since been replaced or deleted, or
    /// trimmed there.
    pub fn get(&self, key: &str) -> Result<Option<Vec<u8>>> {
        let found = self.read(key);
        let splits = key.match_indices('/').map(|(at, _)| (&key[..at], &key[at + 1..]));
        for (path, rest) in splits.chain([("", key)]) {
            if let Some(reason) = self.withheld.get(path) {
                return Err(error!(Conflict, "{reason}"));
            }
            if let Some(Shown::Array { array, plain, .. }) = self.nodes.get(path) {
                let index = plain.layout.keys.parse(rest, array.bounds().rank());
                let inside = index
                    .and_then(|index| plain.chunks.span(&index).intersection(&plain.layout.bounds));
                let region = inside.map(|inside| inside.shifted(array.bounds().lower()));
                return array.confirmed(region.as_ref(), found);
            }
        }
        found
    }

    fn read(&self, key: &str) -> Result<Option<Vec<u8>>> {
        if let Some(store) = self.files.get(key) {
            return store.get(key);
        }
        if let Some(document) = self.v2.as_ref().and_then(|documents| documents.get(key)) {
            return Ok(Some(json::print(document).into_bytes()));
        }
        let splits = key.match_indices('/').map(|(at, _)| (&key[..at], &key[at + 1..]));
        for (path, rest) in splits.chain([("", key)]) {
            match self.nodes.get(path) {
                Some(node) if rest == NAME && self.v2.is_none() => {
                    return Ok(Some(self.document(path, node).print()));
                }
                Some(Shown::Array { array, plain, passes_through }) => {
                    let Some(index) = plain.layout.keys.parse(rest, array.bounds().rank()) else {
                        break;
                    };
                    let found = chunk(array, plain, &index, *passes_through)?;
                    let is_inside =
                        plain.chunks.span(&index).intersection(&plain.layout.bounds).is_some();
                    return match found {
                        None if is_inside && self.with_blanks.contains(path) => {
                            plain.blank_chunk().map(Some)
                        }
                        found => Ok(found),
                    };
                }
                _ => {}
            }
        }
        Ok(None)
    }

    /// The key of every chunk of the array at `path`. Each chunk is read, to leave out those that
    /// hold only fill.
    pub fn chunk_keys(&self, path: &str) -> Result<Vec<String>> {
        let Some(Shown::Array { array, plain, .. }) = self.nodes.get(path) else {
            return Ok(Vec::new());
        };
        if self.with_blanks.contains(path) {
            let cells = plain.chunks.cells(&plain.layout.bounds);
            return Ok(cells.map(|cell| join(path, &plain.layout.keys.print(&cell))).collect());
        }
        let grid = Grid::regular(array.bounds().lower(), &array.chunks());
        let stored = array.confirmed(None, array.objects().list())?.into_iter();
        let stored = stored
            .filter_map(|(cell, _)| array.objects().cell(&cell).span.intersection(array.bounds()));
        let cells: BTreeSet<_> = stored.flat_map(|part| grid.cells(&part)).collect();
        let keys = cells.iter().map(|cell| join(path, &plain.layout.keys.print(cell)));
        keys.filter_map(|key| self.get(&key).map(|found| found.map(|_| key)).transpose()).collect()
    }

    /// The root group lists every node, since a reader over HTTP cannot.
    fn document(&self, path: &str, node: &Shown) -> Document {
        let mut document = node.document().clone();
        if path.is_empty() && document.is_group() {
            let describe = |(path, node): (&String, &Shown)| {
                (path.clone(), node.document().members.clone().into())
            };
            let listing = hierarchy::listing(self.nodes.iter().skip(1).map(describe).collect());
            document.members.insert("consolidated_metadata".to_owned(), listing);
        }
        document
    }
}

impl fmt::Debug for PlainView {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("PlainView").field(&self.nodes.keys()).finish()
    }
}

impl Shown {
    fn new(node: Node, is_v2: bool) -> Result<Self> {
        let array = match node {
            Node::Group(group) => return Ok(Self::group(group.attributes())),
            Node::Array(array) => array,
        };
        let zeros = vec![0; array.bounds().rank()];
        // Not every reader of v2 knows zstd.
        let is_spelled = array.metadata.v2_compressor().is_some_and(|name| name != "zstd");
        // Under a codec that we cannot run, the reader may yet have it, or else refuses it by name.
        let is_readable = array.codecs().iter().all(standard::is_standard)
            || array.metadata.codecs.chain.is_err();
        let passes_through = array.metadata.chunks.lines_up(array.bounds().lower(), &zeros, &zeros)
            && is_readable
            && (is_spelled || !is_v2)
            && !has_big_endian_records(&array);
        let mut builder = ArrayBuilder::like(&array, &array.bounds().shape())
            .chunks(&array.chunks())
            .v2_keys(is_v2);
        if !passes_through {
            builder = builder.compressor(Compressor::NONE).checksum(false);
        }
        let plain = Box::new(builder.metadata().map_err(|error| error.at(array.store()))?);
        Ok(Self::Array { array, plain, passes_through })
    }

    fn group(attributes: JsonObject) -> Self {
        let mut document = Document::new("group");
        document.members.insert("attributes".to_owned(), attributes.into());
        Self::Group(document)
    }

    fn document(&self) -> &Document {
        match self {
            Self::Group(document) => document,
            Self::Array { plain, .. } => &plain.document,
        }
    }
}

fn chunk(
    array: &Array,
    plain: &Metadata,
    index: &Dims<i64>,
    passes_through: bool,
) -> Result<Option<Vec<u8>>> {
    let span = plain.chunks.span(index);
    if span.intersection(&plain.layout.bounds).is_none() {
        return Ok(None);
    }
    let corners = span.ranges().zip(array.bounds().lower());
    let span = Region::of(corners.map(|(range, lower)| lower + range.start..lower + range.end));
    if passes_through {
        let cell = array.objects().cell_of(&span);
        return retry_if_replaced(|| {
            let Some(shard) = cell.open(false)? else { return Ok(None) };
            let coded = cell.coded(&shard, &span)?;
            shard.object.confirm().map(|()| coded.map(|coded| coded.to_vec()))
        });
    }
    let Some(inside) = span.intersection(array.bounds()) else { return Ok(None) };
    let chunks = array.objects().chunks()?;
    let chain = chunks.chain.bare();
    let mut elements = chain.blank(&inside.dims());
    chunks.read(&(&inside).into(), &mut elements)?;
    if inside != span {
        let mut padded = chain.blank(&span.dims());
        let view = View::new(&elements, Shape::packed(&inside.dims(), chain.item()));
        Window::new(&mut padded, chain.layout(&span.dims()))
            .narrow(&inside.slices_in(&span))
            .copy_from(&view);
        elements = padded;
    }
    Ok(chain.encode_unless_fill(elements, &span.dims())?.map(|coded| coded.to_vec()))
}
