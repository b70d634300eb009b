//! Writing bits, from the lowest of each byte up.

pub(super) struct Bits<'a> {
    into: &'a mut [u8],
    /// The bytes that are complete.
    done: usize,
    /// The bits that follow them, and their number, which is under 8.
    pending: u64,
    count: u32,
}

impl<'a> Bits<'a> {
    /// Goes on after so many bits of `into`.
    pub fn resume(into: &'a mut [u8], position: usize) -> Self {
        let (done, count) = (position / 8, position as u32 % 8);
        let pending = into.get(done).map_or(0, |&byte| u64::from(byte) & ((1 << count) - 1));
        Self { into, done, pending, count }
    }

    /// Adds a value of `count` bits, at most 56. `None` if there is no room.
    #[inline(always)]
    pub fn add(&mut self, value: u64, count: u32) -> Option<()> {
        let (word, count) = (self.pending | value << self.count, self.count + count);
        *self.into.get_mut(self.done..)?.first_chunk_mut()? = word.to_le_bytes();
        self.done += count as usize / 8;
        (self.pending, self.count) = (word >> (count & !7), count % 8);
        Some(())
    }

    /// Fills the last byte with zeros.
    pub fn pad(&mut self) -> Option<()> {
        self.add(0, (8 - self.count) % 8)
    }

    /// Marks where a decoder starts to read backwards. Gives the number of bytes.
    pub fn end(mut self) -> Option<usize> {
        self.add(1, 1).and_then(|()| self.pad()).map(|()| self.done)
    }
}
