//! Arrays.

mod batch;
mod builder;

mod derive;
mod editions;
mod elements;
mod missing;
mod pinned;
mod resize;
mod staged;
mod verify;

use std::fmt;
use std::ops::Range;
use std::sync::Arc;

use serde_json::{Value, json};

pub use batch::{Batch, commit_reducing, reuse_memory};
pub use builder::ArrayBuilder;

pub use derive::Derivation;
pub(crate) use staged::Scratch;
pub use verify::CheckTask;

use crate::Result;
use crate::bounds::Axis;
use crate::dtype::DataType;
use crate::geometry::Region;
use crate::hierarchy;
use crate::metadata::{Document, Form, Metadata};
use crate::objects::{Expected, Objects};
use crate::recovery::Stamp;
use crate::store::Store;
use crate::support::json::JsonObject;
use crate::support::optional::Optional;

/// A handle to a Zarr array with signed coordinates. Cheap to clone.
///
/// Its bounds are those that it last saw: at opening, at [`refresh`](Self::refresh), or at its own
/// last change. Any number of handles, in any processes, may write and grow one array at once.
///
/// ```
/// use ambizarr::{Array, DataType, Region, Store};
/// let store = Store::memory();
/// let mut ours = Array::builder(&[0, 2], DataType::UInt8).create(&store)?;
/// let mut theirs = Array::open(&store)?;
/// assert_eq!(ours.prepend(0, &[1u8, 2])?, Region::new([-1..0, 0..2])?);
/// assert_eq!(theirs.prepend(0, &[3u8, 4])?, Region::new([-2..-1, 0..2])?);
///
/// ours.refresh()?;
/// assert_eq!(ours.read::<u8>(ours.bounds())?, [3, 4, 1, 2]);
/// # Ok::<(), ambizarr::Error>(())
/// ```
#[derive(Clone)]
pub struct Array {
    pub(crate) store: Store,
    pub(crate) metadata: Arc<Metadata>,
    /// The version of the metadata that a pinned handle checks its reads against.
    stamp: Option<Stamp>,
    expected: Option<Expected>,
}

/// What an array's chunks take up.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Usage {
    /// The number of shards, or of chunks if there are no shards.
    pub objects: u64,
    /// Their total size.
    pub bytes: u64,
}

impl Array {
    /// Describes a new array.
    pub fn builder(shape: &[u64], data_type: DataType) -> ArrayBuilder {
        ArrayBuilder::new(shape, data_type)
    }

    /// Describes a new array with this one's type, fill value, codecs, chunks and dimension names.
    #[doc(hidden)]
    pub fn builder_like(&self, shape: &[u64]) -> ArrayBuilder {
        ArrayBuilder::like(self, shape)
            .attributes(JsonObject::new())
            .v2_keys(self.metadata.layout.keys.v2)
            .chunks(&self.chunks())
            .maybe(self.shards().as_deref(), ArrayBuilder::shards)
    }

    /// Opens a Zarr v3 array in any form, or a Zarr v2 array for reading.
    pub fn open(store: &Store) -> Result<Self> {
        Self::from_document(store, Document::load(store)?)
    }

    /// A handle whose axes have these names, for a copy or a view. Nothing is stored.
    #[doc(hidden)]
    pub fn with_dimension_names(&self, names: &[String]) -> Result<Self> {
        let mut document = self.metadata.document.clone();
        document.members.insert("dimension_names".to_owned(), json!(names));
        Ok(Self { stamp: self.stamp, ..Self::from_document(&self.store, document)? })
    }

    /// What another process needs to make the same handle, with the same bounds.
    #[doc(hidden)]
    pub fn state(&self) -> Value {
        json!({"is_v2": self.metadata.document.is_v2, "metadata": self.metadata(), "stamp": self.stamp})
    }

    /// The handle that had this [`state`](Self::state). Reads nothing.
    #[doc(hidden)]
    pub fn restore(store: &Store, state: &Value) -> Result<Self> {
        let document = Document::parse(crate::support::json::print(&state["metadata"]).as_bytes())?;
        let array =
            Self::from_document(store, Document { is_v2: state["is_v2"] == true, ..document })?;
        Ok(Self {
            stamp: serde_json::from_value(state["stamp"].clone()).unwrap_or_default(),
            ..array
        })
    }

    pub(crate) fn from_document(store: &Store, document: Document) -> Result<Self> {
        let place =
            if document.is_group() { store.to_string() } else { store.locate(document.name()) };
        let metadata = Metadata::parse(document).map_err(|error| error.at(place))?;
        Ok(Self { store: store.clone(), metadata: Arc::new(metadata), stamp: None, expected: None })
    }

    /// Re-reads the metadata, to see what other handles have changed.
    pub fn refresh(&mut self) -> Result<()> {
        Self::open(&self.store).map(|fresh| self.update_to(fresh))
    }

    /// Takes a later version of the metadata.
    fn update_to(&mut self, later: Self) {
        *self = Self { expected: self.expected.take(), ..later };
    }

    /// Where it is stored.
    pub fn store(&self) -> &Store {
        &self.store
    }

    /// The coordinates that it spans.
    pub fn bounds(&self) -> &Region {
        &self.metadata.layout.bounds
    }

    /// The coordinate at which chunk 0 starts.
    pub fn origin(&self) -> Vec<i64> {
        self.metadata.layout.grid.origin()
    }

    /// How its bounds are written in its metadata.
    pub fn form(&self) -> Form {
        self.metadata.layout.form
    }

