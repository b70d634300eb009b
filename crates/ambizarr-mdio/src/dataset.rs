//! A dataset: a group whose arrays are its variables.

use std::collections::BTreeMap;

use ambizarr::internal::create_whole;
use ambizarr::{Array, Group, JsonObject, Node, Region, Result, Store, ensure, error};
use serde_json::{Value, json};

use crate::{Selector, Spec};

/// A handle to an MDIO v1 dataset, or to a selection from one. Cheap to clone.
#[derive(Clone, Debug)]
pub struct Dataset {
    pub(crate) group: Group,
    pub(crate) variables: BTreeMap<String, Array>,
    /// The coordinates that are selected, for each dimension that has been narrowed.
    pub(crate) picks: BTreeMap<String, Vec<i64>>,
    /// The variables that single traces are selected by, each with the values that it must have.
    pub(crate) conditions: Vec<(String, Selector)>,
}

impl Dataset {
    /// Stores an empty dataset. With `overwrite` it replaces an array or group.
    pub fn create(spec: &Spec, store: &Store, overwrite: bool) -> Result<Self> {
        create_whole(store, overwrite, "a new dataset", |draft| Self::create_in(spec, draft))?;
        Self::open(store)
    }

    /// Stores an empty dataset in a draft, where nobody sees it half made.
    pub(crate) fn create_in(spec: &Spec, draft: &Store) -> Result<Self> {
        let group = Group::create(draft, spec.metadata.clone(), false)?;
        let create = |(name, builder): &(String, ambizarr::ArrayBuilder)| {
            Ok((name.clone(), builder.create(&draft.child(name)?)?))
        };
        let variables = spec.variables.iter().map(create).collect::<Result<_>>()?;
        Ok(Self { group, variables, picks: BTreeMap::new(), conditions: Vec::new() })
    }

    /// Opens a dataset written by ambizarr, mdio-python or mdio-cpp.
    pub fn open(store: &Store) -> Result<Self> {
        Self::from_group(Group::open(store)?)
    }

    /// Whether a group says that it is an MDIO v1 dataset.
    pub fn describes(group: &Group) -> bool {
        describe_a_dataset(&group.attributes())
    }

    /// Opens the variables of a group that is a dataset.
    pub fn from_group(group: Group) -> Result<Self> {
        if !Self::describes(&group) {
            let is_v0 = group.attributes().contains_key("api_version");
            ensure!(
                !is_v0,
                Unsupported,
                "{}: is MDIO v0; export it to SEG-Y with mdio-python 0.9, and import that",
                group.store()
            );
            return Err(error!(
                InvalidInput,
                "{}: is not an MDIO dataset: its attributes lack `apiVersion` or `name`",
                group.store()
            ));
        }
        let array =
            |(name, node)| if let Node::Array(array) = node { Some((name, array)) } else { None };
        Ok(Self {
            variables: group.members()?.into_iter().filter_map(array).collect(),
            group,
            picks: BTreeMap::new(),
            conditions: Vec::new(),
        })
    }

    /// Where it is stored.
    pub fn store(&self) -> &Store {
        self.group.store()
    }

    /// Its group, whose attributes are the dataset's `metadata`.
    pub fn group(&self) -> &Group {
        &self.group
    }

    /// The names of its variables.
    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.variables.keys().map(String::as_str)
    }

    /// A variable, whole. [`selection`](Self::selection) gives the part that is selected.
    pub fn variable(&self, name: &str) -> Result<&Array> {
        self.variables.get(name).ok_or_else(|| {
            error!(
                NotFound,
                "{}: has no variable `{name}`; it has {}",
                self.store(),
                self.names().collect::<Vec<_>>().join(", ")
            )
        })
    }

    /// The variable that `defaultVariableName` names.
    pub fn default_variable(&self) -> Option<&Array> {
        self.variables
            .get(self.group.attributes().get("attributes")?["defaultVariableName"].as_str()?)
    }

    /// The names of its dimensions, in the order of the variable that has the most.
    pub fn dimensions(&self) -> Vec<String> {
        let mut arrays: Vec<_> = self.variables.values().collect();
        arrays.sort_by_key(|array| std::cmp::Reverse(array.bounds().rank()));
        let mut names = Vec::new();
        for name in arrays.into_iter().flat_map(|array| array.dimension_names().iter().flatten()) {
            names.extend((!names.contains(name)).then(|| name.clone()));
        }
        names
    }

    /// The coordinates that a dimension spans.
    pub fn range(&self, dimension: &str) -> Result<std::ops::Range<i64>> {
        let range = |array: &Array| Some(array.bounds().range(array.axis(dimension).ok()?));
        self.variables
            .get(dimension)
            .into_iter()
            .chain(self.variables.values())
            .find_map(range)
            .ok_or_else(|| {
                error!(
                    InvalidInput,
                    "{}: has no dimension `{dimension}`; it has {}",
                    self.store(),
                    self.dimensions().join(", ")
                )
            })
    }

    /// As JSON for each dimension, its `size`, and the `first` and `last` value of its variable.
    pub fn summary(&self) -> Result<Value> {
        let describe = |name: String| {
            let range = self.range(&name)?;
            let value = |at: i64| -> Result<Value> {
                let Some(array) = self
                    .variables
                    .get(&name)
                    .filter(|array| array.bounds().rank() == 1 && !range.is_empty())
                else {
                    return Ok(Value::Null);
                };
                let Ok(bytes) = array.read_bytes(Region::at(&[at], &[1])?) else {
                    return Ok(Value::Null);
                };
                let number = array
                    .dtype()
                    .to_f64(&bytes)
                    .filter(|_| bytes != array.fill_value())
                    .map(|values| values[0]);
                Ok(number.map_or(Value::Null, |n| {
                    if n.fract() == 0.0 { json!(n as i64) } else { json!(n) }
                }))
            };
            let (first, last) = (value(range.start)?, value(range.end - 1)?);
            let facts =
                json!({"size": range.end.abs_diff(range.start), "first": first, "last": last});
            Ok((name, facts))
        };
        self.dimensions().into_iter().map(describe).collect()
    }

    /// Deletes the whole dataset, whatever is selected.
    pub fn delete(self) -> Result<()> {
        Node::Group(self.group).delete()
    }
}

pub(crate) fn describe_a_dataset(attributes: &JsonObject) -> bool {
    attributes.contains_key("apiVersion") && attributes.contains_key("name")
}
