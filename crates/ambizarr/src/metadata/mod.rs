//! An array's `zarr.json`: parsed into what the engine needs, and patched rather than regenerated.

pub(crate) mod document;
pub(crate) mod foreign;
mod form;
mod keys;
mod layout;
pub(crate) mod pending_trim;
mod spelling;
pub(crate) mod v2;
pub(crate) mod v2_keys;
pub(crate) mod v2_spelling;

use serde_json::Value;

pub(crate) use document::Document;
pub use form::Form;
pub(crate) use keys::Keys;
pub(crate) use layout::Layout;
pub(crate) use pending_trim::PendingTrim;

use crate::codec::Codecs;
use crate::dtype::{DataType, parse_fill};
use crate::geometry::Grid;
use crate::support::member::Member;
use crate::{Result, ensure};

const MEMBERS: [&str; 12] = [
    "zarr_format",
    "node_type",
    "shape",
    "bounds",
    "data_type",
    "chunk_grid",
    "chunk_key_encoding",
    "fill_value",
    "codecs",
    "attributes",
    "dimension_names",
    "storage_transformers",
];

pub(crate) struct Metadata {
    pub document: Document,
    pub layout: Layout,
    /// The grid of inner chunks. Without shards, that is the grid of objects.
    pub chunks: Grid,
    pub data_type: DataType,
    /// Empty if the data type is unknown.
    pub fill: Vec<u8>,
    pub codecs: Codecs,
    pub dimension_names: Vec<Option<String>>,
    /// A trim that has begun and not finished.
    pub pending_trim: Option<PendingTrim>,
}

impl Metadata {
    pub fn parse(document: Document) -> Result<Self> {
        ensure!(
            !document.is_group(),
            InvalidInput,
            "is a group, not an array; name an array in it"
        );
        document.check_members(&MEMBERS)?;
        let member = |name| Member::of(&document.members, name);
        if let Some(transformers) = member("storage_transformers").present()
            && !transformers.items()?.is_empty()
        {
            return Err(transformers.unsupported("is not empty, and we know no such transformer"));
        }
        let layout = spelling::parse(&document.members)?;
        let rank = layout.bounds.rank();
        let data_type = DataType::parse(&member("data_type"))?;
        let fill = match data_type {
            DataType::Unknown(_) => Vec::new(),
            _ => parse_fill(&data_type, &member("fill_value"))?,
        };
        let codecs = Codecs::parse(&member("codecs"), &data_type, &fill, &layout.grid)?;
        let chunks = match &codecs.sharding {
            Some(sharding) => Grid::regular(&layout.grid.origin(), &sharding.chunk_shape),
            None => layout.grid.clone(),
        };
        let name =
            |name: Member| name.present().map(|name| Ok(name.text()?.to_owned())).transpose();
        let dimension_names = match member("dimension_names").present() {
            Some(names) => names.per_axis(rank)?.into_iter().map(name).collect::<Result<_>>()?,
            None => vec![None; rank],
        };
        let pending_trim = PendingTrim::parse(&member("attributes"), rank)?;
        Ok(Self {
            document,
            layout,
            chunks,
            data_type,
            fill,
            codecs,
            dimension_names,
            pending_trim,
        })
    }

    /// The document with another layout and trim record, and everything else as it was.
    pub fn patched(&self, layout: &Layout, cut: Option<&PendingTrim>) -> Document {
        let mut document = self.document.clone();
        spelling::patch(&mut document.members, Some(&self.layout), layout);
        if cut != self.pending_trim.as_ref() {
            document.set_record(pending_trim::ATTRIBUTE, cut.map(PendingTrim::to_json));
        }
        document
    }

    /// A new document: these members, and those that spell `layout`.
    pub fn compose(layout: &Layout, members: Vec<(&str, Value)>) -> Result<Self> {
        let mut document = Document::new("array");
        spelling::patch(&mut document.members, None, layout);
        document.members.extend(members.into_iter().map(|(name, value)| (name.to_owned(), value)));
        Self::parse(document)
    }

    /// An axis, for a message.
    pub fn axis_name(&self, axis: usize) -> String {
        let name = self.dimension_names[axis].as_ref();
        let unique = |name: &&String| {
            self.dimension_names.iter().flatten().filter(|n| n == name).count() == 1
        };
        name.filter(unique).cloned().unwrap_or_else(|| axis.to_string())
    }
}
