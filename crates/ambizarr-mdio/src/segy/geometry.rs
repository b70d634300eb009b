//! What decides a trace's cell: a template, header fields, and mdio-python's grid overrides for traces
//! that the template's dimensions do not tell apart.

use ambizarr::{DataType, Remedy, Result, ensure, error};
use serde_json::{Value, json};

use super::field::Field;
use super::header_fields::HeaderFields;
use super::templates::{SHOT_INDEX, TRACE, Template, Variable};
use crate::Dataset;

#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Overrides {
    pub duplicates: bool,
    pub unbinned: Vec<String>,
    pub wrap_channels: bool,
}

/// The dimensions that a dataset has given up for `trace`.
pub(crate) fn unbinned_names(dataset: &Dataset) -> Vec<String> {
    Overrides::of(dataset).unbinned
}

impl Overrides {
    /// The overrides in a dataset's `gridOverrides`.
    pub fn of(dataset: &Dataset) -> Self {
        let stored = &Value::Object(dataset.metadata())["attributes"]["gridOverrides"];
        let names = stored["non_binned_dims"].as_array().filter(|_| stored["NonBinned"] == true);
        let unbinned: Vec<_> = names
            .into_iter()
            .flatten()
            .filter_map(|name| Some(name.as_str()?.to_owned()))
            .collect();
        let duplicates = stored["HasDuplicates"] == true && unbinned.is_empty();
        Self { duplicates, unbinned, wrap_channels: stored["AutoChannelWrap"] == true }
    }

    /// A dataset's `gridOverrides`, if it has any, given its template with these and its chunks.
    pub fn to_json(&self, template: &Template, chunks: &[u64]) -> Option<Value> {
        let counts_shots = |line| template.axis(SHOT_INDEX).and(template.axis(line)).is_some();
        let switches = [
            ("AutoChannelWrap", self.wrap_channels),
            ("AutoShotWrap", counts_shots("sail_line")),
            ("CalculateShotIndex", counts_shots("shot_line")),
            ("NonBinned", !self.unbinned.is_empty()),
            ("HasDuplicates", self.duplicates && self.unbinned.is_empty()),
        ];
        let mut stored: Value = switches.into_iter().filter(|&(_, is_on)| is_on).collect();
        if let Some(axis) = template.axis(TRACE).filter(|_| !self.unbinned.is_empty()) {
            (stored["chunksize"], stored["non_binned_dims"]) =
                (json!(chunks[axis]), json!(self.unbinned));
        }
        (stored != json!({})).then_some(stored)
    }

    /// The options that ask for these.
    pub fn remedies(&self) -> Vec<Remedy> {
        let unbinned =
            (!self.unbinned.is_empty()).then(|| Remedy::value("unbinned", self.unbinned.join(",")));
        let switches = [("duplicates", self.duplicates), ("wrap_channels", self.wrap_channels)];
        unbinned
            .into_iter()
            .chain(
                switches
                    .into_iter()
                    .filter(|&(_, is_on)| is_on)
                    .map(|(name, _)| Remedy::switch(name)),
            )
            .collect()
    }

    /// The template, with `trace` as its last spatial dimension if these call for that.
    pub fn apply(&self, mut template: Template) -> Result<Template> {
        let mut chunk = 1;
        for name in &self.unbinned {
            let can_go = |&axis: &usize| {
                axis > 0 && template.axis(SHOT_INDEX).is_none_or(|shots| axis > shots)
            };
            let Some(axis) = template.axis(name).filter(can_go) else {
                let names = template.spatial.iter().enumerate().filter(|(axis, _)| can_go(axis));
                let names = Vec::from_iter(names.map(|(_, dimension)| dimension.name)).join(", ");
                let error = error!(
                    InvalidInput,
                    "`{name}` cannot be unbinned; in {}, these can: [{names}]", template.name
                );
                return Err(error.suggest("check {}", [Remedy::option("template")]));
            };
            let gone = template.spatial.remove(axis);
            chunk = template.chunks.remove(axis).max(chunk);
            template.coordinates.push(Variable { dimensions: vec![gone.name], ..gone });
        }
        ensure!(
            !self.wrap_channels || template.axis("cable").and(template.axis("channel")).is_some(),
            error!(InvalidInput, "{} has no cables whose channels could be wrapped", template.name)
                .suggest("give {}", [Remedy::value("template", "StreamerShotGathers3D")])
        );
        if self.duplicates || !self.unbinned.is_empty() {
            template.chunks.insert(template.spatial.len(), chunk);
            template.spatial.push(Variable {
                name: TRACE,
                data_type: DataType::Int32,
                dimensions: Vec::new(),
            });
        }
        // Two gathers' traces at one place along `trace` have nothing in common.
        let all: Vec<_> = template.spatial.iter().map(|own| own.name).collect();
        for coordinate in &mut template.coordinates {
            if coordinate.dimensions.iter().any(|name| !all.contains(name)) {
                coordinate.dimensions.clone_from(&all);
            }
        }
        Ok(template)
    }
}

/// All that decides which cell a trace goes to.
#[derive(Clone)]
pub(crate) struct Geometry {
    /// With the overrides applied.
    pub template: Template,
    pub overrides: Overrides,
    pub headers: HeaderFields,
    /// Whether most cells may be empty.
    pub allow_sparse: bool,
}

impl Geometry {
    pub fn new(template: &str, overrides: Overrides, headers: HeaderFields) -> Result<Self> {
        let template = overrides.apply(Template::named(template)?)?;
        Ok(Self { template, overrides, headers, allow_sparse: false })
    }

    /// The header field that a dimension's lines come from, unless they are all 1 at first.
    pub fn source(&self, dimension: &str) -> Result<Option<Field>> {
        match dimension {
            TRACE => Ok(None),
            "component" => Ok(self.headers.field(dimension).ok()),
            SHOT_INDEX => self.headers.field("shot_point").map(Some),
            _ => self.headers.field(dimension).map(Some),
        }
    }
}
