//! Painting a tile that has effects. Its values stay floats until they are blended.

use std::sync::Arc;

use ambizarr::{Region, Result};
use bytemuck::{bytes_of, pod_read_unaligned};
use multiversion::multiversion;

use super::Companions;
use super::block::{Surface, edge_weight, weigh_in};
use super::canvas::{Canvas, Window};
use super::companions::FlatField;
use super::mapping::{Area, Mapping, halves, is_inside};
use super::sample::{Sample, mix};
use super::scene::{Footprint, Layer};
use crate::effects::Effects;
use crate::transform::Point;

/// The elements that are painted at a time, whose points fit in a core's cache.
const STRIP: f64 = 16_384.0;
/// The elements of a row that are interpolated together.
const RUN: usize = 64;
/// The most pixels that are read back from a scratch file at a time.
const MAX_WINDOW: u64 = 1 << 20;

/// What a tile's effects need, loaded.
pub(super) struct Adjustments {
    mapping: Mapping,
    mask: Option<Arc<Canvas>>,
    flat_field: Option<(Arc<FlatField>, u64)>,
    /// Its gain, offset and clip, unless its values stay as they are.
    tone: Option<(f64, f64, [f64; 2])>,
    is_nearest: bool,
}

/// The windows of a tile, its mask and its flat field that a strip needs.
struct Windows<'a> {
    pixels: Window<'a>,
    mask: Option<Window<'a>>,
    /// With the mean.
    flat_field: Option<(Window<'a>, f64)>,
}

impl Adjustments {
    /// Labels are moved and masked, but never scaled or mixed.
    pub fn load(layer: &Layer, are_labels: bool, companions: &Companions) -> Result<Self> {
        let (Footprint { placement, shape, .. }, effects) =
            (layer.footprint.clone(), &layer.effects);
        let Effects { mask, flat_field, clip, gain, offset, .. } = effects;
        let has_tone = effects.changes_values() && !are_labels;
        let flat_field = (flat_field.as_ref().filter(|_| has_tone))
            .map(|(image, first)| companions.flat_field(image, shape).map(|own| (own, *first)));
        let clip = clip.unwrap_or([f64::NEG_INFINITY, f64::INFINITY]);
        Ok(Self {
            mapping: Mapping::new(placement, shape, effects, companions)?,
            mask: mask.as_ref().map(|mask| companions.mask(mask, shape)).transpose()?,
            flat_field: flat_field.transpose()?,
            tone: has_tone.then_some((*gain, *offset, clip)),
            is_nearest: are_labels || (placement.hits_centres() && !effects.bends()),
        })
    }

    #[inline(always)]
    fn toned(&self, value: f64) -> f64 {
        let Some((gain, offset, [low, high])) = self.tone else { return value };
        let raised = if value < low { low } else { value };
        gain * (if raised > high { high } else { raised }) + offset
    }

    /// `None` if these points are too far apart to read all pixels between them.
    fn windows<'a>(
        &'a self,
        canvas: &'a Canvas,
        channel: u64,
        points: &[Point],
    ) -> Result<Option<Windows<'a>>> {
        let (shape, flat_field) = (self.mapping.shape, self.flat_field.as_ref());
        let others =
            self.mask.as_deref().into_iter().chain(flat_field.map(|own| &own.0.reciprocals));
        let mut needed = shape.map(|side| 0..side);
        if !others.chain([canvas]).all(Canvas::is_in_memory) {
            let inside = points.iter().filter(|at| is_inside(**at, shape.map(|side| side as f64)));
            let widen = |[low, high]: [Point; 2], at: &Point| {
                [[low[0].min(at[0]), low[1].min(at[1])], [high[0].max(at[0]), high[1].max(at[1])]]
            };
            let [low, high] = inside.fold([[f64::NAN; 2]; 2], widen);
            needed = [0, 1].map(|axis| low[axis] as u64..shape[axis].min(high[axis] as u64 + 2));
            if needed.iter().map(|side| side.end - side.start).product::<u64>() > MAX_WINDOW {
                return Ok(None);
            }
        }
        let flat_field = flat_field.map(|(own, first)| {
            let channel = if own.means.len() == 1 { 0 } else { first + channel };
            let window = own.reciprocals.window(channel, needed.clone());
            window.map(|window| (window, own.means[channel as usize]))
        });
        Ok(Some(Windows {
            flat_field: flat_field.transpose()?,
            mask: self.mask.as_ref().map(|mask| mask.window(0, needed.clone())).transpose()?,
            pixels: canvas.window(channel, needed)?,
        }))
    }
}

