//! From SEG-Y files to a dataset. Everything is checked before anything is written.

mod add;
mod alike;
mod convert;
mod create;
mod extents;
mod fit;
mod gathers;
mod known;
mod notices;
mod numbering;
mod on_grid;
mod options;
mod order;
mod outline;
mod record;
mod relocation;
mod store;
mod traces;
mod turn;
mod unset;
mod variables;
mod vertical;

use ambizarr::internal::{Draft, notify};
use ambizarr::{ErrorKind, Remedy, Result, Store, error};
pub use options::{Import, Report};
pub(crate) use record::ImportRecord;

use super::survey::files::Survey;
use crate::Dataset;

impl Import {
    /// Runs the import.
    pub fn run(&self, store: &Store) -> Result<Report> {
        let (report, notices) = notify::collect(|| self.create_or_add(store));
        Ok(Report { notices, ..report? })
    }

    fn create_or_add(&self, store: &Store) -> Result<Report> {
        ambizarr::ensure!(
            self.add || !self.replace,
            error!(InvalidInput, "only traces that are added can replace others")
                .suggest("pass {} too", [Remedy::switch("add")])
        );
        let survey = Survey::open(&self.files, &store.inputs(), self.stated()?)?;
        let what = format!("an import of {}", survey.files[0].path.display());
        // A first import that was killed at its very end never reported success, so a repeat replaces it.
        let overwrite = !self.dry_run && Draft::clear_dead(store, &what)? || self.overwrite;
        match Dataset::open(store) {
            Ok(dataset) if self.add => self.add_to(dataset, &survey),
            Ok(_) if !overwrite => Err(error!(AlreadyExists, "{store}: exists already").suggest(
                "pass {} to join the traces to it, or {}",
                [Remedy::switch("add"), Remedy::switch("overwrite")],
            )),
            Err(error) if self.add && error.kind() != ErrorKind::NotFound => Err(error),
            _ => self.create(store, &survey, &what, overwrite),
        }
    }
}
