//! Changing a dataset, so that its statistics stay true.

use std::collections::BTreeMap;

use ambizarr::{Change, Outcome, Result, error};

use crate::Dataset;
use crate::marks::unrecorded_work;
use crate::statistics::{self, Counting};

impl Dataset {
    /// Applies a change to every variable that has the dimension, and drops any selection.
    /// Statistics that a SEG-Y import made stay true.
    pub fn apply(&mut self, change: &Change) -> Result<BTreeMap<String, Outcome>> {
        let cuts = |outcome: &Outcome| !outcome.cut().is_empty();
        let misses = |Outcome { before, after, .. }: &Outcome| {
            !before.is_empty() && !after.is_empty() && before.intersection(after).is_none()
        };
        if self.counted_variable().map(statistics::counting).transpose()?
            == Some(Counting::NeverDone)
        {
            return Err(unrecorded_work(self.store()));
        }
        let planned = self.group.preview(change)?;
        if let Some(Outcome { before, after, .. }) =
            planned.values().filter(|outcome| cuts(outcome)).find(|outcome| misses(outcome))
        {
            return Err(error!(
                InvalidInput,
                "{}: {after} lies wholly outside {before}, so everything would be deleted; bounds \
                 are coordinates, and not line numbers",
                self.store()
            ));
        }
        let mut counted = self.counted_variable().cloned();
        if let Some(array) = &mut counted
            && planned.values().any(cuts)
        {
            statistics::begin(array)?;
        }
        let outcomes = self.group.apply(change)?;
        counted.map(|mut array| statistics::settle(&mut array)).transpose()?;
        *self = Self::open(self.store())?;
        self.share_statistics().map(|()| outcomes)
    }
}
