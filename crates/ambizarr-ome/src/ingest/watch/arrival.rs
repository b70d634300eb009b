//! Saying which files a watcher has stored, where and when.

use std::collections::HashMap;
use std::fmt;
use std::ops::Range;
use std::path::PathBuf;

use chrono::{DateTime, Local};

use crate::ingest::options::Event;
use crate::ingest::tile::Tile;
use crate::roles::one;

/// A file that a watcher has stored.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Arrival {
    /// The file as it was found.
    pub file: PathBuf,
    /// Its sections.
    pub z: Range<i64>,
    /// Its times, if the volume has that axis.
    pub t: Option<Range<i64>>,
}

impl Arrival {
    /// One for each file of these tiles, in their order.
    pub(super) fn all(tiles: &[Tile], has_times: bool) -> Vec<Self> {
        let widen = |range: &mut Range<i64>, at: i64| {
            *range = range.start.min(at)..range.end.max(at + 1);
        };
        let (mut all, mut numbers) = (Vec::<Self>::new(), HashMap::new());
        for Tile { at: [t, z], path, .. } in tiles {
            let number = *numbers.entry(path).or_insert_with(|| {
                all.push(Self { file: path.clone(), z: one(*z), t: has_times.then(|| one(*t)) });
                all.len() - 1
            });
            widen(&mut all[number].z, *z);
            all[number].t.iter_mut().for_each(|times| widen(times, *t));
        }
        all
    }
}

impl fmt::Display for Arrival {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let span = |range: &Range<i64>| match range.end - range.start {
            1 => range.start.to_string(),
            _ => format!("{} to {}", range.start, range.end - 1),
        };
        write!(f, "{} at z = {}", self.file.display(), span(&self.z))?;
        self.t.iter().try_for_each(|times| write!(f, ", t = {}", span(times)))
    }
}

/// [`Event::Stored`] displays as lines of a log, in local time: one for each file.
impl fmt::Display for Event {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (images, arrivals, time, bounds) = match self {
            Self::Failed(error) => return error.fmt(f),
            Self::Stored { images, arrivals, time, bounds, .. } => (images, arrivals, time, bounds),
        };
        let time = DateTime::<Local>::from(*time).format("%Y-%m-%d %H:%M:%S");
        write!(f, "{time} stored {images} image{}", if *images == 1 { "" } else { "s" })?;
        if let [arrival] = &arrivals[..] {
            return write!(f, " from {arrival}; the bounds are {bounds}");
        }
        write!(f, "; the bounds are {bounds}")?;
        arrivals.iter().try_for_each(|arrival| write!(f, "\n{time}   {arrival}"))
    }
}
