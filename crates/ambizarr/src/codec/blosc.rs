//! Blosc, through the C library.

#![allow(unsafe_code)]

use std::ffi::CString;
use std::ops::Range;

use super::inflation::inflates;
use super::{blosc_zstd, shuffle};
use crate::buffer::Buffer;
use crate::support::member::Member;
use crate::{Result, ensure};

pub(super) const NAMES: [&str; 6] = ["blosclz", "lz4", "lz4hc", "snappy", "zlib", "zstd"];
const HEADER_BYTES: usize = 16;
/// Flags of a frame.
const UNCODED: u8 = 2;
const BIT_SHUFFLED: u8 = 4;
const MAX_BYTES: usize = i32::MAX as usize - HEADER_BYTES;

#[derive(Clone)]
pub(super) struct Blosc {
    name: CString,
    level: i32,
    /// None, by bytes or by bits: 0, 1 or 2.
    shuffle: i32,
    item: usize,
    block_bytes: usize,
}

impl Blosc {
    pub fn parse(configuration: &Member, item: usize) -> Result<Self> {
        configuration.only(&["cname", "clevel", "shuffle", "typesize", "blocksize"])?;
        let size = |name| configuration.get(name).integer_or(0, 0, i32::MAX.into());
        let item = Some(size("typesize")? as usize).filter(|size| *size > 0).unwrap_or(item);
        let shuffle = configuration.get("shuffle");
        // numcodecs numbers the shuffles, with -1 for whichever suits the type.
        let shuffle = match shuffle.value.is_string() {
            true => shuffle.choice(&["noshuffle", "shuffle", "bitshuffle"])? as i32,
            false => shuffle.integer_or(-1, -1, 2)? as i32,
        };
        Ok(Self {
            name: CString::new(NAMES[configuration.get("cname").choice(&NAMES)?])
                .unwrap_or_default(),
            level: configuration.get("clevel").integer_or(5, 0, 9)? as i32,
            shuffle: if shuffle >= 0 { shuffle } else { 1 + i32::from(item == 1) },
            item,
            block_bytes: size("blocksize")? as usize,
        })
    }

    pub fn encode(&self, bytes: &[u8]) -> Result<Buffer> {
        ensure!(bytes.len() <= MAX_BYTES, InvalidInput, "Blosc takes chunks of under 2 GiB");
        if self.name.as_bytes() == b"zstd"
            && self.shuffle < 2
            && let Some(coded) = blosc_zstd::encode(
                bytes,
                self.level,
                self.shuffle == 1,
                self.item,
                self.block_bytes,
            )?
        {
            return Ok(coded);
        }
        self.shuffle_bits_first(bytes)?.map_or_else(|| self.compress(bytes, self.shuffle), Ok)
    }

    /// The frame that the library would make of LZ4 with a bit shuffle, but by our own shuffle.
    fn shuffle_bits_first(&self, bytes: &[u8]) -> Result<Option<Buffer>> {
        let is_usual = (self.name.as_bytes(), self.shuffle, self.block_bytes) == (b"lz4", 2, 0)
            && matches!(self.item, 1 | 2 | 4 | 8)
            && self.level > 0
            && bytes.len() >= 32 << 10
            && bytes.len().is_multiple_of(64 * self.item);
        let Some(shuffle_bits) = shuffle::bits().filter(|_| is_usual) else { return Ok(None) };
        // The library's choice, which is checked below.
        let plane_bytes = [0, 16, 32, 64, 128, 128, 256, 256, 256, 256][self.level as usize] << 10;
        let block_bytes = (plane_bytes * self.item).clamp(64 << 10, 1 << 20).min(bytes.len());
        let mut shuffled = Buffer::new(bytes.len());
        for (block, into) in bytes.chunks(block_bytes).zip(shuffled.chunks_mut(block_bytes)) {
            let planes = (self.item > 1).then(|| {
                let mut planes = Buffer::new(block.len());
                shuffle::bytes(block, self.item, &mut planes);
                planes
            });
            let (planes, length) = (planes.as_deref().unwrap_or(block), block.len() / self.item);
            for (plane, into) in planes.chunks(length).zip(into.chunks_mut(length)) {
                shuffle_bits(plane.as_chunks().0, into.as_chunks_mut().0);
            }
        }
        let mut frame = self.compress(&shuffled, 0)?;
        if frame[2] & UNCODED != 0 {
            frame[HEADER_BYTES..].copy_from_slice(bytes);
        }
        frame[2] |= BIT_SHUFFLED;
        Ok((frame[8..12] == (block_bytes as u32).to_le_bytes()).then_some(frame))
    }

