//! A plate's lists of rows, columns and wells, and each well's list of images.

use ambizarr::internal::parallel;
use ambizarr::{Group, JsonObject, Result, Store, ensure, error};
use serde_json::{Value, json};

use super::well::{Line, Well};
use super::{Container, items, ome_at, patch, paths};

/// How many wells or images are opened at once.
pub(crate) const READERS: usize = 16;

/// The attribute of a plate that has the rows and columns of these `wells`, and lists none yet.
pub(super) fn new(store: &Store, version: &str, wells: &[Well]) -> Value {
    let place = store.to_string();
    let name = place.rsplit(['/', '\\']).find(|name| !name.is_empty()).unwrap_or("plate");
    let name = name.trim_end_matches(".zarr").trim_end_matches(".ome");
    let mut plate = versioned(&version.into());
    plate["name"] = name.into();
    ["rows", "columns", "wells"].into_iter().for_each(|list| plate[list] = json!([]));
    for (at, line) in Line::BOTH.into_iter().enumerate() {
        let last = wells.iter().map(|well| well.0[at]).max().unwrap_or(0);
        add_line(&mut plate, line, &line.name(last, 0));
    }
    plate
}

/// An empty `plate` or `well`. In 0.5 each repeats the version.
fn versioned(version: &Value) -> Value {
    if version == "0.5" { json!({"version": version}) } else { json!({}) }
}

pub(super) fn images(plate: &Container) -> Result<Vec<String>> {
    let wells = paths(&plate.ome["plate"]["wells"]);
    let each = parallel::map(READERS, wells.iter(), |well| fields(plate.store(), well))?;
    Ok(each.concat())
}

/// The paths of a well's images, or its own if it is gone.
pub(super) fn fields(store: &Store, well: &str) -> Result<Vec<String>> {
    let Some(ome) = ome_at(store, well)? else { return Ok(vec![well.to_owned()]) };
    Ok(paths(&ome["well"]["images"]).iter().map(|field| format!("{well}/{field}")).collect())
}

fn names(plate: &Value, line: Line) -> Vec<&str> {
    items(&plate[line.members()[0]]).iter().map(|own| own["name"].as_str().unwrap_or("")).collect()
}

/// The name that the plate has for a row or a column, or else one in the manner of its others.
fn spell(plate: &Value, line: Line, number: usize) -> Result<String> {
    let names = names(plate, line);
    if let Some(name) = names.iter().find(|name| line.number(name) == Some(number)) {
        return Ok((*name).to_owned());
    }
    let (list, name) = (line.members()[0], line.name(number, 0));
    ensure!(
        names.iter().all(|name| line.number(name).is_some()),
        error!(
            InvalidInput,
            "has the {list} {}, among which {name} has no place",
            names.join(", ")
        )
        .advise("ingest each image by itself, into ROW/COLUMN/FIELD within the plate")
    );
    Ok(line.name(number, padded_width(&names)))
}

/// How many digits these names have if they are padded with zeros, and otherwise 0.
fn padded_width(names: &[&str]) -> usize {
    names.iter().find(|name| name.starts_with('0')).map_or(0, |name| name.len())
}

pub(super) fn path_of(plate: &Value, Well([row, column]): Well) -> Result<String> {
    Ok(format!("{}/{}", spell(plate, Line::Row, row)?, spell(plate, Line::Column, column)?))
}

/// Refuses a path that the plate cannot list as an image.
pub(super) fn check(container: &Container, path: &str) -> Result<()> {
    let plate = &container.ome["plate"];
    let is_a_name = |name: &str| name.bytes().all(|byte| byte.is_ascii_alphanumeric());
    let misfit = || {
        error!(InvalidInput, "is a plate, in which `{path}` cannot be an image")
            .advise("give a path such as B/3/0: a row, a column, and a field of letters and digits")
    };
    let [row, column, field] = Vec::from_iter(path.split('/'))[..] else { return Err(misfit()) };
    ensure!([row, column, field].into_iter().all(is_a_name), misfit());
    let spelled = |line: Line, name: &str| match names(plate, line).contains(&name) {
        true => Ok(name.to_owned()),
        false => spell(plate, line, line.number(name).ok_or_else(misfit)?),
    };
    let proper = format!("{}/{}/{field}", spelled(Line::Row, row)?, spelled(Line::Column, column)?);
    ensure!(proper == path, misfit().advise(format_args!("it spells that place `{proper}`")));
    let (well, count) = (format!("{row}/{column}"), items(&plate["acquisitions"]).len());
    ensure!(
        count < 2 || fields(container.store(), &well)?.contains(&proper),
        error!(InvalidInput, "has {count} `acquisitions`, and nothing says which `{path}` is of")
            .advise("first add that image to its well's `images`, with its `acquisition`")
    );
    Ok(())
}

