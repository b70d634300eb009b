//! What a reader finds: planes along some dimensions, which here get their meaning.

use std::path::{Path, PathBuf};

use ambizarr::{DataType, Remedy, Result, ensure, error};

use crate::image::Image;
use crate::limits::{MAX_CHANNELS, MAX_PLANES};
use crate::metadata::{Channel, ImageMetadata};
use crate::plane::Plane;
use crate::reading::{Axes, Reading};
use crate::sections::{self, Piece};

/// A dimension in front of y and x: `t`, `c`, `z`, or `?` if the file does not say. Then its length.
pub(crate) type Dimension = (char, u64);

pub(crate) struct Stack {
    pub data_type: DataType,
    /// Slowest first.
    pub dimensions: Vec<Dimension>,
    /// Each plane, after its index in C order. Some may be missing.
    pub planes: Vec<(u64, Plane)>,
    /// In a montage, the place of each of `planes`, several of which then share an index.
    pub pieces: Vec<Piece>,
    /// Whether the samples of a pixel are red, green and blue.
    pub is_rgb: bool,
    /// The file that opens the image again, if that is not the one just read.
    pub path: Option<PathBuf>,
    pub about: ImageMetadata,
}

/// The number of planes along `dimensions`, unless that is past the limit or none.
pub(crate) fn plane_count(dimensions: &[Dimension]) -> Result<u64> {
    let count =
        dimensions.iter().fold(1, |count: u64, dimension| count.saturating_mul(dimension.1));
    ensure!(count > 0, InvalidInput, "holds no image");
    ensure!(count <= MAX_PLANES, InvalidInput, "claims {count} planes; the limit is {MAX_PLANES}");
    Ok(count)
}

impl Stack {
    pub fn new(
        data_type: DataType,
        dimensions: Vec<Dimension>,
        planes: impl IntoIterator<Item = Plane>,
    ) -> Self {
        let planes = (0..).zip(planes).collect();
        Self {
            data_type,
            dimensions,
            planes,
            pieces: Vec::new(),
            is_rgb: false,
            path: None,
            about: ImageMetadata::default(),
        }
    }

    /// Gives each plane its time, channel and depth.
    pub fn arrange(mut self, path: &Path, reading: &Reading) -> Result<Image> {
        plane_count(&self.dimensions)?;
        let samples =
            self.planes.first().ok_or_else(|| error!(InvalidInput, "holds no image"))?.1.samples;
        match &reading.axes {
            Some(axes) => self.take_axes(axes, samples)?,
            None => self.settle_axes()?,
        }
        let mut placed: Vec<_> =
            self.planes.iter().map(|(index, plane)| (self.position(*index), plane)).collect();
        if reading.alone {
            // One file's share of an image starts at 0, since its name or row says where it goes.
            let first =
                [0, 1, 2].map(|axis| placed.iter().map(|(at, _)| at[axis]).min().unwrap_or(0));
            placed
                .iter_mut()
                .for_each(|(at, _)| *at = [0, 1, 2].map(|axis| at[axis] - first[axis]));
            self.about
                .channels
                .drain(..self.about.channels.len().min((first[1] * samples) as usize));
        }
        let length = |axis: usize| match reading.alone {
            true => placed.iter().map(|(at, _)| at[axis] + 1).max().unwrap_or(1),
            false => self
                .dimensions
                .iter()
                .filter(|(kind, _)| *kind == ['t', 'c', 'z'][axis])
                .map(|&(_, length)| length)
                .product(),
        };
        let (times, channels, depth) = (length(0), length(1).saturating_mul(samples), length(2));
        ensure!(
            (1..=MAX_CHANNELS).contains(&channels),
            InvalidInput,
            "has {channels} channels; the limit is {MAX_CHANNELS}"
        );
        let sections = sections::group(placed, &self.pieces, samples)?;
        if self.is_rgb && matches!(channels, 3 | 4) {
            self.about.channels = Channel::rgb(&self.data_type);
        }
        self.about.channels.resize(channels as usize, Channel::default());
        let is_named =
            |axis| reading.axes.as_ref().is_some_and(|axes| axes.leading.contains(&axis));
        Ok(Image {
            path: self.path.unwrap_or_else(|| path.to_owned()),
            data_type: self.data_type,
            times,
            channels,
            depth,
            has_times: times > 1 || is_named('t'),
            has_channels: channels > 1 || is_named('c'),
            sections,
            about: self.about,
        })
    }

    /// The time, channel and depth of a plane. Two dimensions of one kind count as one, nested.
    fn position(&self, mut index: u64) -> [u64; 3] {
        let (mut position, mut strides) = ([0; 3], [1; 3]);
        for &(kind, length) in self.dimensions.iter().rev() {
            let axis = "tcz".find(kind).unwrap_or(2);
            position[axis] += index % length * strides[axis];
            (index, strides[axis]) = (index / length, strides[axis] * length);
        }
        position
    }

    /// A single dimension that the file does not name is z. More would be a guess.
    fn settle_axes(&mut self) -> Result<()> {
        let long = |wanted| {
            self.dimensions.iter().filter(|&&(kind, length)| kind == wanted && length > 1).count()
        };
        ensure!(
            long('?') == 0 || long('?') + long('z') == 1,
            error!(
                InvalidInput,
                "has planes along {}, and does not say which axes those are",
                self.lengths()
            )
            .suggest("say so with {}, for example", [Remedy::value("axes", self.example())])
        );
        self.dimensions
            .iter_mut()
            .filter(|(kind, _)| *kind == '?')
            .for_each(|(kind, _)| *kind = 'z');
        Ok(())
    }

    fn take_axes(&mut self, axes: &Axes, samples: u64) -> Result<()> {
        let mut letters = axes.leading.clone();
        let long = self.dimensions.iter().filter(|&&(_, length)| length > 1).count();
        if letters.len() != self.dimensions.len() {
            self.dimensions.retain(|&(_, length)| length > 1);
            // Colour is not among the dimensions where it lies within each pixel, and may be where
            // it does not.
            if letters.len() == long + 1 && samples > 1 {
                letters.retain(|&axis| axis != 'c');
            } else if letters.len() + 1 == long && self.is_rgb && samples == 1 {
                letters.push('c');
            }
        }
        ensure!(
            letters.len() == self.dimensions.len() || long == 0,
            error!(
                InvalidInput,
                "has planes along {}, which the axes `{axes}` do not match",
                self.lengths()
            )
            .suggest("name one axis for each, as in {}", [Remedy::value("axes", self.example())])
        );
        let channels = |stack: &Self| {
            stack.dimensions.iter().map(|(kind, _)| *kind == 'c').collect::<Vec<_>>()
        };
        let before = channels(self);
        self.dimensions.iter_mut().zip(letters).for_each(|((kind, _), letter)| *kind = letter);
        if channels(self) != before {
            self.about.channels.clear();
            self.is_rgb &= samples > 1;
        }
        Ok(())
    }

    fn lengths(&self) -> String {
        format!(
            "{:?}",
            self.dimensions
                .iter()
                .map(|&(_, length)| length)
                .filter(|&length| length > 1)
                .collect::<Vec<_>>()
        )
    }

    fn example(&self) -> &'static str {
        &"tczyx"[3 - self.dimensions.iter().filter(|&&(_, length)| length > 1).count().min(3)..]
    }
}
