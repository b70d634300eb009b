//! The shape of an MDIO v1 spec. Unknown keys are errors.

use ambizarr::{JsonObject, Result, ensure, error};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

/// Reads a part of the spec that lies at `path`.
pub(super) fn typed<T: DeserializeOwned>(value: &Value, path: &str) -> Result<T> {
    // Serde would take a list for a struct, by position.
    ensure!(value.is_object(), InvalidInput, "`{path}`: must be an object");
    serde_path_to_error::deserialize(value).map_err(|cause| {
        let below = cause.path().to_string();
        let parts: Vec<_> =
            [path, &below].into_iter().filter(|part| !matches!(*part, "" | "." | "spec")).collect();
        error!(
            InvalidInput,
            "`{}`: {}",
            if parts.is_empty() { "spec".to_owned() } else { parts.join(".") },
            cause.inner()
        )
    })
}

/// Makes `20.0` into `20` wherever the spec has a count, as JSON Schema allows either.
pub(super) fn respell_counts(value: &mut Value, is_a_count: bool) {
    const COUNTS: [&str; 11] = [
        "size",
        "chunkShape",
        "shardShape",
        "clevel",
        "level",
        "shuffle",
        "typesize",
        "blocksize",
        "precision",
        "count",
        "counts",
    ];
    match value {
        Value::Array(items) => items.iter_mut().for_each(|item| respell_counts(item, is_a_count)),
        Value::Object(members) => {
            for (name, member) in members.iter_mut().filter(|(name, _)| *name != "attributes") {
                respell_counts(member, COUNTS.contains(&name.as_str()));
            }
        }
        _ => {
            let is_whole = |number: &f64| number.fract() == 0.0 && number.abs() <= 2f64.powi(53);
            if let Some(number) =
                value.as_f64().filter(is_whole).filter(|_| is_a_count && value.is_f64())
            {
                *value = (number as i64).into();
            }
        }
    }
}

/// Tells a key that is null from one that is absent.
fn present<'de, D: serde::Deserializer<'de>, T: Deserialize<'de>>(
    value: D,
) -> Result<Option<T>, D::Error> {
    T::deserialize(value).map(Some)
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Root {
    pub metadata: Value,
    pub variables: Vec<Value>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
#[allow(dead_code)]
pub(super) struct DatasetMetadata {
    name: String,
    api_version: String,
    pub created_on: String,
    attributes: Option<JsonObject>,
    crs: Option<Value>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub(super) struct Variable {
    pub name: String,
    pub data_type: Value,
    pub dimensions: Vec<Value>,
    pub long_name: Option<String>,
    pub compressor: Option<JsonObject>,
    pub coordinates: Option<Vec<Value>>,
    pub metadata: Option<Value>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Dimension {
    pub name: String,
    pub size: u64,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct RecordType {
    pub fields: Vec<Field>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Field {
    pub name: String,
    pub format: String,
}

#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub(super) struct VariableMetadata {
    pub chunk_grid: Option<ChunkGrid>,
    pub units_v1: Option<JsonObject>,
    pub stats_v1: Option<Value>,
    pub attributes: Option<JsonObject>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
#[allow(dead_code)]
pub(super) struct ChunkGrid {
    name: Option<String>,
    pub configuration: GridConfiguration,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub(super) struct GridConfiguration {
    pub chunk_shape: Vec<Value>,
    #[serde(default, deserialize_with = "present")]
    pub shard_shape: Option<Vec<i64>>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
#[allow(dead_code)]
pub(super) struct Statistics {
    count: u64,
    sum: f64,
    sum_squares: f64,
    min: f64,
    max: f64,
    pub histogram: Histogram,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
#[allow(dead_code)]
pub(super) struct Histogram {
    counts: Vec<u64>,
    pub bin_centers: Option<Vec<f64>>,
    pub bin_edges: Option<Vec<f64>>,
    pub bin_widths: Option<Vec<f64>>,
    is_left: Option<bool>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
#[allow(dead_code)]
pub(super) struct Blosc {
    name: Option<String>,
    pub cname: Option<String>,
    pub clevel: Option<u8>,
    pub shuffle: Option<Value>,
    pub typesize: Option<u8>,
    pub blocksize: Option<u32>,
    /// The older names of `cname` and `clevel`.
    pub algorithm: Option<String>,
    pub level: Option<u8>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
#[allow(dead_code)]
pub(super) struct Zfp {
    name: Option<String>,
    pub mode: String,
    pub rate: Option<f64>,
    pub precision: Option<u32>,
    pub tolerance: Option<f64>,
}
