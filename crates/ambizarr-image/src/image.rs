//! An image file as sections, which decode a band of rows at a time.

use std::ops::Range;
use std::path::{Path, PathBuf};

use ambizarr::internal::Spares;
use ambizarr::{DataType, ErrorKind, Result};

use crate::error::contained;
use crate::metadata::ImageMetadata;
use crate::plane::{Fill, Plane};

/// What a file's header says.
#[derive(Debug)]
pub struct Image {
    /// The file that opens the image again. Of an image over several files, always the same one.
    pub path: PathBuf,
    /// The type of a sample.
    pub data_type: DataType,
    /// The length along t.
    pub times: u64,
    /// The length along c.
    pub channels: u64,
    /// The length along z.
    pub depth: u64,
    /// Whether the image has an axis of time, even if only of length 1.
    pub has_times: bool,
    /// Whether the image has an axis of channels, even if only of length 1.
    pub has_channels: bool,
    /// The sections that the file holds, in the order of time and then z.
    pub sections: Vec<Section>,
    /// Sizes, channel names and the like.
    pub about: ImageMetadata,
}

/// The pixels at one time and depth. A montage has several there, as has a file that lacks a channel
/// between two others.
#[derive(Clone, Debug)]
pub struct Section {
    /// The index along t, from 0.
    pub t: u64,
    /// The index along z, from 0.
    pub z: u64,
    /// Its number among those at its time and depth, from 0. A later one lies on top.
    pub piece: u64,
    /// The y and x of its first pixel, within the image.
    pub corner: [i64; 2],
    /// The image's channels that it has.
    pub channels: Range<u64>,
    /// The number of rows.
    pub height: u64,
    /// The number of columns.
    pub width: u64,
    /// Each plane, after its first channel, counted as in a [`Band`].
    pub(crate) planes: Vec<(u64, Plane)>,
}

/// Whole rows of one channel.
pub struct Band {
    /// The channel, counted from the first that the section has.
    pub channel: u64,
    /// Which rows of the section these are.
    pub rows: Range<u64>,
    /// The samples, little-endian and row by row.
    pub bytes: Vec<u8>,
}

impl Section {
    /// The files that hold its pixels.
    pub fn files(&self) -> Vec<&Path> {
        let mut files: Vec<_> = self.planes.iter().map(|(_, plane)| plane.decoder.path()).collect();
        files.dedup();
        files
    }
}

impl Image {
    /// Decodes a section in bands of about `band_bytes`. Whatever is wrong with the file is
    /// [`ErrorKind::InvalidInput`].
    pub fn decode(
        &self,
        section: &Section,
        band_bytes: u64,
        spares: &Spares,
        mut emit: impl FnMut(Band) -> Result<()>,
    ) -> Result<()> {
        let item = self.data_type.size().unwrap_or(1);
        for (first_channel, plane) in &section.planes {
            let row_bytes = plane.width * plane.samples * item as u64;
            // Bands that end on chunk boundaries spill in fewer pieces.
            let step = 1 << (band_bytes / row_bytes).max(1).ilog2();
            // An error of the receiver's is not this file's.
            let mut received = Ok(());
            let mut drain = |fill: &mut Fill| {
                for start in (0..plane.height).step_by(step) {
                    let rows = start..plane.height.min(start + step as u64);
                    let mut bytes = spares.zeroed(((rows.end - start) * row_bytes) as usize);
                    fill(&mut bytes)?;
                    for (channel, bytes) in
                        (*first_channel..).zip(separate(bytes, plane.samples as usize, item))
                    {
                        received = emit(Band { channel, rows: rows.clone(), bytes });
                        received.clone()?;
                    }
                }
                Ok(())
            };
            let decoded = contained(|| plane.decoder.decode(plane, row_bytes as usize, &mut drain));
            received?;
            decoded.map_err(|error| match error.kind() {
                ErrorKind::Interrupted => error,
                _ => error.of_kind(ErrorKind::InvalidInput).at(plane.decoder.path().display()),
            })?;
        }
        Ok(())
    }
}

fn separate(interleaved: Vec<u8>, samples: usize, item: usize) -> Vec<Vec<u8>> {
    if samples == 1 {
        return vec![interleaved];
    }
    let channel = |sample: usize| {
        let pixels = interleaved.chunks_exact(samples * item);
        match item {
            1 => pixels.map(|pixel| pixel[sample]).collect(),
            _ => pixels.flat_map(|pixel| &pixel[sample * item..][..item]).copied().collect(),
        }
    };
    (0..samples).map(channel).collect()
}
