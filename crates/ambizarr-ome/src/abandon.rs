//! Giving up the ingests that have stopped and cannot be finished, as when their files are lost.

use ambizarr::internal::notify;
use ambizarr::{Result, ensure};

use crate::provenance::{Claim, Recorded, dead_marks, live_marks};
use crate::roles::SectionAt;
use crate::{Ingest, Volume};

impl Volume {
    /// Gives up what stopped ingests into this volume and its labels have not stored. Those tiles are
    /// cleared, and count as missing. Whatever the ingests had finished stays.
    pub fn abandon(&mut self) -> Result<()> {
        self.refresh()?;
        ensure!(
            live_marks(self.group())?.is_empty(),
            Conflict,
            "{}: an ingest into it is running; wait for that, or stop it",
            self.store()
        );
        let dead = dead_marks(self.group())?;
        self.clear_undrawn()?;
        for (name, label) in self.labels()? {
            label.clear_undrawn()?;
            if dead.iter().any(|(_, extent)| extent.label.as_ref() == Some(&name)) {
                self.take_in_label(&name)?;
            }
        }
        for (pending, extent) in dead {
            pending.remove(self.store())?;
            notify::notice(format!(
                "{}: has given up the rest of an ingest of {extent}",
                self.store()
            ));
        }
        self.refresh()
    }

    /// Claims each unfinished section without its new tiles, which a repair then knows how to draw.
    fn clear_undrawn(&self) -> Result<()> {
        let Some(records) = self.records() else { return Ok(()) };
        let undrawn = records.undrawn()?;
        if undrawn.is_empty() {
            return Ok(());
        }
        let claims: Vec<_> = undrawn.iter().map(without_new_tiles).collect();
        ensure!(records.claim(&claims)?, Conflict, "{}: another writer is at work", self.store());
        Ingest::finish_recorded(self, undrawn.keys().copied())
    }
}

fn without_new_tiles<'a>((&at, before): (&SectionAt, &'a Recorded)) -> Claim<'a> {
    let mut contents = before.contents.clone();
    contents.erased.extend(contents.tiles.extract_if(.., |tile| tile.is_fresh));
    Claim { at, before: Some(before), contents }
}
