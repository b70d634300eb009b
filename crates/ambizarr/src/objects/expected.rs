//! Telling an object that is lost from one that was never written.
//!
//! Zarr reads both as fill. An array's owner that keeps a record can say which objects must be
//! there. Such an array never deletes an object that has become all fill, so that no reader, and no
//! kill, finds the record ahead of the store.

use std::sync::Arc;

use super::Cell;
use crate::geometry::{Dims, Region};
use crate::store::First;
use crate::{Error, Result, error};

/// Whether an object must be stored in a cell, given the cell's box counted from the origin.
pub type Expected = Arc<dyn Fn(&Region) -> Result<bool> + Send + Sync>;

impl Cell<'_> {
    /// Whether this cell, which was just found empty, should have an object.
    pub fn is_lost(&self) -> Result<bool> {
        let Some(is_expected) = self.objects.expected else { return Ok(false) };
        let back: Dims<_> =
            self.objects.metadata.layout.grid.origin().iter().map(|at| -at).collect();
        // A writer may have stored and recorded the object since it was looked for.
        Ok(is_expected(&self.span.shifted(&back))?
            && self.objects.store.open_object(&self.key, First::Head(1))?.is_none())
    }

    /// Fails if this cell, which was just found empty, [is lost](Self::is_lost).
    pub fn check_not_lost(&self) -> Result<()> {
        let advice = "restore it, or verify its volume to learn what to store again";
        if self.is_lost()? { Err(self.loss().advise(advice)) } else { Ok(()) }
    }

    pub fn loss(&self) -> Error {
        error!(Corrupt, "{}: is lost: it held {}, and is gone", self.locate(), self.in_bounds())
    }

    fn in_bounds(&self) -> Region {
        let bounds = &self.objects.metadata.layout.bounds;
        self.span.intersection(bounds).unwrap_or_else(|| self.span.clone())
    }
}
