//! Grouping a file's planes into sections, and into the pieces of a montage.

use std::collections::BTreeMap;

use ambizarr::{Result, ensure};

use crate::image::Section;
use crate::limits::MAX_SIDE;
use crate::plane::Plane;

/// Where one plane of a montage lies within its section.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Piece {
    /// A piece lies over those of a lower order.
    pub order: u64,
    /// The y and x of its first pixel.
    pub corner: [i64; 2],
}

/// Takes each plane with its t, c and z. `pieces` has an entry for each, or none at all.
///
/// A section covers only channels that follow one another, so that a missing one stays missing.
pub(crate) fn group(
    planes: Vec<([u64; 3], &Plane)>,
    pieces: &[Piece],
    samples: u64,
) -> Result<Vec<Section>> {
    let mut groups = BTreeMap::<_, Vec<_>>::new();
    for (number, ([t, c, z], plane)) in planes.into_iter().enumerate() {
        let Plane { height, width, .. } = *plane;
        let is_sound = [height, width].iter().all(|side| (1..=MAX_SIDE).contains(side));
        ensure!(
            is_sound,
            InvalidInput,
            "is {width} x {height} pixels; a side must be 1 to {MAX_SIDE}"
        );
        let piece = pieces.get(number).map(|piece| (*piece, height, width));
        let group = groups.entry((t, z, piece)).or_default();
        let first = group.first().map_or(plane, |&(_, first)| first);
        let is_alike = (first.height, first.width, samples) == (height, width, plane.samples);
        ensure!(is_alike, InvalidInput, "has channels of different sizes");
        group.push((c * samples, plane));
    }
    let mut sections = Vec::<Section>::new();
    for ((t, z, piece), mut group) in groups {
        group.sort_by_key(|&(channel, _)| channel);
        for run in group.chunk_by(|before, after| before.0 + samples == after.0) {
            let (first, Plane { height, width, .. }) = run[0];
            let before = sections.last().filter(|before| (before.t, before.z) == (t, z));
            sections.push(Section {
                t,
                z,
                piece: before.map_or(0, |before| before.piece + 1),
                corner: piece.map_or([0; 2], |(piece, ..)| piece.corner),
                channels: first..first + run.len() as u64 * samples,
                height: *height,
                width: *width,
                planes: run.iter().map(|&(own, plane)| (own - first, plane.clone())).collect(),
            });
        }
    }
    Ok(sections)
}
