//! Stage 5: from plans to stored shards, levels and records. Only this stage writes.
//!
//! The protocol is the same for threads and for a cluster:
//!
//! 1. [`prepare`] creates the volume if need be, and marks it as being ingested into.
//! 2. Claim the new list of every section, before any pixel is drawn. Of concurrent writers only
//!    one succeeds. The others plan again, which refuses them or adds their tiles to the winner's.
//!    From here on, a repair knows all that a killed run meant to store.
//! 3. Run the tasks. Each renders a window of a write batch, and stores it.
//! 4. As the last task of a batch ends, record that its sections are drawn. Where a concurrent
//!    writer has changed a list meanwhile, our pixels may have landed over its own, so that part is
//!    planned again.
//! 5. Withdraw the claims of a batch in which a file failed to decode, and plan it again without.
//! 6. Remove the mark.
//!
//! A thread also grows the volume and updates its inventory and pyramid, while its pixels are in memory. A
//! cluster's workers must not compete for metadata, so there the driver grows the volume before
//! step 3 and keeps the inventory, and the pyramid follows as tasks of its own.

mod damage;
mod prepare;
mod record;
mod split;
mod task;

use std::sync::Mutex;

use ambizarr::internal::notify;
use ambizarr::internal::parallel::lock;
use ambizarr::{ErrorKind, Region, Result};
pub(super) use prepare::{clear_labels, create_apart, prepare, publish, rehearse, take_over};
use split::WriteBatch;
pub(super) use split::for_cluster;
pub(crate) use task::DrawTask;
use task::{Drawn, Shared};

use super::context::Context;
use super::discover::Scheme;
use super::plan::{self, Requests, SectionPlan};
use super::render::{RenderJob, RenderOptions};
use crate::Volume;
use crate::provenance::Mark;

/// What became of some plans.
#[derive(Default)]
pub(super) struct Committed {
    /// Images stored.
    pub written: u64,
    pub shards: u64,
    pub pyramid_shards: u64,
    /// What a bad file or a concurrent writer has spoiled, and must be planned again.
    pub again: Requests,
}

/// Counts the images that are done.
pub(super) struct Progress {
    done: Mutex<u64>,
    total: u64,
}

impl Progress {
    pub fn new(total: u64) -> Self {
        Self { done: Mutex::new(0), total }
    }

    fn advance(&self, images: u64) {
        let mut done = lock(&self.done);
        *done = self.total.min(*done + images);
        notify::progress("images", *done, self.total);
    }
}

