//! Turning one chunk into bytes, and back.

mod blosc;
mod blosc_zstd;
mod compressor;
mod deflate;
mod filter;
mod foreign;
mod inflation;
mod nested;
mod noise;
mod numeric;
mod parse;
pub(crate) mod shard;
mod shuffle;
mod strings;
mod trial;
mod zfp;
mod zstd;

use std::ops::Range;
use std::sync::Arc;

pub use compressor::{Compressor, little_endian};
use filter::Filter;
pub(crate) use filter::change_checksum;
pub use filter::fletcher32;
pub(crate) use parse::Codecs;
pub use shuffle::undo_bytes as unshuffle;
pub(crate) use strings::Strings;

use crate::buffer::{self, Blob, Buffer, Shape};
use crate::codec::shard::Sharding;
use crate::dtype::DataType;
use crate::support::limits;
use crate::{Result, ensure};

/// The codecs of one chunk.
///
/// A transpose is no stage here, only the order of a decoded chunk's axes in memory. It is carried
/// out by the copy to or from the caller's buffer, which happens anyway.
#[derive(Clone)]
pub(crate) struct Chain {
    /// One element as it is in memory.
    pub fill: Arc<[u8]>,
    /// Outermost first.
    order: Vec<usize>,
    serializer: Serializer,
    filters: Vec<Filter>,
}

#[derive(Clone)]
enum Serializer {
    LittleEndian,
    BigEndian(DataType),
    Strings(Arc<Strings>),
    /// A shard that is coded in one piece: one inside another, or under a compressor.
    Shard(Sharding, Box<Chain>),
    Foreign(foreign::Serializer),
    Zfp(zfp::Zfp),
    /// A filter on numbers, and the codecs of what it gives.
    Numeric(numeric::Numeric, Box<Chain>),
}

impl Chain {
    /// The bytes in one element in memory.
    pub fn item(&self) -> usize {
        self.fill.len()
    }

    /// How a decoded chunk of `shape` lies in memory.
    pub fn layout(&self, shape: &[u64]) -> Shape {
        Shape::ordered(shape, self.item(), self.order.iter().copied())
    }

    /// The size of a decoded chunk, which parsing has checked against the limit.
    pub fn decoded_bytes(&self, shape: &[u64]) -> usize {
        shape.iter().product::<u64>() as usize * self.item()
    }

    /// Whether a stored chunk is the decoded one, so that any part can be read alone.
    pub fn is_identity(&self) -> bool {
        matches!(self.serializer, Serializer::LittleEndian) && self.filters.is_empty()
    }

    /// Whether a stored chunk ends in its checksum, and gives back exactly its elements, in C order.
    pub fn is_sealed_copy(&self) -> bool {
        matches!(self.serializer, Serializer::LittleEndian)
            && self.order.is_sorted()
            && matches!(self.filters.last(), Some(Filter::Crc32c))
    }

    /// Refuses a stored size that no chunk of `shape` could have, before it is read.
    pub fn check_size(&self, shape: &[u64], size: u64) -> Result<()> {
        let decoded = self.decoded_bytes(shape) as u64;
        let most = self.limit(shape, self.filters.len()) as u64;
        let plausible = if self.is_identity() { size == decoded } else { size <= most };
        ensure!(plausible, Corrupt, "a chunk of {decoded} bytes cannot be stored in {size}");
        Ok(())
    }

    /// Checks a stored chunk as far as is possible without decoding it.
    pub fn check_checksum(&self, bytes: Blob) -> Result<()> {
        match self.filters.last() {
            Some(checksum @ Filter::Crc32c) => checksum.decode(bytes, usize::MAX, None).map(drop),
            _ => Ok(()),
        }
    }

    /// Decodes a chunk. Only the `needed` bytes of the result are sure to be right.
    pub fn decode(&self, mut bytes: Blob, shape: &[u64], needed: Range<usize>) -> Result<Blob> {
        let size = self.decoded_bytes(shape);
        let is_plain =
            matches!(self.serializer, Serializer::LittleEndian | Serializer::BigEndian(_));
        for (stage, filter) in self.filters.iter().enumerate().rev() {
            let needed = (stage == 0 && is_plain && needed.len() < size).then(|| needed.clone());
            bytes = filter.decode(bytes, self.limit(shape, stage), needed)?;
        }
        let bytes = match &self.serializer {
            Serializer::LittleEndian => bytes,
            Serializer::BigEndian(data_type) => swapped(data_type, bytes.into_buffer()).into(),
            Serializer::Strings(strings) => strings.decode(&bytes, size / self.item())?.into(),
            Serializer::Shard(sharding, inner) => {
                nested::decode(sharding, inner, bytes, shape, self.layout(shape))?.into()
            }
            Serializer::Foreign(foreign) => {
                foreign.decode(&bytes, &self.stored_shape(shape))?.into()
            }
            Serializer::Zfp(zfp) => zfp.decode(&bytes, size / self.item())?.into(),
            Serializer::Numeric(numeric, inner) => {
                numeric.decode(&inner.decode_all(bytes, shape)?).into()
            }
        };
        ensure!(
            bytes.len() == size,
            Corrupt,
            "a chunk decodes to {} bytes, not {size}",
            bytes.len()
        );
        Ok(bytes)
    }

