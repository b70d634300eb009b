//! Drawing one block of one channel of a section.

use std::cell::Cell;
use std::ops::Range;
use std::sync::Arc;

use ambizarr::{Region, Result, error};
use multiversion::multiversion;

use super::adjusted;
use super::canvas::{Canvas, Loaded};
use super::sample::{Sample, along, for_type, read};
use super::scene::{BLOCK_SIDE, Footprint, Renderer, Scene, crop};
use crate::placement::{Blend, Line};

thread_local! {
    /// Room for a block's means, all zero. Clearing just those that were used is far quicker.
    static MEANS: Cell<Vec<(f64, f64)>> = const { Cell::new(Vec::new()) };
}

pub(super) struct Block {
    pub bounds: Region,
    /// Which of its scene's reach into it, in order.
    pub erased: Vec<usize>,
    pub layers: Vec<usize>,
}

/// A block's elements, and which of them are to be written.
pub(super) struct Surface<'a> {
    pub bounds: &'a Region,
    pub width: usize,
    pub bytes: Vec<u8>,
    pub is_drawn: Vec<bool>,
    /// While feathering: each element's weight so far, and its mean before rounding.
    pub means: Vec<(f64, f64)>,
    /// The means that may not be zero.
    pub used: Vec<Range<usize>>,
}

impl Block {
    pub fn new(bounds: &Region) -> Self {
        Self { bounds: bounds.clone(), erased: Vec::new(), layers: Vec::new() }
    }

    /// `canvases` are those of its layers.
    pub fn draw(
        &self,
        renderer: &Renderer,
        scene: &Scene,
        canvases: &[Arc<Loaded>],
        put: &dyn Fn(&Region, Vec<u8>) -> Result<()>,
    ) -> Result<()> {
        let (paint, paint_adjusted) = for_type!(renderer.data_type, Surface::paint)
            .zip(for_type!(renderer.data_type, adjusted::paint))
            .ok_or_else(|| error!(Unsupported, "{} cannot be interpolated", renderer.data_type))?;
        let (size, feathers) =
            (self.bounds.size() as usize, scene.blend == Blend::Feather && self.layers.len() > 1);
        let mut surface = Surface {
            bounds: &self.bounds,
            width: self.bounds.shape()[2] as usize,
            bytes: renderer.fill.repeat(size),
            is_drawn: vec![false; size],
            means: if feathers { MEANS.take() } else { Vec::new() },
            used: Vec::new(),
        };
        if feathers && surface.means.len() < size {
            surface.means.resize(size, (0.0, 0.0));
        }
        for erased in self.erased.iter().map(|&at| &scene.erased[at]) {
            let Some(part) = erased.bounds.intersection(&self.bounds) else { continue };
            for (_, _, elements) in covered(&self.bounds, erased, &part) {
                surface.is_drawn[elements].fill(true);
            }
        }
        for (&at, loaded) in self.layers.iter().zip(canvases) {
            let layer = &scene.layers[at];
            let is_nearest = renderer.is_nearest || layer.footprint.placement.hits_centres();
            // No element may be weighed in twice.
            let mut parts = Vec::<Region>::new();
            for part in layer.parts.iter().filter_map(|part| part.intersection(&self.bounds)) {
                let fresh = parts.iter().fold(vec![part], |left, taken| {
                    left.iter().flat_map(|own| own.minus(taken)).collect()
                });
                parts.extend(fresh);
            }
            let (canvas, adjustments) = &**loaded;
            if let Some(adjustments) = adjustments {
                surface.used = std::iter::once(0..size).collect();
                let channel = self.bounds.lower()[0].abs_diff(layer.footprint.bounds.lower()[0]);
                for part in &parts {
                    paint_adjusted(&mut surface, adjustments, canvas, channel, part)?;
                }
                continue;
            }
            let others = self.layers.iter().filter(|&&other| feathers && other != at);
            let shared = |&other: &usize| {
                scene.layers[other].footprint.bounds.intersection(&layer.footprint.bounds)
            };
            let overlaps = Vec::from_iter(others.filter_map(shared));
            for part in
                parts.iter().flat_map(|part| in_small_windows(part, &layer.footprint, canvas))
            {
                paint(&mut surface, &layer.footprint, canvas, &part, is_nearest, &overlaps)?;
            }
        }
        if feathers {
            surface.used.drain(..).for_each(|own| surface.means[own].fill((0.0, 0.0)));
            MEANS.set(std::mem::take(&mut surface.means));
        }
        surface.emit(renderer.fill.len(), put)
    }
}

/// For each row of `part`: its line, and the first x and the block's elements that an image covers.
fn covered(
    block: &Region,
    footprint: &Footprint,
    part: &Region,
) -> impl Iterator<Item = (Line, i64, Range<usize>)> + use<> {
    let (placement, shape, columns) = (footprint.placement, footprint.shape, part.range(2));
    let (top, left, width) = (block.lower()[1], block.lower()[2], block.shape()[2] as i64);
    part.range(1).map(move |y| {
        let line = placement.line(y);
        let within = line.within(shape, columns.clone());
        let [start, end] =
            [within.start, within.end].map(|x| ((y - top) * width + x - left) as usize);
        (line, within.start, start..end)
    })
}

/// A tile that is shrunk spans far more pixels than a block, too many to read back at once.
fn in_small_windows(part: &Region, footprint: &Footprint, canvas: &Canvas) -> Vec<Region> {
    let shrinks = footprint
        .placement
        .inverse()
        .as_flattened()
        .iter()
        .fold(1f64, |most, entry| most.max(entry.abs()));
    let side = if canvas.is_in_memory() {
        BLOCK_SIDE as u64
    } else {
        (2.0 * BLOCK_SIDE as f64 / shrinks).max(1.0) as u64
    };
    part.blocks(part.lower(), &[&[1, side, side]], 1).collect()
}

