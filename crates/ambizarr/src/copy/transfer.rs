//! Moving one array's elements into its copy, in bounded memory, by the cheapest way that is true.

use std::collections::{BTreeSet, HashSet};
use std::ops::AddAssign;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::describe::is_a_checksum;
use super::{CopyOptions, Window};
use crate::Result;
use crate::array::Array;
use crate::buffer::Blob;
use crate::codec::change_checksum;
use crate::geometry::{Dims, Grid, Region};
use crate::objects::{Edit, retry_if_replaced};
use crate::store::tasks::{Task, shares};
use crate::store::{Sharing, Store, WriteAction};
use crate::support::{notify, parallel};

/// The most decoded data in one step of a copy, unless a single chunk is larger.
const BLOCK_BYTES: u64 = 64 << 20;

/// The source's stored bytes, by what became of them.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub struct Tally {
    pub linked: u64,
    pub on_the_server: u64,
    /// Copied as they are, since the stores can share nothing.
    pub carried: u64,
    pub rewritten: u64,
}

impl AddAssign for Tally {
    fn add_assign(&mut self, other: Self) {
        self.linked += other.linked;
        self.on_the_server += other.on_the_server;
        self.carried += other.carried;
        self.rewritten += other.rewritten;
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Way {
    /// Whole objects, unread.
    Share,
    /// Coded chunks, into new objects.
    Repack,
    Recode,
}

pub(super) struct Transfer<'a> {
    pub from: &'a Array,
    pub window: &'a Window,
    pub to: &'a Array,
    pub options: &'a CopyOptions,
    /// Whether the copy has objects already, which others may be reading.
    pub replaces: bool,
    /// Whether the padding holds anything but fill.
    pub stores_padding: bool,
}

impl Transfer<'_> {
    /// Fills the blocks of the copy that these `regions` of the source reach.
    pub fn run(&self, regions: &[Region]) -> Result<Tally> {
        let (source, copy, (way, blocks)) = (self.from, self.to, self.way());
        let parts = regions.iter().filter_map(|region| region.intersection(&self.window.kept));
        let cells: BTreeSet<_> = parts.flat_map(|part| blocks.cells(&self.forth(&part))).collect();
        if cells.is_empty() {
            return Ok(Tally::default());
        }
        let cells = Vec::from_iter(cells);
        let executor = self.options.executed_by();
        let tallies = if executor.is_cluster() {
            let tasks = shares(&cells, self.bytes(&blocks)).map(|cells| self.task(cells)).collect();
            executor.map(&[source.store(), copy.store()], tasks)?.concat()
        } else {
            self.fill(way, &blocks, &cells)?
        };
        if way != Way::Recode {
            self.mask_grown_edges(&blocks, cells)?;
        }
        let mut tally = Tally::default();
        tallies.into_iter().for_each(|own| tally += own);
        Ok(tally)
    }

    /// An object that was taken unread may hold what a writer has added beyond the source's bounds
    /// since they were read. That part becomes fill.
    fn mask_grown_edges(&self, blocks: &Grid, mut cells: Vec<Dims<i64>>) -> Result<()> {
        let (before, now) = (self.from.bounds(), self.from.objects().stored_bounds()?);
        cells.retain(|cell| {
            let held = self.back(&blocks.span(cell)).intersection(&now);
            held.is_some_and(|held| !before.contains(&held))
        });
        let objects = self.to.objects();
        parallel::for_each(objects.concurrency(), cells.iter(), |index| {
            let (cell, chunks) = (objects.cell(index), objects.chunks()?);
            let wanted = if self.stores_padding { &self.window.span } else { &self.window.kept };
            objects.store.update_object(&cell.key, &mut |old| {
                old.map_or(Ok(WriteAction::Keep), |old| {
                    chunks.mask(&cell, &self.forth(wanted), old)
                })
            })
        })
    }

    /// The cheapest way, and the copy's blocks that are then filled one by one.
    fn way(&self) -> (Way, Grid) {
        let (from, to, lower) = (&self.from.metadata, &self.to.metadata, self.to.bounds().lower());
        let lines_up = |ours: &Grid, theirs: &Grid| {
            ours.cell_shape() == theirs.cell_shape()
                && ours.lines_up(self.window.span.lower(), lower, &self.to.origin())
        };
        if coding(self.from).0 != coding(self.to).0 || !lines_up(&from.chunks, &to.chunks) {
            return (Way::Recode, self.blocks());
        }
        let links = self.options.link
            && self.from.metadata()["codecs"] == self.to.metadata()["codecs"]
            && lines_up(&from.layout.grid, &to.layout.grid);
        (if links { Way::Share } else { Way::Repack }, to.layout.grid.clone())
    }

