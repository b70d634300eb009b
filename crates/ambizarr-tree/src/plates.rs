//! Showing a plate of which some fields are incomplete.

use ambizarr::{Group, Node, PlainView, Result, Store};
use ambizarr_ome::hierarchy;
use serde_json::Value;

use crate::nodes::join;
use crate::shown::Shown;

/// The plate at `store`, with each field that `show` accepts, and the others withheld. `None` if it
/// is no plate, or no field can be shown.
pub(crate) fn field_by_field(store: &Store, show: impl Fn(&str) -> Result<Shown>) -> Option<Shown> {
    let open = |path: &str| -> Result<Group> {
        Ok(hierarchy::as_version_0_5(&Group::open(&store.below(path)?)?))
    };
    let mut shown = Shown::default();
    let mut group = |path: &str, list: [&str; 2]| -> Result<Vec<String>> {
        let group = open(path)
            .inspect_err(|why| _ = shown.withheld.insert(path.into(), why.to_string()))?;
        let members = listed(&group, list).iter().map(|name| join(path, name)).collect();
        shown.nodes.insert(path.to_owned(), Node::Group(group));
        Ok(members)
    };
    let mut fields = Vec::new();
    for well in group("", ["plate", "wells"]).ok()? {
        let row = well.split_once('/').map_or("", |own| own.0);
        let images = group(row, ["", ""]).and_then(|_| group(&well, ["well", "images"]));
        fields.extend(images.unwrap_or_default());
    }
    let mut has_any = false;
    for field in fields {
        let inside =
            |path: String| if path.is_empty() { field.clone() } else { join(&field, &path) };
        match show(&field) {
            Ok(Shown { nodes, withheld }) => {
                shown.nodes.extend(nodes.into_iter().map(|(path, node)| (inside(path), node)));
                shown.withheld.extend(withheld.into_iter().map(|(path, why)| (inside(path), why)));
                has_any = true;
            }
            Err(why) => _ = shown.withheld.insert(field, why.to_string()),
        }
    }
    has_any.then_some(shown)
}

/// Whether a view is of a plate, and withholds more than the levels of its fields.
pub(crate) fn lacks_a_field(view: &PlainView) -> bool {
    let root = view.attributes("").map_or(Value::Null, Value::Object);
    root["ome"]["plate"].is_object()
        && view.withheld().keys().any(|path| path.split('/').count() <= 3)
}

/// The paths in one of the lists of a group's OME-Zarr attributes.
fn listed(group: &Group, [owner, list]: [&str; 2]) -> Vec<String> {
    let attributes = Value::Object(group.attributes());
    let items = attributes["ome"][owner][list].as_array().into_iter().flatten();
    items.filter_map(|item| Some(item["path"].as_str()?.to_owned())).collect()
}
