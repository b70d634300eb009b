//! Counting images once, however often a watcher meets their file.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use super::tile::Tile;
use crate::roles::SectionAt;

/// An image within its file: its number there, its section and its channels.
type Image = (usize, SectionAt, Option<(i64, u64)>);

/// The files that a watcher has stored or found stored, and whether it wrote each of their images.
#[derive(Clone, Default)]
pub(super) struct Tally(HashMap<PathBuf, HashMap<Image, bool>>);

impl Tally {
    pub fn note(&mut self, tile: &Tile, is_written: bool) {
        let image = (tile.pixels.number, tile.at, tile.placed.channels);
        *self.0.entry(tile.path.clone()).or_default().entry(image).or_default() |= is_written;
    }

    pub fn has(&self, path: &Path) -> bool {
        self.0.contains_key(path)
    }

    /// How many images were written, and how many an earlier run had stored.
    pub fn counts(&self) -> (u64, u64) {
        let images = || self.0.values().flat_map(HashMap::values);
        let written = images().filter(|is_written| **is_written).count() as u64;
        (written, images().count() as u64 - written)
    }
}
