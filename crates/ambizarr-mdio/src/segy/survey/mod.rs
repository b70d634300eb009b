//! From trace headers to a grid with one trace in each live cell. Nothing here writes to a store.
//!
//! A *line* is a trace's number on one dimension, such as inline 104. [`keys`] reads each trace's
//! lines, an [`axis`] gives each line a coordinate, and the [`grid`] holds the result.

pub(super) mod axis;
pub(super) mod census;
pub(super) mod files;
pub(super) mod first_headers;
pub(super) mod grid;
pub(super) mod guess;
pub(super) mod keys;
pub(super) mod lines;
pub(super) mod map;
pub(super) mod overview;
