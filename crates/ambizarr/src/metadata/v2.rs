//! Zarr v2 metadata, translated to the v3 document that describes the same chunks.

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};

use super::v2_keys;
use crate::dtype::{DataType, default_fill, parse_fill};
use crate::store::Store;
use crate::support::json::{self, JsonObject};
use crate::support::member::Member;
use crate::{Result, error};

pub(crate) const V2_NAMES: [&str; 2] = [".zarray", ".zgroup"];
pub(crate) const V2_ATTRIBUTES: &str = ".zattrs";
pub(crate) const V2_LISTING: &str = ".zmetadata";
/// xarray's attributes.
pub(super) const MASK: &str = "_FillValue";
pub(super) const DIMENSIONS: &str = "_ARRAY_DIMENSIONS";

/// The outermost Zarr v2 group that holds `store`, or else that itself.
pub(crate) fn root(store: &Store) -> Store {
    match store.parent() {
        Some((parent, _)) if matches!(parent.get(V2_NAMES[1]), Ok(Some(_))) => root(&parent),
        _ => store.clone(),
    }
}

/// The members of the v3 document that describes the v2 node at `store`, if there is one.
pub(crate) fn find(store: &Store) -> Result<Option<JsonObject>> {
    let load = |name| -> Result<Option<JsonObject>> {
        let parse = |bytes: Vec<u8>| match json::parse(&bytes)? {
            Value::Object(members) => Ok(members),
            _ => Err(error!(Corrupt, "is not a JSON object")),
        };
        store.get(name)?.map(parse).transpose().map_err(|error| error.at(store.locate(name)))
    };
    let [array, group] = V2_NAMES;
    let mut document = match load(array)? {
        Some(mut members) => {
            state_separator(store, &mut members)?;
            translate(&members).map_err(|error| error.at(store.locate(array)))?
        }
        None if load(group)?.is_some() => node("group"),
        None => return Ok(None),
    };
    let mut attributes = load(V2_ATTRIBUTES)?.unwrap_or_default();
    if document["node_type"] == "array" {
        adopt_xarray_conventions(&mut document, &mut attributes);
    } else if let Ok(Some(listing)) = load(V2_LISTING) {
        // Only the names are taken, since nothing keeps the rest up to date.
        let keys = listing.get("metadata").and_then(Value::as_object).into_iter().flatten();
        let paths =
            keys.filter_map(|(key, _)| Some((key.rsplit_once('/')?.0.to_owned(), json!({}))));
        let listing = json!({"must_understand": false, "metadata": paths.collect::<JsonObject>()});
        document.insert("consolidated_metadata".to_owned(), listing);
    }
    document.insert("attributes".to_owned(), attributes.into());
    Ok(Some(document))
}

fn node(node_type: &str) -> JsonObject {
    [("zarr_format".into(), json!(3)), ("node_type".into(), json!(node_type))].into_iter().collect()
}

/// Sets `dimension_separator` to that of the chunk files, unless it is one that we refuse anyway.
fn state_separator(store: &Store, members: &mut JsonObject) -> Result<()> {
    let stated = match Member::of(members, "dimension_separator").value {
        Value::Null => None,
        other if other == "." => Some('.'),
        other if other == "/" => Some('/'),
        _ => return Ok(()),
    };
    let rank = members.get("shape").and_then(Value::as_array).map_or(0, Vec::len);
    let found = v2_keys::separator(store, rank, stated)?;
    members.insert("dimension_separator".to_owned(), found.to_string().into());
    Ok(())
}

