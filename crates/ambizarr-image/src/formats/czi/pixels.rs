//! The planes of a CZI image. Each subblock is a piece of its section.

use std::path::Path;
use std::sync::Arc;

use ambizarr::internal::input::Input;
use ambizarr::{DataType, Result};

use super::directory::Subblock;
use crate::formats::source::Source;
use crate::plane::{Decoder, Drain, Plane, in_steps};

/// One plane of one subblock.
#[derive(Debug)]
pub(super) struct Tile {
    pub subblock: Arc<Subblock>,
    /// The file of the document that holds it.
    pub file: Input,
    /// Which of the subblock's planes it is.
    pub number: u64,
    /// In y and x.
    pub corner: [i64; 2],
}

/// The tiles of one channel at one time and depth, the lowest first.
#[derive(Debug)]
pub(super) struct Mosaic {
    pub tiles: Vec<Tile>,
    pub data_type: DataType,
}

/// Decodes one of a mosaic's tiles, by its place in the list.
#[derive(Debug)]
pub(super) struct Pixels(pub Arc<Mosaic>, pub usize);

impl Mosaic {
    /// A tile's pixels. Where its mask says that it has none, they are those of the tiles below.
    fn draw(&self, at: usize) -> Result<Vec<u8>> {
        let tile = &self.tiles[at];
        let source = Source::open(&tile.file)?;
        let contents = tile.subblock.open(&source)?;
        let own = contents.plane(tile.number, &self.data_type)?;
        if contents.mask()?.is_none() {
            return Ok(own);
        }
        let mut canvas = vec![0; own.len()];
        for lower in &self.tiles[..=at] {
            self.paste(lower, tile, &mut canvas)?;
        }
        Ok(canvas)
    }

    /// Paints the valid pixels of `tile` on a canvas that covers `frame`.
    fn paste(&self, tile: &Tile, frame: &Tile, canvas: &mut [u8]) -> Result<()> {
        let [shape, frame_shape] =
            [tile, frame].map(|own| own.subblock.shape().map(|side| side as i64));
        let shift = [0, 1].map(|axis| tile.corner[axis] - frame.corner[axis]);
        let [rows, columns] = [0, 1]
            .map(|axis| (-shift[axis]).max(0)..shape[axis].min(frame_shape[axis] - shift[axis]));
        if rows.is_empty() || columns.is_empty() {
            return Ok(());
        }
        let source = Source::open(&tile.file)?;
        let contents = tile.subblock.open(&source)?;
        let (pixels, mask) = (contents.plane(tile.number, &self.data_type)?, contents.mask()?);
        let size = pixels.len() / (shape[0] * shape[1]) as usize;
        for (y, x) in rows.flat_map(|y| columns.clone().map(move |x| (y, x))) {
            if mask.as_ref().is_none_or(|mask| mask.is_valid(x as u32, y as u32)) {
                let from = (y * shape[1] + x) as usize * size;
                let to = ((y + shift[0]) * frame_shape[1] + x + shift[1]) as usize * size;
                canvas[to..to + size].copy_from_slice(&pixels[from..from + size]);
            }
        }
        Ok(())
    }
}

impl Decoder for Pixels {
    fn path(&self) -> &Path {
        &self.0.tiles[self.1].file
    }

    fn decode(&self, plane: &Plane, row_bytes: usize, drain: &mut Drain) -> Result<()> {
        in_steps(plane, plane.height, row_bytes, drain, |_, _| self.0.draw(self.1))
    }
}
