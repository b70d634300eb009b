//! Elements of variable length: the `vlen-utf8` and `vlen-bytes` codecs.
//!
//! The engine moves only elements of one size. So each read or write keeps a table of the strings
//! that it meets, and in memory an element is the 8-byte number of its string in that table. Equal
//! strings get equal numbers, so everything else treats them as it does integers.

use std::sync::Mutex;

use indexmap::IndexSet;

use crate::support::limits;
use crate::support::parallel::lock;
use crate::{Result, ensure, error};

/// The fill value is number 0.
pub(crate) struct Strings(Mutex<IndexSet<Box<[u8]>>>);

impl Strings {
    pub const ITEM: usize = size_of::<u64>();

    pub(super) fn new(fill: &[u8]) -> Self {
        Self(Mutex::new([fill.into()].into()))
    }

    pub(super) fn fresh(&self) -> Self {
        Self::new(&lock(&self.0)[0])
    }

    /// The elements that stand for `strings`.
    pub fn intern<'a>(&self, strings: impl Iterator<Item = &'a [u8]>) -> Vec<u8> {
        let mut table = lock(&self.0);
        let number = |string: &[u8]| match table.get_index_of(string) {
            Some(number) => number as u64,
            None => table.insert_full(string.into()).0 as u64,
        };
        strings.map(number).flat_map(u64::to_le_bytes).collect()
    }

    /// Calls `visit` with the string that each element stands for.
    pub fn look_up(&self, elements: &[u8], mut visit: impl FnMut(&[u8])) {
        let table = lock(&self.0);
        for number in elements.as_chunks().0 {
            visit(&table[u64::from_le_bytes(*number) as usize]);
        }
    }

    pub(super) fn encode(&self, elements: &[u8]) -> Result<Vec<u8>> {
        let mut size = 4;
        self.look_up(elements, |string| size += 4 + string.len());
        ensure!(size <= limits::CHUNK_BYTES, InvalidInput, "a chunk's strings pass 2 GiB");
        let mut coded = Vec::with_capacity(size);
        coded.extend(((elements.len() / Self::ITEM) as u32).to_le_bytes());
        self.look_up(elements, |string| {
            coded.extend((string.len() as u32).to_le_bytes());
            coded.extend_from_slice(string);
        });
        Ok(coded)
    }

    pub(super) fn decode(&self, mut coded: &[u8], count: usize) -> Result<Vec<u8>> {
        fn length(coded: &mut &[u8]) -> Option<usize> {
            Some(u32::from_le_bytes(coded.split_off(..4)?.try_into().ok()?) as usize)
        }
        let stored = length(&mut coded);
        let string = |_| length(&mut coded).and_then(|length| coded.split_off(..length));
        let strings: Option<Vec<_>> = (0..count).map(string).collect();
        (strings.filter(|_| stored == Some(count)).map(|strings| self.intern(strings.into_iter())))
            .ok_or_else(|| error!(Corrupt, "a chunk does not hold its {count} strings"))
    }
}