    fn bytes(&self, blocks: &Grid) -> u64 {
        blocks.cell_shape().into_iter().fold(self.from.dtype().usual_size(), u64::saturating_mul)
    }

    fn fill(&self, way: Way, blocks: &Grid, cells: &[Dims<i64>]) -> Result<Vec<Tally>> {
        let (source, copy, done) = (self.from, self.to, AtomicU64::new(0));
        let each = self.bytes(blocks).saturating_mul(2).max(1);
        let affordable = self.options.memory.map_or(usize::MAX, |all| (all / each).max(2) as usize);
        let concurrency = copy.store().concurrency(each).min(affordable);
        let tallies = parallel::map(concurrency, cells.iter(), |cell| {
            let (span, mut tally) = (self.back(&blocks.span(cell)), Tally::default());
            let Some(part) = span.intersection(&self.window.kept) else { return Ok(tally) };
            // What lies outside a copy's bounds must be fill, or growth would bring it back.
            let is_whole = span.intersection(source.bounds()).as_ref() == Some(&part);
            let has_padding =
                self.stores_padding && span.intersection(&self.window.span).as_ref() != Some(&part);
            match if is_whole && !has_padding { way } else { Way::Recode } {
                Way::Share => {
                    source.confirmed(Some(&part), Ok(()))?;
                    tally = self.share(&span, cell)?;
                }
                Way::Repack => self.repack(cell, &part)?,
                Way::Recode if source.dtype().is_variable() => {
                    copy.write_strings(self.forth(&part), &source.read_strings(part)?)?
                }
                Way::Recode => copy.write_bytes(self.forth(&part), &source.read_bytes(part)?)?,
            }
            notify::progress("blocks", done.fetch_add(1, Relaxed) + 1, cells.len() as u64);
            Ok(tally)
        })?;
        if way == Way::Share {
            copy.store()
                .flush_shared(cells.iter().map(|cell| copy.metadata.layout.keys.print(cell)))?;
        }
        Ok(tallies)
    }

    fn task(&self, cells: &[Dims<i64>]) -> CopyTask {
        let &CopyOptions { link, overwrite, memory, .. } = self.options;
        CopyTask {
            states: [self.from.state(), self.to.state()],
            kept: self.window.kept.clone(),
            span: self.window.span.clone(),
            link,
            overwrite,
            memory,
            replaces: self.replaces,
            stores_padding: self.stores_padding,
            cells: cells.iter().map(|cell| cell.to_vec()).collect(),
        }
    }

    /// The place in the copy of what is at `region` in the source.
    pub fn forth(&self, region: &Region) -> Region {
        region.shifted(&self.shift().collect::<Dims<_>>())
    }

    fn back(&self, region: &Region) -> Region {
        region.shifted(&self.shift().map(|by| -by).collect::<Dims<_>>())
    }

    fn shift(&self) -> impl Iterator<Item = i64> {
        self.window.span.lower().iter().zip(self.to.bounds().lower()).map(|(from, to)| to - from)
    }

    /// Gives the copy the very object that the source has at `span`.
    fn share(&self, span: &Region, index: &[i64]) -> Result<Tally> {
        let (from, to) = (self.from.objects().cell_of(span), self.to.objects().cell(index));
        let mut tally = Tally::default();
        match self.to.store().share(self.from.store(), &from.key, &to.key)? {
            Some((Sharing::Linked, size)) => tally.linked = size,
            Some((Sharing::OnTheServer, size)) => tally.on_the_server = size,
            Some((Sharing::Carried, size)) => tally.carried = size,
            None if self.replaces => self.to.store().delete(&to.key)?,
            None => {}
        }
        Ok(tally)
    }

