//! Telling whether a source has changed. A source is a file, or the directory of a Zarr array.

use std::io::Read;

use ambizarr::internal::input::{FileStat, Input};
use ambizarr::{ErrorKind, Result};
use crc_fast::{CrcAlgorithm, Digest};
use serde::{Deserialize, Serialize};

/// What changes when a file does.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) struct Stamp {
    pub size: u64,
    /// As [`FileStat::version`].
    modified: u64,
}

impl Stamp {
    pub fn of(source: &Input) -> Result<Self> {
        let files = files(source).map_err(|error| error.at(source.display()))?;
        Ok(files.into_iter().fold(Self::default(), |all, file| all.and(Self::from(file.1))))
    }

    pub fn from(FileStat { size, version }: FileStat) -> Self {
        Self { size, modified: version }
    }

    pub fn of_size(size: u64) -> Self {
        Self { size, modified: 0 }
    }

    /// The stamp of two files together.
    pub fn and(self, other: Self) -> Self {
        Self {
            size: self.size.saturating_add(other.size),
            modified: self.modified.wrapping_add(other.modified),
        }
    }
}

/// Recognizes the same source after a copy has changed its time.
pub(crate) fn checksum(source: &Input) -> Result<u32> {
    let read = || -> Result<u32> {
        let (mut buffer, mut sum) = (vec![0; 1 << 16], Digest::new(CrcAlgorithm::Crc32Iscsi));
        for (file, _) in files(source)? {
            let mut file = file.open()?;
            while let count @ 1.. = file.read(&mut buffer)? {
                sum.update(&buffer[..count]);
            }
        }
        Ok(sum.finalize() as u32)
    };
    read().map_err(|error| error.of_kind(ErrorKind::InvalidInput).at(source.display()))
}

fn files(source: &Input) -> Result<Vec<(Input, FileStat)>> {
    let source = source.zipped_above().unwrap_or_else(|| source.clone());
    source.stat()?.map_or_else(|| source.files(), |facts| Ok(vec![(source.clone(), facts)]))
}
