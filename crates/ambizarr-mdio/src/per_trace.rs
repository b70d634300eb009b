//! Selecting traces by a value that each has for itself, such as the offset in an unbinned gather.
//!
//! Such traces form no box. The selection keeps the box, and the conditions that its traces must meet.

use ambizarr::{Array, Result, error};

use crate::Dataset;
use crate::names::{HEADERS, MASK};
use crate::segy::{record_field, unbinned_names};

impl Dataset {
    /// Whether [`sel`](Self::sel) on this variable picks single traces, and not whole lines.
    pub fn is_per_trace(&self, variable: &str) -> bool {
        let is_like_the_mask = |(array, mask): (&Array, &Array)| {
            mask.bounds().rank() > 1 && array.dimension_names() == mask.dimension_names()
        };
        self.variables.get(variable).zip(self.variables.get(MASK)).is_some_and(is_like_the_mask)
            || unbinned_names(self).iter().any(|name| name == variable)
    }

    /// For each selected cell of `trace_mask`, in C order: 1 if it has a trace that is selected, or
    /// else 0.
    pub fn selected_traces(&self) -> Result<Vec<u8>> {
        let (whole, mask) = (Self { conditions: Vec::new(), ..self.clone() }, self.variable(MASK)?);
        let slowest = mask.dimension_names().iter().flatten().next();
        let Some(slowest) = slowest.filter(|_| !self.conditions.is_empty()) else {
            return mask.read_bytes(whole.selection(MASK)?);
        };
        let (mut selected, at_once) =
            (Vec::new(), self.variable(HEADERS).unwrap_or(mask).chunks()[0]);
        for lines in self.coordinates(slowest)?.chunks(at_once as usize) {
            let part = whole.isel(slowest, lines.iter().copied())?;
            let mut is_kept = mask.read_bytes(part.selection(MASK)?)?;
            for (name, selector) in &self.conditions {
                let array = self.variable(name)?;
                for (is_kept, value) in is_kept.iter_mut().zip(part.own_values(name)?) {
                    *is_kept &= u8::from(selector.takes(value, array));
                }
            }
            selected.extend(is_kept);
        }
        Ok(selected)
    }

    /// Whether an array has an element, or several, for each trace.
    pub(crate) fn has_trace_dimensions(&self, array: &Array) -> bool {
        let names = array.dimension_names();
        self.variable(MASK)
            .is_ok_and(|mask| mask.dimension_names().iter().all(|own| names.contains(own)))
    }

    /// mdio-python and release 0.2.0 give an unbinned variable the first gather's values alone.
    fn has_first_gather_only(&self, name: &str) -> Result<bool> {
        Ok(!self.has_trace_dimensions(self.variable(name)?) && self.is_per_trace(name))
    }

    /// The array whose dimensions a variable's [`own_values`](Self::own_values) have.
    pub(crate) fn layout_of(&self, name: &str) -> Result<&Array> {
        self.variable(if self.has_first_gather_only(name)? { MASK } else { name })
    }

    /// A variable's selected values. Where it has only the first gather's, each trace's own comes
    /// from its header, and is NaN in an empty cell.
    pub(crate) fn own_values(&self, name: &str) -> Result<Vec<f64>> {
        if !self.has_first_gather_only(name)? {
            return self.numbers(name);
        }
        let headers = self.variable(HEADERS)?;
        let field = record_field(headers.dtype(), name)
            .ok_or_else(|| error!(NotFound, "{}: has no field `{name}`", headers.store()))?;
        let records = headers.read_bytes(self.selection(HEADERS)?)?;
        let is_live = self.variable(MASK)?.read_bytes(self.selection(MASK)?)?;
        let value = |(record, is_live): (&[u8], u8)| match is_live {
            0 => f64::NAN,
            _ => field.number(record, true),
        };
        Ok(records.chunks(headers.fill_value().len()).zip(is_live).map(value).collect())
    }
}
