//! What registration has found for a section and its tiles. With it, a repeat measures nothing.

use std::collections::BTreeMap;
use std::fmt;

use ambizarr::Result;
use serde::{Deserialize, Serialize};

use super::{Contents, Placed, Records, is_default};
use crate::Align;
use crate::placement::Placement;
use crate::roles::SectionAt;

/// The kinds of registration that are asked for.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Methods {
    pub stitch: bool,
    pub align: Option<Align>,
    pub match_intensity: bool,
}

/// All of a tile that registration changes.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Pose {
    pub placement: Placement,
    pub gain: f64,
    pub offset: f64,
}

/// How a tile came to its place.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct TileFindings {
    /// As its name, row or file has it.
    pub given: Pose,
    /// Among the tiles of its section, counted from that section's pivot.
    pub stitched: Pose,
    /// Of its best match with another tile.
    pub score: f64,
    #[serde(default, skip_serializing_if = "is_default")]
    pub is_unmatched: bool,
}

/// A shift in y and x, after a turn by an angle about a section's pivot.
pub(crate) type Move = ([f64; 2], f64);
/// The mean, spread and structure of the values, by the first channel of the tiles that have them.
pub(crate) type Brightness = BTreeMap<i64, [f64; 3]>;

/// How a section came to its place.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct SectionFindings {
    pub methods: Methods,
    /// A hash of its stitched tiles. A match with this section holds until that changes.
    pub version: u64,
    /// The corner of the box around its tiles' given places. All else is counted from here, and so
    /// survives a translation of the volume.
    pub pivot: [i64; 2],
    /// Of its stitched tiles, once they have been looked at.
    pub brightness: Option<Brightness>,
    /// Whether it has no contrast at all.
    #[serde(skip_serializing_if = "is_default")]
    pub is_blank: bool,
    /// Every match that went into the choice of its place.
    pub tried: Vec<SectionMatch>,
    /// Which of those it hangs on, or else which came nearest to being accepted.
    pub chosen: Option<usize>,
    /// From its stitched tiles to the volume.
    pub motion: Move,
    /// The brightness that it was given, which is that of the first section that shows anything.
    pub target: Brightness,
    /// How many unmatched sections its place rests on, itself included.
    pub breaks: u64,
    #[serde(skip_serializing_if = "is_default")]
    pub is_unmatched: bool,
    /// Whether the user has placed it, so that it stays.
    #[serde(skip_serializing_if = "is_default")]
    pub is_by_hand: bool,
}

/// A section's match with another.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct SectionMatch {
    /// The other section's z, less this one's, and its version.
    pub against: (i64, u64),
    pub score: f64,
    pub is_accepted: bool,
    /// Onto the other section's stitched tiles. Unless the match is accepted, it is only a guess.
    pub motion: Option<Move>,
    /// Where in this section the two agree.
    #[serde(default)]
    pub lean: Lean,
    /// The side of the other section that was compared, unless all of it was.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub side: Option<Lean>,
}

/// A step along y and x from the middle of a section, in hundredths of its sides.
pub(crate) type Lean = [i8; 2];

/// A tile or a section that registration could not match. It is stored at its best known place.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Unmatched {
    /// `None` if the volume has no times.
    pub time: Option<i64>,
    /// The section.
    pub z: i64,
    /// The tile's file, or `None` for the section as a whole.
    pub file: Option<String>,
    /// The section that a whole section was compared with, if there was one.
    pub against: Option<i64>,
    /// Of its best match, from 0 to 1.
    pub score: f64,
}

impl fmt::Display for Unmatched {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.time.iter().try_for_each(|time| write!(f, "time {time}, "))?;
        write!(f, "z {}", self.z)?;
        self.file.iter().try_for_each(|file| write!(f, ", tile {file}"))?;
        write!(f, ": score {:.2}", self.score)?;
        self.against.iter().try_for_each(|z| write!(f, " against z {z}"))
    }
}

impl Methods {
    pub fn is_none(&self) -> bool {
        *self == Self::default()
    }

    /// Whether tiles may end up elsewhere than they were put.
    pub fn move_tiles(&self) -> bool {
        self.stitch || self.align.is_some()
    }

    /// Whether a section depends on its neighbours.
    pub fn chain_sections(&self) -> bool {
        self.align.is_some() || self.match_intensity
    }
}

