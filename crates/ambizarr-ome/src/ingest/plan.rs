//! Deciding what to write, by comparing the images with those that earlier runs stored.

use std::collections::{BTreeMap, HashSet};

use ambizarr::{ErrorKind, Result, ensure, error};

use super::tile::Tile;
use super::{Event, Run};
use crate::pattern::Pattern;
use crate::provenance::{Record, Records};

/// Tiles by section, each section's in the order that they are painted.
pub(super) type Plan = BTreeMap<i64, Vec<Tile>>;

impl Run<'_> {
    /// Leaves out what is done, and refuses what would silently replace something else.
    pub(super) fn plan(&mut self, tiles: Vec<Tile>) -> Result<Plan> {
        let records = match &self.volume {
            Some(volume) => Records(&volume.levels()[0]).load()?,
            None => BTreeMap::new(),
        };
        self.note_shifted(records.values().flatten());
        self.note_moved(&tiles, records.values().flatten());
        let mut plan = Plan::new();
        let mut claimed = BTreeMap::new();
        let mut refused = HashSet::new();
        for mut tile in tiles {
            let (z, is_named) = (tile.at[0], tile.file.source.at.is_none());
            let rivals = records.get(&z).into_iter().flatten();
            let rivals: Vec<_> = rivals
                .filter(|old| is_named || (old.at == tile.at && old.file == tile.file.source.name))
                .cloned()
                .collect();
            let mut check = || {
                let other = claimed.insert(z, tile.path().to_string()).filter(|_| is_named);
                ensure!(
                    other.is_none(),
                    InvalidInput,
                    "{} and {} are both section {z}; give --pattern or --positions, or ingest one \
                     and then the other with --replace",
                    other.unwrap_or_default(),
                    tile.path()
                );
                self.is_done(&tile, &rivals)
            };
            let outcome = check();
            if outcome.is_err() && !refused.insert(tile.file.source.clone()) {
                continue;
            }
            match self.skip_if_watching(outcome)? {
                // In an overlap the later row wins, so it is painted again after an earlier one.
                Some(true) if !plan.contains_key(&z) => self.report.skipped += 1,
                Some(is_done) => {
                    tile.replaces = rivals.into_iter().filter(|_| !is_done).collect();
                    plan.entry(z).or_default().push(tile);
                }
                None => {}
            }
        }
        Ok(plan)
    }

    /// Whether the tile is among those stored in its place. Refuses it if it may not replace them.
    fn is_done(&self, tile: &Tile, rivals: &[Record]) -> Result<bool> {
        for old in rivals {
            if tile.is_recorded_by(old)? {
                return Ok(true);
            }
        }
        let (path, z, name) = (tile.path(), tile.at[0], &tile.file.source.name);
        // A file that is being watched may have been taken before its writer had finished.
        let may_go =
            |old: &Record| self.ingest.replace || (self.ingest.watches && old.file == *name);
        match rivals.iter().find(|old| !may_go(old)).map(|old| &old.file) {
            None => Ok(false),
            Some(old) if old == name => Err(error!(
                AlreadyExists,
                "{path}: differs from the `{old}` that section {z} came from; --replace takes the \
                 new one"
            )),
            Some(old) => Err(error!(
                AlreadyExists,
                "{path}: section {z} already came from `{old}`; give --replace, or --pattern if \
                 the number is wrong"
            )),
        }
    }

    /// Translating a volume, or copying it as plain, moves its sections away from their names.
    fn note_shifted<'r>(&mut self, records: impl Iterator<Item = &'r Record>) {
        let pattern = self.pattern.as_ref().filter(|_| !self.has_looked_for_a_shift);
        let Some(Ok(section_of)) = pattern.map(Pattern::matcher) else { return };
        self.has_looked_for_a_shift = true;
        let named: Vec<_> =
            records.filter_map(|old| Some((old, section_of(&old.file).ok()?))).collect();
        if let Some((old, number)) = named.first()
            && named.iter().all(|(old, number)| old.at[0] != *number)
        {
            self.ingest.tell(Event::Notice(format!(
                "`{}` is stored at z = {}, not {number}, but new files go where their names say; \
                 to keep them in step, translate the volume back or give --positions",
                old.file, old.at[0]
            )));
        }
    }

    /// A file that now goes elsewhere leaves its old pixels behind.
    fn note_moved<'r>(&self, tiles: &[Tile], records: impl Iterator<Item = &'r Record>) {
        let files: HashSet<_> =
            tiles.iter().map(|tile| (&tile.file.source.name, tile.file.stamp)).collect();
        let places: HashSet<_> =
            tiles.iter().map(|tile| (&tile.file.source.name, tile.at)).collect();
        let mut moved = records.filter(|old| {
            files.contains(&(&old.file, old.stamp)) && !places.contains(&(&old.file, old.at))
        });
        if let Some(old) = moved.next().filter(|_| !self.ingest.watches) {
            let [z, y, x] = old.at;
            let others = match moved.count() {
                0 => String::new(),
                others => format!(" (and so do {others} more)"),
            };
            self.ingest.tell(Event::Notice(format!(
                "`{}` is also stored at {z},{y},{x} from an earlier run, and stays there{others}",
                old.file
            )));
        }
    }

    /// While watching, one file's fault is reported and the rest go on. Otherwise it ends the run,
    /// before anything is written.
    pub(super) fn skip_if_watching<T>(&mut self, outcome: Result<T>) -> Result<Option<T>> {
        match outcome {
            Err(error) if self.ingest.watches && error.kind() != ErrorKind::Interrupted => {
                self.fail(error);
                Ok(None)
            }
            outcome => outcome.map(Some),
        }
    }
}
