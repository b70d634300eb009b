//! Vectors that go round between a producer and its batches.

use std::fmt;
use std::sync::{Arc, Mutex};

use super::pool::LongJob;
use crate::support::parallel::lock;

/// Spares a long job the page faults of fresh memory. It keeps only vectors of the largest size
/// that it has lent, and no more than it has lent. Clones share them.
#[derive(Clone, Default)]
pub struct Spares(Arc<Mutex<Stock>>);

impl fmt::Debug for Spares {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Spares({} free)", lock(&self.0).free.len())
    }
}

#[derive(Default)]
struct Stock {
    /// From the first vector on, the buffers of the coding go round too.
    job: Option<LongJob>,
    capacity: usize,
    lent: usize,
    free: Vec<Vec<u8>>,
}

impl Spares {
    /// So many zeros.
    pub fn zeroed(&self, length: usize) -> Vec<u8> {
        // Fresh pages are touched here, since within a read each takes a lock of the whole process.
        let mut zeros = self.take(length).unwrap_or_else(|| Vec::with_capacity(length));
        zeros.resize(length, 0);
        zeros
    }

    /// A copy of some bytes.
    pub fn copy_of(&self, bytes: &[u8]) -> Vec<u8> {
        let mut copy = self.take(bytes.len()).unwrap_or_else(|| Vec::with_capacity(bytes.len()));
        copy.extend_from_slice(bytes);
        copy
    }

    /// An empty vector with room for so many bytes, if there is one.
    fn take(&self, length: usize) -> Option<Vec<u8>> {
        let mut stock = lock(&self.0);
        if length > stock.capacity {
            let job = Some(stock.job.take().unwrap_or_default());
            *stock = Stock { job, capacity: length, ..Stock::default() };
        }
        // A batch counts a vector by its length, so little of one may go unused.
        let fits = length >= stock.capacity - stock.capacity / 8;
        stock.lent += usize::from(fits);
        let mut spare = stock.free.pop().filter(|_| fits)?;
        spare.clear();
        Some(spare)
    }

    /// Keeps a vector for the next that is asked for, or drops it.
    pub fn take_back(&self, used: Vec<u8>) {
        let mut stock = lock(&self.0);
        if stock.lent > 0 && used.capacity() == stock.capacity {
            stock.lent -= 1;
            stock.free.push(used);
        }
    }
}

#[test]
fn a_spare_is_wiped_and_strangers_are_not_kept() {
    let spares = Spares::default();
    let mut first = spares.zeroed(64);
    let address = first.as_ptr();
    first.fill(7);
    spares.take_back(first);
    spares.take_back(vec![1; 64]);
    assert_eq!(lock(&spares.0).free.len(), 1);
    let second = spares.zeroed(60);
    assert_eq!((second.as_ptr(), &second[..]), (address, &[0; 60][..]));
}
