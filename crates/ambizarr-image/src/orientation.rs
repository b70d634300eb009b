//! Planes whose rows are not stored from the top left, as TIFF's and EXIF's Orientation tag says.

use std::path::Path;
use std::sync::Arc;

use ambizarr::{Result, ensure};

use crate::limits::STEP_BYTES;
use crate::metadata::Conversion;
use crate::plane::{Decoder, Drain, Plane, in_steps};

/// How much of a turned plane is held at once. A larger plane is decoded once for each such part.
const PART_BYTES: u64 = 4 * STEP_BYTES;

/// What makes a stored plane upright: first the reversals, and then the exchange.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) struct Orientation {
    /// Whether the order of the stored rows is reversed.
    pub reverses_rows: bool,
    /// Whether the order of the pixels within a stored row is reversed.
    pub reverses_columns: bool,
    /// Whether stored rows become columns.
    pub transposes: bool,
}

impl Orientation {
    pub const TAG: u16 = 274;
    pub const TRANSPOSED: Self =
        Self { reverses_rows: false, reverses_columns: false, transposes: true };

    /// From the tag's value. Many writers put 0 for "not set".
    pub fn from_tag(value: Option<u64>) -> Result<Self> {
        let value = value.unwrap_or(1);
        ensure!(value <= 8, InvalidInput, "has the Orientation {value}, which is none of 1 to 8");
        Ok(Self {
            reverses_rows: matches!(value, 3 | 4 | 6 | 7),
            reverses_columns: matches!(value, 2 | 3 | 7 | 8),
            transposes: value >= 5,
        })
    }

    /// What a tag of this value does to the stored pixels, if anything.
    pub fn conversion(self) -> Option<Conversion> {
        (self != Self::default()).then_some(Conversion::Orientation)
    }

    /// What belongs to the stored y and x, in the order of the upright ones.
    pub fn upright<T>(self, [y, x]: [T; 2]) -> [T; 2] {
        if self.transposes { [x, y] } else { [y, x] }
    }
}

impl Plane {
    /// The plane, made upright.
    pub fn oriented(self, orientation: Orientation) -> Self {
        if orientation == Orientation::default() {
            return self;
        }
        let Self { height, width, samples, .. } = self;
        let [height, width] = orientation.upright([height, width]);
        let decoder = Arc::new(Turned { stored: self, orientation });
        Self { height, width, samples, decoder, number: 0 }
    }
}

#[derive(Debug)]
struct Turned {
    stored: Plane,
    orientation: Orientation,
}

impl Decoder for Turned {
    fn path(&self) -> &Path {
        self.stored.decoder.path()
    }

    fn decode(&self, plane: &Plane, row_bytes: usize, drain: &mut Drain) -> Result<()> {
        let Orientation { reverses_rows, reverses_columns, transposes } = self.orientation;
        let (height, width) = (self.stored.height as usize, self.stored.width as usize);
        let pixel = row_bytes / plane.width as usize;
        let step = (PART_BYTES / row_bytes as u64).max(1);
        in_steps(plane, step, row_bytes, drain, |first, rows| {
            let wanted = first as usize..(first + rows) as usize;
            let mut part = vec![0; wanted.len() * row_bytes];
            self.stored.for_each_row(width * pixel, |y, row| {
                let y = if reverses_rows { height - 1 - y } else { y };
                let source = |x: usize| {
                    &row[if reverses_columns { width - 1 - x } else { x } * pixel..][..pixel]
                };
                if transposes {
                    for (x, into) in wanted.clone().zip(part.chunks_exact_mut(row_bytes)) {
                        into[y * pixel..][..pixel].copy_from_slice(source(x));
                    }
                } else if wanted.contains(&y) {
                    let into = &mut part[(y - wanted.start) * row_bytes..][..row_bytes];
                    if reverses_columns {
                        let pixels = into.chunks_exact_mut(pixel).enumerate();
                        pixels.for_each(|(x, into)| into.copy_from_slice(source(x)));
                    } else {
                        into.copy_from_slice(row);
                    }
                }
            })?;
            Ok(part)
        })
    }
}
