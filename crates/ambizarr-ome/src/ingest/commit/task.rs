//! The task that threads and clusters both run: render one window of a write batch, and store it.

use ambizarr::internal::Spares;
use ambizarr::internal::tasks::Task;
use ambizarr::{Batch, Result, Store};
use serde::{Deserialize, Serialize};

use crate::Volume;
use crate::ingest::render::{RenderJob, RenderOptions, Rendered, open_files, render};

/// Draws a window of some sections. It may be repeated.
#[derive(Serialize, Deserialize)]
pub(crate) struct DrawTask {
    /// One for each section of the batch.
    pub(super) jobs: Vec<RenderJob>,
    pub(super) options: RenderOptions,
}

/// What a task did. If a tile failed, it stored nothing.
#[derive(Serialize, Deserialize)]
pub(crate) struct Drawn {
    pub(super) rendered: Rendered,
    pub(super) shards: u64,
    pub(super) pyramid_shards: u64,
    /// The volume as a thread of this process has left it.
    #[serde(skip)]
    pub(super) volume: Option<Volume>,
}

impl DrawTask {
    /// `save` stores the pixels, and gives the objects written at level 0 and at the others.
    pub(super) fn draw(
        &self,
        store: &Store,
        spares: &Spares,
        progress: &(dyn Fn() + Sync),
        save: impl FnOnce(&mut Volume, Batch) -> Result<(u64, u64)>,
    ) -> Result<Drawn> {
        // Opened afresh, since a trim may have come since the plan.
        let mut volume = Volume::open(store)?;
        let (batch, rendered) = render(&volume, &self.jobs, self.options, spares, progress)?;
        let (shards, pyramid_shards) =
            if rendered.failures.is_empty() { save(&mut volume, batch)? } else { (0, 0) };
        Ok(Drawn { rendered, shards, pyramid_shards, volume: Some(volume) })
    }
}

impl Task for DrawTask {
    const KIND: &str = "draw";
    type Output = Drawn;

    /// A cluster's worker writes only objects of level 0, and leaves all metadata to the driver.
    fn run(mut self, stores: &[Store]) -> Result<Drawn> {
        open_files(&mut self.jobs, &stores[0].inputs())?;
        let save = |volume: &mut Volume, batch| Ok((volume.commit_part(batch)?, 0));
        self.draw(&stores[0], &Spares::default(), &|| (), save)
    }
}
