use std::ops::Range;
use std::sync::Arc;

use super::{Cuts, Dims, Grid, Region, Slice, indices};
use crate::{Result, ensure};

/// The elements to read or write: on each axis, an increasing sequence of coordinates.
///
/// A [`Region`] converts into one that picks all of its elements.
///
/// ```
/// use ambizarr::{Region, Selection};
/// let selection = Selection::from(Region::new([-4..4, 0..100])?).step(0, 2)?.list(1, &[7, 50])?;
/// assert_eq!(selection.shape(), [4, 2]);
/// # Ok::<(), ambizarr::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Selection {
    /// The box around the picked elements.
    hull: Region,
    picks: Dims<Pick>,
}

#[derive(Clone, Debug)]
enum Pick {
    Every(u64),
    Listed(Arc<[i64]>),
}

/// The share of a selection that lies in one cell of a grid.
#[derive(Clone)]
pub(crate) struct Part {
    pub cell: Dims<i64>,
    /// Which of each axis's picks.
    pub picks: Dims<Range<u64>>,
}

/// A selection cut by a grid: on each axis, the cells that hold a pick, and which picks.
pub(crate) struct Split(Dims<Vec<(i64, Range<u64>)>>);

impl From<Region> for Selection {
    fn from(hull: Region) -> Self {
        Self { picks: Dims::from_elem(Pick::Every(1), hull.rank()), hull }
    }
}

impl From<&Region> for Selection {
    fn from(region: &Region) -> Self {
        region.clone().into()
    }
}

impl From<&Selection> for Selection {
    fn from(selection: &Selection) -> Self {
        selection.clone()
    }
}

impl Selection {
    /// Picks every `step`th coordinate of the region's range on `axis`, from its first.
    pub fn step(mut self, axis: usize, step: u64) -> Result<Self> {
        ensure!(axis < self.picks.len(), InvalidInput, "there is no axis {axis}");
        ensure!(step > 0, InvalidInput, "a step must be positive");
        self.picks[axis] = Pick::Every(step);
        Ok(self)
    }

    /// Picks these coordinates on `axis`, in place of the region's range.
    pub fn list(mut self, axis: usize, coordinates: &[i64]) -> Result<Self> {
        ensure!(axis < self.picks.len(), InvalidInput, "there is no axis {axis}");
        let increasing = coordinates.is_sorted_by(|a, b| a < b);
        ensure!(increasing, InvalidInput, "the coordinates listed for axis {axis} must increase");
        let range = match coordinates {
            [] => self.hull.lower()[axis]..self.hull.lower()[axis],
            [first, ..] => *first..coordinates[coordinates.len() - 1].saturating_add(1),
        };
        self.hull = self.hull.with_range(axis, range)?;
        self.picks[axis] = Pick::Listed(coordinates.into());
        Ok(self)
    }

    /// How many coordinates are picked on each axis.
    pub fn shape(&self) -> Vec<u64> {
        self.all().iter().map(|picks| picks.end).collect()
    }

    /// Boxes that hold the picked elements. They skip what the selection skips on the first `axes`
    /// axes, and span its picks on the others.
    pub fn boxes(&self, axes: usize) -> Vec<Region> {
        let mut boxes = Vec::from_iter((!self.hull.is_empty()).then(|| self.hull.clone()));
        for (axis, picks) in self.all().into_iter().enumerate().take(axes) {
            let picked: Vec<_> = picks.map(|pick| self.coordinate(axis, pick)).collect();
            let runs =
                picked.chunk_by(|a, b| a + 1 == *b).map(|run| run[0]..run[run.len() - 1] + 1);
            boxes = runs
                .flat_map(|run| boxes.iter().map(move |own| own.with(axis, run.clone())))
                .collect();
        }
        boxes
    }

    pub(crate) fn hull(&self) -> &Region {
        &self.hull
    }

    /// The selection as a box, if it skips nothing.
    pub(crate) fn as_region(&self) -> Option<&Region> {
        self.picks.iter().all(|pick| matches!(pick, Pick::Every(1))).then_some(&self.hull)
    }

    /// Every pick of each axis.
    pub(crate) fn all(&self) -> Dims<Range<u64>> {
        self.within(&self.hull)
    }

    /// The picks of each axis that lie in `region`.
    pub(crate) fn within(&self, region: &Region) -> Dims<Range<u64>> {
        let picks = |(axis, range): (_, Range<_>)| {
            self.count_below(axis, range.start)..self.count_below(axis, range.end)
        };
        region.ranges().enumerate().map(picks).collect()
    }

