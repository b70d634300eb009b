//! What a volume remembers of its source files, so that later files line up with earlier ones.

use std::collections::BTreeMap;

use ambizarr::internal::{json, record};
use ambizarr::{Error, Result};
use serde::{Deserialize, Serialize};

use super::Volume;
use crate::Overlap;
use crate::provenance::{Methods, public_name};

/// Where a plain copy keeps the rules, within level 0. It has no attribute of ours to hold them.
const KEY: &str = "ambizarr-ingest/sources.json";

/// Coordinates, or distances, in t, z, y and x.
pub(crate) type Shift = [i64; 4];

/// How files' names give places, and what the files must have in common.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct SourceRules {
    /// How file names give sections.
    pub pattern: Option<Pattern>,
    /// Whether files are numbered in the order of their names instead.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub is_ordered: bool,
    /// What stands for each channel in file names, or nothing where that is unknown.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub channel_keys: Vec<String>,
    /// Where a file goes whose name gives all zeros. It counts from the origin, and so follows a
    /// translation. Earlier releases stored none.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub name_shift: Option<Shift>,
    /// The size of a pixel in y and x, in nanometres, as the first file that had one stated it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub source_pixel_size: Option<[f64; 2]>,
    /// The step in z, in nanometres, of the first file with several sections that stated one.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub source_thickness: Option<f64>,
    /// The step in t, in seconds, of the first file with several times that stated one.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub source_time_step: Option<f64>,
    /// The bits of a sample in the first file.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub source_bits: Option<u64>,
    /// How every section is registered.
    #[serde(skip_serializing_if = "Methods::is_none")]
    pub registration: Methods,
    /// The z of the section that all others are matched to, counted from the origin.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub anchor: Option<i64>,
    /// The path of the flat field that was last given.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub flat_field: Option<String>,
}

/// A file's name or path, with fields such as `{z}` in place of what varies.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Pattern {
    pub text: String,
    /// Only one that the user gave has wildcards, or fields other than `{z}`.
    pub given: bool,
    /// The fields that are positions, and what one coordinate is worth.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub steps: BTreeMap<char, f64>,
    /// Present if `{y}` and `{x}` count rows and columns of tiles.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub overlap: Option<Overlap>,
    /// The number that stands for z = 0: that of the lone file which began the volume.
    #[serde(default, skip_serializing_if = "is_zero")]
    pub first: i64,
    /// Whether that file was a stack, so that the numbers may count files and not sections.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_of_stacks: bool,
}

fn is_zero(number: &i64) -> bool {
    *number == 0
}

impl SourceRules {
    /// Whether they say where a file's name puts it.
    pub fn place_names(&self) -> bool {
        self.pattern.is_some() || self.is_ordered
    }

    /// Drops a pattern that is an absolute path, which a copy does not publish.
    pub(super) fn hide_folders(&mut self) {
        self.pattern.take_if(|pattern| public_name(&pattern.text) != pattern.text);
        self.flat_field = self.flat_field.as_deref().map(public_name);
    }
}

/// The sum of two shifts.
pub(crate) fn plus(a: Shift, b: Shift) -> Shift {
    std::array::from_fn(|axis| a[axis].saturating_add(b[axis]))
}

/// The shift from `b` to `a`.
pub(crate) fn minus(a: Shift, b: Shift) -> Shift {
    std::array::from_fn(|axis| a[axis].saturating_sub(b[axis]))
}

impl Volume {
    /// What earlier ingests have settled, into this volume or into the one that it is a copy of.
    pub(crate) fn source_rules(&self) -> Result<SourceRules> {
        let own = self.description.settings.as_ref().map(|settings| &settings.sources);
        if let Some(own) = own.filter(|own| **own != SourceRules::default()) {
            return Ok(own.clone());
        }
        let store = self.levels[0].store();
        let Some(bytes) = store.get(KEY)? else { return Ok(SourceRules::default()) };
        json::parse(&bytes)
            .and_then(|stored| record::parse(KEY, &stored))
            .map_err(|error: Error| error.at(format_args!("{store}/{KEY}")))
    }

    /// Changes the rules as they are stored now.
    pub(crate) fn update_source_rules(
        &mut self,
        mut change: impl FnMut(&mut SourceRules),
    ) -> Result<()> {
        let inherited = self.source_rules()?;
        self.update_settings(|settings| {
            if settings.sources == SourceRules::default() {
                settings.sources = inherited.clone();
            }
            change(&mut settings.sources);
        })
    }

    /// Level 0's origin in t, z, y and x.
    pub(crate) fn section_origin(&self) -> Result<Shift> {
        let [t, _, z, y, x] = self.roles()?.five(&self.levels[0].origin());
        Ok([t, z, y, x])
    }

    /// Gives its rules to a `copy`, whose pixels have moved `by` so much on each axis.
    pub(super) fn hand_on_source_rules(&self, copy: &mut Self, by: &[i64]) -> Result<()> {
        let mut rules = self.source_rules()?;
        let [t, c, z, y, x] = self.roles()?.five(by);
        rules.hide_folders();
        let moved = minus(plus(self.section_origin()?, [t, z, y, x]), copy.section_origin()?);
        rules.name_shift = rules.name_shift.map(|shift| plus(shift, moved));
        rules.anchor = rules.anchor.map(|z| z.saturating_add(moved[1]));
        match &copy.description.settings {
            Some(settings) if settings.sources == rules => Ok(()),
            Some(_) => copy.update_settings(|settings| settings.sources = rules.clone()),
            None if rules == SourceRules::default() => Ok(()),
            None => {
                rules.channel_keys.drain(..rules.channel_keys.len().min((-c).max(0) as usize));
                let bytes = record::print(&rules).to_string().into_bytes();
                copy.levels[0].store().update(KEY, |_| Ok(Some(bytes.clone())))
            }
        }
    }
}
