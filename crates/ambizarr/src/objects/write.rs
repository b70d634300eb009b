//! Writing: each object is built once, from the chunks that change and the bytes of the others.

use std::collections::BTreeMap;
use std::fs::File;
use std::ops::Range;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use smallvec::SmallVec;

use super::{Cell, Chunks};
use crate::buffer::{Blob, Buffer, Shape, View, Window};
use crate::geometry::{Dims, Region, Selection, Slice};
use crate::store::{self, Object, Piece, WriteAction};
use crate::support::parallel;
use crate::{Error, ErrorKind, Result};

/// Elements to write, and where.
pub(crate) struct Patch<'a> {
    pub selection: Selection,
    pub source: Source<'a>,
}

pub(crate) enum Source<'a> {
    Memory(View<'a>),
    /// A box in a scratch file, cut by the inner chunks into tiles that follow in C order.
    Tiled {
        file: &'a File,
        offset: u64,
    },
    Fill,
}

/// A change to one inner chunk.
pub(crate) struct Edit<T> {
    pub chunk: Region,
    /// Whether the new chunk owes nothing to the old one.
    pub whole: bool,
    pub what: T,
}

type Patches<'p, 'a> = SmallVec<[&'p Patch<'a>; 1]>;

impl Chunks<'_> {
    /// Writes the patches, later ones over earlier ones. Gives the number of objects changed.
    pub fn write(&self, patches: &[Patch]) -> Result<u64> {
        let grid = &self.objects.metadata.layout.grid;
        let cells = |patch: &Patch| patch.selection.split(grid, &patch.selection.all()).parts();
        let changed = AtomicU64::new(0);
        let write = |(index, patches): (Dims<i64>, Patches)| {
            let is_changed = self.write_cell(&self.objects.cell(&index), &patches)?;
            changed.fetch_add(is_changed.into(), Relaxed);
            Ok(())
        };
        if let [patch] = patches {
            let objects = cells(patch).map(|part| (part.cell, [patch].into()));
            parallel::for_each(self.objects.concurrency(), objects, write)?;
        } else {
            let mut objects = BTreeMap::<_, Patches>::new();
            for patch in patches {
                cells(patch).for_each(|part| objects.entry(part.cell).or_default().push(patch));
            }
            parallel::for_each(self.objects.concurrency(), objects.into_iter(), write)?;
        }
        Ok(changed.into_inner())
    }

    /// Writes what falls into one cell, and says whether its object changed.
    fn write_cell(&self, cell: &Cell, patches: &[&Patch]) -> Result<bool> {
        match self.edit_cell(cell, &self.edits(cell, patches), |edit, old| self.paint(edit, old)) {
            Err(damage) if damage.kind() == ErrorKind::Corrupt => {
                self.write_over_damage(cell, patches, damage)
            }
            outcome => outcome,
        }
    }

    /// An object at the edge is read even by a write of all its elements, in case the array has
    /// grown. If it is damaged, the stored bounds say whether any of it is still needed.
    fn write_over_damage(&self, cell: &Cell, patches: &[&Patch], damage: Error) -> Result<bool> {
        self.objects.store.update_object(&cell.key, &mut |old| {
            let outside = fill_outside(cell, &self.objects.stored_bounds()?);
            let edits = self
                .edits(cell, &outside.iter().chain(patches.iter().copied()).collect::<Vec<_>>());
            let paint = |edit: &Edit<Patches>, old| self.paint(edit, old);
            if is_whole(cell, &edits) {
                return self.build(cell, &edits, false, &paint);
            }
            self.rebuild(cell, &edits, old, false, &paint).map_err(|error| match error.kind() {
                ErrorKind::Corrupt => damage.clone().advise(format_args!(
                    "restore it, or write at once all of {} that is in bounds",
                    cell.span
                )),
                _ => error,
            })
        })?;
        Ok(true)
    }

    /// What the edits make of a cell, whatever it holds now.
    pub fn build<T: Sync>(
        &self,
        cell: &Cell,
        edits: &[Edit<T>],
        waits: bool,
        recode: &(impl Fn(&Edit<T>, Option<Blob>) -> Result<Option<Blob>> + Sync),
    ) -> Result<WriteAction> {
        match self.rebuild(cell, edits, None, waits, recode)? {
            WriteAction::Keep => self.assemble(cell, (0..cell.slots()).map(|_| None).collect()),
            action => Ok(action),
        }
    }

    /// What an object becomes when all that lies outside `kept` is fill.
    pub fn mask(&self, cell: &Cell, kept: &Region, old: &dyn Object) -> Result<WriteAction> {
        let patches = fill_outside(cell, kept);
        let edits = self.edits(cell, &patches.iter().collect::<Vec<_>>());
        self.rebuild(cell, &edits, Some(old), false, &|edit, old| self.paint(edit, old))
    }

    fn edits<'p, 'a>(&self, cell: &Cell, patches: &[&'p Patch<'a>]) -> Vec<Edit<Patches<'p, 'a>>> {
        let grid = &self.objects.metadata.chunks;
        let mut touched = BTreeMap::<_, Patches>::new();
        for patch in patches {
            let parts = patch.selection.split(grid, &patch.selection.within(&cell.span)).parts();
            parts.for_each(|part| touched.entry(part.cell).or_default().push(patch));
        }
        let edit = |(index, what): (Dims<i64>, _)| {
            let chunk = grid.span(&index);
            Edit { whole: covers(&chunk, &what), chunk, what }
        };
        touched.into_iter().map(edit).collect()
    }

    /// Replaces inner chunks with what `recode` makes of their coded bytes, which it is given
    /// unless the edit is whole. Says whether the object changed.
    ///
    /// The handle's bounds may be stale, so they play no part: the object is replaced unread only
    /// if the edits cover its whole box.
    pub fn edit_cell<T: Sync>(
        &self,
        cell: &Cell,
        edits: &[Edit<T>],
        recode: impl Fn(&Edit<T>, Option<Blob>) -> Result<Option<Blob>> + Sync,
    ) -> Result<bool> {
        let store = self.objects.store;
        let is_whole = is_whole(cell, edits);
        if is_whole && !self.is_bulk {
            match self
                .rebuild(cell, edits, None, false, &recode)
                .map_err(|e| e.at(cell.locate()))?
            {
                WriteAction::Put(pieces) => return store.put(&cell.key, pieces).map(|()| true),
                _ if !self.objects.keeps_empty_objects() => {
                    return store.delete(&cell.key).map(|()| false);
                }
                // It is to be all fill, and is not looked at, since it may be damaged.
                _ => {
                    let empty = &mut |old: Option<&dyn Object>| {
                        old.map_or(Ok(WriteAction::Keep), |_| {
                            self.build(cell, edits, false, &recode)
                        })
                    };
                    return store.update_object(&cell.key, empty).map(|()| false);
                }
            }
        }
        let mut changed = false;
        self.update_cell(cell, &mut |old| {
            let action = match old {
                Some(_) if is_whole => self.build(cell, edits, false, &recode)?,
                _ => self.rebuild(cell, edits, old, false, &recode)?,
            };
            changed = !matches!(action, WriteAction::Keep);
            Ok(action)
        })?;
        Ok(changed)
    }

    /// What the edits make of one version of an object. `waits` says that `recode` may block.
    pub fn rebuild<T: Sync>(
        &self,
        cell: &Cell,
        edits: &[Edit<T>],
        old: Option<&dyn Object>,
        waits: bool,
        recode: &(impl Fn(&Edit<T>, Option<Blob>) -> Result<Option<Blob>> + Sync),
    ) -> Result<WriteAction> {
        let index = old.map(|old| cell.index(old)).transpose()?;
        let stored = |slot| index.as_ref().and_then(|index| index.get(slot));
        let mut results: Vec<_> = edits.iter().map(|_| None).collect();
        let apply = |(edit, result): (&Edit<T>, &mut Option<_>)| {
            let range = stored(cell.slot(&edit.chunk));
            let read = |(old, range): (&dyn Object, Range<u64>)| {
                self.chain.check_size(&edit.chunk.dims(), range.end - range.start)?;
                old.read(range).map(Blob::into_shared)
            };
            let before = old.zip(range.clone()).filter(|_| !edit.whole).map(read).transpose()?;
            let after = recode(edit, before.clone().map(Blob::Shared))?;
            let is_same = (range.is_none() || !edit.whole) && after.as_deref() == before.as_deref();
            *result = (!is_same).then_some(after);
            Ok(())
        };
        let work = edits.iter().zip(&mut results);
        if waits { parallel::for_each(16, work, apply) } else { parallel::compute(work, apply) }?;
        if results.iter().all(Option::is_none) {
            return Ok(WriteAction::Keep);
        }
        let mut slots: Vec<_> =
            (0..cell.slots()).map(|slot| stored(slot).map(Piece::Old)).collect();
        for (edit, result) in edits.iter().zip(results) {
            if let Some(after) = result {
                slots[cell.slot(&edit.chunk)] = after.map(Piece::New);
            }
        }
        self.assemble(cell, slots)
    }

    fn assemble(&self, cell: &Cell, mut slots: Vec<Option<Piece>>) -> Result<WriteAction> {
        let sharding = self.objects.metadata.codecs.sharding.as_ref();
        if slots.iter().all(Option::is_none) {
            if !self.objects.keeps_empty_objects() {
                return Ok(WriteAction::Delete);
            }
            if sharding.is_none() {
                let shape = cell.span.dims();
                slots[0] =
                    Some(Piece::New(self.chain.encode(self.chain.blank(&shape), &shape)?.into()));
            }
        }
        let sizes = slots.iter().map(|piece| piece.as_ref().map(Piece::size));
        let index = sharding.map(|sharding| (sharding.index_first, sharding.print_index(sizes)));
        let mut pieces = Vec::new();
        for piece in slots.into_iter().flatten() {
            match (pieces.last_mut(), piece) {
                (Some(Piece::Old(last)), Piece::Old(next)) if last.end == next.start => {
                    last.end = next.end
                }
                (_, piece) => pieces.push(piece),
            }
        }
        if let Some((is_first, index)) = index {
            pieces.insert(if is_first { 0 } else { pieces.len() }, Piece::New(index.into()));
        }
        Ok(WriteAction::Put(pieces))
    }

    /// Decodes a chunk if any of it survives, copies the patches in, and encodes it.
    fn paint(&self, edit: &Edit<Patches>, old: Option<Blob>) -> Result<Option<Blob>> {
        let shape = edit.chunk.dims();
        let again = old.as_ref().and_then(|_| self.chain.again());
        let mut chunk = match old {
            Some(old) => self.chain.decode_all(old, &shape)?.into_buffer(),
            None if edit.what.iter().all(|patch| matches!(patch.source, Source::Fill)) => {
                return Ok(None);
            }
            None if edit.whole => Buffer::new(self.chain.decoded_bytes(&shape)),
            None => self.chain.blank(&shape),
        };
        let mut window = Window::new(&mut chunk, self.chain.layout(&shape));
        for Patch { selection, source } in &edit.what {
            let picks = selection.within(&edit.chunk);
            let tile;
            let view = match source {
                Source::Memory(view) => {
                    Some(view.narrow(&picks.iter().map(Slice::of).collect::<Dims<_>>()))
                }
                Source::Tiled { file, offset } => {
                    let part = selection.hull_of(&picks);
                    tile = self.read_tile(file, *offset, selection.hull(), &part)?;
                    Some(View::new(&tile, Shape::packed(&part.dims(), self.chain.item())))
                }
                Source::Fill => None,
            };
            selection.for_each_block(&picks, edit.chunk.lower(), |to, from| match &view {
                Some(view) => window.narrow(to).copy_from(&view.narrow(from)),
                None => window.narrow(to).fill(&self.chain.fill),
            });
        }
        self.encode(again.as_ref().unwrap_or(&self.chain), &edit.chunk, chunk)
    }

    fn read_tile(&self, file: &File, offset: u64, whole: &Region, tile: &Region) -> Result<Buffer> {
        let (outer, inner) = (whole.dims(), tile.dims());
        // On each axis, the tiles in front fill a slab as thick as this tile on the axes before it.
        let in_front = (0..outer.len()).map(|axis| {
            let slab: u64 = inner[..axis].iter().chain(&outer[axis + 1..]).product();
            slab * tile.lower()[axis].abs_diff(whole.lower()[axis])
        });
        let offset = offset + in_front.sum::<u64>() * self.chain.item() as u64;
        let mut bytes = Buffer::new(self.chain.decoded_bytes(&inner));
        store::read_at(file, offset, &mut bytes)
            .map_err(|e| Error::from(e).at("the scratch file"))?;
        Ok(bytes)
    }
}

fn is_whole<T>(cell: &Cell, edits: &[Edit<T>]) -> bool {
    edits.len() == cell.slots() && edits.iter().all(|edit| edit.whole)
}

fn fill_outside(cell: &Cell, kept: &Region) -> Vec<Patch<'static>> {
    let fill = |region: Region| Patch { selection: region.into(), source: Source::Fill };
    cell.span.minus(kept).into_iter().map(fill).collect()
}

fn covers(chunk: &Region, patches: &Patches) -> bool {
    let alone = |patch: &&Patch| {
        patch.selection.within(chunk).iter().map(|picks| picks.end - picks.start).eq(chunk.dims())
    };
    let boxes = || patches.iter().filter_map(|patch| patch.selection.as_region()).collect();
    patches.iter().any(alone) || (patches.len() > 1 && chunk.is_covered_by(boxes()))
}
