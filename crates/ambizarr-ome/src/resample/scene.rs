//! What there is to draw, as plain values.

use std::ops::Range;

use ambizarr::{DataType, Region, Result};

use super::Companions;
use crate::effects::Effects;
use crate::placement::{Blend, Placement};
use crate::provenance::Placed;

pub(super) const BLOCK_SIDE: i64 = 512;

/// Takes whole rows of one of an image's channels.
pub(crate) type Emit<'a> = dyn FnMut(u64, Range<u64>, Vec<u8>) -> Result<()> + 'a;
/// Decodes an image in bands of about so many bytes. Its own faults are `InvalidInput`.
pub(crate) type Pixels<'a> = Box<dyn Fn(u64, &mut Emit) -> Result<()> + Sync + 'a>;
/// Takes a box of one channel of a scene, and its elements, or `None` for fill.
pub(crate) type Sink<'a> = dyn Fn(usize, &Region, Option<Vec<u8>>) -> Result<()> + Sync + 'a;

/// The place of an image. Boxes are in c, y and x.
#[derive(Clone, serde::Serialize, serde::Deserialize)]
pub(crate) struct Footprint {
    pub placement: Placement,
    pub shape: [u64; 2],
    /// All that it covers lies in here.
    pub bounds: Region,
}

impl Footprint {
    pub fn of(placed: &Placed) -> Result<Self> {
        Ok(Self { placement: placed.placement, shape: placed.shape, bounds: placed.bounds()? })
    }

    /// What is cleared when a tile goes. For a bent one that is its box, since its warp may be gone.
    pub fn to_erase(placed: &Placed) -> Result<Self> {
        let Self { placement, shape, bounds } = Self::of(placed)?;
        let (placement, shape) = match placed.extent {
            Some(_) => {
                let (lower, shape) = (bounds.lower(), bounds.shape());
                (Placement::at([lower[1], lower[2]]), [shape[1], shape[2]])
            }
            None => (placement, shape),
        };
        Ok(Self { placement, shape, bounds })
    }
}

pub(crate) struct Layer<'a> {
    pub footprint: Footprint,
    pub effects: Effects,
    /// The boxes in which it is painted.
    pub parts: Vec<Region>,
    pub pixels: Pixels<'a>,
}

/// What is to be drawn in one section.
pub(crate) struct Scene<'a> {
    pub erased: Vec<Footprint>,
    pub layers: Vec<Layer<'a>>,
    pub blend: Blend,
}

pub(crate) struct Renderer<'a> {
    pub data_type: &'a DataType,
    pub fill: &'a [u8],
    /// Whether values are labels, which are never mixed.
    pub is_nearest: bool,
    /// The most decoded tiles to hold.
    pub memory: u64,
    pub companions: &'a Companions,
}

/// The elements of `part`, out of those of `whole`. Both are one channel.
pub(crate) fn crop(bytes: &[u8], whole: &Region, part: &Region, item: usize) -> Vec<u8> {
    let offset = |axis: usize| part.lower()[axis].abs_diff(whole.lower()[axis]) as usize;
    let rows = bytes
        .chunks_exact(whole.shape()[2] as usize * item)
        .skip(offset(1))
        .take(part.shape()[1] as usize);
    let width = part.shape()[2] as usize * item;
    rows.map(|row| &row[offset(2) * item..][..width]).collect::<Vec<_>>().concat()
}

/// The number of the first element that is not fill.
pub(crate) fn first_data(bytes: &[u8], fill: &[u8]) -> Option<usize> {
    if fill.iter().all(|&byte| byte == 0) {
        let start =
            bytes.chunks(64).position(|line| line.iter().fold(0, |all, byte| all | byte) != 0)?
                * 64;
        return Some((start + bytes[start..].iter().position(|&byte| byte != 0)?) / fill.len());
    }
    bytes.chunks_exact(fill.len()).position(|element| element != fill)
}
