//! Pointing out the stored forms that other readers misread.

use std::path::Path;

use ambizarr::internal::{Advice, notify};
use ambizarr::{Array, Form, Node, Remedy, Result, Store};
use ambizarr_ome::Volume;

use crate::Tree;
use crate::tree::with_own_rules;

/// So many parts of one group get a notice of their own.
const MAX_NOTICES: usize = 5;

impl Tree {
    /// Gives a notice, with the conversion that mends it, for each part that has such a form.
    pub(crate) fn note_misread_forms(&self) -> Result<()> {
        let parts = self.misread_parts()?;
        for (store, form) in parts.iter().take(MAX_NOTICES) {
            let text = Advice::new(format_args!(
                "{store}: has the form {form}, which some readers, such as zarrita or z5py, \
                 misread without an error"
            ));
            let convert =
                Remedy::Convert { path: store.to_string(), form: Form::Bounds.to_string() };
            notify::notice(text.then("; {} makes them refuse it, and moves no data", [convert]));
        }
        if let more @ 1.. = parts.len().saturating_sub(MAX_NOTICES) {
            notify::notice(format!("{}: so have {more} more of its members", self.store()));
        }
        Ok(())
    }

    /// The paths to convert. A group is named by its parts, since converting all of it would also
    /// take its plain arrays from other readers.
    fn misread_parts(&self) -> Result<Vec<(Store, Form)>> {
        let misread = |array: &Array| Some(array.form()).filter(|form| form.is_misread());
        let group = match self {
            Self::Array(array) => {
                let Some(form) = misread(array) else { return Ok(Vec::new()) };
                let whole = Volume::owning(array)?.unwrap_or_else(|| array.store().clone());
                return Ok(vec![(whole, form)]);
            }
            Self::Volume(volume) => {
                let form = volume.levels().iter().find_map(misread);
                return Ok(Vec::from_iter(form.map(|form| (volume.store().clone(), form))));
            }
            Self::Dataset(dataset) => dataset.group(),
            Self::Group(group) => group,
        };
        let arrays = group.descendants()?.into_iter().filter_map(|(path, node)| match node {
            Node::Array(array) => Some((path, misread(&array)?, array)),
            Node::Group(_) => None,
        });
        let mut arrays: Vec<_> = arrays.collect();
        if arrays.is_empty() || matches!(self, Self::Dataset(_)) {
            return Ok(Vec::from_iter(
                arrays.first().map(|(_, form, _)| (self.store().clone(), *form)),
            ));
        }
        let mut parts = Vec::new();
        for (outer, member) in with_own_rules(group)? {
            let inside = arrays.extract_if(.., |(path, ..)| Path::new(path).starts_with(&outer));
            parts.extend(inside.last().map(|(_, form, _)| (member.store().clone(), form)));
        }
        parts.extend(arrays.into_iter().map(|(_, form, array)| (array.store().clone(), form)));
        Ok(parts)
    }
}