fn translate(old: &JsonObject) -> Result<JsonObject> {
    let member = |name| Member::of(old, name);
    let (mut data_type, big_endian) = DataType::from_numpy(member("dtype").value)?;
    let mut codecs = Vec::new();
    if member("order").choice(&["C", "F"])? == 1 {
        let reversed: Value = (0..member("shape").items()?.len()).rev().collect();
        codecs.push(json!({"name": "transpose", "configuration": {"order": reversed}}));
    }
    let filters = member("filters").present().map(|filters| filters.items()).transpose()?;
    let bytes = |is_big: bool| json!({"name": "bytes", "configuration": {"endian": if is_big { "big" } else { "little" }}});
    let mut serializer = Some(bytes(big_endian));
    for codec in filters.into_iter().flatten().chain(member("compressor").present()) {
        let id = codec.get("id").text()?;
        let mut configuration = codec.value.as_object().cloned().unwrap_or_default();
        configuration.shift_remove("id");
        match id {
            "vlen-utf8" => (data_type, serializer) = (DataType::Text, None),
            "vlen-bytes" | "pcodec" | "zfpy" => serializer = None,
            "bitround" => {}
            "fixedscaleoffset" | "delta" | "quantize" => {
                // In v3 the byte order is that of the `bytes` codec alone.
                for key in ["dtype", "astype"] {
                    let Some(Value::String(text)) = configuration.get_mut(key) else { continue };
                    serializer = serializer.and(Some(bytes(text.starts_with('>'))));
                    *text = text.replace('>', "<");
                }
            }
            _ => codecs.extend(serializer.take()),
        }
        let name = match id {
            "blosc" => {
                modernize_blosc(&mut configuration, data_type.size().unwrap_or(1));
                id.to_owned()
            }
            "zstd" => {
                configuration.entry("checksum").or_insert(false.into());
                id.to_owned()
            }
            "gzip" | "vlen-utf8" | "vlen-bytes" => id.to_owned(),
            _ => format!("numcodecs.{id}"),
        };
        codecs.push(json!({"name": name, "configuration": configuration}));
    }
    codecs.extend(serializer);
    let is_pickled =
        data_type == DataType::Bytes && codecs.iter().all(|c| c["name"] != "vlen-bytes");
    let separator = member("dimension_separator").value;

    let mut fill = member("fill_value").value.clone();
    if let (DataType::Struct(_), true, Some(text)) = (&data_type, big_endian, fill.as_str())
        && let Ok(mut element) = BASE64_STANDARD.decode(text)
        && Some(element.len()) == data_type.size()
    {
        data_type.swap_bytes(&mut element);
        fill = BASE64_STANDARD.encode(element).into();
    }

    let mut document = node("array");
    let members = [
        ("shape", member("shape").value.clone()),
        ("data_type", if is_pickled { "object".into() } else { data_type.to_json() }),
        (
            "chunk_grid",
            json!({"name": "regular", "configuration": {"chunk_shape": member("chunks").value}}),
        ),
        ("chunk_key_encoding", json!({"name": "v2", "configuration": {"separator": separator}})),
        ("fill_value", fill),
        ("codecs", codecs.into()),
    ];
    document.extend(members.map(|(name, value)| (name.to_owned(), value)));
    Ok(document)
}

fn modernize_blosc(configuration: &mut JsonObject, item: usize) {
    let shuffle = match configuration.get("shuffle").and_then(Value::as_i64) {
        Some(0) => "noshuffle",
        Some(2) => "bitshuffle",
        Some(-1) if item == 1 => "bitshuffle",
        _ => "shuffle",
    };
    configuration.insert("shuffle".to_owned(), shuffle.into());
    configuration.insert("typesize".to_owned(), json!(if item > 255 { 1 } else { item }));
    configuration.entry("blocksize").or_insert(0.into());
}

/// In v2, xarray keeps dimension names in an attribute, and its missing value as the fill value.
/// In v3 it is the other way round.
fn adopt_xarray_conventions(members: &mut JsonObject, attributes: &mut JsonObject) {
    let data_type = DataType::parse(&Member::of(members, "data_type")).unwrap_or(DataType::UInt8);
    let fill = members["fill_value"].clone();
    if fill.is_null() || (data_type.is_variable() && !fill.is_string()) {
        members["fill_value"] = default_fill(&data_type);
    }
    let Some(names) = attributes.shift_remove(DIMENSIONS) else { return };
    members.insert("dimension_names".to_owned(), names);
    // A fill value overrules the attribute, as in xarray. But release 0.2.0 wrote NaN, which masks
    // nothing, beside the attribute that it meant.
    let is_overruled = !fill.is_null() && fill != "NaN";
    let masked = attributes.get(MASK).filter(|_| !is_overruled).unwrap_or(&fill);
    if let Some(mask) = mask_attribute(&data_type, masked) {
        attributes.insert(MASK.to_owned(), mask);
    }
}

/// A fill value of v2 as the attribute `_FillValue` of v3, where xarray has a spelling for it.
fn mask_attribute(data_type: &DataType, fill: &Value) -> Option<Value> {
    use DataType::*;
    let double = |fill: &Value| {
        let bytes = parse_fill(&Float64, &Member::new("", fill)).ok()?;
        Some(Value::from(BASE64_STANDARD.encode(bytes)))
    };
    match data_type {
        Float16 | Float32 | Float64 => double(fill),
        Complex64 | Complex128 => fill.as_array()?.iter().map(double).collect(),
        Bool => (fill.is_boolean() || fill.is_number()).then(|| fill.clone()),
        Text | FixedText(_) | Bytes => fill.is_string().then(|| fill.clone()),
        FixedBytes(_) => {
            let text = String::from_utf8(BASE64_STANDARD.decode(fill.as_str()?).ok()?).ok()?;
            Some(text.trim_end_matches('\0').into())
        }
        DateTime { .. } | TimeDelta { .. } => None,
        _ => fill.is_number().then(|| fill.clone()),
    }
}
