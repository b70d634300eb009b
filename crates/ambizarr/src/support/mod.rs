//! What every other module may use. Nothing here knows of Zarr.

pub(crate) mod error;
pub(crate) mod foreign;
pub mod json;
pub(crate) mod limits;
pub(crate) mod member;
pub mod notify;
pub(crate) mod optional;
pub mod parallel;
pub(crate) mod process;
pub mod record;
pub(crate) mod remedy;
pub mod secrets;
