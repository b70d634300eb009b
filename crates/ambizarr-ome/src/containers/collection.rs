//! A collection's images, which are numbered from 0. The group `OME` lists them, and holds OME-XML
//! that describes them in the same order.

use ambizarr::{Result, Store};
use ambizarr_image::ome_xml_with;
use serde_json::json;

use super::{Container, ome_at, patch, paths};
use crate::Volume;

const GROUP: &str = "OME";
const XML: &str = "OME/METADATA.ome.xml";

pub(super) fn images(store: &Store) -> Result<Vec<String>> {
    if let Some(ome) = ome_at(store, GROUP)?.filter(|ome| ome["series"].is_array()) {
        return Ok(paths(&ome["series"]));
    }
    let mut found = Vec::new();
    while ome_at(store, &found.len().to_string())?.is_some() {
        found.push(found.len().to_string());
    }
    Ok(found)
}

/// Makes the list, without which readers would take an unfinished image for a listed one.
pub(super) fn make_way(container: &Container) -> Result<()> {
    patch(&container.store().child(GROUP)?, &container.ome["version"], |ome| {
        ome["series"] = json!(paths(&ome["series"]));
        Ok(())
    })
}

/// Lists an image, and describes it as it is now.
pub(super) fn list(container: &Container, number: usize) -> Result<()> {
    let (store, path) = (container.store(), number.to_string());
    let volume = Volume::open(&store.child(&path)?)?;
    let image =
        volume.calibration(0).ome_image(&volume.levels()[0], number, volume.name().as_deref());
    match image {
        Some(image) => store.update(XML, |stored| {
            let stored = stored.map(String::from_utf8_lossy);
            let new = ome_xml_with(stored.as_deref(), number, &image);
            Ok((Some(&*new) != stored.as_deref()).then(|| new.into_bytes()))
        })?,
        None => container.clone().update_record(|record| record.lacks_xml = true)?,
    }
    // OME-XML has no integers of 64 bits, and must describe all images or none.
    if Container::find(store)?.map(|now| now.record()).transpose()?.is_some_and(|own| own.lacks_xml)
    {
        store.delete(XML)?;
    }
    patch(&store.child(GROUP)?, &container.ome["version"], |ome| {
        let mut series = paths(&ome["series"]);
        if !series.contains(&path) {
            series.push(path.clone());
            series.sort_by(|one, other| numeric_sort::cmp(one, other));
        }
        ome["series"] = json!(series);
        Ok(())
    })
}
