//! Removing what a trim cuts off.

use super::Objects;
use crate::Result;
use crate::geometry::Dims;
use crate::metadata::PendingTrim;
use crate::store::WriteAction;
use crate::support::parallel;

/// Up to this many rows of the first axis are looked at one by one, which spares a rolling window
/// from listing all that it keeps.
const FEW_ROWS: u64 = 64;

impl Objects<'_> {
    /// Fails if the cut goes through objects that we cannot recode.
    pub fn check_clearable(self, cut: &PendingTrim) -> Result<()> {
        let grid = &self.metadata.layout.grid;
        let mut sides =
            [&cut.lower, &cut.upper].into_iter().flat_map(|side| side.iter().zip(&grid.0));
        let aligned =
            sides.all(|(at, cuts)| at.is_none_or(|at| cuts.span(cuts.cell(at)).start == at));
        if aligned { Ok(()) } else { self.chunks().map(drop) }
    }

    /// Deletes the objects beyond the cut, and fills that part of those that it goes through.
    pub fn clear(self, cut: &PendingTrim) -> Result<()> {
        let (mut beyond, mut across) = (Vec::new(), Vec::new());
        for index in self.candidates(cut)? {
            let cell = self.cell(&index);
            match cut.clip(&cell.span) {
                kept if kept.is_empty() => beyond.push(cell.key),
                kept if kept != cell.span => across.push((cell, kept)),
                _ => {}
            }
        }
        self.store.delete_many(beyond)?;
        parallel::for_each(self.concurrency(), across.iter(), |(cell, kept)| {
            let chunks = self.chunks()?;
            self.store.update_object(&cell.key, &mut |old| {
                old.map_or(Ok(WriteAction::Keep), |old| chunks.mask(cell, kept, old))
            })
        })
    }

    /// Like [`clear`](Self::clear), but takes each object's version, and only then asks what is
    /// `on_record`. So it deletes nothing that was written after another finished the trim.
    pub fn clear_while(
        self,
        cut: &PendingTrim,
        on_record: impl Fn() -> Result<Option<PendingTrim>> + Sync,
    ) -> Result<()> {
        let cells = self.candidates(cut)?.into_iter().map(|index| self.cell(&index));
        parallel::for_each(
            self.concurrency(),
            cells.filter(|cell| cut.clip(&cell.span) != cell.span),
            |cell| {
                self.store.update_object(&cell.key, &mut |old| match (old, on_record()?) {
                    (Some(old), Some(cut)) => {
                        self.chunks()?.mask(&cell, &cut.clip(&cell.span), old)
                    }
                    _ => Ok(WriteAction::Keep),
                })
            },
        )
    }

    /// Cells that include every stored one that the cut reaches.
    fn candidates(self, cut: &PendingTrim) -> Result<Vec<Dims<i64>>> {
        let layout = &self.metadata.layout;
        let first_axis_only = cut.lower[1..].iter().chain(&cut.upper[1..]).all(Option::is_none);
        let (old, new) = (layout.bounds.range(0), cut.clip(&layout.bounds).range(0));
        let rows =
            [old.start..new.start, new.end..old.end].map(|side| layout.grid.0[0].cells(side));
        let few = rows.iter().all(|rows| rows.end.abs_diff(rows.start) <= FEW_ROWS);
        let rank = layout.bounds.rank();
        if !(first_axis_only && few && (rank == 1 || layout.keys.separator == '/')) {
            return Ok(self.list()?.into_iter().map(|listed| listed.0).collect());
        }
        let listed =
            parallel::map(
                self.store.concurrency(0),
                rows.into_iter().flatten(),
                |row| match rank {
                    1 => Ok(vec![([row][..].into(), 0)]),
                    _ => self.list_below(&layout.keys.print(&[row])),
                },
            )?;
        Ok(listed.into_iter().flatten().map(|listed| listed.0).collect())
    }
}