    /// Fills one object of the copy with the source's coded chunks.
    fn repack(&self, index: &[i64], source: &Region) -> Result<()> {
        let (objects, grid) = (self.from.objects(), &self.from.metadata.layout.grid);
        let (theirs, chunks) = (objects.chunks()?, self.to.objects().chunks()?);
        let (had_checksum, wants_checksum) = (coding(self.from).1, coding(self.to).1);
        let read = |index: &[i64]| {
            let (cell, mut edits) = (objects.cell(index), Vec::new());
            let Some(shard) = cell.open(source.contains(&cell.span))? else { return Ok(edits) };
            for chunk in cell.chunks().filter(|chunk| chunk.intersection(source).is_some()) {
                let Some(coded) = cell.coded(&shard, &chunk)? else { continue };
                let coded = coded.into_shared();
                // Damage must not be copied over a sound destination, checksum or none.
                let sound = match self.options.overwrite || self.replaces {
                    true => theirs
                        .chain
                        .decode_all(Blob::Shared(coded.clone()), &chunk.dims())
                        .map(drop),
                    false => theirs.chain.check_checksum(Blob::Shared(coded.clone())),
                };
                sound.map_err(|error| error.at(cell.locate()))?;
                let coded = change_checksum(coded, had_checksum, wants_checksum);
                edits.push(Edit { chunk: self.forth(&chunk), whole: true, what: Some(coded) });
            }
            shard.object.confirm().map(|()| edits)
        };
        // Only one object's read is repeated. A replaced array is a conflict too, but it lasts.
        let edits = parallel::map(objects.concurrency(), grid.cells(source), |index| {
            retry_if_replaced(|| read(&index))
        });
        let edits = self.from.confirmed(Some(source), edits)?;
        let (cell, mut edits) =
            (self.to.objects().cell(index), Vec::from_iter(edits.into_iter().flatten()));
        if self.replaces {
            let filled: HashSet<_> = edits.iter().map(|edit| edit.chunk.clone()).collect();
            let absent = cell.chunks().filter(|chunk| !filled.contains(chunk));
            edits.extend(absent.map(|chunk| Edit { chunk, whole: true, what: None }));
        }
        let unchanged =
            |edit: &Edit<Option<bytes::Bytes>>, _| Ok(edit.what.clone().map(Blob::Shared));
        chunks.edit_cell(&cell, &edits, unchanged).map(drop)
    }

    /// Blocks of whole objects of the copy, large enough not to decode the source's chunks many
    /// times over. An object beyond the budget is instead built from several blocks of its chunks.
    fn blocks(&self) -> Grid {
        let mut shape = self.to.metadata.layout.grid.cell_shape();
        let item = self.from.dtype().usual_size();
        let bytes = |shape: &[u64]| shape.iter().copied().fold(item, u64::saturating_mul);
        let (ours, theirs) = (self.from.chunks(), self.to.chunks());
        // Two blocks are under way at least, each both decoded and coded.
        let most = self.options.memory.map_or(BLOCK_BYTES, |all| (all / 4).min(BLOCK_BYTES));
        for axis in 0..shape.len() {
            while bytes(&shape) > most && shape[axis] > theirs[axis] {
                shape[axis] = (shape[axis] / theirs[axis]).div_ceil(2) * theirs[axis];
            }
        }
        for axis in (0..shape.len()).rev() {
            while bytes(&shape) <= most / 2 && shape[axis] < ours[axis] {
                shape[axis] *= 2;
            }
        }
        Grid::regular(&self.to.origin(), &shape)
    }
}

/// The codecs of an array's chunks before any last checksum, and whether there is one.
fn coding(array: &Array) -> (&[Value], bool) {
    let listed = array.metadata.codecs.listed.as_slice();
    match listed.split_last() {
        Some((last, others)) if is_a_checksum(last) => (others, true),
        _ => (listed, false),
    }
}

/// Fills some blocks of a copy. Its stores are the source's and the copy's.
#[derive(Serialize, Deserialize)]
pub struct CopyTask {
    /// The metadata of the source and of the copy, as the driver sees them.
    states: [Value; 2],
    kept: Region,
    span: Region,
    link: bool,
    overwrite: bool,
    memory: Option<u64>,
    replaces: bool,
    stores_padding: bool,
    cells: Vec<Vec<i64>>,
}

impl Task for CopyTask {
    const KIND: &str = "copy";
    type Output = Vec<Tally>;

    fn run(self, stores: &[Store]) -> Result<Vec<Tally>> {
        let [from, to] = [0, 1].map(|at| Array::restore(&stores[at], &self.states[at]));
        let window = Window::new(self.kept, self.span);
        let mut options = CopyOptions::default().link(self.link).overwrite(self.overwrite);
        options.memory = self.memory;
        let transfer = Transfer {
            from: &from?,
            window: &window,
            to: &to?,
            options: &options,
            replaces: self.replaces,
            stores_padding: self.stores_padding,
        };
        let (way, blocks) = transfer.way();
        transfer.fill(way, &blocks, &Vec::from_iter(self.cells.into_iter().map(Dims::from_iter)))
    }
}
