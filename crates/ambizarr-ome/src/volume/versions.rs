//! OME-Zarr 0.4, which is Zarr v2, and 0.5 and 0.6, which are Zarr v3. The first two differ only in
//! where the attributes stand, and the last in its [transformations](super::transformations).

use ambizarr::{Group, JsonObject, Remedy, Result, ensure, error};
use serde_json::{Value, json};

use super::transformations::{is_0_6, is_a_draft, links, lowered, raised, respell_draft};
use super::{Description, Settings};

/// The attributes that carry a version of their own in 0.4.
const VERSIONED: [&str; 4] = ["multiscales", "image-label", "plate", "well"];

/// A handle that shows any attributes of 0.4 as those of 0.5. Nothing is stored.
pub fn as_version_0_5(group: &Group) -> Group {
    let mut attributes = group.attributes();
    if attributes.contains_key("ome") || older_version(&attributes).is_some() {
        return group.clone();
    }
    let is_named = |name| group.store().to_string().rsplit(['/', '\\']).next() == Some(name);
    let is_an_image = attributes.get("multiscales").is_some_and(|own| own[0]["axes"].is_array());
    let is_ome = |key: &str, value: &Value| match key {
        "multiscales" | "omero" | "image-label" => is_an_image,
        "plate" => value["wells"].is_array(),
        "well" => value["images"].is_array(),
        "labels" => value.is_array() && is_named("labels"),
        "series" => value.is_array() && is_named("OME"),
        _ => key == "bioformats2raw.layout",
    };
    let mut ome = JsonObject::from_iter([("version".to_owned(), json!("0.5"))]);
    for (key, mut value) in std::mem::take(&mut attributes) {
        let is_moved = is_ome(&key, &value);
        if is_moved {
            parts(&mut value).for_each(|part| _ = part.shift_remove("version"));
        }
        if is_moved { &mut ome } else { &mut attributes }.insert(key, value);
    }
    attributes.extend((ome.len() > 1).then(|| ("ome".to_owned(), ome.into())));
    group.with_attributes(attributes)
}

/// A group's attributes as those of `version`. What that version cannot hold is refused.
pub fn as_version(mut attributes: JsonObject, version: &str) -> Result<JsonObject> {
    let Some(own) = attributes.get("ome").and_then(|ome| ome.get("version")).cloned() else {
        return Ok(attributes);
    };
    let is_new = is_0_6(&own);
    ensure!(
        is_new || own == "0.5",
        Unsupported,
        "is OME-Zarr {own}, and only 0.4, 0.5 and 0.6 are supported"
    );
    if is_new != is_0_6(&version.into()) {
        match is_new {
            true => lower(&mut attributes, version)?,
            false => raise(&mut attributes)?,
        }
        let members = attributes["ome"].as_object_mut().into_iter().flatten();
        for (_, value) in members.filter(|own| VERSIONED.contains(&own.0.as_str())) {
            parts(value).for_each(|part| _ = part.shift_remove("version"));
        }
    } else if own != version && pyramids(&mut attributes).any(|pyramid| is_a_draft(pyramid)) {
        // Drafts spell the other transformations in many ways, so those are refused.
        lower(&mut attributes.clone(), version)?;
        pyramids(&mut attributes).filter(|own| is_a_draft(own)).try_for_each(respell_draft)?;
    }
    attributes["ome"]["version"] = version.into();
    Ok(if version == "0.4" { as_version_0_4(attributes) } else { attributes })
}

fn pyramids(attributes: &mut JsonObject) -> impl Iterator<Item = &mut Value> {
    attributes["ome"].get_mut("multiscales").and_then(Value::as_array_mut).into_iter().flatten()
}

/// From 0.6 to 0.5, on the way to `version`.
fn lower(attributes: &mut JsonObject, version: &str) -> Result<()> {
    let refusal = |what: &str| {
        error!(Unsupported, "has {what}, which cannot be carried over to OME-Zarr {version}")
            .advise("keep its version, in Zarr v3")
    };
    ensure!(attributes["ome"].get("scene").is_none(), refusal("a `scene`"));
    for pyramid in pyramids(attributes) {
        links(pyramid).first().map_or(Ok(()), |link| Err(refusal(&link.name)))?;
        *pyramid = lowered(pyramid)?;
    }
    Ok(())
}

/// From 0.5 to 0.6.
fn raise(attributes: &mut JsonObject) -> Result<()> {
    if let Ok(description) = Description::parse(attributes)
        && let Some(settings) = description.settings.clone()
    {
        Settings { offset: description.physical(&settings.offset), ..settings }.store(attributes);
    }
    pyramids(attributes).try_for_each(|pyramid| raised(pyramid).map(|new| *pyramid = new))
}

fn as_version_0_4(mut attributes: JsonObject) -> JsonObject {
    Settings::remove(&mut attributes);
    let Some(Value::Object(ome)) = attributes.shift_remove("ome") else { return attributes };
    for (key, mut value) in ome.into_iter().filter(|(key, _)| key != "version") {
        if VERSIONED.contains(&key.as_str()) {
            parts(&mut value).for_each(|part| _ = part.insert("version".to_owned(), json!("0.4")));
        }
        attributes.insert(key, value);
    }
    attributes
}

/// Refuses an image from before 0.4, which says nothing of the sizes that 0.5 needs.
pub fn check_convertible(group: &Group) -> Result<()> {
    let version = older_version(&group.attributes()).filter(|_| group.is_v2());
    ensure!(
        version.is_none(),
        error!(
            Unsupported,
            "{}: is OME-Zarr {}, and only 0.4 can become 0.5",
            group.store(),
            version.unwrap_or_default()
        )
        .suggest("ingest its finest level, or copy it with {}", [Remedy::value("zarr_format", 2)])
    );
    Ok(())
}

fn older_version(attributes: &JsonObject) -> Option<String> {
    let pyramid = &attributes.get("multiscales")?[0];
    let version = pyramid["version"].as_str().filter(|_| pyramid["datasets"].is_array())?;
    ["0.1", "0.2", "0.3"].contains(&version).then(|| version.to_owned())
}

/// An object, or the objects of a list.
fn parts(value: &mut Value) -> impl Iterator<Item = &mut JsonObject> {
    let values = match value {
        Value::Array(items) => items.as_mut_slice(),
        other => std::slice::from_mut(other),
    };
    values.iter_mut().filter_map(Value::as_object_mut)
}
