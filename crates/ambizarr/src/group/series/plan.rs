//! Where data goes along a dimension, by its labels.
//!
//! A label among the stored ones must equal one of them, or be near one that was made up for a gap.
//! The others are placed outwards from the two ends, each by its distance from its neighbour. Data
//! that lies wholly beyond the stored labels thus costs the same however many there are.

use std::ops::Range;

use super::Series;
use super::labels::{Label, Labels};
use super::record::{Record, without};
use super::spacing::Spacing;
use crate::array::Array;
use crate::{Error, Remedy, Result, ensure, error};

/// The step of an axis that has none.
const IRREGULAR: &str = "irregular";
/// How many labels at each end show the step.
const END: i64 = 16;
/// Gaps are taken for a mistake in a label if they are so many times as long as all else...
const PROPORTION: i64 = 10;
/// ...and also longer than this, in fixed steps or in listed ones, which are months at least.
const USUAL_GAP: [i64; 2] = [10_000, 1_000];
/// No option allows longer gaps, since their labels are made in memory.
const MAX_GAP: i64 = 1 << 24;

#[derive(Clone, Default, PartialEq)]
pub(super) struct SeriesPlan {
    /// The coordinates of the data, in its order.
    pub runs: Vec<Range<i64>>,
    /// The dimension's bounds, before and after.
    pub before: Range<i64>,
    pub after: Range<i64>,
    /// The data's labels, as stored. Empty if it is not placed by them.
    pub labels: Vec<u8>,
    /// Each gap that it leaves, with the labels that are made up for it.
    pub gaps: Vec<(Range<i64>, Vec<u8>)>,
}

/// The labels that a plan is made from.
struct Placing<'a> {
    series: &'a Series,
    labels: Labels<'a>,
    record: Record,
    before: Range<i64>,
    /// The first and the last stored labels, which may be the same ones.
    ends: [Vec<Label>; 2],
    new: Vec<Label>,
    /// Spells the label at a position in the data.
    name: &'a dyn Fn(usize) -> String,
}

impl SeriesPlan {
    /// So many elements at one end.
    pub fn at_end(before: Range<i64>, count: u64, in_front: bool) -> Self {
        let run = match in_front {
            true => before.start.saturating_sub_unsigned(count)..before.start,
            false => before.end..before.end.saturating_add_unsigned(count),
        };
        let after = before.start.min(run.start)..before.end.max(run.end);
        Self { runs: vec![run], before, after, ..Self::default() }
    }

    /// `name` spells the label at a position in the data.
    pub fn by_labels(
        series: &Series,
        array: &Array,
        new: &[u8],
        name: &dyn Fn(usize) -> String,
    ) -> Result<Self> {
        let placing = Placing::new(series, array, new, name)?;
        let (spacing, before) = (placing.spacing()?, placing.before.clone());
        let mut plan = Self { before: before.clone(), labels: new.to_vec(), ..Self::default() };
        let mut places = vec![before.start; placing.new.len()];
        let inside = placing.among_stored(&spacing, &mut places)?;
        plan.gaps = placing.beyond_stored(&spacing, inside, &mut places)?;
        if let Some(at) = places.windows(2).position(|pair| pair[0] >= pair[1]) {
            return Err(no_room(array, &name(at + 1)));
        }
        plan.after = places.first().map_or(before.start, |own| before.start.min(*own))
            ..places.last().map_or(before.end, |own| before.end.max(own + 1));
        plan.runs = places
            .chunk_by(|a, b| a + 1 == *b)
            .map(|run| run[0]..run[0] + run.len() as i64)
            .collect();
        Ok(plan)
    }

    /// What it adds in front, and at the end.
    pub fn growth(&self) -> Vec<Range<i64>> {
        without(vec![self.after.clone()], [&self.before])
    }

    /// Whether what was staged for this plan also serves one that was made `later`.
    pub fn serves(&self, later: &Self) -> bool {
        let is_staged = |(gap, labels): &(Range<i64>, Vec<u8>)| {
            self.gaps.iter().any(|(own, staged)| {
                own.start == gap.start && staged.starts_with(labels)
                    || own.end == gap.end && staged.ends_with(labels)
            })
        };
        self.runs == later.runs
            && (later.before.start <= self.before.start && self.before.end <= later.before.end)
            && (self.gaps == later.gaps || later.gaps.iter().all(is_staged))
    }
}

