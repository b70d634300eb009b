//! The stored pages of records, and the long lists beside them.

use std::collections::{BTreeMap, BTreeSet};

use ambizarr::internal::{random, record};
use ambizarr::{Error, ErrorKind, Result, Store, error};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::contents::{Contents, Placed};
use crate::placement::Placement;
use crate::stamp::Stamp;

const DIRECTORY: &str = "ambizarr-ingest";
pub(crate) const SECTIONS_PER_PAGE: i64 = 256;
const VERSION: u64 = 3;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct PageAt {
    pub t: i64,
    pub number: i64,
}

/// A section in its page.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub(super) struct Entry {
    pub id: u64,
    pub is_drawn: bool,
    /// Whether a long list has drawn nothing but fill. A short one shows that itself.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    is_blank: bool,
    /// Whether registration could not match it, or one of its tiles.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_unmatched: bool,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    contents: Option<Contents>,
    /// The name of the object that holds the contents instead.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    list: Option<String>,
}

/// By z.
type Entries = BTreeMap<i64, Entry>;

#[derive(Serialize, Deserialize)]
struct Page<T> {
    sections: T,
}

#[derive(Deserialize)]
struct FirstPage {
    images: Vec<FirstImage>,
}

#[derive(Deserialize)]
struct FirstImage {
    file: String,
    at: [i64; 3],
    shape: [u64; 2],
    stamp: Stamp,
    crc32c: u32,
}

impl PageAt {
    pub fn of(t: i64, z: i64) -> Self {
        Self { t, number: z.div_euclid(SECTIONS_PER_PAGE) }
    }

    pub fn key(self, directory: &str) -> String {
        match self.t {
            0 => format!("{directory}/{}.json", self.number),
            t => format!("{directory}/{}.t{t}.json", self.number),
        }
    }

    pub fn parse(name: &str) -> Option<Self> {
        let stem = name.strip_suffix(".json")?;
        let (number, t) = stem.split_once(".t").unwrap_or((stem, "0"));
        Some(Self { t: t.parse().ok()?, number: number.parse().ok()? })
    }
}

impl Entry {
    pub fn new(contents: Contents, is_drawn: bool) -> Self {
        let mut tiles = contents.tiles.iter().flat_map(|tile| &tile.findings);
        let is_unmatched = tiles.any(|own| own.is_unmatched)
            || contents.findings.as_ref().is_some_and(|own| own.is_unmatched);
        Self {
            id: contents.id(),
            is_drawn,
            is_blank: false,
            is_unmatched,
            contents: Some(contents),
            list: None,
        }
    }

    /// An entry that keeps an earlier `id`, since writers tell lists apart by that.
    pub fn with_id(self, id: u64) -> Self {
        Self { id, ..self }
    }

    /// Whether its tiles have drawn nothing but fill.
    pub fn is_blank(&self) -> bool {
        self.is_drawn && self.contents.as_ref().map_or(self.is_blank, Contents::is_blank)
    }

    pub fn is_inline(&self) -> bool {
        self.contents.is_some()
    }
}

/// The pages in a level 0.
pub(super) struct Pages<'a>(pub &'a Store);

