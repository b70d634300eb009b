//! A box of trace cells, numbered in C order.

use std::ops::Range;

use ambizarr::{Array, Region, Result};

pub(crate) struct Cells {
    /// At least one axis.
    pub bounds: Region,
}

/// A box of cells, with all of each trace's samples.
pub(crate) fn with_all_samples(cells: &Region, amplitude: &Array) -> Result<Region> {
    Region::new(cells.ranges().chain(amplitude.bounds().ranges().skip(cells.rank())))
}

impl Cells {
    pub fn new(bounds: Region) -> Self {
        Self { bounds }
    }

    pub fn row_length(&self) -> usize {
        self.bounds.shape()[self.bounds.rank() - 1] as usize
    }

    pub fn number(&self, coordinates: impl Iterator<Item = i64>) -> usize {
        let nest = |number, (at, range): (i64, Range<i64>)| {
            number * (range.end - range.start) + at - range.start
        };
        coordinates.zip(self.bounds.ranges()).fold(0, nest) as usize
    }

    pub fn coordinates(&self, number: usize) -> Vec<i64> {
        let (mut coordinates, mut rest) = (self.bounds.lower().to_vec(), number as u64);
        for (at, length) in coordinates.iter_mut().zip(self.bounds.shape()).rev() {
            *at += (rest % length) as i64;
            rest /= length;
        }
        coordinates
    }

    /// The cells of `block`, row by row.
    pub fn rows(&self, block: &Region) -> Vec<Range<usize>> {
        let (inner, count) = (Self::new(block.clone()), block.size() as usize);
        let row = |first| {
            let start = self.number(inner.coordinates(first).into_iter());
            start..start + inner.row_length()
        };
        (0..count).step_by(inner.row_length().max(1)).map(row).collect()
    }

    /// The box of some neighbouring cells of one row.
    pub fn region(&self, cells: &Range<usize>) -> Result<Region> {
        let mut shape = vec![1; self.bounds.rank()];
        shape[self.bounds.rank() - 1] = cells.len() as u64;
        Region::at(&self.coordinates(cells.start), &shape)
    }

    /// Blocks of about `most_bytes` that end on the amplitude's objects if they are `to_write`, and
    /// otherwise on its chunks.
    pub fn blocks(
        &self,
        amplitude: &Array,
        cell_bytes: usize,
        most_bytes: u64,
        to_write: bool,
    ) -> impl Iterator<Item = Region> + use<> {
        let unit = amplitude.shards().filter(|_| to_write).unwrap_or_else(|| amplitude.chunks());
        self.bounds.blocks(
            &amplitude.origin(),
            &[&unit[..self.bounds.rank()]],
            most_bytes / cell_bytes as u64,
        )
    }
}
