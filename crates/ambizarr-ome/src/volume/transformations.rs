//! Where a pyramid keeps its axes and its levels' places, which is all that OME-Zarr 0.6 has moved.
//!
//! In 0.5 a pyramid has `axes`, and a level a list of a scale and a translation. In 0.6 a level has
//! one transformation, whose `output` names the coordinate system that has the axes. The pyramid's
//! own transformations lead on from there to other systems, and so do not move the image.

use ambizarr::{JsonObject, Result, ensure, error};
use serde::Deserialize;
use serde_json::{Value, json};

pub(super) const TRANSFORMATIONS: &str = "coordinateTransformations";
const SYSTEMS: &str = "coordinateSystems";
/// What we call the coordinate system of a pyramid that had none.
const OWN_SYSTEM: &str = "physical";

#[derive(Deserialize)]
#[serde(tag = "type", rename_all = "lowercase")]
pub(super) enum Transformation {
    Scale { scale: Vec<f64> },
    Translation { translation: Vec<f64> },
    Identity,
}

/// Whether a version is 0.6, or one of its drafts.
pub(crate) fn is_0_6(version: &Value) -> bool {
    let rest = version.as_str().and_then(|own| own.strip_prefix("0.6"));
    rest.is_some_and(|rest| !rest.starts_with(|own: char| own.is_ascii_digit()))
}

/// The scale and the translation that some transformations amount to, if they are sound.
pub(super) fn combine(transformations: Vec<Transformation>, rank: usize) -> Option<[Vec<f64>; 2]> {
    let (mut scales, mut shifts) = (vec![1.0; rank], vec![0.0; rank]);
    for transformation in transformations {
        match transformation {
            Transformation::Scale { scale } if scale.len() == rank => {
                (0..rank).for_each(|axis| scales[axis] *= scale[axis]);
                (0..rank).for_each(|axis| shifts[axis] *= scale[axis]);
            }
            Transformation::Translation { translation } if translation.len() == rank => {
                (0..rank).for_each(|axis| shifts[axis] += translation[axis]);
            }
            Transformation::Identity => {}
            _ => return None,
        }
    }
    scales.iter().all(|size| *size > 0.0).then_some([scales, shifts])
}

/// A level's list, as 0.5 has it.
pub(super) fn steps(scale: &[f64], translation: Option<&[f64]>) -> Vec<Value> {
    let translation = translation.map(|own| json!({"type": "translation", "translation": own}));
    [json!({"type": "scale", "scale": scale})].into_iter().chain(translation).collect()
}

/// The name of a transformation's `input` or `output`. Drafts gave it as a bare string.
fn system_name(end: &Value) -> Option<&str> {
    end.get("name").unwrap_or(end).as_str()
}

/// Whether a pyramid of 0.6 is spelled as the early drafts had it.
pub(super) fn is_a_draft(pyramid: &Value) -> bool {
    pyramid["datasets"][0][TRANSFORMATIONS][0]["output"].is_string()
}

/// A pointer to a pyramid's list of axes.
pub(crate) fn axes_pointer(pyramid: &Value) -> String {
    let name = system_name(&pyramid["datasets"][0][TRANSFORMATIONS][0]["output"]);
    let is_own = |system: &Value| name.is_some() && system["name"].as_str() == name;
    let at = pyramid[SYSTEMS].as_array().and_then(|systems| systems.iter().position(is_own));
    at.map_or("/axes".to_owned(), |at| format!("/{SYSTEMS}/{at}/axes"))
}

/// A pyramid's axes, or none if it has no such list.
pub(crate) fn axes(pyramid: &Value) -> &[Value] {
    pyramid.pointer(&axes_pointer(pyramid)).and_then(Value::as_array).map_or(&[], Vec::as_slice)
}

/// The transformations of a list, with each sequence opened.
fn flattened(list: &Value) -> Vec<&Value> {
    let parts = list.as_array().into_iter().flatten();
    let opened = parts.flat_map(|own| match own["type"] == "sequence" {
        true => flattened(&own["transformations"]),
        false => vec![own],
    });
    opened.collect()
}

