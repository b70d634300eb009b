//! From a dataset back to SEG-Y.

mod corrections;
mod job;

use std::fmt;
use std::io::{Seek, SeekFrom, Write};
use std::path::Path;
use std::sync::{Arc, Mutex};

use ambizarr::internal::{Progress, Wording, files, parallel};
use ambizarr::{Error, Remedy, Result};
use job::Job;

use super::HeaderFields;
use crate::Dataset;

/// Writes a dataset's file headers, and every live trace in grid order.
///
/// A sorted file that was imported comes back byte for byte.
#[derive(Clone, Default)]
#[must_use]
pub struct Export {
    headers: HeaderFields,
    select: bool,
    overwrite: bool,
    no_sync: bool,
    progress: Progress,
    wording: Option<Wording>,
    listener: Option<Arc<dyn Fn(String) + Send + Sync>>,
}

impl Export {
    /// Where to write header fields, and as which types. By default they go where our import found
    /// them. Another tool does not record that, so its fields go to their standard places.
    pub fn header(self, fields: HeaderFields) -> Self {
        Self { headers: fields, ..self }
    }

    /// Writes only what is selected of the dataset, rather than all of it.
    pub fn select(self, select: bool) -> Self {
        Self { select, ..self }
    }

    /// Calls `listener` with what the user should know, such as that the samples are lossy.
    pub fn on_notice(self, listener: impl Fn(String) + Send + Sync + 'static) -> Self {
        Self { listener: Some(Arc::new(listener)), ..self }
    }

    /// How notices spell the options that they name.
    #[doc(hidden)]
    pub fn wording(self, wording: Wording) -> Self {
        Self { wording: Some(wording), ..self }
    }

    /// Replaces a file that is there.
    pub fn overwrite(self, overwrite: bool) -> Self {
        Self { overwrite, ..self }
    }

    /// Whether to wait for the disk, as is the default.
    pub fn sync(self, sync: bool) -> Self {
        Self { no_sync: !sync, ..self }
    }

    /// Reports the cells done, and their total.
    pub fn on_progress(self, report: impl Fn(u64, u64) + Send + Sync + 'static) -> Self {
        Self { progress: Progress::new(report), ..self }
    }

    /// Gives the number of traces. The file appears whole or not at all. A URL is reached with the
    /// settings of the dataset's store.
    pub fn run(&self, dataset: &Dataset, path: impl AsRef<Path>) -> Result<u64> {
        let path = dataset.store().inputs().at(path.as_ref());
        let saving = files::Saving { overwrite: self.overwrite, sync: !self.no_sync };
        saving.check(&path)?;
        let picks = if self.select { dataset.picks.clone() } else { Default::default() };
        let dataset = Dataset { picks, ..Dataset::open(dataset.store())? };
        dataset.check_finished()?;
        let job = Job::new(&dataset, &self.headers)?;
        for (listener, notice) in
            self.listener.iter().flat_map(|own| job.notices.iter().map(move |notice| (own, notice)))
        {
            listener(notice.worded(self.wording.unwrap_or(Remedy::to_string)));
        }
        files::save(&path, saving, |file| {
            let file = Mutex::new(file);
            job.write(&self.progress, &|offset, bytes| {
                let mut file = parallel::lock(&file);
                let written =
                    file.seek(SeekFrom::Start(offset)).and_then(|_| file.write_all(bytes));
                written.map_err(|error| Error::from(error).at(path.display()))
            })
        })
    }
}

impl fmt::Debug for Export {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Export").field("header", &self.headers).finish_non_exhaustive()
    }
}