/// Paints a `part` of a block from one `channel` of a tile.
pub(super) fn paint<T: Sample>(
    surface: &mut Surface,
    adjustments: &Adjustments,
    canvas: &Canvas,
    channel: u64,
    part: &Region,
) -> Result<()> {
    let has_companions = adjustments.mask.is_some() || adjustments.flat_field.is_some();
    let paint_run = match (adjustments.is_nearest, has_companions) {
        (false, false) => paint_together::<T>,
        (false, true) => paint_each::<T, false, true>,
        (true, false) => paint_each::<T, true, false>,
        (true, true) => paint_each::<T, true, true>,
    };
    let strip = [1, (STRIP as u64 / part.shape()[2]).max(1), part.shape()[2]];
    let strips = part.blocks(part.lower(), &[&strip], 1);
    let mut areas: Vec<Area> = strips.map(|own| [own.range(1), own.range(2)]).collect();
    while let Some(area) = areas.pop() {
        if !adjustments.mapping.is_small(&area, STRIP) {
            areas.extend(halves(&area));
            continue;
        }
        let points = adjustments.mapping.points(&area)?;
        let Some(windows) = adjustments.windows(canvas, channel, &points)? else {
            areas.extend(halves(&area));
            continue;
        };
        let [top, left] = [1, 2].map(|axis| surface.bounds.lower()[axis]);
        for (y, points) in area[0].clone().zip(points.chunks_exact(area[1].clone().count())) {
            let first = (y - top) as usize * surface.width + (area[1].start - left) as usize;
            for (first, run) in (first..).step_by(RUN).zip(points.chunks(RUN)) {
                paint_run(surface, first, adjustments, &windows, run);
            }
        }
    }
    Ok(())
}

/// Gives the values of [`paint_each`] in half its time, for a run that stays off the tile's edges.
/// Each step is a loop of its own, which the compiler vectorises.
#[multiversion(targets("x86_64+avx2"))]
fn paint_together<T: Sample>(
    surface: &mut Surface,
    first: usize,
    adjustments: &Adjustments,
    windows: &Windows,
    points: &[Point],
) {
    /// Adding 2^52 to a whole number leaves it in the float's low bits.
    const SHIFT: f64 = (1u64 << 52) as f64;
    let (window, shape, item) = (&windows.pixels, adjustments.mapping.shape, size_of::<T>());
    let (last, width) = (shape.map(|side| side as f64 - 1.0), window.width as f64);
    let shift = SHIFT - (window.corner[0] * window.width + window.corner[1]) as f64;
    let (mut indices, mut down, mut across) = ([0; RUN], [0.0; RUN], [0.0; RUN]);
    let mut is_interior = true;
    for (at, &[r, q]) in points.iter().take(RUN).enumerate() {
        is_interior &= (r >= 0.0) & (r < last[0]) & (q >= 0.0) & (q < last[1]);
        let (row, column) = (r.floor(), q.floor());
        indices[at] = ((row * width + column + shift).to_bits() ^ SHIFT.to_bits()) as usize;
        (down[at], across[at]) = (r - row, q - column);
    }
    if !is_interior {
        return paint_each::<T, false, false>(surface, first, adjustments, windows, points);
    }
    let (bytes, mut pairs) = (&window.bytes[..], [[[T::zeroed(); 2]; RUN]; 2]);
    for (at, index) in indices.iter().take(points.len()).enumerate() {
        pairs[0][at] = pod_read_unaligned(&bytes[index * item..][..2 * item]);
        pairs[1][at] = pod_read_unaligned(&bytes[(index + window.width) * item..][..2 * item]);
    }
    let mut values = [0.0; RUN];
    for (at, value) in values.iter_mut().enumerate() {
        let ([a, b], [c, d]) = (pairs[0][at], pairs[1][at]);
        let upper = mix(a.to_f64(), b.to_f64(), across[at]);
        *value = adjustments.toned(mix(upper, mix(c.to_f64(), d.to_f64(), across[at]), down[at]));
    }
    let means = surface.means.iter_mut().skip(first);
    for ((value, &point), mean) in values.iter_mut().zip(points).zip(means) {
        *value = weigh_in(mean, edge_weight(point, shape), *value).unwrap_or(*value);
    }
    let elements = surface.bytes[first * item..][..points.len() * item].chunks_exact_mut(item);
    for (into, &value) in elements.zip(&values) {
        into.copy_from_slice(bytes_of(&T::from_f64(value)));
    }
    surface.is_drawn[first..][..points.len()].fill(true);
}

