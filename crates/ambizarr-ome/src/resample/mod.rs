//! From images and their transforms to the pixels of sections, in bounded memory. An ingest and
//! `Volume::write_page` both draw through it.
//!
//! Only what has changed is drawn: the fresh tiles, and whatever erased tiles covered. Elements that
//! no tile covers are never written. Tiles that are only shifted stream straight from their files.
//! Others are decoded once, to memory or to a scratch file, and sampled a block at a time: along
//! lines if their transform is affine, and point by point if they have effects.

mod adjusted;
mod block;
mod canvas;
mod companions;
mod field;
mod inverse;
mod mapping;
mod sample;
mod scene;

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::{Arc, Mutex};

use adjusted::Adjustments;
use ambizarr::internal::parallel::{self, lock};
use ambizarr::{Error, ErrorKind, Region, Result};
use block::Block;
use canvas::{Canvas, Loaded, Room, Shelf};
pub(crate) use companions::Companions;
pub(crate) use sample::to_floats;
use scene::BLOCK_SIDE;
pub(crate) use scene::{Emit, Footprint, Layer, Renderer, Scene, Sink, crop, first_data};

use crate::placement::Blend;

const BAND_BYTES: u64 = 8 << 20;
const CACHED_BYTES: u64 = 512 << 10;
/// A band is no lower than the usual chunk, which would otherwise be gathered from more pieces.
const CHUNK_ROWS: u64 = 128;

/// For each tile, in order, the boxes in which it must be painted again. The flag says which tiles
/// are fresh.
pub(crate) fn parts_to_paint(
    tiles: &[(Region, bool)],
    erased: &[Region],
    blend: Blend,
) -> Vec<Vec<Region>> {
    let fresh: Vec<_> = tiles.iter().enumerate().filter(|(_, tile)| tile.1).collect();
    let parts = |(at, (own, is_fresh)): (usize, &(Region, bool))| {
        // A fresh tile that lies on top needs nothing of what it covers.
        let below = fresh
            .iter()
            .filter(|other| other.0 < at || blend == Blend::Feather)
            .map(|other| &other.1.0);
        match is_fresh {
            true => vec![own.clone()],
            false => {
                erased.iter().chain(below).filter_map(|other| other.intersection(own)).collect()
            }
        }
    };
    tiles.iter().enumerate().map(parts).collect()
}

/// A tile that could not be decoded: its scene, its layer, and why.
pub(crate) type Failure = (usize, usize, Error);