    fn compress(&self, bytes: &[u8], shuffle: i32) -> Result<Buffer> {
        let mut coded = Buffer::new(bytes.len() + HEADER_BYTES);
        // SAFETY: both pointers come with their lengths, the name ends in a NUL, and the `_ctx`
        // functions use no global state.
        let length = unsafe {
            blosc_src::blosc_compress_ctx(
                self.level,
                shuffle,
                self.item,
                bytes.len(),
                bytes.as_ptr().cast(),
                coded.as_mut_ptr().cast(),
                coded.len(),
                self.name.as_ptr(),
                self.block_bytes,
                1,
            )
        };
        ensure!(length > 0, Io, "Blosc failed with code {length}");
        coded.truncate(length as usize);
        Ok(coded)
    }
}

pub(super) fn decode(coded: &[u8], limit: usize, needed: Option<Range<usize>>) -> Result<Buffer> {
    let mut size = 0;
    // SAFETY: this reads no more than the length that it is given.
    let status =
        unsafe { blosc_src::blosc_cbuffer_validate(coded.as_ptr().cast(), coded.len(), &mut size) };
    ensure!(status == 0, Corrupt, "a Blosc chunk is truncated or damaged");
    if size > limit {
        return Err(inflates("Blosc", limit));
    }
    let mut bytes = Buffer::new(size);
    if let Some(outcome) = blosc_zstd::decode(coded, &mut bytes, needed.clone().unwrap_or(0..size))
    {
        return outcome.map(|()| bytes);
    }
    let item = usize::from(coded[3]).max(1);
    let block = u32::from_le_bytes([coded[8], coded[9], coded[10], coded[11]]) as usize;
    let items = needed.map(|needed| needed.start / item..needed.end.div_ceil(item));
    // Decoding a part costs an extra copy, so it must skip at least one block.
    let items =
        items.filter(|items| items.end * item <= size && items.len() * item + block <= size);
    let into = items.as_ref().map_or(0..size, |items| items.start * item..items.end * item);
    let into = &mut bytes[into];
    // SAFETY: the header's lengths were validated above, so the library stays within `coded`, and
    // `into` is as long as what is asked for.
    let length = unsafe {
        let (from, to) = (coded.as_ptr().cast(), into.as_mut_ptr().cast());
        match items {
            Some(items) => {
                blosc_src::blosc_getitem(from, items.start as i32, items.len() as i32, to)
            }
            None => blosc_src::blosc_decompress_ctx(from, to, into.len(), 1),
        }
    };
    ensure!(length as usize == into.len(), Corrupt, "a Blosc chunk is damaged");
    Ok(bytes)
}

#[test]
fn our_bit_shuffle_gives_the_librarys_frames() {
    let mut state = 1u64;
    let random = |_| {
        state = state.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1);
        (state >> 56) as u8
    };
    let noise: Vec<_> = (0..(1 << 20) + 1536).map(random).collect();
    let faint: Vec<_> = noise.iter().map(|byte| byte & 0b10_0101).collect();
    for (level, item) in (1..=9).flat_map(|level| [1, 2, 4, 8].map(|item| (level, item))) {
        let blosc = Blosc { name: c"lz4".into(), level, shuffle: 2, item, block_bytes: 0 };
        for bytes in [&noise[..], &faint, &faint[..32 << 10]] {
            let ours = blosc.shuffle_bits_first(bytes).unwrap();
            let theirs = shuffle::bits().map(|_| blosc.compress(bytes, 2).unwrap());
            assert!(ours.as_deref() == theirs.as_deref(), "level {level}, {item} bytes");
        }
    }
}