    pub fn decode_all(&self, bytes: Blob, shape: &[u64]) -> Result<Blob> {
        self.decode(bytes, shape, 0..self.decoded_bytes(shape))
    }

    /// Encodes a chunk, or gives `None` if it is all fill and so need not be stored.
    pub fn encode_unless_fill(&self, chunk: Buffer, shape: &[u64]) -> Result<Option<Buffer>> {
        (!buffer::is_all(&chunk, &self.fill)).then(|| self.encode(chunk, shape)).transpose()
    }

    pub fn encode(&self, chunk: Buffer, shape: &[u64]) -> Result<Buffer> {
        let bytes = match &self.serializer {
            Serializer::LittleEndian => chunk,
            Serializer::BigEndian(data_type) => swapped(data_type, chunk),
            Serializer::Strings(strings) => strings.encode(&chunk)?.into(),
            Serializer::Shard(sharding, inner) => {
                nested::encode(sharding, inner, &chunk, shape, self.layout(shape))?.into()
            }
            Serializer::Foreign(foreign) => {
                foreign.encode(&chunk, &self.stored_shape(shape))?.into()
            }
            Serializer::Zfp(zfp) => {
                zfp.encode(&chunk, &self.stored_shape(shape), &self.fill)?.into()
            }
            Serializer::Numeric(numeric, inner) => {
                inner.encode(numeric.encode(&chunk, &self.fill)?.into(), shape)?
            }
        };
        self.filters.iter().try_fold(bytes, |bytes, filter| filter.encode(bytes))
    }

    /// The chain for a chunk that was decoded and changed, if that is another.
    pub fn again(&self) -> Option<Self> {
        let Serializer::Zfp(zfp) = &self.serializer else { return None };
        Some(Self { serializer: Serializer::Zfp(zfp.again()), ..self.clone() })
    }

    /// How far ZFP may take a value from the one that was written.
    pub fn tolerance(&self) -> f64 {
        match &self.serializer {
            Serializer::Zfp(zfp) => zfp.tolerance(),
            Serializer::Shard(_, inner) => inner.tolerance(),
            _ => 0.0,
        }
    }

    /// A decoded chunk that is all fill.
    pub fn blank(&self, shape: &[u64]) -> Buffer {
        let mut chunk = Buffer::new(self.decoded_bytes(shape));
        buffer::repeat(&mut chunk, &self.fill);
        chunk
    }

    /// The table that this chain's elements index, if they are of variable length.
    pub fn strings(&self) -> Option<&Strings> {
        match &self.serializer {
            Serializer::Strings(strings) => Some(strings),
            Serializer::Shard(_, inner) => inner.strings(),
            _ => None,
        }
    }

    /// The chain that stores the same elements in C order, uncompressed.
    pub fn bare(&self) -> Self {
        let serializer = match &self.serializer {
            Serializer::Shard(_, inner) => return inner.bare(),
            Serializer::Strings(strings) => Serializer::Strings(strings.clone()),
            _ => Serializer::LittleEndian,
        };
        let order = (0..self.order.len()).collect();
        Self { fill: self.fill.clone(), order, serializer, filters: Vec::new() }
    }

    /// A copy for one operation, whose table of strings is freed with it.
    pub fn for_operation(&self) -> Self {
        let serializer = match &self.serializer {
            Serializer::Strings(strings) => Serializer::Strings(Arc::new(strings.fresh())),
            Serializer::Shard(outer, inner) => {
                Serializer::Shard(outer.clone(), Box::new(inner.for_operation()))
            }
            other => other.clone(),
        };
        Self { serializer, ..self.clone() }
    }

    /// The most bytes that a sound chunk has after its first `stages` filters.
    fn limit(&self, shape: &[u64], stages: usize) -> usize {
        let decoded = self.decoded_bytes(shape);
        let serialized = match &self.serializer {
            Serializer::LittleEndian | Serializer::BigEndian(_) => decoded,
            Serializer::Numeric(_, inner) => inner.limit(shape, inner.filters.len()),
            Serializer::Foreign(_) => decoded * 8 + (1 << 16),
            // An axis of one element is padded to a block of four.
            Serializer::Zfp(_) => decoded * 80 + (1 << 16),
            Serializer::Strings(_) | Serializer::Shard(..) => limits::CHUNK_BYTES,
        };
        self.filters[..stages].iter().fold(serialized, |bytes, _| bytes + bytes / 4 + (1 << 12))
    }

    fn stored_shape(&self, shape: &[u64]) -> Vec<u64> {
        self.order.iter().map(|&axis| shape[axis]).collect()
    }
}

fn swapped(data_type: &DataType, mut bytes: Buffer) -> Buffer {
    data_type.swap_bytes(&mut bytes);
    bytes
}