/// The list that 0.5 would have for a `level` of 0.6.
fn steps_of(level: &Value, rank: usize) -> Result<Vec<Value>> {
    let (stored, path) = (flattened(&level[TRANSFORMATIONS]), &level["path"]);
    let parse = |own: &&Value| {
        Transformation::deserialize(*own).map_err(|_| {
            error!(
                Unsupported,
                "level {path} has the transformation {}, and only scales and translations that \
                 list their numbers are supported",
                own["type"]
            )
        })
    };
    let parsed = stored.iter().map(parse).collect::<Result<_>>()?;
    let [scale, shift] = combine(parsed, rank).filter(|_| !stored.is_empty()).ok_or_else(|| {
        error!(Corrupt, "level {path} needs a positive scale for each of its {rank} axes")
    })?;
    let is_placed = stored.iter().any(|own| own["type"] == "translation");
    Ok(steps(&scale, is_placed.then_some(&shift[..])))
}

/// Gives a `level` of 0.6 one transformation of these `steps`. It keeps the name and ends that it had.
fn set_steps(level: &mut Value, mut steps: Vec<Value>) {
    let mut own = level[TRANSFORMATIONS][0].as_object().cloned().unwrap_or_default();
    own.retain(|key, _| !["scale", "translation", "transformations"].contains(&key.as_str()));
    let (kind, key, value) = match steps.len() {
        1 => ("scale", "scale", steps[0]["scale"].take()),
        _ => ("sequence", "transformations", steps.into()),
    };
    own.extend([("type".to_owned(), kind.into()), (key.to_owned(), value)]);
    level[TRANSFORMATIONS] = json!([own]);
}

/// The list of levels, in attributes that have been parsed.
pub(super) fn datasets(attributes: &mut JsonObject) -> &mut Vec<Value> {
    attributes["ome"]["multiscales"][0]["datasets"].as_array_mut().expect("parsed as a list")
}

/// Has `change` edit a level's list as 0.5 has it, in attributes that have been parsed.
pub(super) fn edit_steps(
    attributes: &mut JsonObject,
    level: usize,
    change: impl FnOnce(&mut Vec<Value>),
) {
    let ome = &attributes["ome"];
    let (is_new, rank) = (is_0_6(&ome["version"]), axes(&ome["multiscales"][0]).len());
    let level = &mut datasets(attributes)[level];
    if !is_new {
        return change(level[TRANSFORMATIONS].as_array_mut().expect("parsed as a list"));
    }
    let mut steps = steps_of(level, rank).expect("parsed as sound");
    change(&mut steps);
    set_steps(level, steps);
}

/// Adds a level to attributes that have been parsed, or composed as 0.5.
pub(super) fn push_level(attributes: &mut JsonObject, path: &str, steps: Vec<Value>) {
    let is_new = is_0_6(&attributes["ome"]["version"]);
    let (levels, mut level) = (datasets(attributes), json!({"path": path}));
    if is_new {
        let output = &levels[0][TRANSFORMATIONS][0]["output"];
        let input = if output.is_string() { json!(path) } else { json!({"path": path}) };
        level[TRANSFORMATIONS] = json!([{"input": input, "output": output}]);
        set_steps(&mut level, steps);
    } else {
        level[TRANSFORMATIONS] = steps.into();
    }
    levels.push(level);
}

/// A transformation of 0.6 between an image and another coordinate system, other than an identity.
#[derive(Clone, Debug)]
pub(crate) struct Link {
    /// Its type and its ends, for a message.
    pub name: String,
    /// The group that has the other system, if it is not the image's own.
    pub path: Option<String>,
}

/// The path of the other group that a transformation of 0.6 has an end in.
fn linked_path(link: &Value) -> Option<&str> {
    ["input", "output"].into_iter().find_map(|end| link[end]["path"].as_str())
}

/// The links of a pyramid of 0.6.
pub(super) fn links(pyramid: &Value) -> Vec<Link> {
    let link = |own: &Value| {
        let [from, to] = ["input", "output"].map(|end| system_name(&own[end]).unwrap_or_default());
        let kind = own["type"].as_str().unwrap_or_default();
        let name = format!("the transformation `{kind}` from `{from}` to `{to}`");
        Link { name, path: linked_path(own).map(str::to_owned) }
    };
    let all = pyramid[TRANSFORMATIONS].as_array().into_iter().flatten();
    all.filter(|own| own["type"] != "identity").map(link).collect()
}