impl<'a> Placing<'a> {
    fn new(
        series: &'a Series,
        array: &'a Array,
        new: &[u8],
        name: &'a dyn Fn(usize) -> String,
    ) -> Result<Self> {
        let (before, mut labels) = (array.bounds().range(0), Labels { array, sign: 1 });
        let head = labels.read(before.start..before.end.min(before.start + END))?;
        let tail = labels.read(before.start.max(before.end - END)..before.end)?;
        let (mut ends, mut new, record) = ([head, tail], labels.parse(new)?, Record::of(array)?);
        let step = series.step.as_ref().or(record.step.as_ref());
        let descends = match (ends[0].len(), new.len()) {
            (2.., _) => ends[0].first() > ends[1].last(),
            (_, 2..) => new.first() > new.last(),
            _ => step.is_some_and(|step| step.starts_with('-')),
        };
        labels.sign = if descends { -1 } else { 1 };
        ends.iter_mut().flatten().chain(&mut new).for_each(|label| *label *= labels.sign);
        ensure!(
            ends.iter().all(|end| increases(end)) && ends[0].first() <= ends[1].first(),
            out_of_order(array)
        );
        ensure!(
            increases(&new),
            InvalidInput,
            "{}: the data's values must be in its order, and each occur once",
            array.store()
        );
        Ok(Self { series, labels, record, before, ends, new, name })
    }

    fn step(&self) -> Option<&str> {
        self.series.step.as_deref().or(self.record.step.as_deref())
    }

    /// The step that is given, remembered or evident.
    fn spacing(&self) -> Result<Spacing> {
        let (labels, [head, tail]) = (&self.labels, &self.ends);
        let mut listed = labels.parse(&self.series.ruler)?;
        listed.sort_unstable();
        let count = self.before.end - self.before.start;
        Ok(match self.step() {
            Some(IRREGULAR) => Spacing::Irregular,
            _ if !listed.is_empty() => Spacing::Listed(listed),
            Some(text) => {
                let step = self.series.stored_step.or(text.parse().ok());
                Spacing::exactly(step.and_then(|step| labels.distance(step)).ok_or_else(|| {
                    let (store, kind) = (labels.array.store(), labels.array.dtype());
                    error!(InvalidInput, "{store}: holds {kind}, which cannot step by {text}")
                        .suggest("give a number that it can as {}", [Remedy::option("step")])
                })?)
            }
            None if count > END => Spacing::evident(labels, &[head, tail]),
            None if count > 2 => Spacing::evident(labels, &[head]),
            None => match Spacing::evident(labels, &[head, &self.new]) {
                // Nothing is known that would make the first data leave a gap.
                Spacing::Unknown if count == 0 => Spacing::Irregular,
                spacing => spacing,
            },
        })
    }

    /// Places the labels that stored ones stand for, and gives their positions in the data.
    fn among_stored(&self, spacing: &Spacing, places: &mut [i64]) -> Result<Range<usize>> {
        let (labels, new, before) = (&self.labels, &self.new, &self.before);
        let (Some(&first), Some(&last)) = (self.ends[0].first(), self.ends[1].last()) else {
            return Ok(0..new.len().min(1));
        };
        let distances = self.ends.iter().flat_map(|end| end.windows(2)).map(|own| own[1] - own[0]);
        let apart = distances.min().unwrap_or(0);
        let stands_for = |at: i64, stored: Label, label: Label| -> Result<bool> {
            let is_near = (stored - label).abs() <= spacing.tolerance(labels, label, apart);
            // Earlier releases and copies have no record of their gaps, but those hold no data.
            Ok(stored == label
                || is_near
                    && (self.record.made_up.iter().any(|gap| gap.contains(&at))
                        || self.series.is_blank(labels.array, at)?))
        };
        let mut front = new.partition_point(|&own| own < first);
        let mut back = new.partition_point(|&own| own <= last);
        if front > 0 && stands_for(before.start, first, new[front - 1])? {
            front -= 1;
        }
        if back < new.len() && stands_for(before.end - 1, last, new[back])? {
            back += 1;
        }
        if front < back {
            let stored = labels.read(before.clone())?;
            ensure!(increases(&stored), out_of_order(labels.array));
            for at in front..back {
                let above = stored.partition_point(|&own| own < new[at]).min(stored.len() - 1);
                let distance = |own: &usize| (stored[*own] - new[at]).abs();
                let nearest = std::cmp::min_by_key(above, above.saturating_sub(1), distance);
                places[at] = before.start + nearest as i64;
                ensure!(
                    stands_for(places[at], stored[nearest], new[at])?,
                    no_room(labels.array, &(self.name)(at))
                );
            }
        }
        Ok(front..back)
    }

