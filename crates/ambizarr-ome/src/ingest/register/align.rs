//! Measuring sections: the brightness of each, and how it lies on another.

use std::collections::BTreeSet;

use ambizarr::internal::parallel;
use ambizarr::internal::tasks::Task;
use ambizarr::{Result, Store};
use ambizarr_align::{
    Match, Model, Motion, Picture, Quality, Window, match_halves, match_sections, match_side,
    patch_windows, refine_sections, section_factor,
};
use serde::{Deserialize, Serialize};

use super::look::{Member, Undecoded, View, Viewer, open_files, window_of};
use super::{brightness, first_channel};
use crate::Align;
use crate::provenance::{Brightness, Lean, Methods, Move, SectionMatch};
use crate::resample::Companions;

/// A motion is made whole if it is off by less than twice its error, within these limits in pixels.
const PRECISION: [f64; 2] = [0.1, 0.5];

/// Looks at some sections, and matches each with the one before it in this list.
#[derive(Serialize, Deserialize)]
pub(crate) struct AlignTask {
    pub(super) sections: Vec<Stitched>,
    /// The side of the earlier section that is compared, unless all of it is.
    pub(super) side: Option<Lean>,
    pub(super) methods: Methods,
    pub(super) memory: u64,
}

/// A section's tiles, counted from its pivot.
#[derive(Serialize, Deserialize)]
pub(super) struct Stitched {
    pub z: i64,
    pub tiles: Vec<Member>,
    /// The size that it was given. Stitching changes that a little, which must not change how far
    /// the section is reduced.
    pub shape: [usize; 2],
}

/// What was seen of one section.
#[derive(Serialize, Deserialize)]
pub(crate) struct Seen {
    pub(super) brightness: Brightness,
    pub(super) is_blank: bool,
    /// Its match with the section before it, which only the driver can name.
    pub(super) found: Option<SectionMatch>,
}

impl AlignTask {
    /// The output ends with the first section in which a tile does not decode.
    pub(super) fn measure(self, companions: &Companions) -> Result<<Self as Task>::Output> {
        let viewer = Viewer { companions, memory: self.memory / 4 };
        let (mut all, mut previous) = (Vec::new(), None);
        for section in &self.sections {
            let (picture, mut seen) = match section.look(&viewer, self.methods)? {
                Ok(looked) => looked,
                Err(undecoded) => return Ok((all, Some(undecoded))),
            };
            if let Some((align, (other, its_picture))) = self.methods.align.zip(previous) {
                let (pictures, side) = ([&its_picture, &picture], self.side);
                let found = find(&viewer, [other, section], pictures, side, align)?;
                let (score, is_accepted) = (found.score, found.accepted());
                // With mere noise, the likeliest place is only chance.
                let has_motion = is_accepted
                    || (found.quality == Quality::Doubtful
                        && !brightness::is_either_noise(pictures));
                let motion = has_motion.then(|| whole(&found, picture.window()));
                let (against, lean) = ((0, 0), found.lean.map(|by| (100.0 * by).round() as i8));
                seen.found = Some(SectionMatch { against, score, is_accepted, motion, lean, side });
            }
            previous = Some((section, picture));
            all.push(seen);
            parallel::checkpoint()?;
        }
        Ok((all, None))
    }
}

impl Stitched {
    /// A reduced picture of all its channels together.
    fn look(
        &self,
        viewer: &Viewer,
        methods: Methods,
    ) -> Result<Result<(Picture, Seen), Undecoded>> {
        let mut hull = self.tiles[0].placed.bounds()?;
        for tile in &self.tiles {
            hull = hull.hull(&tile.placed.bounds()?);
        }
        // No square of the picture then spans two of the renderer's blocks, which come in any order.
        let (factor, hull) = (section_factor(self.shape), window_of(&hull));
        let start = hull.start.map(|at| at - at.rem_euclid(factor as i64));
        let shape = [0, 1].map(|axis| hull.end()[axis].abs_diff(start[axis]) as usize);
        let channels = self.tiles.iter().map(|tile| first_channel(&tile.placed));
        let channels = BTreeSet::from_iter(channels.filter(|_| methods.match_intensity));
        let apart = channels.iter().copied().filter(|_| channels.len() > 1).map(Some);
        let view = |channel| View { window: Window { start, shape }, factor, channel };
        let pictures = viewer.look(&self.tiles, &Vec::from_iter(apart.chain([None]).map(view)))?;
        Ok(pictures.map(|mut pictures| {
            let known = |(c, own): (&i64, &Picture)| Some((*c, brightness::measure(own)?));
            let brightness = channels.iter().zip(&pictures).filter_map(known).collect();
            let picture = pictures.pop().expect("one for each view");
            let mut values = picture.values().iter().filter(|value| !value.is_nan());
            let is_blank = values.next().is_none_or(|first| values.all(|value| value == first));
            (picture, Seen { brightness, is_blank, found: None })
        }))
    }
}

/// Matches two reduced pictures, and then some patches of the sections at full resolution.
fn find(
    viewer: &Viewer,
    sections: [&Stitched; 2],
    [a, b]: [&Picture; 2],
    side: Option<Lean>,
    align: Align,
) -> Result<Match> {
    let model = if align == Align::Rigid { Model::Rigid } else { Model::Translation };
    let mut found = match side {
        Some(side) => match_side(a, b, side.map(f64::from), model),
        None => match_sections(a, b, model),
    };
    // Between sections that are further apart, the tissue of one half may itself have moved.
    let are_adjacent = sections[0].z.abs_diff(sections[1].z) == 1;
    if are_adjacent && side.is_none() && !found.accepted() && found.quality != Quality::Blank {
        found = match_halves(a, b, model).unwrap_or(found);
    }
    let windows = patch_windows(a, b, &found);
    if windows.is_empty() {
        return Ok(found);
    }
    let look = |side: usize| {
        let views = Vec::from_iter(windows.iter().map(|pair| View::of(pair[side])));
        let pictures = viewer.look(&sections[side].tiles, &views)?;
        pictures.map_err(|undecoded| undecoded.error)
    };
    let patches = Vec::from_iter(look(0)?.into_iter().zip(look(1)?).map(<[_; 2]>::from));
    Ok(refine_sections(&found, &patches, model))
}

/// A match's motion, without a turn or a fraction that is within its error. Pixels then stay exact.
fn whole(found: &Match, window: Window) -> Move {
    let (Motion { shift, angle }, precision) =
        (found.motion, (2.0 * found.error).clamp(PRECISION[0], PRECISION[1]));
    let half = window.shape.map(|side| side as f64 / 2.0);
    if angle.abs() * half[0].max(half[1]) > precision {
        return (shift, angle);
    }
    let centre = [0, 1].map(|axis| window.start[axis] as f64 + half[axis]);
    let shift = [0, 1].map(|axis| found.motion.apply(centre)[axis] - centre[axis]);
    let is_whole = shift.iter().all(|by| (by - by.round()).abs() <= precision);
    (if is_whole { shift.map(|by| by.round() + 0.0) } else { shift }, 0.0)
}

impl Task for AlignTask {
    const KIND: &str = "align";
    type Output = (Vec<Seen>, Option<Undecoded>);

    fn run(mut self, stores: &[Store]) -> Result<Self::Output> {
        open_files(self.sections.iter_mut().flat_map(|own| &mut own.tiles), &stores[0].inputs())?;
        let companions = Companions::new(crate::images::open, stores[0].inputs(), self.memory / 16);
        self.measure(&companions)
    }
}
