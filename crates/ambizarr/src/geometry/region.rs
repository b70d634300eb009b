use std::borrow::Borrow;
use std::fmt;
use std::ops::Range;

use super::{Dims, Slice};
use crate::support::limits;
use crate::{Result, ensure};

/// A box of signed coordinates, half-open on every axis.
///
/// ```
/// let region = ambizarr::Region::new([-3..5, 0..7])?;
/// assert_eq!(region, ambizarr::Region::at(&[-3, 0], &[8, 7])?);
/// assert_eq!(region.to_string(), "[-3:5, 0:7]");
/// # Ok::<(), ambizarr::Error>(())
/// ```
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Region {
    lower: Dims<i64>,
    upper: Dims<i64>,
}

impl Region {
    /// The box with these ranges, which must run forwards and lie within ±2^62.
    pub fn new(ranges: impl IntoIterator<Item = Range<i64>>) -> Result<Self> {
        Self::checked(ranges.into_iter().map(|range| range.start.into()..range.end.into()))
    }

    /// The box of `shape` whose first element is at `lower`.
    pub fn at(lower: &[i64], shape: &[u64]) -> Result<Self> {
        ensure!(
            lower.len() == shape.len(),
            InvalidInput,
            "the coordinate {lower:?} and the shape {shape:?} differ in their number of axes"
        );
        let range = |(&lower, &length)| i128::from(lower)..i128::from(lower) + i128::from(length);
        Self::checked(lower.iter().zip(shape).map(range))
    }

    /// Takes wide integers, so that callers can do their arithmetic first and check it once.
    pub(crate) fn checked(ranges: impl Iterator<Item = Range<i128>>) -> Result<Self> {
        let mut narrow = Dims::new();
        for (axis, Range { start, end }) in ranges.enumerate() {
            ensure!(axis < limits::RANK, InvalidInput, "the limit is {} axes", limits::RANK);
            ensure!(start <= end, InvalidInput, "{start}:{end} runs backwards on axis {axis}");
            ensure!(
                start.abs().max(end.abs()) <= limits::COORDINATE.into(),
                InvalidInput,
                "{start}:{end} on axis {axis} overflows: coordinates must lie within ±2^62"
            );
            narrow.push(start as i64..end as i64);
        }
        Ok(Self::of(narrow))
    }

    /// For ranges known to run forwards. A chunk's box may reach a little past the limit.
    pub(crate) fn of(ranges: impl IntoIterator<Item = Range<i64>>) -> Self {
        let (lower, upper) = ranges.into_iter().map(|range| (range.start, range.end)).unzip();
        Self { lower, upper }
    }

    /// The number of axes.
    pub fn rank(&self) -> usize {
        self.lower.len()
    }

    /// The coordinate of the first element.
    pub fn lower(&self) -> &[i64] {
        &self.lower
    }

    /// One past the coordinate of the last element.
    pub fn upper(&self) -> &[i64] {
        &self.upper
    }

    /// The range on one axis. Panics if there is no such axis.
    pub fn range(&self, axis: usize) -> Range<i64> {
        self.lower[axis]..self.upper[axis]
    }

