//! From a dataset back to SEG-Y.

mod job;
mod times;

use std::io::{Seek, SeekFrom, Write};
use std::path::Path;
use std::sync::Mutex;

use ambizarr::internal::{Gate, Purpose, files, parallel};
use ambizarr::{Error, Result};
use job::Job;

use super::header_fields::HeaderFields;
use crate::Dataset;

/// Writes a dataset's file headers, and its live traces in grid order. Of a selection, only the
/// selected traces and samples are written.
///
/// A file that was in ascending grid order comes back byte for byte.
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct Export {
    headers: HeaderFields,
    variable: Option<String>,
    overwrite: bool,
    no_sync: bool,
}

impl Export {
    /// Where to write header fields, and as which types. By default they go where our import found
    /// them. Another tool does not record that, so any that it has moved must be given. A field that
    /// holds values is written over only if it is given as `NAME=none`.
    pub fn header(self, fields: HeaderFields) -> Self {
        Self { headers: fields, ..self }
    }

    /// Writes this variable in place of the amplitude, whose dimensions it must have. The samples get
    /// the format of its type.
    pub fn variable(self, name: &str) -> Self {
        Self { variable: Some(name.to_owned()), ..self }
    }

    /// Replaces a file that is there.
    pub fn overwrite(self, overwrite: bool) -> Self {
        Self { overwrite, ..self }
    }

    /// Whether to wait for the disk, as is the default.
    pub fn sync(self, sync: bool) -> Self {
        Self { no_sync: !sync, ..self }
    }

    /// Gives the number of traces. The file appears whole or not at all. A URL is reached with the
    /// settings of the dataset's store.
    pub fn run(&self, dataset: &Dataset, path: impl AsRef<Path>) -> Result<u64> {
        let path = dataset.store().inputs().at(path.as_ref());
        let saving = files::Saving { overwrite: self.overwrite, sync: !self.no_sync };
        saving.check(&path)?;
        let (store, Dataset { picks, conditions, .. }) = (dataset.store(), dataset.clone());
        let (gate, fresh) =
            Gate::open(store, Purpose::Export, Dataset::marks, |_| Dataset::open(store))?;
        let dataset = Dataset { picks, conditions, ..fresh };
        let job = Job::new(&dataset, &self.headers, self.variable.as_deref())
            .map_err(|error| gate.explain(error))?;
        files::save(&path, saving, |file| {
            let file = Mutex::new(file);
            let traces = job.write(&|offset, bytes| {
                let mut file = parallel::lock(&file);
                let written =
                    file.seek(SeekFrom::Start(offset)).and_then(|_| file.write_all(bytes));
                written.map_err(|error| Error::from(error).at(path.display()))
            });
            let traces = traces.map_err(|error| gate.explain(error))?;
            ambizarr::ensure!(
                !gate.confirm()?,
                Conflict,
                "{store}: changed while it was being exported; try again"
            );
            Ok(traces)
        })
    }
}
