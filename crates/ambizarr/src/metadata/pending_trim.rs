//! The record of a trim, which stays in the metadata from its start to its end.

use serde_json::{Value, json};

use super::Form;
use crate::Result;
use crate::geometry::Region;
use crate::support::limits::COORDINATE;
use crate::support::member::Member;
use crate::support::record;

/// An attribute, because every reader passes those over in silence.
pub(crate) const ATTRIBUTE: &str = "ambizarr:trim";

/// Where each side is being cut. The other sides stay open, so they can grow meanwhile.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct PendingTrim {
    pub lower: Vec<Option<i64>>,
    pub upper: Vec<Option<i64>>,
    /// The form that a plain array will take.
    pub form: Form,
    /// Release 0.1.0 kept the only record of a whole group's trim in one of its arrays.
    pub may_be_the_groups: bool,
}

impl PendingTrim {
    /// The sides on which `target` lies inside `bounds`, if there are any.
    pub fn between(bounds: &Region, target: &Region, form: Form) -> Option<Self> {
        let sides = bounds.ranges().zip(target.ranges()).map(|(old, new)| {
            ((new.start > old.start).then_some(new.start), (new.end < old.end).then_some(new.end))
        });
        let (lower, upper): (Vec<_>, Vec<_>) = sides.unzip();
        let cuts = lower.iter().chain(&upper).any(Option::is_some);
        cuts.then_some(Self { lower, upper, form, may_be_the_groups: false })
    }

    /// What the cut leaves of `region`. It may be empty.
    pub fn clip(&self, region: &Region) -> Region {
        Region::of(region.ranges().enumerate().map(|(axis, range)| {
            let start =
                self.lower[axis].map_or(range.start, |cut| cut.clamp(range.start, range.end));
            start..self.upper[axis].map_or(range.end, |cut| cut.clamp(start, range.end))
        }))
    }

    pub(super) fn parse(attributes: &Member, rank: usize) -> Result<Option<Self>> {
        let Some(record) = attributes.get(ATTRIBUTE).present() else { return Ok(None) };
        record::check_version(ATTRIBUTE, record.value)?;
        let side =
            |at: Member| at.present().map(|at| at.integer(-COORDINATE, COORDINATE)).transpose();
        let sides =
            |name| record.get(name).per_axis(rank)?.into_iter().map(side).collect::<Result<_>>();
        let form = record.get("form");
        let form = form.text()?.parse().map_err(|_| form.expected("a form"))?;
        let may_be_the_groups = record.value["alone"] != true;
        Ok(Some(Self { lower: sides("lower")?, upper: sides("upper")?, form, may_be_the_groups }))
    }

    pub(super) fn to_json(&self) -> Value {
        let (form, alone) = (self.form.to_string(), !self.may_be_the_groups);
        record::print(
            json!({"lower": self.lower, "upper": self.upper, "form": form, "alone": alone}),
        )
    }
}