    /// Cuts some of the picks by `grid`. Cells that hold none cost nothing.
    pub(crate) fn split(&self, grid: &Grid, picks: &[Range<u64>]) -> Split {
        let cut = |axis: usize, cuts: &Cuts| {
            let Range { mut start, end } = picks[axis];
            let mut cells = Vec::new();
            while start < end {
                let cell = cuts.cell(self.coordinate(axis, start));
                let next = self.count_below(axis, cuts.span(cell).end).min(end);
                cells.push((cell, start..next));
                start = next;
            }
            cells
        };
        Split(grid.0.iter().enumerate().map(|(axis, cuts)| cut(axis, cuts)).collect())
    }

    /// Calls `visit` for each evenly spaced block of `picks`, with its place in a chunk that
    /// starts at `corner`, and its place among those picks.
    pub(crate) fn for_each_block(
        &self,
        picks: &[Range<u64>],
        corner: &[i64],
        mut visit: impl FnMut(&[Slice], &[Slice]),
    ) {
        let runs: Dims<_> =
            (0..picks.len()).map(|axis| self.runs(axis, &picks[axis], corner[axis])).collect();
        for block in indices(runs.iter().map(|runs| runs.len()).collect()) {
            let (in_chunk, in_picks): (Dims<_>, Dims<_>) =
                block.iter().zip(&runs).map(|(&run, runs)| runs[run]).unzip();
            visit(&in_chunk, &in_picks);
        }
    }

    /// The box around `picks`, of which there are some on every axis.
    pub(crate) fn hull_of(&self, picks: &[Range<u64>]) -> Region {
        Region::of(picks.iter().enumerate().map(|(axis, picks)| {
            self.coordinate(axis, picks.start)..self.coordinate(axis, picks.end - 1) + 1
        }))
    }

    fn runs(&self, axis: usize, picks: &Range<u64>, corner: i64) -> Runs {
        let run = |first: u64, step: u64, count: usize| {
            let start = (self.coordinate(axis, first) - corner) as usize;
            let step = if count > 1 { step as usize } else { 1 };
            (Slice { start, step, count }, Slice::dense((first - picks.start) as usize, count))
        };
        match &self.picks[axis] {
            Pick::Every(step) => {
                [run(picks.start, *step, (picks.end - picks.start) as usize)].into()
            }
            Pick::Listed(list) => {
                let mut first = picks.start;
                let listed = &list[picks.start as usize..picks.end as usize];
                let runs = listed.chunk_by(|a, b| a + 1 == *b).map(|neighbours| {
                    first += neighbours.len() as u64;
                    run(first - neighbours.len() as u64, 1, neighbours.len())
                });
                runs.collect()
            }
        }
    }

    fn coordinate(&self, axis: usize, pick: u64) -> i64 {
        match &self.picks[axis] {
            Pick::Every(step) => self.hull.lower()[axis].wrapping_add_unsigned(pick * step),
            Pick::Listed(list) => list[pick as usize],
        }
    }

    fn count_below(&self, axis: usize, x: i64) -> u64 {
        let Range { start, end } = self.hull.range(axis);
        match &self.picks[axis] {
            Pick::Every(step) => x.clamp(start, end).abs_diff(start).div_ceil(*step),
            Pick::Listed(list) => list.partition_point(|&picked| picked < x) as u64,
        }
    }
}

type Runs = smallvec::SmallVec<[(Slice, Slice); 1]>;

impl Split {
    /// The number of picks in each cell of each axis.
    pub fn lengths(&self) -> Dims<Vec<usize>> {
        let length = |(_, picks): &(i64, Range<u64>)| (picks.end - picks.start) as usize;
        self.0.iter().map(|cells| cells.iter().map(length).collect()).collect()
    }

    pub fn count(&self) -> usize {
        self.0.iter().fold(1, |count, cells| count.saturating_mul(cells.len()))
    }

    /// The parts, in C order.
    pub fn parts(self) -> impl Iterator<Item = Part> {
        indices(self.0.iter().map(Vec::len).collect()).map(move |at| {
            let (cell, picks) =
                at.iter().zip(&self.0).map(|(&at, cells)| cells[at].clone()).unzip();
            Part { cell, picks }
        })
    }
}
