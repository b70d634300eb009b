//! From a section's elements back to a tile's pixels, through a warp, a placement and a chain.

use std::ops::Range;
use std::sync::Arc;

use ambizarr::internal::parallel;
use ambizarr::{Region, Result};
use multiversion::multiversion;

use super::Companions;
use super::field::{Field, Samples};
use super::inverse::Inverse;
use super::sample::mix;
use crate::effects::{Effects, Warp};
use crate::placement::Placement;
use crate::provenance::Placed;
use crate::transform::Point;

/// Rows and columns of a section.
pub(super) type Area = [Range<i64>; 2];

pub(super) struct Mapping {
    placement: Placement,
    pub shape: [u64; 2],
    inverse: Option<Arc<Inverse>>,
    warp: Option<(Warp, Arc<Field>)>,
}

/// Whether a point lies in an image, whose pixels reach half way to the next. NaN does not.
#[inline(always)]
pub(super) fn is_inside([r, q]: Point, [height, width]: Point) -> bool {
    r >= -0.5 && r < height - 0.5 && q >= -0.5 && q < width - 0.5
}

/// The sample at or before a coordinate, the one after it, and how far it is towards that.
fn between(warp: &Warp, field: &Field, axis: usize, at: i64) -> (u64, u64, f64) {
    let along = (at.saturating_sub(warp.corner[axis]) as f64 - warp.fraction[axis]) / warp.step;
    let along = along.clamp(0.0, (field.shape[axis] - 1) as f64);
    (along as u64, along.ceil() as u64, along.fract())
}

fn samples_under(warp: &Warp, field: &Field, area: &Area) -> Samples {
    let around = |axis, at| between(warp, field, axis, at);
    [0, 1].map(|axis| around(axis, area[axis].start).0..around(axis, area[axis].end - 1).1 + 1)
}

/// An area in two, cut across its longer side.
pub(super) fn halves(area: &Area) -> [Area; 2] {
    let axis = usize::from(area[1].end - area[1].start > area[0].end - area[0].start);
    let (mut halves, middle) =
        ([area.clone(), area.clone()], area[axis].start.midpoint(area[axis].end));
    (halves[0][axis].end, halves[1][axis].start) = (middle, middle);
    halves
}

impl Mapping {
    pub fn new(
        placement: Placement,
        shape: [u64; 2],
        Effects { chain, warp, .. }: &Effects,
        companions: &Companions,
    ) -> Result<Self> {
        let inverse = (!chain.is_empty()).then(|| companions.inverse(chain, shape)).transpose()?;
        let field = warp.as_ref().map(|warp| companions.field(&warp.field)).transpose()?;
        Ok(Self { placement, shape, inverse, warp: warp.clone().zip(field) })
    }

    /// Whether an area's points, and the samples behind them, are few enough to hold in a cache.
    pub fn is_small(&self, area: &Area, most: f64) -> bool {
        let step = self.warp.as_ref().map_or(1.0, |(warp, _)| warp.step.min(1.0));
        let size: f64 = area.iter().map(|side| (side.end - side.start) as f64).product();
        size <= (most * step * step).max(1.0)
    }

    /// The row and column behind each element of an area, or NaN. They depend on nothing else, so
    /// neither does an element's value on how the section is cut into blocks.
    pub fn points(&self, area: &Area) -> Result<Vec<Point>> {
        let Some((warp, field)) = &self.warp else {
            let mut points =
                Vec::with_capacity(area.iter().map(|own| own.clone().count()).product());
            for line in area[0].clone().map(|y| self.placement.line(y)) {
                points.extend(area[1].clone().map(|x| line.at(x)));
            }
            return Ok(self.through_chain(points));
        };
        let samples = samples_under(warp, field, area);
        let around = |axis: usize| {
            let first = samples[axis].start;
            let own = area[axis].clone().map(|at| between(warp, field, axis, at));
            Vec::from_iter(own.map(|(a, b, by)| ((a - first) as usize, (b - first) as usize, by)))
        };
        let (values, width) = (field.read(&samples)?, (samples[1].end - samples[1].start) as usize);
        let points = displaced(&self.placement, area, &values, width, [&around(0), &around(1)]);
        Ok(self.through_chain(points))
    }

    fn through_chain(&self, mut points: Vec<Point>) -> Vec<Point> {
        if let Some(inverse) = &self.inverse {
            points.iter_mut().for_each(|point| *point = inverse.at(*point));
        }
        points
    }

