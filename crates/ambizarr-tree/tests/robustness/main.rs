//! All the libraries under failing stores and malformed input.

#![allow(clippy::single_range_in_vec_init)]

mod faults;
mod fuzz;
mod handing_on;
mod killed_ingests;
mod samples;