    /// The range on each axis.
    pub fn ranges(&self) -> impl Iterator<Item = Range<i64>> + '_ {
        (0..self.rank()).map(|axis| self.range(axis))
    }

    /// The number of elements along each axis.
    pub fn shape(&self) -> Vec<u64> {
        self.dims().into_vec()
    }

    pub(crate) fn dims(&self) -> Dims<u64> {
        self.ranges().map(|range| range.end.abs_diff(range.start)).collect()
    }

    /// The number of elements, or `u64::MAX` if there are more.
    pub fn size(&self) -> u64 {
        self.dims().into_iter().fold(1, u64::saturating_mul)
    }

    /// Whether it holds no element.
    pub fn is_empty(&self) -> bool {
        self.ranges().any(|range| range.is_empty())
    }

    /// Whether `other` has the same rank and lies inside.
    pub fn contains(&self, other: &Self) -> bool {
        self.rank() == other.rank()
            && (self.ranges().zip(other.ranges()))
                .all(|(a, b)| a.start <= b.start && b.end <= a.end)
    }

    /// The elements in both, if there are any.
    pub fn intersection(&self, other: &Self) -> Option<Self> {
        let both = self.ranges().zip(other.ranges());
        let shared = Self::of(both.map(|(a, b)| a.start.max(b.start)..a.end.min(b.end)));
        (!shared.is_empty()).then_some(shared)
    }

    /// The smallest box around both.
    #[must_use]
    pub fn hull(&self, other: &Self) -> Self {
        let both = self.ranges().zip(other.ranges());
        Self::of(both.map(|(a, b)| a.start.min(b.start)..a.end.max(b.end)))
    }

    /// The smallest box around all of them, if there are any.
    pub fn around(regions: impl IntoIterator<Item = impl Borrow<Self>>) -> Option<Self> {
        let mut regions = regions.into_iter();
        let first = regions.next()?.borrow().clone();
        Some(regions.fold(first, |hull, next| hull.hull(next.borrow())))
    }

    /// The same box with another range on one axis. Panics if there is no such axis.
    pub fn with_range(&self, axis: usize, range: Range<i64>) -> Result<Self> {
        Self::new(self.with(axis, range).ranges())
    }

    pub(crate) fn with(&self, axis: usize, range: Range<i64>) -> Self {
        let mut changed = self.clone();
        (changed.lower[axis], changed.upper[axis]) = (range.start, range.end);
        changed
    }

    /// The same box, moved.
    #[must_use]
    #[doc(hidden)]
    pub fn shifted(&self, by: &[i64]) -> Self {
        Self::of(
            self.ranges()
                .zip(by)
                .map(|(range, &by)| range.start.saturating_add(by)..range.end.saturating_add(by)),
        )
    }

    /// The box of the blocks of `factors` elements, anchored at 0, that hold any of this one.
    #[must_use]
    #[doc(hidden)]
    pub fn coarsened(&self, factors: &[u64]) -> Self {
        Self::of(self.ranges().zip(factors).map(|(range, &factor)| {
            let factor = factor.clamp(1, i64::MAX as u64) as i64;
            range.start.div_euclid(factor)..-(range.end.saturating_neg().div_euclid(factor))
        }))
    }

    /// The elements in the blocks of `factors` that these coordinates number.
    #[must_use]
    #[doc(hidden)]
    pub fn refined(&self, factors: &[u64]) -> Self {
        Self::of(self.ranges().zip(factors).map(|(range, &factor)| {
            range.start.saturating_mul(factor as i64)..range.end.saturating_mul(factor as i64)
        }))
    }

    /// Where this box lies in a buffer that holds `outer`.
    pub(crate) fn slices_in(&self, outer: &Self) -> Dims<Slice> {
        let slice = |(range, &corner): (Range<i64>, &i64)| {
            Slice::of(&(range.start.abs_diff(corner)..range.end.abs_diff(corner)))
        };
        self.ranges().zip(outer.lower()).map(slice).collect()
    }

    /// Disjoint boxes that hold what is here but not in `other`.
    #[doc(hidden)]
    pub fn minus(&self, other: &Self) -> Vec<Self> {
        let Some(shared) = self.intersection(other) else {
            return if self.is_empty() { Vec::new() } else { vec![self.clone()] };
        };
        let mut rest = self.clone();
        let mut boxes = Vec::new();
        for (axis, inner) in shared.ranges().enumerate() {
            let sides = [rest.lower[axis]..inner.start, inner.end..rest.upper[axis]];
            boxes.extend(sides.into_iter().filter(|s| !s.is_empty()).map(|s| rest.with(axis, s)));
            rest = rest.with(axis, inner);
        }
        boxes
    }

    /// Whether `boxes` together hold every element. May say no for a very ragged set.
    pub(crate) fn is_covered_by(&self, mut boxes: Vec<&Self>) -> bool {
        // In order, each box eats into one end of what is left, which so stays in few pieces.
        boxes.sort_unstable_by(|a, b| a.lower.cmp(&b.lower));
        let mut left = vec![self.clone()];
        for taken in boxes {
            left = left.iter().flat_map(|piece| piece.minus(taken)).collect();
            if left.is_empty() || left.len() > 256 {
                break;
            }
        }
        left.is_empty()
    }
}

impl fmt::Display for Region {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let ranges: Vec<_> = self.ranges().map(|r| format!("{}:{}", r.start, r.end)).collect();
        write!(f, "[{}]", ranges.join(", "))
    }
}

impl fmt::Debug for Region {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

/// As a list of `[start, end]`, for jobs.
#[doc(hidden)]
impl serde::Serialize for Region {
    fn serialize<S: serde::Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
        to.collect_seq(self.ranges().map(|range| [range.start, range.end]))
    }
}

#[doc(hidden)]
impl<'de> serde::Deserialize<'de> for Region {
    fn deserialize<D: serde::Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        let ranges = Vec::<[i64; 2]>::deserialize(from)?.into_iter().map(|[start, end]| start..end);
        Self::new(ranges).map_err(serde::de::Error::custom)
    }
}
