//! Objects in this process's memory.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use bytes::Bytes;

use super::backend::{Backend, Decide, Entry, First, Object, Piece, WriteAction};
use super::{Lineage, Revision, random};
use crate::Result;
use crate::buffer::Blob;
use crate::support::parallel::lock;

type Objects = BTreeMap<String, (Bytes, Revision)>;

pub(super) struct Memory {
    number: u64,
    objects: Arc<Mutex<Objects>>,
}

struct Held {
    key: String,
    bytes: Bytes,
    revision: Revision,
    objects: Arc<Mutex<Objects>>,
}

impl Memory {
    pub fn new() -> Self {
        static MADE: AtomicU64 = AtomicU64::new(0);
        Self { number: MADE.fetch_add(1, Relaxed), objects: Arc::default() }
    }

    fn hold(&self, key: &str) -> Option<Held> {
        let (bytes, revision) = lock(&self.objects).get(key)?.clone();
        Some(Held { key: key.to_owned(), bytes, revision, objects: self.objects.clone() })
    }
}

fn assemble(pieces: Vec<Piece>, old: Option<&dyn Object>) -> Result<(Bytes, Revision)> {
    let mut bytes = Vec::with_capacity(pieces.iter().map(Piece::size).sum::<u64>() as usize);
    for piece in pieces {
        bytes.extend_from_slice(&piece.load(old)?);
    }
    let id = random();
    let lineage = old.map_or(Lineage::Since(id), |old| old.revision().lineage);
    Ok((bytes.into(), Revision { id, lineage }))
}

impl Backend for Memory {
    fn locate(&self, key: &str) -> String {
        super::join(&format!("memory-{}", self.number), key)
    }

    fn settling_time(&self) -> Duration {
        Duration::from_millis(2)
    }

    fn open(&self, key: &str, _: First) -> Result<Option<Box<dyn Object>>> {
        Ok(self.hold(key).map(|held| Box::new(held) as _))
    }

    fn update(&self, key: &str, decide: &mut Decide) -> Result<()> {
        loop {
            let held = self.hold(key);
            let old = held.as_ref().map(|held| held as &dyn Object);
            let new = match decide(old)? {
                WriteAction::Keep => return Ok(()),
                WriteAction::Put(pieces) => Some(assemble(pieces, old)?),
                WriteAction::Delete => None,
            };
            let mut objects = lock(&self.objects);
            if objects.get(key).map(|now| now.1) == held.as_ref().map(|held| held.revision) {
                match new {
                    Some(bytes) => objects.insert(key.to_owned(), bytes),
                    None => objects.remove(key),
                };
                return Ok(());
            }
        }
    }

    fn put(&self, key: &str, pieces: Vec<Piece>) -> Result<()> {
        let bytes = assemble(pieces, None)?;
        lock(&self.objects).insert(key.to_owned(), bytes);
        Ok(())
    }

    fn delete(&self, key: &str) -> Result<()> {
        lock(&self.objects).remove(key);
        Ok(())
    }

    fn list(&self, directory: &str, deep: bool) -> Result<Vec<Entry>> {
        let prefix = if directory.is_empty() { String::new() } else { format!("{directory}/") };
        let objects = lock(&self.objects);
        let below = objects.range(prefix.clone()..);
        let below = below.map_while(|(key, stored)| Some((key.strip_prefix(&prefix)?, stored)));
        let entries = below.map(|(name, (bytes, revision))| match name.split_once('/') {
            Some((directory, _)) if !deep => (directory, None, 0),
            _ => (name, Some(bytes.len() as u64), revision.id),
        });
        let entries: BTreeSet<_> = entries.collect();
        Ok(entries
            .into_iter()
            .map(|(name, size, edition)| Entry {
                name: name.to_owned(),
                size,
                version: 0,
                edition,
                touched: None,
            })
            .collect())
    }
}

impl Object for Held {
    fn size(&self) -> u64 {
        self.bytes.len() as u64
    }

    fn read(&self, range: Range<u64>) -> Result<Blob> {
        Ok(Blob::part_of(&self.bytes, range))
    }

    fn revision(&self) -> Revision {
        self.revision
    }

    fn is_current(&self) -> Result<bool> {
        Ok(lock(&self.objects).get(&self.key).is_some_and(|now| now.1 == self.revision))
    }
}