    /// The box around the elements that the tile covers, in y and x. Areas are halved until they are
    /// small, unless they cannot reach the tile or lie within the box so far. So the cost is that of
    /// the outline.
    fn extent(&self, companions: &Companions) -> Result<Option<Region>> {
        let unwarped = match self.inverse.as_deref() {
            None => self.placement.bounds(0..1, self.shape)?,
            Some(Inverse { lower, size, .. }) => (self.placement)
                .of_piece(lower.map(|at| at.floor() as i64))?
                .bounds(0..1, size.map(|side| side as u64 + 3))?,
        };
        let survey =
            self.warp.as_ref().map(|(warp, _)| companions.survey(&warp.field)).transpose()?;
        let narrowed = |area: Area| {
            let spread = self.warp.as_ref().zip(survey.as_ref()).map_or([[0.0; 2]; 2], |own| {
                let ((warp, field), survey) = own;
                survey.spread(&samples_under(warp, field, &area))
            });
            let side = |axis: usize| {
                let ([least, most], own) = (spread[axis], unwarped.range(axis + 1));
                let start = own.start.saturating_sub((most + 2.0) as i64);
                let end = own.end.saturating_sub((least - 2.0) as i64);
                let side = start.max(area[axis].start)..end.min(area[axis].end);
                (least <= most && !side.is_empty()).then_some(side)
            };
            Some([side(0)?, side(1)?])
        };
        let (mut areas, mut hull) = (vec![[-1 << 61..1 << 61, -1 << 61..1 << 61]], None::<Region>);
        let shape = self.shape.map(|side| side as f64);
        while let Some(area) = areas.pop() {
            let Some(area) = narrowed(area) else { continue };
            let whole = Region::new(area.clone())?;
            if hull.as_ref().is_some_and(|hull| hull.contains(&whole)) {
                continue;
            }
            if !self.is_small(&area, 1024.0) {
                areas.extend(halves(&area));
                continue;
            }
            let elements = area[0].clone().flat_map(|y| area[1].clone().map(move |x| [y, x]));
            let covered = elements.zip(self.points(&area)?).filter(|own| is_inside(own.1, shape));
            let boxed = covered.map(|([y, x], _)| [y, y, x, x]).reduce(|all, own| {
                [all[0].min(own[0]), all[1].max(own[1]), all[2].min(own[2]), all[3].max(own[3])]
            });
            if let Some([top, bottom, left, right]) = boxed {
                let own = Region::new([top..bottom + 1, left..right + 1])?;
                hull = Region::around(hull.iter().chain([&own]));
            }
            parallel::checkpoint()?;
        }
        Ok(hull)
    }
}

/// The points of an area under a field's `values`, which are rows of `width`. `around` has the
/// samples around each of the area's rows, and around each of its columns.
#[multiversion(targets("x86_64+avx2"))]
fn displaced(
    placement: &Placement,
    area: &Area,
    values: &[Vec<f64>; 2],
    width: usize,
    around: [&[(usize, usize, f64)]; 2],
) -> Vec<Point> {
    let ([[a, b], [c, d]], mut row) = (placement.inverse(), vec![[0.0; 2]; width]);
    let mut points = vec![[0.0; 2]; around[0].len() * around[1].len()];
    let rows = area[0].clone().zip(around[0]).zip(points.chunks_exact_mut(around[1].len()));
    for ((y, &(above, below, down)), points) in rows {
        for (axis, values) in values.iter().enumerate() {
            let pairs = values[above * width..].iter().zip(&values[below * width..]);
            for (own, (&upper, &lower)) in row.iter_mut().zip(pairs) {
                own[axis] = mix(upper, lower, down);
            }
        }
        let line = placement.line(y);
        for ((x, &(left, right, across)), point) in area[1].clone().zip(around[1]).zip(points) {
            // A sample of no weight is not among the two, so its NaN does not spread.
            let (left, right, [r, q]) = (row[left], row[right], line.at(x));
            let dy = left[0] + (right[0] - left[0]) * across;
            let dx = left[1] + (right[1] - left[1]) * across;
            *point = [r + (a * dy + b * dx), q + (c * dy + d * dx)];
        }
    }
    points
}

impl Placed {
    /// Checks its mask and its warp, and finds its `extent`.
    pub fn fit(&mut self, companions: &Companions) -> Result<()> {
        self.effects.mask.iter().try_for_each(|own| companions.mask(own, self.shape).map(drop))?;
        if self.effects.bends() {
            let mapping = Mapping::new(self.placement, self.shape, &self.effects, companions)?;
            let within = |at: &[i64]| [0, 1].map(|axis| at[axis] - self.placement.corner[axis]);
            let hull = mapping.extent(companions)?;
            let extent = hull.map(|hull| [within(hull.lower()), within(hull.upper())]);
            self.extent = Some(extent.unwrap_or_default());
        }
        Ok(())
    }

    /// The row and column of the pixel that is nearest to an element, if it covers that.
    pub fn pixel_at(&self, [y, x]: [i64; 2], companions: &Companions) -> Result<Option<[u64; 2]>> {
        let mapping = Mapping::new(self.placement, self.shape, &self.effects, companions)?;
        let point = mapping.points(&[y..y + 1, x..x + 1])?[0];
        if !is_inside(point, self.shape.map(|side| side as f64)) {
            return Ok(None);
        }
        let [row, column] = point.map(|own| (own + 0.5) as u64);
        let Some(mask) = &self.effects.mask else { return Ok(Some([row, column])) };
        let mask = companions.mask(mask, self.shape)?;
        let window = mask.window(0, [row..row + 1, column..column + 1])?;
        let distance: u16 = window.get(window.index(row as usize, column as usize));
        Ok((distance > 0).then_some([row, column]))
    }
}
