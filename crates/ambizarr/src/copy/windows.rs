//! Which part of each array a copy takes, and where the copy starts.

use std::collections::{BTreeMap, HashMap};

use super::CopyOptions;
use crate::Result;
use crate::array::Array;
use crate::geometry::Region;
use crate::group::{Nodes, arrays, principal_dimensions};

/// In the source's coordinates.
#[derive(Clone, Debug)]
pub struct Window {
    /// The elements that are copied.
    pub kept: Region,
    /// The copy's extent: those, and any padding in front of them.
    pub span: Region,
    /// Whether it is a level of an image, in which the fill value is what was never stored.
    pub is_an_image: bool,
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
    let principal = rest.iter().find(|(_, array)| array.dimension_names() == names);
    let cut = principal.map(|(_, array)| {
        let kept = options.kept(array.bounds()).map_err(|error| error.at(array.store()))?;
        Ok::<_, crate::Error>((array.bounds().clone(), kept))
    });
    let (cut, mut starts) = (cut.transpose()?, HashMap::new());
    for (path, array) in rest {
        let (own, mut kept, mut span) = (array.dimension_names(), Vec::new(), Vec::new());
        for (axis, all) in array.bounds().ranges().enumerate() {
            let by_name = names.iter().position(|name| name.is_some() && *name == own[axis]);
            let range = match (&cut, if own == names { Some(axis) } else { by_name }) {
                (Some((bounds, kept)), Some(axis)) if bounds.range(axis) == all => kept.range(axis),
                // One that lags behind, or runs ahead, is cut at the same coordinates.
                (Some((bounds, kept)), Some(axis)) if bounds.range(axis) != kept.range(axis) => {
                    let [start, end] = [kept.lower(), kept.upper()]
                        .map(|side| side[axis].clamp(all.start, all.end));
                    start..end
                }
                _ => all.clone(),
            };
            let cuts = &array.metadata.layout.grid.0[axis];
            let start = match (pad && !range.is_empty(), &own[axis]) {
                (false, _) => range.start,
                (true, None) => cuts.span(cuts.cell(range.start)).start,
                (true, Some(name)) => {
                    *starts.entry((name, all)).or_insert(cuts.span(cuts.cell(range.start)).start)
                }
            };
            span.push(start..range.end);
            kept.push(range);
        }
        windows.insert(
            path.clone(),
            Window { kept: Region::new(kept)?, span: Region::new(span)?, is_an_image: false },
        );
    }
    Ok(windows)
}

/// The stored bytes that a plain copy can share under the `padded` windows, but not the others.
pub(super) fn gain(
    nodes: &Nodes,
    windows: &Windows,
    padded: &Windows,
    options: &CopyOptions,
) -> Result<u64> {
    let is_recoded =
        options.chunks.is_some() || options.shards.is_some() || options.compressor.is_some();
    let gains = |(path, array): &(&String, &Array)| {
        let zeros = vec![0; array.bounds().rank()];
        let agrees = |windows: &Windows| {
            array.metadata.layout.grid.lines_up(windows[*path].span.lower(), &zeros, &zeros)
        };
        let is_repacked = is_recoded || options.is_v2() && array.shards().is_some();
        !is_repacked && agrees(padded) && !agrees(windows)
    };
    let sizes = |array: &Array| Ok(array.objects().list()?.iter().map(|own| own.1).sum::<u64>());
    arrays(nodes).filter(gains).map(|(_, array)| sizes(array)).sum()
}
