//! A file's bytes, read at offsets that the file itself claims, and so checked against its size.

use std::cmp::Reverse;
use std::sync::Arc;

use ambizarr::internal::input::Input;
use ambizarr::{Result, ensure};
use openreadout_core::source::ByteSource;

use super::namespace;
use crate::error::damaged;

#[derive(Clone, Debug)]
pub(super) struct Source {
    pub bytes: Arc<dyn ByteSource>,
    pub size: u64,
}

impl Source {
    pub fn new(bytes: Arc<dyn ByteSource>) -> Result<Self> {
        Ok(Self { size: bytes.size()?, bytes })
    }

    pub fn open(path: &Input) -> Result<Self> {
        Self::new(namespace::of(path).source(path)?)
    }

    /// Refuses a file that ends before `length` bytes from `offset`.
    pub fn check_holds(&self, offset: u64, length: u64) -> Result<()> {
        let (size, end) = (self.size, offset.saturating_add(length));
        ensure!(end <= size, damaged(format_args!("it has {size} bytes, and needs {end}")));
        Ok(())
    }

    pub fn read(&self, offset: u64, length: u64) -> Result<Vec<u8>> {
        self.check_holds(offset, length)?;
        let mut bytes = vec![0; length as usize];
        self.bytes.read_exact_at(offset, &mut bytes)?;
        Ok(bytes)
    }

    /// A box of items in C order. Each axis is a length, and a stride in the file in bytes.
    pub fn gather(&self, first: u64, axes: [(u64, u64); 3], item: u64) -> Result<Vec<u8>> {
        let total = axes.iter().fold(item, |total, axis| total.saturating_mul(axis.0));
        self.check_holds(first, total)?;
        let packed = [axes[1].0 * axes[2].0 * item, axes[2].0 * item, item];
        if axes.iter().zip(packed).all(|(&(length, stride), own)| length == 1 || stride == own) {
            return self.read(first, total);
        }
        // Each read runs along the axis whose items lie closest together in the file.
        let mut order = [0, 1, 2].map(|axis| (axes[axis].0, axes[axis].1, packed[axis] as usize));
        order.sort_by_key(|&(length, stride, _)| (length > 1, Reverse(stride)));
        let [outer, middle, (count, stride, step)] = order;
        let (mut gathered, size) = (vec![0; total as usize], item as usize);
        for (i, j) in (0..outer.0).flat_map(|i| (0..middle.0).map(move |j| (i, j))) {
            let run = self.read(first + i * outer.1 + j * middle.1, (count - 1) * stride + item)?;
            let into = &mut gathered[i as usize * outer.2 + j as usize * middle.2..];
            if (stride, step) == (item, size) {
                into[..run.len()].copy_from_slice(&run);
                continue;
            }
            for (from, to) in run.chunks(stride.max(item) as usize).zip(into.chunks_mut(step)) {
                to[..size].copy_from_slice(&from[..size]);
            }
        }
        Ok(gathered)
    }
}

/// The little-endian integer of `N` bytes at `at`, in a header that is known to hold it.
pub(super) fn little<const N: usize>(header: &[u8], at: usize) -> u64 {
    header[at..at + N].iter().rev().fold(0, |value, &byte| value << 8 | u64::from(byte))
}
