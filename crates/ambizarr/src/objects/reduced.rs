//! Chunks that are reduced for a coarser array as they are written, to save decoding them again.
//!
//! A *block* is the fewest whole chunks that make whole coarse elements: usually one, and two where
//! chunks are one section deep. Each chunk is kept with the size and the checksum of its coded bytes,
//! and counts only for a stored chunk that has the same. So a concurrent writer's write makes a block
//! useless, and never wrong.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use super::{Cell, Chunks, Shard};
use crate::Result;
use crate::buffer::{Blob, Buffer, Shape, View, Window};
use crate::codec::Chain;
use crate::geometry::{Dims, Region};
use crate::store::{Decide, Tails};
use crate::support::parallel::lock;

/// A write of so many bytes is part of a long job, and not a section that a viewer waits for.
const BULK_BYTES: u64 = 16 << 20;

/// Computes the elements of a coarse box from their children. Both are in C order. Where all children
/// are the fill value it must give the fill value, since unwritten regions are never visited.
pub type Kernel = Box<dyn Fn(&[u8], &Region, &mut [u8]) -> Result<()> + Send + Sync>;

/// The size of a coded chunk, and its last bytes. A chunk that is all fill has none.
type Seal = Option<(u64, [u8; 4])>;

/// How a coarse array follows from a fine one, with the results that are in hand.
pub struct Reduction {
    pub(crate) factors: Vec<u64>,
    pub(crate) kernel: Kernel,
    in_hand: Mutex<InHand>,
}

/// What a block reduces to.
pub(crate) struct Reduced {
    pub span: Region,
    pub bytes: Vec<u8>,
}

#[derive(Default)]
struct InHand {
    /// By the fine chunk's first element.
    chunks: HashMap<Dims<i64>, (Seal, Arc<Reduced>)>,
    /// The blocks that still lack a chunk, by their first element.
    partial: HashMap<Dims<i64>, Vec<Member>>,
    /// By the object's key.
    tails: HashMap<String, Tails>,
    room: u64,
}

/// A chunk that waits for the rest of its block.
struct Member {
    span: Region,
    seal: Seal,
    elements: Buffer,
}

impl Reduction {
    /// It keeps at most `memory` bytes in hand.
    pub fn new(factors: Vec<u64>, kernel: Kernel, memory: u64) -> Self {
        let in_hand = Mutex::new(InHand { room: memory, ..InHand::default() });
        Self { factors, kernel, in_hand }
    }

    /// The block of a chunk, unless no chunk starts where a coarse element does.
    fn block_of(&self, chunk: &Region) -> Option<Region> {
        let side = |(range, &factor): (std::ops::Range<i64>, &u64)| {
            let (length, factor) = (range.end - range.start, factor as i64);
            let count = (1..=factor).find(|count| count * length % factor == 0)?;
            let mut starts = (0..count).map(|back| range.start - back * length);
            starts.find(|start| start % factor == 0).map(|start| start..start + count * length)
        };
        let sides: Option<Dims<_>> = chunk.ranges().zip(&self.factors).map(side).collect();
        Region::new(sides.filter(|sides| sides.len() == chunk.rank())?).ok()
    }

    fn take_room(&self, bytes: usize) -> Option<()> {
        let room = &mut lock(&self.in_hand).room;
        room.checked_sub(bytes as u64).map(|left| *room = left)
    }

    /// `None` if there is no room. A kernel that fails here is run again when the coarse array is
    /// computed.
    fn reduce(&self, block: &Region, elements: &[u8]) -> Option<Arc<Reduced>> {
        let size = elements.len() / self.factors.iter().product::<u64>() as usize;
        self.take_room(size)?;
        let (span, mut bytes) = (block.coarsened(&self.factors), vec![0; size]);
        (self.kernel)(elements, &span, &mut bytes).ok()?;
        Some(Arc::new(Reduced { span, bytes }))
    }

    /// Adds a chunk to its block, and reduces the block if that completes it.
    fn join(&self, block: &Region, member: Member) {
        let (bytes, count) = (member.elements.len(), (block.size() / member.span.size()) as usize);
        let item = bytes / member.span.size() as usize;
        let mut in_hand = lock(&self.in_hand);
        let mut members = in_hand.partial.remove(block.lower()).unwrap_or_default();
        in_hand.room += (members.len() * bytes) as u64;
        members.retain(|own| own.span != member.span && own.span.dims() == member.span.dims());
        members.push(member);
        if members.len() < count {
            if let Some(left) = in_hand.room.checked_sub((members.len() * bytes) as u64) {
                in_hand.room = left;
                in_hand.partial.insert(block.lower().into(), members);
            }
            return;
        }
        drop(in_hand);
        let mut elements = Buffer::new(count * bytes);
        let mut window = Window::new(&mut elements, Shape::packed(&block.dims(), item));
        for Member { span, elements, .. } in &members {
            let view = View::new(elements, Shape::packed(&span.dims(), item));
            window.narrow(&span.slices_in(block)).copy_from(&view);
        }
        let Some(reduced) = self.reduce(block, &elements) else { return };
        members.iter().for_each(|own| self.keep(&own.span, own.seal, reduced.clone()));
    }

