//! An import's record of intent, and waiting for one's turn.
//!
//! Most imports may run side by side, since each trace's cell follows from its header alone. One that
//! places traces by those already stored, or computes a copy from them, must run alone.

use std::collections::{BTreeMap, HashSet};
use std::path::Path;
use std::time::{Duration, Instant};

use ambizarr::internal::{Pending, Running, Work, parallel};
use ambizarr::{Array, Result};
use serde::{Deserialize, Serialize};

use super::options::Import;
use crate::Dataset;
use crate::names::AMPLITUDE;

/// A record may be that of a dead process, so no import waits for longer than this.
const PATIENCE: Duration = Duration::from_secs(20);

/// Each file's path and size.
type Files = [(String, u64)];

/// What an import's record holds.
#[derive(Serialize, Deserialize)]
pub(crate) struct Recorded {
    pub files: Vec<(String, u64)>,
    pub options: BTreeMap<String, String>,
}

impl Recorded {
    pub fn of(pending: &Pending) -> Option<Self> {
        pending.work("import")?.details().ok()
    }
}

impl Import {
    /// The import that a record of intent describes.
    pub(crate) fn recorded(files: &Files, options: &BTreeMap<String, String>) -> Result<Self> {
        let headers = options.get("header").map(|fields| fields.parse()).transpose()?;
        let import = Self::new(files.iter().map(|file| &file.0))
            .add(true)
            .header(headers.unwrap_or_default());
        let import = import
            .replace(options.contains_key("replace"))
            .fast(&Vec::from_iter(options.get("fast")));
        Ok(Self { template: options.get("template").cloned(), ..import })
    }

    /// Puts the import on record. `None` if it must first be planned again, because the dataset has
    /// changed since it was opened.
    pub(super) fn take_turn(
        &self,
        dataset: &Dataset,
        files: &Files,
        template: &str,
        is_alone: bool,
    ) -> Result<Option<Running>> {
        let options = [
            ("template", Some(template.to_owned())),
            ("header", Some(self.headers.to_string())),
            ("fast", (!self.fast.is_empty()).then(|| self.fast.join(","))),
            ("replace", self.replace.then(String::new)),
            ("alone", is_alone.then(String::new)),
        ];
        let options =
            options.into_iter().filter_map(|(name, value)| Some((name.to_owned(), value?)));
        let recorded = Recorded { files: files.to_vec(), options: options.collect() };
        let sources = files.iter().map(|file| file.0.clone()).collect();
        let work = Work::new("import", "an import", &recorded).repeated_by(
            "segy import",
            sources,
            &["add"],
        );
        let is_in_the_way = |other: &Pending| {
            Recorded::of(other).is_some_and(|own| is_alone || own.options.contains_key("alone"))
                && !is_covered(other, files)
        };
        let started = Instant::now();
        let running = loop {
            match work.begin_unless(dataset.store(), is_in_the_way)? {
                Ok(running) => break running,
                Err(other) if started.elapsed() > PATIENCE => {
                    return Err(other.mark(dataset.store()).error());
                }
                Err(_) => {}
            }
            std::thread::sleep(Duration::from_millis(100));
            parallel::checkpoint()?;
        };
        let (now, state) = (Dataset::open(dataset.store())?, |own: &Dataset| {
            own.variable(AMPLITUDE).map(Array::metadata).cloned()
        });
        let is_current = now.copies().len() == dataset.copies().len()
            && (!is_alone || state(&now)? == state(dataset)?);
        if is_current { Ok(Some(running)) } else { running.finish().map(|()| None) }
    }
}

/// The imports on record that are done once these files are.
pub(super) fn earlier_attempts(dataset: &Dataset, files: &Files) -> Result<Vec<Pending>> {
    Ok(dataset.group().pending()?.into_iter().filter(|own| is_covered(own, files)).collect())
}

pub(super) fn end_turn(dataset: &Dataset, files: &Files, running: Running) -> Result<()> {
    running.finish()?;
    earlier_attempts(dataset, files)?.iter().try_for_each(|other| other.remove(dataset.store()))
}

/// The same files may have been moved since an earlier attempt.
fn is_covered(pending: &Pending, ours: &Files) -> bool {
    let identity =
        |(path, size): &(String, u64)| (Path::new(path).file_name().map(ToOwned::to_owned), *size);
    let ours: HashSet<_> = ours.iter().map(identity).collect();
    Recorded::of(pending)
        .is_some_and(|own| own.files.iter().all(|file| ours.contains(&identity(file))))
}
