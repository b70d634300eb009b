//! An array whose elements are computed from blocks of another's, as in a pyramid.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use super::Array;
use crate::buffer::{Blob, Buffer, Shape, View, Window};
use crate::geometry::{Dims, Region};
use crate::objects::{Cell, Chunks, Edit, Recalled, Reduction, Shard, retry_if_replaced};
use crate::store::{First, Object, WriteAction};
use crate::support::parallel;
use crate::{ErrorKind, Result, ensure};

/// With more cells than this to look at, listing what is stored is likely to be quicker.
const FEW_CELLS: u64 = 256;

/// Keeps a coarse array true to a fine one, whatever other writers do to either.
///
/// Coarse element `j` depends on fine elements `j * factor` to `(j + 1) * factor`, which count as
/// they are stored, in bounds or not. Each coarse object is computed inside its own swap. Since
/// equal bytes can pass a swap, it is computed again if a fine object has moved by the end. Elements
/// over a fine object that is lost stay as they are, since they are all that is left of it.
pub struct Derivation<'a> {
    fine: Chunks<'a>,
    coarse: Chunks<'a>,
    reduction: &'a Reduction,
    has_next: bool,
}

/// The fine objects behind one coarse object, each held at one version.
type Pinned<'a> = BTreeMap<Dims<i64>, (Cell<'a>, Option<Shard>)>;

