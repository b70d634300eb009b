//! Handles that read one array or fail, whatever takes its place.

use super::Array;
use crate::Result;
use crate::bounds::{Change, StagedWrite};
use crate::geometry::Region;
use crate::recovery::{Gate, check_no_dead_work, check_unreplaced};
use crate::store::Store;

impl Gate {
    /// The array at `store` as it was when the gate opened, [pinned](Self::pinned).
    pub fn array(&self, store: &Store) -> Result<Array> {
        let surveyed = self.surveyed(store).map(|found| Array::from_document(store, found.clone()));
        self.pinned(&surveyed.unwrap_or_else(|| Array::open(store))?)
    }

    /// A handle like `array` whose every read ends by checking that the array has not been replaced,
    /// deleted or trimmed there. If a series write is on record, it has the bounds from before that.
    pub fn pinned(&self, array: &Array) -> Result<Array> {
        let (stamp, staged) = self.pin(&array.store, &array.metadata)?;
        let array = match staged {
            Some(StagedWrite { axis, before, .. }) => {
                let change = Change::resize(*axis, Some(before.start), Some(before.end));
                array.as_changed(&change, &array.store)?
            }
            None => array.clone(),
        };
        Ok(Array { stamp: Some(stamp), ..array })
    }
}

impl Array {
    /// Fails if the stored array has been deleted or replaced, or has lost any of `region`. Growth
    /// and translation do not count, since this handle still reads the right elements.
    pub fn check_still_holds(&self, region: Option<&Region>) -> Result<()> {
        check_unreplaced(&self.store, &self.metadata, self.stamp.as_ref(), region)
    }

    /// The outcome of a `read` of `region`, unless this handle is pinned and the array has changed,
    /// or work on it has died. Another array's objects would be taken for damage, and a deleted one's for fill.
    pub(crate) fn confirmed<T>(&self, region: Option<&Region>, read: Result<T>) -> Result<T> {
        match self.stamp {
            Some(_) => {
                self.check_still_holds(region)?;
                check_no_dead_work(&self.store).and(read)
            }
            None => read,
        }
    }
}
