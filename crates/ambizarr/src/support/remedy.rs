//! The way out of an error, as data, so that each front can word it as its own.

use std::fmt;

use serde::{Deserialize, Deserializer, Serialize};

/// An option's name. Behind this alias, serde does not try to borrow it from the input.
type Name = &'static str;

/// Names are literals, so that callers can match on them. One from a worker is thus never freed.
fn leaked<'de, D: Deserializer<'de>>(from: D) -> Result<Name, D::Error> {
    Ok(String::deserialize(from)?.leak())
}

/// Something that the caller can do about an [`Error`](crate::Error) or a
/// [`Finding`](crate::Finding). It displays in this library's terms.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
#[allow(missing_docs)]
pub enum Remedy {
    /// Give the option `name`, perhaps with this `value`.
    #[non_exhaustive]
    Option {
        #[serde(deserialize_with = "leaked")]
        name: Name,
        value: Option<String>,
    },
    /// Turn the option `name` on.
    #[non_exhaustive]
    Switch {
        #[serde(deserialize_with = "leaked")]
        name: Name,
    },
    /// Apply [`Change::resize`](crate::Change::resize) to what is at `path`.
    Resize {
        path: String,
        axis: String,
        lower: Option<i64>,
        upper: Option<i64>,
        allow_trim: bool,
        form: Option<String>,
    },
    /// Apply [`Change::translate`](crate::Change::translate) to what is at `path`.
    Translate { path: String, by: Vec<i64> },
    /// Apply [`Change::convert`](crate::Change::convert) to what is at `path`.
    Convert { path: String, form: String },
    /// Verify and repair what is at `path`.
    Repair { path: String },
    /// Copy what is at `path` to a new place.
    Copy { path: String, rebuild_levels: bool },
    /// Make the Zarr v2 at `path` into Zarr v3.
    Upgrade { path: String },
    /// Add the data by its coordinate values, with [`Group::series`](crate::Group::series).
    WriteSeries,
    /// Run `command` again, from these `sources` to `path`, with these `switches` on.
    Repeat { command: String, sources: Vec<String>, path: String, switches: Vec<String> },
}

impl Remedy {
    /// Give the option `name`.
    pub fn option(name: &'static str) -> Self {
        Self::Option { name, value: None }
    }

    /// Give the option `name` this value.
    pub fn value(name: &'static str, value: impl fmt::Display) -> Self {
        Self::Option { name, value: Some(value.to_string()) }
    }

    /// Turn the option `name` on.
    pub fn switch(name: &'static str) -> Self {
        Self::Switch { name }
    }

    /// Verify and repair what is at `path`.
    pub fn repair(path: impl fmt::Display) -> Self {
        Self::Repair { path: path.to_string() }
    }
}

impl fmt::Display for Remedy {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Option { name, value: None } => write!(f, "the option `{name}`"),
            Self::Option { name, value: Some(value) } => write!(f, "`{name}({value:?})`"),
            Self::Switch { name } => write!(f, "`{name}(true)`"),
            Self::Resize { path, axis, lower, upper, allow_trim, form } => {
                write!(f, "`Change::resize({axis:?}, {lower:?}, {upper:?})")?;
                f.write_str(if *allow_trim { ".allow_trim(true)`" } else { "`" })?;
                form.iter().try_for_each(|form| write!(f, " in the form {form}"))?;
                write!(f, " on {path}")
            }
            Self::Translate { path, by } => write!(f, "`Change::translate(&{by:?})` on {path}"),
            Self::Convert { path, form } => write!(f, "a conversion of {path} to the form {form}"),
            Self::Repair { path } => write!(f, "a repair of {path}"),
            Self::Copy { path, rebuild_levels: false } => write!(f, "a copy of {path}"),
            Self::Copy { path, .. } => write!(f, "a copy of {path} that rebuilds its levels"),
            Self::Upgrade { path } => write!(f, "an upgrade of {path}"),
            Self::WriteSeries => f.write_str("`Group::series`"),
            Self::Repeat { command, sources, path, switches } => {
                write!(f, "another `{command}` of {sources:?} to {path}")?;
                switches.iter().try_for_each(|name| write!(f, ", with `{name}(true)`"))
            }
        }
    }
}

/// Text with remedies in it.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Advice {
    /// What stands before each remedy, and after the last.
    texts: Vec<String>,
    remedies: Vec<Remedy>,
}

impl From<String> for Advice {
    fn from(text: String) -> Self {
        Self::new(text)
    }
}

impl From<&str> for Advice {
    fn from(text: &str) -> Self {
        Self::new(text)
    }
}

impl Advice {
    /// Text that is taken as it is.
    pub fn new(text: impl fmt::Display) -> Self {
        Self { texts: vec![text.to_string()], remedies: Vec::new() }
    }

    /// Goes on with `template`, in which each `{}` stands for the next remedy. The template is a
    /// literal, so that no user's text is ever searched for those.
    #[must_use]
    pub fn then(
        mut self,
        template: &'static str,
        remedies: impl IntoIterator<Item = Remedy>,
    ) -> Self {
        let mut texts = template.split("{}").map(str::to_owned);
        let last = self.texts.len() - 1;
        self.texts[last].extend(texts.next());
        self.texts.extend(texts);
        self.remedies.extend(remedies);
        debug_assert_eq!(self.texts.len(), self.remedies.len() + 1, "{template}");
        self
    }

    /// Puts the file or key concerned in front.
    #[must_use]
    pub fn at(mut self, place: impl fmt::Display) -> Self {
        self.texts[0].insert_str(0, &format!("{place}: "));
        self
    }

    /// Goes on with text that is taken as it is.
    #[must_use]
    pub fn and(mut self, text: impl fmt::Display) -> Self {
        let last = self.texts.len() - 1;
        self.texts[last] += &text.to_string();
        self
    }

    pub(crate) fn remedies(&self) -> &[Remedy] {
        &self.remedies
    }

    /// The whole text, as a front words it.
    pub fn worded(&self, wording: fn(&Remedy) -> String) -> String {
        let words = self.remedies.iter().map(wording).chain([String::new()]);
        self.texts.iter().zip(words).map(|(text, word)| format!("{text}{word}")).collect()
    }
}
