//! Finding a block's bytes in a flat file.

use std::ops::Range;

use ambizarr::Region;

/// The most elements that are moved between a file and an array at a time, in bytes.
pub(crate) const BLOCK_BYTES: u64 = 128 << 20;

/// The axes of a flat buffer, innermost first.
pub(crate) struct Order(Vec<usize>);

impl Order {
    pub fn new(rank: usize, fortran: bool) -> Self {
        Self(if fortran { (0..rank).collect() } else { (0..rank).rev().collect() })
    }

    /// C order in which these axes come last. The others must have length 1.
    pub fn ending_with(rank: usize, axes: impl DoubleEndedIterator<Item = usize>) -> Self {
        let mut order: Vec<_> = axes.rev().collect();
        order.extend((0..rank).filter(|axis| !order.contains(axis)).collect::<Vec<_>>());
        Self(order)
    }

    pub fn strides(&self, region: &Region, item: usize) -> Vec<isize> {
        let (shape, mut stride) = (region.shape(), item as isize);
        let mut strides = vec![0; shape.len()];
        for &axis in &self.0 {
            strides[axis] = stride;
            stride = stride.saturating_mul(shape[axis] as isize);
        }
        strides
    }

    /// The elements of `block`, which are in C order, in this order.
    pub fn arrange(&self, bytes: Vec<u8>, block: &Region, item: usize) -> Vec<u8> {
        let (shape, strides) = (block.shape(), Self::new(block.rank(), false).strides(block, item));
        let mut axes: Vec<_> = self.0.iter().copied().filter(|&axis| shape[axis] > 1).collect();
        // The innermost axes that are in place already move as one run.
        let mut run = item;
        while axes.first().is_some_and(|&axis| strides[axis] as usize == run) {
            run *= shape[axes.remove(0)] as usize;
        }
        let Some((&inner, outer)) = axes.split_first() else { return bytes };
        let mut arranged = Vec::with_capacity(bytes.len());
        for line in 0..outer.iter().map(|&axis| shape[axis]).product() {
            let step = |(rest, offset): (u64, usize), &axis: &usize| {
                (
                    rest / shape[axis],
                    offset + (rest % shape[axis]) as usize * strides[axis] as usize,
                )
            };
            let first = outer.iter().fold((line, 0), step).1;
            for at in 0..shape[inner] as usize {
                arranged.extend_from_slice(&bytes[first + at * strides[inner] as usize..][..run]);
            }
        }
        arranged
    }

    /// Each contiguous run of `block`: its offset in a buffer of `whole`, and its bytes in its own.
    pub fn runs(
        &self,
        whole: &Region,
        block: &Region,
        item: usize,
    ) -> impl Iterator<Item = (u64, Range<usize>)> {
        let (strides, shape) = (self.strides(whole, item), block.shape());
        let merged =
            self.0.iter().take_while(|&&axis| block.range(axis) == whole.range(axis)).count();
        let (inner, outer) = self.0.split_at(self.0.len().min(merged + 1));
        let length = inner.iter().map(|&axis| shape[axis] as usize).product::<usize>() * item;
        let first: u64 = self
            .0
            .iter()
            .map(|&axis| block.lower()[axis].abs_diff(whole.lower()[axis]) * strides[axis] as u64)
            .sum();
        (0..outer.iter().map(|&axis| shape[axis]).product()).map(move |run: u64| {
            let step = |(rest, offset), &axis: &usize| {
                (rest / shape[axis], offset + rest % shape[axis] * strides[axis] as u64)
            };
            (
                outer.iter().fold((run, first), step).1,
                run as usize * length..(run as usize + 1) * length,
            )
        })
    }
}
