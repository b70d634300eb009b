//! Where data goes along a dimension, by its labels.
//!
//! Data that lies wholly beyond the stored labels is placed from their two ends alone, so that it
//! costs the same however many there are.

use std::ops::Range;

use super::labels::{Label, Labels};
use crate::array::Array;
use crate::{Error, Result, ensure, error};

/// How many labels at each end show whether the axis is evenly spaced.
const END: i64 = 16;
/// A longer gap is taken for a mistake in a label.
const LONGEST_GAP: i64 = 1 << 24;

#[derive(Clone, Default, PartialEq)]
pub(super) struct Plan {
    /// The coordinates of the data, in its order.
    pub runs: Vec<Range<i64>>,
    /// The dimension's bounds, before and after.
    pub before: Range<i64>,
    pub after: Range<i64>,
    /// The labels that go in front and at the end, as stored.
    pub added: [Vec<u8>; 2],
    /// Whether it makes an evenly spaced axis uneven.
    pub breaks_spacing: bool,
}

impl Plan {
    /// So many elements at one end.
    pub fn at_end(before: Range<i64>, count: u64, in_front: bool) -> Self {
        let run = match in_front {
            true => before.start.saturating_sub_unsigned(count)..before.start,
            false => before.end..before.end.saturating_add_unsigned(count),
        };
        let after = before.start.min(run.start)..before.end.max(run.end);
        Self { runs: vec![run], before, after, ..Self::default() }
    }

    /// `ruler` lists the labels of an axis that is even in some other measure, such as months.
    /// `name` spells the label at a position in the data.
    pub fn by_labels(
        array: &Array,
        new: &[u8],
        ruler: &[u8],
        name: &dyn Fn(usize) -> String,
    ) -> Result<Self> {
        let (before, mut labels) = (array.bounds().range(0), Labels { array, sign: 1 });
        let mut ends = labels.read(before.start..before.end.min(before.start + END))?;
        ends.extend(
            labels.read((before.start + END).max(before.end - END).min(before.end)..before.end)?,
        );
        let given = labels.parse(new)?;
        let sample = if ends.len() > 1 { &ends } else { &given };
        labels.sign = if sample.first() > sample.last() { -1 } else { 1 };
        ends.iter_mut().for_each(|label| *label *= labels.sign);
        let new = labels.parse(new)?;
        ensure!(increases(&ends), out_of_order(array));
        ensure!(
            increases(&new),
            InvalidInput,
            "{}: the data's values must be in its order, and each occur once",
            array.store()
        );
        let (Some(&first), Some(&last)) = (ends.first(), ends.last()) else {
            let added = new.iter().flat_map(|&label| labels.print(label)).collect();
            return Ok(Self {
                added: [Vec::new(), added],
                ..Self::at_end(before, new.len() as u64, false)
            });
        };
        let spacing = Spacing::of(&labels, &ends, &before, &new, ruler)?;
        let front = new.partition_point(|&own| own + 2 * labels.rounding(first) < first);
        let back = new.partition_point(|&own| own - 2 * labels.rounding(last) <= last);
        let mut places = vec![0; new.len()];
        if front < back {
            let stored = labels.read(before.clone())?;
            ensure!(increases(&stored), out_of_order(array));
            for at in front..back {
                let is_it = |own: &usize| {
                    stored
                        .get(*own)
                        .is_some_and(|&own| (own - new[at]).abs() <= 2 * labels.rounding(own))
                };
                let above = stored.partition_point(|&own| own < new[at]);
                let found = [above, above.wrapping_sub(1)]
                    .into_iter()
                    .filter(is_it)
                    .min_by_key(|&own| (stored[own] - new[at]).abs());
                places[at] = before.start + found.ok_or_else(|| no_room(array, &name(at)))? as i64;
            }
        }
        let mut plan = Self { before: before.clone(), ..Self::default() };
        for (side, part) in [0..front, back..new.len()].into_iter().enumerate() {
            let spaced: Option<Vec<_>> = spacing.as_ref().and_then(|own| {
                new[part.clone()].iter().map(|&label| own.place(&labels, label)).collect()
            });
            let spaced =
                spaced.filter(|own| increases(own) && own.iter().all(|at| !before.contains(at)));
            plan.breaks_spacing |= spaced.is_none() && spacing.is_some() && ends.len() > 2;
            let start = if side == 0 { before.start - front as i64 } else { before.end };
            places[part.clone()]
                .copy_from_slice(&spaced.unwrap_or_else(|| (start..).take(part.len()).collect()));
            let grown = match (side, &places[part.clone()]) {
                (_, []) => continue,
                (0, own) => own[0]..before.start,
                (_, own) => before.end..own[own.len() - 1] + 1,
            };
            ensure!(
                grown.end - grown.start - part.len() as i64 <= LONGEST_GAP,
                InvalidInput,
                "{}: {} would leave a gap of over {LONGEST_GAP} elements; check it",
                array.store(),
                name(if side == 0 { 0 } else { new.len() - 1 })
            );
            let label = |at: i64| match places[part.clone()].binary_search(&at) {
                Ok(own) => new[part.start + own],
                Err(_) => spacing.as_ref().map_or(0, |own| own.label(at)),
            };
            plan.added[side] = grown.flat_map(|at| labels.print(label(at))).collect();
        }
        ensure!(
            increases(&places),
            InvalidInput,
            "{}: is too coarse to tell the data's values apart",
            array.store()
        );
        plan.after = places.first().map_or(before.start, |own| before.start.min(*own))
            ..places.last().map_or(before.end, |own| before.end.max(own + 1));
        plan.runs = places
            .chunk_by(|a, b| a + 1 == *b)
            .map(|run| run[0]..run[0] + run.len() as i64)
            .collect();
        Ok(plan)
    }

