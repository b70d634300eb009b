//! Recognizing N5 and Neuroglancer precomputed, where Zarr was expected.

use serde_json::Value;

use crate::Error;
use crate::store::Store;
use crate::support::foreign::Foreign;
use crate::support::json;

const N5_ATTRIBUTES: &str = "attributes.json";
const PRECOMPUTED_INFO: &str = "info";

/// The refusal of a place that holds one of these formats, or that is its file of metadata.
pub fn foreign_format(store: &Store) -> Option<Error> {
    let parent =
        store.parent().filter(|(_, name)| [N5_ATTRIBUTES, PRECOMPUTED_INFO].contains(&&**name));
    let format = recognize(store).or_else(|| recognize(&parent?.0))?;
    Some(format.refusal().at(store))
}

fn recognize(store: &Store) -> Option<Foreign> {
    let read = |name| json::parse(&store.get(name).ok()??).ok();
    let is_a_volume = |info: Value| info["scales"].is_array() && info["data_type"].is_string();
    if read(PRECOMPUTED_INFO).is_some_and(is_a_volume) {
        return Some(Foreign::Precomputed);
    }
    // An N5 group need have no attributes, or none that are N5's own.
    let is_in_n5 =
        store.to_string().to_lowercase().split(['/', '\\']).any(|part| part.ends_with(".n5"));
    let is_n5 = match read(N5_ATTRIBUTES) {
        Some(attributes) => {
            let marks = ["n5", "blockSize", "downsamplingFactors", "pixelResolution", "multiScale"];
            is_in_n5 || marks.iter().any(|mark| attributes.get(mark).is_some())
        }
        None => is_in_n5 && store.folders().is_ok_and(|folders| !folders.is_empty()),
    };
    is_n5.then_some(Foreign::N5)
}
