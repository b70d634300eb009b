//! Stage 5: from plans to stored shards, levels and records. Only this stage writes.
//!
//! The protocol is the same for threads and for a cluster:
//!
//! 1. [`prepare`] creates the volume if need be, and marks it as being ingested into.
//! 2. Claim the new list of every section, before any pixel is drawn. Of concurrent writers only
//!    one succeeds. The others plan again, which refuses them or adds their tiles to the winner's.
//!    From here on, a repair knows all that a killed run meant to store.
//! 3. Run the tasks. Each renders a window of a write batch, and stores it.
//! 4. As the last task of a round ends, record that its sections are drawn. Where a concurrent
//!    writer has changed a list meanwhile, our pixels may have landed over its own, so that part is
//!    planned again.
//! 5. Withdraw the claims of a batch in which a file failed to decode, and plan it again without.
//! 6. Remove the mark.
//!
//! A thread also grows the volume, and the last of a round updates the inventory and the pyramid. A
//! cluster's workers must not compete for metadata, so there the driver grows the volume before
//! step 3 and keeps the inventory, and the pyramid follows as tasks of its own.

mod damage;
mod prepare;
mod record;
mod split;
mod task;
mod threads;

use std::ops::Range;
use std::sync::Mutex;
use std::sync::atomic::{AtomicUsize, Ordering::AcqRel};

use ambizarr::internal::notify;
use ambizarr::internal::parallel::lock;
use ambizarr::{Region, Result};
pub(super) use prepare::{clear_labels, create_apart, prepare, publish, rehearse, take_over};
pub(super) use split::for_cluster;
use split::{Split, WriteBatch};
pub(crate) use task::DrawTask;
use task::Drawn;
use threads::Threads;

use super::context::Context;
use super::discover::Scheme;
use super::plan::{self, Requests, SectionPlan};
use super::render::{RenderJob, RenderOptions};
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
    let Split { batches, rounds, workers, round_memory } = if executor.is_cluster() {
        grown = Region::around(&plan::regions(&volume, &plans)?);
        grown
            .iter()
            .try_for_each(|hull| volume.begin_parts(hull, ingest.options.form, executor))?;
        Split::for_cluster(&volume, plans)?
    } else {
        Split::for_threads(&volume, plans, ingest)?
    };
    let options = RenderOptions {
        memory: ingest.memory / workers,
        holds_labels: cx.target.holds_labels(ingest),
        measures: volume.describes_channels(sightings.values()),
    };
    let (owners, tasks) = tasks(&batches, options, !executor.is_cluster());

    let here = if executor.is_cluster() { &[] } else { &rounds[..] };
    let threads = Threads::new(cx, &volume, &batches, here, round_memory, progress)?;
    let (committed, reweighed) = (Mutex::new(Committed::default()), Mutex::new(Vec::new()));
    let ended: Vec<_> = batches.iter().map(|_| Mutex::new(Vec::<Drawn>::new())).collect();
    let count = |own: &Range<usize>| batches[own.clone()].iter().map(|own| own.windows.len()).sum();
    let tasks_left = Vec::from_iter(rounds.iter().map(|own| AtomicUsize::new(count(own))));
    let confirm = |number: usize| {
        let (batch, mut ended) = (&batches[number], lock(&ended[number]));
        if ended.iter().any(|own| !own.rendered.failures.is_empty()) {
            return Ok(());
        }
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
        Ok(())
    };
    let on_end = |number: usize, drawn: Drawn| {
        lock(&committed).shards += drawn.shards;
        lock(&committed).pyramid_shards += drawn.pyramid_shards;
        lock(&ended[owners[number]]).push(drawn);
        let round = rounds.partition_point(|own| own.end <= owners[number]);
        let is_last = tasks_left[round].fetch_sub(1, AcqRel) == 1;
        if is_last { rounds[round].clone().try_for_each(confirm) } else { Ok(()) }
    };
    let on_thread = |number: usize, task: DrawTask| threads.run(owners[number], &task);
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
