//! The rows of one TIFF plane, streamed out of its strips or tiles.

use std::io::{self, BufRead, BufReader, Read, Seek, SeekFrom};

use ambizarr::internal::input::InputFile;
use ambizarr::{DataType, ensure};

use crate::formats::plane::unpack;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Compression {
    None,
    Lzw,
    Deflate,
    PackBits,
    Zstd,
}

pub(super) struct Layout {
    pub width: u64,
    pub height: u64,
    /// Interleaved in one plane.
    pub samples: u64,
    pub bits: u64,
    pub big_endian: bool,
    pub compression: Compression,
    pub predictor: u64,
    /// The height and width of a strip or tile.
    pub piece: [u64; 2],
    /// The offset and length of each.
    pub pieces: Vec<(u64, u64)>,
}

impl Layout {
    fn across(&self) -> u64 {
        self.width.div_ceil(self.piece[1])
    }

    pub fn pieces_per_plane(&self) -> u64 {
        self.height.div_ceil(self.piece[0]) * self.across()
    }

    fn piece_row_bytes(&self) -> usize {
        (self.piece[1] * self.samples * self.bits).div_ceil(8) as usize
    }

    /// A row of tiles is decoded at once.
    pub fn check_memory(&self) -> ambizarr::Result<()> {
        let rows = if self.across() > 1 { self.piece[0] } else { 1 };
        let bytes = rows * self.across() * self.piece_row_bytes() as u64;
        ensure!(
            bytes <= 1 << 30,
            InvalidInput,
            "has a row of tiles of {bytes} bytes; the limit is 1 GiB"
        );
        Ok(())
    }

    /// Where the pixels start, if they are stored as they are, in one stretch of the file.
    pub fn raw_offset(&self, has_planes: bool) -> Option<u64> {
        let strip = self.piece[0] * self.piece_row_bytes() as u64;
        let is_raw = self.compression == Compression::None
            && !has_planes
            && self.piece[1] == self.width
            && self.predictor == 1
            && self.bits >= 8
            && self.pieces.iter().all(|piece| piece.1 > 0)
            && self.pieces.windows(2).all(|pair| pair[0].0 + strip == pair[1].0);
        self.pieces.first().filter(|_| is_raw).map(|piece| piece.0)
    }
}

pub(super) struct Rows<'a> {
    file: &'a InputFile,
    layout: &'a Layout,
    next_piece: usize,
    row: u64,
    /// The strip being read. Tiles, which lie side by side, are decoded whole instead.
    strip: Box<dyn Read + 'a>,
    decoded: Vec<u8>,
}

impl<'a> Rows<'a> {
    pub fn new(file: &'a InputFile, layout: &'a Layout, plane: u64) -> Self {
        let next_piece = (plane * layout.pieces_per_plane()) as usize;
        Self { file, layout, next_piece, row: 0, strip: Box::new(io::empty()), decoded: Vec::new() }
    }

    /// Fills one row of the image.
    pub fn next(&mut self, into: &mut [u8]) -> io::Result<()> {
        let layout = self.layout;
        let (across, row_bytes) = (layout.across() as usize, layout.piece_row_bytes());
        let within = (self.row % layout.piece[0]) as usize;
        let held_rows = if across == 1 {
            1
        } else {
            layout.piece[0].min(layout.height + within as u64 - self.row) as usize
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
        let pixels_bytes = (layout.piece[1] * layout.samples * layout.bits.div_ceil(8)) as usize;
        for (tile, into) in into.chunks_mut(pixels_bytes).enumerate() {
            let row = &mut self.decoded[(tile * held_rows + within % held_rows) * row_bytes..]
                [..row_bytes];
            if layout.bits < 8 {
                unpack(row, layout.bits as usize, into);
            } else {
                restore(row, layout);
                into.copy_from_slice(&row[..into.len()]);
            }
        }
        self.row += 1;
        Ok(())
    }

    fn open_piece(&mut self) -> io::Result<Box<dyn Read + 'a>> {
        let &(offset, length) =
            self.layout.pieces.get(self.next_piece).ok_or(io::ErrorKind::UnexpectedEof)?;
        self.next_piece += 1;
        self.file.seek(SeekFrom::Start(offset))?;
        let mut coded =
            BufReader::with_capacity(length.clamp(1, 1 << 18) as usize, self.file.take(length));
        Ok(match self.layout.compression {
            // A sparse file leaves out the pieces that are all zero.
            _ if (offset, length) == (0, 0) => Box::new(io::repeat(0)),
            Compression::None => Box::new(coded),
            Compression::Deflate => Box::new(flate2::bufread::ZlibDecoder::new(coded)),
            Compression::Zstd => Box::new(zstd::Decoder::with_buffer(coded)?),
            Compression::Lzw => {
                // Before TIFF 6 the codes were packed the other way, as the first one shows.
                let decoder = match coded.fill_buf()? {
                    [0, second, ..] if second & 1 == 1 => {
                        weezl::decode::Decoder::new(weezl::BitOrder::Lsb, 8)
                    }
                    _ => weezl::decode::Decoder::with_tiff_size_switch(weezl::BitOrder::Msb, 8),
                };
                Box::new(Lzw(coded, decoder))
            }
            Compression::PackBits => Box::new(PackBits { coded, run: io::Cursor::default() }),
        })
    }
}

/// Undoes the byte order and the predictor of one row of a piece.
fn restore(row: &mut [u8], layout: &Layout) {
    let (item, samples) = (layout.bits as usize / 8, layout.samples as usize);
    if layout.predictor == 3 {
        // The bytes of all samples are sorted by significance, highest first, and then differenced.
        (samples..row.len()).for_each(|at| row[at] = row[at].wrapping_add(row[at - samples]));
        let (sorted, count) = (row.to_vec(), row.len() / item);
        (0..row.len()).for_each(|at| row[at] = sorted[(item - 1 - at % item) * count + at / item]);
        return;
    }
    if layout.big_endian {
        match item {
            2 => DataType::UInt16.swap_bytes(row),
            _ => row.chunks_exact_mut(item).for_each(<[u8]>::reverse),
        }
    }
    if layout.predictor == 2 {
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

struct Lzw<R>(R, weezl::decode::Decoder);

impl<R: BufRead> Read for Lzw<R> {
    fn read(&mut self, into: &mut [u8]) -> io::Result<usize> {
        loop {
            let step = self.1.decode_bytes(self.0.fill_buf()?, into);
            self.0.consume(step.consumed_in);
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