    /// Places the labels on either side of those `inside`, and gives the gaps that they leave.
    fn beyond_stored(
        &self,
        spacing: &Spacing,
        inside: Range<usize>,
        places: &mut [i64],
    ) -> Result<Vec<(Range<i64>, Vec<u8>)>> {
        let (labels, new, before) = (&self.labels, &self.new, &self.before);
        let (Some(&first), Some(&last)) =
            (self.ends[0].first().or(new.first()), self.ends[1].last().or(new.first()))
        else {
            return Ok(Vec::new());
        };
        let usual = USUAL_GAP[usize::from(matches!(spacing, Spacing::Listed(_)))]
            .max((before.end - before.start + new.len() as i64).saturating_mul(PROPORTION));
        let (mut gaps, mut skipped) = (Vec::new(), 0i64);
        let sides: [(Vec<_>, _, _); 2] = [
            ((0..inside.start).rev().collect(), (before.start, first), -1),
            ((inside.end..new.len()).collect(), (before.start.max(before.end - 1), last), 1),
        ];
        for (positions, (mut place, mut neighbour), direction) in sides {
            for at in positions {
                let (low, high) = (neighbour.min(new[at]), neighbour.max(new[at]));
                let count = spacing.steps(labels, low, high);
                let count = count.ok_or_else(|| self.off_step(spacing, at))?;
                skipped = skipped.saturating_add(count - 1);
                ensure!(
                    skipped <= MAX_GAP && (skipped <= usual || self.series.allow_gap),
                    self.too_far(at, skipped)
                );
                places[at] = place + direction * count;
                if count > 1 {
                    let made_up = spacing.between(labels, low, high, count);
                    let made_up: Vec<_> =
                        made_up.iter().flat_map(|&own| labels.print(own)).collect();
                    ensure!(
                        increases(&[&[low], &labels.parse(&made_up)?[..], &[high]].concat()),
                        InvalidInput,
                        "{}: holds {}, which is too coarse for its step near {}; `widen` it",
                        labels.array.store(),
                        labels.array.dtype(),
                        (self.name)(at)
                    );
                    gaps.push((place.min(places[at]) + 1..place.max(places[at]), made_up));
                }
                (place, neighbour) = (places[at], new[at]);
            }
        }
        Ok(gaps)
    }

    fn off_step(&self, spacing: &Spacing, at: usize) -> Error {
        let (store, label) = (self.labels.array.store(), (self.name)(at));
        let cause = match (spacing, self.step()) {
            (Spacing::Unknown, _) => "its values do not show their step".to_owned(),
            (_, Some(step)) => format!("{label} is off its step of {step}"),
            _ => format!("{label} is off the step of its values"),
        };
        error!(InvalidInput, "{store}: {cause}, so the room to leave before {label} is unknown")
            .suggest(
                "give the axis's step as {}, or {} to leave no room",
                [Remedy::option("step"), Remedy::value("step", IRREGULAR)],
            )
    }

    fn too_far(&self, at: usize, skipped: i64) -> Error {
        let (store, label) = (self.labels.array.store(), (self.name)(at));
        let stored = self.before.end - self.before.start;
        let error = error!(
            InvalidInput,
            "{store}: {label} would leave a gap of {skipped} steps, beside the {stored} that it has"
        );
        match skipped > MAX_GAP {
            true => error.advise(format_args!("check that value, since {MAX_GAP} is the limit")),
            false => error.suggest(
                "check that value, and pass {} if it is right",
                [Remedy::switch("allow_gap")],
            ),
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
    .advise("move it onto a stored value, or write the merged series to a new store")
}
