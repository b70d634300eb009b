//! Growing, trimming and translating: what is asked, and the record of what is under way.

mod axis;
mod change;
mod intent;
mod outcome;

pub use axis::Axis;
pub use change::Change;
pub(crate) use change::{Move, Scope};
pub(crate) use intent::Landing;
pub(crate) use intent::Stage;
pub use intent::{Intent, Pending, Step};
pub use outcome::Outcome;
