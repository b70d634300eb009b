//! A plain, unsharded array or a group, spelled as Zarr v2.
//!
//! In v3, xarray masks the attribute `_FillValue` and ignores the fill value. In v2 it masks the
//! fill value instead. So a variable's fill value in v2 is its `_FillValue`, or else none, and where
//! that changes what an absent chunk means, every chunk must be there.

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};

use super::Metadata;
use super::v2::{DIMENSIONS, MASK, V2_ATTRIBUTES, V2_NAMES};
use crate::codec::little_endian;
use crate::dtype::{DataType, parse_fill};
use crate::support::json::JsonObject;
use crate::support::member::Member;
use crate::{Result, error};

/// A node as Zarr v2.
pub(crate) struct Spelled {
    /// By name.
    pub documents: [(&'static str, Value); 2],
    /// Whether chunks that hold only fill must be stored, since v2's fill value is another or none.
    pub needs_blanks: bool,
}

pub(crate) fn group(attributes: JsonObject) -> Spelled {
    let documents = [(V2_ATTRIBUTES, attributes.into()), (V2_NAMES[1], json!({"zarr_format": 2}))];
    Spelled { documents, needs_blanks: false }
}

/// The content of `.zmetadata`, from every document below the group by its key.
pub(crate) fn listing(documents: JsonObject) -> Value {
    json!({"zarr_consolidated_format": 1, "metadata": documents})
}

/// Whether a group above `path` lists it as a level of an OME-Zarr 0.4 image. `attributes` gives
/// those of a group, by its path.
pub(crate) fn is_a_level(path: &str, attributes: impl Fn(&str) -> Option<JsonObject>) -> bool {
    let lists = |(group, rest): (&str, &str)| {
        let attributes = Value::Object(attributes(group).unwrap_or_default());
        let pyramids = attributes["multiscales"].as_array().into_iter().flatten();
        let images = pyramids.filter(|pyramid| pyramid["axes"].is_array());
        images.filter_map(|own| own["datasets"].as_array()).flatten().any(|own| own["path"] == rest)
    };
    path.match_indices('/')
        .map(|(at, _)| (&path[..at], &path[at + 1..]))
        .chain([("", path)])
        .any(lists)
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

    /// The number that xarray takes for missing, as an element, if the attributes name one.
    pub fn missing_value(&self) -> Option<Vec<u8>> {
        let attributes = self.document.attributes();
        self.data_type.to_f64(&[])?;
        self.masked_element(attributes.get(MASK).or(attributes.get("missing_value"))?)
    }

    /// The element that xarray makes of the attribute `_FillValue`.
    fn masked_element(&self, stored: &Value) -> Option<Vec<u8>> {
        // A float is the base64 of a float64.
        let real = |stored: &Value| {
            let bytes = stored.as_str().and_then(|text| BASE64_STANDARD.decode(text).ok());
            let double = bytes.and_then(|bytes| bytes.try_into().ok()).map(f64::from_le_bytes);
            double.map_or_else(|| stored.clone(), number)
        };
        let spelled = match &self.data_type {
            DataType::Complex64 | DataType::Complex128 => {
                stored.as_array()?.iter().map(real).collect()
            }
            DataType::FixedBytes(size) => {
                let text = stored.as_str()?.as_bytes();
                BASE64_STANDARD.encode(&text[..text.len().min(*size)]).into()
            }
            other if other.to_f64(&[]).is_some() => real(stored),
            _ => stored.clone(),
        };
        parse_fill(&self.data_type, &Member::new("", &spelled)).ok()
    }

    /// A coded chunk that is all fill.
    pub fn blank_chunk(&self) -> Result<Vec<u8>> {
        let (chain, shape) = (self.codecs.chain.clone()?, self.chunks.cell_shape());
        Ok(chain.encode(chain.blank(&shape), &shape)?.to_vec())
    }

    /// Its keys must be those of v2, and [`v2_compressor`](Self::v2_compressor) must accept it.
    ///
    /// A level of an image stays sparse, and so keeps its fill value. Its axes are named in its group
    /// alone, so that xarray refuses it rather than take its zeros for missing.
    pub fn spell_as_v2(&self, is_a_level: bool) -> Result<Spelled> {
        let (data_type, codecs) = (&self.data_type, &self.codecs.listed);
        let lacks = || error!(Unsupported, "Zarr v2 has no type {data_type}");
        let dtype = if data_type.is_variable() { Some("|O".into()) } else { data_type.to_numpy() };
        let mut attributes = self.document.attributes();
        let mut fill = Some(self.fill.to_vec());
        if !is_a_level && self.dimension_names.iter().all(Option::is_some) {
            fill = self.variable_fill(&mut attributes);
            attributes.insert(DIMENSIONS.to_owned(), json!(self.dimension_names));
        }
        let array = json!({
            "zarr_format": 2,
            "shape": self.layout.bounds.shape(),
            "chunks": self.layout.grid.cell_shape(),
            "dtype": dtype.ok_or_else(lacks)?,
            "fill_value": fill.as_ref().map(|element| spell_element(data_type, element)),
            "order": "C",
            "filters": data_type.is_variable().then(|| [json!({"id": codecs[0]["name"]})]),
            "compressor": codecs.get(1).map(compressor),
            "dimension_separator": "/",
        });
        Ok(Spelled {
            documents: [(V2_ATTRIBUTES, attributes.into()), (V2_NAMES[0], array)],
            needs_blanks: fill.as_deref() != Some(&self.fill[..]),
        })
    }

    /// The fill value under which xarray masks in v2 what it masks in v3. It takes the place of the
    /// attribute `_FillValue`, unless that is no element of the type.
    fn variable_fill(&self, attributes: &mut JsonObject) -> Option<Vec<u8>> {
        if let Some(stored) = attributes.get(MASK).filter(|stored| !stored.is_null()) {
            let element = self.masked_element(stored)?;
            attributes.shift_remove(MASK);
            return Some(element);
        }
        let fill = &self.fill[..];
        let masks_no_more = match attributes.get("missing_value") {
            Some(_) => self.missing_value().as_deref() == Some(fill),
            None => self.data_type.to_f64(fill).is_some_and(|own| own[0].is_nan()),
        };
        masks_no_more.then(|| fill.to_vec())
    }
}

/// An element as v2's `fill_value`.
fn spell_element(data_type: &DataType, element: &[u8]) -> Value {
    use DataType::*;
    let reals = |data_type: &DataType| data_type.to_f64(element).into_iter().flatten().map(number);
    let integer = |is_signed: bool| {
        let is_negative = is_signed && element.last().is_some_and(|byte| *byte >= 0x80);
        let mut bytes = [if is_negative { 0xff } else { 0 }; 8];
        bytes[..element.len()].copy_from_slice(element);
        if is_signed { json!(i64::from_le_bytes(bytes)) } else { json!(u64::from_le_bytes(bytes)) }
    };
    match data_type {
        Bool => json!(element != [0]),
        Int8 | Int16 | Int32 | Int64 | DateTime { .. } | TimeDelta { .. } => integer(true),
        UInt8 | UInt16 | UInt32 | UInt64 => integer(false),
        Float16 | Float32 | Float64 => reals(data_type).next().into(),
        Complex64 => reals(&Float32).collect(),
        Complex128 => reals(&Float64).collect(),
        Text => String::from_utf8_lossy(element).into(),
        FixedText(_) => {
            let codes = element.as_chunks().0.iter().map(|code| u32::from_le_bytes(*code));
            codes.filter_map(char::from_u32).collect::<String>().trim_end_matches('\0').into()
        }
        _ => BASE64_STANDARD.encode(element).into(),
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
