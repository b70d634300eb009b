//! The contents of a CZI subblock: its tags, its pixels, and the mask of those that are valid.

use ambizarr::{DataType, Result, ensure, error};
use openreadout_codecs as codecs;
use openreadout_core::limits::plane_len;
use openreadout_czi::{ValidMask, parse_subblock_tags, parse_valid_mask};

use super::directory::{INNER_HEAD, SEGMENT_HEAD, Subblock, segment_size, text};
use crate::error::damaged;
use crate::formats::samples::{common_type, swap_red_and_blue, widen};
use crate::formats::source::{Source, little};
use crate::formats::vendor::failed;
use crate::nesting::check_xml_depth;

pub(super) const EXPORT: &str = "export it from ZEN as OME-TIFF";

/// Where the parts of a subblock are: each an offset and a length.
pub(super) struct Contents<'a> {
    subblock: &'a Subblock,
    source: &'a Source,
    tags: (u64, u64),
    pixels: (u64, u64),
    attachment: (u64, u64),
}

impl Subblock {
    /// The type of a sample, and how many a pixel has in the file.
    pub fn format(&self) -> Result<(DataType, usize)> {
        Ok(match self.pixel_type {
            0 => (DataType::UInt8, 1),
            1 => (DataType::UInt16, 1),
            2 => (DataType::Float32, 1),
            3 => (DataType::UInt8, 3),
            4 => (DataType::UInt16, 3),
            8 => (DataType::Float32, 3),
            9 => (DataType::UInt8, 4),
            12 => (DataType::Int32, 1),
            13 => (DataType::Float64, 1),
            other => {
                let error = error!(InvalidInput, "has the PixelType {other}, complex or unknown");
                return Err(error.advise(EXPORT));
            }
        })
    }

    pub fn check_compression(&self) -> Result<()> {
        ensure!(
            matches!(self.compression, 0..=2 | 4..=7),
            error!(InvalidInput, "has the Compression {}, which is unsupported", self.compression)
                .advise("save it from ZEN uncompressed, or with zstd or JPEG XR")
        );
        Ok(())
    }

    /// In y and x.
    pub fn shape(&self) -> [u64; 2] {
        ['Y', 'X'].map(|letter| self.along(letter).stored)
    }

    /// A line scan has all its times or sections in one subblock.
    pub fn planes(&self) -> u64 {
        "TZC".chars().fold(1, |count: u64, letter| count.saturating_mul(self.along(letter).size))
    }

    pub fn open<'a>(&'a self, source: &'a Source) -> Result<Contents<'a>> {
        let size = segment_size(source, self.position, "ZISRAWSUBBLOCK")?;
        let start = self.position + SEGMENT_HEAD;
        let head = source.read(start, 48)?;
        let head_bytes = INNER_HEAD.max(48 + 20 * little::<4>(&head, 44));
        let tags = (start + head_bytes, little::<4>(&head, 0));
        let pixels = (tags.0 + tags.1, little::<8>(&head, 8));
        let attachment = (pixels.0.saturating_add(pixels.1), little::<4>(&head, 4));
        ensure!(
            attachment.0.saturating_add(attachment.1) <= start + size,
            damaged(format_args!("the subblock at byte {} overruns its segment", self.position))
        );
        Ok(Contents { subblock: self, source, tags, pixels, attachment })
    }
}

