//! The marks of unfinished work that a volume keeps in its own records.

use ambizarr::internal::Mark;
use ambizarr::{ErrorKind, JsonObject, Remedy, Result, Store, error};

use super::{Description, Settings, Volume};

impl Volume {
    /// Those marks of the group that has these `attributes`, if it is a volume of ours.
    pub fn marks(store: &Store, attributes: &JsonObject) -> Result<Vec<Mark>> {
        let marks =
            [Self::sections_mark(store, attributes)?, Self::pyramid_mark(store, attributes)];
        Ok(marks.into_iter().flatten().collect())
    }

    /// The mark of a pyramid with parts that are listed and not yet computed.
    pub fn pyramid_mark(store: &Store, attributes: &JsonObject) -> Option<Mark> {
        let settings = Description::parse(attributes).ok()?.settings?;
        let cause = error!(Conflict, "{store}: its pyramid is unfinished")
            .suggest("if its writer has stopped, finish it with {}", [Remedy::repair(store)]);
        (!settings.unbuilt.is_empty()).then(|| Mark::new(store, cause))
    }

    /// The mark of sections that an ingest has claimed and not drawn.
    pub fn sections_mark(store: &Store, attributes: &JsonObject) -> Result<Option<Mark>> {
        if !Settings::is_in(attributes) {
            return Ok(None);
        }
        let undrawn = |volume: Self| volume.records().map_or(Ok(0), |own| Ok(own.undrawn()?.len()));
        let count = match Self::open(store).and_then(undrawn) {
            // Damaged records are for `verify` to report, and must not lock away the pixels.
            Err(error) if !matches!(error.kind(), ErrorKind::Io | ErrorKind::Interrupted) => 0,
            count => count?,
        };
        let cause = error!(Conflict, "{store}: an ingest has not finished {count} section(s)")
            .suggest("if it has stopped, repeat it, or run {}", [Remedy::repair(store)]);
        Ok((count > 0).then(|| Mark::new(store, cause)))
    }
}
