//! Filling a volume from image files, in five stages.
//!
//! | Stage | From | To |
//! |---|---|---|
//! | [`discover`] | files, names and tables | tiles with places |
//! | [`register`] | sections' tiles | corrected places and brightness |
//! | [`plan`] | tiles and the volume's records | a plan for each section, or a refusal |
//! | [`render`] | sections' plans | pixels |
//! | [`commit`] | pixels | shards, levels and records |
//!
//! Each stage uses only the stages before it. [`run`] chains them, [`dry_run`] stops after the plan,
//! and [`watch`] loops round them all. [`many`] gives each image of a plate or a collection a run.

mod choices;
mod commit;
mod context;
mod discover;
mod dry_run;
mod finder;
mod log;
mod many;
mod options;
mod plan;
mod register;
mod registration;
mod render;
mod run;
mod tally;
mod target;
#[cfg(test)]
mod tests;
mod tile;
mod watch;

use std::path::PathBuf;

use ambizarr::internal::notify;
use ambizarr::{Result, Store};
pub use choices::{MovedLabels, Order, Series};
pub(crate) use commit::DrawTask;
pub use dry_run::{DryRun, PlannedImage, PlannedVolume};
pub use options::{Event, Ingest, Report};
pub(crate) use register::{AlignTask, StitchTask};
use run::Run;
pub use watch::Arrival;

use crate::Volume;
use crate::roles::SectionAt;

impl Ingest {
    /// Ingests the files that are there now.
    ///
    /// Names and headers are all checked before anything is written. A file whose pixels then fail
    /// to decode is left out, and counted in the report.
    pub fn run(&self, store: &Store) -> Result<Report> {
        if let Some(setup) = many::Setup::new(self, store)? {
            return with_notices(|| setup.run());
        }
        self.reporting(store, |run| {
            let cx = context::Context { ingest: self, target: &run.target, log: &run.log };
            let sources = discover::sources(cx, &mut run.scheme)?;
            run.take(sources).map(drop)
        })
    }

    /// Ingests files as they land, until `stop` says so. What has landed by then is still stored.
    pub fn watch(&self, store: &Store, stop: impl Fn() -> bool) -> Result<Report> {
        let ingest = Self { watches: true, skips_bad_files: true, ..self.clone() };
        match many::Setup::new(&ingest, store)? {
            Some(setup) => with_notices(|| setup.watch(stop)),
            None => ingest.reporting(store, |run| watch::watch(run, None, stop)),
        }
    }

    /// Checks all that [`run`](Self::run) checks first, says what that would do, and writes nothing.
    ///
    /// If several files would be refused, each has an [`Event::Failed`] before the error.
    pub fn dry_run(&self, store: &Store) -> Result<DryRun> {
        dry_run::dry_run(self, store)
    }

    /// Draws sections that a killed ingest has claimed, from the files on record.
    pub(crate) fn finish_recorded(
        volume: &Volume,
        sections: impl Iterator<Item = SectionAt>,
    ) -> Result<()> {
        Run::start(&Self::new(Vec::<PathBuf>::new()), volume.store())?.finish_recorded(sections)
    }

    fn reporting(
        &self,
        store: &Store,
        work: impl FnOnce(&mut Run) -> Result<()>,
    ) -> Result<Report> {
        with_notices(|| {
            let mut run = Run::start(self, store)?;
            work(&mut run)?;
            run.finish()
        })
    }
}

fn with_notices(work: impl FnOnce() -> Result<Report>) -> Result<Report> {
    let (report, notices) = notify::collect(work);
    Ok(Report { notices, ..report? })
}
