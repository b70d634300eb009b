//! An ingest as tasks for many processes. Each draws one layer of shards, at level 0.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::path::PathBuf;

use ambizarr::{Region, Remedy, Result, Store, ensure, error};

use super::create::hull;
use super::run::Run;
use super::{Ingest, Report};

/// The first time and section of a layer of shards, and the files that reach into it.
pub type Task = ([i64; 2], Vec<PathBuf>);

#[doc(hidden)]
impl Ingest {
    /// Checks everything, and creates and grows the volume. Gives the tasks, and the region whose
    /// pyramid is to be computed in parts after them.
    pub fn divide(&self, store: &Store) -> Result<(Report, Vec<Task>, Option<Region>)> {
        let mut run = Run::start(self, store, false)?;
        ensure!(
            !self.overwrite && run.naming.sequence.is_none(),
            error!(Unsupported, "a cluster neither replaces a volume nor numbers files").suggest(
                "in place of {} choose a new path, and in place of {} give {}",
                ["overwrite", "order", "positions"].map(Remedy::option)
            )
        );
        let sources = run.all_sources()?;
        let mut plan = run.ready(sources)?;
        // A section that only loses a tile has no file that would bring it to a task.
        let emptied = plan.drawings.extract_if(.., |own| !own.request.departed.is_empty());
        run.deliver(emptied.collect())?;
        let Some(mut volume) = run.volume.clone() else {
            return Ok((run.finish()?, Vec::new(), None));
        };
        let region = hull(&volume, &plan)?;
        region.iter().try_for_each(|region| volume.begin_parts(region, self.options.form))?;
        let mut tasks = BTreeMap::<_, BTreeSet<_>>::new();
        for drawing in &plan.drawings {
            let files = drawing.request.tiles.iter().map(|tile| tile.path.clone());
            tasks.entry(volume.layer_of(drawing.at)?).or_default().extend(files);
        }
        run.volume = Some(volume);
        let tasks = tasks.into_iter().map(|(layer, files)| (layer, Vec::from_iter(files)));
        Ok((run.finish()?, tasks.collect(), region))
    }

    /// Does one task. It may be repeated.
    pub fn run_task(&self, store: &Store, (layer, files): &Task) -> Result<Report> {
        let mut run = Run::start(self, store, true)?;
        (run.layer, run.looks_elsewhere) = (Some(*layer), false);
        let (mut sources, files) = (run.all_sources()?, files.iter().collect::<HashSet<_>>());
        sources.retain(|source| files.contains(&source.path));
        run.take(sources)?;
        run.finish()
    }
}
