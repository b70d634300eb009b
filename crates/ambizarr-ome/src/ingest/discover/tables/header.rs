//! Which column of a CSV table is which.

use std::collections::BTreeMap;

use ambizarr::internal::Advice;
use ambizarr::{Result, ensure, error};
use ambizarr_image::units::length_unit;

/// Every column that is known, in the order that they are saved. The score is only for people.
#[rustfmt::skip]
pub(super) const COLUMNS: [&str; 29] = [
    "file", "t", "c", "z", "y", "x", "yy", "yx", "xy", "xx", "gain", "offset", "clip_min",
    "clip_max", "mask", "flat_field", "transforms", "warp", "warp_step", "warp_y", "warp_x",
    "blend", "series", "axes", "linked", "page_t", "page", "piece", "score",
];
/// What people join to an axis in a column's name, as in `ypos`.
const PLACE_WORDS: [&str; 6] = ["position", "pos", "stage", "offset", "coord", "origin"];
const TIMES_AND_CHANNELS: [&str; 6] = ["time", "timepoint", "frame", "channel", "ch", "chan"];

/// Words in a column's name which say that it changes a tile's place or its values.
const TRANSFORM_WORDS: [&str; 22] = [
    "affine",
    "angle",
    "crop",
    "flip",
    "flipx",
    "flipy",
    "gain",
    "mask",
    "matrix",
    "mirror",
    "offset",
    "rot",
    "rotate",
    "rotation",
    "scale",
    "series",
    "shear",
    "theta",
    "transform",
    "unit",
    "units",
    "warp",
];
/// Words which say that it gives a tile's place, in a table that has neither `y` nor `x`.
const GRID_WORDS: [&str; 10] =
    ["row", "col", "column", "top", "left", "dx", "dy", "tx", "ty", "shift"];

#[derive(PartialEq)]
pub(super) struct Header {
    /// Where each of the [`COLUMNS`] is that the table has.
    pub columns: BTreeMap<&'static str, usize>,
    /// For z, y and x: the nanometres in the column's unit, unless it counts pixels.
    pub units: [Option<f64>; 3],
    /// The names of all columns, as they are spelled.
    pub names: Vec<String>,
}

/// A column's name as [`COLUMNS`] would spell it: `Warp Step` is `warp_step`.
fn plain(cell: &str) -> String {
    let name = cell.trim_start_matches(['#', ' ']).to_lowercase();
    let joined = name.replace([' ', '-'], "_");
    if COLUMNS.contains(&&*joined) { joined } else { name }
}

/// The words of a column's name, other than the [`PLACE_WORDS`].
fn words(name: &str) -> Vec<String> {
    let bare = PLACE_WORDS.iter().fold(plain(name), |name, word| name.replace(word, " "));
    let words = bare.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty());
    words.map(str::to_owned).collect()
}

/// The nanometres in the unit of a column such as `stage x (µm)`, or none for `x_px`.
fn unit_of(name: &str, axis: &str) -> Option<Option<f64>> {
    match &words(name)[..] {
        [own, unit] if own == axis && ["px", "pixel", "pixels"].contains(&&**unit) => Some(None),
        // A lone `a` is more often a suffix than an ångström.
        [own, unit] if own == axis && unit != "a" => Some(Some(length_unit(unit)?.1)),
        _ => None,
    }
}

impl Header {
    /// `None` if these cells are no header.
    pub fn of(cells: &[String]) -> Option<Result<Self>> {
        cells
            .iter()
            .find(|cell| cell.trim_start_matches(['#', ' ']).eq_ignore_ascii_case("file"))?;
        let is_an_axis = |cell: &String| {
            ["z", "t", "c"].contains(&&*plain(cell)) || unit_of(cell, "z").is_some()
        };
        cells.iter().any(is_an_axis).then(|| Self::new(cells))
    }

    fn new(names: &[String]) -> Result<Self> {
        let mut header = Self { columns: BTreeMap::new(), units: [None; 3], names: names.to_vec() };
        let such = |is_it: &dyn Fn(&str) -> bool| {
            Vec::from_iter((0..names.len()).filter(|&at| is_it(&names[at])))
        };
        for wanted in COLUMNS {
            let mut found = such(&|name| plain(name) == wanted);
            let axis = ["z", "y", "x"].iter().position(|axis| *axis == wanted);
            if let Some(axis) = axis.filter(|_| found.is_empty()) {
                found = such(&|name| unit_of(name, wanted).is_some());
                header.units[axis] = found.first().and_then(|&at| unit_of(&names[at], wanted)?);
            }
            ensure!(found.len() < 2, InvalidInput, "has two columns named `{wanted}`");
            header.columns.extend(found.first().map(|&at| (wanted, at)));
            // Without this, every tile would silently land at 0.
            let resembles = |name: &&String| {
                !COLUMNS.contains(&&*plain(name)) && words(name).iter().any(|word| word == wanted)
            };
            let is_needed = axis.is_some() || ["yy", "yx", "xy", "xx"].contains(&wanted);
            if let Some(other) =
                names.iter().find(resembles).filter(|_| is_needed && found.is_empty())
            {
                return Err(error!(
                    InvalidInput,
                    "has a column `{other}` but none named `{wanted}`; rename it if it gives \
                     `{wanted}` in pixels, or add its unit as in `x (um)`, or else remove it"
                ));
            }
        }
        Ok(header)
    }

    fn unknown(&self) -> impl Iterator<Item = &String> {
        let is_known = |at: usize| self.columns.values().any(|&own| own == at);
        let named = self.names.iter().enumerate().filter(|own| !plain(own.1).is_empty());
        named.filter(move |own| !is_known(own.0)).map(|own| own.1)
    }

    /// The first unknown column with one of these words in its name.
    fn unknown_with(&self, words: &[&str]) -> Option<&String> {
        let has_one = |name: &&String| {
            plain(name).split(|c: char| !c.is_alphabetic()).any(|word| words.contains(&word))
        };
        self.unknown().find(has_one)
    }

    /// An unknown column that looks as if it told apart images in one place.
    pub fn ignored(&self) -> Option<String> {
        self.unknown_with(&TIMES_AND_CHANNELS).map(|name| plain(name))
    }

    /// Names the columns that are not read, and refuses one that would have changed the result.
    pub fn check_unknown(&self) -> Result<Option<Advice>> {
        let is_unplaced = !["y", "x"].iter().any(|axis| self.columns.contains_key(axis));
        let of_grid = self.unknown_with(&GRID_WORDS).filter(|_| is_unplaced);
        if let Some(name) = self.unknown_with(&TRANSFORM_WORDS).or(of_grid) {
            return Err(error!(
                InvalidInput,
                "has the column `{name}`, which is not applied; say what it says in the columns `{}`, and remove it",
                COLUMNS[4..21].join("`, `")
            ));
        }
        let unknown = Vec::from_iter(self.unknown().map(|name| format!("`{name}`")));
        let text = format!("these columns are not known, and are not read: {}", unknown.join(", "));
        Ok((!unknown.is_empty()).then(|| Advice::new(text)))
    }
}
