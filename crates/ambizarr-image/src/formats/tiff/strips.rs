//! The rows of one TIFF plane, streamed out of its strips or tiles.

use std::io::{self, BufRead, BufReader, Read, Seek, SeekFrom};

use ambizarr::internal::input::InputFile;
use ambizarr::{DataType, ensure};
use openreadout_tiff::{ByteOrder, PageLayout};

use crate::plane::unpack;

const UNCOMPRESSED: u16 = 1;
const LZW: u16 = 5;
const DEFLATE: u16 = 8;
const OLD_DEFLATE: u16 = 32946;
const PACKBITS: u16 = 32773;
const ZSTD: u16 = 50000;
const OLD_ZSTD: u16 = 34926;
/// The compressions that are decoded here.
pub(super) const COMPRESSIONS: [u16; 7] =
    [UNCOMPRESSED, LZW, DEFLATE, OLD_DEFLATE, PACKBITS, ZSTD, OLD_ZSTD];

/// Whether [`Rows`] can decode a page.
pub(super) fn can_stream(page: &PageLayout) -> bool {
    let is_native = matches!(
        (page.sample_format, page.bits_per_sample),
        (1 | 4, 1 | 2 | 4) | (1 | 2 | 4, 8 | 16) | (1..=4, 32 | 64)
    );
    let is_plain = page.photometric != 6
        && (page.predictor == 1 || (page.predictor <= 3 && page.bits_per_sample >= 8));
    is_native && is_plain && COMPRESSIONS.contains(&page.compression)
}

/// Refuses a page whose row of tiles, which [`Rows`] decodes at once, is too large.
pub(super) fn check_memory(page: &PageLayout) -> ambizarr::Result<()> {
    let rows = if across(page) > 1 { piece_height(page) } else { 1 };
    let bytes = rows * across(page) * piece_row_bytes(page);
    ensure!(
        bytes <= 1 << 30 || !can_stream(page),
        InvalidInput,
        "has a row of tiles of {bytes} bytes; the limit is 1 GiB"
    );
    Ok(())
}

/// The bytes that each piece of an uncompressed page needs for its rows within the image.
pub(super) fn needed_bytes(page: &PageLayout) -> impl Iterator<Item = u64> {
    let (height, step) = (u64::from(page.height), piece_height(page));
    let first_row = move |piece: u64| piece % page.chunks_per_plane() / across(page) * step;
    (0..page.expected_chunks())
        .map(move |piece| step.min(height - first_row(piece)) * piece_row_bytes(page))
}

/// Where a page's pixels start, if they are stored as they are, in one stretch of the file.
pub(super) fn raw_offset(page: &PageLayout) -> Option<u64> {
    let strip = piece_height(page) * piece_row_bytes(page);
    let plane = u64::from(page.height) * piece_row_bytes(page);
    let down = u64::from(page.height).div_ceil(piece_height(page));
    let offsets = page.offsets.get(..page.expected_chunks() as usize)?;
    let is_raw = can_stream(page)
        && page.compression == UNCOMPRESSED
        && page.chunk_width == page.width
        && page.predictor == 1
        && page.fill_order == 1
        && page.bits_per_sample >= 8
        && !page.byte_counts[..offsets.len()].contains(&0)
        && (0..)
            .zip(offsets)
            .all(|(at, &offset)| offset == offsets[0] + at / down * plane + at % down * strip);
    offsets.first().copied().filter(|_| is_raw)
}

/// The samples that are interleaved in one plane.
fn samples(page: &PageLayout) -> u64 {
    if page.planar == 2 { 1 } else { page.samples_per_pixel.into() }
}

/// How many pieces, which are strips or tiles, lie side by side.
fn across(page: &PageLayout) -> u64 {
    page.width.div_ceil(page.chunk_width).into()
}

fn piece_height(page: &PageLayout) -> u64 {
    if page.tiled { page.chunk_height } else { page.chunk_height.min(page.height) }.into()
}

fn piece_row_bytes(page: &PageLayout) -> u64 {
    (u64::from(page.chunk_width) * samples(page) * u64::from(page.bits_per_sample)).div_ceil(8)
}

pub(super) struct Rows<'a> {
    file: &'a InputFile,
    page: &'a PageLayout,
    next_piece: usize,
    row: u64,
    /// The strip being read. Tiles, which lie side by side, are decoded whole instead.
    strip: Box<dyn Read + 'a>,
    decoded: Vec<u8>,
}

impl<'a> Rows<'a> {
    pub fn new(file: &'a InputFile, page: &'a PageLayout, plane: u64) -> Self {
        let next_piece =
            (plane * u64::from(page.height).div_ceil(piece_height(page)) * across(page)) as usize;
        Self { file, page, next_piece, row: 0, strip: Box::new(io::empty()), decoded: Vec::new() }
    }

    /// Fills one row of the image.
    pub fn next(&mut self, into: &mut [u8]) -> io::Result<()> {
        let (page, bits) = (self.page, usize::from(self.page.bits_per_sample));
        let (across, row_bytes) = (across(page) as usize, piece_row_bytes(page) as usize);
        let within = (self.row % piece_height(page)) as usize;
        let held_rows = if across == 1 {
            1
        } else {
            piece_height(page).min(u64::from(page.height) + within as u64 - self.row) as usize
        };
        self.decoded.resize(across * held_rows * row_bytes, 0);
        if across == 1 {
            if within == 0 {
                self.strip = self.open_piece()?;
            }
            self.strip.read_exact(&mut self.decoded)?;
        } else if within == 0 {
            for tile in 0..across {
                self.open_piece()?.read_exact(
                    &mut self.decoded[tile * held_rows * row_bytes..][..held_rows * row_bytes],
                )?;
            }
        }
        let pixels_bytes = page.chunk_width as usize * samples(page) as usize * bits.div_ceil(8);
        for (tile, into) in into.chunks_mut(pixels_bytes).enumerate() {
            let row = &mut self.decoded[(tile * held_rows + within % held_rows) * row_bytes..]
                [..row_bytes];
            if bits < 8 {
                unpack(row, bits, into);
            } else {
                restore(row, page);
                into.copy_from_slice(&row[..into.len()]);
            }
        }
        self.row += 1;
        Ok(())
    }