impl<'a> Derivation<'a> {
    /// `next` is given the coarse chunks that are written, for a still coarser array.
    pub fn new(
        [fine, coarse]: [&'a Array; 2],
        reduction: &'a Reduction,
        next: Option<&'a Reduction>,
    ) -> Result<Self> {
        let factors = &reduction.factors;
        let children = coarse
            .chunks()
            .iter()
            .chain(factors)
            .try_fold(coarse.fill_value().len() as u64, |n, m| n.checked_mul(*m));
        ensure!(
            [fine.bounds().rank(), coarse.bounds().rank()] == [factors.len(); 2]
                && children.is_some_and(|bytes| (1..1 << 34).contains(&bytes))
                && (fine.dtype(), fine.fill_value()) == (coarse.dtype(), coarse.fill_value()),
            InvalidInput,
            "{}: does not match {} in axes, type and fill value at factors {factors:?}",
            coarse.store,
            fine.store
        );
        let coarse = coarse.fixed_chunks()?.reducing(next);
        Ok(Self { fine: fine.fixed_chunks()?, coarse, reduction, has_next: next.is_some() })
    }

    /// Recomputes these regions of the coarse array. Gives the number of objects written.
    pub fn update(&self, regions: &[Region]) -> Result<u64> {
        // Without a next reduction, whoever computes the next array will read this one.
        let coarse = self.coarse.bulk(if self.has_next { regions } else { &[] });
        let changed = self.for_each_cell(regions, |cell, edits| {
            let mut changed = false;
            retry_if_replaced(|| {
                let mut pinned = Pinned::new();
                coarse.update_cell(cell, &mut |old| {
                    pinned = self.pin(edits)?;
                    let action = match self.recompute(cell, edits, old, &pinned) {
                        // If the damage is in a fine object instead, this meets it again.
                        Err(error) if error.kind() == ErrorKind::Corrupt && old.is_some() => {
                            let whole =
                                |chunk: Region| Edit { what: chunk.clone(), chunk, whole: true };
                            let all: Vec<_> = cell.chunks().map(whole).collect();
                            pinned = self.pin(&all)?;
                            self.recompute(cell, &all, None, &pinned)?
                        }
                        action => action?,
                    };
                    changed |= !matches!(action, WriteAction::Keep);
                    Ok(action)
                })?;
                self.check_unmoved(&pinned)
            })?;
            Ok(changed)
        })?;
        Ok(changed.len() as u64)
    }

    /// For each coarse object that [`update`](Self::update) would visit, its parts of the regions.
    pub fn parts(&self, regions: &[Region]) -> Result<Vec<Vec<Region>>> {
        let layout = &self.coarse.objects.metadata.layout;
        let regions: Vec<_> =
            regions.iter().filter_map(|own| own.intersection(&layout.bounds)).collect();
        let parts = |cell: Dims<i64>| {
            let span = layout.grid.span(&cell);
            Vec::from_iter(regions.iter().filter_map(|region| region.intersection(&span)))
        };
        Ok(self.cells(&regions)?.into_iter().map(parts).filter(|own| !own.is_empty()).collect())
    }

    /// The boxes of the coarse objects that [`update`](Self::update) would change, by location.
    pub fn stale(&self, regions: &[Region]) -> Result<BTreeMap<String, Region>> {
        self.for_each_cell(regions, |cell, edits| {
            retry_if_replaced(|| {
                let pinned = self.pin(edits)?;
                let old = self.coarse.objects.store.open_object(&cell.key, First::Whole)?;
                let action = self.recompute(cell, edits, old.as_deref(), &pinned);
                let action = action.map_err(|error| error.at(cell.locate()))?;
                self.check_unmoved(&pinned).map(|()| !matches!(action, WriteAction::Keep))
            })
        })
    }

    /// Gives the cells for which `test` says yes.
    fn for_each_cell(
        &self,
        regions: &[Region],
        test: impl Fn(&Cell, &[Edit<Region>]) -> Result<bool> + Sync,
    ) -> Result<BTreeMap<String, Region>> {
        let objects = self.coarse.objects;
        let bounds = &objects.metadata.layout.bounds;
        let regions: Vec<_> =
            regions.iter().filter_map(|region| region.intersection(bounds)).collect();
        let found = parallel::map(objects.concurrency(), self.cells(&regions)?.iter(), |index| {
            let (cell, grid) = (objects.cell(index), &objects.metadata.chunks);
            let mut parts = BTreeMap::<_, Region>::new();
            for region in regions.iter().filter_map(|region| region.intersection(&cell.span)) {
                for chunk in grid.cells(&region) {
                    let Some(part) = grid.span(&chunk).intersection(&region) else { continue };
                    parts.entry(chunk).and_modify(|hull| *hull = hull.hull(&part)).or_insert(part);
                }
            }
            let edit = |(chunk, what): (Dims<i64>, _)| Edit {
                chunk: grid.span(&chunk),
                whole: false,
                what,
            };
            let edits: Vec<_> = parts.into_iter().map(edit).collect();
            let is_found = !edits.is_empty() && test(&cell, &edits)?;
            Ok(is_found.then(|| (cell.locate(), cell.span)))
        })?;
        Ok(found.into_iter().flatten().collect())
    }

    /// Coarse cells that include every one in `regions` that is stored or has stored children.
    fn cells(&self, regions: &[Region]) -> Result<BTreeSet<Dims<i64>>> {
        let (fine, grid) = (self.fine.objects, &self.coarse.objects.metadata.layout.grid);
        let count = |region| grid.cell_box(region).size();
        if regions.iter().all(|region| count(region) <= FEW_CELLS) {
            return Ok(regions.iter().flat_map(|region| grid.cells(region)).collect());
        }
        let children = fine.list()?.into_iter().map(|(index, _)| fine.cell(&index).span);
        let parents =
            children.flat_map(|span| grid.cells(&span.coarsened(&self.reduction.factors)));
        Ok(parents.chain(self.coarse.objects.list()?.into_iter().map(|listed| listed.0)).collect())
    }

    fn pin(&self, edits: &[Edit<Region>]) -> Result<Pinned<'a>> {
        let objects = self.fine.objects;
        let cells = edits.iter().flat_map(|edit| {
            objects.metadata.layout.grid.cells(&edit.what.refined(&self.reduction.factors))
        });
        let cells = cells.collect::<BTreeSet<_>>().into_iter();
        let pinned = parallel::map(objects.store.opening_concurrency(), cells, |index| {
            let cell = objects.cell(&index);
            cell.open_if_there(false).map(|shard| (index, (cell, shard)))
        })?;
        Ok(pinned.into_iter().collect())
    }

    fn check_unmoved(&self, pinned: &Pinned) -> Result<()> {
        for (cell, shard) in pinned.values() {
            let unmoved = match shard {
                Some(shard) => {
                    shard.object.is_current().map_err(|error| error.at(cell.locate()))?
                }
                None => self.fine.objects.store.open_object(&cell.key, First::Head(1))?.is_none(),
            };
            ensure!(unmoved, Conflict, "{}: keeps being rewritten", cell.locate());
        }
        Ok(())
    }

