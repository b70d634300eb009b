//! Which coordinate each line number has, on one spatial axis.

use std::collections::BTreeMap;
use std::ops::Range;

use ambizarr::{Remedy, Result, ensure, error};
use num_integer::gcd;

use crate::segy::lines::Lines;

const LONGEST_AXIS: i64 = 1 << 24;

/// Line numbers along coordinates, at a step wherever they are not known.
pub(super) struct Axis {
    pub name: &'static str,
    /// From line to coordinate. Both increase, and there is at least one.
    known: BTreeMap<i64, i64>,
    step: i64,
}

impl Axis {
    /// For a first import. Unless gaps are filled, only the lines that occur get a coordinate.
    pub fn new(name: &'static str, lines: &Lines, fill_gaps: bool) -> Self {
        let kept = if fill_gaps { &lines.0[..1] } else { &lines.0 };
        Self {
            name,
            known: kept.iter().map(|&line| line.into()).zip(0..).collect(),
            step: lines.step().unwrap_or(1),
        }
    }

    /// For a dataset whose coordinates from `lower` hold `stored`. An interrupted import, or a
    /// grow, leaves some without a line.
    pub fn stored(
        name: &'static str,
        lower: i64,
        stored: &[Option<i64>],
        swath: &Lines,
        agreed_step: Option<i64>,
    ) -> Result<Self> {
        let pairs: Vec<_> =
            stored.iter().zip(lower..).filter_map(|(line, at)| Some(((*line)?, at))).collect();
        ensure!(
            pairs.is_sorted_by(|a, b| a.0 < b.0),
            InvalidInput,
            "the dataset's `{name}` does not increase, so no line can be added to it"
        );
        let steps = pairs.windows(2).map(|pair| (pair[1].0 - pair[0].0) / (pair[1].1 - pair[0].1));
        let first = i64::from(swath.0[0]);
        // A dataset of a single line takes the step of the swath.
        let of_swath =
            || Some(gcd(swath.step()?, first - pairs.first().map_or(first, |pair| pair.0)));
        let step = steps.reduce(gcd).or(agreed_step).or_else(of_swath).unwrap_or(1).max(1);
        let known =
            if pairs.is_empty() { [(first, lower)].into() } else { pairs.into_iter().collect() };
        Ok(Self { name, known, step })
    }

    /// The step, if a single line is known and others are `wanted`.
    pub fn inferred_step(&self, wanted: Range<i64>) -> Option<i64> {
        let is_alone = |at: &i64| self.known.len() == 1 && wanted != (*at..at + 1);
        self.known.values().any(is_alone).then_some(self.step)
    }

    pub fn coordinate(&self, line: i64) -> Result<i64> {
        let (name, step) = (self.name, self.step);
        let (below, above) =
            (self.known.range(..=line).next_back(), self.known.range(line..).next());
        let (&near, &at) = below.or(above).expect("one line is known");
        ensure!(
            (line - near) % step == 0,
            error!(InvalidInput, "{name} {line} is off the dataset's step of {step} from {near}")
                .suggest("check {}, or import all the files together", [Remedy::option("header")])
        );
        if let Some(((&low, &low_at), (&high, &high_at))) = below.zip(above) {
            ensure!(
                (high_at - low_at) * step == high - low,
                error!(
                    InvalidInput,
                    "{name} {line} has no slot: the dataset goes from {low} straight to {high}"
                )
                .suggest(
                    "import it again with {}, which keeps a place for every line",
                    [Remedy::switch("fill_gaps")]
                )
            );
        }
        let offset = (line - near) / step;
        ensure!(
            offset.abs() < LONGEST_AXIS,
            error!(
                InvalidInput,
                "{name} {line} lies {} lines from {near}, and the limit is {LONGEST_AXIS}",
                offset.abs()
            )
            .suggest("check {}", [Remedy::option("header")])
        );
        Ok(at + offset)
    }

    /// The line at each of these coordinates.
    pub fn lines(&self, coordinates: Range<i64>) -> Result<Vec<i32>> {
        let by_coordinate: BTreeMap<_, _> =
            self.known.iter().map(|(&line, &at)| (at, line)).collect();
        let line = |at: i64| {
            let (&near, &line) = by_coordinate
                .range(..=at)
                .next_back()
                .or(by_coordinate.first_key_value())
                .expect("one line is known");
            (line + (at - near) * self.step)
                .try_into()
                .map_err(|_| error!(InvalidInput, "`{}` would run beyond 32 bits", self.name))
        };
        coordinates.map(line).collect()
    }
}
