//! Places from the stage positions that files state. They are only where stitching starts from.

use ambizarr::{Remedy, Result, ensure, error};

use super::names::Matcher;
use super::open::File;
use super::scale::voxel_size;
use super::scheme::Scheme;
use crate::ingest::context::Context;
use crate::placement::nearly_coincide;
use crate::volume::Pattern;

/// The whole pixel at which the stage puts a file, if stage positions count and the file has one.
pub(super) fn corner(cx: Context, scheme: &Scheme, file: &File) -> Result<Option<[i64; 2]>> {
    let about = &file.opened.image.about;
    let Some(micrometres) = about.stage.filter(|_| scheme.reads_the_stage()) else {
        return Ok(None);
    };
    let along = |axis: usize| {
        let size = voxel_size(cx, axis + 1, || Ok(about.space[axis + 1].size_in("nanometer")))?;
        let at = (micrometres[axis] * 1e3 / size).round();
        ensure!(
            at.abs() < 1e15,
            InvalidInput,
            "has the stage position {micrometres:?}, which is no place"
        );
        Ok(at as i64)
    };
    let corner = along(0).and_then(|y| Ok([y, along(1)?]));
    corner.map(Some).map_err(|error| error.at(file.source.path.display()))
}

/// The pattern that makes files one section, if the stage has them all side by side. Their numbers
/// then count tiles.
pub(super) fn one_section(cx: Context, scheme: &Scheme, files: &[File]) -> Result<Option<Matcher>> {
    let mut tiles = Vec::new();
    for file in files {
        let Some(corner) = corner(cx, scheme, file)? else { return Ok(None) };
        let first = &file.opened.image.sections[0];
        tiles.push((corner, [first.height, first.width]));
    }
    ensure!(
        !cx.ingest.watches,
        error!(
            InvalidInput,
            "the first tiles cannot show which number in their names is the section"
        )
        .suggest("give {}", [Remedy::value("pattern", "s{z}_*.tif")])
    );
    let is_apart = |at: usize| tiles[..at].iter().all(|other| !nearly_coincide(tiles[at], *other));
    let pattern = Pattern { text: "*".into(), given: true, ..Pattern::default() };
    (tiles.len() > 1 && (0..tiles.len()).all(is_apart)).then(|| Matcher::new(pattern)).transpose()
}
