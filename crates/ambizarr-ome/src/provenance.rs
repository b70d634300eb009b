//! Which file each section came from, so that a run can resume and a clash is noticed.
//!
//! The records lie inside level 0's directory, where no reader looks for members of a group. One is
//! written after its section and the pyramid above it, and counts from the array's origin, so that
//! it survives a translation.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::File;
use std::io::{BufRead, BufReader};
use std::path::Path;
use std::time::UNIX_EPOCH;

use ambizarr::internal::{json, record};
use ambizarr::{Array, ErrorKind, Region, Result, error};
use serde::{Deserialize, Serialize};

const DIRECTORY: &str = "ambizarr-ingest";
const SECTIONS_PER_OBJECT: i64 = 256;

/// One image of one section.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Record {
    pub file: String,
    /// In z, y and x.
    pub at: [i64; 3],
    /// In y and x.
    pub shape: [u64; 2],
    pub stamp: Stamp,
    /// Recognizes the same file after a copy has changed its time.
    pub crc32c: u32,
}

/// What changes when a file does.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) struct Stamp {
    pub size: u64,
    /// Nanoseconds since 1970.
    modified: u64,
}

#[derive(Serialize, Deserialize)]
struct Stored {
    images: Vec<Record>,
}

impl Stamp {
    pub fn of(path: &Path) -> Result<Self> {
        let metadata =
            path.metadata().map_err(|error| ambizarr::Error::from(error).at(path.display()))?;
        let modified =
            metadata.modified().ok().and_then(|time| time.duration_since(UNIX_EPOCH).ok());
        Ok(Self {
            size: metadata.len(),
            modified: modified.map_or(0, |time| time.as_nanos() as u64),
        })
    }
}

pub(crate) fn checksum(path: &Path) -> Result<u32> {
    let read = || {
        let (mut file, mut sum) = (BufReader::with_capacity(1 << 16, File::open(path)?), 0);
        while let bytes @ [_, ..] = file.fill_buf()? {
            let length = bytes.len();
            sum = crc32c::crc32c_append(sum, bytes);
            file.consume(length);
        }
        Ok(sum)
    };
    read().map_err(|error: std::io::Error| error!(InvalidInput, "{}: {error}", path.display()))
}

/// The records of a volume, given its level 0.
pub(crate) struct Records<'a>(pub &'a Array);

impl Records<'_> {
    fn origin(&self) -> [i64; 3] {
        self.0.origin().last_chunk().copied().unwrap_or_default()
    }

    fn key(&self, z: i64) -> String {
        format!(
            "{DIRECTORY}/{}.json",
            z.saturating_sub(self.origin()[0]).div_euclid(SECTIONS_PER_OBJECT)
        )
    }

    fn shifted(&self, mut records: Vec<Record>, sign: i64) -> Vec<Record> {
        let origin = self.origin();
        records.iter_mut().for_each(|record| {
            record.at = [0, 1, 2].map(|axis| record.at[axis].saturating_add(sign * origin[axis]))
        });
        records
    }

    fn parse(&self, bytes: Option<&[u8]>) -> Result<Vec<Record>> {
        let Some(bytes) = bytes else { return Ok(Vec::new()) };
        let stored = json::parse(bytes).and_then(|stored| record::parse(DIRECTORY, &stored));
        let stored: Stored = stored.map_err(|error| match error.kind() {
            ErrorKind::Corrupt => error.advise("delete it, and those sections are ingested again"),
            _ => error,
        })?;
        Ok(self.shifted(stored.images, 1))
    }

    /// Every record, by section. A store that cannot be listed has none.
    pub fn load(&self) -> Result<BTreeMap<i64, Vec<Record>>> {
        let (store, mut found) = (self.0.store(), BTreeMap::<_, Vec<_>>::new());
        let names = match store.names(DIRECTORY) {
            Err(error) if error.kind() == ErrorKind::Unsupported => Vec::new(),
            names => names?,
        };
        for key in names.iter().map(|name| format!("{DIRECTORY}/{name}")) {
            let records = self
                .parse(store.get(&key)?.as_deref())
                .map_err(|error| error.at(format_args!("{store}/{key}")))?;
            records
                .into_iter()
                .for_each(|record| found.entry(record.at[0]).or_default().push(record));
        }
        Ok(found)
    }

    /// Drops the records in `dropped`, and adds those in `added`.
    pub fn change(&self, dropped: &[Record], added: &[Record]) -> Result<()> {
        for key in dropped
            .iter()
            .chain(added)
            .map(|record| self.key(record.at[0]))
            .collect::<BTreeSet<_>>()
        {
            let added: Vec<_> =
                added.iter().filter(|record| self.key(record.at[0]) == key).cloned().collect();
            let renewed: BTreeSet<_> =
                dropped.iter().chain(&added).map(|record| (&record.file, record.at)).collect();
            self.edit(&key, |records| {
                records.retain(|record| !renewed.contains(&(&record.file, record.at)));
                records.extend(added.iter().cloned());
            })?;
        }
        Ok(())
    }

    fn edit(&self, key: &str, change: impl Fn(&mut Vec<Record>)) -> Result<()> {
        self.0.store().update(key, |stored| {
            let before = self.parse(stored)?;
            let mut records = before.clone();
            change(&mut records);
            let print = |images| record::print(Stored { images: self.shifted(images, -1) });
            Ok((records != before).then(|| print(records).to_string().into_bytes()))
        })
    }
}

/// Forgets the images that a trim cuts into, so that they can be ingested again.
pub(crate) fn forget(base: &Array, cut: &[Region]) -> Result<()> {
    let is_cut = |record: &Record| {
        let own = Region::at(&record.at, &[1, record.shape[0], record.shape[1]]);
        let last_three =
            |part: &Region| Region::new(part.ranges().skip(part.rank().saturating_sub(3)));
        own.is_ok_and(|own| {
            cut.iter().flat_map(last_three).any(|part| part.intersection(&own).is_some())
        })
    };
    for name in base.store().names(DIRECTORY)? {
        let key = format!("{DIRECTORY}/{name}");
        Records(base).edit(&key, |records| records.retain(|record| !is_cut(record)))?;
    }
    Ok(())
}

/// Gives a copy the records of its source, moved as its first element was.
pub(crate) fn copy_records(from: &Array, to: &Array) -> Result<()> {
    let corner =
        |array: &Array| array.bounds().lower().last_chunk::<3>().copied().unwrap_or_default();
    let (old, new) = (corner(from), corner(to));
    let mut records: Vec<_> = Records(from).load()?.into_values().flatten().collect();
    records.iter_mut().for_each(|record| {
        record.at = [0, 1, 2].map(|axis| record.at[axis] - old[axis] + new[axis])
    });
    Records(to).change(&[], &records)
}

pub(crate) fn files_within(_: &Array, _: &Region) -> Result<Vec<String>> {
    Ok(Vec::new())
}
