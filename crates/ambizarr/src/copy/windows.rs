//! Which part of each array a copy takes, and where the copy starts.

use std::collections::{BTreeMap, HashMap};

use super::CopyOptions;
use crate::Result;
use crate::array::Array;
use crate::geometry::Region;
use crate::group::{Nodes, arrays, principal_dimensions};
use crate::metadata::Form;

/// In the source's coordinates.
#[derive(Clone, Debug)]
pub struct Window {
    /// The elements that are copied.
    pub kept: Region,
    /// The copy's extent: those, and any padding in front of them.
    pub span: Region,
    /// Whether it is a level of an image, in which the fill value is what was never stored.
    pub is_an_image: bool,
    /// For a level of an image, how many of level 0's elements one of its own spans on each axis.
    pub factors: Vec<u64>,
}

impl Window {
    /// The window of an array that is no level of an image.
    pub(super) fn new(kept: Region, span: Region) -> Self {
        Self { kept, span, is_an_image: false, factors: Vec::new() }
    }
}

/// By the path of the array.
pub type Windows = BTreeMap<String, Window>;

/// Adds the windows of the arrays that have none. Those that share a dimension stay in step.
pub(super) fn complete(
    nodes: &Nodes,
    mut windows: Windows,
    options: &CopyOptions,
    pad: bool,
) -> Result<Windows> {
    let mut rest: Vec<_> = arrays(nodes).filter(|own| !windows.contains_key(own.0)).collect();
    // The largest array decides where a dimension starts, since it has the most to share.
    let bytes = |array: &Array| array.bounds().size().saturating_mul(array.dtype().usual_size());
    rest.sort_by_key(|(_, array)| std::cmp::Reverse(bytes(array)));
    let names = principal_dimensions(nodes);
    if let Some((_, array)) = rest.iter().find(|(_, array)| array.dimension_names() == names) {
        options.kept(array.bounds()).map_err(|error| error.at(array.store()))?;
    }
    let mut starts = HashMap::new();
    for (path, array) in rest {
        let (own, mut kept, mut span) = (array.dimension_names(), Vec::new(), Vec::new());
        for (axis, all) in array.bounds().ranges().enumerate() {
            let by_name = names.iter().position(|name| name.is_some() && *name == own[axis]);
            let shared = if own == names { Some(axis) } else { by_name };
            // Whatever its own bounds, every array is cut at the same coordinates.
            let (lower, upper) = shared.map(|axis| options.sides(axis)).unwrap_or_default();
            let within = |side: i64| side.clamp(all.start, all.end);
            let range = lower.map_or(all.start, within)..upper.map_or(all.end, within);
            let cuts = &array.metadata.layout.grid.0[axis];
            // In a plain copy an index means one coordinate in every array, so an array that starts
            // after the region does is padded.
            let lower = lower.filter(|_| !range.is_empty());
            let first = lower.filter(|_| options.is_plain()).unwrap_or(range.start);
            let corner = || cuts.span(cuts.cell(range.start)).start.min(first);
            let start = match (pad && !range.is_empty(), &own[axis]) {
                (false, _) => first,
                (true, None) => corner(),
                (true, Some(name)) => *starts.entry((name, first)).or_insert_with(corner),
            };
            span.push(start..range.end);
            kept.push(range);
        }
        windows.insert(path.clone(), Window::new(Region::new(kept)?, Region::new(span)?));
    }
    Ok(windows)
}

/// The form in which the arrays of a tree keep their coordinates: plain only if all of them are.
pub(super) fn shared_form(nodes: &Nodes) -> Form {
    let is_plain = arrays(nodes).all(|(_, array)| array.form() == Form::Plain);
    if is_plain { Form::Plain } else { Form::Bounds }
}

/// The stored bytes that a plain copy can share under the `padded` windows, but not the others.
pub(super) fn gain(
    nodes: &Nodes,
    windows: &Windows,
    padded: &Windows,
    options: &CopyOptions,
) -> Result<u64> {
    let gains = |(path, array): &(&String, &Array)| {
        let zeros = vec![0; array.bounds().rank()];
        let agrees = |windows: &Windows| {
            array.metadata.layout.grid.lines_up(windows[*path].span.lower(), &zeros, &zeros)
        };
        let is_repacked = options.changes_objects() || options.is_v2() && array.shards().is_some();
        !is_repacked && agrees(padded) && !agrees(windows)
    };
    let sizes = |array: &Array| Ok(array.objects().list()?.iter().map(|own| own.1).sum::<u64>());
    arrays(nodes).filter(gains).map(|(_, array)| sizes(array)).sum()
}