    fn open_piece(&mut self) -> io::Result<Box<dyn Read + 'a>> {
        let (offsets, lengths) = (&self.page.offsets, &self.page.byte_counts);
        let piece = offsets.get(self.next_piece).zip(lengths.get(self.next_piece));
        let (&offset, &length) = piece.ok_or(io::ErrorKind::UnexpectedEof)?;
        self.next_piece += 1;
        self.file.seek(SeekFrom::Start(offset))?;
        let stored =
            Stored { bytes: self.file.take(length), is_reversed: self.page.fill_order == 2 };
        let mut coded = BufReader::with_capacity(length.clamp(1, 1 << 18) as usize, stored);
        Ok(match self.page.compression {
            // A sparse file leaves out the pieces that are all zero.
            _ if (offset, length) == (0, 0) => Box::new(io::repeat(0)),
            UNCOMPRESSED => Box::new(coded),
            DEFLATE | OLD_DEFLATE => Box::new(flate2::bufread::ZlibDecoder::new(coded)),
            ZSTD | OLD_ZSTD => Box::new(zstd::Decoder::with_buffer(coded)?),
            LZW => {
                // Before TIFF 6 the codes were packed the other way, as the first one shows.
                let decoder = match coded.fill_buf()? {
                    [0, second, ..] if second & 1 == 1 => {
                        weezl::decode::Decoder::new(weezl::BitOrder::Lsb, 8)
                    }
                    _ => weezl::decode::Decoder::with_tiff_size_switch(weezl::BitOrder::Msb, 8),
                };
                Box::new(Lzw { coded, decoder })
            }
            PACKBITS => Box::new(PackBits { coded, run: io::Cursor::default() }),
            _ => return Err(io::ErrorKind::Unsupported.into()),
        })
    }
}

/// Undoes the byte order and the predictor of one row of a piece.
fn restore(row: &mut [u8], page: &PageLayout) {
    let (item, samples) = (usize::from(page.bits_per_sample / 8), samples(page) as usize);
    if page.predictor == 3 {
        // The bytes of all samples are sorted by significance, highest first, and then differenced.
        (samples..row.len()).for_each(|at| row[at] = row[at].wrapping_add(row[at - samples]));
        let (sorted, count) = (row.to_vec(), row.len() / item);
        (0..row.len()).for_each(|at| row[at] = sorted[(item - 1 - at % item) * count + at / item]);
        return;
    }
    if page.byte_order == ByteOrder::Big {
        match item {
            2 => DataType::UInt16.swap_bytes(row),
            _ => row.chunks_exact_mut(item).for_each(<[u8]>::reverse),
        }
    }
    if page.predictor == 2 {
        match item {
            1 => accumulate::<1>(row, samples),
            2 => accumulate::<2>(row, samples),
            4 => accumulate::<4>(row, samples),
            _ => accumulate::<8>(row, samples),
        }
    }
}

fn accumulate<const N: usize>(row: &mut [u8], samples: usize) {
    let words = row.as_chunks_mut::<N>().0;
    let value =
        |word: [u8; N]| word.iter().rev().fold(0u64, |value, &byte| value << 8 | u64::from(byte));
    for at in samples..words.len() {
        let sum = value(words[at]).wrapping_add(value(words[at - samples]));
        words[at].copy_from_slice(&sum.to_le_bytes()[..N]);
    }
}

/// A piece's bytes. With a FillOrder of 2, the bits of each were reversed after compression.
struct Stored<R> {
    bytes: R,
    is_reversed: bool,
}

impl<R: Read> Read for Stored<R> {
    fn read(&mut self, into: &mut [u8]) -> io::Result<usize> {
        let count = self.bytes.read(into)?;
        if self.is_reversed {
            into[..count].iter_mut().for_each(|byte| *byte = byte.reverse_bits());
        }
        Ok(count)
    }
}

struct Lzw<R> {
    coded: R,
    decoder: weezl::decode::Decoder,
}

impl<R: BufRead> Read for Lzw<R> {
    fn read(&mut self, into: &mut [u8]) -> io::Result<usize> {
        loop {
            let step = self.decoder.decode_bytes(self.coded.fill_buf()?, into);
            self.coded.consume(step.consumed_in);
            // Some writers omit the end code, and what follows the last row is then not ours.
            if step.consumed_out > 0 {
                return Ok(step.consumed_out);
            }
            if !matches!(step.status.map_err(io::Error::other)?, weezl::LzwStatus::Ok) {
                return Ok(0);
            }
        }
    }
}

struct PackBits<R> {
    coded: R,
    run: io::Cursor<Vec<u8>>,
}

impl<R: Read> Read for PackBits<R> {
    fn read(&mut self, into: &mut [u8]) -> io::Result<usize> {
        while self.run.fill_buf()?.is_empty() {
            let mut header = [0];
            self.coded.read_exact(&mut header)?;
            self.run.set_position(0);
            let run = self.run.get_mut();
            run.resize(
                match header[0] {
                    literal @ ..128 => usize::from(literal) + 1,
                    128 => 0,
                    _ => 1,
                },
                0,
            );
            self.coded.read_exact(run)?;
            if header[0] > 128 {
                run.resize(257 - usize::from(header[0]), run[0]);
            }
        }
        self.run.read(into)
    }
}