    /// What it adds in front, and at the end.
    pub fn growth(&self) -> [Range<i64>; 2] {
        [self.after.start..self.before.start, self.before.end..self.after.end]
    }

    /// The part of that which the data does not cover.
    pub fn gaps(&self) -> Vec<Range<i64>> {
        let cut = |gaps: Vec<Range<i64>>, run: &Range<i64>| {
            let around = |gap: Range<i64>| {
                [gap.start..gap.end.min(run.start), gap.start.max(run.end)..gap.end]
            };
            gaps.into_iter().flat_map(around).filter(|gap| !gap.is_empty()).collect()
        };
        self.runs
            .iter()
            .fold(self.growth().into_iter().filter(|gap| !gap.is_empty()).collect(), cut)
    }

    /// Whether what was staged for this plan also serves one that was made `later`.
    pub fn serves(&self, later: &Self) -> bool {
        self.runs == later.runs
            && (later.before.start <= self.before.start && self.before.end <= later.before.end)
            && self.added[0].starts_with(&later.added[0])
            && self.added[1].ends_with(&later.added[1])
    }
}

/// The rule that gives each coordinate of an evenly spaced axis its label.
enum Spacing {
    /// The stored coordinates, the label of the first, and the step.
    Even(Range<i64>, Label, i128),
    /// The coordinate of a ruler's first label, and all of them.
    Ruled(i64, Vec<Label>),
}

impl Spacing {
    fn of(
        labels: &Labels,
        ends: &[Label],
        stored: &Range<i64>,
        new: &[Label],
        ruler: &[u8],
    ) -> Result<Option<Self>> {
        let (mut ruler, first, count) =
            (labels.parse(ruler)?, ends[0], i128::from(stored.end - stored.start));
        ruler.sort_unstable();
        let start = ruler.partition_point(|&own| own + 2 * labels.rounding(own) < first);
        let step = match (count, new) {
            // A single label has no step, so it takes that of the data.
            (1, [a, b, ..]) => Some(b - a).filter(|step| {
                new.windows(2)
                    .all(|own| (own[1] - own[0] - step).abs() <= 4 * labels.rounding(own[1]))
            }),
            (1, _) => None,
            _ => Some((ends[ends.len() - 1] - first) / (count - 1)),
        };
        let candidates = [
            Some(Self::Ruled(stored.start - start as i64, ruler)),
            step.map(|step| Self::Even(stored.clone(), first, step)),
        ];
        let coordinate = |at: usize| {
            if (at as i64) < END {
                stored.start + at as i64
            } else {
                stored.end - (ends.len() - at) as i64
            }
        };
        let fits = |own: &Self| {
            ends.iter()
                .enumerate()
                .all(|(at, &label)| own.place(labels, label) == Some(coordinate(at)))
        };
        Ok(candidates.into_iter().flatten().find(fits))
    }

    /// The coordinate that has a label, if any does.
    fn place(&self, labels: &Labels, label: Label) -> Option<i64> {
        let (at, slack) = match self {
            Self::Ruled(start, ruler) => {
                let at = ruler.partition_point(|&own| own + 2 * labels.rounding(own) < label);
                (ruler.get(at).and(Some(start + at as i64))?, 2 * labels.rounding(label))
            }
            Self::Even(stored, first, step) => {
                let (steps, known) = (
                    (label - first + step / 2).div_euclid(*step),
                    i128::from(stored.end - stored.start),
                );
                let rounding = labels.rounding(label).max(labels.rounding(*first + step * known));
                // The step is only as exact as the labels that it was found from.
                let slack = rounding.saturating_mul(2 + 2 * steps.abs() / (known - 1).max(1));
                (stored.start.checked_add(steps.try_into().ok()?)?, slack.min(step / 4))
            }
        };
        ((self.label(at) - label).abs() <= slack).then_some(at)
    }

    fn label(&self, at: i64) -> Label {
        match self {
            Self::Even(stored, first, step) => first + step * i128::from(at - stored.start),
            Self::Ruled(start, ruler) => ruler[(at - start) as usize],
        }
    }
}

pub(super) fn increases<T: Ord>(values: &[T]) -> bool {
    values.is_sorted_by(|a, b| a < b)
}

pub(super) fn out_of_order(array: &Array) -> Error {
    error!(
        InvalidInput,
        "{}: its values repeat or are out of order, so it gives data no place",
        array.store()
    )
    .advise("if it was grown without them, write them or trim it")
}

fn no_room(array: &Array, label: &str) -> Error {
    error!(
        InvalidInput,
        "{}: {label} falls between two stored values, where there is no room",
        array.store()
    )
    .advise("leave it out, move it onto a stored value, or write the merged series to a new store")
}
