//! Bad files that no longer matter, since a retake has filled the place that their name gives.

use std::path::{MAIN_SEPARATOR, Path};

use ambizarr::Result;
use ambizarr::internal::Advice;
use ambizarr::internal::input::absolute;

use super::names::Matcher;
use super::numbering::stored_shift;
use super::scheme::Scheme;
use crate::ingest::context::Context;
use crate::provenance::Placed;
use crate::volume::plus;

/// Whether another file was put by hand where the volume's pattern puts this one.
pub(in crate::ingest) fn is_retaken(cx: Context, scheme: &Scheme, path: &Path) -> Result<bool> {
    let Some(volume) = &cx.target.volume else { return Ok(false) };
    let rules = volume.source_rules()?;
    let pattern = rules.pattern.clone().filter(|own| !own.is_of_stacks);
    let Some((pattern, shift)) = pattern.zip(stored_shift(volume, &rules)?) else {
        return Ok(false);
    };
    let (matcher, whole) =
        (Matcher::new(pattern)?, absolute(path).to_string_lossy().replace(MAIN_SEPARATOR, "/"));
    let name = matcher.tail(&whole);
    let Ok(fields) = matcher.read(name) else { return Ok(false) };
    let [t, z, ..] = plus(fields.shift(), shift);
    let fills = |tile: &Placed| {
        tile.is_pinned
            && !tile.is_fresh
            && tile.file != name
            && matcher
                .place(&fields, tile.shape)
                .is_ok_and(|named| plus(named, shift)[2..] == tile.as_given().placement.corner)
            && (fields.c.is_none() || matcher.read(&tile.file).is_ok_and(|own| own.c == fields.c))
    };
    let recorded = cx.target.recorded(scheme.names(), [[t, z]])?;
    Ok(recorded.get(&[t, z]).is_some_and(|own| own.contents.tiles.iter().any(fills)))
}

pub(in crate::ingest) fn note_retaken(cx: Context, path: &Path) {
    let text = format!("{}: cannot be read, and is passed over for its retake", path.display());
    cx.log.note_once(&text, || Advice::new(text.clone()));
}
