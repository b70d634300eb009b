//! The engine through its public interface. One binary, because linking is slow.

#![allow(clippy::single_range_in_vec_init)]

mod bad_input;
mod batch;
mod costs;
mod derived;
mod forms;
mod groups;
mod model;
mod stores;
mod support;
mod trim;
mod types;