/// Steps 2 to 5.
pub(super) fn commit(
    cx: Context,
    scheme: &Scheme,
    plans: Vec<SectionPlan>,
    mark: &mut Mark,
    progress: &Progress,
) -> Result<Committed> {
    let (ingest, executor) = (cx.ingest, &cx.ingest.executor);
    let mut volume = cx.target.volume.clone().expect("prepared before it is committed to");
    let sightings = plan::sightings(cx, scheme, &volume, &plans)?;
    let joining = damage::check_losses(&volume, &plans)?;
    if !joining.is_empty() {
        let mut again = record::requests(&plans);
        joining.into_iter().for_each(|at| again.entry(at).or_default().redraws_pinned = true);
        return Ok(Committed { again, ..Committed::default() });
    }
    volume.upgrade_record(&plan::regions(&volume, &plans)?)?;
    if !record::claim(&volume, &plans, &sightings)? {
        return Ok(Committed { again: record::requests(&plans), ..Committed::default() });
    }
    mark.set_claimed(true)?;

    let mut grown = None;
    let (batches, workers) = if executor.is_cluster() {
        grown = Region::around(&plan::regions(&volume, &plans)?);
        grown
            .iter()
            .try_for_each(|hull| volume.begin_parts(hull, ingest.options.form, executor))?;
        (for_cluster(&volume, plans)?, 1)
    } else {
        split::for_threads(&volume, plans, ingest.memory)?
    };
    let options = RenderOptions {
        memory: ingest.memory / workers,
        holds_labels: cx.target.holds_labels(ingest),
        measures: volume.describes_channels(sightings.values()),
    };
    let (owners, tasks) = tasks(&batches, options, !executor.is_cluster());

    let (shared, committed) = (Shared::default(), Mutex::new(Committed::default()));
    let ended: Vec<_> = batches.iter().map(|_| Mutex::new(Vec::new())).collect();
    let reweighed = Mutex::new(Vec::new());
    let on_thread = |number: usize, task: DrawTask| {
        draw_here(cx, &volume, &task, &batches[owners[number]].plans, &shared, progress)
    };
    let on_end = |number: usize, drawn: Drawn| {
        let (batch, mut ended) = (&batches[owners[number]], lock(&ended[owners[number]]));
        lock(&committed).shards += drawn.shards;
        lock(&committed).pyramid_shards += drawn.pyramid_shards;
        ended.push(drawn);
        if ended.len() == batch.windows.len()
            && ended.iter().all(|own| own.rendered.failures.is_empty())
        {
            if executor.is_cluster() {
                let stale = volume.record(&record::update(&volume, &batch.plans)?)?;
                lock(&reweighed).extend(stale);
            }
            let again = record::confirm(cx, scheme, &volume, batch, std::mem::take(&mut ended))?;
            let written = batch.plans.iter().map(SectionPlan::stores).sum();
            lock(&committed).again.extend(again);
            lock(&committed).written += written;
            if executor.is_cluster() {
                progress.advance(written);
            }
        }
        Ok(())
    };
    executor.run(&[volume.store()], tasks, workers as usize, on_thread, on_end)?;

    let mut committed = std::mem::take(&mut *lock(&committed));
    if let Some(hull) = grown {
        let mut stale = std::mem::take(&mut *lock(&reweighed));
        stale.retain(|part| !hull.contains(part));
        stale.push(hull);
        committed.pyramid_shards += volume.update_pyramid_on(executor, &stale)?;
    }
    let ended = ended.iter().map(|own| std::mem::take(&mut *lock(own)));
    let failed: Vec<_> = batches.iter().zip(ended).filter(|(_, ended)| !ended.is_empty()).collect();
    mark.set_claimed(failed.is_empty() && committed.again.is_empty())?;
    // All are withdrawn before the first refusal is given, so that no claim is left open.
    let withdraw =
        |(batch, ended): (&WriteBatch, _)| record::withdraw(cx, &volume, &batch.plans, ended);
    for again in Vec::from_iter(failed.into_iter().map(withdraw)) {
        committed.again.extend(again?);
    }
    Ok(committed)
}

/// The number of each task's batch, and the tasks.
fn tasks(
    batches: &[WriteBatch],
    options: RenderOptions,
    sums_stacks: bool,
) -> (Vec<usize>, Vec<DrawTask>) {
    let mut tasks = Vec::new();
    for (number, WriteBatch { plans, windows }) in batches.iter().enumerate() {
        for window in windows {
            let jobs = plans.iter().map(|plan| RenderJob::new(plan, window, sums_stacks)).collect();
            tasks.push((number, DrawTask { jobs, options }));
        }
    }
    tasks.into_iter().unzip()
}

/// Runs a task on this thread, pyramid included.
fn draw_here(
    cx: Context,
    volume: &Volume,
    task: &DrawTask,
    plans: &[SectionPlan],
    shared: &Shared,
    progress: &Progress,
) -> Result<Drawn> {
    let update = record::update(volume, plans)?;
    let draw = || {
        task.draw(volume.store(), &shared.spares, &|| progress.advance(1), |volume, batch| {
            volume.commit_in_turn(batch.form(cx.ingest.options.form), &update, &shared.turn)
        })
    };
    match draw() {
        Err(error) if error.kind() == ErrorKind::Corrupt && cx.ingest.replace => {
            if damage::discard(volume.store(), plans)? { draw() } else { Err(error) }
        }
        drawn => drawn,
    }
}
