//! The metadata of a dataset and of its variables.

use ambizarr::{JsonObject, Result, ensure};
use serde_json::Value;

use crate::{Dataset, spec, statistics};

impl Dataset {
    /// The spec's `metadata`: `name`, `apiVersion`, `createdOn` and `attributes`.
    pub fn metadata(&self) -> JsonObject {
        self.group.attributes()
    }

    /// A variable's `unitsV1`, `statsV1` and `attributes`, with statistics parsed if mdio-python
    /// stored them as text.
    pub fn variable_metadata(&self, name: &str) -> Result<JsonObject> {
        let mut metadata = self.variable(name)?.attributes();
        metadata.retain(|name, _| matches!(name.as_str(), "unitsV1" | "statsV1" | "attributes"));
        if let Some(stored) = metadata.get_mut("statsV1") {
            *stored = statistics::parsed(stored)
                .map_err(|error| error.at(format_args!("{}/{name}: statsV1", self.store())))?;
        }
        Ok(metadata)
    }

    /// Validates and stores any of a variable's `unitsV1`, `statsV1` and `attributes`. One that is
    /// null is removed, and one that is absent stays.
    pub fn update_variable_metadata(&mut self, name: &str, changes: &JsonObject) -> Result<()> {
        ensure!(
            !changes.contains_key("chunkGrid"),
            InvalidInput,
            "`chunkGrid` cannot change; copy the dataset"
        );
        let valid = spec::variable::attributes(&changes.clone().into(), name)?;
        let mut array = self.variable(name)?.clone();
        array.update_attributes(|attributes| {
            attributes.retain(|name, _| !changes.get(name).is_some_and(Value::is_null));
            let mut valid = valid.clone();
            if let Some((new, old)) = valid.get_mut("statsV1").zip(attributes.get("statsV1")) {
                *new = statistics::spelled_like(old, new.take());
            }
            attributes.extend(valid);
            Ok(())
        })?;
        self.variables.insert(name.to_owned(), array);
        Ok(())
    }

    /// Changes the dataset's own `attributes`, as they are stored now.
    pub fn update_attributes(
        &mut self,
        mut change: impl FnMut(&mut JsonObject) -> Result<()>,
    ) -> Result<()> {
        self.group.update_attributes(|root| {
            let mut own =
                root.get("attributes").and_then(Value::as_object).cloned().unwrap_or_default();
            change(&mut own)?;
            root.insert("attributes".to_owned(), own.into());
            Ok(())
        })
    }
}
