//! What is refused before anything is allocated for it.

/// The most axes that an array may have.
pub(crate) const RANK: usize = 32;

/// Coordinates lie within plus and minus this, so that a chunk's far edge still fits an `i64`.
pub(crate) const COORDINATE: i64 = 1 << 62;

/// Deeper than this, a hierarchy is taken for a loop of links.
pub(crate) const GROUP_DEPTH: usize = 32;

/// The longest edge of a chunk or shard.
pub(crate) const CHUNK_EDGE: u64 = 1 << 48;

/// The most bytes in one decoded chunk.
pub(crate) const CHUNK_BYTES: usize = 2 << 30;

/// The most inner chunks in one shard, whose index then takes 64 MiB.
pub(crate) const CHUNKS_PER_SHARD: usize = 1 << 22;

/// The most bytes in one metadata document.
pub(crate) const METADATA_BYTES: u64 = 64 << 20;

/// The most bytes in one element.
pub(crate) const ELEMENT_BYTES: usize = 1 << 24;
