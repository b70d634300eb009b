//! Adding an array to a group, or replacing one, on the bounds that the group has.

use std::ops::Range;

use super::Group;
use super::dimensions::{Contents, range_of};
use super::series::Record;
use crate::array::{Array, ArrayBuilder};
use crate::bounds::LabelUpdate;
use crate::hierarchy::{Draft, create_whole};
use crate::recovery::{Gate, Purpose, no_marks};
use crate::{Result, ensure, error};

impl Group {
    /// Makes the array `name`, which starts where the group does along each dimension that it names.
    ///
    /// `fill` writes it, and may read the array that it replaces if `overwrite` allows one. It appears
    /// whole or not at all, and not if another writer has changed the group meanwhile.
    pub fn put(
        &self,
        name: &str,
        builder: ArrayBuilder,
        overwrite: bool,
        fill: impl FnOnce(&Array) -> Result<()>,
    ) -> Result<()> {
        self.document.check_writable(&self.store)?;
        ensure!(
            can_name_an_array(name),
            InvalidInput,
            "{}: {name:?} cannot name one of its arrays; choose a plain name",
            self.store
        );
        let (store, described) = (self.store.child(name)?, builder.metadata()?);
        let what = "a new variable";
        Draft::clear_dead(&store, what)?;
        let names = &described.dimension_names;
        let ranges = || -> Result<Vec<_>> {
            names.iter().map(|own| own.as_ref().map_or(Ok(None), |own| self.span(own))).collect()
        };
        let (gate, before) = Gate::open(&self.store, Purpose::Export, no_marks, |_| ranges())?;
        for (axis, length) in described.layout.bounds.shape().into_iter().enumerate() {
            let known = before[axis].as_ref().map_or(length, |own| own.end.abs_diff(own.start));
            ensure!(
                known == length,
                InvalidInput,
                "{store}: is {length} long on `{}`, but the group is {known}",
                described.axis_name(axis)
            );
        }
        let lower: Vec<_> =
            before.iter().map(|own| own.as_ref().map_or(0, |own| own.start)).collect();
        let old = self.array(name).ok().filter(|old| old.dimension_names() == &names[..]);
        let builder = match &old {
            Some(old) => builder.origin(old.origin()).form(old.form()),
            None => builder,
        };
        create_whole(&store, overwrite, what, |draft| {
            let array = builder.lower(&lower).create(draft)?;
            fill(&array)?;
            if let Some(old) = old.filter(|_| names.len() == 1) {
                let Record { step, made_up } = Record::of(&old)?;
                Record::update(&array, &LabelUpdate { step, made_up, real: vec![] }, || Ok(true))?;
            }
            gate.confirm()?;
            ensure!(
                ranges()? == before,
                error!(Conflict, "{}: has grown while `{name}` was being made", self.store)
                    .advise("try again")
            );
            Ok(())
        })
    }

    /// The bounds of a dimension that the group's arrays have, or that it inherits.
    fn span(&self, name: &str) -> Result<Option<Range<i64>>> {
        let contents = Contents::of(self, None)?;
        let own = contents.bound_by(name).first().map(|member| range_of(member.1, name));
        Ok(own.or_else(|| Some(self.inherited(name)?.1.bounds().range(0))))
    }
}

/// Whether a name is a single one that neither Zarr nor our records have taken.
pub fn can_name_an_array(name: &str) -> bool {
    !name.chars().all(|c| c == '.')
        && !name.contains(['/', '\\', '\0'])
        && !name.starts_with("__")
        && !name.starts_with(".ambizarr")
        && !name.ends_with(".ambizarr-tmp")
        && name != "zarr.json"
        && name.len() <= 255
}