    /// The type of its elements.
    pub fn dtype(&self) -> &DataType {
        &self.metadata.data_type
    }

    /// The bytes of the element that stands wherever nothing was written.
    pub fn fill_value(&self) -> &[u8] {
        &self.metadata.fill
    }

    /// The shape of the unit of reading. On a rectilinear grid, the largest.
    pub fn chunks(&self) -> Vec<u64> {
        self.metadata.chunks.cell_shape()
    }

    /// The shape of a shard, if chunks are packed into them.
    pub fn shards(&self) -> Option<Vec<u64>> {
        self.metadata.codecs.sharding.as_ref().map(|_| self.metadata.layout.grid.cell_shape())
    }

    /// `region` widened to whole stored objects, which may reach beyond the bounds.
    #[doc(hidden)]
    pub fn round_to_objects(&self, region: &Region) -> Region {
        self.metadata.layout.grid.round_out(region)
    }

    /// The lengths into which stored objects cut `range` on an axis.
    #[doc(hidden)]
    pub fn object_lengths(&self, axis: usize, range: Range<i64>) -> Vec<u64> {
        let cuts = &self.metadata.layout.grid.0[axis];
        let length =
            |span: Range<i64>| span.end.min(range.end).abs_diff(span.start.max(range.start));
        cuts.cells(range.clone()).map(|cell| length(cuts.span(cell))).collect()
    }

    /// Cuts `region` into blocks of about `bytes`, for working through more than memory holds. They
    /// end on chunks, and blocks that are `to_write` end on shards if those fit.
    #[doc(hidden)]
    pub fn blocks(
        &self,
        region: &Region,
        bytes: u64,
        to_write: bool,
    ) -> impl Iterator<Item = Region> + use<> {
        let units: Vec<_> = [self.shards().filter(|_| to_write), Some(self.chunks())]
            .into_iter()
            .flatten()
            .collect();
        let most = bytes / self.dtype().usual_size();
        region.blocks(&self.origin(), &units.iter().map(Vec::as_slice).collect::<Vec<_>>(), most)
    }

    /// The name of each axis that has one.
    pub fn dimension_names(&self) -> &[Option<String>] {
        &self.metadata.dimension_names
    }

    /// The index of an axis.
    pub fn axis(&self, axis: impl Into<Axis>) -> Result<usize> {
        axis.into().resolve(self.dimension_names()).map_err(|error| error.at(&self.store))
    }

    /// Its `zarr.json`. For a Zarr v2 array, the v3 equivalent.
    pub fn metadata(&self) -> &JsonObject {
        &self.metadata.document.members
    }

    /// The codecs of a chunk, as Zarr lists them.
    pub fn codecs(&self) -> &[Value] {
        &self.metadata.codecs.listed
    }

    /// How far ZFP may take a value from the one that was written: 0 without loss, and infinite if
    /// its mode sets no bound.
    #[doc(hidden)]
    pub fn tolerance(&self) -> f64 {
        self.metadata.codecs.chain.as_ref().map_or(0.0, |chain| chain.tolerance())
    }

    /// Its attributes. Python writes `NaN`, `Infinity` and integers beyond 64 bits, which JSON
    /// values cannot hold. They appear here as marked strings, and are stored back as they were.
    pub fn attributes(&self) -> JsonObject {
        self.metadata.document.attributes()
    }

    /// Changes the attributes that are stored now. If another writer comes in between, `change`
    /// is called again. The handle's bounds stay as they were.
    pub fn update_attributes(
        &mut self,
        change: impl FnMut(&mut JsonObject) -> Result<()>,
    ) -> Result<()> {
        let stored = hierarchy::update_attributes(&self.store, &self.metadata.document, change)?
            .attributes();
        let document = self.metadata.document.clone().change_attributes(|attributes| {
            *attributes = stored;
            Ok(())
        })?;
        Self::from_document(&self.store, document).map(|changed| self.update_to(changed))
    }

    /// The parts of its bounds for which an object is stored.
    #[doc(hidden)]
    pub fn stored_parts(&self) -> Result<Vec<Region>> {
        let spans =
            self.objects().list()?.into_iter().map(|own| self.metadata.layout.grid.span(&own.0));
        Ok(spans.filter_map(|span| span.intersection(self.bounds())).collect())
    }

    /// Counts its objects, by listing them.
    pub fn usage(&self) -> Result<Usage> {
        let objects = self.objects().list()?;
        Ok(Usage {
            objects: objects.len() as u64,
            bytes: objects.iter().map(|listed| listed.1).sum(),
        })
    }

    pub(crate) fn objects(&self) -> Objects<'_> {
        Objects { store: &self.store, metadata: &self.metadata, expected: self.expected.as_ref() }
    }

    /// Refuses an array that is Zarr v2, or was opened for reading.
    #[doc(hidden)]
    pub fn check_writable(&self) -> Result<()> {
        self.metadata.document.check_writable(&self.store)
    }
}

/// A handle whose reads fail where an `expected` object is absent.
pub fn expect_objects(array: Array, expected: Option<Expected>) -> Array {
    Array { expected, ..array }
}

/// The error for the lost object at the first element of `region`.
pub fn loss_at(array: &Array, region: &Region) -> crate::Error {
    array.objects().cell_of(region).loss()
}

impl fmt::Debug for Array {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Array({} {} {})", self.store, self.dtype(), self.bounds())
    }
}