/// The rows and columns of an image that `part` needs.
fn needed(footprint: &Footprint, part: &Region) -> [Range<u64>; 2] {
    let ends = |axis| [part.range(axis).start, part.range(axis).end - 1];
    let corners = ends(1).map(|y| ends(2).map(|x| footprint.placement.line(y).at(x)));
    [0, 1].map(|axis| {
        let (at, last) = (
            || corners.as_flattened().iter().map(|corner| corner[axis]),
            footprint.shape[axis] - 1,
        );
        let (low, high) =
            (at().fold(f64::INFINITY, f64::min), at().fold(f64::NEG_INFINITY, f64::max));
        ((low - 1.0) as u64).min(last)..((high + 2.0) as u64).min(last) + 1
    })
}

impl Surface<'_> {
    /// Only within the `overlaps` with other tiles is there anything to feather.
    fn paint<T: Sample>(
        &mut self,
        footprint: &Footprint,
        canvas: &Canvas,
        part: &Region,
        is_nearest: bool,
        overlaps: &[Region],
    ) -> Result<()> {
        let channel = part.lower()[0].abs_diff(footprint.bounds.lower()[0]);
        let (window, item) = (canvas.window(channel, needed(footprint, part))?, size_of::<T>());
        for (y, (line, first, elements)) in part.range(1).zip(covered(self.bounds, footprint, part))
        {
            let into = &mut self.bytes[elements.start * item..elements.end * item];
            along::<T>(&window, footprint.shape, &line, first, is_nearest, into);
            let crossed = overlaps.iter().filter(|own| own.range(1).contains(&y));
            let within = |x: i64| x.saturating_sub(first).clamp(0, elements.len() as i64) as usize;
            let columns = crossed.map(|own| within(own.lower()[2])..within(own.upper()[2]));
            let hull = |a: Range<usize>, b: Range<usize>| a.start.min(b.start)..a.end.max(b.end);
            if let Some(own) = columns.filter(|own| !own.is_empty()).reduce(hull) {
                let (values, first) =
                    (&mut into[own.start * item..own.end * item], first + own.start as i64);
                let used = elements.start + own.start..elements.start + own.end;
                feather::<T>(values, &mut self.means[used.clone()], footprint.shape, &line, first);
                self.used.push(used);
            }
            self.is_drawn[elements].fill(true);
        }
        Ok(())
    }

    /// Gives away the drawn elements, in boxes that span neighbouring rows where they can.
    fn emit(self, item: usize, put: &dyn Fn(&Region, Vec<u8>) -> Result<()>) -> Result<()> {
        if !self.is_drawn.contains(&false) {
            return put(self.bounds, self.bytes);
        }
        let (mut y, left) = (self.bounds.lower()[1], self.bounds.lower()[2]);
        let rows: Vec<_> = self.is_drawn.chunks_exact(self.width).collect();
        for alike in rows.chunk_by(|a, b| a == b) {
            let (mut x, end) = (left, y + alike.len() as i64);
            for run in alike[0].chunk_by(|a, b| a == b) {
                let part = Region::new([self.bounds.range(0), y..end, x..x + run.len() as i64])?;
                if run[0] {
                    put(&part, crop(&self.bytes, self.bounds, &part, item))?;
                }
                x += run.len() as i64;
            }
            y = end;
        }
        Ok(())
    }
}

/// Replaces a tile's values along a line with the weighted means of all tiles so far.
#[multiversion(targets("x86_64+avx2"))]
fn feather<T: Sample>(
    values: &mut [u8],
    means: &mut [(f64, f64)],
    shape: [u64; 2],
    line: &Line,
    first: i64,
) {
    const RUN: usize = 32;
    // The weights have a loop of their own, which the compiler vectorises.
    let runs = values.chunks_mut(RUN * size_of::<T>()).zip(means.chunks_mut(RUN));
    for (first, (values, means)) in (first..).step_by(RUN).zip(runs) {
        let mut weights = [0.0; RUN];
        for (more, weight) in (0..RUN as i32).zip(&mut weights) {
            *weight = edge_weight(line.beyond(first, more), shape);
        }
        for ((value, mean), weight) in
            values.chunks_exact_mut(size_of::<T>()).zip(means).zip(weights)
        {
            if let Some(mixed) = weigh_in(mean, weight, read::<T>(value, 0).to_f64()) {
                value.copy_from_slice(bytemuck::bytes_of(&T::from_f64(mixed)));
            }
        }
    }
}

/// The distance of a point from the edge of its image.
#[inline(always)]
pub(super) fn edge_weight(at: [f64; 2], shape: [u64; 2]) -> f64 {
    let inside = |axis: usize| (at[axis] + 0.5).min(shape[axis] as f64 - 0.5 - at[axis]);
    inside(0).min(inside(1))
}

/// Adds a value to an element's weight and mean. Gives the mean, unless the value is the first.
#[inline(always)]
pub(super) fn weigh_in((total, mean): &mut (f64, f64), weight: f64, own: f64) -> Option<f64> {
    let (weight, is_first) = (weight.max(1e-6), *total == 0.0);
    *total += weight;
    *mean = if is_first { own } else { *mean + (own - *mean) * weight / *total };
    (!is_first).then_some(*mean)
}
