//! Chunks that are reduced for a coarser array as they are written, to save decoding them again.
//!
//! Each is kept with the size and the checksum of its coded bytes, and is used only for a stored
//! chunk that has the same. So a concurrent writer's write makes one useless, and never wrong.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use super::{Cell, Chunks, Shard};
use crate::Result;
use crate::buffer::{Blob, Buffer};
use crate::codec::Chain;
use crate::geometry::{Dims, Region};
use crate::support::parallel::lock;

/// Computes the elements of a coarse box from their children. Both are in C order. Where all children
/// are the fill value it must give the fill value, since unwritten regions are never visited.
pub type Kernel = Box<dyn Fn(&[u8], &Region, &mut [u8]) -> Result<()> + Send + Sync>;

/// The size of a coded chunk, and its last bytes.
type Seal = (u64, [u8; 4]);

/// How a coarse array follows from a fine one, with the results that are in hand.
pub struct Reduction {
    pub(crate) factors: Vec<u64>,
    pub(crate) kernel: Kernel,
    in_hand: Mutex<InHand>,
}

struct InHand {
    /// By the fine chunk's first element.
    chunks: HashMap<Dims<i64>, (Seal, Arc<Buffer>)>,
    room: u64,
}

impl Reduction {
    /// It keeps at most `memory` bytes in hand.
    pub fn new(factors: Vec<u64>, kernel: Kernel, memory: u64) -> Self {
        let in_hand = Mutex::new(InHand { chunks: HashMap::new(), room: memory });
        Self { factors, kernel, in_hand }
    }

    /// `None` if the chunk shares children with another, or there is no room. A kernel that fails here
    /// is run again when the coarse array is computed.
    fn reduce(&self, span: &Region, chunk: &[u8]) -> Option<Buffer> {
        let coarse = (span.rank() == self.factors.len()).then(|| span.coarsened(&self.factors));
        let coarse = coarse.filter(|coarse| coarse.refined(&self.factors) == *span)?;
        let bytes = chunk.len() as u64 / self.factors.iter().product::<u64>();
        {
            let room = &mut lock(&self.in_hand).room;
            *room = room.checked_sub(bytes)?;
        }
        let mut reduced = Buffer::from(vec![0; bytes as usize]);
        (self.kernel)(chunk, &coarse, &mut reduced).ok()?;
        Some(reduced)
    }

    /// What a chunk of this version of an object reduces to, if that is in hand.
    pub(crate) fn recall(
        &self,
        cell: &Cell,
        shard: &Shard,
        span: &Region,
    ) -> Result<Option<Arc<Buffer>>> {
        let kept = lock(&self.in_hand).chunks.get(span.lower()).cloned();
        let found = kept.zip(shard.index.get(cell.slot(span)));
        let found = found.filter(|(((size, _), _), stored)| stored.end - stored.start == *size);
        let Some((((_, checksum), reduced), stored)) = found else { return Ok(None) };
        let last =
            shard.object.read(stored.end - 4..stored.end).map_err(|e| e.at(cell.locate()))?;
        Ok((*last == checksum).then_some(reduced))
    }
}

impl Chunks<'_> {
    /// Encodes a chunk by `chain`, or gives `None` if it is all fill.
    pub fn encode(&self, chain: &Chain, span: &Region, chunk: Buffer) -> Result<Option<Blob>> {
        // In an object store, fetching each checksum would take longer than fetching the chunks.
        let reduction =
            self.reduction.filter(|_| chain.is_sealed_copy() && !self.objects.store.is_remote());
        let reduced = reduction.and_then(|reduction| reduction.reduce(span, &chunk));
        let Some(coded) = chain.encode_unless_fill(chunk, &span.dims())? else { return Ok(None) };
        if let Some(((reduction, reduced), last)) = reduction.zip(reduced).zip(coded.last_chunk()) {
            let kept = ((coded.len() as u64, *last), Arc::new(reduced));
            lock(&reduction.in_hand).chunks.insert(span.lower().into(), kept);
        }
        Ok(Some(coded.into()))
    }
}
