//! Moving the bounds of any kind.

use std::collections::BTreeMap;

use ambizarr::{Change, Outcome, Result};
use ambizarr_ome::Volume;

use crate::Tree;
use crate::tree::{has_own_rules, with_own_rules};

type Outcomes = BTreeMap<String, Outcome>;

impl Tree {
    /// Applies a change, and gives the outcome for each array or volume, by its path.
    ///
    /// A volume or dataset inside a group has dimensions of its own, so of the group's changes only
    /// a conversion reaches it. A level of a volume is refused, since it cannot change alone.
    pub fn apply(&mut self, change: &Change) -> Result<BTreeMap<String, Outcome>> {
        if matches!(self, Self::Group(_)) && change.only_converts() {
            self.preview(change)?;
        }
        self.run(change, false)
    }

    /// What [`apply`](Self::apply) would do, or why it would refuse.
    pub fn preview(&self, change: &Change) -> Result<BTreeMap<String, Outcome>> {
        self.clone().run(change, true)
    }

    fn run(&mut self, change: &Change, is_preview: bool) -> Result<Outcomes> {
        let alone = |outcome| Outcomes::from([(String::new(), outcome)]);
        match self {
            Self::Array(array) => {
                Volume::check_not_a_level(array)?;
                if is_preview { array.preview(change) } else { array.apply(change) }.map(alone)
            }
            Self::Volume(volume) if is_preview => volume.preview(change).map(alone),
            Self::Volume(volume) => volume.apply(change).map(alone),
            Self::Dataset(dataset) if is_preview => dataset.group().preview(change),
            Self::Dataset(dataset) => dataset.apply(change),
            Self::Group(group) => {
                let mut outcomes = match is_preview {
                    true => group.preview_knowing(change, Some(has_own_rules))?,
                    false => group.apply_knowing(change, Some(has_own_rules))?,
                };
                let reached =
                    if change.only_converts() { with_own_rules(group)? } else { Vec::new() };
                for (path, mut member) in reached {
                    let below = |inner: String| {
                        if inner.is_empty() { path.clone() } else { format!("{path}/{inner}") }
                    };
                    outcomes.extend(
                        member
                            .run(change, is_preview)?
                            .into_iter()
                            .map(|(inner, outcome)| (below(inner), outcome)),
                    );
                }
                Ok(outcomes)
            }
        }
    }
}
