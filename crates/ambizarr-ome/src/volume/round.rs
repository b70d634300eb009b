//! Batches of level 0 that share one update of the inventory and of the pyramid.
//!
//! A coarser shard lies over several batches. Updated after each, it would be rewritten and synced
//! as often, while other threads waited for their turn.

use std::sync::{Arc, Mutex};

use ambizarr::internal::commit_reducing;
use ambizarr::internal::parallel::{lock, wait_for};
use ambizarr::{Batch, Executor, Region, Result};

use super::Volume;
use super::pyramid::InHand;
use crate::inventory::Update;

/// The most of level 1 to compute while its children are written.
const IN_HAND_BYTES: u64 = 64 << 20;

/// What the batches of one round share.
pub(crate) struct Round {
    /// All that they are meant to write.
    planned: Update,
    room: u64,
    in_hand: Mutex<Option<Arc<InHand>>>,
}

/// Keeps the threads of one job from spoiling each other's work, which would only be done again.
#[derive(Default)]
pub(crate) struct Turns {
    growth: Mutex<()>,
    pyramid: Mutex<()>,
}

impl Round {
    /// It may keep up to `memory` bytes of level 1.
    pub fn new(planned: Update, memory: u64) -> Self {
        Self { planned, room: memory.min(IN_HAND_BYTES), in_hand: Mutex::default() }
    }
}

impl Volume {
    /// How many bytes of level 0 a round with this `memory` has room for.
    pub(crate) fn round_bytes(&self, memory: u64) -> u64 {
        let step = match self.levels.len() {
            1 => {
                let (next, own) = (self.description.next_scale(), &self.description.datasets[0]);
                next.iter().zip(&own.scale).map(|(next, own)| (next / own).round() as u64).collect()
            }
            _ => self.description.step(1),
        };
        // Half leaves room for the next round, which starts before this one has ended.
        memory.min(IN_HAND_BYTES / 2) * step.iter().product::<u64>().max(1)
    }

    /// Grows to hold a batch that fills these regions, and stores it in level 0. Gives the objects
    /// written there, and at levels that the growth has added.
    pub(crate) fn commit_in_round(
        &mut self,
        batch: Batch,
        regions: &[Region],
        round: &Round,
        turns: &Turns,
    ) -> Result<(u64, u64)> {
        let Some(hull) = Region::around(regions) else { return Ok((0, 0)) };
        let is_ready = self.levels[0].bounds().contains(&hull) && !self.wants_a_level();
        let held = (!is_ready).then(|| wait_for(&turns.growth)).transpose()?;
        self.grow_to(&hull, batch.named_form())?;
        // Levels come first, so that the write knows how to reduce its chunks.
        let early = if self.wants_a_level() { self.update_pyramid(&[])? } else { 0 };
        drop(held);

        let in_hand = self.in_hand_of(round)?;
        let reduction = in_hand.as_ref().map(|own| &own.reduction);
        let written = commit_reducing(&mut self.levels[0], batch, reduction);
        Ok((self.as_ours(written)?, early))
    }

    fn in_hand_of(&self, round: &Round) -> Result<Option<Arc<InHand>>> {
        let mut in_hand = lock(&round.in_hand);
        if in_hand.is_none() {
            let weights = self.weights().map(|inventory| inventory.after(&round.planned));
            *in_hand = self.reduction(1, weights.as_ref(), round.room)?.map(|reduction| {
                let rules = (self.downsample(), self.description.step(1));
                Arc::new(InHand { reduction, weights, rules, memory: round.room / 4 })
            });
        }
        Ok(in_hand.clone())
    }

    /// Records what a round has `stored`, and updates the pyramid. Gives the objects written.
    pub(crate) fn end_round(
        &mut self,
        round: &Round,
        stored: &Update,
        turns: &Turns,
    ) -> Result<u64> {
        if stored.regions.is_empty() {
            return Ok(0);
        }
        let _held = wait_for(&turns.pyramid)?;
        let stale = [&self.record(stored)?[..], &stored.regions].concat();
        let in_hand = lock(&round.in_hand).take().and_then(Arc::into_inner);
        self.update_pyramid_from(&Executor::default(), &stale, in_hand)
    }
}
