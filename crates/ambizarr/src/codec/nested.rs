//! A shard coded in one piece. The outermost shards of an array are instead read and written chunk
//! by chunk.

use super::Chain;
use crate::Result;
use crate::buffer::{Blob, Buffer, Shape, View, Window};
use crate::codec::shard::Sharding;
use crate::geometry::{Dims, Slice, indices};

/// Each inner chunk's slot, and its place in the shard.
fn chunks(sharding: &Sharding, shape: &[u64]) -> Vec<(usize, Dims<Slice>)> {
    let lengths = &sharding.chunk_shape;
    let counts = shape.iter().zip(lengths).map(|(shard, chunk)| (shard / chunk) as usize);
    let chunk = |at: Dims<usize>| {
        let corner: Dims<_> =
            at.iter().zip(lengths).map(|(&at, length)| at as u64 * length).collect();
        let place = corner.iter().zip(lengths).map(|(&at, length)| Slice::of(&(at..at + length)));
        (sharding.slot(shape, &corner), place.collect())
    };
    indices(counts.collect()).map(chunk).collect()
}

pub(super) fn decode(
    sharding: &Sharding,
    inner: &Chain,
    shard: Blob,
    shape: &[u64],
    layout: Shape,
) -> Result<Buffer> {
    let (shard, chunks) = (shard.into_shared(), chunks(sharding, shape));
    let size = shard.len() as u64;
    let index = Blob::part_of(&shard, sharding.index_range(chunks.len(), size)?);
    let index = sharding.parse_index(&index, size)?;
    let mut decoded = inner.blank(shape);
    let mut window = Window::new(&mut decoded, layout);
    for (slot, place) in chunks {
        if let Some(range) = index.get(slot) {
            let chunk = inner.decode_all(Blob::part_of(&shard, range), &sharding.chunk_shape)?;
            window
                .narrow(&place)
                .copy_from(&View::new(&chunk, inner.layout(&sharding.chunk_shape)));
        }
    }
    Ok(decoded)
}

pub(super) fn encode(
    sharding: &Sharding,
    inner: &Chain,
    decoded: &[u8],
    shape: &[u64],
    layout: Shape,
) -> Result<Vec<u8>> {
    let (view, chunk_shape) = (View::new(decoded, layout), &sharding.chunk_shape);
    let mut chunks = chunks(sharding, shape);
    chunks.sort_unstable_by_key(|chunk| chunk.0);
    let (mut data, mut sizes) = (Vec::new(), Vec::new());
    for (_, place) in chunks {
        let mut chunk = Buffer::new(inner.decoded_bytes(chunk_shape));
        Window::new(&mut chunk, inner.layout(chunk_shape)).copy_from(&view.narrow(&place));
        let coded = inner.encode_unless_fill(chunk, chunk_shape)?;
        data.extend_from_slice(coded.as_deref().unwrap_or_default());
        sizes.push(coded.map(|coded| coded.len() as u64));
    }
    let index = sharding.print_index(sizes.into_iter());
    Ok(if sharding.index_first { [index, data] } else { [data, index] }.concat())
}