/// Makes the groups above an image, so that a walk of the plate finds it even while it is unlisted.
pub(super) fn make_way(store: &Store, path: &str) -> Result<()> {
    path.match_indices('/').try_for_each(|(end, _)| {
        Group::create_above(&store.child(&path[..end])?, JsonObject::new()).map(drop)
    })
}

/// Lists an image in its well, and then that well in the plate.
pub(super) fn list(container: &Container, path: &str) -> Result<()> {
    let (store, version) = (container.store(), &container.ome["version"]);
    let (well, field) = path.rsplit_once('/').expect("it was checked");
    let (plate, listed) = (&container.ome["plate"], fields(store, well)?);
    if listed.iter().any(|own| own == path)
        && items(&plate["wells"]).iter().any(|own| own["path"] == well)
        && plate["field_count"].as_u64().is_none_or(|most| most >= listed.len() as u64)
    {
        return Ok(());
    }
    let mut image = json!({"path": field});
    if let [only] = items(&plate["acquisitions"]) {
        image["acquisition"] = only["id"].clone();
    }
    let mut count = 0;
    make_way(store, path)?;
    patch(&store.child(well)?, version, |ome| {
        let mut images = items(&ome["well"]["images"]).to_vec();
        if images.iter().all(|own| own["path"] != field) {
            let is_later =
                |own: &Value| numeric_sort::cmp(own["path"].as_str().unwrap_or(""), field).is_gt();
            images.insert(images.iter().position(is_later).unwrap_or(images.len()), image.clone());
        }
        count = images.len() as u64;
        if !ome["well"].is_object() {
            ome["well"] = versioned(version);
        }
        ome["well"]["images"] = images.into();
        Ok(())
    })?;
    patch(store, version, |ome| {
        ensure!(ome["plate"].is_object(), Conflict, "is no longer a plate");
        add_well(&mut ome["plate"], well, count);
        Ok(())
    })
}

/// Lists a well that has so many `fields`. A new row or column shifts the indexes of the others.
fn add_well(plate: &mut Value, well: &str, fields: u64) {
    let mut wells = items(&plate["wells"]).to_vec();
    // If another tool has left out `field_count`, it stays out: its wells may have more fields.
    if wells.is_empty() || plate["field_count"].as_u64().is_some_and(|most| most < fields) {
        plate["field_count"] = fields.into();
    }
    if let Some([only]) =
        plate.get_mut("acquisitions").and_then(Value::as_array_mut).map(Vec::as_mut_slice)
        && only["maximumfieldcount"].as_u64().is_some_and(|most| most < fields)
    {
        only["maximumfieldcount"] = fields.into();
    }
    if wells.iter().any(|own| own["path"] == well) {
        return;
    }
    wells.push(json!({"path": well}));
    for (at, (line, name)) in Line::BOTH.into_iter().zip(well.split('/')).enumerate() {
        add_line(plate, line, name);
        let names = names(plate, line);
        for own in &mut wells {
            let name = own["path"].as_str().and_then(|path| path.split('/').nth(at));
            if let Some(index) = names.iter().position(|own| Some(*own) == name) {
                own[line.members()[1]] = index.into();
            }
        }
    }
    let place = |own: &Value| Line::BOTH.map(|line| own[line.members()[1]].as_u64());
    let new = wells.pop().expect("it was pushed");
    wells.insert(wells.iter().position(|own| place(own) > place(&new)).unwrap_or(wells.len()), new);
    plate["wells"] = wells.into();
}

/// Adds a row or a column in its order. A plate that has all from the first on gets those in between
/// too, since OME-Zarr asks for every one of the physical plate.
fn add_line(plate: &mut Value, line: Line, name: &str) {
    let (names, list) = (names(plate, line), line.members()[0]);
    let Some(number) = line.number(name).filter(|_| !names.contains(&name)) else { return };
    let is_gapless = names.iter().enumerate().all(|(at, own)| line.number(own) == Some(at));
    let at = names.iter().position(|own| line.number(own) > Some(number)).unwrap_or(names.len());
    let digits = padded_width(&names).max(padded_width(&[name]));
    let between = (at..number).filter(|_| is_gapless).map(|own| line.name(own, digits));
    let new = Vec::from_iter(between.chain([name.to_owned()]).map(|name| json!({"name": name})));
    let old = items(&plate[list]);
    plate[list] = [&old[..at], &new[..], &old[at..]].concat().into();
}
