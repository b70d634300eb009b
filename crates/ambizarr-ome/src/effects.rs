//! What is done to a tile beyond its placement: bending it, masking it, and changing its brightness.

use std::path::PathBuf;

use ambizarr::internal::input::{Input, absolute, is_url};
use ambizarr::{Result, ensure, error};
use serde::{Deserialize, Serialize};

use crate::stamp::{Stamp, checksum};
use crate::transform::Chain;

/// A pixel goes through the `chain`, then its tile's placement, and then the `warp`. Its value `v`
/// becomes `gain * clip(v / flat field) + offset`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Effects {
    #[serde(skip_serializing_if = "Chain::is_empty")]
    pub chain: Chain,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub warp: Option<Warp>,
    /// An image of the tile's size, whose zeros are left out.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub mask: Option<Companion>,
    /// An image of the illumination, and which of its channels goes with the tile's first.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub flat_field: Option<(Companion, u64)>,
    /// The least and the greatest value that are kept as they are.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub clip: Option<[f64; 2]>,
    pub gain: f64,
    pub offset: f64,
}

/// A file, or a Zarr array, that a tile is drawn with.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Companion {
    /// Its name, as the table or the option has it.
    pub file: String,
    /// Where it was found. Like the rest, it is filled in when its tile is placed.
    pub path: Option<String>,
    pub stamp: Stamp,
    pub crc32c: u32,
}

/// A displacement field. Its sample `(i, j)` lies at `corner + fraction + step * [i, j]`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Warp {
    pub field: Companion,
    pub corner: [i64; 2],
    pub fraction: [f64; 2],
    pub step: f64,
}

impl Default for Effects {
    fn default() -> Self {
        let chain = Chain::default();
        Self { chain, warp: None, mask: None, flat_field: None, clip: None, gain: 1.0, offset: 0.0 }
    }
}

impl Effects {
    pub fn is_none(&self) -> bool {
        !self.bends() && !self.changes_values() && self.mask.is_none()
    }

    /// Whether the tile's outline is other than its placement says.
    pub fn bends(&self) -> bool {
        self.warp.is_some() || !self.chain.is_empty()
    }

    pub fn changes_values(&self) -> bool {
        (self.gain, self.offset, self.clip) != (1.0, 0.0, None) || self.flat_field.is_some()
    }

    pub fn companions(&self) -> impl Iterator<Item = &Companion> {
        let (field, flat) = (self.warp.iter(), self.flat_field.iter());
        field.map(|warp| &warp.field).chain(&self.mask).chain(flat.map(|(image, _)| image))
    }

    pub fn companions_mut(&mut self) -> impl Iterator<Item = &mut Companion> {
        let (field, flat) = (self.warp.iter_mut(), self.flat_field.iter_mut());
        field.map(|warp| &mut warp.field).chain(&mut self.mask).chain(flat.map(|(image, _)| image))
    }

    /// The same without names and times, which do not bear on any pixel.
    pub fn anonymous(&self) -> Self {
        let mut effects = self.clone();
        for own in effects.companions_mut() {
            let stamp = Stamp::of_size(own.stamp.size);
            *own = Companion { stamp, crc32c: own.crc32c, ..Companion::default() };
        }
        effects
    }

    pub fn bends_like(&self, other: &Self) -> bool {
        let facts = |Warp { field, corner, fraction, step }: &Warp| {
            (field.contents(), *corner, fraction.map(|own| (own * 1e6).round()), *step)
        };
        self.chain == other.chain && self.warp.as_ref().map(facts) == other.warp.as_ref().map(facts)
    }

    /// The name of the first effect in which two tiles differ.
    pub fn difference(&self, other: &Self) -> Option<&'static str> {
        let mask = |own: &Self| own.mask.as_ref().map(Companion::contents);
        let flat = |own: &Self| own.flat_field.as_ref().map(|(image, c)| (image.contents(), *c));
        let differences = [
            (self.chain != other.chain, "transform"),
            (!self.bends_like(other), "warp"),
            (mask(self) != mask(other), "mask"),
            (flat(self) != flat(other), "flat field"),
            (self.clip != other.clip, "intensity range"),
            (self.gain != other.gain, "gain"),
            (self.offset != other.offset, "offset"),
        ];
        differences.into_iter().find_map(|(differs, name)| differs.then_some(name))
    }
}

impl Companion {
    pub fn named(name: &str) -> Self {
        Self { file: name.replace('\\', "/"), ..Self::default() }
    }

    fn contents(&self) -> (u64, u32) {
        (self.stamp.size, self.crc32c)
    }

    /// Where it was last found.
    pub fn place(&self) -> PathBuf {
        self.path.as_ref().unwrap_or(&self.file).into()
    }

    /// What is stamped and summed for a companion. A web server does not list a Zarr array's files,
    /// so there its metadata stands for them.
    pub fn stamped_part(input: &Input) -> Input {
        let inside = |name| input.at(format!("{}/{name}", input.display()));
        let names = ["zarr.json", ".zarray"].into_iter();
        let mut metadata = names.filter(|_| is_url(input) && !input.is_dir()).map(inside);
        metadata.find(Input::exists).unwrap_or_else(|| input.clone())
    }

    /// The same companion at `input`, which must hold what is on record.
    pub fn found_at(&self, input: &Input) -> Result<Self> {
        let part = Self::stamped_part(input);
        let stamp = Stamp::of(&part)?;
        ensure!(
            stamp == self.stamp || (stamp.size, checksum(&part)?) == self.contents(),
            error!(InvalidInput, "{}: has changed since it was recorded", input.display())
        );
        Ok(Self { path: absolute(input).to_str().map(str::to_owned), stamp, ..self.clone() })
    }
}

impl Warp {
    /// The field of this name, whose first sample lies at `origin`.
    pub fn new(name: &str, origin: [f64; 2], step: f64) -> Result<Self> {
        ensure!(
            (1e-3..1e9).contains(&step),
            InvalidInput,
            "`warp_step` is {step}, and must be a positive number of pixels, from 0.001 to 1e9"
        );
        ensure!(
            origin.iter().all(|at| at.abs() < 1e15),
            InvalidInput,
            "`warp_y` and `warp_x` are {origin:?}, and must be finite"
        );
        let (corner, fraction) =
            (origin.map(|at| at.floor() as i64), origin.map(|at| at - at.floor()));
        Ok(Self { field: Companion::named(name), corner, fraction, step })
    }

    /// Where its first sample lies.
    pub fn origin(&self) -> [f64; 2] {
        [0, 1].map(|axis| self.corner[axis] as f64 + self.fraction[axis])
    }
}
