//! What a copy remembers, so that it can be brought up to date.
//!
//! The record lies in the folder of one of the copy's arrays, since zarr-python warns of any file
//! in a group's folder that is no member.

use std::collections::BTreeMap;
use std::time::{Duration, UNIX_EPOCH};

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::Coordinates;
use crate::geometry::Region;
use crate::metadata::document::{INTENTS, NAME, V2_ATTRIBUTES, V2_LISTING, V2_NAMES};
use crate::store::{Entry, First, KIND_RECORDS, Piece, Store, digest, join};
use crate::support::json::{self, JsonObject};
use crate::support::{parallel, record};
use crate::{Result, ensure, error};

pub(super) const RECORD: &str = ".ambizarr-copy.json";
/// Enough for ten million objects.
const MAX_BYTES: u64 = 1 << 30;

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub(super) struct Record {
    /// The record's folder, by its path in the copy. It tells the record of another copy inside.
    pub home: String,
    /// A digest of the source's place, so that the copy names no local folder.
    pub source: u64,
    /// The options that shape the copy, by name.
    pub options: JsonObject,
    /// Also those that the source has lost, since a reader may still have them open.
    pub arrays: BTreeMap<String, Copied>,
    /// The source's files that are no part of Zarr.
    pub files: BTreeMap<String, Version>,
    /// The copy's own objects, as [`fingerprints`] gives them.
    pub objects: BTreeMap<String, u64>,
}

/// One array of the source, as it was copied.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub(super) struct Copied {
    pub kept: Region,
    pub span: Region,
    pub origin: Vec<i64>,
    /// A digest of all that a reader needs to decode an object.
    pub layout: u64,
    /// The element that is stored in the padding. It is empty for a coordinate array.
    pub padding: Option<Vec<u8>>,
    pub coordinates: Option<Coordinates>,
    /// By key, unless the source cannot be listed.
    pub objects: Option<BTreeMap<String, Version>>,
    /// The regions that the copy left out, since a writer was at work there.
    pub unsettled: Vec<Region>,
}

impl Copied {
    /// What an array that the copy has lost still demands of any that takes its name.
    pub fn removed(&self) -> Self {
        Self {
            kept: Region::of(self.span.lower().iter().map(|&start| start..start)),
            padding: None,
            objects: Some(BTreeMap::new()),
            unsettled: Vec::new(),
            ..self.clone()
        }
    }
}

/// One version of a source's object: a digest of its edition and size, and [`Entry::touched`].
#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub(super) struct Version(u64, Option<u64>);

impl Version {
    pub fn of(entry: &Entry) -> Self {
        Self(digest((entry.edition, entry.size)), entry.touched)
    }

    pub fn is_still(self, earlier: Option<&Self>) -> bool {
        earlier.is_some_and(|own| own.0 == self.0 && (self.1.is_none() || own.1 == self.1))
    }

    /// Waits until a disk's clock has moved on from these versions. Any write that a reader then
    /// misses makes another version.
    pub fn await_tick(versions: impl Iterator<Item = Self>) {
        let Some(newest) = versions.filter_map(|own| own.1).max() else { return };
        let newest = Duration::from_nanos(newest);
        let tick = Duration::from_millis(if newest.subsec_nanos() == 0 { 2000 } else { 20 });
        let age = (UNIX_EPOCH + newest).elapsed().unwrap_or_default();
        std::thread::sleep(tick.saturating_sub(age));
    }
}

impl Record {
    /// The record in the folder `home` of the copy at `store`, if it is that copy's own.
    pub fn load(store: &Store, home: &str) -> Result<Option<Self>> {
        let key = join(home, RECORD);
        let Some(object) = store.open_object(&key, First::Whole)? else { return Ok(None) };
        let read = || {
            ensure!(object.size() <= MAX_BYTES, Corrupt, "is over the limit of 1 GiB");
            let stored = serde_json::from_slice(&object.read(0..object.size())?);
            record::parse(RECORD, &stored.map_err(|cause| error!(Corrupt, "is damaged: {cause}"))?)
        };
        let found: Self = read().map_err(|error| error.at(store.locate(&key)))?;
        Ok((found.home == home).then_some(found))
    }

    /// Notes the objects of the copy at `store`, and stores the record there.
    pub fn seal(&mut self, store: &Store) -> Result<()> {
        self.objects = fingerprints(store, store.list("", true)?)?;
        let bytes = record::print(&*self).to_string().into_bytes();
        store.put(&join(&self.home, RECORD), vec![Piece::New(bytes.into())])
    }
}

fn name_of(key: &str) -> &str {
    key.rsplit('/').next().unwrap_or(key)
}

/// Whether a key is that of Zarr's metadata.
pub(super) fn is_a_document(key: &str) -> bool {
    [NAME, V2_ATTRIBUTES, V2_LISTING].iter().chain(&V2_NAMES).any(|name| *name == name_of(key))
}

/// Whether a key is that of metadata, or of a kind's records.
pub(super) fn is_a_description(key: &str) -> bool {
    is_a_document(key) || key.split('/').any(|name| name == KIND_RECORDS)
}

/// For each of these objects of a copy, a number that differs once anyone has changed it. Hidden
/// files are left out, since leases and file managers add them.
pub(super) fn fingerprints(
    store: &Store,
    mut entries: Vec<Entry>,
) -> Result<BTreeMap<String, u64>> {
    entries.retain(|Entry { name, .. }| {
        let mut parts = name.split('/');
        parts.all(|part| !part.starts_with('.') || is_a_document(part))
    });
    let found = parallel::map(store.opening_concurrency(), entries.into_iter(), |entry| {
        let print = match is_a_document(&entry.name) {
            true => fingerprint(&entry.name, &store.get(&entry.name)?.unwrap_or_default()),
            false => Version::of(&entry).0,
        };
        Ok((entry.name, print))
    })?;
    Ok(found.into_iter().collect())
}

/// A digest of a document, with or without marks of work.
pub(super) fn fingerprint(key: &str, document: &[u8]) -> u64 {
    let mut document = json::parse(document).unwrap_or_default();
    attributes(key, &mut document).map(|own| own.shift_remove(INTENTS));
    digest(document.to_string())
}

/// The attributes in the document that is stored as `key`.
pub(super) fn attributes<'a>(key: &str, document: &'a mut Value) -> Option<&'a mut JsonObject> {
    let is_all = name_of(key) == V2_ATTRIBUTES;
    if is_all { document } else { document.get_mut("attributes")? }.as_object_mut()
}
