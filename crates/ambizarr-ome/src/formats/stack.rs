//! What a reader finds: planes along some dimensions, which here get their meaning.

use std::collections::BTreeMap;
use std::fmt;
use std::path::{Path, PathBuf};
use std::str::FromStr;

use ambizarr::{DataType, Error, Remedy, Result, ensure, error};

use super::image::{About, Image, Section};
use super::plane::Plane;
use super::{LONGEST_SIDE, MOST_CHANNELS, MOST_PLANES, Reading};
use crate::volume::Channel;

/// A dimension in front of y and x: `t`, `c`, `z`, or `?` if the file does not say. Then its length.
pub(super) type Dimension = (char, u64);

pub(super) struct Stack {
    pub data_type: DataType,
    /// Slowest first.
    pub dimensions: Vec<Dimension>,
    /// By their index in C order. Some may be missing.
    pub planes: Vec<(u64, Plane)>,
    /// Whether the samples of a pixel are red, green and blue.
    pub is_rgb: bool,
    /// What opens it again, if that is another file.
    pub path: Option<PathBuf>,
    pub about: About,
}

/// What the user says that a file's dimensions are.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Axes {
    pub(super) leading: Vec<char>,
    /// Whether the channels come last, within each pixel.
    pub(super) is_interleaved: bool,
}

impl FromStr for Axes {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let letters = text.to_lowercase().replace([',', ' '], "");
        let planar = letters.strip_suffix(['c', 's']).unwrap_or(&letters);
        let is_sound = |leading: &&str| {
            leading.chars().all(|axis| "tcz".contains(axis) && leading.matches(axis).count() == 1)
        };
        let leading = planar.strip_suffix("yx").filter(is_sound).ok_or_else(|| {
            error!(
                InvalidInput,
                "the axes `{text}` must be any of t, c and z, each once, then yx, and then c if the \
                 channels lie within each pixel, as in czyx or zyxc"
            )
        })?;
        Ok(Self { leading: leading.chars().collect(), is_interleaved: planar != letters })
    }
}

impl fmt::Display for Axes {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "{}yx{}",
            String::from_iter(&self.leading),
            if self.is_interleaved { "c" } else { "" }
        )
    }
}

/// The number of planes along `dimensions`, unless that is past the limit or none.
pub(super) fn plane_count(dimensions: &[Dimension]) -> Result<u64> {
    let count =
        dimensions.iter().fold(1, |count: u64, dimension| count.saturating_mul(dimension.1));
    ensure!(count > 0, InvalidInput, "holds no image");
    ensure!(
        count <= MOST_PLANES,
        InvalidInput,
        "claims {count} planes; the limit is {MOST_PLANES}"
    );
    Ok(count)
}

impl Stack {
    pub fn new(
        data_type: DataType,
        dimensions: Vec<Dimension>,
        planes: impl IntoIterator<Item = Plane>,
    ) -> Self {
        let planes = (0..).zip(planes).collect();
        Self { data_type, dimensions, planes, is_rgb: false, path: None, about: About::default() }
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
                [0, 1, 2].map(|axis| placed.iter().map(|own| own.0[axis]).min().unwrap_or(0));
            placed
                .iter_mut()
                .for_each(|own| own.0 = [0, 1, 2].map(|axis| own.0[axis] - first[axis]));
            self.about
                .channels
                .drain(..self.about.channels.len().min((first[1] * samples) as usize));
        }
        let length = |axis: usize| match reading.alone {
            true => placed.iter().map(|own| own.0[axis] + 1).max().unwrap_or(1),
            false => self
                .dimensions
                .iter()
                .filter(|own| own.0 == ['t', 'c', 'z'][axis])
                .map(|own| own.1)
                .product(),
        };
        let (times, channels, depth) = (length(0), length(1).saturating_mul(samples), length(2));
        ensure!(
            (1..=MOST_CHANNELS).contains(&channels),
            InvalidInput,
            "has {channels} channels; the limit is {MOST_CHANNELS}"
        );
        let mut sections = BTreeMap::new();
        for ([t, c, z], plane) in placed {
            let Plane { height, width, .. } = *plane;
            let is_sound = [height, width].iter().all(|side| (1..=LONGEST_SIDE).contains(side));
            ensure!(
                is_sound,
                InvalidInput,
                "is {width} x {height} pixels; a side must be 1 to {LONGEST_SIDE}"
            );
            let section = sections.entry((t, z)).or_insert(Section {
                t,
                z,
                height,
                width,
                planes: Vec::new(),
            });
            let is_alike =
                (section.height, section.width, samples) == (height, width, plane.samples);
            ensure!(is_alike, InvalidInput, "has channels of different sizes");
            section.planes.push((c * samples, plane.clone()));
        }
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
            sections: sections.into_values().collect(),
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
        let long = |kind| self.dimensions.iter().filter(|own| own.0 == kind && own.1 > 1).count();
        ensure!(
            long('?') == 0 || long('?') + long('z') == 1,
            error!(
                InvalidInput,
                "has planes along {}, and does not say which axes those are",
                self.lengths()
            )
            .suggest("say so with {}, for example", [Remedy::value("axes", self.example())])
        );
        self.dimensions.iter_mut().filter(|own| own.0 == '?').for_each(|own| own.0 = 'z');
        Ok(())
    }

    fn take_axes(&mut self, axes: &Axes, samples: u64) -> Result<()> {
        let mut letters = axes.leading.clone();
        let long = self.dimensions.iter().filter(|own| own.1 > 1).count();
        if letters.len() != self.dimensions.len() {
            self.dimensions.retain(|own| own.1 > 1);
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
        let channels =
            |stack: &Self| stack.dimensions.iter().map(|own| own.0 == 'c').collect::<Vec<_>>();
        let before = channels(self);
        self.dimensions.iter_mut().zip(letters).for_each(|(own, letter)| own.0 = letter);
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
                .map(|own| own.1)
                .filter(|&length| length > 1)
                .collect::<Vec<_>>()
        )
    }

    fn example(&self) -> &'static str {
        &"tczyx"[3 - self.dimensions.iter().filter(|own| own.1 > 1).count().min(3)..]
    }
}
