//! Running the tasks in this process, where the last of each round also updates the pyramid.

use std::collections::BTreeSet;
use std::ops::Range;
use std::sync::Mutex;

use ambizarr::internal::Spares;
use ambizarr::internal::parallel::lock;
use ambizarr::{ErrorKind, Result};

use super::split::WriteBatch;
use super::task::{DrawTask, Drawn};
use super::{Progress, damage, record};
use crate::Volume;
use crate::ingest::context::Context;
use crate::inventory::Update;
use crate::volume::{Round, Turns};

/// What the tasks in one process share. Here each batch has one task.
pub(super) struct Threads<'a> {
    cx: Context<'a>,
    volume: &'a Volume,
    batches: &'a [WriteBatch],
    progress: &'a Progress,
    spares: Spares,
    turns: Turns,
    rounds: Vec<Open>,
}

struct Open {
    batches: Range<usize>,
    round: Round,
    /// What each batch means for the inventory.
    updates: Vec<Update>,
    /// The batches that have ended, and whether each was stored.
    ended: Mutex<BTreeSet<(usize, bool)>>,
}

impl<'a> Threads<'a> {
    /// Each of the `rounds` of batches may keep `memory` bytes of level 1.
    pub fn new(
        cx: Context<'a>,
        volume: &'a Volume,
        batches: &'a [WriteBatch],
        rounds: &[Range<usize>],
        memory: u64,
        progress: &'a Progress,
    ) -> Result<Self> {
        let open = |own: &Range<usize>| {
            let update = |batch: &WriteBatch| record::update(volume, &batch.plans);
            let updates = batches[own.clone()].iter().map(update).collect::<Result<Vec<_>>>()?;
            let round = Round::new(Update::together(&updates), memory);
            Ok(Open { batches: own.clone(), round, updates, ended: Mutex::default() })
        };
        let rounds = rounds.iter().map(open).collect::<Result<_>>()?;
        let (spares, turns) = Default::default();
        Ok(Self { cx, volume, batches, progress, spares, turns, rounds })
    }

    /// Runs the task of batch `number`.
    pub fn run(&self, number: usize, task: &DrawTask) -> Result<Drawn> {
        match self.draw(number, task) {
            Err(error) if error.kind() == ErrorKind::Corrupt && self.cx.ingest.replace => {
                let is_discarded =
                    damage::discard(self.volume.store(), &self.batches[number].plans)?;
                if is_discarded { self.draw(number, task) } else { Err(error) }
            }
            drawn => drawn,
        }
    }

    fn draw(&self, number: usize, task: &DrawTask) -> Result<Drawn> {
        let open = &self.rounds[self.rounds.partition_point(|own| own.batches.end <= number)];
        let (first, advance) = (open.batches.start, || self.progress.advance(1));
        let mut drawn =
            task.draw(self.volume.store(), &self.spares, &advance, |volume, batch| {
                let (batch, update) =
                    (batch.form(self.cx.ingest.options.form), &open.updates[number - first]);
                volume.commit_in_round(batch, &update.regions, &open.round, &self.turns)
            })?;
        let mut ended = lock(&open.ended);
        ended.retain(|own| own.0 != number);
        ended.insert((number, drawn.rendered.failures.is_empty()));
        if let Some(volume) = drawn.volume.as_mut().filter(|_| ended.len() == open.batches.len()) {
            let stored = ended.iter().filter(|own| own.1).map(|own| &open.updates[own.0 - first]);
            // The other batches may have grown it.
            volume.refresh()?;
            drawn.pyramid_shards +=
                volume.end_round(&open.round, &Update::together(stored), &self.turns)?;
        }
        Ok(drawn)
    }
}
