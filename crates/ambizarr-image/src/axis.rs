//! The one model of an axis, which readers fill, volumes store and exports write.

use crate::units::{ratio, tidy};

/// What an axis stands for, wherever it comes in the order.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Role {
    /// Time points.
    Time,
    /// Channels.
    Channel,
    /// Sections.
    Z,
    /// Rows.
    Y,
    /// Columns.
    X,
    /// None of these.
    #[default]
    Other,
}

impl Role {
    /// The role that an axis of this name has by convention.
    pub fn of_name(name: &str) -> Self {
        match name.to_lowercase().as_str() {
            "t" | "time" => Self::Time,
            "c" | "channel" | "channels" => Self::Channel,
            "z" => Self::Z,
            "y" => Self::Y,
            "x" => Self::X,
            _ => Self::Other,
        }
    }

    /// The usual name of such an axis, or `?`.
    pub fn letter(self) -> char {
        match self {
            Self::Time => 't',
            Self::Channel => 'c',
            Self::Z => 'z',
            Self::Y => 'y',
            Self::X => 'x',
            Self::Other => '?',
        }
    }

    /// Whether it is z, y or x.
    pub fn is_spatial(self) -> bool {
        matches!(self, Self::Z | Self::Y | Self::X)
    }
}

/// An axis of an image: its element `i` lies at `offset + i * scale`, in `unit`.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Axis {
    /// Its name, which may be empty.
    pub name: String,
    /// What it stands for.
    pub role: Role,
    /// The unit, as OME-Zarr names it. A scale without one compares only with others that have none.
    pub unit: Option<String>,
    /// The distance from one element to the next, if that is known.
    pub scale: Option<f64>,
    /// The position of the first element, if that is stated.
    pub offset: Option<f64>,
    /// Its anatomical direction, such as `left-to-right`, if that is stated.
    pub orientation: Option<String>,
}

impl Axis {
    /// An axis of which only the name is known.
    pub fn named(name: &str) -> Self {
        Self { name: name.to_owned(), role: Role::of_name(name), ..Self::default() }
    }

    /// The scale in another unit, if it is known and can be converted.
    pub fn size_in(&self, unit: &str) -> Option<f64> {
        self.converted(unit)?.scale
    }

    /// The same axis in another unit, unless its own cannot be converted to that.
    pub fn converted(&self, unit: &str) -> Option<Self> {
        let factor = ratio(self.unit.as_ref()?, unit)?;
        let convert = |own: f64| if factor == 1.0 { own } else { tidy(own * factor) };
        Some(Self {
            unit: Some(unit.to_owned()),
            scale: self.scale.map(convert),
            offset: self.offset.map(convert),
            ..self.clone()
        })
    }

    /// The same axis, starting so many elements further on.
    #[must_use]
    pub fn skipping(&self, elements: f64) -> Self {
        let moved = |(offset, scale): (f64, f64)| offset + elements * scale;
        Self { offset: self.offset.zip(self.scale).map(moved), ..self.clone() }
    }
}
