//! Growing, trimming and translating: what is asked, and what comes of it.

mod axis;
mod change;
mod outcome;
mod step;

pub use axis::Axis;
pub use change::Change;
pub(crate) use change::{Move, Scope};
pub use outcome::Outcome;
pub(crate) use step::{LabelUpdate, StagedWrite, Step};