    /// The elements of a coarse box. If it `is_blank` already and has no stored child, `None`.
    fn reduce(&self, part: &Region, pinned: &Pinned, is_blank: bool) -> Result<Option<Buffer>> {
        let (Reduction { factors, kernel, .. }, chain) = (self.reduction, &self.coarse.chain);
        let (children, metadata) = (part.refined(factors), self.fine.objects.metadata);
        let (mut in_hand, mut is_all_in_hand) = (Vec::new(), true);
        for span in metadata.chunks.cells(&children).map(|index| metadata.chunks.span(&index)) {
            let (cell, shard) = &pinned[metadata.layout.grid.cell_box(&span).lower()];
            match self.reduction.recall(cell, shard.as_ref(), &span)? {
                Recalled::InHand(block) => in_hand.push(block),
                Recalled::Blank => is_all_in_hand = false,
                Recalled::Unknown => {
                    let mut fine = Buffer::new(chain.decoded_bytes(&children.dims()));
                    self.fine.read_pinned(&children.into(), &mut fine, |index| &pinned[index])?;
                    let mut reduced = Buffer::new(chain.decoded_bytes(&part.dims()));
                    kernel(&fine, part, &mut reduced)?;
                    return Ok(Some(reduced));
                }
            }
        }
        if is_blank && in_hand.is_empty() {
            return Ok(None);
        }
        let mut reduced = match is_all_in_hand {
            true => Buffer::new(chain.decoded_bytes(&part.dims())),
            false => chain.blank(&part.dims()),
        };
        in_hand.sort_unstable_by_key(Arc::as_ptr);
        in_hand.dedup_by_key(|block| Arc::as_ptr(block));
        let mut window = Window::new(&mut reduced, Shape::packed(&part.dims(), chain.item()));
        for block in in_hand {
            let Some(shared) = block.span.intersection(part) else { continue };
            let view = View::new(&block.bytes, Shape::packed(&block.span.dims(), chain.item()));
            window
                .narrow(&shared.slices_in(part))
                .copy_from(&view.narrow(&shared.slices_in(&block.span)));
        }
        Ok(Some(reduced))
    }

    fn recompute(
        &self,
        cell: &Cell,
        edits: &[Edit<Region>],
        old: Option<&dyn Object>,
        pinned: &Pinned,
    ) -> Result<WriteAction> {
        let (chain, mut lost) = (&self.coarse.chain, Vec::new());
        for (fine, _) in pinned.values().filter(|(_, shard)| shard.is_none()) {
            lost.extend(fine.is_lost()?.then(|| fine.span.coarsened(&self.reduction.factors)));
        }
        let recode = |edit: &Edit<Region>, old: Option<Blob>| {
            let (part, shape) = (edit.what.dims(), edit.chunk.dims());
            let Some(reduced) = self.reduce(&edit.what, pinned, old.is_none())? else {
                return Ok(None);
            };
            if old.is_none() && lost.is_empty() && part == shape && chain.is_sealed_copy() {
                return self.coarse.encode(chain, &edit.chunk, reduced);
            }
            let before = old.map(Blob::into_shared);
            let decoded = before
                .clone()
                .map(|old| chain.decode_all(Blob::Shared(old), &shape))
                .transpose()?;
            let mut chunk = decoded.as_deref().map_or_else(|| chain.blank(&shape), Buffer::copy_of);
            let reduced = View::new(&reduced, Shape::packed(&part, chain.item()));
            let sound = lost.iter().fold(vec![edit.what.clone()], |parts, lost| {
                parts.iter().flat_map(|part| part.minus(lost)).collect()
            });
            for part in sound {
                Window::new(&mut chunk, chain.layout(&shape))
                    .narrow(&part.slices_in(&edit.chunk))
                    .copy_from(&reduced.narrow(&part.slices_in(&edit.what)));
            }
            // Another encoder's bytes for the same elements are just as true.
            match decoded.as_deref() == Some(&*chunk) {
                true => Ok(before.map(Blob::Shared)),
                false => self.coarse.encode(chain, &edit.chunk, chunk),
            }
        };
        let waits = self.fine.objects.store.is_remote();
        match edits.iter().all(|edit| edit.whole) {
            true => self.coarse.build(cell, edits, waits, &recode),
            false => self.coarse.rebuild(cell, edits, old, waits, &recode),
        }
    }
}
