//! New arrays.

use serde_json::{Value, json};

use super::Array;
use crate::codec::{Compressor, little_endian};
use crate::dtype::{DataType, default_fill};
use crate::geometry::{Grid, Region};
use crate::hierarchy;
use crate::metadata::{Form, Layout, Metadata};
use crate::store::Store;
use crate::support::json::JsonObject;
use crate::support::limits;
use crate::{Error, ErrorKind, Result, ensure};

/// Chunks that nobody chose hold about this much.
const CHUNK_BYTES: u64 = 1 << 20;

/// Describes an array to create. Start with [`Array::builder`].
///
/// ```
/// use ambizarr::{Array, DataType, Store};
/// let array = Array::builder(&[100, 2048, 2048], DataType::UInt8)
///     .lower(&[-50, 0, 0])
///     .chunks(&[16, 128, 128])
///     .shards(&[32, 1024, 1024])
///     .dimension_names(["z", "y", "x"])
///     .create(&Store::memory())?;
/// assert_eq!(array.bounds().upper(), [50, 2048, 2048]);
/// # Ok::<(), ambizarr::Error>(())
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct ArrayBuilder {
    shape: Vec<u64>,
    data_type: DataType,
    lower: Option<Vec<i64>>,
    chunks: Option<Vec<u64>>,
    shards: Option<Vec<u64>>,
    form: Option<Form>,
    compressor: Compressor,
    checksum: bool,
    codecs: Option<Vec<Value>>,
    fill_value: Option<Value>,
    dimension_names: Option<Value>,
    attributes: JsonObject,
    overwrite: bool,
    origin: Option<Vec<i64>>,
    v2_keys: bool,
    /// A copy keeps its source's spelling, which the fill value's may depend on.
    spelled_type: Option<Value>,
}

impl ArrayBuilder {
    pub(super) fn new(shape: &[u64], data_type: DataType) -> Self {
        Self {
            shape: shape.to_vec(),
            data_type,
            lower: None,
            chunks: None,
            shards: None,
            form: None,
            compressor: Compressor::default(),
            checksum: true,
            codecs: None,
            fill_value: None,
            dimension_names: None,
            attributes: JsonObject::new(),
            overwrite: false,
            origin: None,
            v2_keys: false,
            spelled_type: None,
        }
    }

    /// An array with the elements and codecs of `array`, starting at 0 and not yet chunked.
    pub(crate) fn like(array: &Array, shape: &[u64]) -> Self {
        let member = |name| array.metadata().get(name).filter(|value| !value.is_null()).cloned();
        Self {
            codecs: Some(array.metadata.codecs.listed.clone()),
            fill_value: member("fill_value"),
            dimension_names: member("dimension_names"),
            attributes: array.attributes(),
            spelled_type: member("data_type"),
            ..Self::new(shape, array.dtype().clone())
        }
    }

    /// The coordinate of the first element. Zero by default.
    pub fn lower(self, lower: &[i64]) -> Self {
        Self { lower: Some(lower.to_vec()), ..self }
    }

    pub(crate) fn v2_keys(self, v2_keys: bool) -> Self {
        Self { v2_keys, ..self }
    }

    pub(crate) fn origin(self, origin: Vec<i64>) -> Self {
        Self { origin: Some(origin), ..self }
    }

    /// The shape of the unit of reading. By default about 1 MiB.
    pub fn chunks(self, chunks: &[u64]) -> Self {
        Self { chunks: Some(chunks.to_vec()), ..self }
    }

    /// Packs chunks into objects of this shape, a multiple of theirs.
    pub fn shards(self, shards: &[u64]) -> Self {
        Self { shards: Some(shards.to_vec()), ..self }
    }

    /// By default plain, or `bounds` if the first element is not at 0.
    pub fn form(self, form: impl Into<Option<Form>>) -> Self {
        Self { form: form.into(), ..self }
    }

    /// By default zstd at level 1.
    pub fn compressor(self, compressor: Compressor) -> Self {
        Self { compressor, codecs: None, ..self }
    }

    /// Whether each chunk carries a CRC-32C, as it does by default.
    pub fn checksum(self, checksum: bool) -> Self {
        Self { checksum, ..self }
    }

    /// The codecs of a chunk as Zarr lists them, in place of the compressor and the checksum.
    pub fn codecs(self, codecs: Vec<Value>) -> Self {
        Self { codecs: Some(codecs), ..self }
    }

    /// The fill value as Zarr spells it, such as `7` or `"NaN"`. Zero by default.
    pub fn fill_value(self, fill_value: impl Into<Value>) -> Self {
        Self { fill_value: Some(fill_value.into()), ..self }
    }

    /// A name for each axis. An empty one leaves its axis unnamed.
    pub fn dimension_names(self, names: impl IntoIterator<Item = impl Into<String>>) -> Self {
        let names = names.into_iter().map(|name| Some(name.into()).filter(|name| !name.is_empty()));
        Self { dimension_names: Some(names.collect()), ..self }
    }

