//! What is on record for one section.

use ambizarr::{Region, Result};
use serde::{Deserialize, Serialize};

use super::found::{SectionFindings, TileFindings};
use crate::effects::{Effects, Warp};
use crate::placement::{Blend, Placement};
use crate::stamp::Stamp;

/// A section as it was read.
#[derive(Clone, Debug)]
pub(crate) struct Recorded {
    /// Changes with the tiles, their order and their blend.
    pub id: u64,
    /// False from a writer's claim until its pixels and their pyramid are stored.
    pub is_drawn: bool,
    pub contents: Contents,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Contents {
    /// In the order that they are painted.
    pub tiles: Vec<Placed>,
    #[serde(skip_serializing_if = "is_default")]
    pub blend: Blend,
    /// In each object that the section has data in, one element that is not fill: c, y and x. They
    /// show later whether the section is still there.
    #[serde(rename = "witnesses", skip_serializing_if = "Vec::is_empty")]
    pub probes: Vec<[i64; 3]>,
    #[serde(skip_serializing_if = "is_default")]
    pub findings: Option<SectionFindings>,
    /// Until the section is drawn: former tiles, whose pixels may still be there.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub erased: Vec<Placed>,
    /// Until the section is drawn: what the user calls the channels, for a repair to pass on.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub labels: Vec<ChannelLabel>,
}

/// The name and colour that the user gave a channel, which is counted from the origin.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct ChannelLabel {
    pub channel: i64,
    pub name: Option<String>,
    pub colour: Option<String>,
}

/// One section of one file, and where it lies.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Placed {
    /// Its name, as the pattern or the table has it.
    pub file: String,
    /// Where it was, for drawing it again. Version 1 recorded none of what is optional here.
    #[serde(default, skip_serializing_if = "is_default")]
    pub path: Option<String>,
    /// Its time and z within the file.
    #[serde(default, skip_serializing_if = "is_default")]
    pub page: Option<[u64; 2]>,
    /// Its number among the pieces of that page, if the file is a montage.
    #[serde(default, skip_serializing_if = "is_default")]
    pub piece: u64,
    /// Its first channel, and how many it has.
    #[serde(default, skip_serializing_if = "is_default")]
    pub channels: Option<(i64, u64)>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub axes: Option<String>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub series: Option<usize>,
    /// Whether other files of the same image were left to their own names.
    #[serde(default, skip_serializing_if = "is_default")]
    pub alone: bool,
    /// A checksum of the path of the table that placed it.
    #[serde(default, skip_serializing_if = "is_default")]
    pub table: Option<u32>,
    pub placement: Placement,
    #[serde(default, skip_serializing_if = "is_default")]
    pub effects: Effects,
    /// If its effects bend it: the lower and upper y and x of the box around what it covers, counted
    /// from its placement's corner. It is found when the tile is planned.
    #[serde(default, skip_serializing_if = "is_default")]
    pub extent: Option<[[i64; 2]; 2]>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub findings: Option<TileFindings>,
    /// In y and x.
    pub shape: [u64; 2],
    pub stamp: Stamp,
    /// Of its file. It is 0 until the tile is drawn, and for a file in an object store.
    pub crc32c: u32,
    /// Whether the user chose its z, whatever its name says.
    #[serde(default, skip_serializing_if = "is_default")]
    pub is_pinned: bool,
    /// The files that it is a retake of, oldest first.
    #[serde(default, skip_serializing_if = "is_default")]
    pub supersedes: Vec<Superseded>,
    /// Whether a trim has cut into it.
    #[serde(default, skip_serializing_if = "is_default")]
    pub is_cut: bool,
    /// Until the section is drawn: whether this tile is yet to be.
    #[serde(default, skip_serializing_if = "is_default")]
    pub is_fresh: bool,
}

/// A file that a retake has replaced.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Superseded {
    /// Its name, as a copy may publish it.
    pub file: String,
    pub stamp: Stamp,
    pub crc32c: u32,
}

pub(crate) fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

impl Placed {
    /// The box around it, in c, y and x. One from version 1 has every channel.
    pub fn bounds(&self) -> Result<Region> {
        let channels = self.channels.map_or(-(1 << 32)..1 << 32, |(first, count)| {
            first..first.saturating_add_unsigned(count)
        });
        let Some([lower, upper]) = self.extent else {
            return self.placement.bounds(channels, self.shape);
        };
        let [lower, upper] = [lower, upper].map(|by| self.placement.shifted(by).corner);
        Region::new([channels, lower[0]..upper[0], lower[1]..upper[1]])
    }

    /// Whether it is claimed, and its file has not been summed yet.
    pub fn lacks_checksum(&self) -> bool {
        self.is_fresh && self.crc32c == 0
    }

    /// Whether only its record can draw it again, since its name would put it elsewhere.
    pub fn is_drawn_from_record(&self) -> bool {
        self.is_pinned && !self.is_cut
    }

    pub fn overlaps(&self, part: &Region) -> bool {
        self.bounds().is_ok_and(|own| own.intersection(part).is_some())
    }