impl SectionFindings {
    pub fn chosen(&self) -> Option<&SectionMatch> {
        self.tried.get(self.chosen?)
    }

    /// Moved in c, y and x.
    pub(super) fn shift(&mut self, [c, y, x]: [i64; 3]) {
        self.pivot = Placement::at(self.pivot).shifted([y, x]).corner;
        for own in self.brightness.iter_mut().chain([&mut self.target]) {
            *own = own.iter().map(|(first, levels)| (first.saturating_add(c), *levels)).collect();
        }
    }
}

impl Contents {
    /// The score of one of its tiles or its own, whichever is lower, if either was matched at all.
    pub fn score_of(&self, tile: &Placed) -> Option<f64> {
        let section = self.findings.as_ref()?;
        let of_tile = tile.findings.as_ref().filter(|own| own.score > 0.0 || own.is_unmatched);
        let of_section =
            section.chosen().map(|own| own.score).or(section.is_unmatched.then_some(0.0));
        of_tile.map(|own| own.score).into_iter().chain(of_section).reduce(f64::min)
    }
}

impl Placed {
    pub fn pose(&self) -> Pose {
        Pose { placement: self.placement, gain: self.effects.gain, offset: self.effects.offset }
    }

    /// The tile in another pose. If it is bent, the box around it must then be found again.
    pub fn posed(&self, Pose { placement, gain, offset }: Pose) -> Self {
        let mut posed = Self { placement, extent: None, ..self.clone() };
        (posed.effects.gain, posed.effects.offset) = (gain, offset);
        posed
    }

    /// The tile as its name, row or file has it.
    pub fn as_given(&self) -> Self {
        self.findings.as_ref().map_or_else(|| self.clone(), |own| self.posed(own.given))
    }
}

impl Records<'_> {
    /// What could not be matched in these sections, in order.
    pub fn unmatched(&self, sections: impl Iterator<Item = SectionAt>) -> Result<Vec<Unmatched>> {
        let (wanted, mut all) = (Vec::from_iter(sections), Vec::new());
        for (page, members) in self.by_page(wanted.iter().copied()) {
            let is_wanted = |at| members.iter().any(|&(_, number)| wanted[number] == at);
            for ([t, z], section) in self.read(page, |at, own| own.is_unmatched && is_wanted(at))? {
                let (time, contents) = (self.roles.time.map(|_| t), section.contents);
                if let Some(own) = contents.findings.filter(|own| own.is_unmatched) {
                    let against = own.chosen().map(|own| z.saturating_add(own.against.0));
                    let score = own.chosen().map_or(0.0, |own| own.score);
                    all.push(Unmatched { time, z, file: None, against, score });
                }
                for Placed { file, findings, .. } in contents.tiles {
                    let score = findings.filter(|own| own.is_unmatched).map(|own| own.score);
                    let file = Some(file);
                    all.extend(score.map(|score| Unmatched {
                        time,
                        z,
                        file,
                        against: None,
                        score,
                    }));
                }
            }
        }
        Ok(all)
    }

    /// The sections of time `t` from `first` to `last`, and up to so many more on either side.
    pub fn around(&self, t: i64, [first, last]: [i64; 2], more: usize) -> Result<Vec<SectionAt>> {
        let [low, high] = [first, last].map(|z| self.locate([t, z]).0);
        let pages = Vec::from_iter(self.pages()?.into_iter().filter(|page| page.t == low.t));
        let sections = |page: &super::PageAt| {
            let entries = self.pages.entries(*page)?.into_keys();
            Ok::<_, ambizarr::Error>(Vec::from_iter(entries.map(|z| self.section_at(*page, z))))
        };
        let mut all = std::collections::BTreeSet::new();
        for page in pages.iter().filter(|page| (low..=high).contains(page)) {
            all.extend(sections(page)?);
        }
        let (mut below, mut above) =
            (pages.iter().filter(|own| **own < low), pages.iter().filter(|own| **own > high));
        while all.range(..[t, first]).count() < more
            && let Some(page) = below.next_back()
        {
            all.extend(sections(page)?);
        }
        let after = [t, last.saturating_add(1)];
        while all.range(after..).count() < more
            && let Some(page) = above.next()
        {
            all.extend(sections(page)?);
        }
        let outside = all.range(..[t, first]).rev().take(more).chain(all.range(after..).take(more));
        Ok(all.range([t, first]..after).chain(outside).copied().collect())
    }
}