    fn keep(&self, chunk: &Region, seal: Seal, reduced: Arc<Reduced>) {
        lock(&self.in_hand).chunks.insert(chunk.lower().into(), (seal, reduced));
    }

    /// What is known of a chunk, as this version of its object has it.
    pub(crate) fn recall(
        &self,
        cell: &Cell,
        shard: Option<&Shard>,
        span: &Region,
    ) -> Result<Recalled> {
        let stored = shard.and_then(|own| Some((&own.object, own.index.get(cell.slot(span))?)));
        let in_hand = lock(&self.in_hand);
        let kept = in_hand.chunks.get(span.lower()).cloned();
        let (object, range, seal, reduced) = match (stored, kept) {
            (None, None) => return Ok(Recalled::Blank),
            (None, Some((None, reduced))) => return Ok(Recalled::InHand(reduced)),
            (Some((object, range)), Some((Some(seal), reduced))) => (object, range, seal, reduced),
            _ => return Ok(Recalled::Unknown),
        };
        if range.end - range.start != seal.0 {
            return Ok(Recalled::Unknown);
        }
        let tails = in_hand.tails.get(&cell.key).filter(|own| own.revision == object.revision());
        let known = tails.and_then(|tails| tails.by_end.get(&range.end)).copied();
        drop(in_hand);
        let is_same = match known {
            Some(tail) => tail == seal.1,
            None => {
                *object.read(range.end - 4..range.end).map_err(|e| e.at(cell.locate()))? == seal.1
            }
        };
        Ok(if is_same { Recalled::InHand(reduced) } else { Recalled::Unknown })
    }

    /// Whether it can keep nearly all that a write of these bytes within `hull` reduces to.
    fn will_hold(&self, hull: &Region, bytes: u64) -> bool {
        // The blocks at the ends of a thin write may lack chunks.
        let is_thick = |(side, &factor): (u64, &u64)| factor == 1 || side >= 2 * factor;
        hull.dims().into_iter().zip(&self.factors).all(is_thick)
            && bytes / self.factors.iter().product::<u64>() <= lock(&self.in_hand).room
    }
}

pub(crate) enum Recalled {
    InHand(Arc<Reduced>),
    /// It is not stored.
    Blank,
    /// It must be read.
    Unknown,
}

impl<'a> Chunks<'a> {
    /// Gives `reduction` the chunks that are written.
    pub fn reducing(self, reduction: Option<&'a Reduction>) -> Self {
        Self { reduction, ..self }
    }

    /// For a write of these regions, of which nothing is read soon unless the reduction needs it.
    pub fn bulk(&self, regions: &[Region]) -> Self {
        let elements = regions.iter().map(Region::size).fold(0, u64::saturating_add);
        let bytes = elements.saturating_mul(self.chain.item() as u64);
        let is_held = |reduction: &Reduction| {
            let hull = Region::around(regions).filter(|_| self.chain.is_sealed_copy());
            hull.is_some_and(|hull| reduction.will_hold(&hull, bytes))
        };
        let is_bulk = bytes >= BULK_BYTES
            && !self.objects.store.is_remote()
            && self.reduction.is_none_or(is_held);
        Self { is_bulk, chain: self.chain.clone(), ..*self }
    }

    /// Swaps a cell's object.
    pub fn update_cell(&self, cell: &Cell, decide: &mut Decide) -> Result<()> {
        if !self.is_bulk {
            return self.objects.store.update_object(&cell.key, decide);
        }
        let tails = self.objects.store.update_uncached(&cell.key, decide)?;
        if let Some((reduction, tails)) = self.reduction.zip(tails) {
            lock(&reduction.in_hand).tails.insert(cell.key.clone(), tails);
        }
        Ok(())
    }

    /// Encodes a chunk by `chain`, or gives `None` if it is all fill.
    pub fn encode(&self, chain: &Chain, span: &Region, chunk: Buffer) -> Result<Option<Blob>> {
        let encode = |chunk| -> Result<(Seal, Option<Blob>)> {
            let coded = chain.encode_unless_fill(chunk, &span.dims())?;
            let seal = coded.as_ref().and_then(|own| Some((own.len() as u64, *own.last_chunk()?)));
            Ok((seal, coded.map(Blob::from)))
        };
        // In an object store, fetching each checksum would take longer than fetching the chunks.
        let reduction =
            self.reduction.filter(|_| chain.is_sealed_copy() && !self.objects.store.is_remote());
        let Some((reduction, block)) = reduction.and_then(|own| Some((own, own.block_of(span)?)))
        else {
            return Ok(encode(chunk)?.1);
        };
        if block != *span {
            let elements = Buffer::copy_of(&chunk);
            let (seal, coded) = encode(chunk)?;
            reduction.join(&block, Member { span: span.clone(), seal, elements });
            return Ok(coded);
        }
        let reduced = reduction.reduce(span, &chunk);
        let (seal, coded) = encode(chunk)?;
        reduced.into_iter().for_each(|reduced| reduction.keep(span, seal, reduced));
        Ok(coded)
    }
}
