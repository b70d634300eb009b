//! Making way for an object that is damaged and can be drawn again.

use std::collections::HashSet;

use ambizarr::internal::Advice;
use ambizarr::{Result, ensure};

use super::drawing::Drawing;
use super::run::Run;
use crate::Volume;
use crate::provenance::Placed;

impl Run<'_> {
    /// Deletes the damaged objects that this delivery can draw again whole. False if there are none.
    pub fn discard_damage(&mut self, delivery: &[Drawing]) -> Result<bool> {
        let volume = Volume::open(&self.store)?;
        let (base, roles, records) =
            (&volume.levels()[0], volume.roles()?, volume.records().expect("checked at the start"));
        let regions = delivery
            .iter()
            .flat_map(|drawing| drawing.changed().map(|part| roles.region(drawing.at, part)));
        let objects: HashSet<_> =
            regions.map(|region| Ok(base.round_to_objects(&region?))).collect::<Result<_>>()?;
        let mut damaged = Vec::new();
        for region in objects {
            damaged.extend(
                base.damaged_within(&region)?
                    .into_iter()
                    .filter(|span| !damaged.contains(span))
                    .collect::<Vec<_>>(),
            );
        }
        let fresh = |drawing: &'_ Drawing| {
            drawing
                .list
                .slots
                .iter()
                .filter(|slot| slot.placed.is_fresh)
                .map(|slot| &slot.placed)
                .chain(&drawing.list.erased)
                .map(|placed: &Placed| placed.file.clone())
                .collect::<Vec<_>>()
        };
        let supplied: HashSet<_> = delivery.iter().flat_map(fresh).collect();
        for span in &damaged {
            let lacking: Vec<_> = records
                .files_within(span)?
                .into_iter()
                .filter(|file| !supplied.contains(file))
                .collect();
            ensure!(
                lacking.is_empty(),
                Corrupt,
                "{}: the object at {span} is damaged, and drawing it again also needs, in this run: {}",
                base.store(),
                lacking.join(", ")
            );
        }
        for span in &damaged {
            base.discard_object_at(span)?;
            self.ingest.note(Advice::new(format_args!(
                "{}: the damaged object at {span} is drawn again from its files",
                base.store()
            )));
        }
        Ok(!damaged.is_empty())
    }
}