/// Paints the block's elements from `first` on. Beyond the outermost centres, the edge's values hold.
#[multiversion(targets("x86_64+avx2"))]
fn paint_each<T: Sample, const IS_NEAREST: bool, const HAS_COMPANIONS: bool>(
    surface: &mut Surface,
    first: usize,
    adjustments: &Adjustments,
    windows: &Windows,
    points: &[Point],
) {
    let (Windows { pixels, mask, flat_field }, tone) = (windows, adjustments.tone);
    let shape = adjustments.mapping.shape;
    let (sides, last) = (shape.map(|side| side as f64), shape.map(|side| side as i32 - 1));
    let mut means = surface.means.iter_mut().skip(first);
    let elements = surface.bytes[first * size_of::<T>()..].chunks_exact_mut(size_of::<T>());
    for ((&point, into), is_drawn) in
        points.iter().zip(elements).zip(&mut surface.is_drawn[first..])
    {
        let mean = means.next();
        if !is_inside(point, sides) {
            continue;
        }
        let nearest = |axis: usize| ((point[axis] + 0.5) as i32).min(last[axis]);
        // The pixel at or before the point, how far it is to the next, and whether there is one.
        let split = |axis: usize| {
            let at = if point[axis] > 0.0 { point[axis] } else { 0.0 };
            match IS_NEAREST {
                true => (nearest(axis), 0.0, false),
                false => (at as i32, at - f64::from(at as i32), (at as i32) < last[axis]),
            }
        };
        let ((row, down, has_below), (column, across, has_right)) = (split(0), split(1));
        let corners = |window: &Window| {
            let (at, right) = (window.index(row as usize, column as usize), usize::from(has_right));
            let below = at + if has_below { window.width } else { 0 };
            [at, at + right, below, below + right]
        };
        let between = |[a, b, c, d]: [f64; 4]| mix(mix(a, b, across), mix(c, d, across), down);

        let own: [T; 4] = pixels.four(corners(pixels));
        let mut values = [own[0].to_f64(), own[1].to_f64(), own[2].to_f64(), own[3].to_f64()];
        if HAS_COMPANIONS && let Some((window, mean)) = flat_field {
            let factors: [f32; 4] = window.four(corners(window));
            (0..4).for_each(|at| values[at] *= f64::from(factors[at]) * mean);
        }
        let (mut value, mut from_mask) = (between(values), f64::INFINITY);
        if HAS_COMPANIONS && let Some(window) = mask {
            if window.get::<u16>(window.index(nearest(0) as usize, nearest(1) as usize)) == 0 {
                continue;
            }
            let distances = window.four::<u16>(corners(window)).map(f64::from);
            from_mask = between(distances) - 0.5;
            if distances.contains(&0.0) {
                // The pixels that are kept share all of the weight.
                let kept =
                    [0, 1, 2, 3].map(|at| if distances[at] > 0.0 { values[at] } else { 0.0 });
                value = between(kept) / between(distances.map(|own| own.min(1.0)));
            }
        }
        let value = adjustments.toned(value);
        let mixed =
            mean.and_then(|mean| weigh_in(mean, edge_weight(point, shape).min(from_mask), value));
        // A float does not hold every label.
        let is_exact = IS_NEAREST && tone.is_none() && mixed.is_none();
        let element = if is_exact { own[0] } else { T::from_f64(mixed.unwrap_or(value)) };
        into.copy_from_slice(bytes_of(&element));
        *is_drawn = true;
    }
}
