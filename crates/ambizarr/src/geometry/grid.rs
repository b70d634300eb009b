use std::ops::Range;
use std::sync::Arc;

use super::{Dims, Region};

/// Where one axis is cut into cells. Cell 0 starts at `origin`.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Cuts {
    pub origin: i64,
    /// The first run goes on for ever downwards, and the last upwards. So one run is a regular
    /// grid, and a rectilinear one can be appended to.
    runs: Arc<[Run]>,
}

/// Neighbouring cells of one length.
#[derive(Clone, Copy, Debug, PartialEq)]
struct Run {
    length: u64,
    first_cell: i128,
    /// From the origin to the first cell.
    offset: i128,
}

impl Cuts {
    pub fn regular(origin: i64, length: u64) -> Self {
        Self::listed(origin, &[(length, 1)])
    }

    /// From at least one `(length, count)` pair.
    pub fn listed(origin: i64, edges: &[(u64, u64)]) -> Self {
        let (mut first_cell, mut offset) = (0, 0);
        let runs = edges.iter().map(|&(length, count)| {
            let run = Run { length, first_cell, offset };
            first_cell += i128::from(count);
            offset += i128::from(length) * i128::from(count);
            run
        });
        Self { origin, runs: runs.collect() }
    }

    /// The length of each run of cells.
    pub fn lengths(&self) -> impl Iterator<Item = u64> + '_ {
        self.runs.iter().map(|run| run.length)
    }

    pub fn longest(&self) -> u64 {
        self.lengths().max().unwrap_or(1)
    }

    /// The cell that holds coordinate `x`.
    pub fn cell(&self, x: i64) -> i64 {
        let offset = i128::from(x) - i128::from(self.origin);
        let run = self.last_run(|run| run.offset <= offset);
        saturate(run.first_cell + (offset - run.offset).div_euclid(run.length.into()))
    }

    /// The cells that hold any of `range`.
    pub fn cells(&self, range: Range<i64>) -> Range<i64> {
        if range.is_empty() {
            return 0..0;
        }
        self.cell(range.start)..self.cell(range.end - 1).saturating_add(1)
    }

    /// The coordinates of a cell. Those of an absurd one, named by a stray key, saturate.
    pub fn span(&self, cell: i64) -> Range<i64> {
        let run = self.last_run(|run| run.first_cell <= cell.into());
        let length = i128::from(run.length);
        let start = run.offset + (i128::from(cell) - run.first_cell) * length;
        let start = start + i128::from(self.origin);
        saturate(start)..saturate(start + length)
    }

    fn last_run(&self, starts_before: impl Fn(&Run) -> bool) -> Run {
        self.runs[self.runs.partition_point(starts_before).saturating_sub(1)]
    }
}

fn saturate(value: i128) -> i64 {
    value.clamp(i64::MIN.into(), i64::MAX.into()) as i64
}

/// The cuts of every axis.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Grid(pub Vec<Cuts>);

impl Grid {
    pub fn regular(origin: &[i64], shape: &[u64]) -> Self {
        Self(origin.iter().zip(shape).map(|(&at, &length)| Cuts::regular(at, length)).collect())
    }

    pub fn origin(&self) -> Vec<i64> {
        self.0.iter().map(|cuts| cuts.origin).collect()
    }

    /// The shape of the largest cell.
    pub fn cell_shape(&self) -> Vec<u64> {
        self.0.iter().map(Cuts::longest).collect()
    }

    pub fn span(&self, cell: &[i64]) -> Region {
        Region::of(self.0.iter().zip(cell).map(|(cuts, &cell)| cuts.span(cell)))
    }

    /// The box of cell indices that hold any of `region`.
    pub fn cell_box(&self, region: &Region) -> Region {
        Region::of(self.0.iter().zip(region.ranges()).map(|(cuts, range)| cuts.cells(range)))
    }

    /// Each cell that holds any of `region`, in C order.
    pub fn cells(&self, region: &Region) -> impl Iterator<Item = Dims<i64>> + use<> {
        let cells = self.cell_box(region);
        super::indices(cells.dims().iter().map(|&count| count as usize).collect()).map(move |at| {
            at.iter().zip(cells.lower()).map(|(&at, &first)| first + at as i64).collect()
        })
    }

    /// Whether it would line up with a regular grid at `origin`, were the point `at` moved.
    pub fn lines_up(&self, at: &[i64], moved_to: &[i64], origin: &[i64]) -> bool {
        self.0.iter().enumerate().all(|(axis, cuts)| {
            let phase = |at: i64, origin: i64| {
                (i128::from(at) - i128::from(origin)).rem_euclid(cuts.longest().into())
            };
            cuts.lengths().all(|length| length == cuts.longest())
                && phase(at[axis], cuts.origin) == phase(moved_to[axis], origin[axis])
        })
    }

    /// `region` widened to whole cells.
    pub fn round_out(&self, region: &Region) -> Region {
        Region::of(self.0.iter().zip(region.ranges()).map(|(cuts, range)| {
            cuts.span(cuts.cell(range.start)).start..cuts.span(cuts.cell(range.end - 1)).end
        }))
    }
}
