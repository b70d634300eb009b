//! What the viewer asks of a snapshot. A box is `START:END` or `START:END:STEP` for each axis.
//!
//! | Route | |
//! |---|---|
//! | `values/ARRAY?BOX` | its edition, and then its physical values, as little-endian `f64` |
//! | `editions/ARRAY?BOX;BOX` | the edition of each box, which changes when its values may have |
//! | `exact/ARRAY?BOX` | its elements as a list of texts: names, or numbers with every digit |
//! | `stored/SCENE?AXIS@BOX` | the state of the slices across an axis |
//! | `outlines/SCENE?BOX` | the tiles of a section |
//! | `sources/SCENE?BOX` | the files behind an element |

use ambizarr::{Region, Result, error};
use ambizarr_tree::Sample;
use serde_json::{Value, json};

use super::snapshots::Snapshot;
use super::{BYTES, JSON};

/// The media type and the body, unless there is no such route or `path`.
pub fn answer(
    snapshot: &Snapshot,
    route: &str,
    path: &str,
    query: &str,
) -> Result<Option<(&'static str, Vec<u8>)>> {
    let answer: Value = match (route, snapshot.layer(path), snapshot.scene(path)) {
        ("values", Some(layer), _) => {
            let (edition, values) = layer.read(&parse(query)?)?;
            let mut body = Vec::from((edition as f64).to_le_bytes());
            values.iter().for_each(|value| body.extend_from_slice(&value.to_le_bytes()));
            return Ok(Some((BYTES, body)));
        }
        ("editions", Some(layer), _) => {
            json!(layer.editions(&query.split(';').map(parse).collect::<Result<Vec<_>>>()?)?)
        }
        ("exact", Some(layer), _) => json!(layer.texts(&parse(query)?)?),
        ("stored", _, Some(scene)) => {
            let asked =
                query.split_once('@').and_then(|(axis, rest)| Some((axis.parse().ok()?, rest)));
            let (axis, rest) = asked
                .ok_or_else(|| error!(InvalidInput, "the query must start with an axis and `@`"))?;
            scene.presence(axis, parse(rest)?.region())?
        }
        ("outlines", _, Some(scene)) => scene.outlines(parse(query)?.region())?,
        ("sources", _, Some(scene)) => scene.sources(parse(query)?.region().lower())?,
        _ => return Ok(None),
    };
    Ok(Some((JSON, answer.to_string().into())))
}

fn parse(query: &str) -> Result<Sample> {
    let axis = |text: &str| match text
        .split(':')
        .map(|own| own.parse().ok())
        .collect::<Option<Vec<i64>>>()?[..]
    {
        [start, end] => Some((start..end, 1)),
        [start, end, step] if step > 0 => Some((start..end, step as u64)),
        _ => None,
    };
    let axes: Option<(Vec<_>, _)> = query.split(',').map(axis).collect();
    let (ranges, steps) =
        axes.ok_or_else(|| error!(InvalidInput, "the query must be START:END for each axis"))?;
    Sample::new(Region::new(ranges)?, steps)
}
