//! Naming an axis.

use std::fmt;

use crate::{Result, error};

/// An axis, by its index or its dimension name.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Axis {
    /// Counted from 0. In a group, it counts the axes of the array that has the most.
    Index(usize),
    /// A dimension name.
    Name(String),
}

impl From<usize> for Axis {
    fn from(index: usize) -> Self {
        Self::Index(index)
    }
}

impl From<&str> for Axis {
    fn from(name: &str) -> Self {
        Self::Name(name.to_owned())
    }
}

impl fmt::Display for Axis {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Index(index) => index.fmt(f),
            Self::Name(name) => name.fmt(f),
        }
    }
}

impl Axis {
    pub(crate) fn resolve(&self, names: &[Option<String>]) -> Result<usize> {
        let is_it = |&axis: &usize| match self {
            Self::Index(index) => axis == *index,
            Self::Name(name) => names[axis].as_ref() == Some(name),
        };
        match (0..names.len()).filter(is_it).collect::<Vec<_>>()[..] {
            [axis] => Ok(axis),
            [] => {
                let label =
                    |(at, name): (usize, &Option<String>)| name.clone().unwrap_or(at.to_string());
                let known: Vec<_> = names.iter().enumerate().map(label).collect();
                Err(error!(
                    InvalidInput,
                    "has no axis `{self}`; its axes are [{}]",
                    known.join(", ")
                ))
            }
            _ => Err(error!(InvalidInput, "has several axes named `{self}`; give an index")),
        }
    }
}
