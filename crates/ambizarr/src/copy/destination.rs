//! Where a copy goes, and the earlier copy that an update finds there.

use std::collections::BTreeMap;

use super::record::{Copied, RECORD, Record, fingerprints};
use super::update::{Update, marks_of_updates};
use super::{CopyOptions, Windows, parent_of};
use crate::array::Array;
use crate::geometry::Region;
use crate::group::{Nodes, arrays};
use crate::hierarchy::{self, Draft};
use crate::metadata::Document;
use crate::store::Store;
use crate::{Error, ErrorKind, Remedy, Result, ensure, error};

/// The place of a copy, with the options that hold there.
pub struct Destination {
    pub(super) store: Store,
    pub(super) options: CopyOptions,
    pub(super) update: Option<Update>,
}

/// Gives a refusal of an update its way on.
pub fn cannot_update(error: Error) -> Error {
    match error.kind() {
        ErrorKind::Conflict | ErrorKind::InvalidInput | ErrorKind::Corrupt => error.suggest(
            "the copy cannot be updated, so copy to a new path, or replace it by {} without {} and \
             have its readers open it again",
            ["overwrite", "update"].map(Remedy::switch),
        ),
        _ => error,
    }
}

impl Destination {
    /// Prepares a copy of `source` at `store`, which `rebuilds_levels` or not. An update takes the
    /// options of the copy that is there, and refuses anything that is not as this source left it.
    pub fn open(
        source: &Store,
        store: &Store,
        options: &CopyOptions,
        rebuilds_levels: bool,
    ) -> Result<Self> {
        let options = CopyOptions { rebuilds_levels, ..options.clone() };
        hierarchy::check_apart(source, store)?;
        let both = ["update", "overwrite"].map(Remedy::switch);
        ensure!(
            !(options.update && options.overwrite),
            error!(InvalidInput, "a copy is either updated or replaced")
                .suggest("give {} or {}", both)
        );
        let mut found = None;
        if options.update {
            store.check_writable()?;
            Draft::clear_dead(store, "")?;
            found = Document::find(store)?;
        }
        let Some(root) = found else {
            return Ok(Self { store: store.clone(), options, update: None });
        };
        let stopped = marks_of_updates(&root)?;
        for pending in &stopped {
            ensure!(!pending.is_alive(store)?, pending.mark(store).error_while_alive());
        }
        let entries = store.list("", true)?;
        let homes = entries.iter().filter(|entry| entry.name.rsplit('/').next() == Some(RECORD));
        let homes: Vec<_> = homes.map(|entry| parent_of(&entry.name).to_owned()).collect();
        let record = find_record(source, store, &homes).map_err(cannot_update)?;
        let options = options.continuing(&record.options).map_err(|error| error.at(store))?;
        let objects = fingerprints(store, entries)?;
        let touched = differences(&record.objects, &objects);
        if let Some(key) = touched.first().filter(|_| stopped.is_empty()) {
            let place = store.locate(key);
            return Err(cannot_update(error!(
                Conflict,
                "{place}: has changed since it was copied"
            )));
        }
        let update = Update::new(source, store, record, objects, touched, stopped, homes);
        Ok(Self { store: store.clone(), options, update: Some(update) })
    }

    /// The options that were given, and those that an earlier copy was made with.
    pub fn options(&self) -> &CopyOptions {
        &self.options
    }

    /// Whether the levels of volumes are computed rather than copied.
    pub fn rebuilds_levels(&self) -> bool {
        self.options.rebuilds_levels
    }

    /// The source's coordinate that index 0 of an earlier, plain copy of this array stands for.
    pub fn start(&self, path: &str) -> Option<&[i64]> {
        Some(self.earlier(path).filter(|_| self.options.is_plain())?.span.lower())
    }

    /// An earlier copy of the array at `path`, unless it had no index.
    pub(super) fn earlier(&self, path: &str) -> Option<&Copied> {
        self.update.as_ref()?.record.arrays.get(path).filter(|own| !own.span.is_empty())
    }

    /// Has the `windows` of a plain copy start where they did, and new arrays where their
    /// neighbours do. Refuses a source whose elements would then lose their places.
    pub(super) fn anchor(&self, nodes: &Nodes, windows: &mut Windows) -> Result<()> {
        for (path, array) in arrays(nodes).filter(|_| self.update.is_some()) {
            let (window, store) = (windows.get_mut(path).expect("is complete"), array.store());
            let (earlier, kept) = (self.earlier(path), &window.kept);
            ensure!(
                earlier.is_none_or(|own| own.origin == array.origin()),
                Conflict,
                "{store}: has been translated or replaced since it was copied"
            );
            let start = |axis: usize| match earlier {
                Some(earlier) => Some(earlier.span.lower()[axis]),
                None if window.is_an_image => None,
                None => self.shared_start(nodes, path, array, axis),
            };
            let starts =
                (0..kept.rank()).map(|axis| start(axis).unwrap_or(window.span.lower()[axis]));
            let starts: Vec<_> = starts.collect();
            if let Some(axis) = (0..kept.rank()).find(|&axis| kept.lower()[axis] < starts[axis]) {
                return Err(error!(
                    Conflict,
                    "{store}: has grown in front of its copy, from {} to {} on axis {}",
                    starts[axis],
                    kept.lower()[axis],
                    array.metadata.axis_name(axis)
                ));
            }
            if self.options.is_plain() {
                window.span = Region::of(starts.iter().zip(kept.upper()).map(|(&a, &b)| a..b));
            }
        }
        Ok(())
    }

    /// Where an axis of a new array starts in the arrays that share it, in its group or above.
    fn shared_start(&self, nodes: &Nodes, path: &str, array: &Array, axis: usize) -> Option<i64> {
        let name = array.dimension_names()[axis].as_ref()?;
        arrays(nodes).find_map(|(other, neighbour)| {
            let own =
                neighbour.dimension_names().iter().position(|own| own.as_ref() == Some(name))?;
            let is_shared = std::path::Path::new(path).starts_with(parent_of(other))
                && neighbour.bounds().range(own) == array.bounds().range(axis);
            self.start(other).filter(|_| is_shared)?.get(own).copied()
        })
    }
}

fn find_record(source: &Store, store: &Store, homes: &[String]) -> Result<Record> {
    let found = homes.iter().find_map(|home| Record::load(store, home).transpose()).transpose()?;
    let record = found.ok_or_else(|| {
        error!(
            Conflict,
            "{store}: has no record of a source, so it is no copy, a part of one, or one that \
             ambizarr 0.2.0 or earlier made"
        )
    })?;
    ensure!(record.source == source.identity(), Conflict, "{store}: is no copy of {source}");
    Ok(record)
}

/// The keys that have been added, changed or removed.
fn differences(then: &BTreeMap<String, u64>, now: &BTreeMap<String, u64>) -> Vec<String> {
    let keys = then.keys().chain(now.keys().filter(|key| !then.contains_key(*key)));
    keys.filter(|key| then.get(*key) != now.get(*key)).cloned().collect()
}
