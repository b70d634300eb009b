//! Which trace goes to each cell.

use ambizarr::{Error, Region, Remedy, Result, error};

use super::axis::Axis;
use super::files::Survey;
use super::keys::{Column, Keys, Numbering};
use crate::cells::Cells;
use crate::segy::geometry::Geometry;

pub(crate) const EMPTY: u32 = u32::MAX;

pub(crate) struct Grid {
    pub cells: Cells,
    /// The trace in each cell, or [`EMPTY`].
    pub traces: Vec<u32>,
    /// The cells of dead traces, which are empty in `traces`, and those traces.
    pub dead: Vec<(usize, u32)>,
}

impl Survey {
    /// Each trace's lines. A failure that other options might mend comes `with_advice`.
    pub fn keys(
        &self,
        geometry: &Geometry,
        numbering: &Numbering,
        with_dead: bool,
        with_advice: impl Fn(Error) -> Error,
    ) -> Result<Keys> {
        let mut keys = Keys::read(self, geometry, numbering, with_dead)?;
        keys.check_dense(self, geometry).map_err(with_advice)?;
        keys.count_traces(geometry);
        Ok(keys)
    }

    /// The lines, axes and grid of a new dataset.
    pub fn new_grid(
        &self,
        geometry: &Geometry,
        fill_gaps: bool,
        with_advice: impl Fn(Error) -> Error,
    ) -> Result<(Keys, Vec<Axis>, Grid)> {
        let keys = self.keys(geometry, &Numbering::default(), true, &with_advice)?;
        let axes = Axis::of_keys(geometry, &keys, fill_gaps);
        let grid = self.grid(&keys, &axes, with_advice)?;
        Ok((keys, axes, grid))
    }

    pub fn grid(
        &self,
        keys: &Keys,
        axes: &[Axis],
        with_advice: impl Fn(Error) -> Error,
    ) -> Result<Grid> {
        let place = |(axis, column): (&Axis, &Column)| {
            column.lines.numbers.iter().map(|&line| axis.coordinate(line)).collect()
        };
        let in_file = |error: Error| error.at(self.files[0].path.display());
        let coordinates: Vec<Vec<i64>> =
            axes.iter().zip(&keys.columns).map(place).collect::<Result<_>>().map_err(in_file)?;
        let cells = Cells::new(Region::new(
            coordinates.iter().map(|axis| axis[0]..axis[axis.len() - 1] + 1),
        )?);
        let count = cells.bounds.size();
        if count > keys.max_cells {
            return Err(in_file(
                error!(
                    InvalidInput,
                    "with its gaps filled, the grid is too sparse: {count} cells for {} traces",
                    self.traces
                )
                .suggest("check {}", [Remedy::option("header")]),
            ));
        }
        let mut traces = vec![EMPTY; count as usize];
        for (trace, own) in keys.census.traces().zip(keys.rows()) {
            let at = |axis: usize| {
                coordinates[axis]
                    [keys.columns[axis].lines.numbers.partition_point(|&line| line < own[axis])]
            };
            let other =
                std::mem::replace(&mut traces[cells.number((0..axes.len()).map(at))], trace);
            if other != EMPTY {
                let cell: Vec<_> = axes
                    .iter()
                    .zip(own)
                    .map(|(axis, line)| format!("{} {}", axis.name, axis.describe(*line)))
                    .collect();
                let error = error!(
                    InvalidInput,
                    "duplicate traces at {}: {} and {}",
                    cell.join(", "),
                    self.describe(other),
                    self.describe(trace)
                );
                let is_one_file = self.find(other).0 == self.find(trace).0;
                return Err(if is_one_file {
                    with_advice(error)
                } else {
                    error.suggest(
                        "import files that overlap in turn, with {}",
                        [Remedy::switch("add")],
                    )
                });
            }
        }
        let is_dead = |(_, trace): &(usize, u32)| keys.census.dead.binary_search(trace).is_ok();
        let dead: Vec<_> = traces.iter().copied().enumerate().filter(is_dead).collect();
        dead.iter().for_each(|&(cell, _)| traces[cell] = EMPTY);
        Ok(Grid { cells, traces, dead })
    }
}
