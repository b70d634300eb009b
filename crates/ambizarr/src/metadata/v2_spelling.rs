//! A plain, unsharded array or a group, spelled as Zarr v2.

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};

use super::Metadata;
use super::document::{V2_ATTRIBUTES, V2_NAMES};
use crate::codec::little_endian;
use crate::dtype::{DataType, parse_fill};
use crate::support::json::JsonObject;
use crate::support::member::Member;
use crate::{Result, error};

/// A sparse array with more chunks than this keeps its fill value, whatever xarray makes of it.
const MOST_BLANKS: u64 = 1 << 20;

/// A node's two documents, by name.
pub(crate) type Spelled = [(&'static str, Value); 2];

pub(crate) fn group(attributes: JsonObject) -> Spelled {
    [(V2_ATTRIBUTES, attributes.into()), (V2_NAMES[1], json!({"zarr_format": 2}))]
}

/// The content of `.zmetadata`, from every document below the group by its key.
pub(crate) fn listing(documents: JsonObject) -> Value {
    json!({"zarr_consolidated_format": 1, "metadata": documents})
}

impl Metadata {
    /// The name of its compressor, or "none", if Zarr v2 can spell its codecs.
    pub fn v2_compressor(&self) -> Option<&str> {
        let (first, rest) = self.codecs.listed.split_first()?;
        let is_plain = *first == little_endian()
            || (first["name"] == "bytes" && self.data_type.word() == 1)
            || self.data_type.is_variable() && first["name"].as_str()?.starts_with("vlen");
        match rest {
            [] => Some("none"),
            [only] => only["name"].as_str().filter(|name| ["blosc", "gzip", "zstd"].contains(name)),
            _ => None,
        }
        .filter(|_| is_plain)
    }

    /// The element that xarray takes for missing, if the attributes name one.
    pub fn missing_value(&self) -> Option<Vec<u8>> {
        let attributes = self.document.attributes();
        let stored = attributes.get("_FillValue").or(attributes.get("missing_value"))?;
        let double = stored.as_str().and_then(|text| BASE64_STANDARD.decode(text).ok());
        let spelled = match double.and_then(|bytes| bytes.try_into().ok()) {
            Some(bytes) => number(f64::from_le_bytes(bytes)),
            None => stored.clone(),
        };
        self.data_type.to_f64(&[])?;
        parse_fill(&self.data_type, &Member::new("", &spelled)).ok()
    }

    /// In v2 xarray takes the fill value for missing, so it would lose every true zero. A variable of
    /// that kind gets no fill value, and must then have every chunk, since v2 leaves the others
    /// undefined. `attributes` gives those of a group, by its path.
    pub fn keeps_v2_fill(
        &self,
        path: &str,
        attributes: impl Fn(&str) -> Option<JsonObject>,
    ) -> bool {
        let mut above = path.match_indices('/').map(|(at, _)| &path[..at]).chain([""]);
        let is_a_level =
            above.any(|path| attributes(path).is_some_and(|own| own.contains_key("multiscales")));
        path.is_empty()
            || is_a_level
            || self.dimension_names.iter().any(Option::is_none)
            || self.data_type.to_f64(&[]).is_none()
            || self.fill.iter().any(|byte| *byte != 0)
            || self.missing_value().as_ref() == Some(&self.fill)
            || self.layout.grid.cell_box(&self.layout.bounds).size() > MOST_BLANKS
    }

    /// A coded chunk that is all fill.
    pub fn blank_chunk(&self) -> Result<Vec<u8>> {
        let (chain, shape) = (self.codecs.chain.clone()?, self.chunks.cell_shape());
        Ok(chain.encode(chain.blank(&shape), &shape)?.to_vec())
    }

    /// Its keys must be those of v2, and [`v2_compressor`](Self::v2_compressor) must accept it.
    pub fn spell_as_v2(&self, has_fill: bool) -> Result<Spelled> {
        let data_type = &self.data_type;
        let lacks = || error!(Unsupported, "Zarr v2 has no type {data_type}");
        let dtype = if data_type.is_variable() { Some("|O".into()) } else { data_type.to_numpy() };
        let real = |bytes: &[u8]| data_type.to_f64(bytes).map(|values| values[0]);
        let fill = match data_type {
            _ if !has_fill => Value::Null,
            DataType::Struct(_) | DataType::Raw(_) | DataType::FixedBytes(_) => {
                BASE64_STANDARD.encode(&self.fill).into()
            }
            DataType::Float16 | DataType::Float32 | DataType::Float64 => {
                real(&self.fill).map_or(Value::Null, number)
            }
            _ if self.document.members["fill_value"] == "NaT" => i64::MIN.into(),
            _ => self.document.members["fill_value"].clone(),
        };
        let codecs = &self.codecs.listed;
        let array = json!({
            "zarr_format": 2,
            "shape": self.layout.bounds.shape(),
            "chunks": self.layout.grid.cell_shape(),
            "dtype": dtype.ok_or_else(lacks)?,
            "fill_value": fill,
            "order": "C",
            "filters": data_type.is_variable().then(|| [json!({"id": codecs[0]["name"]})]),
            "compressor": codecs.get(1).map(compressor),
            "dimension_separator": "/",
        });
        let mut attributes = self.document.attributes();
        if attributes.get("_FillValue").is_some_and(Value::is_string) {
            let missing = self.missing_value().and_then(|bytes| real(&bytes));
            attributes.shift_remove("_FillValue");
            let missing = missing.filter(|value| value.is_finite());
            attributes.extend(missing.map(|value| ("_FillValue".to_owned(), value.into())));
        }
        if self.dimension_names.iter().all(Option::is_some) {
            attributes.insert("_ARRAY_DIMENSIONS".to_owned(), json!(self.dimension_names));
        }
        Ok([(V2_ATTRIBUTES, attributes.into()), (V2_NAMES[0], array)])
    }
}

fn number(value: f64) -> Value {
    match value {
        f64::INFINITY => "Infinity".into(),
        f64::NEG_INFINITY => "-Infinity".into(),
        _ if value.is_nan() => "NaN".into(),
        _ => value.into(),
    }
}

fn compressor(codec: &Value) -> Value {
    let given = &codec["configuration"];
    if codec["name"] != "blosc" {
        return json!({"id": codec["name"], "level": given["level"].as_i64().unwrap_or(1)});
    }
    let shuffles = ["noshuffle", "shuffle", "bitshuffle"];
    json!({
        "id": "blosc",
        "cname": given["cname"],
        "clevel": given["clevel"],
        "shuffle": shuffles.iter().position(|name| given["shuffle"] == *name).unwrap_or(0),
        "blocksize": given["blocksize"].as_u64().unwrap_or(0),
    })
}
