//! An image file as sections, which decode a band of rows at a time.

use std::ops::Range;
use std::path::{Path, PathBuf};

use ambizarr::internal::{Advice, Spares};
use ambizarr::{DataType, ErrorKind, Result};

use super::plane::{Fill, Plane};
use super::vendor::contained;
use crate::volume::Channel;

/// What a file's header says.
#[derive(Debug)]
pub(crate) struct Image {
    /// What opens it again. Of an image over several files, always the same one.
    pub path: PathBuf,
    pub data_type: DataType,
    pub times: u64,
    pub channels: u64,
    pub depth: u64,
    /// Whether it has these axes, even if only of length 1.
    pub has_times: bool,
    pub has_channels: bool,
    /// In the order of time, and then z.
    pub sections: Vec<Section>,
    pub about: About,
}

/// What a file says of its pixels, where it does.
#[derive(Clone, Debug, Default)]
pub(crate) struct About {
    /// The size in z, y and x.
    pub voxel: [Option<f64>; 3],
    pub unit: Option<&'static str>,
    /// In seconds.
    pub time_step: Option<f64>,
    pub channels: Vec<Channel>,
    /// The bits of a sample, if they are fewer than its type holds.
    pub bits: Option<u64>,
    /// The coordinates of its first element in t, z, y and x.
    pub corner: [i64; 4],
    /// The files of an image that spans several.
    pub members: Vec<PathBuf>,
    pub notices: Vec<Advice>,
}

/// All channels at one time and depth.
#[derive(Clone, Debug)]
pub(crate) struct Section {
    pub t: u64,
    pub z: u64,
    pub height: u64,
    pub width: u64,
    /// Each with its first channel.
    pub(super) planes: Vec<(u64, Plane)>,
}

/// Whole rows of one channel.
pub(crate) struct Band {
    pub channel: u64,
    pub rows: Range<u64>,
    pub bytes: Vec<u8>,
}

impl About {
    /// Takes sizes in z, y and x, if the last two are sound.
    pub(super) fn measure(&mut self, sizes: [Option<f64>; 3], unit: &'static str) {
        let [z, y, x] = sizes
            .map(|size| size.map(f64::abs).filter(|size| size.is_normal()).map(crate::units::tidy));
        if let Some(any) = x.or(y) {
            (self.voxel, self.unit) = ([z, y.or(Some(any)), Some(any)], Some(unit));
        }
    }
}

impl Section {
    /// The files that hold its pixels.
    pub fn files(&self) -> Vec<&Path> {
        let mut files: Vec<_> = self.planes.iter().map(|plane| plane.1.decoder.path()).collect();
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
