//! The one sign of unfinished work that the engine cannot see: an import by release 0.1.0, which kept
//! no record but the statistics' token.

use ambizarr::internal::Mark;
use ambizarr::{Array, Error, ErrorKind, JsonObject, Remedy, Result, Store, error};

use crate::Dataset;
use crate::dataset::describe_a_dataset;
use crate::names::AMPLITUDE;
use crate::statistics::{self, Counting};

impl Dataset {
    /// The marks of unfinished work that only MDIO understands, in the group at `store` that has these
    /// `attributes`. A group that is no dataset has none.
    pub fn marks(store: &Store, attributes: &JsonObject) -> Result<Vec<Mark>> {
        if !describe_a_dataset(attributes) {
            return Ok(Vec::new());
        }
        let counting = match Array::open(&store.child(AMPLITUDE)?) {
            Err(error) if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::InvalidInput) => {
                Counting::Done
            }
            opened => statistics::counting(&opened?)?,
        };
        Ok(Vec::from_iter(
            (counting == Counting::NeverDone).then(|| Mark::new(store, unrecorded_work(store))),
        ))
    }
}

pub(crate) fn unrecorded_work(store: &Store) -> Error {
    error!(Conflict, "{store}: an import or a trim was interrupted, and no record says which")
        .suggest("repeat that: an import with {}, and a trim as a resize", [Remedy::switch("add")])
}