    pub fn shares_a_channel(&self, other: &Self) -> bool {
        let before = |a: (i64, u64), b: (i64, u64)| a.0.saturating_add_unsigned(a.1) <= b.0;
        self.channels.zip(other.channels).is_none_or(|(a, b)| !before(a, b) && !before(b, a))
    }

    /// Whether it is the same part of a file of the same name, wherever that goes.
    pub fn is_named_like(&self, other: &Self) -> bool {
        (&self.file, self.piece) == (&other.file, other.piece)
            && self.page.zip(other.page).is_none_or(|(own, other)| own == other)
    }

    pub fn lies_like(&self, other: &Self) -> bool {
        self.placement.is_like(&other.placement)
            && self.channels.zip(other.channels).is_none_or(|(own, other)| own == other)
            && self.effects.bends_like(&other.effects)
    }

    /// Whether the same pixels would give the same elements.
    pub fn is_drawn_like(&self, other: &Self) -> bool {
        self.lies_like(other) && self.effects.difference(&other.effects).is_none()
    }
}

impl Contents {
    /// Whether its tiles are known to have drawn nothing but fill. Version 1 recorded no probes.
    pub fn is_blank(&self) -> bool {
        self.probes.is_empty() && self.tiles.iter().any(|tile| tile.page.is_some())
    }

    /// Whether its tiles may have put data into a box of c, y and x that is made of whole objects.
    pub(super) fn may_have_data_in(&self, part: &Region) -> bool {
        self.probes.iter().any(|at| crate::roles::holds(part, at))
            || self.tiles.iter().any(|tile| tile.page.is_none() || tile.is_fresh)
    }

    /// The tile from the same part of the same file, wherever it lies. Tables may differ in the
    /// folders that they name a file with.
    pub fn namesake(&self, tile: &Placed) -> Option<&Placed> {
        let is_it = |old: &&Placed| {
            (old.file == tile.file
                || (old.stamp == tile.stamp
                    && old.file.rsplit('/').next() == tile.file.rsplit('/').next()))
                && (old.page, old.piece, old.channels) == (tile.page, tile.piece, tile.channels)
        };
        let mut namesakes = self.tiles.iter().filter(is_it);
        namesakes.clone().find(|old| old.lies_like(tile)).or(namesakes.next())
    }

    /// Moved in c, y and x.
    pub(super) fn shifted(mut self, [c, y, x]: [i64; 3]) -> Self {
        for tile in self.tiles.iter_mut().chain(&mut self.erased) {
            tile.placement = tile.placement.shifted([y, x]);
            if let Some(TileFindings { given, .. }) = &mut tile.findings {
                given.placement = given.placement.shifted([y, x]);
            }
            if let Some(Warp { corner, .. }) = &mut tile.effects.warp {
                *corner = Placement::at(*corner).shifted([y, x]).corner;
            }
            tile.channels = tile.channels.map(|(first, count)| (first.saturating_add(c), count));
        }
        self.findings.iter_mut().for_each(|own| own.shift([c, y, x]));
        self.probes
            .iter_mut()
            .for_each(|at| *at = [0, 1, 2].map(|axis| at[axis].saturating_add([c, y, x][axis])));
        self
    }

    /// What is left of it within a box.
    pub(super) fn trimmed(mut self, kept: &Region) -> Self {
        self.tiles.retain(|tile| tile.overlaps(kept));
        for tile in &mut self.tiles {
            let own = tile.bounds().and_then(|own| {
                if tile.channels.is_some() { Ok(own) } else { own.with_range(0, kept.range(0)) }
            });
            tile.is_cut |= !own.is_ok_and(|own| kept.contains(&own));
        }
        self.probes.retain(|at| (0..3).all(|axis| kept.range(axis).contains(&at[axis])));
        self
    }

    /// Forgets what only matters until it is drawn.
    pub(super) fn settle(&mut self) {
        self.erased.clear();
        self.labels.clear();
        self.tiles.iter_mut().for_each(|tile| tile.is_fresh = false);
    }

    /// A hash of all that decides its pixels and is known before any file is read.
    pub(super) fn id(&self) -> u64 {
        let facts = self
            .tiles
            .iter()
            .map(|tile| (&tile.file, tile.page, tile.channels, tile.placement, tile.stamp));
        let facts = (facts.collect::<Vec<_>>(), self.blend);
        let mut text = serde_json::to_vec(&facts).unwrap_or_default();
        for (number, tile) in self.tiles.iter().enumerate().filter(|own| !own.1.effects.is_none()) {
            text.extend(
                serde_json::to_vec(&(number, tile.effects.anonymous())).unwrap_or_default(),
            );
        }
        text.extend(self.findings.iter().flat_map(serde_json::to_vec).flatten());
        hash(&text)
    }
}

/// FNV-1a, cut to the bits that any JSON reader holds exactly.
pub(crate) fn hash(bytes: &[u8]) -> u64 {
    let step = |hash: u64, &byte: &u8| (hash ^ u64::from(byte)).wrapping_mul(0x100_0000_01b3);
    bytes.iter().fold(0xcbf2_9ce4_8422_2325, step) >> 11
}
