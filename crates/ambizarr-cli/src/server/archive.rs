//! The metadata of every snapshot, in little space.
//!
//! A change of bounds alters a few numbers in a long text. So each text is compressed with an
//! earlier one as its dictionary, and then takes about a hundred bytes.

use std::collections::BTreeMap;
use std::sync::Arc;

use ambizarr::Result;
use zstd::bulk::{Compressor, Decompressor};

/// Beyond this, the oldest texts are forgotten, but never the first, whose URL was printed.
const MAX_BYTES: usize = 32 << 20;
/// What an entry takes besides its compressed text.
const ENTRY_BYTES: usize = 96;
const LEVEL: i32 = 3;

#[derive(Default)]
pub struct Archive {
    entries: BTreeMap<usize, Entry>,
    bytes: usize,
}

struct Entry {
    dictionary: Arc<[u8]>,
    compressed: Box<[u8]>,
    length: usize,
}

impl Archive {
    /// The number that the next text will get.
    pub fn next_number(&self) -> usize {
        self.entries.last_key_value().map_or(0, |(number, _)| number + 1)
    }

    /// Keeps a text, and gives its number.
    pub fn push(&mut self, text: &[u8]) -> Result<usize> {
        let compress = |dictionary: Arc<[u8]>| -> Result<Entry> {
            let compressed = Compressor::with_dictionary(LEVEL, &dictionary)?.compress(text)?;
            // A copy, since shrinking the compressor's roomy buffer would leave holes in the heap.
            Ok(Entry { dictionary, compressed: compressed[..].into(), length: text.len() })
        };
        let last = self.entries.values().next_back().map(|last| last.dictionary.clone());
        let entry = match last.map(compress).transpose()? {
            Some(entry) if entry.compressed.len() <= (text.len() / 16).max(512) => entry,
            _ => compress(text.into())?,
        };
        let number = self.next_number();
        self.bytes += entry.bytes();
        self.entries.insert(number, entry);
        while self.bytes > MAX_BYTES && self.entries.len() > 2 {
            let oldest = self.entries.keys().nth(1).copied();
            let Some(entry) = oldest.and_then(|own| self.entries.remove(&own)) else { break };
            self.bytes -= entry.bytes();
        }
        Ok(number)
    }

    /// The text of that number, unless it is forgotten.
    pub fn get(&self, number: usize) -> Result<Option<Vec<u8>>> {
        let Some(Entry { dictionary, compressed, length }) = self.entries.get(&number) else {
            return Ok(None);
        };
        Ok(Some(Decompressor::with_dictionary(dictionary)?.decompress(compressed, *length)?))
    }
}

impl Entry {
    /// The memory that it alone keeps: its dictionary counts while no other entry has it.
    fn bytes(&self) -> usize {
        let is_alone = Arc::strong_count(&self.dictionary) == 1;
        ENTRY_BYTES + self.compressed.len() + if is_alone { self.dictionary.len() } else { 0 }
    }
}

#[test]
fn similar_texts_take_little_space_and_come_back_whole() {
    let text = |at: usize| {
        let levels = (0..200).map(|level| format!("level {level} of {};", level * level * 7919));
        format!("lower: -{at}; {}", levels.collect::<String>()).into_bytes()
    };
    let mut archive = Archive::default();
    (0..500).for_each(|at| assert_eq!(archive.push(&text(at)).unwrap(), at));
    assert!(archive.bytes < 500 * 200, "{}", archive.bytes);
    [0, 1, 499].into_iter().for_each(|at| assert_eq!(archive.get(at).unwrap(), Some(text(at))));
    assert_eq!(archive.get(500).unwrap(), None);
}