/// Removes from an image's attributes the transformations that end in its group at `path`.
pub(super) fn unlink(attributes: &mut JsonObject, path: &str) {
    let Some(pyramid) = attributes["ome"]["multiscales"][0].as_object_mut() else { return };
    let Some(all) = pyramid.get_mut(TRANSFORMATIONS).and_then(Value::as_array_mut) else { return };
    all.retain(|own| linked_path(own) != Some(path));
    if all.is_empty() {
        pyramid.shift_remove(TRANSFORMATIONS);
    }
}

/// A pyramid of 0.6 as 0.5 would have it, without its links.
pub(super) fn lowered(pyramid: &Value) -> Result<Value> {
    let (axes, mut levels) = (axes(pyramid), pyramid["datasets"].as_array().cloned());
    ensure!(
        !axes.is_empty(),
        Corrupt,
        "the `output` of its first level names none of its `{SYSTEMS}`"
    );
    let output = |level: &Value| {
        system_name(&level[TRANSFORMATIONS][0]["output"]).unwrap_or_default().to_owned()
    };
    for level in levels.iter_mut().flatten() {
        let steps = steps_of(level, axes.len())?;
        ensure!(
            output(level) == output(&pyramid["datasets"][0]),
            Corrupt,
            "level {} has another `output` than the first level",
            level["path"]
        );
        level[TRANSFORMATIONS] = steps.into();
    }
    let mut own = pyramid.as_object().cloned().unwrap_or_default();
    own.retain(|key, _| key != SYSTEMS && key != TRANSFORMATIONS);
    own.extend([("axes".to_owned(), json!(axes)), ("datasets".to_owned(), json!(levels))]);
    Ok(own.into())
}

/// Spells a draft's pyramid as 0.6 does. Its coordinate systems keep the names that a scene may use.
pub(super) fn respell_draft(pyramid: &mut Value) -> Result<()> {
    let rank = axes(pyramid).len();
    for level in pyramid["datasets"].as_array_mut().into_iter().flatten() {
        let output = json!({"name": system_name(&level[TRANSFORMATIONS][0]["output"])});
        let steps = steps_of(level, rank)?;
        level[TRANSFORMATIONS] = json!([{"input": {"path": level["path"]}, "output": output}]);
        set_steps(level, steps);
    }
    let links =
        pyramid.get_mut(TRANSFORMATIONS).and_then(Value::as_array_mut).into_iter().flatten();
    for (key, end) in links.filter_map(Value::as_object_mut).flatten() {
        if end.is_string() && ["input", "output"].contains(&key.as_str()) {
            *end = json!({"name": end.take()});
        }
    }
    Ok(())
}

/// A pyramid of 0.5 as 0.6 has it. Its own scale and translation go into those of its levels.
pub(super) fn raised(pyramid: &Value) -> Result<Value> {
    let (axes, mut levels) = (axes(pyramid), pyramid["datasets"].as_array().cloned());
    for level in levels.iter_mut().flatten() {
        let both = [flattened(&level[TRANSFORMATIONS]), flattened(&pyramid[TRANSFORMATIONS])];
        let path = level["path"].clone();
        let whole = json!({"path": path, TRANSFORMATIONS: both.concat()});
        let steps = steps_of(&whole, axes.len())?;
        ensure!(path.is_string(), Corrupt, "`ome.multiscales` has a level without a `path`");
        level[TRANSFORMATIONS] = json!([{"input": {"path": path}, "output": {"name": OWN_SYSTEM}}]);
        set_steps(level, steps);
    }
    let mut own = pyramid.as_object().cloned().unwrap_or_default();
    own.retain(|key, _| key != "axes" && key != TRANSFORMATIONS);
    own.insert(SYSTEMS.to_owned(), json!([{"name": OWN_SYSTEM, "axes": axes}]));
    own.insert("datasets".to_owned(), json!(levels));
    Ok(own.into())
}
