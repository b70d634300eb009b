//! The user's choices of how a file is read.

use std::fmt;
use std::str::FromStr;

use ambizarr::internal::Advice;
use ambizarr::{Error, Remedy, Result, error};

/// How a file is to be read.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Reading {
    /// What the file's dimensions are, whatever the file says.
    pub axes: Option<Axes>,
    /// Which image to take, from a file that holds several.
    pub series: Option<usize>,
    /// Whether to take only the planes in this file, where one image spans several.
    pub alone: bool,
    /// Whether the other files of such an image may be yet to come.
    pub may_be_partial: bool,
    /// Whether the samples name objects, so that no palette and no calibration applies to them.
    pub is_label: bool,
}

/// What the user says that a file's dimensions are, parsed from letters such as `czyx`.
#[derive(Clone, Debug, PartialEq)]
pub struct Axes {
    pub(crate) leading: Vec<char>,
    /// Whether the channels come last, within each pixel.
    pub(crate) is_interleaved: bool,
}

impl FromStr for Axes {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let letters = text.to_lowercase().replace([',', ' '], "");
        let planar = letters.strip_suffix(['c', 's']).unwrap_or(&letters);
        let is_sound = |leading: &&str| {
            leading.chars().all(|axis| "tcz".contains(axis) && leading.matches(axis).count() == 1)
        };
        let leading = planar.strip_suffix("yx").filter(is_sound).ok_or_else(|| {
            error!(
                InvalidInput,
                "the axes `{text}` must be any of t, c and z, each once, then yx, and then c if the \
                 channels lie within each pixel, as in czyx or zyxc"
            )
        })?;
        Ok(Self { leading: leading.chars().collect(), is_interleaved: planar != letters })
    }
}

impl fmt::Display for Axes {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "{}yx{}",
            String::from_iter(&self.leading),
            if self.is_interleaved { "c" } else { "" }
        )
    }
}

/// The image that is meant, in a file that holds those which `describe` lists.
pub fn choose_series(
    count: usize,
    reading: &Reading,
    describe: impl Fn(usize) -> String,
) -> Result<usize> {
    match (reading.series, count) {
        (_, 0) => Err(error!(InvalidInput, "holds no image")),
        (None, 1) => Ok(0),
        (Some(series), _) if series < count => Ok(series),
        _ => {
            let mut listed: Vec<_> =
                (0..count.min(50)).map(|at| format!("\n  {at}: {}", describe(at))).collect();
            listed.extend((count > 50).then(|| "\n  ...".to_owned()));
            let noun = if count == 1 { "image" } else { "images" };
            let (one, all) = (Remedy::option("series"), Remedy::value("series", "all"));
            let advice = match count {
                1 => Advice::new("").then("choose one with {}:", [one]),
                _ => Advice::new("")
                    .then("take them all with {}, or choose one with {}:", [all, one]),
            };
            Err(error!(InvalidInput, "holds {count} {noun}").advised(advice.and(listed.concat())))
        }
    }
}

/// Whether a file was refused because no image of it was chosen, or one that it lacks.
pub fn asks_for_series(error: &Error) -> bool {
    error.remedies().contains(&Remedy::option("series"))
}
