//! What verifying finds.
//!
//! Writers may be at work meanwhile, so whatever looks wrong is looked at again before it is
//! reported.

use crate::geometry::Region;
use crate::recovery::abandoned_files;
use crate::store::Store;
use crate::{Error, Result, error};

/// What kind of thing is wrong.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[non_exhaustive]
pub enum Problem {
    /// An object does not decode. It is never deleted, and is mended only if it can be computed
    /// from others.
    Damaged,
    /// An array's codecs or data type are unknown, so it was not checked.
    Unchecked,
    /// Data lies outside the bounds, and would appear if the array grew.
    OutsideBounds,
    /// A writer was killed, and left its temporary file.
    Leftover,
    /// A change was interrupted, or what describes the data lags behind it.
    Unfinished,
    /// Arrays differ on a dimension that they share, and no record says why.
    Disagreement,
    /// A copy or an import was interrupted, and has to be repeated.
    Incomplete,
    /// A running process is still making or changing it. A repair leaves that work alone.
    UnderWay,
}

impl Problem {
    /// Whether a repair mends it.
    pub fn is_repairable(self) -> bool {
        matches!(self, Self::OutsideBounds | Self::Leftover | Self::Unfinished)
    }
}

/// One thing that is wrong.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Finding {
    /// Its kind.
    pub problem: Problem,
    /// The key or node concerned, and what is wrong with it.
    pub message: String,
    /// Whether it has been mended.
    pub repaired: bool,
    cause: Error,
    /// The place of the array or group that it concerns.
    pub node: Option<String>,
    /// For a damaged object, the place of its array and its box in that array.
    pub object: Option<(String, Region)>,
}

impl Finding {
    /// Something that is wrong, and has been mended or not.
    pub fn new(problem: Problem, cause: Error, repaired: bool) -> Self {
        let cause = if repaired { cause.without_advice() } else { cause };
        Self { problem, message: cause.to_string(), repaired, cause, node: None, object: None }
    }

    /// The same finding, with what `advise` makes of its cause.
    #[must_use]
    pub fn advised(&self, advise: impl FnOnce(Error) -> Error, repaired: bool) -> Self {
        Self {
            node: self.node.clone(),
            object: self.object.clone(),
            ..Self::new(self.problem, advise(self.cause.clone()), repaired)
        }
    }

    /// The same finding, which concerns the node at `store` unless it names another.
    #[must_use]
    pub fn about(mut self, store: &Store) -> Self {
        self.node.get_or_insert_with(|| store.to_string());
        self
    }

    /// Whether it concerns the node at `store` itself, rather than one above or below.
    pub fn is_about(&self, store: &Store) -> bool {
        self.node.as_deref() == Some(&store.to_string())
    }

    /// The same as an error, with its [remedies](Error::remedies).
    pub fn cause(&self) -> &Error {
        &self.cause
    }
}

/// Temporary files whose writer is gone.
pub(crate) fn leftovers(store: &Store, deep: bool, repair: bool) -> Result<Vec<Finding>> {
    let finding = |name: String| {
        if repair {
            store.remove_temporary(&name)?;
        }
        let cause = error!(
            Conflict,
            "{}: is a temporary file that a killed writer left",
            store.locate(&name)
        );
        Ok(Finding::new(Problem::Leftover, cause, repair))
    };
    abandoned_files(store, deep)?.into_iter().map(finding).collect()
}