impl Pages<'_> {
    pub fn all(&self) -> Result<Vec<PageAt>> {
        let pages: BTreeSet<_> =
            self.0.names(DIRECTORY)?.iter().filter_map(|name| PageAt::parse(name)).collect();
        Ok(pages.into_iter().collect())
    }

    pub fn entries(&self, page: PageAt) -> Result<Entries> {
        let key = page.key(DIRECTORY);
        parse(self.0.get(&key)?.as_deref())
            .map_err(|error| error.at(format_args!("{}/{key}", self.0)))
    }

    /// The z, id, state and contents of the entries that are `wanted`.
    pub fn read(
        &self,
        page: PageAt,
        wanted: impl Fn(i64, &Entry) -> bool,
    ) -> Result<Vec<(i64, u64, bool, Contents)>> {
        let mut attempts = 0;
        loop {
            let entries = self.entries(page)?;
            let whole = |(z, entry): (i64, Entry)| {
                Ok((z, entry.id, entry.is_drawn, self.contents(&entry)?))
            };
            match entries
                .into_iter()
                .filter(|(z, entry)| wanted(*z, entry))
                .map(whole)
                .collect::<Result<_>>()
            {
                // A writer has just replaced that list.
                Err(error) if error.kind() == ErrorKind::NotFound && attempts < 8 => attempts += 1,
                outcome => return outcome,
            }
        }
    }

    pub fn contents(&self, entry: &Entry) -> Result<Contents> {
        let mut contents = match &entry.list {
            None => entry.contents.clone().unwrap_or_default(),
            Some(name) => {
                let key = list_key(name);
                let stored = self.0.get(&key)?.ok_or_else(|| error!(NotFound, "is missing"));
                let parsed = stored
                    .and_then(|bytes| record::parse_up_to(VERSION, DIRECTORY, &json(&bytes)?));
                parsed.map_err(|error| error.at(format_args!("{}/{key}", self.0)))?
            }
        };
        if entry.is_drawn {
            contents.settle();
        }
        Ok(contents)
    }

    /// Changes a page as it is stored now, and gives what the last call of `change` gave.
    pub fn edit<T>(
        &self,
        page: PageAt,
        mut change: impl FnMut(&mut Entries) -> Result<T>,
    ) -> Result<T> {
        let (mut answer, mut unused) = (None, Vec::new());
        self.0.update(&page.key(DIRECTORY), |stored| {
            let before = parse(stored)?;
            let mut sections = before.clone();
            answer = Some(change(&mut sections)?);
            if sections == before {
                return Ok(None);
            }
            sections.values_mut().try_for_each(|entry| self.move_out(entry))?;
            let used: BTreeSet<_> =
                sections.values().filter_map(|entry| entry.list.as_ref()).collect();
            unused = before
                .into_values()
                .filter_map(|entry| entry.list)
                .filter(|list| !used.contains(list))
                .collect();
            Ok(Some(print(Page { sections })))
        })?;
        self.0.delete_many(unused.iter().map(|name| list_key(name)))?;
        Ok(answer.expect("an update that succeeds has asked"))
    }

    /// Gives long contents an object of their own.
    fn move_out(&self, entry: &mut Entry) -> Result<()> {
        let is_long =
            |own: &mut Contents| own.tiles.len() + own.erased.len() + own.probes.len() / 16 > 8;
        let Some(contents) = entry.contents.take_if(is_long) else { return Ok(()) };
        entry.is_blank = entry.is_drawn && contents.is_blank();
        let name = entry.list.insert(format!("{:016x}", random()));
        self.0.update(&list_key(name), |_| Ok(Some(print(&contents))))
    }
}

fn list_key(name: &str) -> String {
    format!("{DIRECTORY}/lists/{name}.json")
}

fn print(record: impl Serialize) -> Vec<u8> {
    record::print_as(VERSION, record).to_string().into_bytes()
}

fn json(bytes: &[u8]) -> Result<Value> {
    serde_json::from_slice(bytes).map_err(|cause| error!(Corrupt, "is not valid JSON: {cause}"))
}

fn parse(bytes: Option<&[u8]>) -> Result<Entries> {
    let parse = |bytes| {
        let stored = json(bytes)?;
        match record::version(DIRECTORY, &stored, VERSION)? {
            1 => record::parse(DIRECTORY, &stored).map(from_first_version),
            _ => {
                record::parse_up_to(VERSION, DIRECTORY, &stored).map(|page: Page<_>| page.sections)
            }
        }
    };
    bytes.map_or(Ok(Entries::new()), parse).map_err(|error: Error| match error.kind() {
        ErrorKind::Corrupt => error.advise("delete it, and ingest those sections again"),
        _ => error,
    })
}

fn from_first_version(page: FirstPage) -> Entries {
    let mut sections = BTreeMap::<_, Contents>::new();
    for FirstImage { file, at: [z, y, x], shape, stamp, crc32c } in page.images {
        sections.entry(z).or_default().tiles.push(Placed {
            file,
            placement: Placement::at([y, x]),
            shape,
            stamp,
            crc32c,
            ..Placed::default()
        });
    }
    sections.into_iter().map(|(z, contents)| (z, Entry::new(contents, true))).collect()
}