impl Contents<'_> {
    /// When it was taken, in seconds.
    pub fn time(&self) -> Result<Option<f64>> {
        let xml = text(&self.source.read(self.tags.0, self.tags.1)?);
        check_xml_depth(&xml)?;
        let time = parse_subblock_tags(&xml).acquisition_time;
        Ok(time.and_then(|time| openreadout_core::time::iso8601_to_unix(&time)))
    }

    /// `None` if every pixel is valid.
    pub fn mask(&self) -> Result<Option<ValidMask>> {
        let attachment = self.source.read(self.attachment.0, self.attachment.1)?;
        Ok(parse_valid_mask(&attachment).filter(|mask| !mask.all_valid()))
    }

    /// One of its planes, as samples of `wanted`: grey, or red, green and blue.
    pub fn plane(&self, number: u64, wanted: &DataType) -> Result<Vec<u8>> {
        let (subblock, (offset, length)) = (self.subblock, self.pixels);
        let ((stored, samples), [height, width]) = (subblock.format()?, subblock.shape());
        let (item, planes) = (stored.size().unwrap_or(1), subblock.planes());
        let total =
            plane_len("czi", width, height, planes, (item * samples) as u64, self.source.size);
        let total = total.map_err(failed)?;
        let (each, too_short) =
            (total as u64 / planes, || damaged("a subblock has too few pixels"));
        let mut bytes = if subblock.compression == 0 {
            ensure!(length >= total as u64, too_short());
            self.source.read(offset + number * each, each)?
        } else {
            let coded = self.source.read(offset, length)?;
            let decoded = match subblock.compression {
                1 => {
                    return self.picture(
                        codecs::jpeg_decode_limited(&coded, 4 * total + (1 << 20)),
                        wanted,
                    );
                }
                4 => return self.picture(codecs::jpegxr_decode(&coded), wanted),
                2 => codecs::lzw_decode(&coded, total),
                5 => codecs::zstd_decode(&coded, total),
                6 => codecs::zstd1_decode(&coded, total, item),
                _ => codecs::chunked_decode(&coded, total, item),
            };
            let mut decoded = decoded.map_err(undecodable)?;
            ensure!(decoded.len() >= total, too_short());
            decoded.truncate(((number + 1) * each) as usize);
            decoded.drain(..(number * each) as usize);
            decoded
        };
        if samples > 1 {
            swap_red_and_blue(&mut bytes, samples, item);
        }
        Ok(widen(without_alpha(bytes, samples, item), &stored, wanted))
    }

    /// A JPEG or JPEG XR stream has a size and a type of its own. ZEN writes some that are narrower
    /// than the directory says, or a pixel off in size, and then the directory holds.
    fn picture(
        &self,
        decoded: std::result::Result<codecs::Raster, codecs::CodecError>,
        wanted: &DataType,
    ) -> Result<Vec<u8>> {
        let mut picture = decoded.map_err(undecodable)?;
        let (samples, item) = (picture.channels as usize, picture.bits_per_sample as usize / 8);
        let own = match (item, picture.float) {
            (1, false) => DataType::UInt8,
            (2, false) => DataType::UInt16,
            (4, true) => DataType::Float32,
            _ => return Err(damaged("a subblock's stream has an unknown type of pixel")),
        };
        let [height, width] = self.subblock.shape().map(|side| side as usize);
        let is_alike = samples.min(3) == self.subblock.format()?.1.min(3)
            && common_type(&[own.clone(), wanted.clone()]) == *wanted
            && height.abs_diff(picture.height as usize).max(width.abs_diff(picture.width as usize))
                < 3
            && picture.width > 0
            && self.subblock.planes() == 1;
        ensure!(is_alike, damaged("a subblock's stream is not what the directory says"));
        if picture.bgr && samples > 1 {
            swap_red_and_blue(&mut picture.data, samples, item);
        }
        let (bytes, pixel) = (without_alpha(picture.data, samples, item), samples.min(3) * item);
        let mut fitted = vec![0; height * width * pixel];
        let rows = bytes.chunks(picture.width as usize * pixel);
        for (from, to) in rows.zip(fitted.chunks_mut(width * pixel)) {
            let length = from.len().min(to.len());
            to[..length].copy_from_slice(&from[..length]);
        }
        Ok(widen(fitted, &own, wanted))
    }
}

fn without_alpha(bytes: Vec<u8>, samples: usize, item: usize) -> Vec<u8> {
    if samples <= 3 {
        return bytes;
    }
    bytes.chunks_exact(samples * item).flat_map(|pixel| &pixel[..3 * item]).copied().collect()
}

fn undecodable(error: codecs::CodecError) -> ambizarr::Error {
    match error {
        codecs::CodecError::Unsupported { .. } => {
            error!(InvalidInput, "has a subblock that cannot be decoded: {error}").advise(EXPORT)
        }
        _ => damaged(error),
    }
}
