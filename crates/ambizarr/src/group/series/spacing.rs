//! The step of an axis, which says how much room lies between two labels.

use super::labels::{Label, Labels};

/// With so many labels and no step among them, an axis is taken for irregular.
const ENOUGH: usize = 4;
/// Labels that are on average more steps apart than this share that step by chance.
const SPARSE: i128 = 16;

pub(super) enum Spacing {
    /// A fixed step, which was measured over `known` steps.
    Even { step: i128, known: i128 },
    /// Every label of an axis that is even in another measure, such as months.
    Listed(Vec<Label>),
    /// There is no step, and so no gap.
    Irregular,
    /// The labels are too few, or too far apart, to tell.
    Unknown,
}

impl Spacing {
    /// A step that the user gave.
    pub fn exactly(step: i128) -> Self {
        Self::Even { step, known: i128::MAX }
    }

    /// The step that runs of neighbouring labels show. At least half of the neighbours must be one
    /// step apart, and the others a whole number of steps.
    pub fn evident(labels: &Labels, runs: &[&[Label]]) -> Self {
        let pairs: Vec<_> = runs.iter().flat_map(|run| run.windows(2)).collect();
        let Some(step) = pairs.iter().map(|pair| pair[1] - pair[0]).min() else {
            return Self::Unknown;
        };
        let rough = Self::Even { step, known: 1 };
        let counts: Option<Vec<_>> =
            pairs.iter().map(|pair| rough.steps(labels, pair[0], pair[1])).collect();
        let known: i128 = counts.iter().flatten().map(|&count| i128::from(count)).sum();
        match counts {
            Some(counts) if 2 * counts.iter().filter(|own| **own == 1).count() >= pairs.len() => {
                let span = pairs.iter().fold(0i128, |sum, own| sum.saturating_add(own[1] - own[0]));
                Self::Even { step: span / known, known }
            }
            Some(_) if known <= SPARSE * pairs.len() as i128 => Self::Unknown,
            _ if pairs.len() + 1 < ENOUGH => Self::Unknown,
            _ => Self::Irregular,
        }
    }

    /// How many steps lead from one label to a later one, if that is a whole number above 0.
    pub fn steps(&self, labels: &Labels, from: Label, to: Label) -> Option<i64> {
        let count = match *self {
            Self::Even { step, known } => {
                let count = (to - from).saturating_add(step / 2) / step;
                let rounding = labels.rounding(from).max(labels.rounding(to));
                // The step is only as exact as the labels that it was measured from.
                let slack = rounding.saturating_mul(2 + 2 * count / known);
                let error = (to - from).saturating_sub(count.saturating_mul(step)).abs();
                (error <= slack.saturating_add(step / 1024).min(step / 4)).then_some(count)?
            }
            Self::Listed(_) => self.position(to)? as i128 - self.position(from)? as i128,
            Self::Irregular => 1,
            Self::Unknown => return None,
        };
        (count > 0).then(|| count.min(i64::MAX.into()) as i64)
    }

    /// The labels to make up between two that are `count` steps apart.
    pub fn between(&self, labels: &Labels, from: Label, to: Label, count: i64) -> Vec<Label> {
        if let (Self::Listed(all), Some(start)) = (self, self.position(from)) {
            return all[start + 1..start + count as usize].to_vec();
        }
        let (span, count) = (to - from, i128::from(count));
        let slack = (2 * labels.rounding(from).max(labels.rounding(to))).min(span / count / 1024);
        let exact = |at| from + span / count * at + span % count * at / count;
        (1..count).map(|at| labels.rounded(exact(at), slack)).collect()
    }

    /// How far the real label may lie from one that was made up, where labels are `apart`.
    pub fn tolerance(&self, labels: &Labels, label: Label, apart: i128) -> i128 {
        match self {
            Self::Listed(all) => listed_tolerance(all),
            _ => (apart / 1024 + 8 * labels.rounding(label)).min(apart / 4),
        }
    }

    /// Where a label is in the list, if this is one.
    pub fn position(&self, label: Label) -> Option<usize> {
        let Self::Listed(all) = self else { return None };
        let tolerance = listed_tolerance(all);
        let at = all.partition_point(|&own| own + tolerance < label);
        (all.get(at)? - tolerance <= label).then_some(at)
    }
}

/// Months differ in length, so a month's stamp may lie some days from where it was expected.
fn listed_tolerance(all: &[Label]) -> i128 {
    all.get(1).map_or(0, |second| (second - all[0]) / 8)
}
