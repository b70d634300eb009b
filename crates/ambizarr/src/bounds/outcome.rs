//! What a change does.

use crate::Remedy;
use crate::geometry::Region;
use crate::metadata::{Form, Layout};
use crate::store::Store;

/// What a [`Change`](crate::Change) did to one array, or would do.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Outcome {
    /// The bounds that were stored.
    pub before: Region,
    /// The new bounds.
    pub after: Region,
    /// How far every coordinate moved.
    pub translation: Vec<i64>,
    /// The form that was stored.
    pub form_before: Form,
    /// The new form.
    pub form_after: Form,
}

impl Outcome {
    /// The new lower and upper bound of an axis, each if it moved.
    pub(crate) fn moved_sides(&self, axis: usize) -> (Option<i64>, Option<i64>) {
        let (old, new) = (self.before.range(axis), self.after.range(axis));
        ((new.start != old.start).then_some(new.start), (new.end != old.end).then_some(new.end))
    }

    /// The resize of one axis that has this outcome. Being absolute, it is safe whether or not a
    /// relative change has taken effect.
    pub(crate) fn as_resize(&self, store: &Store, axis: usize, name: &str) -> Remedy {
        let (lower, upper) = self.moved_sides(axis);
        Remedy::Resize {
            path: store.to_string(),
            axis: name.to_owned(),
            lower,
            upper,
            allow_trim: !self.after.contains(&self.before),
            form: (self.form_after != self.form_before).then(|| self.form_after.to_string()),
        }
    }

    /// The boxes whose data it deletes.
    pub fn cut(&self) -> Vec<Region> {
        let is_translation = self.translation.iter().any(|&by| by != 0);
        if is_translation { Vec::new() } else { self.before.minus(&self.after) }
    }

    pub(crate) fn new(before: &Layout, after: &Layout) -> Self {
        let origins = after.grid.origin().into_iter().zip(before.grid.origin());
        Self {
            before: before.bounds.clone(),
            after: after.bounds.clone(),
            translation: origins.map(|(new, old)| new.saturating_sub(old)).collect(),
            form_before: before.form,
            form_after: after.form,
        }
    }
}
