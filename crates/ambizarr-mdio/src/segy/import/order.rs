//! Numbering the traces of a swath that go by their order, as with `cdp=order`.
//!
//! Such a trace has no identity but its bytes. If the dataset has the swath's first trace, and then
//! the same traces for as far as both go, the swath starts there. Otherwise it follows the last trace.

use ambizarr::{ErrorKind, Result, ensure};

use super::known::identity;
use super::numbering;
use super::traces::{BLOCK_BYTES, Traces};
use crate::cells::Cells;
use crate::names::{HEADERS, MASK};
use crate::segy::geometry::Geometry;
use crate::segy::survey::axis::Axis;
use crate::segy::survey::grid::EMPTY;
use crate::segy::survey::keys::Keys;

/// Where the dataset has a trace of the swath.
#[derive(Default)]
struct Found {
    lines: Vec<i64>,
    /// Whether its samples show that it is that very trace, as those of a blank one do not.
    is_certain: bool,
    /// The dataset's last line that has a live trace.
    last: i64,
}

impl Traces<'_> {
    /// Moves the swath's lines along `axis`, which count from 1, to where the swath belongs.
    pub fn continue_order(&self, geometry: &Geometry, keys: &mut Keys, axis: usize) -> Result<()> {
        let counted: Vec<_> = keys.rows().map(|row| row[axis]).collect();
        let grid = self.survey.grid(keys, &Axis::of_keys(geometry, keys, false), |error| error)?;
        let live = || grid.traces.iter().copied().filter(|&trace| trace != EMPTY);
        let Some((first, last)) = live().min().zip(live().max()) else { return Ok(()) };
        let start = self.find_stored(first, geometry, axis)?;
        for start in &start.lines {
            keys.set(axis, counted.iter().map(|line| line + start - counted[0]));
            let axes = numbering::axes(self.dataset, geometry, keys)?;
            let mut grid = self.survey.grid(keys, &axes, |error| error)?;
            match self.drop_known(&mut grid, false, |_| String::new()) {
                Err(error) if error.kind() == ErrorKind::InvalidInput => {}
                outcome => return outcome.map(drop),
            }
        }
        ensure!(
            !start.is_certain && !self.find_stored(last, geometry, axis)?.is_certain,
            InvalidInput,
            "{} is in {} already, but the traces beside it are not, and their order alone gives \
             them no place; leave the overlap out, or import the line again",
            self.survey.describe(if start.is_certain { first } else { last }),
            self.dataset.store()
        );
        keys.set(axis, counted.iter().map(|line| line + start.last));
        Ok(())
    }

    fn find_stored(&self, trace: u32, geometry: &Geometry, axis: usize) -> Result<Found> {
        let (mask, headers) = (self.dataset.variable(MASK)?, self.dataset.variable(HEADERS)?);
        let Some(stored) = self.stored_part(mask.bounds().clone())? else {
            return Ok(Found::default());
        };
        let lines = numbering::lines(self.dataset, geometry.template.spatial[axis].name)?;
        let (own, mut same, mut last) = (self.convert(&[trace], &mut None)?, Vec::new(), 0);
        let most = self.memory.min(BLOCK_BYTES);
        for block in Cells::new(stored).blocks(self.amplitude, self.cell_bytes(), most, false) {
            let cells = Cells::new(block.clone());
            let line = |cell: usize| lines.get(&cells.coordinates(cell)[axis]).copied();
            let live =
                mask.read_bytes(&block)?.into_iter().enumerate().filter(|&(_, own)| own != 0);
            last = live.filter_map(|(cell, _)| line(cell)).fold(last, i64::max);
            let records = headers.read_bytes(&block)?;
            let with_header =
                cells_with(&records, &own.records, |new, old| identity(new) == identity(old));
            if with_header.is_empty() {
                continue;
            }
            let alike = cells_with(&self.stored_samples(&block)?, &own.samples, |new, old| {
                self.are_alike(new, old)
            });
            for cell in with_header.into_iter().filter(|own| alike.binary_search(own).is_ok()) {
                let has_its_numbers = records[cell * own.records.len()..].starts_with(&own.records);
                same.extend(line(cell).map(|line| (line, has_its_numbers)));
            }
        }
        let samples = self.amplitude.dtype().to_f64(&own.samples).unwrap_or_default();
        let is_certain =
            same.len() == 1 && samples.windows(2).any(|pair| (pair[0] - pair[1]).abs() > 0.0);
        // Only their sequence numbers tell blank or repeated traces apart.
        same.retain(|&(_, has_its_numbers)| is_certain || has_its_numbers);
        Ok(Found { lines: same.into_iter().map(|(line, _)| line).collect(), is_certain, last })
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
