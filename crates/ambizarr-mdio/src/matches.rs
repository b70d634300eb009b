//! Selecting cells by equality on variables of any rank.

use ambizarr::{Region, Result, ensure, error};

use crate::Dataset;
use crate::selector::as_stored;

const MAX_CELLS: usize = 1 << 32;

/// The cells at which some variables hold given values. They need not form a box.
#[derive(Clone, Debug)]
pub struct Matches {
    dataset: Dataset,
    dimensions: Vec<String>,
    /// Neighbouring cells along the last dimension.
    runs: Vec<Region>,
}

impl Dataset {
    /// The selected cells, over the dimensions of these variables, at which each holds its value.
    pub fn matching(&self, conditions: &[(&str, f64)]) -> Result<Matches> {
        let arrays: Vec<_> =
            conditions.iter().map(|(name, _)| self.layout_of(name)).collect::<Result<_>>()?;
        let mut dimensions = self.dimensions();
        dimensions.retain(|name| arrays.iter().any(|array| array.axis(name.as_str()).is_ok()));
        ensure!(
            !dimensions.is_empty(),
            InvalidInput,
            "matching needs a variable with a named dimension"
        );
        let axes: Vec<_> =
            dimensions.iter().map(|name| self.coordinates(name)).collect::<Result<_>>()?;
        let cells = axes
            .iter()
            .try_fold(1usize, |cells, axis| cells.checked_mul(axis.len()))
            .filter(|cells| *cells <= MAX_CELLS);
        let cells = cells.ok_or_else(|| {
            error!(InvalidInput, "{dimensions:?} span over 2^32 cells; select a part first")
        })?;
        let position = |cell: usize, axis: usize| {
            cell / axes[axis + 1..].iter().map(Vec::len).product::<usize>() % axes[axis].len()
        };
        let mut found: Option<Vec<usize>> = None;
        for (&(name, wanted), array) in conditions.iter().zip(arrays) {
            let variable = self.variable(name)?;
            let (values, wanted) = (self.own_values(name)?, as_stored(wanted, variable));
            let own: Option<Vec<_>> = array
                .dimension_names()
                .iter()
                .map(|own| dimensions.iter().position(|name| Some(name) == own.as_ref()))
                .collect();
            let own = own.ok_or_else(|| {
                error!(InvalidInput, "{}: has a dimension without a name", array.store())
            })?;
            let holds = |&cell: &usize| {
                values[own.iter().fold(0, |at, &axis| at * axes[axis].len() + position(cell, axis))]
                    == wanted
            };
            let left: Vec<_> = match found {
                Some(found) => found.into_iter().filter(holds).collect(),
                None => (0..cells).filter(holds).collect(),
            };
            ensure!(
                !left.is_empty(),
                NotFound,
                "{}: no selected cell holds {wanted}",
                variable.store()
            );
            found = Some(left);
        }
        let last = axes.len() - 1;
        let at = |cell, axis: usize| axes[axis][position(cell, axis)];
        let follows = |a: &usize, b: &usize| {
            a + 1 == *b && position(*b, last) > 0 && at(*a, last) + 1 == at(*b, last)
        };
        let run = |cells: &[usize]| {
            Region::new(
                (0..=last).map(|axis| at(cells[0], axis)..at(cells[cells.len() - 1], axis) + 1),
            )
        };
        let runs = found.unwrap_or_default().chunk_by(follows).map(run).collect::<Result<_>>()?;
        Ok(Matches { dataset: self.clone(), dimensions, runs })
    }
}

impl Matches {
    /// The dimensions that the cells lie in.
    pub fn dimensions(&self) -> &[String] {
        &self.dimensions
    }

    /// The cells, as runs along the last dimension.
    pub fn runs(&self) -> &[Region] {
        &self.runs
    }

    /// Orders the runs, stably, by the first value of a variable in each.
    pub fn sorted_by(&self, variable: &str) -> Result<Self> {
        let key = |run: &Region| {
            Ok((
                self.within(run)?.numbers(variable)?.first().copied().unwrap_or(f64::NAN),
                run.clone(),
            ))
        };
        let mut keyed: Vec<_> = self.runs.iter().map(key).collect::<Result<_>>()?;
        keyed.sort_by(|a, b| a.0.total_cmp(&b.0));
        Ok(Self { runs: keyed.into_iter().map(|(_, run)| run).collect(), ..self.clone() })
    }

    /// A variable at each cell in turn: the shape of the result, whose first axis counts the cells,
    /// and its bytes. The matched dimensions that it has must come first in it.
    pub fn read_bytes(&self, variable: &str) -> Result<(Vec<u64>, Vec<u8>)> {
        let array = self.dataset.variable(variable)?;
        let is_matched =
            |name: &&Option<String>| self.dimensions.iter().any(|own| Some(own) == name.as_ref());
        let leading = array.dimension_names().iter().take_while(is_matched).count();
        ensure!(
            array.dimension_names().iter().filter(is_matched).count() == leading,
            InvalidInput,
            "{}: must have {:?} before its other dimensions",
            array.store(),
            self.dimensions
        );
        let has_last = array.axis(self.dimensions[self.dimensions.len() - 1].as_str()).is_ok();
        let (mut cells, mut bytes) = (0, Vec::new());
        for run in &self.runs {
            let length: u64 = run.size();
            bytes.extend(
                array.read_bytes(self.within(run)?.selection(variable)?)?.repeat(if has_last {
                    1
                } else {
                    length as usize
                }),
            );
            cells += length;
        }
        Ok(([&[cells], &self.dataset.selection(variable)?.shape()[leading..]].concat(), bytes))
    }

    fn within(&self, run: &Region) -> Result<Dataset> {
        self.dimensions
            .iter()
            .zip(run.ranges())
            .try_fold(self.dataset.clone(), |dataset, (name, range)| dataset.isel(name, range))
    }
}
