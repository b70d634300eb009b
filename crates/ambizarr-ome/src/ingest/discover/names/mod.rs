//! What a file's name says of its place.

mod doubts;
mod guess;
mod natural;
mod number;
mod order;
mod pattern;

pub(in crate::ingest) use guess::{
    Guess, Named, commonest_kind, guess, is_plain_alone, marks_sections,
};
pub(in crate::ingest) use natural::Natural;
pub(in crate::ingest) use order::Sequence;
pub(in crate::ingest) use pattern::{Fields, Matcher};
