//! The one geometry behind all forms, and what each form can express of it.

use super::{Form, Keys};
use crate::geometry::{Grid, Region};
use crate::{Result, ensure, error};

/// A rectilinear axis as it was listed: `(length, count)` runs, or `None` for one bare length.
pub(super) type Edges = Option<Vec<(u64, u64)>>;

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Layout {
    pub form: Form,
    pub bounds: Region,
    /// The grid of stored objects: shards, if there are any.
    pub grid: Grid,
    pub keys: Keys,
    pub(super) rectilinear: Option<Vec<Edges>>,
}

impl Layout {
    /// A new array's layout. Without a form, it is plain if it can be.
    pub fn new(bounds: Region, grid: Grid, form: Option<Form>) -> Result<Self> {
        let at_zero = bounds.lower().iter().chain(&grid.origin()).all(|&at| at == 0);
        let form = form.unwrap_or(if at_zero { Form::Plain } else { Form::Bounds });
        Self { form, bounds, grid, keys: Keys::DEFAULT, rectilinear: None }.checked()
    }

    pub fn is_rectilinear(&self) -> bool {
        self.rectilinear.is_some()
    }

    /// The form after an operation that moves the lower bound, or does not.
    pub fn next_form(&self, moves_lower: bool, named: Option<Form>) -> Result<Form> {
        match (self.form, named) {
            (Form::Plain, _) if !moves_lower => Ok(Form::Plain),
            (Form::Plain, named) => Ok(named.unwrap_or(Form::Bounds)),
            (form, Some(named)) if named != form => Err(error!(
                InvalidInput,
                "has the form {form} and keeps it; convert it to {named} first, or name no form"
            )),
            (form, _) => Ok(form),
        }
    }

    /// The same keys under other bounds, another origin or another form.
    pub fn changed(&self, bounds: Region, origin: &[i64], form: Form) -> Result<Self> {
        let mut changed = Self { form, bounds, ..self.clone() };
        changed.grid.0.iter_mut().zip(origin).for_each(|(cuts, &at)| cuts.origin = at);
        changed.checked()
    }

    /// Refuses a geometry that the form cannot express.
    fn checked(self) -> Result<Self> {
        let (form, lower, origin) = (self.form, self.bounds.lower(), self.grid.origin());
        let way_out = "the form bounds allows that";
        if self.is_rectilinear() {
            ensure!(
                matches!(form, Form::Plain | Form::Bounds),
                InvalidInput,
                "{form} needs a regular grid; the form bounds allows a rectilinear one"
            );
            ensure!(
                origin.iter().zip(lower).all(|(origin, lower)| origin <= lower),
                InvalidInput,
                "a rectilinear grid has no chunks in front of its origin {origin:?}; copy the \
                 array, which gives it a regular grid"
            );
        }
        if matches!(form, Form::Plain | Form::OffsetKeys) {
            ensure!(
                origin.iter().all(|&at| at == 0),
                InvalidInput,
                "{form} needs chunk 0 to start at 0, not at {origin:?}; {way_out}, and a copy can \
                 have any form"
            );
        }
        if form == Form::Plain {
            ensure!(
                lower.iter().all(|&at| at == 0),
                InvalidInput,
                "a plain array starts at 0, not at {lower:?}; {way_out}, and a copy with the form \
                 plain moves the first element to 0"
            );
        }
        if form == Form::OffsetKeys {
            ensure!(
                !self.keys.v2,
                InvalidInput,
                "offset-keys would rename every chunk of an array with v2 keys; {way_out}"
            );
            for (axis, (&lower, length)) in lower.iter().zip(self.grid.cell_shape()).enumerate() {
                ensure!(
                    lower % length as i64 == 0,
                    InvalidInput,
                    "offset-keys moves its lower bound by whole chunks (shards, if it has them), \
                     and {lower} on axis {axis} is no multiple of {length}; {way_out}"
                );
            }
        }
        Ok(self)
    }
}
