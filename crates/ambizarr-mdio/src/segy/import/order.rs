//! Numbering the traces of a swath that go by their order, as with `cdp=order`.
//!
//! Such a trace has no identity but its bytes. If the dataset has the swath's first trace, and then
//! the same traces for as far as both go, the swath starts there. Otherwise it follows the last trace.

use ambizarr::{ErrorKind, Result};

use super::numbering;
use super::traces::{BLOCK_BYTES, Traces};
use crate::cells::Cells;
use crate::names::{HEADERS, MASK};
use crate::segy::geometry::Geometry;
use crate::segy::survey::axis::Axis;
use crate::segy::survey::grid::EMPTY;
use crate::segy::survey::keys::Keys;

impl Traces<'_> {
    /// Moves the swath's lines along `axis`, which count from 1, to where the swath belongs.
    pub fn continue_order(&self, geometry: &Geometry, keys: &mut Keys, axis: usize) -> Result<()> {
        let (mask, headers) = (self.dataset.variable(MASK)?, self.dataset.variable(HEADERS)?);
        let Some(stored) = self.stored_part(mask.bounds().clone())? else { return Ok(()) };
        let lines = numbering::lines(self.dataset, geometry.template.spatial[axis].name)?;
        let counted: Vec<_> = keys.rows().map(|row| row[axis]).collect();
        let grid = self.survey.grid(keys, &Axis::of_keys(geometry, keys, false), |error| error)?;
        let Some(&first) = grid.traces.iter().filter(|&&trace| trace != EMPTY).min() else {
            return Ok(());
        };
        let (own, mut starts, mut last) = (self.convert(&[first], &mut None)?, Vec::new(), 0);
        let most = self.memory.min(BLOCK_BYTES);
        for block in Cells::new(stored).blocks(self.amplitude, self.cell_bytes(), most, false) {
            let cells = Cells::new(block.clone());
            let line = |cell: usize| lines.get(&cells.coordinates(cell)[axis]).copied();
            let live =
                mask.read_bytes(&block)?.into_iter().enumerate().filter(|&(_, own)| own != 0);
            last = live.filter_map(|(cell, _)| line(cell)).fold(last, i64::max);
            let same = cells_with(&headers.read_bytes(&block)?, &own.records, <[u8]>::eq);
            if !same.is_empty() {
                let alike = cells_with(&self.stored_samples(&block)?, &own.samples, |new, old| {
                    self.are_alike(new, old)
                });
                starts.extend(
                    same.into_iter()
                        .filter(|own| alike.binary_search(own).is_ok())
                        .filter_map(line),
                );
            }
        }
        for start in starts {
            keys.set(axis, counted.iter().map(|line| line + start - counted[0]));
            let axes = numbering::axes(self.dataset, geometry, keys)?;
            let mut grid = self.survey.grid(keys, &axes, |error| error)?;
            match self.drop_known(&mut grid, false, |_| String::new()) {
                Err(error) if error.kind() == ErrorKind::InvalidInput => {}
                outcome => return outcome.map(drop),
            }
        }
        keys.set(axis, counted.iter().map(|line| line + last));
        Ok(())
    }
}

/// The cells whose `stored` bytes are like the `wanted` ones.
fn cells_with(
    stored: &[u8],
    wanted: &[u8],
    are_alike: impl Fn(&[u8], &[u8]) -> bool,
) -> Vec<usize> {
    let cells = stored.chunks(wanted.len()).enumerate();
    cells.filter(|(_, own)| are_alike(wanted, own)).map(|(cell, _)| cell).collect()
}
