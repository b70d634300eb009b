//! The guard that every decompressor shares.

use crate::{Error, error};

/// A chunk is never decoded beyond its known size, however much its stream claims to hold.
pub(super) fn inflates(codec: &str, limit: usize) -> Error {
    error!(Corrupt, "a {codec} chunk inflates beyond its size of {limit} bytes")
}