impl Renderer<'_> {
    /// Draws the scenes, on all cores. `done` is called for each layer.
    pub fn render(
        &self,
        scenes: &[Scene],
        sink: &Sink,
        done: &(dyn Fn(usize, usize) + Sync),
    ) -> Result<Vec<Failure>> {
        let (threads, failures) = (parallel::threads(), Mutex::new(Vec::new()));
        let note = |scene, layer, outcome: Result<()>| match outcome {
            Err(error) if error.kind() == ErrorKind::InvalidInput => {
                lock(&failures).push((scene, layer, error));
                Ok(())
            }
            outcome => outcome.map(|()| done(scene, layer)),
        };
        let band_bytes = (self.memory / (2 * threads as u64)).clamp(1 << 16, BAND_BYTES);
        let (shifted, warped): (Vec<_>, Vec<_>) =
            scenes.iter().enumerate().partition(|(_, scene)| scene.only_shifts());
        parallel::for_each(threads, shifted.into_iter(), |(at, scene)| {
            scene.erased.iter().try_for_each(|erased| sink(at, &erased.bounds, None))?;
            let paste = |(number, layer)| {
                note(
                    at,
                    number,
                    self.paste(layer, band_bytes, &|part, bytes| sink(at, part, Some(bytes))),
                )
            };
            scene.layers.iter().enumerate().try_for_each(paste)
        })?;

        let blocks: Vec<_> = warped
            .iter()
            .flat_map(|&(at, scene)| blocks(scene).into_iter().map(move |block| (at, block)))
            .collect();
        let shelf = Shelf::new(
            blocks.iter().flat_map(|(at, block)| block.layers.iter().map(|&layer| (*at, layer))),
            self.memory,
        );
        // Neighbouring blocks need the same tile, so each thread takes a stretch of its own.
        parallel::for_each(
            threads,
            blocks.chunks(blocks.len().div_ceil(4 * threads).max(1)),
            |stretch| {
                for (at, block) in stretch {
                    let mut canvases = Vec::new();
                    for &number in &block.layers {
                        canvases.extend(shelf.take((*at, number), |room| {
                            let canvas = self.load(&scenes[*at].layers[number], band_bytes, room);
                            note(*at, number, canvas.as_ref().map(drop).map_err(Clone::clone))
                                .map(|()| canvas.ok())
                        })?);
                    }
                    if canvases.len() == block.layers.len() {
                        block.draw(self, &scenes[*at], &canvases, &|part, bytes| {
                            sink(*at, part, Some(bytes))
                        })?;
                    }
                    parallel::checkpoint()?;
                }
                Ok(())
            },
        )?;
        Ok(std::mem::take(&mut *lock(&failures)))
    }

    fn load(&self, layer: &Layer, band_bytes: u64, room: &Arc<Room>) -> Result<Loaded> {
        let adjustments = || Adjustments::load(layer, self.is_nearest, self.companions);
        let adjustments = (!layer.effects.is_none()).then(adjustments).transpose()?;
        Ok((Canvas::decode(layer, self.fill.len(), band_bytes, room)?, adjustments))
    }

    /// Copies a shifted tile's pixels as they are decoded.
    fn paste(
        &self,
        layer: &Layer,
        band_bytes: u64,
        put: &dyn Fn(&Region, Vec<u8>) -> Result<()>,
    ) -> Result<()> {
        let (bounds, item) = (&layer.footprint.bounds, self.fill.len());
        // A band that stays in a core's cache is read, measured and searched for one fetch.
        let cached = CACHED_BYTES.max(CHUNK_ROWS * layer.footprint.shape[1] * item as u64);
        (layer.pixels)(band_bytes.min(cached), &mut |channel, rows, bytes| {
            let [c, y] = [0, 1].map(|axis| bounds.lower()[axis]);
            let band = Region::new([
                crate::roles::one(c + channel as i64),
                y + rows.start as i64..y + rows.end as i64,
                bounds.range(2),
            ])?;
            if layer.parts.iter().any(|part| part.contains(&band)) {
                put(&band, bytes)?;
            } else {
                let mut parts = layer.parts.iter().filter_map(|part| part.intersection(&band));
                parts.try_for_each(|part| put(&part, crop(&bytes, &band, &part, item)))?;
            }
            parallel::checkpoint()
        })
    }
}

impl Scene<'_> {
    fn only_shifts(&self) -> bool {
        let mut footprints =
            self.erased.iter().chain(self.layers.iter().map(|layer| &layer.footprint));
        (self.blend == Blend::Last || self.layers.len() < 2)
            && footprints.all(|own| own.placement.is_a_shift())
            && self.layers.iter().all(|layer| layer.effects.is_none())
    }
}

/// The blocks that a scene changes, a row of them at a time.
fn blocks(scene: &Scene) -> Vec<Block> {
    let mut blocks = BTreeMap::new();
    let erased = scene.erased.iter().enumerate().map(|(at, erased)| (&erased.bounds, at, true));
    let painted = scene
        .layers
        .iter()
        .enumerate()
        .flat_map(|(at, layer)| layer.parts.iter().map(move |part| (part, at, false)));
    for (part, at, is_erased) in erased.chain(painted) {
        for piece in split_at_blocks(part) {
            let [c, y, x] = [0, 1, 2].map(|axis| piece.lower()[axis]);
            let block = blocks
                .entry([y.div_euclid(BLOCK_SIDE), x.div_euclid(BLOCK_SIDE), c])
                .or_insert_with(|| Block::new(&piece));
            block.bounds = block.bounds.hull(&piece);
            let members = if is_erased { &mut block.erased } else { &mut block.layers };
            members.extend((members.last() != Some(&at)).then_some(at));
        }
    }
    blocks.into_values().collect()
}

/// Cuts a box into single channels, and where blocks end.
fn split_at_blocks(part: &Region) -> impl Iterator<Item = Region> {
    let cuts = |range: Range<i64>, side: i64| {
        let cells = if range.is_empty() {
            0..0
        } else {
            range.start.div_euclid(side)..(range.end - 1).div_euclid(side) + 1
        };
        cells.map(move |cell| range.start.max(cell * side)..range.end.min((cell + 1) * side))
    };
    let rows = move |c: Range<i64>| cuts(part.range(1), BLOCK_SIDE).map(move |y| (c.clone(), y));
    let pieces = move |(c, y): (Range<i64>, Range<i64>)| {
        cuts(part.range(2), BLOCK_SIDE).map(move |x| [c.clone(), y.clone(), x])
    };
    cuts(part.range(0), 1)
        .flat_map(rows)
        .flat_map(pieces)
        .filter_map(|ranges| Region::new(ranges).ok())
}
