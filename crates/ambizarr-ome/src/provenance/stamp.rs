//! Telling whether a source has changed. A source is a file, or the directory of a Zarr array.

use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::time::UNIX_EPOCH;

use ambizarr::{Error, Result, error};
use serde::{Deserialize, Serialize};

/// What changes when a file does.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) struct Stamp {
    pub size: u64,
    /// Nanoseconds since 1970.
    modified: u64,
}

impl Stamp {
    pub fn of(path: &Path) -> Result<Self> {
        let stamp = || match path.metadata()? {
            metadata if metadata.is_dir() => files_in(path)?
                .iter()
                .try_fold(Self::default(), |all, file| Ok(all.and(Self::from(&file.metadata()?)))),
            metadata => Ok(Self::from(&metadata)),
        };
        stamp().map_err(|error: io::Error| Error::from(error).at(path.display()))
    }

    pub fn from(metadata: &std::fs::Metadata) -> Self {
        let modified =
            metadata.modified().ok().and_then(|time| time.duration_since(UNIX_EPOCH).ok());
        Self { size: metadata.len(), modified: modified.map_or(0, |time| time.as_nanos() as u64) }
    }

    /// The stamp of two files together.
    pub fn and(self, other: Self) -> Self {
        Self {
            size: self.size.saturating_add(other.size),
            modified: self.modified.max(other.modified),
        }
    }
}

/// Recognizes the same source after a copy has changed its time.
pub(crate) fn checksum(path: &Path) -> Result<u32> {
    let read = || {
        let (mut buffer, mut sum) = (vec![0; 1 << 16], 0);
        for file in if path.is_dir() { files_in(path)? } else { vec![path.to_owned()] } {
            let mut file = File::open(file)?;
            while let count @ 1.. = file.read(&mut buffer)? {
                sum = crc32c::crc32c_append(sum, &buffer[..count]);
            }
        }
        Ok(sum)
    };
    read().map_err(|error: io::Error| error!(InvalidInput, "{}: {error}", path.display()))
}

fn files_in(folder: &Path) -> io::Result<Vec<PathBuf>> {
    let mut files = Vec::new();
    for entry in folder.read_dir()? {
        let entry = entry?;
        files.extend(if entry.file_type()?.is_dir() {
            files_in(&entry.path())?
        } else {
            vec![entry.path()]
        });
    }
    files.sort();
    Ok(files)
}
