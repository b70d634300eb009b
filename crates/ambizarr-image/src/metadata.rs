//! What a file says of its pixels.

use std::collections::BTreeSet;
use std::path::PathBuf;

use ambizarr::internal::Advice;
use ambizarr::{DataType, Result, ensure};

use crate::axis::Axis;
use crate::units::{ratio, tidy};

const NAMED_COLOURS: [(&str, &str); 7] = [
    ("green", "00FF00"),
    ("magenta", "FF00FF"),
    ("cyan", "00FFFF"),
    ("yellow", "FFFF00"),
    ("red", "FF0000"),
    ("blue", "0000FF"),
    ("white", "FFFFFF"),
];

/// What a file says of its pixels, where it does.
#[derive(Clone, Debug, Default)]
pub struct ImageMetadata {
    /// What the file calls the image, among its others.
    pub name: Option<String>,
    /// The axes z, y and x.
    pub space: [Axis; 3],
    /// Whether its planes state different pixel sizes, so that it has none.
    pub has_mixed_sizes: bool,
    /// The axis of time, where the file says more of it than `time_step` can.
    pub time: Option<Axis>,
    /// The seconds from one time to the next.
    pub time_step: Option<f64>,
    /// One entry for each channel.
    pub channels: Vec<Channel>,
    /// Whether the values name objects, and so must not be averaged.
    pub holds_labels: bool,
    /// The bits of a sample, if they are fewer than its type holds.
    pub bits: Option<u64>,
    /// The fields by which its pixels differ from those that are stored.
    pub conversions: BTreeSet<Conversion>,
    /// The coordinates of the first element in t, z, y and x.
    pub corner: [i64; 4],
    /// Where the stage was, in micrometres along the image's y and x.
    pub stage: Option<[f64; 2]>,
    /// The same along z, at the first section.
    pub stage_z: Option<f64>,
    /// Where the first pixel lies in the frame that a file's images share, in micrometres along y and x.
    pub origin: Option<[f64; 2]>,
    /// Whether its format's own programs show the first row at the bottom.
    pub is_bottom_up: bool,
    /// The files of an image that spans several.
    pub members: Vec<PathBuf>,
    /// What the reader assumed or left out, for the user to hear.
    pub notices: Vec<Advice>,
}

/// A field that makes an image's pixels differ from the stored ones. Releases up to 0.2.0 obeyed none.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Conversion {
    /// TIFF's or EXIF's Orientation turns or mirrors the planes.
    Orientation,
    /// A palette gives greys for indices.
    Palette,
    /// ImageJ's calibration gives signed or scaled values.
    Calibration,
    /// An MRC header gives the axes another order or direction.
    AxisOrder,
    /// SerialEM's coordinates make planes the pieces of sections.
    Montage,
}

impl Conversion {
    /// The field, as a message names it.
    pub fn field(self) -> &'static str {
        match self {
            Self::Orientation => "Orientation tag",
            Self::Palette => "palette of greys",
            Self::Calibration => "ImageJ calibration (`cf`)",
            Self::AxisOrder => "order of axes (MAPC, MAPR and MAPS)",
            Self::Montage => "montage's PieceCoordinates",
        }
    }
}

/// What is known of a channel.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Channel {
    /// The name that a viewer shows.
    pub name: Option<String>,
    /// The colour, as `RRGGBB`.
    pub colour: Option<String>,
    /// The values that show as black, and as the full colour.
    pub window: Option<[f64; 2]>,
}

impl ImageMetadata {
    /// Takes sizes in z, y and x, if the last two are sound.
    pub fn measure(&mut self, sizes: [Option<f64>; 3], unit: &'static str) {
        let [z, y, x] =
            sizes.map(|size| size.map(f64::abs).filter(|size| size.is_normal()).map(tidy));
        if let Some(any) = x.or(y) {
            for (axis, scale) in self.space.iter_mut().zip([z, y.or(Some(any)), Some(any)]) {
                *axis = Axis { scale, unit: scale.map(|_| unit.to_owned()), ..Axis::default() };
            }
        }
    }

    /// Whether the size of a pixel is known.
    pub fn is_measured(&self) -> bool {
        self.space[2].scale.is_some()
    }

    /// Takes the position of the first pixel in z, y and x, on the axes that are measured.
    pub fn locate(&mut self, position: [Option<f64>; 3], unit: &str) {
        for (axis, at) in self.space.iter_mut().zip(position) {
            let factor = axis.unit.as_ref().and_then(|own| ratio(unit, own));
            let offset = at.zip(factor).map(|(at, factor)| tidy(at * factor));
            axis.offset = offset.filter(|offset| offset.is_normal());
        }
    }

    /// Follows a transposition of the planes.
    pub fn swap_y_and_x(&mut self) {
        self.space.swap(1, 2);
    }

    /// The axes t, z, y and x, under those names.
    pub fn axes(&self) -> [Axis; 4] {
        let unit = self.time_step.map(|_| "second".to_owned());
        let time = Axis { scale: self.time_step, unit, ..Axis::default() };
        let [z, y, x] = self.space.clone();
        [("t", self.time.clone().unwrap_or(time)), ("z", z), ("y", y), ("x", x)].map(
            |(name, axis)| {
                let Axis { name, role, .. } = Axis::named(name);
                Axis { name, role, ..axis }
            },
        )
    }
}

impl Channel {
    /// Red, green, blue, and an opacity.
    pub(crate) fn rgb(data_type: &DataType) -> Vec<Self> {
        let window = (*data_type == DataType::UInt8).then_some([0.0, 255.0]);
        let channel = |(name, colour): (&str, &str)| Self {
            name: Some(name.into()),
            colour: Some(colour.into()),
            window,
        };
        [("Red", "FF0000"), ("Green", "00FF00"), ("Blue", "0000FF"), ("Alpha", "FFFFFF")]
            .map(channel)
            .into()
    }

    /// The `RRGGBB` of a colour that is written as a name or in hexadecimal.
    pub fn colour(text: &str) -> Result<String> {
        let named = NAMED_COLOURS.iter().find(|(name, _)| name.eq_ignore_ascii_case(text.trim()));
        let digits = named.map_or(text.trim().trim_start_matches('#'), |(_, digits)| digits);
        let is_sound = digits.len() == 6 && digits.bytes().all(|digit| digit.is_ascii_hexdigit());
        ensure!(
            is_sound,
            InvalidInput,
            "`{text}` is not a colour; write six hexadecimal digits, as in 00FF00"
        );
        Ok(digits.to_uppercase())
    }
}
