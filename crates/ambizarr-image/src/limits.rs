//! What a file may claim, and how much of it is decoded at once.

/// The most pixels along one side of a plane.
pub(crate) const MAX_SIDE: u64 = 1 << 20;
/// The most channels that an image may have.
pub const MAX_CHANNELS: u64 = 1 << 10;
pub(crate) const MAX_PLANES: u64 = 1 << 22;
/// A plane that is stored in tiles is read in steps of about this size.
pub(crate) const STEP_BYTES: u64 = 32 << 20;