    /// The attributes.
    pub fn attributes(self, attributes: JsonObject) -> Self {
        Self { attributes, ..self }
    }

    /// Replaces an array or group that is there. Nothing else is ever replaced.
    pub fn overwrite(self, overwrite: bool) -> Self {
        Self { overwrite, ..self }
    }

    /// Says why [`create`](Self::create) would refuse this description, without touching a store.
    #[doc(hidden)]
    pub fn check(&self) -> Result<()> {
        self.metadata()?.codecs.chain.map(drop).map_err(Error::in_request)
    }

    /// Stores the array's metadata.
    pub fn create(&self, store: &Store) -> Result<Array> {
        let metadata =
            self.check().and_then(|()| self.metadata()).map_err(|error| error.at(store))?;
        hierarchy::create(store, &metadata.document, self.overwrite)?;
        Ok(Array { store: store.clone(), metadata: metadata.into(), stamp: None, expected: None })
    }

    /// Creates the array, or opens the one that another writer created.
    #[doc(hidden)]
    pub fn create_or_open(&self, store: &Store) -> Result<Array> {
        match self.create(store) {
            Err(error) if error.kind() == ErrorKind::AlreadyExists => {
                Array::open(store).map_err(|_| error)
            }
            created => created,
        }
    }

    pub(crate) fn metadata(&self) -> Result<Metadata> {
        let rank = self.shape.len();
        let zeros = vec![0; rank];
        let bounds = Region::at(self.lower.as_ref().unwrap_or(&zeros), &self.shape)?;
        for (name, lengths) in [("chunks", &self.chunks), ("shards", &self.shards)] {
            let Some(lengths) = lengths else { continue };
            ensure!(
                lengths.len() == rank,
                InvalidInput,
                "{name} {lengths:?} must have {rank} axes, as the array has"
            );
            let sound = lengths.iter().all(|length| (1..=limits::CHUNK_EDGE).contains(length));
            ensure!(sound, InvalidInput, "{name} {lengths:?} must be from 1 to 2^48 on every axis");
        }
        let chunks = self.chunks.clone().unwrap_or_else(|| self.default_chunks());
        let grid = Grid::regular(
            self.origin.as_ref().unwrap_or(&zeros),
            self.shards.as_ref().unwrap_or(&chunks),
        );
        let mut codecs = self.codecs.clone().unwrap_or_else(|| self.default_codecs());
        if self.shards.is_some() {
            let configuration = json!({
                "chunk_shape": chunks,
                "codecs": codecs,
                "index_codecs": [little_endian(), {"name": "crc32c"}],
                "index_location": "end",
            });
            codecs = vec![json!({"name": "sharding_indexed", "configuration": configuration})];
        }
        let too_large = self.data_type.size().is_some_and(|size| size > limits::ELEMENT_BYTES);
        ensure!(
            !too_large,
            InvalidInput,
            "an element of {} is over the limit of 16 MiB",
            self.data_type
        );
        let mut members = vec![
            ("data_type", self.spelled_type.clone().unwrap_or_else(|| self.data_type.to_json())),
            (
                "fill_value",
                self.fill_value.clone().unwrap_or_else(|| default_fill(&self.data_type)),
            ),
            ("codecs", codecs.into()),
            ("attributes", self.attributes.clone().into()),
        ];
        members.extend(self.dimension_names.clone().map(|names| ("dimension_names", names)));
        let mut layout = Layout::new(bounds, grid, self.form)?;
        layout.keys.v2 = self.v2_keys;
        Metadata::compose(&layout, members).map_err(Error::in_request)
    }

    fn default_codecs(&self) -> Vec<Value> {
        let serializer = match self.data_type {
            DataType::Text => json!({"name": "vlen-utf8", "configuration": {}}),
            DataType::Bytes => json!({"name": "vlen-bytes", "configuration": {}}),
            _ => little_endian(),
        };
        let codecs = self.compressor.after(serializer, self.data_type.size().unwrap_or(1));
        let checksum = self.checksum.then(|| json!({"name": "crc32c"}));
        codecs.into_iter().chain(checksum).collect()
    }

    /// Halves the longest axis until the chunk is small enough. An empty axis is there to grow.
    fn default_chunks(&self) -> Vec<u64> {
        let roomy =
            || self.shape.iter().map(|&length| if length == 0 { 1024 } else { length }).collect();
        let mut chunks: Vec<u64> = self.shards.clone().unwrap_or_else(roomy);
        let item = self.data_type.size().unwrap_or(32) as u64;
        while chunks.iter().fold(item, |bytes, &length| bytes.saturating_mul(length)) > CHUNK_BYTES
        {
            let divisor = |length: u64| match self.shards {
                Some(_) => (2..=length.min(1000)).find(|divisor| length.is_multiple_of(*divisor)),
                None => (length > 1).then_some(2),
            };
            let axes =
                chunks.iter_mut().rev().filter_map(|length| Some((divisor(*length)?, length)));
            let Some((divisor, length)) = axes.max_by_key(|axis| *axis.1) else { break };
            *length = length.div_ceil(divisor);
        }
        chunks
    }
}
