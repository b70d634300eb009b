//! Members whose names mean something else in a URL, for readers that do not escape them.
//!
//! zarr-python joins a name to the URL as it is. A `%` then reads as an escape and a `?` starts the
//! query, both of which can be undone. What follows a `#` is never sent, so such a member is listed
//! with `%23` in its name.

use ambizarr::{PlainView, Result, error};
use serde_json::Value;

pub fn decode(text: &str) -> String {
    percent_encoding::percent_decode_str(text).decode_utf8_lossy().into_owned()
}

/// The key that a reader means by a request's decoded path and query.
pub fn meant(view: &PlainView, key: &str, query: &str) -> Result<String> {
    let whole = format!("{key}?{query}");
    let mut awkward = Vec::from_iter(view.paths().filter(|path| path.contains(['#', '?', '%'])));
    awkward.sort_by_key(|path| std::cmp::Reverse(path.len()));
    for path in awkward {
        if key.strip_prefix(path).is_some_and(|rest| rest.starts_with('/')) {
            break;
        }
        let listed = as_listed(path);
        let mut spellings = [decode(&listed), listed].into_iter();
        let rest = spellings.find_map(|name| {
            let sent = if name.contains('?') { whole.as_str() } else { key };
            let (start, rest) = sent.split_at_checked(name.len())?;
            // In a query, a space is sent as `+`.
            let is_alike = start.replace('+', " ") == name.replace('+', " ");
            let is_another = start != path && view.attributes(start).is_some();
            (is_alike && rest.starts_with('/') && !is_another).then_some(rest)
        });
        if let Some(rest) = rest {
            return Ok(format!("{path}{rest}"));
        }
    }
    // A reader would take "not found" for a chunk of fill.
    let is_sent = |kept: &str| [key, whole.as_str()].contains(&decode(kept).as_str());
    let is_cut = |path: &&str| path.split_once('#').is_some_and(|(kept, _)| is_sent(kept));
    match view.paths().find(is_cut) {
        Some(path) => Err(error!(
            InvalidInput,
            "in a URL, the member `{path}` must be written `{}`",
            as_listed(path)
        )),
        None => Ok(key.to_owned()),
    }
}

fn as_listed(path: &str) -> String {
    path.replace('#', "%23")
}

/// The object under `key`. If it is the list of members, each has a name that a URL can carry.
pub fn relisted(view: &PlainView, key: &str, body: Vec<u8>) -> Vec<u8> {
    let place = match key {
        "zarr.json" => "/consolidated_metadata/metadata",
        ".zmetadata" => "/metadata",
        _ => return body,
    };
    let relist = || {
        view.paths().find(|path| path.contains('#'))?;
        let mut document: Value = serde_json::from_slice(&body).ok()?;
        let members = document.pointer_mut(place)?.as_object_mut()?;
        let renamed =
            std::mem::take(members).into_iter().map(|(own, node)| (as_listed(&own), node));
        members.extend(renamed);
        Some(document.to_string().into_bytes())
    };
    relist().unwrap_or(body)
}
