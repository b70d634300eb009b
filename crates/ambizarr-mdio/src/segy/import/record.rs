//! The record that an import keeps in a dataset while it adds to it, and which imports finish which.

use std::collections::BTreeMap;
use std::path::Path;

use ambizarr::internal::input::absolute;
use ambizarr::internal::{Pending, Work};
use ambizarr::{Remedy, Result, Store};
use serde::{Deserialize, Serialize};

use super::options::Import;
use crate::segy::file::Segy;
use crate::segy::fingerprint::Fingerprint;

const KIND: &str = "import";
const COMMAND: &str = "segy import";

/// All that is needed to repeat an import. Its paths leave the dataset when the import ends.
#[derive(Serialize, Deserialize)]
pub(crate) struct ImportRecord {
    /// Each file's absolute path, and its size.
    files: Vec<(String, u64)>,
    /// One for each file. Release 0.2.0 recorded none.
    #[serde(default)]
    fingerprints: Vec<Fingerprint>,
    /// The options with their values, and `replace` and `alone` if they apply.
    options: BTreeMap<String, String>,
}

impl ImportRecord {
    pub(super) fn new(
        import: &Import,
        template: &str,
        files: &[Segy],
        fingerprints: &[Fingerprint],
    ) -> Self {
        let options = [
            ("template", Some(template.to_owned())),
            ("header", Some(import.headers.to_string())),
            ("interval", import.interval.clone()),
            ("sample_format", import.sample_format.clone()),
            ("fast", (!import.fast.is_empty()).then(|| import.fast.join(","))),
            ("replace", import.replace.then(String::new)),
            ("allow_sparse", import.allow_sparse.then(String::new)),
        ];
        let file = |file: &Segy| (absolute(&file.path).display().to_string(), file.size);
        Self {
            files: files.iter().map(file).collect(),
            fingerprints: fingerprints.to_vec(),
            options: options
                .into_iter()
                .filter_map(|(name, value)| Some((name.to_owned(), value?)))
                .collect(),
        }
    }

    /// The record in a mark, if that is an import's.
    pub fn of(pending: &Pending) -> Result<Option<Self>> {
        pending.work(KIND).map(Work::details).transpose()
    }

    pub(super) fn work(&self) -> Work {
        let work = Work::new(KIND, "an import", self);
        // A repeat is advised without values, so only a repair would read the files in the same way.
        match self.readings().is_empty() {
            true => work.repeated_by(COMMAND, self.paths(), &self.switches()),
            false => work,
        }
    }

    /// The options that said how to read the files.
    pub fn readings(&self) -> Vec<Remedy> {
        let given = |name: &'static str| {
            let value = self.options.get(name).filter(|value| !value.is_empty())?;
            Some(Remedy::value(name, value))
        };
        ["header", "interval", "sample_format"].into_iter().filter_map(given).collect()
    }

    /// The import that finishes this one.
    pub fn import(&self) -> Result<Import> {
        let headers = self.options.get("header").map_or("", String::as_str).parse()?;
        let import = Import::new(self.paths()).add(true).header(headers);
        let import = import.allow_sparse(self.options.contains_key("allow_sparse"));
        let import = import.replace(self.replaces()).fast(&Vec::from_iter(self.fast()));
        let [template, interval, sample_format] =
            ["template", "interval", "sample_format"].map(|name| self.options.get(name).cloned());
        Ok(Import { template, interval, sample_format, ..import })
    }

    /// The same, for a user to run.
    pub fn remedy(&self, store: &Store) -> Remedy {
        let switches = self.switches().iter().map(|&name| name.to_owned()).collect();
        Remedy::Repeat {
            command: COMMAND.to_owned(),
            sources: self.paths(),
            path: store.to_string(),
            switches,
        }
    }

    /// The dimensions that the import makes copies for.
    pub(super) fn fast(&self) -> impl Iterator<Item = &str> {
        self.options.get("fast").into_iter().flat_map(|names| names.split(','))
    }

    /// Whether no other import may run beside this one.
    pub(super) fn is_alone(&self) -> bool {
        self.options.contains_key("alone")
    }

    pub(super) fn run_alone(&mut self) {
        self.options.insert("alone".to_owned(), String::new());
    }

    /// Whether the files are still where they were, with the same traces.
    pub fn finds_its_files(&self, store: &Store) -> bool {
        let Ok(stated) = self.import().and_then(|import| import.stated()) else { return false };
        self.files.iter().enumerate().all(|(at, (path, size))| {
            let Ok(file) = Segy::open(&store.inputs().at(path), stated) else { return false };
            let is_the_same = |recorded: &Fingerprint| {
                Fingerprint::of(&file, |_, _| Ok(())).is_ok_and(|found| found == *recorded)
            };
            file.size == *size && self.fingerprints.get(at).is_none_or(is_the_same)
        })
    }

    /// Whether this import leaves nothing of the `other` to do: it stores the same traces, or replaces
    /// the samples of traces with the same headers.
    pub(super) fn finishes(&self, other: &Self, store: &Store) -> bool {
        other.files.iter().enumerate().all(|(at, (path, size))| match other.fingerprints.get(at) {
            Some(theirs) => self.fingerprints.iter().any(|ours| {
                ours.headers == theirs.headers
                    && (ours.samples == theirs.samples || self.replaces())
            }),
            // Without a fingerprint, a name counts only if the file has left its recorded place.
            None => self.files.iter().any(|(ours, our_size)| {
                let has_moved = || {
                    Path::new(ours).file_name() == Path::new(path).file_name()
                        && !store.inputs().at(path).exists()
                };
                our_size == size && (ours == path || has_moved())
            }),
        })
    }

    fn replaces(&self) -> bool {
        self.options.contains_key("replace")
    }

    fn paths(&self) -> Vec<String> {
        self.files.iter().map(|(path, _)| path.clone()).collect()
    }

    fn switches(&self) -> Vec<&'static str> {
        let given = ["replace", "allow_sparse"].into_iter();
        ["add"].into_iter().chain(given.filter(|name| self.options.contains_key(*name))).collect()
    }
}
