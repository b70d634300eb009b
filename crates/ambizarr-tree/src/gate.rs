//! The marks of unfinished work that only the kinds know, for the engine's gate.

use ambizarr::internal::{
    Liveness, Mark, marks_above, notify, unfinished_update, unfinished_upgrade,
};
use ambizarr::{Finding, JsonObject, Problem, Result, Store};
use ambizarr_mdio::Dataset;
use ambizarr_ome::Volume;

/// Every kind's marks on a group.
pub fn marks(store: &Store, attributes: &JsonObject) -> Result<Vec<Mark>> {
    let mut marks = marks_but_pyramids(store, attributes)?;
    marks.extend(Volume::pyramid_mark(store, attributes));
    Ok(marks)
}

/// The marks that concern a reader of level 0 alone.
pub(crate) fn marks_but_pyramids(store: &Store, attributes: &JsonObject) -> Result<Vec<Mark>> {
    let mut marks = Dataset::marks(store, attributes)?;
    marks.extend(Volume::sections_mark(store, attributes)?);
    Ok(marks)
}

/// The marks that stop a view. A direct write to a volume holds no lease while it builds the pyramid,
/// and may well be running, so the view goes on without the levels that are unbuilt, and says so.
pub(crate) fn marks_for_a_view(store: &Store, attributes: &JsonObject) -> Result<Vec<Mark>> {
    if let Some(mark) = Volume::pyramid_mark(store, attributes) {
        notify::notice(format!("{}; until then, its unbuilt levels are left out", mark.error()));
    }
    marks_but_pyramids(store, attributes)
}

/// Reports an upgrade of `store` that has stopped, and with `repair` finishes it.
pub(crate) fn verify_upgrade(store: &Store, repair: bool) -> Result<Option<Finding>> {
    let Some(mark) = unfinished_upgrade(store)? else { return Ok(None) };
    if mark.liveness()? == Liveness::Alive {
        return Ok(Some(Finding::new(Problem::UnderWay, mark.error_while_alive(), false)));
    }
    if repair {
        crate::upgrade(store)?;
    }
    Ok(Some(Finding::new(Problem::Unfinished, mark.error(), repair).about(store)))
}

/// Reports an update of the copy at `store` that has not ended. Only its source can finish it.
pub(crate) fn verify_update(store: &Store) -> Result<Option<Finding>> {
    // What does not open is among the other findings.
    let Ok(Some(mark)) = unfinished_update(store) else { return Ok(None) };
    Ok(Some(match mark.liveness()? {
        Liveness::Alive => Finding::new(Problem::UnderWay, mark.error_while_alive(), false),
        _ => Finding::new(Problem::Incomplete, mark.error(), false),
    }))
}

/// Reports the dead work of the groups above `store`, which only a repair of those can finish.
pub(crate) fn verify_above(store: &Store) -> Result<Vec<Finding>> {
    let mut findings = Vec::new();
    for mark in marks_above(store)? {
        if mark.liveness()? == Liveness::Dead && mark.is_on_record()? {
            findings
                .push(Finding::new(Problem::Unfinished, mark.error(), false).about(mark.store()));
        }
    }
    Ok(findings)
}
