//! An array's stored objects: finding, reading, writing and clearing them.
//!
//! An unsharded object is treated throughout as a shard of one chunk.

mod clear;
mod expected;
mod listing;
mod read;
mod reduced;
mod write;

use std::ops::Range;

pub(crate) use crate::store::retry_if_replaced;
pub use expected::Expected;
pub(crate) use reduced::Recalled;
pub use reduced::{Kernel, Reduction};
pub(crate) use write::{Edit, Patch, Source};

use crate::Result;
use crate::buffer::Blob;
use crate::codec::Chain;
use crate::codec::shard::Index;
use crate::geometry::{Dims, Region};
use crate::metadata::{Document, Metadata};
use crate::store::{First, Object, Store, digest};

/// The objects of one array, under one version of its metadata.
#[derive(Clone, Copy)]
pub(crate) struct Objects<'a> {
    pub store: &'a Store,
    pub metadata: &'a Metadata,
    pub expected: Option<&'a Expected>,
}

/// [`Objects`] whose codecs we can run, for one operation.
pub(crate) struct Chunks<'a> {
    pub objects: Objects<'a>,
    pub chain: Chain,
    /// What is given each chunk that is written.
    reduction: Option<&'a Reduction>,
    /// Whether new objects may go past the page cache.
    is_bulk: bool,
}

/// One cell of the grid of objects, whether or not anything is stored there.
pub(crate) struct Cell<'a> {
    objects: Objects<'a>,
    pub key: String,
    pub span: Region,
}

/// An object and its index, of one version.
pub(crate) struct Shard {
    pub object: Box<dyn Object>,
    pub index: Index,
}

impl<'a> Objects<'a> {
    pub fn chunks(self) -> Result<Chunks<'a>> {
        let chain = self.metadata.codecs.chain.as_ref();
        let chain = chain.map_err(|error| error.clone().at(self.store))?.for_operation();
        Ok(Chunks { objects: self, chain, reduction: None, is_bulk: false })
    }

    pub fn cell(self, index: &[i64]) -> Cell<'a> {
        let layout = &self.metadata.layout;
        Cell { objects: self, key: layout.keys.print(index), span: layout.grid.span(index) }
    }

    /// The cell that holds an inner chunk.
    pub fn cell_of(self, chunk: &Region) -> Cell<'a> {
        self.cell(self.metadata.layout.grid.cell_box(chunk).lower())
    }

    /// The bounds as they are stored now, less what is being trimmed, in our coordinates.
    pub fn stored_bounds(self) -> Result<Region> {
        let stored = Metadata::parse(Document::load(self.store)?)?;
        let bounds = &stored.layout.bounds;
        let kept =
            stored.pending_trim.as_ref().map_or_else(|| bounds.clone(), |cut| cut.clip(bounds));
        let origins =
            self.metadata.layout.grid.origin().into_iter().zip(stored.layout.grid.origin());
        Ok(kept.shifted(&origins.map(|(ours, theirs)| ours - theirs).collect::<Dims<_>>()))
    }

    /// Whether an object that has become all fill stays, rather than being deleted. A remote delete
    /// cannot be conditional, and would lose a concurrent writer's write.
    fn keeps_empty_objects(self) -> bool {
        self.store.is_remote() || self.expected.is_some()
    }

    /// The decoded size of the largest object.
    pub fn object_bytes(self) -> u64 {
        let item = self.metadata.data_type.size().unwrap_or(8) as u64;
        self.metadata.layout.grid.cell_shape().into_iter().fold(item, u64::saturating_mul)
    }

    /// How many objects to work on at once.
    pub fn concurrency(self) -> usize {
        // An object that is far larger than the array holds only the array's part.
        let (layout, chunk) = (&self.metadata.layout, self.metadata.chunks.cell_shape());
        let reach = layout
            .bounds
            .dims()
            .into_iter()
            .zip(chunk)
            .map(|(side, more)| side.saturating_add(more));
        let sides =
            layout.grid.cell_shape().into_iter().zip(reach).map(|(own, most)| own.min(most));
        let item = self.metadata.data_type.size().unwrap_or(8) as u64;
        self.store.concurrency(sides.fold(item, u64::saturating_mul))
    }
}

impl Cell<'_> {
    pub fn locate(&self) -> String {
        self.objects.store.locate(&self.key)
    }

    /// The number of inner chunks.
    pub fn slots(&self) -> usize {
        let sharding = self.objects.metadata.codecs.sharding.as_ref();
        sharding.and_then(|sharding| sharding.slots(&self.span.dims())).unwrap_or(1)
    }

    /// The place of an inner chunk in the index.
    pub fn slot(&self, chunk: &Region) -> usize {
        let Some(sharding) = &self.objects.metadata.codecs.sharding else { return 0 };
        let corners = chunk.lower().iter().zip(self.span.lower());
        let position: Dims<_> = corners.map(|(chunk, shard)| chunk.abs_diff(*shard)).collect();
        sharding.slot(&self.span.dims(), &position)
    }

    /// The box of each inner chunk.
    pub fn chunks(&self) -> impl Iterator<Item = Region> {
        let grid = &self.objects.metadata.chunks;
        grid.cells(&self.span).map(|index| grid.span(&index))
    }

    /// A number that differs between versions of the object, if one is stored now.
    pub fn edition(&self) -> Result<Option<u64>> {
        retry_if_replaced(|| {
            let object = self.objects.store.open_object(&self.key, First::Head(1))?;
            let edition = |own: Box<dyn Object>| {
                own.confirm().map(|()| digest((own.revision().id, own.size())))
            };
            object.map(edition).transpose()
        })
    }

    /// Opens the object and reads its index. `whole` says that all of it will be read.
    pub fn open(&self, whole: bool) -> Result<Option<Shard>> {
        match self.open_if_there(whole)? {
            None => self.check_not_lost().map(|()| None),
            shard => Ok(shard),
        }
    }

    /// Like [`open`](Self::open), where a lost object is no error.
    pub fn open_if_there(&self, whole: bool) -> Result<Option<Shard>> {
        let first = match &self.objects.metadata.codecs.sharding {
            Some(sharding) if !whole => {
                let bytes = sharding.index_bytes(self.slots());
                if sharding.index_first { First::Head(bytes) } else { First::Tail(bytes) }
            }
            _ => First::Whole,
        };
        let Some(object) = self.objects.store.open_object(&self.key, first)? else {
            return Ok(None);
        };
        let index = self.index(&*object).map_err(|error| error.at(self.locate()))?;
        Ok(Some(Shard { object, index }))
    }

    pub fn index(&self, object: &dyn Object) -> Result<Index> {
        let size = object.size();
        match &self.objects.metadata.codecs.sharding {
            Some(sharding) => {
                sharding.parse_index(&object.read(sharding.index_range(self.slots(), size)?)?, size)
            }
            None => Ok(Index::whole(size)),
        }
    }

    /// One inner chunk as it is stored, still coded.
    pub fn coded(&self, shard: &Shard, chunk: &Region) -> Result<Option<Blob>> {
        let read = |range: Range<u64>| {
            if let Ok(chain) = &self.objects.metadata.codecs.chain {
                chain.check_size(&chunk.dims(), range.end - range.start)?;
            }
            shard.object.read(range)
        };
        shard.index.get(self.slot(chunk)).map(read).transpose().map_err(|e| e.at(self.locate()))
    }
}
